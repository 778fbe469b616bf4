//! The operations on floats. `float16` operands arrive here as `float32`.
//!
//! An operation that is a few IEEE 754 instructions is defined here, once for both widths. The
//! elementary functions are those of [`math::vector`].

use bytemuck::{Pod, cast_slice_mut};
use fearless_simd::{Level, dispatch};
use num_traits::Float;
use poplar_sim::DType;

use super::block::{BlockData, each};
use super::op::{BinaryOp, UnaryOp};
use crate::math;
use crate::math::vector::{self, VectorFunction};

/// A type that floats are held in, with the operations that differ between the two.
trait HeldFloat: Float + Pod {
    fn apply(function: &VectorFunction, level: Level, block: &mut BlockData<'_>);
    fn exp_unfused(level: Level, block: &mut BlockData<'_>);
    fn log_unfused(level: Level, block: &mut BlockData<'_>);
    fn round_to_even(self) -> Self;
}

/// Replaces any NaN with one fixed NaN. Which one an instruction gives depends on the processor,
/// and on the order that the compiler chose for the operands.
#[inline(always)]
pub(super) fn canonical<T: Float>(x: T) -> T {
    if x.is_nan() { T::nan() } else { x }
}

pub(super) fn unary(level: Level, op: UnaryOp, dtype: DType, block: &mut BlockData<'_>) {
    match dtype {
        DType::F64 => unary_as::<f64>(level, op, block),
        _ => unary_as::<f32>(level, op, block),
    }
}

pub(super) fn binary(level: Level, op: BinaryOp, dtype: DType, block: &mut BlockData<'_>) {
    match dtype {
        DType::F64 => binary_as::<f64>(level, op, block),
        _ => binary_as::<f32>(level, op, block),
    }
}

/// The bounds are uniform. If they cross, the upper one wins.
#[inline(never)]
pub(super) fn clamp(level: Level, dtype: DType, block: &mut BlockData<'_>) {
    fn clamp_as<T: HeldFloat>(level: Level, block: &mut BlockData<'_>) {
        let low = block.operand::<T>(1)[0];
        let high = block.operand::<T>(2)[0];
        if low.is_nan() || high.is_nan() {
            return cast_slice_mut(block.result).fill(T::nan());
        }

        // Without a test for NaN of its own, each choice is one instruction.
        each!(level, block, |x: T| {
            let raised = if x > low { x } else { low };
            let clamped = if raised < high { raised } else { high };
            if x.is_nan() { T::nan() } else { clamped }
        })
    }

    match dtype {
        DType::F64 => clamp_as::<f64>(level, block),
        _ => clamp_as::<f32>(level, block),
    }
}

pub(super) fn radicand(dtype: DType, block: &mut BlockData<'_>) {
    fn radicand_of<T: Float>(x: T) -> T {
        // −0 + 0 is +0.
        if x.is_infinite() {
            x.abs()
        } else {
            canonical(x + T::zero())
        }
    }

    match dtype {
        DType::F64 => block.unary(radicand_of::<f64>),
        _ => block.unary(radicand_of::<f32>),
    }
}

#[inline(never)]
fn unary_as<T: HeldFloat>(level: Level, op: UnaryOp, block: &mut BlockData<'_>) {
    match op {
        UnaryOp::Abs => each!(level, block, |x: T| canonical(x.abs())),
        UnaryOp::Neg => each!(level, block, |x: T| canonical(-x)),
        UnaryOp::Signum => each!(level, block, |x: T| canonical(signum(x))),
        UnaryOp::Square => each!(level, block, |x: T| canonical(x * x)),
        UnaryOp::Sqrt => each!(level, block, |x: T| canonical(x.sqrt())),
        UnaryOp::Rsqrt => each!(level, block, |x: T| canonical(x.sqrt().recip())),
        UnaryOp::Inv => each!(level, block, |x: T| canonical(x.recip())),
        UnaryOp::Relu => each!(level, block, |x: T| canonical(max(x, T::zero()))),
        UnaryOp::Ceil => each!(level, block, |x: T| canonical(x.ceil())),
        UnaryOp::Floor => each!(level, block, |x: T| canonical(x.floor())),
        UnaryOp::Trunc => each!(level, block, |x: T| canonical(x.trunc())),
        UnaryOp::Round => each!(level, block, |x: T| canonical(x.round())),
        UnaryOp::NearbyInt => each!(level, block, |x: T| canonical(x.round_to_even())),
        UnaryOp::IsFinite => each!(level, block, |x: T| u8::from(x.is_finite())),
        UnaryOp::IsInf => each!(level, block, |x: T| u8::from(x.is_infinite())),
        UnaryOp::IsNan => each!(level, block, |x: T| u8::from(x.is_nan())),

        UnaryOp::Cbrt => T::apply(&vector::CBRT, level, block),
        UnaryOp::Exp => T::apply(&vector::EXP, level, block),
        UnaryOp::Exp2 => T::apply(&vector::EXP2, level, block),
        UnaryOp::Expm1 => T::apply(&vector::EXP_M1, level, block),
        UnaryOp::Log => T::apply(&vector::LN, level, block),
        UnaryOp::Log1p => T::apply(&vector::LN_1P, level, block),
        UnaryOp::Sin => T::apply(&vector::SIN, level, block),
        UnaryOp::Cos => T::apply(&vector::COS, level, block),
        UnaryOp::Tan => T::apply(&vector::TAN, level, block),
        UnaryOp::Asin => T::apply(&vector::ASIN, level, block),
        UnaryOp::Tanh => T::apply(&vector::TANH, level, block),
        UnaryOp::Sigmoid => T::apply(&vector::SIGMOID, level, block),
        UnaryOp::Erf => T::apply(&vector::ERF, level, block),
        UnaryOp::GeluErf => T::apply(&vector::GELU, level, block),
        UnaryOp::ExpUnfused => T::exp_unfused(level, block),
        UnaryOp::LogUnfused => T::log_unfused(level, block),
        _ => unreachable!("the builder checks that {op:?} takes floats"),
    }
}

#[inline(never)]
fn binary_as<T: HeldFloat>(level: Level, op: BinaryOp, block: &mut BlockData<'_>) {
    match op {
        BinaryOp::Add => each!(level, block, |a: T, b| canonical(a + b)),
        BinaryOp::Sub => each!(level, block, |a: T, b| canonical(a - b)),
        BinaryOp::Mul => each!(level, block, |a: T, b| canonical(a * b)),
        BinaryOp::Div => each!(level, block, |a: T, b| canonical(a / b)),
        BinaryOp::Max => each!(level, block, |a: T, b| canonical(max(a, b))),
        BinaryOp::Min => each!(level, block, |a: T, b| canonical(min(a, b))),
        BinaryOp::Eq => each!(level, block, |a: T, b| u8::from(a == b)),
        BinaryOp::Neq => each!(level, block, |a: T, b| u8::from(a != b)),
        BinaryOp::Lt => each!(level, block, |a: T, b| u8::from(a < b)),
        BinaryOp::Lteq => each!(level, block, |a: T, b| u8::from(a <= b)),
        BinaryOp::VarianceToInvStdDev => {
            each!(level, block, |variance: T, epsilon| canonical(
                (variance + epsilon).sqrt().recip()
            ));
        }
        BinaryOp::InvStdDevToVariance => {
            each!(level, block, |inverse: T, epsilon| canonical(
                (inverse * inverse).recip() - epsilon
            ));
        }

        BinaryOp::Rem => T::apply(&vector::REM, level, block),
        BinaryOp::FloorDiv => T::apply(&vector::FLOOR_DIV, level, block),
        BinaryOp::FloorMod => T::apply(&vector::FLOOR_MOD, level, block),
        BinaryOp::Pow => T::apply(&vector::POW, level, block),
        BinaryOp::Atan2 => T::apply(&vector::ATAN2, level, block),
        _ => unreachable!("the builder checks that {op:?} takes floats, and mirrors > and >="),
    }
}

/// Unlike the standard library's, it is 0 at zero.
#[inline(always)]
fn signum<T: Float>(x: T) -> T {
    if x == T::zero() {
        T::zero()
    } else {
        x.signum()
    }
}

/// Unlike the standard library's, it keeps a NaN.
#[inline(always)]
fn max<T: Float>(a: T, b: T) -> T {
    if a > b || a.is_nan() { a } else { b }
}

/// Unlike the standard library's, it keeps a NaN.
#[inline(always)]
fn min<T: Float>(a: T, b: T) -> T {
    if a < b || a.is_nan() { a } else { b }
}

impl HeldFloat for f32 {
    fn apply(function: &VectorFunction, level: Level, block: &mut BlockData<'_>) {
        let operands = [block.operand(0), block.operand(1)];
        function.of_f32(level, operands, cast_slice_mut(block.result));
    }

    fn exp_unfused(level: Level, block: &mut BlockData<'_>) {
        dispatch!(level, _ => block.unary(#[inline(always)] |x| canonical(math::exp(x))));
    }

    fn log_unfused(level: Level, block: &mut BlockData<'_>) {
        each!(level, block, |x: f32| math::ln(x));
    }

    #[inline(always)]
    fn round_to_even(self) -> Self {
        self.round_ties_even()
    }
}

impl HeldFloat for f64 {
    fn apply(function: &VectorFunction, level: Level, block: &mut BlockData<'_>) {
        let operands = [block.operand(0), block.operand(1)];
        function.of_f64(level, operands, cast_slice_mut(block.result));
    }

    fn exp_unfused(_: Level, block: &mut BlockData<'_>) {
        block.unary(|x| canonical(libm::exp(x)));
    }

    fn log_unfused(_: Level, block: &mut BlockData<'_>) {
        block.unary(|x| canonical(libm::log(x)));
    }

    #[inline(always)]
    fn round_to_even(self) -> Self {
        self.round_ties_even()
    }
}
