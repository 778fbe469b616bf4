//! Sixteen boxes side by side, and the arithmetic that all plans share: overlap, decay and the tie rule.
//!
//! Invariant: a lane's score is above the threshold, or is [`GONE`]. The rest of a gone lane means nothing.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, mask32x16, u32x16};

use super::Rules;
use crate::math::exp;

pub(super) const LANES: usize = 16;

/// The score of what is not a candidate. It is above no threshold, so it can never be picked.
pub(super) const GONE: f32 = f32::NEG_INFINITY;

/// A candidate, apart from its score.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Candidate {
    pub(super) corners: [f32; 4],
    pub(super) class: i32,
    pub(super) index: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Block {
    corners: [[f32; LANES]; 4],
    pub(super) class: [i32; LANES],
    pub(super) index: [u32; LANES],
    pub(super) score: [f32; LANES],
}

impl Block {
    pub(super) const WORDS: usize = size_of::<Self>() / 4;
    pub(super) const EMPTY: Self = Self {
        corners: [[0.0; LANES]; 4],
        class: [0; LANES],
        index: [0; LANES],
        score: [GONE; LANES],
    };

    #[inline(always)]
    pub(super) fn get(&self, lane: usize) -> Candidate {
        let [x1, y1, x2, y2] = &self.corners;
        let corners = [x1[lane], y1[lane], x2[lane], y2[lane]];
        Candidate {
            corners,
            class: self.class[lane],
            index: self.index[lane],
        }
    }

    #[inline(always)]
    pub(super) fn set(&mut self, lane: usize, candidate: Candidate, score: f32) {
        for (lanes, coordinate) in self.corners.iter_mut().zip(candidate.corners) {
            lanes[lane] = coordinate;
        }
        (self.class[lane], self.index[lane], self.score[lane]) =
            (candidate.class, candidate.index, score);
    }

    #[inline(always)]
    pub(super) fn scores<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.score)
    }

    #[inline(always)]
    pub(super) fn indices<S: Simd>(&self, simd: S) -> u32x16<S> {
        u32x16::load_array_ref(simd, &self.index)
    }

    /// Each lane's IoU with a pick, and the lanes whose score that changes, were they live.
    #[inline(always)]
    pub(super) fn overlap<S: Simd>(
        &self,
        simd: S,
        pick: &Candidate,
        rules: &Rules,
    ) -> (f32x16<S>, mask32x16<S>) {
        let x1 = f32x16::load_array_ref(simd, &self.corners[0]);
        let y1 = f32x16::load_array_ref(simd, &self.corners[1]);
        let x2 = f32x16::load_array_ref(simd, &self.corners[2]);
        let y2 = f32x16::load_array_ref(simd, &self.corners[3]);
        let [left, top, right, bottom] = pick.corners;
        let width = (x2.min(right) - x1.max(left)).max(0.0);
        let height = (y2.min(bottom) - y1.max(top)).max(0.0);
        let intersection = width * height;
        let union = (x2 - x1) * (y2 - y1) + (right - left) * (bottom - top) - intersection;
        // An empty union gives NaN, as do areas past `f32::MAX`. Like an IoU of 0, it exceeds nothing.
        let iou = intersection / union;
        let harmless = if rules.is_soft() {
            0.0
        } else {
            rules.iou_threshold
        };
        (
            iou,
            iou.simd_gt(harmless) & i32x16::load_array_ref(simd, &self.class).simd_eq(pick.class),
        )
    }
}

/// Soft NMS's factor for each IoU. None exceeds 1, so a score never rises.
#[inline(always)]
pub(super) fn decay<S: Simd>(simd: S, iou: f32x16<S>, sigma: f32) -> f32x16<S> {
    let mut lanes = (-(iou * iou) / sigma).to_array();
    for lane in &mut lanes {
        *lane = exp(*lane);
    }
    f32x16::load_array(simd, lanes)
}

/// The highest score and the lowest index that has it. The sign of a zero is not kept.
#[inline(always)]
pub(super) fn best<S: Simd>(simd: S, blocks: &[Block]) -> (f32, u32) {
    let mut highest = f32x16::splat(simd, GONE);
    for block in blocks {
        highest = highest.max(block.scores(simd));
    }
    let score = highest.reduce_max();
    let mut lowest = u32x16::splat(simd, u32::MAX);
    for block in blocks {
        lowest = block
            .scores(simd)
            .simd_eq(score)
            .select(lowest.min(block.indices(simd)), lowest);
    }
    (score, lowest.reduce_min())
}

/// The lanes of a mask, in order.
#[inline(always)]
pub(super) fn lanes_of<S: Simd>(mask: mask32x16<S>) -> impl Iterator<Item = usize> {
    let mut bits = mask.to_bitmask() as u16;
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize % LANES);
        bits &= bits.wrapping_sub(1);
        lane
    })
}

#[inline(always)]
pub(super) fn count<S: Simd>(mask: mask32x16<S>) -> usize {
    mask.to_bitmask().count_ones() as usize
}
