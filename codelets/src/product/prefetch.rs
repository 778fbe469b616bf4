//! Fetches what a product will need next, a few cache lines at a time.
//!
//! Weights come from main memory and are used for only a few strips. Read on demand, they would
//! stall the first strip of each batch; asked for all at once, they would stall the asking. So the
//! requests are spread over the arithmetic of the batch before.

use std::ops::Range;

use poplar_sim::codelet::RowsIter;

use crate::stream::{LINE_BYTES, prefetch_at};

/// The same bytes of each of some vectors.
pub(super) struct Prefetch<'a> {
    vectors: RowsIter<'a, u8>,
    bytes: Range<usize>,
    /// What is left of the current vector.
    rest: &'a [u8],
    lines_per_turn: usize,
}

impl<'a> Prefetch<'a> {
    /// It is done after so many `turns`.
    pub(super) fn new(vectors: RowsIter<'a, u8>, bytes: Range<usize>, turns: usize) -> Self {
        let lines = vectors.len() * bytes.len().div_ceil(LINE_BYTES);
        Self {
            vectors,
            bytes,
            rest: &[],
            lines_per_turn: lines.div_ceil(turns.max(1)),
        }
    }

    /// Asks for a turn's lines, but for the last run of them. The caller asks for those.
    #[inline(always)]
    pub(super) fn turn(&mut self) -> &'a [u8] {
        let mut wanted = self.lines_per_turn * LINE_BYTES;
        let mut run: &[u8] = &[];
        while wanted > 0 {
            if self.rest.is_empty() {
                let Some(vector) = self.vectors.next() else {
                    self.lines_per_turn = 0;
                    break;
                };
                self.rest = vector.get(self.bytes.clone()).unwrap_or_default();
            }

            prefetch_all(run);
            (run, self.rest) = self.rest.split_at(wanted.min(self.rest.len()));
            wanted -= run.len().next_multiple_of(LINE_BYTES);
        }
        run
    }
}

#[inline(always)]
pub(super) fn prefetch_all(bytes: &[u8]) {
    for line in 0..bytes.len().div_ceil(LINE_BYTES) {
        prefetch_at(bytes, line * LINE_BYTES);
    }
}
