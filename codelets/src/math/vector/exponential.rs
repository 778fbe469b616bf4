//! The exponential, and the functions that are built on it.
//!
//! An argument is split as n ln 2 + r, with n whole and |r| ≤ ½ ln 2, so that eˣ = 2ⁿ eʳ. A
//! polynomial gives eʳ, and 2ⁿ is a matter of the exponent's bits.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::Simd;

use super::lanes::{ALL_WHOLE, ByWidth, Coefficients, Lanes, Operand, Real};

/// ln 2 in two parts. The first is short enough that its product with any exponent is exact.
pub(super) const LN_2_HIGH: ByWidth<f64> = ByWidth(0.693145751953125, 0.6931471803691238);
pub(super) const LN_2_LOW: ByWidth<f64> = ByWidth(1.4286068e-6, 1.9082149292705877e-10);

/// Up to this magnitude of x, both eˣ and e⁻ˣ are normal numbers.
const NORMAL_LIMIT: ByWidth<f64> = ByWidth(87.0, 708.0);
/// From this magnitude of x on, eˣ is 0 or ∞.
pub(super) const SATURATION: ByWidth<f64> = ByWidth(110.0, 750.0);

/// (eʳ − 1 − r) / r², for |r| ≤ ½ ln 2.
#[rustfmt::skip]
pub(super) const EXP_TAIL: Coefficients = ByWidth(
    &[0.49999997, 0.16666543, 0.041667502, 0.008366539, 0.0013864555],
    &[
        0.5000000000000006, 0.16666666666666594, 0.04166666666657369, 0.008333333333386197,
        0.0013888888932352486, 0.00019841269727315265, 2.480150447538095e-5, 2.7557399357038423e-6,
        2.7626316918937107e-7, 2.5056569130334917e-8,
    ],
);

/// (tanh r − r) / r³, in powers of r², for |r| ≤ ¼ ln 2.
#[rustfmt::skip]
const TANH_TAIL: Coefficients = ByWidth(
    &[-0.33331275, 0.13110712],
    &[
        -0.3333333333333249, 0.1333333333278461, -0.05396825278288117, 0.021869370746752693,
        -0.008857309028251319, 0.0034448331104572887,
    ],
);

/// A whole number n, from which 2ⁿ is one shift away.
///
/// Added to 1.5 × 2²³ (or 2⁵²), a number is rounded to a whole one, which lies in the low bits of
/// the sum. The exponent's bias is added with it.
#[derive(Clone, Copy)]
pub(super) struct Exponent<T: Real, S: Simd>(Lanes<T, S>);

impl<T: Real, S: Simd> Exponent<T, S> {
    #[inline(always)]
    fn offset() -> f64 {
        1.5 * ALL_WHOLE.of::<T>() + T::EXPONENT_BIAS
    }

    #[inline(always)]
    pub(super) fn nearest(x: Lanes<T, S>) -> Self {
        Self(x + Self::offset())
    }

    #[inline(always)]
    pub(super) fn nearest_to_product(x: Lanes<T, S>, factor: impl Operand<T, S>) -> Self {
        Self(x.mul_add(factor, Self::offset()))
    }

    #[inline(always)]
    pub(super) fn value(self) -> Lanes<T, S> {
        self.0 - Self::offset()
    }

    /// 2ⁿ, which must be a normal number.
    #[inline(always)]
    pub(super) fn power_of_two(self) -> Lanes<T, S> {
        self.0.shift_bits_left(T::FRACTION_BITS)
    }

    /// y × 2ⁿ for 0 ≤ y < 2. It may be subnormal or infinite, and is still rounded once.
    #[inline(always)]
    pub(super) fn scale(self, y: Lanes<T, S>) -> Lanes<T, S> {
        let n = self.value();
        if n.abs().lt(T::EXPONENT_BIAS).all() {
            return y * self.power_of_two();
        }

        // Computing an underflow is slow on many processors, and −∞ is a common input.
        let vanishes = n.lt(-T::EXPONENT_BIAS - f64::from(T::FRACTION_BITS));
        let half = Self::nearest(n * 0.5);
        let rest = Self(self.0 - half.value());
        vanishes.select(0.0, y) * half.power_of_two() * rest.power_of_two()
    }
}

/// n and r.
#[inline(always)]
fn split<T: Real, S: Simd>(x: Lanes<T, S>) -> (Exponent<T, S>, Lanes<T, S>) {
    let n = Exponent::nearest_to_product(x, LOG2_E);
    let minus_n = -n.value();
    (n, minus_n.mul_add(LN_2_LOW, minus_n.mul_add(LN_2_HIGH, x)))
}

/// eʳ, for |r| ≤ ½ ln 2.
#[inline(always)]
pub(super) fn exp_near_zero<T: Real, S: Simd>(r: Lanes<T, S>) -> Lanes<T, S> {
    r.polynomial(EXP_TAIL).mul_add(r, 1.0).mul_add(r, 1.0)
}

/// eʳ − 1, for |r| ≤ ½ ln 2.
#[inline(always)]
fn exp_m1_near_zero<T: Real, S: Simd>(r: Lanes<T, S>) -> Lanes<T, S> {
    r.polynomial(EXP_TAIL).mul_add(r * r, r)
}

/// eˣ − 1, for x ≤ 0 where eˣ is a normal number.
///
/// It takes ln 2 in one part. The error of that grows with n, but the slope falls far faster.
#[inline(always)]
pub(super) fn exp_m1_of_negative<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    let n = Exponent::nearest_to_product(x, LOG2_E);
    let r = n.value().mul_add(-LN_2, x);
    let power = n.power_of_two();
    power.mul_add(exp_m1_near_zero(r), power - 1.0)
}

#[inline(always)]
fn clamp<T: Real, S: Simd>(x: Lanes<T, S>, limit: ByWidth<f64>) -> Lanes<T, S> {
    x.min(limit).max(-limit.of::<T>())
}

/// eˣ, where that is a normal number.
#[inline(always)]
fn exp_of_ordinary<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    let (n, r) = split(x);
    exp_near_zero(r) * n.power_of_two()
}

#[inline(always)]
fn exp_of_any<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    let (n, r) = split(clamp(x, SATURATION));
    n.scale(exp_near_zero(r))
}

#[inline(always)]
pub(super) fn exp<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    if x.abs().lt(NORMAL_LIMIT).all() {
        exp_of_ordinary(x)
    } else {
        exp_of_any(x).nan_where(x)
    }
}

#[inline(always)]
pub(super) fn exp2<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    /// From this magnitude of x on, 2ˣ is 0 or ∞.
    const SATURATION: ByWidth<f64> = ByWidth(160.0, 1090.0);

    let clamped = clamp(x, SATURATION);
    let n = Exponent::nearest(clamped);
    let r = (clamped - n.value()) * LN_2;
    n.scale(exp_near_zero(r)).nan_where(x)
}

#[inline(always)]
pub(super) fn exp_m1<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    /// Below this, the result is −1.
    const LOWEST: f64 = -40.0;
    /// Here the result is ∞, and n is just one more than the largest exponent.
    const HIGHEST: ByWidth<f64> = ByWidth(89.0, 710.0);
    /// Below this magnitude, the result is x.
    const TINY: f64 = 1e-20;

    // 2ⁿ may overflow where the result does not, so half of the result is computed first.
    let (n, r) = split(x.min(HIGHEST).max(LOWEST));
    let half_power = Exponent(n.0 - 1.0).power_of_two();
    let half = half_power.mul_add(exp_m1_near_zero(r), half_power - 0.5);
    x.abs().lt(TINY).select(x, half + half).nan_where(x)
}

/// 1 / (1 + e⁻ˣ).
#[inline(always)]
pub(super) fn sigmoid<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    let one = x.beside(1.0);
    if x.abs().lt(NORMAL_LIMIT).all() {
        return one / (exp_of_ordinary(-x) + 1.0);
    }

    // Far below zero e⁻ˣ would overflow, and the result is eˣ to the last digit.
    let is_near = x.gt(-NORMAL_LIMIT.of::<T>());
    let power = exp_of_any(is_near.select(-x, x));
    is_near.select(one / (power + 1.0), power).nan_where(x)
}

/// With |x| = ½ n ln 2 + r, this is the addition formula for the two parts. The first has the
/// tangent (2ⁿ − 1) / (2ⁿ + 1), and r is so small that a short polynomial gives its own.
#[inline(always)]
pub(super) fn tanh<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    /// From this magnitude on, the result is ±1.
    const LEVEL: ByWidth<f64> = ByWidth(10.0, 20.0);

    // One part of ln 2 will do: its error grows with n, but the slope falls far faster.
    let magnitude = x.abs().min(LEVEL);
    let n = Exponent::nearest_to_product(magnitude, 2.0 * LOG2_E);
    let r = n.value().mul_add(-0.5 * LN_2, magnitude);
    let of_rest = r.odd_series(r * r, TANH_TAIL);

    let below = n.power_of_two() - 1.0;
    let above = n.power_of_two() + 1.0;
    let ratio = above.mul_add(of_rest, below) / below.mul_add(of_rest, above);
    ratio.times_sign_of(x).nan_where(x)
}
