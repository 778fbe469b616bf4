//! The first stage on `host`, where any thread can read any memory.
//!
//! Invariant: the tasks follow from the operation and the input's type, shape and memory order
//! alone. The mapping and the number of tiles decide only where they run, so they cannot change a
//! result.

use codelets::reduce::{Method, ReduceOp};

use super::canonical::Canonical;
use super::pattern::ColumnPattern;
use super::task::Task;

/// Enough tasks for a free thread to take over from a slow one, on most computers.
const TASKS: usize = 64;
/// The input that takes a few microseconds to read, which is worth a vertex of its own.
const SMALLEST_TASK_BYTES: usize = 128 << 10;
/// The elements whose exponentials take as long.
const SMALLEST_LOG_ADD_TASK: usize = 8 << 10;
/// Rows are not cut shorter than this, since a stream of memory is slow to start.
const SHORTEST_ROW: usize = 1024;
/// Columns are cut shorter than this only as a last resort, so that partial results are a small
/// share of the memory traffic.
const SHORTEST_COLUMN: usize = 64;
/// Even then, writing and joining them takes a tenth of the time. So once there are enough tasks to
/// keep the memory busy, columns are not cut shorter than this.
const SHORTEST_CHEAP_COLUMN: usize = 256;
const ENOUGH_TASKS: usize = 16;

/// The elements that are worth a vertex of their own.
pub(super) fn smallest_task(method: Method) -> usize {
    match method.op {
        ReduceOp::LogAdd => SMALLEST_LOG_ADD_TASK,
        _ => SMALLEST_TASK_BYTES / method.input.size(),
    }
}

/// Tasks of about equal size over the whole input, dealt to the tiles in order.
pub(super) fn tasks(input: &Canonical, method: Method, tiles: usize) -> Vec<Task> {
    let len = input.elements.len();
    let size = len.div_ceil(TASKS).max(smallest_task(method));
    let mut blocks = Vec::new();
    for whole in ColumnPattern::find(0, input.loops(), input.columns) {
        split(whole, size, len.div_ceil(ENOUGH_TASKS), &mut blocks);
    }

    // Neighbouring small blocks share a task.
    let mut shares = Vec::new();
    let mut blocks = blocks.into_iter().peekable();
    while let Some(first) = blocks.next() {
        let mut len = first.len();
        let mut share = vec![first];
        while let Some(next) = blocks.next_if(|next| len + next.len() <= size) {
            len += next.len();
            share.push(next);
        }
        shares.push(share);
    }

    let count = shares.len();
    let task = |(i, share)| Task::new(i * tiles / count, share);
    shares.into_iter().enumerate().map(task).collect()
}

/// Halves a pattern until its parts have at most `size` elements, keeping runs of memory long.
/// A part of up to `tolerated` is left whole rather than get short columns.
fn split(pattern: ColumnPattern, size: usize, tolerated: usize, parts: &mut Vec<ColumnPattern>) {
    let len = pattern.len();
    if len <= size {
        return parts.push(pattern);
    }

    let batch = pattern.batch.size;
    let columns = pattern.columns();
    let depth = pattern.depth();
    let has_rows = depth > pattern.inner.size;
    let has_rows_to_spare = has_rows && depth >= 2 * SHORTEST_COLUMN;
    let has_columns_to_spare = !has_rows || columns.len() * pattern.inner.size >= 2 * SHORTEST_ROW;

    // Entries that adjoin make one row of memory, which should stay long too.
    let is_short_row = pattern.entries_adjoin && len / pattern.vector_count() < 2 * SHORTEST_ROW;

    let halves = if batch > 1 && !is_short_row {
        [0..batch / 2, batch / 2..batch].map(|half| pattern.entries(half))
    } else if batch == 1 && columns.len() > 1 && has_columns_to_spare && !has_rows_to_spare {
        let middle = columns.start + columns.len() / 2;
        [columns.start..middle, middle..columns.end].map(|half| pattern.slice(half))
    } else {
        let is_dear = depth < 2 * SHORTEST_CHEAP_COLUMN && len <= tolerated;
        if is_dear || (depth < 2 * SHORTEST_COLUMN && len <= 2 * size) {
            return parts.push(pattern);
        }
        pattern.halve_depth()
    };

    for half in halves {
        split(half, size, tolerated, parts);
    }
}
