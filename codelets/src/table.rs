//! Read-only data that a kernel looks things up in, wherever that data lies.
//!
//! On `host`, a table is a slice. On an IPU it may be spread over many tiles, and a kernel has only
//! the parts that it has asked for. Code that reads through [`Table`] serves both.

use bytemuck::Pod;

use crate::stream;

/// The most bytes that one [`Table::read`] may take.
pub const MAX_READ: usize = 32;

/// Bytes that are read a few at a time, at places that depend on the data.
pub trait Table {
    /// The value whose bytes start at `offset`, which need not be aligned. `T` has at most
    /// [`MAX_READ`] bytes.
    ///
    /// `None` means that the bytes lie past the end, or on another tile. Either way, give up with
    /// `?`. In the second case they are fetched, and the work is tried again.
    fn read<T: Pod>(&self, offset: usize) -> Option<T>;

    /// Says that the bytes at `offset` will soon be read, so that several reads can wait together.
    fn expect(&self, offset: usize);
}

impl Table for [u8] {
    #[inline(always)]
    fn read<T: Pod>(&self, offset: usize) -> Option<T> {
        let bytes = self.get(offset..offset.checked_add(size_of::<T>())?)?;
        Some(bytemuck::pod_read_unaligned(bytes))
    }

    #[inline(always)]
    fn expect(&self, offset: usize) {
        stream::prefetch_at(self, offset);
    }
}
