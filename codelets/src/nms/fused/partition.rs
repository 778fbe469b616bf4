//! Orders candidates so that neighbours in the list are of one class, and near each other.
//!
//! The list is cut in two near its median, first by class and then along the edge that varies most,
//! and so on within each part, as a k-d tree is built. Medians, unlike the cells of a grid, do not
//! mind a few boxes that lie far off. Each of a box's four edges is a dimension, so large boxes
//! part from small ones too.
//!
//! The order decides only how fast the tree is, and never what it picks.

use std::cmp::Ordering;

use crate::nms::boxes::BoxCandidate;
use crate::nms::real::{LANES, Real};

/// The candidates that are looked at to choose an edge.
const SAMPLES: usize = 16;

/// Arranges the list so that each aligned run of 16, of 256 and so on is compact.
#[inline(never)]
pub(super) fn arrange<C: Real>(candidates: &mut [BoxCandidate<C>]) {
    if candidates.len() <= LANES {
        return;
    }

    // The cut must not fall inside a child of the tree's node.
    let child_len = LANES.pow((candidates.len() - 1).ilog(LANES));
    let cut = candidates.len().div_ceil(child_len) / 2 * child_len;
    let edge = widest_edge(candidates);
    candidates.select_nth_unstable_by_key(cut, |candidate| CutKey {
        class: candidate.class,
        position: candidate.corners[edge],
    });

    let (low, high) = candidates.split_at_mut(cut);
    arrange(low);
    arrange(high);
}

/// The rounds of cuts that [`arrange`] makes, each of which passes over every candidate.
pub(super) fn rounds(candidates: usize) -> usize {
    candidates.div_ceil(LANES).next_power_of_two().ilog2() as usize
}

/// The edge along which a sample of the candidates is most spread out.
fn widest_edge<C: Real>(candidates: &[BoxCandidate<C>]) -> usize {
    let samples = candidates.iter().step_by(candidates.len() / SAMPLES);
    let mut lowest = [C::INFINITY; 4];
    let mut highest = [-C::INFINITY; 4];
    for candidate in samples {
        for edge in 0..4 {
            lowest[edge] = lowest[edge].low(candidate.corners[edge]);
            highest[edge] = highest[edge].high(candidate.corners[edge]);
        }
    }

    let spread = |edge: usize| highest[edge] - lowest[edge];
    let wider = |a: usize, b: usize| if spread(b) > spread(a) { b } else { a };
    (1..4).fold(0, wider)
}

/// Where a candidate goes in one cut. A candidate's corners are never NaN, so the order is total.
#[derive(PartialEq)]
struct CutKey<C> {
    class: i32,
    position: C,
}

impl<C: Real> Eq for CutKey<C> {}

impl<C: Real> Ord for CutKey<C> {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_position = self.position.partial_cmp(&other.position);
        let by_class = self.class.cmp(&other.class);
        by_class.then(by_position.unwrap_or(Ordering::Equal))
    }
}

impl<C: Real> PartialOrd for CutKey<C> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    /// Selection asks only this, and cannot predict the answer, so it does not branch.
    fn lt(&self, other: &Self) -> bool {
        let same_class = self.class == other.class;
        (self.class < other.class) | (same_class & (self.position < other.position))
    }
}
