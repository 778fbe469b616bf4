//! Runs a *chain* of cheap float operations, each feeding only the next, as one loop.
//!
//! Such operations take less time than the stores between them, and a separate loop for each leaves
//! the memory idle while the later ones run. In a chain the running value stays in the processor's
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
use fearless_simd::{Level, dispatch};
use half::f16;
use poplar_sim::DType;

use super::link::{Chain, ChainOp, MAX_GROUP_LEN, MAX_LINKS, VECTORS};
use super::memory::{BlockSink, Readable};
use super::pair::canonical;
use super::step::{KernelStep, Place};
use crate::math::extremes::{larger, smaller};
use crate::math::halves::{narrow_at, widen_at};
use crate::math::vector::Real;
use crate::stream::prefetch_after;

/// Computes the block of a step whose action is `chain`.
pub(super) fn run(
    chain: Chain,
    level: Level,
    step: &KernelStep,
    readable: &Readable<'_>,
    sink: BlockSink<'_, '_>,
) {
    match step.dtype {
        DType::F64 => run_as::<f64>(chain, level, &step.operands, readable, sink),
        _ => run_as::<f32>(chain, level, &step.operands, readable, sink),
    }
}

fn run_as<T: Real>(
    chain: Chain,
    level: Level,
    places: &[Place],
    readable: &Readable<'_>,
    sink: BlockSink<'_, '_>,
) {
    let mut operands = places
        .iter()
        .map(|&place| ChainOperand::at(place, readable));
    let first = operands.next().expect("a chain has a first value");

    let mut links = [(ChainOp::Abs, first); MAX_LINKS];
    let links = &mut links[..chain.ops().len()];
    for (link, &op) in links.iter_mut().zip(chain.ops()) {
        link.0 = op;
        if op.takes_operand() {
            link.1 = operands.next().expect("the link has its operand");
        }
    }

    let bound = BoundChain::<T> {
        first,
        links,
        narrows: chain.narrows,
        len: readable.range.len,
        row_len: readable.range.row_len.min(readable.range.len),
    };
    dispatch!(level, simd => bound.run(simd, sink));
}

/// What a chain reads, from the start of its block on.
#[derive(Clone, Copy)]
struct ChainOperand<'a, T> {
    elements: Elements<'a, T>,
    row_stride: usize,
}

#[derive(Clone, Copy)]
enum Elements<'a, T> {
    Held(&'a [T]),
    Halves(&'a [f16]),
    /// Each row is one element over and over.
    RepeatedHeld(&'a [T]),
    RepeatedHalves(&'a [f16]),
}

impl<'a, T: Real> ChainOperand<'a, T> {
    #[inline(always)]
    fn at(place: Place, readable: &Readable<'a>) -> Self {
        let (bytes, window) = readable.window(place);
        let elements = match (usize::from(place.size) == size_of::<T>(), window.repeats) {
            (true, false) => Elements::Held(cast_slice(bytes)),
            (true, true) => Elements::RepeatedHeld(cast_slice(bytes)),
            (false, false) => Elements::Halves(cast_slice(bytes)),
            (false, true) => Elements::RepeatedHalves(cast_slice(bytes)),
        };
        Self {
            elements,
            row_stride: window.row_stride,
        }
    }
}

/// A chain with the operands of one block.
struct BoundChain<'a, T> {
    first: ChainOperand<'a, T>,
    /// An operation that takes no operand ignores the one beside it.
    links: &'a [(ChainOp, ChainOperand<'a, T>)],
    narrows: bool,
    len: usize,
    row_len: usize,
}

type Group<T, S> = [<T as fearless_simd::SimdFloatElement>::Native<S>; VECTORS];

impl<T: Real> BoundChain<'_, T> {
    /// The last group of a row overlaps the one before it, so there are no odd elements.
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, mut sink: BlockSink<'_, '_>) {
        let group_len = VECTORS * T::Native::<S>::LEN;
        let size = if self.narrows {
            size_of::<f16>()
        } else {
            size_of::<T>()
        };
        let mut staged = [T::zeroed(); MAX_GROUP_LEN];

        for row in 0..self.len / self.row_len {
            let mut done = 0;
            while done < self.row_len {
                let column = done.min(self.row_len - group_len);
                let group = self.pass(simd, row, column);

                done += match &mut sink {
                    BlockSink::Block(block) => {
                        let bytes = &mut block[(row * self.row_len + column) * size..];
                        self.store(simd, group, bytes);
                        prefetch_after(&bytes[..group_len * size]);
                        group_len
                    }
                    BlockSink::Stream(stream)
                        if stream.bytes_to_line() == 0 && column == done && !self.narrows =>
                    {
                        stream.write_vectors(simd, &group);
                        group_len
                    }
                    BlockSink::Stream(stream) => {
                        let head = stream.bytes_to_line();
                        let staged = cast_slice_mut(&mut staged);
                        self.store(simd, group, staged);

                        // The first group stops at a cache line, so that the rest fill theirs.
                        let fresh = &staged[(done - column) * size..group_len * size];
                        let len = if head == 0 {
                            fresh.len()
                        } else {
                            head.min(fresh.len())
                        };
                        stream.write(simd, &fresh[..len]);
                        len >> size.ilog2()
                    }
                };
            }
        }
    }

    #[inline(always)]
    fn store<S: Simd>(&self, simd: S, group: Group<T, S>, bytes: &mut [u8]) {
        let lanes = T::Native::<S>::LEN;
        let group_len = VECTORS * lanes;

        if size_of::<T>() == size_of::<f32>() && self.narrows {
            let halves: &mut [f16] = cast_slice_mut(&mut bytes[..group_len * size_of::<f16>()]);
            for (i, vector) in group.iter().enumerate() {
                narrow_at(
                    simd,
                    cast_slice(vector.as_slice()),
                    &mut halves[i * lanes..][..lanes],
                );
            }
        } else {
            let elements: &mut [T] = cast_slice_mut(&mut bytes[..group_len * size_of::<T>()]);
            for (i, vector) in group.iter().enumerate() {
                vector.store_slice(&mut elements[i * lanes..][..lanes]);
            }
        }
    }

    /// Takes the group that begins at a column of a row through the links.
    #[inline(always)]
    fn pass<S: Simd>(&self, simd: S, row: usize, column: usize) -> Group<T, S> {
        let lanes = T::Native::<S>::LEN;
        let zero = splat::<T, S>(simd, 0.0);
        let mut running = [zero; VECTORS];

        // Updates each running vector, alone or with the matching vector of an operand.
        macro_rules! each {
            (|$x:pat_param| $value:expr) => {
                each!(_i, |$x| $value)
            };
            ($i:ident, |$x:pat_param| $value:expr) => {
                for ($i, slot) in running.iter_mut().enumerate() {
                    let $x = *slot;
                    *slot = $value;
                }
            };
            ($operand:expr, |$x:pat_param, $other:ident| $value:expr) => {{
                let start = row * $operand.row_stride;
                match $operand.elements {
                    Elements::Held(elements) => {
                        let group = &elements[start + column..][..VECTORS * lanes];
                        prefetch_after(cast_slice(group));
                        each!(i, |$x| {
                            let $other =
                                T::Native::<S>::from_slice(simd, &group[i * lanes..][..lanes]);
                            $value
                        });
                    }
                    Elements::Halves(halves) if size_of::<T>() == size_of::<f32>() => {
                        let group = &halves[start + column..][..VECTORS * lanes];
                        prefetch_after(cast_slice(group));
                        each!(i, |$x| {
                            let $other = widened::<T, S>(simd, &group[i * lanes..][..lanes]);
                            $value
                        });
                    }
                    repeated => {
                        let $other = repeated.splat(simd, start);
                        each!(|$x| $value);
                    }
                }
            }};
        }

        each!(self.first, |_, loaded| loaded);
        for (op, operand) in self.links {
            match op {
                ChainOp::Add => each!(operand, |a, b| a + b),
                ChainOp::Sub => each!(operand, |a, b| a - b),
                ChainOp::SubFrom => each!(operand, |b, a| a - b),
                ChainOp::Mul => each!(operand, |a, b| a * b),
                ChainOp::Div => each!(operand, |a, b| a / b),
                ChainOp::DivFrom => each!(operand, |b, a| a / b),
                ChainOp::Max => each!(operand, |a, b| larger(a, b)),
                ChainOp::MaxFrom => each!(operand, |b, a| larger(a, b)),
                ChainOp::Min => each!(operand, |a, b| smaller(a, b)),
                ChainOp::MinFrom => each!(operand, |b, a| smaller(a, b)),
                ChainOp::Abs => each!(|x| x.abs()),
                ChainOp::Neg => each!(|x| -x),
                ChainOp::Square => each!(|x| x * x),
                ChainOp::Sqrt => each!(|x| x.sqrt()),
                ChainOp::Relu => each!(|x| x.simd_le(zero).select(zero, x)),
                ChainOp::Radicand => each!(|x| x.is_infinite().select(x.abs(), x + zero)),
            }
        }

        // Every link keeps a NaN, so it is enough to give it its fixed bits once, at the end.
        each!(|x| canonical(x));
        running
    }
}

impl<T: Real> Elements<'_, T> {
    /// One element in every lane.
    #[inline(always)]
    fn splat<S: Simd>(self, simd: S, index: usize) -> T::Native<S> {
        match self {
            Self::Held(held) | Self::RepeatedHeld(held) => SimdBase::splat(simd, held[index]),
            Self::Halves(halves) | Self::RepeatedHalves(halves) => widened::<T, S>(
                simd,
                &[halves[index]; MAX_GROUP_LEN / VECTORS][..T::Native::<S>::LEN],
            ),
        }
    }
}

#[inline(always)]
fn splat<T: Real, S: Simd>(simd: S, x: f64) -> T::Native<S> {
    SimdBase::splat(simd, T::from_f64(x))
}

/// A vector of halves. Only a chain of `f32` has any.
#[inline(always)]
fn widened<T: Real, S: Simd>(simd: S, halves: &[f16]) -> T::Native<S> {
    let mut vector = splat::<T, S>(simd, 0.0);
    widen_at(simd, halves, cast_slice_mut(vector.as_mut_slice()));
    vector
}
