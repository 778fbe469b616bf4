//! Powers and cube roots. Both are exact wherever the result is a float, as 10² and ∛27 are.
//!
//! xʸ is e^(y ln x). An exponential turns an absolute error into a relative one, and y ln x can be
//! as large as 745, so the logarithm needs ten more bits than a float has. It is carried as the
//! sum of two.

use std::f64::consts::LOG2_E;

use fearless_simd::Simd;

use super::exponential::{EXP_TAIL, Exponent, LN_2_HIGH, LN_2_LOW, SATURATION};
use super::lanes::{ByWidth, Coefficients, Lanes, Operand, Real};
use super::logarithm::Split;

/// What rounding takes off ⅔.
const TWO_THIRDS_LOW: ByWidth<f64> = ByWidth(-1.9868216e-8, 3.700743415417188e-17);

/// (2 artanh s − 2s − ⅔s³) / s⁵, in powers of s², for |s| < 0.172.
#[rustfmt::skip]
const ARTANH_FAR_TAIL: Coefficients = ByWidth(
    &[0.40000153, 0.28547087, 0.23419763],
    &[
        0.4000000000000227, 0.2857142857009136, 0.22222222521436572, 0.181817842306071,
        0.1538676379983385, 0.13256663118234038, 0.13197799233268656,
    ],
);

/// ∛w to three digits, for 0.35 ≤ w ≤ 2.85.
const ROUGH_CUBE_ROOT: &[f64] = &[
    0.41484934,
    1.0531043,
    -0.76114744,
    0.38610056,
    -0.103857055,
    0.011163973,
];

/// A number with about twice a float's digits: a float, and what rounding took off it.
#[derive(Clone, Copy)]
struct Extended<T: Real, S: Simd> {
    high: Lanes<T, S>,
    low: Lanes<T, S>,
}

impl<T: Real, S: Simd> Extended<T, S> {
    /// An exact sum. `larger` is 0, or else at least as large as `smaller` in magnitude.
    #[inline(always)]
    fn sum(larger: Lanes<T, S>, smaller: Lanes<T, S>) -> Self {
        let high = larger + smaller;
        let low = smaller - (high - larger);
        Self { high, low }
    }

    /// An exact product.
    #[inline(always)]
    fn product(a: Lanes<T, S>, b: impl Operand<T, S>) -> Self {
        let high = a * b;
        let low = a.mul_add(b, -high);
        Self { high, low }
    }

    #[inline(always)]
    fn times(self, factor: impl Operand<T, S>) -> Self {
        let Self { high, low } = Self::product(self.high, factor);
        let low = self.low.mul_add(factor, low);
        Self { high, low }
    }
}

/// ln x for a positive, finite x, by the series of [`logarithm`](super::logarithm).
#[inline(always)]
fn extended_ln<T: Real, S: Simd>(x: Lanes<T, S>) -> Extended<T, S> {
    let Split { n, f } = Split::of(x);
    let inverse = f.beside(1.0) / (f + 2.0);
    let s = f * inverse;
    let twice = s + s;
    let s_low = (-s).mul_add(f, f - twice) * inverse;

    let square = Extended::product(s, s);
    let cube = square.times(s);
    let cubic = cube.times(2.0 / 3.0);
    let square = square.high;
    let tail = square.polynomial(ARTANH_FAR_TAIL);
    let tail = cube
        .high
        .mul_add(tail.mul_add(square, TWO_THIRDS_LOW), cubic.low);

    // What s lacks counts with the slope of the series, which is 2 (1 + s² + s⁴ + …).
    let slope = square.mul_add(2.0, 2.0).mul_add(square, 2.0);
    let small_terms = n.mul_add(LN_2_LOW, s_low.mul_add(slope, tail));

    let linear = Extended::sum(n * LN_2_HIGH, twice);
    let large_terms = Extended::sum(linear.high, cubic.high);
    Extended::sum(large_terms.high, linear.low + large_terms.low + small_terms)
}

#[inline(always)]
fn exp_of_extended<T: Real, S: Simd>(x: Extended<T, S>) -> Lanes<T, S> {
    let high = x.high.min(SATURATION).max(-SATURATION.of::<T>());
    let low = high.eq(x.high).select(x.low, 0.0);

    let n = Exponent::nearest_to_product(high, LOG2_E);
    let minus_n = -n.value();
    let r_high = minus_n.mul_add(LN_2_HIGH, high);
    let r_low = minus_n.mul_add(LN_2_LOW, low);

    // From the smallest terms up, so that only the last rounding is as large as half an ulp.
    let r = r_high + r_low;
    n.scale(r.polynomial(EXP_TAIL).mul_add(r * r, r_low) + r_high + 1.0)
}

/// xʸ, with the special cases of IEEE 754.
#[inline(always)]
pub(super) fn pow<T: Real, S: Simd>(x: Lanes<T, S>, y: Lanes<T, S>) -> Lanes<T, S> {
    let base = x.abs();
    let magnitude = exp_of_extended(extended_ln(base).times(y));
    if (x.gt(0.0) & (x + y.abs()).lt(f64::INFINITY)).all() {
        return magnitude;
    }

    let is_zero = base.eq(0.0);
    let of_zero = y.lt(0.0).select(f64::INFINITY, 0.0);
    let of_infinity = y.lt(0.0).select(0.0, f64::INFINITY);
    let is_infinite = base.eq(f64::INFINITY);
    let magnitude = is_zero.select(of_zero, is_infinite.select(of_infinity, magnitude));
    let magnitude = base.eq(1.0).select(1.0, magnitude);

    let is_whole = y.floor().eq(y);
    let half = y * 0.5;
    let is_odd = is_whole & half.floor().lt(half);
    let signed = is_odd.select(magnitude.times_sign_of(x), magnitude);

    let is_complex = x.lt(0.0) & !is_infinite & !is_whole;
    let result = (is_complex | x.is_nan() | y.is_nan()).select(f64::NAN, signed);
    (x.eq(1.0) | y.eq(0.0)).select(1.0, result)
}

/// With |x| = 8ᵏw, the root is 2ᵏ∛w.
#[inline(always)]
pub(super) fn cbrt<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    /// Each step of Halley's method triples the digits.
    const STEPS: ByWidth<usize> = ByWidth(1, 2);

    let magnitude = x.abs();
    let Split { n, f } = Split::of(magnitude);
    let k = Exponent::nearest_to_product(n, 1.0 / 3.0);
    let w = (f + 1.0) * Exponent::nearest(k.value().mul_add(-3.0, n)).power_of_two();

    let mut root = w.polynomial(ByWidth(ROUGH_CUBE_ROOT, ROUGH_CUBE_ROOT));
    for _ in 0..STEPS.of::<T>() {
        let square = root * root;
        let shortfall = (-square).mul_add(root, w);
        root = root.mul_add(shortfall / square.mul_add(root + root, w), root);
    }

    let is_ordinary = magnitude.gt(0.0) & magnitude.lt(f64::INFINITY);
    let root = (root * k.power_of_two()).times_sign_of(x);
    is_ordinary.select(root, x).nan_where(x)
}
