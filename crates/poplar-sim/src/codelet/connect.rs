//! Records what the fields of a vertex are connected to, as it is added to a graph.
//!
//! The code that [`codelet!`](crate::codelet!) writes hands each field to a [`Connector`], in the
//! order of declaration. The binder later hands the kernel its fields in that same order.

use std::fmt;
use std::ops::Range;

use super::call::Access;
use super::edge::Edge;
use crate::dtype::{DType, Element, Type};
use crate::error::{Error, Result, require};
use crate::ids::GraphId;
use crate::limits::MAX_ELEMENTS;
use crate::tensor::{Tensor, TensorList};

/// The bytes of a pointer or a count in a vertex's state. A tile's addresses have 32 bits.
pub(super) const WORD_BYTES: u64 = 4;
/// A scalar field is a pointer.
const SCALAR_WORDS: u64 = 1;
/// A vector, scratch or list field is a pointer and a length.
const VECTOR_WORDS: u64 = 2;
/// Each edge of a list adds a pointer, a length, and a packed count and stride.
const LIST_EDGE_WORDS: u64 = 3;

/// The fields of all the vertices of one compute set, in flat arrays.
#[derive(Default)]
pub(crate) struct Wiring {
    pub(crate) connections: Vec<Connection>,
    pub(crate) edges: Vec<Edge>,
}

/// A field that refers to memory.
pub(crate) struct Connection {
    /// Its position among the codelet's fields.
    pub(crate) field: u8,
    pub(crate) access: Access,
    /// The type that the kernel will ask for, unless it asks for bytes.
    pub(crate) dtype: Option<DType>,
    pub(crate) to: Attachment,
}

/// What a field is connected to. Edges are positions in [`Wiring::edges`].
pub(crate) enum Attachment {
    Vector { edge: u32 },
    List { edges: Range<u32> },
    Scratch { len: usize },
}

impl Wiring {
    /// How many of the edges belong to list fields.
    pub(crate) fn list_edges(&self) -> usize {
        let in_a_list = |connection: &Connection| match &connection.to {
            Attachment::List { edges } => edges.len(),
            Attachment::Vector { .. } | Attachment::Scratch { .. } => 0,
        };
        self.connections.iter().map(in_a_list).sum()
    }

    pub(crate) fn edges_of(&self, connection: &Connection) -> &[Edge] {
        match connection.to {
            Attachment::Vector { edge } => std::slice::from_ref(&self.edges[edge as usize]),
            Attachment::List { ref edges } => &self.edges[edges.start as usize..edges.end as usize],
            Attachment::Scratch { .. } => &[],
        }
    }
}

/// Records the fields of a vertex, in order, as it is added.
pub struct Connector<'a> {
    pub(crate) graph: GraphId,
    pub(crate) wiring: &'a mut Wiring,
    /// The names that errors give.
    pub(crate) compute_set: &'a str,
    pub(crate) codelet: &'static str,
    pub(crate) fields: &'static [&'static str],
    /// The position of the next field.
    pub(crate) field: u8,
    /// What the fields so far take of the tile's memory.
    pub(crate) state_bytes: u64,
}

impl Connector<'_> {
    pub(super) fn scalar<T: Type>(&mut self, tensor: &Tensor<T>, access: Access) -> Result<()> {
        if tensor.len() != 1 {
            return Err(self.error(format_args!("takes one element, not {tensor:?}")));
        }
        let edge = self.push_edges(tensor, 1)?.start;
        self.push(access, T::FIXED, Attachment::Vector { edge }, SCALAR_WORDS);
        Ok(())
    }

    pub(super) fn vector<T: Type>(&mut self, tensor: &Tensor<T>, access: Access) -> Result<()> {
        let edge = self.push_edges(tensor, 1)?.start;
        self.push(access, T::FIXED, Attachment::Vector { edge }, VECTOR_WORDS);
        Ok(())
    }

    pub(super) fn list<T: Type>(&mut self, list: &TensorList<T>, access: Access) -> Result<()> {
        let first = self.wiring.edges.len() as u32;
        let mut edges = first..first;
        for (tensor, rows) in &list.groups {
            edges.end = self.push_edges(tensor, *rows)?.end;
        }

        let words = VECTOR_WORDS + LIST_EDGE_WORDS * edges.len() as u64;
        self.push(access, T::FIXED, Attachment::List { edges }, words);
        Ok(())
    }

    pub(super) fn scratch<T: Element>(&mut self, &len: &usize) -> Result<()> {
        require!(
            len <= MAX_ELEMENTS,
            self.codelet,
            "needs {len} elements of memory, past the limit of {MAX_ELEMENTS}"
        );
        let scratch = Attachment::Scratch { len };
        self.push(Access::Write, T::FIXED, scratch, VECTOR_WORDS);
        Ok(())
    }

    /// Ends a field that takes so many bytes of the vertex's state.
    pub(super) fn parameter(&mut self, bytes: usize) {
        self.state_bytes += (bytes as u64).next_multiple_of(WORD_BYTES);
        self.field = self.field.saturating_add(1);
    }

    fn push_edges<T: Type>(&mut self, tensor: &Tensor<T>, rows: usize) -> Result<Range<u32>> {
        if tensor.raw.graph != self.graph {
            return Err(self.error(format_args!("is a tensor of another graph")));
        }
        let first = self.wiring.edges.len() as u32;
        Edge::push_all(tensor.view(), rows, &mut self.wiring.edges);
        Ok(first..self.wiring.edges.len() as u32)
    }

    fn push(&mut self, access: Access, dtype: Option<DType>, to: Attachment, words: u64) {
        self.wiring.connections.push(Connection {
            field: self.field,
            access,
            dtype,
            to,
        });
        self.parameter((words * WORD_BYTES) as usize);
    }

    fn error(&self, reason: fmt::Arguments<'_>) -> Error {
        let field = self.fields.get(usize::from(self.field)).unwrap_or(&"?");
        let reason = format!(
            "field `{field}` of {} in `{}` {reason}",
            self.codelet, self.compute_set
        );
        Error::argument("add_vertex", reason)
    }
}
