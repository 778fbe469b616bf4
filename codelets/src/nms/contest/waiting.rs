//! The candidates that have not entered yet. They leave in *bands*, the best band first.
//!
//! A band is every waiting score from some *floor* up. The floor comes from a sample, so nothing is
//! ever sorted. Nothing is taken out of the list either, which may even hold scores that are no
//! candidates: those that wait are the ones in a range, whose top falls with each band.

use fearless_simd::Simd;

use crate::nms::key::Key;
use crate::nms::lanes::vectorized;
use crate::nms::layout::Layout;
use crate::nms::numbers::carve;
use crate::nms::real::{Real, words_of};
use crate::nms::scan::{RUN, for_each_run};

/// A band's floor is the lowest of this many best samples.
const SAMPLE_RANK: usize = 8;

/// From this many candidates in a run, it is quicker to list all of its scores than to choose.
const CROWDED_RUN: usize = RUN / 4;

/// The words that a list of so many scores needs.
pub(super) fn words(scores: usize, layout: &Layout) -> usize {
    scores * (words_of(layout.score_type) + 1)
}

pub(super) struct Waiting<'a, P> {
    scores: &'a [P],
    indices: &'a [u32],
    /// What waits is above this.
    threshold: P,
    /// And no higher than this.
    top: P,
    len: usize,
}

impl<'a, P: Real> Waiting<'a, P> {
    /// Lists the scores above a threshold, at the front of a workspace that is aligned for them.
    #[inline(never)]
    pub(super) fn collect<S: Simd>(
        simd: S,
        all: &[P],
        threshold: P,
        mut workspace: &'a mut [u8],
    ) -> Self {
        let scores: &mut [P] = carve(&mut workspace, all.len());
        let indices: &mut [u32] = carve(&mut workspace, all.len());
        let mut listed = 0;
        let mut len = 0;
        vectorized!(
            simd,
            for_each_run(
                simd,
                all,
                threshold,
                None,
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

        Self {
            scores: &scores[..listed],
            indices: &indices[..listed],
            threshold,
            top: P::INFINITY,
            len,
        }
    }

    /// How many wait.
    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// A score that about `wanted` of those that wait reach, and at least one unless none waits. A
    /// poor guess costs only time.
    pub(super) fn floor_for(&self, wanted: usize) -> P {
        let mut highest = [self.threshold.next_up(); SAMPLE_RANK];
        if self.len <= wanted + wanted / 2 {
            return highest[0];
        }

        // An odd stride is less likely to keep step with a detector's grid or its classes.
        for &score in self.scores.iter().step_by((wanted / SAMPLE_RANK) | 1) {
            if score > highest[SAMPLE_RANK - 1] && score <= self.top {
                let mut carried = score;
                for kept in &mut highest {
                    let lesser = kept.low(carried);
                    *kept = carried.high(*kept);
                    carried = lesser;
                }
            }
        }
        highest[SAMPLE_RANK - 1]
    }

    /// Hands over the candidates from a floor up, in the order of their indices.
    #[inline(always)]
    pub(super) fn take_band<S: Simd>(&mut self, simd: S, floor: P, mut take: impl FnMut(Key<P>)) {
        let below = floor.next_down().high(self.threshold);
        for_each_run(
            simd,
            self.scores,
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
