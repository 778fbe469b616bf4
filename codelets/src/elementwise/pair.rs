//! Does one cheap operation on a pair of operands that are read where they lie.
//!
//! An outer product, a bias or a scale is one instruction for each vector, so gathering a broadcast
//! operand, or choosing the operation as a [chain](super::chain) does, would take longer than the
//! work. Here each operation has a loop for each operand that may repeat along a row.

use std::convert::identity;
use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{
    Level, dispatch, f32x8, f32x16, f64x4, f64x8, u8x32, u8x64, u16x16, u16x32, u32x8, u32x16,
    u64x4, u64x8,
};
use poplar_sim::DType;

use super::broadcast::Window;
use super::memory::Readable;
use super::op::BinaryOp;
use super::step::KernelStep;
use crate::math::extremes::{larger, smaller};
use crate::math::vector::Real;
use crate::stream::{Upcoming, has_line_wide_vectors, prefetch_ahead};

/// The loops take rows of at least this many bytes, which is the narrower of their vectors.
pub(super) const MIN_PAIR_ROW_BYTES: usize = 32;

/// Whether there are loops for an operation. Those of floats take held values.
pub(super) fn takes(op: BinaryOp, dtype: DType) -> bool {
    match op {
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => true,
        BinaryOp::Div | BinaryOp::Max | BinaryOp::Min => dtype.is_float(),
        _ => false,
    }
}

/// Computes the block of a step whose action is [`Pair`](super::step::Action::Pair).
#[inline(never)]
pub(super) fn run(
    level: Level,
    op: BinaryOp,
    step: &KernelStep,
    readable: &Readable<'_>,
    result: &mut [u8],
) {
    let rows = PairRows {
        operands: [0, 1].map(|side| readable.window(step.operands[side])),
        row_len: readable.range.row_len.min(readable.range.len),
        upcoming: readable.upcoming(step.result.size),
    };

    macro_rules! by_op {
        ($Vector:ident, $Line:ident, $finish:expr $(, $Other:ident => $function:expr)*) => {
            by_op!(@all $Vector, $Line, $finish,
                Add => Add::add, Sub => Sub::sub, Mul => Mul::mul $(, $Other => $function)*)
        };
        (@all $Vector:ident, $Line:ident, $finish:expr, $($Op:ident => $function:expr),*) => {
            match op {
                $(BinaryOp::$Op => dispatch!(level, simd => rows.apply_widest(
                    simd,
                    result,
                    #[inline(always)]
                    |a: $Vector<_>, b| $finish($function(a, b)),
                    #[inline(always)]
                    |a: $Line<_>, b| $finish($function(a, b)),
                )),)*
                _ => unreachable!("{op:?} is not paired"),
            }
        };
    }

    // Integers wrap, so the unsigned loops serve both signs.
    match (step.dtype.is_float(), step.result.size) {
        (true, 4) => {
            by_op!(f32x8, f32x16, canonical, Div => Div::div, Max => larger, Min => smaller)
        }
        (true, _) => {
            by_op!(f64x4, f64x8, canonical, Div => Div::div, Max => larger, Min => smaller)
        }
        (false, 1) => by_op!(u8x32, u8x64, identity),
        (false, 2) => by_op!(u16x16, u16x32, identity),
        (false, 4) => by_op!(u32x8, u32x16, identity),
        (false, _) => by_op!(u64x4, u64x8, identity),
    }
}

/// [`float::canonical`](super::float::canonical) for a vector.
#[inline(always)]
pub(super) fn canonical<S: Simd, V: SimdFloat<S, Element: Real>>(x: V) -> V {
    let nan = V::splat(x.token(), Real::from_f64(f64::NAN));
    x.simd_eq(x).select(x, nan)
}

struct PairRows<'a> {
    operands: [(&'a [u8], Window); 2],
    row_len: usize,
    upcoming: Upcoming<'a>,
}

impl PairRows<'_> {
    /// Goes a cache line at a time if one register holds that, and the rows are as long.
    #[inline(always)]
    fn apply_widest<S: Simd, V: SimdBase<S, Element: Pod>, Line: SimdBase<S, Element: Pod>>(
        &self,
        simd: S,
        result: &mut [u8],
        of_vectors: impl Fn(V, V) -> V,
        of_lines: impl Fn(Line, Line) -> Line,
    ) {
        if const { has_line_wide_vectors::<S>() } && self.row_len >= Line::LEN {
            self.apply(simd, result, of_lines);
        } else {
            self.apply(simd, result, of_vectors);
        }
    }

    #[inline(always)]
    fn apply<S: Simd, V: SimdBase<S, Element: Pod>>(
        &self,
        simd: S,
        result: &mut [u8],
        function: impl Fn(V, V) -> V,
    ) {
        // The flags say whether each operand repeats, and whether to prefetch.
        macro_rules! apply_as {
            ($($flag:literal),*) => { self.apply_as::<S, V, $($flag),*>(simd, result, function) };
        }

        // Even a test for something to prefetch would slow a short row.
        let prefetches = !self.upcoming.is_empty();
        match self.operands.map(|(_, window)| window.repeats) {
            [false, false] if prefetches => apply_as!(false, false, true),
            [false, true] if prefetches => apply_as!(false, true, true),
            [true, false] if prefetches => apply_as!(true, false, true),
            [false, false] => apply_as!(false, false, false),
            [false, true] => apply_as!(false, true, false),
            [true, false] => apply_as!(true, false, false),
            [true, true] => apply_as!(true, true, false),
        }
    }

    /// The last vector of a row overlaps the one before it, so there are no odd elements.
    #[inline(always)]
    fn apply_as<
        S: Simd,
        V: SimdBase<S, Element: Pod>,
        const A_REPEATS: bool,
        const B_REPEATS: bool,
        const PREFETCHES: bool,
    >(
        &self,
        simd: S,
        result: &mut [u8],
        function: impl Fn(V, V) -> V,
    ) {
        let [(a, a_window), (b, b_window)] = self.operands;
        let a: &[V::Element] = cast_slice(a);
        let b: &[V::Element] = cast_slice(b);
        let row_len = self.row_len;
        assert!(row_len >= V::LEN);

        let mut upcoming = self.upcoming;
        let rows = cast_slice_mut(result).chunks_exact_mut(row_len);
        for (row, results) in rows.enumerate() {
            prefetch_ahead(cast_slice(results));
            let a = &a[row * a_window.row_stride..][..if A_REPEATS { 1 } else { row_len }];
            let b = &b[row * b_window.row_stride..][..if B_REPEATS { 1 } else { row_len }];

            macro_rules! vector_at {
                ($column:expr) => {{
                    let a = load::<S, V, A_REPEATS>(simd, a, $column);
                    let b = load::<S, V, B_REPEATS>(simd, b, $column);
                    function(a, b).store_slice(&mut results[$column..$column + V::LEN]);
                }};
            }
            let last = row_len - V::LEN;
            let mut column = 0;
            while column < last {
                if PREFETCHES {
                    upcoming.prefetch_line();
                }
                vector_at!(column);
                column += V::LEN;
            }
            vector_at!(last);
        }
    }
}

#[inline(always)]
fn load<S: Simd, V: SimdBase<S>, const REPEATS: bool>(
    simd: S,
    row: &[V::Element],
    column: usize,
) -> V {
    if REPEATS {
        V::splat(simd, row[0])
    } else {
        V::from_slice(simd, &row[column..column + V::LEN])
    }
}
