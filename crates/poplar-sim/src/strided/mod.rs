//! Strided blocks: the one form in which views, edges and copies name their elements.
//!
//! A block is a nest of loops that advances `N` coordinates together, such as a position in a view and
//! an address in a variable. It is a *set* of coordinate tuples, so its loops can be flipped, reordered
//! and split freely:
//!
//! ```text
//! the transpose of a 2 × 3 variable     offset      [view 0, memory 0]
//!   view    0 1 2 3 4 5                 3 times     [view 2, memory 1]
//!   memory  0 3 1 4 2 5                   2 times   [view 1, memory 3]
//! ```
//!
//! Invariant: a block is never empty, and none of its coordinates is negative.

pub(crate) mod overlap;

use std::ops::Range;

use smallvec::SmallVec;

/// One loop of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Dim<const N: usize> {
    pub(crate) size: usize,
    pub(crate) stride: [isize; N],
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Block<const N: usize> {
    pub(crate) offset: [isize; N],
    /// Outermost first.
    pub(crate) dims: SmallVec<[Dim<N>; 2]>,
}

impl<const N: usize> Block<N> {
    /// Loops of one turn are left out.
    pub(crate) fn new(offset: [isize; N], dims: impl IntoIterator<Item = Dim<N>>) -> Self {
        let mut block = Self {
            offset,
            dims: SmallVec::new(),
        };
        dims.into_iter()
            .filter(|dim| dim.size != 1)
            .for_each(|dim| block.dims.push(dim));
        block
    }

    /// `len` consecutive values of every coordinate.
    pub(crate) fn run(start: [usize; N], len: usize) -> Self {
        Self::new(
            start.map(|start| start as isize),
            [Dim {
                size: len,
                stride: [1; N],
            }],
        )
    }

    pub(crate) fn len(&self) -> usize {
        self.dims.iter().map(|dim| dim.size).product()
    }

    /// Whether coordinate `k` just counts up by one. Most blocks are such runs, and take short cuts.
    pub(crate) fn is_run(&self, k: usize) -> bool {
        match self.dims[..] {
            [] => true,
            [only] => only.stride[k] == 1,
            _ => false,
        }
    }

    /// The smallest range that holds coordinate `k`.
    pub(crate) fn hull(&self, k: usize) -> Range<isize> {
        let reaches = self
            .dims
            .iter()
            .map(|dim| (dim.size as isize - 1) * dim.stride[k]);
        let (below, above) = reaches.fold((0, 0), |(low, high), reach| {
            (low + reach.min(0), high + reach.max(0))
        });
        self.offset[k] + below..self.offset[k] + above + 1
    }

    /// Applies a linear function to the coordinates.
    pub(crate) fn map<const M: usize>(&self, f: impl Fn([isize; N]) -> [isize; M]) -> Block<M> {
        Block::new(
            f(self.offset),
            self.dims.iter().map(|dim| Dim {
                size: dim.size,
                stride: f(dim.stride),
            }),
        )
    }

    /// The values of coordinate `k`, in ascending loops, without the loops that only repeat them.
    pub(crate) fn footprint(&self, k: usize) -> Block<1> {
        let moving = self.dims.iter().filter(|dim| dim.stride[k] != 0);
        Block::new(
            [self.offset[k]],
            moving.map(|dim| Dim {
                size: dim.size,
                stride: [dim.stride[k]],
            }),
        )
        .ordered(0)
    }

    /// Reverses the loops in which coordinate `k` falls.
    pub(crate) fn ascending(mut self, k: usize) -> Self {
        for dim in self.dims.iter_mut().filter(|dim| dim.stride[k] < 0) {
            advance(&mut self.offset, dim.stride, dim.size - 1);
            dim.stride = dim.stride.map(|stride| -stride);
        }
        self
    }

    /// Ascending in coordinate `k`, with its longest strides outermost and its repeats outside those.
    pub(crate) fn sorted(self, k: usize) -> Self {
        let mut block = self.ascending(k);
        block
            .dims
            .sort_by_key(|dim| (dim.stride[k] != 0, -dim.stride[k]));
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
                *outer = Dim {
                    size: outer.size * inner.size,
                    stride: inner.stride,
                };
            }
            joins
        });
        self
    }

    /// Removes the first `count` turns of loop `d`, which must leave some, and returns them.
    pub(crate) fn split_front(&mut self, d: usize, count: usize) -> Self {
        let mut front = self.clone();
        advance(&mut self.offset, self.dims[d].stride, count);
        self.resize(d, self.dims[d].size - count);
        front.resize(d, count);
        front
    }

    fn resize(&mut self, d: usize, size: usize) {
        if size == 1 {
            self.dims.remove(d);
        } else {
            self.dims[d].size = size;
        }
    }

    /// Splits off the inner loops over which coordinate `k` counts up by one. Returns the loops outside
    /// them as a block, and those inner loops.
    pub(crate) fn split_dense(&self, k: usize) -> (Self, &[Dim<N>]) {
        let (mut first, mut len) = (self.dims.len(), 1);
        while first > 0 && self.dims[first - 1].stride[k] == len as isize {
            first -= 1;
            len *= self.dims[first].size;
        }
        (
            Self {
                offset: self.offset,
                dims: self.dims[..first].into(),
            },
            &self.dims[first..],
        )
    }

    /// Removes the innermost loop if every coordinate counts up by one in it, and returns its length.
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
        fn walk<const N: usize>(
            mut at: [isize; N],
            dims: &[Dim<N>],
            visit: &mut impl FnMut([usize; N]),
        ) {
            let Some((dim, inner)) = dims.split_first() else {
                return visit(at.map(|at| at as usize));
            };
            for _ in 0..dim.size {
                if inner.is_empty() {
                    visit(at.map(|at| at as usize))
                } else {
                    walk(at, inner, visit)
                }
                advance(&mut at, dim.stride, 1);
            }
        }
        walk(self.offset, &self.dims, &mut visit);
    }

    /// Visits the runs of coordinate `k` that the innermost loops make.
    pub(crate) fn for_each_run(&self, k: usize, mut visit: impl FnMut(Range<usize>)) {
        let (starts, run) = self.split_dense(k);
        let len: usize = run.iter().map(|dim| dim.size).product();
        starts.for_each(|at| visit(at[k]..at[k] + len));
    }

    /// Cuts the block so that coordinate `k` of each part lies in one interval. `locate` returns the end
    /// and the label of the interval that holds a value.
    pub(crate) fn cut<L>(
        self,
        k: usize,
        locate: &mut impl FnMut(usize) -> (usize, L),
        emit: &mut impl FnMut(L, Self),
    ) {
        let mut rest = self.sorted(k);
        let outer = rest
            .dims
            .iter()
            .take_while(|dim| dim.stride[k] == 0)
            .count();
        loop {
            let (end, label) = locate(rest.offset[k] as usize);
            let excess = rest.hull(k).end - end as isize;
            if excess <= 0 {
                return emit(label, rest);
            }
            let Dim { size, stride } = rest.dims[outer];
            match size.saturating_sub((excess as usize).div_ceil(stride[k] as usize)) {
                0 => rest.split_front(outer, 1).cut(k, locate, emit),
                fitting => emit(label, rest.split_front(outer, fitting)),
            }
        }
    }

    /// Cuts the block so that no part carries from `k % radix` into `k / radix`. Both are then linear in
    /// the part's loops, which must already ascend in `k`.
    ///
    /// ```text
    /// the run 2..15 in rows of 4:    . . a a      a head,
    ///                                b b b b      whole rows,
    ///                                b b b b
    ///                                c c c .      and a tail
    /// ```
    pub(crate) fn align(mut self, k: usize, radix: usize, emit: &mut dyn FnMut(Self)) {
        let step_of = |dim: &Dim<N>| dim.stride[k] as usize % radix;
        loop {
            let phase = self.offset[k] as usize % radix;
            let last = phase
                + self
                    .dims
                    .iter()
                    .map(|dim| (dim.size - 1) * step_of(dim))
                    .sum::<usize>();
            let widest = self
                .dims
                .iter()
                .enumerate()
                .max_by_key(|(_, dim)| step_of(dim));
            let Some((d, &dim)) = widest.filter(|_| last >= radix) else {
                return emit(self);
            };
            let step = step_of(&dim);
            let period = radix / gcd(radix, step);
            if phase >= step || dim.size < 2 * period {
                let fitting = dim.size.saturating_sub((last + 1 - radix).div_ceil(step));
                self.split_front(d, fitting.max(1)).align(k, radix, emit);
            } else if dim.size % period != 0 {
                self.split_front(d, dim.size / period * period)
                    .align(k, radix, emit);
            } else {
                let periods = Dim {
                    size: dim.size / period,
                    stride: dim.stride.map(|s| s * period as isize),
                };
                self.dims[d].size = period;
                self.dims.insert(d, periods);
            }
        }
    }
}

fn advance<const N: usize>(at: &mut [isize; N], stride: [isize; N], turns: usize) {
    for (at, stride) in at.iter_mut().zip(stride) {
        *at += stride * turns as isize;
    }
}

pub(crate) fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::prelude::*;

    use super::*;

    pub(crate) fn blocks() -> impl Strategy<Value = Block<2>> {
        let dim = (1..7usize, -9..10isize, -20..21isize).prop_map(|(size, a, b)| Dim {
            size,
            stride: [a, b],
        });
        (0..40isize, prop::collection::vec(dim, 0..4)).prop_map(|(shift, dims)| {
            let block = Block::new([0, 0], dims);
            Block {
                offset: [0, 1].map(|k| shift - block.hull(k).start),
                ..block
            }
        })
    }

    pub(crate) fn config() -> ProptestConfig {
        let rng_seed = prop::test_runner::RngSeed::Fixed(1);
        ProptestConfig {
            cases: 2000,
            rng_seed,
            failure_persistence: None,
            ..ProptestConfig::default()
        }
    }

    fn elements(blocks: &[Block<2>]) -> Vec<[usize; 2]> {
        let mut all = Vec::new();
        blocks
            .iter()
            .for_each(|block| block.for_each(|at| all.push(at)));
        all.sort_unstable();
        all
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn cutting_keeps_the_elements_and_respects_the_intervals(block in blocks(), width in 1..30usize) {
            let mut parts = Vec::new();
            block.clone().ordered(0).cut(
                1,
                &mut |at| ((at / width + 1) * width, at / width),
                &mut |label, part| {
                    part.for_each(|at| assert_eq!(at[1] / width, label));
                    parts.push(part);
                },
            );
            prop_assert_eq!(elements(&parts), elements(&[block]));
        }

        #[test]
        fn aligning_keeps_the_elements_and_makes_remainders_linear(block in blocks(), radix in 1..30isize) {
            let mut parts = Vec::new();
            block.clone().ascending(1).align(1, radix as usize, &mut |part| parts.push(part));
            for part in &parts {
                part.map(|[_, at]| [at, at % radix])
                    .for_each(|[at, rem]| assert_eq!(at % radix as usize, rem));
            }
            prop_assert_eq!(elements(&parts), elements(&[block]));
        }
    }

    #[test]
    fn a_long_run_aligns_in_three_parts() {
        let mut parts = 0;
        Block::run([5], 1 << 24).align(0, 1000, &mut |_| parts += 1);
        assert_eq!(parts, 3);
    }
}
