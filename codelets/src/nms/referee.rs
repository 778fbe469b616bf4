//! The rules by class that can bar a candidate after it has entered: caps, and thresholds that its
//! score has decayed to.
//!
//! A barred candidate can never be picked again, since tallies only rise and scores only fall. It
//! has no effect until it is picked, so it is enough to ask when its turn comes.

use bytemuck::{Pod, Zeroable, cast_slice_mut};

use super::real::Real;

/// The picks of one class, in a hash table. No picks is a vacancy.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tally {
    class: i32,
    picks: u32,
}

/// The words in which to count the picks of up to so many classes. A fifth of the table stays
/// vacant, which keeps its searches short.
pub fn tally_words(classes: usize) -> usize {
    (classes + classes / 4 + 1) * size_of::<Tally>() / 4
}

pub(super) struct Referee<'a, P> {
    /// By class, or none.
    thresholds: &'a [P],
    max_per_class: u32,
    /// Empty if classes have no cap.
    tallies: &'a mut [Tally],
}

impl<'a, P: Real> Referee<'a, P> {
    /// `tallies` has [`tally_words`] if there is a cap. It starts as zeros.
    #[inline(always)]
    pub(super) fn new(thresholds: &'a [P], cap: Option<u32>, tallies: &'a mut [u32]) -> Self {
        Self {
            thresholds,
            max_per_class: cap.unwrap_or(u32::MAX),
            tallies: cast_slice_mut(tallies),
        }
    }

    /// Whether it can ever bar a candidate.
    #[inline(always)]
    pub(super) fn has_rules(&self) -> bool {
        !(self.thresholds.is_empty() && self.tallies.is_empty())
    }

    #[inline(always)]
    pub(super) fn admits(&self, class: i32, score: P) -> bool {
        let threshold = self.thresholds.get(class as usize);
        threshold.is_none_or(|&threshold| score > threshold)
            && (self.tallies.is_empty()
                || self.tallies[self.find(class)].picks < self.max_per_class)
    }

    #[inline(always)]
    pub(super) fn count(&mut self, class: i32) {
        if !self.tallies.is_empty() {
            let tally = &mut self.tallies[self.find(class)];
            tally.class = class;
            tally.picks += 1;
        }
    }

    /// The place of a class's tally, or else the vacancy for it.
    fn find(&self, class: i32) -> usize {
        /// 2³² over the golden ratio, whose multiples spread consecutive classes evenly.
        const SPREAD: u32 = 0x9E37_79B9;

        let len = self.tallies.len();
        let hash = (class as u32).wrapping_mul(SPREAD);
        let mut at = ((u64::from(hash) * len as u64) >> 32) as usize;
        while self.tallies[at].picks != 0 && self.tallies[at].class != class {
            at = if at + 1 == len { 0 } else { at + 1 };
        }
        at
    }
}
