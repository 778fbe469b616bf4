//! The part of a table that one vertex holds, and which of its entries the lookups name.

use std::ops::Range;

use poplar_sim::{DType, Target};

// In worker cycles, by our count of the instructions.

/// To enter a vertex and to divide its work.
const ENTRY_CYCLES: u64 = 30;
/// To load a position. That is all that a cell with the whole axis needs.
const LOAD_CYCLES: u64 = 1;
/// To load a position, subtract the cell's first, compare and branch.
const TEST_CYCLES: u64 = 4;
/// To work out where a run of elements starts.
pub(super) const RUN_CYCLES: u64 = 3;

/// An offset that is not within the sliced axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the offset {offset} is past the end of an axis of {axis_len} entries")]
pub struct OffsetError {
    /// The offset.
    pub offset: u32,
    /// The size of the axis.
    pub axis_len: usize,
}

/// A block of a table that is seen as `[outer, entries, inner]`. Its part at one index of `outer`
/// is a *slab*.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    /// The entries of the whole axis.
    pub axis_len: usize,
    /// The first entry that the cell has.
    pub first: usize,
    /// How many it has: at least one.
    pub entries: usize,
    /// Its slabs.
    pub slabs: usize,
    /// The elements that it has of one entry of one slab: at least one.
    pub width: usize,
    /// Their type.
    pub dtype: DType,
    /// Whether its list field has a vector for each entry of each slab, and not one for each slab.
    /// Entries that are not adjacent in memory can then be used where they lie.
    pub has_entry_vectors: bool,
}

/// What a vertex's `positions` mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookups {
    /// There is a position for each lookup, and all are within the axis.
    Listed,
    /// There is one offset, and the lookups name consecutive entries. They wrap past the end.
    Window {
        /// The entries between the offset and this vertex's first lookup.
        skip: usize,
        /// The vertex's lookups, which are no more than the axis has entries.
        len: usize,
        /// Whether an offset past the end counts as 0, and not as an error.
        remap_out_of_bounds: bool,
    },
}

/// Consecutive lookups that name consecutive entries of a cell, in one of its vectors.
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// The first entry, counted from the cell's first.
    pub entry: usize,
    pub lookup: usize,
    pub len: usize,
}

impl Cell {
    #[inline]
    pub(super) fn entry_bytes(self) -> usize {
        self.width * self.dtype.size()
    }

    /// The lookups of a slice of so many elements.
    pub(super) fn lookups_in(self, elements: usize) -> usize {
        elements / (self.slabs * self.width).max(1)
    }

    /// The bytes of `len` entries from the `first`, in a vector of whole entries.
    #[inline]
    pub(super) fn bytes(self, first: usize, len: usize) -> Range<usize> {
        first * self.entry_bytes()..(first + len) * self.entry_bytes()
    }

    /// The vector of the list field that holds `len` entries of a slab, and their bytes in it.
    #[inline]
    pub(super) fn find(self, slab: usize, entry: usize, len: usize) -> (usize, Range<usize>) {
        match self.has_entry_vectors {
            true => (slab * self.entries + entry, self.bytes(0, len)),
            false => (slab, self.bytes(entry, len)),
        }
    }

    /// Visits, in order, the lookups that name the cell's entries.
    #[inline]
    pub(super) fn for_each_run(
        self,
        lookups: Lookups,
        positions: &[u32],
        mut visit: impl FnMut(Run),
    ) -> Result<(), OffsetError> {
        let Lookups::Window {
            skip,
            len,
            remap_out_of_bounds,
        } = lookups
        else {
            for (lookup, &position) in positions.iter().enumerate() {
                let entry = (position as usize).wrapping_sub(self.first);
                if entry < self.entries {
                    visit(Run {
                        entry,
                        lookup,
                        len: 1,
                    });
                }
            }
            return Ok(());
        };

        let axis_len = self.axis_len;
        let start = match positions[0] {
            offset if (offset as usize) < axis_len => (offset as usize + skip) % axis_len,
            _ if remap_out_of_bounds => skip,
            offset => return Err(OffsetError { offset, axis_len }),
        };
        let longest = if self.has_entry_vectors { 1 } else { len };

        // On an axis laid twice end to end, the window does not wrap, and the cell appears twice.
        for cell_start in [self.first, self.first + axis_len] {
            let end = (start + len).min(cell_start + self.entries);
            for at in (start.max(cell_start)..end).step_by(longest.max(1)) {
                visit(Run {
                    entry: at - cell_start,
                    lookup: at - start,
                    len: longest.min(end - at),
                });
            }
        }
        Ok(())
    }

    /// The cycles, of all workers together, to find which of `len` lookups name the cell's entries.
    pub(super) fn search_cycles(self, lookups: Lookups, len: usize) -> u64 {
        let tests = match lookups {
            Lookups::Listed => len,
            Lookups::Window { .. } => 1,
        };
        let has_all = self.entries == self.axis_len;
        (self.slabs * tests) as u64 * if has_all { LOAD_CYCLES } else { TEST_CYCLES }
    }

    /// The cycles, of all workers together, to go once through `len` looked-up entries of each
    /// slab, spending `per_vector` on each of their vectors.
    pub(super) fn pass_cycles(
        self,
        target: &Target,
        lookups: Lookups,
        len: usize,
        per_vector: u64,
    ) -> u64 {
        let (runs, run_bytes) = match lookups {
            Lookups::Listed => (len, self.entry_bytes()),
            Lookups::Window { .. } => (1, len * self.entry_bytes()),
        };
        let vectors = run_bytes.div_ceil(target.vector_bytes) as u64;
        (self.slabs * runs) as u64 * (RUN_CYCLES + vectors * per_vector)
    }
}

/// The cycles of the slowest worker of a vertex whose workers share `work` evenly.
pub(super) fn shared_cycles(target: &Target, work: u64) -> u64 {
    ENTRY_CYCLES + work.div_ceil(target.workers as u64)
}
