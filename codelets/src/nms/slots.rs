//! The slots of the result, and the stage that records a winner in one.

use poplar_sim::prelude::*;

use super::cost::STORE_CYCLES;
use super::{Record, Rules};

/// The index in an unused slot.
pub const NO_INDEX: i32 = -1;
/// The class in an unused slot.
pub const NO_CLASS: i32 = i32::MAX;

pub(super) struct Slots<'a> {
    indices: &'a mut [i32],
    scores: &'a mut [f32],
    boxes: &'a mut [[f32; 4]],
    /// Empty if the result has no classes.
    classes: &'a mut [i32],
}

impl<'a> Slots<'a> {
    #[inline(always)]
    pub(super) fn new(
        indices: &'a mut [i32],
        scores: &'a mut [f32],
        boxes: &'a mut [f32],
        classes: &'a mut [i32],
    ) -> Self {
        Self {
            indices,
            scores,
            boxes: boxes.as_chunks_mut().0,
            classes,
        }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.indices.len()
    }

    #[inline(always)]
    pub(super) fn set(
        &mut self,
        slot: usize,
        row: usize,
        score: f32,
        coordinates: [f32; 4],
        class: i32,
    ) {
        (self.indices[slot], self.scores[slot], self.boxes[slot]) =
            (row as i32, score, coordinates);
        if let Some(to) = self.classes.get_mut(slot) {
            *to = class;
        }
    }

    pub(super) fn clear_from(&mut self, slot: usize) {
        self.indices[slot..].fill(NO_INDEX);
        self.scores[slot..].fill(0.0);
        self.boxes[slot..].fill([0.0; 4]);
        self.classes
            .get_mut(slot..)
            .unwrap_or_default()
            .fill(NO_CLASS);
    }
}

codelet! {
    /// Records an entry's winner, if its slot is among these.
    pub struct Store {
        /// A whole [`Record`].
        winner: Input<u32>,
        /// The entry's picks, the winner included.
        length: InputScalar<i32>,
        /// The box in each slot.
        indices: InOut<i32>,
        /// The score in each slot.
        scores: InOut<f32>,
        /// Four numbers a slot.
        boxes: InOut<f32>,
        /// One for each slot, or none.
        classes: InOut<i32>,
        /// The number of the first slot within the entry.
        first_slot: Param<u32>,
        /// How to split an index into box and class.
        rules: Param<Rules>,
    }
}

impl Codelet for Store {
    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let winner = Record::read(v.winner);
        let mut slots = Slots::new(v.indices, v.scores, v.boxes, v.classes);
        let slot = (v.length as usize).wrapping_sub(v.first_slot as usize + 1);
        if !winner.is_none() && slot < slots.len() {
            // At most one of the column and the record's class is not zero.
            let (row, column) = v.rules.split(winner.index);
            slots.set(
                slot,
                row,
                winner.score,
                winner.coordinates,
                winner.class + column as i32,
            );
        }
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        STORE_CYCLES
    }
}
