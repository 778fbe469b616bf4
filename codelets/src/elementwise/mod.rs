//! Element-wise kernels, and the small ones that fill and count.
//!
//! One codelet runs every expression and cast, with no generated code. A [`KernelBuilder`] turns
//! the expression into a [`Kernel`], which is a short list of steps. The codelet cuts its elements
//! into blocks that stay in the first-level cache, and takes each block through all the steps
//! before it starts the next, so an expression of any size is one pass over memory:
//!
//! ```text
//!            block 0   block 1   block 2
//! input a   |.........|#########|.........|--.
//!                                            mul --> register --> exp --.
//! input b   |.........|#########|.........|--'                          |
//! output    |.........|#########|         |<----------------------------'
//! ```
//!
//! Each step is one vector loop, so the cost of choosing it is shared by a whole block. Inputs are
//! read where they lie, and the last step writes the output. Cheap float steps that feed one
//! another are fused further, into a *chain* that keeps its values in the processor's registers.
//!
//! Invariant: a result depends on its own element's operands alone, never on the block, the vertex
//! or the SIMD level. Stochastic rounding is the exception.

// What a kernel is.
mod error;
mod link;
mod op;
mod pattern;
mod step;

// Making one.
mod builder;
mod constant;
mod cost;
mod fuse;
mod kernel;
mod layout;
mod program;
mod schedule;

// Running one.
mod block;
mod broadcast;
mod cast;
mod chain;
mod cuts;
mod division;
mod float;
mod integer;
mod interpreter;
mod map;
mod memory;
mod pair;
mod rounding;
mod run;
mod runs;
mod traps;

// The other codelets.
mod count;
mod fill;

pub use self::builder::{KernelBuilder, KernelValue};
pub use self::constant::{binary_of_constants, unary_of_constant};
pub use self::count::{AdvanceCount, StartCount};
pub use self::error::ArithmeticError;
pub use self::fill::{Fill, Iota};
pub use self::kernel::{Kernel, KernelFields};
pub use self::op::{BinaryOp, Domain, UnaryOp};
pub use self::pattern::BroadcastPattern;
pub(crate) use self::rounding::HalfRounding;
pub use self::run::KernelInput;
pub use self::runs::RunStarts;
pub use self::step::KernelSource;
