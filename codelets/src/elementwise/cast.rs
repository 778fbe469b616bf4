//! Conversions between types, as Rust's `as` does them: a float truncates and saturates, with 0 for
//! NaN, and an integer drops its high bits. Anything but zero is true.

use bytemuck::{Pod, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i32x16};
use poplar_sim::DType;

use super::block::{BlockData, by_integer, by_size, each, low_bits, wide};
use super::step::held_as;
use crate::math;

/// Converts a block between two types that are held differently.
#[inline(never)]
pub(super) fn cast(level: Level, from: DType, to: DType, block: &mut BlockData<'_>) {
    // An integer keeps its low bits whatever its new sign, so each width has one loop.
    macro_rules! from_whole {
        (|$x:ident: $T:ty| $value:expr) => {
            match held_as(to) {
                DType::F32 => each!(level, block, |$x: $T| $value as f32),
                DType::F64 => each!(level, block, |$x: $T| $value as f64),
                _ => by_size!(to.size(), R => each!(level, block, |$x: $T| $value as R)),
            }
        };
    }

    match (held_as(from), to) {
        (DType::F32, DType::Bool) => each!(level, block, |x: f32| u8::from(x != 0.0)),
        (DType::F32, DType::F64) => each!(level, block, |x: f32| f64::from(x)),
        (DType::F32, _) => f32_to_integer(level, to, block),

        (DType::F64, DType::Bool) => each!(level, block, |x: f64| u8::from(x != 0.0)),
        (DType::F64, DType::F32) => each!(level, block, |x: f64| x as f32),
        (DType::F64, DType::F16) => each!(level, block, |x: f64| math::round_to_odd(x)),
        (DType::F64, _) => to_integer::<f64>(level, to, block),

        (_, DType::Bool) => {
            by_size!(from.size(), T => each!(level, block, |x: T| u8::from(x != 0)))
        }
        (DType::Bool, _) => from_whole!(|x: u8| u8::from(x != 0)),
        _ => by_integer!(from, T, U => from_whole!(|x: T| x)),
    }
}

/// The types that images and indices are cast to stay in `f32`, whose vectors have twice the lanes.
fn f32_to_integer(level: Level, to: DType, block: &mut BlockData<'_>) {
    let (lowest, highest) = by_integer!(to, T, U => (T::MIN as f32, T::MAX as f32));
    let narrow = move |x: f32| (saturate(x, lowest, highest) + 1.5 / f32::EPSILON).to_bits();
    match to {
        DType::I8 | DType::U8 => each!(level, block, |x: f32| narrow(x) as u8),
        DType::I16 | DType::U16 => each!(level, block, |x: f32| narrow(x) as u16),
        DType::I32 => f32_to_i32(level, block),
        _ => to_integer::<f32>(level, to, block),
    }
}

/// x86 has an instruction for this, which the compiler does not find from `as`.
fn f32_to_i32(level: Level, block: &mut BlockData<'_>) {
    let (floats, last_floats) = block.operand::<f32>(0).as_chunks::<16>();
    let (integers, last_integers) = cast_slice_mut(block.result).as_chunks_mut::<16>();
    dispatch!(level, simd => for (integers, &floats) in integers.iter_mut().zip(floats) {
        let floats = f32x16::simd_from(simd, floats);
        *integers = floats.to_int_precise::<i32x16<_>>().into();
    });
    for (integer, &float) in last_integers.iter_mut().zip(last_floats) {
        *integer = float as i32;
    }
}

fn to_integer<T: Pod + Into<f64>>(level: Level, to: DType, block: &mut BlockData<'_>) {
    let (lowest, highest) = by_integer!(to, R, U => (R::MIN as f64, R::MAX as f64));
    let bits = move |x: T| low_bits(saturate(x.into(), lowest, highest));
    match to {
        DType::I8 | DType::U8 => each!(level, block, |x: T| bits(x) as u8),
        DType::I16 | DType::U16 => each!(level, block, |x: T| bits(x) as u16),
        DType::I32 | DType::U32 => each!(level, block, |x: T| bits(x)),
        _ => to_long_integer::<T>(level, to, block),
    }
}

/// AVX2 cannot convert to 64 bits, but most numbers are small enough to go by way of a sum, as in
/// [`low_bits`]. The block is done again if one was not.
fn to_long_integer<T: Pod + Into<f64>>(level: Level, to: DType, block: &mut BlockData<'_>) {
    const OFFSET: f64 = 1.5 / f64::EPSILON;

    let floats = block.operand::<T>(0);
    let integers: &mut [u64] = cast_slice_mut(block.result);
    let lowest = if to == DType::U64 { 0.0 } else { -OFFSET / 3.0 };
    let strays = wide!(level, {
        let mut strays = 0u64;
        for (integer, &float) in integers.iter_mut().zip(floats) {
            let float: f64 = float.into();
            *integer = (float.trunc() + OFFSET)
                .to_bits()
                .wrapping_sub(OFFSET.to_bits());
            strays |= u64::from(!((float >= lowest) & (float < OFFSET / 3.0)));
        }
        strays
    });

    match to {
        _ if strays == 0 => {}
        DType::I64 => block.unary(|x: T| x.into() as i64),
        _ => block.unary(|x: T| x.into() as u64),
    }
}

/// The whole number that a float is cast to, in a type with these bounds.
#[inline(always)]
fn saturate<T: num_traits::Float>(x: T, lowest: T, highest: T) -> T {
    let x = if x.is_nan() { T::zero() } else { x };
    let x = if x > lowest { x } else { lowest };
    let x = if x < highest { x } else { highest };
    x.trunc()
}
