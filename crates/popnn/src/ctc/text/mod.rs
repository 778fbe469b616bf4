//! Scores a labelling by its text, with an n-gram model and hotwords.
//!
//! This is a [`Scorer`](super::Scorer) like any that a user could write. Building it makes three
//! small tables, and the model's own bytes are the fourth:
//!
//! | table | module | has |
//! | --- | --- | --- |
//! | tokens | `tokens` | each label's bytes, and the bound on its bonus |
//! | lexicon | `lexicon` | the model's spellings, and the likeliest word under each prefix |
//! | hotwords | `hotwords` | an automaton that matches them |
//!
//! `scorer` is the part that runs in a vertex, and `trie` is the structure of the last two.

mod hotwords;
mod lexicon;
mod scorer;
mod tokens;
mod trie;

use std::borrow::Cow;

use bytemuck::Zeroable;
use codelets::ngram::{History, MAX_ORDER, WordId};
use codelets::table::Tables;
use poplar_sim::Error;
use poplar_sim::profile::display::Name;

use self::lexicon::Prefix;
use self::scorer::{Model, State, TextScorer, Weights};
use self::tokens::HotFragments;
use self::trie::Strings;
use super::params::OPERATION;
use super::scoring::Scoring;
use super::vocabulary::Alphabet;
use crate::lm::LanguageModel;

const SPACE: u8 = b' ';
/// The words of a model that are not in any text.
const MARKERS: [&[u8]; 3] = [b"<unk>", b"<s>", b"</s>"];

/// The highest order of nearly all models of words. They get a smaller state than the rest.
const USUAL_ORDER: usize = 6;
/// The letters that a word is guessed to go on for once it is known to be unknown. Such words tend
/// to be long, and to leave the lexicon about half way.
const LETTERS_TO_COME: f32 = 3.0;
/// The greatest size of a weight. It keeps every sum far from overflowing.
const MAX_WEIGHT: f32 = 1e6;
/// The longest hotword, in bytes. Trying a label can take a look-up for each of its words.
const MAX_HOTWORD_BYTES: usize = 1000;

/// What a word of a language model is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    /// A word of the text, whatever labels spell it.
    #[default]
    Word,
    /// A label, spelt as its token.
    Token,
}

/// How [`Scoring::text`] scores a labelling. In natural logs, its total is
///
/// ```text
/// ln P_ctc + Σ over its words (α·L + β) + α·ln P(</s> | history) + γ·(characters of its hotwords)
/// ```
///
/// where `L` is a word's log-probability in the model.
#[derive(Clone, Debug)]
pub struct TextParams {
    /// The language model, if there is one.
    pub model: Option<LanguageModel>,
    /// What the model's words are.
    pub unit: Unit,
    /// α, the weight of the model. It is 0.5 by default, and not negative.
    pub alpha: f32,
    /// β, the bonus for each word. It is 0 by default.
    pub beta: f32,
    /// σ, which is taken from `L` for each character of a word that is neither in the model nor in a
    /// hotword. It is 2 by default, and not negative. A model of tokens has no use for it.
    pub spelling_cost: f32,
    /// Words and phrases to favour, as a person types them. Blank ones are left out.
    pub hotwords: Vec<String>,
    /// γ, the bonus for each character of a hotword that occurs as whole words. It is 1.5 by default.
    /// A negative one discourages them.
    pub hotword_weight: f32,
}

impl Default for TextParams {
    fn default() -> Self {
        Self {
            model: None,
            unit: Unit::Word,
            alpha: 0.5,
            beta: 0.0,
            spelling_cost: 2.0,
            hotwords: Vec::new(),
            hotword_weight: 1.5,
        }
    }
}

/// Why some [`TextParams`] cannot score an alphabet's labels.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum TextError {
    /// A weight is out of range, or NaN.
    #[error("{name} is {value}, and must be from {least} to {MAX_WEIGHT}")]
    Weight {
        name: &'static str,
        value: f32,
        least: f32,
    },
    /// No labelling has a hotword's text.
    #[error("the hotword `{}` cannot be spelt with the vocabulary's tokens", Name(.hotword))]
    Unspellable { hotword: String },
    /// A hotword is longer than any phrase. Its file probably lacks its line breaks.
    #[error("the hotword `{}…` is past the limit of {MAX_HOTWORD_BYTES} bytes", Name(.start))]
    LongHotword { start: String },
    /// The model is for another script, or is a model of tokens.
    #[error("none of the language model's words can be spelt with the vocabulary's tokens")]
    NoWordIsSpelt,
    /// A model that was said to be of tokens is for another vocabulary.
    #[error("none of the vocabulary's tokens is a word of the language model")]
    NoTokenIsAWord,
    /// A binary's n-grams for the start of a sentence cannot be read.
    #[error("the language model is damaged")]
    Damaged,
}

impl From<TextError> for Error {
    fn from(error: TextError) -> Self {
        Self::argument(OPERATION, error.to_string())
    }
}

impl Scoring {
    /// Scores the text that an alphabet's labels spell.
    ///
    /// If the alphabet's letters have one case, the model's words and the hotwords are folded to it.
    /// The time that this takes grows with those words, and not with the model's n-grams.
    ///
    /// ```
    /// use popnn::ctc::{Decoder, InputKind, Params, Scoring, TextParams, Vocabulary};
    ///
    /// let alphabet = Vocabulary::from_tokens(["<blank>", "|", "A", "T"]).alphabet(4, None)?;
    /// let text = TextParams { hotwords: vec!["at".into()], ..TextParams::default() };
    /// let scoring = Scoring::text(&alphabet, &text)?;
    /// let mut decoder = Decoder::new(Params::new(InputKind::Probs, 0))?.with_scoring(scoring);
    ///
    /// let probs = ndarray::array![[0.1f32, 0.0, 0.9, 0.0], [0.8, 0.0, 0.0, 0.2]];
    /// assert_eq!(alphabet.text(&decoder.decode(probs.view())?[0].labels), "AT");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If a weight is out of range, a hotword cannot be spelt, or none of the model's words can.
    pub fn text(alphabet: &Alphabet, params: &TextParams) -> Result<Self, TextError> {
        let order = params.model.as_ref().map_or(0, LanguageModel::order);
        match order {
            ..=USUAL_ORDER => build::<{ USUAL_ORDER - 1 }>(alphabet, params),
            _ => build::<{ MAX_ORDER - 1 }>(alphabet, params),
        }
    }
}

fn build<const N: usize>(alphabet: &Alphabet, params: &TextParams) -> Result<Scoring, TextError> {
    let hotwords = spell_hotwords(alphabet, &params.hotwords)?;
    let automaton = hotwords::build(&hotwords);

    let mut lexicon = Strings::<()>::new().build(Prefix::NONSENSE, |prefix, ()| prefix);
    let mut token_words = Vec::new();
    match (&params.model, params.unit) {
        (None, _) => {}
        (Some(model), Unit::Word) => {
            check_some_word_is_spelt(model, alphabet)?;
            lexicon = lexicon::build(model, alphabet, &hotwords);
        }
        (Some(model), Unit::Token) => {
            token_words = tokens::words_of_labels(model, alphabet);
            check_some_token_is_a_word(model, &token_words)?;
        }
    }

    let mut scorer = TextScorer::<N> {
        model: params.model.as_ref().map(|model| Model {
            layout: model.layout(),
            unit: params.unit,
            unknown: model.unknown(),
            unknown_guess: lexicon::unknown_log_prob(model)
                - params.spelling_cost * LETTERS_TO_COME,
            sentence_end: model.sentence_end(),
        }),
        weights: params.weights(!hotwords.is_empty())?,
        start: State {
            history: first_history(params.model.as_ref())?,
            hotwords: automaton.nodes[0],
            word: Zeroable::zeroed(),
        },
        no_letters: lexicon.nodes[0],
        max_bonus: 0.0,
    };

    let by_a_space = hotwords::most_gained_by_a_space(&automaton);
    let hot_fragments = HotFragments::new(alphabet, &hotwords, by_a_space);
    let tables = Tables::new([&[], lexicon.as_ref()]);
    let tokens;
    (tokens, scorer.max_bonus) =
        tokens::build(&scorer, &tables, alphabet, &token_words, &hot_fragments);

    let mut scoring = Scoring::new(scorer)
        .with_table(tokens)
        .with_table(lexicon)
        .with_table(automaton);
    if let Some(model) = &params.model {
        scoring = scoring.with_table(ModelBytes(model.clone()));
    }
    scoring.classes = Some(alphabet.classes());
    Ok(scoring)
}

struct ModelBytes(LanguageModel);

impl AsRef<[u8]> for ModelBytes {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes()
    }
}

impl TextParams {
    fn weights(&self, has_hotwords: bool) -> Result<Weights, TextError> {
        let check = |name, value: f32, least| match (least..=MAX_WEIGHT).contains(&value) {
            true => Ok(value),
            false => Err(TextError::Weight { name, value, least }),
        };
        let hotword = check("the hotword weight", self.hotword_weight, -MAX_WEIGHT)?;
        Ok(Weights {
            alpha: check("alpha", self.alpha, 0.0)?,
            beta: check("beta", self.beta, -MAX_WEIGHT)?,
            spelling_cost: check("the spelling cost", self.spelling_cost, 0.0)?,
            hotword: if has_hotwords { hotword } else { 0.0 },
        })
    }
}

/// Each hotword that is not blank, as the alphabet's text has it.
fn spell_hotwords(alphabet: &Alphabet, typed: &[String]) -> Result<Vec<String>, TextError> {
    /// The characters of a hotword that is too long which its error shows.
    const SHOWN: usize = 40;

    let mut hotwords = Vec::new();
    for hotword in typed {
        if hotword.len() > MAX_HOTWORD_BYTES {
            let start = hotword.chars().take(SHOWN).collect();
            return Err(TextError::LongHotword { start });
        }
        let text = alphabet
            .text_for(hotword)
            .ok_or_else(|| TextError::Unspellable {
                hotword: hotword.trim().into(),
            })?;
        hotwords.extend((!text.is_empty()).then_some(text));
    }
    Ok(hotwords)
}

fn check_some_word_is_spelt(model: &LanguageModel, alphabet: &Alphabet) -> Result<(), TextError> {
    let spellings = model.words().map(|word| word.spelling);
    let words = spellings.filter(|spelling| !MARKERS.contains(spelling));
    let mut words = words.filter_map(|spelling| str::from_utf8(spelling).ok());
    let is_spelt = words.any(|word| alphabet.can_spell(&alphabet.fold_case(word)));
    is_spelt.then_some(()).ok_or(TextError::NoWordIsSpelt)
}

fn check_some_token_is_a_word(
    model: &LanguageModel,
    words: &[Option<WordId>],
) -> Result<(), TextError> {
    let markers = MARKERS.map(|marker| model.find(marker));
    let has_word = (words.iter()).any(|word| word.is_some() && !markers.contains(word));
    has_word.then_some(()).ok_or(TextError::NoTokenIsAWord)
}

/// The history at the start of a sentence.
fn first_history<const N: usize>(model: Option<&LanguageModel>) -> Result<History<N>, TextError> {
    let nothing = History::default();
    let Some(model) = model else {
        return Ok(nothing);
    };
    let scored = (model.layout()).score(model.bytes(), &nothing, model.sentence_start());
    Ok(scored.ok_or(TextError::Damaged)?.history)
}

/// A model's word in the alphabet's case. One that is not UTF-8 stays as it is.
fn folded<'a>(alphabet: &Alphabet, spelling: &'a [u8]) -> Cow<'a, [u8]> {
    match str::from_utf8(spelling).map(|word| alphabet.fold_case(word)) {
        Ok(Cow::Owned(word)) => word.into_bytes().into(),
        _ => spelling.into(),
    }
}

/// Whether a byte of UTF-8 is the first of its character.
#[inline]
fn starts_character(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}
