//! Mappings that cut an array into blocks, and deal the blocks onto a grid of tiles.
//!
//! Each axis is cut into parts, which go round that axis of the grid. A tile number is the sum of
//! what each axis adds:
//!
//! ```text
//! [5, 7] in 2 × 2 blocks on a 2 × 3 grid      0 0 1 1 2 2 0
//!                                             0 0 1 1 2 2 0
//!                                             3 3 4 4 5 5 3
//!                                             3 3 4 4 5 5 3
//!                                             0 0 1 1 2 2 0
//! ```
//!
//! A graph makes such a mapping run by run, and a profile stores only its patterns. The blocks are
//! found again from those, so it does not matter which calls made them.

/// How one axis of an array is cut into parts, and where those go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AxisCut {
    /// The entries of the axis. It has at least one.
    pub(crate) size: usize,
    /// The axis is cut at multiples of this many entries.
    pub(crate) grain: usize,
    /// The parts, which share the grains as those of a [`Spread`](super::Spread) do.
    pub(crate) parts: usize,
    /// The places along this axis of the grid. Part `i` goes to place `i % places`.
    pub(crate) places: usize,
    /// What each place adds to the tile number.
    pub(crate) tile_step: i64,
}

impl AxisCut {
    fn grains(&self) -> u128 {
        self.size.div_ceil(self.grain) as u128
    }

    fn part_of(&self, entry: usize) -> usize {
        let grains_so_far = (entry / self.grain + 1) as u128;
        ((grains_so_far * self.parts as u128 - 1) / self.grains()) as usize
    }

    fn start_of(&self, part: usize) -> usize {
        let grains = part as u128 * self.grains() / self.parts as u128;
        (grains as usize * self.grain).min(self.size)
    }

    fn changes_tile(&self) -> bool {
        self.parts > 1 && self.places > 1
    }
}

/// The cut of each axis of a row-major array, outermost first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct BlockGrid {
    pub(crate) axes: Vec<AxisCut>,
    pub(crate) first_tile: i64,
}

impl BlockGrid {
    /// The axes that decide the tile, and the elements in each entry of the last of them.
    fn deciding_axes(&self) -> (&[AxisCut], usize) {
        let last = self.axes.iter().rposition(AxisCut::changes_tile);
        let (deciding, rest) = self.axes.split_at(last.map_or(0, |last| last + 1));
        (deciding, rest.iter().map(|axis| axis.size).product())
    }

    /// How many times the array's order enters a block, at most.
    pub(crate) fn run_count(&self) -> usize {
        let Some((last, outer)) = self.deciding_axes().0.split_last() else {
            return 1;
        };
        last.parts * outer.iter().map(|axis| axis.size).product::<usize>()
    }

    /// Where the array's order leaves the block that holds an element, and that block's tile.
    pub(crate) fn run_at(&self, element: usize) -> (usize, i64) {
        let (axes, entry_len) = self.deciding_axes();
        let mut entries = element / entry_len;
        let mut end = entries + 1;
        let mut tile = self.first_tile;
        for (depth, axis) in axes.iter().rev().enumerate() {
            let entry = entries % axis.size;
            let part = axis.part_of(entry);
            if depth == 0 {
                end = entries - entry + axis.start_of(part + 1);
            }
            tile += (part % axis.places) as i64 * axis.tile_step;
            entries /= axis.size;
        }
        (end * entry_len, tile)
    }
}
