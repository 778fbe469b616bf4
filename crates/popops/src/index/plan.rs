//! Chooses the cells of a gather or a scatter.
//!
//! There are two candidates. One follows the table's mapping, so that only indices and slices move.
//! The other is the best grid for the sizes, to which the table is brought first. That wins where
//! the slices would outweigh the table, as they do with more lookups than a tile has entries.

use std::fmt;
use std::ops::Range;

use codelets::index::{Combine, Lookups};
use poplar_sim::limits::MAX_ELEMENTS;
use poplar_sim::mapping::Split;
use poplar_sim::{Graph, Result, Target, Tensor};

use super::cost::{Cost, IndexJob, Load, Task};
use crate::budget::affordable_tiles;
use crate::layout::{Grid, Layout, TileOrder, counts_up_to, elements_away};

/// A tile is left idle rather than given less than this of the table and the slice.
const MIN_TILE_BYTES: usize = 128;
/// On `host`, a thread is left idle rather than given less to copy than this: a few microseconds.
const MIN_THREAD_BYTES: usize = 32 << 10;
/// On `host`, a thread that passes over an entry must save more than the branch that it
/// mispredicts.
const MIN_SKIPPED_BYTES: usize = 128;
/// A tile stores whole words, so columns are cut between them.
const WORD_BYTES: usize = 4;
/// Moving a table takes memory for a second copy and for exchange code, so it must be this many
/// times quicker than leaving it.
const MOVING_GAIN: u64 = 2;
/// Sharing a scatter's lookups changes how its floats round, so it must be this many times quicker.
const SHARING_GAIN: u64 = 2;
/// A new table may give a tile one part in this many more than an even share.
const UNEVEN_SHARE: usize = 3;
/// It may in any case take one part in this many of a tile.
const SLIGHT_SHARE: u64 = 64;

/// A grid of tiles for an [`IndexJob`]. It displays as one line, fit for a log or a snapshot.
///
/// ```
/// use poplar_sim::{DType, Target};
/// use popops::{IndexJob, IndexPlan};
///
/// let job = IndexJob { outer: 1, entries: 30_522, inner: 384, lookups: 128, dtype: DType::F32 };
/// let plan = IndexPlan::table(&Target::mk2(), job);
/// assert!(plan.tiles() > 1000);
/// println!("{plan}");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexPlan {
    job: IndexJob,
    grid: Grid,
    /// The tiles among which each cell's lookups are shared.
    sharers: usize,
    cost: Cost,
}

/// The layout that an operation uses.
pub(super) struct Placement {
    pub layout: Layout,
    /// A cell's lookups are shared among this many tiles, of which its own is the first.
    pub sharers: usize,
    passes: usize,
    /// Whether the cells lie on their tiles already, except perhaps for their last vectors.
    pub is_in_place: bool,
}

impl IndexPlan {
    /// How [`create_gather_table`](crate::create_gather_table) lays a table out: the cheapest grid
    /// to gather from without moving it, among those that fill the tiles about evenly.
    ///
    /// Here and in the other two calls, sizes are brought within what an operation accepts.
    pub fn table(target: &Target, job: IndexJob) -> Self {
        let task = listed(job, None);
        let job = task.job;
        let table_bytes = job.sizes().iter().product::<usize>() * job.dtype.size();
        let even = table_bytes.div_ceil(target.num_tiles());
        let slight = (target.usable_bytes_per_tile() / SLIGHT_SHARE) as usize;
        let fair = (even + even / UNEVEN_SHARE).max(slight);

        let plans = grids(target, job).map(|grid| {
            let load = Load {
                moved_bytes: 0,
                moved_runs: 0,
                ..load_of(job, grid, 1)
            };
            Self::priced(target, task, grid, load)
        });
        let merit = |plan: &Self| (plan.cell_bytes().max(fair), plan.cost, plan.tiles());
        plans.min_by_key(merit).expect("one tile is a grid")
    }

    /// The plan of a [`gather`](crate::gather) whose table does not lie well for it.
    pub fn gather(target: &Target, job: IndexJob) -> Self {
        Self::moving(target, listed(job, None))
    }

    /// The plan of a [`scatter`](crate::scatter) whose table does not lie well for it.
    pub fn scatter(target: &Target, job: IndexJob, combine: Combine) -> Self {
        Self::moving(target, listed(job, Some(combine)))
    }

    /// The most tiles that take part.
    pub fn tiles(&self) -> usize {
        self.grid.cells(self.job.inner) * self.sharers
    }

    pub(super) fn layout(&self, order: TileOrder) -> Layout {
        self.grid.layout(self.job.sizes(), order, self.sharers)
    }

    fn cell_bytes(&self) -> usize {
        self.grid.cell(self.job.sizes()).iter().product::<usize>() * self.job.dtype.size()
    }

    fn priced(target: &Target, task: Task, grid: Grid, load: Load) -> Self {
        Self {
            job: task.job,
            grid,
            sharers: load.sharers,
            cost: task.cost(target, load),
        }
    }

    /// The cheapest grid to bring the table to.
    fn moving(target: &Target, task: Task) -> Self {
        let job = task.job;
        let price = |grid, sharers| Self::priced(target, task, grid, load_of(job, grid, sharers));
        if target.is_host() {
            let (grid, sharers) = host_grid(target, task);
            return price(grid, sharers);
        }

        let tiles = useful_tiles(target, job);
        let plans = grids(target, job).flat_map(|grid| {
            let most = (tiles / grid.cells(job.inner)).min(job.lookups);
            counts_up_to(most).map(move |sharers| price(grid, sharers))
        });
        let merit = |plan: &Self| {
            let reorders = task.combine.is_some() && plan.sharers > 1;
            let handicap = if reorders { SHARING_GAIN } else { 1 };
            let cycles = plan.cost.cycles.saturating_mul(handicap);
            (plan.cost.excess_bytes, cycles, plan.tiles())
        };
        plans.min_by_key(merit).expect("one tile is a grid")
    }
}

impl fmt::Display for IndexPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [slabs, entries, width] = self.grid.cell(self.job.sizes());
        let lookups = self.job.lookups.div_ceil(self.sharers * self.cost.passes);
        write!(
            f,
            "{} tiles, each with {slabs} × {entries} × {width} of the table and {} × {lookups} \
             lookups; stacks of {}; about {} cycles",
            self.tiles(),
            self.cost.passes,
            self.grid.depth,
            self.cost.cycles
        )
    }
}

impl Placement {
    /// The better candidate for a table of `[outer, entries, inner]`, of which none is 0.
    pub(super) fn choose(graph: &Graph, table: &Tensor, task: Task) -> Result<Self> {
        let target = graph.target();
        let plan = IndexPlan::moving(target, task);

        // Where float updates are summed in runs, those must not depend on the mapping.
        let rounds = matches!(task.combine, Some(Combine::Add | Combine::Mul))
            && task.job.dtype.is_float()
            && plan.sharers > 1;
        if !target.is_host()
            && !rounds
            && let Some(layout) = Layout::following(graph, table)
        {
            let cost = task.cost(target, load_in_place(graph, table, &layout)?);
            let handicapped = Cost {
                cycles: plan.cost.cycles.saturating_mul(MOVING_GAIN),
                ..plan.cost
            };
            if cost <= handicapped {
                tracing::debug!(cost.cycles, cost.passes, "the table stays where it lies");
                return Ok(Self {
                    layout,
                    sharers: 1,
                    passes: cost.passes,
                    is_in_place: true,
                });
            }
        }

        tracing::debug!(%plan, "the table goes to a grid");
        Ok(Self {
            layout: plan.layout(TileOrder::RowMajor),
            sharers: plan.sharers,
            passes: plan.cost.passes,
            is_in_place: false,
        })
    }

    /// For each pass, the lookups of each sharer.
    pub(super) fn passes(&self, lookups: usize) -> impl Iterator<Item = Vec<Range<usize>>> {
        Split::among(self.passes).parts(lookups).map(|pass| {
            let shares = Split::among(self.sharers).parts(pass.len());
            Vec::from_iter(shares.map(|share| pass.start + share.start..pass.start + share.end))
        })
    }
}

fn listed(job: IndexJob, combine: Option<Combine>) -> Task {
    let outer = job.outer.clamp(1, MAX_ELEMENTS);
    let inner = job.inner.clamp(1, MAX_ELEMENTS / outer);
    let longest = MAX_ELEMENTS / outer / inner;
    let job = IndexJob {
        outer,
        entries: job.entries.clamp(1, longest),
        inner,
        lookups: job.lookups.clamp(1, longest),
        dtype: job.dtype,
    };
    Task {
        job,
        lookups: Lookups::Listed,
        combine,
    }
}

fn useful_tiles(target: &Target, job: IndexJob) -> usize {
    let elements = job.outer * (job.entries + job.lookups) * job.inner;
    let worth_a_tile = (elements * job.dtype.size()).div_ceil(MIN_TILE_BYTES);
    affordable_tiles(target, elements).min(worth_a_tile)
}

/// The grids that are worth pricing.
fn grids(target: &Target, job: IndexJob) -> impl Iterator<Item = Grid> {
    let tiles = useful_tiles(target, job);
    let word = WORD_BYTES.div_ceil(job.dtype.size());

    // Cutting `outer` costs nothing, but may leave too few tiles over to use.
    let mut band_counts = vec![job.outer.min(tiles), 1];
    band_counts.dedup();
    band_counts.into_iter().flat_map(move |bands| {
        counts_up_to(job.inner.min(tiles / bands)).flat_map(move |stacks| {
            let width = job
                .inner
                .div_ceil(stacks)
                .next_multiple_of(word)
                .min(job.inner);
            let deepest = tiles / bands / job.inner.div_ceil(width);
            counts_up_to(deepest.min(job.entries)).map(move |depth| Grid {
                bands,
                width,
                depth,
            })
        })
    })
}

/// The grid and the sharers for threads, which all see the whole table where it lies.
fn host_grid(target: &Target, task: Task) -> (Grid, usize) {
    let job = task.job;
    let entry_bytes = job.inner * job.dtype.size();
    let slice_bytes = job.outer * job.lookups * entry_bytes;
    let threads = (slice_bytes / MIN_THREAD_BYTES).clamp(1, target.num_tiles());
    let bands = job.outer.min(threads);
    let spare = threads / bands;

    // Readers share the lookups. Writers must keep them in order, so they share the entries.
    let (depth, sharers) = match (task.combine, task.lookups) {
        (None, _) => (1, spare.min(job.lookups)),
        (Some(_), Lookups::Listed) if entry_bytes < MIN_SKIPPED_BYTES => (1, 1),
        (Some(_), _) => (spare.min(job.entries), 1),
    };
    let width = job.inner;
    (
        Grid {
            bands,
            width,
            depth,
        },
        sharers,
    )
}

/// The load of a grid to which a row-major table is brought.
fn load_of(job: IndexJob, grid: Grid, sharers: usize) -> Load {
    let cell @ [slabs, entries, width] = grid.cell(job.sizes());
    let runs_per_slab = if width == job.inner { 1 } else { entries };
    Load {
        cell,
        depth: grid.depth,
        sharers,
        moved_bytes: (slabs * entries * width * job.dtype.size()) as u64,
        moved_runs: (slabs * runs_per_slab) as u64,
    }
}

/// The load of a layout that follows a table. A tile with several cells counts as having one that
/// is as wide as they are together.
fn load_in_place(graph: &Graph, table: &Tensor, layout: &Layout) -> Result<Load> {
    let mut columns = vec![0; graph.target().num_tiles()];
    let mut moved = columns.clone();
    let mut entries = 1;
    let mut width = 1;
    for (stack, cell) in layout.cells() {
        let block = stack.of(table, &cell.entries)?;
        let last_vector = match stack.outer.len() {
            1 => stack.inner.len(),
            slabs => block.len() / slabs,
        };
        // A vector that is partly elsewhere is fetched whole.
        moved[cell.tile] += match elements_away(graph, &block, cell.tile) {
            0 => 0,
            away if away <= last_vector => last_vector,
            _ => block.len(),
        };
        columns[cell.tile] += stack.columns();
        entries = entries.max(cell.entries.len());
        width = width.max(stack.inner.len());
    }

    let columns = columns.into_iter().max().unwrap_or(0);
    let moved = moved.into_iter().max().unwrap_or(0);
    Ok(Load {
        cell: [columns.div_ceil(width), entries, width],
        depth: layout.depth(),
        sharers: 1,
        moved_bytes: (moved * table.dtype().size()) as u64,
        moved_runs: moved.min(1) as u64,
    })
}
