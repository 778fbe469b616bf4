//! What the table knows of one label of the text.

use bytemuck::{Pod, Zeroable};

use crate::ctc::record::Class;

/// No class needs this bit, since there are at most 2³⁰.
const REPEATS: u32 = 1 << 31;

/// A label's class, and whether the label before it is the same.
///
/// The last column has the blank for its class. Its label then behaves as a second copy of its
/// blank, and no kernel needs a special case for it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Column(u32);

impl Column {
    pub(super) fn new(class: Class, repeats: bool) -> Self {
        Self(class.0 | if repeats { REPEATS } else { 0 })
    }

    #[inline(always)]
    pub(super) fn class(self) -> Class {
        Class(self.0 & !REPEATS)
    }

    /// Whether a path must take the blank before it, which keeps two equal labels apart.
    pub(super) fn repeats(self) -> bool {
        self.0 & REPEATS != 0
    }

    /// A number that is negative if it [repeats](Self::repeats), for a vector to test.
    #[inline(always)]
    pub(super) fn sign(self) -> i64 {
        self.0.cast_signed().into()
    }

    /// The fewest frames that take a path from the label before to this one.
    pub(super) fn least_frames(self) -> usize {
        1 + usize::from(self.repeats())
    }
}
