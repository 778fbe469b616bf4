//! The overlap of upright boxes so large or so small that their areas overflow or underflow.
//!
//! Overlap does not change when an axis is stretched, and a stretch by a power of two rounds
//! nothing. So a pair whose union is out of range is brought near 1 on each axis, and measured
//! again.
//!
//! Testing every union would slow the kernels' inner loop, so they ask once for each pick whether
//! there can be any need. That depends only on the pick and the rules, and so not on the plan.

use crate::nms::layout::BoxFormat;
use crate::nms::real::Real;
use crate::nms::rules::Overlap;

/// 2³². The sides of an *ordinary* box lie between its reciprocal and it.
pub(super) const LONGEST_SIDE: f64 = 4_294_967_296.0;

/// 2⁻⁶⁴. A union with an ordinary box is at least this, and leaves room below it for the
/// intersection's digits. If that union overflows instead, the true IoU is less than this.
pub(super) const TINY: f64 = 1.0 / (LONGEST_SIDE * LONGEST_SIDE);

/// The area of an ordinary box, and 0 for any other.
#[inline(always)]
pub(super) fn ordinary_area<C: Real>(width: C, height: C) -> C {
    let is_ordinary = (width.low(height) >= C::nearest(1.0 / LONGEST_SIDE))
        & (width.high(height) <= C::nearest(LONGEST_SIDE));
    if is_ordinary { width * height } else { C::ZERO }
}

/// The overlap of two boxes of any finite numbers.
pub(super) fn overlap<C: Real>(a: [C; 4], b: [C; 4], format: BoxFormat, measure: Overlap) -> C {
    let mut boxes = [a, b].map(|numbers| numbers.map(Into::<f64>::into));
    for axis in 0..2 {
        let on_axis = boxes.as_flattened_mut().iter_mut().skip(axis).step_by(2);
        let largest = on_axis.fold(0.0, |largest, number| number.abs().max(largest));
        let (_, exponent) = libm::frexp(largest);
        for number in boxes.as_flattened_mut().iter_mut().skip(axis).step_by(2) {
            *number = libm::scalbn(*number, -exponent);
        }
    }

    let [a, b] = boxes.map(|numbers| format.ordered_corners(numbers.map(C::nearest)));
    let shared = |axis: usize| (a[axis + 2].low(b[axis + 2]) - a[axis].high(b[axis])).high(C::ZERO);
    let area = |[left, top, right, bottom]: [C; 4]| (right - left) * (bottom - top);
    let intersection = shared(0) * shared(1);
    match measure {
        Overlap::Iou => intersection / (area(a) + area(b) - intersection),
        Overlap::Ios if area(a).low(area(b)) >= C::nearest(TINY) => {
            intersection / area(a).low(area(b))
        }
        Overlap::Ios => C::nearest(share_of_a_speck(boxes, format)),
    }
}

/// The intersection over the smaller box, if that is too small for an area even beside the other.
/// It is a product of two ratios of sides, which cannot underflow.
fn share_of_a_speck(boxes: [[f64; 4]; 2], format: BoxFormat) -> f64 {
    let [a, b] = boxes.map(|numbers| format.ordered_corners(numbers));
    let shared = |axis: usize| (a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis])).max(0.0);
    let share = |[left, top, right, bottom]: [f64; 4]| {
        (shared(0) / (right - left)) * (shared(1) / (bottom - top))
    };
    share(a).max(share(b))
}
