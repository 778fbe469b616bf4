//! What the kernels cost on a tile.
//!
//! The cost of NMS depends on the data, so a kernel keeps a [`WorkCount`] as it runs,
//! and a [`Pace`] prices the count. A planner prices a typical count instead. Nobody has published
//! cycles for NMS on an IPU, so each figure here is our count of the instructions.

use std::ops::{Add, AddAssign};

use poplar_sim::{DType, Target};

use super::real::computed_in;

/// For each vector that is scanned: a load, a comparison, and a branch or a store.
const SCAN: u64 = 3;
/// For each vector of overlaps: six loads, 14 operations, and a divide of 3 cycles a lane.
const OVERLAP: u64 = 26;
/// For each vector of hulls: seven loads, and 15 operations.
const HULL: u64 = 22;
/// For each overlap that is measured alone: two sines and cosines of 30 operations, and four cuts
/// of a polygon of about six corners, at ten operations a corner.
const POLYGON: u64 = 360;
/// For each vector of decays: a divide and an exponential of 3 cycles a lane each, two products and
/// a select.
const DECAY: u64 = 15;
/// For each box or record that is moved: reading it, ordering its corners, and storing seven words.
const MOVE: u64 = 20;
/// For each single value that is updated: finding it, changing it, and one test.
const UPDATE: u64 = 8;
/// For starting the workers, or combining a value from each. Nothing else runs meanwhile.
const JOIN: u64 = 20;

/// The worker cycles to find that there is nothing to do.
pub(super) const IDLE_CYCLES: u64 = 6;

/// On the output of real detectors, there are about this many candidates for each that survives.
pub const CANDIDATES_PER_PICK: usize = 12;

/// How fast a tile works on boxes and scores of given types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pace {
    workers: u16,
    lanes: u16,
    /// What software arithmetic multiplies the price of coordinates by.
    box_slowdown: u16,
    /// The same for scores.
    score_slowdown: u16,
    /// The same for polygons, which are always `float64`.
    double_slowdown: u16,
}

impl Pace {
    /// The pace of a target's tiles, for inputs of these types.
    pub fn of(target: &Target, box_type: DType, score_type: DType) -> Self {
        Self {
            workers: target.workers as u16,
            lanes: target.vector_width(DType::F32) as u16,
            box_slowdown: target.slowdown(computed_in(box_type)) as u16,
            score_slowdown: target.slowdown(computed_in(score_type)) as u16,
            double_slowdown: target.slowdown(DType::F64) as u16,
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
    /// Hulls that are made or tested.
    pub(super) hulls: usize,
    pub(super) overlaps: usize,
    pub(super) polygons: usize,
    pub(super) decays: usize,
    pub(super) moves: usize,
    pub(super) updates: usize,
    pub(super) joins: usize,
}

impl WorkCount {
    /// The cycles of the slowest worker, when all of a tile's share the work.
    #[inline(always)]
    pub fn cycles(&self, pace: Pace) -> u64 {
        let on_boxes = HULL * self.hulls as u64 + OVERLAP * self.overlaps as u64;
        let on_scores = SCAN * self.scores as u64 + DECAY * self.decays as u64;
        let vector = SCAN * self.words as u64
            + on_boxes * u64::from(pace.box_slowdown)
            + on_scores * u64::from(pace.score_slowdown);
        let scalar = MOVE * self.moves as u64
            + UPDATE * self.updates as u64
            + POLYGON * self.polygons as u64 * u64::from(pace.double_slowdown);

        let lanes = u64::from(pace.lanes);
        let shared = (vector + scalar * lanes).div_ceil(lanes * u64::from(pace.workers));
        shared + JOIN * self.joins as u64
    }

    /// The work of one pass over so many scores or classes.
    pub fn scan(elements: usize) -> Self {
        Self {
            scores: elements,
            joins: 1,
            ..Self::default()
        }
    }

    /// The work of copying so many rows, records or slots.
    pub fn copy(rows: usize) -> Self {
        Self {
            moves: rows,
            joins: 1,
            ..Self::default()
        }
    }

    /// The work of checking so many bytes of boxes, and of clearing so many slots.
    #[inline(always)]
    pub fn check_and_pad(box_bytes: usize, slots: usize) -> Self {
        Self {
            words: box_bytes / 4 + slots,
            joins: 2,
            ..Self::default()
        }
    }

    /// The work of listing the candidates among some scores, and finding the one of some rank.
    #[inline(always)]
    pub fn select(scores: usize, candidates: usize) -> Self {
        // Each is listed, and selection then compares it about twice.
        Self {
            scores,
            updates: 3 * candidates,
            joins: 2,
            ..Self::default()
        }
    }

    /// The work of sorting so many keys.
    pub(super) fn sort(keys: usize) -> Self {
        let rounds = keys.next_power_of_two().ilog2() as usize;
        Self {
            updates: rounds * keys,
            joins: rounds,
            ..Self::default()
        }
    }
}

impl Add for WorkCount {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            words: self.words + other.words,
            scores: self.scores + other.scores,
            hulls: self.hulls + other.hulls,
            overlaps: self.overlaps + other.overlaps,
            polygons: self.polygons + other.polygons,
            decays: self.decays + other.decays,
            moves: self.moves + other.moves,
            updates: self.updates + other.updates,
            joins: self.joins + other.joins,
        }
    }
}

impl AddAssign for WorkCount {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
