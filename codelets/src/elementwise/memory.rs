//! Finds the current block of each place in a vertex's fields.
//!
//! A step writes one place while it reads others, and the registers all lie in one scratch buffer.
//! So that this needs no `unsafe`, the buffer is split around the register that is written:
//!
//! ```text
//! | register 0 | register 1 | register 2 | register 3 |
//! |<------- below --------->|  written   |<- above -->|
//! ```

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::codelet::{Rows, RowsMut};

use super::block::by_size;
use super::broadcast::BroadcastPattern;
use super::step::{KernelSource, Place};
use crate::stream::Stream;

/// Which of a vertex's elements are in the current block.
#[derive(Clone, Copy)]
pub(super) struct BlockRange {
    pub start: usize,
    pub len: usize,
}

impl BlockRange {
    /// The block's bytes within a row whose elements have `size` bytes.
    #[inline(always)]
    fn bytes(self, size: u8) -> Range<usize> {
        let size = usize::from(size);
        self.start * size..(self.start + self.len) * size
    }
}

/// The outputs that a kernel writes and never reads.
pub(super) enum FreshOutputs<'a, 'rows> {
    Rows(&'a mut RowsMut<'rows, u8>),
    /// A single long output. One step writes it, a block at a time from the start.
    Stream(Stream<'a>),
}

/// Where a step puts its block.
pub(super) enum BlockSink<'a, 'stream> {
    Block(&'a mut [u8]),
    /// The next so many bytes of a stream.
    Stream(&'a mut Stream<'stream>, usize),
}

impl<'a> BlockSink<'a, '_> {
    /// The block, for a step that uses ordinary stores.
    #[inline(always)]
    pub(super) fn into_block(self) -> &'a mut [u8] {
        match self {
            Self::Block(block) => block,
            Self::Stream(stream, bytes) => stream.take(bytes),
        }
    }
}

/// How the registers lie in their buffer.
#[derive(Clone, Copy)]
pub(super) struct RegisterFile {
    /// The bytes from one register to the next.
    pub stride: usize,
    /// How many registers, from the first, hold one value throughout.
    pub uniform: u32,
}

/// All that a kernel reads and writes.
pub(super) struct KernelMemory<'a, 'rows> {
    pub inputs: Rows<'a, u8>,
    pub fresh: FreshOutputs<'a, 'rows>,
    /// The number of fresh outputs. The updated ones are numbered after them.
    pub fresh_len: usize,
    pub updated: RowsMut<'rows, u8>,
    pub registers: &'a mut [u8],
    pub file: RegisterFile,
}

/// What a step may read: the inputs, and the registers on either side of the one that it writes.
pub(super) struct Readable<'a> {
    range: BlockRange,
    inputs: Rows<'a, u8>,
    below: &'a [u8],
    above: &'a [u8],
    file: RegisterFile,
}

impl<'a> KernelMemory<'a, '_> {
    /// The block at `result`, apart from everything else.
    #[inline(always)]
    pub(super) fn split(
        &mut self,
        range: BlockRange,
        result: Place,
    ) -> (Readable<'_>, BlockSink<'_, 'a>) {
        let mut readable = Readable {
            range,
            inputs: self.inputs,
            below: &[],
            above: &[],
            file: self.file,
        };

        let destination = match result {
            Place::Register { index, size } => {
                let stride = self.file.stride;
                let (below, rest) = self.registers.split_at_mut(usize::from(index) * stride);
                let (own, above) = rest.split_at_mut(stride);
                readable.below = below;
                readable.above = above;
                BlockSink::Block(&mut own[..range.len * usize::from(size)])
            }
            Place::Output { index, size } => {
                readable.below = self.registers;
                let index = usize::from(index);
                let bytes = range.bytes(size);
                match (index.checked_sub(self.fresh_len), &mut self.fresh) {
                    (Some(row), _) => BlockSink::Block(&mut self.updated.row_mut(row)[bytes]),
                    (None, FreshOutputs::Rows(rows)) => {
                        BlockSink::Block(&mut rows.row_mut(index)[bytes])
                    }
                    (None, FreshOutputs::Stream(stream)) => BlockSink::Stream(stream, bytes.len()),
                }
            }
            Place::None | Place::Input { .. } => {
                unreachable!("a step writes a register or an output")
            }
        };
        (readable, destination)
    }

    /// Brings to `result` the block of a source that cannot be used where it lies.
    #[inline(never)]
    pub(super) fn read(
        &mut self,
        range: BlockRange,
        source: KernelSource,
        patterns: &[BroadcastPattern],
        result: Place,
    ) {
        let inputs = self.inputs;
        match (source, result) {
            (KernelSource::Output(row), Place::Register { index, size }) => {
                let row = usize::from(row) - self.fresh_len;
                let old = &self.updated.as_rows().row(row)[range.bytes(size)];
                let register = &mut self.registers[usize::from(index) * self.file.stride..];
                register[..old.len()].copy_from_slice(old);
            }
            (KernelSource::Scalar(row), _) => {
                let element = inputs.row(row.into());
                let block = self.split(range, result).1.into_block();
                by_size!(element.len(), T => {
                    cast_slice_mut::<u8, T>(block).fill(cast_slice(element)[0]);
                });
            }
            (KernelSource::Broadcast(row), _) => {
                let row = usize::from(row);
                let block = self.split(range, result).1.into_block();
                let size = block.len() / range.len;
                patterns[row].gather(size, inputs.row(row), range.start, block);
            }
            _ => unreachable!("an input is used where it lies, and an output saved in a register"),
        }
    }
}

impl<'a> Readable<'a> {
    /// Whether every element of the block at a place has the same value.
    #[inline(always)]
    pub(super) fn is_uniform(&self, place: Place) -> bool {
        matches!(place, Place::Register { index, .. } if u32::from(index) < self.file.uniform)
    }

    /// The block at a place, which is empty for an operand that the step does not have.
    #[inline(always)]
    pub(super) fn get(&self, place: Place) -> &'a [u8] {
        match place {
            Place::Input { index, size } => &self.inputs.row(index.into())[self.range.bytes(size)],
            Place::Register { index, size } => {
                let stride = self.file.stride;
                let offset = usize::from(index) * stride;
                let onwards = if offset < self.below.len() {
                    &self.below[offset..]
                } else {
                    &self.above[offset - self.below.len() - stride..]
                };
                &onwards[..self.range.len * usize::from(size)]
            }
            Place::None | Place::Output { .. } => &[],
        }
    }
}
