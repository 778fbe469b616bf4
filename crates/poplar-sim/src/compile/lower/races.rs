//! Checks that a compute set can run: its variables are mapped, it writes no constant, and no
//! element that one field writes is touched by another.
//!
//! That last rule is what lets vertices run in any order, and read remote data where it lies.

use super::Lowering;
use crate::error::{CompileError, ElementName, Result};
use crate::graph::VertexSet;
use crate::strided::overlap::{Claims, Conflict};
use crate::tensor::view::MEMORY;

/// One field of one vertex, by their positions.
#[derive(Clone, Copy)]
struct FieldOwner {
    vertex: u32,
    field: u8,
}

impl Lowering<'_> {
    /// Also notes each variable that the compute set uses.
    pub(super) fn check_compute_set(&mut self, set: &VertexSet) -> Result<()> {
        let mut outcome = Ok(());
        for connection in set
            .vertices
            .iter()
            .flat_map(|vertex| set.connections_of(vertex))
        {
            for edge in set.wiring.edges_of(connection) {
                edge.for_each_piece(|variable, block| {
                    if outcome.is_ok() {
                        let touched =
                            self.touch(&set.name, variable, block.len(), connection.access);
                        outcome = touched.map(drop);
                    }
                });
            }
        }
        outcome?;

        // Most compute sets read no variable that they write, and then no read can race.
        let mut variables = self.touched.values();
        let reads_matter = variables.any(|touched| touched.is_read && touched.elements_written > 0);
        let mut claims = Claims::new();
        for (vertex, position) in set.vertices.iter().zip(0..) {
            for connection in set.connections_of(vertex) {
                let writes = connection.access.writes();
                if !writes && !reads_matter {
                    continue;
                }

                let owner = FieldOwner {
                    vertex: position,
                    field: connection.field,
                };
                for edge in set.wiring.edges_of(connection) {
                    edge.for_each_piece(|variable, block| {
                        claims.add(variable, block, MEMORY, writes, owner);
                    });
                }
            }
        }

        match claims.conflict() {
            Some(conflict) => Err(self.race(set, conflict).into()),
            None => Ok(()),
        }
    }

    fn race(&self, set: &VertexSet, conflict: Conflict<FieldOwner>) -> CompileError {
        let step = set.name.clone();
        let variable = &self.graph.variables[conflict.variable];
        let element = ElementName::new(&variable.name, &variable.shape, conflict.element);
        let writer = describe(set, conflict.writer);
        let other = describe(set, conflict.other);

        if conflict.other_writes {
            CompileError::WriteRace {
                step,
                element,
                first: writer,
                second: other,
            }
        } else {
            CompileError::ReadWriteRace {
                step,
                element,
                writer,
                reader: other,
            }
        }
    }
}

fn describe(set: &VertexSet, owner: FieldOwner) -> String {
    let vertex = &set.vertices[owner.vertex as usize];
    let codelet = &set.codelets[vertex.codelet];
    format!(
        "`{}` of vertex {} ({} on tile {})",
        codelet.field(owner.field),
        owner.vertex,
        codelet.name(),
        vertex.tile
    )
}
