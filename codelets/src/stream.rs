//! Cache control for tensors that are far larger than the caches. It changes no result.
//!
//! The processor's own prefetcher falls behind a loop that pauses between blocks, and an ordinary store first
//! reads the line that it is about to overwrite. Together they double the time of a memory-bound expression.
//! Neither remedy has a safe form.

use fearless_simd::Simd;

/// The bytes of a cache line.
pub(crate) const LINE_BYTES: usize = 64;
/// How far ahead of the reads the prefetches run: about what memory delivers during its latency.
const AHEAD_BYTES: usize = 2048;

/// Asks for the lines that a sequential read will want some time after `block`.
#[inline(always)]
pub(crate) fn prefetch_after(block: &[u8]) {
    for line in 0..block.len() / LINE_BYTES {
        arch::prefetch(block.as_ptr().wrapping_add(AHEAD_BYTES + line * LINE_BYTES));
    }
}

/// Stores that go round the caches. Dropping this orders them before all later accesses.
pub(crate) struct Bypass(());

impl Bypass {
    pub(crate) fn new() -> Self {
        Self(())
    }

    /// Copies a vector to memory that nothing touches again until `self` is dropped.
    #[inline(always)]
    pub(crate) fn store(&self, simd: impl Simd, vector: &[f32], to: &mut [f32]) {
        arch::stream(simd, vector, to);
    }
}

impl Drop for Bypass {
    fn drop(&mut self) {
        arch::fence();
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(
    unsafe_code,
    unused_unsafe,
    reason = "newer compilers count some of these intrinsics as safe"
)]
mod arch {
    use std::arch::x86_64::*;

    use fearless_simd::Simd;

    #[inline(always)]
    pub(super) fn prefetch(address: *const u8) {
        // SAFETY: a prefetch accesses nothing, so its address need not be valid.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }

    /// `Map` streams only to elements of its `OutputList`, which it writes once and never reads, and its
    /// `Bypass` ends with the fence that these stores need.
    #[inline(always)]
    pub(super) fn stream(simd: impl Simd, from: &[f32], to: &mut [f32]) {
        assert_eq!(from.len(), to.len());
        let address = to.as_ptr().addr();
        if simd.level().as_avx512().is_some() && to.len() == 16 && address.is_multiple_of(64) {
            // SAFETY: the line above checks the instruction set, the lengths and the alignment.
            unsafe { _mm512_stream_ps(to.as_mut_ptr(), _mm512_loadu_ps(from.as_ptr())) }
        } else if to.len().is_multiple_of(4) && address.is_multiple_of(16) {
            for (to, from) in to.chunks_exact_mut(4).zip(from.chunks_exact(4)) {
                // SAFETY: both chunks have four elements, and the alignment of `to` is checked above.
                unsafe { _mm_stream_ps(to.as_mut_ptr(), _mm_loadu_ps(from.as_ptr())) }
            }
        } else {
            to.copy_from_slice(from);
        }
    }

    pub(super) fn fence() {
        // SAFETY: every x86-64 processor has SSE.
        unsafe { _mm_sfence() }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod arch {
    pub(super) fn prefetch(_: *const u8) {}

    #[inline(always)]
    pub(super) fn stream(_: impl fearless_simd::Simd, from: &[f32], to: &mut [f32]) {
        to.copy_from_slice(from);
    }

    pub(super) fn fence() {}
}
