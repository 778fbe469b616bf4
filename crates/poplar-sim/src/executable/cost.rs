//! What the modelled tiles would do in a step.

/// What one execution of a step costs on the modelled machine, in tile cycles and bytes.
#[derive(Default)]
pub(crate) struct StepCost {
    /// The slowest tile's vertices, by their estimates.
    pub(crate) vertices: u64,
    /// Copies within tiles.
    pub(crate) copies: u64,
    pub(crate) exchange: u64,
    pub(crate) sync: u64,
    pub(crate) host: u64,
    pub(crate) host_bytes: u64,
    /// The tiles that take part, in order.
    pub(crate) tiles: Vec<(u32, TileCost)>,
    /// Bytes between groups of tiles, by `from × groups + to`.
    pub(crate) traffic: Vec<(u32, u64)>,
}

impl StepCost {
    /// A tile's part in the step, if it has one.
    pub(crate) fn on_tile(&self, tile: u32) -> Option<&TileCost> {
        let found = self.tiles.binary_search_by_key(&tile, |&(tile, _)| tile);
        Some(&self.tiles[found.ok()?].1)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct TileCost {
    pub(crate) vertex_cycles: u64,
    pub(crate) copy_cycles: u64,
    pub(crate) exchange_cycles: u64,
    pub(crate) sent_bytes: u64,
    pub(crate) received_bytes: u64,
    /// Exchange and rearrangement buffers.
    pub(crate) buffer_bytes: u64,
    pub(crate) scratch_bytes: u64,
    pub(crate) state_bytes: u64,
}
