//! Floating-point traps.
//!
//! A step is judged afterwards, from its operands and its result. The loops therefore need no
//! second form, and cost nothing extra while traps are off.

use bytemuck::cast_slice;
use poplar_sim::{DType, FloatBehaviour};

use super::block::BlockData;
use super::error::ArithmeticError;
use super::op::{BinaryOp, UnaryOp};
use super::step::{Action, KernelStep, held_as};

/// Finds the first exception of a step that `behaviour` traps.
#[cold]
pub(super) fn check(
    behaviour: FloatBehaviour,
    step: &KernelStep,
    block: &BlockData<'_>,
) -> Result<(), ArithmeticError> {
    let dtype = step.dtype;
    let (name, result_type) = match step.action {
        _ if !dtype.is_float() => return Ok(()),
        Action::Unary(op) if !op.is_test() => (op.name(), dtype),
        Action::Binary(op) if op.is_comparison() => (op.name(), DType::Bool),
        Action::Binary(op) => (op.name(), dtype),
        Action::Cast(to) if to != DType::Bool => ("cast", to),
        _ => return Ok(()),
    };

    let len = block.operands[0].len() / held_as(dtype).size();
    for index in 0..len {
        let a = float_at(block.operands[0], dtype, index);
        let b = match step.action {
            Action::Binary(_) => float_at(block.operands[1], dtype, index),
            _ => a,
        };
        let result = float_at(block.result, result_type, index);

        if behaviour.trap_invalid && (a.is_nan() || b.is_nan() || result.is_nan()) {
            return Err(ArithmeticError::Invalid(name));
        }
        if result.is_infinite() && a.is_finite() && b.is_finite() {
            let is_pole = is_pole(step.action, a, b);
            if is_pole && behaviour.trap_divide_by_zero {
                return Err(ArithmeticError::DivideByZero(name));
            }
            if !is_pole && behaviour.trap_overflow {
                return Err(ArithmeticError::Overflow(name));
            }
        }
    }
    Ok(())
}

/// An element of a block of held values. One that is not a float raises nothing, and counts as 0.
fn float_at(block: &[u8], dtype: DType, index: usize) -> f64 {
    match held_as(dtype) {
        DType::F32 => cast_slice::<u8, f32>(block)[index].into(),
        DType::F64 => cast_slice(block)[index],
        _ => 0.0,
    }
}

/// Whether an infinite result is exact, and not a finite one that was too large.
fn is_pole(action: Action, a: f64, b: f64) -> bool {
    match action {
        Action::Binary(BinaryOp::Div | BinaryOp::FloorDiv) => b == 0.0,
        // Neither can overflow.
        Action::Binary(BinaryOp::VarianceToInvStdDev) | Action::Unary(UnaryOp::Log1p) => true,
        _ => a == 0.0,
    }
}
