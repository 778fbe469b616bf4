//! The arithmetic of each operation, on vectors.
//!
//! An operation has two parts. A [`Lift`] loads elements and makes each the result of itself alone,
//! by widening or squaring it, and a [`Join`] makes one result of two.
//!
//! Invariant: a vector has 256 bits at every SIMD level, so all processors join in one order.

use std::marker::PhantomData;

use bytemuck::Pod;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f64x4, i8x32, i16x16, i32x8, i64x4, u8x32, u16x16, u32x8, u64x4};
use half::f16;
use half::slice::HalfFloatSliceExt;
use poplar_sim::Bool;

use crate::math::extremes::{larger, smaller};

pub(super) const VECTOR_BYTES: usize = 32;

/// A type that running results are kept in.
pub(super) trait Lane: Pod + fearless_simd::SimdElement {
    type Vector<S: Simd>: SimdBase<S, Element = Self>;

    const LANES: usize = VECTOR_BYTES / size_of::<Self>();
    const IS_FLOAT: bool;
    const ZERO: Self;
    const ONE: Self;
    const LEAST: Self;
    const GREATEST: Self;
}

pub(super) type Vector<T, S> = <T as Lane>::Vector<S>;

macro_rules! lanes {
    ($is_float:literal, $least:ident, $greatest:ident: $($T:ident $Vector:ident),+) => {$(
        impl Lane for $T {
            type Vector<S: Simd> = $Vector<S>;

            const IS_FLOAT: bool = $is_float;
            const ZERO: $T = 0 as $T;
            const ONE: $T = 1 as $T;
            const LEAST: $T = $T::$least;
            const GREATEST: $T = $T::$greatest;
        }
    )+};
}

lanes!(true, NEG_INFINITY, INFINITY: f32 f32x8, f64 f64x4);
lanes!(false, MIN, MAX: i8 i8x32, i16 i16x16, i32 i32x8, i64 i64x4);
lanes!(false, MIN, MAX: u8 u8x32, u16 u16x16, u32 u32x8, u64 u64x4);

/// An associative operation with an identity.
pub(super) trait Join<T: Lane> {
    /// The result of no elements.
    const IDENTITY: T;

    fn join<S: Simd>(a: Vector<T, S>, b: Vector<T, S>) -> Vector<T, S>;

    /// Whether no further element can change the result of these lanes together.
    #[inline(always)]
    fn is_decided<S: Simd>(_: Vector<T, S>) -> bool {
        false
    }
}

/// Integers wrap, which has the same bits for either sign. So only unsigned ones need a copy.
pub(super) struct Add;
pub(super) struct Mul;
pub(super) struct Min;
pub(super) struct Max;
pub(super) struct And;
pub(super) struct Or;

impl<T: Lane> Join<T> for Add {
    const IDENTITY: T = T::ZERO;

    #[inline(always)]
    fn join<S: Simd>(a: Vector<T, S>, b: Vector<T, S>) -> Vector<T, S> {
        a + b
    }
}

impl<T: Lane> Join<T> for Mul {
    const IDENTITY: T = T::ONE;

    #[inline(always)]
    fn join<S: Simd>(a: Vector<T, S>, b: Vector<T, S>) -> Vector<T, S> {
        a * b
    }
}

impl<T: Lane> Join<T> for Min {
    const IDENTITY: T = T::GREATEST;

    #[inline(always)]
    fn join<S: Simd>(a: Vector<T, S>, b: Vector<T, S>) -> Vector<T, S> {
        if T::IS_FLOAT { smaller(a, b) } else { a.min(b) }
    }
}

impl<T: Lane> Join<T> for Max {
    const IDENTITY: T = T::LEAST;

    #[inline(always)]
    fn join<S: Simd>(a: Vector<T, S>, b: Vector<T, S>) -> Vector<T, S> {
        if T::IS_FLOAT { larger(a, b) } else { a.max(b) }
    }
}

impl Join<u8> for And {
    const IDENTITY: u8 = 1;

    #[inline(always)]
    fn join<S: Simd>(a: u8x32<S>, b: u8x32<S>) -> u8x32<S> {
        a & b
    }

    #[inline(always)]
    fn is_decided<S: Simd>(lanes: u8x32<S>) -> bool {
        lanes.simd_eq(0).any_true()
    }
}

impl Join<u8> for Or {
    const IDENTITY: u8 = 0;

    #[inline(always)]
    fn join<S: Simd>(a: u8x32<S>, b: u8x32<S>) -> u8x32<S> {
        a | b
    }

    #[inline(always)]
    fn is_decided<S: Simd>(lanes: u8x32<S>) -> bool {
        lanes.simd_eq(0).any_false()
    }
}

/// A way to make running results of elements.
pub(super) trait Lift<T: Lane> {
    type Element: Pod;

    /// Takes exactly a vector's worth.
    fn lift<S: Simd>(simd: S, elements: &[Self::Element]) -> Vector<T, S>;
}

/// Elements that are running results already.
pub(super) struct Same;
pub(super) struct Squared;
/// Elements of type `E`, which is narrower. A `bool` is any byte, and becomes 0 or 1.
pub(super) struct Widened<E>(PhantomData<E>);

impl<T: Lane> Lift<T> for Same {
    type Element = T;

    #[inline(always)]
    fn lift<S: Simd>(simd: S, elements: &[T]) -> Vector<T, S> {
        SimdBase::from_slice(simd, elements)
    }
}

impl<T: Lane> Lift<T> for Squared {
    type Element = T;

    #[inline(always)]
    fn lift<S: Simd>(simd: S, elements: &[T]) -> Vector<T, S> {
        let x = Vector::<T, S>::from_slice(simd, elements);
        x * x
    }
}

// The new high bits follow the sign of the element, whatever the sign of the result.
macro_rules! widened_integers {
    ($($E:ty),+) => {$(
        impl Lift<u64> for Widened<$E> {
            type Element = $E;

            #[inline(always)]
            fn lift<S: Simd>(simd: S, x: &[$E]) -> u64x4<S> {
                [x[0] as u64, x[1] as u64, x[2] as u64, x[3] as u64].simd_into(simd)
            }
        }
    )+};
}

widened_integers!(i8, u8, i16, u16, i32, u32);

impl Lift<u64> for Widened<Bool> {
    type Element = u8;

    #[inline(always)]
    fn lift<S: Simd>(simd: S, bytes: &[u8]) -> u64x4<S> {
        // Bytes have a quicker minimum than 64-bit lanes do, and all but the lowest are zero.
        Widened::<u8>::lift(simd, bytes).to_bytes().min(1).bitcast()
    }
}

impl Lift<u8> for Widened<Bool> {
    type Element = u8;

    #[inline(always)]
    fn lift<S: Simd>(simd: S, bytes: &[u8]) -> u8x32<S> {
        u8x32::from_slice(simd, bytes).min(1)
    }
}

impl Lift<f32> for Widened<f16> {
    type Element = f16;

    #[inline(always)]
    fn lift<S: Simd>(simd: S, halves: &[f16]) -> f32x8<S> {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = simd.level().as_avx2() {
            let bits = bytemuck::pod_read_unaligned(bytemuck::cast_slice(halves));
            return widen_eight(avx2, bits).simd_into(simd);
        }
        let mut singles = [0.0; 8];
        halves.convert_to_f32_slice(&mut singles);
        singles.simd_into(simd)
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    #[inline(always)]
    fn widen_eight(_avx2: Avx2, halves: std::arch::x86_64::__m128i) -> [f32; 8] {
        bytemuck::cast(std::arch::x86_64::_mm256_cvtph_ps(halves))
    }
);
