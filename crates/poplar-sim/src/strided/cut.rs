//! Cuts blocks at boundaries, such as those between tiles or between the rows of a view.
//!
//! Each cut takes whole turns of a loop while they fit, and opens up only the turn that straddles
//! the boundary. So the work follows the number of parts, and not the number of elements.

use smallvec::SmallVec;

use super::{Block, Dim, advance};

impl<const N: usize> Block<N> {
    /// Removes the first `count` turns of loop `d`, which must leave some, and returns them.
    pub(crate) fn split_front(&mut self, d: usize, count: usize) -> Self {
        let loops = self.dims.iter().enumerate();
        let front_loops = loops.map(|(i, &dim)| {
            if i == d {
                Dim::new(count, dim.stride)
            } else {
                dim
            }
        });
        let front = Self::new(self.offset, front_loops);

        advance(&mut self.offset, self.dims[d].stride, count);
        self.resize(d, self.dims[d].size - count);
        front
    }

    fn resize(&mut self, d: usize, size: usize) {
        if size == 1 {
            self.dims.remove(d);
        } else {
            self.dims[d].size = size;
        }
    }

    /// Cuts the block so that coordinate `k` of each part lies in one interval. `locate` returns
    /// the end and the label of the interval that holds a value.
    pub(crate) fn cut<L>(
        self,
        k: usize,
        locate: &mut impl FnMut(usize) -> (usize, L),
        emit: &mut impl FnMut(L, Self),
    ) {
        if let [dim] = self.dims[..]
            && dim.stride[k] == 1
        {
            return self.cut_run(k, dim, locate, emit);
        }

        self.sorted(k).cut_sorted(k, locate, emit);
    }

    fn cut_sorted<L>(
        self,
        k: usize,
        locate: &mut impl FnMut(usize) -> (usize, L),
        emit: &mut impl FnMut(L, Self),
    ) {
        if let [dim] = self.dims[..]
            && dim.stride[k] > 0
        {
            return Self::cut_loop(self.offset, dim, k, locate, emit);
        }

        let mut rest = self;
        // Sorting puts the loops that only repeat first, and they never need cutting.
        let repeats = rest.dims.iter().take_while(|dim| dim.stride[k] == 0);
        let widest = repeats.count();

        loop {
            let (end, label) = locate(rest.offset[k] as usize);
            let excess = rest.hull(k).end - end as isize;
            if excess <= 0 {
                return emit(label, rest);
            }

            let Dim { size, stride } = rest.dims[widest];
            let turns_past_end = (excess as usize).div_ceil(stride[k] as usize);
            match size.saturating_sub(turns_past_end) {
                0 => rest.split_front(widest, 1).cut_sorted(k, locate, emit),
                fitting => emit(label, rest.split_front(widest, fitting)),
            }
        }
    }

    /// A short cut for the commonest block, whose one loop counts coordinate `k` up by one.
    fn cut_run<L>(
        &self,
        k: usize,
        Dim { size, stride }: Dim<N>,
        locate: &mut impl FnMut(usize) -> (usize, L),
        emit: &mut impl FnMut(L, Self),
    ) {
        let mut offset = self.offset;
        let mut left = size;
        while left > 0 {
            let (end, label) = locate(offset[k] as usize);
            let len = left.min(end - offset[k] as usize);
            emit(label, Self::line(offset, Dim::new(len, stride)));

            advance(&mut offset, stride, len);
            left -= len;
        }
    }

    /// Most of what is cut is one ascending loop, such as a row, whose parts need no copying.
    fn cut_loop<L>(
        mut offset: [isize; N],
        Dim { mut size, stride }: Dim<N>,
        k: usize,
        locate: &mut impl FnMut(usize) -> (usize, L),
        emit: &mut impl FnMut(L, Self),
    ) {
        while size > 0 {
            let (end, label) = locate(offset[k] as usize);
            let fitting = (end - offset[k] as usize)
                .div_ceil(stride[k] as usize)
                .min(size);
            let dims = [Dim::new(fitting, stride); 2];
            let dims = SmallVec::from_buf_and_len(dims, usize::from(fitting != 1));
            emit(label, Self { offset, dims });

            advance(&mut offset, stride, fitting);
            size -= fitting;
        }
    }

    /// Cuts the block so that no part carries from `k % radix` into `k / radix`. Both are then
    /// linear in the part's loops, which must already ascend in `k`.
    ///
    /// ```text
    /// the run 2..15 in rows of 4:    . . a a      a head,
    ///                                b b b b      whole rows,
    ///                                b b b b
    ///                                c c c .      and a tail
    /// ```
    pub(crate) fn align(mut self, k: usize, radix: usize, emit: &mut dyn FnMut(Self)) {
        // The columns by which one turn of a loop moves.
        let step_of = |dim: &Dim<N>| dim.stride[k] as usize % radix;

        loop {
            let first_column = self.offset[k] as usize % radix;
            let reaches = self.dims.iter().map(|dim| (dim.size - 1) * step_of(dim));
            let last_column = first_column + reaches.sum::<usize>();
            let loops = self.dims.iter().enumerate();
            let widest = loops.max_by_key(|(_, dim)| step_of(dim));
            let Some((d, &dim)) = widest.filter(|_| last_column >= radix) else {
                return emit(self);
            };

            // After `period` turns, the loop is back in the column where it began.
            let step = step_of(&dim);
            let period = radix / gcd(radix, step);
            if first_column >= step || dim.size < 2 * period {
                // A head, or a tail: take the turns that stay within the row.
                let turns_past_end = (last_column + 1 - radix).div_ceil(step);
                let fitting = dim.size.saturating_sub(turns_past_end);
                self.split_front(d, fitting.max(1)).align(k, radix, emit);
            } else if dim.size % period != 0 {
                let whole_periods = dim.size / period * period;
                self.split_front(d, whole_periods).align(k, radix, emit);
            } else {
                // Only whole periods are left. They become an outer loop that stays in its column.
                let stride = dim.stride.map(|stride| stride * period as isize);
                self.dims[d].size = period;
                self.dims.insert(d, Dim::new(dim.size / period, stride));
            }
        }
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::strided::tests::{blocks, config};

    fn elements(blocks: &[Block<2>]) -> Vec<[usize; 2]> {
        let mut all = Vec::new();
        for block in blocks {
            block.for_each(|at| all.push(at));
        }
        all.sort_unstable();
        all
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn cutting_keeps_the_elements_and_respects_the_intervals(
            block in blocks(),
            width in 1..30usize,
        ) {
            let mut locate = |at: usize| ((at / width + 1) * width, at / width);
            let mut parts = Vec::new();
            block.clone().ordered(0).cut(1, &mut locate, &mut |label, part| {
                part.for_each(|at| assert_eq!(at[1] / width, label));
                parts.push(part);
            });
            prop_assert_eq!(elements(&parts), elements(&[block]));
        }

        #[test]
        fn aligning_keeps_the_elements_and_makes_remainders_linear(
            block in blocks(),
            radix in 1..30isize,
        ) {
            let mut parts = Vec::new();
            block.clone().ascending(1).align(1, radix as usize, &mut |part| parts.push(part));

            for part in &parts {
                let with_columns = part.map(|[_, at]| [at, at % radix]);
                with_columns.for_each(|[at, column]| assert_eq!(at % radix as usize, column));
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
