//! The float operations on single numbers, with which an expression's constant parts are folded.
//!
//! Speed does not matter here, so the elementary functions are those of the `libm` crate, which are
//! nearly always correctly rounded. `10 ** -3` is then the number that `0.001` is.

use bytemuck::{bytes_of, bytes_of_mut};
use fearless_simd::Level;
use poplar_sim::{DType, Scalar};

use super::block::BlockData;
use super::float;
use super::op::{BinaryOp, UnaryOp};

/// An operation on one `float64`. It is `None` if the operation takes no floats.
///
/// ```
/// use codelets::elementwise::{UnaryOp, unary_of_constant};
/// use poplar_sim::Scalar;
///
/// assert_eq!(unary_of_constant(UnaryOp::Sqrt, 9.0), Some(Scalar::Float(3.0)));
/// assert_eq!(unary_of_constant(UnaryOp::IsNan, 9.0), Some(Scalar::Bool(false)));
/// ```
pub fn unary_of_constant(op: UnaryOp, x: f64) -> Option<Scalar> {
    let function = match op {
        _ if !op.domain().contains(DType::F64) => return None,
        UnaryOp::Cbrt => libm::cbrt,
        UnaryOp::Exp => libm::exp,
        UnaryOp::Exp2 => libm::exp2,
        UnaryOp::Expm1 => libm::expm1,
        UnaryOp::Log => libm::log,
        UnaryOp::Log1p => libm::log1p,
        UnaryOp::Sin => libm::sin,
        UnaryOp::Cos => libm::cos,
        UnaryOp::Tan => libm::tan,
        UnaryOp::Asin => libm::asin,
        UnaryOp::Tanh => libm::tanh,
        UnaryOp::Erf => libm::erf,
        _ => {
            let step =
                |block: &mut BlockData<'_>| float::unary(Level::new(), op, DType::F64, block);
            return Some(by_kernel([x, x], op.is_test(), step));
        }
    };
    Some(Scalar::Float(float::canonical(function(x))))
}

/// [`unary_of_constant`] for an operation on two operands.
pub fn binary_of_constants(op: BinaryOp, a: f64, b: f64) -> Option<Scalar> {
    let function = match op {
        _ if !op.domain().contains(DType::F64) => return None,
        BinaryOp::Pow => libm::pow,
        BinaryOp::Atan2 => libm::atan2,
        _ => {
            let (op, operands) = op.mirrored([a, b]);
            let step =
                |block: &mut BlockData<'_>| float::binary(Level::new(), op, DType::F64, block);
            return Some(by_kernel(operands, op.is_comparison(), step));
        }
    };
    Some(Scalar::Float(float::canonical(function(a, b))))
}

/// Runs a step on a block of one element.
fn by_kernel([a, b]: [f64; 2], gives_bool: bool, step: impl Fn(&mut BlockData<'_>)) -> Scalar {
    let dtype = if gives_bool { DType::Bool } else { DType::F64 };
    let mut word = 0u64;
    step(&mut BlockData {
        operands: [bytes_of(&a), bytes_of(&b), &[]],
        is_second_uniform: true,
        result: &mut bytes_of_mut(&mut word)[..dtype.size()],
    });
    Scalar::from_bytes(dtype, bytes_of(&word))
}
