//! Normalisation and softmax.
//!
//! The scale and the shift of a layer norm are added as maps. They join the norm again later if
//! their shapes allow it, and ONNX allows shapes that do not.

use poplar_sim::{DType, Result};
use popnn::{Affine, GroupNormParams};
use popops::ReduceOp;
use popops::expr::{_1, _2, _3, _4, cast, rsqrt, sqrt, square};

use super::Operator;
use super::Rule::{Float, Int, Type, Zero};
use super::reductions::{mean, reduce};
use super::site::{Site, size};
use crate::error::ensure;
use crate::trace::{Kind, Norm, Value};
use crate::types::element_type;

const DEFAULT_EPSILON: f32 = 1e-5;
/// Before it, a softmax is over all the axes from the one that is named.
const FIRST_OPSET_WITH_ONE_SOFTMAX_AXIS: i64 = 13;

pub(super) const OPERATORS: &[Operator] = &[
    Operator::new("BatchNormalization", 5..=5, batch_norm).attributes(&[
        ("epsilon", Float),
        ("momentum", Float),
        ("training_mode", Zero),
    ]),
    Operator::with_outputs("LayerNormalization", 2..=3, 3, layer_norm).attributes(&[
        ("axis", Int),
        ("epsilon", Float),
        ("stash_type", Type),
    ]),
    Operator::new("RMSNormalization", 2..=2, |site| row_norm(site, false)).attributes(&[
        ("axis", Int),
        ("epsilon", Float),
        ("stash_type", Type),
    ]),
    Operator::new("InstanceNormalization", 3..=3, instance_norm).attributes(&[("epsilon", Float)]),
    Operator::new("GroupNormalization", 3..=3, group_norm).attributes(&[
        ("epsilon", Float),
        ("num_groups", Int),
        ("stash_type", Type),
    ]),
    Operator::new("Softmax", 1..=1, softmax).attributes(&[("axis", Int)]),
    Operator::new("LogSoftmax", 1..=1, log_softmax).attributes(&[("axis", Int)]),
];

fn epsilon(site: &Site<'_>) -> f64 {
    site.node.float("epsilon", DEFAULT_EPSILON)
}

/// At inference it is element-wise. As maps, its factor is folded, and it joins the activation.
fn batch_norm(site: &mut Site<'_>) -> Result<Value> {
    let input = site.input(0);
    let shape = site.shape(input);
    let dtype = site.dtype(input);
    let wide = dtype.computed_in();
    // An input of one axis is a batch with one channel.
    let channels = shape.get(1).copied().unwrap_or(1);

    let mut per_channel = |position: usize| {
        let value = site.input(position);
        ensure!(
            site[value].shape == [channels],
            "input {position} has shape {:?}, and there are {channels} channels",
            site[value].shape
        );
        let value = site.cast(value, wide)?;
        site.along(value, 0, shape.len().max(2) - 1)
    };
    let scale = per_channel(1)?;
    let shift = per_channel(2)?;
    let mean = per_channel(3)?;
    let variance = per_channel(4)?;

    let factor = _1 / sqrt(_2 + epsilon(site));
    let factor = site.map(factor, &[scale, variance])?;
    let expr = cast((cast(_1, wide) - _2) * _3 + _4, dtype);
    site.map(expr, &[input, mean, factor, shift])
}

fn row_norm(site: &mut Site<'_>, is_centred: bool) -> Result<Value> {
    let input = site.input(0);
    let scale = site.input(1);
    let norm = Norm::new(is_centred, site.axis_attribute(-1)?, epsilon(site));

    let normalised = site.add(Kind::Norm(norm), &[input])?;
    let dtype = site.dtype(scale);
    let normalised = site.cast(normalised, dtype)?;
    let scaled = site.map(_1 * _2, &[normalised, scale])?;
    match site.optional(2) {
        Some(shift) => site.map(_1 + _2, &[scaled, shift]),
        None => Ok(scaled),
    }
}

/// Its other outputs are the mean and the inverse of the standard deviation.
fn layer_norm(site: &mut Site<'_>) -> Result<Vec<Value>> {
    let result = row_norm(site, true)?;
    if site.node.outputs.len() == 1 {
        return Ok(vec![result]);
    }

    let input = site.input(0);
    let axes: Vec<_> = (site.axis_attribute(-1)?..site.rank(input)).collect();
    let stashed = site.node.int("stash_type").map(element_type);
    let input = site.cast(input, stashed.and_then(Result::ok).unwrap_or(DType::F32))?;

    let centre = mean(site, input, &axes)?;
    let squares = site.map(square(_1 - _2), &[input, centre])?;
    let variance = mean(site, squares, &axes)?;
    let inverse_deviation = rsqrt(_1 + epsilon(site));
    Ok(vec![
        result,
        centre,
        site.map(inverse_deviation, &[variance])?,
    ])
}

fn instance_norm(site: &mut Site<'_>) -> Result<Value> {
    let shape = site.shape_with_channels()?;
    let groups = shape[1];

    // PyTorch exports a group norm as this, between two reshapes. With the channels last in memory,
    // no strides describe the reshaped tensor, so the norm is taken of the original.
    let mut input = site.input(0);
    if let (Kind::Reshape, &[original]) = (&site[input].kind, &site[input].operands[..])
        && let [batch, channels, ..] = site[original].shape[..]
        && batch == shape[0]
        && channels > 0
        && channels.is_multiple_of(groups)
    {
        input = original;
    }
    let result = norm_of_groups(site, input, groups)?;
    site.reshape(result, &shape)
}

fn group_norm(site: &mut Site<'_>) -> Result<Value> {
    let groups = size("`num_groups`", site.node.int("num_groups").unwrap_or(0))?;
    site.shape_with_channels()?;
    let input = site.input(0);
    norm_of_groups(site, input, groups)
}

/// `input` has an axis of channels, and takes the place of the node's first.
fn norm_of_groups(site: &mut Site<'_>, input: Value, groups: usize) -> Result<Value> {
    let channels = site[input].shape[1];
    let params = GroupNormParams {
        groups,
        epsilon: epsilon(site),
    };

    // Before opset 21, a group shares one scale and one shift.
    let mut operands = site.inputs();
    operands[0] = input;
    for operand in &mut operands[1..] {
        if site[*operand].shape == [groups] && (1..channels).contains(&groups) {
            *operand = site.view(*operand, move |tensor| {
                tensor.upsample(channels / groups, 0)
            })?;
        }
    }

    site.call(&operands, move |graph, prog, operands| {
        let affine = Affine {
            scale: Some(operands[1].clone()),
            shift: Some(operands[2].clone()),
        };
        popnn::group_norm(graph, prog, &operands[0], &affine, &params)
    })
}

fn softmax(site: &mut Site<'_>) -> Result<Value> {
    along_softmax_axis(site, |site, rows, axis| {
        site.add(Kind::Softmax(axis), &[rows])
    })
}

/// A `LogAdd` keeps terms that are too small to change a sum of 1, so a class that is nearly
/// certain gets its own tiny logarithm, and not 0.
fn log_softmax(site: &mut Site<'_>) -> Result<Value> {
    along_softmax_axis(site, |site, rows, axis| {
        let dtype = site.dtype(rows);
        let wide = dtype.computed_in();
        let largest = reduce(site, rows, ReduceOp::Max, &[axis])?;
        let shifted = site.map(cast(_1, wide) - cast(_2, wide), &[rows, largest])?;
        let total = reduce(site, shifted, ReduceOp::LogAdd, &[axis])?;
        site.map(cast(_1 - _2, dtype), &[shifted, total])
    })
}

fn along_softmax_axis(
    site: &mut Site<'_>,
    normalise: fn(&mut Site<'_>, Value, usize) -> Result<Value>,
) -> Result<Value> {
    let input = site.input(0);
    if site.opset >= FIRST_OPSET_WITH_ONE_SOFTMAX_AXIS {
        return normalise(site, input, site.axis_attribute(-1)?);
    }

    let axis = site.axis_attribute(1)?;
    let shape = site.shape(input);
    let row_len = shape[axis..].iter().product();
    let rows = site.reshape(input, &[&shape[..axis], &[row_len]].concat())?;
    let normalised = normalise(site, rows, axis)?;
    site.reshape(normalised, &shape)
}
