//! `log-add` at one exponential for each element, from the loops for maxima and for sums.
//!
//! The elements of a result are read twice while they are in the cache. The first pass finds their
//! greatest, the *peak*. The second adds up e^(x − peak), which cannot overflow. The terms that
//! equal 1 are counted apart from the rest, which would be lost beside them if they were tiny:
//!
//! ```text
//! ln Σ eˣ  =  peak + ln(1 + (rest + (ones − 1)))
//! ```

use std::cell::RefCell;

use fearless_simd::{Level, dispatch};
use num_traits::Float;
use poplar_sim::Element;

use super::loops::{Earlier, Elements, LARGEST_ENTRY, LEAST_LONGEST_RUN, Loops, RowSteps, STREAMS};
use super::op::ReduceOp;
use super::vectorised::Vectorised;
use crate::math::vector::{EXP, LN_1P, VectorFunction};

/// The results that are worked on at a time.
const RESULTS: usize = LEAST_LONGEST_RUN;
/// The elements that are. There is room for a run, or a row of results, in each stream.
const TERMS: usize = STREAMS * RESULTS;

/// A float type that has vectorised functions.
pub(super) trait Exponential: Element + Float {
    fn apply(function: &VectorFunction, level: Level, operands: &[Self], results: &mut [Self]);
}

impl Exponential for f32 {
    fn apply(function: &VectorFunction, level: Level, operands: &[f32], results: &mut [f32]) {
        function.of_f32(level, [operands, &[]], results);
    }
}

impl Exponential for f64 {
    fn apply(function: &VectorFunction, level: Level, operands: &[f64], results: &mut [f64]) {
        function.of_f64(level, [operands, &[]], results);
    }
}

/// The loops of `log-add`. A row may have at most [`LARGEST_ENTRY`] results.
pub(super) struct LogAdd<'a, F> {
    level: Level,
    max: Vectorised,
    add: Vectorised,
    terms: RefCell<Terms<'a, F>>,
    sums: RefCell<Sums<'a, F>>,
    peaks: RefCell<&'a mut [F]>,
}

/// A block of elements on its way to being summed.
struct Terms<'a, F> {
    /// First each element less its peak, and then 1 where its term is 1 and otherwise 0.
    gaps_then_ones: &'a mut [F],
    /// The other terms.
    rest: &'a mut [F],
}

/// The sums of both kinds of term.
struct Sums<'a, F> {
    ones: &'a mut [F],
    rest: &'a mut [F],
}

/// Calls `work` with the loops for groups that have at most so many elements, or results.
///
/// Clearing full buffers would take longer than all the work of an IPU's small vertex.
pub(super) fn with_log_add<F: Exponential, R>(
    level: Level,
    elements: usize,
    work: impl FnOnce(&LogAdd<'_, F>) -> R,
) -> R {
    const FEW: usize = 256;
    if elements <= FEW {
        with_buffers::<F, R, FEW, FEW>(level, work)
    } else {
        with_buffers::<F, R, TERMS, LARGEST_ENTRY>(level, work)
    }
}

/// Out of line, so that nothing else pays for the buffers on the stack.
#[inline(never)]
fn with_buffers<F: Exponential, R, const BLOCK: usize, const ROW: usize>(
    level: Level,
    work: impl FnOnce(&LogAdd<'_, F>) -> R,
) -> R {
    work(&LogAdd {
        level,
        max: Vectorised::of(level, ReduceOp::Max, F::DTYPE),
        add: Vectorised::of(level, ReduceOp::Add, F::DTYPE),
        terms: RefCell::new(Terms {
            gaps_then_ones: &mut [F::zero(); BLOCK],
            rest: &mut [F::zero(); BLOCK],
        }),
        sums: RefCell::new(Sums {
            ones: &mut [F::zero(); ROW],
            rest: &mut [F::zero(); ROW],
        }),
        peaks: RefCell::new(&mut [F::zero(); ROW]),
    })
}

impl<F: Exponential> LogAdd<'_, F> {
    /// Has `write_gaps` fill a block of `len`, and `sum` add up each kind of its terms.
    fn sum_terms(
        &self,
        len: usize,
        write_gaps: impl FnOnce(&mut [F]),
        sum: impl Fn(Elements<'_>, &mut [F]),
    ) {
        let terms = &mut *self.terms.borrow_mut();
        let gaps = &mut terms.gaps_then_ones[..len];
        let rest = &mut terms.rest[..len];
        write_gaps(gaps);
        F::apply(&EXP, self.level, gaps, rest);
        separate_ones(self.level, rest, gaps);

        let sums = &mut *self.sums.borrow_mut();
        sum(Elements::of(terms.gaps_then_ones), sums.ones);
        sum(Elements::of(terms.rest), sums.rest);
    }

    /// Turns peaks into results, by their sums.
    fn finish(&self, peaks: &mut [F]) {
        let sums = &mut *self.sums.borrow_mut();
        let excess = &mut sums.rest[..peaks.len()];
        for (excess, &ones) in excess.iter_mut().zip(&*sums.ones) {
            *excess = *excess + (ones - F::one());
        }

        let logarithms = &mut sums.ones[..peaks.len()];
        F::apply(&LN_1P, self.level, excess, logarithms);
        self.add.join(logarithms, peaks);
    }

    /// Adds the terms of one row from each stream to the sums, from column `first` on.
    fn sum_rows(&self, streams: &[&[F]], first: usize, peaks: &[F], earlier: Earlier) {
        let width = peaks.len();
        let write_gaps = |gaps: &mut [F]| {
            for (stream, gaps) in streams.iter().zip(gaps.chunks_mut(width)) {
                gaps_of_entries(self.level, &stream[first..], 1, peaks, width, gaps);
            }
        };
        self.sum_terms(streams.len() * width, write_gaps, |terms, sums| {
            let rows: [_; STREAMS] =
                std::array::from_fn(|row| terms.skip(row.min(streams.len()) * width));
            let step = RowSteps::one(&rows[..streams.len()]);
            self.add.rows(step, earlier, &mut sums[first..][..width]);
        });
    }
}

impl<F: Exponential> Loops<F> for LogAdd<'_, F> {
    fn identity(&self) -> F {
        F::neg_infinity()
    }

    fn longest_run(&self) -> usize {
        TERMS / STREAMS
    }

    fn rows(&self, rows: RowSteps<'_>, earlier: Earlier, out: &mut [F]) {
        let peaks = &mut self.peaks.borrow_mut()[..out.len()];
        peaks.copy_from_slice(out);
        self.max.rows(rows.clone(), earlier, peaks);

        for (block, peaks) in peaks.chunks(RESULTS).enumerate() {
            let first = block * RESULTS;
            let mut earlier_sums = earlier;
            if earlier == Earlier::Joined {
                self.sum_rows(&[out], first, peaks, Earlier::Dropped);
            }
            for step in rows.steps.clone() {
                let mut streams = [&[][..]; STREAMS];
                for (stream, elements) in streams.iter_mut().zip(rows.streams) {
                    *stream = elements.skip(step * rows.stride).cast();
                }
                self.sum_rows(&streams[..rows.streams.len()], first, peaks, earlier_sums);
                earlier_sums = Earlier::Joined;
            }
        }

        out.copy_from_slice(peaks);
        self.finish(out);
    }

    fn runs(&self, data: Elements<'_>, stride: usize, len: usize, out: &mut [F]) {
        // The kernel for runs takes as many at a time as there are streams.
        let at_once = TERMS / len / STREAMS * STREAMS;

        for (batch, out) in out.chunks_mut(LARGEST_ENTRY).enumerate() {
            let data = data.skip(batch * LARGEST_ENTRY * stride);
            self.max.runs(data, stride, len, out);

            for (block, peaks) in out.chunks(at_once).enumerate() {
                let first = block * at_once;
                let runs = data.skip(first * stride).cast();
                self.sum_terms(
                    peaks.len() * len,
                    |gaps| gaps_of_runs(self.level, runs, stride, len, peaks, gaps),
                    |terms, sums| {
                        self.add
                            .runs(terms, len, len, &mut sums[first..][..peaks.len()])
                    },
                );
            }
            self.finish(out);
        }
    }

    fn entries(&self, data: Elements<'_>, depth: usize, width: usize, out: &mut [F]) {
        let results = (TERMS / depth).min(LARGEST_ENTRY) / width * width;

        for (block, out) in out.chunks_mut(results).enumerate() {
            let entries = data.skip(block * results * depth);
            self.max.entries(entries, depth, width, out);
            self.sum_terms(
                out.len() * depth,
                |gaps| gaps_of_entries(self.level, entries.cast(), depth, out, width, gaps),
                |terms, sums| {
                    self.add
                        .entries(terms, depth, width, &mut sums[..out.len()])
                },
            );
            self.finish(out);
        }
    }
}

/// `x − peak`, but 0 for equal infinities, which have no difference.
#[inline(always)]
fn gap<F: Float>(x: F, peak: F) -> F {
    if x == peak { F::zero() } else { x - peak }
}

/// Each run has one peak.
fn gaps_of_runs<F: Float>(
    level: Level,
    data: &[F],
    stride: usize,
    len: usize,
    peaks: &[F],
    gaps: &mut [F],
) {
    dispatch!(level, _ => {
        for (number, (gaps, &peak)) in gaps.chunks_exact_mut(len).zip(peaks).enumerate() {
            for (to, &x) in gaps.iter_mut().zip(&data[number * stride..]) {
                *to = gap(x, peak);
            }
        }
    });
}

/// Each entry has a peak for each of its columns.
fn gaps_of_entries<F: Float>(
    level: Level,
    data: &[F],
    depth: usize,
    peaks: &[F],
    width: usize,
    gaps: &mut [F],
) {
    dispatch!(level, _ => {
        let mut rows = gaps.chunks_exact_mut(width).zip(data.chunks_exact(width));
        for peaks in peaks.chunks_exact(width) {
            for (gaps, row) in rows.by_ref().take(depth) {
                for ((to, &x), &peak) in gaps.iter_mut().zip(row).zip(peaks) {
                    *to = gap(x, peak);
                }
            }
        }
    });
}

/// Moves the terms that are 1 to `ones`, and leaves zeros in the other places of both.
fn separate_ones<F: Float>(level: Level, terms: &mut [F], ones: &mut [F]) {
    dispatch!(level, _ => {
        for (term, one) in terms.iter_mut().zip(ones) {
            *one = if *term == F::one() { F::one() } else { F::zero() };
            *term = *term - *one;
        }
    });
}
