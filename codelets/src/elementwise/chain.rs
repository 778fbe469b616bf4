//! Runs a *chain* of cheap `float32` steps, each feeding only the next, as one loop.
//!
//! Such steps take less time than the stores between them, and a separate loop for each leaves the
//! memory idle while the later ones run. In a chain the running value stays in the processor's
//! vector registers:
//!
//! ```text
//! max(a * b + 1, 0)      load a -> mul b -> add 1 -> max 0 -> store
//! ```
//!
//! Several vectors go through together, so that they share the choice of each operation. The bits
//! are those of the separate steps.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;

use super::memory::{BlockSink, Readable};
use super::op::{BinaryOp, UnaryOp};
use super::step::{Action, KernelStep, Place};
use crate::stream::prefetch_after;

/// The most steps in a chain.
pub(super) const MAX_CHAIN_LEN: usize = 8;
/// The vectors in a *group*, which passes through a chain together: half the registers of the
/// narrower instruction sets.
const VECTORS: usize = 8;
/// A chain takes whole multiples of this many elements, which is a group of the widest vectors.
pub(super) const GRAIN: usize = 128;

/// The most of `len` elements that a chain can take, or all of them if it can take none.
#[inline(always)]
pub(super) fn round_down(len: usize) -> usize {
    if len < GRAIN { len } else { len - len % GRAIN }
}

/// What a step does to the running value. In the `From` forms, that is the right operand.
#[derive(Clone, Copy, Debug)]
pub(super) enum ChainOp {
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

impl ChainOp {
    /// The form of an action in a chain, if it has one, given which operand is the running value.
    pub(super) fn new(action: Action, running_is_right: bool) -> Option<Self> {
        let either = |left, right| if running_is_right { right } else { left };
        Some(match action {
            Action::Binary(BinaryOp::Add) => Self::Add,
            Action::Binary(BinaryOp::Sub) => either(Self::Sub, Self::SubFrom),
            Action::Binary(BinaryOp::Mul) => Self::Mul,
            Action::Binary(BinaryOp::Div) => either(Self::Div, Self::DivFrom),
            Action::Binary(BinaryOp::Max) => either(Self::Max, Self::MaxFrom),
            Action::Binary(BinaryOp::Min) => either(Self::Min, Self::MinFrom),
            Action::Unary(UnaryOp::Abs) => Self::Abs,
            Action::Unary(UnaryOp::Neg) => Self::Neg,
            Action::Unary(UnaryOp::Square) => Self::Square,
            Action::Unary(UnaryOp::Sqrt) => Self::Sqrt,
            Action::Unary(UnaryOp::Relu) => Self::Relu,
            _ => return None,
        })
    }
}

/// A block that a chain reads.
#[derive(Clone, Copy, Default)]
struct ChainOperand<'a> {
    elements: &'a [f32],
    /// Whether it is part of an input, and so is likely to be out of the cache.
    is_input: bool,
    /// 0 if all its elements are equal, so that one group in the cache serves for all; otherwise 1.
    stride: usize,
}

impl<'a> ChainOperand<'a> {
    #[inline(always)]
    fn at(place: Place, readable: &Readable<'a>) -> Self {
        if place == Place::None {
            return Self::default();
        }
        Self {
            elements: cast_slice(readable.get(place)),
            is_input: matches!(place, Place::Input { .. }),
            stride: usize::from(!readable.is_uniform(place)),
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

/// An operation of a chain, with its other operand if it has one.
type ChainLink<'a> = (ChainOp, ChainOperand<'a>);

/// Computes the result of the last of `steps`, and of no other.
#[inline(always)]
pub(super) fn run<S: Simd>(
    simd: S,
    steps: &[KernelStep],
    readable: &Readable<'_>,
    destination: BlockSink<'_, '_>,
) {
    let mut running = steps[0].operands[0];
    let first = ChainOperand::at(running, readable);

    let mut links = [(ChainOp::Abs, ChainOperand::default()); MAX_CHAIN_LEN];
    for (link, step) in links.iter_mut().zip(steps) {
        let [left, right, _] = step.operands;
        let running_is_right = left != running;
        let op = ChainOp::new(step.action, running_is_right).expect("the scheduler chained it");
        let other = if running_is_right { left } else { right };

        *link = (op, ChainOperand::at(other, readable));
        running = step.result;
    }
    let links = &links[..steps.len()];

    let lanes = S::f32s::LEN;
    let group_len = VECTORS * lanes;
    let starts = (0..first.elements.len() / group_len).map(|group| group * group_len);
    match destination {
        BlockSink::Stream(stream, _) => {
            for start in starts {
                stream.write(simd, &pass(simd, first, links, start));
            }
        }
        BlockSink::Block(block) => {
            let groups = cast_slice_mut(block).chunks_exact_mut(group_len);
            for (start, group) in starts.zip(groups) {
                let results = pass(simd, first, links, start);
                for (vector, elements) in results.iter().zip(group.chunks_exact_mut(lanes)) {
                    vector.store_slice(elements);
                }
            }
        }
    }
}

/// Takes the group of `first` that begins at `start` through the links.
#[inline(always)]
fn pass<S: Simd>(
    simd: S,
    first: ChainOperand<'_>,
    links: &[ChainLink<'_>],
    start: usize,
) -> [S::f32s; VECTORS] {
    let lanes = S::f32s::LEN;
    let zero = S::f32s::splat(simd, 0.0);
    let nan = S::f32s::splat(simd, f32::NAN);
    let mut running = [zero; VECTORS];

    // Updates each running vector, alone or with the matching vector of an operand.
    macro_rules! each {
        (|$x:ident| $value:expr) => {
            for slot in &mut running {
                let $x = *slot;
                *slot = $value;
            }
        };
        ($operand:expr, |$x:pat_param, $other:ident| $value:expr) => {{
            let group = $operand.group(start, VECTORS * lanes);
            for (i, slot) in running.iter_mut().enumerate() {
                let $x = *slot;
                let $other = S::f32s::from_slice(simd, &group[i * lanes..][..lanes]);
                *slot = $value;
            }
        }};
    }

    each!(first, |_, loaded| loaded);
    for &(op, operand) in links {
        match op {
            ChainOp::Add => each!(operand, |a, b| a + b),
            ChainOp::Sub => each!(operand, |a, b| a - b),
            ChainOp::SubFrom => each!(operand, |b, a| a - b),
            ChainOp::Mul => each!(operand, |a, b| a * b),
            ChainOp::Div => each!(operand, |a, b| a / b),
            ChainOp::DivFrom => each!(operand, |b, a| a / b),
            ChainOp::Max => each!(operand, |a, b| max::<S>(a, b)),
            ChainOp::MaxFrom => each!(operand, |b, a| max::<S>(a, b)),
            ChainOp::Min => each!(operand, |a, b| min::<S>(a, b)),
            ChainOp::MinFrom => each!(operand, |b, a| min::<S>(a, b)),
            ChainOp::Abs => each!(|x| x.abs()),
            ChainOp::Neg => each!(|x| -x),
            ChainOp::Square => each!(|x| x * x),
            ChainOp::Sqrt => each!(|x| x.sqrt()),
            ChainOp::Relu => each!(|x| x.simd_le(zero).select(zero, x)),
        }
    }

    // Every link keeps a NaN, so it is enough to give it its fixed bits once, at the end.
    each!(|x| x.simd_eq(x).select(x, nan));
    running
}

/// The larger of each pair, or NaN if either is.
#[inline(always)]
fn max<S: Simd>(a: S::f32s, b: S::f32s) -> S::f32s {
    a.simd_eq(a).select(a.simd_gt(b).select(a, b), a)
}

/// The smaller of each pair, or NaN if either is.
#[inline(always)]
fn min<S: Simd>(a: S::f32s, b: S::f32s) -> S::f32s {
    a.simd_eq(a).select(a.simd_lt(b).select(a, b), a)
}
