//! Conversions between types, as Rust's `as` does them: a float truncates and saturates, with 0 for
//! NaN, and an integer drops its high bits. Anything but zero is true.
//!
//! Loops exist only between the seven types that values are held in. A narrow type is widened
//! before a cast from it, and narrowed after a cast to it.

use bytemuck::cast_slice_mut;
use poplar_sim::{DType, Kind};

use super::block::BlockData;
use crate::math;

/// Converts a block between two types that are held differently.
#[inline(never)]
pub(super) fn cast(from: DType, to: DType, block: &mut BlockData<'_>) {
    if from == DType::F64 && to == DType::F16 {
        return block.unary(math::round_to_odd);
    }

    macro_rules! convert {
        (|$x:ident: $T:ty| $value:expr) => {
            match to.computed_in() {
                DType::Bool => block.unary(|$x: $T| u8::from($x != <$T>::default())),
                DType::I32 => block.unary(|$x: $T| $value as i32),
                DType::U32 => block.unary(|$x: $T| $value as u32),
                DType::I64 => block.unary(|$x: $T| $value as i64),
                DType::U64 => block.unary(|$x: $T| $value as u64),
                DType::F32 => block.unary(|$x: $T| $value as f32),
                DType::F64 => block.unary(|$x: $T| $value as f64),
                narrow => unreachable!("no value is held as {narrow}"),
            }
        };
    }
    match from.computed_in() {
        DType::Bool => convert!(|x: u8| u8::from(x != 0)),
        DType::I32 => convert!(|x: i32| x),
        DType::U32 => convert!(|x: u32| x),
        DType::I64 => convert!(|x: i64| x),
        DType::U64 => convert!(|x: u64| x),
        DType::F32 => convert!(|x: f32| x),
        DType::F64 => convert!(|x: f64| x),
        narrow => unreachable!("no value is held as {narrow}"),
    }

    if from.is_float() && to.is_integer() && to.computed_in() != to {
        saturate(to, block.result);
    }
}

/// Brings 32-bit integers into the range of a narrower type of their kind.
fn saturate(narrow: DType, integers: &mut [u8]) {
    let spare_bits = u32::BITS - 8 * narrow.size() as u32;
    if narrow.kind() == Kind::Signed {
        for x in cast_slice_mut::<u8, i32>(integers) {
            *x = (*x).clamp(i32::MIN >> spare_bits, i32::MAX >> spare_bits);
        }
    } else {
        for x in cast_slice_mut::<u8, u32>(integers) {
            *x = (*x).min(u32::MAX >> spare_bits);
        }
    }
}

/// Converts a block of a narrow type from its stored form to its held one.
#[inline(never)]
pub(super) fn widen(dtype: DType, block: &mut BlockData<'_>) {
    match dtype {
        DType::I8 => block.unary(|x: i8| i32::from(x)),
        DType::I16 => block.unary(|x: i16| i32::from(x)),
        DType::U8 => block.unary(|x: u8| u32::from(x)),
        DType::U16 => block.unary(|x: u16| u32::from(x)),
        DType::F16 => math::widen(block.operand(0), cast_slice_mut(block.result)),
        wide => unreachable!("{wide} is held as it is stored"),
    }
}

/// Converts a block of a narrow integer from its held form to its stored one, which wraps it.
#[inline(never)]
pub(super) fn truncate(dtype: DType, block: &mut BlockData<'_>) {
    match dtype.size() {
        1 => block.unary(|x: u32| x as u8),
        _ => block.unary(|x: u32| x as u16),
    }
}
