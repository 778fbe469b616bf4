//! What a vertex of a product is told about its blocks, and the scratch that follows from that.

use poplar_sim::DType;

use crate::stream::LINE_BYTES;
use crate::wide::scratch_words;
use crate::window::Windows;

/// The most rows in a strip. With AVX2, their sums take 12 of the 16 vector registers.
pub(super) const STRIP_ROWS: usize = 6;

/// The columns of a panel, whose sums fill a cache line.
pub fn panel_columns(dtype: DType) -> usize {
    LINE_BYTES / dtype.computed_in().size()
}

/// What the vectors of a product's right operand are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RightLayout {
    /// The rows of each group's matrix.
    Rows,
    /// Whole panels, each row-major, for one group after another. If the columns do not fill the
    /// last panel, then each group's narrower one follows all of those.
    Panels,
}

/// How much of the right operand is worked on at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Batch {
    /// Its rows.
    pub depth: usize,
    /// Its panels, up to [`Batch::MAX_PANELS`].
    pub panels: usize,
    /// Whether the whole product has one column, so that its sums are dot products. A last block
    /// that merely happens to have one is summed like the others.
    pub is_one_column: bool,
}

impl Batch {
    /// The most panels in a batch.
    pub const MAX_PANELS: usize = 32;
}

/// The blocks that a [`Multiply`](super::Multiply) works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockShape {
    /// The type of the operands.
    pub dtype: DType,
    /// Whether the outputs are partial sums, of the type that `dtype` is computed in.
    pub is_partial: bool,
    /// The independent products, which follow one another in each field.
    pub groups: usize,
    /// The rows of each left operand.
    pub rows: usize,
    /// The terms of each sum.
    pub depth: usize,
    /// The columns of each right operand.
    pub columns: usize,
    /// If the rows are the patches of a convolution, how they lie in each group's images. A patch
    /// has all the channels of one tap, and then of the next.
    pub patches: Option<Windows>,
    /// How the right operand is given.
    pub right: RightLayout,
    /// How the work is cut to suit the caches.
    pub batch: Batch,
}

/// The elements of each part of a vertex's scratch.
pub(super) struct ScratchParts {
    /// A batch of panels, or just a narrow last one.
    pub panels: usize,
    /// A strip that cannot be read where it lies.
    pub strip: usize,
    /// The sums of a batch's columns, until they are rounded to `float16`.
    pub sums: usize,
}

impl BlockShape {
    /// The multiply-adds of the vertex.
    pub fn multiply_adds(&self) -> u64 {
        let sizes = [self.groups, self.rows, self.depth, self.columns];
        let sizes = sizes.into_iter().map(|size| size as u64);
        sizes.fold(1, u64::saturating_mul)
    }

    /// The scratch that the vertex needs.
    pub fn scratch_len(&self) -> usize {
        let parts = self.scratch_parts();
        match parts.panels + parts.strip + parts.sums {
            0 => 0,
            // Panels start on a cache line, wherever the scratch does.
            elements => scratch_words(self.dtype, elements + panel_columns(self.dtype)),
        }
    }

    pub(super) fn is_narrow(&self) -> bool {
        self.dtype != self.dtype.computed_in()
    }

    pub(super) fn rounds_its_sums(&self) -> bool {
        self.is_narrow() && !self.is_partial
    }

    /// The lines from one packed panel to the next. It is odd, so that the lines of one row do not
    /// all compete for the same places in the cache.
    pub(super) fn packed_panel_lines(&self) -> usize {
        self.batch.depth.min(self.depth) | 1
    }

    pub(super) fn scratch_parts(&self) -> ScratchParts {
        let lanes = panel_columns(self.dtype);
        let panels = self.batch.panels.min(self.columns.div_ceil(lanes));
        let packed = if self.is_narrow() || self.right == RightLayout::Rows {
            panels
        } else {
            usize::from(!self.columns.is_multiple_of(lanes))
        };

        let copies_strips = self.is_narrow() || self.patches.is_some();
        let strip = STRIP_ROWS * self.batch.depth.min(self.depth);
        let sums = self.rows * self.columns.min(panels * lanes);
        let lines = match self.batch.is_one_column {
            true => self.packed_panel_lines().div_ceil(lanes),
            false => packed * self.packed_panel_lines(),
        };
        ScratchParts {
            panels: lines * lanes,
            strip: if copies_strips { strip } else { 0 },
            sums: if self.rounds_its_sums() { sums } else { 0 },
        }
    }
}
