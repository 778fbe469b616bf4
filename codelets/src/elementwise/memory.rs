//! Finds the current block of each place in one run of a vertex's fields.
//!
//! A step writes one place while it reads others, and the registers all lie in one scratch buffer.
//! So that this needs no `unsafe`, the buffer is split around the register that is written:
//!
//! ```text
//! | register 0 | register 1 | register 2 | register 3 |
//! |<------- below --------->|  written   |<- above -->|
//! ```

use fearless_simd::Level;

use super::broadcast::{RunPattern, Window};
use super::cuts::BlockRange;
use super::fill::repeat;
use super::step::{Area, KernelSource, Place};
use crate::stream::{Stream, Upcoming};

/// A run's field of up to this size is likely to be in a cache, where prefetches only cost time.
const CACHED_FIELD_BYTES: usize = 2 << 20;

/// The outputs that a kernel writes and never reads.
pub(super) enum FreshOutputs<'a, 'rows> {
    Rows(&'a mut [&'rows mut [u8]]),
    /// A single long output. A chain writes it, from the start.
    Stream(Stream<'a>),
}

/// Where a step puts its block.
pub(super) enum BlockSink<'a, 'stream> {
    Block(&'a mut [u8]),
    Stream(&'a mut Stream<'stream>),
}

impl<'a> BlockSink<'a, '_> {
    /// The block, for any step but a chain.
    #[inline(always)]
    pub(super) fn into_block(self) -> &'a mut [u8] {
        match self {
            Self::Block(block) => block,
            Self::Stream(_) => unreachable!("only a chain writes a stream"),
        }
    }
}

/// How the registers lie in their buffer.
#[derive(Clone, Copy)]
pub(super) struct RegisterFile {
    /// The bytes from one register to the next.
    pub stride: usize,
    /// How many registers, from the first, hold one value throughout.
    pub uniform: usize,
}

/// All that a kernel reads and writes.
pub(super) struct KernelMemory<'a, 'rows> {
    pub inputs: &'a [&'a [u8]],
    pub patterns: &'a [RunPattern<'a>],
    pub fresh: FreshOutputs<'a, 'rows>,
    /// The number of fresh outputs. The updated ones are numbered after them.
    pub fresh_len: usize,
    pub updated: &'a mut [&'rows mut [u8]],
    pub registers: &'a mut [u8],
    pub file: RegisterFile,
}

/// What a step may read: the inputs, and the registers on either side of the one that it writes.
pub(super) struct Readable<'a> {
    pub range: BlockRange,
    inputs: &'a [&'a [u8]],
    patterns: &'a [RunPattern<'a>],
    below: &'a [u8],
    above: &'a [u8],
    /// The first fresh output, unless the step writes an output.
    idle_output: Option<&'a [u8]>,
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
            patterns: self.patterns,
            below: &[],
            above: &[],
            idle_output: None,
            file: self.file,
        };

        let Place { area, index, size } = result;
        let destination = match area {
            Area::Register => {
                let stride = self.file.stride;
                let (below, rest) = self.registers.split_at_mut(usize::from(index) * stride);
                let (own, above) = rest.split_at_mut(stride);
                readable.below = below;
                readable.above = above;
                if let FreshOutputs::Rows([first, ..]) = &self.fresh {
                    readable.idle_output = Some(first);
                }
                BlockSink::Block(&mut own[..range.len * usize::from(size)])
            }
            Area::Output => {
                readable.below = self.registers;
                let index = usize::from(index);
                let bytes = range.bytes(size);
                match (index.checked_sub(self.fresh_len), &mut self.fresh) {
                    (Some(row), _) => BlockSink::Block(&mut self.updated[row][bytes]),
                    (None, FreshOutputs::Rows(rows)) => BlockSink::Block(&mut rows[index][bytes]),
                    (None, FreshOutputs::Stream(stream)) => BlockSink::Stream(stream),
                }
            }
            Area::Input | Area::Broadcast => {
                unreachable!("a step writes a register or an output")
            }
        };
        (readable, destination)
    }

    /// Brings to `result` the block of a source that cannot be used where it lies.
    #[inline(never)]
    pub(super) fn read(
        &mut self,
        level: Level,
        range: BlockRange,
        source: KernelSource,
        result: Place,
    ) {
        let inputs = self.inputs;
        let patterns = self.patterns;
        let Place { index, size, .. } = result;
        match source {
            KernelSource::Output(row) => {
                let row = usize::from(row) - self.fresh_len;
                let old = &self.updated[row][range.bytes(size)];
                let register = &mut self.registers[usize::from(index) * self.file.stride..];
                register[..old.len()].copy_from_slice(old);
            }
            KernelSource::Scalar(row) => {
                let element = inputs[usize::from(row)];
                let block = self.split(range, result).1.into_block();
                repeat(element, block);
            }
            KernelSource::Broadcast(row) => {
                let row = usize::from(row);
                let block = self.split(range, result).1.into_block();
                patterns[row].gather(level, size.into(), inputs[row], range.start, block);
            }
            KernelSource::Input(_) => unreachable!("an input is used where it lies"),
        }
    }
}

impl<'a> Readable<'a> {
    /// Whether every element of the block at a place has the same value.
    #[inline(always)]
    pub(super) fn is_uniform(&self, place: Place) -> bool {
        place.area == Area::Register && usize::from(place.index) < self.file.uniform
    }

    /// What a step on elements of `size` bytes should fetch, so that reads and writes of memory
    /// overlap: the block's output until that is written, and then the next block of an input.
    /// Where their elements have another size it is a wrong guess, which does no harm.
    #[inline(always)]
    pub(super) fn upcoming(&self, size: u8) -> Upcoming<'a> {
        let own = self.range.bytes(size);
        let next = own.end..own.end + own.len();
        let is_long = |field: &[u8]| field.len() > CACHED_FIELD_BYTES;
        let bytes = match self.idle_output {
            Some(output) => output.get(own).filter(|_| is_long(output)),
            None => {
                let input = self.inputs.iter().find(|input| is_long(input));
                input.and_then(|input| input.get(next))
            }
        };
        Upcoming::new(bytes.unwrap_or_default())
    }

    /// The block of an input or a register.
    #[inline(always)]
    pub(super) fn get(&self, place: Place) -> &'a [u8] {
        self.elements(place, self.range.len)
    }

    /// The first `len` elements of a block.
    #[inline(always)]
    fn elements(&self, Place { area, index, size }: Place, len: usize) -> &'a [u8] {
        let range = BlockRange { len, ..self.range };
        match area {
            Area::Input => &self.inputs[usize::from(index)][range.bytes(size)],
            Area::Register => {
                let stride = self.file.stride;
                let offset = usize::from(index) * stride;
                let onwards = if offset < self.below.len() {
                    &self.below[offset..]
                } else {
                    &self.above[offset - self.below.len() - stride..]
                };
                &onwards[..len * usize::from(size)]
            }
            Area::Broadcast | Area::Output => unreachable!("{area:?} has no block to read"),
        }
    }

    /// The bytes behind any operand of a chain or a pair, and where the block's rows lie in them.
    #[inline(always)]
    pub(super) fn window(&self, place: Place) -> (&'a [u8], Window) {
        let BlockRange { start, row_len, .. } = self.range;
        if place.area == Area::Broadcast {
            let row = usize::from(place.index);
            let pattern = &self.patterns[row];
            let first_byte = pattern.position(start) * usize::from(place.size);
            return (&self.inputs[row][first_byte..], pattern.window(row_len));
        }

        let repeats = self.is_uniform(place);
        let window = Window {
            row_stride: if repeats { 0 } else { row_len },
            repeats,
        };
        let len = if repeats { 1 } else { self.range.len };
        (self.elements(place, len), window)
    }
}
