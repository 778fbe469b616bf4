//! Regions: the strided shares of a tensor that tiles hold.
//!
//! An operation that wants to work where its input lies asks the graph for the input's regions, and
//! puts a vertex on the tile of each.

use super::view::{MEMORY, Piece, VIEW};
use crate::strided::Dim;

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

/// Regions of one shape on one tile, which lie evenly apart both in memory and in the tensor.
struct RegionStack {
    first: Region,
    /// The loop from each to the next.
    repeat: Dim<2>,
}

impl RegionStack {
    fn new(first: Region) -> Self {
        Self {
            first,
            repeat: Dim::new(1, [0, 0]),
        }
    }

    /// Adds a region of the same tile if it is the next in the series, and says whether it was.
    fn extend(&mut self, next: &Piece) -> bool {
        let Piece { variable, block } = &self.first.piece;
        let distance = [VIEW, MEMORY].map(|k| next.block.offset[k] - block.offset[k]);
        let Dim { size, stride } = self.repeat;
        let is_in_step = match size {
            1 => next.block.offset[MEMORY] >= block.hull(MEMORY).end,
            _ => distance == stride.map(|stride| stride * size as isize),
        };

        let follows = is_in_step && next.variable == *variable && next.block.dims == block.dims;
        if follows {
            self.repeat = Dim::new(size + 1, if size == 1 { distance } else { stride });
        }
        follows
    }

    fn into_region(self) -> Region {
        let mut region = self.first;
        if self.repeat.size > 1 {
            region.piece.block.dims.insert(0, self.repeat);
            region.piece.block = region.piece.block.ordered(MEMORY);
        }
        region
    }
}

/// Joins the regions of each tile into as few as have the same elements, by adding outer loops.
///
/// Each region is first offered to the last stack of its tile, so the many rows of a block are
/// never kept.
#[derive(Default)]
pub(crate) struct RegionStacker {
    stacks: Vec<RegionStack>,
    /// For each tile, the position of its last stack.
    last: Vec<Option<u32>>,
}

impl RegionStacker {
    pub(crate) fn push(&mut self, region: Region) {
        if self.last.len() <= region.tile {
            self.last.resize(region.tile + 1, None);
        }

        let last = &mut self.last[region.tile];
        if !last.is_some_and(|last| self.stacks[last as usize].extend(&region.piece)) {
            *last = Some(self.stacks.len() as u32);
            self.stacks.push(RegionStack::new(region));
        }
    }

    /// The regions, in order of tile and then of memory.
    pub(crate) fn finish(self) -> Vec<Region> {
        let tiles = self.last.iter().flatten().count();
        let mut regions = self.into_regions();

        // Stacks may stack in turn, as the blocks of a block-cyclic mapping do.
        while regions.len() > tiles {
            let count = regions.len();
            regions.sort_by_cached_key(|region| (region.tile, region.len(), region.address()));

            let mut again = Self::default();
            regions.into_iter().for_each(|region| again.push(region));
            regions = again.into_regions();
            if regions.len() == count {
                break;
            }
        }

        sort_by_place(&mut regions);
        regions
    }

    fn into_regions(self) -> Vec<Region> {
        let stacks = self.stacks.into_iter();
        stacks.map(RegionStack::into_region).collect()
    }
}

/// Puts regions in order of tile and then of memory, as those of a linear mapping already are.
pub(crate) fn sort_by_place(regions: &mut [Region]) {
    let place = |region: &Region| (region.tile, region.address());
    if !regions.is_sorted_by_key(place) {
        regions.sort_by_cached_key(place);
    }
}
