//! Conversions between types, as Rust's `as` does them: a float truncates and saturates, with 0 for NaN, and
//! an integer drops its high bits. Anything but zero is true. `float16` is reached through `float32`.

use poplar_sim::DType;

use super::block::Block;

/// Converts a block between two types that differ as they are held in registers.
#[inline(never)]
pub(super) fn cast(from: DType, to: DType, block: &mut Block<'_>) {
    macro_rules! convert {
        (|$x:ident: $T:ty| $value:expr) => {
            match to {
                DType::Bool => block.unary(|$x: $T| u8::from($x != <$T>::default())),
                DType::F16 | DType::F32 => block.unary(|$x: $T| $value as f32),
                DType::I32 => block.unary(|$x: $T| $value as i32),
                DType::U32 => block.unary(|$x: $T| $value as u32),
                DType::I64 => block.unary(|$x: $T| $value as i64),
                DType::U64 => block.unary(|$x: $T| $value as u64),
                other => unimplemented!("no kernel takes {other} yet"),
            }
        };
    }
    match from {
        DType::Bool => convert!(|x: u8| u8::from(x != 0)),
        DType::F16 | DType::F32 => convert!(|x: f32| x),
        DType::I32 => convert!(|x: i32| x),
        DType::U32 => convert!(|x: u32| x),
        DType::I64 => convert!(|x: i64| x),
        DType::U64 => convert!(|x: u64| x),
        other => unimplemented!("no kernel takes {other} yet"),
    }
}
