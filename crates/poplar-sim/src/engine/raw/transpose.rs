//! Executes a move of single elements in two loops, which is most often a transposition.
//!
//! It goes in bands of the inner loop, so that both sides use whole cache lines. Where it can, it
//! takes a square at a time: a vector for each row of the source, zipped into one for each column.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*, u8x16, u16x8, u32x4, u64x2};

use crate::executable::{FROM, TO};
use crate::strided::Dim;

/// The width of a band: a cache line, or this many elements if that is more.
const BAND: usize = 16;
const LINE_BYTES: usize = 64;
/// The width of a band across only a few rows, which is wide so that its loop is seldom started.
const LONG_BAND: usize = 256;
/// The side of a square. Wider vectors zip across their halves, which costs what they would save.
const SQUARE_BYTES: usize = 16;

/// # Safety
/// Every element that the loops reach lies within the arrays that start at `to` and `from`, and
/// nothing else touches those they write or writes those they read. `E` is an element's bytes.
pub(super) unsafe fn run<E: Copy>(to: *mut E, from: *const E, outer: &Dim<2>, inner: &Dim<2>) {
    let is_transposition = outer.stride[FROM] == 1 && inner.stride[TO] == 1;
    let has_squares = outer.size.min(inner.size) * size_of::<E>() >= SQUARE_BYTES;

    // SAFETY: passed on from the caller, with the conditions of `squares` checked above.
    unsafe {
        if is_transposition && has_squares {
            dispatch!(Level::new(), simd => match size_of::<E>() {
                1 => squares::<_, u8x16<_>, E, 16>(simd, to, from, outer, inner),
                2 => squares::<_, u16x8<_>, E, 8>(simd, to, from, outer, inner),
                4 => squares::<_, u32x4<_>, E, 4>(simd, to, from, outer, inner),
                _ => squares::<_, u64x2<_>, E, 2>(simd, to, from, outer, inner),
            });
        } else if outer.size < BAND {
            elements(to, from, outer, inner, LONG_BAND);
        } else if inner.size < BAND {
            elements(to, from, inner, outer, LONG_BAND);
        } else {
            elements(to, from, outer, inner, BAND);
        }
    }
}

/// # Safety
/// As [`run`].
#[inline(never)]
unsafe fn elements<E: Copy>(
    to: *mut E,
    from: *const E,
    outer: &Dim<2>,
    inner: &Dim<2>,
    band: usize,
) {
    let [to_step, from_step] = [inner.stride[TO], inner.stride[FROM]];
    for first in (0..inner.size).step_by(band) {
        let width = band.min(inner.size - first);
        for i in 0..outer.size as isize {
            let start = |side: usize| i * outer.stride[side] + first as isize * inner.stride[side];
            let mut to = to.wrapping_offset(start(TO));
            let mut from = from.wrapping_offset(start(FROM));
            for _ in 0..width {
                // SAFETY: both are elements of the move.
                unsafe { *to = *from };
                to = to.wrapping_offset(to_step);
                from = from.wrapping_offset(from_step);
            }
        }
    }
}

/// # Safety
/// As [`run`]. A `V` holds `N` elements, and each loop has at least that many turns. The outer is
/// contiguous in the source, and the inner in the destination.
#[inline(always)]
unsafe fn squares<S: Simd, V: SimdBase<S, ByteVector = u8x16<S>>, E, const N: usize>(
    simd: S,
    to: *mut E,
    from: *const E,
    outer: &Dim<2>,
    inner: &Dim<2>,
) {
    let (outer, inner) = (*outer, *inner);
    // The last square of a loop steps back to be whole, and so copies some elements again.
    let starts = |turns: Range<usize>, size: usize| {
        turns.step_by(N).map(move |at| at.min(size - N) as isize)
    };
    let band = BAND.max(LINE_BYTES / size_of::<E>());

    for first in (0..inner.size).step_by(band) {
        for i in starts(0..outer.size, outer.size) {
            for j in starts(first..inner.size.min(first + band), inner.size) {
                let mut square = [V::from_bytes(u8x16::splat(simd, 0)); N];
                for (row, vector) in (j..).zip(&mut square) {
                    let source = from.wrapping_offset(row * inner.stride[FROM] + i);
                    // SAFETY: these are turns `i..i + N` of the outer loop, in one of the inner.
                    let bytes = unsafe { *source.cast::<[u8; SQUARE_BYTES]>() };
                    *vector = V::from_bytes(bytes.simd_into(simd));
                }

                for _ in 0..N.ilog2() {
                    let old = square;
                    for k in 0..N / 2 {
                        (square[2 * k], square[2 * k + 1]) = old[k].interleave(old[k + N / 2]);
                    }
                }

                for (row, vector) in (i..).zip(&square) {
                    let destination = to.wrapping_offset(row * outer.stride[TO] + j);
                    // SAFETY: these are turns `j..j + N` of the inner loop, in one of the outer.
                    unsafe { *destination.cast::<[u8; SQUARE_BYTES]>() = *vector.to_bytes() };
                }
            }
        }
    }
}
