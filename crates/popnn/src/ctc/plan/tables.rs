//! Decides which tiles of an IPU hold a scorer's tables.
//!
//! In each round, every search exchanges its slots with every shard, so few and large shards are
//! best. But their tiles hold frames too. Shards go evenly to the tiles that are no entry's home.

use codelets::table::Sharding;

use super::setting::Setting;

/// A shard takes this part of a tile, unless the tables are too large for that.
const SHARDS_PER_TILE: u64 = 4;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct TablePlan {
    pub(super) sharding: Sharding,
    /// The tile of each shard.
    pub(super) tiles: Vec<usize>,
}

impl TablePlan {
    /// `None` if there are no tables, or every search can read them where they lie.
    pub(super) fn new(setting: &Setting) -> Option<Self> {
        let target = &setting.target;
        let sizes = setting.table_sizes();
        let bytes: usize = sizes.iter().sum();
        if target.is_host() || bytes == 0 {
            return None;
        }

        let mut is_home = vec![false; target.num_tiles()];
        for entry in 0..setting.shape.batch {
            is_home[setting.tile(entry, 0)] = true;
        }
        // Crossing a link in every round is slow, so the first chip is filled first.
        let usual_bytes = (target.usable_bytes_per_tile() / SHARDS_PER_TILE).max(1) as usize;
        let chips = bytes.div_ceil(usual_bytes * target.tiles_per_ipu);
        let tiles = 0..target.tiles_per_ipu * chips.min(target.ipus);
        let mut free = Vec::from_iter(tiles.clone().filter(|&tile| !is_home[tile]));
        if 2 * free.len() < tiles.len() {
            free = tiles.collect();
        }

        // Each table's last shard may be short, and takes a tile all the same.
        let full_shards = free.len().saturating_sub(sizes.len()).max(1);
        let shard_bytes = usual_bytes.max(bytes.div_ceil(full_shards));
        let sharding = Sharding::new(&sizes, shard_bytes, setting.shape.batch);
        let count = sharding.count();
        let tiles = (0..count).map(|shard| free[free.len() - 1 - shard * free.len() / count]);
        Some(Self {
            sharding,
            tiles: tiles.collect(),
        })
    }
}
