//! Elementary functions of single numbers, for kernels. Expressions have their own, of slices, in
//! `vector`.
//!
//! Invariant: a result has the same bits on every processor and at every vector width, because each
//! function is a fixed sequence of IEEE 754 operations, with no fused multiply-add and no call to
//! the platform's library. None branches, so a plain loop over a slice vectorises at the caller's
//! SIMD level.
//!
//! All rest on two reductions. An exponential splits its argument as n ln 2 + r, so that
//! eˣ = 2ⁿ eʳ, and a logarithm splits its argument as 2ⁿ (1 + f). The small part, r or f, goes
//! through a polynomial, and 2ⁿ is a matter of the exponent's bits.
//!
//! ```
//! use codelets::math::{exp, ln, log_add};
//!
//! assert_eq!(exp(0.0), 1.0);
//! assert_eq!(ln(1.0), 0.0);
//! assert_eq!(log_add(-3.0, f32::NEG_INFINITY), -3.0);
//! ```

pub(crate) mod extremes;
pub(crate) mod halves;
pub(crate) mod vector;

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

pub use self::halves::{narrow, narrow_f64, round_to_odd, widen};

/// ln 2 in two parts. The first is short enough that its product with any exponent is exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = -2.121_944_4e-4;

/// Adding 1.5 × 2²³ rounds to an integer and leaves it in the low bits. An `as` cast would not
/// vectorise.
const ROUNDER: f32 = 12_582_912.0;

/// eˣ, within 2 ulp.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    // Computing an underflow is slow on many processors, and −∞ is a common input.
    let vanishes = x < -104.0;
    let x = if vanishes { 0.0 } else { x };
    let (n, fraction) = exp_parts(if x > 89.0 { 89.0 } else { x });
    let y = scale(1.0 + fraction, n);
    if vanishes { 0.0 } else { y }
}

/// The natural logarithm, within 2 ulp: −∞ at zero, and NaN below.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    // A subnormal number is scaled up first, since its bits hold no exponent.
    let (normal, shift) = if x < f32::MIN_POSITIVE {
        (x * power_of_two(23), -23)
    } else {
        (x, 0)
    };
    ln_at_edges(x, ln_normal(normal, shift, 0.0))
}

/// ln(eᵃ + eᵇ). It is symmetric and never less than either operand; −∞ is its identity, and NaN
/// propagates.
#[inline(always)]
pub fn log_add(a: f32, b: f32) -> f32 {
    // Equal infinities have no difference.
    let gap = if a == b { 0.0 } else { -(a - b).abs() };
    (if a > b { a } else { b }) + ln_1p_finite(exp(gap))
}

/// The integer nearest to `x`, in both types, for |x| < 2²².
#[inline(always)]
fn nearest_integer(x: f32) -> (i32, f32) {
    let shifted = x + ROUNDER;
    (shifted.to_bits() as i16 as i32, shifted - ROUNDER)
}

/// `n` and `fraction` such that eˣ = 2ⁿ(1 + fraction).
#[inline(always)]
fn exp_parts(x: f32) -> (i32, f32) {
    let (n, rounded) = nearest_integer(x * LOG2_E);
    let rest = x - rounded * LN_2_HIGH - rounded * LN_2_LOW;
    (n, exp_m1_near_zero(rest))
}

/// eʳ − 1 for |r| ≤ ½ ln 2. Cephes' polynomial, evaluated in pairs to shorten the dependency chain.
#[inline(always)]
fn exp_m1_near_zero(r: f32) -> f32 {
    let r2 = r * r;
    let low = 0.5 + 0.166_666_66 * r;
    let middle = 4.166_579_6e-2 + 8.333_452e-3 * r;
    let high = 1.398_199_9e-3 + 1.987_569_1e-4 * r;
    r + r2 * (low + r2 * (middle + r2 * high))
}

/// 2ⁿ for −126 ≤ n ≤ 127.
#[inline(always)]
fn power_of_two(n: i32) -> f32 {
    f32::from_bits(((n + 127) as u32) << 23)
}

/// y × 2ⁿ, in two steps so that the result may be subnormal or infinite and is still rounded once.
#[inline(always)]
fn scale(y: f32, n: i32) -> f32 {
    y * power_of_two(n >> 1) * power_of_two(n - (n >> 1))
}

/// ln(x × 2^shift) + correction, for a positive, normal `x` and a tiny correction.
#[inline(always)]
fn ln_normal(x: f32, shift: i32, correction: f32) -> f32 {
    // x = 2ⁿ(1 + f), with 1 + f between √½ and √2.
    let n = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let f = f32::from_bits(x.to_bits().wrapping_sub((n as u32) << 23)) - 1.0;
    let n = (n + shift) as f32;

    // Cephes' polynomial for (ln(1 + f) − f + f²/2) / f³.
    let f2 = f * f;
    let f4 = f2 * f2;
    let low = (0.333_333_3 - 0.249_999_94 * f) + f2 * (0.200_007_14 - 0.166_680_57 * f);
    let high = (0.142_493_23 - 0.124_201_41 * f) + f2 * (0.116_769_984 - 0.115_146_1 * f);
    let cubic = f * f2 * (low + f4 * (high + f4 * 7.037_683_6e-2));
    f + (cubic + (n * LN_2_LOW + correction - 0.5 * f2)) + n * LN_2_HIGH
}

/// ln(1 + x) for a finite x > −1, or NaN for NaN. What the sum rounds away returns as a
/// first-order term.
#[inline(always)]
fn ln_1p_finite(x: f32) -> f32 {
    let sum = 1.0 + x;
    ln_normal(sum, 0, (x - (sum - 1.0)) / sum)
}

/// `ordinary` where `x` is positive and finite; elsewhere, the logarithm that IEEE 754 defines.
#[inline(always)]
fn ln_at_edges(x: f32, ordinary: f32) -> f32 {
    let y = if x == f32::INFINITY { x } else { ordinary };
    let y = if x > 0.0 { y } else { f32::NAN };
    if x == 0.0 { f32::NEG_INFINITY } else { y }
}

#[cfg(test)]
mod tests;
