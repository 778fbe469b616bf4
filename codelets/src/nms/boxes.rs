//! A run of one entry's boxes, as a kernel reads and checks them.

use bytemuck::{Pod, Zeroable};

use super::error::DataError;
use super::numbers::{all_finite, read_box};
use super::real::Real;
use super::rescale;
use super::rules::{NO_CLASS, Rules};

/// A candidate, apart from its score.
///
/// This and the other contents of a workspace are packed, so that they are plain data whatever
/// their types, and can lie at any word.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct BoxCandidate<C> {
    /// The low corner and then the high one.
    pub(super) corners: [C; 4],
    pub(super) class: i32,
    pub(super) index: u32,
}

/// A candidate that has been picked, ready to meet the others.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Pick<C> {
    pub(super) candidate: BoxCandidate<C>,
    pub(super) area: C,
    /// The box's numbers before they became corners, which may have overflowed.
    pub(super) numbers: [C; 4],
    /// Not zero if an overlap with this pick may need [`rescale`].
    pub(super) needs_care: u32,
}

impl<C: Real> Pick<C> {
    #[inline(always)]
    pub(super) fn new<P>(numbers: [C; 4], class: i32, index: u32, rules: &Rules<C, P>) -> Self {
        let corners = rules.format.corners(numbers);
        let [left, top, right, bottom] = corners;
        Self {
            candidate: BoxCandidate {
                corners,
                class,
                index,
            },
            area: (right - left) * (bottom - top),
            numbers,
            needs_care: rescale::may_be_needed(corners, rules).into(),
        }
    }
}

/// How many boxes a vertex has in this run: those that its field has `room` for, short of the
/// entry's `extent` if the graph has one.
#[inline(always)]
pub(super) fn present(room: usize, first_box: u32, extent: &[u32]) -> usize {
    extent.first().map_or(room, |extent| {
        room.min(extent.saturating_sub(first_box) as usize)
    })
}

/// Boxes of one entry. A *row* counts from the first of these, and an index from the entry's.
#[derive(Clone, Copy)]
pub(super) struct Boxes<'a, C, P> {
    /// Four numbers a box, of [`Rules::box_type`].
    pub(super) bytes: &'a [u8],
    /// One for each box, or none.
    pub(super) classes: &'a [i32],
    /// The number of the first box within the entry.
    pub(super) first_box: u32,
    pub(super) rules: Rules<C, P>,
}

impl<'a, C: Real, P: Real> Boxes<'a, C, P> {
    /// All the boxes of an entry.
    #[inline(always)]
    pub(super) fn of_entry(bytes: &'a [u8], classes: &'a [i32], rules: Rules<C, P>) -> Self {
        Self {
            bytes,
            classes,
            first_box: 0,
            rules,
        }
    }

    /// Cuts these boxes and their scores short at the extent, and checks them.
    #[inline(always)]
    pub(super) fn checked<'s>(
        self,
        scores: &'s [P],
        extent: &[u32],
        entry: u32,
    ) -> Result<(Self, &'s [P]), DataError> {
        let len = present(
            self.bytes.len() / self.rules.box_bytes(),
            self.first_box,
            extent,
        );
        let scores = &scores[..len * self.rules.scores_per_box as usize];
        let boxes = Self {
            bytes: &self.bytes[..len * self.rules.box_bytes()],
            classes: &self.classes[..len.min(self.classes.len())],
            ..self
        };

        if boxes.is_suspect(scores) {
            boxes.find_fault(scores, entry as usize)?;
        }
        Ok((boxes, scores))
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.bytes.len() / self.rules.box_bytes()
    }

    /// The index of the first box's first score.
    #[inline(always)]
    pub(super) fn first_index(&self) -> u32 {
        self.first_box * self.rules.scores_per_box
    }

    /// The row of a candidate's box, and which of the box's scores it is.
    #[inline(always)]
    pub(super) fn locate(&self, index: u32) -> (usize, usize) {
        self.rules.split(index - self.first_index())
    }

    /// A box as it came.
    #[inline(always)]
    pub(super) fn bytes_of(&self, row: usize) -> &'a [u8] {
        &self.bytes[row * self.rules.box_bytes()..][..self.rules.box_bytes()]
    }

    #[inline(always)]
    pub(super) fn numbers(&self, row: usize) -> [C; 4] {
        read_box(self.bytes, self.rules.box_type, row)
    }

    #[inline(always)]
    fn class(&self, row: usize, column: usize) -> i32 {
        self.classes.get(row).copied().unwrap_or(column as i32)
    }

    #[inline(always)]
    pub(super) fn candidate(&self, index: u32) -> BoxCandidate<C> {
        let (row, column) = self.locate(index);
        BoxCandidate {
            corners: self.rules.format.corners(self.numbers(row)),
            class: self.class(row, column),
            index,
        }
    }

    #[inline(always)]
    pub(super) fn pick(&self, index: u32) -> Pick<C> {
        let (row, column) = self.locate(index);
        let class = self.class(row, column);
        Pick::new(self.numbers(row), class, index, &self.rules)
    }

    /// A quick test that may raise a false alarm. It has no early exit, so that it vectorises.
    #[inline(always)]
    fn is_suspect(&self, scores: &[P]) -> bool {
        let mut suspect = !all_finite(self.bytes, self.rules.box_type);
        for &class in self.classes {
            suspect |= class == NO_CLASS;
        }
        if self.rules.is_soft() && self.rules.score_threshold < P::ZERO {
            for &score in scores {
                suspect |= score < P::ZERO;
            }
        }
        suspect
    }

    /// Reports the first bad box.
    #[cold]
    fn find_fault(self, scores: &[P], entry: usize) -> Result<(), DataError> {
        let per_box = self.rules.scores_per_box as usize;
        for row in 0..self.len() {
            let index = self.first_box as usize + row;
            if self.classes.get(row) == Some(&NO_CLASS) {
                return Err(DataError::Class {
                    entry,
                    index,
                    class: NO_CLASS.into(),
                });
            }

            let mut candidates = scores[row * per_box..][..per_box]
                .iter()
                .filter(|&&score| score > self.rules.score_threshold)
                .peekable();
            let coordinates: [f64; 4] = self.numbers(row).map(Into::into);
            if candidates.peek().is_some() && !coordinates.iter().all(|x| x.is_finite()) {
                return Err(DataError::Coordinate {
                    entry,
                    index,
                    coordinates,
                });
            }

            if self.rules.is_soft()
                && let Some(&score) = candidates.find(|&&score| score < P::ZERO)
            {
                return Err(DataError::NegativeScore {
                    entry,
                    index,
                    score: score.into(),
                });
            }
        }
        Ok(())
    }
}
