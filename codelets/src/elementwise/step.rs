//! The steps that a kernel is made of.
//!
//! A step applies one action to one block of elements. It names the places of its operands and of
//! its result, much as a machine instruction names registers, except that a register here holds a
//! whole block.
//!
//! A `float16` value has two forms. In a tensor it is *stored* in its own type, and between steps
//! it is *held* as a `float32`. Every other type is held as it is stored.

use poplar_sim::DType;

use super::link::Chain;
use super::op::{BinaryOp, UnaryOp};

/// Where a kernel reads a value from. Each index counts the inputs, or the outputs, of the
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

/// The type in which a value lies between steps.
pub(super) fn held_as(dtype: DType) -> DType {
    if dtype == DType::F16 {
        DType::F32
    } else {
        dtype
    }
}

/// What a step does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Action {
    Read(KernelSource),
    /// Stands for a broadcast input, which a chain or a pair reads where it lies. It is no step.
    Locate(u16),
    /// The bits of a held value.
    Constant(u64),
    Copy,
    /// From the stored form of `float16` to the held one, which is exact.
    Widen,
    /// From the held form of `float16` to the stored one, which rounds it.
    Narrow,
    Cast(DType),
    Unary(UnaryOp),
    Binary(BinaryOp),
    Select,
    /// Gives −0 and −∞ the other sign, after which a square root is `pow(x, 0.5)`.
    Radicand,
    Chain(Chain),
    /// A [`Binary`](Self::Binary) action that reads its operands as a chain does.
    Pair(BinaryOp),
    /// The maximum and then the minimum of a value and two uniform bounds.
    Clamp,
}

impl Action {
    /// The bytes of an element of the result, given the type of the operands.
    pub(super) fn result_size(self, dtype: DType) -> u8 {
        let result = match self {
            Self::Read(_) | Self::Locate(_) | Self::Copy | Self::Narrow => dtype,
            Self::Chain(chain) if chain.narrows => DType::F16,
            Self::Cast(to) => held_as(to),
            Self::Unary(op) if op.is_test() => DType::Bool,
            Self::Binary(op) if op.is_comparison() => DType::Bool,
            _ => held_as(dtype),
        };
        result.size() as u8
    }
}

/// Where a block lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub area: Area,
    /// The number of an input, an output or a register.
    pub index: u16,
    /// The bytes of each element.
    pub size: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Area {
    Input,
    /// An input that has a pattern. Only a chain or a pair can read it.
    Broadcast,
    Register,
    Output,
}

/// One loop over a block. Its result is never in the place of an operand.
#[derive(Clone, Debug)]
pub(super) struct KernelStep {
    pub action: Action,
    /// The type of the operands, as the expression names it.
    pub dtype: DType,
    pub operands: Box<[Place]>,
    pub result: Place,
}
