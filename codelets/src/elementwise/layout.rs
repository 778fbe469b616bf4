//! Chooses how long a kernel's blocks are, and so how much scratch its registers take.
//!
//! A longer block spreads the cost of choosing each step over more elements, but all the registers
//! together must stay in the first-level cache of the host, or be a small part of a tile's memory.

use poplar_sim::{DType, Target};

use super::cost::KernelCost;
use super::program::KernelPrograms;
use super::schedule::{Definition, KernelOutput};
use super::step::{Action, Area, KernelSource};
use crate::stream::LINE_BYTES;

/// Blocks are whole multiples of this many elements, which keeps every register aligned.
const MIN_BLOCK: usize = 8;
/// The most bytes in a block of the widest type: enough to hide the cost of choosing each step.
const MAX_BLOCK_BYTES: usize = 8 << 10;

/// What the registers may take of the host's first-level cache.
const HOST_WORKSPACE_BYTES: usize = 32 << 10;
/// What the registers may take of a tile's memory.
const TILE_WORKSPACE_BYTES: usize = 8 << 10;

/// As much as stays in a last-level cache of 32 MiB, which is a usual size. Streaming stores are
/// no faster than stores that hit that cache, and up to twice as fast as those that miss it.
const CACHED_BYTES: usize = 28 << 20;

/// Whether a kernel reads and writes so much that its output is best written round the caches.
pub(super) fn outgrows_caches(
    definitions: &[Definition],
    outputs: &[KernelOutput],
    len: usize,
) -> bool {
    let is_input =
        |value: &&Definition| matches!(value.action, Action::Read(KernelSource::Input(_)));
    let input_types = definitions.iter().filter(is_input).map(|input| input.dtype);
    let types = input_types.chain(outputs.iter().map(|output| output.dtype));
    len.saturating_mul(types.map(DType::size).sum()) > CACHED_BYTES
}

/// What a kernel needs of a tile, whichever of its programs runs.
#[derive(Clone, Copy, Debug)]
pub(super) struct KernelLayout {
    registers: u32,
    /// The bytes of the widest element in any register.
    pub element_bytes: u32,
    max_block: u32,
    pub cost: KernelCost,
}

impl KernelLayout {
    pub(super) fn new(programs: &KernelPrograms, target: &Target) -> Self {
        let mut registers = 0;
        let mut element_bytes = 0;
        let mut widest = 1;
        for step in programs.steps() {
            if step.result.area == Area::Register {
                registers = registers.max(u32::from(step.result.index) + 1);
                element_bytes = element_bytes.max(step.result.size.into());
            }
            let sizes = step.operands.iter().map(|operand| operand.size);
            widest = sizes.fold(widest.max(step.result.size), u8::max);
        }

        let workspace = if target.is_host() {
            HOST_WORKSPACE_BYTES
        } else {
            TILE_WORKSPACE_BYTES
        };
        let longest = MAX_BLOCK_BYTES / usize::from(widest);
        let fitting = workspace / (registers * element_bytes).max(1) as usize;

        Self {
            registers,
            element_bytes,
            max_block: 1 << fitting.clamp(MIN_BLOCK, longest).ilog2(),
            cost: KernelCost::of(&programs.stepwise, target),
        }
    }

    /// The elements in a block, for a vertex of `len`.
    pub(super) fn block_len(&self, len: usize) -> usize {
        len.max(1)
            .next_multiple_of(MIN_BLOCK)
            .min(self.max_block as usize)
    }

    /// The words of scratch that a vertex of `len` elements needs, with room to align them.
    pub(super) fn scratch_words(&self, len: usize) -> usize {
        match self.registers as usize * self.element_bytes as usize * self.block_len(len) {
            0 => 0,
            bytes => (bytes + LINE_BYTES) / size_of::<u64>(),
        }
    }
}
