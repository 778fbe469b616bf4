//! Reductions done the plain way: floats in `f64`, and integers in `i128` that wraps.

use ndarray::{ArrayD, Axis};
use poplar_sim::{Bool, DType, Element, f16};
use popops::ReduceOp;
use rand::prelude::*;

/// An element type, and the wide type in which its reference computes.
pub trait Reducible: Element {
    /// That wide type.
    type Wide: Copy + std::fmt::Debug;

    /// A value that keeps a float result of `op` in range, and a logical one in doubt.
    fn sample(op: ReduceOp, rng: &mut SmallRng) -> Self;
    /// The same value.
    fn widen(self) -> Self::Wide;
    /// The reduction of some values.
    fn reduce(op: ReduceOp, values: &[Self::Wide]) -> Self::Wide;
    /// Whether this is `exact`, or for a float, is within the rounding of `terms` terms of it.
    fn matches(self, exact: Self::Wide, terms: usize) -> bool;
}

macro_rules! integers {
    ($($t:ty),+) => {$(
        impl Reducible for $t {
            type Wide = i128;

            fn sample(op: ReduceOp, rng: &mut SmallRng) -> Self {
                // Even factors would soon wrap every product to zero.
                rng.random::<Self>() | Self::from(op == ReduceOp::Mul)
            }

            fn widen(self) -> i128 {
                self.into()
            }

            fn reduce(op: ReduceOp, values: &[i128]) -> i128 {
                let values = values.iter().copied();
                match op {
                    ReduceOp::Add => values.fold(0, i128::wrapping_add),
                    ReduceOp::Mul => values.fold(1, i128::wrapping_mul),
                    ReduceOp::SquareAdd => values.map(|x| x.wrapping_mul(x)).fold(0, i128::wrapping_add),
                    ReduceOp::Min => values.min().unwrap_or(Self::MAX.into()),
                    ReduceOp::Max => values.max().unwrap_or(Self::MIN.into()),
                    _ => unreachable!("`{op}` takes no integers"),
                }
            }

            fn matches(self, exact: i128, _: usize) -> bool {
                self == exact as Self
            }
        }
    )+};
}

macro_rules! floats {
    ($($t:ty: $round:expr),+) => {$(
        impl Reducible for $t {
            type Wide = f64;

            fn sample(op: ReduceOp, rng: &mut SmallRng) -> Self {
                $round(match (op, rng.random_range(0..400)) {
                    (ReduceOp::Min | ReduceOp::Max, 0) => f32::NAN,
                    (ReduceOp::LogAdd, 0..40) => f32::NEG_INFINITY,
                    (ReduceOp::Mul, _) => rng.random_range(-0.02..0.02f32).exp(),
                    _ => rng.random_range(-2.0..2.0),
                })
            }

            fn widen(self) -> f64 {
                self.into()
            }

            fn reduce(op: ReduceOp, values: &[f64]) -> f64 {
                reduce_floats(op, values)
            }

            fn matches(self, exact: f64, terms: usize) -> bool {
                let last_rounding = if Self::DTYPE == DType::F16 { 1e-3 } else { 1e-5 };
                let slack = exact.abs() * last_rounding + 3e-7 * (terms + 4) as f64;
                let found = f64::from(self);
                match exact.is_finite() {
                    true => (found - exact).abs() <= slack,
                    false => found == exact || (found.is_nan() && exact.is_nan()),
                }
            }
        }
    )+};
}

integers!(i8, u8, i16, u16, i32, u32, i64, u64);
floats!(f16: f16::from_f32, f32: f32::from, f64: f64::from);

fn reduce_floats(op: ReduceOp, values: &[f64]) -> f64 {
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

impl Reducible for Bool {
    type Wide = bool;

    fn sample(op: ReduceOp, rng: &mut SmallRng) -> Self {
        // Any byte but zero is true.
        let is_true = rng.random_ratio(1, 12) == (op == ReduceOp::Or);
        bytemuck::cast(if is_true {
            rng.random_range(1..=u8::MAX)
        } else {
            0
        })
    }

    fn widen(self) -> bool {
        self.get()
    }

    fn reduce(op: ReduceOp, values: &[bool]) -> bool {
        if op == ReduceOp::And {
            !values.contains(&false)
        } else {
            values.contains(&true)
        }
    }

    fn matches(self, exact: bool, _: usize) -> bool {
        self.get() == exact
    }
}

/// The results of reducing some distinct axes, in row-major order.
pub fn reduce<T: Reducible>(array: &ArrayD<T>, op: ReduceOp, axes: &[usize]) -> Vec<T::Wide> {
    let kept: Vec<_> = (0..array.ndim())
        .filter(|axis| !axes.contains(axis))
        .collect();
    let count = |axes: &[usize]| {
        axes.iter()
            .map(|&axis| array.len_of(Axis(axis)))
            .product::<usize>()
    };
    let values: Vec<_> = array
        .view()
        .permuted_axes([&kept, axes].concat())
        .iter()
        .map(|x| x.widen())
        .collect();
    (0..count(&kept))
        .map(|i| T::reduce(op, &values[i * count(axes)..][..count(axes)]))
        .collect()
}
