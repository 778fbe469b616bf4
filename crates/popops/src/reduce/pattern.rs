//! Patterns: strided sets of a matrix's elements, in the form that the kernel reads where they lie.
//!
//! ```text
//! memory   a a b b a a b b . . . a a b b a a b b . . . c c d d c c d d . . . c c d d c c d d
//! inner 2  ---
//! width 2  -------
//! outer 2  ---------------
//! vectors 2  -----------------------------------
//! batch 2  ---------------------------------------------------------------------------------
//! ```
//!
//! Invariant: a pattern covers consecutive columns, with equally many elements in each. Its loops
//! count positions in the matrix. Memory only guides their choice, so a poor choice costs a copy
//! and nothing else.

use std::ops::Range;

use codelets::reduce::Group;
use poplar_sim::{RegionDim, Result, Tensor};

/// So many turns, each of which moves `stride` positions through the flat matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PatternLoop {
    pub(super) size: usize,
    pub(super) stride: isize,
}

impl PatternLoop {
    const ONCE: Self = Self { size: 1, stride: 0 };

    fn of(dim: RegionDim) -> Self {
        Self {
            size: dim.size,
            stride: dim.stride,
        }
    }

    /// Keeps some turns, and moves `start` to the first.
    fn keep(&mut self, turns: Range<usize>, start: &mut usize) {
        *start = start.wrapping_add_signed(turns.start as isize * self.stride);
        self.size = turns.len();
    }
}

/// The loops of the drawing above.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ColumnPattern {
    /// The position and the column of the first element.
    pub(super) start: usize,
    pub(super) column: usize,
    /// Over blocks of `width` columns.
    pub(super) batch: PatternLoop,
    /// Whether each entry's part of a vector starts in memory where the last entry's ends.
    pub(super) entries_adjoin: bool,
    /// Over the separate vectors of the same columns.
    pub(super) vectors: Vec<PatternLoop>,
    /// The three loops within a vector: over rows, over columns, and over a column's adjacent
    /// elements.
    pub(super) outer: PatternLoop,
    pub(super) width: PatternLoop,
    pub(super) inner: PatternLoop,
}

impl ColumnPattern {
    /// One element of each of some columns, side by side from `start`.
    pub(super) fn row(start: usize, columns: Range<usize>) -> Self {
        Self {
            start,
            column: columns.start,
            batch: PatternLoop::ONCE,
            entries_adjoin: false,
            vectors: Vec::new(),
            outer: PatternLoop::ONCE,
            width: PatternLoop {
                size: columns.len(),
                stride: 1,
            },
            inner: PatternLoop::ONCE,
        }
    }

    /// Describes a nest of loops in memory order, none of which wraps round the end of a row. It
    /// takes several patterns if its columns are not consecutive.
    pub(super) fn find(start: usize, mut dims: Vec<RegionDim>, columns: usize) -> Vec<Self> {
        let mut pattern = Self::row(start, 0..1);
        // The columns that a turn moves by. It is 0 for a loop that stays within a column.
        let step = |dim: &RegionDim| dim.stride % columns as isize;

        // The innermost loops make up a vector, for as long as they leave no gap in memory.
        let mut dense = 1;
        for (role, wanted) in [
            (&mut pattern.inner, 0),
            (&mut pattern.width, 1),
            (&mut pattern.outer, 0),
        ] {
            if let Some(dim) = dims.pop_if(|dim| dim.memory_stride == dense && step(dim) == wanted)
            {
                *role = PatternLoop::of(dim);
                dense *= dim.size;
            }
        }

        // Columns must ascend, so a loop that runs backwards through them is turned round.
        for dim in dims.iter_mut().filter(|dim| step(dim) < 0) {
            pattern.start = pattern
                .start
                .wrapping_add_signed((dim.size as isize - 1) * dim.stride);
            dim.stride = -dim.stride;
        }

        let mut take = |wanted: &dyn Fn(&RegionDim) -> bool| {
            let at = dims.iter().rposition(wanted)?;
            Some(dims.remove(at))
        };
        // If no two elements are adjacent, gathering them into rows beats listing them one by one.
        if dense == 1
            && let Some(dim) = take(&|dim| step(dim) == 1 && dim.memory_stride > 0)
        {
            pattern.width = PatternLoop::of(dim);
        }
        if let Some(dim) = take(&|dim| step(dim) == pattern.width.size as isize) {
            pattern.batch = PatternLoop::of(dim);
            pattern.entries_adjoin = dense > 1 && dim.memory_stride == dense;
        }
        pattern.vectors = dims
            .iter()
            .filter(|dim| step(dim) == 0)
            .copied()
            .map(PatternLoop::of)
            .collect();

        // Any other loop skips columns, so each of its turns is a pattern of its own.
        let mut starts = vec![pattern.start];
        for dim in dims.iter().filter(|dim| step(dim) != 0) {
            let turns =
                |start: usize| (0..dim.size).map(move |turn| start + turn * dim.stride as usize);
            starts = starts.into_iter().flat_map(turns).collect();
        }
        starts
            .into_iter()
            .map(|start| Self {
                start,
                column: start % columns,
                ..pattern.clone()
            })
            .collect()
    }

    /// Makes one pattern of neighbours that differ only in starting evenly far apart, as the rows
    /// of a tile's block of a matrix do.
    pub(super) fn stacked(patterns: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let loops = |p: &Self| (p.column, p.batch, p.outer, p.width, p.inner);
        let mut stacked = Vec::new();
        let mut patterns = patterns.into_iter().peekable();
        while let Some(mut first) = patterns.next() {
            let mut repeats = PatternLoop::ONCE;
            while let Some(next) = patterns.peek() {
                let distance = next.start as isize - first.start as isize;
                let is_in_step =
                    repeats.size == 1 || distance == repeats.size as isize * repeats.stride;
                if !is_in_step || loops(next) != loops(&first) || next.vectors != first.vectors {
                    break;
                }
                repeats.stride = distance / repeats.size as isize;
                repeats.size += 1;
                patterns.next();
            }

            if repeats.size > 1 {
                first.vectors.insert(0, repeats);
            }
            stacked.push(first);
        }
        stacked
    }

    pub(super) fn columns(&self) -> Range<usize> {
        self.column..self.column + self.batch.size * self.width.size
    }

    /// The vectors of one batch entry.
    pub(super) fn vector_count(&self) -> usize {
        self.vectors.iter().map(|vectors| vectors.size).product()
    }

    /// The elements of one column.
    pub(super) fn depth(&self) -> usize {
        self.vector_count() * self.outer.size * self.inner.size
    }

    pub(super) fn len(&self) -> usize {
        self.depth() * self.columns().len()
    }

    /// Some entries of the batch.
    pub(super) fn entries(&self, entries: Range<usize>) -> Self {
        let mut part = Self {
            column: self.column + entries.start * self.width.size,
            ..self.clone()
        };
        part.batch.keep(entries, &mut part.start);
        part
    }

    /// Some columns of a pattern that has one batch entry.
    pub(super) fn slice(&self, columns: Range<usize>) -> Self {
        let mut part = Self {
            column: columns.start,
            ..self.clone()
        };
        part.width.keep(
            columns.start - self.column..columns.end - self.column,
            &mut part.start,
        );

        // The rows now have gaps between them, so each is a vector.
        if part.width.size < self.width.size && part.outer.size > 1 {
            part.vectors
                .push(std::mem::replace(&mut part.outer, PatternLoop::ONCE));
        }
        part
    }

    /// The same elements, with no two of a column adjacent.
    pub(super) fn without_inner(&mut self) {
        self.vectors
            .push(std::mem::replace(&mut self.inner, PatternLoop::ONCE));
    }

    /// The front and the back of every column, cut across the outermost loop that has two turns.
    pub(super) fn halve_depth(&self) -> [Self; 2] {
        [false, true].map(|back| {
            let mut part = self.clone();
            let loops = part
                .vectors
                .iter_mut()
                .chain([&mut part.outer, &mut part.inner]);
            if let Some(cut) = loops.into_iter().find(|cut| cut.size > 1) {
                let middle = cut.size / 2;
                let half = if back { middle..cut.size } else { 0..middle };
                cut.keep(half, &mut part.start);
            }
            part
        })
    }

    /// The pattern's vectors in a flat matrix, as the rows of a view. Entries that adjoin share
    /// their vectors, if the kernel takes the group so.
    pub(super) fn view(&self, elements: &Tensor, group: &Group) -> Result<Tensor> {
        let (apart, together) = if self.entries_adjoin && group.has_small_entries() {
            (PatternLoop::ONCE, self.batch)
        } else {
            (self.batch, PatternLoop::ONCE)
        };
        let over_vectors = std::iter::once(&apart).chain(&self.vectors);
        let loops = over_vectors.chain([&together, &self.outer, &self.width, &self.inner]);
        let dims: Vec<_> = loops
            .filter(|dim| dim.size > 1)
            .map(|dim| (dim.size, dim.stride))
            .collect();

        let vectors = apart.size * self.vector_count();
        elements
            .strided(self.start, dims)?
            .reshape([vectors, self.len() / vectors])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `[batch, vectors, outer, width, inner]` of each pattern of some
    /// `(size, stride, memory stride)`.
    fn found(dims: &[(usize, isize, usize)], columns: usize) -> Vec<[usize; 5]> {
        let dims = dims.iter().map(|&(size, stride, memory_stride)| RegionDim {
            size,
            stride,
            memory_stride,
        });
        let sizes = |p: &ColumnPattern| {
            [
                p.batch.size,
                p.vector_count(),
                p.outer.size,
                p.width.size,
                p.inner.size,
            ]
        };
        ColumnPattern::find(0, dims.collect(), columns)
            .iter()
            .map(sizes)
            .collect()
    }

    #[test]
    fn a_regular_region_is_one_pattern_whatever_its_size() {
        assert_eq!(
            found(&[(2, 3, 3), (3, 1, 1)], 3),
            [[1, 1, 2, 3, 1]],
            "a b c a b c"
        );
        assert_eq!(
            found(&[(2, 1, 3), (3, 2, 1)], 2),
            [[1, 1, 1, 2, 3]],
            "a a a b b b"
        );
        assert_eq!(
            found(&[(2, 3, 5), (3, 1, 1)], 3),
            [[1, 2, 1, 3, 1]],
            "a b c . . a b c"
        );
        assert_eq!(
            found(&[(1000, 4, 12), (3, 4000, 4), (4, 1, 1)], 4000),
            [[1000, 1, 3, 4, 1]]
        );
    }

    #[test]
    fn columns_with_gaps_are_separate_patterns() {
        assert_eq!(found(&[(3, 4, 2), (2, 1, 1)], 12), [[1, 1, 1, 2, 1]; 3]);
    }
}
