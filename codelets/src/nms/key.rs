//! The picking order: by falling score, and then by rising index.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::lanes::{LANES, Lanes};
use super::real::Real;

/// What decides a candidate's place in the order.
///
/// This and the other contents of a workspace are packed, so that they are plain data whatever
/// their types, and can lie at any word.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Key<P> {
    pub(super) score: P,
    pub(super) index: u32,
}

impl<P: Real> Key<P> {
    /// The key of no candidate, which every candidate beats.
    pub(super) const NONE: Self = Self {
        score: P::GONE,
        index: u32::MAX,
    };

    /// The best of sixteen. The sign of a zero is not kept.
    #[inline(always)]
    pub(super) fn best_of<S: Simd>(simd: S, scores: P::Lanes<S>, indices: [u32; LANES]) -> Self {
        let score = scores.greatest();
        let is_best = scores.at_least(Lanes::all(simd, score));
        let indices = u32x16::load_array(simd, indices);
        Self {
            score,
            index: is_best
                .select(indices, u32x16::splat(simd, u32::MAX))
                .reduce_min(),
        }
    }

    #[inline(always)]
    pub(super) fn from_rank(rank: P::Rank) -> Self {
        let (score, index) = P::unrank(rank);
        Self { score, index }
    }

    #[inline(always)]
    pub(super) fn rank(self) -> P::Rank {
        self.score.rank(self.index)
    }

    /// A threshold, raised as far as it can be and still pass every score that beats this key.
    #[inline(always)]
    pub(super) fn raised(self, threshold: P) -> P {
        self.score.next_down().high(threshold)
    }

    /// Whether this comes before another.
    #[inline(always)]
    pub(super) fn beats(self, other: Self) -> bool {
        let own = self.score;
        let others = other.score;
        (own > others) | ((own == others) & (self.index < other.index))
    }

    #[inline(always)]
    pub(super) fn is_none(self) -> bool {
        let score = self.score;
        score == P::GONE
    }
}

/// The best key that is not among the first `wanted` of these ranks, which it reorders. With no
/// more than that, it is [`Key::NONE`].
pub(super) fn first_left_out<P: Real>(ranks: &mut [P::Rank], wanted: usize) -> Key<P> {
    if ranks.len() <= wanted {
        return Key::NONE;
    }
    Key::from_rank(*ranks.select_nth_unstable(wanted).1)
}
