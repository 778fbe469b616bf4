//! Inputs and outputs whose element type is known only at run time.
//!
//! The common case, in which a type is the one that the kernel computes in, is a plain load or
//! store. The others are calls that convert through `f64`, so they add no copy of any kernel.

use bytemuck::{bytes_of, cast_slice, pod_read_unaligned};
use poplar_sim::{Bool, DType, Element, f16, with_dtype};

use super::real::Real;

/// An element that converts to and from `f64`.
pub(super) trait Convertible: Element {
    /// Exact, but for 64-bit integers past 2⁵³.
    fn to_f64(self) -> f64;
    /// For an integer, `value` must be whole. For `f16`, it must be exact in `f32`.
    fn from_f64(value: f64) -> Self;
}

macro_rules! primitive_numbers {
    ($($rust:ty),*) => {$(
        impl Convertible for $rust {
            fn to_f64(self) -> f64 {
                self as f64
            }

            fn from_f64(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}

primitive_numbers!(i8, i16, i32, i64, u8, u16, u32, u64, f32, f64);

impl Convertible for f16 {
    fn to_f64(self) -> f64 {
        self.to_f32().into()
    }

    fn from_f64(value: f64) -> Self {
        Self::from_f32(value as f32)
    }
}

impl Convertible for Bool {
    fn to_f64(self) -> f64 {
        u8::from(self.get()).into()
    }

    fn from_f64(value: f64) -> Self {
        Self::from(value != 0.0)
    }
}

/// The four numbers of box `row` among `bytes`, which hold boxes of `dtype` and need no alignment.
#[inline(always)]
pub(super) fn read_box<C: Real>(bytes: &[u8], dtype: DType, row: usize) -> [C; 4] {
    if dtype == C::DTYPE {
        let len = size_of::<[C; 4]>();
        pod_read_unaligned(&bytes[row * len..][..len])
    } else {
        convert_box(bytes, dtype, row)
    }
}

#[inline(never)]
fn convert_box<C: Real>(bytes: &[u8], dtype: DType, row: usize) -> [C; 4] {
    let len = 4 * dtype.size();
    let bytes = &bytes[row * len..][..len];
    with_dtype!(dtype, T => pod_read_unaligned::<[T; 4]>(bytes).map(Convertible::to_f64))
        .map(C::nearest)
}

/// Writes a score as element `slot` of `bytes`, which hold elements of `dtype`.
#[inline(always)]
pub(super) fn write_score<P: Real>(bytes: &mut [u8], dtype: DType, slot: usize, score: P) {
    if dtype == P::DTYPE {
        write(bytes, slot, score);
    } else {
        convert_score(bytes, dtype, slot, score.into());
    }
}

#[inline(never)]
fn convert_score(bytes: &mut [u8], dtype: DType, slot: usize, score: f64) {
    with_dtype!(dtype, T => write(bytes, slot, <T as Convertible>::from_f64(score)));
}

#[inline(always)]
fn write<T: Element>(bytes: &mut [u8], slot: usize, value: T) {
    bytes[slot * size_of::<T>()..][..size_of::<T>()].copy_from_slice(bytes_of(&value));
}

/// Whether no element is NaN or infinite.
///
/// Without its sign, a float's bits are ordered as its magnitude, with infinity and NaN on top. The
/// loops have no early exit, so that they vectorise.
#[inline(always)]
pub(super) fn all_finite(bytes: &[u8], dtype: DType) -> bool {
    macro_rules! below_infinity {
        ($float:ty, $bits:ty) => {{
            let mut largest = 0;
            for bits in cast_slice::<u8, $bits>(bytes) {
                largest = largest.max(bits & (<$bits>::MAX >> 1));
            }
            largest < <$float>::INFINITY.to_bits()
        }};
    }

    match dtype {
        DType::F16 => below_infinity!(f16, u16),
        DType::F32 => below_infinity!(f32, u32),
        DType::F64 => below_infinity!(f64, u64),
        _ => !dtype.is_float(),
    }
}
