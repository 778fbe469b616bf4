//! The operations on integers, which wrap, and on `bool`.
//!
//! A narrow integer arrives here widened to 32 bits, and the builder narrows the result, which
//! wraps it at its own width. Only the operations that look at a value's high bits need to know
//! that width: they mask off the copies of the sign that widening added.

use fearless_simd::Simd;
use num_traits::PrimInt;
use poplar_sim::DType;

use super::block::{BlockData, wide};
use super::error::ArithmeticError;
use super::op::{BinaryOp, UnaryOp, was_rounded_up};

/// Evaluates `$body` with `$T` as the integer type that `$dtype` is held in, and `$U` as the
/// unsigned one of that width. A loop that is the same for both signs uses `$U`, so that the
/// compiler can merge its copies.
macro_rules! by_integer {
    ($dtype:expr, $T:ident, $U:ident => $body:expr) => {
        match $dtype.computed_in() {
            DType::I32 => by_integer!(@as $T = i32, $U = u32 => $body),
            DType::U32 => by_integer!(@as $T = u32, $U = u32 => $body),
            DType::I64 => by_integer!(@as $T = i64, $U = u64 => $body),
            DType::U64 => by_integer!(@as $T = u64, $U = u64 => $body),
            other => unreachable!("no integer is held as {other}"),
        }
    };
    (@as $T:ident = $held:ty, $U:ident = $unsigned:ty => $body:expr) => {{
        type $T = $held;
        type $U = $unsigned;
        $body
    }};
}

/// How many more bits a value has when it is held than when it is stored.
fn spare_bits(dtype: DType) -> u32 {
    8 * (dtype.computed_in().size() - dtype.size()) as u32
}

fn any_negative<T: PrimInt>(values: &[T]) -> bool {
    values.iter().any(|&x| x < T::zero())
}

#[inline(never)]
pub(super) fn unary(
    op: UnaryOp,
    dtype: DType,
    block: &mut BlockData<'_>,
) -> Result<(), ArithmeticError> {
    if dtype == DType::Bool {
        // Both operations on one `bool` are its negation.
        block.unary(|x: u8| u8::from(x == 0));
        return Ok(());
    }

    let spare = spare_bits(dtype);
    by_integer!(dtype, T, U => {
        let own_bits = U::MAX >> spare;
        match op {
            UnaryOp::Abs => block.unary(|x: T| x.abs_diff(0)),
            UnaryOp::Neg => block.unary(U::wrapping_neg),
            UnaryOp::Signum => block.unary(|x: T| x.cmp(&0) as T),
            UnaryOp::Square => block.unary(|x: U| x.wrapping_mul(x)),
            UnaryOp::Sqrt if any_negative::<T>(block.operand(0)) => {
                return Err(ArithmeticError::NegativeRoot);
            }
            UnaryOp::Sqrt => block.unary(U::isqrt),
            UnaryOp::BitwiseNot => block.unary(|x: U| !x),
            UnaryOp::Popcount => block.unary(|x: U| U::from((x & own_bits).count_ones())),
            UnaryOp::CountLeadingZeros => {
                block.unary(|x: U| U::from((x & own_bits).leading_zeros() - spare));
            }
            _ => unreachable!("the builder checks that {op:?} takes integers"),
        }
    });
    Ok(())
}

#[inline(always)]
pub(super) fn binary(
    simd: impl Simd,
    op: BinaryOp,
    dtype: DType,
    block: &mut BlockData<'_>,
) -> Result<(), ArithmeticError> {
    let is_32_bits = dtype.computed_in().size() == size_of::<u32>();
    match op {
        _ if dtype == DType::Bool => logic(op, block),
        BinaryOp::Add if is_32_bits => wide!(simd, block.binary(u32::wrapping_add)),
        BinaryOp::Sub if is_32_bits => wide!(simd, block.binary(u32::wrapping_sub)),
        BinaryOp::Mul if is_32_bits => wide!(simd, block.binary(u32::wrapping_mul)),
        _ => return baseline_binary(op, dtype, block),
    }
    Ok(())
}

/// Every operation on two integers, in the vectors that all processors have.
#[inline(never)]
fn baseline_binary(
    op: BinaryOp,
    dtype: DType,
    block: &mut BlockData<'_>,
) -> Result<(), ArithmeticError> {
    let divides = matches!(
        op,
        BinaryOp::Div | BinaryOp::Rem | BinaryOp::FloorDiv | BinaryOp::FloorMod
    );

    by_integer!(dtype, T, U => {
        if divides && block.operand::<U>(1).contains(&0) {
            return Err(ArithmeticError::ZeroDivisor);
        }
        if op == BinaryOp::Pow && any_negative::<T>(block.operand(1)) {
            return Err(ArithmeticError::NegativeExponent);
        }

        // A count that is negative is huge as a `U`. Like any other that is not below the width,
        // it shifts every bit out.
        const WIDTH: U = U::BITS as U;
        let own_bits = U::MAX >> spare_bits(dtype);

        match op {
            BinaryOp::Add => block.binary(U::wrapping_add),
            BinaryOp::Sub => block.binary(U::wrapping_sub),
            BinaryOp::Mul => block.binary(U::wrapping_mul),
            BinaryOp::Div => block.binary(T::wrapping_div),
            BinaryOp::Rem => block.binary(T::wrapping_rem),
            BinaryOp::FloorDiv => block.binary(|a: T, b| {
                a.wrapping_div(b) - T::from(was_rounded_up(a.wrapping_rem(b), b))
            }),
            BinaryOp::FloorMod => block.binary(|a: T, b| {
                let remainder = a.wrapping_rem(b);
                if was_rounded_up(remainder, b) { remainder + b } else { remainder }
            }),
            BinaryOp::Pow => block.binary(|base: U, exponent| power(base, exponent) as U),
            BinaryOp::Max => block.binary(T::max),
            BinaryOp::Min => block.binary(T::min),
            BinaryOp::Eq => block.binary(|a: U, b| u8::from(a == b)),
            BinaryOp::Neq => block.binary(|a: U, b| u8::from(a != b)),
            BinaryOp::Lt => block.binary(|a: T, b| u8::from(a < b)),
            BinaryOp::Lteq => block.binary(|a: T, b| u8::from(a <= b)),
            // These treat every bit alike, so one loop serves both widths.
            BinaryOp::BitwiseAnd => block.binary(|a: u32, b| a & b),
            BinaryOp::BitwiseOr => block.binary(|a: u32, b| a | b),
            BinaryOp::BitwiseXor => block.binary(|a: u32, b| a ^ b),
            BinaryOp::BitwiseXnor => block.binary(|a: u32, b| !(a ^ b)),
            BinaryOp::ShiftLeft => block.binary(|x: U, count| {
                if count < WIDTH { x << count } else { 0 }
            }),
            BinaryOp::ShiftRight => block.binary(|x: U, count| {
                if count < WIDTH { (x & own_bits) >> count } else { 0 }
            }),
            BinaryOp::ShiftRightSignExtend => block.binary(|x: T, count| {
                if (count as U) < WIDTH { x >> count } else { x >> (WIDTH - 1) >> 1 }
            }),
            _ => unreachable!("the builder checks that {op:?} takes integers, and mirrors it"),
        }
    });
    Ok(())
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
#[inline(never)]
fn logic(op: BinaryOp, block: &mut BlockData<'_>) {
    macro_rules! each {
        ($operator:tt) => {
            block.binary(|a: u8, b| u8::from(u8::from(a != 0) $operator u8::from(b != 0)))
        };
    }
    match op {
        BinaryOp::LogicalAnd | BinaryOp::BitwiseAnd => {
            block.binary(|a: u8, b| u8::from(a.min(b) != 0));
        }
        BinaryOp::LogicalOr | BinaryOp::BitwiseOr => block.binary(|a: u8, b| u8::from(a | b != 0)),
        BinaryOp::Eq | BinaryOp::BitwiseXnor => each!(==),
        BinaryOp::Neq | BinaryOp::BitwiseXor => each!(!=),
        BinaryOp::Lt => each!(<),
        BinaryOp::Lteq => each!(<=),
        _ => unreachable!("the builder checks that {op:?} takes bool, and mirrors it"),
    }
}
