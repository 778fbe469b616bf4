//! What each operation gives, for each type, against the plain reference.

use poplar_sim::prelude::*;
use popops::expr::{_1, _2, _3, BinaryOp, Domain, Expr, Literal, UnaryOp, cast, pow, select};
use rand::prelude::*;
use tests::device::{Device, simd_levels};
use tests::elementwise::Number::{Float, Int};
use tests::elementwise::{self as reference, Number};

use super::Rig;

/// Ordinary values of a type, and those at its edges, each with both signs.
fn samples(dtype: DType) -> Vec<Number> {
    let ordinary = [0.0, 1e-6, 0.3, 0.5, 1.0, 1.5, 2.5, 3.0, 7.25, 40.0, 200.7];
    let extreme = [1e-310, 1e-40, 65504.0, 3e9, 1e30, 1e300, f64::INFINITY];
    // By way of `float32`, the first would be a tie between two `float16` values.
    let awkward = [2_049.000_000_1, f64::NAN];
    let floats = [&ordinary[..], &extreme, &awkward].concat();

    let small = [0, 1, 2, 3, 7, 46341, (1 << 55) + 3];
    let about_widths = [8, 16, 32, 64].map(|bits| [bits - 1, bits, bits + 1]);
    let about_signs = [7, 15, 31, 63].map(|bit| [(1 << bit) - 1, 1 << bit]);
    let integers: Vec<i128> = [
        &small,
        about_widths.as_flattened(),
        about_signs.as_flattened(),
    ]
    .concat();

    let signed: Vec<_> = if dtype.is_float() {
        floats.iter().map(|&x| [Float(x), Float(-x)]).collect()
    } else {
        integers.iter().map(|&x| [Int(x), Int(-x)]).collect()
    };
    signed.iter().flatten().map(|x| x.cast(dtype)).collect()
}

/// The samples several times over, to reach the vector loops as well as their tails.
fn many_samples(dtype: DType) -> Vec<Number> {
    samples(dtype).repeat(5)
}

fn types_in(domain: Domain) -> impl Iterator<Item = DType> {
    DType::ALL
        .into_iter()
        .filter(move |&dtype| domain.contains(dtype))
}

/// The operands for one element, and the result that they must give.
struct Case {
    operands: Vec<Number>,
    want: Number,
}

#[derive(Clone, Copy)]
enum Accuracy {
    Exact,
    /// Within a few units of the last place.
    Close,
    /// [`Close`](Self::Close), or else tiny, for a reference that cancels.
    CloseOrTiny,
}

impl Accuracy {
    fn accepts(self, got: Number, want: Number, dtype: DType) -> bool {
        let (Float(got), Float(want)) = (got, want) else {
            return got == want;
        };
        if got == want || (got.is_nan() && want.is_nan()) {
            return true;
        }

        let (relative, subnormal) = match dtype {
            DType::F16 => (1e-3, 6e-8),
            DType::F32 => (5e-7, 3e-45),
            _ => (2e-15, 1e-323),
        };
        let allowed = match self {
            Self::Exact => return false,
            Self::Close => relative * want.abs() + subnormal,
            Self::CloseOrTiny => relative * want.abs() + subnormal + 1e-14,
        };
        want.is_finite() && (got - want).abs() <= allowed
    }
}

fn run_at(simd: fearless_simd::Level, expr: &Expr, types: &[DType], cases: &[Case]) -> Vec<u8> {
    let mut device = Device::new("mk2", 1, 1);
    device.options.simd = simd;
    let mut rig = Rig::new(device);

    let mut inputs = Vec::new();
    for (i, &dtype) in types.iter().enumerate() {
        let column = cases.iter().map(|case| case.operands[i]);
        let bytes = column.flat_map(|x| x.to_bytes(dtype)).collect();
        inputs.push(rig.input_bytes(dtype, &[cases.len()], bytes));
    }

    let out = rig.map(expr, &inputs.iter().collect::<Vec<_>>()).unwrap();
    rig.run(&[&out]).unwrap().outputs.remove(0)
}

/// Checks an expression on its cases. Every SIMD level must give the same bits.
fn check(expr: &Expr, types: &[DType], cases: &[Case], accuracy: Accuracy) {
    let levels = simd_levels().into_iter();
    let mut results = levels.map(|simd| run_at(simd, expr, types, cases));
    let bytes = results.next().unwrap();
    assert!(
        results.all(|other| other == bytes),
        "SIMD levels disagree on {expr:?} of {types:?}"
    );

    let dtype = expr.result_type(types).unwrap();
    assert!(!cases.is_empty());
    assert_eq!(bytes.len(), cases.len() * dtype.size());
    for (Case { operands, want }, got) in cases.iter().zip(bytes.chunks(dtype.size())) {
        let got = Number::from_bytes(got, dtype);
        assert!(
            accuracy.accepts(got, *want, dtype),
            "{expr:?} of {types:?} {operands:?} gives {got:?}, not {want:?}"
        );
    }
}

/// A case for each sample of which `function` has a value.
fn unary_cases(dtype: DType, function: impl Fn(Number) -> Option<Number>) -> Vec<Case> {
    let case = |x| {
        let want = function(x)?;
        let operands = vec![x];
        Some(Case { operands, want })
    };
    many_samples(dtype).into_iter().filter_map(case).collect()
}

#[test]
fn every_unary_operation_matches_the_reference() {
    for &op in UnaryOp::ALL {
        let accuracy = match op {
            UnaryOp::GeluErf => Accuracy::CloseOrTiny,
            _ => Accuracy::Close,
        };
        for dtype in types_in(op.domain()) {
            let cases = unary_cases(dtype, |x| reference::unary(op, x, dtype));
            check(&Expr::unary(op, _1), &[dtype], &cases, accuracy);
        }
    }
}

#[test]
fn every_binary_operation_matches_the_reference() {
    use BinaryOp::{Atan2, FloorDiv, Pow, VarianceToInvStdDev};

    for &op in BinaryOp::ALL {
        let accuracy = match op {
            Pow | Atan2 | FloorDiv | VarianceToInvStdDev => Accuracy::Close,
            _ => Accuracy::Exact,
        };
        for dtype in types_in(op.domain()) {
            let values = samples(dtype);
            let mut cases = Vec::new();
            for &a in &values {
                for &b in &values {
                    if let Some(want) = reference::binary(op, a, b, dtype) {
                        let operands = vec![a, b];
                        cases.push(Case { operands, want });
                    }
                }
            }
            check(&Expr::binary(op, _1, _2), &[dtype; 2], &cases, accuracy);
        }
    }
}

#[test]
fn every_cast_matches_the_reference() {
    for from in DType::ALL {
        for to in DType::ALL {
            let cases = unary_cases(from, |x| Some(x.cast(to)));
            check(&cast(_1, to), &[from], &cases, Accuracy::Exact);
        }
    }
}

#[test]
fn a_block_of_moderate_floats_is_cast_to_64_bits_as_any_other_is() {
    for from in [DType::F32, DType::F64] {
        for (to, lowest) in [(DType::I64, -1e15), (DType::U64, 0.0)] {
            let is_moderate = |x| (Float(lowest)..Float(1e15)).contains(&x);
            let cases = unary_cases(from, |x| is_moderate(x).then(|| x.cast(to)));
            check(&cast(_1, to), &[from], &cases, Accuracy::Exact);
        }
    }
}

#[test]
fn a_value_in_the_middle_of_casts_is_confined_to_its_type() {
    for from in [DType::I16, DType::U32, DType::F64] {
        for middle in DType::ALL {
            let cases = unary_cases(from, |x| Some(x.cast(middle).cast(DType::F64)));
            let expr = cast(cast(_1, middle), DType::F64);
            check(&expr, &[from], &cases, Accuracy::Exact);
        }
    }
}

#[test]
fn select_takes_every_type() {
    for dtype in DType::ALL {
        let mut cases = Vec::new();
        for (i, pair) in many_samples(dtype).windows(2).enumerate() {
            let condition = i % 3 == 0;
            cases.push(Case {
                operands: vec![pair[0], pair[1], Int(condition.into())],
                want: if condition { pair[0] } else { pair[1] },
            });
        }

        let types = [dtype, dtype, DType::Bool];
        check(&select(_1, _2, _3), &types, &cases, Accuracy::Exact);
    }
}

#[test]
fn a_literal_exponent_gives_what_the_general_power_does() {
    for dtype in [DType::F16, DType::F32, DType::F64] {
        for exponent in [2.0, 0.5, -0.5, -1.0, 1.0, 3.0, 4.0, -2.0, 1.5, 2.5] {
            let general = |x| reference::binary(BinaryOp::Pow, x, Float(exponent), dtype);
            let cases = unary_cases(dtype, general);
            check(&pow(_1, exponent), &[dtype], &cases, Accuracy::Close);
        }
    }
}

#[test]
fn a_literal_divisor_or_exponent_gives_what_an_array_of_it_does() {
    use BinaryOp::{Div, FloorDiv, FloorMod, Pow, Rem};

    for dtype in types_in(Domain::Integers) {
        for literal in samples(dtype) {
            let Int(value) = literal else { unreachable!() };
            // A quotient is hardest to get right beside the largest multiples of the divisor.
            let bits = 8 * dtype.size();
            let multiples =
                [bits - 1, bits].map(|bit| ((1 << bit) - 1) / value.abs().max(1) * value);
            let beside = multiples
                .iter()
                .flat_map(|&x| [x - 1, x, x + 1, -x - 1, -x, 1 - x]);
            let operands = beside.map(|x| Int(x).cast(dtype)).chain(samples(dtype));

            for op in [Div, Rem, FloorDiv, FloorMod, Pow] {
                let case = |x| {
                    let want = reference::binary(op, x, literal, dtype)?;
                    Some(Case {
                        operands: vec![x],
                        want,
                    })
                };
                if let Some(cases) = operands.clone().map(case).collect::<Option<Vec<_>>>() {
                    let expr = Expr::binary(op, _1, Literal::Int(value));
                    check(&expr, &[dtype], &cases, Accuracy::Exact);
                }
            }
        }
    }
}

#[test]
fn every_byte_is_divided_by_every_other() {
    for divisor in 1..=255 {
        let case = |dividend| Case {
            operands: vec![Int(dividend)],
            want: Int(dividend / divisor),
        };
        let cases = Vec::from_iter((0..=255).map(case));
        let expr = Expr::binary(BinaryOp::Div, _1, Literal::Int(divisor));
        check(&expr, &[DType::U8], &cases, Accuracy::Exact);
    }
}

/// Makes random expressions of two inputs, and works out their values one operation at a time.
struct RandomTrees {
    dtype: DType,
    unary: &'static [UnaryOp],
    binary: &'static [BinaryOp],
    /// The two inputs, for each element.
    rows: Vec<[Number; 2]>,
    rng: SmallRng,
}

impl RandomTrees {
    fn new(dtype: DType, unary: &'static [UnaryOp], binary: &'static [BinaryOp]) -> Self {
        let mut rng = SmallRng::seed_from_u64(1);
        let values = samples(dtype);
        let row = |_| [0, 1].map(|_| *values.choose(&mut rng).unwrap());
        Self {
            dtype,
            unary,
            binary,
            rows: (0..700).map(row).collect(),
            rng,
        }
    }

    fn leaf(&mut self) -> (Expr, Vec<Number>) {
        let input = self.rng.random_range(0..3);
        if input == 2 {
            let three = Int(3).cast(self.dtype);
            return (cast(3, self.dtype), vec![three; self.rows.len()]);
        }
        let values = self.rows.iter().map(|row| row[input]);
        (Expr::placeholder(input + 1), values.collect())
    }

    /// A tree with one long branch, so that its operations can form chains.
    fn tree(&mut self, depth: u32) -> (Expr, Vec<Number>) {
        if depth == 0 {
            return self.leaf();
        }

        let mut left = self.tree(depth - 1);
        if self.rng.random_bool(0.3) {
            let op = *self.unary.choose(&mut self.rng).unwrap();
            let apply = |&x| reference::unary(op, x, self.dtype).unwrap();
            return (Expr::unary(op, left.0), left.1.iter().map(apply).collect());
        }

        let short = self.rng.random_range(0..depth.min(5)).saturating_sub(2);
        let mut right = self.tree(short);
        if self.rng.random() {
            std::mem::swap(&mut left, &mut right);
        }

        let op = *self.binary.choose(&mut self.rng).unwrap();
        let apply = |(a, b)| reference::binary(op, a, b, self.dtype).unwrap();
        let values = std::iter::zip(left.1, right.1).map(apply).collect();
        (Expr::binary(op, left.0, right.0), values)
    }

    fn check(mut self, count: usize) {
        let mut checked = 0;
        for depth in (1..=12).cycle().take(count) {
            let (expr, values) = self.tree(depth);
            // An expression of no inputs has one element.
            if expr.inputs().next().is_none() {
                continue;
            }

            let case = |(row, want): (&[Number; 2], _)| Case {
                operands: row.to_vec(),
                want,
            };
            let cases: Vec<_> = self.rows.iter().zip(values).map(case).collect();
            check(&expr, &[self.dtype; 2], &cases, Accuracy::Exact);
            checked += 1;
        }
        assert!(checked > count / 2, "only {checked} trees had inputs");
    }
}

#[test]
fn chains_round_as_their_separate_steps_do() {
    use {BinaryOp::*, UnaryOp::*};

    let unary = &[Abs, Neg, Square, Sqrt, Relu, Floor];
    let binary = &[Add, Sub, Mul, Div, Max, Min];
    RandomTrees::new(DType::F32, unary, binary).check(150);
    RandomTrees::new(DType::F64, unary, binary).check(24);
}

#[test]
fn narrow_integers_wrap_after_every_operation() {
    use {BinaryOp::*, UnaryOp::*};

    let unary = &[Abs, Neg, Square, BitwiseNot, Popcount, CountLeadingZeros];
    let binary = &[
        Add,
        Sub,
        Mul,
        Max,
        Min,
        BitwiseXnor,
        ShiftLeft,
        ShiftRight,
        ShiftRightSignExtend,
    ];
    for dtype in [DType::I8, DType::I16, DType::U8, DType::U16] {
        RandomTrees::new(dtype, unary, binary).check(48);
    }
}
