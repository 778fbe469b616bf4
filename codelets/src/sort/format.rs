//! What a record holds, and from that, the scratch and the cycles of the kernels.

use poplar_sim::{DType, Target};

use super::select::Filter;
use super::{row, runs};

/// Which positions travel with the keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Positions {
    /// There is no such column.
    None,
    /// Only those of zeros and NaNs are meaningful: the keys that can be equal and yet be told
    /// apart.
    OfTies,
    /// Every key's.
    All,
}

/// The columns of a record, and the direction of the sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecordFormat {
    /// The type of the keys.
    pub key: DType,
    /// The type of the values, if there are any.
    pub value: Option<DType>,
    /// Which positions there are.
    pub positions: Positions,
    /// Whether larger keys come first.
    pub descending: bool,
}

/// Unpacking a vertex and dividing its work among the workers, as for the vendor's
/// compare-and-swap.
const SETUP_CYCLES: u64 = 45;

// The rest are our count of the instructions in a scalar merge sort of 32-bit ranks.

/// Comparing the heads of two runs, branching, and testing for the end of one.
const COMPARE_CYCLES: u64 = 6;
/// Loading, storing and stepping past 32 bits of a record.
const MOVE_CYCLES: u64 = 3;
/// Loading a key, ranking it, and keeping the better of it and another.
const SCAN_CYCLES: u64 = 3;

/// The scratch of a merge takes at most one part in this many of a tile.
const MERGE_SCRATCH_SHARE: u64 = 8;

impl RecordFormat {
    /// The bytes of one record, over all its columns.
    pub fn record_bytes(self) -> usize {
        let position = if self.positions == Positions::None {
            0
        } else {
            size_of::<u32>()
        };
        self.key.size() + position + self.value.map_or(0, DType::size)
    }

    /// The scratch of a [`SortRows`](super::SortRows) that keeps `keep` of each `len` keys.
    pub fn sort_scratch(self, len: usize, keep: usize) -> usize {
        if self.is_bare() && keep == len {
            row::bare_scratch(len, self.key.size())
        } else {
            row::records_scratch(len, keep)
        }
    }

    /// The scratch of a [`MergeRuns`](super::MergeRuns) that writes `len` records.
    pub fn merge_scratch(self, target: &Target, len: usize) -> usize {
        runs::scratch(len, target.usable_bytes_per_tile() / MERGE_SCRATCH_SHARE)
    }

    /// The worker cycles of a [`SortRows`](super::SortRows) that keeps `keep` of `len` keys in each
    /// row.
    pub fn sort_cycles(self, target: &Target, rows: usize, len: usize, keep: usize) -> u64 {
        let merge_sort =
            |len: usize| len as u64 * levels(len).max(1) * self.cycles_per_merged_record(target);
        let row = Filter::new(len, keep).map_or(merge_sort(len), |filter| {
            let scanned = (len + filter.max_survivors()) as u64;
            scanned * SCAN_CYCLES * self.slowdown(target)
                + merge_sort(filter.chunks)
                + merge_sort(keep)
        });
        SETUP_CYCLES + shared(target, row.saturating_mul(rows as u64))
    }

    /// The worker cycles of a [`MergeRuns`](super::MergeRuns) that writes `len` of `total` records.
    pub fn merge_cycles(self, target: &Target, total: usize, len: usize) -> u64 {
        // Each worker searches for the start of its own stretch.
        let search = levels(total) * (COMPARE_CYCLES + 2 * MOVE_CYCLES);
        SETUP_CYCLES + search + shared(target, len as u64 * self.cycles_per_merged_record(target))
    }

    /// Whether the keys can be sorted as plain numbers, with nothing following each one about.
    pub(super) fn is_bare(self) -> bool {
        self.value.is_none() && self.positions != Positions::All
    }

    /// Keys are compared as their ranks, so even `float64` costs only what a 64-bit integer does.
    fn slowdown(self, target: &Target) -> u64 {
        target.slowdown(self.key.sort_key())
    }

    fn cycles_per_merged_record(self, target: &Target) -> u64 {
        let moved = if self.is_bare() {
            self.key.size()
        } else {
            self.record_bytes()
        };
        let words_moved = moved.div_ceil(size_of::<u32>()) as u64;
        COMPARE_CYCLES * self.slowdown(target) + MOVE_CYCLES * words_moved
    }
}

/// The halvings that take `len` down to 1.
fn levels(len: usize) -> u64 {
    len.next_power_of_two().ilog2().into()
}

/// One worker's part of scalar work. An IPU merges one record at a time; a wider data path merges
/// more.
fn shared(target: &Target, cycles: u64) -> u64 {
    cycles.div_ceil((target.workers * target.vector_width(DType::U64)) as u64)
}
