//! The candidates that the fused kernel has not looked at yet. They leave in bands, best band first.
//!
//! Invariant: the list ends with a vector of gone scores, so it can be read in whole vectors.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16, u32x16};

use super::block::{GONE, LANES, count, lanes_of};

/// A band's floor is the lowest of this many sampled scores.
const SAMPLE_RANK: usize = 8;

pub(super) struct Waiting<'a> {
    scores: &'a mut [f32],
    indices: &'a mut [u32],
    len: usize,
}

impl<'a> Waiting<'a> {
    /// The workspace for so many scores.
    pub(super) fn words(scores: usize) -> usize {
        2 * (scores + LANES)
    }

    /// Lists the scores above a threshold.
    #[inline(always)]
    pub(super) fn collect<S: Simd>(
        simd: S,
        all: &[f32],
        threshold: f32,
        workspace: &'a mut [u32],
    ) -> Self {
        let (scores, indices) = workspace.split_at_mut(workspace.len() / 2);
        let mut list = Self {
            scores: bytemuck::cast_slice_mut(scores),
            indices,
            len: 0,
        };
        let lanes = u32x16::from_fn(simd, |lane| lane as u32);

        // Most multi-class scores fail, so test several vectors with one branch.
        let (groups, tail) = all.as_chunks::<{ 4 * LANES }>();
        for (group, first) in groups.iter().zip((0u32..).step_by(4 * LANES)) {
            let vectors = group.as_chunks::<LANES>().0;
            let mut passes = mask32x16::splat(simd, false);
            for vector in vectors {
                passes |= f32x16::load_array_ref(simd, vector).simd_gt(threshold);
            }
            if passes.any_true() {
                for (i, vector) in vectors.iter().enumerate() {
                    let scores = f32x16::load_array_ref(simd, vector);
                    list.append(
                        scores,
                        lanes + (first + (i * LANES) as u32),
                        scores.simd_gt(threshold),
                    );
                }
            }
        }
        for (&score, index) in tail.iter().zip((all.len() - tail.len()) as u32..) {
            (list.scores[list.len], list.indices[list.len]) = (score, index);
            list.len += usize::from(score > threshold);
        }
        list.terminate();
        list
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Hands over the best candidates, about `wanted` of them, as index and score. Returns the band's
    /// floor: all that remain score less.
    #[inline(always)]
    pub(super) fn take_band<S: Simd>(
        &mut self,
        simd: S,
        wanted: usize,
        mut take: impl FnMut(u32, f32),
    ) -> f32 {
        let floor = floor_of_band(&self.scores[..self.len], wanted);
        for at in (0..std::mem::take(&mut self.len)).step_by(LANES) {
            let scores = f32x16::from_slice(simd, &self.scores[at..at + LANES]);
            let indices = u32x16::from_slice(simd, &self.indices[at..at + LANES]);
            for lane in lanes_of(scores.simd_ge(floor)) {
                take(self.indices[at + lane], self.scores[at + lane]);
            }
            self.append(
                scores,
                indices,
                scores.simd_lt(floor) & scores.simd_gt(GONE),
            );
        }
        self.terminate();
        floor
    }

    #[inline(always)]
    fn append<S: Simd>(&mut self, scores: f32x16<S>, indices: u32x16<S>, chosen: mask32x16<S>) {
        scores
            .compress(chosen)
            .store_slice(&mut self.scores[self.len..self.len + LANES]);
        indices
            .compress(chosen)
            .store_slice(&mut self.indices[self.len..self.len + LANES]);
        self.len += count(chosen);
    }

    #[inline(always)]
    fn terminate(&mut self) {
        self.scores[self.len..self.len + LANES].fill(GONE);
        self.indices[self.len..self.len + LANES].fill(0);
    }
}

/// A score that about `wanted` of these reach, and at least one. A poor guess costs only time.
fn floor_of_band(scores: &[f32], wanted: usize) -> f32 {
    let mut highest = [f32::MIN; SAMPLE_RANK];
    if scores.len() > wanted + wanted / 2 {
        // An odd stride is less likely to keep step with a detector's grid or its classes.
        for &score in scores.iter().step_by((wanted / SAMPLE_RANK) | 1) {
            if score > highest[SAMPLE_RANK - 1] {
                let mut carried = score;
                for kept in &mut highest {
                    (*kept, carried) = if carried > *kept {
                        (carried, *kept)
                    } else {
                        (*kept, carried)
                    };
                }
            }
        }
    }
    highest[SAMPLE_RANK - 1]
}
