//! Chooses how long a kernel's blocks are, and so how much scratch its registers take.
//!
//! A longer block spreads the cost of choosing each step over more elements, but all the registers
//! together must stay in the first-level cache of the host, or be a small part of a tile's memory.

use poplar_sim::Target;

use super::cost::KernelCost;
use super::step::{KernelStep, Place};
use crate::stream::LINE_BYTES;

/// Blocks are whole multiples of this many elements, which keeps every register aligned.
const MIN_BLOCK: usize = 8;
/// The most elements in a block: enough to hide the cost of choosing each step.
const MAX_BLOCK: usize = 512;
/// A kernel that is one chain has no results to keep in the cache, so its blocks may be longer.
const MAX_CHAIN_BLOCK: usize = 2048;

/// What the registers may take of the host's first-level cache.
const HOST_WORKSPACE_BYTES: usize = 32 << 10;
/// What the registers may take of a tile's memory.
const TILE_WORKSPACE_BYTES: usize = 8 << 10;

/// An output of so many elements has left the host's caches before anything reads it.
const UNCACHED_LEN: usize = 1 << 21;

/// How a kernel's steps divide, and what they need of a tile.
#[derive(Clone, Copy, Debug)]
pub(super) struct KernelLayout {
    /// The number of leading steps that run for the first block alone. Step `i` of them fills
    /// register `i` with one value.
    pub prologue: u32,
    registers: u32,
    /// The bytes of the widest element in any register.
    pub element_bytes: u32,
    max_block: u32,
    /// Whether the output is so long that it is best written round the caches.
    pub bypasses_caches: bool,
    pub cost: KernelCost,
}

impl KernelLayout {
    /// The layout for a kernel whose vertices together have `len` elements.
    pub(super) fn new(
        prologue: &[KernelStep],
        body: &[KernelStep],
        target: &Target,
        len: usize,
    ) -> Self {
        let mut registers = 0;
        let mut element_bytes = 0;
        for step in prologue.iter().chain(body) {
            if let Place::Register { index, size } = step.result {
                registers = registers.max(u32::from(index) + 1);
                element_bytes = element_bytes.max(size.into());
            }
        }

        let workspace = if target.is_host() {
            HOST_WORKSPACE_BYTES
        } else {
            TILE_WORKSPACE_BYTES
        };
        let longest = match body.first() {
            Some(first) if usize::from(first.chain_len) == body.len() => MAX_CHAIN_BLOCK,
            _ => MAX_BLOCK,
        };
        let fitting = workspace / (registers * element_bytes).max(1) as usize;

        Self {
            prologue: prologue.len() as u32,
            registers,
            element_bytes,
            max_block: 1 << fitting.clamp(MIN_BLOCK, longest).ilog2(),
            bypasses_caches: target.is_host() && len >= UNCACHED_LEN,
            cost: KernelCost::of(prologue, body, target),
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
