//! The candidates of a frame: their one order, and which of them can matter.
//!
//! Candidates form a grid. The first row has the copy of each beam. Then comes a row for each class
//! of the shortlist, by its *rank* `k` there, with each beam extended by that class. A higher total
//! comes first, and of equal totals the earlier row, and then the earlier beam.
//!
//! Beams and shortlist both descend, so an extension comes after all those above it and to its
//! left, except for one in each column that repeats that beam's last label. Extension `(k, beam)`
//! thus has at least `k × (beam + 1) − 1` labellings before it, and only those under a hyperbola
//! can be among the best:
//!
//! ```text
//! width 6    copies  x x x x x x
//!            k = 0   x x x x x x
//!            k = 1   x x x x x x
//!            k = 2   x x x . . .
//!            k = 3   x x . . . .
//!            k = 4   x . . . . .    and so on to k = 6
//! ```

use bytemuck::{Pod, Zeroable};

use crate::ctc::record::BeamId;
use crate::ranking;

/// A place in the grid: its row in the high half, and its beam in the low.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Origin(u32);

impl Origin {
    /// The copy of a beam.
    #[inline(always)]
    pub fn copy(beam: usize) -> Self {
        Self(beam as u32)
    }

    /// A beam extended by the class of this rank in the shortlist.
    #[inline(always)]
    pub fn extension(rank: usize, beam: usize) -> Self {
        Self(((rank + 1) << 16 | beam) as u32)
    }

    /// The beam that was copied or extended.
    #[inline(always)]
    pub fn beam(self) -> BeamId {
        BeamId::new(self.0 as usize & 0xFFFF)
    }

    /// For an extension, its class's rank in the shortlist.
    #[inline(always)]
    pub fn rank(self) -> Option<usize> {
        (self.0 as usize >> 16).checked_sub(1)
    }
}

/// A total log-probability and an [`Origin`]. The lesser of two candidates is the better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Candidate(i64);

impl Candidate {
    /// The candidate at a place in the grid.
    #[inline(always)]
    pub fn new(total: f32, origin: Origin) -> Self {
        Self(ranking::key(total, origin.0))
    }

    /// Its total log-probability.
    #[inline(always)]
    pub fn total(self) -> f32 {
        ranking::score(self.0)
    }

    /// Its place in the grid.
    #[inline(always)]
    pub fn origin(self) -> Origin {
        Origin(ranking::tie_break(self.0))
    }
}

/// The beams that can be among the best when they are extended by the class of this rank.
#[inline(always)]
pub(in crate::ctc) fn beams_worth_extending(width: usize, rank: usize) -> usize {
    width / rank.max(1)
}

/// The extensions under the hyperbola: at most about `width × (2 + ln width)`.
pub fn extension_count(width: usize, shortlist_len: usize) -> usize {
    (0..shortlist_len)
        .map(|rank| beams_worth_extending(width, rank))
        .sum()
}
