//! The operations on integers, which wrap, and on `bool`.
//!
//! Each width has loops of its own, so a vector holds as many elements as it can. An operation that
//! is the same for both signs has them for the unsigned types alone.

use fearless_simd::Level;
use num_traits::PrimInt;
use poplar_sim::{DType, Kind};

use super::block::{BlockData, by_integer, by_size, each};
use super::division::divide;
use super::error::ArithmeticError;
use super::op::{BinaryOp, UnaryOp};

fn any_negative<T: PrimInt>(values: &[T]) -> bool {
    values.iter().any(|&x| x < T::zero())
}

#[inline(never)]
pub(super) fn unary(
    level: Level,
    op: UnaryOp,
    dtype: DType,
    block: &mut BlockData<'_>,
) -> Result<(), ArithmeticError> {
    macro_rules! unsigned {
        (|$x:ident: $U:ident| $y:expr) => {
            by_size!(dtype.size(), $U => each!(level, block, |$x: $U| $y))
        };
    }

    match op {
        // Both operations on one `bool` are its negation.
        _ if dtype == DType::Bool => each!(level, block, |x: u8| u8::from(x == 0)),
        UnaryOp::Abs => by_integer!(dtype, T, U => each!(level, block, |x: T| x.abs_diff(0))),
        UnaryOp::Signum => by_integer!(dtype, T, U => block.unary(|x: T| x.cmp(&0) as T)),
        UnaryOp::Neg => unsigned!(|x: U| x.wrapping_neg()),
        UnaryOp::Square => unsigned!(|x: U| x.wrapping_mul(x)),
        UnaryOp::BitwiseNot => each!(level, block, |x: u8| !x),
        UnaryOp::Popcount => unsigned!(|x: U| x.count_ones() as U),
        UnaryOp::CountLeadingZeros => unsigned!(|x: U| x.leading_zeros() as U),
        UnaryOp::Sqrt if by_integer!(dtype, T, U => any_negative::<T>(block.operand(0))) => {
            return Err(ArithmeticError::NegativeRoot);
        }
        UnaryOp::Sqrt => by_size!(dtype.size(), U => block.unary(U::isqrt)),
        _ => unreachable!("the builder checks that {op:?} takes integers"),
    }
    Ok(())
}

#[inline(never)]
pub(super) fn binary(
    level: Level,
    op: BinaryOp,
    dtype: DType,
    block: &mut BlockData<'_>,
) -> Result<(), ArithmeticError> {
    macro_rules! unsigned {
        (|$a:ident: $U:ident, $b:ident| $y:expr) => {
            by_size!(dtype.size(), $U => each!(level, block, |$a: $U, $b| $y))
        };
    }
    macro_rules! own_sign {
        (|$a:ident, $b:ident| $y:expr) => {
            by_integer!(dtype, T, U => each!(level, block, |$a: T, $b| $y))
        };
    }
    macro_rules! with_bound {
        ($extreme:ident) => {
            by_integer!(dtype, T, U => {
                let bound = block.operand::<T>(1)[0];
                each!(level, block, |x: T| x.$extreme(bound))
            })
        };
    }

    match op {
        _ if dtype == DType::Bool => logic(level, op, block),
        BinaryOp::Add => unsigned!(|a: U, b| a.wrapping_add(b)),
        BinaryOp::Sub => unsigned!(|a: U, b| a.wrapping_sub(b)),
        BinaryOp::Mul => unsigned!(|a: U, b| a.wrapping_mul(b)),
        BinaryOp::Div | BinaryOp::Rem | BinaryOp::FloorDiv | BinaryOp::FloorMod => {
            return divide(level, op, dtype, block);
        }
        BinaryOp::Pow if by_integer!(dtype, T, U => any_negative::<T>(block.operand(1))) => {
            return Err(ArithmeticError::NegativeExponent);
        }
        BinaryOp::Pow => by_size!(dtype.size(), U => block.binary(|a: U, b| power(a, b) as U)),

        // These have so little to do that reading a block of the bound would double their time.
        BinaryOp::Max if block.is_second_uniform => with_bound!(max),
        BinaryOp::Min if block.is_second_uniform => with_bound!(min),
        BinaryOp::Max => own_sign!(|a, b| a.max(b)),
        BinaryOp::Min => own_sign!(|a, b| a.min(b)),
        BinaryOp::Eq => unsigned!(|a: U, b| u8::from(a == b)),
        BinaryOp::Neq => unsigned!(|a: U, b| u8::from(a != b)),
        BinaryOp::Lt => own_sign!(|a, b| u8::from(a < b)),
        BinaryOp::Lteq => own_sign!(|a, b| u8::from(a <= b)),

        // These treat every bit alike, so one loop serves all widths.
        BinaryOp::BitwiseAnd => each!(level, block, |a: u8, b| a & b),
        BinaryOp::BitwiseOr => each!(level, block, |a: u8, b| a | b),
        BinaryOp::BitwiseXor => each!(level, block, |a: u8, b| a ^ b),
        BinaryOp::BitwiseXnor => each!(level, block, |a: u8, b| !(a ^ b)),

        // A count that is negative is huge as a `U`. Like any other that is not below the width,
        // it shifts every bit out.
        BinaryOp::ShiftLeft => {
            unsigned!(|x: U, count| if count < U::BITS as U { x << count } else { 0 });
        }
        BinaryOp::ShiftRightSignExtend if dtype.kind() == Kind::Signed => {
            unsigned!(|x: U, count| (x.cast_signed() >> count.min(U::BITS as U - 1)) as U);
        }
        BinaryOp::ShiftRight | BinaryOp::ShiftRightSignExtend => {
            unsigned!(|x: U, count| if count < U::BITS as U { x >> count } else { 0 });
        }
        _ => unreachable!("the builder checks that {op:?} takes integers, and mirrors it"),
    }
    Ok(())
}

/// The bounds are uniform. If they cross, the upper one wins.
#[inline(never)]
pub(super) fn clamp(level: Level, dtype: DType, block: &mut BlockData<'_>) {
    by_integer!(dtype, T, U => {
        let low = block.operand::<T>(1)[0];
        let high = block.operand::<T>(2)[0];
        each!(level, block, |x: T| x.max(low).min(high))
    })
}

/// The low 64 bits of a power, by repeated squaring. The low bits of a product depend only on those
/// of its factors, so this serves every width and both signs.
fn power<U: Into<u64>>(base: U, exponent: U) -> u64 {
    let mut square: u64 = base.into();
    let mut exponent: u64 = exponent.into();
    let mut product = 1u64;
    while exponent != 0 {
        if exponent & 1 == 1 {
            product = product.wrapping_mul(square);
        }
        square = square.wrapping_mul(square);
        exponent >>= 1;
    }
    product
}

/// The operations on two `bool`s, each a byte in which anything but zero is true.
fn logic(level: Level, op: BinaryOp, block: &mut BlockData<'_>) {
    macro_rules! truths {
        ($operator:tt) => {
            each!(level, block, |a: u8, b| u8::from(a.min(1) $operator b.min(1)))
        };
    }
    match op {
        BinaryOp::LogicalAnd | BinaryOp::BitwiseAnd => {
            each!(level, block, |a: u8, b| a.min(b).min(1))
        }
        BinaryOp::LogicalOr | BinaryOp::BitwiseOr => each!(level, block, |a: u8, b| (a | b).min(1)),
        BinaryOp::Eq | BinaryOp::BitwiseXnor => truths!(==),
        BinaryOp::Neq | BinaryOp::BitwiseXor => truths!(!=),
        BinaryOp::Lt => truths!(<),
        BinaryOp::Lteq => truths!(<=),
        _ => unreachable!("the builder checks that {op:?} takes bool, and mirrors it"),
    }
}
