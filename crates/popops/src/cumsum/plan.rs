//! Chooses how to share a running sum among tiles.
//!
//! Columns are independent, so they are shared first. If tiles are left over, the axis can be cut
//! too, between its blocks. That takes three steps where whole columns take one.

use std::fmt;

use codelets::scan::{BlockTotals, RunningSums, ScanShape};
use poplar_sim::limits::MAX_ELEMENTS;
use poplar_sim::{DType, Target};

use crate::budget::affordable_tiles;
use crate::layout::{Grid, counts_up_to};

/// The shortest block. An axis no longer than this is summed plainly, one entry after another.
const MIN_BLOCK_LEN: usize = 256;
/// A tile is left idle rather than given fewer elements.
const MIN_TILE_ELEMENTS: usize = 32;
/// On `host`, a thread is left idle rather than given fewer: a few microseconds.
const MIN_THREAD_ELEMENTS: usize = 8 << 10;
/// A cell may take one part in this many of a tile, which holds both its input and its sums.
const CELL_SHARE: u64 = 4;

/// How a [`cumsum`](crate::cumsum()) is spread over the tiles, unless its input already lies in
/// whole columns. It displays as one line, fit for a log or a snapshot.
///
/// ```
/// use poplar_sim::{DType, Target};
/// use popops::CumsumPlan;
///
/// let plan = CumsumPlan::new(&Target::mk2(), [1, 1 << 20, 1], DType::F32);
/// assert_eq!(plan.tiles(), 1024);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CumsumPlan {
    sizes: [usize; 3],
    /// Over `[outer, blocks, inner]`. If it is deeper than 1, each band is one slab.
    pub(super) grid: Grid,
    /// The largest cell.
    shape: ScanShape,
    pub(super) cycles: u64,
}

impl CumsumPlan {
    /// The plan for a tensor that is seen as `[outer, entries, inner]` about the summed axis. Sizes
    /// are brought within what an operation accepts.
    pub fn new(target: &Target, [outer, entries, inner]: [usize; 3], dtype: DType) -> Self {
        let outer = outer.clamp(1, MAX_ELEMENTS);
        let entries = entries.clamp(1, MAX_ELEMENTS / outer);
        let inner = inner.clamp(1, MAX_ELEMENTS / outer / entries);
        let sizes = [outer, entries, inner];
        let elements = outer * entries * inner;

        // Threads read the input where it lies, so they take whole entries.
        let (tiles, most_stacks) = match target.is_host() {
            true => (target.num_tiles().min(elements / MIN_THREAD_ELEMENTS), 1),
            false => {
                let tiles = affordable_tiles(target, elements);
                (tiles.min(elements / MIN_TILE_ELEMENTS), inner)
            }
        };
        let bands = outer.min(tiles).max(1);
        let spare = tiles / bands;
        let blocks = entries.div_ceil(block_len(entries));

        let grids = counts_up_to(spare.min(most_stacks)).flat_map(|stacks| {
            let width = inner.div_ceil(stacks);
            let deepest = blocks.min(spare / inner.div_ceil(width));
            counts_up_to(deepest).map(move |depth| Grid {
                bands,
                width,
                depth,
            })
        });
        let budget = target.usable_bytes_per_tile() / CELL_SHARE;
        let plans = grids.map(|grid| Self::priced(target, sizes, dtype.computed_in(), grid));
        let merit = |plan: &Self| (plan.cell_bytes().max(budget), plan.cycles, plan.tiles());
        plans.min_by_key(merit).expect("one tile is a grid")
    }

    /// The most tiles that take part.
    pub fn tiles(&self) -> usize {
        self.grid.cells(self.sizes[2])
    }

    fn slabs(&self) -> usize {
        self.sizes[0].div_ceil(self.grid.bands)
    }

    fn cell_bytes(&self) -> u64 {
        (self.slabs() * self.shape.entries * self.shape.width * self.shape.dtype.size()) as u64
    }

    fn priced(target: &Target, sizes: [usize; 3], dtype: DType, grid: Grid) -> Self {
        let entries = sizes[1];
        let block_len = block_len(entries);
        let blocks = entries.div_ceil(block_len);
        let shape = ScanShape {
            entries: entries.min(blocks.div_ceil(grid.depth) * block_len),
            width: grid.width,
            block_len,
            reverse: false,
            dtype,
        };
        let mut plan = Self {
            sizes,
            grid,
            shape,
            cycles: 0,
        };

        let fetch = target.exchange_cycles(plan.cell_bytes());
        let sums = RunningSums::worker_cycles(target, shape, plan.slabs());
        plan.cycles = fetch + target.compute_cycles(sums);
        if grid.depth > 1 {
            let totals = BlockTotals::worker_cycles(target, shape);
            let of_totals = ScanShape {
                entries: blocks,
                ..shape
            };
            let carries = RunningSums::worker_cycles(target, of_totals, 1);
            let totals_bytes = (blocks * grid.width * dtype.size()) as u64;

            plan.cycles += fetch + target.compute_cycles(totals);
            plan.cycles += target.exchange_cycles(totals_bytes) + target.compute_cycles(carries);
        }
        plan
    }
}

impl fmt::Display for CumsumPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} tiles, each with {} × {} × {}; the axis in {} parts; about {} cycles",
            self.tiles(),
            self.slabs(),
            self.shape.entries,
            self.shape.width,
            self.grid.depth,
            self.cycles
        )
    }
}

/// The entries of a block. This fixes the order of the additions, so it depends on the axis alone.
/// Near the square root, summing a block takes as long as summing the blocks' totals, and the
/// rounding error is least.
pub(super) fn block_len(entries: usize) -> usize {
    entries.isqrt().next_power_of_two().max(MIN_BLOCK_LEN)
}
