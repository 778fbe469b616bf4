//! The slots of the result, and the kernels that do nothing but fill them.
//!
//! A slot holds a pick's box number, score, box and class. The score and the box have the types
//! that they came in, and the box has the very bytes.

use poplar_sim::prelude::*;

use super::cost::{Pace, STORE_CYCLES, WorkCount};
use super::numbers::write_score;
use super::real::Real;
use super::record::Record;
use super::rules::{NO_CLASS, NO_INDEX, Rules};

/// Some of an entry's slots.
pub(super) struct Slots<'a> {
    pub(super) indices: &'a mut [i32],
    pub(super) scores: &'a mut [u8],
    /// Empty if [`CollectBoxes`] will fill them.
    pub(super) boxes: &'a mut [u8],
    /// Empty if the result has no classes.
    pub(super) classes: &'a mut [i32],
}

impl Slots<'_> {
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.indices.len()
    }

    #[inline(always)]
    pub(super) fn set<C, P: Real>(
        &mut self,
        slot: usize,
        pick: Record<'_, P>,
        rules: &Rules<C, P>,
    ) {
        let (row, _) = rules.split(pick.index);
        self.indices[slot] = row as i32;
        write_score(self.scores, rules.score_type, slot, pick.score);
        if !self.boxes.is_empty() {
            let len = pick.box_bytes.len();
            self.boxes[slot * len..][..len].copy_from_slice(pick.box_bytes);
        }
        if let Some(class) = self.classes.get_mut(slot) {
            *class = pick.class;
        }
    }

    /// Marks a slot, and all after it, as unused.
    pub(super) fn clear_from<C, P>(&mut self, slot: usize, rules: &Rules<C, P>) {
        self.indices[slot..].fill(NO_INDEX);
        self.scores[slot * rules.score_type.size()..].fill(0);
        if let Some(boxes) = self.boxes.get_mut(slot * rules.box_bytes()..) {
            boxes.fill(0);
        }
        if let Some(classes) = self.classes.get_mut(slot..) {
            classes.fill(NO_CLASS);
        }
    }
}

codelet! {
    /// Records an entry's winner, if its slot is among these.
    pub struct Store<C: Real, P: Real> {
        /// A whole [`Record`].
        winner: Input<u32>,
        /// The entry's picks, the winner included.
        length: InputScalar<i32>,
        /// The box number in each slot.
        indices: InOut<i32>,
        /// The score in each slot.
        scores: InOut<Dyn>,
        /// Four numbers a slot.
        boxes: InOut<Dyn>,
        /// One for each slot, or none.
        classes: InOut<i32>,
        /// The number of the first slot within the entry.
        first_slot: Param<u32>,
        /// The types, and how to split an index into box and class.
        rules: Param<Rules<C, P>>,
    }
}

impl<C: Real, P: Real> Codelet for Store<C, P> {
    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let slot = (v.length as usize).wrapping_sub(v.first_slot as usize + 1);
        if slot >= v.indices.len() {
            return Ok(());
        }
        let mut winner = Record::<P>::read(v.winner, v.rules.box_bytes());
        if winner.is_none() {
            return Ok(());
        }

        // In multi-class NMS the class is the score's column. Otherwise the column is 0.
        let (_, column) = v.rules.split(winner.index);
        winner.class += column as i32;
        let mut slots = Slots {
            indices: v.indices,
            scores: v.scores,
            boxes: v.boxes,
            classes: v.classes,
        };
        slots.set(slot, winner, &v.rules);
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        STORE_CYCLES
    }
}

codelet! {
    /// Copies the boxes that [`Fused`](super::Fused) picked into their slots.
    ///
    /// It is a step of its own, so that the slots can lie elsewhere, and the tile never holds the
    /// tree and them at once.
    pub struct CollectBoxes {
        /// The entry's boxes.
        boxes: Input<Dyn>,
        /// The box number in each slot.
        indices: Input<i32>,
        /// The slots that are used.
        length: InputScalar<i32>,
        /// Four numbers a slot.
        picked_boxes: Output<Dyn>,
        /// For the report of its work.
        pace: Param<Pace>,
    }
}

impl Codelet for CollectBoxes {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let picks = v.length as usize;
        let box_bytes = v.picked_boxes.len() / v.indices.len().max(1);
        for (slot, &row) in v.indices[..picks].iter().enumerate() {
            let from = &v.boxes[row as usize * box_bytes..][..box_bytes];
            v.picked_boxes[slot * box_bytes..][..box_bytes].copy_from_slice(from);
        }
        v.picked_boxes[picks * box_bytes..].fill(0);

        cx.report_cycles(WorkCount::collect(picks, v.indices.len()).cycles(v.pace));
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        WorkCount::collect(n.indices, n.indices).cycles(n.pace)
    }
}
