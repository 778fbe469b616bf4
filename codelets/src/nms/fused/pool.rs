//! A few picks from many candidates, without a sort.
//!
//! Candidates wait in a list, and enter a small *pool* in bands of falling score. A pick is one
//! sweep over the pool. Scores never rise, so the pool's best is the entry's best as long as it
//! reaches the floor of the last band; when it does not, the next band enters and catches up with
//! the picks so far. Most candidates never enter.
//!
//! ```text
//! score ▲   pool      ●  ● ●   ●
//!       │ ─ floor ─ ─ ─ ─ ─ ─ ─ ─
//!       │   waiting   ○ ○○ ○ ○○○ ○ ○○ ○○○○
//! ```
//!
//! Invariant: between calls, every score in the pool has met every pick so far.

use std::ops::Range;

use bytemuck::cast_slice_mut;
use fearless_simd::Simd;

use super::contest::Contest;
use super::stack::in_own_frame;
use super::waiting::{self, Waiting};
use crate::nms::block::{BoxBlock, best, block_words, words_of};
use crate::nms::boxes::{Boxes, Pick};
use crate::nms::cost::{CANDIDATES_PER_PICK, WorkCount};
use crate::nms::real::{LANES, Lanes, Real, count, lanes_of};
use crate::nms::rules::Rules;

/// A small band makes each pick cheap, but each band costs a pass over the waiting list.
fn first_band(picks: usize) -> usize {
    (2 * picks).clamp(64, 256)
}

/// A band starts a block of its own, hence the spare one.
fn most_blocks(scores: usize) -> usize {
    scores.div_ceil(LANES) + 1
}

/// The words of the workspace for so many scores and slots.
pub(super) fn words(scores: usize, slots: usize, rules: &Rules) -> usize {
    // A pick has corners, numbers and an area; and a class, an index and a flag.
    let pick_words = 9 * words_of(rules.box_type) + 3;
    waiting::words(scores, words_of(rules.score_type))
        + most_blocks(scores) * block_words(rules)
        + slots * pick_words
}

pub(super) fn typical_work(scores: usize, picks: usize, is_soft: bool) -> WorkCount {
    /// Keeps the products of the cost model within 64 bits.
    const MOST_PAIRS: usize = 1 << 44;

    let admitted = scores
        .min(first_band(picks) + CANDIDATES_PER_PICK * picks)
        .next_multiple_of(LANES);
    let all_pairs = admitted.saturating_mul(picks).min(MOST_PAIRS);
    // Hard NMS thins the pool as it goes. In soft NMS, a third of the blocks are hit.
    let pairs = if is_soft { all_pairs } else { all_pairs / 2 };
    WorkCount {
        scores: scores + pairs,
        overlaps: pairs,
        decays: if is_soft { pairs / 3 } else { 0 },
        // A candidate enters, and is moved once more as the pool shrinks.
        moves: 2 * admitted,
        joins: 2 + 2 * picks,
        ..WorkCount::default()
    }
}

pub(super) struct CandidatePool<'a, C: Real, P: Real> {
    waiting: Waiting<'a, P>,
    /// All that wait score less.
    floor: P,
    /// The size to aim at for the next band.
    band: usize,
    blocks: &'a mut [BoxBlock<C, P>],
    used_blocks: usize,
    picks: &'a mut [Pick<C>],
    made_picks: usize,
    /// Whether any of those picks needs care.
    needs_care: bool,
    work: WorkCount,
}

impl<'a, C: Real, P: Real> CandidatePool<'a, C, P> {
    /// An empty pool, with every candidate waiting.
    #[inline(always)]
    pub(super) fn new<S: Simd>(
        simd: S,
        scores: &[P],
        slots: usize,
        rules: &Rules<C, P>,
        workspace: &'a mut [u32],
    ) -> Self {
        let waiting_words = waiting::words(scores.len(), size_of::<P>() / 4);
        let (waiting, rest) = workspace.split_at_mut(waiting_words);
        let (picks, blocks) = rest.split_at_mut(slots * size_of::<Pick<C>>() / 4);
        let blocks = &mut blocks[..most_blocks(scores.len()) * size_of::<BoxBlock<C, P>>() / 4];
        Self {
            waiting: Waiting::collect(simd, scores, rules.score_threshold, waiting),
            floor: P::INFINITY,
            band: first_band(slots),
            blocks: cast_slice_mut(blocks),
            used_blocks: 0,
            picks: cast_slice_mut(picks),
            made_picks: 0,
            needs_care: false,
            work: WorkCount::default(),
        }
    }

    /// Lets in the next band, and applies the earlier picks to it.
    #[inline(always)]
    fn admit<S: Simd>(&mut self, simd: S, boxes: &Boxes<'_, C, P>) {
        self.compact(simd);
        self.work.scores += 2 * self.waiting.len();

        let band = &mut self.blocks[self.used_blocks..];
        let mut len = 0;
        self.floor = self.waiting.take_band(
            simd,
            self.band,
            #[inline(always)]
            |index, score| {
                let block = &mut band[len / LANES];
                if len % LANES == 0 {
                    *block = BoxBlock::EMPTY;
                }
                block.set(len % LANES, boxes.candidate(index), score);
                len += 1;
            },
        );

        let band = self.used_blocks..self.used_blocks + len.div_ceil(LANES);
        if self.needs_care {
            in_own_frame!(simd, self.catch_up::<S, true>(simd, band, boxes));
        } else {
            in_own_frame!(simd, self.catch_up::<S, false>(simd, band, boxes));
        }

        self.used_blocks += len.div_ceil(LANES);
        self.band += self.band / 2;
        self.work.moves += len;
        self.work.joins += 1;
    }

    /// Applies the picks so far to some blocks.
    #[inline(always)]
    fn catch_up<S: Simd, const CAREFUL: bool>(
        &mut self,
        simd: S,
        blocks: Range<usize>,
        boxes: &Boxes<'_, C, P>,
    ) {
        for block in &mut self.blocks[blocks] {
            let mut scores = block.scores(simd);
            for pick in &self.picks[..self.made_picks] {
                scores = block.apply::<S, CAREFUL>(simd, scores, pick, boxes, &mut self.work);
            }
            block.score = scores.values();
        }
    }

    /// Applies a new pick to the pool, and returns how many candidates remain in it.
    #[inline(always)]
    fn sweep<S: Simd, const CAREFUL: bool>(
        &mut self,
        simd: S,
        pick: &Pick<C>,
        boxes: &Boxes<'_, C, P>,
    ) -> usize {
        let mut live = 0;
        for block in &mut self.blocks[..self.used_blocks] {
            block.suppress::<S, CAREFUL>(simd, pick, boxes, &mut self.work);
            live += count(block.live(simd));
        }
        live
    }

    /// Moves the live lanes to the front.
    #[inline(always)]
    fn compact<S: Simd>(&mut self, simd: S) {
        let mut len = 0;
        for from in 0..self.used_blocks {
            for lane in lanes_of(self.blocks[from].live(simd)) {
                let candidate = self.blocks[from].get(lane);
                let score = self.blocks[from].score[lane];
                self.blocks[len / LANES].set(len % LANES, candidate, score);
                len += 1;
            }
        }

        self.used_blocks = len.div_ceil(LANES);
        for unused in len..len.next_multiple_of(LANES) {
            self.blocks[len / LANES].score[unused % LANES] = P::GONE;
        }
        self.work.moves += len;
    }
}

impl<C: Real, P: Real> Contest<C, P> for CandidatePool<'_, C, P> {
    #[inline(always)]
    fn best<S: Simd>(&mut self, simd: S, boxes: &Boxes<'_, C, P>) -> (P, u32) {
        loop {
            self.work.scores += 2 * self.used_blocks * LANES;
            self.work.joins += 1;
            let (score, index) = best(simd, &self.blocks[..self.used_blocks]);
            if score >= self.floor || self.waiting.len() == 0 {
                return (score, index);
            }
            in_own_frame!(simd, self.admit(simd, boxes));
        }
    }

    #[inline(always)]
    fn suppress<S: Simd>(&mut self, simd: S, pick: &Pick<C>, boxes: &Boxes<'_, C, P>) {
        self.needs_care |= pick.needs_care != 0;
        let live = if self.needs_care {
            in_own_frame!(simd, self.sweep::<S, true>(simd, pick, boxes))
        } else {
            in_own_frame!(simd, self.sweep::<S, false>(simd, pick, boxes))
        };
        self.picks[self.made_picks] = *pick;
        self.made_picks += 1;
        self.work.joins += 1;

        if 2 * live.div_ceil(LANES) <= self.used_blocks {
            self.compact(simd);
        }
    }

    #[inline(always)]
    fn work(&self) -> WorkCount {
        self.work
    }
}
