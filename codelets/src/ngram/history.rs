//! What a query takes and gives, and the back-off rule that leads from the one to the other.

use bytemuck::{Pod, Zeroable};

use super::LOG10_ZERO;

/// The back-off of an n-gram that no later word depends on: it has no back-off and starts no longer
/// n-gram. One that does start a longer n-gram has `+0.0` instead.
pub(super) const NOT_A_CONTEXT: f32 = -0.0;

/// A word of a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct WordId(pub u32);

impl WordId {
    /// The id as an index.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The words that the next score depends on, at most `N` of them. The default has none.
///
/// A word is dropped as soon as it can change no later score, and unused places are zero. So two
/// sentences with equal histories score alike from there on, and equal histories have equal bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct History<const N: usize>([Place; N]);

/// One word of a history, which lists the latest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(C)]
struct Place {
    /// Zero marks an unused place.
    id_plus_one: u32,
    /// The back-off of the n-gram that runs from this word to the latest.
    backoff_bits: u32,
}

impl<const N: usize> Default for History<N> {
    fn default() -> Self {
        Self::zeroed()
    }
}

impl<const N: usize> History<N> {
    /// The words, the latest first.
    #[inline]
    pub fn words(&self) -> impl Iterator<Item = WordId> {
        let ids = self.0.iter().map_while(|at| at.id_plus_one.checked_sub(1));
        ids.map(WordId)
    }
}

/// A word's score, and the history that it leaves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scored<const N: usize> {
    /// The word's log10 probability, which is finite.
    pub log10_prob: f32,
    /// The history of the next word.
    pub history: History<N>,
}

/// The n-grams that a query has found so far. An n-gram's *depth* is its number of earlier words.
pub(super) struct Matches<'a, const N: usize> {
    history: &'a History<N>,
    pub(super) word: WordId,
    /// The depth of the model's longest n-grams, which have no back-off.
    pub(super) max_depth: usize,
    /// The probability and the depth of the longest match.
    log10_prob: f32,
    depth: usize,
    /// The back-off at each depth.
    backoffs: [f32; N],
    /// The words in the longest match that is a context, which make the next history.
    kept: usize,
}

impl<'a, const N: usize> Matches<'a, N> {
    #[inline]
    pub(super) fn new(history: &'a History<N>, word: WordId, order: usize) -> Self {
        Self {
            history,
            word,
            max_depth: order.saturating_sub(1),
            log10_prob: f32::NAN,
            depth: 0,
            backoffs: [0.0; N],
            kept: 0,
        }
    }

    /// The earlier words that an n-gram can reach, the latest first.
    #[inline]
    pub(super) fn earlier(&self) -> impl Iterator<Item = WordId> + use<'a, N> {
        self.history.words().take(self.max_depth)
    }

    /// Takes the probability of a longer match than any before.
    #[inline]
    pub(super) fn set_prob(&mut self, depth: usize, log10_prob: f32) {
        self.log10_prob = log10_prob;
        self.depth = depth;
    }

    /// Takes the back-off of a longer match than any before, which is short of `max_depth`.
    #[inline]
    pub(super) fn set_backoff(&mut self, depth: usize, backoff: f32) {
        self.backoffs[depth] = backoff;
        if backoff.to_bits() != NOT_A_CONTEXT.to_bits() {
            self.kept = depth + 1;
        }
    }

    /// Backs off from the contexts that found no n-gram. They are added from the shortest up, as
    /// KenLM adds them, so the sum has the same bits.
    #[inline]
    pub(super) fn finish(&self, max_log10_prob: f32) -> Option<Scored<N>> {
        let mut log10_prob = match self.log10_prob {
            f32::NEG_INFINITY => LOG10_ZERO,
            log10_prob => log10_prob,
        };
        let mut next = History::default();
        let mut id_plus_one = self.word.0.wrapping_add(1);

        // A loop of fixed length unrolls without branches. An unused place adds zero.
        for (depth, place) in self.history.0.iter().enumerate() {
            let missed = depth >= self.depth;
            log10_prob += f32::from_bits(if missed { place.backoff_bits } else { 0 });

            let is_kept = depth < self.kept;
            let backoff_bits = self.backoffs[depth].to_bits();
            next.0[depth] = Place {
                id_plus_one: if is_kept { id_plus_one } else { 0 },
                backoff_bits: if is_kept { backoff_bits } else { 0 },
            };
            id_plus_one = place.id_plus_one;
        }

        log10_prob.is_finite().then_some(Scored {
            log10_prob: log10_prob.min(max_log10_prob),
            history: next,
        })
    }
}
