//! Pooling, over a sliding window or over all the spatial axes.

use poplar_sim::{DType, Result, Tensor};
use popnn::{PoolParams, Pooling};
use popops::expr::{_1, _2, _3, eq, gteq, is_nan, select};
use popops::{PadMode, PadParams, ReduceOp};

use super::Operator;
use super::Rule::{Int, Ints, Window};
use super::reductions::{mean, reduce};
use super::site::Site;
use super::window::{self, AUTO_PAD};
use crate::error::ensure;
use crate::trace::Value;

const MOST_SPATIAL_AXES: usize = 3;

pub(super) const OPERATORS: &[Operator] = &[
    Operator::with_outputs("MaxPool", 1..=1, 2, max_pool).attributes(&[
        AUTO_PAD,
        ("ceil_mode", Int),
        ("dilations", Ints),
        ("kernel_shape", Window(MOST_SPATIAL_AXES)),
        ("pads", Ints),
        ("storage_order", Int),
        ("strides", Ints),
    ]),
    Operator::new("AveragePool", 1..=1, average_pool).attributes(&[
        AUTO_PAD,
        ("ceil_mode", Int),
        ("count_include_pad", Int),
        ("dilations", Ints),
        ("kernel_shape", Window(MOST_SPATIAL_AXES)),
        ("pads", Ints),
        ("strides", Ints),
    ]),
    Operator::new("GlobalAveragePool", 1..=1, |site| {
        mean(site, site.input(0), &spatial_axes(site)?)
    }),
    Operator::new("GlobalMaxPool", 1..=1, |site| {
        reduce(site, site.input(0), ReduceOp::Max, &spatial_axes(site)?)
    }),
];

fn spatial_axes(site: &Site<'_>) -> Result<Vec<usize>> {
    Ok((2..site.shape_with_channels()?.len()).collect())
}

fn params(site: &Site<'_>, pooling: Pooling) -> Result<PoolParams> {
    let lens = &site.shape_with_channels()?[2..];
    ensure!(
        site.node.ints("kernel_shape").is_some(),
        "it has no `kernel_shape`"
    );
    let taps = window::per_axis(site.node, "kernel_shape", lens.len(), 1)?;
    Ok(PoolParams {
        pooling,
        slides: window::slides(site.node, lens, &taps)?,
        window: taps,
        rounds_up: site.node.flag("ceil_mode", false),
    })
}

fn pool(site: &mut Site<'_>, input: Value, params: PoolParams) -> Result<Value> {
    site.call(&[input], move |graph, prog, operands| {
        popnn::pool(graph, prog, &operands[0], &params)
    })
}

fn average_pool(site: &mut Site<'_>) -> Result<Value> {
    let pooling = if site.node.flag("count_include_pad", false) {
        Pooling::AverageWithPadding
    } else {
        Pooling::Average
    };
    pool(site, site.input(0), params(site, pooling)?)
}

fn max_pool(site: &mut Site<'_>) -> Result<Vec<Value>> {
    let input = site.input(0);
    let dtype = site.dtype(input);
    let params = params(site, Pooling::Max)?;

    // The only integers that it takes are bytes, which a float holds exactly.
    let floats = match dtype {
        DType::I8 | DType::U8 => site.cast(input, DType::F32)?,
        _ => input,
    };
    let maxima = pool(site, floats, params.clone())?;

    let mut results = vec![site.cast(maxima, dtype)?];
    if site.node.outputs.len() > 1 {
        results.push(positions_of_maxima(site, floats, maxima, &params)?);
    }
    Ok(results)
}

/// For each window, the position in the whole input of its first maximum. Every window's elements
/// and their positions are laid side by side as views, and the first that matches is picked.
fn positions_of_maxima(
    site: &mut Site<'_>,
    input: Value,
    maxima: Value,
    params: &PoolParams,
) -> Result<Value> {
    let shape = site.shape(input);
    let pooled_shape = site.shape(maxima);
    let rank = shape.len();
    let len = site[input].len();
    let positions = site.iota(DType::I64, len)?;
    let positions = site.reshape(positions, &shape)?;

    let elements = windows(site, input, &pooled_shape, params)?;
    let positions = windows(site, positions, &pooled_shape, params)?;
    let is_maximum = (eq(_1, _2) | is_nan(_1)) & gteq(_3, 0);
    let candidates = site.map(
        select(_3, len as i64, is_maximum),
        &[elements, maxima, positions],
    )?;
    let first = reduce(
        site,
        candidates,
        ReduceOp::Min,
        &Vec::from_iter(0..rank - 2),
    )?;
    let first = site.reshape(first, &pooled_shape)?;
    if !site.node.flag("storage_order", false) {
        return Ok(first);
    }

    // The spatial axes are numbered in column-major order instead.
    let mut renumbered = _1 - _1 % (shape[2..].iter().product::<usize>() as i64);
    for axis in 2..rank {
        let row_stride = shape[axis + 1..].iter().product::<usize>() as i64;
        let column_stride = shape[2..axis].iter().product::<usize>() as i64;
        renumbered = renumbered + _1 / row_stride % (shape[axis] as i64) * column_stride;
    }
    site.map(renumbered, &[first])
}

/// A view with an axis for each of the window's, and then the pooled shape. Padding is −1.
fn windows(
    site: &mut Site<'_>,
    value: Value,
    pooled_shape: &[usize],
    params: &PoolParams,
) -> Result<Value> {
    let lens = site.shape(value).split_off(2);
    let mut amounts = vec![[0, 0]; 2];
    for (axis, slide) in params.slides.iter().enumerate() {
        let covered = window::extent(slide, pooled_shape[2 + axis], params.window[axis]);
        let before = slide.padding[0];
        let after = covered.saturating_sub(before + lens[axis]);
        amounts.push([before as isize, after as isize]);
    }
    let padding = PadParams {
        amounts,
        mode: PadMode::Constant((-1).into()),
    };

    let pooled_shape = pooled_shape.to_vec();
    let params = params.clone();
    site.call(&[value], move |graph, _, operands| {
        let padded: Tensor = popops::pad(graph, &operands[0], &padding)?;
        let stride_of = |axis: usize| padded.shape()[axis + 1..].iter().product::<usize>();

        let mut taps = Vec::new();
        let mut places = vec![
            (pooled_shape[0], stride_of(0)),
            (pooled_shape[1], stride_of(1)),
        ];
        for (axis, slide) in params.slides.iter().enumerate() {
            let stride = stride_of(2 + axis);
            taps.push((params.window[axis], stride.saturating_mul(slide.dilation)));
            places.push((pooled_shape[2 + axis], stride.saturating_mul(slide.stride)));
        }
        let loops = taps.into_iter().chain(places);
        padded.strided(
            0,
            Vec::from_iter(loops.map(|(size, stride)| (size, stride as isize))),
        )
    })
}
