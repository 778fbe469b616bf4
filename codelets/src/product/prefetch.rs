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

    #[inline(always)]
    pub(super) fn turn(&mut self) {
        let mut lines = self.lines_per_turn;
        while lines > 0 {
            if self.rest.is_empty() {
                let Some(vector) = self.vectors.next() else {
                    self.lines_per_turn = 0;
                    return;
                };
                self.rest = vector.get(self.bytes.clone()).unwrap_or_default();
            }

            let now = lines.min(self.rest.len().div_ceil(LINE_BYTES));
            for line in 0..now {
                prefetch_at(self.rest, line * LINE_BYTES);
            }
            self.rest = self.rest.get(now * LINE_BYTES..).unwrap_or_default();
            lines -= now;
        }
    }
}
