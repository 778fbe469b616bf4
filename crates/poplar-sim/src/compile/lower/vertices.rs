//! Lowers a compute set: its races to errors, its fields to slots, and its edges to exchange and moves.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Lowering;
use crate::compile::{cycles, layout, schedule};
use crate::executable::{Access, Call, CallDetail, Compute, Moves, NOWHERE, Slot, SlotKind, Strip};
use crate::graph::{Connection, Edge, Link, Placement, VertexSet};
use crate::profile::StepKind;
use crate::strided::overlap::Claims;
use crate::tensor::view::{MEMORY, VIEW};
use crate::{CompileError, Result};

/// The parts of a step, as its vertices are lowered tile by tile.
#[derive(Default)]
struct Parts<'a> {
    before: Moves,
    compute: Compute,
    after: Moves,
    /// The buffers of scattered inputs. The engine gathers each once, for all tiles.
    gathered: FxHashMap<&'a Edge, u32>,
    /// The inputs that the current tile has a copy of. Its vertices share them.
    received: FxHashSet<&'a Edge>,
    /// The outputs that go home in a second exchange, and the tiles that make them.
    returned: Vec<(&'a Edge, u32)>,
}

impl Lowering<'_> {
    pub(crate) fn compute_set(&mut self, set: VertexSet) -> Result<usize> {
        self.check(&set)?;
        let mut order: Vec<u32> = (0..set.vertices.len() as u32).collect();
        order.sort_by_key(|&index| {
            (
                set.vertices[index as usize].tile,
                set.vertices[index as usize].kernel,
            )
        });

        let mut parts = Parts::default();
        for on_tile in
            order.chunk_by(|&a, &b| set.vertices[a as usize].tile == set.vertices[b as usize].tile)
        {
            self.tile(&set, on_tile, &mut parts);
        }
        self.model.end_exchange();
        let Parts {
            before,
            mut compute,
            after,
            returned,
            ..
        } = parts;
        for (edge, tile) in returned {
            edge.for_each_piece(|variable, block| {
                self.model
                    .store(variable, block, MEMORY, self.element_size(variable), tile)
            });
        }
        self.model.end_exchange();

        let (target, details) = (&self.graph.device, &compute.details);
        cycles::for_each_tile(
            target,
            details,
            |call| details[call].cycles,
            |tile, cycles| self.model.vertices(tile, cycles),
        );
        let workers = |call: &CallDetail| {
            if call.takes_all_workers {
                target.workers as u64
            } else {
                1
            }
        };
        compute.schedule = schedule::chunk(
            details
                .iter()
                .map(|call| schedule::vertex_nanoseconds(call.cycles * workers(call))),
        );
        compute.kernels = set.kernels;
        Ok(self.finish(&set.name, StepKind::Compute, before, compute, after))
    }

    fn check(&mut self, set: &VertexSet) -> Result<()> {
        let (mut claims, mut checked) = (Claims::new(), Ok(()));
        for (vertex, index) in set.vertices.iter().zip(0u32..) {
            for connection in set.connections_of(vertex) {
                for edge in &set.edges[connection.edges()] {
                    edge.for_each_piece(|variable, block| {
                        claims.add(
                            variable,
                            block,
                            MEMORY,
                            connection.access.writes(),
                            (index, connection.field),
                        );
                        if checked.is_ok() {
                            checked = self
                                .touch(&set.name, variable, block.len(), connection.access)
                                .map(drop);
                        }
                    });
                }
            }
        }
        checked?;
        let Some(conflict) = claims.conflict() else {
            return Ok(());
        };
        let describe = |(index, field): (u32, u8)| {
            let vertex = &set.vertices[index as usize];
            let kernel = &set.kernels[vertex.kernel as usize];
            format!(
                "`{}` of vertex {index} ({} on tile {})",
                kernel.field(field.into()),
                kernel.name(),
                vertex.tile
            )
        };
        let (step, variable) = (
            set.name.clone(),
            self.graph.variables[conflict.space as usize].name.clone(),
        );
        let (element, writer, other) = (
            conflict.element,
            describe(conflict.writer),
            describe(conflict.other),
        );
        Err(match conflict.other_writes {
            true => CompileError::WriteRace {
                step,
                variable,
                element,
                first: writer,
                second: other,
            },
            false => CompileError::ReadWriteRace {
                step,
                variable,
                element,
                writer,
                reader: other,
            },
        }
        .into())
    }

    fn tile<'s>(&mut self, set: &'s VertexSet, vertices: &[u32], parts: &mut Parts<'s>) {
        let tile = set.vertices[vertices[0] as usize].tile;
        let (mut all_scratch, mut scratch_at_once) = (0u64, 0u64);
        parts.received.clear();
        for &index in vertices {
            let vertex = &set.vertices[index as usize];
            let (first_slot, mut scratch_bytes) = (parts.compute.slots.len() as u32, 0);
            for connection in set.connections_of(vertex) {
                let slot = self.slot(set, connection, tile, &mut scratch_bytes, parts);
                parts.compute.slots.push(slot);
            }
            let (slots, takes_all_workers) = (
                first_slot..parts.compute.slots.len() as u32,
                vertex.takes_all_workers,
            );
            parts.compute.calls.push(Call {
                kernel: vertex.kernel,
                state: vertex.state,
                slots,
            });
            parts.compute.details.push(CallDetail {
                vertex: index,
                tile,
                cycles: vertex.cycles,
                takes_all_workers,
            });
            self.model.tile(tile).state_bytes += vertex.state_bytes;
            self.scratch_bytes = self.scratch_bytes.max(scratch_bytes);
            let sharers = if takes_all_workers {
                1
            } else {
                self.graph.device.workers as u64
            };
            all_scratch = all_scratch.saturating_add(scratch_bytes as u64);
            scratch_at_once = scratch_at_once.max(scratch_bytes as u64 * sharers);
        }
        self.model.tile(tile).scratch_bytes += all_scratch.min(scratch_at_once);
    }

    fn slot<'s>(
        &mut self,
        set: &'s VertexSet,
        connection: &Connection,
        tile: u32,
        scratch_bytes: &mut usize,
        parts: &mut Parts<'s>,
    ) -> Slot {
        let &Connection {
            field,
            access,
            dtype,
            ..
        } = connection;
        let element_size = dtype.map_or(1, |dtype| dtype.size() as u8);
        let blank = Slot {
            offset: 0,
            len: 0,
            buffer: NOWHERE,
            kind: SlotKind::Vector,
            access,
            element_size,
            field,
        };
        match connection.link {
            Link::Scratch { len } => {
                let start = layout::allocate(scratch_bytes, len * usize::from(element_size));
                Slot {
                    offset: start / usize::from(element_size),
                    len,
                    kind: SlotKind::Scratch,
                    ..blank
                }
            }
            Link::Vector { edge } => {
                let Strip {
                    offset,
                    len,
                    buffer,
                    element_size,
                    ..
                } = self.strip(&set.edges[edge as usize], access, tile, parts);
                Slot {
                    offset,
                    len,
                    buffer,
                    element_size,
                    ..blank
                }
            }
            Link::List { .. } => {
                let (offset, mut first_row) = (parts.compute.strips.len(), 0);
                for edge in &set.edges[connection.edges()] {
                    let strip = self.strip(edge, access, tile, parts);
                    parts.compute.strips.push(Strip { first_row, ..strip });
                    first_row += edge.rows;
                }
                Slot {
                    offset,
                    len: connection.edges().len(),
                    kind: SlotKind::List,
                    ..blank
                }
            }
        }
    }

    /// Decides where the kernel finds an edge, and charges the tile for getting it there.
    fn strip<'s>(
        &mut self,
        edge: &'s Edge,
        access: Access,
        tile: u32,
        parts: &mut Parts<'s>,
    ) -> Strip {
        let &Edge { rows, len, .. } = edge;
        let packed = Strip {
            offset: 0,
            len,
            stride: len as isize,
            first_row: 0,
            rows,
            buffer: NOWHERE,
            element_size: 8,
        };
        let (variable, in_place) = match edge.placement {
            Placement::Empty => return packed,
            Placement::Strided {
                variable,
                offset,
                stride,
            } => (variable, Some((offset, stride))),
            Placement::Scattered(ref pieces) => (pieces[0].variable, None),
        };
        let element_size = self.element_size(variable);
        let repeats_a_row = matches!(in_place, Some((_, 0)));
        let distinct = &Edge {
            rows: if repeats_a_row { 1 } else { rows },
            ..edge.clone()
        };

        let mut local = in_place.is_some();
        edge.for_each_piece(|variable, block| {
            local = local && self.tiles.is_local(variable, block, MEMORY, tile)
        });
        if !local && (access.writes() || parts.received.insert(edge)) {
            self.model.tile(tile).buffer_bytes +=
                (distinct.rows * len * usize::from(element_size)) as u64;
            if access.reads() {
                distinct.for_each_piece(|variable, block| {
                    self.model
                        .fetch(variable, block, MEMORY, element_size, tile)
                });
            }
            parts
                .returned
                .extend(access.writes().then_some((edge, tile)));
        }

        // No other vertex writes what this one touches, so nobody can tell that the data did not move.
        if let Some((offset, stride)) = in_place.filter(|_| local || !self.strict) {
            return Strip {
                offset,
                stride,
                buffer: variable,
                element_size,
                ..packed
            };
        }
        let shareable = access == Access::Read && !self.strict;
        let buffer = parts
            .gathered
            .get(edge)
            .copied()
            .filter(|_| shareable)
            .unwrap_or_else(|| {
                let buffer = self.stage(variable, distinct.rows * len);
                distinct.for_each_piece(|variable, block| {
                    if access.reads() {
                        parts
                            .before
                            .push([buffer, variable], block.clone(), element_size);
                    }
                    if access.writes() {
                        parts.after.push(
                            [variable, buffer],
                            block.map(|at| [at[MEMORY], at[VIEW]]),
                            element_size,
                        );
                    }
                });
                parts.gathered.extend(shareable.then_some((edge, buffer)));
                buffer
            });
        Strip {
            stride: if repeats_a_row { 0 } else { packed.stride },
            buffer,
            element_size,
            ..packed
        }
    }
}
