//! Read-only data that a kernel looks things up in, wherever that data lies.
//!
//! On `host`, a table is a slice. On an IPU it is cut into *shards*, each on a tile of its own, and
//! a kernel has only the *lines* that it has asked for. Code that reads through [`Table`] serves
//! both.
//!
//! Exchange is fixed at compile time, so it cannot follow a look-up. Instead a kernel has a few
//! slots for requests to each shard. When a read misses, the kernel leaves a request, notes where it
//! got to, and *stalls*. The graph loops until no kernel does:
//!
//! ```text
//!      ┌──▶ kernel ───── requests: line numbers ─────▶ ReadLines, on each shard's tile
//!      └──────────────── answers: the lines ──────────────┘
//! ```

mod cache;
mod shard;

use bytemuck::Pod;
use poplar_sim::codelet::Rows;

pub(crate) use self::cache::LineCache;
pub use self::cache::{CACHE_WORDS, MAX_STEP_BYTES};
pub use self::shard::{AnyStalled, LINE_WORDS, ReadLines, Shard, Sharding};
use crate::stream;

/// The most bytes that one [`Table::read`] may take.
pub const MAX_READ: usize = 32;
/// The most tables that one kernel reads.
pub const MAX_TABLES: usize = 4;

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

/// The tables of one kernel.
pub struct Tables<'a> {
    /// Each table, if they are at hand.
    whole: [&'a [u8]; MAX_TABLES],
    /// The lines that have been fetched, if they are not.
    pub(crate) cache: Option<LineCache<'a>>,
}

impl<'a> Tables<'a> {
    /// Tables that are at hand. Any past [`MAX_TABLES`] are left out.
    pub fn new(tables: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut tables = tables.into_iter();
        Self {
            whole: std::array::from_fn(|_| tables.next().unwrap_or_default()),
            cache: None,
        }
    }

    /// The tables of a vertex, which has either the `whole` of each or else a `sharding` with the
    /// other fields. It takes in the answers to the vertex's last requests.
    pub(crate) fn of_vertex(
        whole: Rows<'a, u8>,
        sharding: Option<Sharding>,
        cache: &'a mut [u32],
        requests: &'a mut [u32],
        answers: Rows<'_, u32>,
    ) -> Result<Self, poplar_sim::Fault> {
        let cache = sharding.map(|sharding| LineCache::open(sharding, cache, requests, answers));
        Ok(Self {
            cache: cache.transpose()?,
            ..Self::new(whole)
        })
    }

    /// One of them, counted from 0. One that does not exist is empty.
    #[inline(always)]
    pub fn get(&self, index: usize) -> impl Table {
        OneTable {
            whole: self.whole.get(index).copied().unwrap_or_default(),
            cache: self.cache.as_ref(),
            index,
        }
    }
}

struct OneTable<'a> {
    whole: &'a [u8],
    cache: Option<&'a LineCache<'a>>,
    index: usize,
}

impl Table for OneTable<'_> {
    #[inline(always)]
    fn read<T: Pod>(&self, offset: usize) -> Option<T> {
        const { assert!(size_of::<T>() <= MAX_READ) };
        match self.cache {
            None => self.whole.read(offset),
            Some(cache) => cache.read(self.index, offset, size_of::<T>())?.read(0),
        }
    }

    #[inline(always)]
    fn expect(&self, offset: usize) {
        match self.cache {
            None => self.whole.expect(offset),
            Some(cache) => cache.expect(self.index, offset),
        }
    }
}
