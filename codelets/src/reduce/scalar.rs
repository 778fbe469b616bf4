//! Loops that take one element at a time, for running results that are rounded to `float16`.
//!
//! That is an option for studying an IPU's precision, so it is plain code, compiled once.

use std::ops::Range;

use half::f16;
use poplar_sim::DType;

use super::loops::{Earlier, Elements, Loops, RowSteps};
use super::op::ReduceOp;
use crate::math::log_add;

/// Arithmetic in `float32`, whose every result may be rounded to the nearest `float16`.
pub(super) struct OneByOne {
    /// It does not select.
    op: ReduceOp,
    rounded_to: DType,
}

impl OneByOne {
    pub(super) fn new(op: ReduceOp, rounded_to: DType) -> Self {
        Self { op, rounded_to }
    }

    fn round(&self, exact: f32) -> f32 {
        match self.rounded_to {
            DType::F16 => f16::from_f32(exact).to_f32(),
            _ => exact,
        }
    }

    fn lift(&self, x: f32) -> f32 {
        self.round(match self.op {
            ReduceOp::SquareAdd => x * x,
            _ => x,
        })
    }

    fn join_two(&self, a: f32, b: f32) -> f32 {
        self.round(match self.op {
            ReduceOp::Mul => a * b,
            ReduceOp::LogAdd => log_add(a, b),
            _ => a + b,
        })
    }

    /// Joins some elements, at least one, as a balanced tree.
    fn fold(&self, numbers: Range<usize>, element: &dyn Fn(usize) -> f32) -> f32 {
        if numbers.len() == 1 {
            return self.lift(element(numbers.start));
        }
        let middle = numbers.start.midpoint(numbers.end);
        let front = self.fold(numbers.start..middle, element);
        self.join_two(front, self.fold(middle..numbers.end, element))
    }
}

impl Loops<f32> for OneByOne {
    fn identity(&self) -> f32 {
        match self.op {
            ReduceOp::Mul => 1.0,
            ReduceOp::LogAdd => f32::NEG_INFINITY,
            _ => 0.0,
        }
    }

    fn longest_run(&self) -> usize {
        usize::MAX
    }

    fn rows(&self, rows: RowSteps<'_>, earlier: Earlier, out: &mut [f32]) {
        let streams = rows.streams.len();
        let numbers = rows.steps.start * streams..rows.steps.end * streams;
        for (column, out) in out.iter_mut().enumerate() {
            let element = |i: usize| {
                let stream: &[f32] = rows.streams[i % streams].cast();
                stream[i / streams * rows.stride + column]
            };
            let result = self.fold(numbers.clone(), &element);
            *out = match earlier {
                Earlier::Dropped => result,
                Earlier::Joined => self.join_two(*out, result),
            };
        }
    }

    fn runs(&self, data: Elements<'_>, stride: usize, len: usize, out: &mut [f32]) {
        let data: &[f32] = data.cast();
        for (number, out) in out.iter_mut().enumerate() {
            *out = self.fold(0..len, &|i| data[number * stride + i]);
        }
    }

    fn entries(&self, data: Elements<'_>, depth: usize, width: usize, out: &mut [f32]) {
        let entries = data.cast::<f32>().chunks(depth * width);
        for (entry, out) in entries.zip(out.chunks_mut(width)) {
            for (column, out) in out.iter_mut().enumerate() {
                *out = self.fold(0..depth, &|row| entry[row * width + column]);
            }
        }
    }
}
