//! The graph's tile mappings, frozen for quick look-up.

use std::ops::Range;

use crate::graph::{Graph, VertexSet};
use crate::strided::Block;

pub(crate) struct TileMap {
    /// The end and the tile of each run, variable after variable.
    runs: Vec<(usize, u32)>,
    variables: Vec<Mapped>,
    /// One more than the highest tile with a variable or a vertex.
    pub(crate) tiles_in_use: usize,
}

enum Mapped {
    Wholly(Range<usize>),
    Except(Range<usize>),
}

impl TileMap {
    pub(crate) fn new<'a>(graph: &Graph, sets: impl Iterator<Item = &'a VertexSet>) -> Self {
        let mut runs = Vec::new();
        let mapped = graph.variables.iter().map(|variable| {
            let first = runs.len();
            runs.extend(variable.tiles.iter().map(|(run, &tile)| (run.end, tile)));
            let gap = variable.tiles.gaps(&(0..variable.len())).next();
            gap.map_or(Mapped::Wholly(first..runs.len()), Mapped::Except)
        });
        let variables = mapped.collect();
        let vertex_tiles = sets.flat_map(|set| &set.vertices).map(|vertex| vertex.tile);
        let highest = runs.iter().map(|&(_, tile)| tile).chain(vertex_tiles).max();
        Self {
            runs,
            variables,
            tiles_in_use: highest.unwrap_or(0) as usize + 1,
        }
    }

    pub(crate) fn variable_count(&self) -> usize {
        self.variables.len()
    }

    /// The first elements of a variable that have no tile. The other methods need there to be none.
    pub(crate) fn gap(&self, variable: u32) -> Option<Range<usize>> {
        match &self.variables[variable as usize] {
            Mapped::Wholly(_) => None,
            Mapped::Except(gap) => Some(gap.clone()),
        }
    }

    fn ends(&self, variable: u32) -> &[(usize, u32)] {
        match &self.variables[variable as usize] {
            Mapped::Wholly(runs) => &self.runs[runs.clone()],
            Mapped::Except(_) => &[],
        }
    }

    /// The runs of a variable's elements, with their tiles.
    pub(crate) fn runs(&self, variable: u32) -> impl Iterator<Item = (Range<usize>, u32)> {
        self.ends(variable).iter().scan(0, |start, &(end, tile)| {
            Some((std::mem::replace(start, end)..end, tile))
        })
    }

    /// Cuts a block, whose coordinate `k` is an address in the variable, wherever the tile changes.
    pub(crate) fn cut<const N: usize>(
        &self,
        variable: u32,
        block: Block<N>,
        k: usize,
        mut emit: impl FnMut(u32, Block<N>),
    ) {
        let ends = self.ends(variable);
        let mut last = 0;
        let mut locate = |at: usize| {
            // A walk mostly goes on to the next run.
            let is_next =
                ends[last].0 <= at && ends.get(last + 1).is_some_and(|&(end, _)| at < end);
            last = if is_next {
                last + 1
            } else {
                ends.partition_point(|&(end, _)| end <= at)
            };
            ends[last]
        };
        block.cut(k, &mut locate, &mut emit);
    }

    /// Whether all the addresses of a block are on one given tile.
    pub(crate) fn is_local(&self, variable: u32, block: &Block<2>, k: usize, tile: u32) -> bool {
        let (ends, hull) = (self.ends(variable), block.hull(k));
        let (end, first) = ends[ends.partition_point(|&(end, _)| end as isize <= hull.start)];
        if first != tile || hull.end <= end as isize {
            return first == tile;
        }
        // Neighbouring runs are on different tiles, so only a stride can step over the next.
        let mut local = !block.is_run(k);
        if local {
            self.cut(variable, block.footprint(k), 0, |other, _| {
                local &= other == tile
            });
        }
        local
    }
}
