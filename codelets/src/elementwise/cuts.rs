//! Cuts a vertex's elements into blocks.
//!
//! The elements lie in rows of one length, which are those of a [broadcast](super::broadcast), or
//! else just one. A block is some whole rows of one sweep, or a part of one row:
//!
//! ```text
//! short rows   |row row row|row row row|row|row row row|row row row|row|
//!              |<--------- sweep --------->|<--------- sweep --------->|
//! long rows    |...........|.......|.....|...........|.......|.....|
//!              |<--------- row --------->|<--------- row --------->|
//! ```

use std::ops::Range;

use super::broadcast::BroadcastPattern;
use super::link::MIN_CHAIN_ROW;

/// Which of a vertex's elements are in a block.
#[derive(Clone, Copy)]
pub(super) struct BlockRange {
    pub start: usize,
    pub len: usize,
    /// The length of the vertex's rows, which is more than `len` in a part of one.
    pub row_len: usize,
}

impl BlockRange {
    /// The block's bytes within a field whose elements have `size` bytes.
    #[inline(always)]
    pub(super) fn bytes(self, size: u8) -> Range<usize> {
        let size = usize::from(size);
        self.start * size..(self.start + self.len) * size
    }
}

/// The blocks of a vertex, in order.
#[derive(Clone)]
pub(super) struct BlockCuts {
    len: usize,
    block_len: usize,
    row_len: usize,
    sweep_len: usize,
    /// Where the next block starts.
    start: usize,
    /// Where the current sweep ends, or the current row if rows are longer than blocks.
    boundary: usize,
}

impl BlockCuts {
    /// With the shortest rows and sweeps of any pattern, or with one row if there is none.
    pub(super) fn new(len: usize, block_len: usize, patterns: &[BroadcastPattern]) -> Self {
        let row_lens = patterns.iter().map(BroadcastPattern::row_len);
        let row_len = row_lens.fold(len, usize::min);
        let sweep_lens = patterns.iter().map(|pattern| pattern.sweep_len(row_len));
        Self {
            len,
            block_len,
            row_len,
            sweep_len: sweep_lens.fold(len, usize::min),
            start: 0,
            boundary: 0,
        }
    }

    /// No row of a block, and no part of a row, has fewer elements than this.
    pub(super) fn shortest(&self) -> usize {
        if self.row_len <= self.block_len {
            self.row_len
        } else {
            self.least_part()
        }
    }

    fn least_part(&self) -> usize {
        MIN_CHAIN_ROW.min(self.block_len / 2)
    }
}

impl Iterator for BlockCuts {
    type Item = BlockRange;

    fn next(&mut self) -> Option<BlockRange> {
        let Self {
            start,
            row_len,
            block_len,
            ..
        } = *self;
        if start == self.len {
            return None;
        }

        let has_whole_rows = row_len <= block_len;
        if start == self.boundary {
            self.boundary += if has_whole_rows {
                self.sweep_len
            } else {
                row_len
            };
        }

        let left = self.boundary - start;
        let len = if left <= block_len {
            left
        } else if has_whole_rows {
            block_len - block_len % row_len
        } else if left - block_len >= self.least_part() {
            block_len
        } else {
            // This leaves enough for the last part.
            block_len - self.least_part()
        };

        self.start += len;
        Some(BlockRange {
            start,
            len,
            row_len,
        })
    }
}
