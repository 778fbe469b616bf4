//! Arithmetic, conversions and logic. Each is an expression, with NumPy's broadcasting.

use poplar_sim::{DType, Result};
use popops::expr::{
    _1, _2, _3, Expr, abs, cast, ceil, cos, eq, exp, floor, floor_mod, gt, gteq, inv, is_nan, log,
    lt, lteq, max, min, nearby_int, pow, select, signum, sin, sqrt,
};

use super::Rule::{Int, OneOf, Type};
use super::site::Site;
use super::{ANY, Operator, Rule};
use crate::constant::to_float;
use crate::error::refusal;
use crate::trace::Value;
use crate::types::element_type;

/// It matters only for 8-bit floats, as does `saturate`.
const ROUND_MODE: (&str, Rule) = ("round_mode", OneOf(&["up", "down", "nearest"]));

pub(super) const OPERATORS: &[Operator] = &[
    Operator::binary("Add", |a, b| a + b),
    Operator::binary("Sub", |a, b| a - b),
    Operator::binary("Mul", |a, b| a * b),
    Operator::binary("Div", |a, b| a / b),
    Operator::new("Mod", 2..=2, modulo).attributes(&[("fmod", Int)]),
    Operator::new("Pow", 2..=2, power),
    Operator::unary("Neg", |x| -x),
    Operator::unary("Abs", abs),
    Operator::unary("Sign", signum),
    Operator::unary("Sqrt", sqrt),
    Operator::unary("Reciprocal", inv),
    Operator::unary("Exp", exp),
    Operator::unary("Log", log),
    Operator::unary("Sin", sin),
    Operator::unary("Cos", cos),
    Operator::unary("Floor", floor),
    Operator::unary("Ceil", ceil),
    Operator::unary("Round", nearby_int),
    Operator::new("Min", 1..=ANY, |site| join_all(site, min(_1, _2))),
    Operator::new("Max", 1..=ANY, |site| join_all(site, max(_1, _2))),
    Operator::new("Sum", 1..=ANY, |site| join_all(site, _1 + _2)),
    Operator::new("Mean", 1..=ANY, mean),
    Operator::new("Cast", 1..=1, convert).attributes(&[
        ("to", Type),
        ("saturate", Int),
        ROUND_MODE,
    ]),
    Operator::new("CastLike", 2..=2, convert_like)
        .attributes(&[("saturate", Int), ROUND_MODE])
        .examples(&[1]),
    Operator::binary("Equal", eq),
    Operator::binary("Less", lt),
    Operator::binary("LessOrEqual", lteq),
    Operator::binary("Greater", gt),
    Operator::binary("GreaterOrEqual", gteq),
    Operator::binary("And", |a, b| a & b),
    Operator::binary("Or", |a, b| a | b),
    Operator::binary("Xor", |a, b| a ^ b),
    Operator::unary("Not", |x| !x),
    Operator::new("Where", 3..=3, |site| site.map_inputs(select(_2, _3, _1))),
    Operator::unary("IsNaN", is_nan),
    Operator::new("IsInf", 1..=1, is_infinite)
        .attributes(&[("detect_negative", Int), ("detect_positive", Int)]),
];

fn modulo(site: &mut Site<'_>) -> Result<Value> {
    let truncates = site.node.flag("fmod", false);
    site.map_inputs(if truncates {
        _1 % _2
    } else {
        floor_mod(_1, _2)
    })
}

/// The result has the base's type, whatever the exponent's is.
fn power(site: &mut Site<'_>) -> Result<Value> {
    let base = site.input(0);
    let exponent = site.input(1);
    let dtype = site.dtype(base);

    // A literal exponent lets a square be a product.
    if dtype.is_float()
        && site[exponent].is_constant
        && site.rank(exponent) <= site.rank(base)
        && site[exponent].len() == 1
    {
        let number = site
            .evaluate(exponent)?
            .scalars()
            .map(to_float)
            .sum::<f64>();
        return site.map(pow(_1, number), &[base]);
    }

    let common = match (dtype.is_float(), site.dtype(exponent)) {
        (_, other) if other == dtype => return site.map_inputs(pow(_1, _2)),
        (true, DType::F64) => DType::F64,
        (true, _) => dtype.computed_in(),
        (false, other) if other.is_float() => DType::F64,
        (false, _) => DType::I64,
    };
    site.map_inputs(cast(pow(cast(_1, common), cast(_2, common)), dtype))
}

/// Joins any number of inputs, two at a time.
fn join_all(site: &mut Site<'_>, join: Expr) -> Result<Value> {
    let inputs = site.inputs();
    let mut later = inputs[1..].iter();
    later.try_fold(inputs[0], |joined, &next| {
        site.map(join.clone(), &[joined, next])
    })
}

fn mean(site: &mut Site<'_>) -> Result<Value> {
    let count = site.inputs().len() as f64;
    let sum = join_all(site, _1 + _2)?;
    site.map(_1 / count, &[sum])
}

fn convert(site: &mut Site<'_>) -> Result<Value> {
    let dtype = site.node.int("to").and_then(|to| element_type(to).ok());
    let dtype = dtype.ok_or_else(|| refusal("it names no type to cast to"))?;
    let input = site.input(0);
    site.cast(input, dtype)
}

fn convert_like(site: &mut Site<'_>) -> Result<Value> {
    let dtype = site.dtype(site.input(1));
    let input = site.input(0);
    site.cast(input, dtype)
}

fn is_infinite(site: &mut Site<'_>) -> Result<Value> {
    let negative = eq(_1, f64::NEG_INFINITY) & site.node.flag("detect_negative", true);
    let positive = eq(_1, f64::INFINITY) & site.node.flag("detect_positive", true);
    site.map_inputs(negative | positive)
}
