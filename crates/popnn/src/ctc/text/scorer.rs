//! The scorer of a language model and hotwords, as it runs in a vertex.
//!
//! It reads each label's bytes one by one. A word is charged a *guess* as its letters come, and the
//! guess is exchanged for the word's real score at its end. Hotwords are likewise paid for as they
//! are matched, and what was paid for a match that fails is taken back. So the bonuses of a whole
//! labelling add up to exactly its score, and those of an unfinished one to a fair estimate.

use std::f32::consts::LN_10;

use bytemuck::{Pod, Zeroable};
use codelets::ctc::{Bound, Outlook, Scorer};
use codelets::ngram::{History, NgramLayout, WordId};
use codelets::table::{Table, Tables};

use super::hotwords::{self, Progress};
use super::lexicon::Prefix;
use super::trie::Node;
use super::{SPACE, Unit, starts_character};

/// The numbers of the tables.
const TOKENS: usize = 0;
const LEXICON: usize = 1;
const HOTWORDS: usize = 2;
const MODEL: usize = 3;

/// A label. The table of tokens has one for each class, and then their bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Token {
    /// Where its bytes are in the table.
    pub(super) start: u32,
    pub(super) end: u32,
    /// The word that it is in a model of tokens.
    pub(super) word: WordId,
    /// The fields of its [`Bound`].
    pub(super) most_bonus: f32,
    pub(super) refunds: u32,
    pub(super) groups: u32,
}

/// `N` is the most words in a history.
#[derive(Clone, Copy)]
pub(super) struct TextScorer<const N: usize> {
    pub(super) model: Option<Model>,
    pub(super) weights: Weights,
    pub(super) start: State<N>,
    /// The root of the lexicon.
    pub(super) no_letters: Node<Prefix>,
    pub(super) max_bonus: f32,
}

#[derive(Clone, Copy)]
pub(super) struct Model {
    pub(super) layout: NgramLayout,
    pub(super) unit: Unit,
    pub(super) unknown: WordId,
    /// The guess at a word that the model lacks, before the spelling cost of its letters so far.
    pub(super) unknown_guess: f32,
    pub(super) sentence_end: WordId,
}

#[derive(Clone, Copy)]
pub(super) struct Weights {
    pub(super) alpha: f32,
    pub(super) beta: f32,
    pub(super) spelling_cost: f32,
    /// Zero if there are no hotwords.
    pub(super) hotword: f32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct State<const N: usize> {
    pub(super) history: History<N>,
    pub(super) hotwords: Node<Progress>,
    pub(super) word: Unfinished,
}

/// The letters since the last space. All zeros is none.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Unfinished {
    prefix: Node<Prefix>,
    characters: u32,
    /// What it has been charged so far, apart from β.
    guess: f32,
    has_begun: u32,
}

impl<const N: usize> Scorer for TextScorer<N> {
    type State = State<N>;

    fn start(&self) -> State<N> {
        self.start
    }

    #[inline]
    fn step(&self, tables: &Tables<'_>, state: &mut State<N>, label: u32) -> Option<f32> {
        let token = Token::read(tables, label)?;
        let refund = match token.refunds {
            0 => 0.0,
            _ => self.deposit(state),
        };
        let mut bonus = 0.0;
        if let Some(model) = self.model_of(Unit::Token) {
            let log_prob = model.score(tables, state, token.word)?;
            bonus += self.weights.alpha * log_prob + self.weights.beta;
        }

        for offset in token.start..token.end {
            bonus += match tables.get(TOKENS).read(offset as usize)? {
                SPACE => self.end_word(tables, state)?,
                byte => self.add_byte(tables, state, byte)?,
            };
        }

        // The bound was added up in another order, so the last bit may be over it.
        Some(bonus.min(token.most_bonus + refund))
    }

    fn finish(&self, tables: &Tables<'_>, state: &State<N>) -> Option<f32> {
        let mut state = *state;
        let mut bonus = self.end_word(tables, &mut state)?;
        bonus -= self.weights.hotword.max(0.0) * state.hotwords.payload.open as f32;
        if let Some(model) = &self.model {
            bonus += self.weights.alpha * model.score(tables, &mut state, model.sentence_end)?;
        }
        Some(bonus)
    }

    fn max_bonus(&self) -> f32 {
        self.max_bonus
    }

    #[inline]
    fn bound(&self, tables: &Tables<'_>, label: u32) -> Option<Bound> {
        Some(Token::read(tables, label)?.bound())
    }

    /// A letter is expected if it goes on with some word or hotword. Any other makes nonsense of the
    /// word and ends every match, so its bonus is known. Outside a match, no letter raises a guess.
    #[inline]
    fn outlook(&self, state: &State<N>) -> Outlook {
        /// More than the terms of a bonus can be off by, relative to their sizes.
        const ROUNDING: f32 = 1e-5;

        let word = state.word;
        let has_begun = word.has_begun != 0;
        let prefix = if has_begun {
            word.prefix
        } else {
            self.no_letters
        };
        let beta = if has_begun { 0.0 } else { self.weights.beta };
        let lost_match = self.weights.hotword.max(0.0) * state.hotwords.payload.open as f32;

        let [gain, new_guess] = match &self.model {
            None => [beta, 0.0],
            Some(model) if model.unit == Unit::Token => {
                [self.best_score() + self.weights.beta, 0.0]
            }
            Some(model) => {
                let spelling = self.weights.spelling_cost * (word.characters + 1) as f32;
                [beta, self.weights.alpha * (model.unknown_guess - spelling)]
            }
        };
        let at_most = |terms: &[f32]| terms.iter().map(|term| term + term.abs() * ROUNDING).sum();
        Outlook {
            deposit: self.deposit(state),
            expected: prefix.mask() | hotwords::expected(&state.hotwords),
            if_expected: match hotwords::is_idle(&state.hotwords) {
                true => at_most(&[gain, self.best_score()]),
                false => f32::INFINITY,
            },
            otherwise: at_most(&[gain, new_guess, -word.guess, -lost_match]),
        }
    }

    fn step_cycles(&self) -> u64 {
        /// Our count for a letter: the state, a step in each trie, and the guess.
        const LETTER: u64 = 60;
        /// And for each order of an n-gram: a wide hash, a bucket, and a back-off.
        const ORDER: u64 = 30;
        /// In a model of words, about one step in so many ends a word.
        const LETTERS_A_WORD: u64 = 4;

        let ngram = |model: Model| match model.unit {
            Unit::Word => ORDER * model.layout.order as u64 / LETTERS_A_WORD,
            Unit::Token => ORDER * model.layout.order as u64,
        };
        LETTER + self.model.map_or(0, ngram)
    }
}

impl<const N: usize> TextScorer<N> {
    #[inline]
    pub(super) fn model_of(&self, unit: Unit) -> Option<&Model> {
        self.model.as_ref().filter(|model| model.unit == unit)
    }

    /// The most that the model can give one word.
    #[inline]
    pub(super) fn best_score(&self) -> f32 {
        let log10_prob = self
            .model
            .as_ref()
            .map_or(0.0, |model| model.layout.max_log10_prob);
        self.weights.alpha * (log10_prob.max(0.0) * LN_10)
    }

    /// The guess, but for the spelling cost of nonsense, which is never given back.
    #[inline]
    fn deposit(&self, state: &State<N>) -> f32 {
        let is_nonsense = state.word.prefix.payload.best == Prefix::NONSENSE.best;
        let charged = match &self.model {
            Some(model) if is_nonsense => self.weights.alpha * model.unknown_guess,
            _ => state.word.guess,
        };
        (-charged).max(0.0)
    }

    /// Returns the bonus for a byte that is not a space.
    #[inline]
    fn add_byte(&self, tables: &Tables<'_>, state: &mut State<N>, byte: u8) -> Option<f32> {
        let letter = self.add_to_word(tables, &mut state.word, byte)?;
        Some(letter + self.match_hotwords(tables, state, byte)?)
    }

    /// The part of that bonus which is not for hotwords.
    #[inline]
    pub(super) fn add_to_word(
        &self,
        tables: &Tables<'_>,
        word: &mut Unfinished,
        byte: u8,
    ) -> Option<f32> {
        let mut bonus = 0.0;
        if word.has_begun == 0 {
            word.has_begun = 1;
            word.prefix = self.no_letters;
            if self.model_of(Unit::Token).is_none() {
                bonus += self.weights.beta;
            }
        }
        let Some(model) = self.model_of(Unit::Word) else {
            return Some(bonus);
        };

        if word.prefix.descend(&tables.get(LEXICON), byte)?.is_none() {
            word.prefix = Node::leaf(Prefix::NONSENSE);
        }
        word.characters += u32::from(starts_character(byte));

        let as_unknown = model.unknown_guess - self.spelling_cost(word);
        let guess = self.weights.alpha * as_unknown.max(word.prefix.payload.best);
        bonus += guess - word.guess;
        word.guess = guess;
        Some(bonus)
    }

    /// Returns the bonus for a space. One that ends no word has no effect.
    #[inline]
    fn end_word(&self, tables: &Tables<'_>, state: &mut State<N>) -> Option<f32> {
        let word = state.word;
        if word.has_begun == 0 {
            return Some(0.0);
        }
        state.word = Unfinished::zeroed();

        let mut bonus = self.match_hotwords(tables, state, SPACE)?;
        if let Some(model) = self.model_of(Unit::Word) {
            let log_prob = match word.prefix.payload.word() {
                Some(id) => model.score(tables, state, id)?,
                None => model.score(tables, state, model.unknown)? - self.spelling_cost(&word),
            };
            bonus += self.weights.alpha * log_prob - word.guess;
        }
        Some(bonus)
    }

    #[inline]
    fn spelling_cost(&self, word: &Unfinished) -> f32 {
        self.weights.spelling_cost * word.characters as f32
    }

    /// A negative weight is charged only for a whole hotword, so that no bonus is a refund of it.
    #[inline]
    fn match_hotwords(&self, tables: &Tables<'_>, state: &mut State<N>, byte: u8) -> Option<f32> {
        let weight = self.weights.hotword;
        if weight == 0.0 {
            return Some(0.0);
        }

        if byte != SPACE && hotwords::is_idle(&state.hotwords) {
            return Some(0.0);
        }

        let before = state.hotwords.payload;
        hotwords::advance(&tables.get(HOTWORDS), &mut state.hotwords, byte)?;
        let after = state.hotwords.payload;
        let opened = after.open as f32 - before.open as f32;
        Some(weight * after.completed as f32 + weight.max(0.0) * opened)
    }
}

impl Model {
    /// The natural log of a word's probability after a state's history, which then has the word.
    #[inline]
    fn score<const N: usize>(
        &self,
        tables: &Tables<'_>,
        state: &mut State<N>,
        word: WordId,
    ) -> Option<f32> {
        let history = state.history;
        let scored = self.layout.score(&tables.get(MODEL), &history, word)?;
        state.history = scored.history;
        Some(scored.log10_prob * LN_10)
    }
}

impl Token {
    #[inline]
    fn read(tables: &Tables<'_>, label: u32) -> Option<Self> {
        tables.get(TOKENS).read(label as usize * size_of::<Self>())
    }

    #[inline]
    fn bound(self) -> Bound {
        Bound {
            most: self.most_bonus,
            refunds: self.refunds != 0,
            groups: self.groups,
        }
    }
}
