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

use super::loops::VectorLoops;

/// The steps that are joined in sequence to make a leaf of the tree.
const LEAF_STEPS: usize = 8;

/// A stack of vectors of running results, each of `len` elements.
pub(super) struct Cascade<'a, 's, A> {
    partials: &'a dyn VectorLoops<A, A>,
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
    pub(super) fn new(partials: &'a dyn VectorLoops<A, A>, stack: &'s mut [A], len: usize) -> Self {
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
    pub(super) fn step(&mut self) -> &mut [A] {
        if self.steps > 0 && self.steps.is_multiple_of(LEAF_STEPS) {
            let full_leaves = self.steps / LEAF_STEPS;
            for _ in 0..full_leaves.trailing_zeros() {
                self.carry();
            }
            self.top += self.len;
            self.stack[self.top..][..self.len].fill(self.partials.identity());
        }

        self.steps += 1;
        &mut self.stack[self.top..][..self.len]
    }

    /// Joins the top vector into the one below it.
    fn carry(&mut self) {
        self.top -= self.len;
        let (below, above) = self.stack[self.top..].split_at_mut(self.len);
        self.partials.rows(&[&above[..self.len]], below);
    }

    /// Joins all the vectors into one.
    #[inline]
    pub(super) fn finish(mut self) -> &'s mut [A] {
        while self.top > 0 {
            self.carry();
        }
        &mut self.stack[..self.len]
    }
}
