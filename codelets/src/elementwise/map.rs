//! The codelet that runs a kernel over a tile's share of a map.

use bytemuck::cast_slice_mut;
use fearless_simd::Level;
use poplar_sim::codelet::Code;
use poplar_sim::prelude::*;

use super::cost::further_runs_cycles;
use super::error::ArithmeticError;
use super::run::{KernelCode, RunComputer};
use super::runs::{RunStarts, VertexRuns};

codelet! {
    /// Applies a kernel to some runs of elements. [`KernelFields`](super::KernelFields) describes
    /// the fields that the caller connects.
    pub(super) struct Map {
        inputs: InputList<Dyn>,
        outputs: OutputList<Dyn>,
        updated: InOutList<Dyn>,
        starts: Table<RunStarts>,
        registers: Scratch<u64>,
        code: Code<KernelCode>,
    }
}

impl Codelet for Map {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        Ok(run(simd.level(), cx, v)?)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let runs = n.code.per_output(n.outputs.rows + n.updated.rows);
        let len = n.code.per_output(n.outputs.elements + n.updated.elements);
        n.code.layout.cost.worker_cycles(len, target) + further_runs_cycles(runs, target)
    }

    fn check(n: Sizes<'_, Self>, _: &Target) -> Result<(), String> {
        let written = n.outputs.rows + n.updated.rows;
        let runs = n.code.per_output(written);
        let outputs = n.code.output_sizes.len();
        if written != runs * outputs {
            return Err(format!("{outputs} outputs cannot share {written} rows"));
        }

        let inputs = n.code.inputs.iter();
        let rows = inputs.map(|input| if input.pattern.is_scalar() { 1 } else { runs });
        let wanted: usize = rows.sum();
        let found = n.inputs.rows;
        if found != wanted {
            return Err(format!(
                "{runs} runs take {wanted} rows of inputs, not {found}"
            ));
        }
        Ok(())
    }
}

/// This is compiled once. Each step picks the loop for `level` itself.
#[inline(never)]
fn run(level: Level, cx: &Context, v: View<'_, Map>) -> Result<(), ArithmeticError> {
    let mut computer = RunComputer::new(level, cx, v.code, cast_slice_mut(v.registers));
    let mut runs = VertexRuns {
        code: v.code,
        count: v.code.per_output(v.outputs.len() + v.updated.len()),
        inputs: v.inputs,
        fresh: v.outputs,
        updated: v.updated,
    };
    runs.compute(v.starts, &mut computer)
}
