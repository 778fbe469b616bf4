//! Feeds a group's vectors to the vector loops, and joins the blocks pairwise.

use std::ops::Range;

use bytemuck::{Pod, cast_slice};
use poplar_sim::Fault;
use poplar_sim::codelet::{Rows, RowsIter};

use super::Group;
use super::group::{Direction, FULL_ROW, SHALLOW, Walk};
use super::loops::{LONGEST_RUN, Loops, STREAMS};

/// The steps that are joined in sequence at the bottom of the tree.
const LEAF_STEPS: usize = 8;

/// Reduces elements of type `I` to results of type `A`.
pub(super) struct Folder<'a, I, A> {
    pub(super) elements: &'a dyn Loops<I, A>,
    pub(super) partials: &'a dyn Loops<A, A>,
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
        emit: &mut dyn FnMut(&mut [A]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut next = 0;
        for group in groups {
            if let Some(entries) = group.entries_abreast() {
                let end = next + group.batch * group.vectors;
                self.side_by_side(group, entries, input.range(next..end), scratch, emit)?;
                next = end;
                continue;
            }
            let Walk {
                columns: at_once,
                direction,
            } = group.walk(self.lanes);
            for _ in 0..group.batch {
                let mut columns = 0..0;
                while columns.end < group.width {
                    columns = columns.end..group.width.min(columns.end + at_once);
                    let vectors = input.range(next..next + group.vectors);
                    emit(match direction {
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

    /// Copies small entries next to each other, so that one row holds a row of each.
    #[inline(never)]
    fn side_by_side(
        &self,
        group: &Group,
        at_once: usize,
        mut vectors: RowsIter<'_, u8>,
        scratch: &mut [A],
        emit: &mut dyn FnMut(&mut [A]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut rows = [[I::zeroed(); FULL_ROW]; SHALLOW];
        for first in (0..group.batch).step_by(at_once) {
            let results = &mut scratch[..at_once.min(group.batch - first) * group.width];
            for column in (0..results.len()).step_by(group.width) {
                let mut depth = 0;
                for mut vector in vectors
                    .by_ref()
                    .take(group.vectors)
                    .map(cast_slice::<u8, I>)
                {
                    while let Some((row, rest)) = vector.split_at_checked(group.width) {
                        rows[depth][column..][..row.len()].copy_from_slice(row);
                        (depth, vector) = (depth + 1, rest);
                    }
                }
            }
            results.fill(self.partials.identity());
            for rows in
                rows.each_ref().map(|row| &row[..results.len()])[..group.depth].chunks(STREAMS)
            {
                self.elements.rows(rows, results);
            }
            emit(results)?;
        }
        Ok(())
    }

    fn along<'s>(
        &self,
        group: &Group,
        vectors: RowsIter<'_, u8>,
        columns: &Range<usize>,
        scratch: &'s mut [A],
    ) -> &'s mut [A] {
        let mut cascade = Cascade::new(self.partials, scratch, columns.len());
        for vector in vectors.map(cast_slice::<u8, I>) {
            let inner = if group.width == 1 {
                vector.len().max(1)
            } else {
                group.inner
            };
            for row in vector.chunks(group.width * inner) {
                for start in (0..inner).step_by(LONGEST_RUN) {
                    let (runs, len) = (
                        &row[columns.start * inner + start..],
                        LONGEST_RUN.min(inner - start),
                    );
                    self.elements.runs(runs, inner, len, cascade.step());
                }
            }
        }
        cascade.finish()
    }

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
        let (row_len, lanes) = (abreast * width * inner, abreast * columns.len() * inner);
        let mut cascade = Cascade::new(self.partials, scratch, lanes);
        let (mut waiting, mut count) = ([&[][..]; STREAMS], 0);
        for mut vector in vectors.map(cast_slice::<u8, I>) {
            // Rows that lie far apart are served faster than neighbours.
            if vector.len() >= STREAMS * row_len {
                let apart = vector.len() / (STREAMS * row_len) * row_len;
                for at in (columns.start * inner..apart).step_by(row_len) {
                    let rows: [_; STREAMS] =
                        std::array::from_fn(|i| &vector[i * apart + at..][..lanes]);
                    self.elements.rows(&rows, cascade.step());
                }
                vector = &vector[STREAMS * apart..];
            }
            while let Some((row, rest)) = vector.split_at_checked(row_len) {
                (waiting[count], vector) = (&row[columns.start * inner..][..lanes], rest);
                count = (count + 1) % STREAMS;
                if count == 0 {
                    self.elements.rows(&waiting, cascade.step());
                }
            }
            if !vector.is_empty() {
                self.elements
                    .rows(&[vector], &mut cascade.step()[..vector.len()]);
            }
        }
        if count > 0 {
            self.elements.rows(&waiting[..count], cascade.step());
        }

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

/// A stack of vectors of running results. Like the digits of a binary counter, two of equal weight become
/// one.
struct Cascade<'a, 's, A> {
    partials: &'a dyn Loops<A, A>,
    stack: &'s mut [A],
    len: usize,
    /// Where the vector on top starts.
    top: usize,
    steps: usize,
}

/// The most vectors that a [`Cascade`] holds in so many steps.
pub(super) fn cascade_height(steps: usize) -> usize {
    (steps / LEAF_STEPS + 1).ilog2() as usize + 1
}

impl<'a, 's, A: Pod> Cascade<'a, 's, A> {
    #[inline]
    fn new(partials: &'a dyn Loops<A, A>, stack: &'s mut [A], len: usize) -> Self {
        stack[..len].fill(partials.identity());
        Self {
            partials,
            stack,
            len,
            top: 0,
            steps: 0,
        }
    }

    /// The vector that the next block is to be joined into.
    #[inline]
    fn step(&mut self) -> &mut [A] {
        if self.steps > 0 && self.steps.is_multiple_of(LEAF_STEPS) {
            (0..(self.steps / LEAF_STEPS).trailing_zeros()).for_each(|_| self.carry());
            self.top += self.len;
            self.stack[self.top..][..self.len].fill(self.partials.identity());
        }
        self.steps += 1;
        &mut self.stack[self.top..][..self.len]
    }

    fn carry(&mut self) {
        self.top -= self.len;
        let (below, above) = self.stack[self.top..].split_at_mut(self.len);
        self.partials.rows(&[&above[..self.len]], below);
    }

    #[inline]
    fn finish(mut self) -> &'s mut [A] {
        while self.top > 0 {
            self.carry();
        }
        &mut self.stack[..self.len]
    }
}
