//! Conversions to and from `f16`.
//!
//! On x86, the `half` crate makes a call for every eight elements of a slice, so the loop around
//! that instruction is written here. It also rounds an `f64` twice, by way of `f32`.

use half::f16;
use half::slice::HalfFloatSliceExt;

/// Converts a slice to `f32`, exactly.
///
/// # Panics
/// If the lengths differ.
pub fn widen(from: &[f16], to: &mut [f32]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = fearless_simd::Level::new().as_avx2() {
        return x86::widen(avx2, from, to);
    }
    from.convert_to_f32_slice(to);
}

/// Rounds a slice to the nearest `f16`, with ties to even and overflow to ±∞.
///
/// # Panics
/// If the lengths differ.
pub fn narrow(from: &[f32], to: &mut [f16]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = fearless_simd::Level::new().as_avx2() {
        return x86::narrow(avx2, from, to);
    }
    to.convert_from_f32_slice(from);
}

/// The `f16` nearest to `x`, with ties to even and overflow to ±∞.
pub fn narrow_f64(x: f64) -> f16 {
    f16::from_f32(round_to_odd(x))
}

/// An `f32` that rounds to the same `f16` as `x` does.
///
/// The nearest `f32` would not do, since it may be a tie between two `f16` values that `x` is only
/// close to. So an inexact value takes whichever neighbour has its last bit set, as no tie does.
#[inline(always)]
pub fn round_to_odd(x: f64) -> f32 {
    let nearest = x as f32;
    if f64::from(nearest) == x {
        return nearest;
    }
    if x.is_nan() {
        return f32::NAN;
    }

    let is_outer = f64::from(nearest).abs() > x.abs();
    let inner = nearest.to_bits() - u32::from(is_outer);
    f32::from_bits(inner | 1)
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};

    use bytemuck::cast;
    use half::f16;

    fearless_simd::kernel!(
        pub(super) fn widen(_avx2: Avx2, from: &[f16], to: &mut [f32]) {
            convert(from, to, |halves| cast(_mm256_cvtph_ps(cast(halves))));
        }
    );

    fearless_simd::kernel!(
        pub(super) fn narrow(_avx2: Avx2, from: &[f32], to: &mut [f16]) {
            convert(from, to, |floats| {
                cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(floats)))
            });
        }
    );

    #[inline(always)]
    fn convert<A: Copy + Default, B: Copy>(
        from: &[A],
        to: &mut [B],
        eight: impl Fn([A; 8]) -> [B; 8],
    ) {
        assert_eq!(from.len(), to.len(), "the slices differ in length");
        let (from, from_tail) = from.as_chunks();
        let (to, to_tail) = to.as_chunks_mut();

        for (to, &from) in to.iter_mut().zip(from) {
            *to = eight(from);
        }

        if !from_tail.is_empty() {
            let padded = std::array::from_fn(|i| from_tail.get(i).copied().unwrap_or_default());
            to_tail.copy_from_slice(&eight(padded)[..from_tail.len()]);
        }
    }
}
