//! The codelet that runs a kernel: a loop over the blocks, around a loop over the steps.

use bytemuck::cast_slice_mut;
use poplar_sim::FloatBehaviour;
use poplar_sim::prelude::*;

use super::block::{BlockData, wide};
use super::broadcast::BroadcastPattern;
use super::error::ArithmeticError;
use super::fill::fill;
use super::layout::KernelLayout;
use super::memory::{BlockRange, FreshOutputs, KernelMemory, RegisterFile};
use super::rounding::HalfRounding;
use super::step::{Action, KernelStep, Place};
use super::{cast, chain, float, integer, traps};
use crate::stream::{LINE_BYTES, Stream, prefetch_after};

codelet! {
    /// Applies a kernel to `len` elements. [`KernelFields`](super::KernelFields) describes the
    /// fields that the caller connects.
    pub(super) struct Map {
        inputs: InputList<Dyn>,
        outputs: OutputList<Dyn>,
        updated: InOutList<Dyn>,
        patterns: Table<BroadcastPattern>,
        registers: Scratch<u64>,
        steps: Table<KernelStep>,
        layout: Param<KernelLayout>,
        len: Param<usize>,
    }
}

impl Codelet for Map {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let block_len = v.layout.block_len(v.len);

        // Registers start on a cache line, so that no vector straddles two.
        let scratch: &mut [u8] = cast_slice_mut(v.registers);
        let padding = scratch.as_ptr().align_offset(LINE_BYTES).min(scratch.len());

        let mut outputs = v.outputs;
        let fresh_len = outputs.len();
        let fresh = if v.layout.bypasses_caches && fresh_len == 1 {
            FreshOutputs::Stream(Stream::new(outputs.row_mut(0)))
        } else {
            FreshOutputs::Rows(&mut outputs)
        };

        let mut interpreter = Interpreter {
            memory: KernelMemory {
                inputs: v.inputs,
                fresh,
                fresh_len,
                updated: v.updated,
                registers: &mut scratch[padding..],
                file: RegisterFile {
                    stride: block_len * v.layout.element_bytes as usize,
                    uniform: v.layout.prologue,
                },
            },
            patterns: v.patterns,
            behaviour: cx.float_behaviour(),
            rounding: HalfRounding::new(cx),
        };

        // The first block is the longest, so the prologue fills as much as any later block reads.
        let mut steps = v.steps;
        let mut start = 0;
        while start < v.len {
            let len = chain::round_down(block_len.min(v.len - start));
            interpreter.run_block(simd, steps, BlockRange { start, len })?;

            steps = &v.steps[v.layout.prologue as usize..];
            start += len;
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.layout.cost.worker_cycles(n.len, target)
    }
}

/// The state of one execution of a vertex.
struct Interpreter<'a, 'rows> {
    memory: KernelMemory<'a, 'rows>,
    patterns: &'a [BroadcastPattern],
    behaviour: FloatBehaviour,
    rounding: HalfRounding,
}

impl Interpreter<'_, '_> {
    #[inline(always)]
    fn run_block(
        &mut self,
        simd: impl Simd,
        mut steps: &[KernelStep],
        range: BlockRange,
    ) -> Result<(), ArithmeticError> {
        // Traps need the result of every step, which a chain does not keep.
        let runs_chains = range.len >= chain::GRAIN && !self.behaviour.traps();

        while let [step, rest @ ..] = steps {
            if runs_chains && step.chain_len > 0 {
                let (links, rest) = steps.split_at(step.chain_len.into());
                let result = links[links.len() - 1].result;
                let (readable, destination) = self.memory.split(range, result);
                chain::run(simd, links, &readable, destination);
                steps = rest;
            } else {
                self.run_step(simd, step, range)?;
                steps = rest;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn run_step(
        &mut self,
        simd: impl Simd,
        step: &KernelStep,
        range: BlockRange,
    ) -> Result<(), ArithmeticError> {
        if let Action::Read(source) = step.action {
            self.memory.read(range, source, self.patterns, step.result);
            return Ok(());
        }

        let (readable, destination) = self.memory.split(range, step.result);
        let [a, b, c] = step.operands;
        let mut block = BlockData {
            operands: [readable.get(a), readable.get(b), readable.get(c)],
            result: destination.into_block(),
        };

        apply(simd, step, &mut block, &mut self.rounding)?;
        if self.behaviour.traps() {
            traps::check(self.behaviour, step, &block)?;
        }

        for (place, operand) in step.operands.iter().zip(block.operands) {
            if matches!(place, Place::Input { .. }) {
                prefetch_after(operand);
            }
        }
        Ok(())
    }
}

/// Picks the loop for a step, and runs it.
#[inline(always)]
fn apply(
    simd: impl Simd,
    step: &KernelStep,
    block: &mut BlockData<'_>,
    rounding: &mut HalfRounding,
) -> Result<(), ArithmeticError> {
    let KernelStep { action, dtype, .. } = *step;
    match action {
        Action::Unary(op) if dtype.is_float() => float::unary(simd, op, dtype, block),
        Action::Unary(op) => integer::unary(op, dtype, block)?,
        Action::Binary(op) if dtype.is_float() => float::binary(simd, op, dtype, block),
        Action::Binary(op) => integer::binary(simd, op, dtype, block)?,
        Action::Select => match action.result_size(dtype) {
            1 => block.select::<u8>(),
            4 => wide!(simd, block.select::<u32>()),
            _ => block.select::<u64>(),
        },
        Action::Cast(to) => cast::cast(dtype, to, block),
        Action::Widen => cast::widen(dtype, block),
        Action::Narrow if dtype.is_float() => {
            rounding.narrow(block.operand(0), cast_slice_mut(block.result))?;
        }
        Action::Narrow => cast::truncate(dtype, block),
        Action::Copy => block.result.copy_from_slice(block.operands[0]),
        Action::Constant(bits) => {
            let size = action.result_size(dtype).into();
            fill(block.result, size, u64::from_le_bytes(bits));
        }
        Action::Read(_) => unreachable!("reads are not computed"),
    }
    Ok(())
}
