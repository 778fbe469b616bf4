//! Cache control for tensors that are far larger than the caches. It changes no result.
//!
//! The processor's own prefetcher falls behind a loop that pauses between blocks, and an ordinary
//! store first reads the line that it is about to overwrite. Together they double the time of a
//! memory-bound expression. The remedies are prefetches and *streaming* stores, which go round the
//! caches. Neither has a safe form in the standard library, so this module gives them one.

use std::marker::PhantomData;

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;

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

/// Asks for the line that holds `bytes[offset]`. An offset past the end does no harm.
#[inline(always)]
pub(crate) fn prefetch_at(bytes: &[u8], offset: usize) {
    arch::prefetch(bytes.as_ptr().wrapping_add(offset));
}

/// A buffer that is written once, from front to back, with streaming stores.
///
/// After a streaming store, nothing may access its bytes until the same thread has run a fence.
/// This type upholds that whatever its user writes. It borrows the whole buffer, gives up each byte
/// at most once, cannot leave its thread, and runs the fence when it is dropped, also by a panic.
/// It must not be leaked.
pub(crate) struct Stream<'a> {
    unwritten: &'a mut [u8],
    stays_on_its_thread: PhantomData<*mut u8>,
}

impl<'a> Stream<'a> {
    pub(crate) fn new(buffer: &'a mut [u8]) -> Self {
        Self {
            unwritten: buffer,
            stays_on_its_thread: PhantomData,
        }
    }

    /// Gives up the next `len` bytes, for ordinary stores.
    ///
    /// # Panics
    /// If fewer are left.
    #[inline(always)]
    pub(crate) fn take(&mut self, len: usize) -> &'a mut [u8] {
        let (next, rest) = std::mem::take(&mut self.unwritten).split_at_mut(len);
        self.unwritten = rest;
        next
    }

    /// Writes vectors to the next bytes.
    ///
    /// # Panics
    /// If too few are left, or they are not aligned for `f32`.
    #[inline(always)]
    pub(crate) fn write<S: Simd, const N: usize>(&mut self, simd: S, vectors: &[S::f32s; N]) {
        let lanes = S::f32s::LEN;
        let elements = cast_slice_mut(self.take(N * lanes * size_of::<f32>()));
        for (vector, to) in vectors.iter().zip(elements.chunks_exact_mut(lanes)) {
            arch::stream(simd, vector.as_slice(), to);
        }
    }
}

impl Drop for Stream<'_> {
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

    /// Only [`Stream::write`](super::Stream::write) calls this, on bytes that nothing can reach
    /// again before the fence.
    #[inline(always)]
    pub(super) fn stream(simd: impl Simd, from: &[f32], to: &mut [f32]) {
        assert_eq!(from.len(), to.len());
        let address = to.as_ptr().addr();

        if simd.level().as_avx512().is_some() && to.len() == 16 && address.is_multiple_of(64) {
            // SAFETY: the line above checks the instruction set, the lengths and the alignment.
            unsafe { _mm512_stream_ps(to.as_mut_ptr(), _mm512_loadu_ps(from.as_ptr())) }
        } else if simd.level().as_avx2().is_some() && to.len() == 8 && address.is_multiple_of(32) {
            // SAFETY: the line above checks the instruction set, the lengths and the alignment.
            unsafe { _mm256_stream_ps(to.as_mut_ptr(), _mm256_loadu_ps(from.as_ptr())) }
        } else if to.len().is_multiple_of(4) && address.is_multiple_of(16) {
            for (to, from) in to.chunks_exact_mut(4).zip(from.chunks_exact(4)) {
                // SAFETY: both chunks have four elements, and the alignment is checked above.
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
