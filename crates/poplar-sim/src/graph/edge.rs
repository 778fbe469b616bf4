//! Edges: what a vertex field is connected to, reduced to addresses in variables.

use std::sync::Arc;

use crate::strided::{Block, Dim};
use crate::tensor::view::{MEMORY, Piece, VIEW, View, as_run};

/// Equally long vectors of a field. A vector field has one edge of one row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Edge {
    pub(crate) rows: usize,
    pub(crate) len: usize,
    pub(crate) placement: Placement,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Placement {
    /// The rows have no elements.
    Empty,
    /// Each row is a run of memory, which a kernel can use where it lies.
    Strided {
        variable: u32,
        offset: usize,
        stride: isize,
    },
    /// The rows must be gathered.
    Scattered(Arc<[Piece]>),
}

impl Edge {
    /// Appends the edges of a view that is cut into `rows` vectors: exactly one if `rows` is 1.
    pub(crate) fn push_all(view: &View, rows: usize, edges: &mut Vec<Self>) {
        let Some(len) = view.len().checked_div(rows) else {
            return;
        };
        let in_place = |(variable, offset)| Self {
            rows,
            len,
            placement: Placement::Strided {
                variable,
                offset,
                stride: len as isize,
            },
        };
        if let Some(start) = view.as_plain_run() {
            return edges.push(in_place(start));
        }
        let pieces = view.pieces();
        let has_whole_rows = |piece: &Piece| {
            let mut starts = piece.block.clone();
            let run = starts.take_run();
            let mut positions = starts
                .dims
                .iter()
                .map(|dim| dim.stride[VIEW])
                .chain([starts.offset[VIEW]]);
            run.is_multiple_of(len)
                && positions.all(|position| (position as usize).is_multiple_of(len))
        };
        if len == 0 {
            edges.push(Self {
                rows,
                len,
                placement: Placement::Empty,
            });
        } else if let Some(start) = as_run(&pieces) {
            edges.push(in_place(start));
        } else if rows > 1 && pieces.iter().all(has_whole_rows) {
            edges.extend(Self::strips(&pieces, len));
        } else {
            edges.push(Self {
                rows,
                len,
                placement: Placement::Scattered(pieces.into_iter().collect()),
            });
        }
    }

    /// Cuts pieces of whole rows into stretches of consecutive rows a fixed stride apart, in order.
    fn strips(pieces: &[Piece], len: usize) -> impl Iterator<Item = Self> {
        let mut strips = Vec::new();
        for &Piece {
            variable,
            ref block,
        } in pieces
        {
            let mut starts = block.clone();
            let rows_in_run = starts.take_run() / len;
            let stretch = match starts.dims.last() {
                Some(&dim) if rows_in_run == 1 && dim.stride[VIEW] == len as isize => {
                    starts.dims.pop()
                }
                _ => None,
            };
            let (rows, stride) = stretch.map_or((rows_in_run, len as isize), |dim| {
                (dim.size, dim.stride[MEMORY])
            });
            starts.for_each(|at| {
                let placement = Placement::Strided {
                    variable,
                    offset: at[MEMORY],
                    stride,
                };
                strips.push((
                    at[VIEW],
                    Self {
                        rows,
                        len,
                        placement,
                    },
                ));
            });
        }
        strips.sort_unstable_by_key(|&(position, _)| position);
        strips.into_iter().map(|(_, strip)| strip)
    }

    /// Visits the elements, by their position in the edge and their address.
    pub(crate) fn for_each_piece(&self, mut visit: impl FnMut(u32, &Block<2>)) {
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
                let rows = Dim {
                    size: self.rows,
                    stride: [self.len as isize, stride],
                };
                let columns = Dim {
                    size: self.len,
                    stride: [1, 1],
                };
                visit(
                    variable,
                    &Block::new([0, offset as isize], [rows, columns]).merged(),
                );
            }
            Placement::Scattered(ref pieces) => pieces
                .iter()
                .for_each(|piece| visit(piece.variable, &piece.block)),
        }
    }
}
