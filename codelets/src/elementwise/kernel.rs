//! A compiled expression: a list of steps over registers that each hold one block of elements.

use std::sync::Arc;

use poplar_sim::{DType, Target};

use super::cost::Cost;
use super::{BinaryOp, UnaryOp};
use crate::stream::LINE_BYTES;

/// The most elements in a block: enough to hide the cost of choosing each step.
const MAX_BLOCK: usize = 512;
/// A kernel that is one chain has no results to keep in the cache, so its blocks may be longer.
const MAX_CHAIN_BLOCK: usize = 2048;
/// What the registers may take of the host's first-level cache, and of a tile's memory.
const HOST_WORKSPACE_BYTES: usize = 32 << 10;
const TILE_WORKSPACE_BYTES: usize = 8 << 10;
/// An output of so many elements has left the host's caches before anything reads it.
const UNCACHED_LEN: usize = 1 << 21;
/// Blocks are whole multiples of this many elements, which keeps every register aligned.
const MIN_BLOCK: usize = 8;

/// Where a kernel reads a value from. Each index is a row of a field of [`Map`](super::Map).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// An input with an element for each element of the output. It is read where it lies.
    Input(u16),
    /// An input of one element.
    Scalar(u16),
    /// An input whose elements repeat along some axes of the output, as its pattern says.
    Broadcast(u16),
    /// What an output held before the kernel ran. It must be one of the updated ones.
    Output(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    Read(Source),
    /// Little-endian bits. As bytes, they do not pad the step.
    Constant([u8; 8]),
    Copy,
    /// From stored `float16` to the `float32` that stands for it.
    Widen,
    Narrow,
    Cast(DType),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Select,
}

impl Op {
    /// The bytes of an element of the result, given the type of the operands.
    pub(super) fn result_size(self, dtype: DType) -> u8 {
        let widened = |dtype: DType| {
            if dtype == DType::F16 {
                4
            } else {
                dtype.size() as u8
            }
        };
        match self {
            Self::Read(_) | Self::Copy | Self::Narrow => dtype.size() as u8,
            Self::Cast(to) => widened(to),
            Self::Unary(op) if op.is_test() => 1,
            Self::Binary(op) if op.is_comparison() => 1,
            _ => widened(dtype),
        }
    }
}

/// Where a block lies, and the bytes of each of its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    None,
    Input { index: u16, size: u8 },
    Register { index: u16, size: u8 },
    Output { index: u16, size: u8 },
}

/// One loop over a block. Its result is never in the place of an operand.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub(super) op: Op,
    pub(super) dtype: DType,
    pub(super) operands: [Place; 3],
    pub(super) result: Place,
    /// If a [chain](super::chain) starts here, its number of steps; otherwise 0.
    pub(super) links: u8,
}

/// How a kernel's steps divide, and what they need of a tile.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The leading steps, which run for the first block alone. Step `i` of them fills register `i` with one
    /// value.
    pub(super) prologue: u32,
    registers: u32,
    /// The bytes of the widest element in any register.
    pub(super) element_bytes: u32,
    max_block: u32,
    pub(super) bypasses_caches: bool,
    pub(super) cost: Cost,
}

impl Layout {
    /// The elements in a block, for a vertex of `len`.
    pub(super) fn block(&self, len: usize) -> usize {
        len.max(1)
            .next_multiple_of(MIN_BLOCK)
            .min(self.max_block as usize)
    }

    /// The words of scratch that a vertex of `len` elements needs.
    pub fn scratch(&self, len: usize) -> usize {
        match self.registers as usize * self.element_bytes as usize * self.block(len) {
            0 => 0,
            bytes => (bytes + LINE_BYTES) / size_of::<u64>(),
        }
    }
}

/// What [`KernelBuilder`](super::KernelBuilder) makes: the parameters that the vertices of one map share.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// For [`Map::steps`](super::Map::steps).
    pub steps: Arc<[Step]>,
    /// For [`Map::layout`](super::Map::layout).
    pub layout: Layout,
}

impl Kernel {
    pub(super) fn new(prologue: &[Step], body: &[Step], target: &Target, len: usize) -> Self {
        let steps: Arc<[Step]> = [prologue, body].concat().into();
        let (mut registers, mut element_bytes) = (0, 0);
        for step in steps.iter() {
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
        let fitting = workspace / (registers * element_bytes).max(1) as usize;
        let is_one_chain = body
            .first()
            .is_some_and(|step| usize::from(step.links) == body.len());
        let max_block = 1
            << fitting
                .clamp(
                    MIN_BLOCK,
                    if is_one_chain {
                        MAX_CHAIN_BLOCK
                    } else {
                        MAX_BLOCK
                    },
                )
                .ilog2();
        let layout = Layout {
            prologue: prologue.len() as u32,
            registers,
            element_bytes,
            max_block,
            bypasses_caches: target.is_host() && len >= UNCACHED_LEN,
            cost: Cost::of(prologue, body),
        };
        Self { steps, layout }
    }
}
