//! Edges: what a vertex field is connected to, reduced to addresses in variables.
//!
//! A kernel needs each vector of a field to be contiguous. An edge records whether that is already
//! so, in which case the kernel can use the variable where it lies:
//!
//! ```text
//! strided     . a a a . . b b b . . c c c .      rows a fixed stride apart, used in place
//! scattered   a . a . a . b . b . b . . . .      gathered into a buffer first
//! ```

use std::sync::Arc;

use crate::ids::VariableId;
use crate::strided::{Block, Dim};
use crate::tensor::view::{MEMORY, Piece, TensorView, VIEW, as_run};

/// Equally long vectors of a field. A vector field has one edge of one row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Edge {
    pub(crate) rows: usize,
    /// The elements of each row.
    pub(crate) len: usize,
    pub(crate) placement: Placement,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Placement {
    /// The rows have no elements.
    Empty,
    /// Each row is a run of memory, which a kernel can use where it lies.
    Strided {
        variable: VariableId,
        offset: usize,
        stride: isize,
    },
    /// The rows must be gathered.
    Scattered(Arc<[Piece]>),
}

impl Edge {
    /// Appends the edges of a view that is cut into `rows` vectors: exactly one if `rows` is 1.
    pub(crate) fn push_all(view: &TensorView, rows: usize, edges: &mut Vec<Self>) {
        let Some(len) = view.len().checked_div(rows) else {
            return;
        };
        let edge = |placement| Self {
            rows,
            len,
            placement,
        };
        let contiguous = |(variable, offset)| Placement::Strided {
            variable,
            offset,
            stride: len as isize,
        };
        if let Some(start) = view.as_plain_run() {
            return edges.push(edge(contiguous(start)));
        }

        let pieces = view.pieces();
        if len == 0 {
            edges.push(edge(Placement::Empty));
        } else if let Some(start) = as_run(&pieces) {
            edges.push(edge(contiguous(start)));
        } else if rows > 1 && pieces.iter().all(|piece| has_whole_rows(piece, len)) {
            edges.extend(Self::of_whole_rows(&pieces, len));
        } else {
            edges.push(edge(Placement::Scattered(pieces.into_iter().collect())));
        }
    }

    /// Cuts pieces of whole rows into stretches of consecutive rows a fixed stride apart, in order.
    fn of_whole_rows(pieces: &[Piece], len: usize) -> impl Iterator<Item = Self> {
        let mut edges = Vec::new();
        for piece in pieces {
            let mut starts = piece.block.clone();
            let mut rows = starts.take_run() / len;
            let mut stride = len as isize;

            // If each run is one row, the next loop may step from each row to the one after it.
            if let Some(&dim) = starts.dims.last()
                && rows == 1
                && dim.stride[VIEW] == len as isize
            {
                starts.dims.pop();
                rows = dim.size;
                stride = dim.stride[MEMORY];
            }

            starts.for_each(|at| {
                let placement = Placement::Strided {
                    variable: piece.variable,
                    offset: at[MEMORY],
                    stride,
                };
                let edge = Self {
                    rows,
                    len,
                    placement,
                };
                edges.push((at[VIEW], edge));
            });
        }

        edges.sort_unstable_by_key(|&(position, _)| position);
        edges.into_iter().map(|(_, edge)| edge)
    }

    /// Whether it is one row, broadcast.
    pub(crate) fn repeats_a_row(&self) -> bool {
        matches!(self.placement, Placement::Strided { stride: 0, .. })
    }

    /// The same edge, with a broadcast row only once.
    pub(crate) fn without_repeats(&self) -> Self {
        Self {
            rows: if self.repeats_a_row() { 1 } else { self.rows },
            ..self.clone()
        }
    }

    /// Visits the elements, by their position in the edge and their address.
    pub(crate) fn for_each_piece(&self, mut visit: impl FnMut(VariableId, &Block<2>)) {
        match self.placement {
            Placement::Empty => {}
            Placement::Strided {
                variable, offset, ..
            } if self.rows == 1 => visit(variable, &Block::run([0, offset], self.len)),
            Placement::Strided {
                variable,
                offset,
                stride,
            } => {
                let rows = Dim::new(self.rows, [self.len as isize, stride]);
                let columns = Dim::new(self.len, [1, 1]);
                let block = Block::new([0, offset as isize], [rows, columns]);
                visit(variable, &block.merged());
            }
            Placement::Scattered(ref pieces) => {
                for piece in pieces.iter() {
                    visit(piece.variable, &piece.block);
                }
            }
        }
    }
}

/// Whether each run of a piece starts and ends where a row of `len` elements does.
fn has_whole_rows(piece: &Piece, len: usize) -> bool {
    let on_a_boundary = |position: isize| (position as usize).is_multiple_of(len);
    let mut starts = piece.block.clone();
    starts.take_run().is_multiple_of(len)
        && on_a_boundary(starts.offset[VIEW])
        && (starts.dims.iter()).all(|dim| on_a_boundary(dim.stride[VIEW]))
}
