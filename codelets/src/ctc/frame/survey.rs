//! The one read of a block of classes that its shortlist needs.
//!
//! The block is a table with a [stretch](super::stretches) of classes in each row. The survey
//! checks every number, and finds the *peak* of each row and of each column:
//!
//! ```text
//! stretch 0    1 7 2 0  ─▶  7      a row's peak says whether it is worth a second look
//! stretch 1    3 1 0 2  ─▶  3
//! stretch 2    0 4 6 1  ─▶  6
//!              ▼ ▼ ▼ ▼
//!              3 7 6 2             the columns' are different classes, so they give a bar
//! ```

use fearless_simd::{f32x16, mask32x16, prelude::*, u32x16};

use super::stretches::{STRETCH_LEN, Stretch, Stretches, VECTORS, all_reach, fold, load};
use crate::ctc::record::{IMPOSSIBLE, LANES};
use crate::stream::prefetch_within;

pub(super) struct Survey<S: Simd> {
    /// The peak of each stretch, and then −∞.
    pub(super) rows: Stretch,
    /// Those of the columns, among the whole stretches.
    columns: [f32x16<S>; VECTORS],
}

impl<S: Simd> Survey<S> {
    /// Returns `None` if a number is invalid.
    #[inline(always)]
    pub(super) fn of(simd: S, stretches: Stretches<'_>) -> Option<Self> {
        let Stretches {
            whole,
            ragged,
            least,
            greatest,
            ..
        } = stretches;
        let mut rows = [IMPOSSIBLE; STRETCH_LEN];
        let mut columns = [f32x16::splat(simd, IMPOSSIBLE); VECTORS];
        let mut is_valid = mask32x16::splat(simd, true);

        for (row, stretch) in rows.iter_mut().zip(whole) {
            prefetch_within(stretches.values, stretch);
            let vectors = load(simd, stretch);
            is_valid &= all_reach(vectors, least);
            *row = fold(vectors).reduce_max();
            for (column, vector) in columns.iter_mut().zip(vectors) {
                *column = column.max(vector);
            }
        }

        let mut highest = fold(columns);
        if let Some(ragged) = ragged {
            let vectors = load(simd, ragged);
            is_valid &= all_reach(vectors, least);
            rows[whole.len()] = fold(vectors).reduce_max();
            highest = highest.max(fold(vectors));
        }
        is_valid &= highest.simd_le(greatest);
        is_valid.all_true().then_some(Self { rows, columns })
    }

    /// A bar that over `wanted` of the classes beat, so that enough do even if one is the blank.
    /// Few others are as high as those.
    #[inline(always)]
    pub(super) fn bar(&self, wanted: usize) -> f32 {
        // Ranking the peaks takes the square of their number, and a short list needs few.
        match wanted < LANES / 2 {
            true => reached_by_over([fold(self.columns)], wanted),
            false => reached_by_over(self.columns, wanted),
        }
        .next_down()
    }
}

/// The highest of some peaks that over `wanted` of them reach.
#[inline(always)]
fn reached_by_over<S: Simd, const N: usize>(peaks: [f32x16<S>; N], wanted: usize) -> f32 {
    let simd = peaks[0].simd;
    let mut as_high = [u32x16::splat(simd, 0); N];
    for vector in peaks {
        for other in vector.to_array() {
            for (count, peak) in as_high.iter_mut().zip(peaks) {
                *count -= peak.simd_le(other).to_vector().cast_unsigned();
            }
        }
    }

    let mut highest = f32x16::splat(simd, IMPOSSIBLE);
    for (count, peak) in as_high.into_iter().zip(peaks) {
        let has_enough = count.simd_gt(wanted as u32);
        highest = has_enough.select(peak.max(highest), highest);
    }
    highest.reduce_max()
}
