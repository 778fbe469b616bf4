//! The fused plan: whole entries in one vertex.

use poplar_sim::prelude::*;

use super::boxes::{BoxFields, Span};
use super::contest::{Contest, Method};
use super::cost::{Pace, WorkCount};
use super::key::Key;
use super::layout::{Layout, NO_INDEX};
use super::real::Real;
use super::referee::Referee;
use super::rules::Rules;
use super::slots::{Slots, report_row};

codelet! {
    /// Makes the picks of some entries, as many as each has slots.
    pub struct Fused<C: Real, P: Real> {
        /// The rows of each entry.
        boxes: Input<Dyn>,
        /// [`Layout::scores_per_box`] for each box.
        scores: Input<P>,
        /// One for each box, or none.
        classes: Input<i32>,
        /// Each entry's boxes in this run, or nothing if it always has them all.
        extent: Input<u32>,
        /// The box number in each slot.
        picked_indices: Output<i32>,
        /// The score in each slot, after any decay.
        picked_scores: Output<Dyn>,
        /// The row in each slot; or none, to leave them to [`CollectBoxes`].
        picked_boxes: Output<Dyn>,
        /// One for each slot, or none.
        picked_classes: Output<i32>,
        /// The slots that each entry uses.
        lengths: Output<i32>,
        /// Of [`Method::workspace_len`].
        workspace: Scratch<u64>,
        /// Of [`tally_words`](super::tally_words) if classes have a cap, and otherwise empty.
        tallies: Scratch<u32>,
        /// For each class, what a decayed score must stay above; or none.
        class_thresholds: Table<P>,
        /// The entries.
        span: Param<Span>,
        /// Only so many of an entry's best candidates enter.
        pre_top_k: Param<u32>,
        /// When they enter.
        method: Param<Method>,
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
        let fields = BoxFields {
            rows: v.boxes,
            scores: v.scores,
            classes: v.classes,
            extent: v.extent,
            span: v.span,
        };
        let most_picks = v.picked_indices.len() / v.lengths.len().max(1);
        let mut all_slots = Slots {
            indices: v.picked_indices,
            scores: v.picked_scores,
            rows: v.picked_boxes,
            classes: v.picked_classes,
            layout: v.rules.layout,
        };

        let mut work = WorkCount::default();
        for (entry, length) in v.lengths.iter_mut().enumerate() {
            let (boxes, scores) = fields.checked(entry, v.rules)?;
            let mut slots = all_slots.part(entry * most_picks..(entry + 1) * most_picks);
            if !v.tallies.is_empty() {
                v.tallies.fill(0);
            }

            let mut contest = Contest {
                boxes,
                scores,
                bar: Key::NONE,
                most_entrants: v.pre_top_k as usize,
                most_picks,
                referee: Referee::new(v.class_thresholds, v.rules.max_per_class, v.tallies),
                record: &mut |slot, key| {
                    slots.set(
                        slot,
                        key,
                        boxes.class_of(key.index),
                        boxes.bytes_of(key.index),
                    );
                },
                cx,
                made: 0,
                work,
            };
            contest.run(simd, v.method, v.workspace)?;

            let made = contest.made;
            work = contest.work + WorkCount::check_and_pad(boxes.rows.len(), most_picks);
            slots.clear_from(made);
            *length = made as i32;
        }
        cx.report_cycles(work.cycles(v.pace));
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        let entries = n.lengths.max(1);
        let work = n
            .method
            .work(n.scores / entries, n.picked_indices / entries, &n.rules);
        work.cycles(n.pace).saturating_mul(entries as u64)
    }
}

codelet! {
    /// Copies the rows that [`Fused`] picked from one entry into their slots.
    ///
    /// It is a step of its own, so that the slots can lie elsewhere, and the tile never holds the
    /// tree and them at once.
    pub struct CollectBoxes {
        /// The entry's rows.
        boxes: Input<Dyn>,
        /// The box number in each slot.
        indices: Input<i32>,
        /// The class in each slot if there is a box for each class, and otherwise none.
        classes: Input<i32>,
        /// The row in each slot.
        picked_boxes: Output<Dyn>,
        /// The form of the rows.
        layout: Param<Layout>,
    }
}

impl Codelet for CollectBoxes {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let slots = v.picked_boxes.chunks_exact_mut(v.layout.row_bytes());
        for (slot, (to, &number)) in slots.zip(v.indices).enumerate() {
            if number == NO_INDEX {
                to.fill(0);
            } else {
                let class = v.classes.get(slot).map_or(0, |&class| class as usize);
                let row = v.layout.rows_of(number as usize) + class;
                report_row(v.layout.row(v.boxes, row), to, &v.layout);
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        WorkCount::copy(n.indices).cycles(Pace::of(target, DType::F32, DType::F32))
    }
}
