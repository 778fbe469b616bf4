//! The rules of a Rust expression: its literals, its errors, its limits and its edge values.

use poplar_sim::prelude::*;
use popops::ArithmeticError;
use popops::expr::{
    _1, _2, _3, Expr, MAX_NODES, cast, clamp, eq, exp, floor_div, floor_mod, gt, pow, relu, select,
    signum, sqrt,
};

use super::{assert_refused, eval};

#[test]
fn clamp_lets_the_upper_bound_win() {
    let clamped = eval::<i32, i32>(clamp(_1, _2, 5), &[&[-3, 4, 9, 0], &[0, 0, 0, 7]]);
    assert_eq!(clamped.unwrap(), [0, 4, 5, 5]);
}

/// An expression of one `f32` input, printed so that NaN and the sign of zero can be compared.
fn shown(expr: Expr, values: &[f32]) -> String {
    format!("{:?}", eval::<f32, f32>(expr, &[values]).unwrap())
}

#[test]
fn relu_and_signum_keep_a_nan() {
    let values = [-2.0, -0.0, f32::NAN, 3.0];
    assert_eq!(shown(relu(_1), &values), "[0.0, 0.0, NaN, 3.0]");
    assert_eq!(shown(signum(_1), &values), "[-1.0, 0.0, NaN, 1.0]");
}

#[test]
fn half_powers_ignore_the_signs_of_zero_and_infinity() {
    let values = [-0.0, f32::NEG_INFINITY, -4.0, 4.0];
    assert_eq!(shown(pow(_1, 0.5), &values), "[0.0, inf, NaN, 2.0]");
    assert_eq!(shown(pow(_1, -0.5), &values), "[inf, 0.0, NaN, 0.5]");
}

#[test]
fn integer_division_truncates_unless_asked_to_floor() {
    let of_sevens = |expr| eval::<i8, i8>(expr, &[&[7, -7]]).unwrap();
    assert_eq!(of_sevens(_1 / 2), [3, -3]);
    assert_eq!(of_sevens(_1 % 2), [1, -1]);
    assert_eq!(of_sevens(floor_div(_1, 2)), [3, -4]);
    assert_eq!(of_sevens(floor_mod(_1, 2)), [1, 1]);
}

#[test]
fn impossible_integer_results_stop_the_run() {
    let cases = [
        (1 / _1, ArithmeticError::ZeroDivisor),
        (_1 % 0, ArithmeticError::ZeroDivisor),
        (floor_div(1, _1), ArithmeticError::ZeroDivisor),
        (floor_mod(1, _1), ArithmeticError::ZeroDivisor),
        (pow(1, _1), ArithmeticError::NegativeExponent),
        (pow(_1, -1), ArithmeticError::NegativeExponent),
        (sqrt(_1), ArithmeticError::NegativeRoot),
    ];
    for (expr, fault) in cases {
        let error = eval::<i64, i64>(expr, &[&[4, 0, -1]]).unwrap_err();
        assert_eq!(error.fault(), Some(&fault));
    }

    // The divisor is zero only because it wraps.
    let error = eval::<u8, u8>(1 / (_1 + 1), &[&[255]]).unwrap_err();
    assert_eq!(error.fault(), Some(&ArithmeticError::ZeroDivisor));
}

fn of_2048(expr: Expr) -> f32 {
    let half = f16::from_f32(2048.0);
    eval::<f16, f16>(expr, &[&[half]]).unwrap()[0].to_f32()
}

#[test]
fn halves_are_rounded_once_unless_cast() {
    assert_eq!(of_2048(_1 + 1 + 1), 2050.0);
    assert_eq!(of_2048(cast(_1 + 1, DType::F16) + 1), 2048.0);
    assert_eq!(of_2048(_1 * _1 / _1), 2048.0);
    assert_eq!(of_2048(_1 * _1), f32::INFINITY);
}

#[test]
fn a_literal_beside_a_half_is_rounded_only_by_a_cast() {
    assert_eq!(of_2048(_1 / 65536), 0.03125);
    assert_eq!(of_2048(_1 / cast(65536, DType::F16)), 0.0);

    let is_tenth = |tenth| eval::<f16, Bool>(eq(_1, tenth), &[&[f16::from_f32(0.1)]]).unwrap();
    assert_eq!(is_tenth(Expr::from(0.1)), [Bool::FALSE]);
    assert_eq!(is_tenth(cast(0.1, DType::F16)), [Bool::TRUE]);
}

#[test]
fn literals_take_the_type_of_their_neighbour() {
    let third = || Expr::from(1) / 3;
    assert_eq!(eval::<f32, f32>(_1 * third(), &[&[3.0]]).unwrap(), [1.0]);
    assert_eq!(eval::<f64, f64>(_1 * 0.1, &[&[1.0]]).unwrap(), [0.1]);

    let countdown = eval::<u64, u64>(u64::MAX - _1 * 2.0, &[&[1]]);
    assert_eq!(countdown.unwrap(), [u64::MAX - 2]);

    let magnitudes = eval::<i64, i64>(select(1, -1, gt(_1, 0)) * _1, &[&[-5, 6]]);
    assert_eq!(magnitudes.unwrap(), [5, 6]);
}

#[test]
fn literals_under_a_cast_keep_their_digits() {
    let third = cast(Expr::from(1) / 3, DType::F32);
    assert_eq!(eval::<f32, f32>(third, &[]).unwrap(), [1.0 / 3.0]);
    assert_eq!(eval::<f64, f64>(cast(0.1, DType::F64), &[]).unwrap(), [0.1]);
}

#[test]
fn literals_with_no_typed_neighbour_have_32_bits() {
    let whole = eval::<f32, i32>(select(1, 0, gt(_1, 0)), &[&[-5.0, 6.0]]);
    assert_eq!(whole.unwrap(), [0, 1]);

    let mixed = eval::<i32, f32>(select(1, 0.5, gt(_1, 0)), &[&[-5, 6]]);
    assert_eq!(mixed.unwrap(), [0.5, 1.0]);
}

#[test]
fn a_type_error_names_its_node() {
    let cases = [
        (_1 + _2, 2, "uint8 and float32"),
        (_1 * 0.5, 1, "0.5 is not a value of uint8"),
        (_1 + -1, 1, "-1 is not a value of uint8"),
        (_1 + 256, 1, "256 is not a value of uint8"),
        (_2 + exp(_1), 3, "`cast`"),
        (exp(_1), 1, "`exp` takes floats, not uint8"),
        (_2 & 1, 2, "takes integers or bool"),
        (select(_1, _1, _1), 3, "must be bool"),
        (select(_1, _1, 1), 3, "must be bool"),
        (_1 + _3, 1, "`_3`"),
        (Expr::placeholder(0), 0, "`_0`"),
    ];
    for (expr, node, words) in cases {
        let error = expr.result_type(&[DType::U8, DType::F32]).unwrap_err();
        assert_eq!(error.node, node, "{expr:?}");
        assert!(error.to_string().contains(words), "{expr:?}: {error}");
    }
}

#[test]
fn the_longest_and_deepest_expressions_run() {
    let terms = (MAX_NODES as i32 - 1) / 2;
    let long = (1..=terms).fold(_1, |sum, term| sum + term);
    let sums = eval::<i32, i32>(long.clone(), &[&[1; 100]]);
    assert_eq!(sums.unwrap(), [1 + terms * (terms + 1) / 2; 100]);
    assert_refused(eval::<i32, i32>(long + 1, &[&[1]]), "limit");

    // Every product is alive until the innermost is known.
    let deep = (1..=2000).fold(_1, |inner, factor| _1 * factor + inner);
    let sums = eval::<i64, i64>(deep, &[&[2; 100]]);
    assert_eq!(sums.unwrap(), [2 + 2000 * 2001; 100]);
}
