//! Walks the groups of a vertex, and feeds their elements to the vector loops a block at a time.
//!
//! A loop is quick only on a long stretch of memory, so each [`Group`] is taken in the way that
//! gives it one. Letters stand for results here:
//!
//! ```text
//! along          a a a a a a b b b b b b     long runs: fold each to a value
//! down           a b c a b c | a b c a b c   rows: join several at once, as one wide row
//! side by side   a b a b | c d c d           tiny entries: copy them into  a b c d
//!                                                                          a b c d
//! ```

use std::ops::Range;

use bytemuck::{Pod, cast_slice};
use poplar_sim::Fault;
use poplar_sim::codelet::{Rows, RowsIter};

use super::cascade::Cascade;
use super::group::{Direction, FULL_ROW, Group, SHALLOW};
use super::loops::{LONGEST_RUN, STREAMS, VectorLoops};

/// Takes finished results, and may change them as it stores them.
pub(super) type Emit<'a, A> = &'a mut dyn FnMut(&mut [A]) -> Result<(), Fault>;

/// Reduces elements of type `I` to results of type `A`.
pub(super) struct Folder<'a, I, A> {
    /// Joins elements into running results.
    pub(super) elements: &'a dyn VectorLoops<I, A>,
    /// Joins running results with each other.
    pub(super) partials: &'a dyn VectorLoops<A, A>,
    /// The most running results that one pass keeps.
    pub(super) lanes: usize,
}

impl<I: Pod, A: Pod> Folder<'_, I, A> {
    /// Passes all the results to `emit`, in order, some of one group at a time.
    #[inline(never)]
    pub(super) fn reduce(
        &self,
        groups: &[Group],
        input: Rows<'_, u8>,
        scratch: &mut [A],
        emit: Emit<'_, A>,
    ) -> Result<(), Fault> {
        let mut next = 0;
        for group in groups {
            if let Some(entries) = group.entries_abreast() {
                let end = next + group.batch * group.vectors;
                self.side_by_side(group, entries, input.range(next..end), scratch, emit)?;
                next = end;
                continue;
            }

            let walk = group.walk(self.lanes);
            for _ in 0..group.batch {
                let mut columns = 0..0;
                while columns.end < group.width {
                    columns = columns.end..group.width.min(columns.end + walk.columns);
                    let vectors = input.range(next..next + group.vectors);
                    emit(match walk.direction {
                        Direction::Along => self.along(group, vectors, &columns, scratch),
                        Direction::Down { abreast, inner } => {
                            self.down(group.width, inner, abreast, vectors, &columns, scratch)
                        }
                    })?;
                }
                next += group.vectors;
            }
        }
        Ok(())
    }

    /// Copies small entries next to each other, `at_once` of them, so that a row holds a row of
    /// each.
    #[inline(never)]
    fn side_by_side(
        &self,
        group: &Group,
        at_once: usize,
        mut vectors: RowsIter<'_, u8>,
        scratch: &mut [A],
        emit: Emit<'_, A>,
    ) -> Result<(), Fault> {
        let mut rows = [[I::zeroed(); FULL_ROW]; SHALLOW];
        for first in (0..group.batch).step_by(at_once) {
            let results = &mut scratch[..at_once.min(group.batch - first) * group.width];

            for column in (0..results.len()).step_by(group.width) {
                let mut depth = 0;
                let entry = vectors.by_ref().take(group.vectors);
                for mut vector in entry.map(cast_slice::<u8, I>) {
                    while let Some((row, rest)) = vector.split_at_checked(group.width) {
                        rows[depth][column..][..row.len()].copy_from_slice(row);
                        depth += 1;
                        vector = rest;
                    }
                }
            }

            results.fill(self.partials.identity());
            let filled = rows.each_ref().map(|row| &row[..results.len()]);
            for streams in filled[..group.depth].chunks(STREAMS) {
                self.elements.rows(streams, results);
            }
            emit(results)?;
        }
        Ok(())
    }

    /// The results of some columns of one entry, by folding each run.
    fn along<'s>(
        &self,
        group: &Group,
        vectors: RowsIter<'_, u8>,
        columns: &Range<usize>,
        scratch: &'s mut [A],
    ) -> &'s mut [A] {
        let mut cascade = Cascade::new(self.partials, scratch, columns.len());
        for vector in vectors.map(cast_slice::<u8, I>) {
            let inner = match group.width {
                1 => vector.len().max(1),
                _ => group.inner,
            };
            for row in vector.chunks(group.width * inner) {
                for start in (0..inner).step_by(LONGEST_RUN) {
                    let runs = &row[columns.start * inner + start..];
                    let len = LONGEST_RUN.min(inner - start);
                    self.elements.runs(runs, inner, len, cascade.step());
                }
            }
        }
        cascade.finish()
    }

    /// The results of some columns of one entry, by joining its rows element by element.
    fn down<'s>(
        &self,
        width: usize,
        inner: usize,
        abreast: usize,
        vectors: RowsIter<'_, u8>,
        columns: &Range<usize>,
        scratch: &'s mut [A],
    ) -> &'s mut [A] {
        let (results, scratch) = scratch.split_at_mut(columns.len());
        let row_len = abreast * width * inner;
        let first = columns.start * inner;
        let lanes = abreast * columns.len() * inner;

        let mut cascade = Cascade::new(self.partials, scratch, lanes);
        let mut waiting = [&[][..]; STREAMS];
        let mut count = 0;
        for mut vector in vectors.map(cast_slice::<u8, I>) {
            // Rows that lie far apart are served faster than neighbours.
            if vector.len() >= STREAMS * row_len {
                let apart = vector.len() / (STREAMS * row_len) * row_len;
                for at in (first..apart).step_by(row_len) {
                    let rows: [_; STREAMS] =
                        std::array::from_fn(|i| &vector[i * apart + at..][..lanes]);
                    self.elements.rows(&rows, cascade.step());
                }
                vector = &vector[STREAMS * apart..];
            }

            // Rows that are left over wait for those of the next vectors.
            while let Some((row, rest)) = vector.split_at_checked(row_len) {
                waiting[count] = &row[first..][..lanes];
                vector = rest;
                count = (count + 1) % STREAMS;
                if count == 0 {
                    self.elements.rows(&waiting, cascade.step());
                }
            }

            // The vector may end with fewer than `abreast` narrow rows.
            if !vector.is_empty() {
                let running = &mut cascade.step()[..vector.len()];
                self.elements.rows(&[vector], running);
            }
        }
        if count > 0 {
            self.elements.rows(&waiting[..count], cascade.step());
        }

        // Join the rows that lay abreast, and then the adjacent elements of each result.
        let mut row = cascade.finish();
        for _ in 0..abreast.ilog2() {
            let (front, back) = row.split_at_mut(row.len() / 2);
            self.partials.rows(&[back], front);
            row = front;
        }
        if inner == 1 {
            return row;
        }
        results.fill(self.partials.identity());
        self.partials.runs(row, inner, inner, results);
        results
    }
}
