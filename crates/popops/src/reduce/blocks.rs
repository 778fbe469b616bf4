//! The first stage on `host`, where any thread can read any memory.
//!
//! Invariant: the tasks follow from the input's shape and memory order alone. The mapping and the number of
//! tiles decide only where they run, so they cannot change a result.

use super::canonical::Canonical;
use super::pattern::Pattern;
use super::task::Task;

/// Enough tasks for a free thread to take over from a slow one, on most computers.
const TASKS: usize = 64;
/// The elements that are worth a vertex of their own.
pub(super) const SMALLEST_TASK: usize = 1 << 16;
/// Columns are not cut shorter than this, so that partial results are a small share of the memory traffic.
const SHORTEST_COLUMN: usize = 64;

/// Tasks of about equal size over the whole input, dealt to the tiles in order.
pub(super) fn tasks(input: &Canonical, tiles: usize) -> Vec<Task> {
    let size = input.elements.len().div_ceil(TASKS).max(SMALLEST_TASK);
    let mut blocks = Vec::new();
    Pattern::find(0, input.loops(), input.columns)
        .into_iter()
        .for_each(|whole| split(whole, size, &mut blocks));

    let (mut blocks, mut shares) = (blocks.into_iter().peekable(), Vec::new());
    while let Some(first) = blocks.next() {
        let (mut len, mut share) = (first.len(), vec![first]);
        while let Some(next) = blocks.next_if(|next| len + next.len() <= size) {
            len += next.len();
            share.push(next);
        }
        shares.push(share);
    }
    let count = shares.len();
    shares
        .into_iter()
        .enumerate()
        .map(|(i, share)| Task::new(i * tiles / count, share))
        .collect()
}

/// Halves a pattern until its parts have at most `size` elements, keeping runs of memory long.
fn split(pattern: Pattern, size: usize, parts: &mut Vec<Pattern>) {
    let (batch, columns, depth) = (pattern.batch.size, pattern.columns(), pattern.depth());
    let has_rows_to_spare = depth > pattern.inner.size && depth >= 2 * SHORTEST_COLUMN;
    let halves = if pattern.len() <= size {
        return parts.push(pattern);
    } else if batch > 1 {
        [
            pattern.entries(0..batch / 2),
            pattern.entries(batch / 2..batch),
        ]
    } else if columns.len() == 1 || has_rows_to_spare {
        pattern.halve_depth()
    } else {
        let middle = columns.start + columns.len() / 2;
        [
            pattern.slice(columns.start..middle),
            pattern.slice(middle..columns.end),
        ]
    };
    halves.into_iter().for_each(|half| split(half, size, parts));
}
