//! Finds the scores that lie in a range, and the best of a box's.
//!
//! Most scores are no candidates, so one branch tests a *run* of four vectors.

use bytemuck::cast_slice;
use fearless_simd::mask32x16;
use fearless_simd::prelude::*;

use super::lanes::{LANES, LaneSet, Lanes, lanes_of};
use super::real::Real;
use crate::stream::prefetch_after;

/// The scores of a run.
pub(super) const RUN: usize = LaneSet::VECTORS * LANES;

/// Calls `visit` for each run that has scores above `low` and no higher than `high`, with the
/// position of the run and their lanes in it.
#[inline(always)]
pub(super) fn for_each_run<S: Simd, P: Real>(
    simd: S,
    scores: &[P],
    low: P,
    high: Option<P>,
    mut visit: impl FnMut(usize, LaneSet),
) {
    let (runs, tail) = scores.as_chunks::<RUN>();
    for number in 0..=runs.len() {
        let mut found = 0;
        if let Some(run) = runs.get(number) {
            // A scan without an upper end is the first, and so the one that waits for memory.
            let is_first_scan = high.is_none();
            if is_first_scan {
                prefetch_after(cast_slice(run));
            }
            let mut masks = [mask32x16::splat(simd, false); LaneSet::VECTORS];
            for (mask, &vector) in masks.iter_mut().zip(run.as_chunks::<LANES>().0) {
                let vector = P::Lanes::<S>::of(simd, vector);
                *mask = vector.above(Lanes::all(simd, low));
                if let Some(high) = high {
                    *mask &= P::Lanes::<S>::all(simd, high).at_least(vector);
                }
            }
            if is_first_scan && !((masks[0] | masks[1]) | (masks[2] | masks[3])).any_true() {
                continue;
            }
            for (part, mask) in masks.into_iter().enumerate() {
                found |= lanes_of(mask).0 << (part * LANES);
            }
        } else {
            for (lane, &score) in tail.iter().enumerate() {
                found |= u64::from(score > low && high.is_none_or(|high| score <= high)) << lane;
            }
        }
        if found != 0 {
            visit(number * RUN, LaneSet(found));
        }
    }
}

/// Calls `visit` with the position of each score above a threshold, in order.
#[inline(always)]
pub(super) fn for_each_above<S: Simd, P: Real>(
    simd: S,
    scores: &[P],
    threshold: P,
    mut visit: impl FnMut(usize),
) {
    for_each_run(
        simd,
        scores,
        threshold,
        None,
        #[inline(always)]
        |first, lanes| {
            for lane in lanes {
                visit(first + lane);
            }
        },
    );
}

/// The greatest product of a score and a weight, and its position, if it is above a threshold. The
/// lowest position wins a tie, and NaN never does.
#[inline(always)]
pub(super) fn best_above<S: Simd, P: Real>(
    simd: S,
    scores: &[P],
    weight: P,
    threshold: P,
) -> Option<(P, usize)> {
    let mut highest = threshold;
    if let Some(&last) = scores.last_chunk::<LANES>() {
        let mut lanes = P::Lanes::<S>::all(simd, threshold);
        let (vectors, _) = scores.as_chunks::<LANES>();
        // The last vector may overlap the one before it, which does a maximum no harm.
        for &vector in vectors.iter().chain([&last]) {
            // A comparison, unlike a maximum, passes over NaN on every processor.
            let products = P::Lanes::<S>::of(simd, vector) * Lanes::all(simd, weight);
            lanes = lanes.replace(products.above(lanes), products);
        }
        highest = lanes.greatest();
    } else {
        for &score in scores {
            highest = (score * weight).high(highest);
        }
    }
    if highest <= threshold {
        return None;
    }

    // A maximum may lose the sign of a zero, so the product is taken again.
    let (vectors, _) = scores.as_chunks::<LANES>();
    let mut at = 0;
    for &vector in vectors {
        let products = P::Lanes::<S>::of(simd, vector) * Lanes::all(simd, weight);
        if let Some(lane) = lanes_of(products.at_least(Lanes::all(simd, highest))).next() {
            at += lane;
            break;
        }
        at += LANES;
    }
    at += scores[at..]
        .iter()
        .position(|&score| score * weight == highest)?;
    Some((scores[at] * weight, at))
}
