//! Lowers a compute set, tile by tile: its vertices to calls, and their fields to slots.
//!
//! In the model, a compute set is an exchange that brings remote inputs, then the vertices, then a
//! second exchange that takes remote outputs home.

use super::Lowering;
use super::fields::SetInProgress;
use crate::codelet::call::Call;
use crate::compile::schedule;
use crate::error::Result;
use crate::executable::{CallDetail, Compute, workers};
use crate::graph::{Vertex, VertexSet};
use crate::ids::StepId;
use crate::profile::StepKind;

impl Lowering<'_> {
    pub(in crate::compile) fn compute_set(&mut self, set: VertexSet) -> Result<StepId> {
        self.check_compute_set(&set)?;

        // Neighbouring calls of one codelet will share a dispatch.
        let vertex_at = |&position: &u32| &set.vertices[position as usize];
        let mut order: Vec<u32> = (0..set.vertices.len() as u32).collect();
        order.sort_by_key(|position| (vertex_at(position).tile, vertex_at(position).codelet));

        // The tables last as long as the executable, so they are given no spare room.
        let mut progress = SetInProgress::default();
        let tables = &mut progress.phases.compute;
        tables.calls.reserve_exact(set.vertices.len());
        tables.details.reserve_exact(set.vertices.len());
        tables.slots.reserve_exact(set.wiring.connections.len());
        tables.strips.reserve_exact(set.wiring.list_edges());

        for on_tile in order.chunk_by(|a, b| vertex_at(a).tile == vertex_at(b).tile) {
            self.tile(&set, on_tile, &mut progress);
        }
        self.model.end_exchange();

        for (edge, tile) in progress.returned {
            edge.for_each_piece(|variable, block| {
                let size = self.element_size(variable);
                self.model.store(variable, block, size, tile);
            });
        }
        self.model.end_exchange();

        let mut phases = progress.phases;
        self.time_calls(&mut phases.compute);
        phases.compute.codelets = set.codelets;
        let id = self.finish(&set.name, StepKind::Compute, phases);

        let step = &mut self.steps[id];
        step.layer = set.layer;
        step.cost.multiply_adds = set.multiply_adds;
        step.cost.peak_cycles = set.peak_cycles;
        Ok(id)
    }

    /// Lowers the vertices at these positions, which are all that one tile has.
    fn tile<'s>(
        &mut self,
        set: &'s VertexSet,
        positions: &[u32],
        progress: &mut SetInProgress<'s>,
    ) {
        let tile = set.vertices[positions[0] as usize].tile;
        progress.received.clear();

        let mut state_bytes = 0;
        let mut all_scratch = 0u64;
        let mut most_at_once = 0;
        for &position in positions {
            let vertex = &set.vertices[position as usize];
            let scratch_bytes = self.vertex(set, vertex, position, progress);
            self.scratch_bytes = self.scratch_bytes.max(scratch_bytes);

            // Only the vertices that run at once need scratch: one for each worker, at most.
            let at_once = match vertex.takes_all_workers {
                true => 1,
                false => self.graph.device.workers as u64,
            };
            state_bytes += vertex.state_bytes;
            all_scratch = all_scratch.saturating_add(scratch_bytes as u64);
            most_at_once = most_at_once.max(scratch_bytes as u64 * at_once);
        }

        let cost = self.model.tile(tile);
        cost.state_bytes = state_bytes;
        cost.scratch_bytes = all_scratch.min(most_at_once);
    }

    /// Adds the call of one vertex, and returns the bytes of its scratch.
    fn vertex<'s>(
        &mut self,
        set: &'s VertexSet,
        vertex: &Vertex,
        position: u32,
        progress: &mut SetInProgress<'s>,
    ) -> usize {
        let first_slot = progress.phases.compute.slots.len() as u32;
        let mut scratch_bytes = 0;
        for connection in set.connections_of(vertex) {
            let edges = set.wiring.edges_of(connection);
            let slot = self.slot(connection, edges, vertex.tile, &mut scratch_bytes, progress);
            progress.phases.compute.slots.push(slot);
        }

        let compute = &mut progress.phases.compute;
        compute.calls.push(Call {
            codelet: vertex.codelet,
            state: vertex.state,
            slots: first_slot..compute.slots.len() as u32,
        });
        compute.details.push(CallDetail {
            vertex: position,
            tile: vertex.tile,
            cycles: vertex.cycles,
            takes_all_workers: vertex.takes_all_workers,
        });
        scratch_bytes
    }

    /// Uses the vertices' estimates twice: to charge the tiles, and to share out the host's work.
    fn time_calls(&mut self, compute: &mut Compute) {
        let target = &self.graph.device;
        let calls = &compute.details;
        let charge = |tile, cycles| self.model.vertices(tile, cycles);
        workers::for_each_tile(target, calls, |call| calls[call].cycles, charge);

        let nanoseconds = |call: &CallDetail| {
            let workers = match call.takes_all_workers {
                true => target.workers as u64,
                false => 1,
            };
            schedule::vertex_nanoseconds(call.cycles * workers)
        };
        compute.schedule = schedule::chunk(calls.iter().map(nanoseconds));
    }
}
