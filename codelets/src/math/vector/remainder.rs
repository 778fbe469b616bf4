//! Whole quotients of floats, and what they leave over.

use fearless_simd::Simd;

use super::lanes::{ALL_WHOLE, Lanes, Mask, Real};

/// C's `fmod`, which is exact and has the dividend's sign.
#[inline(always)]
pub(super) fn rem<T: Real, S: Simd>(a: Lanes<T, S>, b: Lanes<T, S>) -> Lanes<T, S> {
    let dividend = a.abs();
    let divisor = b.abs();

    // The division may round up to the next whole number, and then one divisor too many is taken.
    let quotient = (dividend / divisor).floor();
    let rest = (-quotient).mul_add(divisor, dividend);
    let rest = rest.lt(0.0).select(rest + divisor, rest);

    let is_exact = quotient.lt(ALL_WHOLE) & divisor.lt(f64::INFINITY);
    rest.times_sign_of(a)
        .or_else_scalar(is_exact, [a, b], libm::fmod)
}

/// Whether a quotient that was truncated, and left this remainder, was thereby rounded up.
#[inline(always)]
fn was_rounded_up<T: Real, S: Simd>(remainder: Lanes<T, S>, divisor: Lanes<T, S>) -> Mask<T, S> {
    remainder.times_sign_of(divisor).lt(0.0)
}

/// Python's `%`, whose result has the divisor's sign.
#[inline(always)]
pub(super) fn floor_mod<T: Real, S: Simd>(a: Lanes<T, S>, b: Lanes<T, S>) -> Lanes<T, S> {
    let remainder = rem(a, b);
    let like_divisor = remainder.abs().times_sign_of(b);
    let result = was_rounded_up(remainder, b).select(remainder + b, like_divisor);
    result.nan_where(remainder)
}

/// Python's `//`. Flooring `a / b` would not do: `1 / 0.1` rounds to 10, but 0.1 goes into 1 only
/// nine times. So the exact remainder is taken off first.
#[inline(always)]
pub(super) fn floor_div<T: Real, S: Simd>(a: Lanes<T, S>, b: Lanes<T, S>) -> Lanes<T, S> {
    let remainder = rem(a, b);
    let quotient = (a - remainder) / b - was_rounded_up(remainder, b).select(1.0, 0.0);

    // The quotient is whole but for rounding errors. Take the nearest, and the lower of two.
    let below = quotient.floor();
    let whole = (quotient - below).gt(0.5).select(below + 1.0, below);

    // A zero has the sign of `a / b` too.
    let signed = whole.abs().times_sign_of(a ^ b);
    let result = b.eq(0.0).select(a * (b | f64::INFINITY), signed);
    result.nan_where(result)
}
