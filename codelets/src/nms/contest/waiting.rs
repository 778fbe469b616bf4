//! The candidates that have not entered yet. They leave in *bands*, the best band first.
//!
//! A band is every waiting score from some *floor* up. The floor comes from a sample, so nothing is
//! ever sorted. Each band takes a pass over a *list*, which holds only the best several bands' worth
//! of the scores, and is made again from the next best if it runs out.
//!
//! Nothing is taken out of the list, which may even hold scores that are no candidates: those that
//! wait in it are the ones in a range, whose top falls with each band.

use fearless_simd::Simd;

use crate::nms::key::Key;
use crate::nms::lanes::vectorized;
use crate::nms::layout::Layout;
use crate::nms::numbers::carve;
use crate::nms::real::{Real, words_of};
use crate::nms::scan::{RUN, for_each_run};

/// A band's floor is the lowest of this many best samples.
const SAMPLE_RANK: usize = 8;

/// The most scores that are sampled for the first list. Each sample is a miss in the cache.
const MOST_LIST_SAMPLES: usize = 256;
/// Each list is about this many times as long as the one before, so there are few.
const LIST_GROWTH: usize = 4;

/// From this many candidates in a run, it is quicker to list all of its scores than to choose.
const CROWDED_RUN: usize = RUN / 4;

/// The words that a list of so many scores needs.
pub(super) fn words(scores: usize, layout: &Layout) -> usize {
    scores * (words_of(layout.score_type) + 1)
}

pub(super) struct Waiting<'a, P> {
    all: &'a [P],
    /// What waits is above this.
    threshold: P,
    /// And no higher than this.
    top: P,
    /// What is listed is above this.
    bottom: P,
    /// About how many the next list should have.
    next_len: usize,

    scores: &'a mut [P],
    indices: &'a mut [u32],
    listed: usize,
    /// How many of the list wait.
    len: usize,
}

impl<'a, P: Real> Waiting<'a, P> {
    /// The scores above a threshold, of which about `first_len` will be listed at first, at the
    /// front of a workspace that is aligned for them.
    #[inline(always)]
    pub(super) fn new(
        all: &'a [P],
        threshold: P,
        first_len: usize,
        mut workspace: &'a mut [u8],
    ) -> Self {
        Self {
            all,
            threshold,
            top: P::INFINITY,
            bottom: P::INFINITY,
            next_len: first_len.max(all.len() / MOST_LIST_SAMPLES * SAMPLE_RANK),
            scores: carve(&mut workspace, all.len()),
            indices: carve(&mut workspace, all.len()),
            listed: 0,
            len: 0,
        }
    }

    /// How many wait in the list.
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Whether it is known that none waits, in the list or out of it.
    #[inline(always)]
    pub(super) fn is_exhausted(&self) -> bool {
        self.len == 0 && self.bottom <= self.threshold
    }

    /// Replaces a list that has run out by that of the next best scores.
    #[inline(never)]
    pub(super) fn list_next<S: Simd>(&mut self, simd: S) {
        let all = self.all;
        // The first list has no upper end, which makes its scan of all the scores quicker.
        let is_first = self.bottom == P::INFINITY;
        let top = (!is_first).then_some(self.top);
        self.bottom = self.bar_for(all, self.next_len, self.threshold);
        self.next_len = self.next_len.saturating_mul(LIST_GROWTH);

        let scores = &mut *self.scores;
        let indices = &mut *self.indices;
        let mut listed = 0;
        let mut len = 0;
        vectorized!(
            simd,
            for_each_run(
                simd,
                all,
                self.bottom,
                top,
                #[inline(always)]
                |first, lanes| {
                    len += lanes.len();
                    if lanes.len() >= CROWDED_RUN && first + RUN <= all.len() {
                        scores[listed..][..RUN].copy_from_slice(&all[first..][..RUN]);
                        for (lane, index) in indices[listed..][..RUN].iter_mut().enumerate() {
                            *index = (first + lane) as u32;
                        }
                        listed += RUN;
                        return;
                    }
                    for lane in lanes {
                        scores[listed] = all[first + lane];
                        indices[listed] = (first + lane) as u32;
                        listed += 1;
                    }
                },
            )
        );
        self.listed = listed;
        self.len = len;
    }

    /// A score that about `wanted` of those in the list reach, and at least one unless none waits
    /// there. A poor guess costs only time.
    pub(super) fn floor_for(&self, wanted: usize) -> P {
        if self.len <= wanted + wanted / 2 {
            return self.bottom.next_up();
        }
        self.bar_for(&self.scores[..self.listed], wanted, self.bottom)
            .next_up()
    }

    /// A bar that about `wanted` of some scores beat without passing the top, or else `lowest`.
    fn bar_for(&self, scores: &[P], wanted: usize, lowest: P) -> P {
        let mut highest = [lowest; SAMPLE_RANK];
        // An odd stride is less likely to keep step with a detector's grid or its classes.
        for &score in scores.iter().step_by((wanted / SAMPLE_RANK) | 1) {
            if score > highest[SAMPLE_RANK - 1] && score <= self.top {
                let mut carried = score;
                for kept in &mut highest {
                    let lesser = kept.low(carried);
                    *kept = carried.high(*kept);
                    carried = lesser;
                }
            }
        }
        highest[SAMPLE_RANK - 1].next_down().high(lowest)
    }

    /// Hands over the candidates from a floor up, in the order of their indices.
    #[inline(always)]
    pub(super) fn take_band<S: Simd>(&mut self, simd: S, floor: P, mut take: impl FnMut(Key<P>)) {
        let below = floor.next_down().high(self.bottom);
        for_each_run(
            simd,
            &self.scores[..self.listed],
            below,
            Some(self.top),
            #[inline(always)]
            |first, lanes| {
                self.len -= lanes.len();
                for lane in lanes {
                    take(Key {
                        score: self.scores[first + lane],
                        index: self.indices[first + lane],
                    });
                }
            },
        );
        self.top = below;
    }
}
