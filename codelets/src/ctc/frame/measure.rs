//! The first pass over a frame of logits: the sums that log-softmax needs.
//!
//! Each block is measured against its own largest logit, and the blocks' measures are then joined
//! in order. No block waits for another, so they may lie on different tiles.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f32x16, prelude::*};

use super::slice::{FrameSlice, TOLERANCE};
use crate::ctc::error::DataProblem;
use crate::ctc::format::InputKind;
use crate::ctc::lanes::{VANISHING, any_term, term};
use crate::ctc::record::{IMPOSSIBLE, LANES};
use crate::stream::prefetch_at;

/// What is known of one or more blocks of logits.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Measure {
    /// The largest.
    pub max: f64,
    /// The sum of `exp(logit - max)`.
    pub sum_of_exp: f64,
    /// Their plain sum if they are suspected of being probabilities and could be. Otherwise ∞.
    pub mass: f64,
}

impl Measure {
    /// The measure of no logits.
    pub(in crate::ctc) const EMPTY: Self = Self {
        max: f64::NEG_INFINITY,
        sum_of_exp: 0.0,
        mass: 0.0,
    };

    /// Hands over the number and the measure of each block of a slice. It fails at a NaN or +∞.
    ///
    /// Vectors of exponentials leave memory idle, so the next block is fetched meanwhile. For the
    /// last one, that is the start of `upcoming`. Wide numbers are too slow to wait for memory.
    #[inline(always)]
    pub(in crate::ctc) fn of_blocks<S: Simd>(
        simd: S,
        slice: FrameSlice<'_>,
        upcoming: &[u8],
        room: &mut [f64],
        mut found: impl FnMut(usize, Self),
    ) -> Result<(), DataProblem> {
        let mut rest = slice.bytes;
        for (number, block) in slice.blocks().enumerate() {
            rest = &rest[block.bytes.len()..];
            let upcoming = if rest.is_empty() { upcoming } else { rest };
            found(number, Self::of_block(simd, block, upcoming, room)?);
        }
        Ok(())
    }

    #[inline(always)]
    fn of_block<S: Simd>(
        simd: S,
        block: FrameSlice<'_>,
        upcoming: &[u8],
        room: &mut [f64],
    ) -> Result<Self, DataProblem> {
        let is_suspect = block.format.kind == InputKind::Unstated;
        let measure = if block.format.is_wide() {
            Self::of_doubles(block.doubles(room), is_suspect)
        } else {
            let vector_bytes = LANES * block.format.dtype.size();
            let fetch = |vector| prefetch_at(upcoming, vector * vector_bytes);
            Self::of_singles(simd, block.singles(room), is_suspect, fetch)
        };

        // Both invalid values spoil the sum, so no logit needs a test of its own.
        if measure.sum_of_exp.is_nan() {
            return Err(block.first_problem());
        }
        Ok(measure)
    }

    /// It calls `fetch` with the number of each vector.
    #[inline(always)]
    fn of_singles<S: Simd>(
        simd: S,
        logits: &[f32],
        is_suspect: bool,
        fetch: impl Fn(usize),
    ) -> Self {
        let (vectors, rest) = logits.as_chunks::<LANES>();
        let mut padded = [IMPOSSIBLE; LANES];
        for (lane, &logit) in padded.iter_mut().zip(rest) {
            *lane = logit;
        }

        // A NaN may hide other logits from these, but then the sum is NaN whatever they are.
        let mut largest = f32x16::splat(simd, IMPOSSIBLE);
        let mut least = f32x16::splat(simd, f32::INFINITY);
        for vector in vectors {
            let logits = f32x16::load_array_ref(simd, vector);
            largest = largest.max(logits);
            least = least.min(logits);
        }
        // A load of `padded` waits for all that came before its copy, even the previous frame's
        // logarithm. The frame's last whole vector serves as well, since reading a logit twice
        // does not change the maximum.
        let last = logits.last_chunk().unwrap_or(&padded);
        let max = largest.max(f32x16::load_array_ref(simd, last)).reduce_max();

        // Where all are −∞, this shift keeps the sum at 0 and not NaN.
        let shift = larger(max, f32::MIN);
        let mut sums = f32x16::splat(simd, 0.0);
        if (least - shift).simd_ge(VANISHING).all_true() {
            for (number, vector) in vectors.iter().enumerate() {
                fetch(number);
                sums += term(f32x16::load_array_ref(simd, vector) - shift);
            }
        } else {
            for (number, vector) in vectors.iter().enumerate() {
                fetch(number);
                sums += any_term(f32x16::load_array_ref(simd, vector) - shift);
            }
        }
        if !rest.is_empty() {
            fetch(vectors.len());
            sums += any_term(f32x16::load_array_ref(simd, &padded) - shift);
        }

        Self {
            max: max.into(),
            sum_of_exp: sum_of_lanes(sums.to_array()).into(),
            mass: mass(logits.iter().map(|&x| x.into()), max.into(), is_suspect),
        }
    }

    #[inline(never)]
    fn of_doubles(logits: &[f64], is_suspect: bool) -> Self {
        let max = logits.iter().copied().fold(f64::NEG_INFINITY, larger);
        let shift = larger(max, f64::MIN);
        Self {
            max,
            sum_of_exp: logits.iter().map(|logit| libm::exp(logit - shift)).sum(),
            mass: mass(logits.iter().copied(), max, is_suspect),
        }
    }

    /// The measure of these logits and the next ones together.
    #[inline(always)]
    pub(in crate::ctc) fn join(self, next: Self) -> Self {
        let mass = self.mass + next.mass;
        // Most frames are one block, and should not pay for an exponential.
        if self.sum_of_exp == 0.0 {
            return Self { mass, ..next };
        }

        let max = larger(self.max, next.max);
        let rescaled = |part: Self| part.sum_of_exp * libm::exp(part.max - max);
        Self {
            max,
            sum_of_exp: rescaled(self) + rescaled(next),
            mass,
        }
    }

    /// A whole frame's vote: 1 if it looks like probabilities, and otherwise −1.
    #[inline(always)]
    pub(in crate::ctc) fn vote(self) -> i64 {
        if (self.mass - 1.0).abs() <= TOLERANCE {
            1
        } else {
            -1
        }
    }
}

/// The field [`Measure::mass`]. Real logits fail at their largest or at their first negative one.
#[inline(always)]
pub(super) fn mass(mut values: impl Iterator<Item = f64>, max: f64, is_suspect: bool) -> f64 {
    if !is_suspect || max > 1.0 + TOLERANCE {
        return f64::INFINITY;
    }

    let sum = values.try_fold(0.0, |sum, value| (value >= 0.0).then_some(sum + value));
    sum.unwrap_or(f64::INFINITY)
}

/// One instruction, unlike `f32::max`. A NaN in `b` is passed over.
#[inline(always)]
fn larger<T: PartialOrd>(a: T, b: T) -> T {
    if b > a { b } else { a }
}

/// Adds the lanes as a tree, in an order that is the same on every processor.
#[inline(always)]
fn sum_of_lanes(mut lanes: [f32; LANES]) -> f32 {
    for half in [LANES / 2, LANES / 4, LANES / 8, LANES / 16] {
        for lane in 0..half {
            lanes[lane] += lanes[lane + half];
        }
    }
    lanes[0]
}
