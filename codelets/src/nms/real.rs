//! The two types that the kernels compute in.

use std::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::Pod;
use fearless_simd::{Level, Simd, f32x16};
use poplar_sim::{DType, Element};

use super::lanes::{Doubles, Lanes};
use crate::ranking;

/// The type in which NMS computes with boxes or scores of `dtype`: `float32` for `float16` and
/// `float32`, and `float64` for the rest.
pub fn computed_in(dtype: DType) -> DType {
    if dtype.is_float() {
        dtype.computed_in()
    } else {
        DType::F64
    }
}

/// The 32-bit words of one value, as NMS computes with it.
pub(super) fn words_of(dtype: DType) -> usize {
    computed_in(dtype).size() / 4
}

/// `f32` or `f64`.
pub trait Real:
    Element
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// Sixteen of them.
    type Lanes<S: Simd>: Lanes<S, Self>;
    /// A score and an index as an integer, which is lower for the candidate that is picked first.
    type Rank: Pod + Ord;

    /// +0.
    const ZERO: Self;
    /// 1.
    const ONE: Self;
    /// +∞.
    const INFINITY: Self;
    /// −∞, which is the score of what is not a candidate, since it is above no threshold.
    const GONE: Self;

    /// The nearest value to `value`.
    fn nearest(value: f64) -> Self;

    /// eˣ, with the same bits on every processor.
    fn exp(self) -> Self;

    /// The least value that is greater.
    fn next_up(self) -> Self;

    /// The greatest value that is less.
    #[inline(always)]
    fn next_down(self) -> Self {
        -(-self).next_up()
    }

    /// The rank of this score, which is not NaN, at an index. Both zeros have the same.
    fn rank(self, index: u32) -> Self::Rank;

    /// The score and the index that have a rank.
    fn unrank(rank: Self::Rank) -> (Self, u32);

    /// Puts ranks in picking order. `spare` is at least as long.
    fn sort_ranks(level: Level, ranks: &mut [Self::Rank], spare: &mut [Self::Rank]);

    /// The lesser of two. Unlike `f32::min`, it gives `other` for any tie or NaN, everywhere.
    #[inline(always)]
    fn low(self, other: Self) -> Self {
        if self < other { self } else { other }
    }

    /// The counterpart of [`low`](Self::low).
    #[inline(always)]
    fn high(self, other: Self) -> Self {
        if self > other { self } else { other }
    }
}

impl Real for f32 {
    type Lanes<S: Simd> = f32x16<S>;
    type Rank = i64;

    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
    const INFINITY: Self = f32::INFINITY;
    const GONE: Self = f32::NEG_INFINITY;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn exp(self) -> Self {
        crate::math::exp(self)
    }

    #[inline(always)]
    fn next_up(self) -> Self {
        f32::next_up(self)
    }

    #[inline(always)]
    fn rank(self, index: u32) -> i64 {
        ranking::key(self + 0.0, index)
    }

    #[inline(always)]
    fn unrank(rank: i64) -> (Self, u32) {
        (ranking::score(rank), ranking::tie_break(rank))
    }

    fn sort_ranks(level: Level, ranks: &mut [i64], spare: &mut [i64]) {
        ranking::sort(level, ranks, spare);
    }
}

impl Real for f64 {
    type Lanes<S: Simd> = Doubles<S>;
    type Rank = [u64; 2];

    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
    const INFINITY: Self = f64::INFINITY;
    const GONE: Self = f64::NEG_INFINITY;

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn exp(self) -> Self {
        libm::exp(self)
    }

    #[inline(always)]
    fn next_up(self) -> Self {
        f64::next_up(self)
    }

    #[inline(always)]
    fn rank(self, index: u32) -> [u64; 2] {
        [flip_positive((self + 0.0).to_bits()), index.into()]
    }

    #[inline(always)]
    fn unrank([score, index]: [u64; 2]) -> (Self, u32) {
        (Self::from_bits(flip_positive(score)), index as u32)
    }

    fn sort_ranks(_: Level, ranks: &mut [[u64; 2]], _: &mut [[u64; 2]]) {
        ranks.sort_unstable();
    }
}

/// Inverts a positive float's bits below its sign, so that as integers the bits of all floats rise
/// as their values fall. It is its own inverse.
#[inline(always)]
fn flip_positive(bits: u64) -> u64 {
    bits ^ ((!bits as i64 >> 63) as u64 >> 1)
}
