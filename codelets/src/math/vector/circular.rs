//! Sines, cosines and tangents, and the way back to angles.
//!
//! An angle is split into whole quarter turns and a rest r, with |r| ≤ π/4. Polynomials give sin r
//! and cos r, and the quarter turns say which of them is wanted, and with which sign. An angle so
//! large that three floats hold too little of π goes to the `libm` crate, which has all it needs.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};

use fearless_simd::Simd;

use super::lanes::{ALL_WHOLE, ByWidth, Coefficients, Lanes, Mask, Real};

/// π/2 as the sum of three floats.
const QUARTER_TURN: [ByWidth<f64>; 3] = [
    ByWidth(FRAC_PI_2, FRAC_PI_2),
    ByWidth(-4.371139e-8, 6.123233995736766e-17),
    ByWidth(-1.7151245e-15, -1.4973849048591698e-33),
];

/// The angles below this are split accurately by [`QUARTER_TURN`].
const MAX_ANGLE: ByWidth<f64> = ByWidth(5e5, 1e12);

/// (sin r − r) / r³, in powers of r², for |r| ≤ 0.809.
#[rustfmt::skip]
const SIN_TAIL: Coefficients = ByWidth(
    &[-0.16666652, 0.008332016, -0.00019495904],
    &[
        -0.16666666666666619, 0.008333333333318888, -0.0001984126982689556, 2.755731266053928e-6,
        -2.5050594402007045e-8, 1.5887222153812483e-10,
    ],
);

/// cos r, in powers of r², for |r| ≤ 0.809.
#[rustfmt::skip]
const COS: Coefficients = ByWidth(
    &[1.0, -0.5, 0.04166664, -0.0013887128, 2.4411638e-5],
    &[
        1.0, -0.5, 0.04166666666666655, -0.0013888888888866488, 2.4801587284880085e-5,
        -2.7557313061778533e-7, 2.0875552343678675e-9, -1.1351002386808079e-11,
    ],
);

/// (asin s − s) / s³, in powers of s², for |s| ≤ ½.
#[rustfmt::skip]
const ASIN_TAIL: Coefficients = ByWidth(
    &[0.16666754, 0.07495253, 0.045475908, 0.024152853, 0.042210422],
    &[
        0.16666666666665383, 0.07500000000342935, 0.044642856823556606, 0.030381959328591383,
        0.022371753580939634, 0.01735977030511619, 0.013884605858100195, 0.012173233800840544,
        0.0065110388537354255, 0.019573425514316622, -0.016293356553295578, 0.03195849659406264,
    ],
);

/// (atan t − t) / t³, in powers of t², for |t| ≤ 1.
#[rustfmt::skip]
const ATAN_TAIL: Coefficients = ByWidth(
    &[
        -0.33333153, 0.19993769, -0.14211024, 0.10665893, -0.075519934, 0.043209426, -0.01636652,
        0.0029203598,
    ],
    &[
        -0.3333333333333186, 0.1999999999975517, -0.14285714271340078, 0.11111110678845358,
        -0.09090901236434777, 0.07692212937534523, -0.0666586039186245, 0.058773078281993,
        -0.05239232918038048, 0.046739485891909585, -0.04092634398457114, 0.03406772126950056,
        -0.025826650011923528, 0.016977862712849682, -0.009184411851444715, 0.003855886364979904,
        -0.001164036056773462, 0.0002230137205382553, -2.025759088822341e-5,
    ],
);

/// The magnitude of an angle, as quarter turns and the sine and cosine of the rest.
struct Turns<T: Real, S: Simd> {
    /// The count is in the low bits.
    quarters: Lanes<T, S>,
    sin: Lanes<T, S>,
    cos: Lanes<T, S>,
    /// Where the other fields are right.
    is_valid: Mask<T, S>,
}

impl<T: Real, S: Simd> Turns<T, S> {
    const SIGN_BIT: u32 = 8 * size_of::<T>() as u32 - 1;

    #[inline(always)]
    fn of(angle: Lanes<T, S>) -> Self {
        let magnitude = angle.abs();
        let quarters = magnitude.mul_add(FRAC_2_PI, ALL_WHOLE);
        let minus_quarters = angle.beside(ALL_WHOLE) - quarters;
        let mut rest = magnitude;
        for part in QUARTER_TURN {
            rest = minus_quarters.mul_add(part, rest);
        }

        let square = rest * rest;
        Self {
            quarters,
            sin: rest.odd_series(square, SIN_TAIL),
            cos: square.polynomial(COS),
            is_valid: magnitude.lt(MAX_ANGLE),
        }
    }

    #[inline(always)]
    fn is_odd(&self) -> Mask<T, S> {
        self.quarters.shift_bits_left(Self::SIGN_BIT).has_sign_bit()
    }

    /// Each quarter turn takes the sine on through sin r, cos r, −sin r and −cos r.
    #[inline(always)]
    fn sine(&self) -> Lanes<T, S> {
        let half_turns = self.quarters.shift_bits_left(Self::SIGN_BIT - 1);
        let unsigned = self.is_odd().select(self.cos, self.sin);
        unsigned.times_sign_of(half_turns)
    }
}

#[inline(always)]
pub(super) fn sin<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    let turns = Turns::of(x);
    let sine = turns.sine().times_sign_of(x);
    sine.or_else_scalar(turns.is_valid, [x, x], |x, _| libm::sin(x))
}

/// The sine, a quarter turn on.
#[inline(always)]
pub(super) fn cos<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    let mut turns = Turns::of(x);
    turns.quarters = turns.quarters + 1.0;
    let cosine = turns.sine();
    cosine.or_else_scalar(turns.is_valid, [x, x], |x, _| libm::cos(x))
}

#[inline(always)]
pub(super) fn tan<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    let turns = Turns::of(x);
    let is_odd = turns.is_odd();
    let ratio = is_odd.select(-turns.cos, turns.sin) / is_odd.select(turns.sin, turns.cos);
    let tangent = ratio.times_sign_of(x);
    tangent.or_else_scalar(turns.is_valid, [x, x], |x, _| libm::tan(x))
}

/// Past ½ the series is slow, and asin x = π/2 − 2 asin √((1 − x) / 2) leads back to it.
#[inline(always)]
pub(super) fn asin<T: Real, S: Simd>(x: Lanes<T, S>) -> Lanes<T, S> {
    let magnitude = x.abs();
    let is_small = magnitude.lt(0.5);
    let square = is_small.select(x * x, magnitude.mul_add(-0.5, 0.5));
    let sine = is_small.select(magnitude, square.sqrt());

    let series = sine.odd_series(square, ASIN_TAIL);
    let angle = is_small.select(series, series.mul_add(-2.0, FRAC_PI_2));
    angle.times_sign_of(x).nan_where(angle)
}

/// The point is mirrored into the first eighth of the circle, and its angle is mirrored back.
#[inline(always)]
pub(super) fn atan2<T: Real, S: Simd>(y: Lanes<T, S>, x: Lanes<T, S>) -> Lanes<T, S> {
    let across = x.abs();
    let up = y.abs();

    // Two zeros count as a point on the axis, and two infinities as one on the diagonal.
    let slope = up.min(across) / up.max(across);
    let slope = slope.is_nan().select(up.min(1.0), slope);

    let angle = slope.odd_series(slope * slope, ATAN_TAIL);
    let angle = up.gt(across).select(-angle + FRAC_PI_2, angle);
    let angle = x.has_sign_bit().select(-angle + PI, angle);
    angle.times_sign_of(y).nan_where(up + across)
}
