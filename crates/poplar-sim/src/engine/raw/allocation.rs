//! Zeroed memory that costs nothing until it is touched, and whose failure is an error.

use std::alloc::{self, Layout};

use super::Base;
use crate::{Result, RunError};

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

    /// The first byte, on a cache line.
    #[inline]
    pub(super) fn start(&self) -> *mut u8 {
        self.block
            .0
            .map_addr(|address| address.next_multiple_of(CACHE_LINE))
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: aligning skips less than the cache line that `zeroed` added, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.layout.size() - CACHE_LINE) }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `zeroed` allocated the block with this layout.
        unsafe { alloc::dealloc(self.block.0, self.layout) };
    }
}
