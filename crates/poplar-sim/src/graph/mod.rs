//! The graph under construction: variables, their tiles, vertices, and the host's ways in and out.
//!
//! A graph only records what it is told, and checks each call's own arguments. Whatever needs the
//! whole picture, such as a race or a full tile, is left to the compiler, of which it knows
//! nothing.

mod blocks;
mod host;
mod initial;
mod placement;
mod scope;
mod tile_runs;
mod variables;
mod vertices;

use std::sync::Arc;

use typed_index_collections::TiVec;

pub(crate) use self::host::{Handle, Port, PortKind};
pub use self::host::{HostRead, HostWrite, InputStream, OutputStream};
pub(crate) use self::initial::InitialValue;
pub use self::scope::Scope;
use self::scope::Window;
pub use self::variables::CloneOrder;
pub(crate) use self::variables::DeclaredVariable;
pub use self::vertices::ComputeSet;
pub(crate) use self::vertices::{Vertex, VertexSet};
use crate::error::{Result, require};
use crate::ids::{ComputeSetId, GraphId, PortId, VariableId};
use crate::target::Target;

/// Variables, vertices and their placement on one [`Target`]. The [crate's example](crate) builds
/// one.
///
/// Names need not be unique and never affect results. Errors and profiles show them after the names
/// of the enclosing [scopes](Self::scope), as in `ctc/frame/rank`.
pub struct Graph {
    pub(crate) id: GraphId,
    /// The whole target, even while a virtual graph shows only some of it.
    pub(crate) device: Target,
    pub(crate) variables: TiVec<VariableId, DeclaredVariable>,
    pub(crate) compute_sets: TiVec<ComputeSetId, VertexSet>,
    pub(crate) ports: TiVec<PortId, Port>,
    /// The names of the open scopes, each followed by `/`.
    prefix: String,
    /// The name of the innermost layer, if one is open.
    layer: Option<Arc<str>>,
    /// The tiles of the innermost virtual graph, if one is open.
    window: Option<Arc<Window>>,
}

impl Graph {
    /// An empty graph.
    pub fn new(target: Target) -> Self {
        Self {
            id: GraphId::unique(),
            device: target,
            variables: TiVec::new(),
            compute_sets: TiVec::new(),
            ports: TiVec::new(),
            prefix: String::new(),
            layer: None,
            window: None,
        }
    }

    /// The machine to plan for. Inside [`on_tiles`](Self::on_tiles), it has only those tiles.
    pub fn target(&self) -> &Target {
        self.window
            .as_ref()
            .map_or(&self.device, |window| &window.target)
    }

    /// Checks that a tensor or handle, which `what` describes, came from this graph.
    pub(crate) fn check_owner(
        &self,
        operation: &'static str,
        owner: GraphId,
        what: &str,
    ) -> Result<()> {
        require!(
            owner == self.id,
            operation,
            "the {what} belongs to another graph"
        );
        Ok(())
    }

    /// A name with those of the open scopes before it.
    fn path(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}

impl std::fmt::Debug for Graph {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Graph")
            .field("target", &self.device.name)
            .field("variables", &self.variables.len())
            .field("compute_sets", &self.compute_sets.len())
            .finish_non_exhaustive()
    }
}
