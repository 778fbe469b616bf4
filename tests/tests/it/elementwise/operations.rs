//! What each operation gives, for each type, and how expressions get their types.

use poplar_sim::prelude::*;
use popops::ArithmeticError;
use popops::expr::{
    self, _1, _2, _3, BinaryOp, Expr, MAX_NODES, UnaryOp, cast, clamp, eq, gt, pow, select, sqrt,
};
use rand::prelude::*;
use tests::device::{Device, simd_levels};
use tests::elementwise::Number::{Float, Int};
use tests::elementwise::{self as reference, Number};

use super::{Rig, assert_refused, eval};

/// Ordinary values of a type, and those at its edges.
fn samples(dtype: DType) -> Vec<Number> {
    let floats = [
        0.0,
        1e-40,
        1e-6,
        0.3,
        0.5,
        1.0,
        1.5,
        2.5,
        3.0,
        7.25,
        40.0,
        65504.0,
        3e9,
        1e30,
        f64::INFINITY,
        f64::NAN,
    ];
    let integers = [
        0,
        1,
        2,
        3,
        7,
        31,
        32,
        33,
        63,
        64,
        46341,
        (1 << 31) - 1,
        1 << 31,
        (1 << 55) + 3,
        (1 << 63) - 1,
        1 << 63,
    ];
    let all = match dtype.is_float() {
        true => floats.map(|x| [Float(x), Float(-x)]),
        false => integers.map(|x: i128| [Int(x), Int(-x)]),
    };
    all.as_flattened().iter().map(|x| x.cast(dtype)).collect()
}

/// Checks an expression on rows of operands and their result. Every SIMD level must give the same bits.
fn check(expr: &Expr, types: &[DType], cases: &[(Vec<Number>, Number)], exact: bool) {
    let dtype = expr.result_type(types).unwrap();
    let mut results = simd_levels().into_iter().map(|simd| {
        let mut rig = Rig::new(Device {
            options: Options {
                simd,
                ..Options::default()
            },
            ..Device::new("mk2", 1, 1)
        });
        let column = |(i, &dtype): (usize, &DType)| {
            rig.input_bytes(
                dtype,
                &[cases.len()],
                cases
                    .iter()
                    .flat_map(|case| case.0[i].to_bytes(dtype))
                    .collect(),
            )
        };
        let inputs: Vec<_> = types.iter().enumerate().map(column).collect();
        let out = rig.map(expr, &inputs.iter().collect::<Vec<_>>()).unwrap();
        rig.run(&[&out]).unwrap().outputs.remove(0)
    });
    let bytes = results.next().unwrap();
    assert!(
        results.all(|other| other == bytes),
        "SIMD levels disagree on {expr:?} of {types:?}"
    );

    let (relative, absolute) = match dtype {
        _ if exact => (0.0, 0.0),
        DType::F16 => (1e-3, 6e-8),
        _ => (5e-7, 1e-14),
    };
    assert_eq!(bytes.len(), cases.len() * dtype.size());
    for ((operands, want), got) in cases.iter().zip(bytes.chunks(dtype.size())) {
        let got = Number::from_bytes(got, dtype);
        let close = matches!((got, *want), (Float(got), Float(want))
            if (got.is_nan() && want.is_nan()) || (want.is_finite() && (got - want).abs() <= relative * want.abs() + absolute));
        assert!(
            got == *want || close,
            "{expr:?} of {types:?} {operands:?} gives {got:?}, not {want:?}"
        );
    }
}

#[test]
fn every_unary_operation_matches_the_reference() {
    for &op in UnaryOp::ALL {
        for dtype in DType::ALL
            .into_iter()
            .filter(|&dtype| op.domain().contains(dtype))
        {
            // Five times over, to reach the vector loops as well as their tails.
            let operands = samples(dtype).repeat(5).into_iter();
            let cases: Vec<_> = operands
                .filter_map(|x| Some((vec![x], reference::unary(op, x, dtype)?)))
                .collect();
            check(&Expr::unary(op, _1), &[dtype], &cases, false);
        }
    }
}

#[test]
fn every_binary_operation_matches_the_reference() {
    for &op in BinaryOp::ALL {
        for dtype in DType::ALL
            .into_iter()
            .filter(|&dtype| op.domain().contains(dtype))
        {
            let pairs = samples(dtype)
                .into_iter()
                .flat_map(|a| samples(dtype).into_iter().map(move |b| (a, b)));
            let cases: Vec<_> = pairs
                .filter_map(|(a, b)| Some((vec![a, b], reference::binary(op, a, b, dtype)?)))
                .collect();
            let exact = !matches!(
                op,
                BinaryOp::Pow | BinaryOp::Atan2 | BinaryOp::VarianceToInvStdDev
            );
            check(&Expr::binary(op, _1, _2), &[dtype; 2], &cases, exact);
        }
    }
}

#[test]
fn every_cast_matches_the_reference() {
    for (from, to) in DType::ALL
        .into_iter()
        .flat_map(|from| DType::ALL.map(|to| (from, to)))
    {
        let cases: Vec<_> = samples(from)
            .repeat(5)
            .into_iter()
            .map(|x| (vec![x], x.cast(to)))
            .collect();
        check(&cast(_1, to), &[from], &cases, true);
    }
}

#[test]
fn select_takes_every_type() {
    for dtype in DType::ALL {
        let values = samples(dtype).repeat(5);
        let case = |(i, pair): (usize, &[Number])| {
            (
                vec![pair[0], pair[1], Int((i % 3 == 0).into())],
                pair[usize::from(i % 3 != 0)],
            )
        };
        let cases: Vec<_> = values.windows(2).enumerate().map(case).collect();
        check(
            &select(_1, _2, _3),
            &[dtype, dtype, DType::Bool],
            &cases,
            true,
        );
    }
}

/// A random expression of the cheap operations that run in chains, and its value for each row of operands.
fn chained(rows: &[Vec<Number>], depth: u32, rng: &mut SmallRng) -> (Expr, Vec<Number>) {
    use {BinaryOp::*, UnaryOp::*};
    if depth == 0 {
        let i = rng.random_range(0..3);
        let expr = if i < 2 {
            Expr::placeholder(i + 1)
        } else {
            cast(3, DType::F32)
        };
        return (
            expr,
            rows.iter()
                .map(|row| *row.get(i).unwrap_or(&Float(3.0)))
                .collect(),
        );
    }
    let mut left = chained(rows, depth - 1, rng);
    if rng.random_bool(0.3) {
        let op = *[Abs, Neg, Square, Sqrt, Relu, Floor].choose(rng).unwrap();
        return (
            Expr::unary(op, left.0),
            left.1
                .iter()
                .flat_map(|&x| reference::unary(op, x, DType::F32))
                .collect(),
        );
    }
    let mut right = chained(
        rows,
        rng.random_range(0..depth.min(5)).saturating_sub(2),
        rng,
    );
    if rng.random() {
        std::mem::swap(&mut left, &mut right);
    }
    let op = *[Add, Sub, Mul, Div, Max, Min].choose(rng).unwrap();
    let values = left
        .1
        .iter()
        .zip(right.1)
        .flat_map(|(&a, b)| reference::binary(op, a, b, DType::F32));
    (Expr::binary(op, left.0, right.0), values.collect())
}

#[test]
fn chains_round_as_their_separate_steps_do() {
    let (values, rng) = (samples(DType::F32), &mut SmallRng::seed_from_u64(1));
    let rows: Vec<_> = (0..700)
        .map(|_| values.sample(rng, 2).copied().collect::<Vec<_>>())
        .collect();
    for depth in (1..=12).cycle().take(150) {
        let (expr, results) = chained(&rows, depth, rng);
        if expr.inputs().next().is_some() {
            check(
                &expr,
                &[DType::F32; 2],
                &rows.iter().cloned().zip(results).collect::<Vec<_>>(),
                true,
            );
        }
    }
}

#[test]
fn an_output_too_large_for_the_caches_is_written_whole() {
    let x: Vec<f32> = (0..(1 << 21) + 77).map(|i| i as f32).collect();
    let mut rig = Rig::new(Device::new("host", 3, 1));
    let input = rig.input(&[x.len()], &x);
    // The second output is not aligned for vector stores.
    let shifted = rig
        .input(&[x.len() + 1], &vec![0f32; x.len() + 1])
        .slice(1..x.len() + 1)
        .unwrap();
    let aligned = rig.map(&(_1 * 2 + 1), &[&input]).unwrap();
    popops::map_into(
        &mut rig.graph,
        &mut rig.prog,
        &(_1 * 2 + 1),
        &[&input],
        &shifted,
    )
    .unwrap();
    let (ran, want) = (
        rig.run(&[&aligned, &shifted]).unwrap(),
        x.iter().map(|x| x * 2.0 + 1.0).collect::<Vec<_>>(),
    );
    assert!(ran.get::<f32>(0) == want && ran.get::<f32>(1) == want);
}

#[test]
fn clamp_lets_the_upper_bound_win() {
    assert_eq!(
        eval::<i32, i32>(clamp(_1, _2, 5), &[&[-3, 4, 9, 0], &[0, 0, 0, 7]]).unwrap(),
        [0, 4, 5, 5]
    );
}

#[test]
fn literal_powers_keep_their_values() {
    let power = |exponent: f32| eval::<f32, f32>(pow(_1, exponent), &[&[4.0]]).unwrap()[0];
    assert_eq!(
        [2.0, 0.5, -0.5, -1.0, 1.0, 3.0].map(power),
        [16.0, 2.0, 0.5, 0.25, 4.0, 64.0]
    );
}

#[test]
fn impossible_integer_results_stop_the_run() {
    let fault = |expr| {
        eval::<i64, i64>(expr, &[&[4, 0, -1]])
            .unwrap_err()
            .fault()
            .copied()
    };
    assert_eq!(fault(1 / _1), Some(ArithmeticError::ZeroDivisor));
    assert_eq!(fault(_1 % 0), Some(ArithmeticError::ZeroDivisor));
    assert_eq!(fault(sqrt(_1)), Some(ArithmeticError::NegativeRoot));
}

#[test]
fn halves_are_rounded_once_unless_cast() {
    let half = |expr| eval::<f16, f16>(expr, &[&[f16::from_f32(2048.0)]]).unwrap()[0].to_f32();
    assert_eq!(half(_1 + 1 + 1), 2050.0);
    assert_eq!(half(cast(_1 + 1, DType::F16) + 1), 2048.0);
    assert_eq!(half(_1 * _1 / _1), 2048.0);
    assert_eq!(half(_1 * _1), f32::INFINITY);
    assert_eq!(
        eval::<f16, Bool>(eq(_1, cast(0.1, DType::F16)), &[&[f16::from_f32(0.1)]]).unwrap(),
        [Bool::TRUE]
    );
}

#[test]
fn literals_take_the_type_of_their_neighbour() {
    let third = Expr::from(1) / 3;
    assert_eq!(
        eval::<f32, f32>(_1 * third.clone(), &[&[3.0]]).unwrap(),
        [1.0]
    );
    assert_eq!(
        eval::<f32, f32>(cast(third, DType::F32), &[]).unwrap(),
        [1.0 / 3.0]
    );
    assert_eq!(
        eval::<u64, u64>(u64::MAX - _1 * 2.0, &[&[1]]).unwrap(),
        [u64::MAX - 2]
    );
    assert_eq!(
        eval::<i64, i64>(select(1, -1, gt(_1, 0)) * _1, &[&[-5, 6]]).unwrap(),
        [5, 6]
    );
    assert_eq!(
        eval::<f32, i32>(select(1, 0, gt(_1, 0)), &[&[-5.0, 6.0]]).unwrap(),
        [0, 1]
    );
    assert_eq!(
        eval::<i32, f32>(select(1, 0.5, gt(_1, 0)), &[&[-5, 6]]).unwrap(),
        [0.5, 1.0]
    );
}

#[test]
fn a_type_error_names_its_node() {
    let cases = [
        (_1 + _2, 2, "uint32 and float32"),
        (_1 * 0.5, 1, "0.5 is not a value of uint32"),
        (_1 + -1, 1, "-1 is not a value of uint32"),
        (_2 + expr::exp(_1), 3, "`cast`"),
        (expr::exp(_1), 1, "`exp` takes floats, not uint32"),
        (_2 & 1, 2, "takes integers or bool"),
        (select(_1, _1, _1), 3, "must be bool"),
        (_1 + _3, 1, "`_3`"),
        (Expr::placeholder(0), 0, "`_0`"),
    ];
    for (expr, node, words) in cases {
        let error = expr.result_type(&[DType::U32, DType::F32]).unwrap_err();
        assert!(
            error.node == node && error.to_string().contains(words),
            "{expr:?}: {error:?}"
        );
    }
}

#[test]
fn the_longest_and_deepest_expressions_run() {
    let terms = (MAX_NODES as i32 - 1) / 2;
    let chain = (1..=terms).fold(_1, |sum, term| sum + term);
    assert_eq!(
        eval::<i32, i32>(chain.clone(), &[&[1; 100]]).unwrap(),
        [1 + terms * (terms + 1) / 2; 100]
    );
    assert_refused(eval::<i32, i32>(chain + 1, &[&[1]]), "limit");

    // Every product is alive until the innermost is known.
    let nest = (1..=2000).fold(_1, |inner, factor| _1 * factor + inner);
    assert_eq!(
        eval::<i64, i64>(nest, &[&[2; 100]]).unwrap(),
        [2 + 2000 * 2001; 100]
    );
}
