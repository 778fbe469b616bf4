//! The vector loops of a reduction. Nothing else is compiled for each operator and SIMD level.
//!
//! There are two kinds, for the two ways that the elements of one result can lie:
//!
//! ```text
//! rows   a b c d       runs   a a a a b b b b c c c c
//!        a b c d              └──┬──┘ └──┬──┘ └──┬──┘
//!        ↓ ↓ ↓ ↓                 a       b       c
//!        a b c d
//! ```
//!
//! Rows vectorise as they are. A run must in the end be joined across a vector's lanes, which is
//! slow, so tiny, short and long runs each have a loop that does so as seldom as it can.

use bytemuck::Pod;
use fearless_simd::Simd;

use super::operators::Operator;

/// The rows that a loop reads at once. One stream alone leaves much of the bandwidth unused.
pub(super) const STREAMS: usize = 4;
/// The most elements that one fold takes.
pub(super) const LONGEST_RUN: usize = 4096;
/// The lanes of a fold. They are fixed, so that every processor adds in the same order.
const LANES: usize = 16;
/// The vectors of a fold's leaf, which are joined four at a time: 16 steps in sequence, as in
/// NumPy.
const LEAF: usize = 64;
/// A run of up to this many elements takes no more steps than a leaf, and costs mostly the joining
/// of its lanes.
const SHORT_RUN: usize = 16 * LANES;

/// Joins elements of type `I` into running results of type `A`.
pub(super) trait VectorLoops<I, A> {
    /// The result of no elements.
    fn identity(&self) -> A;

    /// Joins element `i` of each row into `out[i]`. There are at most [`STREAMS`] rows, as long as
    /// `out`.
    fn rows(&self, rows: &[&[I]], out: &mut [A]);

    /// Joins the `len` elements from `i × stride` into `out[i]`. `len` is from 1 to
    /// [`LONGEST_RUN`].
    fn runs(&self, data: &[I], stride: usize, len: usize, out: &mut [A]);
}

/// The loops of one operator at one SIMD level.
pub(super) struct Vectorised<S, T> {
    simd: S,
    identity: T,
    rows: fn(S, &[&[T]], &mut [T]),
    runs: fn(S, &[T], usize, usize, &mut [T]),
}

impl<S: Simd, T: Pod> Vectorised<S, T> {
    pub(super) fn new<O: Operator<T>>(simd: S) -> Self {
        Self {
            simd,
            identity: O::IDENTITY,
            rows: join_rows::<S, T, O>,
            runs: join_runs::<S, T, O>,
        }
    }
}

impl<S: Simd, T: Pod> VectorLoops<T, T> for Vectorised<S, T> {
    fn identity(&self) -> T {
        self.identity
    }

    fn rows(&self, rows: &[&[T]], out: &mut [T]) {
        (self.rows)(self.simd, rows, out);
    }

    fn runs(&self, data: &[T], stride: usize, len: usize, out: &mut [T]) {
        (self.runs)(self.simd, data, stride, len, out);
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

fn join_runs<S: Simd, T: Pod, O: Operator<T>>(
    simd: S,
    data: &[T],
    stride: usize,
    len: usize,
    out: &mut [T],
) {
    match len {
        2 if stride == len => join_tiny_runs::<S, T, O, 2>(simd, data, out),
        3 if stride == len => join_tiny_runs::<S, T, O, 3>(simd, data, out),
        4 if stride == len => join_tiny_runs::<S, T, O, 4>(simd, data, out),
        ..=SHORT_RUN if out.len() >= LANES => {
            join_short_runs::<S, T, O>(simd, data, stride, len, out)
        }
        _ => join_long_runs::<S, T, O>(simd, data, stride, len, out),
    }
}

/// With the length known, each lane takes a run of its own.
#[inline(never)]
fn join_tiny_runs<S: Simd, T: Pod, O: Operator<T>, const LEN: usize>(
    simd: S,
    data: &[T],
    out: &mut [T],
) {
    simd.vectorize(
        #[inline(always)]
        || {
            for (out, run) in out.iter_mut().zip(data.as_chunks::<LEN>().0) {
                let mut result = *out;
                for &x in run {
                    result = O::join(result, O::lift(x));
                }
                *out = result;
            }
        },
    );
}

/// Folds each run to a power of two of lanes, and then joins neighbours across a block of runs, in
/// whole vectors.
fn join_short_runs<S: Simd, T: Pod, O: Operator<T>>(
    simd: S,
    data: &[T],
    stride: usize,
    len: usize,
    out: &mut [T],
) {
    const BLOCK: usize = 1024;
    let whole = len / LANES * LANES;
    let lanes = len.next_power_of_two().min(LANES);

    simd.vectorize(
        #[inline(always)]
        || {
            let mut folded = [O::IDENTITY; BLOCK + 2 * LANES];
            let mut spare = [O::IDENTITY; BLOCK];
            for (block, out) in out.chunks_mut(BLOCK / lanes).enumerate() {
                let data = &data[block * (BLOCK / lanes) * stride..];

                // Each run becomes `lanes` values in `folded`.
                for i in 0..out.len() {
                    let (vectors, rest) = data[i * stride..].split_at(whole);
                    if whole > 0 {
                        let mut sum = [O::IDENTITY; LANES];
                        for vector in vectors.as_chunks::<LANES>().0 {
                            join_one::<T, O>(vector, &mut sum);
                        }
                        spare.as_chunks_mut().0[i] = sum;
                    }
                    lift_remainder::<T, O>(rest, len % LANES, &mut folded[i * lanes..]);
                }
                if whole > 0 {
                    for (lane, &sum) in folded.iter_mut().zip(&spare[..out.len() * LANES]) {
                        *lane = O::join(sum, *lane);
                    }
                }

                // Each pass halves the values of every run, until one is left.
                let mut from = &mut folded[..];
                let mut to = &mut spare[..];
                for halvings in 1..=lanes.ilog2() {
                    let vectors = ((out.len() * lanes) >> halvings).div_ceil(LANES);
                    for (joined, pairs) in to.as_chunks_mut().0[..vectors]
                        .iter_mut()
                        .zip(from.as_chunks().0)
                    {
                        *joined = join_neighbours::<T, O>(pairs);
                    }
                    std::mem::swap(&mut from, &mut to);
                }

                for (out, &result) in out.iter_mut().zip(&*from) {
                    *out = O::join(*out, result);
                }
            }
        },
    );
}

/// Writes the first `len` elements, fewer than a vector, and then a vector of identities. Two whole
/// stores that overlap cost less than one of an uneven length.
#[inline(always)]
fn lift_remainder<T: Pod, O: Operator<T>>(data: &[T], len: usize, lanes: &mut [T]) {
    let lanes = &mut lanes[..2 * LANES];
    let mut vector = match data.first_chunk() {
        Some(&vector) => vector,
        None => padded(data),
    };
    for x in &mut vector {
        *x = O::lift(*x);
    }

    lanes[..LANES].copy_from_slice(&vector);
    lanes[len..][..LANES].fill(O::IDENTITY);
}

/// Out of line, or the optimiser makes the whole vector's load a copy of uneven length too.
#[cold]
#[inline(never)]
fn padded<T: Pod>(data: &[T]) -> [T; LANES] {
    let mut vector = [T::zeroed(); LANES];
    vector[..data.len()].copy_from_slice(data);
    vector
}

#[inline(always)]
fn join_neighbours<T: Pod, O: Operator<T>>(pairs: &[T; 2 * LANES]) -> [T; LANES] {
    let mut joined = [O::IDENTITY; LANES];
    for i in 0..LANES {
        joined[i] = O::join(pairs[2 * i], pairs[2 * i + 1]);
    }
    joined
}

/// Takes two runs at a time, far apart, which the memory serves faster than one or than neighbours.
/// An odd one out is taken as its two halves.
fn join_long_runs<S: Simd, T: Pod, O: Operator<T>>(
    simd: S,
    data: &[T],
    stride: usize,
    len: usize,
    out: &mut [T],
) {
    simd.vectorize(
        #[inline(always)]
        || {
            let pairs = out.len() / 2;
            let run = |i: usize| &data[i * stride..][..len];
            for i in 0..out.len().div_ceil(2) {
                let (at, runs, rest) = if i < pairs {
                    ([i, pairs + i], [run(i), run(pairs + i)], &[][..])
                } else {
                    let (front, back) = run(2 * i).split_at(len / 2);
                    let (back, rest) = back.split_at(len / 2);
                    ([2 * i; 2], [front, back], rest)
                };

                let [first, mut second] = fold_two::<T, O>(runs);
                for &x in rest {
                    second = O::join(second, O::lift(x));
                }

                out[at[0]] = O::join(out[at[0]], first);
                out[at[1]] = O::join(out[at[1]], second);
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
    let a = &a[..out.len()];
    let b = &b[..out.len()];
    let c = &c[..out.len()];
    let d = &d[..out.len()];
    for i in 0..out.len() {
        let left = O::join(O::lift(a[i]), O::lift(b[i]));
        let right = O::join(O::lift(c[i]), O::lift(d[i]));
        out[i] = O::join(out[i], O::join(left, right));
    }
}

/// Folds two runs of one length: their whole vectors lane by lane, and then what is left.
#[inline(always)]
fn fold_two<T: Pod, O: Operator<T>>([a, b]: [&[T]; 2]) -> [T; 2] {
    let (a, a_tail) = a.as_chunks::<LANES>();
    let (b, b_tail) = b.as_chunks::<LANES>();

    let mut results = [O::IDENTITY; 2];
    if !a.is_empty() {
        let mut lanes = [[O::IDENTITY; LANES]; 2];
        for (a, b) in a.chunks(LEAF).zip(b.chunks(LEAF)) {
            let (a, a_rest) = a.as_chunks::<4>();
            let (b, b_rest) = b.as_chunks::<4>();

            let mut leaves = [[O::IDENTITY; LANES]; 2];
            for (a, b) in a.iter().zip(b) {
                join_four::<T, O>([&a[0], &a[1], &a[2], &a[3]], &mut leaves[0]);
                join_four::<T, O>([&b[0], &b[1], &b[2], &b[3]], &mut leaves[1]);
            }
            for (a, b) in a_rest.iter().zip(b_rest) {
                join_one::<T, O>(a, &mut leaves[0]);
                join_one::<T, O>(b, &mut leaves[1]);
            }

            for (lane, &leaf) in lanes
                .as_flattened_mut()
                .iter_mut()
                .zip(leaves.as_flattened())
            {
                *lane = O::join(*lane, leaf);
            }
        }

        // Left to see through this, the optimiser narrows the loops above to suit the last
        // halvings.
        for (lanes, result) in std::hint::black_box(&mut lanes)
            .iter_mut()
            .zip(&mut results)
        {
            for half in [8, 4, 2, 1] {
                for i in 0..half {
                    lanes[i] = O::join(lanes[i], lanes[half + i]);
                }
            }
            *result = lanes[0];
        }
    }

    for (&a, &b) in a_tail.iter().zip(b_tail) {
        results = [
            O::join(results[0], O::lift(a)),
            O::join(results[1], O::lift(b)),
        ];
    }
    results
}
