//! Arithmetic on the parts of a text that are made only of numbers.
//!
//! In a NumPy program it is Python that computes `2 ** 10` or `1 / 3`, exactly or in `float64`, and
//! the result is as weak as a literal. The same is done here, with integers of 128 bits. A function
//! of a number stays weak too, as those of Python's `math` do, so `_1 / sqrt(2)` keeps the type of
//! a `float32` input.

use codelets::elementwise::{
    ArithmeticError, BinaryOp, UnaryOp, binary_of_constants, unary_of_constant,
};
use poplar_sim::Scalar;

use super::syntax::TextOp;
use crate::expr::literal::Literal;

/// Why a part made only of numbers has no value.
#[derive(Debug, thiserror::Error)]
pub(super) enum FoldError {
    #[error("{}", ArithmeticError::ZeroDivisor)]
    ZeroDivisor,
    #[error("a number cannot be shifted by a negative count")]
    NegativeShift,
    #[error("this integer does not fit in 128 bits; write one of its parts as a float")]
    Overflow,
}

/// A value, or `None` if the operation has none until its operands have a type.
type Folded = Result<Option<Literal>, FoldError>;

/// Applies an operation to operands that are all integers or floats.
pub(super) fn fold(op: TextOp, operands: &[Literal]) -> Folded {
    match (op, operands) {
        (TextOp::Unary(op), &[Literal::Int(x)]) => unary_of_integer(op, x),
        (TextOp::Unary(op), &[x]) => Ok(unary_of_float(op, x)),
        (TextOp::Binary(op), &[Literal::Int(a), Literal::Int(b)]) => binary_of_integers(op, a, b),
        (TextOp::Binary(op), &[a, b]) => Ok(binary_of_floats(op, a, b)),
        (TextOp::TrueDivide, [Literal::Int(_), Literal::Int(0)]) => Err(FoldError::ZeroDivisor),
        (TextOp::TrueDivide, &[a, b]) => Ok(binary_of_floats(BinaryOp::Div, a, b)),
        (TextOp::Clamp, &[x, low, high]) => match fold(TextOp::Binary(BinaryOp::Max), &[x, low])? {
            Some(raised) => fold(TextOp::Binary(BinaryOp::Min), &[raised, high]),
            None => Ok(None),
        },
        _ => Ok(None),
    }
}

/// The nearest `float64` to a literal.
pub(super) fn to_float(literal: Literal) -> f64 {
    match literal {
        Literal::Bool(x) => x.into(),
        Literal::Int(x) => x as f64,
        Literal::Float(x) => x,
    }
}

fn unary_of_float(op: UnaryOp, x: Literal) -> Option<Literal> {
    unary_of_constant(op, to_float(x)).map(literal_of)
}

fn binary_of_floats(op: BinaryOp, a: Literal, b: Literal) -> Option<Literal> {
    binary_of_constants(op, to_float(a), to_float(b)).map(literal_of)
}

fn literal_of(scalar: Scalar) -> Literal {
    match scalar {
        Scalar::Bool(x) => Literal::Bool(x),
        Scalar::Integer(x) => Literal::Int(x),
        Scalar::Float(x) => Literal::Float(x),
    }
}

fn unary_of_integer(op: UnaryOp, x: i128) -> Folded {
    integer(match op {
        UnaryOp::Abs => x.checked_abs(),
        UnaryOp::Neg => x.checked_neg(),
        UnaryOp::Square => x.checked_mul(x),
        UnaryOp::Signum => Some(x.signum()),
        UnaryOp::Relu => Some(x.max(0)),
        UnaryOp::BitwiseNot => Some(!x),
        UnaryOp::Ceil | UnaryOp::Floor | UnaryOp::Trunc | UnaryOp::Round => Some(x),
        _ => return Ok(unary_of_float(op, Literal::Int(x))),
    })
}

fn binary_of_integers(op: BinaryOp, a: i128, b: i128) -> Folded {
    use BinaryOp::*;

    let power = |base: i128| base.checked_pow(b.try_into().ok()?);
    integer(match op {
        Div | Rem | FloorDiv | FloorMod if b == 0 => return Err(FoldError::ZeroDivisor),
        Pow if a == 0 && b < 0 => return Err(FoldError::ZeroDivisor),
        ShiftLeft | ShiftRightSignExtend if b < 0 => return Err(FoldError::NegativeShift),

        Add => a.checked_add(b),
        Sub => a.checked_sub(b),
        Mul => a.checked_mul(b),
        Div => a.checked_div(b),
        Rem => a.checked_rem(b),
        FloorDiv => floor_div(a, b),
        FloorMod => floor_div(a, b).map(|quotient| a.wrapping_sub(quotient.wrapping_mul(b))),
        Pow if b >= 0 => power(a),
        Max => Some(a.max(b)),
        Min => Some(a.min(b)),
        BitwiseAnd => Some(a & b),
        BitwiseOr => Some(a | b),
        BitwiseXor => Some(a ^ b),
        BitwiseXnor => Some(!(a ^ b)),
        ShiftLeft => power(2).and_then(|factor| a.checked_mul(factor)),
        ShiftRightSignExtend => Some(a >> b.min(i128::from(i128::BITS) - 1)),

        // Large integers may be equal as floats, but the sign of their difference is exact.
        _ if op.is_comparison() => {
            let order = Literal::Int(a.cmp(&b) as i128);
            return Ok(binary_of_floats(op, order, Literal::Int(0)));
        }
        _ => return Ok(binary_of_floats(op, Literal::Int(a), Literal::Int(b))),
    })
}

fn floor_div(a: i128, b: i128) -> Option<i128> {
    let was_rounded_up = a.checked_rem(b)? != 0 && (a < 0) != (b < 0);
    Some(a / b - i128::from(was_rounded_up))
}

fn integer(checked: Option<i128>) -> Folded {
    let value = checked.ok_or(FoldError::Overflow)?;
    Ok(Some(Literal::Int(value)))
}
