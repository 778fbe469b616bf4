//! The search's arithmetic on vectors of any length, each lane of which gets the same bits.
//!
//! The functions of [`math`](crate::math) take any argument, and are long chains in which each step
//! waits for the last. The search only ever adds a lesser probability to a greater, which takes half
//! the steps: a term need not be accurate once it is too small to show in the sum.

use std::f32::consts::{LN_2, LOG2_E};

use fearless_simd::{f32x16, prelude::*};

const FRACTION_BITS: u32 = 23;
/// Adding this rounds to an integer, and leaves in the low bits the exponent of 2 to that power.
const ROUNDER: f32 = (3 << (FRACTION_BITS - 1)) as f32 + 127.0;
/// Here that exponent is all zeros, and so [`term`] is 0.
pub(super) const VANISHING: f32 = -88.0;

/// eˣ as a term of a sum that has a 1, for `x` from [`VANISHING`] to 0, or NaN. It is exactly 1 at
/// 0, and never out by more than 2 × 10⁻⁷.
#[inline(always)]
pub(super) fn term<S: Simd, V: SimdFloat<S, Element = f32>>(x: V) -> V {
    // eˣ = 2ⁿ × 2ᶠ, where n is whole and f is at most ½ in size.
    let exponent = x * LOG2_E;
    let shifted = exponent + ROUNDER;
    let f = exponent - (shifted - ROUNDER);
    let power = V::from_bits(shifted.to_bits() << FRACTION_BITS);

    // A minimax polynomial for 2ᶠ, evaluated in pairs to shorten the chain.
    let f2 = f * f;
    let low = f * LN_2 + 1.0;
    let middle = f * 5.550_558_5e-2 + 2.402_228_3e-1;
    let high = f * 1.330_060_7e-3 + 9.669_691e-3;
    (low + f2 * (middle + f2 * high)) * power
}

/// [`term`], for any `x` that is at most 0, or NaN.
#[inline(always)]
pub(super) fn any_term<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // A maximum might lose a NaN.
    let vanishing = f32x16::splat(x.simd, VANISHING);
    term(x.simd_lt(vanishing).select(vanishing, x))
}

/// ln(eᵃ + eᵇ), for numbers that are neither NaN nor +∞. It is symmetric and never less than either
/// operand, and −∞ is its identity.
#[inline(always)]
pub(super) fn log_add<S: Simd, V: SimdFloat<S, Element = f32>>(a: V, b: V) -> V {
    /// The square of anything less is lost in the sum, and its powers would be subnormal, which is
    /// slow on many processors.
    const LEAST_SQUARED: f32 = 1e-6;

    let larger = a.max(b);
    let gap = a.min(b) - larger.max(f32::MIN);
    let small = term(gap.max(VANISHING));

    // ln(1 + small) = 2 atanh z, which is z times a minimax polynomial in z² for z up to ⅓.
    let z = small / (small + 2.0);
    let z2 = z.max(LEAST_SQUARED) * z.max(LEAST_SQUARED);
    let z4 = z2 * z2;
    let low = z2 * 0.666_664_3 + 2.0;
    let middle = z2 * 0.280_041_64 + 0.400_211_45;
    larger + z * (low + z4 * (middle + z4 * 0.280_126_96))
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
    use fearless_simd::{Level, dispatch, f32x4, f32x16, prelude::*};
    use half::f16;

    use super::{any_term, log_add};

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
    fn a_term_is_accurate_beside_one() {
        dispatch!(Level::new(), simd => {
            let term = |x| any_term(f32x16::splat(simd, x))[0];
            for x in negatives() {
                assert!((f64::from(term(x)) - f64::from(x).exp()).abs() < 2e-7, "{x}");
            }
            assert_eq!([0.0, -88.0, f32::NEG_INFINITY].map(term), [1.0, 0.0, 0.0]);
            assert!(term(f32::NAN).is_nan());
        });
    }

    #[test]
    fn a_log_add_is_accurate_and_the_same_in_any_order_and_vector() {
        dispatch!(Level::new(), simd => {
            for a in negatives() {
                for b in [0.0, -1e-7, -0.7, 30.0, f32::MIN, f32::NEG_INFINITY] {
                    let sum = log_add(f32x16::splat(simd, a), f32x16::splat(simd, b))[0];
                    let swapped = log_add(f32x4::splat(simd, b), f32x4::splat(simd, a))[0];
                    assert!(sum == swapped && sum >= a.max(b), "{a} {b}");

                    if a.min(b) == f32::NEG_INFINITY {
                        assert_eq!(sum, a.max(b));
                        continue;
                    }
                    let gap = (f64::from(a) - f64::from(b)).abs();
                    let exact = f64::from(a.max(b)) + (-gap).exp().ln_1p();
                    let allowed = 2.5e-7 + exact.abs() * f64::from(f32::EPSILON / 2.0);
                    assert!((f64::from(sum) - exact).abs() <= allowed, "{a} {b}");
                }
            }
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
