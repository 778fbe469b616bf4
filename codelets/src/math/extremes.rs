//! The larger and the smaller of two vectors of floats, alike on every processor.
//!
//! Processors differ in what their own instructions make of a NaN, and of zeros of opposite signs.
//! Here two equal operands give the second, and a NaN in either gives a NaN. Its bits are left for
//! the caller to fix.

use fearless_simd::prelude::*;

#[inline(always)]
pub(crate) fn larger<S: Simd, V: SimdBase<S>>(a: V, b: V) -> V {
    let chosen = match prefers_the_second(a.token()) {
        true => a.max(b),
        false => a.simd_gt(b).select(a, b),
    };
    unless_nan(a, chosen)
}

#[inline(always)]
pub(crate) fn smaller<S: Simd, V: SimdBase<S>>(a: V, b: V) -> V {
    let chosen = match prefers_the_second(a.token()) {
        true => a.min(b),
        false => a.simd_lt(b).select(a, b),
    };
    unless_nan(a, chosen)
}

/// Whether the level's own instructions give their second operand unless the first beats it.
#[inline(always)]
fn prefers_the_second(simd: impl Simd) -> bool {
    match simd.level() {
        #[cfg(target_arch = "x86_64")]
        level if level.as_avx2().is_some() => true,
        _ => false,
    }
}

/// `chosen`, but with every bit set where `a` is NaN, which makes it one too.
///
/// That is a single `or`. Choosing `a` itself would let the compiler turn an update in place into a
/// masked store, which takes five times as long on AMD's processors.
#[inline(always)]
fn unless_nan<S: Simd, V: SimdBase<S>>(a: V, chosen: V) -> V {
    let ones = V::from_bytes(SimdBase::splat(a.token(), u8::MAX));
    a.simd_ne(a).select(ones, chosen)
}
