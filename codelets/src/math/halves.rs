//! Conversions to and from `f16`.
//!
//! On x86, the `half` crate makes a call for every eight elements of a slice, so the loop around
//! that instruction is written here. It also rounds an `f64` twice, by way of `f32`.

use fearless_simd::{Level, Simd, dispatch};
use half::f16;
use half::slice::HalfFloatSliceExt;

#[cfg(target_arch = "x86_64")]
use self::x86::convert;

/// Converts a slice to `f32`, exactly.
///
/// # Panics
/// If the lengths differ.
pub fn widen(from: &[f16], to: &mut [f32]) {
    dispatch!(Level::new(), simd => widen_at(simd, from, to));
}

/// Rounds a slice to the nearest `f16`, with ties to even and overflow to ±∞.
///
/// # Panics
/// If the lengths differ.
pub fn narrow(from: &[f32], to: &mut [f16]) {
    dispatch!(Level::new(), simd => narrow_at(simd, from, to));
}

/// [`widen`] at the caller's level. It is inlined, so a short `to` can stay in registers.
#[inline(always)]
pub(crate) fn widen_at(simd: impl Simd, from: &[f16], to: &mut [f32]) {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(avx512) => convert(
            from,
            to,
            #[inline(always)]
            |x| x86::widen_16(avx512, x),
        ),
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(avx2) => convert(
            from,
            to,
            #[inline(always)]
            |x| x86::widen_8(avx2, x),
        ),
        _ => from.convert_to_f32_slice(to),
    }
}

/// [`narrow`] at the caller's level.
#[inline(always)]
pub(crate) fn narrow_at(simd: impl Simd, from: &[f32], to: &mut [f16]) {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(avx512) => convert(
            from,
            to,
            #[inline(always)]
            |x| x86::narrow_16(avx512, x),
        ),
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(avx2) => convert(
            from,
            to,
            #[inline(always)]
            |x| x86::narrow_8(avx2, x),
        ),
        _ => to.convert_from_f32_slice(from),
    }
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
    let is_outer = f64::from(nearest).abs() > x.abs();
    let is_inexact = f64::from(nearest) != x;
    let inner = nearest.to_bits() - u32::from(is_outer);
    let odd = f32::from_bits(inner | u32::from(is_inexact));
    if x.is_nan() { f32::NAN } else { odd }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;
    use fearless_simd::{SimdFrom, f32x16};
    use half::f16;

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn widen_8(_avx2: Avx2, halves: [f16; 8]) -> [f32; 8] {
            cast(_mm256_cvtph_ps(cast(halves)))
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn narrow_8(_avx2: Avx2, floats: [f32; 8]) -> [f16; 8] {
            cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(floats)))
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn widen_16(avx512: Avx512, halves: [f16; 16]) -> [f32; 16] {
            f32x16::simd_from(avx512, _mm512_cvtph_ps(cast(halves))).into()
        }
    );

    fearless_simd::kernel!(
        #[inline(always)]
        pub(super) fn narrow_16(avx512: Avx512, floats: [f32; 16]) -> [f16; 16] {
            let floats = f32x16::simd_from(avx512, floats);
            cast(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(floats.into()))
        }
    );

    /// Converts a slice with an instruction that takes `N` elements.
    #[inline(always)]
    pub(super) fn convert<A: Copy + Default, B: Copy, const N: usize>(
        from: &[A],
        to: &mut [B],
        instruction: impl Fn([A; N]) -> [B; N],
    ) {
        assert_eq!(from.len(), to.len(), "the slices differ in length");
        let (from, from_tail) = from.as_chunks();
        let (to, to_tail) = to.as_chunks_mut();

        for (to, &from) in to.iter_mut().zip(from) {
            *to = instruction(from);
        }

        if !from_tail.is_empty() {
            let padded = std::array::from_fn(|i| from_tail.get(i).copied().unwrap_or_default());
            to_tail.copy_from_slice(&instruction(padded)[..from_tail.len()]);
        }
    }
}
