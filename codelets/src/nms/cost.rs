//! What the kernels cost. They count their [`Work`] as they run, and planners ask for a typical count.

use poplar_sim::{DType, Target};

use super::Rules;
use super::block::LANES;
use super::fused::first_band;

// Instructions for each vector.
/// A load, a comparison and a branch or store.
const SCAN: u64 = 3;
/// Six loads, 14 operations, and a divide of 3 cycles a lane.
const OVERLAP: u64 = 26;
/// A divide and an exponential of 3 cycles a lane each, two products and a select.
const DECAY: u64 = 15;

// Instructions for each item.
/// Reads a box or a record, orders its corners, and stores seven words.
const MOVE: u64 = 20;
/// Finds a score, changes it, and tests whether it was its box's best.
const UPDATE: u64 = 8;

/// Starts the workers, or combines a value from each. Nothing else runs meanwhile.
const JOIN: u64 = 20;

/// On the output of real detectors, a pick brings about this many candidates into the pool.
const CANDIDATES_PER_PICK: usize = 12;
/// The boxes next to a pick, in one shard, whose scores it changes.
const NEIGHBOURS: usize = 8;

/// How many elements a tile works on at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    workers: u32,
    lanes: u32,
}

impl Pace {
    /// The pace of a target's tiles.
    pub fn of(target: &Target) -> Self {
        Self {
            workers: target.workers as u32,
            lanes: target.vector_width(DType::F32) as u32,
        }
    }
}

/// What a vertex does, by kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub(super) scanned: usize,
    pub(super) overlaps: usize,
    pub(super) decays: usize,
    pub(super) moves: usize,
    pub(super) updates: usize,
    pub(super) joins: usize,
}

impl Work {
    /// The cycles of the slowest worker, when all of a tile's share the work.
    #[inline(always)]
    pub fn cycles(&self, pace: Pace) -> u64 {
        let vector = SCAN * self.scanned as u64
            + OVERLAP * self.overlaps as u64
            + DECAY * self.decays as u64;
        let scalar = MOVE * self.moves as u64 + UPDATE * self.updates as u64;
        let lanes = u64::from(pace.lanes);
        (vector + scalar * lanes).div_ceil(lanes * u64::from(pace.workers))
            + JOIN * self.joins as u64
    }

    /// Typical of [`Fused`](super::Fused), if there are candidates enough for all its `picks`.
    pub fn fused(boxes: usize, picks: usize, rules: &Rules) -> Self {
        let scores = boxes * rules.scores_per_box as usize;
        let admitted = scores
            .min(first_band(picks) + CANDIDATES_PER_PICK * picks)
            .next_multiple_of(LANES);
        // Hard NMS thins the pool as it goes. The cap keeps the products within 64 bits.
        let pairs =
            admitted.saturating_mul(picks).min(1 << 48) / if rules.is_soft() { 1 } else { 2 };
        Self {
            scanned: 4 * boxes + 2 * scores + pairs,
            overlaps: pairs,
            decays: if rules.is_soft() { pairs / 3 } else { 0 },
            moves: 2 * admitted + picks,
            updates: 0,
            joins: 4 + 2 * picks,
        }
    }

    /// The work of [`Load`](super::Load).
    pub fn load(boxes: usize, rules: &Rules) -> Self {
        let scanned = (6 + rules.scores_per_box as usize) * boxes;
        Self {
            scanned,
            moves: boxes + 1,
            joins: 2,
            ..Self::default()
        }
    }

    /// Typical of [`Suppress`](super::Suppress) on the shard that holds the winner.
    pub fn suppress(boxes: usize, rules: &Rules) -> Self {
        let (lanes, updates) = (boxes.next_multiple_of(LANES), boxes.min(NEIGHBOURS));
        Self {
            scanned: 3 * lanes + updates * rules.scores_per_box as usize,
            overlaps: lanes,
            decays: if rules.is_soft() { lanes / 2 } else { 0 },
            moves: 1,
            updates,
            joins: 2,
        }
    }

    /// The work of [`Select`](super::Select).
    pub fn select(records: usize) -> Self {
        // Scores are a record apart, so each takes a vector's load.
        Self {
            scanned: 2 * records,
            moves: 1,
            joins: 2,
            ..Self::default()
        }
    }

    /// The work of [`AnyLive`](super::AnyLive).
    pub fn any_live(entries: usize) -> Self {
        Self {
            scanned: entries.div_ceil(4),
            joins: 1,
            ..Self::default()
        }
    }
}

/// The worker cycles of [`Store`](super::Store): a range test, a divide, and seven loads and stores.
pub const STORE_CYCLES: u64 = 24;
/// The worker cycles of [`Fetch`](super::Fetch): a divide, a range test, a load and a store.
pub const FETCH_CYCLES: u64 = 12;
/// The worker cycles to find that there is nothing to do.
pub(super) const IDLE_CYCLES: u64 = 6;
