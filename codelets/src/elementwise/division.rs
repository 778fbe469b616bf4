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

use bytemuck::{Pod, cast_slice_mut};
use fearless_simd::{Level, dispatch};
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

/// An integer whose products with one factor are wanted for their high halves.
trait HighProduct {
    /// The factor in the form that the loop takes.
    type Factor: Copy;

    fn to_factor(self) -> Self::Factor;

    fn high_product(self, factor: Self::Factor) -> Self;
}

macro_rules! high_products {
    ($($U:ident $Double:ident),*) => {$(
        impl HighProduct for $U {
            type Factor = Self;

            fn to_factor(self) -> Self {
                self
            }

            #[inline(always)]
            fn high_product(self, factor: Self) -> Self {
                (($Double::from(self) * $Double::from(factor)) >> Self::BITS) as Self
            }
        }
    )*};
}

high_products!(u8 u16, u16 u32, u32 u64);
#[cfg(not(target_arch = "x86_64"))]
high_products!(u64 u128);

/// Vectors multiply only halves of 32 bits, but four such products of a wide vector are still
/// quicker than a whole product for each of its lanes.
#[cfg(target_arch = "x86_64")]
impl HighProduct for u64 {
    type Factor = [u64; 2];

    fn to_factor(self) -> [u64; 2] {
        // If the compiler saw that these are halves, it would put the whole product together again.
        std::hint::black_box([self & u64::from(u32::MAX), self >> 32])
    }

    #[inline(always)]
    fn high_product(self, factor: [u64; 2]) -> Self {
        let low_half = |x: u64| u64::from(x as u32);
        let high_half = |x: u64| x >> 32;
        let factor_low = low_half(factor[0]);
        let factor_high = low_half(factor[1]);

        let lowest = low_half(self) * factor_low;
        let middle = high_half(self) * factor_low + high_half(lowest);
        let other_middle = low_half(self) * factor_high + low_half(middle);
        high_half(self) * factor_high + high_half(middle) + high_half(other_middle)
    }
}

/// Applies a function to the dividends. Arithmetic bounds these loops, so unlike those of [`each`]
/// they take the widest vectors.
#[inline(always)]
fn each_dividend<U: Pod>(level: Level, block: &mut BlockData<'_>, quotient: impl Fn(U) -> U) {
    dispatch!(level, _ => block.unary(quotient));
}

fn by_unsigned_divisor(level: Level, dtype: DType, block: &mut BlockData<'_>) {
    by_size!(dtype.size(), U => {
        let (factor, shift) = reciprocal(block.operand::<U>(1)[0], U::BITS);
        let factor = (factor as U).to_factor();

        // The factor's top bit does not fit, and adds n to the product. The sum is halved as it
        // is made, so that it does not overflow.
        each_dividend(level, block, #[inline(always)] move |n: U| {
            let high = n.high_product(factor);
            (high + (n - high) / 2).wrapping_shr(shift)
        });
    });
}

fn by_signed_divisor(level: Level, dtype: DType, floors: bool, block: &mut BlockData<'_>) {
    by_size!(dtype.size(), U => {
        let divisor = block.operand::<U>(1)[0].cast_signed();
        let (factor, shift) = reciprocal(divisor.unsigned_abs(), U::BITS - 1);
        let factor = (factor as U).to_factor();

        // A mask has every bit set, or none. For a negative n, the floor of n / d is !(!n / d), and
        // the truncated quotient is -(-n / d).
        let mask = |condition: bool| U::from(condition).wrapping_neg();
        if floors && divisor > 0 {
            return each_dividend(level, block, #[inline(always)] move |n: U| {
                let negative = mask(n.cast_signed() < 0);
                (n ^ negative).high_product(factor).wrapping_shr(shift) ^ negative
            });
        }

        // The divisor's sign goes to the dividend.
        let flip = mask(divisor < 0);
        let truncates = mask(!floors);
        each_dividend(level, block, #[inline(always)] move |n: U| {
            let negative = mask((n ^ flip).cast_signed() < flip.cast_signed());
            let carry = negative & truncates;
            let magnitude = ((n ^ flip).wrapping_sub(flip) ^ negative).wrapping_sub(carry);
            (magnitude.high_product(factor).wrapping_shr(shift) ^ negative).wrapping_sub(carry)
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
