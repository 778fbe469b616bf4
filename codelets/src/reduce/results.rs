//! The end of a reduction: scale, update, round and store.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::f16;
use poplar_sim::codelet::{Context, Rows, RowsIterMut};
use poplar_sim::{DType, Fault, FloatBehaviour};

use super::loops::Loops;
use super::{Method, ReduceOp};
use crate::elementwise::{ArithmeticError, HalfRounding};
use crate::math::widen;

/// The vectors that results go to, in order.
pub(super) struct Destination<'a> {
    vectors: RowsIterMut<'a, u8>,
    rest: &'a mut [u8],
    /// Whether they hold earlier results, which the new ones join.
    update: bool,
}

impl<'a> Destination<'a> {
    pub(super) fn new(vectors: RowsIterMut<'a, u8>, update: bool) -> Self {
        Self {
            vectors,
            rest: &mut [],
            update,
        }
    }

    fn take<T: Pod>(&mut self, len: usize) -> &'a mut [T] {
        if self.rest.is_empty() {
            self.rest = self.vectors.next().unwrap_or_default();
        }
        let (taken, rest) = std::mem::take(&mut self.rest).split_at_mut(len * size_of::<T>());
        self.rest = rest;
        cast_slice_mut(taken)
    }

    /// Stores results that need no rounding.
    pub(super) fn store<T: Pod>(&mut self, results: &mut [T], partials: &dyn Loops<T, T>) {
        let out = self.take(results.len());
        if self.update {
            // The earlier values go in as elements, since a true boolean may be any byte but zero.
            partials.rows(&[out], results);
        }
        out.copy_from_slice(results);
    }
}

/// Finishes the `float32` results of one vertex.
pub(super) struct FloatResults<'a> {
    destination: Destination<'a>,
    method: Method,
    scale: Option<f32>,
    input: Rows<'a, u8>,
    behaviour: FloatBehaviour,
    rounding: HalfRounding,
}

impl<'a> FloatResults<'a> {
    pub(super) fn new(
        cx: &Context,
        destination: Destination<'a>,
        method: Method,
        scale: Option<f32>,
        input: Rows<'a, u8>,
    ) -> Self {
        let (behaviour, rounding) = (cx.float_behaviour(), HalfRounding::new(cx));
        Self {
            destination,
            method,
            scale,
            input,
            behaviour,
            rounding,
        }
    }

    pub(super) fn store(
        &mut self,
        results: &mut [f32],
        partials: &dyn Loops<f32, f32>,
    ) -> Result<(), Fault> {
        match self.scale {
            Some(scale) if self.method.op == ReduceOp::LogAdd => {
                results.iter_mut().for_each(|x| *x += scale)
            }
            Some(scale) => results.iter_mut().for_each(|x| *x *= scale),
            None => {}
        }
        if self.method.output == DType::F32 {
            let out = self.destination.take(results.len());
            if self.destination.update {
                partials.rows(&[out], results);
            }
            self.settle(results)?;
            out.copy_from_slice(results);
        } else {
            let out = self.destination.take::<f16>(results.len());
            if self.destination.update {
                let mut buffer = [0.0; 64];
                for (earlier, results) in out
                    .chunks(buffer.len())
                    .zip(results.chunks_mut(buffer.len()))
                {
                    widen(earlier, &mut buffer[..earlier.len()]);
                    partials.rows(&[&buffer[..earlier.len()]], results);
                }
            }
            self.settle(results)?;
            self.rounding.narrow(results, out)?;
        }
        Ok(())
    }

    /// Applies the traps, and gives every NaN the same bits: which operand's survive is up to the processor.
    fn settle(&mut self, results: &mut [f32]) -> Result<(), ArithmeticError> {
        if results
            .iter()
            .fold(true, |finite, x| finite & x.is_finite())
        {
            return Ok(());
        }
        let op = self.method.op;
        if self.behaviour.trap_overflow && !op.selects() && op != ReduceOp::LogAdd {
            if self.input_is_finite() {
                return Err(ArithmeticError::Overflow(op.name()));
            }
            self.behaviour.trap_overflow = false;
        }
        for nan in results.iter_mut().filter(|x| x.is_nan()) {
            if self.behaviour.trap_invalid {
                return Err(ArithmeticError::Invalid(op.name()));
            }
            *nan = f32::NAN;
        }
        Ok(())
    }

    fn input_is_finite(&self) -> bool {
        self.input.iter().all(|vector| match self.method.input {
            DType::F16 => cast_slice::<_, f16>(vector).iter().all(|x| x.is_finite()),
            _ => cast_slice::<_, f32>(vector).iter().all(|x| x.is_finite()),
        })
    }
}
