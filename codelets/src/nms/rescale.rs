//! The IoU of boxes so large or so small that their areas overflow or underflow.
//!
//! IoU does not change when an axis is stretched, and a stretch by a power of two rounds nothing.
//! So a pair whose union is out of range is brought near 1 on each axis, and measured again.
//!
//! Testing every union would slow the kernels' inner loop, so they ask once for each pick whether
//! there can be any need. That depends only on the pick and the rules, and so not on the plan.

use super::real::Real;
use super::rules::{BoxFormat, Rules};

/// 2³². The sides of an ordinary pick lie between its reciprocal and it.
const LONGEST_SIDE: f64 = 4_294_967_296.0;

/// 2⁻⁶⁴. A union with an ordinary pick is at least this, and leaves room below it for the
/// intersection's digits. If that union overflows instead, the true IoU is less than this.
pub(super) const TINY: f64 = 1.0 / (LONGEST_SIDE * LONGEST_SIDE);

/// Whether the plain formula might misjudge an overlap with a pick that has these corners.
#[inline(always)]
pub(super) fn may_be_needed<C: Real, P>(corners: [C; 4], rules: &Rules<C, P>) -> bool {
    let [left, top, right, bottom] = corners;
    let width = right - left;
    let height = bottom - top;
    let is_ordinary = width.low(height) >= C::nearest(1.0 / LONGEST_SIDE)
        && width.high(height) <= C::nearest(LONGEST_SIDE);

    // A tiny IoU that comes out as 0 decays nothing either way, but it may miss a threshold.
    !is_ordinary || (!rules.is_soft() && rules.iou_threshold < C::nearest(TINY))
}

/// The IoU of two boxes of any finite numbers.
pub(super) fn iou<C: Real>(mut a: [C; 4], mut b: [C; 4], format: BoxFormat) -> C {
    for axis in 0..2 {
        let numbers = [a[axis], a[axis + 2], b[axis], b[axis + 2]].map(Into::<f64>::into);
        let largest = numbers.into_iter().map(f64::abs).fold(0.0, f64::max);
        let (_, exponent) = libm::frexp(largest);
        [a[axis], a[axis + 2], b[axis], b[axis + 2]] =
            numbers.map(|number| C::nearest(libm::scalbn(number, -exponent)));
    }

    let a = format.corners(a);
    let b = format.corners(b);
    let shared = |axis: usize| (a[axis + 2].low(b[axis + 2]) - a[axis].high(b[axis])).high(C::ZERO);
    let area = |[left, top, right, bottom]: [C; 4]| (right - left) * (bottom - top);
    let intersection = shared(0) * shared(1);
    intersection / (area(a) + area(b) - intersection)
}
