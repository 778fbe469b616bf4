//! Setting and reading tile mappings.
//!
//! A tile belongs to the element of the variable, not to a view. The last call wins, and applies to
//! the whole program.

use std::ops::Range;

use super::Graph;
use crate::dtype::Type;
use crate::error::{Error, Result, require};
use crate::ids::{TileId, VariableId};
use crate::mapping::{Split, TileMapping};
use crate::strided::Block;
use crate::tensor::view::{MEMORY, Piece, TensorView, VIEW};
use crate::tensor::{Region, RegionStacker, Tensor, sort_by_place};

/// Elements that are consecutive both in a tensor and in a variable. They sort in memory order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PlacedRun {
    variable: VariableId,
    address: usize,
    position: usize,
    len: usize,
}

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
        for (tile, intervals) in mapping.iter().enumerate() {
            for interval in intervals {
                self.map_interval(tensor, interval.clone(), tile)?;
            }
        }
        Ok(())
    }

    /// Spreads a tensor's row-major order evenly over the tiles, by [`Split::linear`].
    ///
    /// # Errors
    /// If the tensor belongs to another graph.
    pub fn map_linearly<T: Type>(&mut self, tensor: &Tensor<T>) -> Result<()> {
        self.map_split(tensor, Split::linear(self.target(), tensor.dtype()), 0..)
    }

    /// Splits a tensor's row-major order, and puts the parts on `tiles` in turn. Tile numbers wrap
    /// round, so `offset..` starts anywhere, and `(0..n).rev()` descends.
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
        for part in split.parts(tensor.len()) {
            let Some(tile) = tiles.next() else {
                return Err(Error::argument("map", "there are more parts than tiles"));
            };
            self.map_interval(tensor, part, tile % self.target().num_tiles())?;
        }
        Ok(())
    }

    pub(super) fn map_interval<T: Type>(
        &mut self,
        tensor: &Tensor<T>,
        interval: Range<usize>,
        tile: usize,
    ) -> Result<()> {
        self.check_owner("map", tensor.raw.graph, "tensor")?;
        let tile = self.device_tile("map", tile)?;
        if let Some(block) = interval_block("map", tensor, &interval)? {
            let mut place = |piece: Piece| self.place(&piece, tile);
            tensor.view().resolve(block, &mut place);
        }
        Ok(())
    }

    /// Puts each element of a new variable, which `clone` shows, where its counterpart lies.
    pub(super) fn map_alike(&mut self, clone: &TensorView, source: &TensorView) {
        // Most clones have the very layout of a whole variable, and can share its runs.
        if let ([to], [from]) = (&clone.pieces()[..], &source.pieces()[..])
            && to.block == from.block
            && self.variables[from.variable].len() == clone.len()
            && let Some(runs) = self.variables[from.variable].tiles.share(clone.len())
        {
            self.variables[to.variable].tiles = runs;
            return;
        }

        let mut placed = Vec::new();
        self.for_each_placed(source, &mut |tile, piece| {
            placed.extend(tile.map(|tile| (tile, piece.block)));
        });
        for (tile, block) in placed {
            let same_positions = block.map(|at| [at[VIEW]; 2]);
            clone.resolve(same_positions, &mut |piece| self.place(&piece, tile));
        }
    }

    fn place(&mut self, piece: &Piece, tile: TileId) {
        let tiles = &mut self.variables[piece.variable].tiles;
        let addresses = piece.block.footprint(MEMORY);
        addresses.for_each_run(0, |run| tiles.insert(run, tile));
    }

    /// Cuts a view wherever its tile changes. Unmapped parts have no tile.
    fn for_each_placed(&self, view: &TensorView, visit: &mut dyn FnMut(Option<TileId>, Piece)) {
        for Piece { variable, block } in view.pieces() {
            let mut locate = self.variables[variable].tiles.locator();
            let mut emit = |tile, block| visit(tile, Piece { variable, block });
            block.ordered(MEMORY).cut(MEMORY, &mut locate, &mut emit);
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

    /// Where a tensor lies, as strided regions in order of tile and then of memory. Each element of
    /// the view is in exactly one. This is how an operation follows its input's mapping.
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
        let mut regions = Vec::new();
        self.for_each_region(tensor, |region| regions.push(region))?;
        sort_by_place(&mut regions);
        Ok(regions)
    }

    /// [`regions`](Self::regions), with those that a tile has at even steps joined into one by an
    /// outer loop. A block of a row-major matrix is then one region, where it was one for each row.
    ///
    /// ```
    /// # let mut graph = poplar_sim::Graph::new(poplar_sim::Target::mk2());
    /// let x = graph.variable::<f32>("x", [100, 64])?;
    /// graph.map_to_tile(&x.slice_axis(1, 0..48)?, 0)?;
    /// graph.map_to_tile(&x.slice_axis(1, 48..64)?, 1)?;
    /// assert_eq!(graph.regions(&x)?.len(), 200);
    ///
    /// let stacked = graph.stacked_regions(&x)?;
    /// assert_eq!(stacked.len(), 2);
    /// assert_eq!(x.take(&stacked[1])?.shape(), [100, 16]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`regions`](Self::regions).
    pub fn stacked_regions<T: Type>(&self, tensor: &Tensor<T>) -> Result<Vec<Region>> {
        let mut stacker = RegionStacker::default();
        self.for_each_region(tensor, |region| stacker.push(region))?;
        Ok(stacker.finish())
    }

    fn for_each_region<T: Type>(
        &self,
        tensor: &Tensor<T>,
        mut visit: impl FnMut(Region),
    ) -> Result<()> {
        self.check_owner("tile mapping", tensor.raw.graph, "tensor")?;

        let mut first_error = None;
        self.for_each_placed(tensor.view(), &mut |tile, piece| {
            if first_error.is_none() {
                match self.region_of(tile, piece) {
                    Ok(region) => visit(region),
                    Err(error) => first_error = Some(error),
                }
            }
        });
        first_error.map_or(Ok(()), Err)
    }

    #[inline]
    fn region_of(&self, tile: Option<TileId>, piece: Piece) -> Result<Region> {
        let name = &self.variables[piece.variable].name;
        let Some(tile) = tile else {
            let element = piece.block.offset[MEMORY];
            let reason = format!("`{name}`[{element}] is on no tile; map it first");
            return Err(Error::argument("tile mapping", reason));
        };
        let tile = self.tile_number(tile, name)?;
        Ok(Region { tile, piece })
    }

    /// Where a tensor lies, as sorted intervals of its row-major order for every tile. A transposed
    /// view has an interval for each element, so large ones are better served by
    /// [`regions`](Self::regions).
    ///
    /// # Errors
    /// As [`regions`](Self::regions).
    pub fn tile_mapping<T: Type>(&self, tensor: &Tensor<T>) -> Result<TileMapping> {
        let mut mapping = vec![Vec::new(); self.target().num_tiles()];
        for Region { tile, piece } in self.regions(tensor)? {
            let positions = piece.block.footprint(VIEW);
            positions.for_each_run(0, |run| mapping[tile].push(run));
        }

        for intervals in &mut mapping {
            intervals.sort_unstable_by_key(|interval| interval.start);
            join_neighbours(intervals);
        }
        Ok(mapping)
    }

    /// Sorts intervals of a tensor into memory order. Reading one of the resulting lists in turn
    /// walks one unbroken run of memory. With `remove_aliases`, a repeated element is reported
    /// once.
    ///
    /// ```
    /// # let mut graph = poplar_sim::Graph::new(poplar_sim::Target::mk2());
    /// let x = graph.variable::<f32>("x", [2, 2])?.transpose()?;
    /// let regions = graph.contiguous_regions(&x, &[0..2, 2..4], false)?;
    /// assert_eq!(regions, [[0..1, 2..3, 1..2, 3..4]]);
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
        let mut regions = Vec::<Vec<_>>::new();
        // The variable and the address at which the last region ends.
        let mut reached: Option<(VariableId, usize)> = None;
        for run in runs_in_memory_order(tensor, intervals)? {
            let skipped = match reached {
                Some((variable, end)) if remove_aliases && variable == run.variable => {
                    end.saturating_sub(run.address)
                }
                _ => 0,
            };
            if skipped >= run.len {
                continue;
            }

            let interval = run.position + skipped..run.position + run.len;
            let carries_on = reached == Some((run.variable, run.address + skipped));
            match regions.last_mut() {
                Some(region) if carries_on => region.push(interval),
                _ => regions.push(vec![interval]),
            }
            reached = Some((run.variable, run.address + run.len));
        }

        regions.iter_mut().for_each(join_neighbours);
        Ok(regions)
    }
}

fn runs_in_memory_order<T: Type>(
    tensor: &Tensor<T>,
    intervals: &[Range<usize>],
) -> Result<Vec<PlacedRun>> {
    let mut runs = Vec::new();
    let mut push_runs = |mut piece: Piece| {
        let len = piece.block.take_run();
        piece.block.for_each(|at| {
            runs.push(PlacedRun {
                variable: piece.variable,
                address: at[MEMORY],
                position: at[VIEW],
                len,
            });
        });
    };
    for interval in intervals {
        if let Some(block) = interval_block("contiguous_regions", tensor, interval)? {
            tensor.view().resolve(block, &mut push_runs);
        }
    }

    runs.sort_unstable();
    Ok(runs)
}

/// An interval of a tensor's row-major order, ready to be resolved, unless it is empty.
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
        if joins {
            last.end = next.end;
        }
        joins
    });
}
