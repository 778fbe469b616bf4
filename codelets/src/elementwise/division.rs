//! Integer quotients and remainders, without the processor's integer divider where that is
//! possible, since it takes one element at a time.
//!
//! | divisor | method |
//! | --- | --- |
//! | one value throughout | a multiplication by its reciprocal |
//! | up to 32 bits | a division in `float64`, whose rounding cannot reach the next whole number |
//! | 64 bits | the divider |
//!
//! A remainder is then what the quotient leaves of the dividend.

use bytemuck::cast_slice_mut;
use fearless_simd::Level;
use poplar_sim::{DType, Kind};

use super::block::{BlockData, by_integer, by_size, each, low_bits, wide};
use super::error::ArithmeticError;
use super::op::BinaryOp;

/// Applies `div`, `rem`, `floor_div` or `floor_mod`.
#[inline(never)]
pub(super) fn divide(
    level: Level,
    op: BinaryOp,
    dtype: DType,
    block: &mut BlockData<'_>,
) -> Result<(), ArithmeticError> {
    let has_zero = by_size!(dtype.size(), U => {
        let divisors = block.operand::<U>(1);
        if block.is_second_uniform {
            divisors[0] == 0
        } else {
            wide!(level, divisors.iter().fold(false, |found, &divisor| found | (divisor == 0)))
        }
    });
    if has_zero {
        return Err(ArithmeticError::ZeroDivisor);
    }

    let floors = matches!(op, BinaryOp::FloorDiv | BinaryOp::FloorMod);
    // The reciprocal of ±1 has a bit too many.
    let has_reciprocal = block.is_second_uniform
        && by_integer!(dtype, T, U => block.operand::<T>(1)[0].abs_diff(0) > 1);
    match dtype.kind() {
        _ if !has_reciprocal => by_each_divisor(level, dtype, floors, block),
        Kind::Signed => by_signed_divisor(level, dtype, floors, block),
        _ => by_unsigned_divisor(level, dtype, block),
    }

    if matches!(op, BinaryOp::Rem | BinaryOp::FloorMod) {
        by_size!(dtype.size(), U => {
            let pairs = block.operand::<U>(0).iter().zip(block.operand::<U>(1));
            let results = cast_slice_mut::<u8, U>(block.result);
            wide!(level, for (result, (dividend, &divisor)) in results.iter_mut().zip(pairs) {
                *result = dividend.wrapping_sub(result.wrapping_mul(divisor));
            });
        });
    }
    Ok(())
}

/// `factor` and `shift` such that ⌊n / divisor⌋ is n × factor / 2^(bits + 1 + shift), rounded down,
/// for all n up to 2^bits. The divisor is at least 2, and the factor has one bit more than `bits`.
///
/// This is theorem 4.2 of Granlund and Montgomery, "Division by invariant integers using
/// multiplication".
fn reciprocal(divisor: impl Into<u128>, bits: u32) -> (u128, u32) {
    let divisor = divisor.into();
    let shift = (divisor - 1).ilog2();
    let below_power = u128::MAX >> (u128::BITS - (bits + 1 + shift));
    (below_power / divisor + 1, shift)
}

/// The high half of a product.
trait HighProduct {
    fn high_product(self, other: Self) -> Self;
}

macro_rules! high_products {
    ($($U:ident $Double:ident),*) => {$(
        impl HighProduct for $U {
            #[inline(always)]
            fn high_product(self, other: Self) -> Self {
                (($Double::from(self) * $Double::from(other)) >> Self::BITS) as Self
            }
        }
    )*};
}

high_products!(u8 u16, u16 u32, u32 u64, u64 u128);

fn by_unsigned_divisor(level: Level, dtype: DType, block: &mut BlockData<'_>) {
    by_size!(dtype.size(), U => {
        let (factor, shift) = reciprocal(block.operand::<U>(1)[0], U::BITS);
        let factor = factor as U;
        let shift = shift as U % U::BITS as U;

        // The factor's top bit does not fit, and adds n to the product. The sum is halved as it
        // is made, so that it does not overflow.
        each!(level, block, |n: U| {
            let high = n.high_product(factor);
            (high + (n - high) / 2) >> shift
        });
    });
}

fn by_signed_divisor(level: Level, dtype: DType, floors: bool, block: &mut BlockData<'_>) {
    by_size!(dtype.size(), U => {
        let divisor = block.operand::<U>(1)[0].cast_signed();
        let (factor, shift) = reciprocal(divisor.unsigned_abs(), U::BITS - 1);
        let factor = factor as U;
        let shift = shift as U % U::BITS as U;

        // A mask has every bit set, or none. For a negative n, the floor of n / d is !(!n / d), and
        // the truncated quotient is -(-n / d).
        let mask = |condition: bool| U::from(condition).wrapping_neg();
        if floors && divisor > 0 {
            return each!(level, block, |n: U| {
                let negative = mask(n.cast_signed() < 0);
                ((n ^ negative).high_product(factor) >> shift) ^ negative
            });
        }

        // The divisor's sign goes to the dividend.
        let flip = mask(divisor < 0);
        let truncates = mask(!floors);
        each!(level, block, |n: U| {
            let negative = mask((n ^ flip).cast_signed() < flip.cast_signed());
            let carry = negative & truncates;
            let magnitude = ((n ^ flip).wrapping_sub(flip) ^ negative).wrapping_sub(carry);
            ((magnitude.high_product(factor) >> shift) ^ negative).wrapping_sub(carry)
        });
    });
}

fn by_each_divisor(level: Level, dtype: DType, floors: bool, block: &mut BlockData<'_>) {
    macro_rules! in_float64 {
        ($T:ty) => {
            each!(level, block, |a: $T, b| {
                let quotient = f64::from(a) / f64::from(b);
                low_bits(if floors {
                    quotient.floor()
                } else {
                    quotient.trunc()
                }) as $T
            })
        };
    }

    match dtype {
        DType::I8 => in_float64!(i8),
        DType::I16 => in_float64!(i16),
        DType::I32 => in_float64!(i32),
        DType::U8 => in_float64!(u8),
        DType::U16 => in_float64!(u16),
        DType::U32 => in_float64!(u32),
        DType::I64 => block.binary(|a: i64, b| {
            let quotient = a.wrapping_div(b);
            let was_rounded_up = (quotient.wrapping_mul(b) != a) & ((a ^ b) < 0);
            quotient - i64::from(floors & was_rounded_up)
        }),
        _ => block.binary(|a: u64, b| a / b),
    }
}
