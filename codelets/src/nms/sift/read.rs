//! Brings scores and classes of any type to the types that the other kernels take.
//!
//! These loops are bound by memory, so they are compiled once and not for each SIMD level.

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;
use poplar_sim::with_dtype;

use crate::math::widen;
use crate::nms::boxes::Span;
use crate::nms::cost::{Pace, WorkCount};
use crate::nms::error::DataError;
use crate::nms::layout::NO_CLASS;
use crate::nms::numbers::Convertible;

/// Copies scores into the type that they are computed in. Returns the position and the value of the
/// first that had to be rounded.
#[inline(never)]
pub(super) fn convert_scores(from: &[u8], dtype: DType, to: &mut [u8]) -> Option<(usize, f64)> {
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
    /// Checks that some classes are whole and in range, and makes them `i32`.
    pub struct ReadClasses {
        /// One for each box.
        from: Input<Dyn>,
        /// Each entry's boxes in this run, or nothing if it always has them all.
        extent: Input<u32>,
        /// The same classes, and zeros past the extent.
        to: Output<i32>,
        /// The type of `from`.
        dtype: Param<DType>,
        /// The boxes.
        span: Param<Span>,
    }
}

impl Codelet for ReadClasses {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let present = v.span.present(v.extent);
        v.to.fill(0);
        for entry in 0..v.span.entries as usize {
            let from = &v.from[v.span.part(entry, present, v.dtype.size())];
            let to = &mut v.to[v.span.part(entry, present, 1)];
            if let Some((number, class)) = convert_classes(from, v.dtype, to) {
                return Err(Fault::from(DataError::Class {
                    entry: v.span.first_entry as usize + entry,
                    index: v.span.first_box as usize + number,
                    class,
                }));
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let at_full_speed =
            WorkCount::scan(n.from).cycles(Pace::of(target, DType::F32, DType::F32));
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
