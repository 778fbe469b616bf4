//! What the host really does in a step: moves, and calls of kernels.

use std::ops::Range;

use super::StepCost;
use crate::VertexName;
use crate::engine::kernel::Kernel;
use crate::profile::StepKind;
use crate::strided::{Block, Dim};

/// A superstep: moves in, vertices, moves out. Any of the three may be empty.
pub(crate) struct Step {
    pub(crate) name: String,
    pub(crate) kind: StepKind,
    pub(crate) before: Moves,
    pub(crate) compute: Compute,
    pub(crate) after: Moves,
    /// The host's array, if the moves have one.
    pub(crate) host: Option<HostArray>,
    /// The variables that it touches, in order.
    pub(crate) uses: Vec<Use>,
    pub(crate) cost: StepCost,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct HostArray {
    pub(crate) len: usize,
    pub(crate) element_size: u8,
    pub(crate) is_written: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Use {
    pub(crate) variable: u32,
    pub(crate) effect: Effect,
}

/// What a step does to a variable as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Effect {
    pub(crate) reads: bool,
    pub(crate) writes: bool,
    /// Nothing of the earlier contents is left afterwards.
    pub(crate) replaces: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    Update,
}

impl Access {
    pub(crate) fn reads(self) -> bool {
        self != Self::Write
    }

    #[inline]
    pub(crate) fn writes(self) -> bool {
        self != Self::Read
    }
}

/// How the items of a phase are shared among threads.
#[derive(Default)]
pub(crate) struct Schedule {
    /// Where each chunk of items ends.
    pub(crate) ends: Vec<u32>,
    /// A guess at one thread's time, which serves until the engine has measured it.
    pub(crate) nanoseconds: u64,
}

/// Copies that can run in any order.
#[derive(Default)]
pub(crate) struct Moves {
    pub(crate) list: Vec<Move>,
    pub(crate) schedule: Schedule,
}

/// Runs of elements, in a nest of loops. Pairs are `[to, from]`.
pub(crate) struct Move {
    pub(crate) buffers: [u32; 2],
    pub(crate) offsets: [isize; 2],
    pub(crate) loops: Box<[Dim<2>]>,
    pub(crate) run: usize,
    pub(crate) element_size: u8,
}

impl Move {
    pub(crate) fn block(&self) -> Block<2> {
        Block::new(
            self.offsets,
            self.loops.iter().copied().chain([Dim {
                size: self.run,
                stride: [1, 1],
            }]),
        )
    }
}

/// Vertices that can run in any order.
#[derive(Default)]
pub(crate) struct Compute {
    pub(crate) kernels: Vec<Box<dyn Kernel>>,
    /// In order of tile.
    pub(crate) calls: Vec<Call>,
    /// What only errors and the cycle model need of each call.
    pub(crate) details: Vec<CallDetail>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) strips: Vec<Strip>,
    pub(crate) schedule: Schedule,
}

pub(crate) struct Call {
    pub(crate) kernel: u32,
    pub(crate) state: u32,
    pub(crate) slots: Range<u32>,
}

pub(crate) struct CallDetail {
    pub(crate) vertex: u32,
    pub(crate) tile: u32,
    pub(crate) cycles: u64,
    pub(crate) takes_all_workers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SlotKind {
    /// `len` elements at `offset` of `buffer`.
    Vector,
    /// `len` elements at `offset` of the thread's scratch.
    Scratch,
    /// `len` strips from strip number `offset`.
    List,
}

/// One field of one call.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) offset: usize,
    pub(crate) len: usize,
    pub(crate) buffer: u32,
    pub(crate) kind: SlotKind,
    pub(crate) access: Access,
    /// For a list, a size that divides that of each strip's elements.
    pub(crate) element_size: u8,
    pub(crate) field: u8,
}

/// Rows of a list field, a fixed stride apart.
#[derive(Clone, Copy)]
pub(crate) struct Strip {
    pub(crate) offset: usize,
    pub(crate) len: usize,
    pub(crate) stride: isize,
    /// The rows of the list that this strip holds.
    pub(crate) first_row: usize,
    pub(crate) rows: usize,
    pub(crate) buffer: u32,
    pub(crate) element_size: u8,
}

impl Strip {
    /// Its elements as `[position in the strip, offset in the buffer]`, if it has any.
    pub(crate) fn block(&self) -> Option<Block<2>> {
        let rows = Dim {
            size: self.rows,
            stride: [self.len as isize, self.stride],
        };
        let dims = [
            rows,
            Dim {
                size: self.len,
                stride: [1, 1],
            },
        ];
        (self.rows > 0 && self.len > 0)
            .then(|| Block::new([0, self.offset as isize], dims).merged())
    }
}

impl Compute {
    #[inline]
    pub(crate) fn slots_of(&self, call: usize) -> &[Slot] {
        let Range { start, end } = self.calls[call].slots;
        &self.slots[start as usize..end as usize]
    }

    /// The memory of a slot outside the scratch, with a vector as a strip of one row.
    pub(crate) fn strips_of(&self, slot: &Slot) -> impl Iterator<Item = Strip> {
        let &Slot {
            offset,
            len,
            buffer,
            element_size,
            kind,
            ..
        } = slot;
        let vector = Strip {
            offset,
            len,
            stride: 0,
            first_row: 0,
            rows: 1,
            buffer,
            element_size,
        };
        let list = if kind == SlotKind::List {
            &self.strips[offset..offset + len]
        } else {
            &[]
        };
        list.iter()
            .copied()
            .chain((kind == SlotKind::Vector).then_some(vector))
    }
}

impl Step {
    pub(crate) fn vertex_name(&self, call: usize) -> VertexName {
        let CallDetail { vertex, tile, .. } = self.compute.details[call];
        let codelet = self.compute.kernels[self.compute.calls[call].kernel as usize].name();
        VertexName {
            compute_set: self.name.clone(),
            codelet,
            index: vertex as usize,
            tile: tile as usize,
        }
    }

    pub(crate) fn field_name(&self, call: usize, slot: &Slot) -> &'static str {
        self.compute.kernels[self.compute.calls[call].kernel as usize].field(slot.field.into())
    }
}
