//! What the host really does in a superstep. It has three phases, any of which may be empty:
//!
//! ```text
//! before      moves that gather scattered fields, or all the moves of a copy or a transfer
//! compute     calls of kernels
//! after       moves that scatter outputs, or that finish a copy which overlaps itself
//! ```
//!
//! Invariant: the items of one phase can run in any order and on any threads.

use std::sync::Arc;
use typed_index_collections::TiVec;

use super::cost::StepCost;
use crate::codelet::call::{Call, Slot, SlotKind, Strip};
use crate::codelet::erased::AnyCodelet;
use crate::error::VertexName;
use crate::ids::{BufferId, CodeletId, TileId, VariableId};
use crate::profile::StepKind;
use crate::strided::Dim;

/// In each pair of a [`Move`], the side that is written.
pub(crate) const TO: usize = 0;
/// In each pair of a [`Move`], the side that is read.
pub(crate) const FROM: usize = 1;

pub(crate) struct Superstep {
    pub(crate) name: String,
    pub(crate) layer: Option<Arc<str>>,
    pub(crate) kind: StepKind,
    pub(crate) before: Moves,
    pub(crate) compute: Compute,
    pub(crate) after: Moves,
    /// What [`BufferId::HOST`] stands for, if this is a transfer.
    pub(crate) host: Option<TransferArray>,
    /// The variables that it touches, in order.
    pub(crate) uses: Vec<Use>,
    pub(crate) cost: StepCost,
}

/// The host's array that a transfer must be given.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct TransferArray {
    pub(crate) len: usize,
    pub(crate) element_size: u8,
    pub(crate) is_written: bool,
}

impl TransferArray {
    pub(crate) fn bytes(self) -> usize {
        self.len * usize::from(self.element_size)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Use {
    pub(crate) variable: VariableId,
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

/// How the items of a phase are shared among threads.
#[derive(Default)]
pub(crate) struct Schedule {
    /// Where each chunk of items ends.
    pub(crate) ends: Vec<u32>,
    /// A guess at one thread's time, which serves until the engine has measured it.
    pub(crate) nanoseconds: u64,
}

/// A phase of copies.
#[derive(Default)]
pub(crate) struct Moves {
    pub(crate) list: Vec<Move>,
    pub(crate) schedule: Schedule,
}

/// A copy of runs of elements, in a nest of loops. Pairs are `[to, from]`.
pub(crate) struct Move {
    pub(crate) buffers: [BufferId; 2],
    pub(crate) offsets: [isize; 2],
    /// Outermost first.
    pub(crate) loops: Box<[Dim<2>]>,
    /// The consecutive elements that each turn of the innermost loop copies.
    pub(crate) run: usize,
    pub(crate) element_size: u8,
}

/// A phase of vertices.
#[derive(Default)]
pub(crate) struct Compute {
    pub(crate) codelets: TiVec<CodeletId, Box<dyn AnyCodelet>>,
    /// In order of tile.
    pub(crate) calls: Vec<Call>,
    /// One for each call. They are apart so that a run does not pull them into the cache.
    pub(crate) details: Vec<CallDetail>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) strips: Vec<Strip>,
    pub(crate) schedule: Schedule,
}

/// What only errors and the cycle model need of a call.
pub(crate) struct CallDetail {
    /// The vertex's position in its compute set, in the order they were added.
    pub(crate) vertex: u32,
    pub(crate) tile: TileId,
    /// The codelet's estimate, in worker cycles.
    pub(crate) cycles: u64,
    pub(crate) takes_all_workers: bool,
}

impl Compute {
    #[inline]
    pub(crate) fn slots_of(&self, call: usize) -> &[Slot] {
        &self.slots[self.calls[call].slots()]
    }

    /// The memory of a slot outside the scratch, with a vector as a strip of one row.
    pub(crate) fn strips_of(&self, slot: &Slot) -> impl Iterator<Item = Strip> {
        let list = match slot.kind {
            SlotKind::List => &self.strips[slot.offset..][..slot.len],
            SlotKind::Vector | SlotKind::Scratch => &[],
        };
        let vector = (slot.kind == SlotKind::Vector).then_some(Strip {
            offset: slot.offset,
            len: slot.len,
            stride: 0,
            first_row: 0,
            rows: 1,
            buffer: slot.buffer,
            element_size: slot.element_size,
        });
        list.iter().copied().chain(vector)
    }

    pub(crate) fn codelet_of(&self, call: usize) -> &dyn AnyCodelet {
        &*self.codelets[self.calls[call].codelet]
    }

    /// The tiles that have vertices, in order.
    pub(crate) fn tiles(&self) -> impl Iterator<Item = TileId> {
        let by_tile = self.details.chunk_by(|a, b| a.tile == b.tile);
        by_tile.map(|calls| calls[0].tile)
    }
}

impl Superstep {
    pub(crate) fn vertex_name(&self, call: usize) -> VertexName {
        let detail = &self.compute.details[call];
        VertexName {
            compute_set: self.name.clone(),
            codelet: self.compute.codelet_of(call).name(),
            index: detail.vertex as usize,
            tile: detail.tile.index(),
        }
    }

    pub(crate) fn field_name(&self, call: usize, slot: &Slot) -> &'static str {
        self.compute.codelet_of(call).field(slot.field)
    }

    pub(super) fn table_bytes(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&self.before.list[..])
            + size_of_val(&self.after.list[..])
            + size_of_val(&self.compute.calls[..])
            + size_of_val(&self.compute.details[..])
            + size_of_val(&self.compute.slots[..])
            + size_of_val(&self.compute.strips[..])
            + size_of_val(&self.cost.tiles[..])
    }
}
