//! The graph under construction: variables, their tiles, vertices, and the host's ways in and out.

mod edge;
mod host;
mod placement;
mod scope;
mod variables;
mod vertices;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use self::edge::{Edge, Placement};
pub(crate) use self::host::{Handle, Port, PortKind};
pub use self::host::{HostRead, HostWrite, InputStream, OutputStream};
pub use self::scope::Scope;
use self::scope::Window;
pub use self::variables::CloneOrder;
pub(crate) use self::variables::Variable;
pub use self::vertices::{ComputeSet, Connector};
pub(crate) use self::vertices::{Connection, Link, MAX_VERTEX_CYCLES, VertexSet};
use crate::{Engine, Function, Options, Program, Result, Target, require};

/// Tells graphs apart, so that one never takes another's tensors or handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GraphId(u64);

/// Variables, vertices and their placement on one [`Target`]. The [crate's example](crate) builds one.
///
/// Names need not be unique and never affect results. Errors and profiles show them after the names of
/// the enclosing [scopes](Self::scope), as in `ctc/frame/rank`.
pub struct Graph {
    pub(crate) id: GraphId,
    pub(crate) device: Target,
    pub(crate) variables: Vec<Variable>,
    pub(crate) compute_sets: Vec<VertexSet>,
    pub(crate) ports: Vec<Port>,
    prefix: String,
    window: Option<Arc<Window>>,
}

impl Graph {
    /// An empty graph.
    pub fn new(target: Target) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: GraphId(NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            device: target,
            variables: Vec::new(),
            compute_sets: Vec::new(),
            ports: Vec::new(),
            prefix: String::new(),
            window: None,
        }
    }

    /// The machine to plan for. Inside [`on_tiles`](Self::on_tiles), it has only those tiles.
    pub fn target(&self) -> &Target {
        self.window
            .as_ref()
            .map_or(&self.device, |window| &window.target)
    }

    /// Makes a body that several [calls](Program::call) share.
    pub fn function(&mut self, body: impl Into<Program>) -> Function {
        Function {
            graph: self.id,
            body: body.into(),
        }
    }

    /// Checks the graph, lowers a program for it, and loads both into a new engine.
    ///
    /// # Errors
    /// A [`CompileError`](crate::CompileError) if the graph is incomplete, has a race or does not fit;
    /// an argument error if a step of the program is malformed.
    pub fn compile(self, program: impl Into<Program>) -> Result<Engine> {
        self.compile_with([program], &Options::default())
    }

    /// [`compile`](Self::compile), with options, and with several programs that share the variables.
    /// [`Io::program`](crate::Io::program) picks the one to run.
    ///
    /// # Errors
    /// As [`compile`](Self::compile).
    pub fn compile_with(
        self,
        programs: impl IntoIterator<Item = impl Into<Program>>,
        options: &Options,
    ) -> Result<Engine> {
        let programs: Vec<Program> = programs.into_iter().map(Into::into).collect();
        Engine::new(
            Arc::new(crate::compile::compile(self, &programs, options.strict)?),
            options.clone(),
        )
    }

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
