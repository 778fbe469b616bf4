//! The shape of a vertex's work, and the way that the kernel walks it.

use poplar_sim::Target;

use super::cascade::cascade_height;
use super::loops::{DEEPEST_ENTRY, LARGEST_ENTRY, LEAST_LONGEST_RUN, STREAMS};
use super::op::ReduceOp;

/// From this length, folding each run across its lanes costs less than keeping a lane for each
/// element, if the rows are few.
const LONG_RUN: usize = 32;
/// With this many rows it is cheaper to keep the lanes, as long as those of as many runs fit.
const MANY: usize = 8;
/// Narrow rows are read several at a time, as one row of up to this many elements.
pub(super) const FULL_ROW: usize = DEEPEST_ENTRY;
/// Vectors of up to this many elements are quicker to copy together than to join one by one.
const TINY_VECTOR: usize = 16;

/// Neighbouring results whose elements lie in one rhythm.
///
/// Each batch entry takes the next `vectors` vectors of the input and gives `width` results. A
/// vector is any number of rows, and a row has `inner` adjacent elements for each result in turn:
///
/// ```text
/// a a a a b b b b            contiguous: width 2, inner 4
/// a b c a b c a b c          strided: width 3, inner 1
/// a a b b | a a b b a a b b  scattered: width 2, inner 2, in 2 vectors
/// ```
///
/// If the group [has small entries](Self::has_small_entries), each of `vectors` vectors may hold
/// its part of several entries, one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    /// How often the group repeats.
    pub batch: usize,
    /// The vectors of one entry.
    pub vectors: usize,
    /// The results of one entry, at least 1.
    pub width: usize,
    /// The adjacent elements of one result, at least 1. With one result, vectors may have any
    /// length.
    pub inner: usize,
    /// All the elements of one result.
    pub depth: usize,
    /// The separate stretches of tile memory that a worker must visit for one result.
    pub pieces: usize,
}

/// How the kernel takes a group.
#[derive(Clone, Copy)]
pub(super) enum Walk {
    /// Whole entries, `at_once` of them.
    Across { at_once: usize, shape: EntryShape },
    /// Each run of so many columns is folded to a value.
    Along { columns: usize },
    /// The rows are joined element by element into one small entry, which is reduced last. It has
    /// some of the columns, and as many rows as are read abreast.
    Down { widest: EntryShape },
}

/// An entry's part of one vector.
#[derive(Clone, Copy)]
pub(super) struct EntryShape {
    pub(super) rows: usize,
    pub(super) width: usize,
    pub(super) inner: usize,
}

impl EntryShape {
    pub(super) fn row_len(self) -> usize {
        self.width * self.inner
    }

    pub(super) fn len(self) -> usize {
        self.rows * self.row_len()
    }

    /// The room to reduce so many entries in: their results, and their joined rows if those are
    /// yet to be folded.
    pub(super) fn accumulators(self, count: usize) -> usize {
        let has_both = self.rows > 1 && self.inner > 1;
        count * (self.width + if has_both { self.row_len() } else { 0 })
    }
}

impl Group {
    /// Whether the kernel takes many entries at once if they share their vectors, which saves most
    /// of the time of small ones.
    pub fn has_small_entries(&self) -> bool {
        self.small_entry().is_some()
    }

    /// The usual number of adjacent elements that belong to one result.
    pub(super) fn run(&self) -> usize {
        if self.width == 1 {
            self.depth / self.vectors.max(1)
        } else {
            self.inner
        }
    }

    /// Whether its vectors are many and tiny, as are the partials that come from many tiles.
    pub(super) fn is_scattered(&self) -> bool {
        self.vectors >= MANY && self.depth * self.width <= TINY_VECTOR * self.vectors
    }

    fn small_entry(&self) -> Option<EntryShape> {
        // Only the vectors of a single entry can differ in length.
        let is_regular = self.vectors == 1 || self.batch > 1;
        if !is_regular || self.depth * self.width > LARGEST_ENTRY * self.vectors || self.depth == 0
        {
            return None;
        }
        let entry = EntryShape {
            rows: self.depth / (self.vectors * self.run()),
            width: self.width,
            inner: self.run(),
        };
        (entry.rows <= DEEPEST_ENTRY).then_some(entry)
    }

    /// The walk whose rows have at most `lanes` running results, which is at least
    /// [`LARGEST_ENTRY`].
    pub(super) fn walk(&self, lanes: usize) -> Walk {
        if let Some(shape) = self.small_entry() {
            let kept = match self.vectors {
                1 => shape.row_len(),
                _ => shape.len(),
            };
            let at_once = self.batch.min(lanes / kept);
            return Walk::Across { at_once, shape };
        }

        let run = self.run();
        let has_many_rows = self.width > 1 && self.depth >= MANY * run && MANY * run <= lanes;
        if self.depth <= run || (run >= LONG_RUN && !has_many_rows) {
            let columns = self.width.min(lanes);
            return Walk::Along { columns };
        }

        let inner = if self.width == 1 { 1 } else { self.inner };
        let stretches = if self.is_scattered() { 1 } else { self.vectors };
        let rows_together = self.depth / (inner * stretches);
        let fit_abreast = FULL_ROW / (self.width * inner);
        let widest = EntryShape {
            // A power of two, so that the rows fill whole vectors, and few enough to leave a row
            // for each stream.
            rows: 1 << fit_abreast.min(rows_together / STREAMS).max(1).ilog2(),
            width: self.width.min(lanes / inner),
            inner,
        };
        Walk::Down { widest }
    }

    /// The running results that the kernel needs room for.
    pub(super) fn accumulators(&self, lanes: usize) -> usize {
        match self.walk(lanes) {
            Walk::Across { at_once, shape } => {
                let stack = match self.vectors {
                    1 => 0,
                    vectors => shape.len() * cascade_height(vectors),
                };
                at_once * stack + shape.accumulators(at_once)
            }
            Walk::Along { columns } => {
                let rows = match self.width {
                    1 => self.vectors,
                    _ => self.depth / self.inner,
                };
                columns * (1 + cascade_height(rows + self.depth / LEAST_LONGEST_RUN))
            }
            Walk::Down { widest } => {
                let full_rows = self.depth / (widest.rows * widest.inner);
                let short_rows = if self.is_scattered() { 1 } else { self.vectors };
                widest.accumulators(1) + widest.len() * cascade_height(full_rows + short_rows)
            }
        }
    }
}

/// The running results in a row of the kernel's. A tile has little memory, and so has the buffer of
/// `log-add`. Otherwise a host wants long streams.
pub(super) fn lanes(target: &Target, op: ReduceOp) -> usize {
    if target.is_host() && op != ReduceOp::LogAdd {
        4 * LARGEST_ENTRY
    } else {
        LARGEST_ENTRY
    }
}
