//! The worker cycles of each part of an alignment. The planner uses the same figures.
//!
//! They are our count of the instructions in each loop. An IPU adds `f64`s in software, but can
//! compare two that are not negative as pairs of integers.

use crate::ctc::cost::look_up;
use crate::ctc::format::FrameFormat;

/// Comparing two costs a word at a time, and keeping the cheaper.
const COMPARE: u64 = 4;
/// Finding a frame, and the barrier at which the workers meet after a row.
const START_ROW: u64 = 40;

/// Checking a label and comparing it with the one before: two loads, three tests and a store.
pub const CHECK_LABEL: u64 = 6;

/// Filling a row of so many cells, which the workers share.
pub fn fill_row(format: FrameFormat, workers: usize, columns: usize) -> u64 {
    /// Loading a column, two costs and the label's cost, and storing two costs.
    const LOAD_AND_STORE: u64 = 6;

    let add = u64::from(format.f64_slowdown);
    let classes = columns.min(format.classes as usize);
    let each_class = look_up(format) + add;
    let each_cell = LOAD_AND_STORE + 2 * COMPARE + 2 * add;
    START_ROW
        + classes.div_ceil(workers) as u64 * each_class
        + columns.div_ceil(workers) as u64 * each_cell
}

/// Finding the moves of a row of so many cells.
pub fn write_moves(workers: usize, columns: usize) -> u64 {
    /// Three loads, and packing two bits.
    const LOAD_AND_PACK: u64 = 7;

    columns.div_ceil(workers) as u64 * (LOAD_AND_PACK + 3 * COMPARE)
}

/// Finding the cheapest of so many cells, and dropping those at the ends that cost too much.
pub fn trim(workers: usize, columns: usize) -> u64 {
    columns.div_ceil(workers) as u64 * 2 * COMPARE
}

/// Following the path back through one row, on one worker.
pub fn follow(format: FrameFormat) -> u64 {
    /// Unpacking a move, an exponential, and three stores.
    const STEP: u64 = 20;
    /// Adding to two sums, and a division.
    const WIDE_OPERATIONS: u64 = 3;

    STEP + look_up(format) + WIDE_OPERATIONS * u64::from(format.f64_slowdown)
}

/// Filling a row again, finding its moves and following the path through it.
pub fn trace_row(format: FrameFormat, workers: usize, columns: usize) -> u64 {
    fill_row(format, workers, columns) + write_moves(workers, columns) + follow(format)
}

/// One row of [`Align`](super::Align), for real speech and a text of so many columns.
pub fn typical_fused_row(format: FrameFormat, workers: usize, columns: usize) -> u64 {
    /// The first sweep keeps about this many cells of a row.
    const FIRST_BAND: usize = 64;
    /// The last keeps one in so many of the columns besides.
    const COLUMNS_PER_KEPT_CELL: usize = 16;
    /// The path crosses about this many columns between two checkpoints.
    const TRACED: usize = 128;

    let last_band = FIRST_BAND + columns / COLUMNS_PER_KEPT_CELL;
    fill_row(format, workers, columns.min(FIRST_BAND))
        + fill_row(format, workers, columns.min(last_band))
        + trace_row(format, workers, columns.min(TRACED))
}
