//! Compute sets, and adding vertices to them.
//!
//! A graph may have a million vertices, so a compute set keeps them in a few flat arrays. Each
//! vertex is reduced to edges and an estimate as it is added, and keeps no tensor.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use typed_index_collections::TiVec;

use super::Graph;
use crate::codelet::connect::{Connection, Connector, Wiring};
use crate::codelet::erased::{AnyCodelet, CodeletStates};
use crate::codelet::{Codelet, Workers};
use crate::dtype::DType;
use crate::error::{Error, Result};
use crate::ids::{CodeletId, ComputeSetId, GraphId, TileId};
use crate::limits::MAX_VERTEX_CYCLES;

/// Vertices that run in one step, as if at once. It converts into the [`Program`](crate::Program)
/// that executes it.
///
/// Many fields of one set may read an element. If one writes it, no other may touch it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ComputeSet {
    pub(crate) graph: GraphId,
    pub(crate) id: ComputeSetId,
}

/// The contents of a compute set.
#[derive(Default)]
pub(crate) struct VertexSet {
    pub(crate) name: String,
    pub(crate) layer: Option<Arc<str>>,
    pub(crate) multiply_adds: u64,
    /// What those would take on all of a chip's matrix units, at their peak rate.
    pub(crate) peak_cycles: u64,
    pub(crate) codelets: TiVec<CodeletId, Box<dyn AnyCodelet>>,
    pub(crate) vertices: Vec<Vertex>,
    pub(crate) wiring: Wiring,
}

pub(crate) struct Vertex {
    pub(crate) tile: TileId,
    pub(crate) codelet: CodeletId,
    /// Its position among the vertices of that codelet.
    pub(crate) state: u32,
    /// Its positions among the wiring's connections.
    connections: Range<u32>,
    /// The codelet's estimate, in worker cycles.
    pub(crate) cycles: u64,
    pub(crate) state_bytes: u64,
    pub(crate) takes_all_workers: bool,
}

impl VertexSet {
    pub(crate) fn connections_of(&self, vertex: &Vertex) -> &[Connection] {
        let Range { start, end } = vertex.connections;
        &self.wiring.connections[start as usize..end as usize]
    }

    fn refusal(&self, codelet: &str, tile: TileId, reason: &str) -> Error {
        let set = &self.name;
        let reason = format!("{codelet} in `{set}` on tile {tile} refuses its fields: {reason}");
        Error::argument("add_vertex", reason)
    }

    /// The parameters of this set's vertices of one codelet, which is added if it is new.
    fn states_of<C: Codelet>(&mut self) -> (CodeletId, &mut Vec<C::State>) {
        let is_wanted = |codelet: &dyn AnyCodelet| (codelet as &dyn Any).is::<CodeletStates<C>>();
        let found = self.codelets.position(|codelet| is_wanted(&**codelet));
        let id = found.unwrap_or_else(|| {
            let no_states = CodeletStates::<C>(Vec::new());
            self.codelets.push_and_get_key(Box::new(no_states))
        });

        let codelet: &mut dyn Any = &mut *self.codelets[id];
        let Some(CodeletStates(states)) = codelet.downcast_mut::<CodeletStates<C>>() else {
            unreachable!("the codelet was found by its type")
        };
        (id, states)
    }
}

impl Graph {
    /// An empty compute set.
    pub fn compute_set(&mut self, name: &str) -> ComputeSet {
        let set = VertexSet {
            name: self.path(name),
            layer: self.layer.clone(),
            ..VertexSet::default()
        };
        ComputeSet {
            graph: self.id,
            id: self.compute_sets.push_and_get_key(set),
        }
    }

    /// Notes that each execution of a compute set does so many more multiply-adds of a product, so
    /// that the profile can compare its time with the [peak rate](crate::Target::matrix_rate).
    ///
    /// # Errors
    /// If the compute set is another graph's.
    pub fn count_multiply_adds(
        &mut self,
        compute_set: ComputeSet,
        dtype: DType,
        count: u64,
    ) -> Result<()> {
        self.check_owner("count_multiply_adds", compute_set.graph, "compute set")?;
        let chip_rate = self.device.matrix_rate(dtype) * self.device.tiles_per_ipu as u64;

        let set = &mut self.compute_sets[compute_set.id];
        set.multiply_adds = set.multiply_adds.saturating_add(count);
        set.peak_cycles = set.peak_cycles.saturating_add(count.div_ceil(chip_rate));
        Ok(())
    }

    /// Adds a vertex on a tile. Its fields may lie anywhere: what is on other tiles comes and goes
    /// by exchange, and what is scattered is gathered.
    ///
    /// # Errors
    /// If there is no such tile, a scalar field is not one element, anything is from another
    /// graph, or the codelet's own [check](Codelet::check) refuses the fields.
    pub fn add_vertex<C: Codelet>(
        &mut self,
        compute_set: ComputeSet,
        tile: usize,
        vertex: C,
    ) -> Result<()> {
        self.check_owner("add_vertex", compute_set.graph, "compute set")?;
        let tile = self.device_tile("add_vertex", tile)?;
        let set = &mut self.compute_sets[compute_set.id];
        if let Err(reason) = C::check(vertex.sizes(), &self.device) {
            return Err(set.refusal(C::NAME, tile, &reason));
        }
        let cycles = C::cycles(vertex.sizes(), &self.device).min(MAX_VERTEX_CYCLES);

        let first_connection = set.wiring.connections.len() as u32;
        let mut connector = Connector {
            graph: self.id,
            wiring: &mut set.wiring,
            compute_set: &set.name,
            codelet: C::NAME,
            fields: C::FIELDS,
            field: 0,
            state_bytes: 0,
        };
        let parameters = vertex.connect(&mut connector)?;
        let state_bytes = connector.state_bytes;

        let (codelet, states) = set.states_of::<C>();
        let state = states.len() as u32;
        states.push(parameters);
        set.vertices.push(Vertex {
            tile,
            codelet,
            state,
            connections: first_connection..set.wiring.connections.len() as u32,
            cycles,
            state_bytes,
            takes_all_workers: C::WORKERS != Workers::One,
        });
        Ok(())
    }
}
