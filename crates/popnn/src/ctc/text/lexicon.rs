//! The spellings of a model's words, which turn letters into a word and guess at an unfinished one.
//!
//! Without a guess, a beam that is spelling nonsense pays nothing until its word ends, and crowds
//! out those that have just paid for a real word. So each prefix knows the likeliest word that
//! starts with it.

use std::f32::consts::LN_10;

use bytemuck::{Pod, Zeroable};
use codelets::ngram::WordId;

use super::trie::{Strings, Trie};
use super::{MARKERS, folded};
use crate::ctc::vocabulary::Alphabet;
use crate::lm::LanguageModel;

/// What is known of the letters that a word starts with.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Prefix {
    /// The greatest unigram log-probability of the words that start so.
    pub(super) best: f32,
    /// The word that they spell, if they do.
    word: WordId,
}

impl Prefix {
    /// Letters with which no word starts.
    pub(super) const NONSENSE: Self = Self {
        best: f32::NEG_INFINITY,
        word: WordId(u32::MAX),
    };

    pub(super) fn word(self) -> Option<WordId> {
        (self.word != Self::NONSENSE.word).then_some(self.word)
    }
}

/// The natural log of the unigram probability of `<unk>`.
pub(super) fn unknown_log_prob(model: &LanguageModel) -> f32 {
    let unknown = model.words().find(|word| word.id == model.unknown());
    unknown.map_or(0.0, |word| word.log10_prob * LN_10)
}

/// The model's words in the alphabet's case. Of several that differ only in case, it takes the
/// likeliest. A word of a hotword that the model lacks is entered as a spelling of `<unk>`.
pub(super) fn build(
    model: &LanguageModel,
    alphabet: &Alphabet,
    hotwords: &[String],
) -> Trie<Prefix> {
    let mut spellings = Strings::new();
    for word in model
        .words()
        .filter(|word| !MARKERS.contains(&word.spelling))
    {
        let prefix = Prefix {
            best: word.log10_prob * LN_10,
            word: word.id,
        };
        spellings.push(&folded(alphabet, word.spelling), prefix);
    }

    let unknown = Prefix {
        best: unknown_log_prob(model),
        word: model.unknown(),
    };
    for word in hotwords.iter().flat_map(|phrase| phrase.split(' ')) {
        spellings.push(word.as_bytes(), unknown);
    }

    // The hotwords come last, so a word of the model is there before them.
    let mut trie = spellings.build(Prefix::NONSENSE, |known, &other| {
        let is_likelier = other.best > known.best && other.word != unknown.word;
        if known.word().is_none() || is_likelier {
            other
        } else {
            known
        }
    });
    for (child, parent) in trie.parents.iter().enumerate().skip(1).rev() {
        let below = trie.nodes[child].payload.best;
        let parent = &mut trie.nodes[parent.index()];
        parent.payload.best = below.max(parent.payload.best);
    }
    trie
}
