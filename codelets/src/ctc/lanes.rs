//! The search's arithmetic on a block of lanes, with the very bits of [`math`](crate::math).
//!
//! Those functions take any argument, and are long chains in which each step waits for the last.
//! The search only ever takes exponentials of what is not positive and logarithms from 1 to 2, which
//! needs fewer steps. And written for a whole block, they run as several chains side by side.

use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};

use fearless_simd::{f32x16, prelude::*, u32x16};

/// ln 2 in two parts, of which the first is exact when multiplied by an exponent.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = -2.121_944_4e-4;
/// Adding this rounds to an integer and leaves it in the low bits.
const ROUNDER: f32 = 12_582_912.0;
/// Below this, an exponential rounds to zero.
const VANISHING: f32 = -104.0;
/// From here up, an exponential is a normal number.
pub(super) const LEAST_ORDINARY: f32 = -86.0;
const FRACTION_BITS: u32 = 23;
const EXPONENT_BIAS: u32 = 127;

/// [`exp`](crate::math::exp), for numbers that are at most zero, or NaN.
#[inline(always)]
pub(super) fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    /// The power of two is raised by this much, and lowered again last, so that a subnormal result
    /// is rounded once.
    const HEADROOM: u32 = 64;

    let zero = f32x16::splat(x.simd, 0.0);
    let vanishes = x.simd_lt(VANISHING);
    let (significand, power) = exp_parts(vanishes.select(zero, x), HEADROOM);
    let lowering = f32::from_bits((EXPONENT_BIAS - HEADROOM) << FRACTION_BITS);
    significand * power * vanishes.select(zero, f32x16::splat(x.simd, lowering))
}

/// [`exp`] in a quarter less time, for numbers that are also at least [`LEAST_ORDINARY`].
#[inline(always)]
pub(super) fn ordinary_exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let (significand, power) = exp_parts(x, 0);
    significand * power
}

/// A number near 1 and a power of two, whose product is eˣ times 2 to the `headroom`.
#[inline(always)]
fn exp_parts<S: Simd>(x: f32x16<S>, headroom: u32) -> (f32x16<S>, f32x16<S>) {
    let shifted = x * LOG2_E + ROUNDER;
    let n = shifted - ROUNDER;

    let r = x - n * LN_2_HIGH - n * LN_2_LOW;
    let r2 = r * r;
    let low = r * 0.166_666_66 + 0.5;
    let middle = r * 8.333_452e-3 + 4.166_579_6e-2;
    let high = r * 1.987_569_1e-4 + 1.398_199_9e-3;
    let fraction = r + r2 * (low + r2 * (middle + r2 * high));

    let power = (shifted.to_bits() + (EXPONENT_BIAS + headroom)) << FRACTION_BITS;
    (fraction + 1.0, f32x16::from_bits(power))
}

/// [`log_add`](crate::math::log_add), for numbers that are neither NaN nor +∞.
#[inline(always)]
pub(super) fn log_add<S: Simd>(a: f32x16<S>, b: f32x16<S>) -> f32x16<S> {
    let larger = a.max(b);
    let small = exp(a.min(b) - larger.max(f32::MIN));
    let sum = small + 1.0;
    let correction = (small - (sum - 1.0)) / sum;

    // The sum is 2ⁿ(1 + f), where n is 0 or 1.
    let n: u32x16<S> = (sum.to_bits() - FRAC_1_SQRT_2.to_bits()) >> FRACTION_BITS;
    let f = f32x16::from_bits(sum.to_bits() - (n << FRACTION_BITS)) - 1.0;
    let n: f32x16<S> = n.cast_signed().to_float();

    let f2 = f * f;
    let f4 = f2 * f2;
    let low = (f * -0.249_999_94 + 0.333_333_3) + f2 * (f * -0.166_680_57 + 0.200_007_14);
    let high = (f * -0.124_201_41 + 0.142_493_23) + f2 * (f * -0.115_146_1 + 0.116_769_984);
    let cubic = f * f2 * (low + f4 * (high + f4 * 7.037_683_6e-2));
    larger + (f + (cubic + (n * LN_2_LOW + correction - f2 * 0.5)) + n * LN_2_HIGH)
}

/// A `float16` as an `f32`, with no branch, so that a loop of it is vectorised.
#[inline(always)]
pub(super) fn widen(half: u32) -> f32 {
    const EXPONENT: u32 = 0x1F << FRACTION_BITS;
    /// The difference between the two types' biases.
    const REBIAS: u32 = (127 - 15) << FRACTION_BITS;
    const LEAST_NORMAL: u32 = REBIAS + (1 << FRACTION_BITS);

    let aligned = (half & 0x7FFF) << (FRACTION_BITS - 10);
    let subnormal = f32::from_bits(aligned + LEAST_NORMAL) - f32::from_bits(LEAST_NORMAL);
    let rebias = if aligned >= EXPONENT {
        2 * REBIAS
    } else {
        REBIAS
    };
    let is_subnormal = aligned & EXPONENT == 0;
    let magnitude = if is_subnormal {
        subnormal.to_bits()
    } else {
        aligned + rebias
    };
    f32::from_bits(magnitude | (half & 0x8000) << 16)
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch, f32x16, prelude::*};
    use half::f16;

    use crate::math;

    /// Numbers from −0 to −∞, most of them where an exponential does not vanish.
    fn negatives() -> impl Iterator<Item = f32> + Clone {
        let by_bits = (0..f32::INFINITY.to_bits())
            .step_by(100_003)
            .map(f32::from_bits);
        let by_value = (0..110_000).map(|step| step as f32 * 1.000_01e-3);
        by_bits
            .chain(by_value)
            .chain([f32::MAX, f32::INFINITY])
            .map(|x| -x)
    }

    #[test]
    fn the_bits_are_those_of_the_general_functions() {
        dispatch!(Level::new(), simd => {
            for x in negatives() {
                let lanes = f32x16::splat(simd, x);
                assert_eq!(super::exp(lanes)[0].to_bits(), math::exp(x).to_bits(), "{x}");
                if x >= super::LEAST_ORDINARY {
                    assert_eq!(super::ordinary_exp(lanes)[0], math::exp(x), "{x}");
                }

                for other in [0.0, -1e-7, -0.7, 30.0, f32::MIN, f32::NEG_INFINITY] {
                    let sum = super::log_add(lanes, f32x16::splat(simd, other))[0];
                    assert_eq!(sum.to_bits(), math::log_add(x, other).to_bits(), "{x} {other}");
                }
            }
            assert!(super::exp(f32x16::splat(simd, f32::NAN))[0].is_nan());
            assert!(super::ordinary_exp(f32x16::splat(simd, f32::NAN))[0].is_nan());
        });
    }

    #[test]
    fn every_half_is_widened_exactly() {
        for half in (0..=u16::MAX)
            .map(f16::from_bits)
            .filter(|half| !half.is_nan())
        {
            let widened = super::widen(half.to_bits().into());
            assert_eq!(widened.to_bits(), half.to_f32().to_bits());
        }
    }
}
