//! What the tiles hold at their peaks, in parts that add up.

use serde::{Deserialize, Serialize};

use super::Profile;

/// The memory of the fullest tile at its peak, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Memory {
    /// The sum of the six parts below.
    pub max_tile_bytes: u64,
    /// The sum of every tile's peak.
    pub total_bytes: u64,
    /// The lowest tile that needs `max_tile_bytes`.
    pub fullest_tile: usize,
    /// The first step at which it does.
    pub peak_step: usize,
    /// The reserve for code and stacks.
    pub reserved: u64,
    /// The pointers, counts and parameters of its vertices.
    pub vertex_state: u64,
    /// The instructions of its exchanges and copies.
    #[serde(default)]
    pub exchange_code: u64,
    /// Constants, and variables that the host uses or that keep a value between runs.
    pub always_live: u64,
    /// The other variables that are live at the peak.
    pub other_variables: u64,
    /// That step's exchange and rearrangement buffers, and scratch.
    pub temporaries: u64,
}

/// The memory of one tile at its own peak, in bytes. It comes from [`Profile::tile_memory`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TileMemory {
    /// The sum of the six parts below.
    pub total: u64,
    /// The first step at which it needs that much.
    pub peak_step: usize,
    /// The reserve for code and stacks.
    pub reserved: u64,
    /// The pointers, counts and parameters of its vertices.
    pub vertex_state: u64,
    /// The instructions of its exchanges and copies.
    pub exchange_code: u64,
    /// Constants, and variables that the host uses or that keep a value between runs.
    pub always_live: u64,
    /// The other variables that are live at the peak.
    pub other_variables: u64,
    /// That step's exchange and rearrangement buffers, and scratch.
    pub temporaries: u64,
}

impl TileMemory {
    pub(crate) fn sum_of_parts(&self) -> u64 {
        let parts = [
            self.reserved,
            self.vertex_state,
            self.exchange_code,
            self.always_live,
            self.other_variables,
            self.temporaries,
        ];
        parts.into_iter().fold(0, u64::saturating_add)
    }
}

/// A [`TileMemory`] for each tile, as a list for each field, which makes a far smaller file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TilePeaks {
    peak_step: Vec<usize>,
    reserved: Vec<u64>,
    vertex_state: Vec<u64>,
    exchange_code: Vec<u64>,
    always_live: Vec<u64>,
    other_variables: Vec<u64>,
    temporaries: Vec<u64>,
}

impl TilePeaks {
    fn get(&self, tile: usize, total: u64) -> Option<TileMemory> {
        Some(TileMemory {
            total,
            peak_step: *self.peak_step.get(tile)?,
            reserved: *self.reserved.get(tile)?,
            vertex_state: *self.vertex_state.get(tile)?,
            exchange_code: *self.exchange_code.get(tile)?,
            always_live: *self.always_live.get(tile)?,
            other_variables: *self.other_variables.get(tile)?,
            temporaries: *self.temporaries.get(tile)?,
        })
    }
}

impl Profile {
    /// What a tile holds at its own peak. It is `None` past the highest tile in use, and in a
    /// version 1 file for all but the fullest tile.
    pub fn tile_memory(&self, tile: usize) -> Option<TileMemory> {
        let total = *self.tiles.memory_bytes.get(tile)?;
        let fullest = &self.memory;
        match &self.tiles.peaks {
            Some(peaks) => peaks.get(tile, total),
            None => (tile == fullest.fullest_tile).then_some(TileMemory {
                total,
                peak_step: fullest.peak_step,
                reserved: fullest.reserved,
                vertex_state: fullest.vertex_state,
                exchange_code: fullest.exchange_code,
                always_live: fullest.always_live,
                other_variables: fullest.other_variables,
                temporaries: fullest.temporaries,
            }),
        }
    }

    /// Records the peak of each tile. The fullest is the one that first needs the most, or of
    /// several at one step, the lowest.
    pub(crate) fn set_memory(&mut self, peaks: &[TileMemory]) {
        let list = |part: fn(&TileMemory) -> u64| Vec::from_iter(peaks.iter().map(part));
        self.tiles.memory_bytes = list(|peak| peak.total);
        self.tiles.peaks = Some(TilePeaks {
            peak_step: peaks.iter().map(|peak| peak.peak_step).collect(),
            reserved: list(|peak| peak.reserved),
            vertex_state: list(|peak| peak.vertex_state),
            exchange_code: list(|peak| peak.exchange_code),
            always_live: list(|peak| peak.always_live),
            other_variables: list(|peak| peak.other_variables),
            temporaries: list(|peak| peak.temporaries),
        });

        let tiles = peaks.iter().enumerate();
        let fullest = tiles.min_by_key(|(_, peak)| (std::cmp::Reverse(peak.total), peak.peak_step));
        if let Some((fullest_tile, peak)) = fullest {
            self.memory = Memory {
                max_tile_bytes: peak.total,
                total_bytes: self.tiles.memory_bytes.iter().sum(),
                fullest_tile,
                peak_step: peak.peak_step,
                reserved: peak.reserved,
                vertex_state: peak.vertex_state,
                exchange_code: peak.exchange_code,
                always_live: peak.always_live,
                other_variables: peak.other_variables,
                temporaries: peak.temporaries,
            };
        }
    }
}
