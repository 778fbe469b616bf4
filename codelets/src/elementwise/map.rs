//! The codelet that runs a kernel over a tile's elements, block by block.

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::codelet::Rows;
use poplar_sim::prelude::*;

use super::block::{Block, by_size, wide};
use super::kernel::{LINE_BYTES, Op, Place};
use super::{ArithmeticError, HalfRounding, Layout, Pattern, Source, Step, cast, float, integer, traps};
use crate::math;

codelet! {
    /// Applies a [`Kernel`](super::Kernel) to `len` elements.
    pub struct Map {
        /// A row for each input.
        inputs: InputList<Dyn>,
        /// A row for each of the kernel's first outputs.
        outputs: OutputList<Dyn>,
        /// A row for each of its remaining outputs, which it reads too.
        updated: InOutList<Dyn>,
        /// One for each input, or none if no input is a [`Source::Broadcast`].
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
    fn compute<S: Simd>(simd: S, cx: &mut Context, mut v: View<'_, Self>) -> Result<(), Fault> {
        let block_len = v.layout.block(v.len);
        let stride = block_len * v.layout.element_bytes as usize;
        let scratch: &mut [u8] = cast_slice_mut(v.registers);
        let padding = scratch.as_ptr().align_offset(LINE_BYTES).min(scratch.len());
        let registers = &mut scratch[padding..];
        let behaviour = cx.float_behaviour();
        let mut rounding = HalfRounding::new(cx);

        for start in (0..v.len).step_by(block_len) {
            let span = Span { start, len: block_len.min(v.len - start) };
            for step in &v.steps[if start == 0 { 0 } else { v.layout.prologue as usize }..] {
                if let (Op::Read(Source::Output(index)), Place::Register { index: to, size }) =
                    (step.op, step.result)
                {
                    let saved =
                        &v.updated.as_rows().row(usize::from(index) - v.outputs.len())[span.bytes(size)];
                    registers[usize::from(to) * stride..][..saved.len()].copy_from_slice(saved);
                    continue;
                }
                let (others, result) = match step.result {
                    Place::Register { index, size } => {
                        let (below, rest) = registers.split_at_mut(usize::from(index) * stride);
                        let (own, above) = rest.split_at_mut(stride);
                        (Registers { below, above, stride }, &mut own[..span.len * usize::from(size)])
                    }
                    Place::Output { index, size } => {
                        let row = match usize::from(index).checked_sub(v.outputs.len()) {
                            None => v.outputs.row_mut(index.into()),
                            Some(index) => v.updated.row_mut(index),
                        };
                        (Registers { below: registers, above: &[], stride }, &mut row[span.bytes(size)])
                    }
                    _ => unreachable!("a step writes a register or an output"),
                };
                let [a, b, c] = step.operands;
                let fetch = |place| span.fetch(place, &v.inputs, &others);
                let mut block = Block { operands: [fetch(a), fetch(b), fetch(c)], result };
                match step.op {
                    Op::Read(source) => read(source, step.dtype, &v.inputs, v.patterns, start, block.result),
                    _ => apply(simd, step, &mut block, &mut rounding)?,
                }
                if behaviour.traps() {
                    traps::check(behaviour, step, &block)?;
                }
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.layout.cost.worker_cycles(n.len, target)
    }
}

/// The registers on either side of the one that is being written.
struct Registers<'a> {
    below: &'a [u8],
    above: &'a [u8],
    stride: usize,
}

/// The elements of the current block.
#[derive(Clone, Copy)]
struct Span {
    start: usize,
    len: usize,
}

impl Span {
    #[inline(always)]
    fn bytes(self, size: u8) -> std::ops::Range<usize> {
        self.start * usize::from(size)..(self.start + self.len) * usize::from(size)
    }

    #[inline(always)]
    fn fetch<'a>(self, place: Place, inputs: &Rows<'a, u8>, registers: &Registers<'a>) -> &'a [u8] {
        match place {
            Place::Input { index, size } => &inputs.row(index.into())[self.bytes(size)],
            Place::Register { index, size } => {
                let Registers { below, above, stride } = *registers;
                let at = usize::from(index) * stride;
                let onwards =
                    if at < below.len() { &below[at..] } else { &above[at - below.len() - stride..] };
                &onwards[..self.len * usize::from(size)]
            }
            Place::None | Place::Output { .. } => &[],
        }
    }
}

#[inline(never)]
fn read(
    source: Source,
    dtype: DType,
    inputs: &Rows<'_, u8>,
    patterns: &[Pattern],
    start: usize,
    to: &mut [u8],
) {
    match source {
        Source::Scalar(index) => {
            by_size!(dtype.size(), T => cast_slice_mut::<u8, T>(to).fill(cast_slice(inputs.row(index.into()))[0]));
        }
        Source::Broadcast(index) => {
            patterns[usize::from(index)].gather(dtype.size(), inputs.row(index.into()), start, to);
        }
        Source::Input(_) | Source::Output(_) => unreachable!("the interpreter reads these itself"),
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
        Op::Constant(bits) => {
            super::fill::fill(block.result, op.result_size(dtype).into(), u64::from_le_bytes(bits))
        }
        Op::Read(_) => unreachable!("reads are not computed"),
    }
    Ok(())
}
