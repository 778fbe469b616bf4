//! The vector code of the three [`Loops`](super::loops::Loops). Nothing else is compiled for each
//! operator and SIMD level, so it is kept small.
//!
//! No loop ends in a scalar remainder. A row's last vector overlaps the one before it, a run's has
//! the lanes that it does not own masked out, and a narrow entry's spills into the next entry's
//! results just before those are written.

use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable, cast_slice};
use fearless_simd::prelude::*;

use super::loops::{Earlier, LARGEST_ENTRY, RowSteps, STREAMS};
use super::operators::{Join, Lane, Lift, VECTOR_BYTES, Vector};
use crate::stream::{LINE_BYTES, prefetch_at};

/// The steps that are joined in sequence, as in NumPy's pairwise sum. A loop has two levels of
/// them.
pub(super) const SEQUENCE: usize = 16;

/// A run of up to this many vectors is short.
const SHORT_RUN_VECTORS: usize = 4;

/// The vectors of a wide entry's row that are joined side by side, to share the loop's cost.
const BAND_VECTORS: usize = 4;

/// The last elements of a run, from one of them up to a vector's worth.
struct Ending<T: Lane, S: Simd> {
    /// The elements before them, which fill whole vectors.
    after: usize,
    /// Where to load them from: as early as the run allows, to stay within it.
    load_at: usize,
    /// The lanes that they then have.
    lanes: <Vector<T, S> as SimdBase<S>>::Mask,
}

impl<T: Lane, S: Simd> Ending<T, S> {
    #[inline(always)]
    fn of(simd: S, len: usize) -> Self {
        let after = (len - 1) / T::LANES * T::LANES;
        let load_at = len.saturating_sub(T::LANES);
        let bits = ((1 << (len - after)) - 1) << (after - load_at);
        Self {
            after,
            load_at,
            lanes: SimdMask::from_bitmask(simd, bits),
        }
    }
}

/// The loops that lift by `L` and join by `J`, into running results of type `T`.
pub(super) struct Kernel<S, T, J, L> {
    simd: S,
    arithmetic: PhantomData<(T, J, L)>,
}

impl<S: Simd, T: Lane, J: Join<T>, L: Lift<T>> Kernel<S, T, J, L> {
    #[inline(always)]
    pub(super) fn new(simd: S) -> Self {
        Self {
            simd,
            arithmetic: PhantomData,
        }
    }

    #[inline(always)]
    pub(super) fn rows(&self, rows: RowSteps<'_>, earlier: Earlier, out: &mut [T]) {
        match rows.streams.len() {
            _ if out.len() < T::LANES => self.narrow_rows(rows, earlier, out),
            1 => self.wide_rows::<1>(rows, earlier, out),
            2 => self.wide_rows::<2>(rows, earlier, out),
            3 => self.wide_rows::<3>(rows, earlier, out),
            _ => self.wide_rows::<STREAMS>(rows, earlier, out),
        }
    }

    #[inline(always)]
    fn wide_rows<const N: usize>(&self, rows: RowSteps<'_>, mut earlier: Earlier, out: &mut [T]) {
        let mut streams = [&[][..]; N];
        for (stream, elements) in streams.iter_mut().zip(rows.streams) {
            *stream = elements.cast();
        }
        let last = out.len() - T::LANES;

        for step in rows.steps {
            let mut step_rows = streams;
            for row in &mut step_rows {
                *row = &row[step * rows.stride..][..out.len()];
            }

            // The last vector's earlier results are read before its neighbour overwrites some.
            let earlier_last = self.earlier(earlier, &out[last..]);
            let mut at = 0;
            while at < last {
                let running = &mut out[at..at + T::LANES];
                let joined = self.join_across(&step_rows, at);
                J::join::<S>(self.earlier(earlier, running), joined).store_slice(running);
                at += T::LANES;
            }
            let joined = self.join_across(&step_rows, last);
            J::join::<S>(earlier_last, joined).store_slice(&mut out[last..]);

            earlier = Earlier::Joined;
        }
    }

    /// Joins the vector at `at` of each row, in pairs.
    #[inline(always)]
    fn join_across<const N: usize>(&self, rows: &[&[L::Element]; N], at: usize) -> Vector<T, S> {
        let mut vectors = [self.identity(); STREAMS];
        for i in 0..N {
            vectors[i] = self.load(rows[i], at);
        }
        let [a, b, c, d] = vectors;
        match N {
            1 => a,
            2 => J::join::<S>(a, b),
            3 => J::join::<S>(J::join::<S>(a, b), c),
            _ => J::join::<S>(J::join::<S>(a, b), J::join::<S>(c, d)),
        }
    }

    /// Takes rows that fill no vector a column at a time, with the same element in every lane.
    #[inline(always)]
    fn narrow_rows(&self, rows: RowSteps<'_>, earlier: Earlier, out: &mut [T]) {
        for (column, out) in out.iter_mut().enumerate() {
            let mut result = self.earlier(earlier, &[*out; VECTOR_BYTES][..T::LANES]);
            for step in rows.steps.clone() {
                let mut joined = self.identity();
                for stream in rows.streams {
                    let element = stream.cast()[step * rows.stride + column];
                    joined = J::join::<S>(joined, self.load(&[element; VECTOR_BYTES], 0));
                }
                result = J::join::<S>(result, joined);
            }
            *out = result[0];
        }
    }

    #[inline(always)]
    pub(super) fn runs(&self, data: &[L::Element], stride: usize, len: usize, out: &mut [T]) {
        let ending = Ending::of(self.simd, len);
        if len > SHORT_RUN_VECTORS * T::LANES {
            self.long_runs(data, stride, ending, out);
        } else {
            self.short_runs(data, stride, ending, out);
        }
    }

    /// Takes the runs in turn, since most of their time goes on joining lanes.
    #[inline(always)]
    fn short_runs(&self, data: &[L::Element], stride: usize, ending: Ending<T, S>, out: &mut [T]) {
        let mut start = 0;
        for out in out {
            let mut lanes = self.last_vector(data, start, &ending);
            let mut at = start;
            while at < start + ending.after {
                lanes = J::join::<S>(lanes, self.load(data, at));
                at += T::LANES;
            }
            *out = Self::join_lanes(lanes);
            start += stride;
        }
    }

    /// Takes one run from each quarter of them at a time, since memory serves streams that lie far
    /// apart fastest. Where the quarters are uneven, the last run is folded more than once.
    #[inline(always)]
    fn long_runs(&self, data: &[L::Element], stride: usize, ending: Ending<T, S>, out: &mut [T]) {
        let quarter = out.len().div_ceil(STREAMS);
        for first in 0..quarter {
            let mut numbers = [first; STREAMS];
            let mut runs = [data; STREAMS];
            for i in 0..STREAMS {
                numbers[i] = (first + i * quarter).min(out.len() - 1);
                runs[i] = &data[numbers[i] * stride..][..ending.after];
            }

            let lanes = self.fold_vectors(runs, ending.after);
            for i in 0..STREAMS {
                let last = self.last_vector(data, numbers[i] * stride, &ending);
                out[numbers[i]] = Self::join_lanes(J::join::<S>(lanes[i], last));
            }
        }
    }

    /// The end of the run at `start`, with the identity in its other lanes.
    #[inline(always)]
    fn last_vector(
        &self,
        data: &[L::Element],
        start: usize,
        ending: &Ending<T, S>,
    ) -> Vector<T, S> {
        let vector = self.load_padded(data, start + ending.load_at);
        ending.lanes.select(vector, self.identity())
    }

    /// Joins the vectors of each run of `len` elements, two in a step.
    #[inline(always)]
    fn fold_vectors(&self, runs: [&[L::Element]; STREAMS], len: usize) -> [Vector<T, S>; STREAMS] {
        let mut totals = [self.identity(); STREAMS];
        let pair = 2 * T::LANES;
        let mut at = len % pair;
        if at > 0 {
            for i in 0..STREAMS {
                totals[i] = self.load(runs[i], 0);
            }
        }

        while at < len {
            let end = len.min(at + SEQUENCE * pair);
            let mut leaves = [self.identity(); STREAMS];
            while at < end {
                for i in 0..STREAMS {
                    let two = &runs[i][at..at + pair];
                    let joined = J::join::<S>(self.load(two, 0), self.load(two, T::LANES));
                    leaves[i] = J::join::<S>(leaves[i], joined);
                }
                at += pair;
            }

            let mut all_decided = true;
            for i in 0..STREAMS {
                totals[i] = J::join::<S>(totals[i], leaves[i]);
                all_decided &= J::is_decided::<S>(totals[i]);
            }
            if all_decided {
                break;
            }
        }
        totals
    }

    /// Joins a vector's back half into its front half, until one lane is left.
    #[inline(always)]
    fn join_lanes(mut lanes: Vector<T, S>) -> T {
        macro_rules! halve {
            ($($slide:ident $bytes:literal),+) => {$(
                if $bytes >= size_of::<T>() {
                    let bytes = lanes.to_bytes();
                    lanes = J::join::<S>(lanes, Bytes::from_bytes(bytes.$slide::<$bytes>(bytes)));
                }
            )+};
        }
        halve!(slide 16, slide_within_blocks 8, slide_within_blocks 4);
        halve!(slide_within_blocks 2, slide_within_blocks 1);
        lanes[0]
    }

    #[inline(always)]
    pub(super) fn entries(&self, data: &[L::Element], depth: usize, width: usize, out: &mut [T]) {
        if width >= BAND_VECTORS * T::LANES {
            self.wide_entries(data, depth, width, out);
        } else {
            self.narrow_entries(data, depth, width, out);
        }
    }

    /// Takes a band of columns at a time. The last band overlaps its neighbour.
    #[inline(always)]
    fn wide_entries(&self, data: &[L::Element], depth: usize, width: usize, out: &mut [T]) {
        let band = BAND_VECTORS * T::LANES;
        for (entry, out) in out.chunks_exact_mut(width).enumerate() {
            for column in (0..width).step_by(band) {
                let column = column.min(width - band);
                let first = entry * depth * width + column;
                let totals = self.fold_down::<BAND_VECTORS>(data, first, depth, width);

                let out = &mut out[column..column + band];
                for (total, out) in totals.iter().zip(out.chunks_exact_mut(T::LANES)) {
                    total.store_slice(out);
                }
            }
        }
    }

    #[inline(always)]
    fn narrow_entries(&self, data: &[L::Element], depth: usize, width: usize, out: &mut [T]) {
        let mut first_element = 0;
        let mut first_result = 0;
        while first_result < out.len() {
            let mut column = 0;
            while column < width {
                let [total] = self.fold_down(data, first_element + column, depth, width);
                let room = &mut out[first_result + column..];
                match room.get_mut(..T::LANES) {
                    Some(room) => total.store_slice(room),
                    None => copy_front(total.as_slice(), room),
                }
                column += T::LANES;
            }
            first_element += depth * width;
            first_result += width;
        }
    }

    /// Joins `depth` rows of `N` vectors that lie `stride` apart, the first of them at `at`. A
    /// single vector may reach past the end of the data.
    #[inline(always)]
    fn fold_down<const N: usize>(
        &self,
        data: &[L::Element],
        mut at: usize,
        depth: usize,
        stride: usize,
    ) -> [Vector<T, S>; N] {
        let end = at + depth * stride;
        let mut totals = [self.identity(); N];
        while at < end {
            let leaf_end = end.min(at + SEQUENCE * stride);
            let mut leaves = [self.identity(); N];
            while at < leaf_end {
                if N == 1 {
                    leaves[0] = J::join::<S>(leaves[0], self.load_padded(data, at));
                } else {
                    let row = &data[at..at + N * T::LANES];
                    prefetch_in_later_entry(row);
                    for (i, leaf) in leaves.iter_mut().enumerate() {
                        *leaf = J::join::<S>(*leaf, self.load(row, i * T::LANES));
                    }
                }
                at += stride;
            }
            for (total, leaf) in totals.iter_mut().zip(leaves) {
                *total = J::join::<S>(*total, leaf);
            }
        }
        totals
    }

    #[inline(always)]
    fn identity(&self) -> Vector<T, S> {
        SimdBase::splat(self.simd, J::IDENTITY)
    }

    #[inline(always)]
    fn earlier(&self, earlier: Earlier, running: &[T]) -> Vector<T, S> {
        match earlier {
            Earlier::Dropped => self.identity(),
            Earlier::Joined => SimdBase::from_slice(self.simd, running),
        }
    }

    #[inline(always)]
    fn load(&self, data: &[L::Element], at: usize) -> Vector<T, S> {
        L::lift(self.simd, &data[at..at + T::LANES])
    }

    /// As [`Self::load`], for a vector whose last lanes may lie past the end and are not wanted.
    #[inline(always)]
    fn load_padded(&self, data: &[L::Element], at: usize) -> Vector<T, S> {
        let mut padded;
        let elements = if at + T::LANES <= data.len() {
            &data[at..at + T::LANES]
        } else {
            padded = [L::Element::zeroed(); VECTOR_BYTES];
            copy_front(&data[at..], &mut padded);
            &padded[..T::LANES]
        };
        L::lift(self.simd, elements)
    }
}

/// Bands are read in an order that the processor's prefetcher cannot follow.
#[inline(always)]
fn prefetch_in_later_entry<E: Pod>(row: &[E]) {
    for line in 0..size_of_val(row).div_ceil(LINE_BYTES) {
        prefetch_at(
            cast_slice(row),
            LARGEST_ENTRY * size_of::<E>() + line * LINE_BYTES,
        );
    }
}

/// Copies as much as both slices have. Out of line, or whole vectors would be copied this way too.
#[cold]
#[inline(never)]
fn copy_front<T: Copy>(from: &[T], to: &mut [T]) {
    let len = from.len().min(to.len());
    to[..len].copy_from_slice(&from[..len]);
}
