//! The codelet that runs a kernel: it picks a program, and takes each block through it.

use bytemuck::cast_slice_mut;
use fearless_simd::Level;
use poplar_sim::FloatBehaviour;
use poplar_sim::prelude::*;

use super::broadcast::BroadcastPattern;
use super::cuts::BlockRange;
use super::error::ArithmeticError;
use super::interpreter::Interpreter;
use super::layout::KernelLayout;
use super::memory::{FreshOutputs, KernelMemory, RegisterFile};
use super::program::KernelPrograms;
use super::rounding::HalfRounding;
use crate::stream::{LINE_BYTES, Stream};

codelet! {
    /// Applies a kernel to `len` elements. [`KernelFields`](super::KernelFields) describes the
    /// fields that the caller connects.
    pub(super) struct Map {
        inputs: InputList<Dyn>,
        outputs: OutputList<Dyn>,
        updated: InOutList<Dyn>,
        patterns: Table<BroadcastPattern>,
        registers: Scratch<u64>,
        programs: Table<KernelPrograms>,
        layout: Param<KernelLayout>,
        len: Param<usize>,
    }
}

impl Codelet for Map {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        Ok(run(simd.level(), cx, v)?)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.layout.cost.worker_cycles(n.len, target)
    }
}

/// This is compiled once. Each step picks the loop for `level` itself.
#[inline(never)]
fn run(level: Level, cx: &Context, v: View<'_, Map>) -> Result<(), ArithmeticError> {
    if v.len == 0 {
        return Ok(());
    }

    let behaviour = cx.float_behaviour();
    let block_len = v.layout.block_len(v.len);
    let has_default_behaviour = behaviour == FloatBehaviour::default();
    let plan = v.programs[0].plan(v.len, block_len, v.patterns, has_default_behaviour);

    let mut outputs = v.outputs;
    let fresh_len = outputs.len();
    let fresh = if plan.streams && fresh_len == 1 {
        FreshOutputs::Stream(Stream::new(outputs.row_mut(0)))
    } else {
        FreshOutputs::Rows(&mut outputs)
    };

    // Registers start on a cache line, so that no vector straddles two.
    let scratch: &mut [u8] = cast_slice_mut(v.registers);
    let padding = scratch.as_ptr().align_offset(LINE_BYTES).min(scratch.len());

    let mut interpreter = Interpreter {
        level,
        memory: KernelMemory {
            inputs: v.inputs,
            patterns: v.patterns,
            fresh,
            fresh_len,
            updated: v.updated,
            registers: &mut scratch[padding..],
            file: RegisterFile {
                stride: block_len * v.layout.element_bytes as usize,
                uniform: plan.program.prologue.len(),
            },
        },
        behaviour,
        rounding: HalfRounding::new(cx),
    };

    let uniform = BlockRange {
        start: 0,
        len: plan.uniform_len,
        row_len: v.len,
    };
    interpreter.run(&plan.program.prologue, uniform)?;
    for range in plan.cuts {
        interpreter.run(&plan.program.body, range)?;
    }
    Ok(())
}
