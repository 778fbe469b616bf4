//! The candidates that the pool has not looked at yet. They leave in *bands*, the best band first.
//!
//! A band is every waiting score from some *floor* up. The floor comes from a sample, so nothing
//! is ever sorted.
//!
//! Invariant: the list ends with a vector of gone scores, so it can be read in whole vectors.

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use fearless_simd::prelude::*;
use fearless_simd::{mask32x16, u32x16};

use crate::nms::real::{LANES, Lanes, Real, count, lanes_of};

/// A band's floor is the lowest of this many best samples.
const SAMPLE_RANK: usize = 8;

/// Most multi-class scores fail the threshold, so one branch tests this many vectors.
const VECTORS_PER_TEST: usize = 4;

/// The words that a list of so many scores needs, if each score takes `score_words`.
pub(super) fn words(scores: usize, score_words: usize) -> usize {
    (scores + LANES) * (score_words + 1)
}

pub(super) struct Waiting<'a, P> {
    scores: &'a mut [P],
    indices: &'a mut [u32],
    len: usize,
}

impl<'a, P: Real> Waiting<'a, P> {
    /// Lists the scores above a threshold. The workspace must be aligned for `P`.
    #[inline(always)]
    pub(super) fn collect<S: Simd>(
        simd: S,
        all: &[P],
        threshold: P,
        workspace: &'a mut [u32],
    ) -> Self {
        let (scores, indices) = workspace.split_at_mut(workspace.len() - all.len() - LANES);
        let mut list = Self {
            scores: cast_slice_mut(scores),
            indices,
            len: 0,
        };

        let bar = Lanes::all(simd, threshold);
        let lanes = u32x16::from_fn(simd, |lane| lane as u32);
        let (groups, tail) = all.as_chunks::<{ VECTORS_PER_TEST * LANES }>();
        for (group, first) in groups.iter().zip((0..).step_by(VECTORS_PER_TEST * LANES)) {
            let (vectors, _) = group.as_chunks::<LANES>();
            let mut passes = mask32x16::splat(simd, false);
            for &vector in vectors {
                passes |= P::Lanes::<S>::of(simd, vector).above(bar);
            }
            if passes.any_true() {
                for (number, &vector) in vectors.iter().enumerate() {
                    let scores = P::Lanes::<S>::of(simd, vector);
                    let indices = lanes + (first + number * LANES) as u32;
                    list.append(scores, indices, scores.above(bar));
                }
            }
        }

        for (&score, index) in tail.iter().zip((all.len() - tail.len()) as u32..) {
            list.scores[list.len] = score;
            list.indices[list.len] = index;
            list.len += usize::from(score > threshold);
        }
        list.terminate();
        list
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Hands over the best candidates, about `wanted` of them, as index and score. Returns the
    /// band's floor: all that remain score less.
    #[inline(always)]
    pub(super) fn take_band<S: Simd>(
        &mut self,
        simd: S,
        wanted: usize,
        mut take: impl FnMut(u32, P),
    ) -> P {
        let floor = floor_of_band(&self.scores[..self.len], wanted);
        for at in (0..std::mem::take(&mut self.len)).step_by(LANES) {
            let scores = pod_read_unaligned(cast_slice(&self.scores[at..at + LANES]));
            let scores = P::Lanes::<S>::of(simd, scores);
            let indices = u32x16::from_slice(simd, &self.indices[at..at + LANES]);

            let leaves = scores.at_least(Lanes::all(simd, floor));
            for lane in lanes_of(leaves) {
                take(self.indices[at + lane], self.scores[at + lane]);
            }
            let stays = !leaves & scores.above(Lanes::all(simd, P::GONE));
            self.append(scores, indices, stays);
        }
        self.terminate();
        floor
    }

    #[inline(always)]
    fn append<S: Simd>(&mut self, scores: P::Lanes<S>, indices: u32x16<S>, chosen: mask32x16<S>) {
        let end = self.len..self.len + LANES;
        self.scores[end.clone()].copy_from_slice(&scores.chosen(chosen));
        indices.compress(chosen).store_slice(&mut self.indices[end]);
        self.len += count(chosen);
    }

    #[inline(always)]
    fn terminate(&mut self) {
        self.scores[self.len..self.len + LANES].fill(P::GONE);
        self.indices[self.len..self.len + LANES].fill(0);
    }
}

/// A score that about `wanted` of these reach, and at least one. A poor guess costs only time.
fn floor_of_band<P: Real>(scores: &[P], wanted: usize) -> P {
    if scores.len() <= wanted + wanted / 2 {
        return P::LOWEST;
    }

    let mut highest = [P::LOWEST; SAMPLE_RANK];
    // An odd stride is less likely to keep step with a detector's grid or its classes.
    for &score in scores.iter().step_by((wanted / SAMPLE_RANK) | 1) {
        if score > highest[SAMPLE_RANK - 1] {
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
