//! The steps that a kernel is made of.
//!
//! A step applies one action to one block of elements. It names the places of its operands and of
//! its result, much as a machine instruction names registers, except that a register here holds a
//! whole block.
//!
//! A value has two forms. In a tensor it is *stored* in its own type. Between steps it is *held* in
//! the type that it is [computed in](DType::computed_in), which is wider for `float16` and the
//! narrow integers. Arithmetic sees only held values, so those types need no loops of their own.

use poplar_sim::DType;

use super::op::{BinaryOp, UnaryOp};

/// Where a kernel reads a value from. Each index is a row of the
/// [`KernelFields`](super::KernelFields).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KernelSource {
    /// An input with an element for each element of the output. It is read where it lies.
    Input(u16),
    /// An input of one element.
    Scalar(u16),
    /// An input whose elements repeat along some axes of the output, as its pattern says.
    Broadcast(u16),
    /// What an output held before the kernel ran. It must be one of the updated ones, which are
    /// numbered after the others.
    Output(u16),
}

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Action {
    Read(KernelSource),
    /// The little-endian bits of a held value. As bytes, they do not pad the step.
    Constant([u8; 8]),
    Copy,
    /// From the stored form to the held one, which is exact.
    Widen,
    /// From the held form to the stored one. A float is rounded, and an integer wraps.
    Narrow,
    Cast(DType),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Select,
}

impl Action {
    /// The bytes of an element of the result, given the type of the operands.
    pub(super) fn result_size(self, dtype: DType) -> u8 {
        let result = match self {
            Self::Read(_) | Self::Copy | Self::Narrow => dtype,
            Self::Cast(to) => to.computed_in(),
            Self::Unary(op) if op.is_test() => DType::Bool,
            Self::Binary(op) if op.is_comparison() => DType::Bool,
            _ => dtype.computed_in(),
        };
        result.size() as u8
    }
}

/// Where a block lies. `size` is the bytes of each of its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// Stands for an operand that the step does not have.
    None,
    Input {
        index: u16,
        size: u8,
    },
    Register {
        index: u16,
        size: u8,
    },
    Output {
        index: u16,
        size: u8,
    },
}

/// One loop over a block. Its result is never in the place of an operand.
#[derive(Clone, Copy, Debug)]
pub(super) struct KernelStep {
    pub action: Action,
    /// The type of the operands, as the expression names it.
    pub dtype: DType,
    pub operands: [Place; 3],
    pub result: Place,
    /// If a [chain](super::chain) starts here, its number of steps; otherwise 0.
    pub chain_len: u8,
}
