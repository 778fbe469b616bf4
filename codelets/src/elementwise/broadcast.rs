//! Lines a broadcast input up with one block, so that the input is never expanded in memory.
//!
//! A *row* is one run of a pattern's innermost loop. Where rows are long, a chain or a pair reads
//! the input through a [`Window`]. Otherwise its elements are gathered into a register.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::Level;
use poplar_sim::limits::MAX_ELEMENTS;

use super::block::{by_size, wide};
use super::pattern::{BroadcastLoop, BroadcastPattern, position_in};

/// A short row is written in pieces of this many bytes, each one vector store.
const PIECE_BYTES: usize = 32;
/// A row of more pieces than this is worth a loop of its own.
const MAX_PIECES: usize = 8;

/// A [`BroadcastPattern`] as one run of the output meets it. Positions in the output count from
/// the run's start, and those in the input from the start of the run's span.
#[derive(Clone, Copy)]
pub(super) struct RunPattern<'a> {
    /// Innermost first, and never empty.
    loops: &'a [BroadcastLoop],
    /// Where the run starts in the loops.
    phase: usize,
    /// Where its span starts in the input.
    origin: usize,
}

/// How the rows of a block lie in an operand's elements, from the block's first on.
#[derive(Clone, Copy)]
pub(super) struct Window {
    /// How far each row starts after the one before.
    pub row_stride: usize,
    /// Whether each row is one element over and over.
    pub repeats: bool,
}

impl<'a> RunPattern<'a> {
    /// For a span that has an element for each of the run's.
    pub(super) const MOVING: Self = Self::endless(&[BroadcastLoop {
        turns: MAX_ELEMENTS,
        stride: 1,
    }]);

    /// For a span of one element.
    const REPEATING: Self = Self::endless(&[BroadcastLoop {
        turns: MAX_ELEMENTS,
        stride: 0,
    }]);

    const fn endless(loops: &'a [BroadcastLoop]) -> Self {
        Self {
            loops,
            phase: 0,
            origin: 0,
        }
    }

    /// For a run whose span has `span_len` elements. Where the run starts matters only if that is
    /// neither 1 nor the run's own length.
    #[inline]
    pub(super) fn new(pattern: &'a BroadcastPattern, run: Range<usize>, span_len: usize) -> Self {
        if span_len == run.len() {
            return Self::MOVING;
        }
        if span_len == 1 {
            return Self::REPEATING;
        }

        let phase = run.start;
        let span = pattern.span(run).expect("the run was cut where it wraps");
        Self {
            loops: &pattern.loops,
            phase,
            origin: span.start,
        }
    }

    /// How many elements from `start` on come before the next multiple of `len` in the loops.
    pub(super) fn until_multiple(&self, start: usize, len: usize) -> usize {
        len - (self.phase + start) % len
    }

    pub(super) fn row_len(&self) -> usize {
        self.loops[0].turns
    }

    /// The loop that steps from each row of `row_len` to the next. That length divides this
    /// pattern's own, as those of all the patterns of a vertex do.
    fn row_loop(&self, row_len: usize) -> BroadcastLoop {
        let inner = self.loops[0];
        if inner.turns == row_len {
            return self.loops.get(1).copied().unwrap_or(BroadcastLoop::ONCE);
        }
        BroadcastLoop {
            turns: inner.turns / row_len,
            stride: inner.stride * row_len,
        }
    }

    /// The elements of a *sweep*, which is as many rows of `row_len` as lie at one stride.
    pub(super) fn sweep_len(&self, row_len: usize) -> usize {
        row_len * self.row_loop(row_len).turns
    }

    /// Where in the input the output's element `start` lies.
    pub(super) fn position(&self, start: usize) -> usize {
        match self.loops {
            [only] => start * only.stride,
            loops => position_in(loops, self.phase + start) - self.origin,
        }
    }

    /// The window for a block that lies within a sweep.
    pub(super) fn window(&self, row_len: usize) -> Window {
        Window {
            row_stride: self.row_loop(row_len).stride,
            repeats: self.loops[0].repeats(),
        }
    }

    /// Fills `block` with what the input holds for the output's elements from `start` on. Each
    /// element has `size` bytes.
    pub(super) fn gather(
        &self,
        level: Level,
        size: usize,
        input: &[u8],
        start: usize,
        block: &mut [u8],
    ) {
        // A row that only repeats is gathered once and then doubled, as it may be very short.
        let mut filled = match self.loops[..] {
            [row, outer] if outer.repeats() => block.len().min(row.turns * size),
            _ => block.len(),
        };
        let head = &mut block[..filled];
        by_size!(size, T => {
            const PIECE: usize = PIECE_BYTES / size_of::<T>();
            let head = cast_slice_mut(head);
            wide!(level, self.gather_as::<T, PIECE>(cast_slice(input), start, head));
        });

        while filled < block.len() {
            let more = filled.min(block.len() - filled);
            block.copy_within(..more, filled);
            filled += more;
        }
    }

    #[inline(always)]
    fn gather_as<T: Pod, const PIECE: usize>(
        &self,
        input: &[T],
        start: usize,
        mut block: &mut [T],
    ) {
        let inner = self.loops[0];
        let next = self.row_loop(inner.turns);
        let mut row = (self.phase + start) / inner.turns;
        let mut column = (self.phase + start) % inner.turns;

        while !block.is_empty() {
            // Rows may be very short, so the divisions are done once for each sweep of `next`.
            let mut offset = position_in(&self.loops[1..], row);
            let rows = next.turns - row % next.turns;

            let mut left = rows;
            while left > 0 {
                if inner.repeats() && column == 0 {
                    let elements = &input[offset - self.origin..];
                    let elements = &elements[..left.min(elements.len())];
                    let done = repeat_short::<T, PIECE>(elements, inner.turns, block);
                    block = &mut block[done * inner.turns..];
                    offset += done;
                    left -= done;
                    if left == 0 || block.is_empty() {
                        break;
                    }
                }

                let len = block.len().min(inner.turns - column);
                if inner.repeats() {
                    block[..len].fill(input[offset - self.origin]);
                } else {
                    copy::<T, PIECE>(&input[offset + column - self.origin..], len, block);
                }
                if len == block.len() {
                    return;
                }

                block = &mut block[len..];
                column = 0;
                offset += next.stride;
                left -= 1;
            }
            row += rows;
        }
    }
}

// These write whole pieces at the start of `block`, which need neither a call nor a loop for the
// odd elements. What they write past a row's end, the next row overwrites.

/// Makes a short row of each element while the pieces fit, and returns how many it made.
#[inline(always)]
fn repeat_short<T: Pod, const PIECE: usize>(
    elements: &[T],
    row_len: usize,
    block: &mut [T],
) -> usize {
    match row_len {
        2 => return repeat_tiny::<T, 2>(elements, block),
        3 => return repeat_tiny::<T, 3>(elements, block),
        4 => return repeat_tiny::<T, 4>(elements, block),
        _ if row_len > MAX_PIECES * PIECE => return 0,
        _ => {}
    }

    let rows = elements
        .len()
        .min(block.len().saturating_sub(PIECE) / row_len);
    for piece in 0..row_len.div_ceil(PIECE) {
        // The last of several pieces overlaps the one before it.
        let column = (piece * PIECE).min(row_len.saturating_sub(PIECE));
        for (row, &element) in elements[..rows].iter().enumerate() {
            block[row * row_len + column..][..PIECE].copy_from_slice(&[element; PIECE]);
        }
    }
    rows
}

/// [`repeat_short`] for a length that the compiler knows, so that it makes several rows at a time.
#[inline(always)]
fn repeat_tiny<T: Pod, const LEN: usize>(elements: &[T], block: &mut [T]) -> usize {
    let (rows, _) = block.as_chunks_mut::<LEN>();
    for (row, &element) in rows.iter_mut().zip(elements) {
        *row = [element; LEN];
    }
    rows.len().min(elements.len())
}

#[inline(always)]
fn copy<T: Pod, const PIECE: usize>(elements: &[T], len: usize, block: &mut [T]) {
    match (block.first_chunk_mut::<PIECE>(), elements.first_chunk()) {
        (Some(piece), Some(new)) if len <= PIECE => *piece = *new,
        _ => block[..len].copy_from_slice(&elements[..len]),
    }
}
