//! Why an expression does not suit its inputs.

use codelets::elementwise::Domain;
use poplar_sim::DType;

use super::literal::Literal;
use super::tree::MAX_NODES;

/// An expression that does not suit its operands.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{problem}")]
pub struct ExprError {
    /// The node at fault, counted from 0 in postfix order: operands from the left, then their
    /// operation.
    pub node: usize,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with a node of an expression.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "the messages describe the variants and their fields"
)]
pub enum Problem {
    #[error("`_{number}` names no input: they count from `_1`, and there are {inputs}")]
    NoSuchInput { number: usize, inputs: usize },
    #[error("`{operation}` has operands of types {left} and {right}; convert one with `cast`")]
    MixedTypes {
        operation: &'static str,
        left: DType,
        right: DType,
    },
    #[error("`{operation}` takes {takes}, not {found}; convert the operand with `cast`")]
    WrongType {
        operation: &'static str,
        takes: Domain,
        found: DType,
    },
    #[error("a condition must be bool, not {found}; compare it with something, or `cast` it")]
    ConditionType { found: DType },
    #[error(
        "{literal} is not a value of {dtype}, the type that it must take here; `cast` its neighbour"
    )]
    LiteralType { literal: Literal, dtype: DType },
    #[error("the expression is too long: the limit is {MAX_NODES} values and operations")]
    TooLong,
}

impl Problem {
    pub(super) fn at(self, node: usize) -> ExprError {
        ExprError {
            node,
            problem: self,
        }
    }
}

impl From<ExprError> for poplar_sim::Error {
    fn from(error: ExprError) -> Self {
        Self::argument("map", error.to_string())
    }
}
