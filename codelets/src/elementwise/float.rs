//! The operations on floats. `float16` operands arrive here already widened.

use std::f32::consts::FRAC_1_SQRT_2;

use fearless_simd::Simd;

use super::block::{Block, wide};
use super::{BinaryOp, UnaryOp};
use crate::math;

/// Replaces any NaN with one fixed NaN. Which one an instruction gives depends on the processor, and on the
/// order that the compiler chose for the operands.
#[inline(always)]
fn canonical(x: f32) -> f32 {
    if x.is_nan() { f32::NAN } else { x }
}

#[inline(always)]
pub(super) fn unary(simd: impl Simd, op: UnaryOp, block: &mut Block<'_>) {
    macro_rules! each {
        (|$x:ident| $y:expr) => {
            wide!(
                simd,
                block.unary(
                    #[inline(always)]
                    |$x: f32| $y
                )
            )
        };
    }
    match op {
        UnaryOp::Abs => each!(|x| canonical(x.abs())),
        UnaryOp::Neg => each!(|x| canonical(-x)),
        UnaryOp::Signum => each!(|x| if x.abs() > 0.0 { x.signum() } else { 0.0 }),
        UnaryOp::Square => each!(|x| canonical(x * x)),
        UnaryOp::Sqrt => each!(|x| canonical(x.sqrt())),
        UnaryOp::Rsqrt => each!(|x| canonical(1.0 / x.sqrt())),
        UnaryOp::Inv => each!(|x| canonical(1.0 / x)),
        UnaryOp::Exp => each!(|x| canonical(math::exp(x))),
        UnaryOp::Exp2 => each!(|x| canonical(math::exp2(x))),
        UnaryOp::Expm1 => each!(|x| canonical(math::exp_m1(x))),
        UnaryOp::Log => each!(|x| math::ln(x)),
        UnaryOp::Log1p => each!(|x| math::ln_1p(x)),
        UnaryOp::Tanh => each!(|x| canonical(math::tanh(x))),
        UnaryOp::Sigmoid => each!(|x| canonical(math::sigmoid(x))),
        UnaryOp::Relu => each!(|x| if x > 0.0 { x } else { 0.0 }),
        UnaryOp::Ceil => each!(|x| canonical(x.ceil())),
        UnaryOp::Floor => each!(|x| canonical(x.floor())),
        UnaryOp::Trunc => each!(|x| canonical(x.trunc())),
        UnaryOp::Round => each!(|x| canonical(x.round())),
        UnaryOp::NearbyInt => each!(|x| canonical(x.round_ties_even())),
        UnaryOp::IsFinite => each!(|x| u8::from(x.is_finite())),
        UnaryOp::IsInf => each!(|x| u8::from(x.is_infinite())),
        UnaryOp::IsNan => each!(|x| u8::from(x.is_nan())),
        _ => scalar_unary(op, block),
    }
}

#[inline(never)]
fn scalar_unary(op: UnaryOp, block: &mut Block<'_>) {
    let function: fn(f32) -> f32 = match op {
        UnaryOp::Cbrt => libm::cbrtf,
        UnaryOp::Sin => libm::sinf,
        UnaryOp::Cos => libm::cosf,
        UnaryOp::Tan => libm::tanf,
        UnaryOp::Asin => libm::asinf,
        UnaryOp::Erf => libm::erff,
        // 1 + erf would cancel for negative x.
        UnaryOp::GeluErf => |x| 0.5 * x * libm::erfcf(-x * FRAC_1_SQRT_2),
        _ => unreachable!("the builder checks that {op:?} takes floats"),
    };
    block.unary(|x| canonical(function(x)));
}

#[inline(always)]
pub(super) fn binary(simd: impl Simd, op: BinaryOp, block: &mut Block<'_>) {
    macro_rules! each {
        (|$a:ident, $b:ident| $y:expr) => {
            wide!(
                simd,
                block.binary(
                    #[inline(always)]
                    |$a: f32, $b: f32| $y
                )
            )
        };
    }
    match op {
        BinaryOp::Add => each!(|a, b| canonical(a + b)),
        BinaryOp::Sub => each!(|a, b| canonical(a - b)),
        BinaryOp::Mul => each!(|a, b| canonical(a * b)),
        BinaryOp::Div => each!(|a, b| canonical(a / b)),
        BinaryOp::Max => each!(|a, b| canonical(if a > b || a.is_nan() { a } else { b })),
        BinaryOp::Min => each!(|a, b| canonical(if a < b || a.is_nan() { a } else { b })),
        BinaryOp::Eq => each!(|a, b| u8::from(a == b)),
        BinaryOp::Neq => each!(|a, b| u8::from(a != b)),
        BinaryOp::Lt => each!(|a, b| u8::from(a < b)),
        BinaryOp::Lteq => each!(|a, b| u8::from(a <= b)),
        _ => scalar_binary(op, block),
    }
}

#[inline(never)]
fn scalar_binary(op: BinaryOp, block: &mut Block<'_>) {
    let function: fn(f32, f32) -> f32 = match op {
        BinaryOp::Rem => libm::fmodf,
        BinaryOp::Pow => libm::powf,
        BinaryOp::Atan2 => libm::atan2f,
        BinaryOp::VarianceToInvStdDev => |variance, epsilon| 1.0 / (variance + epsilon).sqrt(),
        BinaryOp::InvStdDevToVariance => |inverse, epsilon| 1.0 / (inverse * inverse) - epsilon,
        _ => unreachable!("the builder checks that {op:?} takes floats, and mirrors > and >="),
    };
    block.binary(|a, b| canonical(function(a, b)));
}
