//! Summaries of boxes, which rule out a pick without a look at any of them.
//!
//! A pick and a box share no more area than the pick and a hull round the box. An IoU above a
//! threshold needs that share of the larger area, so a hull also knows the least area in it. That
//! keeps small picks out of large boxes, large picks out of small ones, and thin boxes from those
//! that only cross them.
//!
//! Invariant: a test errs only towards "near", so it changes the time and never a result.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{i32x16, mask32x16};

use super::rescale::TINY;
use crate::nms::lanes::{LANES, Lanes};
use crate::nms::layout::Layout;
use crate::nms::real::{Real, words_of};
use crate::nms::rules::{Overlap, Rules};

/// What a threshold is lowered by, to cover the rounding in an overlap many times over.
const MARGIN: f64 = 0.999;

/// What is known of some boxes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(in crate::nms) struct Hull<C> {
    /// The low and the high corner of a box that holds them all.
    pub(in crate::nms) corners: [C; 4],
    /// None has less. It is 0 unless all are ordinary.
    pub(in crate::nms) least_area: C,
    /// The lowest and the highest of their groups.
    pub(in crate::nms) groups: [i32; 2],
}

impl<C: Real> Hull<C> {
    /// The hull of no box, which is near nothing.
    pub(in crate::nms) const EMPTY: Self = Self {
        corners: [C::INFINITY, C::INFINITY, C::GONE, C::GONE],
        least_area: C::INFINITY,
        groups: [i32::MAX, i32::MIN],
    };

    /// The hull of this one's boxes and another's.
    pub(in crate::nms) fn join(self, other: Self) -> Self {
        let [left, top, right, bottom] = self.corners;
        let [x1, y1, x2, y2] = other.corners;
        Self {
            corners: [left.low(x1), top.low(y1), right.high(x2), bottom.high(y2)],
            least_area: self.least_area.low(other.least_area),
            groups: [
                self.groups[0].min(other.groups[0]),
                self.groups[1].max(other.groups[1]),
            ],
        }
    }
}

/// The words of a [`Hull`].
pub(in crate::nms) fn hull_words(layout: &Layout) -> usize {
    5 * words_of(layout.box_type) + 2
}

/// Sixteen hulls side by side.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(in crate::nms) struct Hulls<C> {
    pub(super) corners: [[C; LANES]; 4],
    pub(super) least_areas: [C; LANES],
    pub(super) groups: [[i32; LANES]; 2],
}

impl<C: Real> Hulls<C> {
    pub(in crate::nms) const EMPTY: Self = Self {
        corners: [
            [C::INFINITY; LANES],
            [C::INFINITY; LANES],
            [C::GONE; LANES],
            [C::GONE; LANES],
        ],
        least_areas: [C::INFINITY; LANES],
        groups: [[i32::MAX; LANES], [i32::MIN; LANES]],
    };

    #[inline(always)]
    pub(in crate::nms) fn get(&self, lane: usize) -> Hull<C> {
        let lane = lane % LANES;
        Hull {
            corners: [
                self.corners[0][lane],
                self.corners[1][lane],
                self.corners[2][lane],
                self.corners[3][lane],
            ],
            least_area: self.least_areas[lane],
            groups: [self.groups[0][lane], self.groups[1][lane]],
        }
    }

    #[inline(always)]
    pub(in crate::nms) fn set(&mut self, lane: usize, hull: Hull<C>) {
        for edge in 0..4 {
            self.corners[edge][lane] = hull.corners[edge];
        }
        self.least_areas[lane] = hull.least_area;
        self.groups[0][lane] = hull.groups[0];
        self.groups[1][lane] = hull.groups[1];
    }

    /// The hull of some lanes.
    #[inline(always)]
    pub(in crate::nms) fn joined<S: Simd>(&self, simd: S, lanes: mask32x16<S>) -> Hull<C> {
        let high = C::Lanes::<S>::all(simd, C::INFINITY);
        let low = C::Lanes::<S>::all(simd, C::GONE);
        let [x1, y1, x2, y2] = edges(simd, self.corners);
        let least_areas = Lanes::of(simd, self.least_areas);
        let lowest = i32x16::load_array(simd, self.groups[0]);
        let highest = i32x16::load_array(simd, self.groups[1]);
        Hull {
            corners: [
                high.replace(lanes, x1).least(),
                high.replace(lanes, y1).least(),
                low.replace(lanes, x2).greatest(),
                low.replace(lanes, y2).greatest(),
            ],
            least_area: high.replace(lanes, least_areas).least(),
            groups: [
                lanes
                    .select(lowest, i32x16::splat(simd, i32::MAX))
                    .reduce_min(),
                lanes
                    .select(highest, i32x16::splat(simd, i32::MIN))
                    .reduce_max(),
            ],
        }
    }

    /// The lanes in which a box may overlap one of another hull's by more than the threshold.
    #[inline(always)]
    pub(in crate::nms) fn near<S: Simd, P>(
        &self,
        simd: S,
        other: &Hull<C>,
        rules: &Rules<C, P>,
    ) -> mask32x16<S> {
        let shares_a_group = i32x16::load_array(simd, self.groups[0]).simd_le(other.groups[1])
            & i32x16::load_array(simd, self.groups[1]).simd_ge(other.groups[0]);
        let least_areas = Lanes::of(simd, self.least_areas);
        shares_a_group & may_exceed(simd, edges(simd, self.corners), least_areas, other, rules)
    }
}

#[inline(always)]
pub(super) fn edges<S: Simd, C: Real>(simd: S, corners: [[C; LANES]; 4]) -> [C::Lanes<S>; 4] {
    [
        Lanes::of(simd, corners[0]),
        Lanes::of(simd, corners[1]),
        Lanes::of(simd, corners[2]),
        Lanes::of(simd, corners[3]),
    ]
}

/// The width and the height that each lane shares with a box, which are negative where there is a
/// gap between them.
#[inline(always)]
pub(super) fn shared_sides<S: Simd, C: Real>(
    simd: S,
    [x1, y1, x2, y2]: [C::Lanes<S>; 4],
    [left, top, right, bottom]: [C; 4],
) -> [C::Lanes<S>; 2] {
    [
        x2.lesser(Lanes::all(simd, right)) - x1.greater(Lanes::all(simd, left)),
        y2.lesser(Lanes::all(simd, bottom)) - y1.greater(Lanes::all(simd, top)),
    ]
}

/// The lanes that share enough area with a hull for an overlap above the threshold.
#[inline(always)]
pub(super) fn may_exceed<S: Simd, C: Real, P>(
    simd: S,
    edges: [C::Lanes<S>; 4],
    least_areas: C::Lanes<S>,
    other: &Hull<C>,
    rules: &Rules<C, P>,
) -> mask32x16<S> {
    let [width, height] = shared_sides(simd, edges, other.corners);
    let others = Lanes::all(simd, other.least_area);
    let least_divisor = match rules.overlap {
        Overlap::Iou => least_areas.greater(others),
        Overlap::Ios => least_areas.lesser(others),
    };

    // A product that is NaN falls short of nothing.
    let needed = least_divisor * Lanes::all(simd, least_share(rules.overlap_threshold));
    let falls_short = needed.above(width * height);
    width.lesser(height).above(Lanes::all(simd, C::ZERO)) & !falls_short
}

/// A share of the divisor that any overlap above a threshold surely has.
#[inline(always)]
pub(super) fn least_share<C: Real>(threshold: C) -> C {
    if threshold < C::nearest(TINY) {
        C::ZERO
    } else if threshold < C::ONE {
        threshold * C::nearest(MARGIN)
    } else {
        C::INFINITY
    }
}
