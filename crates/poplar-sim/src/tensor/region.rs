//! Regions: the strided shares of a tensor that tiles hold.
//!
//! An operation that wants to work where its input lies asks the graph for the input's regions, and
//! puts a vertex on the tile of each.

use super::view::{MEMORY, Piece, VIEW};

/// Elements of a tensor that lie in one variable on one tile, as a nest of loops in memory order.
///
/// [`Graph::regions`](crate::Graph::regions) lists them, and [`Tensor::take`](crate::Tensor::take)
/// turns one into a view.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub(crate) tile: usize,
    pub(crate) piece: Piece,
}

/// One loop of a [`Region`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegionDim {
    /// Its number of turns, at least 2.
    pub size: usize,
    /// How far each turn moves in the tensor's row-major order. Negative along a reversed axis.
    pub stride: isize,
    /// How far each turn moves in memory. Zero along a broadcast axis, and such loops come first.
    pub memory_stride: usize,
}

#[expect(clippy::len_without_is_empty, reason = "a region is never empty")]
impl Region {
    /// The tile that holds the elements.
    pub fn tile(&self) -> usize {
        self.tile
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.piece.block.len()
    }

    /// The row-major position in the tensor of the element that comes first in memory.
    pub fn start(&self) -> usize {
        self.piece.block.offset[VIEW] as usize
    }

    /// A number for the variable, and the first element's position in it.
    pub fn address(&self) -> (usize, usize) {
        let Piece { variable, block } = &self.piece;
        (variable.index(), block.offset[MEMORY] as usize)
    }

    /// The loops, outermost first. A single element has none.
    pub fn dims(&self) -> impl DoubleEndedIterator<Item = RegionDim> + ExactSizeIterator + Clone {
        self.piece.block.dims.iter().map(|dim| RegionDim {
            size: dim.size,
            stride: dim.stride[VIEW],
            memory_stride: dim.stride[MEMORY] as usize,
        })
    }

    /// Cuts the region so that, with the tensor seen as rows of `row_len`, no loop wraps from the
    /// end of one row into the next. Each turn of a loop then moves `stride / row_len` rows and
    /// `stride % row_len` columns. A run becomes at most a head, whole rows and a tail.
    pub fn split_at_rows(&self, row_len: usize) -> Vec<Region> {
        let tile = self.tile;
        let variable = self.piece.variable;
        let block = self.piece.block.clone().ascending(VIEW);

        let mut parts = Vec::new();
        block.align(VIEW, row_len.max(1), &mut |part| {
            let block = part.sorted(MEMORY);
            let piece = Piece { variable, block };
            parts.push(Region { tile, piece });
        });
        parts.sort_by_key(Region::address);
        parts
    }
}
