//! The calling convention: how a compiled vertex says where its fields lie.
//!
//! The compiler writes these tables, the verifier checks them, and the binder in `raw` turns them
//! into slices. A vertex is a call, each of its fields that refers to memory is a slot, and a list
//! field's slot leads on to strips of rows:
//!
//! ```text
//! calls            slots                        strips
//! ┌──────────┐     ┌─────────────────────┐      ┌─────────────────────────────┐
//! │ vertex 0 │─┬──▶│ vector: 8 at x[16]  │  ┌──▶│ 3 rows of 4 at m[0], by 100 │
//! │ vertex 1 │ ├──▶│ list: 2 strips      │──┴──▶│ 1 row of 9 at y[0]          │
//! │ …        │ └──▶│ scratch: 64 at 0    │      │ …                           │
//! ```
//!
//! Offsets, lengths and strides count elements of their buffer.

use std::ops::Range;

use crate::ids::{BufferId, CodeletId};
use crate::strided::{Block, Dim};

/// What a field may do with its elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    Update,
}

impl Access {
    pub(crate) fn reads(self) -> bool {
        self != Self::Write
    }

    #[inline]
    pub(crate) fn writes(self) -> bool {
        self != Self::Read
    }
}

/// A compiled vertex.
pub(crate) struct Call {
    pub(crate) codelet: CodeletId,
    /// Its position among the vertices of that codelet, which keeps their parameters.
    pub(crate) state: u32,
    /// Its positions in the table of slots.
    pub(crate) slots: Range<u32>,
}

impl Call {
    #[inline(always)]
    pub(crate) fn slots(&self) -> Range<usize> {
        self.slots.start as usize..self.slots.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SlotKind {
    /// `len` elements at `offset` of `buffer`.
    Vector,
    /// `len` elements at `offset` of the thread's scratch.
    Scratch,
    /// `len` strips from strip number `offset`.
    List,
}

/// One field of one call.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) offset: usize,
    pub(crate) len: usize,
    pub(crate) buffer: BufferId,
    pub(crate) kind: SlotKind,
    pub(crate) access: Access,
    /// For a list, a size that divides that of each strip's elements.
    pub(crate) element_size: u8,
    /// Its position among the codelet's fields.
    pub(crate) field: u8,
}

/// Rows of a list field, a fixed stride apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Strip {
    pub(crate) offset: usize,
    /// The elements of each row.
    pub(crate) len: usize,
    pub(crate) stride: isize,
    /// The number in the list of this strip's first row.
    pub(crate) first_row: usize,
    pub(crate) rows: usize,
    pub(crate) buffer: BufferId,
    pub(crate) element_size: u8,
}

impl Strip {
    /// The offsets of its elements in the buffer, if it has any.
    pub(crate) fn block(&self) -> Option<Block<1>> {
        let loops = [Dim::new(self.rows, [self.stride]), Dim::new(self.len, [1])];
        let has_elements = self.rows > 0 && self.len > 0;
        has_elements.then(|| Block::new([self.offset as isize], loops).merged())
    }
}
