//! List fields, as kernels see them.
//!
//! A list is a few strips, each of rows a fixed stride apart. No table of the rows' addresses is
//! ever built: a cursor finds the strip of its first row, and steps from there.

use std::marker::PhantomData;
use std::ops::Range;

use super::bases::Bases;
use crate::codelet::call::Strip;

/// Walks the rows of some strips, as raw slices.
struct Cursor<'a, U> {
    /// The strips after the current one.
    strips: &'a [Strip],
    bases: Bases<'a>,
    /// The row to hand out next, unless the current strip has none left.
    next: *mut [U],
    step_bytes: isize,
    left_in_strip: usize,
    left: usize,
}

impl<'a, U> Cursor<'a, U> {
    #[inline(always)]
    fn new(strips: &'a [Strip], bases: Bases<'a>, rows: Range<usize>) -> Self {
        assert!(
            rows.start <= rows.end && rows.end <= count(strips),
            "the list has no such row"
        );
        let first = if strips.len() > 1 {
            strips.partition_point(|strip| strip.first_row <= rows.start) - 1
        } else {
            0
        };

        let next = std::ptr::slice_from_raw_parts_mut(std::ptr::null_mut(), 0);
        let mut cursor = Self {
            strips: &strips[first..],
            bases,
            next,
            step_bytes: 0,
            left_in_strip: 0,
            left: rows.len(),
        };
        if !rows.is_empty() {
            cursor.enter_strip(rows.start - strips[first].first_row);
        }
        cursor
    }

    #[inline(always)]
    fn enter_strip(&mut self, row: usize) {
        let strip = &self.strips[0];
        let size = strip.element_size;
        let offset = strip
            .offset
            .wrapping_add_signed(row as isize * strip.stride);
        let start = self.bases.address(strip.buffer, offset, size);
        let units = strip.len * usize::from(size) / size_of::<U>();

        self.next = std::ptr::slice_from_raw_parts_mut(start.cast(), units);
        self.step_bytes = strip.stride * isize::from(size);
        self.left_in_strip = strip.rows - row;
        self.strips = &self.strips[1..];
    }

    /// Passes over some rows, without a look at each strip on the way.
    #[inline]
    fn skip(&mut self, rows: usize) {
        self.left = self.left.saturating_sub(rows);
        if self.left == 0 {
            return;
        }

        if let Some(left_in_strip) = self.left_in_strip.checked_sub(rows) {
            let bytes = rows as isize * self.step_bytes;
            self.next = self.next.wrapping_byte_offset(bytes);
            self.left_in_strip = left_in_strip;
        } else {
            let row = self.strips[0].first_row + rows - self.left_in_strip;
            *self = Self::new(self.strips, self.bases, row..row + self.left);
        }
    }

    #[inline(always)]
    fn next(&mut self) -> Option<*mut [U]> {
        self.left = self.left.checked_sub(1)?;
        if self.left_in_strip == 0 {
            self.enter_strip(0);
        }
        let row = self.next;
        self.next = row.wrapping_byte_offset(self.step_bytes);
        self.left_in_strip -= 1;
        Some(row)
    }
}

#[inline(always)]
fn count(strips: &[Strip]) -> usize {
    strips.last().map_or(0, |last| last.first_row + last.rows)
}

/// The vectors of an [`InputList`](crate::codelet::InputList).
#[derive(Clone, Copy)]
pub struct Rows<'a, U> {
    strips: &'a [Strip],
    bases: Bases<'a>,
    rows: PhantomData<&'a [U]>,
}

impl<'a, U> Rows<'a, U> {
    /// # Safety
    /// The strips are numbered in order, and for `'a` their rows are valid `U`s that nothing
    /// writes.
    #[inline(always)]
    pub(super) unsafe fn new(strips: &'a [Strip], bases: Bases<'a>) -> Self {
        Self {
            strips,
            bases,
            rows: PhantomData,
        }
    }

    /// The number of vectors.
    #[inline(always)]
    pub fn len(&self) -> usize {
        count(self.strips)
    }

    /// Whether there are no vectors.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.strips.is_empty()
    }

    /// Vector `i`.
    ///
    /// # Panics
    /// If there is none.
    #[inline(always)]
    pub fn row(&self, i: usize) -> &'a [U] {
        self.range(i..i + 1).next().unwrap_or_default()
    }

    /// Some of the vectors, in order.
    ///
    /// # Panics
    /// If the range is not within the list.
    #[inline(always)]
    pub fn range(&self, rows: Range<usize>) -> RowsIter<'a, U> {
        RowsIter(Cursor::new(self.strips, self.bases, rows), PhantomData)
    }

    /// All the vectors, in order.
    #[inline(always)]
    pub fn iter(&self) -> RowsIter<'a, U> {
        self.range(0..self.len())
    }
}

/// The vectors of an [`OutputList`](crate::codelet::OutputList) or an
/// [`InOutList`](crate::codelet::InOutList).
pub struct RowsMut<'a, U> {
    strips: &'a [Strip],
    bases: Bases<'a>,
    rows: PhantomData<&'a mut [U]>,
}

impl<'a, U> RowsMut<'a, U> {
    /// # Safety
    /// The strips are numbered in order, and for `'a` their rows are valid `U`s that overlap
    /// nothing in use.
    #[inline(always)]
    pub(super) unsafe fn new(strips: &'a [Strip], bases: Bases<'a>) -> Self {
        Self {
            strips,
            bases,
            rows: PhantomData,
        }
    }

    /// The number of vectors.
    #[inline(always)]
    pub fn len(&self) -> usize {
        count(self.strips)
    }

    /// Whether there are no vectors.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.strips.is_empty()
    }

    /// The same vectors, to read.
    #[inline(always)]
    pub fn as_rows(&self) -> Rows<'_, U> {
        Rows {
            strips: self.strips,
            bases: self.bases,
            rows: PhantomData,
        }
    }

    /// Vector `i`.
    ///
    /// # Panics
    /// If there is none.
    #[inline(always)]
    pub fn row_mut(&mut self, i: usize) -> &mut [U] {
        self.range_mut(i..i + 1).next().unwrap_or_default()
    }

    /// Some of the vectors, in order.
    ///
    /// # Panics
    /// If the range is not within the list.
    #[inline(always)]
    pub fn range_mut(&mut self, rows: Range<usize>) -> RowsIterMut<'_, U> {
        RowsIterMut(Cursor::new(self.strips, self.bases, rows), PhantomData)
    }

    /// All the vectors, in order.
    #[inline(always)]
    pub fn iter_mut(&mut self) -> RowsIterMut<'_, U> {
        self.range_mut(0..self.len())
    }
}

/// An iterator over [`Rows`].
pub struct RowsIter<'a, U>(Cursor<'a, U>, PhantomData<&'a [U]>);

/// An iterator over [`RowsMut`].
pub struct RowsIterMut<'a, U>(Cursor<'a, U>, PhantomData<&'a mut [U]>);

macro_rules! iterator {
    ($list:ident, $iterator:ident, $($mutability:tt)?) => {
        impl<'a, U> Iterator for $iterator<'a, U> {
            type Item = &'a $($mutability)? [U];

            #[inline(always)]
            fn next(&mut self) -> Option<Self::Item> {
                // SAFETY: the cursor visits each of the list's rows at most once, and the list's
                // `new` vouches for them.
                self.0.next().map(|row| unsafe { &$($mutability)? *row })
            }

            #[inline]
            fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
                self.0.skip(skipped);
                self.next()
            }

            #[inline(always)]
            fn size_hint(&self) -> (usize, Option<usize>) {
                (self.0.left, Some(self.0.left))
            }
        }

        impl<U> ExactSizeIterator for $iterator<'_, U> {}

        impl<'a, U> IntoIterator for $list<'a, U> {
            type Item = &'a $($mutability)? [U];
            type IntoIter = $iterator<'a, U>;

            #[inline(always)]
            fn into_iter(self) -> Self::IntoIter {
                $iterator(Cursor::new(self.strips, self.bases, 0..self.len()), PhantomData)
            }
        }
    };
}

iterator!(Rows, RowsIter,);
iterator!(RowsMut, RowsIterMut, mut);
