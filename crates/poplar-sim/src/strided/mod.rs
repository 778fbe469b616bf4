//! Strided blocks: the one form in which views, edges and copies name their elements.
//!
//! Listing elements one by one would make a transposed matrix cost as much to compile as to copy.
//! A block names them as a nest of loops instead. The loops advance `N` coordinates together, such
//! as a position in a view and an address in a variable:
//!
//! ```text
//! the transpose of a 2 × 3 variable     offset      [view 0, memory 0]
//!   view    0 1 2 3 4 5                 3 times     [view 2, memory 1]
//!   memory  0 3 1 4 2 5                   2 times   [view 1, memory 3]
//! ```
//!
//! A block is a *set* of coordinate tuples, so its loops can be flipped, reordered and split
//! freely. Methods that concern one coordinate take its number, `k`.
//!
//! Invariant: a block is never empty, and none of its coordinates is negative.

mod cut;
pub(crate) mod overlap;

use std::ops::Range;

use smallvec::SmallVec;

/// One loop of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Dim<const N: usize> {
    /// Its number of turns.
    pub(crate) size: usize,
    /// What each turn adds to each coordinate.
    pub(crate) stride: [isize; N],
}

impl<const N: usize> Dim<N> {
    pub(crate) fn new(size: usize, stride: [isize; N]) -> Self {
        Self { size, stride }
    }

    /// How far the last turn is from the first in coordinate `k`.
    pub(crate) fn reach(&self, k: usize) -> isize {
        (self.size as isize - 1) * self.stride[k]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Block<const N: usize> {
    /// The coordinates in the first turn of every loop.
    pub(crate) offset: [isize; N],
    /// The loops, outermost first.
    pub(crate) dims: SmallVec<[Dim<N>; 2]>,
}

impl<const N: usize> Block<N> {
    /// Loops of one turn are left out.
    pub(crate) fn new(offset: [isize; N], loops: impl IntoIterator<Item = Dim<N>>) -> Self {
        let mut dims = SmallVec::new();
        for dim in loops {
            if dim.size != 1 {
                dims.push(dim);
            }
        }
        Self { offset, dims }
    }

    /// `len` consecutive values of every coordinate.
    #[inline]
    pub(crate) fn run(start: [usize; N], len: usize) -> Self {
        Self::line(start.map(|start| start as isize), Dim::new(len, [1; N]))
    }

    /// A block of one loop.
    #[inline]
    fn line(offset: [isize; N], dim: Dim<N>) -> Self {
        Self {
            offset,
            dims: SmallVec::from_buf_and_len([dim; 2], usize::from(dim.size != 1)),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.dims.iter().map(|dim| dim.size).product()
    }

    /// Whether coordinate `k` just counts up by one. Most blocks are such runs, and take short
    /// cuts.
    pub(crate) fn is_run(&self, k: usize) -> bool {
        match self.dims[..] {
            [] => true,
            [only] => only.stride[k] == 1,
            _ => false,
        }
    }

    /// The smallest range that holds coordinate `k`.
    pub(crate) fn hull(&self, k: usize) -> Range<isize> {
        let mut hull = self.offset[k]..self.offset[k] + 1;
        for dim in &self.dims {
            hull.start += dim.reach(k).min(0);
            hull.end += dim.reach(k).max(0);
        }
        hull
    }

    /// Applies a linear function to the coordinates.
    pub(crate) fn map<const M: usize>(&self, f: impl Fn([isize; N]) -> [isize; M]) -> Block<M> {
        let dims = self.dims.iter();
        Block::new(
            f(self.offset),
            dims.map(|dim| Dim::new(dim.size, f(dim.stride))),
        )
    }

    /// The values of coordinate `k`, in ascending loops, without the loops that only repeat them.
    #[inline]
    pub(crate) fn footprint(&self, k: usize) -> Block<1> {
        if self.is_run(k) {
            return Block::run([self.offset[k] as usize], self.len());
        }
        let moving = self.dims.iter().filter(|dim| dim.stride[k] != 0);
        let dims = moving.map(|dim| Dim::new(dim.size, [dim.stride[k]]));
        Block::new([self.offset[k]], dims).ordered(0)
    }

    /// Reverses the loops in which coordinate `k` falls.
    pub(crate) fn ascending(mut self, k: usize) -> Self {
        for dim in self.dims.iter_mut().filter(|dim| dim.stride[k] < 0) {
            advance(&mut self.offset, dim.stride, dim.size - 1);
            dim.stride = dim.stride.map(|stride| -stride);
        }
        self
    }

    /// Ascending in coordinate `k`, with its longest strides outermost and its repeats outside
    /// those.
    pub(crate) fn sorted(self, k: usize) -> Self {
        let mut block = self.ascending(k);
        let nesting = |dim: &Dim<N>| (dim.stride[k] != 0, -dim.stride[k]);
        block.dims.sort_by_key(nesting);
        block
    }

    /// [Sorted](Self::sorted), in the fewest loops.
    pub(crate) fn ordered(self, k: usize) -> Self {
        if self.dims.len() < 2 {
            self.ascending(k)
        } else {
            self.sorted(k).merged()
        }
    }

    /// Joins each loop that carries on where the one inside it ends. The order of elements stays.
    pub(crate) fn merged(mut self) -> Self {
        self.dims.dedup_by(|inner, outer| {
            let joins = outer.stride == inner.stride.map(|stride| stride * inner.size as isize);
            if joins {
                *outer = Dim::new(outer.size * inner.size, inner.stride);
            }
            joins
        });
        self
    }

    /// Splits off the inner loops over which coordinate `k` counts up by one. Returns the loops
    /// outside them as a block, and those inner loops.
    pub(crate) fn split_dense(&self, k: usize) -> (Self, &[Dim<N>]) {
        let mut first_dense = self.dims.len();
        let mut dense_len = 1;
        while first_dense > 0 && self.dims[first_dense - 1].stride[k] == dense_len as isize {
            first_dense -= 1;
            dense_len *= self.dims[first_dense].size;
        }

        let (outer, dense) = self.dims.split_at(first_dense);
        let starts = Self {
            offset: self.offset,
            dims: outer.into(),
        };
        (starts, dense)
    }

    /// Removes the innermost loop if every coordinate counts up by one in it, and returns its
    /// length.
    pub(crate) fn take_run(&mut self) -> usize {
        match self.dims.last() {
            Some(&Dim { size, stride }) if stride == [1; N] => {
                self.dims.pop();
                size
            }
            _ => 1,
        }
    }

    /// Visits every tuple of coordinates, in the order of the loops.
    pub(crate) fn for_each(&self, mut visit: impl FnMut([usize; N])) {
        walk(self.offset, &self.dims, &mut visit);
    }

    /// Visits the runs of coordinate `k` that the innermost loops make.
    pub(crate) fn for_each_run(&self, k: usize, mut visit: impl FnMut(Range<usize>)) {
        let (starts, run) = self.split_dense(k);
        let len: usize = run.iter().map(|dim| dim.size).product();
        starts.for_each(|at| visit(at[k]..at[k] + len));
    }
}

fn walk<const N: usize>(mut at: [isize; N], dims: &[Dim<N>], visit: &mut impl FnMut([usize; N])) {
    let Some((dim, inner)) = dims.split_first() else {
        return visit(at.map(|at| at as usize));
    };
    for _ in 0..dim.size {
        // The innermost loop visits directly, which saves a call for each element.
        if inner.is_empty() {
            visit(at.map(|at| at as usize));
        } else {
            walk(at, inner, visit);
        }
        advance(&mut at, dim.stride, 1);
    }
}

fn advance<const N: usize>(at: &mut [isize; N], stride: [isize; N], turns: usize) {
    for (at, stride) in at.iter_mut().zip(stride) {
        *at += stride * turns as isize;
    }
}

/// What the crate's property tests share.
#[cfg(test)]
pub(crate) mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Small blocks of up to three loops, which may run backwards, stand still or interleave.
    pub(crate) fn blocks() -> impl Strategy<Value = Block<2>> {
        let dim = (1..7usize, -9..10isize, -20..21isize)
            .prop_map(|(size, first, second)| Dim::new(size, [first, second]));
        (0..40isize, prop::collection::vec(dim, 0..4)).prop_map(|(lowest, dims)| {
            let block = Block::new([0, 0], dims);
            let offset = [0, 1].map(|k| lowest - block.hull(k).start);
            Block { offset, ..block }
        })
    }

    /// The same cases on every run.
    pub(crate) fn config() -> ProptestConfig {
        ProptestConfig {
            cases: 2000,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        }
    }
}
