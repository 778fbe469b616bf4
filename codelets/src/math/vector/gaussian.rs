//! The error function and GELU, which are both areas under the normal curve.
//!
//! The area of the curve's tail falls like the curve itself, so each is an exponential and a
//! slowly varying part, for which one approximation serves the whole range.

use std::f64::consts::LOG2_E;

use fearless_simd::Simd;

use super::exponential::{Exponent, LN_2_HIGH, LN_2_LOW, exp_m1_of_negative, exp_near_zero};
use super::lanes::{ByWidth, Coefficients, Lanes, Real};

/// From this magnitude on, erf is ±1.
const ERF_LEVEL: ByWidth<f64> = ByWidth(4.0, 6.0);

/// −ln(1 − erf a) / a − 1, for 0 ≤ a ≤ [`ERF_LEVEL`].
#[rustfmt::skip]
const ERF_DECAY: Coefficients = ByWidth(
    &[
        0.12837917, 0.63661957, 0.10277625, -0.019147461, -0.00017042058, 0.0016767915,
        -0.00063806196, 0.00011907761, -9.414068e-6,
    ],
    &[
        0.12837916709551256, 0.6366197723675899, 0.10277260330135142, -0.01912844699368926,
        -0.0002091948482480938, 0.00169620763506326, -0.0005901322834489958, 2.590405466914315e-5,
        6.442147663734075e-5, -2.957739571554556e-5, 3.1719777709099767e-6, 3.130543967689015e-6,
        -2.0351772108380575e-6, 5.692980093312701e-7, -1.1000031026404084e-8, -6.603394094257985e-8,
        3.468625813693207e-8, -1.0800359094866024e-8, 2.3661090346330393e-9,
        -3.7695213941966254e-10, 4.3119632054240795e-11, -3.3724717669023153e-12,
        1.6188674704309164e-13, -3.601322758501657e-15,
    ],
);

/// From this many standard deviations on, the tail is less than any float.
const TAIL_END: ByWidth<f64> = ByWidth(14.5, 39.0);

/// Over [`TAIL_DENOMINATOR`], the area of the tail past a, times e^(a²/2), for
/// 0 ≤ a ≤ [`TAIL_END`].
#[rustfmt::skip]
const TAIL_NUMERATOR: Coefficients = ByWidth(
    &[0.5, 0.43759534, 0.18269956, 0.040447827, 0.0040874127],
    &[
        0.5, 0.7746098039477877, 0.5936562807889765, 0.28904926261596176, 0.097569919084913,
        0.023582132947394578, 0.004080574856327393, 0.0004891228607608584, 3.7133137915262406e-5,
        1.380102644073533e-6,
    ],
);

#[rustfmt::skip]
const TAIL_DENOMINATOR: Coefficients = ByWidth(
    &[1.0, 1.6730756, 1.2003161, 0.46805272, 0.10139427, 0.010245501],
    &[
        1.0, 2.347104168698434, 2.560030740378732, 1.7131169640758128, 0.7812334374230299,
        0.2546138324716284, 0.0603307720356954, 0.01032156327373385, 0.001229508597062699,
        9.307897342200827e-5, 3.4594043095381642e-6,
    ],
);

#[inline(always)]
pub(super) fn erf<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    let a = x.abs().min(ERF_LEVEL);
    let log_of_tail = a.polynomial(ERF_DECAY).mul_add(-a, -a);
    let magnitude = exp_m1_of_negative(log_of_tail).abs();
    magnitude.times_sign_of(x).nan_where(x)
}

/// x times the area to the left of x. That is taken from the tail, since 1 + erf would cancel for
/// a negative x.
#[inline(always)]
pub(super) fn gelu<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    let a = x.abs().min(TAIL_END);

    // Rounding −a²/2 would cost the exponential many digits, so n ln 2 is taken off it first.
    let minus_half = a * -0.5;
    let n = Exponent::nearest_to_product(minus_half * a, LOG2_E);
    let minus_n = -n.value();
    let r = minus_n.mul_add(LN_2_LOW, minus_half.mul_add(a, minus_n * LN_2_HIGH));

    let ratio = a * a.polynomial(TAIL_NUMERATOR) / a.polynomial(TAIL_DENOMINATOR);
    let weighted_tail = n.scale(ratio * exp_near_zero(r));
    let result = x.mul_add(x.lt(0.0).select(0.0, 1.0), -weighted_tail);
    result.nan_where(result)
}
