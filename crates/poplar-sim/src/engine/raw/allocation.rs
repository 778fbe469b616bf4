//! Zeroed memory that costs nothing until it is touched, and whose failure is an error.

use std::alloc::{self, Layout};

use crate::codelet::raw::Base;
use crate::error::{Result, RunError};

const CACHE_LINE: usize = 64;

pub(super) struct Allocation {
    block: Base,
    layout: Layout,
}

impl Allocation {
    pub(super) fn zeroed(bytes: usize) -> Result<Self> {
        // Asking for the alignment would make the allocator clear, and so touch, every page.
        let layout = Layout::array::<u8>(bytes.saturating_add(CACHE_LINE))
            .map_err(|_| RunError::HostMemory { bytes })?;
        // SAFETY: the layout's size is not zero.
        let block = unsafe { alloc::alloc_zeroed(layout) };
        if block.is_null() {
            return Err(RunError::HostMemory { bytes }.into());
        }
        Ok(Self {
            block: Base(block),
            layout,
        })
    }

    /// The address of a byte. The first is on a cache line.
    #[inline]
    pub(super) fn at(&self, offset: usize) -> Base {
        let start = self
            .block
            .0
            .map_addr(|address| address.next_multiple_of(CACHE_LINE));
        Base(start.wrapping_add(offset))
    }

    pub(super) fn len(&self) -> usize {
        self.layout.size() - CACHE_LINE
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: aligning skips less than the cache line that `zeroed` added, and the borrow is
        // exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.at(0).0, self.len()) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `zeroed` allocated the block with this layout.
        unsafe { alloc::dealloc(self.block.0, self.layout) };
    }
}

/// Asks for an array's untouched pages to be huge ones, as NumPy does. A large result then costs
/// hundreds of times fewer page faults.
pub(crate) fn advise_huge_pages(bytes: &mut [u8]) {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;

        let skipped = bytes.as_ptr().align_offset(HUGE_PAGE).min(bytes.len());
        let pages = &mut bytes[skipped..];
        let len = pages.len() / HUGE_PAGE * HUGE_PAGE;
        if len > 0 {
            // SAFETY: the range is ours, and this advice changes no byte of it. It may be refused.
            unsafe { libc::madvise(pages.as_mut_ptr().cast(), len, libc::MADV_HUGEPAGE) };
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = bytes;
}
