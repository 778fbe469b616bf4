//! Floating-point traps. A step is judged afterwards, from its operands and its result, so the loops need no
//! second form and cost nothing extra while traps are off.

use bytemuck::cast_slice;
use poplar_sim::{DType, FloatBehaviour};

use super::block::Block;
use super::kernel::Op;
use super::{ArithmeticError, BinaryOp, Step, UnaryOp};

/// Finds the first exception of a step that `behaviour` traps.
#[cold]
pub(super) fn check(
    behaviour: FloatBehaviour,
    step: &Step,
    block: &Block<'_>,
) -> Result<(), ArithmeticError> {
    let (name, gives_float) = match step.op {
        _ if !step.dtype.is_float() => return Ok(()),
        Op::Unary(op) if !op.is_test() => (op.name(), true),
        Op::Binary(op) => (op.name(), !op.is_comparison()),
        Op::Cast(to) if to != DType::Bool => ("cast", false),
        _ => return Ok(()),
    };
    let first = block.operand::<f32>(0);
    let second = if matches!(step.op, Op::Binary(_)) {
        block.operand(1)
    } else {
        first
    };
    let results: &[f32] = if gives_float {
        cast_slice(block.result)
    } else {
        &[]
    };
    for (i, (&a, &b)) in first.iter().zip(second).enumerate() {
        let result = results.get(i).copied().unwrap_or(0.0);
        if behaviour.trap_invalid && (a.is_nan() || b.is_nan() || result.is_nan()) {
            return Err(ArithmeticError::Invalid(name));
        }
        if result.is_infinite() && a.is_finite() && b.is_finite() {
            match is_pole(step.op, a, b) {
                true if behaviour.trap_divide_by_zero => {
                    return Err(ArithmeticError::DivideByZero(name));
                }
                false if behaviour.trap_overflow => return Err(ArithmeticError::Overflow(name)),
                _ => {}
            }
        }
    }
    Ok(())
}

/// Whether an infinite result is exact, and not a finite one that was too large.
fn is_pole(op: Op, a: f32, b: f32) -> bool {
    match op {
        Op::Binary(BinaryOp::Div) => b == 0.0,
        Op::Binary(BinaryOp::VarianceToInvStdDev) | Op::Unary(UnaryOp::Log1p) => true,
        _ => a == 0.0,
    }
}
