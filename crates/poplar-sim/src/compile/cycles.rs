//! The time that a tile's vertices take.

use crate::Target;
use crate::executable::CallDetail;
use crate::limits::MAX_WORKERS;

/// Visits each tile with the tile cycles of its vertices, given the worker cycles of each call.
///
/// Workers take one instruction each in a fixed rotation, so an idle worker's turn is lost. The
/// supervisor starts each single-worker vertex on the first worker to fall free.
pub(crate) fn for_each_tile(
    target: &Target,
    calls: &[CallDetail],
    mut cycles_of: impl FnMut(usize) -> u64,
    mut visit: impl FnMut(u32, u64),
) {
    let mut first = 0;
    let mut busy_until = [0u64; MAX_WORKERS];
    for on_tile in calls.chunk_by(|a, b| a.tile == b.tile) {
        let total = if let [_] = on_tile {
            target.compute_cycles(cycles_of(first))
        } else {
            let busy_until = &mut busy_until[..target.workers];
            busy_until.fill(0);
            let mut teams = 0u64;
            for (call, detail) in (first..).zip(on_tile) {
                if detail.takes_all_workers {
                    teams = teams.saturating_add(target.compute_cycles(cycles_of(call)));
                } else if let Some(earliest) = busy_until.iter_mut().min() {
                    *earliest = earliest.saturating_add(cycles_of(call));
                }
            }
            let singles = on_tile.iter().any(|detail| !detail.takes_all_workers);
            let latest = busy_until.iter().max().filter(|_| singles);
            teams.saturating_add(latest.map_or(0, |&cycles| target.compute_cycles(cycles)))
        };
        visit(on_tile[0].tile, total);
        first += on_tile.len();
    }
}
