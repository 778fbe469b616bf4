//! Products in which one operand is a vector, or hardly more.
//!
//! They use each element of the matrix once or twice, so they take as long as reading it does.
//! Packing it would double that, and a panel of one column would leave most lanes idle. These loops
//! read the matrix where it lies.

use bytemuck::{Zeroable, cast_slice};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::micro::{Strip, store};
use crate::stream::{LINE_BYTES, prefetch_at};
use crate::wide::Wide;

/// The rows of the matrix that are read side by side.
const STREAMS: usize = 4;

/// A strip times one column: a dot product for each row, taken in the lanes of a line.
pub(super) fn by_column<T: Wide>(level: Level, strip: Strip<'_, '_, T>, column: &[T]) {
    dispatch!(level, simd => dot_products(simd, strip, column));
}

/// A strip times the matrix whose rows come from `matrix`. Each sum has the terms and the order
/// that it would have from panels. `buffer` has a line for each line of the strip's sums.
pub(super) fn by_rows<'m, T: Wide>(
    level: Level,
    strip: Strip<'_, '_, T>,
    matrix: impl Iterator<Item = &'m [T]>,
    buffer: &mut [T::Line],
) {
    dispatch!(level, simd => add_scaled_rows(simd, strip, matrix, buffer));
}

#[inline(always)]
fn dot_products<T: Wide, S: Simd>(simd: S, strip: Strip<'_, '_, T>, column: &[T]) {
    let (lines, last) = lines_of(column);
    let zero = T::Vector::splat(simd, T::zero());

    // Three rows at a time hide the latency of a multiply-add. The last may be repeated.
    for (rows, sums) in strip.rows.chunks(3).zip(strip.sums.chunks_mut(3)) {
        let [a, b, c] = [0, 1, 2].map(|row| lines_of(rows[row.min(rows.len() - 1)]));
        let whole = [
            &a.0[..lines.len()],
            &b.0[..lines.len()],
            &c.0[..lines.len()],
        ];

        let mut lanes = [zero; 3];
        for (at, line) in lines.iter().enumerate() {
            for row in 0..3 {
                lanes[row] = load::<T, S>(simd, &whole[row][at])
                    .mul_add(load::<T, S>(simd, line), lanes[row]);
            }
        }

        for ((sums, lanes), row_last) in sums.iter_mut().zip(lanes).zip([a.1, b.1, c.1]) {
            let lanes = load::<T, S>(simd, &row_last).mul_add(load::<T, S>(simd, &last), lanes);
            let before = if strip.accumulates {
                sums[0]
            } else {
                T::zero()
            };
            sums[0] = lanes
                .as_slice()
                .iter()
                .fold(before, |sum, &lane| sum + lane);
        }
    }
}

#[inline(always)]
fn add_scaled_rows<'m, T: Wide, S: Simd>(
    simd: S,
    strip: Strip<'_, '_, T>,
    mut matrix: impl Iterator<Item = &'m [T]>,
    buffer: &mut [T::Line],
) {
    let width = strip.sums[0].len().div_ceil(T::LANES);
    let buffer = &mut buffer[..strip.rows.len() * width];
    buffer.fill(Zeroable::zeroed());

    let depth = strip.rows[0].len();
    let mut term = 0;
    while term < depth {
        let mut next = || matrix.next().unwrap_or_default();
        if depth - term >= STREAMS {
            let rows: [_; STREAMS] = std::array::from_fn(|_| next());
            add_terms::<T, S, STREAMS>(simd, strip.rows, term, rows, buffer);
            term += STREAMS;
        } else {
            add_terms::<T, S, 1>(simd, strip.rows, term, [next()], buffer);
            term += 1;
        }
    }

    for (sums, lines) in strip.sums.iter_mut().zip(buffer.chunks(width)) {
        for (to, line) in sums.chunks_mut(T::LANES).zip(lines) {
            store::<T, S>(simd, load::<T, S>(simd, line), to, strip.accumulates);
        }
    }
}

/// Adds some rows of the matrix, from that of `first_term` on, to the sums of each left row.
#[inline(always)]
fn add_terms<T: Wide, S: Simd, const TERMS: usize>(
    simd: S,
    left_rows: &[&[T]],
    first_term: usize,
    matrix_rows: [&[T]; TERMS],
    buffer: &mut [T::Line],
) {
    let count = matrix_rows[0].len() / T::LANES;
    let mut whole: [&[T::Line]; TERMS] = [&[]; TERMS];
    for term in 0..TERMS {
        whole[term] = &cast_slice(&matrix_rows[term][..count * T::LANES])[..count];
    }
    // The next rows are guessed to lie as far on as these do from each other.
    let row_step = (whole[TERMS - 1].as_ptr().addr())
        .wrapping_sub(whole[TERMS.saturating_sub(2)].as_ptr().addr());
    let ahead = row_step.wrapping_mul(TERMS);

    let width = buffer.len() / left_rows.len();
    for (left, sums) in left_rows.iter().zip(buffer.chunks_mut(width)) {
        let mut factors = [T::Vector::splat(simd, T::zero()); TERMS];
        for term in 0..TERMS {
            factors[term] = T::Vector::splat(simd, left[first_term + term]);
        }

        let (sums, last_sums) = sums.split_at_mut(count);
        for at in 0..count {
            let mut sum = load::<T, S>(simd, &sums[at]);
            for term in 0..TERMS {
                prefetch_at(cast_slice(whole[term]), ahead.wrapping_add(at * LINE_BYTES));
                sum = factors[term].mul_add(load::<T, S>(simd, &whole[term][at]), sum);
            }
            sum.store_slice(sums[at].as_mut());
        }

        if let Some(sums) = last_sums.first_mut() {
            for term in 0..TERMS {
                let last = load::<T, S>(simd, &lines_of(matrix_rows[term]).1);
                factors[term]
                    .mul_add(last, load::<T, S>(simd, sums))
                    .store_slice(sums.as_mut());
            }
        }
    }
}

/// The whole lines of a vector, and its other elements padded with zeros.
#[inline(always)]
fn lines_of<T: Wide>(vector: &[T]) -> (&[T::Line], T::Line) {
    let (whole, rest) = vector.split_at(vector.len() - vector.len() % T::LANES);
    let mut last: T::Line = Zeroable::zeroed();
    last.as_mut()[..rest.len()].copy_from_slice(rest);
    (cast_slice(whole), last)
}

#[inline(always)]
fn load<T: Wide, S: Simd>(simd: S, line: &T::Line) -> T::Vector<S> {
    T::Vector::from_slice(simd, line.as_ref())
}
