//! Inputs and outputs whose element type is known only at run time.
//!
//! The common case, in which a type is the one that the kernel computes in, is a plain load or
//! store. The others are calls that convert through `f64`, so they add no copy of any kernel.

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut};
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

/// The first `N` elements of `bytes`, which hold elements of `dtype` and need no alignment.
#[inline(always)]
pub(super) fn read<T: Real, const N: usize>(bytes: &[u8], dtype: DType) -> [T; N] {
    if dtype == T::DTYPE {
        read_as(bytes)
    } else {
        read_converted(bytes, dtype)
    }
}

#[inline(never)]
fn read_converted<T: Real, const N: usize>(bytes: &[u8], dtype: DType) -> [T; N] {
    with_dtype!(dtype, E => read_as::<E, N>(bytes).map(Convertible::to_f64)).map(T::nearest)
}

#[inline(always)]
fn read_as<E: Element, const N: usize>(bytes: &[u8]) -> [E; N] {
    let mut elements = [E::zeroed(); N];
    cast_slice_mut(&mut elements).copy_from_slice(&bytes[..N * size_of::<E>()]);
    elements
}

/// Writes a value as element `at` of `bytes`, which hold elements of `dtype`.
#[inline(always)]
pub(super) fn write<T: Real>(bytes: &mut [u8], dtype: DType, at: usize, value: T) {
    if dtype == T::DTYPE {
        write_as(bytes, at, value);
    } else {
        write_converted(bytes, dtype, at, value.into());
    }
}

#[inline(never)]
fn write_converted(bytes: &mut [u8], dtype: DType, at: usize, value: f64) {
    with_dtype!(dtype, E => write_as(bytes, at, <E as Convertible>::from_f64(value)));
}

#[inline(always)]
fn write_as<E: Element>(bytes: &mut [u8], at: usize, value: E) {
    bytes[at * size_of::<E>()..][..size_of::<E>()].copy_from_slice(bytes_of(&value));
}

/// Copies a box's row. The usual one is too short to be worth a call.
#[inline(always)]
pub(super) fn copy_row(from: &[u8], to: &mut [u8]) {
    const USUAL_BYTES: usize = size_of::<[f32; 4]>();
    if from.len() == USUAL_BYTES {
        let [low, high]: [u64; 2] = read_as(from);
        write_as(to, 0, low);
        write_as(to, 1, high);
    } else {
        to[..from.len()].copy_from_slice(from);
    }
}

/// Takes `len` values from the front of a workspace, which must be aligned for them.
#[inline(always)]
pub(super) fn carve<'a, T: Pod>(workspace: &mut &'a mut [u8], len: usize) -> &'a mut [T] {
    let (front, rest) = std::mem::take(workspace).split_at_mut(len * size_of::<T>());
    *workspace = rest;
    cast_slice_mut(front)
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
