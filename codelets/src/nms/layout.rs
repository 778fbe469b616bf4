//! How boxes and scores lie in their arrays, and what a box's numbers mean.
//!
//! A *row* is the numbers of one box, and any extras that ride along with them. As a rule all of a
//! box's scores share a row, but two-stage detectors give each score its own:
//!
//! ```text
//! index      0   1   2   3   4   5        two boxes of three classes
//! row        0   0   0   1   1   1        shared
//! row        0   1   2   3   4   5        a box for each class
//! ```

use poplar_sim::DType;

use super::real::Real;

/// The index in an unused slot.
pub const NO_INDEX: i32 = -1;
/// The class in an unused slot.
pub const NO_CLASS: i32 = i32::MAX;

/// What the numbers of a box mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum BoxFormat {
    /// Any two opposite corners: `x1 y1 x2 y2`.
    #[default]
    Xyxy,
    /// A corner, the width and the height.
    Xywh,
    /// The centre, the width and the height.
    Cxcywh,
    /// A rotated box: the centre, the width, the height and an angle `a` in radians. The width lies
    /// along (cos `a`, sin `a`).
    Cxcywha,
}

impl BoxFormat {
    /// How many numbers a box has.
    #[inline(always)]
    pub fn numbers(self) -> usize {
        if self == Self::Cxcywha { 5 } else { 4 }
    }

    /// Two opposite corners of a box, before any rotation, from its first four numbers.
    #[inline(always)]
    pub fn corners<C: Real>(self, [x, y, z, w]: [C; 4]) -> [C; 4] {
        let half = C::nearest(0.5);
        match self {
            Self::Xyxy => [x, y, z, w],
            Self::Xywh => [x, y, x + z, y + w],
            Self::Cxcywh | Self::Cxcywha => {
                [x - half * z, y - half * w, x + half * z, y + half * w]
            }
        }
    }

    /// The low corner and then the high one.
    #[inline(always)]
    pub(super) fn ordered_corners<C: Real>(self, numbers: [C; 4]) -> [C; 4] {
        let [x1, y1, x2, y2] = self.corners(numbers);
        [x1.low(x2), y1.low(y2), x2.high(x1), y2.high(y1)]
    }
}

/// The form of an entry's boxes and scores, and of its slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// What the numbers of a box mean.
    pub format: BoxFormat,
    /// The type that boxes come in, and leave in.
    pub box_type: DType,
    /// The type that scores leave in.
    pub score_type: DType,
    /// The elements of a row.
    pub row_len: u32,
    /// The classes of multi-class NMS, and otherwise 1.
    pub scores_per_box: u32,
    /// The same, or 1 if there is a box for each class.
    pub scores_per_row: u32,
    /// Whether a slot gets two corners in place of its box's first four numbers.
    pub reports_corners: bool,
}

impl Layout {
    /// The bytes of a row.
    #[inline(always)]
    pub fn row_bytes(&self) -> usize {
        self.row_len as usize * self.box_type.size()
    }

    /// The rows of so many boxes.
    #[inline(always)]
    pub fn rows_of(&self, boxes: usize) -> usize {
        if self.scores_per_row == self.scores_per_box {
            boxes
        } else {
            boxes * self.scores_per_box as usize
        }
    }

    /// The box of a candidate's index, and which of the box's scores it is.
    #[inline(always)]
    pub(super) fn split(&self, index: u32) -> (u32, u32) {
        match self.scores_per_box {
            0 | 1 => (index, 0),
            classes => (index / classes, index % classes),
        }
    }

    /// The row of a candidate's index.
    #[inline(always)]
    pub(super) fn row_of(&self, index: u32) -> usize {
        match self.scores_per_row {
            0 | 1 => index as usize,
            classes => (index / classes) as usize,
        }
    }

    /// One of some rows.
    #[inline(always)]
    pub(super) fn row<'a>(&self, rows: &'a [u8], row: usize) -> &'a [u8] {
        &rows[row * self.row_bytes()..][..self.row_bytes()]
    }
}
