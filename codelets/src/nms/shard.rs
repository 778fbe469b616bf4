//! The stages that run where the boxes lie. A *shard* is a run of one entry's boxes.
//!
//! Invariant: each box has a lane, which holds the best of its live scores and that score's index, and the
//! shard's record is its best lane. Scores only fall, so neither is sought again until it is itself hit.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use poplar_sim::prelude::*;

use super::block::{Block, Candidate, GONE, LANES, best, decay, lanes_of};
use super::check::Boxes;
use super::cost::{IDLE_CYCLES, Pace, Work};
use super::rules::{high, low};
use super::{Record, Rules};

codelet! {
    /// Checks a shard, lays its boxes out in lanes, and reports its best candidate.
    pub struct Load {
        /// Four numbers a box.
        boxes: Input<f32>,
        /// [`Rules::scores_per_box`] for each box.
        scores: Input<f32>,
        /// One for each box, or none.
        classes: Input<i32>,
        /// Of [`Load::lane_words`].
        lanes: Output<u32>,
        /// The low and the high corner of a box that holds every candidate's.
        hull: Output<f32>,
        /// A [`Record`], or its key alone.
        record: Output<u32>,
        /// The batch entry, for errors.
        entry: Param<u32>,
        /// The number of the first box within the entry.
        first_box: Param<u32>,
        /// What to pick.
        rules: Param<Rules>,
    }
}

impl Load {
    /// Lanes come in groups of this many boxes.
    pub const GRAIN: usize = LANES;

    /// The words that hold the lanes of so many boxes.
    pub fn lane_words(boxes: usize) -> usize {
        boxes.div_ceil(LANES) * Block::WORDS
    }
}

impl Codelet for Load {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let (coordinates, rules) = (v.boxes.as_chunks().0, v.rules);
        Boxes {
            coordinates,
            scores: v.scores,
            classes: v.classes,
            rules,
        }
        .check(v.entry as usize, v.first_box as usize)?;

        let shard = Shard {
            coordinates,
            first_index: v.first_box * rules.scores_per_box,
            rules,
        };
        let blocks: &mut [Block] = bytemuck::cast_slice_mut(v.lanes);
        blocks.fill(Block::EMPTY);
        let mut hull = EMPTY_HULL;
        for (row, &numbers) in coordinates.iter().enumerate() {
            let (score, index) = shard.best_of_box(simd, v.scores, row);
            let class = v.classes.get(row).copied().unwrap_or(0);
            let candidate = Candidate {
                corners: rules.format.corners(numbers),
                class,
                index,
            };
            blocks[row / LANES].set(row % LANES, candidate, score);
            if score > GONE {
                hull = enclose(hull, candidate.corners);
            }
        }
        v.hull.copy_from_slice(&hull);
        shard.record(simd, blocks, v.scores).write(v.record);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        Work::load(n.boxes / 4, &n.rules).cycles(Pace::of(target))
    }
}

codelet! {
    /// Applies an entry's winner to a shard, and brings the shard's record up to date.
    pub struct Suppress {
        /// A whole [`Record`].
        winner: Input<u32>,
        /// Four numbers a box.
        boxes: Input<f32>,
        /// The working scores. A removed one becomes −∞.
        scores: InOut<f32>,
        /// As [`Load`] left them.
        lanes: InOut<u32>,
        /// As [`Load`] left it.
        hull: Input<f32>,
        /// As [`Load`] left it.
        record: InOut<u32>,
        /// The number of the first box within the entry.
        first_box: Param<u32>,
        /// What to pick.
        rules: Param<Rules>,
        /// For the report of its work.
        pace: Param<Pace>,
    }
}

impl Codelet for Suppress {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let (winner, record, rules) = (Record::read(v.winner), Record::read(v.record), v.rules);
        if winner.is_none() || record.is_none() {
            cx.report_cycles(IDLE_CYCLES);
            return Ok(());
        }
        let per_box = rules.scores_per_box as usize;
        let shard = Shard {
            coordinates: v.boxes.as_chunks().0,
            first_index: v.first_box * rules.scores_per_box,
            rules,
        };
        let blocks: &mut [Block] = bytemuck::cast_slice_mut(v.lanes);
        let pick = Candidate {
            corners: rules.format.corners(winner.coordinates),
            class: winner.class,
            index: winner.index,
        };
        let (winning_row, column) = rules.split(winner.index);
        // Detectors list their boxes row by row, so most shards are nowhere near the winner.
        let within_reach = if intersect(v.hull, pick.corners) {
            blocks.len()
        } else {
            0
        };
        let mut work = Work {
            scanned: within_reach * LANES,
            joins: 1,
            ..Work::default()
        };

        let mut stale = winner.index == record.index;
        if stale {
            let row = winning_row - v.first_box as usize;
            v.scores[row * per_box + column] = GONE;
            shard.refresh(simd, &mut blocks[row / LANES], v.scores, row, &mut work);
        }
        for (block, first_row) in blocks[..within_reach].iter_mut().zip((0..).step_by(LANES)) {
            let live = block.scores(simd).simd_gt(GONE);
            if !live.any_true() {
                continue;
            }
            work.overlaps += LANES;
            let (iou, hit) = block.overlap(simd, &pick, &rules);
            if !(hit & live).any_true() {
                continue;
            }
            let factors = if rules.is_soft() {
                Some(decay(simd, iou, rules.sigma).to_array())
            } else {
                None
            };
            work.decays += if rules.is_soft() { LANES } else { 0 };
            for lane in lanes_of(hit & live) {
                let at = (first_row + lane) * per_box + column;
                work.updates += 1;
                if v.scores[at] > rules.score_threshold {
                    v.scores[at] = factors
                        .as_ref()
                        .map_or(GONE, |factors| v.scores[at] * factors[lane]);
                }
                if block.index[lane] == shard.first_index + at as u32 {
                    stale |= block.index[lane] == record.index;
                    shard.refresh(simd, block, v.scores, first_row + lane, &mut work);
                }
            }
        }
        if stale {
            shard.record(simd, blocks, v.scores).write(v.record);
            work = Work {
                scanned: work.scanned + 2 * blocks.len() * LANES,
                moves: 1,
                joins: 2,
                ..work
            };
        }
        cx.report_cycles(work.cycles(v.pace));
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        Work::suppress(n.boxes / 4, &n.rules).cycles(n.pace)
    }
}

const EMPTY_HULL: [f32; 4] = [
    f32::INFINITY,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::NEG_INFINITY,
];

#[inline(always)]
fn enclose(hull: [f32; 4], [left, top, right, bottom]: [f32; 4]) -> [f32; 4] {
    [
        low(hull[0], left),
        low(hull[1], top),
        high(hull[2], right),
        high(hull[3], bottom),
    ]
}

#[inline(always)]
fn intersect(hull: &[f32], [left, top, right, bottom]: [f32; 4]) -> bool {
    (hull[0] < right) & (hull[1] < bottom) & (left < hull[2]) & (top < hull[3])
}

struct Shard<'a> {
    coordinates: &'a [[f32; 4]],
    /// The index of its first score within the entry.
    first_index: u32,
    rules: Rules,
}

impl Shard<'_> {
    /// The score and index of a box's best candidate. The lowest class wins a tie.
    #[inline(always)]
    fn best_of_box<S: Simd>(&self, simd: S, scores: &[f32], row: usize) -> (f32, u32) {
        let per_box = self.rules.scores_per_box as usize;
        let (scores, first) = (
            &scores[row * per_box..][..per_box],
            self.first_index + (row * per_box) as u32,
        );
        let (vectors, tail) = scores.as_chunks::<LANES>();
        let mut highest = self.rules.score_threshold;
        if !vectors.is_empty() {
            let mut lanes = f32x16::splat(simd, highest);
            for vector in vectors {
                let vector = f32x16::load_array_ref(simd, vector);
                lanes = vector.simd_gt(lanes).select(vector, lanes);
            }
            highest = lanes.reduce_max();
        }
        for &score in tail {
            highest = high(score, highest);
        }
        if highest > self.rules.score_threshold {
            (
                highest,
                first + scores.iter().take_while(|&&score| score != highest).count() as u32,
            )
        } else {
            (GONE, first)
        }
    }

    #[inline(always)]
    fn refresh<S: Simd>(
        &self,
        simd: S,
        block: &mut Block,
        scores: &[f32],
        row: usize,
        work: &mut Work,
    ) {
        (block.score[row % LANES], block.index[row % LANES]) = self.best_of_box(simd, scores, row);
        work.scanned += self.rules.scores_per_box as usize;
    }

    #[inline(always)]
    fn record<S: Simd>(&self, simd: S, blocks: &[Block], scores: &[f32]) -> Record {
        let (score, index) = best(simd, blocks);
        if score == GONE {
            return Record::NONE;
        }
        let at = index - self.first_index;
        let row = self.rules.split(at).0;
        let class = blocks[row / LANES].class[row % LANES];
        Record {
            score: scores[at as usize],
            index,
            coordinates: self.coordinates[row],
            class,
        }
    }
}
