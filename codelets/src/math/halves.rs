//! Conversions of whole slices between `f16` and `f32`.
//!
//! On x86, `half` makes a call for every eight elements, so the loop around that instruction is written here.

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
        let ((from, from_tail), (to, to_tail)) = (from.as_chunks(), to.as_chunks_mut());
        for (to, &from) in to.iter_mut().zip(from) {
            *to = eight(from);
        }
        if !from_tail.is_empty() {
            let padded = std::array::from_fn(|i| from_tail.get(i).copied().unwrap_or_default());
            to_tail.copy_from_slice(&eight(padded)[..from_tail.len()]);
        }
    }
}
