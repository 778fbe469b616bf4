//! A whole entry in one vertex, by one of two methods that give the same bits.
//!
//! The `pool` suits a few picks: it looks only at the best candidates, but each pick meets all of
//! those. The `tree` suits many: it first arranges every candidate by class and place, so that a
//! pick meets only its neighbours.

mod contest;
mod partition;
mod pool;
mod stack;
mod tree;
mod waiting;

use bytemuck::cast_slice_mut;
use poplar_sim::prelude::*;

use self::contest::Contest;
use self::pool::CandidatePool;
use self::stack::in_own_frame;
use self::tree::Tree;
use super::boxes::Boxes;
use super::cost::{Pace, WorkCount};
use super::real::Real;
use super::record::Record;
use super::rules::Rules;
use super::slots::Slots;

/// Up to this many picks the pool is about as quick as the tree, however few the candidates.
const FEW_PICKS: usize = 512;

/// The pool's time grows as the square of the picks, and the tree's as the candidates. If every
/// score is a candidate, they meet near this many picks for each square root of the scores.
const PICKS_PER_ROOT: usize = 4;

/// How [`Fused`] finds its picks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FusedMethod {
    /// Keeps a pool of the best candidates, which suits a few picks.
    Pool,
    /// Builds a tree of all the candidates, which suits many picks.
    Tree,
}

impl FusedMethod {
    /// The quicker one for an entry of so many scores, if it may fill so many slots.
    pub fn suited_to(scores: usize, slots: usize) -> Self {
        if slots <= FEW_PICKS.max(PICKS_PER_ROOT * scores.isqrt()) {
            Self::Pool
        } else {
            Self::Tree
        }
    }

    /// The length of its workspace, in 64-bit elements. Only what the candidates need is touched.
    pub fn workspace_len(self, scores: usize, slots: usize, rules: &Rules) -> usize {
        let words = match self {
            Self::Pool => pool::words(scores, slots, rules),
            Self::Tree => tree::words(scores, rules),
        };
        words.div_ceil(2)
    }

    /// Its typical work on so many boxes, if it makes so many picks.
    pub fn work<C, P>(self, boxes: usize, picks: usize, rules: &Rules<C, P>) -> WorkCount {
        let scores = boxes * rules.scores_per_box as usize;
        let mut work = match self {
            Self::Pool => pool::typical_work(scores, picks, rules.is_soft()),
            Self::Tree => tree::typical_work(scores, picks, rules.is_soft()),
        };
        add_fixed_work(&mut work, boxes, scores, picks);
        work
    }
}

/// Adds what both methods do: check the boxes, scan the scores and write the slots.
#[inline(always)]
fn add_fixed_work(work: &mut WorkCount, boxes: usize, scores: usize, picks: usize) {
    work.words += 4 * boxes;
    work.scores += scores;
    work.moves += picks;
    work.joins += 2;
}

/// Makes picks until the slots or the candidates run out, and returns their number.
#[inline(always)]
fn fill_slots<S: Simd, C: Real, P: Real>(
    simd: S,
    cx: &mut Context,
    mut contest: impl Contest<C, P>,
    boxes: &Boxes<'_, C, P>,
    scores: &[P],
    mut slots: Slots<'_>,
    pace: Pace,
) -> Result<i32, Fault> {
    let mut length = 0;
    while length < slots.len() {
        cx.check_cancelled()?;
        let (score, index) = contest.best(simd, boxes);
        if score == P::GONE {
            break;
        }

        let pick = boxes.pick(index);
        let (row, _) = boxes.locate(index);
        let record = Record {
            score: with_sign_of_zero(score, scores[index as usize]),
            index,
            box_bytes: boxes.bytes_of(row),
            class: pick.candidate.class,
        };
        slots.set(length, record, &boxes.rules);
        contest.suppress(simd, &pick, boxes);
        length += 1;
    }
    slots.clear_from(length, &boxes.rules);

    let mut work = contest.work();
    add_fixed_work(&mut work, boxes.len(), scores.len(), length);
    work.words += boxes.classes.len() + slots.len();
    cx.report_cycles(work.cycles(pace));
    Ok(length as i32)
}

/// A maximum may lose the sign of a zero. No decay changes a sign, so the original score has it.
#[inline(always)]
fn with_sign_of_zero<P: Real>(score: P, original: P) -> P {
    P::nearest(f64::copysign(score.into(), original.into()))
}

codelet! {
    /// Makes an entry's picks, as many as it has slots.
    pub struct Fused<C: Real, P: Real> {
        /// Four numbers a box.
        boxes: Input<Dyn>,
        /// [`Rules::scores_per_box`] for each box.
        scores: Input<P>,
        /// One for each box, or none.
        classes: Input<i32>,
        /// The entry's boxes in this run, or nothing if it always has them all.
        extent: Input<u32>,
        /// The box number in each slot.
        picked_indices: Output<i32>,
        /// The score in each slot, after any decay.
        picked_scores: Output<Dyn>,
        /// Four numbers a slot, as they came; or none, to leave them to
        /// [`CollectBoxes`](super::CollectBoxes).
        picked_boxes: Output<Dyn>,
        /// One for each slot, or none.
        picked_classes: Output<i32>,
        /// The slots that are used.
        length: OutputScalar<i32>,
        /// Of [`FusedMethod::workspace_len`].
        workspace: Scratch<u64>,
        /// The batch entry, for errors.
        entry: Param<u32>,
        /// How to find the picks.
        method: Param<FusedMethod>,
        /// What to pick.
        rules: Param<Rules<C, P>>,
        /// For the report of its work.
        pace: Param<Pace>,
    }
}

impl<C: Real, P: Real> Codelet for Fused<C, P> {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let boxes = Boxes::of_entry(v.boxes, v.classes, v.rules);
        let (boxes, scores) = boxes.checked(v.scores, v.extent, v.entry)?;
        let slots = Slots {
            indices: v.picked_indices,
            scores: v.picked_scores,
            boxes: v.picked_boxes,
            classes: v.picked_classes,
        };

        let workspace = v.workspace;
        *v.length = match v.method {
            FusedMethod::Pool => in_own_frame!(simd, {
                let words = cast_slice_mut(workspace);
                let pool = CandidatePool::new(simd, scores, slots.len(), &v.rules, words);
                fill_slots(simd, cx, pool, &boxes, scores, slots, v.pace)
            })?,
            FusedMethod::Tree => in_own_frame!(simd, {
                let tree = Tree::new(simd, &boxes, scores, cast_slice_mut(workspace));
                fill_slots(simd, cx, tree, &boxes, scores, slots, v.pace)
            })?,
        };
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        let work = n.method.work(n.boxes / 4, n.picked_indices, &n.rules);
        work.cycles(n.pace)
    }
}
