//! The operations on integers, which wrap, and on `bool`.

use fearless_simd::Simd;
use poplar_sim::DType;

use super::block::{Block, wide};
use super::{ArithmeticError, BinaryOp, UnaryOp};

/// Evaluates `$body` with `$T` as the integer type of `$dtype`, and `$U` as the unsigned one of its width.
macro_rules! by_integer {
    ($dtype:expr, $T:ident, $U:ident => $body:expr) => {
        match $dtype {
            DType::I32 => {
                type $T = i32;
                type $U = u32;
                $body
            }
            DType::U32 => {
                type $T = u32;
                type $U = u32;
                $body
            }
            DType::I64 => {
                type $T = i64;
                type $U = u64;
                $body
            }
            _ => {
                type $T = u64;
                type $U = u64;
                $body
            }
        }
    };
}

#[inline(never)]
pub(super) fn unary(
    op: UnaryOp,
    dtype: DType,
    block: &mut Block<'_>,
) -> Result<(), ArithmeticError> {
    if dtype == DType::Bool {
        block.unary(|x: u8| u8::from(x == 0));
        return Ok(());
    }
    by_integer!(dtype, T, U => match op {
        UnaryOp::Abs => block.unary(|x: T| x.abs_diff(0)),
        UnaryOp::Neg => block.unary(U::wrapping_neg),
        UnaryOp::Signum => block.unary(|x: T| x.cmp(&0) as T),
        UnaryOp::Square => block.unary(|x: U| x.wrapping_mul(x)),
        UnaryOp::Sqrt if block.operand::<T>(0).iter().any(|x| x.cmp(&0).is_lt()) => {
            return Err(ArithmeticError::NegativeRoot);
        }
        UnaryOp::Sqrt => block.unary(U::isqrt),
        UnaryOp::BitwiseNot => block.unary(|x: U| !x),
        UnaryOp::Popcount => block.unary(|x: U| U::from(x.count_ones())),
        UnaryOp::CountLeadingZeros => block.unary(|x: U| U::from(x.leading_zeros())),
        _ => unreachable!("the builder checks that {op:?} takes integers"),
    });
    Ok(())
}

#[inline(always)]
pub(super) fn binary(
    simd: impl Simd,
    op: BinaryOp,
    dtype: DType,
    block: &mut Block<'_>,
) -> Result<(), ArithmeticError> {
    match (op, dtype) {
        (_, DType::Bool) => logic(op, block),
        (BinaryOp::Add, DType::I32 | DType::U32) => wide!(simd, block.binary(u32::wrapping_add)),
        (BinaryOp::Sub, DType::I32 | DType::U32) => wide!(simd, block.binary(u32::wrapping_sub)),
        (BinaryOp::Mul, DType::I32 | DType::U32) => wide!(simd, block.binary(u32::wrapping_mul)),
        _ => return baseline_binary(op, dtype, block),
    }
    Ok(())
}

/// Every operation on integers, in the vectors that all processors have.
#[inline(never)]
fn baseline_binary(
    op: BinaryOp,
    dtype: DType,
    block: &mut Block<'_>,
) -> Result<(), ArithmeticError> {
    by_integer!(dtype, T, U => {
        // A count that is negative, or not below the width, shifts every bit out.
        const WIDTH: U = U::BITS as U;
        match op {
            BinaryOp::Add => block.binary(U::wrapping_add),
            BinaryOp::Sub => block.binary(U::wrapping_sub),
            BinaryOp::Mul => block.binary(U::wrapping_mul),
            BinaryOp::Div | BinaryOp::Rem if block.operand::<U>(1).contains(&0) => {
                return Err(ArithmeticError::ZeroDivisor);
            }
            BinaryOp::Div => block.binary(T::wrapping_div),
            BinaryOp::Rem => block.binary(T::wrapping_rem),
            BinaryOp::Pow => block.binary(|base: T, exponent: T| power(base.into(), exponent.into()) as U),
            BinaryOp::Max => block.binary(T::max),
            BinaryOp::Min => block.binary(T::min),
            BinaryOp::Eq => block.binary(|a: U, b| u8::from(a == b)),
            BinaryOp::Neq => block.binary(|a: U, b| u8::from(a != b)),
            BinaryOp::Lt => block.binary(|a: T, b| u8::from(a < b)),
            BinaryOp::Lteq => block.binary(|a: T, b| u8::from(a <= b)),
            BinaryOp::BitwiseAnd => block.binary(|a: u32, b| a & b),
            BinaryOp::BitwiseOr => block.binary(|a: u32, b| a | b),
            BinaryOp::BitwiseXor => block.binary(|a: u32, b| a ^ b),
            BinaryOp::BitwiseXnor => block.binary(|a: u32, b| !(a ^ b)),
            BinaryOp::ShiftLeft => block.binary(|x: U, count| if count < WIDTH { x << count } else { 0 }),
            BinaryOp::ShiftRight => block.binary(|x: U, count| if count < WIDTH { x >> count } else { 0 }),
            BinaryOp::ShiftRightSignExtend => block.binary(|x: T, count| {
                if (count as U) < WIDTH { x >> count } else { x >> (WIDTH - 1) >> 1 }
            }),
            _ => unreachable!("the builder checks that {op:?} takes integers, and mirrors > and >="),
        }
    });
    Ok(())
}

/// The low 64 bits of a power. As in PopLibs, a negative exponent gives 0.
fn power(base: i128, exponent: i128) -> u64 {
    let Ok(mut exponent) = u64::try_from(exponent) else {
        return 0;
    };
    let (mut square, mut product) = (base as u64, 1u64);
    while exponent != 0 {
        if exponent & 1 == 1 {
            product = product.wrapping_mul(square);
        }
        square = square.wrapping_mul(square);
        exponent >>= 1;
    }
    product
}

#[inline(never)]
fn logic(op: BinaryOp, block: &mut Block<'_>) {
    macro_rules! each {
        ($operator:tt) => { block.binary(|a: u8, b| u8::from(u8::from(a != 0) $operator u8::from(b != 0))) };
    }
    match op {
        BinaryOp::LogicalAnd | BinaryOp::BitwiseAnd => {
            block.binary(|a: u8, b| u8::from(a.min(b) != 0))
        }
        BinaryOp::LogicalOr | BinaryOp::BitwiseOr => block.binary(|a: u8, b| u8::from(a | b != 0)),
        BinaryOp::Eq | BinaryOp::BitwiseXnor => each!(==),
        BinaryOp::Neq | BinaryOp::BitwiseXor => each!(!=),
        BinaryOp::Lt => each!(<),
        BinaryOp::Lteq => each!(<=),
        _ => unreachable!("the builder checks that {op:?} takes bool, and mirrors > and >="),
    }
}
