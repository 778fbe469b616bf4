//! Pairwise summation of a stream, in logarithmic space.
//!
//! Adding terms one after another loses precision in proportion to their number, and adding them
//! as a balanced tree only in proportion to its logarithm. A cascade builds that tree as the terms
//! arrive. It keeps a stack of partial results that works like a binary counter: two of equal
//! weight carry into one.
//!
//! ```text
//! leaves so far    1     2     3       4     5
//! their weights    [1]   [2]   [2 1]   [4]   [4 1]
//! ```

use bytemuck::Pod;

use super::loops::{Earlier, Elements, Loops, RowSteps, STREAMS};

/// The steps that are joined in sequence to make a leaf of the tree.
const LEAF_STEPS: usize = 8;

/// A stack of vectors of running results, each of `len` elements.
pub(super) struct Cascade<'a, 's, A> {
    /// Joins the rows that are given to the cascade.
    elements: &'a dyn Loops<A>,
    /// Joins the vectors of the stack.
    partials: &'a dyn Loops<A>,
    stack: &'s mut [A],
    len: usize,
    /// Where the vector on top starts.
    top: usize,
    steps: usize,
    /// Single rows, until there is one for each stream.
    waiting: [Elements<'a>; STREAMS],
    waiting_count: usize,
}

/// The most vectors that a [`Cascade`] holds in so many steps.
pub(super) fn cascade_height(steps: usize) -> usize {
    (steps / LEAF_STEPS + 1).ilog2() as usize + 1
}

impl<'a, 's, A: Pod> Cascade<'a, 's, A> {
    pub(super) fn new(
        elements: &'a dyn Loops<A>,
        partials: &'a dyn Loops<A>,
        stack: &'s mut [A],
        len: usize,
    ) -> Self {
        Self {
            elements,
            partials,
            stack,
            len,
            top: 0,
            steps: 0,
            waiting: [Elements::of::<A>(&[]); STREAMS],
            waiting_count: 0,
        }
    }

    /// Joins rows of `len` elements.
    pub(super) fn join_steps(&mut self, rows: RowSteps<'_>) {
        let mut steps = rows.steps.start..rows.steps.start;
        while steps.end < rows.steps.end {
            let left_in_leaf = LEAF_STEPS - self.steps % LEAF_STEPS;
            steps = steps.end..rows.steps.end.min(steps.end + left_in_leaf);
            let earlier = self.begin_steps(steps.len());

            let part = RowSteps {
                steps: steps.clone(),
                ..rows
            };
            let leaf = &mut self.stack[self.top..][..self.len];
            self.elements.rows(part, earlier, leaf);
        }
    }

    /// Joins one row of `len` elements, now or along with the next few.
    #[inline]
    pub(super) fn join_row(&mut self, row: Elements<'a>) {
        self.waiting[self.waiting_count] = row;
        self.waiting_count += 1;
        if self.waiting_count == STREAMS {
            self.join_waiting();
        }
    }

    /// Joins a row that has fewer elements, into the first results.
    pub(super) fn join_short_row(&mut self, row: Elements<'_>) {
        let earlier = self.begin_steps(1);
        let leaf = &mut self.stack[self.top..][..self.len];
        if earlier == Earlier::Dropped {
            leaf.fill(self.partials.identity());
        }
        let front = &mut leaf[..row.len()];
        self.elements
            .rows(RowSteps::one(&[row]), Earlier::Joined, front);
    }

    /// Joins all the vectors into one, which is at the start of the stack that this returns.
    pub(super) fn finish(mut self) -> &'s mut [A] {
        if self.waiting_count > 0 {
            self.join_waiting();
        }
        if self.steps == 0 {
            self.stack[..self.len].fill(self.partials.identity());
        }
        while self.top > 0 {
            self.carry();
        }
        self.stack
    }

    fn join_waiting(&mut self) {
        let earlier = self.begin_steps(1);
        let count = std::mem::take(&mut self.waiting_count);
        let leaf = &mut self.stack[self.top..][..self.len];
        self.elements
            .rows(RowSteps::one(&self.waiting[..count]), earlier, leaf);
    }

    /// Counts some steps of one leaf, and makes room for that leaf if they are its first.
    fn begin_steps(&mut self, count: usize) -> Earlier {
        let before = self.steps;
        self.steps += count;
        if !before.is_multiple_of(LEAF_STEPS) {
            return Earlier::Joined;
        }

        if before > 0 {
            for _ in 0..(before / LEAF_STEPS).trailing_zeros() {
                self.carry();
            }
            self.top += self.len;
        }
        Earlier::Dropped
    }

    /// Joins the top vector into the one below it.
    fn carry(&mut self) {
        self.top -= self.len;
        let (below, above) = self.stack[self.top..].split_at_mut(self.len);
        self.partials.join(above, below);
    }
}
