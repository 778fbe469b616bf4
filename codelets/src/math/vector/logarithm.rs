//! The natural logarithm.
//!
//! An argument is split as 2ⁿ (1 + f), with 1 + f between √½ and √2. With s = f / (2 + f),
//! ln(1 + f) is 2 artanh s = 2s + ⅔s³ + …, a series that needs few terms, since |s| < 0.172.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use fearless_simd::Simd;

use super::lanes::{ALL_WHOLE, ByWidth, Coefficients, Lanes, MIN_NORMAL, Mask, Real};

/// (2 artanh s − 2s) / s³, in powers of s², for |s| < 0.172.
#[rustfmt::skip]
const ARTANH_TAIL: Coefficients = ByWidth(
    &[0.66666776, 0.3997757, 0.2987135],
    &[
        0.6666666666666735, 0.39999999999409863, 0.28571428743494326, 0.222221984550301,
        0.18183570724235348, 0.15313880089282428, 0.14797723396977278,
    ],
);

/// A positive number, as 2ⁿ (1 + f).
pub(super) struct Split<T: Real, S: Simd> {
    pub n: Lanes<T, S>,
    pub f: Lanes<T, S>,
}

impl<T: Real, S: Simd> Split<T, S> {
    #[inline(always)]
    fn of_normal(x: Lanes<T, S>) -> Self {
        // This offset makes the exponent's bits step up at each 2ⁿ√½, and not at each 2ⁿ.
        let shifted = x.add_bits(x.beside(1.0).sub_bits(FRAC_1_SQRT_2));
        let fraction_bits = shifted ^ (shifted & f64::NEG_INFINITY);

        // In the low bits of 2²³ (or 2⁵²), the exponent's bits are a number that was added to it.
        let exponent = shifted.shift_bits_right(T::FRACTION_BITS) | ALL_WHOLE;
        Self {
            n: exponent - (ALL_WHOLE.of::<T>() + T::EXPONENT_BIAS),
            f: fraction_bits.add_bits(FRAC_1_SQRT_2) - 1.0,
        }
    }

    /// A subnormal number is scaled up first, since its bits hold no exponent.
    #[inline(always)]
    pub(super) fn of(x: Lanes<T, S>) -> Self {
        let is_subnormal = x.lt(MIN_NORMAL);
        let Self { n, f } = Self::of_normal(is_subnormal.select(x * ALL_WHOLE, x));
        Self {
            n: n - is_subnormal.select(f64::from(T::FRACTION_BITS), 0.0),
            f,
        }
    }

    /// ln(1 + f) − f.
    #[inline(always)]
    fn ln_tail(&self) -> Lanes<T, S> {
        // 2s is f − sf, so the rounding of s touches only the small terms.
        let s = self.f / (self.f + 2.0);
        let square = s * s;
        s * square.polynomial(ARTANH_TAIL).mul_add(square, -self.f)
    }

    #[inline(always)]
    fn ln(self) -> Lanes<T, S> {
        self.n.mul_add(LN_2, self.f + self.ln_tail())
    }
}

#[inline(always)]
fn is_positive_and_normal<T: Real, S: Simd>(x: Lanes<T, S>) -> Mask<T, S> {
    x.ge(MIN_NORMAL) & x.lt(f64::INFINITY)
}

/// `ordinary` where `x` is positive and finite; elsewhere, the logarithm that IEEE 754 defines.
#[inline(always)]
fn at_edges<T: Real, S: Simd>(x: Lanes<T, S>, ordinary: Lanes<T, S>) -> Lanes<T, S> {
    let positive = x.eq(f64::INFINITY).select(x, ordinary);
    let not_positive = x.eq(0.0).select(f64::NEG_INFINITY, f64::NAN);
    x.gt(0.0).select(positive, not_positive)
}

#[inline(always)]
pub(super) fn ln<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    if is_positive_and_normal(x).all() {
        Split::of_normal(x).ln()
    } else {
        at_edges(x, Split::of(x).ln())
    }
}

#[inline(always)]
pub(super) fn ln_1p<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    // What the sum rounds away returns as a first-order term.
    let sum = x + 1.0;
    let correction = (x - (sum - 1.0)) / sum;

    let split = Split::of_normal(sum);
    let fraction = split.f + (split.ln_tail() + correction);
    let magnitude = split.n.mul_add(LN_2, fraction).abs();
    at_edges(sum, magnitude.times_sign_of(x))
}
