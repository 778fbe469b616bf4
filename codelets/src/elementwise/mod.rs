//! Element-wise kernels, and the small ones that fill, count and slice.
//!
//! One codelet, [`Map`], runs every expression and cast. It interprets a [`Kernel`] over blocks of elements
//! that stay in the first-level cache: each step or chain of steps is one vector loop, inputs are read where
//! they lie, and the last step writes the output. An expression is thus one pass over memory, with no
//! generated code.
//!
//! Invariant: a result depends on its own element's operands alone, never on the block, the vertex or the
//! SIMD level. Stochastic rounding is the exception.

mod block;
mod broadcast;
mod builder;
mod cast;
mod chain;
mod cost;
mod count;
mod fill;
mod float;
mod integer;
mod kernel;
mod map;
mod memory;
mod op;
mod rounding;
mod schedule;
mod slice;
mod traps;

pub use broadcast::Pattern;
pub use builder::{KernelBuilder, Value};
pub use count::{AdvanceCount, StartCount};
pub use fill::{Fill, Iota};
pub use kernel::{Kernel, Layout, Source, Step};
pub use map::Map;
pub use op::{BinaryOp, Domain, UnaryOp};
pub(crate) use rounding::HalfRounding;
pub use slice::{DynamicSlice, DynamicUpdate, MergeSlices, OffsetError, SliceWindow};

/// Why an element-wise kernel stopped the run. [`poplar_sim::Error::fault`] returns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ArithmeticError {
    /// An integer `/` or `%` by zero.
    #[error("integer division by zero")]
    ZeroDivisor,
    /// An integer `sqrt` of a negative number.
    #[error("square root of a negative integer")]
    NegativeRoot,
    /// The named operation met or made a NaN while `trap_invalid` was on.
    #[error("floating-point trap: invalid operation in `{0}`")]
    Invalid(&'static str),
    /// The named operation reached a pole while `trap_divide_by_zero` was on.
    #[error("floating-point trap: division by zero in `{0}`")]
    DivideByZero(&'static str),
    /// The named operation overflowed while `trap_overflow` was on.
    #[error("floating-point trap: overflow in `{0}`")]
    Overflow(&'static str),
}
