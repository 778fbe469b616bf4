//! Sixteen values side by side, in either precision.
//!
//! Boxes and scores need not have the same precision, so a comparison of one must be able to
//! choose between values of the other. Both kinds of vector therefore share one type of mask.

use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, mask32x16, mask64x8};

/// The values that a kernel works on at once.
pub(super) const LANES: usize = 16;

/// Sixteen values of `f32` or of `f64`. Comparisons are false for NaN, and the extremes of a NaN
/// are unspecified.
pub trait Lanes<S: Simd, T>:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// Loads an array.
    fn of(simd: S, values: [T; LANES]) -> Self;
    /// One value in every lane.
    fn all(simd: S, value: T) -> Self;
    /// The lanes as an array.
    fn values(self) -> [T; LANES];
    /// The lesser of each pair of lanes.
    fn lesser(self, other: Self) -> Self;
    /// The greater of each pair of lanes.
    fn greater(self, other: Self) -> Self;
    /// The greatest lane.
    fn greatest(self) -> T;
    /// The least lane.
    fn least(self) -> T;
    /// The lanes that are greater than `other`'s.
    fn above(self, other: Self) -> mask32x16<S>;
    /// The lanes that are no less than `other`'s.
    fn at_least(self, other: Self) -> mask32x16<S>;
    /// Takes `other`'s lanes where `mask` is set.
    fn replace(self, mask: mask32x16<S>, other: Self) -> Self;
}

impl<S: Simd> Lanes<S, f32> for f32x16<S> {
    #[inline(always)]
    fn of(simd: S, values: [f32; LANES]) -> Self {
        Self::load_array(simd, values)
    }

    #[inline(always)]
    fn all(simd: S, value: f32) -> Self {
        Self::splat(simd, value)
    }

    #[inline(always)]
    fn values(self) -> [f32; LANES] {
        self.to_array()
    }

    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        self.min(other)
    }

    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        self.max(other)
    }

    #[inline(always)]
    fn greatest(self) -> f32 {
        self.reduce_max()
    }

    #[inline(always)]
    fn least(self) -> f32 {
        self.reduce_min()
    }

    #[inline(always)]
    fn above(self, other: Self) -> mask32x16<S> {
        self.simd_gt(other)
    }

    #[inline(always)]
    fn at_least(self, other: Self) -> mask32x16<S> {
        self.simd_ge(other)
    }

    #[inline(always)]
    fn replace(self, mask: mask32x16<S>, other: Self) -> Self {
        mask.select(other, self)
    }
}

/// Sixteen `f64`, as a low and a high half, since no vector is that wide.
#[derive(Clone, Copy)]
pub struct Doubles<S: Simd>(f64x8<S>, f64x8<S>);

const HALF: usize = LANES / 2;

impl<S: Simd> Doubles<S> {
    #[inline(always)]
    fn join(self, low: mask64x8<S>, high: mask64x8<S>) -> mask32x16<S> {
        mask32x16::from_bitmask(self.0.simd, low.to_bitmask() | high.to_bitmask() << HALF)
    }
}

macro_rules! arithmetic_by_halves {
    ($($operator:ident $method:ident),*) => {$(
        impl<S: Simd> $operator for Doubles<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0), self.1.$method(other.1))
            }
        }
    )*};
}

arithmetic_by_halves!(Add add, Sub sub, Mul mul, Div div);

impl<S: Simd> Lanes<S, f64> for Doubles<S> {
    #[inline(always)]
    fn of(simd: S, values: [f64; LANES]) -> Self {
        let [low, high]: [[f64; HALF]; 2] = bytemuck::cast(values);
        Self(f64x8::load_array(simd, low), f64x8::load_array(simd, high))
    }

    #[inline(always)]
    fn all(simd: S, value: f64) -> Self {
        Self(f64x8::splat(simd, value), f64x8::splat(simd, value))
    }

    #[inline(always)]
    fn values(self) -> [f64; LANES] {
        bytemuck::cast([self.0.to_array(), self.1.to_array()])
    }

    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.min(other.1))
    }

    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }

    #[inline(always)]
    fn greatest(self) -> f64 {
        self.0.max(self.1).reduce_max()
    }

    #[inline(always)]
    fn least(self) -> f64 {
        self.0.min(self.1).reduce_min()
    }

    #[inline(always)]
    fn above(self, other: Self) -> mask32x16<S> {
        self.join(self.0.simd_gt(other.0), self.1.simd_gt(other.1))
    }

    #[inline(always)]
    fn at_least(self, other: Self) -> mask32x16<S> {
        self.join(self.0.simd_ge(other.0), self.1.simd_ge(other.1))
    }

    #[inline(always)]
    fn replace(self, mask: mask32x16<S>, other: Self) -> Self {
        let bits = mask.to_bitmask();
        let low = mask64x8::from_bitmask(self.0.simd, bits % (1 << HALF));
        let high = mask64x8::from_bitmask(self.0.simd, bits >> HALF);
        Self(low.select(other.0, self.0), high.select(other.1, self.1))
    }
}

/// The lanes that a mask sets, in order.
#[inline(always)]
pub(super) fn lanes_of<S: Simd>(mask: mask32x16<S>) -> LaneSet {
    LaneSet(mask.to_bitmask())
}

/// Some lanes of one vector or of up to four, a bit for each. It yields them from the lowest up.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct LaneSet(pub(super) u64);

impl LaneSet {
    /// The vectors whose lanes it can hold.
    pub(super) const VECTORS: usize = 4;

    #[inline(always)]
    pub(super) fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub(super) fn len(self) -> usize {
        self.0.count_ones() as usize
    }
}

impl Iterator for LaneSet {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lane = (!self.is_empty()).then(|| self.0.trailing_zeros() as usize);
        self.0 &= self.0.wrapping_sub(1);
        lane
    }
}

/// Evaluates a large part of a kernel at the kernel's SIMD level. A function that is
/// `#[inline(never)]` and has this as its body is compiled once for each level, however many
/// kernels call it, and has a stack frame of its own.
macro_rules! vectorized {
    ($simd:expr, $part:expr) => {
        $simd.vectorize(
            #[inline(always)]
            || $part,
        )
    };
}

pub(super) use vectorized;
