//! Brings scores and classes of any type to the types that the other kernels take.
//!
//! These loops are bound by memory, so they are compiled once and not for each SIMD level.

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;
use poplar_sim::with_dtype;

use super::boxes::present;
use super::cost::{Pace, WorkCount};
use super::error::DataError;
use super::numbers::Convertible;
use super::real::computed_in;
use super::rules::NO_CLASS;
use crate::math::widen;

codelet! {
    /// Copies a run of scores, into the type that they are [computed in](computed_in).
    pub struct ReadScores {
        /// `scores_per_box` for each box.
        from: Input<Dyn>,
        /// The entry's boxes in this run, or nothing if it always has them all.
        extent: Input<u32>,
        /// The same scores, and zeros past the extent.
        to: Output<Dyn>,
        /// The type of `from`.
        dtype: Param<DType>,
        /// The classes of multi-class NMS, and otherwise 1.
        scores_per_box: Param<u32>,
        /// The batch entry, for errors.
        entry: Param<u32>,
        /// The number of the first box within the entry.
        first_box: Param<u32>,
    }
}

impl Codelet for ReadScores {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let per_box = v.scores_per_box.max(1) as usize;
        let room = v.from.len() / v.dtype.size() / per_box;
        let len = present(room, v.first_box, v.extent) * per_box;
        let (to, unused) = v.to.split_at_mut(len * computed_in(v.dtype).size());
        unused.fill(0);

        let inexact = convert_scores(&v.from[..len * v.dtype.size()], v.dtype, to);
        inexact.map_or(Ok(()), |(at, score)| {
            Err(Fault::from(DataError::InexactScore {
                entry: v.entry as usize,
                index: v.first_box as usize + at / per_box,
                score,
            }))
        })
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        WorkCount::read(n.from).cycles(Pace::of(target, n.dtype, n.dtype))
    }
}

/// Returns the position and the value of the first score that had to be rounded.
fn convert_scores(from: &[u8], dtype: DType, to: &mut [u8]) -> Option<(usize, f64)> {
    match dtype {
        DType::F32 | DType::F64 => to.copy_from_slice(from),
        DType::F16 => widen(cast_slice(from), cast_slice_mut(to)),
        _ => return with_dtype!(dtype, T => to_doubles::<T>(cast_slice(from), cast_slice_mut(to))),
    }
    None
}

fn to_doubles<T: Convertible>(from: &[T], to: &mut [f64]) -> Option<(usize, f64)> {
    for (to, from) in to.iter_mut().zip(from) {
        *to = from.to_f64();
    }
    if size_of::<T>() < size_of::<f64>() {
        return None;
    }
    let rounded = |(&from, &to): (&T, &f64)| T::from_f64(to) != from;
    let at = from.iter().zip(&*to).position(rounded)?;
    Some((at, to[at]))
}

codelet! {
    /// Checks that a run of classes are whole and in range, and makes them `i32`.
    pub struct ReadClasses {
        /// One for each box.
        from: Input<Dyn>,
        /// The entry's boxes in this run, or nothing if it always has them all.
        extent: Input<u32>,
        /// The same classes, and zeros past the extent.
        to: Output<i32>,
        /// The type of `from`.
        dtype: Param<DType>,
        /// The batch entry, for errors.
        entry: Param<u32>,
        /// The number of the first box within the entry.
        first_box: Param<u32>,
    }
}

impl Codelet for ReadClasses {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let len = present(v.from.len() / v.dtype.size(), v.first_box, v.extent);
        let (to, unused) = v.to.split_at_mut(len);
        unused.fill(0);

        let bad = convert_classes(&v.from[..len * v.dtype.size()], v.dtype, to);
        bad.map_or(Ok(()), |(row, class)| {
            Err(Fault::from(DataError::Class {
                entry: v.entry as usize,
                index: v.first_box as usize + row,
                class,
            }))
        })
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let at_full_speed =
            WorkCount::read(n.from).cycles(Pace::of(target, DType::F32, DType::F32));
        at_full_speed * target.slowdown(n.dtype)
    }
}

/// Returns the row and the value of the first that is no class.
fn convert_classes(from: &[u8], dtype: DType, to: &mut [i32]) -> Option<(usize, f64)> {
    with_dtype!(dtype, T => to_classes::<T>(cast_slice(from), to))
}

fn to_classes<T: Convertible>(from: &[T], to: &mut [i32]) -> Option<(usize, f64)> {
    for (row, (to, from)) in to.iter_mut().zip(from).enumerate() {
        // The cast saturates, drops a fraction and makes NaN zero, so none of those comes back.
        let class = from.to_f64();
        *to = class as i32;
        if f64::from(*to) != class || *to == NO_CLASS {
            return Some((row, class));
        }
    }
    None
}
