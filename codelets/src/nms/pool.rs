//! The candidates that compete for the fused kernel's next pick.
//!
//! Invariant: between calls, every score in the pool has met every pick so far.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::Rules;
use super::block::{Block, Candidate, GONE, LANES, best, count, decay, lanes_of};
use super::check::Boxes;
use super::cost::Work;
use super::waiting::Waiting;

pub(super) struct Pool<'a> {
    blocks: &'a mut [Block],
    /// The blocks in use.
    used: usize,
    rules: Rules,
    pub(super) work: Work,
}

impl<'a> Pool<'a> {
    /// The workspace for so many scores. A band starts a block of its own, hence the spare one.
    pub(super) fn words(scores: usize) -> usize {
        (scores.div_ceil(LANES) + 1) * Block::WORDS
    }

    #[inline(always)]
    pub(super) fn new(workspace: &'a mut [u32], rules: Rules) -> Self {
        Self {
            blocks: bytemuck::cast_slice_mut(workspace),
            used: 0,
            rules,
            work: Work::default(),
        }
    }

    #[inline(always)]
    pub(super) fn best<S: Simd>(&mut self, simd: S) -> (f32, u32) {
        self.work.scanned += 2 * self.used * LANES;
        self.work.joins += 1;
        best(simd, &self.blocks[..self.used])
    }

    /// Lets in a band of about `wanted` candidates, applies the earlier picks to it, and returns its floor.
    #[inline(always)]
    pub(super) fn admit<S: Simd>(
        &mut self,
        simd: S,
        waiting: &mut Waiting<'_>,
        wanted: usize,
        boxes: &Boxes<'_>,
        picks: &[Candidate],
    ) -> f32 {
        self.compact(simd);
        self.work.scanned += 2 * waiting.len();
        let (band, mut len) = (&mut self.blocks[self.used..], 0);
        let floor = waiting.take_band(
            simd,
            wanted,
            #[inline(always)]
            |index, score| {
                let block = &mut band[len / LANES];
                if len % LANES == 0 {
                    *block = Block::EMPTY;
                }
                block.set(len % LANES, boxes.candidate(index), score);
                len += 1;
            },
        );
        for block in &mut band[..len.div_ceil(LANES)] {
            let mut scores = block.scores(simd);
            for pick in picks {
                scores = apply(simd, block, scores, pick, &self.rules, &mut self.work);
            }
            scores.store_array(&mut block.score);
        }
        self.used += len.div_ceil(LANES);
        self.work.moves += len;
        self.work.joins += 1;
        floor
    }

    /// Takes a pick out of the pool, and applies it to the rest.
    #[inline(always)]
    pub(super) fn suppress<S: Simd>(&mut self, simd: S, pick: &Candidate) {
        let mut live = 0;
        for block in &mut self.blocks[..self.used] {
            let scores = block
                .indices(simd)
                .simd_eq(pick.index)
                .select(f32x16::splat(simd, GONE), block.scores(simd));
            let scores = apply(simd, block, scores, pick, &self.rules, &mut self.work);
            scores.store_array(&mut block.score);
            live += count(scores.simd_gt(GONE));
        }
        self.work.joins += 1;
        if 2 * live.div_ceil(LANES) <= self.used {
            self.compact(simd);
        }
    }

    /// Moves the live lanes to the front.
    #[inline(always)]
    fn compact<S: Simd>(&mut self, simd: S) {
        let mut len = 0;
        for from in 0..self.used {
            for lane in lanes_of(self.blocks[from].scores(simd).simd_gt(GONE)) {
                let (candidate, score) =
                    (self.blocks[from].get(lane), self.blocks[from].score[lane]);
                self.blocks[len / LANES].set(len % LANES, candidate, score);
                len += 1;
            }
        }
        self.used = len.div_ceil(LANES);
        if len % LANES > 0 {
            self.blocks[len / LANES].score[len % LANES..].fill(GONE);
        }
        self.work.moves += len;
    }
}

/// A block's scores after a pick.
#[inline(always)]
fn apply<S: Simd>(
    simd: S,
    block: &Block,
    scores: f32x16<S>,
    pick: &Candidate,
    rules: &Rules,
    work: &mut Work,
) -> f32x16<S> {
    let gone = f32x16::splat(simd, GONE);
    let (iou, hit) = block.overlap(simd, pick, rules);
    work.overlaps += LANES;
    if !rules.is_soft() {
        return hit.select(gone, scores);
    }
    if !hit.any_true() {
        return scores;
    }
    work.decays += LANES;
    let decayed = hit.select(scores * decay(simd, iou, rules.sigma), scores);
    decayed.simd_gt(rules.score_threshold).select(decayed, gone)
}
