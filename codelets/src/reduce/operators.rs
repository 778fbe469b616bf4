//! The arithmetic of each operation, on single values.

use std::marker::PhantomData;

use bytemuck::Pod;
use half::f16;

use crate::math::log_add;

/// An associative operation with an identity, and what it does to an element first.
pub(super) trait Operator<T: Pod> {
    /// The result of no elements.
    const IDENTITY: T;

    /// The result of one element, such as its square.
    fn lift(x: T) -> T;

    /// The result of two results.
    fn join(a: T, b: T) -> T;
}

pub(super) struct Add;
pub(super) struct Mul;
pub(super) struct Min;
pub(super) struct Max;
pub(super) struct SquareAdd;
pub(super) struct LogAdd;
pub(super) struct And;
pub(super) struct Or;

/// Implements an [`Operator`] from its identity, its `join` and its `lift`.
macro_rules! operator {
    ($name:ident for $($t:ty),+: $identity:expr,
     |$a:ident, $b:ident| $join:expr, |$x:ident| $lift:expr) => {$(
        impl Operator<$t> for $name {
            const IDENTITY: $t = $identity;

            #[inline(always)]
            fn lift($x: $t) -> $t {
                $lift
            }

            #[inline(always)]
            fn join($a: $t, $b: $t) -> $t {
                $join
            }
        }
    )+};
}

operator!(Add for f32, f64: 0.0, |a, b| a + b, |x| x);
operator!(Mul for f32, f64: 1.0, |a, b| a * b, |x| x);
operator!(SquareAdd for f32, f64: 0.0, |a, b| a + b, |x| x * x);
operator!(LogAdd for f32: f32::NEG_INFINITY, |a, b| log_add(a, b), |x| x);
operator!(LogAdd for f64: f64::NEG_INFINITY, |a, b| log_add_f64(a, b), |x| x);

/// ln(eᵃ + eᵇ). The `libm` crate, unlike the platform's library, gives the same bits everywhere.
#[inline(never)]
fn log_add_f64(a: f64, b: f64) -> f64 {
    // Equal infinities have no difference.
    let gap = if a == b { 0.0 } else { -(a - b).abs() };
    a.max(b) + libm::log1p(libm::exp(gap))
}

// The standard `min` and `max` would skip a NaN.
macro_rules! float_extremes {
    ($($t:ty),+) => {$(
        operator!(Min for $t: <$t>::INFINITY,
            |a, b| if (a < b) | a.is_nan() { a } else { b }, |x| x);
        operator!(Max for $t: <$t>::NEG_INFINITY,
            |a, b| if (a > b) | a.is_nan() { a } else { b }, |x| x);
    )+};
}

float_extremes!(f32, f64);

// Wrapping arithmetic has the same bits for either sign, so signed integers share these.
operator!(Add for u32, u64: 0, |a, b| a.wrapping_add(b), |x| x);
operator!(Mul for u32, u64: 1, |a, b| a.wrapping_mul(b), |x| x);
operator!(SquareAdd for u32, u64: 0, |a, b| a.wrapping_add(b), |x| x.wrapping_mul(x));

macro_rules! integer_extremes {
    ($($t:ty),+) => {$(
        operator!(Min for $t: <$t>::MAX, |a, b| a.min(b), |x| x);
        operator!(Max for $t: <$t>::MIN, |a, b| a.max(b), |x| x);
    )+};
}

integer_extremes!(i32, u32, i64, u64);

// Any byte but zero is true, so an element is first made 0 or 1.
operator!(And for u8: 1, |a, b| a & b, |x| x.min(1));
operator!(Or for u8: 0, |a, b| a | b, |x| x.min(1));

/// A float operator whose every result is rounded to the nearest `float16`.
pub(super) struct InHalf<O>(PhantomData<O>);

impl<O: Operator<f32>> Operator<f32> for InHalf<O> {
    const IDENTITY: f32 = O::IDENTITY;

    #[inline(never)]
    fn lift(x: f32) -> f32 {
        f16::from_f32(O::lift(x)).to_f32()
    }

    #[inline(never)]
    fn join(a: f32, b: f32) -> f32 {
        f16::from_f32(O::join(a, b)).to_f32()
    }
}
