//! What a gather or a scatter costs its busiest tile, in cycles and in temporary memory.
//!
//! The kernels give their own cycles, and the target prices the exchanges.

use codelets::index::{
    ApplyUpdates, Cell, CollectUpdates, Combine, Gather, Lookups, MergeSlices, Scatter,
};
use poplar_sim::{DType, Target};

/// The most slices that one vertex merges. More would save a step, at the price of messages that
/// are many and short.
const MAX_FAN_IN: usize = 16;
/// A tile is left out of a merge rather than given a shorter piece of each slice than this.
pub(super) const MIN_PIECE_BYTES: usize = 128;
/// Temporaries get one part in this many of a tile, since the table and the rest of the graph need
/// room too.
const TEMPORARY_SHARE: u64 = 3;
/// Each pass has vertices of its own, so this bounds the size of the graph.
const MAX_PASSES: u64 = 64;

/// The sizes of a gather or a scatter. The table is seen as `[outer, entries, inner]` about the
/// indexed axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexJob {
    /// The product of the axes before the indexed one.
    pub outer: usize,
    /// The size of the indexed axis.
    pub entries: usize,
    /// The product of the axes after it.
    pub inner: usize,
    /// The number of indices.
    pub lookups: usize,
    /// The table's type.
    pub dtype: DType,
}

impl IndexJob {
    pub(super) fn sizes(self) -> [usize; 3] {
        [self.outer, self.entries, self.inner]
    }
}

/// A job, with what is to be done.
#[derive(Clone, Copy)]
pub(super) struct Task {
    pub job: IndexJob,
    /// Only whether they are listed or a window matters.
    pub lookups: Lookups,
    /// How a scatter combines. A gather has none.
    pub combine: Option<Combine>,
}

/// What a layout gives its busiest tile.
#[derive(Clone, Copy)]
pub(super) struct Load {
    /// Its slabs, entries and width.
    pub cell: [usize; 3],
    /// The cells of its stack.
    pub depth: usize,
    /// The tiles among which each cell's lookups are shared.
    pub sharers: usize,
    /// The bytes of the table that must be brought to it.
    pub moved_bytes: u64,
    /// How many runs those come in.
    pub moved_runs: u64,
}

/// The cost of a load. Less is better, and the first field that differs decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    /// The bytes by which the temporaries exceed their share of a tile.
    pub excess_bytes: u64,
    pub cycles: u64,
    /// The lookups are taken in this many runs, one after another, to save memory.
    pub passes: usize,
}

impl Task {
    pub(super) fn cost(self, target: &Target, load: Load) -> Cost {
        let [slabs, entries, width] = load.cell;
        let cell = Cell {
            axis_len: self.job.entries,
            first: 0,
            entries,
            slabs,
            width,
            dtype: self.job.dtype,
            has_entry_vectors: false,
        };
        let lookups = self.job.lookups.div_ceil(load.sharers);

        let (fixed_bytes, lookup_bytes) = self.temporaries(cell, load);
        let budget = target.usable_bytes_per_tile() / TEMPORARY_SHARE;
        // If the table alone is over budget, passes still keep the rest small.
        let room = budget.saturating_sub(fixed_bytes).max(budget / 4).max(1);
        let passes = (lookups as u64 * lookup_bytes).div_ceil(room);
        let passes = passes.clamp(1, MAX_PASSES).min(lookups as u64) as usize;

        let lookups = lookups.div_ceil(passes);
        let pass_cycles = match self.combine {
            None => self.gather_cycles(target, cell, load, lookups),
            Some(combine) => self.scatter_cycles(target, cell, load, lookups, combine),
        };
        Cost {
            excess_bytes: (fixed_bytes + lookups as u64 * lookup_bytes).saturating_sub(budget),
            cycles: pass_cycles.saturating_mul(passes as u64),
            passes,
        }
    }

    /// The temporary bytes that a tile needs in any case, and those that it needs for each lookup.
    fn temporaries(self, cell: Cell, load: Load) -> (u64, u64) {
        let entry = entry_bytes(cell);
        let position = self.position_bytes(1);
        match self.combine {
            None if load.depth == 1 => (load.moved_bytes, position),
            // A tile holds its own slice while it receives as much of the others.
            None => (load.moved_bytes, position + 2 * entry),
            Some(_) if load.sharers == 1 => (load.moved_bytes, position + entry),
            Some(_) => (2 * collected_bytes(cell), position + entry),
        }
    }

    fn position_bytes(self, lookups: usize) -> u64 {
        match self.lookups {
            Lookups::Listed => (lookups * size_of::<u32>()) as u64,
            Lookups::Window { .. } => 0,
        }
    }

    fn gather_cycles(self, target: &Target, cell: Cell, load: Load, lookups: usize) -> u64 {
        let fetch = target.exchange_cycles(self.position_bytes(lookups)) + load.move_cycles(target);
        let gather = Gather::worker_cycles(target, cell, self.lookups, lookups);
        let mut cycles = fetch + target.compute_cycles(gather);

        let slice_bytes = lookups * entry_bytes(cell) as usize;
        let fan_in = fan_in(load.depth);
        let mut merged = 1;
        while merged < load.depth {
            merged = load.depth.min(merged * fan_in);
            let piece = slice_bytes
                .div_ceil(merged)
                .max(MIN_PIECE_BYTES)
                .min(slice_bytes);
            cycles += target.exchange_cycles((fan_in * piece) as u64);
            cycles += target.compute_cycles(MergeSlices::worker_cycles(target, fan_in, piece));
        }
        cycles
    }

    fn scatter_cycles(
        self,
        target: &Target,
        cell: Cell,
        load: Load,
        lookups: usize,
        combine: Combine,
    ) -> u64 {
        let slice_bytes = lookups as u64 * entry_bytes(cell);
        let fetch = target.exchange_cycles(self.position_bytes(lookups) + slice_bytes);
        if load.sharers == 1 {
            let scatter = Scatter::worker_cycles(target, cell, self.lookups, lookups, combine);
            let there_and_back = match load.move_cycles(target) {
                0 => 0,
                cycles => 2 * cycles + target.exchange_cycles(0),
            };
            return fetch + target.compute_cycles(scatter) + there_and_back;
        }

        let collect = CollectUpdates::worker_cycles(target, cell, self.lookups, lookups, combine);
        let piece = Cell {
            entries: cell.entries.div_ceil(load.sharers),
            ..cell
        };
        let copies = target.exchange_cycles((load.sharers as u64 + 1) * collected_bytes(piece));
        let apply = ApplyUpdates::worker_cycles(target, piece, load.sharers, combine);
        let home = target.exchange_cycles(collected_bytes(piece));
        fetch + target.compute_cycles(collect) + copies + target.compute_cycles(apply) + home
    }
}

impl Load {
    /// What bringing the table adds to an exchange.
    fn move_cycles(self, target: &Target) -> u64 {
        let run_bytes = self.moved_bytes.div_ceil(self.moved_runs.max(1));
        target.rows_cycles(self.moved_runs, run_bytes, 1)
    }
}

/// The bytes of one entry of all a cell's slabs.
fn entry_bytes(cell: Cell) -> u64 {
    (cell.slabs * cell.width * cell.dtype.size()) as u64
}

/// The bytes of a copy of a cell, with a flag for each entry.
fn collected_bytes(cell: Cell) -> u64 {
    cell.entries as u64 * (entry_bytes(cell) + 1)
}

/// How many slices each vertex merges, so that `depth` of them take the fewest steps, and those are
/// alike.
pub(super) fn fan_in(depth: usize) -> usize {
    let steps = (depth.max(2) - 1).ilog(MAX_FAN_IN) + 1;
    let suffices = |fan_in: &usize| fan_in.pow(steps) >= depth;
    (2..MAX_FAN_IN).find(suffices).unwrap_or(MAX_FAN_IN)
}
