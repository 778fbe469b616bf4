//! Softmax and layer normalisation of whole rows.
//!
//! Either needs a statistic of a row before it can write any of it. With the row on one tile, all
//! the passes run in the first-level cache, and nothing is stored between them. Sums are taken in
//! sixteen lanes whatever the processor has, so the bits are the same at every SIMD level.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch};
use poplar_sim::prelude::*;

use crate::elementwise::{ArithmeticError, HalfRounding};
use crate::math::vector::EXP;
use crate::wide::{Wide, computed_in, scratch_words};

const LANES: usize = 16;
/// A longer sum is taken in parts of this length, whose totals are added in `f64`.
const SUM_PART: usize = 1024;
/// Short rows are taken together up to this many elements, since exponentials go 64 at a time.
const BATCH_ELEMENTS: usize = 1024;

/// What is done to each row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowRule {
    /// `exp(x − max) / Σ exp(x − max)`
    Softmax,
    /// `(x − mean) / √(variance + epsilon)`
    Standardise {
        /// Keeps a constant row finite.
        epsilon: f64,
    },
    /// `x / √(mean of x² + epsilon)`
    RootMeanSquare {
        /// Keeps a row of zeros finite.
        epsilon: f64,
    },
}

/// The rows of a [`NormaliseRows`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RowsShape {
    /// The type of every field.
    pub dtype: DType,
    /// What is done to each.
    pub rule: RowRule,
    /// How many there are.
    pub rows: usize,
    /// Their length, which is not 0.
    pub len: usize,
}

impl RowsShape {
    /// The scratch that a vertex needs.
    pub fn scratch_len(&self) -> usize {
        let elements = match self.rule {
            // The exponents of a batch, and their exponentials.
            RowRule::Softmax => 2 * self.rows_at_once() * self.len,
            _ if self.dtype == self.dtype.computed_in() => 0,
            // A row before and after, the scale and the shift.
            _ => 4 * self.len,
        };
        scratch_words(self.dtype, elements)
    }

    /// The worker cycles of a vertex.
    pub fn worker_cycles(&self, target: &Target) -> u64 {
        // The terms are the vendor's estimates for reductions and element-wise vertices.
        const SETUP: u64 = 29;
        /// Two reductions of a run, and a division or a root.
        const PER_ROW: u64 = 2 * 17 + 10;
        const REDUCE: u64 = 1;
        const BINARY: u64 = 3;
        const EXPONENTIAL: u64 = 6;

        let per_vector = match self.rule {
            RowRule::Softmax => 2 * REDUCE + EXPONENTIAL + BINARY,
            RowRule::Standardise { .. } => 2 * REDUCE + 2 * BINARY,
            RowRule::RootMeanSquare { .. } => REDUCE + 2 * BINARY,
        };
        let vectors = self
            .len
            .div_ceil(target.vector_width(self.dtype.computed_in())) as u64;
        let per_row = vectors * per_vector * target.slowdown(self.dtype);

        // The workers take a row each, or else share each row and its overheads.
        let workers = target.workers as u64;
        let rows = self.rows as u64;
        let by_rows = rows.div_ceil(workers) * (PER_ROW + per_row);
        let within_rows = rows * (PER_ROW + per_row.div_ceil(workers));
        SETUP + by_rows.min(within_rows)
    }

    fn rows_at_once(&self) -> usize {
        (BATCH_ELEMENTS / self.len).min(self.rows).max(1)
    }
}

codelet! {
    /// Applies a [`RowRule`] to each row.
    pub struct NormaliseRows {
        /// The rows.
        input: InputList<Dyn>,
        /// Multiplies each normalised row, unless it is empty. A softmax has none.
        scale: Input<Dyn>,
        /// Is then added, unless it is empty. A softmax has none.
        shift: Input<Dyn>,
        /// The results.
        output: OutputList<Dyn>,
        /// Of [`RowsShape::scratch_len`].
        scratch: Scratch<u64>,
        /// The rule, and the sizes of the fields.
        shape: Param<RowsShape>,
    }
}

impl Codelet for NormaliseRows {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        Ok(computed_in!(v.shape.dtype, run(simd.level(), cx, v))?)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.shape.worker_cycles(target)
    }
}

#[inline(never)]
fn run<T: Wide>(
    level: Level,
    cx: &Context,
    v: View<'_, NormaliseRows>,
) -> Result<(), ArithmeticError> {
    let rounding = &mut HalfRounding::new(cx);
    match v.shape.rule {
        RowRule::Softmax => dispatch!(level, _simd => softmax::<T>(level, v, rounding)),
        RowRule::Standardise { epsilon } | RowRule::RootMeanSquare { epsilon } => {
            dispatch!(level, _simd => standardise::<T>(v, epsilon, rounding))
        }
    }
}

#[inline(always)]
fn softmax<T: Wide>(
    level: Level,
    v: View<'_, NormaliseRows>,
    rounding: &mut HalfRounding,
) -> Result<(), ArithmeticError> {
    let len = v.shape.len;
    let at_once = v.shape.rows_at_once();
    let scratch: &mut [T] = cast_slice_mut(v.scratch);
    let (exponents, terms) = scratch.split_at_mut(at_once * len);

    let mut inputs = v.input.iter();
    let mut outputs = v.output.into_iter();
    while inputs.len() > 0 {
        let batch_len = inputs.len().min(at_once) * len;
        let exponents = &mut exponents[..batch_len];
        let terms = &mut terms[..batch_len];

        for (exponents, stored) in exponents.chunks_mut(len).zip(&mut inputs) {
            let row = T::read(stored, &mut terms[..len]);
            let max = largest(row);
            for (exponent, &x) in exponents.iter_mut().zip(row) {
                *exponent = x - max;
            }
        }
        exponentials(level, exponents, terms);

        for (terms, stored) in terms.chunks_mut(len).zip(&mut outputs) {
            let share = T::from_f64(1.0 / sum_of(terms, |term| term));
            for term in &mut *terms {
                *term *= share;
            }
            T::narrow(terms, stored, rounding)?;
        }
    }
    Ok(())
}

fn exponentials<T: Wide>(level: Level, exponents: &[T], results: &mut [T]) {
    if size_of::<T>() == size_of::<f32>() {
        EXP.of_f32(level, [cast_slice(exponents); 2], cast_slice_mut(results));
    } else {
        EXP.of_f64(level, [cast_slice(exponents); 2], cast_slice_mut(results));
    }
}

#[inline(always)]
fn standardise<T: Wide>(
    v: View<'_, NormaliseRows>,
    epsilon: f64,
    rounding: &mut HalfRounding,
) -> Result<(), ArithmeticError> {
    let len = v.shape.len;
    let scratch: &mut [T] = cast_slice_mut(v.scratch);
    let is_narrow = !scratch.is_empty();
    let mut buffers = scratch.chunks_mut(len);
    let [scale, shift, row, results] = [(); 4].map(|()| buffers.next().unwrap_or_default());

    let norm = RowNorm {
        is_centred: matches!(v.shape.rule, RowRule::Standardise { .. }),
        epsilon,
        scale: widened(v.scale, scale),
        shift: widened(v.shift, shift),
    };
    for (input, output) in v.input.iter().zip(v.output) {
        let sink = if is_narrow {
            &mut *results
        } else {
            cast_slice_mut(output)
        };
        norm.apply(widened(input, row), sink);
        if is_narrow {
            T::narrow(results, output, rounding)?;
        }
    }
    Ok(())
}

/// Stored elements, if there are any. The buffer is empty unless they are narrow.
#[inline(always)]
fn widened<'a, T: Wide>(stored: &'a [u8], buffer: &'a mut [T]) -> &'a [T] {
    match (stored.is_empty(), buffer.is_empty()) {
        (true, _) => &[],
        (false, true) => cast_slice(stored),
        (false, false) => T::read(stored, buffer),
    }
}

/// What is the same for each row that is standardised.
struct RowNorm<'a, T> {
    is_centred: bool,
    epsilon: f64,
    scale: &'a [T],
    shift: &'a [T],
}

impl<T: Wide> RowNorm<'_, T> {
    #[inline(always)]
    fn apply(&self, row: &[T], results: &mut [T]) {
        let count = row.len() as f64;
        let mean = match self.is_centred {
            true => T::from_f64(sum_of(row, |x| x) / count),
            false => T::zero(),
        };
        // Squares about the mean lose nothing when the mean is far larger than the spread.
        let variance = sum_of(row, |x| (x - mean) * (x - mean)) / count;
        let gain = T::from_f64(1.0 / (variance + self.epsilon).sqrt());

        for (result, &x) in results.iter_mut().zip(row) {
            *result = (x - mean) * gain;
        }
        for (result, &scale) in results.iter_mut().zip(self.scale) {
            *result *= scale;
        }
        for (result, &shift) in results.iter_mut().zip(self.shift) {
            *result += shift;
        }
    }
}

/// The largest element that is not NaN.
#[inline(always)]
fn largest<T: Wide>(row: &[T]) -> T {
    let larger = |a: T, b: T| if b > a { b } else { a };
    fold_in_lanes(row, T::neg_infinity(), larger, larger)
}

#[inline(always)]
fn sum_of<T: Wide>(row: &[T], term: impl Fn(T) -> T) -> f64 {
    let mut total = 0.0;
    for part in row.chunks(SUM_PART) {
        total += fold_in_lanes(part, T::zero(), |sum, x| sum + term(x), |a, b| a + b).into();
    }
    total
}

/// Each lane `take`s every sixteenth element, and the lanes are then `join`ed in pairs.
#[inline(always)]
fn fold_in_lanes<T: Wide>(
    row: &[T],
    identity: T,
    take: impl Fn(T, T) -> T,
    join: impl Fn(T, T) -> T,
) -> T {
    let mut lanes = [identity; LANES];
    let (whole, rest) = row.as_chunks::<LANES>();
    for chunk in whole {
        for lane in 0..LANES {
            lanes[lane] = take(lanes[lane], chunk[lane]);
        }
    }

    for width in [8, 4, 2, 1] {
        for lane in 0..width {
            lanes[lane] = join(lanes[lane], lanes[lane + width]);
        }
    }
    rest.iter().fold(lanes[0], |folded, &x| take(folded, x))
}
