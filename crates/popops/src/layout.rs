//! Cuts a tensor of `[outer, entries, inner]` into blocks, and gives each a tile.
//!
//! A *stack* has some of `outer`, some of `inner`, and all the entries. It is cut into *cells*
//! along the entries. The stacks that have the same part of `outer` are a *band*:
//!
//! ```text
//!              inner ─▶
//! entries  ┌───────┬───────┐
//!    │     │ cell  │ cell  │       one band, of two stacks
//!    ▼     ├───────┤       │
//!          │ cell  ├───────┤
//!          │       │ cell  │
//!          └───────┴───────┘
//! ```
//!
//! A layout is either a regular [`Grid`], or read from a tensor's own mapping.

use std::ops::Range;

use poplar_sim::mapping::Split;
use poplar_sim::{DType, Graph, Region, Result, Tensor};

/// A mapping that needs more cells than this for each tile is too ragged to follow.
const MAX_CELLS_PER_TILE: usize = 4;

/// A regular layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub bands: usize,
    /// The columns of each stack but the last of a band, which has the rest.
    pub width: usize,
    /// The cells of a stack.
    pub depth: usize,
}

/// Which cells of a band get neighbouring tiles, and so share a chip.
#[derive(Clone, Copy)]
pub(crate) enum TileOrder {
    /// Those with the same entries. Little of a linearly mapped tensor then has to change chips.
    RowMajor,
    /// Those of one stack, which can then be joined without the links.
    ByStack,
}

/// The stacks of a tensor that is not empty, band by band.
pub(crate) struct Layout {
    pub stacks: Vec<Stack>,
}

pub(crate) struct Stack {
    pub outer: Range<usize>,
    pub inner: Range<usize>,
    pub cells: Vec<PlacedCell>,
}

pub(crate) struct PlacedCell {
    pub entries: Range<usize>,
    pub tile: usize,
}

impl Stack {
    /// The stack's part of some entries of a tensor.
    pub(crate) fn of(&self, tensor: &Tensor, entries: &Range<usize>) -> Result<Tensor> {
        tensor.slice_leading([self.outer.clone(), entries.clone(), self.inner.clone()])
    }

    /// The elements that it has of one entry.
    pub(crate) fn columns(&self) -> usize {
        self.outer.len() * self.inner.len()
    }
}

impl Grid {
    pub(crate) fn cells(self, inner: usize) -> usize {
        self.bands * inner.div_ceil(self.width) * self.depth
    }

    /// The sizes of the largest cell.
    pub(crate) fn cell(self, [outer, entries, _]: [usize; 3]) -> [usize; 3] {
        [
            outer.div_ceil(self.bands),
            entries.div_ceil(self.depth),
            self.width,
        ]
    }

    /// Puts the cells on every `spacing`th tile from the first, band after band.
    pub(crate) fn layout(self, sizes: [usize; 3], order: TileOrder, spacing: usize) -> Layout {
        let [outer, entries, inner] = sizes;
        let cuts = Split::among(self.depth).parts(entries);
        let depth = cuts.len();
        let across = inner.div_ceil(self.width);

        let mut stacks = Vec::new();
        for (band, outer) in Split::among(self.bands).parts(outer).enumerate() {
            for stack in 0..across {
                let cells = cuts.clone().enumerate().map(|(level, entries)| {
                    let in_band = match order {
                        TileOrder::RowMajor => level * across + stack,
                        TileOrder::ByStack => stack * depth + level,
                    };
                    let tile = (band * across * depth + in_band) * spacing;
                    PlacedCell { entries, tile }
                });
                stacks.push(Stack {
                    outer: outer.clone(),
                    inner: stack * self.width..inner.min((stack + 1) * self.width),
                    cells: cells.collect(),
                });
            }
        }
        Layout { stacks }
    }
}

impl Layout {
    /// The layout nearest to a tensor's mapping, unless that is ragged or not known.
    ///
    /// Each cut is found by walking one line of elements. That is exact for a mapping in blocks. Of
    /// a linear mapping, a cell gets the whole entries or slabs that begin on its tile.
    pub(crate) fn following(graph: &Graph, tensor: &Tensor) -> Option<Self> {
        let line = |axis: usize, from: [usize; 3]| {
            let mut ranges = from.map(|at| at..at + 1);
            ranges[axis] = 0..tensor.shape()[axis];
            runs_by_tile(graph, &tensor.slice_leading(ranges).ok()?)
        };

        let mut cells_left = MAX_CELLS_PER_TILE * graph.target().num_tiles();
        let mut stacks = Vec::new();
        for (outer, _) in line(0, [0, 0, 0])? {
            for (inner, _) in line(2, [outer.start, 0, 0])? {
                let runs = line(1, [outer.start, 0, inner.start])?;
                cells_left = cells_left.checked_sub(runs.len())?;

                let cells = runs
                    .into_iter()
                    .map(|(entries, tile)| PlacedCell { entries, tile });
                stacks.push(Stack {
                    outer: outer.clone(),
                    inner,
                    cells: cells.collect(),
                });
            }
        }
        Some(Self { stacks })
    }

    /// Each cell, with its stack.
    pub(crate) fn cells(&self) -> impl Iterator<Item = (&Stack, &PlacedCell)> {
        let stacks = self.stacks.iter();
        stacks.flat_map(|stack| stack.cells.iter().map(move |cell| (stack, cell)))
    }

    /// The cells of the deepest stack.
    pub(crate) fn depth(&self) -> usize {
        let depths = self.stacks.iter().map(|stack| stack.cells.len());
        depths.max().unwrap_or(0)
    }

    /// New storage of these sizes, on no tile yet, in which each stack is one run of memory. If no
    /// band is cut, that is a plain row-major variable.
    pub(crate) fn variable(
        &self,
        graph: &mut Graph,
        name: &str,
        dtype: DType,
        sizes: [usize; 3],
    ) -> Result<Tensor> {
        let [_, entries, inner] = sizes;
        if self.stacks.iter().all(|stack| stack.inner.len() == inner) {
            return graph.variable_of(name, dtype, sizes);
        }

        let storage = graph.variable_of(name, dtype, [sizes.iter().product()])?;
        let mut end = 0;
        let mut bands = Vec::new();
        for band in self.stacks.chunk_by(|a, b| a.outer == b.outer) {
            // Neighbours of one width make one strided view, which is cheaper than a join of them.
            let mut groups = Vec::new();
            for group in band.chunk_by(|a, b| a.inner.len() == b.inner.len()) {
                let slabs = group[0].outer.len();
                let width = group[0].inner.len();
                let start = end;
                end += group.len() * slabs * entries * width;

                let stored = storage.slice(start..end)?;
                let stacks = stored.reshape([group.len(), slabs, entries, width])?;
                groups.push(stacks.dim_roll(0, 2)?.flatten_axes(2..4)?);
            }
            bands.push(Tensor::concat(&groups, 2)?);
        }
        Tensor::concat(&bands, 0)
    }
}

/// The elements of a block that do not lie on `tile`. They all count if its mapping is not known.
pub(crate) fn elements_away(graph: &Graph, block: &Tensor, tile: usize) -> usize {
    let regions = graph.stacked_regions(block).unwrap_or_default();
    let at_home = regions.iter().filter(|region| region.tile() == tile);
    block.len() - at_home.map(Region::len).sum::<usize>()
}

/// A line of elements as the runs that lie on one tile each, in order. `None` if a tile's elements
/// alternate with others in a regular pattern, or the mapping is not known.
fn runs_by_tile(graph: &Graph, line: &Tensor) -> Option<Vec<(Range<usize>, usize)>> {
    let mut runs = Vec::new();
    for region in graph.regions(line).ok()? {
        let mut run = region.start()..region.start() + 1;
        for dim in region.dims() {
            let reach = (dim.size - 1) * dim.stride.unsigned_abs();
            match dim.stride < 0 {
                true => run.start -= reach,
                false => run.end += reach,
            }
        }
        if run.len() != region.len() {
            return None;
        }
        runs.push((run, region.tile()));
    }

    runs.sort_unstable_by_key(|(run, _)| run.start);
    runs.dedup_by(|(next, next_tile), (run, tile)| {
        let joins = tile == next_tile;
        if joins {
            run.end = next.end;
        }
        joins
    });
    Some(runs)
}

/// Counts from 1 to `most`, each about a quarter more than the last, for a planner to try.
pub(crate) fn counts_up_to(most: usize) -> impl Iterator<Item = usize> + Clone {
    let next = move |&count: &usize| (count < most).then(|| most.min(count + (count / 4).max(1)));
    std::iter::successors(Some(1), next)
}
