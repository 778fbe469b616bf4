//! The two vector loops of a reduction. Nothing else is compiled for each operator and SIMD level.

use std::cell::RefCell;

use bytemuck::Pod;
use fearless_simd::Simd;
use half::f16;

use super::operators::Operator;
use crate::math::widen;

/// The places in memory that a loop reads at once. One stream alone leaves much of the bandwidth unused.
pub(super) const STREAMS: usize = 4;
/// The most elements that one fold takes. Each of its lanes then sums at most 16 values in sequence.
pub(super) const LONGEST_RUN: usize = 4096;
/// The lanes of a fold. They are fixed, so that every processor adds in the same order.
const LANES: usize = 16;

/// Joins elements of type `I` into running results of type `A`.
pub(super) trait Loops<I, A> {
    /// The result of no elements.
    fn identity(&self) -> A;

    /// Joins element `i` of each row into `out[i]`. There are at most [`STREAMS`] rows, as long as `out`.
    fn rows(&self, rows: &[&[I]], out: &mut [A]);

    /// Joins the `i`th run of `len` elements into `out[i]`. `len` is from 1 to [`LONGEST_RUN`].
    fn runs(&self, data: &[I], len: usize, out: &mut [A]);
}

/// The loops of one operator at one SIMD level.
pub(super) struct Vectorised<S, T> {
    simd: S,
    identity: T,
    rows: fn(S, &[&[T]], &mut [T]),
    runs: fn(S, &[T], usize, &mut [T]),
}

impl<S: Simd, T: Pod> Vectorised<S, T> {
    pub(super) fn new<O: Operator<T>>(simd: S) -> Self {
        Self { simd, identity: O::IDENTITY, rows: join_rows::<S, T, O>, runs: join_runs::<S, T, O> }
    }
}

impl<S: Simd, T: Pod> Loops<T, T> for Vectorised<S, T> {
    fn identity(&self) -> T {
        self.identity
    }

    fn rows(&self, rows: &[&[T]], out: &mut [T]) {
        (self.rows)(self.simd, rows, out);
    }

    fn runs(&self, data: &[T], len: usize, out: &mut [T]) {
        (self.runs)(self.simd, data, len, out);
    }
}

fn join_rows<S: Simd, T: Pod, O: Operator<T>>(simd: S, rows: &[&[T]], out: &mut [T]) {
    simd.vectorize(
        #[inline(always)]
        || match *rows {
            [a, b, c, d] => join_four::<T, O>([a, b, c, d], out),
            _ => {
                for row in rows {
                    join_one::<T, O>(row, out);
                }
            }
        },
    );
}

fn join_runs<S: Simd, T: Pod, O: Operator<T>>(simd: S, data: &[T], len: usize, out: &mut [T]) {
    simd.vectorize(
        #[inline(always)]
        || {
            for (i, out) in out.iter_mut().enumerate() {
                let (vectors, tail) = data[i * len..][..len].as_chunks();
                let mut result = if vectors.is_empty() { O::IDENTITY } else { fold::<T, O>(vectors) };
                for &x in tail {
                    result = O::join(result, O::lift(x));
                }
                *out = O::join(*out, result);
            }
        },
    );
}

#[inline(always)]
fn join_one<T: Pod, O: Operator<T>>(row: &[T], out: &mut [T]) {
    for (out, &x) in out.iter_mut().zip(row) {
        *out = O::join(*out, O::lift(x));
    }
}

#[inline(always)]
fn join_four<T: Pod, O: Operator<T>>([a, b, c, d]: [&[T]; STREAMS], out: &mut [T]) {
    let (a, b, c, d) = (&a[..out.len()], &b[..out.len()], &c[..out.len()], &d[..out.len()]);
    for i in 0..out.len() {
        let (left, right) = (O::join(O::lift(a[i]), O::lift(b[i])), O::join(O::lift(c[i]), O::lift(d[i])));
        out[i] = O::join(out[i], O::join(left, right));
    }
}

/// Reads the four quarters of a run side by side, then what is left, and then halves the lanes down to one.
#[inline(always)]
fn fold<T: Pod, O: Operator<T>>(vectors: &[[T; LANES]]) -> T {
    const WIDE: usize = 4;
    let mut lanes = [O::IDENTITY; LANES];
    let steps = vectors.len() / (STREAMS * WIDE);
    if steps > 0 {
        let mut wide = [O::IDENTITY; WIDE * LANES];
        let (blocks, _) = vectors.as_flattened().as_chunks::<{ WIDE * LANES }>();
        for i in 0..steps {
            let rows = [&blocks[i][..], &blocks[steps + i], &blocks[2 * steps + i], &blocks[3 * steps + i]];
            join_four::<T, O>(rows, &mut wide);
        }
        for (i, lane) in lanes.iter_mut().enumerate() {
            let (left, right) =
                (O::join(wide[i], wide[LANES + i]), O::join(wide[2 * LANES + i], wide[3 * LANES + i]));
            *lane = O::join(left, right);
        }
    }
    for vector in &vectors[steps * STREAMS * WIDE..] {
        join_one::<T, O>(vector, &mut lanes);
    }
    // Left to see through this, the optimiser narrows the loops above to suit the last halvings.
    let mut lanes = std::hint::black_box(lanes);
    for half in [8, 4, 2, 1] {
        for i in 0..half {
            lanes[i] = O::join(lanes[i], lanes[half + i]);
        }
    }
    lanes[0]
}

/// `float32` loops that read `float16`, a block at a time.
pub(super) struct Widening<'a> {
    loops: &'a dyn Loops<f32, f32>,
    buffer: RefCell<[f32; LONGEST_RUN]>,
}

impl<'a> Widening<'a> {
    pub(super) fn new(loops: &'a dyn Loops<f32, f32>) -> Self {
        Self { loops, buffer: RefCell::new([0.0; LONGEST_RUN]) }
    }
}

impl Loops<f16, f32> for Widening<'_> {
    fn identity(&self) -> f32 {
        self.loops.identity()
    }

    fn rows(&self, rows: &[&[f16]], out: &mut [f32]) {
        const BLOCK: usize = LONGEST_RUN / STREAMS;
        let mut buffer = self.buffer.borrow_mut();
        for (block, out) in out.chunks_mut(BLOCK).enumerate() {
            let mut widened = [&[][..]; STREAMS];
            for ((row, room), widened) in rows.iter().zip(buffer.chunks_mut(BLOCK)).zip(&mut widened) {
                widen(&row[block * BLOCK..][..out.len()], &mut room[..out.len()]);
                *widened = &room[..out.len()];
            }
            self.loops.rows(&widened[..rows.len()], out);
        }
    }

    fn runs(&self, data: &[f16], len: usize, out: &mut [f32]) {
        let (mut buffer, at_once) = (self.buffer.borrow_mut(), LONGEST_RUN / len);
        for (runs, out) in data.chunks(at_once * len).zip(out.chunks_mut(at_once)) {
            let widened = &mut buffer[..runs.len()];
            widen(runs, widened);
            self.loops.runs(widened, len, out);
        }
    }
}
