//! The codelet that runs a kernel over a tile's elements, block by block.

use bytemuck::cast_slice_mut;
use poplar_sim::prelude::*;

use super::block::{Block, wide};
use super::chain::{self, GRAIN};
use super::fill::fill;
use super::kernel::{Op, Place};
use super::memory::{Memory, Span};
use super::{ArithmeticError, HalfRounding, Layout, Pattern, Step, cast, float, integer, traps};
use crate::math;
use crate::stream::{Bypass, LINE_BYTES, prefetch_after};

codelet! {
    /// Applies a [`Kernel`](super::Kernel) to `len` elements.
    pub struct Map {
        /// A row for each input.
        inputs: InputList<Dyn>,
        /// A row for each of the kernel's first outputs.
        outputs: OutputList<Dyn>,
        /// A row for each of its remaining outputs, which it reads too.
        updated: InOutList<Dyn>,
        /// One for each input, or none if no input is a [broadcast](super::Source::Broadcast).
        patterns: Table<Pattern>,
        /// [`Layout::scratch`] words.
        registers: Scratch<u64>,
        /// The kernel's steps.
        steps: Table<Step>,
        /// The kernel's layout.
        layout: Param<Layout>,
        /// The elements of each output.
        len: Param<usize>,
    }
}

impl Codelet for Map {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let block_len = v.layout.block(v.len);
        let scratch: &mut [u8] = cast_slice_mut(v.registers);
        // Registers start on a cache line, so that no vector straddles two.
        let padding = scratch.as_ptr().align_offset(LINE_BYTES).min(scratch.len());
        let mut memory = Memory {
            inputs: v.inputs,
            outputs: v.outputs,
            updated: v.updated,
            registers: &mut scratch[padding..],
            stride: block_len * v.layout.element_bytes as usize,
            uniform: v.layout.prologue,
        };
        let (behaviour, mut rounding) = (cx.float_behaviour(), HalfRounding::new(cx));
        let traps = behaviour.traps();
        let bypass = v.layout.bypasses_caches.then(Bypass::new);

        let (mut start, mut first_step) = (0, 0);
        while start < v.len {
            // The first block is the longest, and only the last may be too short for a chain.
            let room = block_len.min(v.len - start);
            let span = Span {
                start,
                len: if room < GRAIN {
                    room
                } else {
                    room - room % GRAIN
                },
            };
            let mut steps = &v.steps[first_step..];
            while let [step, rest @ ..] = steps {
                // Traps need the result of every step.
                if step.links > 0 && span.len >= GRAIN && !traps {
                    let (links, rest) = steps.split_at(step.links.into());
                    let place = links[links.len() - 1].result;
                    let bypass = bypass.as_ref().filter(|_| memory.is_only_written(place));
                    let (readable, result) = memory.split(span, place);
                    chain::run(simd, links, &readable, result, bypass);
                    steps = rest;
                    continue;
                }
                if let Op::Read(source) = step.op {
                    memory.read(span, source, v.patterns, step.result);
                } else {
                    let ((readable, result), [a, b, c]) =
                        (memory.split(span, step.result), step.operands);
                    let mut block = Block {
                        operands: [readable.get(a), readable.get(b), readable.get(c)],
                        result,
                    };
                    apply(simd, step, &mut block, &mut rounding)?;
                    if traps {
                        traps::check(behaviour, step, &block)?;
                    }
                    for (place, operand) in step.operands.iter().zip(block.operands) {
                        if matches!(place, Place::Input { .. }) {
                            prefetch_after(operand);
                        }
                    }
                }
                steps = rest;
            }
            (start, first_step) = (start + span.len, v.layout.prologue as usize);
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.layout.cost.worker_cycles(n.len, target)
    }
}

#[inline(always)]
fn apply(
    simd: impl Simd,
    &Step { op, dtype, .. }: &Step,
    block: &mut Block<'_>,
    rounding: &mut HalfRounding,
) -> Result<(), ArithmeticError> {
    match op {
        Op::Unary(op) if dtype.is_float() => float::unary(simd, op, block),
        Op::Binary(op) if dtype.is_float() => float::binary(simd, op, block),
        Op::Unary(op) => integer::unary(op, dtype, block)?,
        Op::Binary(op) => integer::binary(simd, op, dtype, block)?,
        Op::Select => match op.result_size(dtype) {
            1 => block.select::<u8>(),
            4 => wide!(simd, block.select::<u32>()),
            _ => block.select::<u64>(),
        },
        Op::Cast(to) => cast::cast(dtype, to, block),
        Op::Widen => math::widen(block.operand(0), cast_slice_mut(block.result)),
        Op::Narrow => rounding.narrow(block.operand(0), cast_slice_mut(block.result))?,
        Op::Copy => block.result.copy_from_slice(block.operands[0]),
        Op::Constant(bits) => fill(
            block.result,
            op.result_size(dtype).into(),
            u64::from_le_bytes(bits),
        ),
        Op::Read(_) => unreachable!("reads are not computed"),
    }
    Ok(())
}
