//! Computes one run of a map: picks a program, and takes each block through it.

use fearless_simd::Level;
use poplar_sim::codelet::Context;
use poplar_sim::{DType, FloatBehaviour};
use smallvec::SmallVec;

use super::broadcast::RunPattern;
use super::cuts::{BlockRange, stretches};
use super::error::ArithmeticError;
use super::interpreter::Interpreter;
use super::layout::KernelLayout;
use super::memory::{FreshOutputs, KernelMemory, RegisterFile};
use super::pattern::BroadcastPattern;
use super::program::KernelPrograms;
use super::rounding::HalfRounding;
use crate::stream::{Stream, from_a_cache_line};

/// Something for each input, or for each output. Few kernels have so many that this allocates.
type PerOperand<T> = SmallVec<[T; 8]>;

/// All of a kernel that a tile would have as code.
#[derive(Debug)]
pub(super) struct KernelCode {
    pub programs: KernelPrograms,
    pub layout: KernelLayout,
    pub inputs: Vec<KernelInput>,
    /// The bytes of an element of each output.
    pub output_sizes: Vec<usize>,
}

/// An input of a [`Kernel`](super::Kernel).
#[derive(Clone, Debug)]
pub struct KernelInput {
    /// The type of its elements.
    pub dtype: DType,
    /// How it lines up with the whole output.
    pub pattern: BroadcastPattern,
}

impl KernelCode {
    /// One output's share of the rows or the elements of them all.
    pub(super) fn per_output(&self, total: usize) -> usize {
        total / self.output_sizes.len().max(1)
    }
}

/// The operands of one run, each in one piece.
#[derive(Default)]
pub(super) struct RunOperands<'a> {
    pub len: usize,
    pub inputs: PerOperand<&'a [u8]>,
    /// One for each input.
    pub patterns: PerOperand<RunPattern<'a>>,
    /// The first `fresh_len` are only written.
    pub outputs: PerOperand<&'a mut [u8]>,
    pub fresh_len: usize,
    /// Whether the outputs lie in their tensors, and so are not about to be read again.
    pub is_in_place: bool,
}

/// What the runs of one execution of a vertex share.
pub(super) struct RunComputer<'a> {
    pub level: Level,
    code: &'a KernelCode,
    registers: &'a mut [u8],
    behaviour: FloatBehaviour,
    rounding: HalfRounding,
}

impl<'a> RunComputer<'a> {
    pub(super) fn new(
        level: Level,
        cx: &Context,
        code: &'a KernelCode,
        scratch: &'a mut [u8],
    ) -> Self {
        Self {
            level,
            code,
            registers: from_a_cache_line(scratch),
            behaviour: cx.float_behaviour(),
            rounding: HalfRounding::new(cx),
        }
    }

    pub(super) fn compute(&mut self, run: &mut RunOperands<'_>) -> Result<(), ArithmeticError> {
        let KernelCode {
            programs, layout, ..
        } = self.code;
        let has_default_behaviour = self.behaviour == FloatBehaviour::default();
        let cutting_patterns = if programs.reads_by_rows() {
            &run.patterns[..]
        } else {
            &[]
        };

        for stretch in stretches(run.len, cutting_patterns) {
            let block_len = layout.block_len(stretch.len());
            let plan = programs.plan(
                self.level,
                stretch,
                block_len,
                &run.patterns,
                has_default_behaviour,
            );

            let (fresh, updated) = run.outputs.split_at_mut(run.fresh_len);
            let fresh = if plan.streams && run.is_in_place && fresh.len() == 1 {
                FreshOutputs::Stream(Stream::new(fresh[0]))
            } else {
                FreshOutputs::Rows(fresh)
            };
            let mut interpreter = Interpreter {
                level: self.level,
                memory: KernelMemory {
                    inputs: &run.inputs,
                    patterns: &run.patterns,
                    fresh,
                    fresh_len: run.fresh_len,
                    updated,
                    registers: self.registers,
                    file: RegisterFile {
                        stride: block_len * layout.element_bytes as usize,
                        uniform: plan.program.prologue.len(),
                    },
                },
                behaviour: self.behaviour,
                rounding: &mut self.rounding,
            };

            let uniform = BlockRange {
                start: 0,
                len: plan.uniform_len,
                row_len: run.len,
            };
            interpreter.run(&plan.program.prologue, uniform)?;
            for range in plan.cuts {
                interpreter.run(&plan.program.body, range)?;
            }
        }
        Ok(())
    }
}
