//! Setting and reading tile mappings.
//!
//! A tile belongs to the element of the variable, not to a view. The last call wins, and applies to the
//! whole program.

use std::ops::Range;

use super::Graph;
use crate::mapping::{Split, TileMapping};
use crate::strided::Block;
use crate::tensor::view::{MEMORY, Piece, VIEW, View};
use crate::{Error, Region, Result, Tensor, Type, require};

impl Graph {
    /// Puts every element of a tensor on one tile.
    ///
    /// # Errors
    /// If there is no such tile, or the tensor belongs to another graph.
    pub fn map_to_tile<T: Type>(&mut self, tensor: &Tensor<T>, tile: usize) -> Result<()> {
        self.map_interval(tensor, 0..tensor.len(), tile)
    }

    /// Puts intervals of a tensor's row-major order on each tile.
    ///
    /// # Errors
    /// If an interval leaves the tensor, or lies on a tile that does not exist.
    pub fn set_tile_mapping<T: Type>(
        &mut self,
        tensor: &Tensor<T>,
        mapping: &[Vec<Range<usize>>],
    ) -> Result<()> {
        let mut intervals = mapping
            .iter()
            .enumerate()
            .flat_map(|(tile, list)| list.iter().map(move |i| (tile, i)));
        intervals.try_for_each(|(tile, interval)| self.map_interval(tensor, interval.clone(), tile))
    }

    /// Spreads a tensor's row-major order evenly over the tiles, by [`Split::linear`].
    ///
    /// # Errors
    /// If the tensor belongs to another graph.
    pub fn map_linearly<T: Type>(&mut self, tensor: &Tensor<T>) -> Result<()> {
        self.map_split(tensor, Split::linear(self.target(), tensor.dtype()), 0..)
    }

    /// Splits a tensor's row-major order, and puts the parts on `tiles` in turn. Tile numbers wrap round,
    /// so `offset..` starts anywhere, and `(0..n).rev()` descends.
    ///
    /// # Errors
    /// If `tiles` ends before the parts do, or the tensor belongs to another graph.
    pub fn map_split<T: Type>(
        &mut self,
        tensor: &Tensor<T>,
        split: Split,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Result<()> {
        let mut tiles = tiles.into_iter();
        split.parts(tensor.len()).try_for_each(|part| {
            let tile = tiles
                .next()
                .ok_or_else(|| Error::argument("map", "there are more parts than tiles"))?;
            self.map_interval(tensor, part, tile % self.target().num_tiles())
        })
    }

    fn map_interval<T: Type>(
        &mut self,
        tensor: &Tensor<T>,
        interval: Range<usize>,
        tile: usize,
    ) -> Result<()> {
        self.check_owner("map", tensor.raw.graph, "tensor")?;
        let tile = self.device_tile("map", tile)?;
        if let Some(block) = interval_block("map", tensor, &interval)? {
            tensor
                .view()
                .resolve(block, &mut |piece| self.place(&piece, tile));
        }
        Ok(())
    }

    pub(super) fn place(&mut self, piece: &Piece, tile: u32) {
        let tiles = &mut self.variables[piece.variable as usize].tiles;
        piece
            .block
            .footprint(MEMORY)
            .for_each_run(0, |run| tiles.insert(run, tile));
    }

    /// Cuts a view wherever its tile changes. Unmapped parts have no tile.
    pub(super) fn for_each_placed(&self, view: &View, visit: &mut dyn FnMut(Option<u32>, Piece)) {
        for Piece { variable, block } in view.pieces() {
            let tiles = &self.variables[variable as usize].tiles;
            let mut locate = |at: usize| match tiles.overlapping(at..usize::MAX).next() {
                Some((run, &tile)) if run.start <= at => (run.end, Some(tile)),
                Some((run, _)) => (run.start, None),
                None => (isize::MAX as usize, None),
            };
            block
                .ordered(MEMORY)
                .cut(MEMORY, &mut locate, &mut |tile, block| {
                    visit(tile, Piece { variable, block })
                });
        }
    }

    /// Whether every element of the tensor has a tile.
    pub fn is_mapped<T: Type>(&self, tensor: &Tensor<T>) -> bool {
        let mut mapped = tensor.raw.graph == self.id;
        if mapped {
            self.for_each_placed(tensor.view(), &mut |tile, _| mapped &= tile.is_some());
        }
        mapped
    }

    /// Where a tensor lies, as strided regions in order of tile and then of memory. Each element of the
    /// view is in exactly one. This is how an operation follows its input's mapping.
    ///
    /// ```
    /// use poplar_sim::{Graph, Target};
    ///
    /// let mut graph = Graph::new(Target::mk2().with_tiles(4)?);
    /// let x = graph.variable::<f32>("x", [4096, 4096])?;
    /// graph.map_linearly(&x)?;
    /// let transposed = x.transpose()?;
    /// for region in graph.regions(&transposed)? {
    ///     assert!(transposed.take(&region)?.is_contiguous());
    ///     assert_eq!(region.len(), 1024 * 4096);
    /// }
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// If part of the tensor is unmapped or outside this virtual graph.
    pub fn regions<T: Type>(&self, tensor: &Tensor<T>) -> Result<Vec<Region>> {
        self.check_owner("tile mapping", tensor.raw.graph, "tensor")?;
        let mut placed = Vec::new();
        self.for_each_placed(tensor.view(), &mut |tile, piece| placed.push((tile, piece)));
        let region = |(tile, piece): (Option<u32>, Piece)| {
            let name = &self.variables[piece.variable as usize].name;
            let unmapped = || {
                format!(
                    "`{name}`[{}] is on no tile; map it first",
                    piece.block.offset[MEMORY]
                )
            };
            let tile = tile.ok_or_else(|| Error::argument("tile mapping", unmapped()))?;
            Ok(Region {
                tile: self.tile_number(tile, name)?,
                piece,
            })
        };
        let mut regions = placed.into_iter().map(region).collect::<Result<Vec<_>>>()?;
        regions.sort_by_key(|region| (region.tile, region.address()));
        Ok(regions)
    }

    /// Where a tensor lies, as sorted intervals of its row-major order for every tile. A transposed view
    /// has an interval for each element, so large ones are better served by [`regions`](Self::regions).
    ///
    /// # Errors
    /// As [`regions`](Self::regions).
    pub fn tile_mapping<T: Type>(&self, tensor: &Tensor<T>) -> Result<TileMapping> {
        let mut mapping = vec![Vec::new(); self.target().num_tiles()];
        for Region { tile, piece } in self.regions(tensor)? {
            piece
                .block
                .footprint(VIEW)
                .for_each_run(0, |run| mapping[tile].push(run));
        }
        for intervals in &mut mapping {
            intervals.sort_unstable_by_key(|interval| interval.start);
            join_neighbours(intervals);
        }
        Ok(mapping)
    }

    /// Sorts intervals of a tensor into memory order. Reading one of the resulting lists in turn walks
    /// one unbroken run of memory. With `remove_aliases`, a repeated element is reported once.
    ///
    /// ```
    /// # let mut graph = poplar_sim::Graph::new(poplar_sim::Target::mk2());
    /// let x = graph.variable::<f32>("x", [2, 2])?.transpose()?;
    /// assert_eq!(graph.contiguous_regions(&x, &[0..2, 2..4], false)?, [[0..1, 2..3, 1..2, 3..4]]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an interval leaves the tensor.
    pub fn contiguous_regions<T: Type>(
        &self,
        tensor: &Tensor<T>,
        intervals: &[Range<usize>],
        remove_aliases: bool,
    ) -> Result<Vec<Vec<Range<usize>>>> {
        let mut runs = Vec::new();
        for interval in intervals {
            let Some(block) = interval_block("contiguous_regions", tensor, interval)? else {
                continue;
            };
            tensor.view().resolve(
                block,
                &mut |Piece {
                          variable,
                          mut block,
                      }| {
                    let len = block.take_run();
                    block.for_each(|at| runs.push((variable, at[MEMORY], at[VIEW], len)));
                },
            );
        }
        runs.sort_unstable();
        let (mut regions, mut reached) = (Vec::<Vec<_>>::new(), None);
        for (variable, address, position, len) in runs {
            let seen = reached.filter(|&(last, _)| remove_aliases && last == variable);
            let skipped = seen.map_or(0, |(_, end): (u32, usize)| end.saturating_sub(address));
            if skipped < len {
                let interval = position + skipped..position + len;
                match regions
                    .last_mut()
                    .filter(|_| reached == Some((variable, address + skipped)))
                {
                    Some(region) => region.push(interval),
                    None => regions.push(vec![interval]),
                }
                reached = Some((variable, address + len));
            }
        }
        regions.iter_mut().for_each(join_neighbours);
        Ok(regions)
    }
}

fn interval_block<T: Type>(
    operation: &'static str,
    tensor: &Tensor<T>,
    interval: &Range<usize>,
) -> Result<Option<Block<2>>> {
    let inside = interval.start <= interval.end && interval.end <= tensor.len();
    require!(
        inside,
        operation,
        "elements {interval:?} are not within {tensor:?}"
    );
    Ok((!interval.is_empty()).then(|| Block::run([interval.start; 2], interval.len())))
}

fn join_neighbours(intervals: &mut Vec<Range<usize>>) {
    intervals.dedup_by(|next, last| {
        let joins = last.end == next.start;
        last.end = if joins { next.end } else { last.end };
        joins
    });
}
