//! Sixteen candidates side by side, and the arithmetic that all plans share: overlap, decay and the
//! rule for ties.
//!
//! Invariant: a lane's score is above the threshold, or is [`Real::GONE`]. A lane that is gone
//! holds an empty box, or one that was a candidate's.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{i32x16, mask32x16, u32x16};
use poplar_sim::DType;

use super::boxes::{BoxCandidate, Boxes, Pick};
use super::cost::WorkCount;
use super::real::{LANES, LaneSet, Lanes, Real, computed_in, lanes_of};
use super::rescale;
use super::rules::Rules;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct BoxBlock<C, P> {
    corners: [[C; LANES]; 4],
    pub(super) class: [i32; LANES],
    pub(super) index: [u32; LANES],
    pub(super) score: [P; LANES],
}

/// The 32-bit words of one value, as NMS computes with it.
pub(super) fn words_of(dtype: DType) -> usize {
    computed_in(dtype).size() / 4
}

/// The words of a [`BoxBlock`] under these rules.
pub(super) fn block_words(rules: &Rules) -> usize {
    LANES * (4 * words_of(rules.box_type) + 2 + words_of(rules.score_type))
}

impl<C: Real, P: Real> BoxBlock<C, P> {
    pub(super) const EMPTY: Self = Self {
        corners: [[C::ZERO; LANES]; 4],
        class: [0; LANES],
        index: [0; LANES],
        score: [P::GONE; LANES],
    };

    #[inline(always)]
    pub(super) fn get(&self, lane: usize) -> BoxCandidate<C> {
        BoxCandidate {
            corners: [
                self.corners[0][lane],
                self.corners[1][lane],
                self.corners[2][lane],
                self.corners[3][lane],
            ],
            class: self.class[lane],
            index: self.index[lane],
        }
    }

    #[inline(always)]
    pub(super) fn set(&mut self, lane: usize, candidate: BoxCandidate<C>, score: P) {
        for edge in 0..4 {
            self.corners[edge][lane] = candidate.corners[edge];
        }
        self.class[lane] = candidate.class;
        self.index[lane] = candidate.index;
        self.score[lane] = score;
    }

    #[inline(always)]
    pub(super) fn scores<S: Simd>(&self, simd: S) -> P::Lanes<S> {
        Lanes::of(simd, self.score)
    }

    #[inline(always)]
    pub(super) fn classes<S: Simd>(&self, simd: S) -> i32x16<S> {
        i32x16::load_array(simd, self.class)
    }

    #[inline(always)]
    pub(super) fn indices<S: Simd>(&self, simd: S) -> u32x16<S> {
        u32x16::load_array(simd, self.index)
    }

    /// The lanes that are still candidates.
    #[inline(always)]
    pub(super) fn live<S: Simd>(&self, simd: S) -> mask32x16<S> {
        self.scores(simd).above(Lanes::all(simd, P::GONE))
    }

    /// The width and the height that each lane shares with a box, which are negative where there
    /// is a gap between them.
    #[inline(always)]
    fn shared<S: Simd>(&self, simd: S, corners: [C; 4]) -> [C::Lanes<S>; 2] {
        let [left, top, right, bottom] = corners;
        let [x1, y1, x2, y2] = self.edges(simd);
        [
            x2.lesser(Lanes::all(simd, right)) - x1.greater(Lanes::all(simd, left)),
            y2.lesser(Lanes::all(simd, bottom)) - y1.greater(Lanes::all(simd, top)),
        ]
    }

    #[inline(always)]
    fn edges<S: Simd>(&self, simd: S) -> [C::Lanes<S>; 4] {
        [
            Lanes::of(simd, self.corners[0]),
            Lanes::of(simd, self.corners[1]),
            Lanes::of(simd, self.corners[2]),
            Lanes::of(simd, self.corners[3]),
        ]
    }

    /// The lanes that share some area with a box.
    #[inline(always)]
    pub(super) fn meets<S: Simd>(&self, simd: S, corners: [C; 4]) -> mask32x16<S> {
        let [width, height] = self.shared(simd, corners);
        width.lesser(height).above(Lanes::all(simd, C::ZERO))
    }

    /// Each lane's IoU with a pick, and the lanes whose score that changes, were they live.
    ///
    /// A caller that knows that the pick needs no care may turn `CAREFUL` off. That frees its loop
    /// of a call, around which the block could not stay in registers.
    #[inline(always)]
    pub(super) fn overlap<S: Simd, const CAREFUL: bool>(
        &self,
        simd: S,
        pick: &Pick<C>,
        boxes: &Boxes<'_, C, P>,
    ) -> (C::Lanes<S>, mask32x16<S>) {
        let corners = pick.candidate.corners;
        let [x1, y1, x2, y2] = self.edges(simd);
        let [width, height] = self.shared(simd, corners);

        let zero = Lanes::all(simd, C::ZERO);
        let intersection = width.greater(zero) * height.greater(zero);
        let union = (x2 - x1) * (y2 - y1) + Lanes::all(simd, pick.area) - intersection;
        // An empty union gives NaN. Like an IoU of 0, it exceeds nothing.
        let mut iou = intersection / union;

        if CAREFUL && pick.needs_care != 0 {
            let in_range = union.at_least(Lanes::all(simd, C::nearest(rescale::TINY)))
                & C::Lanes::<S>::all(simd, C::INFINITY).above(union);
            let spoilt = !in_range & self.meets(simd, corners) & self.live(simd);
            if spoilt.any_true() {
                let mended = self.mend(iou.values(), lanes_of(spoilt), *pick, *boxes);
                iou = Lanes::of(simd, mended);
            }
        }

        let overlaps = iou.above(Lanes::all(simd, boxes.rules.iou_threshold));
        let same_class = self.classes(simd).simd_eq(pick.candidate.class);
        (iou, overlaps & same_class)
    }

    /// Measures some lanes again, from their boxes' own numbers.
    #[cold]
    #[inline(never)]
    fn mend(
        &self,
        mut iou: [C; LANES],
        spoilt: LaneSet,
        pick: Pick<C>,
        boxes: Boxes<'_, C, P>,
    ) -> [C; LANES] {
        for lane in spoilt {
            let (row, _) = boxes.locate(self.index[lane]);
            iou[lane] = rescale::iou(boxes.numbers(row), pick.numbers, boxes.rules.format);
        }
        iou
    }

    /// What becomes of `scores`, which are this block's, when they meet a pick.
    #[inline(always)]
    pub(super) fn apply<S: Simd, const CAREFUL: bool>(
        &self,
        simd: S,
        scores: P::Lanes<S>,
        pick: &Pick<C>,
        boxes: &Boxes<'_, C, P>,
        work: &mut WorkCount,
    ) -> P::Lanes<S> {
        let gone = Lanes::all(simd, P::GONE);
        let (iou, hit) = self.overlap::<S, CAREFUL>(simd, pick, boxes);
        work.overlaps += LANES;
        let Some(sigma) = boxes.rules.sigma else {
            return scores.replace(hit, gone);
        };
        if !hit.any_true() {
            return scores;
        }

        work.decays += LANES;
        let factors = Lanes::of(simd, decay(iou.values(), sigma));
        let decayed = scores.replace(hit, scores * factors);
        let passes = decayed.above(Lanes::all(simd, boxes.rules.score_threshold));
        gone.replace(passes, decayed)
    }

    /// Takes a pick out of this block, if it is here, and applies it to the rest.
    #[inline(always)]
    pub(super) fn suppress<S: Simd, const CAREFUL: bool>(
        &mut self,
        simd: S,
        pick: &Pick<C>,
        boxes: &Boxes<'_, C, P>,
        work: &mut WorkCount,
    ) {
        let is_pick = self.indices(simd).simd_eq(pick.candidate.index);
        let others = self
            .scores(simd)
            .replace(is_pick, Lanes::all(simd, P::GONE));
        self.score = self
            .apply::<S, CAREFUL>(simd, others, pick, boxes, work)
            .values();
    }
}

/// Soft NMS's factor for each IoU. None exceeds 1, so a score never rises.
#[inline(always)]
pub(super) fn decay<C: Real, P: Real>(ious: [C; LANES], sigma: P) -> [P; LANES] {
    let mut factors = [P::ZERO; LANES];
    for (factor, iou) in factors.iter_mut().zip(ious) {
        let iou = P::nearest(iou.into());
        *factor = (-(iou * iou) / sigma).exp();
    }
    factors
}

/// The highest score, and the lowest index that has it. The sign of a zero is not kept.
#[inline(always)]
pub(super) fn best<S: Simd, C: Real, P: Real>(simd: S, blocks: &[BoxBlock<C, P>]) -> (P, u32) {
    let mut highest = P::Lanes::<S>::all(simd, P::GONE);
    for block in blocks {
        highest = highest.greater(block.scores(simd));
    }
    let score = highest.greatest();

    let mut lowest = u32x16::splat(simd, u32::MAX);
    for block in blocks {
        let is_best = block.scores(simd).at_least(Lanes::all(simd, score));
        lowest = is_best.select(lowest.min(block.indices(simd)), lowest);
    }
    (score, lowest.reduce_min())
}

/// The *hull* of some boxes is the least box that holds them all. This is the hull of none.
pub(super) const fn empty_hull<C: Real>() -> [C; 4] {
    [C::INFINITY, C::INFINITY, C::GONE, C::GONE]
}

/// The hull of two boxes.
#[inline(always)]
pub(super) fn enclose<C: Real>(a: [C; 4], b: [C; 4]) -> [C; 4] {
    [
        a[0].low(b[0]),
        a[1].low(b[1]),
        a[2].high(b[2]),
        a[3].high(b[3]),
    ]
}
