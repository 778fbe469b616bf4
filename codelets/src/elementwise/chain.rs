//! Runs a chain of cheap float steps, each feeding only the next, as one loop.
//!
//! Such steps take less time than the stores between them, and a separate loop for each leaves the memory
//! idle while the later ones run. Here the running value stays in vector registers, and the choice of
//! operation is shared by several vectors. The bits are those of the separate steps.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;

use super::kernel::{Op, Place};
use super::memory::Readable;
use super::{BinaryOp, Step, UnaryOp};
use crate::stream::{Bypass, prefetch_after};

/// The most steps in a chain.
pub(super) const MAX_LINKS: usize = 8;
/// The vectors that pass through a chain together: half the registers of the narrower instruction sets.
const VECTORS: usize = 8;
/// A chain takes whole multiples of this many elements, which is `VECTORS` of the widest vectors.
pub(super) const GRAIN: usize = 128;

/// What a step does to the running value. In the `From` forms, that is the right operand.
#[derive(Clone, Copy, Debug)]
pub(super) enum Link {
    Add,
    Sub,
    SubFrom,
    Mul,
    Div,
    DivFrom,
    Max,
    MaxFrom,
    Min,
    MinFrom,
    Abs,
    Neg,
    Square,
    Sqrt,
    Relu,
}

impl Link {
    /// The link for a float operation, if it has one, given which of its operands is the running value.
    pub(super) fn new(op: Op, running_is_right: bool) -> Option<Self> {
        let either = |left, right| if running_is_right { right } else { left };
        Some(match op {
            Op::Binary(BinaryOp::Add) => Self::Add,
            Op::Binary(BinaryOp::Sub) => either(Self::Sub, Self::SubFrom),
            Op::Binary(BinaryOp::Mul) => Self::Mul,
            Op::Binary(BinaryOp::Div) => either(Self::Div, Self::DivFrom),
            Op::Binary(BinaryOp::Max) => either(Self::Max, Self::MaxFrom),
            Op::Binary(BinaryOp::Min) => either(Self::Min, Self::MinFrom),
            Op::Unary(UnaryOp::Abs) => Self::Abs,
            Op::Unary(UnaryOp::Neg) => Self::Neg,
            Op::Unary(UnaryOp::Square) => Self::Square,
            Op::Unary(UnaryOp::Sqrt) => Self::Sqrt,
            Op::Unary(UnaryOp::Relu) => Self::Relu,
            _ => return None,
        })
    }
}

/// A block that a chain reads.
#[derive(Clone, Copy, Default)]
struct Operand<'a> {
    elements: &'a [f32],
    /// Whether it is part of an input, and so is likely to be out of the cache.
    is_input: bool,
    /// 0 if all its elements are equal, so that one group in the cache serves for all; otherwise 1.
    stride: usize,
}

impl<'a> Operand<'a> {
    #[inline(always)]
    fn at(place: Place, readable: &Readable<'a>) -> Self {
        if place == Place::None {
            return Self::default();
        }
        let (is_input, stride) = (
            matches!(place, Place::Input { .. }),
            usize::from(!readable.is_uniform(place)),
        );
        Self {
            elements: cast_slice(readable.get(place)),
            is_input,
            stride,
        }
    }

    #[inline(always)]
    fn group(self, start: usize, len: usize) -> &'a [f32] {
        let group = &self.elements[start * self.stride..][..len];
        if self.is_input {
            prefetch_after(cast_slice(group));
        }
        group
    }
}

/// Computes the result of the last of `steps`, and of no other.
#[inline(always)]
pub(super) fn run<S: Simd>(
    simd: S,
    steps: &[Step],
    readable: &Readable<'_>,
    result: &mut [u8],
    bypass: Option<&Bypass>,
) {
    let (mut links, mut running) = (
        [(Link::Abs, Operand::default()); MAX_LINKS],
        steps[0].operands[0],
    );
    let first = Operand::at(running, readable);
    for (slot, step) in links.iter_mut().zip(steps) {
        let [left, right, _] = step.operands;
        let link =
            Link::new(step.op, left != running).expect("the scheduler chains only such steps");
        *slot = (
            link,
            Operand::at(if left == running { right } else { left }, readable),
        );
        running = step.result;
    }
    pass(simd, first, &links[..steps.len()], result, bypass);
}

/// Passes `first` through the links, each with its other operand, if it has one.
#[inline(always)]
fn pass<S: Simd>(
    simd: S,
    first: Operand<'_>,
    links: &[(Link, Operand<'_>)],
    result: &mut [u8],
    bypass: Option<&Bypass>,
) {
    let lanes = S::f32s::LEN;
    let group = VECTORS * lanes;
    let (zero, nan) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, f32::NAN));
    for (at, result) in (0..)
        .step_by(group)
        .zip(cast_slice_mut::<u8, f32>(result).chunks_exact_mut(group))
    {
        let mut running = [zero; VECTORS];
        macro_rules! each {
            (|$a:ident| $value:expr) => {
                for slot in &mut running {
                    let $a = *slot;
                    *slot = $value;
                }
            };
            ($operand:expr, |$a:pat_param, $b:ident| $value:expr) => {{
                let operand = $operand.group(at, group);
                for (i, slot) in running.iter_mut().enumerate() {
                    let ($a, $b) = (
                        *slot,
                        S::f32s::from_slice(simd, &operand[i * lanes..][..lanes]),
                    );
                    *slot = $value;
                }
            }};
        }
        each!(first, |_, x| x);
        for &(link, operand) in links {
            match link {
                Link::Add => each!(operand, |a, b| a + b),
                Link::Sub => each!(operand, |a, b| a - b),
                Link::SubFrom => each!(operand, |b, a| a - b),
                Link::Mul => each!(operand, |a, b| a * b),
                Link::Div => each!(operand, |a, b| a / b),
                Link::DivFrom => each!(operand, |b, a| a / b),
                Link::Max => each!(operand, |a, b| a
                    .simd_eq(a)
                    .select(a.simd_gt(b).select(a, b), a)),
                Link::MaxFrom => each!(operand, |b, a| a
                    .simd_eq(a)
                    .select(a.simd_gt(b).select(a, b), a)),
                Link::Min => each!(operand, |a, b| a
                    .simd_eq(a)
                    .select(a.simd_lt(b).select(a, b), a)),
                Link::MinFrom => each!(operand, |b, a| a
                    .simd_eq(a)
                    .select(a.simd_lt(b).select(a, b), a)),
                Link::Abs => each!(|x| x.abs()),
                Link::Neg => each!(|x| -x),
                Link::Square => each!(|x| x * x),
                Link::Sqrt => each!(|x| x.sqrt()),
                Link::Relu => each!(|x| x.simd_gt(zero).select(x, zero)),
            }
        }
        each!(|x| x.simd_eq(x).select(x, nan));
        if let Some(bypass) = bypass {
            for (i, x) in running.iter().enumerate() {
                bypass.store(simd, x.as_slice(), &mut result[i * lanes..][..lanes]);
            }
        } else {
            for (i, x) in running.iter().enumerate() {
                x.store_slice(&mut result[i * lanes..][..lanes]);
            }
        }
    }
}
