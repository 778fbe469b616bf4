//! Reductions, and the other operators that work along whole axes: selection and running sums.

use poplar_sim::{DType, Result};
use popops::expr::{_1, abs, cast, sqrt};
use popops::{CumsumParams, ReduceOp, TopKParams};

use super::Rule::{Int, Ints};
use super::site::{Site, axes, axis, size};
use super::views::drop_axes;
use super::{Operator, Rule};
use crate::trace::{Kind, Reduce, Value};

const ARG_ATTRIBUTES: &[(&str, Rule)] =
    &[("axis", Int), ("keepdims", Int), ("select_last_index", Int)];

pub(super) const OPERATORS: &[Operator] = &[
    reduction("ReduceSum", |site| plain(site, ReduceOp::Add)),
    reduction("ReduceMean", |site| over_axes(site, mean)),
    reduction("ReduceMax", |site| plain(site, ReduceOp::Max)),
    reduction("ReduceMin", |site| plain(site, ReduceOp::Min)),
    reduction("ReduceProd", |site| plain(site, ReduceOp::Mul)),
    reduction("ReduceL1", |site| over_axes(site, sum_of_magnitudes)),
    reduction("ReduceL2", |site| over_axes(site, length)),
    reduction("ReduceSumSquare", |site| plain(site, ReduceOp::SquareAdd)),
    reduction("ReduceLogSumExp", |site| over_axes(site, log_sum_exp)),
    Operator::new("ArgMax", 1..=1, |site| position_of_extreme(site, true))
        .attributes(ARG_ATTRIBUTES),
    Operator::new("ArgMin", 1..=1, |site| position_of_extreme(site, false))
        .attributes(ARG_ATTRIBUTES),
    Operator::with_outputs("TopK", 2..=2, 2, top_k)
        .attributes(&[("axis", Int), ("largest", Int), ("sorted", Int)])
        .settings(&[1]),
    Operator::new("CumSum", 2..=2, running_sum)
        .attributes(&[("exclusive", Int), ("reverse", Int)])
        .settings(&[1]),
];

const fn reduction(name: &'static str, function: fn(&mut Site<'_>) -> Result<Value>) -> Operator {
    Operator::new(name, 1..=2, function)
        .attributes(&[
            ("axes", Ints),
            ("keepdims", Int),
            ("noop_with_empty_axes", Int),
        ])
        .settings(&[1])
}

/// Reduces some axes, in rising order, and keeps them with size 1.
pub(super) fn reduce(
    site: &mut Site<'_>,
    input: Value,
    op: ReduceOp,
    axes: &[usize],
) -> Result<Value> {
    let reduce = Reduce {
        op,
        axes: axes.to_vec(),
        is_mean: false,
    };
    site.add(Kind::Reduce(reduce), &[input])
}

/// The mean over some axes, in rising order, which it keeps with size 1.
pub(super) fn mean(site: &mut Site<'_>, input: Value, axes: &[usize]) -> Result<Value> {
    if site.dtype(input).is_float() {
        let reduce = Reduce {
            op: ReduceOp::Add,
            axes: axes.to_vec(),
            is_mean: true,
        };
        return site.add(Kind::Reduce(reduce), &[input]);
    }

    let terms: usize = axes.iter().map(|&axis| site[input].shape[axis]).product();
    // The mean fits the input's type, but the sum may not.
    let dtype = site.dtype(input);
    let wide = site.cast(input, ReduceOp::Add.numpy_type(dtype))?;
    let sum = reduce(site, wide, ReduceOp::Add, axes)?;
    let mean = site.map(_1 / terms.max(1) as u64, &[sum])?;
    site.cast(mean, dtype)
}

fn sum_of_magnitudes(site: &mut Site<'_>, input: Value, axes: &[usize]) -> Result<Value> {
    let magnitudes = site.map(abs(_1), &[input])?;
    reduce(site, magnitudes, ReduceOp::Add, axes)
}

/// The Euclidean length. The squares are summed in a type that holds them.
fn length(site: &mut Site<'_>, input: Value, axes: &[usize]) -> Result<Value> {
    let dtype = site.dtype(input);
    let wide = if dtype.is_float() {
        dtype.computed_in()
    } else {
        DType::F64
    };
    let input = site.cast(input, wide)?;
    let squares = reduce(site, input, ReduceOp::SquareAdd, axes)?;
    site.map(cast(sqrt(_1), dtype), &[squares])
}

fn log_sum_exp(site: &mut Site<'_>, input: Value, axes: &[usize]) -> Result<Value> {
    let dtype = site.dtype(input);
    let floats = site.cast(input, if dtype.is_float() { dtype } else { DType::F64 })?;
    let result = reduce(site, floats, ReduceOp::LogAdd, axes)?;
    site.cast(result, dtype)
}

fn plain(site: &mut Site<'_>, op: ReduceOp) -> Result<Value> {
    over_axes(site, |site, input, axes| reduce(site, input, op, axes))
}

/// Applies a reduction to the axes that the node names.
fn over_axes(
    site: &mut Site<'_>,
    reduction: impl Fn(&mut Site<'_>, Value, &[usize]) -> Result<Value>,
) -> Result<Value> {
    let input = site.input(0);
    let rank = site.rank(input);
    let numbers = site.attribute_or_input("axes", 1)?.unwrap_or_default();
    let mut axes = axes(&numbers, rank)?;
    if axes.is_empty() && !site.node.flag("noop_with_empty_axes", false) {
        axes.extend(0..rank);
    }
    axes.sort_unstable();

    let result = reduction(site, input, &axes)?;
    keep_or_drop(site, result, &axes)
}

fn keep_or_drop(site: &mut Site<'_>, result: Value, axes: &[usize]) -> Result<Value> {
    if site.node.flag("keepdims", true) {
        Ok(result)
    } else {
        drop_axes(site, result, axes)
    }
}

fn position_of_extreme(site: &mut Site<'_>, is_largest: bool) -> Result<Value> {
    let input = site.input(0);
    let axis = site.axis_attribute(0)?;
    let last = site[input].shape[axis] as i64 - 1;
    let prefers_last = site.node.flag("select_last_index", false);

    let positions = site.call(&[input], move |graph, prog, operands| {
        let mut keys = operands[0].clone();
        if prefers_last {
            keys = keys.reverse(axis)?;
        }
        let positions = if is_largest {
            let best = popnn::max_and_argmax(graph, prog, &keys, axis as isize)?;
            best.indices.expand([axis])?
        } else {
            let params = TopKParams {
                axis: axis as isize,
                ..TopKParams::smallest(1)
            };
            popops::top_k(graph, prog, &keys, &params)?.indices
        };
        Ok(positions.untyped())
    })?;

    let position = cast(_1, DType::I64);
    let position = if prefers_last {
        last - position
    } else {
        position
    };
    let positions = site.map(position, &[positions])?;
    keep_or_drop(site, positions, &[axis])
}

/// Its results are always in order, which also suits a node that does not ask for that.
fn top_k(site: &mut Site<'_>) -> Result<Vec<Value>> {
    let k = size("k", site.int(1)?)?;
    let mut params = if site.node.flag("largest", true) {
        TopKParams::largest(k)
    } else {
        TopKParams::smallest(k)
    };
    params.axis = site.axis_attribute(-1)? as isize;

    let input = site.input(0);
    let best = site.call_many(&[input], move |graph, prog, operands| {
        let best = popops::top_k(graph, prog, &operands[0], &params)?;
        Ok(vec![best.values, best.indices.untyped()])
    })?;
    Ok(vec![best[0], site.cast(best[1], DType::I64)?])
}

fn running_sum(site: &mut Site<'_>) -> Result<Value> {
    let input = site.input(0);
    let params = CumsumParams {
        axis: axis(site.int(1)?, site.rank(input))? as isize,
        exclusive: site.node.flag("exclusive", false),
        reverse: site.node.flag("reverse", false),
        // It is named so that the sums stay wide where their terms are narrowed.
        output_type: Some(site.dtype(input)),
    };
    site.call(&[input], move |graph, prog, operands| {
        popops::cumsum(graph, prog, &operands[0], &params)
    })
}
