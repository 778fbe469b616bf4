//! The end of a reduction: scale the running results, join what the output held, round and store.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch};
use half::f16;
use poplar_sim::codelet::{Context, Rows, RowsIterMut};
use poplar_sim::{DType, Fault, FloatBehaviour};

use super::loops::Loops;
use super::op::{Method, ReduceOp};
use super::widen::Accumulator;
use crate::elementwise::{ArithmeticError, HalfRounding};
use crate::math::round_to_odd;

/// The results that are converted at a time, in a buffer on the stack.
const BLOCK: usize = 64;

/// The vectors that results go to, in order.
pub(super) struct ResultVectors<'a> {
    vectors: RowsIterMut<'a, u8>,
    /// What is left of the current vector.
    rest: &'a mut [u8],
    /// Whether the vectors hold earlier results, which the new ones join.
    update: bool,
    method: Method,
    level: Level,
}

impl<'a> ResultVectors<'a> {
    pub(super) fn new(
        vectors: RowsIterMut<'a, u8>,
        update: bool,
        method: Method,
        level: Level,
    ) -> Self {
        Self {
            vectors,
            rest: &mut [],
            update,
            method,
            level,
        }
    }

    /// Stores the results of integers or of `bool`.
    pub(super) fn store_exact<A: Accumulator>(
        &mut self,
        results: &mut [A],
        partials: &dyn Loops<A>,
    ) {
        let out = self.claim(results, partials);
        if self.method.output.size() == size_of::<A>() {
            out.copy_from_slice(cast_slice(results));
        } else {
            narrow_integers(self.method, cast_slice(results), out);
        }
    }

    /// The room for some results. In an update, what it holds is first joined into them.
    fn claim<A: Accumulator>(
        &mut self,
        results: &mut [A],
        partials: &dyn Loops<A>,
    ) -> &'a mut [u8] {
        if self.rest.is_empty() {
            self.rest = self.vectors.next().unwrap_or_default();
        }
        let bytes = results.len() * self.method.output.size();
        let (out, rest) = std::mem::take(&mut self.rest).split_at_mut(bytes);
        self.rest = rest;

        if self.update {
            self.join_earlier(out, results, partials);
        }
        out
    }

    /// The earlier values go in as elements, since a true `bool` may be any byte but zero.
    fn join_earlier<A: Accumulator>(
        &self,
        earlier: &[u8],
        results: &mut [A],
        partials: &dyn Loops<A>,
    ) {
        let dtype = self.method.output;
        if dtype.size() == size_of::<A>() {
            return partials.join(cast_slice(earlier), results);
        }

        let mut buffer = [A::zeroed(); BLOCK];
        let blocks = earlier.chunks(BLOCK * dtype.size());
        for (earlier, results) in blocks.zip(results.chunks_mut(BLOCK)) {
            let widened = &mut buffer[..results.len()];
            A::widen(self.level, dtype, earlier, widened);
            partials.join(widened, results);
        }
    }
}

/// Stores 32-bit results in 8 or 16 bits.
///
/// Sums and products wrap. A minimum or maximum is in range already, unless it is the identity,
/// which must become the narrow type's own. Dropping bits does that for unsigned types alone.
fn narrow_integers(method: Method, results: &[i32], out: &mut [u8]) {
    let (least, most) = match method.output {
        DType::I8 if method.op.selects() => (i8::MIN.into(), i8::MAX.into()),
        DType::I16 if method.op.selects() => (i16::MIN.into(), i16::MAX.into()),
        _ => (i32::MIN, i32::MAX),
    };
    let results = results.iter().map(|&x| x.max(least).min(most));

    if method.output.size() == 1 {
        for (out, result) in out.iter_mut().zip(results) {
            *out = result as u8;
        }
    } else {
        for (out, result) in cast_slice_mut(out).iter_mut().zip(results) {
            *out = result as u16;
        }
    }
}

/// Copies some results, and says whether all are finite and so need nothing more. Where each has few
/// elements, a pass of its own for that would be a quarter of the reduction.
fn copy_finite<F: Float>(level: Level, results: &[F], out: &mut [F]) -> bool {
    dispatch!(level, _ => {
        let mut others = 0u32;
        for (out, &result) in out.iter_mut().zip(results) {
            *out = result;
            others |= u32::from(!result.is_finite());
        }
        others == 0
    })
}

/// A float type of running results.
pub(super) trait Float: Accumulator + Into<f64> {
    /// The nearest value, or for [`f64::NAN`] this type's own constant.
    fn nearest(exact: f64) -> Self;

    fn is_finite(self) -> bool;

    /// Rounds some results to `float16`.
    fn to_halves(
        results: &[Self],
        out: &mut [f16],
        rounding: &mut HalfRounding,
    ) -> Result<(), ArithmeticError>;
}

impl Float for f32 {
    fn nearest(exact: f64) -> f32 {
        if exact.is_nan() {
            f32::NAN
        } else {
            exact as f32
        }
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        f32::is_finite(self)
    }

    fn to_halves(
        results: &[f32],
        out: &mut [f16],
        rounding: &mut HalfRounding,
    ) -> Result<(), ArithmeticError> {
        rounding.narrow(results, out)
    }
}

impl Float for f64 {
    fn nearest(exact: f64) -> f64 {
        exact
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        f64::is_finite(self)
    }

    fn to_halves(
        results: &[f64],
        out: &mut [f16],
        rounding: &mut HalfRounding,
    ) -> Result<(), ArithmeticError> {
        for (&result, out) in results.iter().zip(out) {
            rounding.narrow(&[round_to_odd(result)], std::slice::from_mut(out))?;
        }
        Ok(())
    }
}

/// Finishes the float results of one vertex.
pub(super) struct FloatResults<'a> {
    destination: ResultVectors<'a>,
    scale: Option<f64>,
    /// Read again only to tell an overflow from an infinite element.
    input: Rows<'a, u8>,
    behaviour: FloatBehaviour,
    rounding: HalfRounding,
}

impl<'a> FloatResults<'a> {
    pub(super) fn new(
        cx: &Context,
        destination: ResultVectors<'a>,
        scale: Option<f64>,
        input: Rows<'a, u8>,
    ) -> Self {
        Self {
            destination,
            scale,
            input,
            behaviour: cx.float_behaviour(),
            rounding: HalfRounding::new(cx),
        }
    }

    pub(super) fn store<F: Float>(
        &mut self,
        results: &mut [F],
        partials: &dyn Loops<F>,
    ) -> Result<(), Fault> {
        self.apply_scale(results);
        let out = self.destination.claim(results, partials);
        let output = self.destination.method.output;
        let is_as_wide = output.size() == size_of::<F>();
        if is_as_wide && copy_finite(self.destination.level, results, cast_slice_mut(out)) {
            return Ok(());
        }

        self.settle(results)?;
        match output {
            DType::F16 => F::to_halves(results, cast_slice_mut(out), &mut self.rounding)?,
            _ if is_as_wide => out.copy_from_slice(cast_slice(results)),
            _ => self.round_to_singles(results, cast_slice_mut(out))?,
        }
        Ok(())
    }

    /// Works in `float64`, which for `float32` operands gives the bits of `float32` arithmetic.
    fn apply_scale<F: Float>(&self, results: &mut [F]) {
        let Some(scale) = self.scale else {
            return;
        };
        let adds = self.destination.method.op == ReduceOp::LogAdd;
        for result in results {
            let exact: f64 = (*result).into();
            *result = F::nearest(if adds { exact + scale } else { exact * scale });
        }
    }

    /// Applies the traps, and gives every NaN the same bits, because which operand's bits survive
    /// an instruction is up to the processor.
    fn settle<F: Float>(&mut self, results: &mut [F]) -> Result<(), ArithmeticError> {
        // With no early exit, this vectorises.
        let all_finite = results.iter().fold(true, |all, x| all & x.is_finite());
        if all_finite {
            return Ok(());
        }

        let op = self.destination.method.op;
        let can_overflow = !op.selects() && op != ReduceOp::LogAdd;
        if self.behaviour.trap_overflow && can_overflow {
            if self.input_is_finite() {
                return Err(ArithmeticError::Overflow(op.name()));
            }
            // The answer will not change, so the input is not read a third time.
            self.behaviour.trap_overflow = false;
        }

        for nan in results.iter_mut().filter(|x| f64::is_nan((**x).into())) {
            if self.behaviour.trap_invalid {
                return Err(ArithmeticError::Invalid(op.name()));
            }
            *nan = F::nearest(f64::NAN);
        }
        Ok(())
    }

    fn round_to_singles<F: Float>(
        &self,
        results: &[F],
        out: &mut [f32],
    ) -> Result<(), ArithmeticError> {
        for (&result, out) in results.iter().zip(out) {
            *out = f32::nearest(result.into());
            if self.behaviour.trap_overflow && result.is_finite() && out.is_infinite() {
                return Err(ArithmeticError::Overflow("cast"));
            }
        }
        Ok(())
    }

    fn input_is_finite(&self) -> bool {
        let is_finite = |vector: &[u8]| match self.destination.method.input {
            DType::F16 => cast_slice::<_, f16>(vector).iter().all(|x| x.is_finite()),
            DType::F32 => cast_slice::<_, f32>(vector).iter().all(|x| x.is_finite()),
            _ => cast_slice::<_, f64>(vector).iter().all(|x| x.is_finite()),
        };
        self.input.iter().all(is_finite)
    }
}
