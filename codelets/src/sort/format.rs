//! What a record holds, and from that, the scratch and the cycles of the kernels.

use poplar_sim::{DType, Target};

use super::records::{Records, RecordsMut};
use super::{bare, row, runs};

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
/// A top-k sorts the best keys of a row's chunks to find [a bar](super::select). It takes the
/// longest of these chunks of which there are two for each key that is kept.
const CHUNK_LENS: [usize; 3] = [64, 8, 4];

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
        self.key.size() + position + self.value_size()
    }

    /// The scratch of a [`SortRows`](super::SortRows) that keeps `keep` of each `len` keys.
    pub fn sort_scratch(self, target: &Target, len: usize, keep: usize) -> usize {
        // The quickest ways need a second copy of a long row, for which an IPU's tile has no room.
        let is_roomy = target.is_host();
        if self.is_bare() && keep == len {
            bare::scratch(len, self.key.size(), is_roomy)
        } else {
            row::scratch(len, keep, is_roomy)
        }
    }

    /// The scratch of a [`MergeRuns`](super::MergeRuns) that writes `len` records.
    pub fn merge_scratch(self, target: &Target, len: usize) -> usize {
        runs::scratch(len, target.usable_bytes_per_tile() / MERGE_SCRATCH_SHARE)
    }

    /// The worker cycles of a [`SortRows`](super::SortRows) that keeps `keep` of `len` keys in each
    /// row.
    pub fn sort_cycles(self, target: &Target, rows: usize, len: usize, keep: usize) -> u64 {
        let per_level = self.cycles_per_merged_record(target, 2);
        let merge_sort = |len: usize| len as u64 * levels(len).max(1) * per_level;
        let scan = |len: usize| len as u64 * SCAN_CYCLES * self.slowdown(target);
        let mut chunk_lens = CHUNK_LENS.into_iter();
        let row = match chunk_lens.find(|chunk_len| keep > 0 && len / chunk_len >= 2 * keep) {
            _ if keep == 1 => scan(len) + merge_sort(1),
            Some(chunk_len) => {
                // The chunks that beat the bar and the end of the row are read again, with the
                // ties.
                let read_again = (keep + 1) * chunk_len + keep;
                scan(len + read_again) + merge_sort(len / chunk_len) + merge_sort(keep)
            }
            None => merge_sort(len),
        };
        SETUP_CYCLES + shared(target, row.saturating_mul(rows as u64))
    }

    /// The worker cycles of a [`MergeRuns`](super::MergeRuns) that writes `len` of the `total`
    /// records of so many runs.
    pub fn merge_cycles(self, target: &Target, runs: usize, total: usize, len: usize) -> u64 {
        // Each worker finds the start of its own stretch, at the cost of a binary search for each
        // pair of runs.
        let pairs = (runs * runs.saturating_sub(1) / 2) as u64;
        let search = pairs * levels(total) * (COMPARE_CYCLES + 2 * MOVE_CYCLES);
        let merge = len as u64 * self.cycles_per_merged_record(target, runs);
        SETUP_CYCLES + search + shared(target, merge)
    }

    /// The columns of some records in this format.
    #[inline]
    pub(super) fn records<'a, K>(
        self,
        keys: &'a [K],
        values: &'a [u8],
        positions: &'a [u32],
    ) -> Records<'a, K> {
        Records {
            keys,
            positions,
            values,
            value_size: self.value_size(),
        }
    }

    /// As [`Self::records`], to write them.
    pub(super) fn records_mut<'a, K>(
        self,
        keys: &'a mut [K],
        values: &'a mut [u8],
        positions: &'a mut [u32],
    ) -> RecordsMut<'a, K> {
        RecordsMut {
            keys,
            positions,
            values,
            value_size: self.value_size(),
        }
    }

    #[inline]
    fn value_size(self) -> usize {
        self.value.map_or(0, DType::size)
    }

    /// Whether the keys can be sorted as plain numbers, with nothing following each one about.
    pub(super) fn is_bare(self) -> bool {
        self.value.is_none() && self.positions != Positions::All
    }

    /// Keys are compared as their ranks, so even `float64` costs only what a 64-bit integer does.
    fn slowdown(self, target: &Target) -> u64 {
        target.slowdown(self.key.sort_key())
    }

    /// On an IPU, a record wins a knock-out among the heads of the runs, and is then moved once.
    /// Vectors merge only two runs at a time.
    fn cycles_per_merged_record(self, target: &Target, runs: usize) -> u64 {
        let moved = if self.is_bare() {
            self.key.size()
        } else {
            self.record_bytes()
        };
        let words_moved = moved.div_ceil(size_of::<u32>()) as u64;
        let moves = if target.is_host() {
            levels(runs).max(1)
        } else {
            1
        };
        levels(runs) * COMPARE_CYCLES * self.slowdown(target) + moves * MOVE_CYCLES * words_moved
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
