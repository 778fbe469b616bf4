//! The elementary functions of expressions, on whole slices of `f32` and `f64`.
//!
//! Each function is written once for both widths, on [`Lanes`], and the widths differ only in their
//! constants. The polynomials are minimax fits, weighted to make the relative error of the whole
//! function least; each states what it approximates, and where.
//!
//! Invariant: a result depends on its own operands alone, and has the same bits at every SIMD
//! level. Multiply-adds are fused everywhere, in software if need be. Where a function takes a
//! short cut because all its lanes are ordinary, the long way gives those lanes the same bits. And
//! every NaN that comes out is the same one, since processors differ in those that they make.

mod circular;
mod exponential;
mod gaussian;
mod lanes;
mod logarithm;
mod power;
mod remainder;

use bytemuck::cast_slice;
use fearless_simd::{Level, Simd, dispatch};

pub(crate) use self::lanes::Real;
use self::lanes::{Lanes, MAX_LANES};
use crate::stream::prefetch_after;

/// A function of slices of one length, which is a multiple of [`MAX_LANES`].
type WholeLoop<T> = fn(Level, [&[T]; 2], &mut [T]);

/// A function of one or two operands, in both widths.
#[derive(Clone, Copy)]
pub(crate) struct VectorFunction {
    single: WholeLoop<f32>,
    double: WholeLoop<f64>,
}

/// The loop around a function of lanes.
macro_rules! whole_loop {
    ($T:ty, |$($operand:ident),+| $function:path) => {
        |level, operands, results| {
            dispatch!(level, simd => each_lanes::<$T, _, _>(
                simd,
                operands,
                results,
                #[inline(always)]
                |[$($operand),+]| $function($($operand),+),
            ))
        }
    };
}

/// Declares functions from rows of `NAME |operands| function;`.
macro_rules! functions {
    ($($name:ident |$($operand:ident),+| $function:path;)*) => {$(
        pub(crate) static $name: VectorFunction = VectorFunction {
            single: whole_loop!(f32, |$($operand),+| $function),
            double: whole_loop!(f64, |$($operand),+| $function),
        };
    )*};
}

functions! {
    EXP       |x|    exponential::exp;
    EXP2      |x|    exponential::exp2;
    EXP_M1    |x|    exponential::exp_m1;
    SIGMOID   |x|    exponential::sigmoid;
    TANH      |x|    exponential::tanh;
    LN        |x|    logarithm::ln;
    LN_1P     |x|    logarithm::ln_1p;
    POW       |x, y| power::pow;
    CBRT      |x|    power::cbrt;
    SIN       |x|    circular::sin;
    COS       |x|    circular::cos;
    TAN       |x|    circular::tan;
    ASIN      |x|    circular::asin;
    ATAN2     |y, x| circular::atan2;
    ERF       |x|    gaussian::erf;
    GELU      |x|    gaussian::gelu;
    REM       |a, b| remainder::rem;
    FLOOR_MOD |a, b| remainder::floor_mod;
    FLOOR_DIV |a, b| remainder::floor_div;
}

impl VectorFunction {
    /// Computes a result for each element of the operands. A function of one ignores the second.
    pub(crate) fn of_f32(&self, level: Level, operands: [&[f32]; 2], results: &mut [f32]) {
        apply(self.single, level, operands, results);
    }

    /// As [`of_f32`](Self::of_f32).
    pub(crate) fn of_f64(&self, level: Level, operands: [&[f64]; 2], results: &mut [f64]) {
        apply(self.double, level, operands, results);
    }
}

/// Runs a loop on the elements that fill its lanes, and again on a padded copy of the rest.
fn apply<T: Real>(whole_loop: WholeLoop<T>, level: Level, operands: [&[T]; 2], results: &mut [T]) {
    let whole = results.len() - results.len() % MAX_LANES;
    let (results, last_results) = results.split_at_mut(whole);
    whole_loop(level, operands, results);

    if !last_results.is_empty() {
        // 1 is an ordinary operand of every function.
        let mut padded = [[T::from_f64(1.0); MAX_LANES]; 3];
        for (padded, operand) in padded.iter_mut().zip(operands) {
            let last = operand.get(whole..).unwrap_or_default();
            padded[..last.len()].copy_from_slice(last);
        }

        let [a, b, results] = &mut padded;
        whole_loop(level, [a, b], results);
        last_results.copy_from_slice(&results[..last_results.len()]);
    }
}

#[inline(always)]
fn each_lanes<T: Real, S: Simd, const OPERANDS: usize>(
    simd: S,
    operands: [&[T]; 2],
    results: &mut [T],
    function: impl Fn([Lanes<T, S>; OPERANDS]) -> Lanes<T, S>,
) {
    let len = Lanes::<T, S>::LEN;
    let firsts = operands[0].chunks_exact(len);
    let lasts = operands[OPERANDS - 1].chunks_exact(len);
    for (results, (first, last)) in results.chunks_exact_mut(len).zip(firsts.zip(lasts)) {
        let mut lanes = [Lanes::load(simd, first); OPERANDS];
        prefetch_after(cast_slice(first));
        if OPERANDS == 2 {
            lanes[OPERANDS - 1] = Lanes::load(simd, last);
            prefetch_after(cast_slice(last));
        }

        function(lanes).store(results);
        prefetch_after(cast_slice(results));
    }
}

#[cfg(test)]
mod tests;
