//! The time that a tile's vertices take, given how they share its workers.
//!
//! Workers take one instruction each in a fixed rotation, so an idle worker's turn is lost. A
//! vertex that takes all the workers has the tile to itself. The supervisor starts each of the
//! others on the first worker to fall free:
//!
//! ```text
//! worker 0   | all workers | a         | d     |
//! worker 1   | all workers | b             |
//! worker 2   | all workers | c               |
//! ```
//!
//! The compiler asks with the vertices' estimates, and the engine with what they reported.

use super::step::CallDetail;
use crate::ids::TileId;
use crate::limits::MAX_WORKERS;
use crate::target::Target;

/// Visits each tile with the tile cycles of its vertices, given the worker cycles of each call.
pub(crate) fn for_each_tile(
    target: &Target,
    calls: &[CallDetail],
    mut cycles_of: impl FnMut(usize) -> u64,
    mut visit: impl FnMut(TileId, u64),
) {
    let mut first = 0;
    for on_tile in calls.chunk_by(|a, b| a.tile == b.tile) {
        let cycles = match on_tile {
            [_] => target.compute_cycles(cycles_of(first)),
            _ => shared_cycles(target, on_tile, |call| cycles_of(first + call)),
        };
        visit(on_tile[0].tile, cycles);
        first += on_tile.len();
    }
}

fn shared_cycles(
    target: &Target,
    calls: &[CallDetail],
    mut cycles_of: impl FnMut(usize) -> u64,
) -> u64 {
    let busy_until = &mut [0u64; MAX_WORKERS][..target.workers];
    let mut total = target.dispatch_cycles;
    for (call, detail) in calls.iter().enumerate() {
        if detail.takes_all_workers {
            total = total.saturating_add(target.vertex_cycles(cycles_of(call)));
        } else if let Some(first_free) = busy_until.iter_mut().min() {
            *first_free = first_free.saturating_add(cycles_of(call));
        }
    }

    if calls.iter().any(|detail| !detail.takes_all_workers) {
        let last_to_finish = busy_until.iter().copied().max().unwrap_or(0);
        total = total.saturating_add(target.vertex_cycles(last_to_finish));
    }
    total
}
