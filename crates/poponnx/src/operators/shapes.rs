//! Constants, and the operators that turn shapes into values and back.

use poplar_sim::limits::MAX_ELEMENTS;
use poplar_sim::{DType, Result, Scalar};
use popops::expr::{_1, _2, _3, cast};

use super::Operator;
use super::Rule::{Float, Floats, Int, Ints, Tensor};
use super::site::{Site, sizes};
use crate::constant::{Constant, to_float};
use crate::error::{ensure, refusal};
use crate::node::Attribute;
use crate::trace::Value;

pub(super) const OPERATORS: &[Operator] = &[
    Operator::new("Shape", 1..=1, shape)
        .attributes(&[("start", Int), ("end", Int)])
        .examples(&[0]),
    Operator::new("Size", 1..=1, size).examples(&[0]),
    Operator::new("Constant", 0..=0, constant).attributes(&[
        ("value", Tensor),
        ("value_float", Float),
        ("value_floats", Floats),
        ("value_int", Int),
        ("value_ints", Ints),
    ]),
    Operator::new("ConstantOfShape", 1..=1, constant_of_shape)
        .attributes(&[("value", Tensor)])
        .settings(&[0]),
    Operator::new("Range", 3..=3, range)
        .attributes(&[("stash_type", Int)])
        .settings(&[0, 1, 2]),
];

fn shape(site: &mut Site<'_>) -> Result<Value> {
    let shape = site.shape(site.input(0));
    let rank = shape.len() as i64;
    let bound = |name, default| {
        let number = site.node.int(name).unwrap_or(default);
        let from_start = if number < 0 { number + rank } else { number };
        from_start.clamp(0, rank) as usize
    };

    let kept = shape.get(bound("start", 0)..bound("end", rank));
    let kept: Vec<_> = kept
        .into_iter()
        .flatten()
        .map(|&size| size as i64)
        .collect();
    Ok(site.constant(Constant::list(&kept)))
}

fn size(site: &mut Site<'_>) -> Result<Value> {
    let len = site[site.input(0)].len() as i64;
    Ok(site.constant(Constant::scalar(len)))
}

fn constant(site: &mut Site<'_>) -> Result<Value> {
    let constant = match &site.node.attributes[..] {
        [(_, Attribute::Tensor(constant))] => constant.clone(),
        [(_, Attribute::Float(x))] => Constant::scalar(*x),
        [(_, Attribute::Floats(list))] => Constant::list(list),
        [(_, Attribute::Int(x))] => Constant::scalar(*x),
        [(_, Attribute::Ints(list))] => Constant::list(list),
        _ => return Err(refusal("a constant needs exactly one value")),
    };
    Ok(site.constant(constant))
}

fn constant_of_shape(site: &mut Site<'_>) -> Result<Value> {
    let shape = sizes("a size", &site.ints(0)?)?;
    let element = match site.node.attribute("value") {
        Some(Attribute::Tensor(constant)) => constant.clone(),
        _ => Constant::scalar(0f32),
    };

    let element = site.constant(element);
    let element = site.reshape(element, &[])?;
    site.broadcast(element, &shape)
}

fn range(site: &mut Site<'_>) -> Result<Value> {
    let mut numbers = Vec::new();
    for position in 0..3 {
        let scalars = site.scalars(position)?.unwrap_or_default();
        ensure!(scalars.len() == 1, "input {position} must be one number");
        numbers.extend(scalars);
    }
    ensure!(to_float(numbers[2]) != 0.0, "its step is 0");

    let len = match numbers[..] {
        [
            Scalar::Integer(start),
            Scalar::Integer(limit),
            Scalar::Integer(step),
        ] => ((limit - start + step - step.signum()) / step) as f64,
        _ => ((to_float(numbers[1]) - to_float(numbers[0])) / to_float(numbers[2])).ceil(),
    };
    ensure!(
        len <= MAX_ELEMENTS as f64,
        "a range cannot have {len} elements"
    );

    let start = site.input(0);
    let step = site.input(2);
    let dtype = site.dtype(start);
    let wide = if dtype.is_float() {
        dtype.computed_in()
    } else {
        DType::I64
    };

    let counts = site.iota(wide, len.max(0.0) as usize)?;
    let start = site.reshape(start, &[])?;
    let step = site.reshape(step, &[])?;
    let expr = cast(_1 * cast(_2, wide) + cast(_3, wide), dtype);
    site.map(expr, &[counts, step, start])
}
