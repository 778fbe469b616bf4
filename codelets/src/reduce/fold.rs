//! Walks the groups of a vertex, and feeds their elements to the loops a block at a time.
//!
//! A loop is quick only on a long stretch of memory, so each [`Group`] is taken in the way that
//! gives it one. Letters stand for results here:
//!
//! ```text
//! along     a a a a a a b b b b b b      long runs: fold each to a value
//! down      a b c a b c | a b c a b c    rows: join several at once, as one wide row
//! across    a b a b c d c d e f e f      small entries: take many in one call
//! ```

use std::ops::Range;

use bytemuck::{Pod, cast_slice_mut};
use poplar_sim::Fault;
use poplar_sim::codelet::Rows;

use super::cascade::Cascade;
use super::group::{EntryShape, FULL_ROW, Group, Walk};
use super::loops::{Elements, RowSteps, STREAMS};
use super::runs::{Arithmetic, ENOUGH_RUNS, PIECES};

/// A run of so many pieces has its streams far enough apart within itself.
const MANY_PIECES: usize = 16;

/// Takes finished results, and may change them as it stores them.
pub(super) type Emit<'a, A> = &'a mut dyn FnMut(&mut [A]) -> Result<(), Fault>;

/// Reduces a vertex's input to results of type `A`.
pub(super) struct Folder<'a, A> {
    pub(super) arithmetic: Arithmetic<'a, A>,
    pub(super) input: Rows<'a, u8>,
    pub(super) element_size: usize,
    /// The most running results in a row.
    pub(super) lanes: usize,
}

/// The vectors of one entry, or of several that share them.
struct Entry<'g> {
    group: &'g Group,
    vectors: Range<usize>,
}

impl<'a, A: Pod> Folder<'a, A> {
    /// Passes all the results to `emit`, in order, some of one group at a time.
    pub(super) fn reduce(
        &self,
        groups: &[Group],
        scratch: &mut [A],
        emit: Emit<'_, A>,
    ) -> Result<(), Fault> {
        let mut vectors = 0..0;
        for group in groups {
            let walk = group.walk(self.lanes);
            let mut entries_done = 0;
            while entries_done < group.batch {
                vectors = vectors.end..vectors.end + group.vectors;
                let entry = Entry {
                    group,
                    vectors: vectors.clone(),
                };
                entries_done += self.walk(&entry, walk, scratch, emit)?;
            }
        }
        Ok(())
    }

    /// Returns how many entries the vectors held.
    fn walk(
        &self,
        entry: &Entry<'_>,
        walk: Walk,
        scratch: &mut [A],
        emit: Emit<'_, A>,
    ) -> Result<usize, Fault> {
        let width = entry.group.width;
        match walk {
            Walk::Across { at_once, shape } => {
                let count = self.first_vector(entry).len() / shape.len();
                for entries in blocks(count, at_once) {
                    emit(self.across(entry, shape, entries, scratch))?;
                }
                return Ok(count);
            }
            Walk::Along { columns } => {
                for columns in blocks(width, columns) {
                    emit(self.along(entry, columns, scratch))?;
                }
            }
            Walk::Down { widest } => {
                for columns in blocks(width, widest.width) {
                    let shape = EntryShape {
                        width: columns.len(),
                        ..widest
                    };
                    emit(self.down(entry, shape, columns.start, scratch))?;
                }
            }
        }
        Ok(1)
    }

    /// The results of some of the small entries that share their vectors.
    fn across<'s>(
        &self,
        entry: &Entry<'_>,
        shape: EntryShape,
        entries: Range<usize>,
        scratch: &'s mut [A],
    ) -> &'s mut [A] {
        let start = entries.start * shape.len();
        let (room, stack) = scratch.split_at_mut(shape.accumulators(entries.len()));
        if entry.vectors.len() == 1 {
            let data = self.first_vector(entry).skip(start);
            return whole_entries(self.arithmetic, data, shape, entries.len(), room);
        }

        let mut cascade = self.cascade(stack, entries.len() * shape.len());
        for vector in self.vectors(entry) {
            cascade.join_row(vector.skip(start));
        }
        let joined = Elements::of(cascade.finish());
        let partials = self.arithmetic.on_partials();
        whole_entries(partials, joined, shape, entries.len(), room)
    }

    /// The results of some columns of one entry, by folding each run.
    fn along<'s>(
        &self,
        entry: &Entry<'_>,
        columns: Range<usize>,
        scratch: &'s mut [A],
    ) -> &'s mut [A] {
        let Group { width, depth, .. } = *entry.group;
        let (folded, stack) = scratch.split_at_mut(columns.len());
        let partials = self.arithmetic.partials;
        let mut cascade = Cascade::new(partials, partials, stack, columns.len());

        for mut vector in self.vectors(entry) {
            let run = match width {
                1 => vector.len(),
                _ => entry.group.inner,
            };
            let at_once = self.part_of_run(run, columns.len());

            while vector.len() > 0 {
                for part in blocks(run, at_once) {
                    let runs = vector.skip(columns.start * run + part.start);
                    self.arithmetic.runs(runs, run, part.len(), folded);
                    if part.len() == depth {
                        return folded;
                    }
                    cascade.join_steps(RowSteps::one(&[Elements::of(folded)]));
                }
                vector = vector.skip(width * run);
            }
        }
        &mut cascade.finish()[..columns.len()]
    }

    /// How much of each of `count` runs to fold in one go. Several runs are each other's streams,
    /// and are folded in step. One alone, or a very long one, is cut into streams of its own.
    fn part_of_run(&self, run: usize, count: usize) -> usize {
        let longest = self.arithmetic.elements.longest_run();
        if count < ENOUGH_RUNS || run / MANY_PIECES > longest {
            longest.saturating_mul(PIECES)
        } else {
            longest
        }
    }

    /// The results of some columns of one entry, by joining its rows element by element.
    /// `shape.rows` of them lie abreast, and are read as one.
    fn down<'s>(
        &self,
        entry: &Entry<'_>,
        shape: EntryShape,
        first_column: usize,
        scratch: &'s mut [A],
    ) -> &'s mut [A] {
        let (room, stack) = scratch.split_at_mut(shape.accumulators(1));
        let stride = shape.rows * entry.group.width * shape.inner;

        let mut cascade = self.cascade(stack, shape.len());
        if entry.group.is_scattered() {
            self.join_copies(entry, stride, &mut cascade);
        } else {
            for vector in self.vectors(entry) {
                join_rows(vector, first_column * shape.inner, stride, &mut cascade);
            }
        }

        let joined = cascade.finish();
        if shape.len() == shape.width {
            return &mut joined[..shape.width];
        }
        let partials = self.arithmetic.on_partials();
        whole_entries(partials, Elements::of(joined), shape, 1, room)
    }

    /// Copies tiny vectors together, and joins them as rows of `len`.
    #[inline(never)]
    fn join_copies(&self, entry: &Entry<'_>, len: usize, cascade: &mut Cascade<'a, '_, A>) {
        let mut buffer = [0u64; FULL_ROW];
        let row: &mut [u8] = &mut cast_slice_mut(&mut buffer)[..len * self.element_size];

        let mut filled = 0;
        for mut vector in self.input.range(entry.vectors.clone()) {
            while let Some((front, rest)) = vector.split_at_checked(row.len() - filled) {
                row[filled..].copy_from_slice(front);
                cascade.join_steps(RowSteps::one(&[Elements::new(row, self.element_size)]));
                filled = 0;
                vector = rest;
            }
            copy_tiny(vector, &mut row[filled..][..vector.len()]);
            filled += vector.len();
        }
        if filled > 0 {
            cascade.join_short_row(Elements::new(&row[..filled], self.element_size));
        }
    }

    fn cascade<'s>(&self, stack: &'s mut [A], len: usize) -> Cascade<'a, 's, A> {
        Cascade::new(
            self.arithmetic.elements,
            self.arithmetic.partials,
            stack,
            len,
        )
    }

    fn vectors(&self, entry: &Entry<'_>) -> impl Iterator<Item = Elements<'a>> {
        let vectors = self.input.range(entry.vectors.clone());
        vectors.map(|bytes| Elements::new(bytes, self.element_size))
    }

    fn first_vector(&self, entry: &Entry<'_>) -> Elements<'a> {
        Elements::new(self.input.row(entry.vectors.start), self.element_size)
    }
}

/// Copies a few bytes as two pieces of a fixed size, which may overlap. A call of `memcpy` would
/// take three times as long.
#[inline(always)]
fn copy_tiny(from: &[u8], to: &mut [u8]) {
    #[inline(always)]
    fn by_ends<const N: usize>(from: &[u8], to: &mut [u8]) {
        let last = from.len() - N;
        to[..N].copy_from_slice(&from[..N]);
        to[last..].copy_from_slice(&from[last..]);
    }

    match from.len() {
        4..8 => by_ends::<4>(from, to),
        8..16 => by_ends::<8>(from, to),
        16..=32 => by_ends::<16>(from, to),
        _ => to.copy_from_slice(from),
    }
}

/// Joins the part from `start` of each row of a vector, whose rows are `stride` long.
#[inline]
fn join_rows<'a, A: Pod>(
    mut vector: Elements<'a>,
    start: usize,
    stride: usize,
    cascade: &mut Cascade<'a, '_, A>,
) {
    // Rows that lie far apart are served faster than neighbours.
    if vector.len() >= STREAMS * stride {
        let steps = vector.len() / (STREAMS * stride);
        let streams: [_; STREAMS] =
            std::array::from_fn(|i| vector.skip(i * steps * stride + start));
        cascade.join_steps(RowSteps {
            streams: &streams,
            stride,
            steps: 0..steps,
        });
        vector = vector.skip(STREAMS * steps * stride);
    }

    while vector.len() >= stride {
        cascade.join_row(vector.skip(start));
        vector = vector.skip(stride);
    }
    // The vector may end with fewer narrow rows than lie abreast.
    if vector.len() > 0 {
        cascade.join_short_row(vector);
    }
}

/// The results of `count` entries that lie one after another, each in one piece.
fn whole_entries<'s, A: Pod>(
    arithmetic: Arithmetic<'_, A>,
    data: Elements<'_>,
    shape: EntryShape,
    count: usize,
    room: &'s mut [A],
) -> &'s mut [A] {
    let EntryShape { rows, width, inner } = shape;
    let (results, joined) = room.split_at_mut(count * width);
    if rows == 1 {
        arithmetic.runs(data, inner, inner, results);
    } else if inner == 1 {
        arithmetic.elements.entries(data, rows, width, results);
    } else {
        arithmetic
            .elements
            .entries(data, rows, shape.row_len(), joined);
        let runs = Elements::of(joined);
        arithmetic.on_partials().runs(runs, inner, inner, results);
    }
    results
}

/// `0..len` in consecutive ranges of at most `most`.
fn blocks(len: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    let block = move |start: usize| start..len.min(start.saturating_add(most));
    let next = move |last: &Range<usize>| (last.end < len).then(|| block(last.end));
    std::iter::successors(Some(block(0)), next)
}
