//! The functions to about 100 bits, by their Taylor series and Newton's method on pairs of `f64`.
//!
//! The standard library is itself up to two ulp off, so it cannot hold an `f64` to a bound of that
//! size. Each function here takes finite operands of moderate size.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2, LN_2};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// The sum of a number and a far smaller one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pair(pub f64, pub f64);

const ONE: Pair = Pair(1.0, 0.0);
const PRECISE_LN_2: Pair = Pair(LN_2, 2.3190468138462996e-17);
const TWO_OVER_ROOT_PI: Pair = Pair(FRAC_2_SQRT_PI, 1.533545961316588e-17);
const ROOT_HALF: Pair = Pair(std::f64::consts::FRAC_1_SQRT_2, -4.833646656726457e-17);
const HALF_PI: [f64; 3] = [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];

/// A series ends at the first term that is this much smaller than its sum.
const NEGLIGIBLE: f64 = 1e-30;

impl From<f64> for Pair {
    fn from(x: f64) -> Self {
        Self(x, 0.0)
    }
}

fn exact_sum(a: f64, b: f64) -> Pair {
    let sum = a + b;
    let from_b = sum - a;
    Pair(sum, (a - (sum - from_b)) + (b - from_b))
}

impl<O: Into<Pair>> Add<O> for Pair {
    type Output = Self;

    fn add(self, other: O) -> Self {
        let other = other.into();
        let Pair(high, low) = exact_sum(self.0, other.0);
        exact_sum(high, low + self.1 + other.1)
    }
}

impl<O: Into<Pair>> Mul<O> for Pair {
    type Output = Self;

    fn mul(self, other: O) -> Self {
        let other = other.into();
        let high = self.0 * other.0;
        let low = self.0.mul_add(other.0, -high);
        exact_sum(high, low + self.0 * other.1 + self.1 * other.0)
    }
}

impl Neg for Pair {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

impl<O: Into<Pair>> Sub<O> for Pair {
    type Output = Self;

    fn sub(self, other: O) -> Self {
        self + -other.into()
    }
}

impl<O: Into<Pair>> Div<O> for Pair {
    type Output = Self;

    fn div(self, other: O) -> Self {
        let other = other.into();
        let rough = self.0 / other.0;
        exact_sum(rough, (self - other * rough).0 / other.0)
    }
}

/// The sum of terms of which `ratio(n)` takes number n − 1 to number n.
fn series(first: Pair, ratio: impl Fn(f64) -> Pair) -> Pair {
    let mut sum = first;
    let mut term = first;
    let mut n = 0.0;
    while term.0.abs() > NEGLIGIBLE * sum.0.abs() {
        n += 1.0;
        term = term * ratio(n);
        sum = sum + term;
    }
    sum
}

pub(super) fn exp(x: Pair) -> Pair {
    let n = (x.0 / LN_2).round();
    let r = x - PRECISE_LN_2 * n;
    let half = (n / 2.0).floor();
    series(ONE, |k| r / k) * half.exp2() * (n - half).exp2()
}

pub(super) fn exp2(x: Pair) -> Pair {
    exp(x * PRECISE_LN_2)
}

pub(super) fn exp_m1(x: Pair) -> Pair {
    if x.0.abs() < 0.5 {
        series(x, |k| x / (k + 1.0))
    } else {
        exp(x) - 1.0
    }
}

pub(super) fn sigmoid(x: Pair) -> Pair {
    ONE / (exp(-x) + 1.0)
}

pub(super) fn tanh(x: Pair) -> Pair {
    let grown = exp_m1(x * 2.0);
    grown / (grown + 2.0)
}

pub(super) fn ln(x: Pair) -> Pair {
    let rough = x.0.ln();
    x / exp(rough.into()) - 1.0 + rough
}

pub(super) fn ln_1p(x: Pair) -> Pair {
    let rough = x.0.ln_1p();
    (x - exp_m1(rough.into())) / (x + 1.0) + rough
}

pub(super) fn pow(x: Pair, y: Pair) -> Pair {
    exp(y * ln(x.0.abs().into())) * x.0.signum().powf(y.0)
}

pub(super) fn cbrt(x: Pair) -> Pair {
    let rough = Pair::from(x.0.cbrt());
    (x / (rough * rough) + rough * 2.0) / 3.0
}

fn sin_cos(x: Pair) -> (Pair, Pair) {
    let quarters = (x.0 / FRAC_PI_2).round();
    let less_part = |rest, part| rest - Pair::from(quarters) * part;
    let r = HALF_PI.into_iter().fold(x, less_part);

    let sin = series(r, |k| -r * r / (2.0 * k * (2.0 * k + 1.0)));
    let cos = series(ONE, |k| -r * r / (2.0 * k * (2.0 * k - 1.0)));
    [(sin, cos), (cos, -sin), (-sin, -cos), (-cos, sin)][quarters.rem_euclid(4.0) as usize]
}

pub(super) fn sin(x: Pair) -> Pair {
    sin_cos(x).0
}

pub(super) fn cos(x: Pair) -> Pair {
    sin_cos(x).1
}

pub(super) fn tan(x: Pair) -> Pair {
    let (sin, cos) = sin_cos(x);
    sin / cos
}

pub(super) fn asin(x: Pair) -> Pair {
    let square = (ONE - x) * (ONE + x);
    let rough = square.0.sqrt();
    if rough == 0.0 {
        return atan2(x, rough.into());
    }
    atan2(x, (square / rough + rough) / 2.0)
}

pub(super) fn atan2(y: Pair, x: Pair) -> Pair {
    let rough = y.0.atan2(x.0);
    let (sin, cos) = sin_cos(rough.into());
    (y * cos - x * sin) / (x * cos + y * sin) + rough
}

/// From here on, the error function's continued fraction is quicker than its series.
const FAR: f64 = 3.0;

/// (1 − erf x) × factor for x ≥ [`FAR`], by Laplace's continued fraction.
fn far_tail(x: Pair, factor: Pair) -> Pair {
    /// Enough for 80 bits.
    const LEVELS: u32 = 80;

    let deeper = |below, level| x + Pair::from(f64::from(level) / 2.0) / below;
    let fraction = (1..LEVELS).rev().fold(x, deeper);
    factor * TWO_OVER_ROOT_PI / (fraction * 2.0) * exp(-x * x)
}

pub(super) fn erf(x: Pair) -> Pair {
    let sign = x.0.signum();
    if x.0.abs() > FAR {
        return (ONE - far_tail(x * sign, ONE)) * sign;
    }
    series(x, |k| x * x / (k + 0.5)) * exp(-x * x) * TWO_OVER_ROOT_PI
}

pub(super) fn gelu(x: Pair) -> Pair {
    let scaled = x * ROOT_HALF;
    if scaled.0 < -FAR {
        far_tail(-scaled, x / 2.0)
    } else {
        x / 2.0 * (erf(scaled) + 1.0)
    }
}
