//! The slots of the result.
//!
//! A slot holds a pick's box number, score, row and class. The score and the row have the types
//! that they came in, and unless the layout asks for corners the row has the very bytes.

use std::ops::Range;

use super::key::Key;
use super::layout::{Layout, NO_CLASS, NO_INDEX};
use super::numbers::{copy_row, read, write};
use super::real::Real;

/// Some slots.
pub(super) struct Slots<'a> {
    pub(super) indices: &'a mut [i32],
    pub(super) scores: &'a mut [u8],
    /// Empty if a later step will fill them.
    pub(super) rows: &'a mut [u8],
    /// Empty if the result has no classes.
    pub(super) classes: &'a mut [i32],
    pub(super) layout: Layout,
}

impl Slots<'_> {
    #[inline(always)]
    pub(super) fn part(&mut self, slots: Range<usize>) -> Slots<'_> {
        let bytes = |each: usize| slots.start * each..slots.end * each;
        Slots {
            indices: &mut self.indices[slots.clone()],
            scores: &mut self.scores[bytes(self.layout.score_type.size())],
            rows: (self.rows.get_mut(bytes(self.layout.row_bytes()))).unwrap_or_default(),
            classes: self.classes.get_mut(slots.clone()).unwrap_or_default(),
            layout: self.layout,
        }
    }

    #[inline(always)]
    pub(super) fn set<P: Real>(&mut self, slot: usize, key: Key<P>, class: i32, row: &[u8]) {
        let (number, _) = self.layout.split(key.index);
        self.indices[slot] = number as i32;
        write(self.scores, self.layout.score_type, slot, key.score);
        if !self.rows.is_empty() {
            report_row(row, &mut self.rows[slot * row.len()..], &self.layout);
        }
        if let Some(slots_class) = self.classes.get_mut(slot) {
            *slots_class = class;
        }
    }

    /// Marks a slot, and all after it, as unused.
    #[inline(always)]
    pub(super) fn clear_from(&mut self, slot: usize) {
        if slot < self.indices.len() {
            let unused = self.part(slot..self.indices.len());
            unused.indices.fill(NO_INDEX);
            unused.scores.fill(0);
            unused.rows.fill(0);
            unused.classes.fill(NO_CLASS);
        }
    }
}

/// Writes a row at the start of `to`, as a slot reports it.
#[inline(always)]
pub(super) fn report_row(row: &[u8], to: &mut [u8], layout: &Layout) {
    copy_row(row, to);
    if layout.reports_corners {
        // A corner is one sum, so rounding it to `f64` on the way changes nothing.
        let corners = layout.format.corners::<f64>(read(row, layout.box_type));
        for (at, corner) in corners.into_iter().enumerate() {
            write(to, layout.box_type, at, corner);
        }
    }
}
