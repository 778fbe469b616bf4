//! Cache control for tensors that are far larger than the caches. It changes no result.
//!
//! The processor's own prefetcher falls behind a loop that pauses between blocks, and an ordinary
//! store first reads the line that it is about to overwrite. Together they double the time of a
//! memory-bound expression. The remedies are prefetches and *streaming* stores, which go round the
//! caches. Neither has a safe form in the standard library, so this module gives them one.

use std::marker::PhantomData;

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
        // The last line may take ordinary stores, and the fence would wait for it.
        prefetch_at(buffer, buffer.len().saturating_sub(1));
        Self {
            unwritten: buffer,
            stays_on_its_thread: PhantomData,
        }
    }

    /// How many bytes lie before the next cache line.
    pub(crate) fn bytes_to_line(&self) -> usize {
        self.unwritten.as_ptr().addr().wrapping_neg() % LINE_BYTES
    }

    /// Writes the next bytes. Only whole lines can be streamed, so the ends take ordinary stores.
    ///
    /// # Panics
    /// If too few are left.
    #[inline(always)]
    pub(crate) fn write(&mut self, bytes: &[u8]) {
        let head_len = self.bytes_to_line().min(bytes.len());
        let (next, rest) = std::mem::take(&mut self.unwritten).split_at_mut(bytes.len());
        self.unwritten = rest;

        let (lines, tail) = next[head_len..].as_chunks_mut();
        let (new_lines, new_tail) = bytes[head_len..].as_chunks();
        for (line, new) in lines.iter_mut().zip(new_lines) {
            arch::stream(new, line);
        }
        if !tail.is_empty() {
            tail.copy_from_slice(new_tail);
        }
        if head_len > 0 {
            next[..head_len].copy_from_slice(&bytes[..head_len]);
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

    use super::LINE_BYTES;

    #[inline(always)]
    pub(super) fn prefetch(address: *const u8) {
        // SAFETY: a prefetch accesses nothing, so its address need not be valid.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }

    /// Only [`Stream::write`](super::Stream::write) calls this, on bytes that nothing can reach
    /// again before the fence.
    #[inline(always)]
    pub(super) fn stream(from: &[u8; LINE_BYTES], to: &mut [u8; LINE_BYTES]) {
        const PART: usize = size_of::<__m128i>();

        assert!(to.as_ptr().addr().is_multiple_of(PART));
        for (to, from) in to.chunks_exact_mut(PART).zip(from.chunks_exact(PART)) {
            // SAFETY: both chunks have a vector's size, and the alignment is checked above.
            unsafe {
                _mm_stream_si128(
                    to.as_mut_ptr().cast(),
                    _mm_loadu_si128(from.as_ptr().cast()),
                )
            }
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
    pub(super) fn stream(from: &[u8; super::LINE_BYTES], to: &mut [u8; super::LINE_BYTES]) {
        *to = *from;
    }

    pub(super) fn fence() {}
}
