//! The reduction kernel.
//!
//! One codelet, [`Reduce`], serves every operation, type and stage. Only a few short loops are compiled for
//! each operator and SIMD level: they join rows element by element, or fold runs. Everything around them is
//! plain code that calls them on blocks.
//!
//! Invariant: the order in which elements meet follows from the vertex's [`Group`]s alone, never from the
//! SIMD level, and it is a balanced tree above leaves of a few dozen elements.

mod cost;
mod fold;
mod group;
mod loops;
mod operators;
mod results;
mod vertex;

use std::fmt;

pub use group::Group;
use poplar_sim::DType;
pub use vertex::Reduce;

/// What a reduction computes. It displays as `add`, `square-add` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReduceOp {
    /// The sum. Integers wrap.
    Add,
    /// The product. Integers wrap.
    Mul,
    /// The least element, or NaN if there is one.
    Min,
    /// The greatest element, or NaN if there is one.
    Max,
    /// The sum of the squares.
    SquareAdd,
    /// The logarithm of the sum of the exponentials, of floats.
    LogAdd,
    /// Whether all booleans are true.
    And,
    /// Whether any boolean is true.
    Or,
}

impl ReduceOp {
    /// Every operation.
    pub const ALL: [Self; 8] = [
        Self::Add,
        Self::Mul,
        Self::Min,
        Self::Max,
        Self::SquareAdd,
        Self::LogAdd,
        Self::And,
        Self::Or,
    ];

    /// Its name in lower case, such as `square-add`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Mul => "mul",
            Self::Min => "min",
            Self::Max => "max",
            Self::SquareAdd => "square-add",
            Self::LogAdd => "log-add",
            Self::And => "and",
            Self::Or => "or",
        }
    }

    /// Whether it is defined on a type.
    pub const fn accepts(self, dtype: DType) -> bool {
        match self {
            Self::And | Self::Or => matches!(dtype, DType::Bool),
            Self::LogAdd => dtype.is_float(),
            _ => !matches!(dtype, DType::Bool),
        }
    }

    /// Whether the result is always one of the elements, so that nothing is rounded.
    pub const fn selects(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::And | Self::Or)
    }

    /// The operation that joins partial results of this one.
    pub const fn on_partials(self) -> Self {
        match self {
            Self::SquareAdd => Self::Add,
            other => other,
        }
    }
}

impl fmt::Display for ReduceOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The arithmetic of a vertex.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    /// The operation, which must [accept](ReduceOp::accepts) `input`.
    pub op: ReduceOp,
    /// The type that it reads.
    pub input: DType,
    /// The type of the running result: either float type for floats, and otherwise `input`.
    pub accumulator: DType,
    /// The type that it writes, under the same rule.
    pub output: DType,
}
