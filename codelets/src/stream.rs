//! Cache lines, and cache control for tensors that do not fit the caches. It changes no result.
//!
//! The processor's own prefetcher falls behind a loop that pauses between blocks, and an ordinary
//! store first reads the line that it is about to overwrite. Together they double the time of a
//! memory-bound expression. The remedies are prefetches and *streaming* stores, which go round the
//! caches. Neither has a safe form in the standard library, so this module gives them one.

use std::marker::PhantomData;

use bytemuck::{Pod, cast_slice};
use fearless_simd::prelude::*;

/// The bytes of a cache line.
pub(crate) const LINE_BYTES: usize = 64;
/// How far ahead of the reads the prefetches run: about what memory delivers during its latency.
const AHEAD_BYTES: usize = 2048;

/// Whether one register holds a cache line, as with AVX-512.
pub(crate) const fn has_line_wide_vectors<S: Simd>() -> bool {
    size_of::<S::u8s>() == LINE_BYTES
}

/// Some scratch from its first whole cache line on, so that no vector straddles two.
#[inline(always)]
pub(crate) fn from_a_cache_line<T>(scratch: &mut [T]) -> &mut [T] {
    let skipped = scratch.as_ptr().align_offset(LINE_BYTES).min(scratch.len());
    &mut scratch[skipped..]
}

/// Asks for the lines that a sequential read will want some time after `block`.
#[inline(always)]
pub(crate) fn prefetch_after(block: &[u8]) {
    prefetch_onwards(block, true);
}

/// [`prefetch_after`] for a read that may go down through memory.
#[inline(always)]
pub(crate) fn prefetch_onwards(block: &[u8], goes_up: bool) {
    let ahead = std::hint::select_unpredictable(goes_up, AHEAD_BYTES, AHEAD_BYTES.wrapping_neg());
    for line in 0..block.len() / LINE_BYTES {
        prefetch_at(block, ahead.wrapping_add(line * LINE_BYTES));
    }
}

/// Asks for the first lines of a row, which [`prefetch_within`] leaves out.
#[inline(always)]
pub(crate) fn prefetch_start(row: &[u8]) {
    for offset in (0..AHEAD_BYTES.min(row.len() + LINE_BYTES - 1)).step_by(LINE_BYTES) {
        prefetch_at(row, offset);
    }
}

/// [`prefetch_after`] for a block of a row, where what lies after the row may not be wanted.
#[inline(always)]
pub(crate) fn prefetch_within<T: Pod>(row: &[T], block: &[T]) {
    if block.as_ptr().wrapping_byte_add(AHEAD_BYTES) < row.as_ptr_range().end {
        prefetch_after(cast_slice(block));
    }
}

/// [`prefetch_after`] for the first line alone, which suits a block that may be shorter than one.
#[inline(always)]
pub(crate) fn prefetch_ahead(block: &[u8]) {
    prefetch_at(block, AHEAD_BYTES);
}

/// Asks for the line that holds `bytes[offset]`. An offset past the end does no harm.
#[inline(always)]
pub(crate) fn prefetch_at(bytes: &[u8], offset: usize) {
    prefetch_address(bytes.as_ptr().wrapping_add(offset));
}

/// Asks for the line that holds `elements[index]`. An index past the end does no harm.
#[inline(always)]
pub(crate) fn prefetch_element<T>(elements: &[T], index: usize) {
    prefetch_address(elements.as_ptr().wrapping_add(index).cast());
}

/// Asks for the line at any address. One that is not valid does no harm.
#[inline(always)]
pub(crate) fn prefetch_address(address: *const u8) {
    arch::prefetch(address);
}

/// Elements that will be read after a long computation, which asks for them a line at a time.
#[derive(Clone, Copy)]
pub(crate) struct Upcoming<'a>(&'a [u8]);

impl<'a> Upcoming<'a> {
    pub(crate) fn new<T: Pod>(elements: &'a [T]) -> Self {
        Self(cast_slice(elements))
    }

    pub(crate) fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// Asks for the next line, if any is left.
    #[inline(always)]
    pub(crate) fn prefetch_line(&mut self) {
        if let Some(line) = self.0.split_off(..LINE_BYTES) {
            prefetch_at(line, 0);
        }
    }
}

/// Visits each element with its index, having loaded it together with a few others.
///
/// That suits a loop that stores where its elements say. A processor that is guarded against
/// speculative store bypass, as many in the cloud are, starts no load until it knows the address of
/// every earlier store, so in a plain loop each element would wait for the one before.
#[inline(always)]
pub(crate) fn for_each_loaded<T: Copy>(elements: &[T], mut visit: impl FnMut(usize, T)) {
    const BATCH: usize = 4;

    let (batches, rest) = elements.as_chunks::<BATCH>();
    for (number, &[a, b, c, d]) in batches.iter().enumerate() {
        for (offset, element) in [a, b, c, d].into_iter().enumerate() {
            visit(number * BATCH + offset, element);
        }
    }
    for (offset, &element) in rest.iter().enumerate() {
        visit(batches.len() * BATCH + offset, element);
    }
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

    #[inline(always)]
    fn take(&mut self, len: usize) -> &'a mut [u8] {
        let (next, rest) = std::mem::take(&mut self.unwritten).split_at_mut(len);
        self.unwritten = rest;
        next
    }

    /// Writes the next bytes. They are streamed only if they are aligned, and whole vectors.
    ///
    /// # Panics
    /// If too few are left.
    #[inline(always)]
    pub(crate) fn write(&mut self, simd: impl Simd, bytes: &[u8]) {
        arch::stream(simd, bytes, self.take(bytes.len()));
    }

    /// [`write`](Self::write), straight from the processor's registers.
    #[inline(always)]
    pub(crate) fn write_vectors<S: Simd, V: SimdBase<S, Element: Pod>>(
        &mut self,
        simd: S,
        vectors: &[V],
    ) {
        let next = self.take(size_of_val(vectors));
        for (vector, to) in vectors.iter().zip(next.chunks_exact_mut(size_of::<V>())) {
            arch::stream(simd, cast_slice(vector.as_slice()), to);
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

    /// Only a [`Stream`](super::Stream) calls this, on bytes that nothing can reach
    /// again before the fence.
    #[inline(always)]
    pub(super) fn stream(simd: impl Simd, from: &[u8], to: &mut [u8]) {
        assert_eq!(from.len(), to.len());
        let level = simd.level();
        let address = to.as_ptr().addr();

        if level.as_avx512().is_some() && to.len() == 64 && address.is_multiple_of(64) {
            // SAFETY: the line above checks the instruction set, the lengths and the alignment.
            unsafe {
                _mm512_stream_ps(
                    to.as_mut_ptr().cast(),
                    _mm512_loadu_ps(from.as_ptr().cast()),
                )
            }
        } else if level.as_avx2().is_some() && to.len() == 32 && address.is_multiple_of(32) {
            // SAFETY: the line above checks the instruction set, the lengths and the alignment.
            unsafe {
                _mm256_stream_ps(
                    to.as_mut_ptr().cast(),
                    _mm256_loadu_ps(from.as_ptr().cast()),
                )
            }
        } else if to.len().is_multiple_of(16) && address.is_multiple_of(16) {
            for (to, from) in to.chunks_exact_mut(16).zip(from.chunks_exact(16)) {
                // SAFETY: both chunks have a vector's size, and the alignment is checked above.
                unsafe { _mm_stream_ps(to.as_mut_ptr().cast(), _mm_loadu_ps(from.as_ptr().cast())) }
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
    pub(super) fn stream(_: impl fearless_simd::Simd, from: &[u8], to: &mut [u8]) {
        to.copy_from_slice(from);
    }

    pub(super) fn fence() {}
}
