//! The stages that run where the boxes lie. A *shard* is a run of one entry's boxes, on one tile.
//!
//! Each box has a lane, which holds the best of its live scores and that score's index. The shard's
//! record is its best lane:
//!
//! ```text
//!           scores, by class     lane
//! box 0     0.2   0.7   0.1  ──▶ 0.7
//! box 1     0.9   gone  0.3  ──▶ 0.9  ──▶ record
//! ```
//!
//! Scores only fall, so neither a lane nor the record is sought again until it is itself hit.

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;
use poplar_sim::prelude::*;

use super::block::{BoxBlock, best, block_words, decay, empty_hull, enclose};
use super::boxes::{BoxCandidate, Boxes, Pick};
use super::cost::{IDLE_CYCLES, OUT_OF_REACH_CYCLES, Pace, WorkCount};
use super::numbers::read_box;
use super::real::{LANES, Lanes, Real, lanes_of};
use super::record::Record;
use super::rules::Rules;

/// A shard of a multiple of this many boxes wastes no lanes.
pub const SHARD_GRAIN: usize = LANES;

/// The words that hold the lanes of a shard of so many boxes.
pub fn lane_words(boxes: usize, rules: &Rules) -> usize {
    boxes.div_ceil(LANES) * block_words(rules)
}

codelet! {
    /// Checks a shard, lays its boxes out in lanes, and reports its best candidate.
    pub struct LoadShard<C: Real, P: Real> {
        /// Four numbers a box.
        boxes: Input<Dyn>,
        /// [`Rules::scores_per_box`] for each box.
        scores: Input<P>,
        /// One for each box, or none.
        classes: Input<i32>,
        /// The entry's boxes in this run, or nothing if it always has them all.
        extent: Input<u32>,
        /// Of [`lane_words`].
        lanes: Output<u32>,
        /// The low and the high corner of a box that holds every candidate's.
        hull: Output<C>,
        /// A [`Record`], or its key alone.
        record: Output<u32>,
        /// The batch entry, for errors.
        entry: Param<u32>,
        /// The number of the first box within the entry.
        first_box: Param<u32>,
        /// What to pick.
        rules: Param<Rules<C, P>>,
    }
}

impl<C: Real, P: Real> Codelet for LoadShard<C, P> {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let boxes = Boxes {
            bytes: v.boxes,
            classes: v.classes,
            first_box: v.first_box,
            rules: v.rules,
        };
        let (boxes, scores) = boxes.checked(v.scores, v.extent, v.entry)?;

        let blocks: &mut [BoxBlock<C, P>] = cast_slice_mut(v.lanes);
        blocks.fill(BoxBlock::EMPTY);
        let mut hull = empty_hull();
        for row in 0..boxes.len() {
            let (score, index) = best_of_box(simd, &boxes, scores, row);
            if score > P::GONE {
                let candidate = BoxCandidate {
                    corners: v.rules.format.corners(boxes.numbers(row)),
                    class: boxes.classes.get(row).copied().unwrap_or(0),
                    index,
                };
                blocks[row / LANES].set(row % LANES, candidate, score);
                hull = enclose(hull, candidate.corners);
            }
        }

        v.hull.copy_from_slice(&hull);
        best_record(simd, &boxes, blocks, scores).write(v.record);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        WorkCount::load(n.boxes / 4, &n.rules).cycles(Pace::of(target, C::DTYPE, P::DTYPE))
    }
}

codelet! {
    /// Applies an entry's winner to a shard, and brings the shard's record up to date.
    pub struct Suppress<C: Real, P: Real> {
        /// A whole [`Record`].
        winner: Input<u32>,
        /// Four numbers a box.
        boxes: Input<Dyn>,
        /// The working scores. A removed one becomes −∞.
        scores: InOut<P>,
        /// As [`LoadShard`] left them.
        lanes: InOut<u32>,
        /// As [`LoadShard`] left it.
        hull: Input<C>,
        /// As [`LoadShard`] left it.
        record: InOut<u32>,
        /// The number of the first box within the entry.
        first_box: Param<u32>,
        /// What to pick.
        rules: Param<Rules<C, P>>,
        /// For the report of its work.
        pace: Param<Pace>,
    }
}

impl<C: Real, P: Real> Codelet for Suppress<C, P> {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let rules = v.rules;
        let own = Record::<P>::key(v.record);
        let own_index = own.index;
        if own.is_none() || Record::<P>::key(v.winner).is_none() {
            cx.report_cycles(IDLE_CYCLES);
            return Ok(());
        }

        // Detectors list their boxes row by row, so most shards are nowhere near the winner.
        let numbers = read_box(Record::<P>::after_key(v.winner), rules.box_type, 0);
        let is_near = intersects(v.hull, rules.format.corners(numbers));
        let holds_winner = Record::<P>::key(v.winner).index == own_index;
        if !holds_winner && !is_near {
            cx.report_cycles(OUT_OF_REACH_CYCLES);
            return Ok(());
        }

        let winner = Record::<P>::read(v.winner, rules.box_bytes());
        let mut work = WorkCount {
            joins: 1,
            ..WorkCount::default()
        };
        let mut shard = ShardState {
            boxes: Boxes {
                bytes: v.boxes,
                classes: &[],
                first_box: v.first_box,
                rules,
            },
            scores: v.scores,
            blocks: cast_slice_mut(v.lanes),
        };
        let mut is_stale = holds_winner;
        if holds_winner {
            shard.remove(simd, winner.index, &mut work);
        }
        if is_near {
            let pick = Pick::new(numbers, winner.class, winner.index, &rules);
            is_stale |= shard.apply(simd, &pick, own_index, &mut work);
        }

        if is_stale {
            best_record(simd, &shard.boxes, shard.blocks, shard.scores).write(v.record);
            work.scores += 2 * shard.blocks.len() * LANES;
            work.moves += 1;
            work.joins += 1;
        }
        cx.report_cycles(work.cycles(v.pace));
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        WorkCount::suppress(n.boxes / 4, &n.rules).cycles(n.pace)
    }
}

#[inline(always)]
fn intersects<C: Real>(hull: &[C], [left, top, right, bottom]: [C; 4]) -> bool {
    (top < hull[3]) & (left < hull[2]) & (hull[1] < bottom) & (hull[0] < right)
}

/// A shard between two passes.
struct ShardState<'a, C: Real, P: Real> {
    boxes: Boxes<'a, C, P>,
    scores: &'a mut [P],
    blocks: &'a mut [BoxBlock<C, P>],
}

impl<C: Real, P: Real> ShardState<'_, C, P> {
    /// Takes out the candidate that won.
    #[inline(always)]
    fn remove<S: Simd>(&mut self, simd: S, index: u32, work: &mut WorkCount) {
        self.scores[(index - self.boxes.first_index()) as usize] = P::GONE;
        let (row, _) = self.boxes.locate(index);
        self.refresh_lane(simd, row, work);
    }

    /// Removes or decays what a pick overlaps, and says whether that included `watched`.
    #[inline(always)]
    fn apply<S: Simd>(
        &mut self,
        simd: S,
        pick: &Pick<C>,
        watched: u32,
        work: &mut WorkCount,
    ) -> bool {
        let rules = self.boxes.rules;
        let (_, column) = rules.split(pick.candidate.index);
        let mut hit_watched = false;
        work.scores += self.blocks.len() * LANES;

        for number in 0..self.blocks.len() {
            let block = &self.blocks[number];
            let live = block.live(simd);
            if !live.any_true() {
                continue;
            }
            work.overlaps += LANES;
            let (iou, hit) = block.overlap::<S, true>(simd, pick, &self.boxes);
            if !(hit & live).any_true() {
                continue;
            }

            let mut factors = [P::ZERO; LANES];
            if let Some(sigma) = rules.sigma {
                factors = decay(iou.values(), sigma);
                work.decays += LANES;
            }
            for lane in lanes_of(hit & live) {
                let row = number * LANES + lane;
                let at = row * rules.scores_per_box as usize + column;
                work.updates += 1;
                if !rules.is_soft() {
                    self.scores[at] = P::GONE;
                } else if self.scores[at] > rules.score_threshold {
                    self.scores[at] = self.scores[at] * factors[lane];
                }

                let best_index = self.blocks[number].index[lane];
                if best_index == self.boxes.first_index() + at as u32 {
                    hit_watched |= best_index == watched;
                    self.refresh_lane(simd, row, work);
                }
            }
        }
        hit_watched
    }

    #[inline(always)]
    fn refresh_lane<S: Simd>(&mut self, simd: S, row: usize, work: &mut WorkCount) {
        let (score, index) = best_of_box(simd, &self.boxes, self.scores, row);
        let block = &mut self.blocks[row / LANES];
        block.score[row % LANES] = score;
        block.index[row % LANES] = index;
        work.scores += self.boxes.rules.scores_per_box as usize;
    }
}

/// The score and the index of a box's best candidate. The lowest class wins a tie.
#[inline(always)]
fn best_of_box<S: Simd, C: Real, P: Real>(
    simd: S,
    boxes: &Boxes<'_, C, P>,
    scores: &[P],
    row: usize,
) -> (P, u32) {
    let per_box = boxes.rules.scores_per_box as usize;
    let scores = &scores[row * per_box..][..per_box];
    let first = boxes.first_index() + (row * per_box) as u32;

    let mut highest = boxes.rules.score_threshold;
    let (vectors, tail) = scores.as_chunks::<LANES>();
    if !vectors.is_empty() {
        let mut lanes = P::Lanes::<S>::all(simd, highest);
        for &vector in vectors {
            // A comparison, unlike a maximum, passes over NaN on every processor.
            let vector = P::Lanes::<S>::of(simd, vector);
            lanes = lanes.replace(vector.above(lanes), vector);
        }
        highest = lanes.greatest();
    }
    for &score in tail {
        highest = score.high(highest);
    }

    if highest > boxes.rules.score_threshold {
        let column = scores.iter().take_while(|&&score| score != highest).count();
        (highest, first + column as u32)
    } else {
        (P::GONE, first)
    }
}

/// The record of a shard's best lane.
#[inline(always)]
fn best_record<'a, S: Simd, C: Real, P: Real>(
    simd: S,
    boxes: &Boxes<'a, C, P>,
    blocks: &[BoxBlock<C, P>],
    scores: &[P],
) -> Record<'a, P> {
    let (score, index) = best(simd, blocks);
    if score == P::GONE {
        return Record::NONE;
    }
    let (row, _) = boxes.locate(index);
    Record {
        // A zero keeps its sign here, and not in the lanes.
        score: scores[(index - boxes.first_index()) as usize],
        index,
        box_bytes: boxes.bytes_of(row),
        class: blocks[row / LANES].class[row % LANES],
    }
}
