//! How much of a large machine a job is worth.
//!
//! Every vertex must be built, compiled and run, which costs the simulator a few microseconds and
//! about a kilobyte however little the vertex does. A job that was spread over every tile would
//! therefore get dearer to simulate with each chip, while its tiles had ever less to do. So any job
//! may use one whole chip, and beyond that its vertices must be paid for by its elements.

use poplar_sim::Target;

/// More tiles than any real chip has. A larger chip is treated as several.
const LARGEST_CHIP: usize = 2048;
/// Simulating a vertex takes about as long as sorting this many keys does.
const ELEMENTS_PER_VERTEX: u64 = 1024;
/// A generous bound on the tile memory that an element needs, with its copies and its scratch.
const BYTES_PER_ELEMENT: u64 = 128;

/// The tiles that any job may use.
pub(crate) fn free_tiles(target: &Target) -> usize {
    target.tiles_per_ipu.min(LARGEST_CHIP)
}

/// The vertices that so many elements pay for.
pub(crate) fn paid_vertices(target: &Target, elements: usize) -> usize {
    // Where tiles are tiny, a job needs more of them.
    let fit_a_tile = target.usable_bytes_per_tile() / BYTES_PER_ELEMENT;
    elements / fit_a_tile.clamp(1, ELEMENTS_PER_VERTEX) as usize
}

/// The most tiles to spread so many elements over.
pub(crate) fn affordable_tiles(target: &Target, elements: usize) -> usize {
    paid_vertices(target, elements).clamp(free_tiles(target), target.num_tiles())
}
