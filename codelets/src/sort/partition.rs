//! Vectorised partitioning in place.
//!
//! A batch from each end is set aside, which opens a gap at each. Every vector read is split in its
//! register and stored into both gaps, and the next batch comes from the end with less room.
//!
//! ```text
//! | below the pivot | gap |       not yet read       | gap | the rest |
//!                  low   first                     last  high
//! ```

use bytemuck::{Pod, cast_slice};
use fearless_simd::prelude::*;

use super::vectors::{Lane, MAX_LANES};
use crate::stream::prefetch_onwards;

/// The vectors read between two choices of an end.
const BATCH: usize = 8;
/// The shortest slice that [`partition`] takes.
pub(super) const MIN_LEN: usize = 2 * BATCH * MAX_LANES;

/// Moves the words below the pivot, which fills `pivots`, to the front, and counts them.
#[inline(always)]
pub(super) fn partition<S: Simd, V: SimdBase<S, Element: Lane + Pod>>(
    pivots: V,
    words: &mut [V::Element],
) -> usize {
    let batch = BATCH * V::LEN;
    let simd = pivots.token();
    let pivot = pivots[0];

    let mut first = batch;
    let mut last = words.len() - batch;
    let mut aside = [pivot; 3 * BATCH * MAX_LANES];
    aside[..batch].copy_from_slice(&words[..first]);
    aside[batch..2 * batch].copy_from_slice(&words[last..]);

    let mut gaps = Gaps {
        low: 0,
        high: words.len(),
    };
    while last - first >= batch {
        let reads_low_end = first - gaps.low <= gaps.high - last;
        let at = if reads_low_end {
            first += batch;
            first - batch
        } else {
            last -= batch;
            last
        };

        let source = &words[at..][..batch];
        // The processor's own prefetcher loses track of reads that alternate between the ends.
        prefetch_onwards(cast_slice(source), reads_low_end);

        let mut vectors = [pivots; BATCH];
        for i in 0..BATCH {
            vectors[i] = V::from_slice(simd, &source[i * V::LEN..][..V::LEN]);
        }
        gaps.place_batch(words, vectors, pivots);
    }

    // With the rest set aside too, the gaps are one, and it shrinks to exactly the last vector.
    let count = 2 * batch + last - first;
    aside[2 * batch..count].copy_from_slice(&words[first..last]);

    let (odd, whole) = aside[..count].split_at(count % V::LEN);
    for &word in odd {
        words[gaps.low] = word;
        words[gaps.high - 1] = word;
        gaps.low += usize::from(word < pivot);
        gaps.high -= usize::from(word >= pivot);
    }
    for lanes in whole.chunks_exact(V::LEN) {
        gaps.place(words, V::from_slice(simd, lanes), pivots);
    }
    gaps.low
}

/// Words before `low` and from `high` on are in their places.
struct Gaps {
    low: usize,
    high: usize,
}

impl Gaps {
    /// Each gap has room for the whole batch, so one check of their bounds serves all its stores.
    #[inline(always)]
    fn place_batch<S: Simd, V: SimdBase<S>>(
        &mut self,
        words: &mut [V::Element],
        mut vectors: [V; BATCH],
        pivots: V,
    ) {
        let batch = BATCH * V::LEN;
        let mut counts = [0; BATCH];
        for i in 0..BATCH {
            let below = vectors[i].simd_lt(pivots);
            counts[i] = below.to_bitmask().count_ones() as usize;
            vectors[i] = split(vectors[i], below);
        }

        let (front, back) = words.split_at_mut(self.high - batch);
        let low_gap = &mut front[self.low..][..batch];
        let high_gap = &mut back[..batch];
        let mut below = 0;
        for i in 0..BATCH {
            vectors[i].store_slice(&mut low_gap[below..][..V::LEN]);
            vectors[i].store_slice(&mut high_gap[(BATCH - 1 - i) * V::LEN + below..][..V::LEN]);
            below += counts[i];
        }
        self.low += below;
        self.high -= batch - below;
    }

    #[inline(always)]
    fn place<S: Simd, V: SimdBase<S>>(&mut self, words: &mut [V::Element], vector: V, pivots: V) {
        let below = vector.simd_lt(pivots);
        let count = below.to_bitmask().count_ones() as usize;
        let split = split(vector, below);

        split.store_slice(&mut words[self.low..][..V::LEN]);
        split.store_slice(&mut words[self.high - V::LEN..][..V::LEN]);
        self.low += count;
        self.high -= V::LEN - count;
    }
}

/// Moves the chosen lanes to the bottom and the others to the top.
#[inline(always)]
fn split<S: Simd, V: SimdBase<S>>(vector: V, chosen: V::Mask) -> V {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = super::avx2::token(vector) {
        return super::avx2::split(avx2, vector, chosen);
    }
    // A compress that zeroes the other lanes waits, on AMD's processors, for whatever last wrote
    // its register. One that merges starts at once.
    let others = vector.compress_merge(!chosen, vector);
    vector.compress_merge(chosen, others.reverse())
}
