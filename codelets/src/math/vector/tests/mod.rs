//! Holds each function to the error bound that the manual states, at every SIMD level.

mod reference;

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2};

use self::reference::Pair;
use super::*;

/// A function, and what it should give.
struct Subject {
    name: &'static str,
    function: &'static VectorFunction,
    /// In ulp, for both widths.
    bound: f64,
    /// To within an ulp or two of `f64`, for any operands.
    plain: fn(f64, f64) -> f64,
    precise: fn(Pair, Pair) -> Pair,
    /// The largest magnitude that `precise` takes.
    reach: f64,
    takes_two: bool,
}

macro_rules! subjects {
    ($($name:ident $bound:literal $reach:literal |$x:pat_param, $y:pat_param| $plain:expr, $precise:expr;)*) => {
        [$(Subject {
            name: stringify!($name),
            function: &$name,
            bound: $bound,
            plain: |$x, $y| $plain,
            precise: |$x, $y| $precise,
            reach: $reach,
            takes_two: !matches!(stringify!($y).as_bytes(), b"_"),
        }),*]
    };
}

static SUBJECTS: [Subject; 16] = subjects! {
    EXP     2.0 1e3   |x, _| x.exp(),         reference::exp(x);
    EXP2    2.0 1e4   |x, _| x.exp2(),        reference::exp2(x);
    EXP_M1  3.0 1e3   |x, _| x.exp_m1(),      reference::exp_m1(x);
    SIGMOID 3.0 7e2   |x, _| sigmoid(x),      reference::sigmoid(x);
    TANH    3.0 3e2   |x, _| x.tanh(),        reference::tanh(x);
    LN      2.0 1e300 |x, _| x.ln(),          reference::ln(x);
    LN_1P   2.0 1e300 |x, _| x.ln_1p(),       reference::ln_1p(x);
    POW     2.0 1e300 |x, y| x.powf(y),       reference::pow(x, y);
    CBRT    1.0 1e300 |x, _| libm::cbrt(x),   reference::cbrt(x);
    SIN     2.0 1e13  |x, _| x.sin(),         reference::sin(x);
    COS     2.0 1e13  |x, _| x.cos(),         reference::cos(x);
    TAN     4.0 1e13  |x, _| x.tan(),         reference::tan(x);
    ASIN    3.0 1.0   |x, _| x.asin(),        reference::asin(x);
    ATAN2   3.0 1e300 |y, x| y.atan2(x),      reference::atan2(y, x);
    ERF     3.0 2e1   |x, _| libm::erf(x),    reference::erf(x);
    GELU    8.0 4e1   |x, _| gelu(x),         reference::gelu(x);
};

fn sigmoid(x: f64) -> f64 {
    x.min(0.0).exp() / (1.0 + (-x.abs()).exp())
}

fn gelu(x: f64) -> f64 {
    x * (libm::erfc(-x * FRAC_1_SQRT_2) / 2.0)
}

/// A float width, as the tests need it.
trait Width: Real + num_traits::Float {
    fn run(function: &VectorFunction, level: Level, operands: [&[Self]; 2], results: &mut [Self]);
}

impl Width for f32 {
    fn run(function: &VectorFunction, level: Level, operands: [&[f32]; 2], results: &mut [f32]) {
        function.of_f32(level, operands, results);
    }
}

impl Width for f64 {
    fn run(function: &VectorFunction, level: Level, operands: [&[f64]; 2], results: &mut [f64]) {
        function.of_f64(level, operands, results);
    }
}

fn results_at<T: Width>(level: Level, function: &VectorFunction, pairs: &[[T; 2]]) -> Vec<T> {
    let (a, b): (Vec<T>, Vec<T>) = pairs.iter().map(|&[a, b]| (a, b)).unzip();
    let mut results = a.clone();
    T::run(function, level, [&a, &b], &mut results);
    results
}

fn results<T: Width>(function: &VectorFunction, pairs: &[[T; 2]]) -> Vec<T> {
    results_at(Level::new(), function, pairs)
}

fn same_bits<T: Width>(a: &[T], b: &[T]) -> bool {
    cast_slice::<T, u8>(a) == cast_slice::<T, u8>(b)
}

/// The values at which functions change course, with both signs and in every pairing.
fn edges<T: Width>() -> Vec<[T; 2]> {
    let special = [
        0.0,
        0.5,
        1.0,
        2.0,
        3.0,
        2.5,
        FRAC_PI_2,
        1e22,
        f64::INFINITY,
        f64::NAN,
    ];
    let single = [
        1e-45,
        1e-39,
        16_777_215.0,
        87.2,
        88.72283,
        88.72284,
        103.97,
        128.0,
        149.0,
    ];
    let double = [
        5e-324,
        1e-310,
        9e15 + 1.0,
        708.2,
        709.78,
        709.79,
        745.1,
        1024.0,
        1074.0,
    ];
    let magnitudes = [&special[..], &single, &double].concat();
    let magnitudes = magnitudes.into_iter().map(T::from_f64);
    let magnitudes = magnitudes.chain([T::max_value(), T::min_positive_value()]);

    let values: Vec<T> = magnitudes.flat_map(|x| [x, -x]).collect();
    let pairs_with = |&a| values.iter().map(move |&b| [a, b]);
    values.iter().flat_map(pairs_with).collect()
}

/// The edges, and `count` random pairs of each kind. Those of a kind lie together, so that they
/// take the short cuts.
fn samples<T: Width>(count: usize) -> Vec<[T; 2]> {
    // Knuth's linear congruential generator, as a number from −1 to 1.
    let mut state = 1u64;
    let mut unit = || {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        state as i64 as f64 / i64::MAX as f64
    };

    let exponents = T::EXPONENT_BIAS + f64::from(T::FRACTION_BITS);
    let kinds: [&dyn Fn(f64, f64) -> [f64; 2]; 9] = [
        &|u, v| [u, v],
        &|u, v| [4.0 * u, (12.0 * v).round()],
        &|u, v| [16.0 * u.abs(), 16.0 * v],
        &|u, v| [40.0 * u, 40.0 * v],
        &|u, v| [0.7 * exponents * u, v],
        &|u, v| [(exponents * u).exp2().copysign(v), (exponents * v).exp2()],
        &|u, v| [(exponents * u).exp2(), v / u],
        // Powers of numbers near 1 that span all the floats.
        &|u, v| [(u / 2.0).exp2(), 2.0 * exponents * v / u],
        // Angles beside a multiple of π/2.
        &|u, v| [(45.0 * u.abs()).exp2().round() * FRAC_PI_2, v],
    ];

    let mut pairs = edges();
    for kind in kinds {
        pairs.extend((0..count).map(|_| kind(unit(), unit()).map(T::from_f64)));
    }
    pairs
}

impl Subject {
    /// The error of a result, in units of the last place of the true one. A NaN, an infinity or the
    /// sign of a zero must be exactly right.
    fn ulps<T: Width>(&self, operands: [T; 2], got: T) -> f64 {
        /// Below this, the smaller part of a [`Pair`] is subnormal.
        const LEAST_PRECISE: f64 = 1e-290;

        let [x, y] = operands.map(Into::into);
        let plain = (self.plain)(x, y);
        let rounded = T::from_f64(if plain.is_nan() { f64::NAN } else { plain });
        if !rounded.is_finite() || !got.is_finite() || got.is_zero() && rounded.is_zero() {
            return if same_bits(&[got], &[rounded]) {
                0.0
            } else {
                f64::INFINITY
            };
        }

        let is_moderate = |x: f64| (LEAST_PRECISE..=self.reach).contains(&x.abs());
        let needs_precise = size_of::<T>() == size_of::<f64>();
        let want = if needs_precise && is_moderate(x) && (is_moderate(y) || !self.takes_two) {
            (self.precise)(x.into(), y.into())
        } else {
            plain.into()
        };

        let magnitude = want.0.abs().max(T::min_positive_value().into());
        let binade = f64::from_bits(magnitude.to_bits() & f64::INFINITY.to_bits());
        (want - Into::<f64>::into(got)).0.abs() / (binade * Into::<f64>::into(T::epsilon()))
    }

    fn check<T: Width>(&self, pairs: &[[T; 2]]) {
        for (&operands, got) in pairs.iter().zip(results(self.function, pairs)) {
            let error = self.ulps(operands, got);
            let name = self.name;
            assert!(
                error <= self.bound,
                "{name} of {operands:?} is {got:?}, {error} ulp off"
            );
        }
    }
}

fn check_bounds<T: Width>(count: usize) {
    let pairs = samples::<T>(count);
    for subject in &SUBJECTS {
        subject.check(&pairs);
    }
}

#[test]
fn every_function_keeps_its_bound() {
    check_bounds::<f32>(10_000);
    check_bounds::<f64>(1000);
}

#[test]
#[ignore = "it is slow; run it in release after changing a function"]
fn every_function_keeps_its_bound_on_millions_of_operands() {
    check_bounds::<f32>(1_000_000);
    check_bounds::<f64>(50_000);
}

#[test]
fn the_f32_nearest_to_each_multiple_of_a_quarter_turn_keeps_its_digits() {
    let angles = (0..400_000).map(|quarters| [(f64::from(quarters) * FRAC_PI_2) as f32; 2]);
    let angles = Vec::from_iter(angles);
    for subject in SUBJECTS
        .iter()
        .filter(|subject| ["SIN", "COS", "TAN"].contains(&subject.name))
    {
        subject.check(&angles);
    }
}

fn check_same_bits<T: Width>() {
    let pairs = samples::<T>(300);
    let functions = SUBJECTS.iter().map(|subject| subject.function);
    for (index, function) in functions.chain([&REM, &FLOOR_MOD, &FLOOR_DIV]).enumerate() {
        let want = results(function, &pairs);
        let at_baseline = results_at(Level::baseline(), function, &pairs);
        assert!(same_bits(&at_baseline, &want), "function {index}");

        // Beside a NaN, no lane takes a short cut.
        let spoilt: Vec<_> = pairs
            .iter()
            .flat_map(|&pair| [pair, [T::nan(); 2]])
            .collect();
        let the_long_way: Vec<_> = results(function, &spoilt).into_iter().step_by(2).collect();
        assert!(same_bits(&the_long_way, &want), "function {index}");
    }
}

#[test]
fn bits_depend_on_neither_the_level_nor_the_other_lanes() {
    check_same_bits::<f32>();
    check_same_bits::<f64>();
}

fn check_exact<T: Width>() {
    let check = |function, operands: [f64; 2], want: f64| {
        if Into::<f64>::into(T::from_f64(want)) == want {
            let got = results(function, &[operands.map(T::from_f64)])[0];
            assert_eq!(Into::<f64>::into(got), want, "{operands:?}");
        }
    };

    for base in -300..=300i64 {
        let powers = (0..64).map_while(|n| Some((n, base.checked_pow(n)?)));
        for (n, power) in powers.take_while(|(_, power)| power.unsigned_abs() < 1 << 53) {
            check(&POW, [base as f64, n.into()], power as f64);
        }
        check(&POW, [base.pow(2) as f64, 0.5], base.abs() as f64);
        if base.abs() < 256 {
            check(&CBRT, [base.pow(3) as f64, 0.0], base as f64);
        }
    }
    for n in -1074..1024 {
        check(&EXP2, [n.into(), 0.0], libm::ldexp(1.0, n));
        check(&POW, [2.0, n.into()], libm::ldexp(1.0, n));
    }

    for (function, x) in [
        (&EXP, 0.0),
        (&COS, 0.0),
        (&SIN, FRAC_PI_2),
        (&TANH, 30.0),
        (&ERF, 7.0),
    ] {
        check(function, [x, 0.0], 1.0);
    }
    check(&SIGMOID, [0.0, 0.0], 0.5);
}

#[test]
fn a_power_or_a_root_that_is_a_float_is_exact() {
    check_exact::<f32>();
    check_exact::<f64>();
}

fn check_remainders<T: Width>() {
    let mut pairs = samples::<T>(3000);
    // Quotients that are all but whole.
    let tenth = T::from_f64(0.1);
    pairs.extend((0..1000).map(|n| [T::from_f64(f64::from(n) / 10.0), tenth]));

    for (&[a, b], got) in pairs.iter().zip(results(&REM, &pairs)) {
        let want = if (a % b).is_nan() { T::nan() } else { a % b };
        assert!(same_bits(&[got], &[want]), "{a:?} % {b:?}");
    }
}

#[test]
fn a_remainder_is_exact() {
    check_remainders::<f32>();
    check_remainders::<f64>();
}
