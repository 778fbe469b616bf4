//! A block of classes, cut into *stretches* that have a class for each bit of a `u64`.
//!
//! The classes after the whole stretches are read as the end of one more, which starts among those:
//!
//! ```text
//! classes   0 1 2 3 4 5 6 7 8 9
//! whole     └─────┘ └─────┘
//! ragged                └─────┘
//! ```

use fearless_simd::{f32x16, mask32x16, prelude::*};

use crate::ctc::format::{BLOCK_LEN, FrameFormat};
use crate::ctc::record::{IMPOSSIBLE, LANES};
use crate::stream::prefetch_within;

/// The classes of a stretch.
pub(super) const STRETCH_LEN: usize = u64::BITS as usize;
/// The vectors of a stretch.
pub(super) const VECTORS: usize = STRETCH_LEN / LANES;

// A block's stretches take the same test as a stretch's classes.
const _: () = assert!(BLOCK_LEN == STRETCH_LEN * STRETCH_LEN);

pub(super) type Stretch = [f32; STRETCH_LEN];

#[derive(Clone, Copy)]
pub(super) struct Stretches<'a> {
    pub(super) values: &'a [f32],
    pub(super) whole: &'a [Stretch],
    pub(super) ragged: Option<&'a Stretch>,
    /// The least valid number.
    pub(super) least: f32,
    /// The greatest valid number.
    pub(super) greatest: f32,
}

impl<'a> Stretches<'a> {
    /// Numbers that do not fill one stretch are copied to the end of `padded`.
    #[inline(always)]
    pub(super) fn new(
        format: FrameFormat,
        values: &'a [f32],
        padded: &'a mut Option<Stretch>,
    ) -> Self {
        let (least, greatest) = format.valid_range();
        let (whole, rest) = values.as_chunks();
        let ragged = match values.last_chunk() {
            _ if rest.is_empty() => None,
            Some(last) => Some(last),
            None => {
                let padded = padded.insert([least as f32; STRETCH_LEN]);
                padded[STRETCH_LEN - rest.len()..].copy_from_slice(rest);
                Some(&*padded)
            }
        };
        Self {
            values,
            whole,
            ragged,
            least: least as f32,
            greatest: (greatest as f32).min(f32::MAX),
        }
    }

    /// The numbers of a stretch, without any that the ragged one repeats.
    #[inline(always)]
    pub(super) fn get(self, number: usize) -> &'a [f32] {
        let start = number * STRETCH_LEN;
        &self.values[start..self.values.len().min(start + STRETCH_LEN)]
    }

    /// A bit for each of those numbers that beats a bar, the first lowest.
    #[inline(always)]
    pub(super) fn above_in<S: Simd>(self, simd: S, number: usize, bar: f32) -> u64 {
        match (self.whole.get(number), self.ragged) {
            (Some(whole), _) => above(simd, whole, bar),
            (None, Some(ragged)) => {
                above(simd, ragged, bar) >> (STRETCH_LEN - self.get(number).len())
            }
            (None, None) => 0,
        }
    }

    /// A bit for each stretch in which a number beats a bar, the first lowest.
    #[inline(always)]
    pub(super) fn with_any_above<S: Simd>(self, simd: S, bar: f32) -> u64 {
        let mut bits = 0;
        for (number, stretch) in self.whole.iter().chain(self.ragged).enumerate() {
            bits |= u64::from(fold(load(simd, stretch)).simd_gt(bar).any_true()) << number;
        }
        bits
    }

    /// The largest number, unless any is invalid.
    #[inline(always)]
    pub(super) fn peak_if_valid<S: Simd>(self, simd: S) -> Option<f32> {
        let mut peaks = f32x16::splat(simd, IMPOSSIBLE);
        let mut is_valid = mask32x16::splat(simd, true);
        for stretch in self.whole.iter().chain(self.ragged) {
            prefetch_within(self.values, stretch);
            let vectors = load(simd, stretch);
            is_valid &= all_reach(vectors, self.least);
            peaks = peaks.max(fold(vectors));
        }

        let peak = peaks.reduce_max();
        (is_valid.all_true() && peak <= self.greatest).then_some(peak)
    }
}

/// A bit for each value that beats a bar, the first lowest.
#[inline(always)]
pub(super) fn above<S: Simd>(simd: S, values: &Stretch, bar: f32) -> u64 {
    let mut bits = 0;
    for (number, vector) in load(simd, values).into_iter().enumerate() {
        bits |= vector.simd_gt(bar).to_bitmask() << (number * LANES);
    }
    bits
}

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, stretch: &Stretch) -> [f32x16<S>; VECTORS] {
    let mut vectors = [f32x16::splat(simd, 0.0); VECTORS];
    for (vector, values) in vectors.iter_mut().zip(stretch.as_chunks().0) {
        *vector = f32x16::load_array_ref(simd, values);
    }
    vectors
}

/// The largest in each lane.
#[inline(always)]
pub(super) fn fold<S: Simd>([a, b, c, d]: [f32x16<S>; VECTORS]) -> f32x16<S> {
    a.max(b).max(c.max(d))
}

/// The lanes in which none is NaN or under `least`.
#[inline(always)]
pub(super) fn all_reach<S: Simd>([a, b, c, d]: [f32x16<S>; VECTORS], least: f32) -> mask32x16<S> {
    (a.simd_ge(least) & b.simd_ge(least)) & (c.simd_ge(least) & d.simd_ge(least))
}
