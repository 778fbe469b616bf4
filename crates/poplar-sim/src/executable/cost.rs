//! What the modelled tiles would do in a step.
//!
//! The compiler works this out once. A profile is then these costs times the executions that the
//! engine counted, so modelling the machine adds nothing to a run.

use crate::ids::TileId;

/// What one execution of a step costs on the modelled machine.
#[derive(Default)]
pub(crate) struct StepCost {
    /// The slowest tile's vertices, by their estimates.
    pub(crate) vertex_cycles: u64,
    /// Copies within tiles.
    pub(crate) copy_cycles: u64,
    pub(crate) exchange_cycles: u64,
    pub(crate) sync_cycles: u64,
    pub(crate) host_cycles: u64,
    pub(crate) host_bytes: u64,
    pub(crate) multiply_adds: u64,
    /// What those would take on all of a chip's matrix units, at their peak rate.
    pub(crate) peak_cycles: u64,
    /// The tiles that take part, in order.
    pub(crate) tiles: Vec<(TileId, TileCost)>,
    pub(crate) traffic: Vec<GroupTraffic>,
}

impl StepCost {
    /// A tile's part in the step, if it has one.
    pub(crate) fn on_tile(&self, tile: TileId) -> Option<&TileCost> {
        let found = self.tiles.binary_search_by_key(&tile, |&(tile, _)| tile);
        let (_, cost) = &self.tiles[found.ok()?];
        Some(cost)
    }
}

/// One tile's part in one execution of a step.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct TileCost {
    pub(crate) vertex_cycles: u64,
    pub(crate) copy_cycles: u64,
    pub(crate) exchange_cycles: u64,
    pub(crate) sent_bytes: u64,
    pub(crate) received_bytes: u64,
    /// Exchange and rearrangement buffers, which last for the step.
    pub(crate) buffer_bytes: u64,
    /// The scratch of the vertices that run at once.
    pub(crate) scratch_bytes: u64,
    /// The state of its vertices, which lasts for the whole program.
    pub(crate) state_bytes: u64,
}

/// The bytes between two of the groups of tiles that a profile's
/// [`Traffic`](crate::profile::Traffic) has.
#[derive(Clone, Copy)]
pub(crate) struct GroupTraffic {
    pub(crate) from: u16,
    pub(crate) to: u16,
    pub(crate) bytes: u64,
}
