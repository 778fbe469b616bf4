//! Compute sets, and adding vertices to them.

use std::any::Any;
use std::ops::Range;

use super::{Edge, Graph, GraphId};
use crate::codelet::Workers;
use crate::engine::kernel::{Kernel, Vertices};
use crate::executable::Access;
use crate::limits::MAX_ELEMENTS;
use crate::{Codelet, DType, Element, Error, Result, Tensor, TensorList, Type, require};

/// No estimate counts for more, so that sums over tiles and steps stay within 64 bits.
pub(crate) const MAX_VERTEX_CYCLES: u64 = 1 << 40;

/// Vertices that run in one step, as if at once. It converts into the [`Program`](crate::Program) that
/// executes it.
///
/// Many fields of one set may read an element. If one writes it, no other may touch it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ComputeSet {
    pub(crate) graph: GraphId,
    pub(crate) index: usize,
}

/// The contents of a compute set, in flat arrays.
#[derive(Default)]
pub(crate) struct VertexSet {
    pub(crate) name: String,
    /// One for each codelet in use.
    pub(crate) kernels: Vec<Box<dyn Kernel>>,
    pub(crate) vertices: Vec<Vertex>,
    pub(crate) connections: Vec<Connection>,
    pub(crate) edges: Vec<Edge>,
}

pub(crate) struct Vertex {
    pub(crate) tile: u32,
    pub(crate) kernel: u32,
    /// Its place among the vertices of that kernel.
    pub(crate) state: u32,
    pub(crate) connections: Range<u32>,
    pub(crate) cycles: u64,
    pub(crate) state_bytes: u64,
    pub(crate) takes_all_workers: bool,
}

/// A field that refers to memory.
pub(crate) struct Connection {
    pub(crate) field: u8,
    pub(crate) access: Access,
    /// The type that the kernel will ask for, unless it asks for bytes.
    pub(crate) dtype: Option<DType>,
    pub(crate) link: Link,
}

pub(crate) enum Link {
    Vector { edge: u32 },
    List { edges: Range<u32> },
    Scratch { len: usize },
}

impl VertexSet {
    pub(crate) fn connections_of(&self, vertex: &Vertex) -> &[Connection] {
        &self.connections[vertex.connections.start as usize..vertex.connections.end as usize]
    }
}

impl Connection {
    pub(crate) fn edges(&self) -> Range<usize> {
        match self.link {
            Link::Vector { edge } => edge as usize..edge as usize + 1,
            Link::List { ref edges } => edges.start as usize..edges.end as usize,
            Link::Scratch { .. } => 0..0,
        }
    }
}

impl Graph {
    /// An empty compute set.
    pub fn compute_set(&mut self, name: &str) -> ComputeSet {
        self.compute_sets.push(VertexSet {
            name: self.path(name),
            ..VertexSet::default()
        });
        ComputeSet {
            graph: self.id,
            index: self.compute_sets.len() - 1,
        }
    }

    /// Adds a vertex on a tile. Its fields may lie anywhere: what is on other tiles comes and goes by
    /// exchange, and what is scattered is gathered.
    ///
    /// # Errors
    /// If there is no such tile, a scalar field is not one element, or anything is from another graph.
    pub fn add_vertex<C: Codelet>(
        &mut self,
        compute_set: ComputeSet,
        tile: usize,
        vertex: C,
    ) -> Result<()> {
        self.check_owner("add_vertex", compute_set.graph, "compute set")?;
        let tile = self.device_tile("add_vertex", tile)?;
        let cycles = C::cycles(vertex.sizes(), &self.device).min(MAX_VERTEX_CYCLES);
        let set = &mut self.compute_sets[compute_set.index];
        let first = set.connections.len() as u32;

        let mut connector = Connector {
            graph: self.id,
            set,
            codelet: C::NAME,
            fields: C::FIELDS,
            field: 0,
            state_bytes: 0,
        };
        let state = vertex.connect(&mut connector)?;
        let state_bytes = connector.state_bytes;

        let is_this_codelet = |kernel: &dyn Kernel| (kernel as &dyn Any).is::<Vertices<C>>();
        let kernel = set
            .kernels
            .iter()
            .position(|kernel| is_this_codelet(&**kernel))
            .unwrap_or_else(|| {
                set.kernels.push(Box::new(Vertices::<C>(Vec::new())));
                set.kernels.len() - 1
            });
        let Some(Vertices(states)) =
            (&mut *set.kernels[kernel] as &mut dyn Any).downcast_mut::<Vertices<C>>()
        else {
            unreachable!("the kernel was found by its type")
        };
        set.vertices.push(Vertex {
            tile,
            kernel: kernel as u32,
            state: states.len() as u32,
            connections: first..set.connections.len() as u32,
            cycles,
            state_bytes,
            takes_all_workers: C::WORKERS != Workers::One,
        });
        states.push(state);
        Ok(())
    }
}

/// Records the fields of a vertex, in order, as it is added.
pub struct Connector<'a> {
    graph: GraphId,
    set: &'a mut VertexSet,
    codelet: &'static str,
    fields: &'static [&'static str],
    field: u8,
    state_bytes: u64,
}

/// A pointer or a count in a vertex's state.
const WORD_BYTES: u64 = 4;

impl Connector<'_> {
    pub(crate) fn scalar<T: Type>(&mut self, tensor: &Tensor<T>, access: Access) -> Result<()> {
        if tensor.len() != 1 {
            return Err(self.error(format_args!("takes one element, not {tensor:?}")));
        }
        let edge = self.push_edges(tensor, 1)?.start;
        self.push(access, T::FIXED, Link::Vector { edge }, 1);
        Ok(())
    }

    pub(crate) fn vector<T: Type>(&mut self, tensor: &Tensor<T>, access: Access) -> Result<()> {
        let edge = self.push_edges(tensor, 1)?.start;
        self.push(access, T::FIXED, Link::Vector { edge }, 2);
        Ok(())
    }

    pub(crate) fn list<T: Type>(&mut self, list: &TensorList<T>, access: Access) -> Result<()> {
        let mut edges = self.set.edges.len() as u32..self.set.edges.len() as u32;
        for (tensor, rows) in &list.groups {
            edges.end = self.push_edges(tensor, *rows)?.end;
        }
        // Each stretch of rows is a pointer, a length, and a packed count and stride.
        let words = 2 + 3 * edges.len() as u64;
        self.push(access, T::FIXED, Link::List { edges }, words);
        Ok(())
    }

    pub(crate) fn scratch<T: Element>(&mut self, &len: &usize) -> Result<()> {
        require!(
            len <= MAX_ELEMENTS,
            self.codelet,
            "needs {len} elements of memory, past the limit of {MAX_ELEMENTS}"
        );
        self.push(Access::Write, T::FIXED, Link::Scratch { len }, 2);
        Ok(())
    }

    pub(crate) fn parameter(&mut self, bytes: usize) {
        self.state_bytes += (bytes as u64).next_multiple_of(WORD_BYTES);
        self.field = self.field.saturating_add(1);
    }

    fn push_edges<T: Type>(&mut self, tensor: &Tensor<T>, rows: usize) -> Result<Range<u32>> {
        if tensor.raw.graph != self.graph {
            return Err(self.error(format_args!("is a tensor of another graph")));
        }
        let first = self.set.edges.len() as u32;
        Edge::push_all(tensor.view(), rows, &mut self.set.edges);
        Ok(first..self.set.edges.len() as u32)
    }

    fn push(&mut self, access: Access, dtype: Option<DType>, link: Link, words: u64) {
        self.set.connections.push(Connection {
            field: self.field,
            access,
            dtype,
            link,
        });
        self.parameter((words * WORD_BYTES) as usize);
    }

    fn error(&self, reason: std::fmt::Arguments<'_>) -> Error {
        let field = self.fields.get(usize::from(self.field)).unwrap_or(&"?");
        Error::argument(
            "add_vertex",
            format!(
                "field `{field}` of {} in `{}` {reason}",
                self.codelet, self.set.name
            ),
        )
    }
}
