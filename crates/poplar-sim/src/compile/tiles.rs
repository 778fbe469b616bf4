//! The graph's tile mappings, frozen for quick look-up.
//!
//! While a graph is built, a mapping may be a tree that can be edited. Lowering only reads them,
//! once for each edge, so here each is a list of sorted runs.

use std::ops::Range;
use std::sync::Arc;

use typed_index_collections::TiVec;

use crate::graph::Graph;
use crate::ids::{TileId, VariableId};
use crate::strided::Block;

pub(super) struct TileMap {
    variables: TiVec<VariableId, Coverage>,
    /// One more than the highest tile with a variable or a vertex.
    pub(super) tiles_in_use: usize,
}

enum Coverage {
    /// Every element has a tile, and these are the end and the tile of each run.
    Whole { runs: Arc<Vec<(usize, TileId)>> },
    /// These elements are the first that have no tile.
    Partial { gap: Range<usize> },
}

impl TileMap {
    pub(super) fn new(graph: &Graph) -> Self {
        let vertices = graph.compute_sets.iter().flat_map(|set| &set.vertices);
        let mut highest = vertices.map(|vertex| vertex.tile).max();

        let mut variables = TiVec::with_capacity(graph.variables.len());
        for variable in &graph.variables {
            variables.push(match variable.tiles.whole(variable.len()) {
                Ok(runs) => {
                    highest = highest.max(runs.iter().map(|&(_, tile)| tile).max());
                    Coverage::Whole { runs }
                }
                Err(gap) => Coverage::Partial { gap },
            });
        }
        Self {
            variables,
            tiles_in_use: highest.map_or(0, TileId::index) + 1,
        }
    }

    pub(super) fn variable_count(&self) -> usize {
        self.variables.len()
    }

    /// The first elements of a variable that have no tile. The other methods need there to be none.
    pub(super) fn gap(&self, variable: VariableId) -> Option<Range<usize>> {
        match &self.variables[variable] {
            Coverage::Whole { .. } => None,
            Coverage::Partial { gap } => Some(gap.clone()),
        }
    }

    fn ends(&self, variable: VariableId) -> &[(usize, TileId)] {
        match &self.variables[variable] {
            Coverage::Whole { runs } => runs,
            Coverage::Partial { .. } => &[],
        }
    }

    /// The tile and the length of each run of a variable's elements, in order.
    pub(super) fn runs(&self, variable: VariableId) -> impl Iterator<Item = (TileId, usize)> {
        let mut start = 0;
        let ends = self.ends(variable).iter();
        ends.map(move |&(end, tile)| (tile, end - std::mem::replace(&mut start, end)))
    }

    /// The tile that holds an element.
    pub(super) fn tile_of(&self, variable: VariableId, element: usize) -> TileId {
        let ends = self.ends(variable);
        let (_, tile) = ends[run_holding(ends, element)];
        tile
    }

    /// Cuts a block, whose coordinate `k` is an address in the variable, wherever the tile changes.
    pub(super) fn cut<const N: usize>(
        &self,
        variable: VariableId,
        block: Block<N>,
        k: usize,
        mut emit: impl FnMut(TileId, Block<N>),
    ) {
        let ends = self.ends(variable);
        let mut last = 0;
        let mut locate = |at: usize| {
            // A walk mostly goes on to the next run, which needs no search.
            let (last_end, _) = ends[last];
            let is_next = last_end <= at && ends.get(last + 1).is_some_and(|&(end, _)| at < end);
            last = if is_next {
                last + 1
            } else {
                run_holding(ends, at)
            };
            ends[last]
        };
        block.cut(k, &mut locate, &mut emit);
    }

    /// Whether all the addresses at coordinate `k` of a block are on one given tile.
    pub(super) fn is_local<const N: usize>(
        &self,
        variable: VariableId,
        block: &Block<N>,
        k: usize,
        tile: TileId,
    ) -> bool {
        let ends = self.ends(variable);
        let hull = block.hull(k);
        let first_run = run_holding(ends, hull.start as usize);
        let (first_end, first_tile) = ends[first_run];
        if first_tile != tile {
            return false;
        }
        if hull.end <= first_end as isize {
            return true;
        }

        // Neighbouring runs are on different tiles, so only a stride can step over the next.
        if block.is_run(k) {
            return false;
        }

        // The rows of a tile's block lie in a run each, and are then quicker to look up than to cut.
        let footprint = block.footprint(k);
        let rows = footprint.split_dense(0).0.len();
        let mut is_local = true;
        if rows <= run_holding(ends, hull.end as usize - 1) - first_run {
            footprint.for_each_run(0, |row| {
                let (end, holder) = ends[run_holding(ends, row.start)];
                is_local &= holder == tile && row.end <= end;
            });
        } else {
            self.cut(variable, footprint, 0, |holder, _| {
                is_local &= holder == tile
            });
        }
        is_local
    }
}

/// The position of the run that holds an element. Most mappings have runs of nearly equal length,
/// and then it is at or next to the element's share of the way through them.
fn run_holding(ends: &[(usize, TileId)], element: usize) -> usize {
    let (elements, _) = ends[ends.len() - 1];
    let guess = (element.saturating_mul(ends.len()) / elements).min(ends.len() - 1);
    let is_past = |run: usize| ends[run].0 <= element;

    let nearest = if is_past(guess) {
        guess + 1
    } else {
        guess - usize::from(guess > 0 && !is_past(guess - 1))
    };
    if !is_past(nearest) && (nearest == 0 || is_past(nearest - 1)) {
        nearest
    } else {
        ends.partition_point(|&(end, _)| end <= element)
    }
}
