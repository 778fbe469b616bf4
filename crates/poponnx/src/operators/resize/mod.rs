//! `Resize`, one axis at a time.
//!
//! Each entry of a resized axis is a weighted sum of a few entries of the old one. Which those are,
//! and their weights, depend on sizes alone, and `sampling` plans them. The data then goes through
//! a gather and a sum. Enlarging by a whole factor to the nearest entry is only a view.

mod sampling;

use poplar_sim::limits::MAX_ELEMENTS;
use poplar_sim::{Bool, DType, Result};
use popops::ReduceOp;
use popops::expr::{_1, _2, _3, nearby_int, select};

use self::sampling::{AxisChange, Sampling};
use super::Operator;
use super::Rule::{Float, Int, Ints, OneOf};
use super::indexing::take;
use super::reductions::reduce;
use super::site::{Site, axes, sizes};
use crate::constant::Constant;
use crate::error::ensure;
use crate::trace::Value;

pub(super) const OPERATORS: &[Operator] = &[Operator::new("Resize", 1..=4, resize)
    .attributes(&[
        ("antialias", Int),
        ("axes", Ints),
        (
            "coordinate_transformation_mode",
            OneOf(sampling::TRANSFORMATIONS),
        ),
        ("cubic_coeff_a", Float),
        ("exclude_outside", Int),
        ("extrapolation_value", Float),
        (
            "keep_aspect_ratio_policy",
            OneOf(&["stretch", "not_larger", "not_smaller"]),
        ),
        ("mode", OneOf(&["nearest", "linear", "cubic"])),
        (
            "nearest_mode",
            OneOf(&["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        ),
    ])
    .settings(&[1, 2, 3])];

fn resize(site: &mut Site<'_>) -> Result<Value> {
    let input = site.input(0);
    let dtype = site.dtype(input);
    let interpolates_integers =
        !dtype.is_float() && site.node.text("mode").is_some_and(|mode| mode != "nearest");

    let mut result = input;
    if interpolates_integers {
        result = site.cast(
            input,
            if dtype.size() <= 2 {
                DType::F32
            } else {
                DType::F64
            },
        )?;
    }

    let mut outside = Vec::new();
    for (axis, change) in changes(site)? {
        let sampling = Sampling::new(site.node, &change)?;
        result = resample(site, result, axis, &sampling)?;
        if sampling.is_outside.contains(&true) {
            outside.push((axis, sampling.is_outside));
        }
    }

    let rank = site.rank(input);
    let filler = Constant::scalar(site.node.float("extrapolation_value", 0.0));
    let filler = site.constant(filler);
    let filler_type = site.dtype(result);
    let filler = site.cast(filler, filler_type)?;
    for (axis, is_outside) in outside {
        let flags: Vec<_> = is_outside.into_iter().map(Bool::from).collect();
        let flags = site.constant(Constant::list(&flags));
        let flags = site.along(flags, axis, rank)?;
        result = site.map(select(_1, _2, _3), &[filler, result, flags])?;
    }

    if interpolates_integers {
        result = site.map(nearby_int(_1), &[result])?;
    }
    site.cast(result, dtype)
}

/// What becomes of each axis that the node names.
fn changes(site: &mut Site<'_>) -> Result<Vec<(usize, AxisChange)>> {
    let shape = site.shape(site.input(0));
    let named = match site.node.ints("axes") {
        Some(numbers) => axes(numbers, shape.len())?,
        None => (0..shape.len()).collect(),
    };
    let count = named.len();
    let old_lens: Vec<_> = named.iter().map(|&axis| shape[axis] as f64).collect();

    let scales = site.floats(2)?;
    let lens = sizes("a size", &site.ints(3)?)?;
    ensure!(
        (scales.len(), lens.len()) == (count, 0) || (scales.len(), lens.len()) == (0, count),
        "it needs either scales or sizes, one for each of {count} axes"
    );
    let crops = site.node.text("coordinate_transformation_mode") == Some("tf_crop_and_resize");
    let region = if crops { site.floats(1)? } else { Vec::new() };
    ensure!(
        region.is_empty() || region.len() == 2 * count,
        "its region has {} bounds for {count} axes",
        region.len()
    );

    let ratios = lens
        .iter()
        .zip(&old_lens)
        .map(|(&len, old_len)| len as f64 / old_len);
    let common_scale = match site.node.text("keep_aspect_ratio_policy") {
        Some("not_larger") => ratios.reduce(f64::min),
        Some("not_smaller") => ratios.reduce(f64::max),
        _ => None,
    };

    let mut changes = Vec::new();
    for (i, axis) in named.into_iter().enumerate() {
        let (scale, len) = match (scales.get(i), common_scale) {
            // The product is a float32's, as in ONNX's shape inference: 10 × 0.7 is then 7.
            (Some(&scale), _) => (scale, f64::from(old_lens[i] as f32 * scale as f32).floor()),
            (None, Some(scale)) => (scale, (old_lens[i] * scale).round()),
            (None, None) => (lens[i] as f64 / old_lens[i], lens[i] as f64),
        };
        if region.is_empty() && len == old_lens[i] && (scale == 1.0 || len == 0.0) {
            continue;
        }
        ensure!(
            shape[axis] > 0 && (0.0..=MAX_ELEMENTS as f64).contains(&len),
            "axis {axis} of shape {shape:?} cannot be scaled by {scale}"
        );

        let change = AxisChange {
            old_len: shape[axis],
            len: len as usize,
            scale,
            region: region
                .get(i)
                .map_or(0.0..1.0, |&start| start..region[count + i]),
        };
        changes.push((axis, change));
    }
    Ok(changes)
}

/// Cubic sampling has four taps. Antialiasing may have thousands, which a reduction adds up.
const MOST_TAPS_IN_ONE_MAP: usize = 8;

fn resample(site: &mut Site<'_>, input: Value, axis: usize, sampling: &Sampling) -> Result<Value> {
    let old_len = site[input].shape[axis];
    let len = sampling.is_outside.len();
    if sampling.weights.is_empty() {
        let factor = len / old_len;
        let repeats = (0..old_len as i64).flat_map(|entry| std::iter::repeat_n(entry, factor));
        if factor > 0 && repeats.eq(sampling.sources.iter().copied()) {
            return site.view(input, move |tensor| tensor.upsample(factor, axis));
        }
        let sources = site.constant(Constant::list(&sampling.sources));
        return take(site, input, sources, axis);
    }

    let dtype = site.dtype(input);
    let rank = site.rank(input);
    let count = sampling.sources.len() / len;
    let sources = site.constant(Constant::new(&[count, len], &sampling.sources));
    let taps = take(site, input, sources, axis)?;

    if count > MOST_TAPS_IN_ONE_MAP {
        let mut shape = vec![1; rank + 1 - axis];
        shape[..2].copy_from_slice(&[count, len]);
        let weights = site.constant(Constant::new(&shape, &sampling.weights));
        let weights = site.cast(weights, dtype)?;
        let terms = site.map(_1 * _2, &[taps, weights])?;
        let sum = reduce(site, terms, ReduceOp::Add, &[axis])?;
        return site.view(sum, move |sum| sum.index_axis(axis, 0));
    }

    let mut sum = None;
    for (tap, weights) in sampling.weights.chunks(len).enumerate() {
        let entries = site.view(taps, move |taps| taps.index_axis(axis, tap))?;
        let weights = site.constant(Constant::list(weights));
        let weights = site.cast(weights, dtype)?;
        let weights = site.along(weights, axis, rank)?;
        sum = Some(match sum {
            Some(sum) => site.map(_1 + _2 * _3, &[sum, entries, weights])?,
            None => site.map(_1 * _2, &[entries, weights])?,
        });
    }
    Ok(sum.expect("there are weights"))
}
