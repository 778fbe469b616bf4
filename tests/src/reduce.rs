//! Reductions done the plain way: floats in `f64`, and integers and `bool` in an `i128` that wraps.

use ndarray::ArrayD;
use poplar_sim::{DType, Element, Kind, Scalar, f16};
use popops::ReduceOp;
use rand::prelude::*;

/// A value that keeps a float result of `op` in range, and a logical one in doubt.
pub fn sample<T: Element>(op: ReduceOp, rng: &mut SmallRng) -> T {
    let bits = match T::DTYPE {
        DType::F16 => f16::from_f64(sample_float(op, rng)).to_bits().into(),
        DType::F32 => (sample_float(op, rng) as f32).to_bits().into(),
        DType::F64 => sample_float(op, rng).to_bits(),
        DType::Bool => {
            let is_decided_by_false = matches!(op, ReduceOp::And | ReduceOp::Mul | ReduceOp::Min);
            let is_true = rng.random_ratio(1, 12) != is_decided_by_false;
            // Any byte but zero is true.
            if is_true { rng.random_range(1..256) } else { 0 }
        }
        // Even factors would soon wrap every product to zero.
        _ => rng.random::<u64>() | u64::from(op == ReduceOp::Mul),
    };
    bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()])
}

fn sample_float(op: ReduceOp, rng: &mut SmallRng) -> f64 {
    match (op, rng.random_range(0..400)) {
        (ReduceOp::Min | ReduceOp::Max, 0) => f64::NAN,
        (ReduceOp::LogAdd, 0..40) => f64::NEG_INFINITY,
        (ReduceOp::Mul, _) => rng.random_range(-0.02..0.02f64).exp(),
        _ => rng.random_range(-2.0..2.0),
    }
}

/// The values of an array.
pub fn scalars<T: Element>(array: &ArrayD<T>) -> ArrayD<Scalar> {
    array.map(|element| Scalar::from_bytes(T::DTYPE, bytemuck::bytes_of(element)))
}

/// The results of reducing some distinct axes to the type `output`, in row-major order.
pub fn reduce(array: &ArrayD<Scalar>, op: ReduceOp, axes: &[usize], output: DType) -> Vec<Scalar> {
    let kept = Vec::from_iter((0..array.ndim()).filter(|axis| !axes.contains(axis)));
    let count =
        |axes: &[usize]| -> usize { axes.iter().map(|&axis| array.shape()[axis]).product() };

    let by_result = array.view().permuted_axes([&kept, axes].concat());
    let values: Vec<_> = by_result.iter().copied().collect();
    let terms = count(axes);
    (0..count(&kept))
        .map(|i| fold(op, &values[i * terms..][..terms], output))
        .collect()
}

/// The reduction of some values. An integer is wrapped to `output`, but a float is not rounded.
pub fn fold(op: ReduceOp, values: &[Scalar], output: DType) -> Scalar {
    let mut floats = Vec::new();
    let mut integers = Vec::new();
    for &value in values {
        match value {
            Scalar::Float(x) => floats.push(x),
            Scalar::Integer(x) => integers.push(x),
            Scalar::Bool(x) => integers.push(x.into()),
        }
    }

    let count = 1i128 << (8 * output.size());
    let wrapped_from = |least: i128| {
        let exact = fold_integers(op, &integers, least, least + count - 1);
        Scalar::Integer(least + exact.wrapping_sub(least).rem_euclid(count))
    };
    match output.kind() {
        Kind::Float => Scalar::Float(fold_floats(op, &floats)),
        Kind::Bool => Scalar::Bool(fold_integers(op, &integers, 0, 1) != 0),
        Kind::Unsigned => wrapped_from(0),
        Kind::Signed => wrapped_from(-count / 2),
    }
}

fn fold_integers(op: ReduceOp, values: &[i128], least: i128, greatest: i128) -> i128 {
    let values = values.iter().copied();
    match op {
        ReduceOp::Add => values.fold(0, i128::wrapping_add),
        ReduceOp::Mul => values.fold(1, i128::wrapping_mul),
        ReduceOp::SquareAdd => values
            .map(|x| x.wrapping_mul(x))
            .fold(0, i128::wrapping_add),
        ReduceOp::Min | ReduceOp::And => values.min().unwrap_or(greatest),
        ReduceOp::Max | ReduceOp::Or => values.max().unwrap_or(least),
        ReduceOp::LogAdd => unreachable!("`{op}` takes no integers"),
    }
}

fn fold_floats(op: ReduceOp, values: &[f64]) -> f64 {
    let values = values.iter().copied();
    match op {
        _ if values.clone().any(f64::is_nan) => f64::NAN,
        ReduceOp::Add => values.sum(),
        ReduceOp::Mul => values.product(),
        ReduceOp::SquareAdd => values.map(|x| x * x).sum(),
        ReduceOp::Min => values.fold(f64::INFINITY, f64::min),
        ReduceOp::Max => values.fold(f64::NEG_INFINITY, f64::max),
        ReduceOp::LogAdd => values.map(f64::exp).sum::<f64>().ln(),
        ReduceOp::And | ReduceOp::Or => unreachable!("`{op}` takes no floats"),
    }
}

/// Whether a result of type `output` is `exact` or, for a float, within the rounding of so many
/// terms of it.
pub fn matches(found: Scalar, exact: Scalar, output: DType, terms: usize) -> bool {
    let (Scalar::Float(found), Scalar::Float(exact)) = (found, exact) else {
        return found == exact;
    };
    if !exact.is_finite() {
        return found == exact || (found.is_nan() && exact.is_nan());
    }

    let (of_result, of_term) = match output {
        DType::F16 => (1e-3, 3e-7),
        DType::F32 => (1e-5, 3e-7),
        _ => (1e-13, 1e-15),
    };
    (found - exact).abs() <= exact.abs() * of_result + of_term * (terms + 4) as f64
}
