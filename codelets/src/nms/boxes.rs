//! The boxes that a vertex has, as a kernel reads and checks them.

use std::ops::Range;

use super::error::DataError;
use super::layout::{BoxFormat, Layout, NO_CLASS};
use super::numbers::{all_finite, read};
use super::real::Real;
use super::rules::Rules;
use crate::stream::prefetch_at;

/// The part of a batch that a vertex has: a run of one entry's boxes, or several whole entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The number of the first entry within the batch.
    pub first_entry: u32,
    /// How many entries there are.
    pub entries: u32,
    /// The number of the first box within its entry.
    pub first_box: u32,
    /// The boxes of each entry that the vertex's fields have room for.
    pub room: u32,
}

impl Span {
    /// How many boxes each entry has in this run, which is fewer than there is room for if the
    /// graph's `extent` says so.
    #[inline(always)]
    pub(super) fn present(&self, extent: &[u32]) -> usize {
        let room = self.room;
        let cut_short = |extent: &u32| room.min(extent.saturating_sub(self.first_box));
        extent.first().map_or(room, cut_short) as usize
    }

    /// Where an entry's `present` boxes lie in a field that has so many elements for each box.
    #[inline(always)]
    pub(super) fn part(&self, entry: usize, present: usize, per_box: usize) -> Range<usize> {
        let start = entry * self.room as usize * per_box;
        start..start + present * per_box
    }

    /// The boxes of all its entries.
    pub fn boxes(&self) -> usize {
        self.entries as usize * self.room as usize
    }
}

/// A vertex's boxes, scores and classes, as its fields have them.
pub(super) struct BoxFields<'a, P> {
    pub(super) rows: &'a [u8],
    pub(super) scores: &'a [P],
    pub(super) classes: &'a [i32],
    pub(super) extent: &'a [u32],
    pub(super) span: Span,
}

impl<'a, P: Real> BoxFields<'a, P> {
    /// The boxes and the scores of one of the span's entries, once they have been checked.
    #[inline(always)]
    pub(super) fn checked<C: Real>(
        &self,
        entry: usize,
        rules: Rules<C, P>,
    ) -> Result<(Boxes<'a, C, P>, &'a [P]), DataError> {
        let layout = rules.layout;
        let present = self.span.present(self.extent);
        let part = |per_box| self.span.part(entry, present, per_box);
        let scores = &self.scores[part(layout.scores_per_box as usize)];
        let boxes = Boxes {
            rows: &self.rows[part(layout.rows_of(1) * layout.row_bytes())],
            classes: self.classes.get(part(1)).unwrap_or_default(),
            first_index: self.span.first_box * layout.scores_per_box,
            rules,
        };

        if boxes.is_suspect(scores) {
            boxes.find_fault(scores, self.span.first_entry as usize + entry)?;
        }
        Ok((boxes, scores))
    }
}

/// Boxes of one entry. A row counts from the first of these, and an index from the entry's.
#[derive(Clone, Copy)]
pub(super) struct Boxes<'a, C, P> {
    pub(super) rows: &'a [u8],
    /// One for each row, or none.
    pub(super) classes: &'a [i32],
    /// The index of the first box's first score.
    pub(super) first_index: u32,
    pub(super) rules: Rules<C, P>,
}

impl<'a, C: Real, P: Real> Boxes<'a, C, P> {
    #[inline(always)]
    pub(super) fn row_of(&self, index: u32) -> usize {
        self.rules.layout.row_of(index - self.first_index)
    }

    /// A candidate's row, as it came.
    #[inline(always)]
    pub(super) fn bytes_of(&self, index: u32) -> &'a [u8] {
        self.rules.layout.row(self.rows, self.row_of(index))
    }

    #[inline(always)]
    pub(super) fn class_of(&self, index: u32) -> i32 {
        if self.classes.is_empty() {
            self.rules.layout.split(index).1 as i32
        } else {
            self.classes[self.row_of(index)]
        }
    }

    /// Asks for a candidate's row to be brought into the cache.
    #[inline(always)]
    pub(super) fn prefetch(&self, index: u32) {
        prefetch_at(
            self.rows,
            self.row_of(index) * self.rules.layout.row_bytes(),
        );
    }

    /// Calls a function with these boxes. It is compiled twice, once for the usual layout, so that
    /// a loop in it does not ask about the layout for each box.
    #[inline(always)]
    pub(super) fn specialised<R>(mut self, work: impl FnOnce(&Self) -> R) -> R {
        let usual = Layout {
            format: BoxFormat::Xyxy,
            box_type: C::DTYPE,
            row_len: 4,
            scores_per_box: 1,
            scores_per_row: 1,
            ..self.rules.layout
        };
        if self.rules.layout != usual {
            return work(&self);
        }
        self.rules.layout = usual;
        work(&self)
    }

    /// A quick test that may raise a false alarm. It has no early exit, so that it vectorises.
    #[inline(always)]
    fn is_suspect(&self, scores: &[P]) -> bool {
        let mut suspect = !all_finite(self.rows, self.rules.layout.box_type);
        for &class in self.classes {
            suspect |= class == NO_CLASS;
        }
        if self.rules.is_soft() && self.rules.score_threshold < P::ZERO {
            for &score in scores {
                suspect |= (score < P::ZERO) & (score > self.rules.score_threshold);
            }
        }
        suspect
    }

    /// Reports the first bad box.
    #[cold]
    fn find_fault(self, scores: &[P], entry: usize) -> Result<(), DataError> {
        let layout = self.rules.layout;
        for (&score, position) in scores.iter().zip(self.first_index..) {
            let index = layout.split(position).0 as usize;
            if self.class_of(position) == NO_CLASS {
                return Err(DataError::Class {
                    entry,
                    index,
                    class: NO_CLASS.into(),
                });
            }

            if score > self.rules.score_threshold {
                self.check_numbers(self.bytes_of(position), entry, index)?;
                if self.rules.is_soft() && score < P::ZERO {
                    return Err(DataError::NegativeScore {
                        entry,
                        index,
                        score: score.into(),
                    });
                }
            }
        }
        Ok(())
    }

    fn check_numbers(&self, row: &[u8], entry: usize, index: usize) -> Result<(), DataError> {
        let layout = self.rules.layout;
        let coordinates: [f64; 4] = read(row, layout.box_type);
        if !coordinates.iter().all(|number| number.is_finite()) {
            return Err(DataError::Coordinate {
                entry,
                index,
                coordinates,
            });
        }

        if layout.format == BoxFormat::Cxcywha {
            let [.., angle]: [f64; 5] = read(row, layout.box_type);
            if !angle.is_finite() {
                return Err(DataError::Angle {
                    entry,
                    index,
                    angle,
                });
            }
        }
        Ok(())
    }
}
