//! Decides where a kernel finds each of its fields, and charges its tile for getting them there.
//!
//! The two questions have different answers, which is what makes simulation fast:
//!
//! | the edge is | the modelled tile | the engine |
//! | --- | --- | --- |
//! | rows on the vertex's tile | uses it in place | uses it in place |
//! | rows on other tiles | exchanges it, into a buffer | uses it in place, unless strict |
//! | scattered | gathers it, into a buffer | gathers it, once for all the tiles that read it |
//!
//! No other vertex writes what this one touches, so nobody can tell that remote rows did not move.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Lowering, Phases};
use crate::codelet::call::{Access, Slot, SlotKind, Strip};
use crate::codelet::connect::{Attachment, Connection};
use crate::codelet::edge::{Edge, Placement};
use crate::compile::layout;
use crate::ids::{BufferId, TileId, VariableId};
use crate::tensor::view::{MEMORY, VIEW};

/// An empty edge passes for any type, by having the widest.
const EMPTY_ELEMENT_SIZE: u8 = 8;

/// A compute set's step, while its vertices are lowered tile by tile.
#[derive(Default)]
pub(super) struct SetInProgress<'a> {
    pub(super) phases: Phases,
    /// The buffers of the scattered inputs that the engine gathers.
    gathered: FxHashMap<&'a Edge, BufferId>,
    /// The inputs that the current tile has a copy of. Its vertices share them.
    pub(super) received: FxHashSet<&'a Edge>,
    /// The outputs that go home in the second exchange, and the tiles that make them.
    pub(super) returned: Vec<(&'a Edge, TileId)>,
}

impl Lowering<'_> {
    /// `scratch_bytes` is the end of the vertex's scratch fields so far.
    pub(super) fn slot<'s>(
        &mut self,
        connection: &Connection,
        edges: &'s [Edge],
        tile: TileId,
        scratch_bytes: &mut usize,
        progress: &mut SetInProgress<'s>,
    ) -> Slot {
        let access = connection.access;
        // An untyped field is seen as bytes.
        let element_size = connection.dtype.map_or(1, |dtype| dtype.size());
        let slot = |kind, offset, len| Slot {
            offset,
            len,
            buffer: BufferId::NOWHERE,
            kind,
            access,
            element_size: element_size as u8,
            field: connection.field,
        };

        match connection.to {
            Attachment::Scratch { len } => {
                let start = layout::allocate(scratch_bytes, len * element_size);
                slot(SlotKind::Scratch, start / element_size, len)
            }
            Attachment::Vector { .. } => {
                let row = self.strip(&edges[0], access, tile, progress);
                Slot {
                    buffer: row.buffer,
                    element_size: row.element_size,
                    ..slot(SlotKind::Vector, row.offset, row.len)
                }
            }
            Attachment::List { .. } => {
                let first_strip = progress.phases.compute.strips.len();
                let mut first_row = 0;
                for edge in edges {
                    let strip = self.strip(edge, access, tile, progress);
                    let strips = &mut progress.phases.compute.strips;
                    strips.push(Strip { first_row, ..strip });
                    first_row += edge.rows;
                }
                slot(SlotKind::List, first_strip, edges.len())
            }
        }
    }

    fn strip<'s>(
        &mut self,
        edge: &'s Edge,
        access: Access,
        tile: TileId,
        progress: &mut SetInProgress<'s>,
    ) -> Strip {
        let strip = |buffer, offset, stride, element_size| Strip {
            offset,
            len: edge.len,
            stride,
            first_row: 0,
            rows: edge.rows,
            buffer,
            element_size,
        };
        let variable = match edge.placement {
            Placement::Empty => return strip(BufferId::NOWHERE, 0, 0, EMPTY_ELEMENT_SIZE),
            Placement::Strided { variable, .. } => variable,
            // All the pieces have one element size, so any of their variables will do.
            Placement::Scattered(ref pieces) => pieces[0].variable,
        };
        let element_size = self.element_size(variable);

        let is_local = self.is_local(edge, tile);
        if !is_local {
            self.charge_buffer(edge, access, element_size, tile, progress);
        }
        if let Placement::Strided { offset, stride, .. } = edge.placement
            && (is_local || !self.strict)
        {
            return strip(variable.buffer(), offset, stride, element_size);
        }

        let buffer = self.gather(edge, variable, access, progress);
        let stride = if edge.repeats_a_row() { 0 } else { edge.len };
        strip(buffer, 0, stride as isize, element_size)
    }

    /// Whether the modelled tile can use an edge where it lies.
    fn is_local(&self, edge: &Edge, tile: TileId) -> bool {
        let mut is_local = matches!(edge.placement, Placement::Strided { .. });
        if is_local {
            edge.for_each_piece(|variable, block| {
                is_local = self.tiles.is_local(variable, block, MEMORY, tile);
            });
        }
        is_local
    }

    /// Charges a tile for a buffer that holds an edge, and for filling and emptying it.
    fn charge_buffer<'s>(
        &mut self,
        edge: &'s Edge,
        access: Access,
        element_size: u8,
        tile: TileId,
        progress: &mut SetInProgress<'s>,
    ) {
        if access.writes() {
            progress.returned.push((edge, tile));
        } else if !progress.received.insert(edge) {
            return;
        }

        let distinct = edge.without_repeats();
        let bytes = distinct.rows * distinct.len * usize::from(element_size);
        self.model.tile(tile).buffer_bytes += bytes as u64;
        if access.reads() {
            distinct.for_each_piece(|variable, block| {
                self.model.fetch(variable, block, element_size, tile);
            });
        }
    }

    /// A staging buffer for an edge, with the moves that really fill and empty it.
    fn gather<'s>(
        &mut self,
        edge: &'s Edge,
        variable: VariableId,
        access: Access,
        progress: &mut SetInProgress<'s>,
    ) -> BufferId {
        let is_shareable = access == Access::Read && !self.strict;
        if is_shareable && let Some(&buffer) = progress.gathered.get(edge) {
            return buffer;
        }

        let distinct = edge.without_repeats();
        let size = self.element_size(variable);
        let buffer = self.stage(variable, distinct.rows * distinct.len);
        let Phases { before, after, .. } = &mut progress.phases;
        distinct.for_each_piece(|variable, block| {
            if access.reads() {
                before.push([buffer, variable.buffer()], block.clone(), size);
            }
            if access.writes() {
                let homeward = block.map(|at| [at[MEMORY], at[VIEW]]);
                after.push([variable.buffer(), buffer], homeward, size);
            }
        });

        if is_shareable {
            progress.gathered.insert(edge, buffer);
        }
        buffer
    }
}
