//! The operations on floats. `float16` operands arrive here as `float32`.
//!
//! An operation that is a few IEEE 754 instructions has one definition for both widths. The
//! elementary functions differ: `float32` has the vector forms of [`math`] for the common ones, and
//! the rest come from the `libm` crate, one element at a time. None calls the platform's library,
//! so all give the same bits everywhere.

use std::{f32, f64};

use bytemuck::{Pod, bytes_of, bytes_of_mut};
use fearless_simd::{Level, Simd, dispatch};
use num_traits::Float;
use poplar_sim::{DType, Scalar};

use super::block::{BlockData, wide};
use super::op::{BinaryOp, UnaryOp, was_rounded_up};
use crate::math;

/// Applies a function of one or two operands to a block, at the level of `simd`.
macro_rules! each {
    ($simd:ident, $block:ident, |$x:ident: $T:ty| $y:expr) => {
        wide!(
            $simd,
            $block.unary(
                #[inline(always)]
                |$x: $T| $y
            )
        )
    };
    ($simd:ident, $block:ident, |$a:ident: $T:ty, $b:ident| $y:expr) => {
        wide!(
            $simd,
            $block.binary(
                #[inline(always)]
                |$a: $T, $b: $T| $y
            )
        )
    };
}

/// A type that floats are held in, with the operations that differ between the two.
trait HeldFloat: Float + Pod {
    fn elementary(simd: impl Simd, op: UnaryOp, block: &mut BlockData<'_>);
    fn round_to_even(self) -> Self;
    fn fmod(self, divisor: Self) -> Self;
    fn pow(self, exponent: Self) -> Self;
    fn angle(self, x: Self) -> Self;
}

/// Replaces any NaN with one fixed NaN. Which one an instruction gives depends on the processor,
/// and on the order that the compiler chose for the operands.
#[inline(always)]
fn canonical<T: Float>(x: T) -> T {
    if x.is_nan() { T::nan() } else { x }
}

#[inline(always)]
pub(super) fn unary(simd: impl Simd, op: UnaryOp, dtype: DType, block: &mut BlockData<'_>) {
    match dtype.computed_in() {
        DType::F32 => unary_as::<f32>(simd, op, block),
        _ => unary_as::<f64>(simd, op, block),
    }
}

#[inline(always)]
pub(super) fn binary(simd: impl Simd, op: BinaryOp, dtype: DType, block: &mut BlockData<'_>) {
    match dtype.computed_in() {
        DType::F32 => binary_as::<f32>(simd, op, block),
        _ => binary_as::<f64>(simd, op, block),
    }
}

#[inline(always)]
fn unary_as<T: HeldFloat>(simd: impl Simd, op: UnaryOp, block: &mut BlockData<'_>) {
    match op {
        UnaryOp::Abs => each!(simd, block, |x: T| canonical(x.abs())),
        UnaryOp::Neg => each!(simd, block, |x: T| canonical(-x)),
        UnaryOp::Signum => each!(simd, block, |x: T| canonical(signum(x))),
        UnaryOp::Square => each!(simd, block, |x: T| canonical(x * x)),
        UnaryOp::Sqrt => each!(simd, block, |x: T| canonical(x.sqrt())),
        UnaryOp::Rsqrt => each!(simd, block, |x: T| canonical(x.sqrt().recip())),
        UnaryOp::Inv => each!(simd, block, |x: T| canonical(x.recip())),
        UnaryOp::Relu => each!(simd, block, |x: T| canonical(max(x, T::zero()))),
        UnaryOp::Ceil => each!(simd, block, |x: T| canonical(x.ceil())),
        UnaryOp::Floor => each!(simd, block, |x: T| canonical(x.floor())),
        UnaryOp::Trunc => each!(simd, block, |x: T| canonical(x.trunc())),
        UnaryOp::Round => each!(simd, block, |x: T| canonical(x.round())),
        UnaryOp::NearbyInt => each!(simd, block, |x: T| canonical(x.round_to_even())),
        UnaryOp::IsFinite => each!(simd, block, |x: T| u8::from(x.is_finite())),
        UnaryOp::IsInf => each!(simd, block, |x: T| u8::from(x.is_infinite())),
        UnaryOp::IsNan => each!(simd, block, |x: T| u8::from(x.is_nan())),
        _ => T::elementary(simd, op, block),
    }
}

#[inline(always)]
fn binary_as<T: HeldFloat>(simd: impl Simd, op: BinaryOp, block: &mut BlockData<'_>) {
    match op {
        BinaryOp::Add => each!(simd, block, |a: T, b| canonical(a + b)),
        BinaryOp::Sub => each!(simd, block, |a: T, b| canonical(a - b)),
        BinaryOp::Mul => each!(simd, block, |a: T, b| canonical(a * b)),
        BinaryOp::Div => each!(simd, block, |a: T, b| canonical(a / b)),
        BinaryOp::Max => each!(simd, block, |a: T, b| canonical(max(a, b))),
        BinaryOp::Min => each!(simd, block, |a: T, b| canonical(min(a, b))),
        BinaryOp::Eq => each!(simd, block, |a: T, b| u8::from(a == b)),
        BinaryOp::Neq => each!(simd, block, |a: T, b| u8::from(a != b)),
        BinaryOp::Lt => each!(simd, block, |a: T, b| u8::from(a < b)),
        BinaryOp::Lteq => each!(simd, block, |a: T, b| u8::from(a <= b)),
        _ => scalar_binary::<T>(op, block),
    }
}

#[inline(never)]
fn scalar_binary<T: HeldFloat>(op: BinaryOp, block: &mut BlockData<'_>) {
    let function: fn(T, T) -> T = match op {
        BinaryOp::Rem => T::fmod,
        BinaryOp::FloorDiv => floor_div,
        BinaryOp::FloorMod => floor_mod,
        BinaryOp::Pow => T::pow,
        BinaryOp::Atan2 => T::angle,
        BinaryOp::VarianceToInvStdDev => |variance, epsilon| (variance + epsilon).sqrt().recip(),
        BinaryOp::InvStdDevToVariance => |inverse, epsilon| (inverse * inverse).recip() - epsilon,
        _ => unreachable!("the builder checks that {op:?} takes floats, and mirrors > and >="),
    };
    block.binary(|a, b| canonical(function(a, b)));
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

/// Python's `%`, whose result has the divisor's sign.
fn floor_mod<T: HeldFloat>(a: T, b: T) -> T {
    let remainder = a.fmod(b);
    if was_rounded_up(remainder, b) {
        remainder + b
    } else {
        remainder.copysign(b)
    }
}

/// Python's `//`. Flooring `a / b` would not do: `1 / 0.1` rounds to 10, but 0.1 goes into 1 only
/// nine times. So the exact remainder is taken off first.
fn floor_div<T: HeldFloat>(a: T, b: T) -> T {
    if b == T::zero() {
        return a / b;
    }

    let remainder = a.fmod(b);
    let mut quotient = (a - remainder) / b;
    if was_rounded_up(remainder, b) {
        quotient = quotient - T::one();
    }
    if quotient == T::zero() {
        return quotient.copysign(a / b);
    }

    // The quotient is whole but for rounding errors. Take the nearest, and the lower of two.
    let below = quotient.floor();
    let gap = quotient - below;
    if gap + gap > T::one() {
        below + T::one()
    } else {
        below
    }
}

impl HeldFloat for f32 {
    #[inline(always)]
    fn elementary(simd: impl Simd, op: UnaryOp, block: &mut BlockData<'_>) {
        match op {
            UnaryOp::Exp => each!(simd, block, |x: f32| canonical(math::exp(x))),
            UnaryOp::Exp2 => each!(simd, block, |x: f32| canonical(math::exp2(x))),
            UnaryOp::Expm1 => each!(simd, block, |x: f32| canonical(math::exp_m1(x))),
            UnaryOp::Log => each!(simd, block, |x: f32| math::ln(x)),
            UnaryOp::Log1p => each!(simd, block, |x: f32| math::ln_1p(x)),
            UnaryOp::Tanh => each!(simd, block, |x: f32| canonical(math::tanh(x))),
            UnaryOp::Sigmoid => each!(simd, block, |x: f32| canonical(math::sigmoid(x))),
            _ => scalar_unary_f32(op, block),
        }
    }

    #[inline(always)]
    fn round_to_even(self) -> Self {
        self.round_ties_even()
    }

    fn fmod(self, divisor: Self) -> Self {
        libm::fmodf(self, divisor)
    }

    fn pow(self, exponent: Self) -> Self {
        libm::powf(self, exponent)
    }

    fn angle(self, x: Self) -> Self {
        libm::atan2f(self, x)
    }
}

impl HeldFloat for f64 {
    #[inline(always)]
    fn elementary(_: impl Simd, op: UnaryOp, block: &mut BlockData<'_>) {
        scalar_unary_f64(op, block);
    }

    #[inline(always)]
    fn round_to_even(self) -> Self {
        self.round_ties_even()
    }

    fn fmod(self, divisor: Self) -> Self {
        libm::fmod(self, divisor)
    }

    fn pow(self, exponent: Self) -> Self {
        libm::pow(self, exponent)
    }

    fn angle(self, x: Self) -> Self {
        libm::atan2(self, x)
    }
}

#[inline(never)]
fn scalar_unary_f32(op: UnaryOp, block: &mut BlockData<'_>) {
    let function: fn(f32) -> f32 = match op {
        UnaryOp::Cbrt => libm::cbrtf,
        UnaryOp::Sin => libm::sinf,
        UnaryOp::Cos => libm::cosf,
        UnaryOp::Tan => libm::tanf,
        UnaryOp::Asin => libm::asinf,
        UnaryOp::Erf => libm::erff,
        // 1 + erf would cancel for negative x.
        UnaryOp::GeluErf => |x| 0.5 * x * libm::erfcf(-x * f32::consts::FRAC_1_SQRT_2),
        _ => unreachable!("the builder checks that {op:?} takes floats"),
    };
    block.unary(|x| canonical(function(x)));
}

#[inline(never)]
fn scalar_unary_f64(op: UnaryOp, block: &mut BlockData<'_>) {
    let function: fn(f64) -> f64 = match op {
        UnaryOp::Exp => libm::exp,
        UnaryOp::Exp2 => libm::exp2,
        UnaryOp::Expm1 => libm::expm1,
        UnaryOp::Log => libm::log,
        UnaryOp::Log1p => libm::log1p,
        UnaryOp::Tanh => libm::tanh,
        UnaryOp::Sigmoid => |x| {
            // This exponential cannot overflow, so the far negative tail keeps its digits.
            let small = libm::exp(-x.abs());
            (if x < 0.0 { small } else { 1.0 }) / (1.0 + small)
        },
        UnaryOp::Cbrt => libm::cbrt,
        UnaryOp::Sin => libm::sin,
        UnaryOp::Cos => libm::cos,
        UnaryOp::Tan => libm::tan,
        UnaryOp::Asin => libm::asin,
        UnaryOp::Erf => libm::erf,
        UnaryOp::GeluErf => |x| 0.5 * x * libm::erfc(-x * f64::consts::FRAC_1_SQRT_2),
        _ => unreachable!("the builder checks that {op:?} takes floats"),
    };
    block.unary(|x| canonical(function(x)));
}

/// What a kernel would compute from one `float64`, so that an expression's constant parts can be
/// folded. It is `None` if the operation takes no floats.
///
/// ```
/// use codelets::elementwise::{UnaryOp, unary_of_constant};
/// use poplar_sim::Scalar;
///
/// assert_eq!(unary_of_constant(UnaryOp::Sqrt, 9.0), Some(Scalar::Float(3.0)));
/// assert_eq!(unary_of_constant(UnaryOp::IsNan, 9.0), Some(Scalar::Bool(false)));
/// ```
pub fn unary_of_constant(op: UnaryOp, x: f64) -> Option<Scalar> {
    let apply = |block: &mut BlockData<'_>| {
        dispatch!(Level::new(), simd => unary_as::<f64>(simd, op, block));
    };
    let takes_floats = op.domain().contains(DType::F64);
    takes_floats.then(|| of_constants([x, x], op.is_test(), apply))
}

/// [`unary_of_constant`] for an operation on two operands.
pub fn binary_of_constants(op: BinaryOp, a: f64, b: f64) -> Option<Scalar> {
    let (op, operands) = op.mirrored([a, b]);
    let apply = |block: &mut BlockData<'_>| {
        dispatch!(Level::new(), simd => binary_as::<f64>(simd, op, block));
    };
    let takes_floats = op.domain().contains(DType::F64);
    takes_floats.then(|| of_constants(operands, op.is_comparison(), apply))
}

/// Runs a step on a block of one element.
fn of_constants([a, b]: [f64; 2], gives_bool: bool, apply: impl Fn(&mut BlockData<'_>)) -> Scalar {
    let dtype = if gives_bool { DType::Bool } else { DType::F64 };
    let mut word = 0u64;
    apply(&mut BlockData {
        operands: [bytes_of(&a), bytes_of(&b), &[]],
        result: &mut bytes_of_mut(&mut word)[..dtype.size()],
    });
    Scalar::from_bytes(dtype, bytes_of(&word))
}
