//! Finds the variables whose writers were left out of the programs, to explain undefined reads.

use rustc_hash::FxHashMap;
use typed_index_collections::TiSlice;

use crate::error::UnusedWriter;
use crate::executable::{Buffer, Superstep};
use crate::graph::{Graph, VertexSet};
use crate::ids::{BufferId, ComputeSetId, StepId, VariableId};

pub(in crate::compile) type UnusedWriters = FxHashMap<VariableId, UnusedWriter>;

/// `left_over` has the compute sets after lowering, which empties those that are executed.
pub(in crate::compile) fn unused_writers(
    graph: &Graph,
    left_over: &TiSlice<ComputeSetId, VertexSet>,
    steps: &TiSlice<StepId, Superstep>,
    buffers: &TiSlice<BufferId, Buffer>,
) -> UnusedWriters {
    let mut writers = UnusedWriters::default();
    for set in left_over {
        let connections = set.vertices.iter().flat_map(|one| set.connections_of(one));
        let written = connections.filter(|connection| connection.access.writes());
        for edge in written.flat_map(|connection| set.wiring.edges_of(connection)) {
            edge.for_each_piece(|variable, _| {
                writers.entry(variable).or_insert_with(|| UnusedWriter {
                    compute_set: set.name.clone(),
                    variable: graph.variables[variable].name.clone(),
                });
            });
        }
    }
    if writers.is_empty() {
        return writers;
    }

    // Moves carry undefined elements on to other variables.
    for step in steps {
        for copy in step.before.list.iter().chain(&step.after.list) {
            if let [Some(to), Some(from)] = copy.buffers.map(|buffer| buffers.get(buffer))
                && !writers.contains_key(&to.variable)
                && let Some(writer) = writers.get(&from.variable)
            {
                writers.insert(to.variable, writer.clone());
            }
        }
    }
    writers
}
