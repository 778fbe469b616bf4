//! What the modelled tiles would do in a step.
//!
//! The compiler works this out once. A profile is then these costs times the executions that the
//! engine counted. Each chip that takes part goes through the step at its own pace, and waits only
//! where it *meets* the chips that it exchanges with:
//!
//! ```text
//! chip 0          | before |
//! chip 1   · · ·  | before | vertices |  · · · ·  | after |
//! chip 2   | vertices                             | after |
//!                 ▲ 0 and 1 meet                  ▲ 1 and 2 meet
//! ```

use crate::ids::{ChipId, TileId};
use crate::profile::{ChipTraffic, Cycles, Link};

/// What one execution of a step costs on the modelled machine.
#[derive(Default)]
pub(crate) struct StepCost {
    /// The chips that take part, in order.
    pub(crate) chips: Vec<(ChipId, ChipCost)>,
    /// The sets of chips that wait for each other, for the exchange before the vertices.
    pub(crate) meetings_before: Vec<Meeting>,
    /// The same for the exchange after them.
    pub(crate) meetings_after: Vec<Meeting>,
    pub(crate) busiest_link: Option<Link>,
    pub(crate) host_bytes: u64,
    pub(crate) multiply_adds: u64,
    /// What those would take on all of a chip's matrix units, at their peak rate.
    pub(crate) peak_cycles: u64,
    /// The tiles that take part, in order.
    pub(crate) tiles: Vec<(TileId, TileCost)>,
    pub(crate) traffic: Vec<GroupTraffic>,
    pub(crate) between_chips: Vec<ChipTraffic>,
}

/// Two or more chips that start an exchange together, in order.
pub(crate) type Meeting = Vec<ChipId>;

impl StepCost {
    /// A tile's part in the step, if it has one.
    pub(crate) fn on_tile(&self, tile: TileId) -> Option<&TileCost> {
        let found = self.tiles.binary_search_by_key(&tile, |&(tile, _)| tile);
        let (_, cost) = &self.tiles[found.ok()?];
        Some(cost)
    }
}

/// One chip's part in one execution of a step.
#[derive(Clone, Copy, Default)]
pub(crate) struct ChipCost {
    /// The exchange and local copies before the vertices, or all of a step that has none.
    pub(crate) before: Cycles,
    /// The slowest tile's vertices, by their estimates.
    pub(crate) vertex_cycles: u64,
    /// The exchange and local copies after the vertices.
    pub(crate) after: Cycles,
    /// How much of the two exchanges the links are to blame for.
    pub(crate) link_cycles: u64,
}

impl ChipCost {
    pub(crate) fn besides_vertices(&self) -> Cycles {
        [self.before, self.after].into_iter().sum()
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
    /// The instructions of its exchanges and local copies, which last as long.
    pub(crate) code_bytes: u64,
}

/// The bytes between two of the groups of tiles that a profile's
/// [`Traffic`](crate::profile::Traffic) has.
#[derive(Clone, Copy)]
pub(crate) struct GroupTraffic {
    pub(crate) from: u16,
    pub(crate) to: u16,
    pub(crate) bytes: u64,
}
