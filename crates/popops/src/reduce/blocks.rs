//! The first stage on `host`, where any thread can read any memory.
//!
//! Invariant: the tasks follow from the input's shape and memory order alone. The mapping and the
//! number of tiles decide only where they run, so they cannot change a result.

use super::canonical::Canonical;
use super::pattern::ColumnPattern;
use super::task::Task;

/// Enough tasks for a free thread to take over from a slow one, on most computers.
const TASKS: usize = 64;
/// The elements that are worth a vertex of their own.
pub(super) const SMALLEST_TASK: usize = 1 << 16;
/// Columns are not cut shorter than this, so that partial results are a small share of the memory
/// traffic.
const SHORTEST_COLUMN: usize = 64;

/// Tasks of about equal size over the whole input, dealt to the tiles in order.
pub(super) fn tasks(input: &Canonical, tiles: usize) -> Vec<Task> {
    let size = input.elements.len().div_ceil(TASKS).max(SMALLEST_TASK);
    let mut blocks = Vec::new();
    for whole in ColumnPattern::find(0, input.loops(), input.columns) {
        split(whole, size, &mut blocks);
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
fn split(pattern: ColumnPattern, size: usize, parts: &mut Vec<ColumnPattern>) {
    if pattern.len() <= size {
        return parts.push(pattern);
    }

    let batch = pattern.batch.size;
    let columns = pattern.columns();
    let depth = pattern.depth();
    let has_rows_to_spare = depth > pattern.inner.size && depth >= 2 * SHORTEST_COLUMN;
    let halves = if batch > 1 {
        [0..batch / 2, batch / 2..batch].map(|half| pattern.entries(half))
    } else if columns.len() == 1 || has_rows_to_spare {
        pattern.halve_depth()
    } else {
        let middle = columns.start + columns.len() / 2;
        [columns.start..middle, middle..columns.end].map(|half| pattern.slice(half))
    };

    for half in halves {
        split(half, size, parts);
    }
}
