//! Maps a tensor in blocks on a grid of tiles.

use std::cmp::Reverse;

use super::Graph;
use crate::dtype::Type;
use crate::error::{Result, require};
use crate::limits::MAX_BLOCK_ROWS;
use crate::profile::blocks::{AxisCut, BlockGrid};
use crate::tensor::Tensor;

const OPERATION: &str = "map_blocks";

impl Graph {
    /// Cuts a tensor into blocks of the shape `block`, and deals them onto a grid of tiles. Blocks
    /// at the far edges may be smaller.
    ///
    /// Block `[i, j, …]` goes to place `[i % grid[0], j % grid[1], …]`, so a grid with fewer places
    /// than blocks makes a block-cyclic mapping. The places are tiles 0, 1, 2 and so on, in
    /// row-major order. For other tiles, map through [`on_tiles`](Self::on_tiles).
    ///
    /// ```
    /// # let mut graph = poplar_sim::Graph::new(poplar_sim::Target::mk2());
    /// let x = graph.variable::<f32>("x", [30, 40])?;
    /// graph.map_blocks(&x, [4, 4], [2, 3])?;
    ///
    /// // Element [5, 12] is in block [1, 3], which goes to place [1, 0].
    /// assert_eq!(graph.regions(&x.index(5)?.index(12)?)?[0].tile(), 3);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `block` or `grid` has not one positive size for each axis, the grid has more places than
    /// there are tiles, or the blocks have more rows than [`MAX_BLOCK_ROWS`].
    pub fn map_blocks<T: Type>(
        &mut self,
        tensor: &Tensor<T>,
        block: impl AsRef<[usize]>,
        grid: impl AsRef<[usize]>,
    ) -> Result<()> {
        let block = block.as_ref();
        let grid = grid.as_ref();
        self.check_owner(OPERATION, tensor.raw.graph, "tensor")?;
        self.check_blocks(tensor.shape(), block, grid)?;
        if tensor.is_empty() {
            return Ok(());
        }

        // With its axes in the order of memory, a transposed view is mapped in long runs too.
        let strides = tensor.memory_strides();
        let mut order: Vec<usize> = (0..tensor.rank()).collect();
        order.sort_by_key(|&axis| Reverse(strides[axis].abs()));

        let cut_of = |&axis: &usize| {
            let size = tensor.shape()[axis];
            let parts = size.div_ceil(block[axis]);
            AxisCut {
                size,
                grain: block[axis],
                grains: parts,
                parts,
                places: grid[axis],
                tile_step: grid[axis + 1..].iter().product::<usize>() as i64,
            }
        };
        let blocks = BlockGrid {
            axes: order.iter().map(cut_of).collect(),
            first_tile: 0,
        };
        require!(
            blocks.run_count() <= MAX_BLOCK_ROWS,
            OPERATION,
            "blocks of {block:?} cut shape {:?} into {} rows, past the limit of {MAX_BLOCK_ROWS}; \
             use wider blocks",
            tensor.shape(),
            blocks.run_count()
        );

        let stored = tensor.dim_shuffle(order)?;
        let mut start = 0;
        while start < stored.len() {
            let (end, tile) = blocks.run_at(start);
            self.map_interval(&stored, start..end, tile as usize)?;
            start = end;
        }
        Ok(())
    }

    fn check_blocks(&self, shape: &[usize], block: &[usize], grid: &[usize]) -> Result<()> {
        for (what, sizes) in [("block", block), ("grid", grid)] {
            require!(
                sizes.len() == shape.len() && !sizes.contains(&0),
                OPERATION,
                "the {what} {sizes:?} needs a positive size for each axis of shape {shape:?}"
            );
        }

        let places = grid.iter().copied().fold(1, usize::saturating_mul);
        let tiles = self.target().num_tiles();
        require!(
            places <= tiles,
            OPERATION,
            "the grid {grid:?} has {places} places, and the target only {tiles} tiles; \
             on a smaller grid the blocks go round"
        );
        Ok(())
    }
}
