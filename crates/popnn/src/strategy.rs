//! The choice between spreading a batch entry over tiles and doing it in one vertex.

use poplar_sim::Target;

/// How an operation lays out the work of a batch entry. Every choice gives the same bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Strategy {
    /// Whichever of the others fits the tiles' memory and costs the fewest modelled cycles.
    #[default]
    Auto,
    /// Each entry is spread over tiles, and each pass of its loop is a few supersteps.
    Staged,
    /// Each entry's whole loop is one vertex. It suits `host`, and batches that have more entries
    /// than there are tiles.
    Fused,
}

/// What a planner expects a strategy to cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Estimate {
    pub(crate) cycles: u64,
    /// On the fullest tile.
    pub(crate) bytes: u64,
}

impl Estimate {
    /// Lower is better. What fits is ranked by its cycles, and what does not by how near it comes.
    pub(crate) fn rank(self, target: &Target) -> (bool, u64) {
        let overflows = self.bytes > target.usable_bytes_per_tile();
        (overflows, if overflows { self.bytes } else { self.cycles })
    }
}
