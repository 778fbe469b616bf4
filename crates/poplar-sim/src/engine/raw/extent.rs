//! Keeps a step within the arrays that a run has really been lent.
//!
//! A borrowed variable has no storage of its own. The graph gives it a capacity, and each run lends
//! an array that may be shorter: the run's *extent*. The verifier knows only the capacity, so
//! before a step reads such a variable, its fields and moves are cut to the extent:
//!
//! ```text
//!   the variable    |0 1 2 3|4 5 6 7|8 9 a b|      three vertices' fields
//!   the array        0 1 2 3 4 5
//!   kernels see     |0 1 2 3|4 5|   ||             whole, cut short, and empty
//! ```
//!
//! Invariant: cutting only removes elements from accesses that were verified, so it cannot create
//! an overlap. A borrowed variable is never written, so only reads need it.

use smallvec::SmallVec;
use typed_index_collections::TiVec;

use crate::codelet::call::{Slot, SlotKind, Strip};
use crate::codelet::raw::FieldTable;
use crate::executable::{Compute, Executable, FROM, Move, Superstep};
use crate::ids::{BufferId, StepId};
use crate::strided::Dim;

/// How much of each borrowed variable is there.
pub(super) struct Extents {
    /// For each buffer, its elements that can be read, or `None` if it lies in the arena. It is
    /// empty if no variable is borrowed.
    of_buffers: TiVec<BufferId, Option<usize>>,
    /// For each step, whether it touches a borrowed variable.
    of_steps: TiVec<StepId, bool>,
}

/// Room for the fields of a step once they are cut, kept so that a step allocates nothing.
#[derive(Default)]
pub(super) struct CutFields {
    slots: Vec<Slot>,
    strips: Vec<Strip>,
}

impl Extents {
    /// Nothing is lent yet, so each borrowed variable is empty.
    pub(super) fn new(executable: &Executable) -> Self {
        let mut extents = Self {
            of_buffers: TiVec::new(),
            of_steps: TiVec::new(),
        };
        for variable in executable.borrowed_variables() {
            extents.of_buffers.resize(executable.buffers.len(), None);
            extents.set(variable.buffer(), 0);
        }
        if !extents.of_buffers.is_empty() {
            let steps = executable.steps.iter();
            extents.of_steps = steps.map(|step| extents.concern(step)).collect();
        }
        extents
    }

    fn concern(&self, step: &Superstep) -> bool {
        let moves = step.before.list.iter().chain(&step.after.list);
        let vectors = step.compute.slots.iter().map(|slot| slot.buffer);
        let lists = step.compute.strips.iter().map(|strip| strip.buffer);
        let mut buffers = moves
            .flat_map(|copy| copy.buffers)
            .chain(vectors)
            .chain(lists);
        buffers.any(|buffer| self.of(buffer).is_some())
    }

    /// The elements that a borrowed variable has for now, or `None` for any other buffer.
    #[inline]
    pub(super) fn of(&self, buffer: BufferId) -> Option<usize> {
        self.of_buffers.get(buffer).copied().flatten()
    }

    pub(super) fn set(&mut self, variable: BufferId, elements: usize) {
        self.of_buffers[variable] = Some(elements);
    }

    /// Whether a step touches a borrowed variable, and so must be cut.
    #[inline]
    pub(super) fn limit_step(&self, step: StepId) -> bool {
        self.of_steps.get(step) == Some(&true)
    }

    /// A step's fields, each cut to the extent of its variable.
    pub(super) fn cut_fields<'a>(
        &self,
        compute: &Compute,
        room: &'a mut CutFields,
    ) -> FieldTable<'a> {
        room.slots.clone_from(&compute.slots);
        room.strips.clear();
        for slot in &mut room.slots {
            if slot.kind == SlotKind::List {
                let first = room.strips.len();
                for &strip in &compute.strips[slot.offset..][..slot.len] {
                    match self.of(strip.buffer) {
                        Some(extent) => cut_strip(strip, extent, &mut room.strips),
                        None => room.strips.push(strip),
                    }
                }
                slot.offset = first;
                slot.len = room.strips.len() - first;
            } else if let Some(extent) = self.of(slot.buffer) {
                slot.len = slot.len.min(extent.saturating_sub(slot.offset));
                if slot.len == 0 {
                    slot.buffer = BufferId::NOWHERE;
                    slot.offset = 0;
                }
            }
        }
        FieldTable {
            slots: &room.slots,
            strips: &room.strips,
        }
    }
}

/// Splits a strip into strips whose rows are equally long once cut. No row is dropped.
fn cut_strip(strip: Strip, extent: usize, parts: &mut Vec<Strip>) {
    let mut row = 0;
    while row < strip.rows {
        let offset = strip
            .offset
            .wrapping_add_signed(row as isize * strip.stride);
        let len = strip.len.min(extent.saturating_sub(offset));
        let is_whole = len == strip.len && len > 0;

        let rows_left = strip.rows - row;
        let rows = match strip.stride.signum() {
            0 => rows_left,
            1 if len == 0 => rows_left,
            1 if is_whole => rows_left.min(1 + (extent - offset - len) / strip.stride as usize),
            -1 if is_whole => rows_left,
            _ => 1,
        };
        let part = Strip {
            offset,
            len,
            first_row: strip.first_row + row,
            rows,
            ..strip
        };
        parts.push(match len {
            0 => Strip {
                buffer: BufferId::NOWHERE,
                offset: 0,
                stride: 0,
                ..part
            },
            _ => part,
        });
        row += rows;
    }
}

/// Some elements of a move: runs, in a nest of loops. Pairs are `[to, from]`.
#[derive(Clone, Copy)]
pub(super) struct MovePart<'a> {
    pub(super) offsets: [isize; 2],
    pub(super) loops: &'a [Dim<2>],
    pub(super) run: usize,
}

impl<'a> MovePart<'a> {
    #[inline]
    pub(super) fn whole(copy: &'a Move) -> Self {
        Self {
            offsets: copy.offsets,
            loops: &copy.loops,
            run: copy.run,
        }
    }

    /// Visits parts that together have the elements whose source lies below `extent`.
    pub(super) fn cut(self, extent: usize, visit: &mut dyn FnMut(MovePart<'_>)) {
        let room = extent as isize - self.offsets[FROM];
        let reaches = self.loops.iter();
        let reaches = reaches.map(|dim| (dim.size as isize - 1) * dim.stride[FROM]);
        let lowest: isize = reaches.clone().map(|reach| reach.min(0)).sum();
        let end = reaches.map(|reach| reach.max(0)).sum::<isize>() + self.run as isize;
        if end <= room {
            return visit(self);
        }
        if lowest >= room {
            return;
        }
        let Some((&outer, inner)) = self.loops.split_first() else {
            return visit(Self {
                run: room as usize,
                ..self
            });
        };

        // The turns that fit whole go as one part, or a long loop would be cut turn by turn.
        let whole_turns = match usize::try_from(outer.stride[FROM]) {
            Ok(0) | Err(_) => 0,
            Ok(stride) => outer
                .size
                .saturating_sub(((end - room) as usize).div_ceil(stride)),
        };
        if whole_turns > 0 {
            let mut loops = SmallVec::<[_; 4]>::from_slice(self.loops);
            loops[0].size = whole_turns;
            visit(MovePart {
                loops: &loops,
                ..self
            });
        }
        for turn in whole_turns..outer.size {
            let part = Self {
                offsets: [0, 1].map(|side| self.offsets[side] + turn as isize * outer.stride[side]),
                loops: inner,
                run: self.run,
            };
            if outer.stride[FROM] > 0 && part.offsets[FROM] + lowest >= extent as isize {
                break;
            }
            part.cut(extent, visit);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::strided::Block;
    use crate::strided::tests::{blocks, config};

    fn pairs(part: MovePart<'_>) -> Vec<[usize; 2]> {
        let mut pairs = Vec::new();
        Block::new(part.offsets, part.loops.iter().copied())
            .for_each(|[to, from]| pairs.extend((0..part.run).map(|i| [to + i, from + i])));
        pairs
    }

    /// The addresses in each row.
    fn rows(strip: &Strip) -> impl Iterator<Item = Vec<usize>> {
        let start = |row| {
            strip
                .offset
                .wrapping_add_signed(row as isize * strip.stride)
        };
        (0..strip.rows).map(move |row| (start(row)..).take(strip.len).collect())
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn a_cut_move_has_just_the_elements_within_the_extent(
            block in blocks(),
            run in 1..5usize,
            extent in 0..150usize,
        ) {
            let whole = MovePart { offsets: block.offset, loops: &block.dims, run };
            let mut expected = pairs(whole);
            expected.retain(|&[_, from]| from < extent);

            let mut found = Vec::new();
            whole.cut(extent, &mut |part| found.extend(pairs(part)));
            prop_assert_eq!(found, expected);
        }

        #[test]
        fn a_cut_strip_keeps_each_row_up_to_the_extent(
            len in 1..7usize,
            stride in -8..9isize,
            count in 1..8usize,
            extent in 40..130usize,
        ) {
            let strip = Strip {
                offset: 64,
                len,
                stride,
                first_row: 3,
                rows: count,
                buffer: BufferId::new(0),
                element_size: 4,
            };
            let mut expected: Vec<_> = rows(&strip).collect();
            expected.iter_mut().for_each(|row| row.retain(|&address| address < extent));

            let mut parts = Vec::new();
            cut_strip(strip, extent, &mut parts);
            prop_assert_eq!(parts.iter().flat_map(rows).collect::<Vec<_>>(), expected);
            let numbers = parts.iter().flat_map(|part| (part.first_row..).take(part.rows));
            prop_assert!(numbers.eq(3..3 + count));
        }
    }
}
