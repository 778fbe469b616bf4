//! Scores words with a back-off n-gram model, whose bytes are read through a [`Table`].
//!
//! A word's log-probability is that of the longest n-gram which ends in it and fits the words
//! before it, plus the back-off of each longer context that had no such n-gram:
//!
//! ```text
//! score(DOG | ON THE OLD) = prob(OLD DOG) + backoff(THE OLD) + backoff(ON THE OLD)
//! ```
//!
//! A query walks from the word alone to ever longer n-grams, and stops at the first that is
//! missing. Those that it passes are the contexts of the next word, so a [`History`] keeps their
//! back-offs, and no context is ever looked up. The n-grams lie in [`probing`] hash tables or in a
//! [`trie`], as KenLM stores them, and an [`NgramLayout`] says where.
//!
//! Nothing is assumed of the bytes. Every read is checked and every loop is bounded, so a damaged
//! model gives `None` or a finite score.

mod history;
pub mod probing;
pub mod trie;

use self::history::Matches;
pub use self::history::{History, Scored, WordId};
use self::probing::Probing;
use self::trie::Trie;
use crate::table::Table;

/// The most words in an n-gram. Models of characters go this far.
pub const MAX_ORDER: usize = 20;

/// What stands for the logarithm of zero, by the convention of ARPA files. It keeps sums finite.
pub const LOG10_ZERO: f32 = -99.0;

/// Where a model's parts lie in its bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NgramLayout {
    /// The words in the longest n-grams, from 1 to [`MAX_ORDER`].
    pub order: usize,
    /// The number of word ids.
    pub words: usize,
    /// A score that would be higher is cut to this, so that a search can rely on it as a bound.
    pub max_log10_prob: f32,
    /// How the n-grams are stored.
    pub index: NgramIndex,
}

/// The structure that holds a model's n-grams.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NgramIndex {
    /// A hash table for each order.
    Probing(Probing),
    /// Sorted, bit-packed records.
    Trie(Trie),
}

impl NgramLayout {
    /// Scores `word` after `history`. A sentence starts with the history that `<s>` leaves after
    /// the default one.
    ///
    /// `None` means that a read failed or met damage, that the model has no such word id, or that
    /// `N` is less than `order - 1`.
    #[inline]
    pub fn score<const N: usize>(
        &self,
        table: &(impl Table + ?Sized),
        history: &History<N>,
        word: WordId,
    ) -> Option<Scored<N>> {
        if word.index() >= self.words || self.order > N + 1 {
            return None;
        }

        let mut matches = Matches::new(history, word, self.order);
        match &self.index {
            NgramIndex::Probing(probing) => probing.walk(table, &mut matches)?,
            NgramIndex::Trie(trie) => trie.walk(table, self.words, &mut matches)?,
        }
        matches.finish(self.max_log10_prob)
    }
}
