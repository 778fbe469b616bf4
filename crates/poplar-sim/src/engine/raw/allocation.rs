//! Zeroed memory that costs nothing until it is touched, and whose failure is an error.

use bytemuck::allocation::try_zeroed_vec;
use memmap2::MmapMut;

use crate::codelet::raw::Base;
use crate::error::{Result, RunError};

const CACHE_LINE: usize = 64;
/// From here on, memory comes straight from the system. An allocator that has had some before must
/// clear it, and so touches every page, even those of an input that will be borrowed.
const LEAST_MAPPED_BYTES: usize = 256 << 10;

/// What frees the memory. Moving it leaves the memory where it is.
#[expect(dead_code, reason = "it is only ever dropped")]
enum Owner {
    Heap(Vec<u8>),
    Map(MmapMut),
}

pub(super) struct Allocation {
    /// On a cache line.
    start: Base,
    len: usize,
    _owner: Owner,
}

impl Allocation {
    pub(super) fn zeroed(bytes: usize) -> Result<Self> {
        let lacking = || RunError::HostMemory { bytes };
        let (block, owner) = if bytes < LEAST_MAPPED_BYTES {
            let mut heap: Vec<u8> = try_zeroed_vec(bytes + CACHE_LINE).map_err(|()| lacking())?;
            (heap.as_mut_ptr(), Owner::Heap(heap))
        } else {
            let mut map = MmapMut::map_anon(bytes).map_err(|_| lacking())?;
            (map.as_mut_ptr(), Owner::Map(map))
        };

        Ok(Self {
            start: Base(block.map_addr(|address| address.next_multiple_of(CACHE_LINE))),
            len: bytes,
            _owner: owner,
        })
    }

    /// The address of a byte. The first is on a cache line.
    #[inline]
    pub(super) fn at(&self, offset: usize) -> Base {
        Base(self.start.0.wrapping_add(offset))
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: a map starts on a page, and aligning a block of the heap skips less than the cache
        // line that `zeroed` added. The borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.0, self.len) }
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
