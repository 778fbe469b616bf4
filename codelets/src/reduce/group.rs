//! The shape of a vertex's work, and the way that the kernel walks it.

use poplar_sim::Target;

use super::cascade::cascade_height;
use super::loops::STREAMS;

/// From this length, folding a run across its lanes costs less than keeping a lane for each
/// element.
const LONG_RUN: usize = 32;
/// Narrow rows are read several at a time, as one row of up to this many elements.
pub(super) const FULL_ROW: usize = 256;
/// The most rows of the batch entries that are laid side by side.
pub(super) const SHALLOW: usize = 16;
/// The fewest entries that repay it.
const SIDE_BY_SIDE: usize = 8;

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

/// How the kernel takes a group: so many columns at a time, in one of two directions.
#[derive(Clone, Copy)]
pub(super) struct Walk {
    pub(super) columns: usize,
    pub(super) direction: Direction,
}

#[derive(Clone, Copy)]
pub(super) enum Direction {
    /// Each run is folded to a value.
    Along,
    /// Rows are joined element by element, `abreast` of them at a time, and their runs are folded
    /// last.
    Down { abreast: usize, inner: usize },
}

impl Group {
    /// The usual number of adjacent elements that belong to one result.
    pub(super) fn run(&self) -> usize {
        if self.width == 1 {
            self.depth / self.vectors.max(1)
        } else {
            self.inner
        }
    }

    /// How many entries to lay side by side as one, if they are too small to be worth a walk each.
    pub(super) fn entries_abreast(&self) -> Option<usize> {
        let entries = self.batch.min(FULL_ROW / self.width);
        let is_small = self.inner == 1 && self.width > 1 && self.depth <= SHALLOW;
        (is_small && entries >= SIDE_BY_SIDE).then_some(entries)
    }

    /// The walk that keeps at most `lanes` running results, which is at least [`FULL_ROW`].
    pub(super) fn walk(&self, lanes: usize) -> Walk {
        let run = self.run();
        if run >= LONG_RUN || run == self.depth {
            return Walk {
                columns: self.width.min(lanes),
                direction: Direction::Along,
            };
        }

        let inner = if self.width == 1 { 1 } else { self.inner };
        let rows_in_vector = self.depth / inner / self.vectors.max(1);
        let fit_abreast = FULL_ROW / (self.width * inner);
        // A power of two, so that halving joins them, and few enough to leave a row for each
        // stream.
        let abreast = 1 << fit_abreast.min(rows_in_vector / STREAMS).max(1).ilog2();
        Walk {
            columns: self.width.min(lanes / inner),
            direction: Direction::Down { abreast, inner },
        }
    }

    /// The running results that the kernel needs room for.
    pub(super) fn accumulators(&self, lanes: usize) -> usize {
        if let Some(entries) = self.entries_abreast() {
            return entries * self.width;
        }

        let Walk { columns, direction } = self.walk(lanes);
        match direction {
            Direction::Along => columns * cascade_height(self.depth),
            Direction::Down { abreast, inner } => {
                columns + abreast * columns * inner * cascade_height(self.depth)
            }
        }
    }
}

/// The running results that a vertex keeps at once. A tile has little memory; a host wants long
/// streams.
pub(super) fn lanes(target: &Target) -> usize {
    if target.is_host() { 4096 } else { 1024 }
}
