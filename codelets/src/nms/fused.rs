//! A whole entry in one vertex, without a sort.
//!
//! Candidates wait in a list and enter a pool in bands of falling score. Scores never rise, so the pool's
//! best is the entry's best whenever it reaches the floor of the last band. Most candidates never enter.

use poplar_sim::prelude::*;

use super::Rules;
use super::block::{Candidate, GONE};
use super::check::Boxes;
use super::cost::{Pace, Work};
use super::pool::Pool;
use super::slots::Slots;
use super::waiting::Waiting;

const PICK_WORDS: usize = size_of::<Candidate>() / 4;

codelet! {
    /// Makes an entry's picks, as many as it has slots.
    pub struct Fused {
        /// Four numbers a box.
        boxes: Input<f32>,
        /// [`Rules::scores_per_box`] for each box.
        scores: Input<f32>,
        /// One for each box, or none.
        classes: Input<i32>,
        /// The box in each slot.
        picked_indices: Output<i32>,
        /// The score in each slot, after any decay.
        picked_scores: Output<f32>,
        /// Four numbers a slot, as they came.
        picked_boxes: Output<f32>,
        /// One for each slot, or none.
        picked_classes: Output<i32>,
        /// The slots that are used.
        length: OutputScalar<i32>,
        /// Of [`Fused::workspace_words`].
        workspace: Scratch<u32>,
        /// The batch entry, for errors.
        entry: Param<u32>,
        /// What to pick.
        rules: Param<Rules>,
        /// For the report of its work.
        pace: Param<Pace>,
    }
}

impl Fused {
    /// The workspace for an entry of so many scores and slots. Only what the data needs is touched.
    pub fn workspace_words(scores: usize, slots: usize) -> usize {
        Pool::words(scores) + Waiting::words(scores) + slots * PICK_WORDS
    }
}

/// A small band makes each pick cheap, but each band costs a pass over the waiting list.
pub(super) fn first_band(picks: usize) -> usize {
    (2 * picks).clamp(64, 256)
}

impl Codelet for Fused {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let rules = v.rules;
        let boxes = Boxes {
            coordinates: v.boxes.as_chunks().0,
            scores: v.scores,
            classes: v.classes,
            rules,
        };
        boxes.check(v.entry as usize, 0)?;

        let (pool, rest) = v.workspace.split_at_mut(Pool::words(v.scores.len()));
        let (waiting, picks) = rest.split_at_mut(Waiting::words(v.scores.len()));
        let picks: &mut [Candidate] = bytemuck::cast_slice_mut(picks);
        let mut pool = Pool::new(pool, rules);
        let mut waiting = Waiting::collect(simd, v.scores, rules.score_threshold, waiting);
        let mut slots = Slots::new(
            v.picked_indices,
            v.picked_scores,
            v.picked_boxes,
            v.picked_classes,
        );

        let (mut length, mut floor, mut band) = (0, f32::INFINITY, first_band(slots.len()));
        while length < slots.len() {
            let (score, index) = pool.best(simd);
            if score < floor && waiting.len() > 0 {
                floor = pool.admit(simd, &mut waiting, band, &boxes, &picks[..length]);
                band = v.scores.len().min(band + band / 2);
                continue;
            }
            if score == GONE {
                break;
            }
            let (pick, row) = (boxes.candidate(index), rules.split(index).0);
            slots.set(
                length,
                row,
                score.copysign(v.scores[index as usize]),
                boxes.coordinates[row],
                pick.class,
            );
            pool.suppress(simd, &pick);
            picks[length] = pick;
            length += 1;
        }
        slots.clear_from(length);
        *v.length = length as i32;

        let mut work = pool.work;
        work.scanned += v.boxes.len() + v.classes.len() + v.scores.len();
        work.moves += slots.len();
        work.joins += 2;
        cx.report_cycles(work.cycles(v.pace));
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        Work::fused(n.boxes / 4, n.picked_indices, &n.rules).cycles(n.pace)
    }
}
