//! What a [chain](super::chain) is made of: a few *links*, each an operation on the running value.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

/// The most operations in a chain.
pub(super) const MAX_LINKS: usize = 8;
/// The vectors in a *group*, which passes through a chain together: half the registers of the
/// narrower instruction sets.
pub(super) const VECTORS: usize = 8;
/// The elements in a group of the widest vectors.
pub(super) const MAX_GROUP_LEN: usize = VECTORS * 16;

/// The bytes of a group at one level. A chain takes only rows that fill one.
#[inline]
pub(super) fn group_bytes(level: Level) -> usize {
    #[inline(always)]
    fn vector_bytes<S: Simd>(_: S) -> usize {
        S::u8s::LEN
    }
    VECTORS * dispatch!(level, simd => vector_bytes(simd))
}

/// What a link does to the running value. In the `From` forms, that is the right operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum ChainOp {
    Add,
    Sub,
    SubFrom,
    Mul,
    Div,
    DivFrom,
    Max,
    MaxFrom,
    Min,
    MinFrom,
    Abs,
    Neg,
    Square,
    Sqrt,
    Relu,
    Radicand,
}

impl ChainOp {
    pub(super) fn takes_operand(self) -> bool {
        use ChainOp::*;
        !matches!(self, Abs | Neg | Square | Sqrt | Relu | Radicand)
    }
}

/// The operations of a chain. Its step's operands are the first running value, and then one for
/// each operation that takes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Chain {
    ops: [ChainOp; MAX_LINKS],
    len: u8,
    /// Whether the result is rounded to `float16`.
    pub narrows: bool,
}

impl Chain {
    pub(super) const EMPTY: Self = Self {
        ops: [ChainOp::Abs; MAX_LINKS],
        len: 0,
        narrows: false,
    };

    pub(super) fn ops(&self) -> &[ChainOp] {
        &self.ops[..self.len.into()]
    }

    pub(super) fn has_room(self) -> bool {
        self.ops().len() < MAX_LINKS
    }

    pub(super) fn push(&mut self, op: ChainOp) {
        self.ops[usize::from(self.len)] = op;
        self.len += 1;
    }
}
