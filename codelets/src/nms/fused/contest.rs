//! What the loop of picks asks of either method.

use fearless_simd::Simd;

use crate::nms::boxes::{Boxes, Pick};
use crate::nms::cost::WorkCount;
use crate::nms::real::Real;

/// The candidates that remain.
pub(super) trait Contest<C: Real, P: Real> {
    /// The score and the index of the best, or [`Real::GONE`] if there is none.
    fn best<S: Simd>(&mut self, simd: S, boxes: &Boxes<'_, C, P>) -> (P, u32);

    /// Takes out the best, and applies it to the others.
    fn suppress<S: Simd>(&mut self, simd: S, pick: &Pick<C>, boxes: &Boxes<'_, C, P>);

    /// The work that has been done so far.
    fn work(&self) -> WorkCount;
}
