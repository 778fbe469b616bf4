//! Where buffers start, and so where an offset in one points.

use typed_index_collections::TiSlice;

use crate::ids::BufferId;

/// The start of a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Base(pub(crate) *mut u8);

// SAFETY: a `Base` is only an address. Each use of it is justified where it is dereferenced.
unsafe impl Send for Base {}
// SAFETY: as above.
unsafe impl Sync for Base {}

/// Where the buffers of the calls on one thread start.
#[derive(Clone, Copy)]
pub(crate) struct Bases<'a> {
    buffers: &'a TiSlice<BufferId, Base>,
    /// Stands for [`BufferId::NOWHERE`], so it is also the aligned address of everything empty.
    scratch: *mut u8,
}

impl<'a> Bases<'a> {
    pub(crate) fn new(buffers: &'a TiSlice<BufferId, Base>, scratch: Base) -> Self {
        Self {
            buffers,
            scratch: scratch.0,
        }
    }

    #[inline(always)]
    pub(super) fn address(self, buffer: BufferId, offset: usize, element_size: u8) -> *mut u8 {
        let base = self.buffers.get(buffer).map_or(self.scratch, |base| base.0);
        base.wrapping_add(offset * usize::from(element_size))
    }
}
