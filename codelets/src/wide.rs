//! The two types in which the kernels of networks compute, whatever float their fields hold.
//!
//! Those kernels take their fields as bytes, so that `float16` needs no copy of its own: it is
//! widened to `f32` on the way in, and rounded once on the way out. Each conversion is between as
//! many elements on either side, so the number of bytes tells which type they hold.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8};

use crate::elementwise::{ArithmeticError, HalfRounding};
use crate::math;
use crate::math::vector::Real;

/// `f32`, which also serves `float16`, or `f64`.
pub(crate) trait Wide: Real + num_traits::Float {
    /// The elements of one cache line.
    type Line: Pod + AsRef<[Self]> + AsMut<[Self]>;
    /// A line in the processor's registers.
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;
    /// The length of a line.
    const LANES: usize = size_of::<Self::Line>() / size_of::<Self>();

    /// Converts stored elements.
    fn widen(stored: &[u8], to: &mut [Self]);

    /// Stores elements, rounding them if need be.
    fn narrow(
        from: &[Self],
        stored: &mut [u8],
        rounding: &mut HalfRounding,
    ) -> Result<(), ArithmeticError>;

    /// Stored elements where they lie or, if they are narrow, in a buffer of their number.
    #[inline(always)]
    fn read<'a>(stored: &'a [u8], buffer: &'a mut [Self]) -> &'a [Self] {
        if stored.len() == size_of_val(buffer) {
            return cast_slice(stored);
        }
        Self::widen(stored, buffer);
        buffer
    }
}

impl Wide for f32 {
    type Line = [f32; 16];
    type Vector<S: Simd> = f32x16<S>;

    #[inline(always)]
    fn widen(stored: &[u8], to: &mut [f32]) {
        if stored.len() == size_of_val(to) {
            cast_slice_mut(to).copy_from_slice(stored);
        } else {
            math::widen(cast_slice(stored), to);
        }
    }

    #[inline(always)]
    fn narrow(
        from: &[f32],
        stored: &mut [u8],
        rounding: &mut HalfRounding,
    ) -> Result<(), ArithmeticError> {
        if stored.len() == size_of_val(from) {
            stored.copy_from_slice(cast_slice(from));
            return Ok(());
        }
        rounding.narrow(from, cast_slice_mut(stored))
    }
}

impl Wide for f64 {
    type Line = [f64; 8];
    type Vector<S: Simd> = f64x8<S>;

    #[inline(always)]
    fn widen(stored: &[u8], to: &mut [f64]) {
        cast_slice_mut(to).copy_from_slice(stored);
    }

    #[inline(always)]
    fn narrow(
        from: &[f64],
        stored: &mut [u8],
        _: &mut HalfRounding,
    ) -> Result<(), ArithmeticError> {
        stored.copy_from_slice(cast_slice(from));
        Ok(())
    }
}

/// Calls a function that is generic over [`Wide`], for the type in which a float is computed.
macro_rules! computed_in {
    ($dtype:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match $dtype {
            poplar_sim::DType::F64 => $function::<f64>($($argument),*),
            _ => $function::<f32>($($argument),*),
        }
    };
}
pub(crate) use computed_in;

/// The length of a `Scratch<u64>` that holds so many elements of the type that `dtype` is computed
/// in.
pub(crate) fn scratch_words(dtype: poplar_sim::DType, elements: usize) -> usize {
    (elements * dtype.computed_in().size()).div_ceil(size_of::<u64>())
}
