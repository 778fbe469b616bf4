//! The rules that every plan shares: what is a candidate, and what a pick does to the others.

use super::layout::Layout;
use super::real::Real;

/// What the area that two boxes share is divided by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Overlap {
    /// Their union.
    #[default]
    Iou,
    /// The smaller box, so that a box inside another overlaps it wholly.
    Ios,
}

/// What becomes of a score whose overlap with a pick is above the threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decay<P = f64> {
    /// It is removed.
    Hard,
    /// It is multiplied by exp(−overlap²/sigma), for this sigma.
    Gaussian(P),
    /// It is multiplied by 1 − overlap.
    Linear,
}

/// Which scores are candidates, and what a pick does to the others.
///
/// `C` is the type that overlaps are computed in, and `P` that of scores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rules<C = f64, P = f64> {
    /// Only greater scores are candidates. Never NaN.
    pub score_threshold: P,
    /// How overlap is measured.
    pub overlap: Overlap,
    /// A pick changes the score of a candidate whose overlap with it is greater.
    pub overlap_threshold: C,
    /// How it changes it.
    pub decay: Decay<P>,
    /// Whether it changes those of every class, and not only of its own.
    pub is_agnostic: bool,
    /// The most picks of one class.
    pub max_per_class: Option<u32>,
    /// The form of the inputs and the slots.
    pub layout: Layout,
}

impl Rules {
    /// The same rules, with each figure in the type that it will be compared in.
    pub fn rounded<C: Real, P: Real>(&self) -> Rules<C, P> {
        Rules {
            score_threshold: P::nearest(self.score_threshold),
            overlap: self.overlap,
            overlap_threshold: C::nearest(self.overlap_threshold),
            decay: match self.decay {
                Decay::Hard => Decay::Hard,
                Decay::Gaussian(sigma) => Decay::Gaussian(P::nearest(sigma)),
                Decay::Linear => Decay::Linear,
            },
            is_agnostic: self.is_agnostic,
            max_per_class: self.max_per_class,
            layout: self.layout,
        }
    }
}

impl<C, P> Rules<C, P> {
    /// Whether picks decay scores rather than remove them.
    #[inline(always)]
    pub fn is_soft(&self) -> bool {
        !matches!(self.decay, Decay::Hard)
    }

    /// The *group* of a class. A pick changes only the scores of its own group.
    #[inline(always)]
    pub(super) fn group_of(&self, class: i32) -> i32 {
        if self.is_agnostic { 0 } else { class }
    }
}
