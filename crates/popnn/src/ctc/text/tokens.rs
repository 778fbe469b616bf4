//! Makes the table of tokens: each label's bytes, its word in a model of tokens, and its bound.
//!
//! A label's bytes are *fragments* with spaces between them. The first fragment may go on with a word, so
//! all that is known of it is that it raises no guess. A later fragment starts a word, so its guess can
//! be worked out. A space ends a word, which refunds the deposit and gains at most the model's
//! greatest score.

use std::collections::{HashMap, HashSet};

use bytemuck::{Zeroable, cast_slice};
use codelets::ngram::WordId;
use codelets::table::Tables;

use super::scorer::{TextScorer, Token, Unfinished};
use super::trie::mask_bit;
use super::{SPACE, Unit, folded, starts_character};
use crate::ctc::vocabulary::Alphabet;
use crate::lm::LanguageModel;

/// What models of characters call a space, which no model's file can spell as one.
const SPACE_WORDS: [&str; 3] = ["|", "<space>", "▁"];

/// The word of a model that each label is, if it has one.
pub(super) fn words_of_labels(model: &LanguageModel, alphabet: &Alphabet) -> Vec<Option<WordId>> {
    let mut words = Vec::from_iter(model.words());
    words.sort_by(|a, b| a.log10_prob.total_cmp(&b.log10_prob));
    // Of words that differ only in case, the likeliest comes last and stays.
    let by_spelling: HashMap<_, _> = (words.iter())
        .map(|word| (folded(alphabet, word.spelling), word.id))
        .collect();

    let word_of = |token: &str| match token {
        " " => SPACE_WORDS.iter().find_map(|word| model.find(word)),
        _ => (by_spelling.get(token.as_bytes()).copied()).or_else(|| model.find(token)),
    };
    let labels = 0..alphabet.classes() as u32;
    labels
        .map(|label| word_of(alphabet.token(label)?))
        .collect()
}

/// What the bounds need to know of the hotwords.
pub(super) struct HotFragments<'a> {
    /// The fragments of labels that occur in some hotword. No other fragment adds to a match.
    occurring: HashSet<&'a [u8]>,
    most_gained_by_a_space: u32,
}

impl<'a> HotFragments<'a> {
    pub(super) fn new(alphabet: &Alphabet, hotwords: &'a [String], by_a_space: u32) -> Self {
        let all: HashSet<&[u8]> = spellings(alphabet).flat_map(fragments).collect();
        let longest = all.iter().map(|fragment| fragment.len()).max().unwrap_or(0);

        let words = hotwords
            .iter()
            .flat_map(|phrase| fragments(phrase.as_bytes()));
        let parts = words.flat_map(|word| (1..=longest).flat_map(|len| word.windows(len)));
        Self {
            occurring: parts.filter(|part| all.contains(part)).collect(),
            most_gained_by_a_space: by_a_space,
        }
    }

    /// The most characters that a label adds to those that are open or completed.
    fn most_gained(&self, spelling: &[u8]) -> u32 {
        let spaces = fragments(spelling).count() as u32 - 1;
        let matching = fragments(spelling).filter(|fragment| self.occurring.contains(fragment));
        let characters = matching.flatten().filter(|&&byte| starts_character(byte));
        characters.count() as u32 + spaces * self.most_gained_by_a_space
    }
}

fn spellings(alphabet: &Alphabet) -> impl Iterator<Item = &[u8]> {
    (0..).map_while(|label| alphabet.spelling(label))
}

fn fragments(spelling: &[u8]) -> impl Iterator<Item = &[u8]> {
    spelling.split(|&byte| byte == SPACE)
}

/// The table, and the greatest bound in it. `tables` has the scorer's lexicon.
pub(super) fn build<const N: usize>(
    scorer: &TextScorer<N>,
    tables: &Tables<'_>,
    alphabet: &Alphabet,
    words: &[Option<WordId>],
    hot_fragments: &HotFragments<'_>,
) -> (Vec<u8>, f32) {
    let unknown = scorer.model.map(|model| model.unknown).unwrap_or_default();
    let mut tokens = Vec::new();
    let mut start = alphabet.classes() * size_of::<Token>();
    for (label, spelling) in spellings(alphabet).enumerate() {
        let hotwords = scorer.weights.hotword.max(0.0) * hot_fragments.most_gained(spelling) as f32;
        tokens.push(Token {
            start: start as u32,
            end: (start + spelling.len()) as u32,
            word: words.get(label).copied().flatten().unwrap_or(unknown),
            most_bonus: most_for_words(scorer, tables, spelling) + hotwords,
            refunds: spelling.contains(&SPACE).into(),
            groups: groups_of(spelling),
        });
        start += spelling.len();
    }

    let bounds = tokens.iter().map(|token| token.most_bonus);
    let mut table = cast_slice(&tokens).to_vec();
    table.extend(spellings(alphabet).flatten());
    (table, bounds.fold(f32::NEG_INFINITY, f32::max))
}

/// A label that is whole letters is in the group of its first byte, as a trie's masks have them.
fn groups_of(spelling: &[u8]) -> u32 {
    match spelling {
        &[first, ..] if starts_character(first) && !spelling.contains(&SPACE) => mask_bit(first),
        _ => 0,
    }
}

/// The most that a label gains from the model and from β, apart from a refund.
fn most_for_words<const N: usize>(
    scorer: &TextScorer<N>,
    tables: &Tables<'_>,
    spelling: &[u8],
) -> f32 {
    let best_score = scorer.best_score();
    let any_word = best_score + scorer.weights.beta;
    if scorer.model_of(Unit::Token).is_some() {
        return any_word;
    }

    let fragments = Vec::from_iter(fragments(spelling));
    let (first, later) = fragments.split_first().expect("a split gives a fragment");
    let going_on = if first.is_empty() {
        0.0
    } else {
        any_word.max(0.0)
    };
    let Some((last, whole_words)) = later.split_last() else {
        return going_on;
    };

    let whole_words = whole_words.iter().filter(|word| !word.is_empty()).count();
    let mut unfinished = Unfinished::zeroed();
    let add = |&byte: &u8| scorer.add_to_word(tables, &mut unfinished, byte);
    let guess: Option<f32> = last.iter().map(add).sum();
    let guess = guess.expect("the whole lexicon is at hand");
    going_on + best_score + whole_words as f32 * any_word + guess
}
