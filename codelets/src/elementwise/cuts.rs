//! Cuts a run of a vertex's elements into blocks.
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
//!
//! A run may start and end in the middle of a row. It is then first cut into [`stretches`].

use std::ops::Range;

use super::broadcast::RunPattern;
use super::link::MAX_GROUP_LEN;

/// With fewer elements in a sweep, choosing the steps for each takes longer than gathering the
/// broadcasts would.
const MIN_SWEEP: usize = 256;

/// Which of a run's elements are in a block.
#[derive(Clone, Copy)]
pub(super) struct BlockRange {
    pub start: usize,
    pub len: usize,
    /// The length of the run's rows, which is more than `len` in a part of one.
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

/// The head, the whole rows and the tail of a run of `len`, by the shortest rows of any pattern.
pub(super) fn stretches(
    len: usize,
    patterns: &[RunPattern<'_>],
) -> impl Iterator<Item = Range<usize>> + use<> {
    let mut rows = 0..len;
    if let Some(pattern) = patterns.iter().min_by_key(|pattern| pattern.row_len())
        && let head = pattern.until_multiple(0, pattern.row_len())
        && head < len
    {
        let row_len = pattern.row_len();
        rows.start = head % row_len;
        rows.end -= (len - head) % row_len;
    }

    let all = [0..rows.start, rows.clone(), rows.end..len];
    all.into_iter().filter(|stretch| !stretch.is_empty())
}

/// The blocks of a stretch, in order.
#[derive(Clone)]
pub(super) struct BlockCuts {
    block_len: usize,
    row_len: usize,
    /// Where the next block starts.
    start: usize,
    end: usize,
    /// Where the current sweep ends, or the current row if rows are longer than blocks.
    boundary: usize,
    /// How far it is from one such boundary to the next.
    period: usize,
}

impl BlockCuts {
    /// With the shortest rows and sweeps of any pattern, or with one row if there is none. The
    /// stretch is whole rows, or lies within one.
    pub(super) fn new(
        stretch: Range<usize>,
        block_len: usize,
        patterns: &[RunPattern<'_>],
    ) -> Self {
        let row_lens = patterns.iter().map(RunPattern::row_len);
        let row_len = row_lens.fold(stretch.len(), usize::min);

        let mut period = row_len;
        let mut first_len = row_len;
        if row_len <= block_len
            && row_len < stretch.len()
            && let Some(pattern) = patterns.iter().min_by_key(|one| one.sweep_len(row_len))
        {
            period = pattern.sweep_len(row_len);
            first_len = pattern.until_multiple(stretch.start, period);
        }

        Self {
            block_len,
            row_len,
            start: stretch.start,
            end: stretch.end,
            boundary: stretch.start + first_len,
            period,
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

    /// Whether the sweeps cut it into blocks that are too short, and shorter than they need be.
    pub(super) fn has_tiny_sweeps(&self) -> bool {
        self.period < MIN_SWEEP.min(self.block_len).min(self.end - self.start)
    }

    fn least_part(&self) -> usize {
        MAX_GROUP_LEN.min(self.block_len / 2)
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
        if start == self.end {
            return None;
        }
        if start == self.boundary {
            self.boundary += self.period;
        }

        let has_whole_rows = row_len <= block_len;
        let left = self.boundary.min(self.end) - start;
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
