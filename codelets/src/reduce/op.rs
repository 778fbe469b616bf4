//! What a reduction computes, and on which types.

use std::fmt;

use poplar_sim::{DType, Kind};

/// What a reduction computes. It displays as `add`, `square-add` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReduceOp {
    /// The sum. Integers wrap at the width of the result, and a true `bool` counts 1.
    Add,
    /// The product. Integers wrap at the width of the result.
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
            Self::Add | Self::Mul | Self::Min | Self::Max | Self::SquareAdd => true,
        }
    }

    /// The type of NumPy's result for this type of input.
    ///
    /// Sums and products of integers and of `bool` have 64 bits, and all else keeps its type.
    ///
    /// ```
    /// use codelets::reduce::ReduceOp;
    /// use poplar_sim::DType;
    ///
    /// assert_eq!(ReduceOp::Add.numpy_type(DType::U8), DType::U64);
    /// assert_eq!(ReduceOp::Add.numpy_type(DType::Bool), DType::I64);
    /// assert_eq!(ReduceOp::Max.numpy_type(DType::U8), DType::U8);
    /// ```
    pub const fn numpy_type(self, input: DType) -> DType {
        match input.kind() {
            _ if self.selects() => input,
            Kind::Bool | Kind::Signed => DType::I64,
            Kind::Unsigned => DType::U64,
            Kind::Float => input,
        }
    }

    /// Whether it can read one type and write another.
    ///
    /// Floats give any float type. Integers and `bool` give their own type or, except under `and`
    /// and `or`, any integer type that holds all their values.
    pub fn converts(self, input: DType, output: DType) -> bool {
        let converts = match (input.kind(), output.kind()) {
            (Kind::Float, Kind::Float) => true,
            (Kind::Bool, Kind::Signed | Kind::Unsigned) => !matches!(self, Self::And | Self::Or),
            (Kind::Unsigned, Kind::Signed) => output.size() > input.size(),
            (from, to) => from == to && output.size() >= input.size(),
        };
        converts && self.accepts(input)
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

/// The arithmetic of one vertex: an operation, and the types that its values pass through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    /// The operation, which must [convert](ReduceOp::converts) `input` to `output`.
    pub op: ReduceOp,
    /// The type that it reads.
    pub input: DType,
    /// The type of the running results. For integers and `bool` it is the type that `output` is
    /// [computed in](DType::computed_in). For floats it is `float64` if either end is, and
    /// otherwise `float32` or `float16`.
    pub accumulator: DType,
    /// The type that it writes.
    pub output: DType,
}

impl Method {
    /// Whether the fields obey the rules that they state.
    pub(super) fn is_valid(self) -> bool {
        let accumulates = if self.output.is_float() {
            let widest_end = self.input.size().max(self.output.size());
            self.accumulator.is_float() && self.accumulator.computed_in().size() >= widest_end
        } else {
            self.accumulator == self.output.computed_in()
        };
        accumulates && self.op.converts(self.input, self.output)
    }
}
