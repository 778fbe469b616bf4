//! What the kernels cost on a tile.
//!
//! The cost of NMS depends on the data, so a kernel keeps a [`WorkCount`] as it runs,
//! and a [`Pace`] prices the count. A planner prices a typical count instead. Nobody has published
//! cycles for NMS on an IPU, so each figure here is our count of the instructions.

use poplar_sim::{DType, Target};

use super::real::{LANES, computed_in};
use super::rules::Rules;

/// For each vector that is scanned: a load, a comparison, and a branch or a store.
const SCAN: u64 = 3;
/// For each vector of overlaps: six loads, 14 operations, and a divide of 3 cycles a lane.
const OVERLAP: u64 = 26;
/// For each vector of decays: a divide and an exponential of 3 cycles a lane each, two products and
/// a select.
const DECAY: u64 = 15;
/// For each box or record that is moved: reading it, ordering its corners, and storing seven words.
const MOVE: u64 = 20;
/// For each single value that is updated: finding it, changing it, and one test.
const UPDATE: u64 = 8;
/// For starting the workers, or combining a value from each. Nothing else runs meanwhile.
const JOIN: u64 = 20;

/// The worker cycles of [`Store`](super::Store): a range test, a divide, seven loads and stores.
pub const STORE_CYCLES: u64 = 24;
/// The worker cycles of [`Fetch`](super::Fetch): a divide, a range test, a load and a store.
pub const FETCH_CYCLES: u64 = 12;
/// The worker cycles to find that there is nothing to do.
pub(super) const IDLE_CYCLES: u64 = 6;
/// The worker cycles to find that a winner is nowhere near a shard.
pub(super) const OUT_OF_REACH_CYCLES: u64 = JOIN;

/// On the output of real detectors, there are about this many candidates for each that survives.
pub const CANDIDATES_PER_PICK: usize = 12;
/// The boxes next to a typical pick, in one shard, whose scores it changes.
const NEIGHBOURS: usize = 8;

/// How fast a tile works on boxes and scores of given types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    workers: u16,
    lanes: u16,
    /// What software arithmetic multiplies the price of coordinates by.
    box_slowdown: u16,
    /// The same for scores.
    score_slowdown: u16,
}

impl Pace {
    /// The pace of a target's tiles, for inputs of these types.
    pub fn of(target: &Target, box_type: DType, score_type: DType) -> Self {
        Self {
            workers: target.workers as u16,
            lanes: target.vector_width(DType::F32) as u16,
            box_slowdown: target.slowdown(computed_in(box_type)) as u16,
            score_slowdown: target.slowdown(computed_in(score_type)) as u16,
        }
    }
}

/// What a vertex does, by kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct WorkCount {
    /// Integers and bit patterns that are scanned, which no type slows.
    pub(super) words: usize,
    /// Scores that are scanned.
    pub(super) scores: usize,
    /// Coordinates that are compared.
    pub(super) coordinates: usize,
    pub(super) overlaps: usize,
    pub(super) decays: usize,
    pub(super) moves: usize,
    pub(super) updates: usize,
    pub(super) joins: usize,
}

impl WorkCount {
    /// The cycles of the slowest worker, when all of a tile's share the work.
    #[inline(always)]
    pub fn cycles(&self, pace: Pace) -> u64 {
        let on_boxes = SCAN * self.coordinates as u64 + OVERLAP * self.overlaps as u64;
        let on_scores = SCAN * self.scores as u64 + DECAY * self.decays as u64;
        let vector = SCAN * self.words as u64
            + on_boxes * u64::from(pace.box_slowdown)
            + on_scores * u64::from(pace.score_slowdown);
        let scalar = MOVE * self.moves as u64 + UPDATE * self.updates as u64;

        let lanes = u64::from(pace.lanes);
        let shared = (vector + scalar * lanes).div_ceil(lanes * u64::from(pace.workers));
        shared + JOIN * self.joins as u64
    }

    /// The work of [`ReadScores`](super::ReadScores) or [`ReadClasses`](super::ReadClasses) on so
    /// many elements.
    pub fn read(elements: usize) -> Self {
        Self {
            scores: elements,
            joins: 1,
            ..Self::default()
        }
    }

    /// The work of [`LoadShard`](super::LoadShard).
    pub fn load<C, P>(boxes: usize, rules: &Rules<C, P>) -> Self {
        // A box's coordinates are checked, and its lane is read twice to find the shard's best.
        Self {
            coordinates: 4 * boxes,
            scores: (rules.scores_per_box as usize + 2) * boxes,
            moves: boxes + 1,
            joins: 2,
            ..Self::default()
        }
    }

    /// Typical of [`Suppress`](super::Suppress) on the shard that holds the winner.
    pub fn suppress<C, P>(boxes: usize, rules: &Rules<C, P>) -> Self {
        let lanes = boxes.next_multiple_of(LANES);
        let updates = boxes.min(NEIGHBOURS);
        // A lane is read once to see whether it is live, and twice to find the shard's best.
        Self {
            scores: 3 * lanes + updates * rules.scores_per_box as usize,
            overlaps: lanes,
            decays: if rules.is_soft() { lanes / 2 } else { 0 },
            moves: 1,
            updates,
            joins: 2,
            ..Self::default()
        }
    }

    /// The work of [`Select`](super::Select).
    pub fn select(records: usize) -> Self {
        // Scores are a record apart, so each takes the load of a vector of two.
        Self {
            scores: 2 * records,
            moves: 1,
            joins: 2,
            ..Self::default()
        }
    }

    /// The work of [`AnyLive`](super::AnyLive).
    pub fn any_live(entries: usize) -> Self {
        Self {
            words: entries.div_ceil(4),
            joins: 1,
            ..Self::default()
        }
    }

    /// The work of [`CollectBoxes`](super::CollectBoxes), which clears the slots that have no pick.
    pub fn collect(picks: usize, slots: usize) -> Self {
        Self {
            words: 4 * slots,
            moves: picks,
            joins: 1,
            ..Self::default()
        }
    }
}
