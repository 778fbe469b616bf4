//! The three loops that every way of reducing must offer.
//!
//! They suit the three ways that the elements of one result can lie. Letters stand for results:
//!
//! ```text
//! rows   a b c d     runs   a a a a b b b b     entries   a b a b a b c d c d c d
//!        a b c d            └──┬──┘ └──┬──┘               └────┬────┘ └────┬────┘
//!        ↓ ↓ ↓ ↓               a       b                      a b         c d
//!        a b c d
//! ```

use std::ops::Range;

use bytemuck::{Pod, cast_slice};

/// The places in memory that a loop reads at once. One alone leaves a third of the bandwidth
/// unused, and more than four gain nothing.
pub(super) const STREAMS: usize = 4;
/// Every [`Loops::longest_run`] is at least this.
pub(super) const LEAST_LONGEST_RUN: usize = 512;
/// The most rows in an entry of [`Loops::entries`].
pub(super) const DEEPEST_ENTRY: usize = 256;
/// The most elements in one.
pub(super) const LARGEST_ENTRY: usize = 1024;

/// A slice whose type only the loops know, so that one copy of the walk serves every type.
#[derive(Clone, Copy)]
pub(super) struct Elements<'a> {
    bytes: &'a [u8],
    size_log2: u32,
}

impl<'a> Elements<'a> {
    /// `size` is the bytes of an element.
    pub(super) fn new(bytes: &'a [u8], size: usize) -> Self {
        Self {
            bytes,
            size_log2: size.trailing_zeros(),
        }
    }

    pub(super) fn of<T: Pod>(elements: &'a [T]) -> Self {
        Self::new(cast_slice(elements), size_of::<T>())
    }

    pub(super) fn size(self) -> usize {
        1 << self.size_log2
    }

    pub(super) fn len(self) -> usize {
        self.bytes.len() >> self.size_log2
    }

    /// All but the first `count`.
    pub(super) fn skip(self, count: usize) -> Self {
        let bytes = &self.bytes[count << self.size_log2..];
        Self { bytes, ..self }
    }

    /// The first `count`.
    pub(super) fn take(self, count: usize) -> Self {
        let bytes = &self.bytes[..count << self.size_log2];
        Self { bytes, ..self }
    }

    #[inline(always)]
    pub(super) fn cast<T: Pod>(self) -> &'a [T] {
        cast_slice(self.bytes)
    }
}

/// Rows that are read a few at a time. Step `i` takes the row at `i × stride` of each stream.
#[derive(Clone)]
pub(super) struct RowSteps<'a> {
    /// From one to [`STREAMS`] of them.
    pub(super) streams: &'a [Elements<'a>],
    pub(super) stride: usize,
    /// At least one.
    pub(super) steps: Range<usize>,
}

impl<'a> RowSteps<'a> {
    /// The first row of each stream.
    pub(super) fn one(streams: &'a [Elements<'a>]) -> Self {
        Self {
            streams,
            stride: 0,
            steps: 0..1,
        }
    }
}

/// What becomes of the values that running results held before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Earlier {
    Dropped,
    Joined,
}

/// Reduces elements to running results of type `A`. Any data may go on past what is asked for.
pub(super) trait Loops<A: Pod> {
    /// The result of no elements.
    fn identity(&self) -> A;

    /// The most elements that [`Self::runs`] takes in a run, for its accuracy or its buffers.
    fn longest_run(&self) -> usize;

    /// `out[i]` gets the result of element `i` of all the rows.
    fn rows(&self, rows: RowSteps<'_>, earlier: Earlier, out: &mut [A]);

    /// `out[i]` gets the result of the `len` elements from `i × stride`. `len` is at least 1.
    fn runs(&self, data: Elements<'_>, stride: usize, len: usize, out: &mut [A]);

    /// The data are matrices of `depth` rows, one after another. Each gives `width` results.
    fn entries(&self, data: Elements<'_>, depth: usize, width: usize, out: &mut [A]);

    /// Joins `row[i]` into `out[i]`, for loops whose elements are running results.
    fn join(&self, row: &[A], out: &mut [A]) {
        self.rows(RowSteps::one(&[Elements::of(row)]), Earlier::Joined, out);
    }
}
