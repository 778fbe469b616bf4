//! Finds the current block of each place in a vertex's fields.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::codelet::{Rows, RowsMut};

use super::block::by_size;
use super::kernel::Place;
use super::{Pattern, Source};

/// The elements of the current block.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: usize,
    pub len: usize,
}

impl Span {
    #[inline(always)]
    fn bytes(self, size: u8) -> Range<usize> {
        self.start * usize::from(size)..(self.start + self.len) * usize::from(size)
    }
}

/// All that a kernel reads and writes.
pub(super) struct Memory<'a> {
    pub inputs: Rows<'a, u8>,
    pub outputs: RowsMut<'a, u8>,
    pub updated: RowsMut<'a, u8>,
    pub registers: &'a mut [u8],
    /// The bytes from one register to the next.
    pub stride: usize,
    /// How many registers, from the first, hold one value throughout.
    pub uniform: u32,
}

/// What a step may read: the inputs, and the registers on either side of the one that it writes.
pub(super) struct Readable<'a> {
    span: Span,
    inputs: Rows<'a, u8>,
    below: &'a [u8],
    above: &'a [u8],
    stride: usize,
    uniform: u32,
}

impl Memory<'_> {
    /// Whether a place is an output that the kernel never reads.
    #[inline(always)]
    pub(super) fn is_only_written(&self, place: Place) -> bool {
        matches!(place, Place::Output { index, .. } if usize::from(index) < self.outputs.len())
    }

    /// The block at `result`, apart from everything else.
    #[inline(always)]
    pub(super) fn split(&mut self, span: Span, result: Place) -> (Readable<'_>, &mut [u8]) {
        let Self {
            inputs,
            stride,
            uniform,
            ..
        } = *self;
        match result {
            Place::Register { index, size } => {
                let (below, rest) = self.registers.split_at_mut(usize::from(index) * stride);
                let (own, above) = rest.split_at_mut(stride);
                (
                    Readable {
                        span,
                        inputs,
                        below,
                        above,
                        stride,
                        uniform,
                    },
                    &mut own[..span.len * usize::from(size)],
                )
            }
            Place::Output { index, size } => {
                let row = match usize::from(index).checked_sub(self.outputs.len()) {
                    None => self.outputs.row_mut(index.into()),
                    Some(index) => self.updated.row_mut(index),
                };
                (
                    Readable {
                        span,
                        inputs,
                        below: self.registers,
                        above: &[],
                        stride,
                        uniform,
                    },
                    &mut row[span.bytes(size)],
                )
            }
            Place::None | Place::Input { .. } => {
                unreachable!("a step writes a register or an output")
            }
        }
    }

    /// Brings the block of a source that cannot be used where it lies to `result`.
    #[inline(never)]
    pub(super) fn read(&mut self, span: Span, source: Source, patterns: &[Pattern], result: Place) {
        let inputs = self.inputs;
        match (source, result) {
            (Source::Output(row), Place::Register { index, size }) => {
                let old = &self
                    .updated
                    .as_rows()
                    .row(usize::from(row) - self.outputs.len())[span.bytes(size)];
                self.registers[usize::from(index) * self.stride..][..old.len()]
                    .copy_from_slice(old);
            }
            (Source::Scalar(row), _) => {
                let (element, block) = (inputs.row(row.into()), self.split(span, result).1);
                by_size!(element.len(), T => cast_slice_mut::<u8, T>(block).fill(cast_slice(element)[0]));
            }
            (Source::Broadcast(row), _) => {
                let block = self.split(span, result).1;
                patterns[usize::from(row)].gather(
                    block.len() / span.len,
                    inputs.row(row.into()),
                    span.start,
                    block,
                );
            }
            _ => {
                unreachable!("an input is used where it lies, and an output is saved in a register")
            }
        }
    }
}

impl<'a> Readable<'a> {
    /// Whether every element of the block at a place has the same value.
    #[inline(always)]
    pub(super) fn is_uniform(&self, place: Place) -> bool {
        matches!(place, Place::Register { index, .. } if u32::from(index) < self.uniform)
    }

    /// The block at a place, which is empty for an operand that the step does not have.
    #[inline(always)]
    pub(super) fn get(&self, place: Place) -> &'a [u8] {
        let Self {
            span,
            inputs,
            below,
            above,
            stride,
            ..
        } = *self;
        match place {
            Place::Input { index, size } => &inputs.row(index.into())[span.bytes(size)],
            Place::Register { index, size } => {
                let at = usize::from(index) * stride;
                let onwards = if at < below.len() {
                    &below[at..]
                } else {
                    &above[at - below.len() - stride..]
                };
                &onwards[..span.len * usize::from(size)]
            }
            Place::None | Place::Output { .. } => &[],
        }
    }
}
