//! Chooses between the fused and the staged plan, and the size of a shard.
//!
//! More shards suppress sooner but send more records, so the best number grows about as the square
//! root of the boxes. Rather than solve for it, the planner prices every even cut of an entry, and
//! takes the cheapest that fits. A plan is a pure function of the target, the shape and the
//! parameters.

use std::fmt;

use codelets::nms::{FusedMethod, SHARD_GRAIN};
use poplar_sim::{DType, Result, Target};

use super::params::NmsParams;
use super::price;
use super::shape::Shape;
use super::tiling::{Scheme, Tiling};
use crate::strategy::{Estimate, Strategy};

/// Slots on few tiles need few vertices, so a tile takes slots until they fill one part in this
/// many of its memory.
const SLOT_MEMORY_PARTS: u64 = 8;

/// With this many shards of each entry to deal out, the tiles' loads differ by at most one part in
/// as many.
const SHARDS_TO_BALANCE: usize = 16;

/// How NMS lays out its work on a target. It prints as a short summary.
///
/// ```
/// use poplar_sim::Target;
/// use popnn::nms::{Classes, NmsParams, Plan, Shape};
///
/// let shape = Shape::new(8, 8400, Classes::None);
/// assert!(Plan::new(&Target::mk2(), &shape, &NmsParams::default())?.is_staged());
/// assert!(!Plan::new(&Target::host(), &shape, &NmsParams::default())?.is_staged());
/// # Ok::<(), poplar_sim::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Plan {
    pub(super) tiling: Tiling,
    estimate: Estimate,
}

impl Plan {
    /// The cheapest plan that fits, among those that [`NmsParams::strategy`] allows.
    ///
    /// # Errors
    /// If a size is past its limit, a parameter is out of range, or soft NMS has integer scores.
    pub fn new(target: &Target, shape: &Shape, params: &NmsParams) -> Result<Self> {
        Self::with_class_type(target, shape, DType::I32, params)
    }

    pub(super) fn with_class_type(
        target: &Target,
        shape: &Shape,
        class_type: DType,
        params: &NmsParams,
    ) -> Result<Self> {
        let priced = |tiling: Tiling| Self {
            tiling,
            estimate: price::estimate(&tiling, target),
        };
        let fused = priced(Tiling::fused(target, shape, class_type, params)?);
        // Without scores there is no loop to stage.
        if params.strategy == Strategy::Fused || shape.scores() == 0 || shape.batch == 0 {
            return Ok(fused);
        }

        let staged =
            |len, least_slots| priced(fused.tiling.staged(params.gather, len, least_slots));
        let even_lens = |most_shards: usize| {
            (1..=most_shards.clamp(1, shape.boxes)).map(|shards| shape.boxes.div_ceil(shards))
        };
        let rank = |plan: &Self| plan.estimate.rank(target);
        let tiles_per_entry = target.num_tiles() / shape.batch;

        let slot_memory = (target.usable_bytes_per_tile() / SLOT_MEMORY_PARTS) as usize;
        let least_slots = slot_memory / price::slot_bytes(&fused.tiling);
        let one_to_a_tile = even_lens(tiles_per_entry).map(|len| {
            let whole_grains = len.next_multiple_of(SHARD_GRAIN.min(len));
            staged(whole_grains.min(shape.boxes), least_slots)
        });
        let may_fuse = (params.strategy == Strategy::Auto).then_some(fused);
        let choices = may_fuse.into_iter().chain(one_to_a_tile);
        let best = choices.min_by_key(rank).unwrap_or(fused);
        if best.estimate.bytes <= target.usable_bytes_per_tile() {
            return Ok(best);
        }

        // Memory is short, so spread everything evenly, though entries then share tiles.
        let even = even_lens((tiles_per_entry + 1) * SHARDS_TO_BALANCE).map(|len| staged(len, 0));
        Ok(even.chain([best]).min_by_key(rank).unwrap_or(best))
    }

    /// Whether entries are spread over tiles, rather than done in one vertex each.
    pub fn is_staged(&self) -> bool {
        self.tiling.is_staged()
    }

    /// The tile cycles that the planner expects of typical data, without the host's transfers.
    pub fn cycles(&self) -> u64 {
        self.estimate.cycles
    }

    /// The most passes that the device's loop can make.
    pub fn passes(&self) -> usize {
        if self.is_staged() {
            self.tiling.most_picks
        } else {
            0
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tiling = &self.tiling;
        let tiles = tiling.shard_tiles();
        match tiling.scheme {
            Scheme::Staged { .. } => write!(
                f,
                "staged on {tiles} tiles, {} × {} boxes an entry, records of {} bytes",
                tiling.shards_per_entry(),
                tiling.shard_len,
                4 * tiling.record_words()
            )?,
            Scheme::Fused(method) => write!(
                f,
                "fused on {tiles} tiles, {} of the entries on each, picking from a {}",
                tiling.shards_per_tile,
                match method {
                    FusedMethod::Pool => "pool",
                    FusedMethod::Tree => "tree",
                }
            )?,
        }
        let Estimate { cycles, bytes } = self.estimate;
        write!(f, "; about {cycles} cycles and {bytes} bytes a tile")
    }
}
