//! The greatest element of each vector, and where it is.
//!
//! Invariant: the order is that of sorting. NaN is greatest, −0 equals +0, and of equal elements the first
//! wins. So a result does not depend on how a row is cut among vertices.

use poplar_sim::prelude::*;

/// Only the block that holds the maximum is read twice.
const BLOCK: usize = 512;

/// A number whose order an integer can stand for.
pub trait Ranked: Element {
    /// That integer's type.
    type Rank: Copy + Ord;
    /// No element ranks lower.
    const LOWEST: Self::Rank;

    /// Greater for a greater element.
    fn rank(self) -> Self::Rank;
}

macro_rules! integers {
    ($($t:ty),+) => {$(
        impl Ranked for $t {
            type Rank = Self;
            const LOWEST: Self = Self::MIN;

            #[inline(always)]
            fn rank(self) -> Self {
                self
            }
        }
    )+};
}

macro_rules! floats {
    ($($t:ty => $rank:ty),+) => {$(
        impl Ranked for $t {
            type Rank = $rank;
            const LOWEST: $rank = <$rank>::MIN;

            #[inline(always)]
            fn rank(self) -> $rank {
                let bits = self.to_bits() as $rank;
                let magnitude = bits & <$rank>::MAX;
                let signed = if bits < 0 { -magnitude } else { magnitude };
                if magnitude > Self::INFINITY.to_bits() as $rank { <$rank>::MAX } else { signed }
            }
        }
    )+};
}

integers!(i32, u32, i64, u64);
floats!(f16 => i16, f32 => i32);

codelet! {
    /// Finds the first greatest element of each row.
    pub struct ArgMax<T: Ranked> {
        /// They are equally long, and not empty.
        rows: InputList<T>,
        /// If the elements are the winners of an earlier round, their indices, row for row. Otherwise empty.
        labels: InputList<u32>,
        /// Without labels, the index of each row's first element.
        first: Param<u32>,
        /// Each row's winner.
        values: Output<T>,
        /// Its index.
        indices: Output<u32>,
    }
}

impl<T: Ranked> Codelet for ArgMax<T> {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let mut labels = v.labels.iter();
        for ((row, value), index) in v.rows.iter().zip(v.values).zip(v.indices) {
            let at = first_greatest(row).ok_or_else(|| Fault::new("a row is empty"))?;
            (*value, *index) = (
                row[at],
                labels
                    .next()
                    .map_or(v.first + at as u32, |labels| labels[at]),
            );
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cycles(n.rows.rows, n.rows.elements / n.rows.rows.max(1), target)
    }
}

/// The worker cycles of an [`ArgMax`] over `rows` rows of `len`. The workers take whole rows, or share each
/// row and then compare their winners, whichever ends first.
pub fn cycles(rows: usize, len: usize, target: &Target) -> u64 {
    // An element takes a load, a comparison and two conditional moves.
    let scan = |elements: usize| 10 + 4 * elements as u64;
    let by_rows = rows.div_ceil(target.workers) as u64 * scan(len);
    let by_elements = rows as u64 * (scan(len.div_ceil(target.workers)) + scan(target.workers));
    16 + by_rows.min(by_elements)
}

#[inline(always)]
fn first_greatest<T: Ranked>(row: &[T]) -> Option<usize> {
    let (mut best, mut start) = (T::LOWEST, 0);
    for (i, block) in row.chunks(BLOCK).enumerate() {
        let mut greatest = T::LOWEST;
        for x in block {
            greatest = greatest.max(x.rank());
        }
        if greatest > best {
            (best, start) = (greatest, i * BLOCK);
        }
    }
    // The least matching position, because a search that stops early does not vectorise.
    let mut first = u32::MAX;
    for (i, x) in row[start..row.len().min(start + BLOCK)].iter().enumerate() {
        first = first.min(if x.rank() == best { i as u32 } else { u32::MAX });
    }
    (first != u32::MAX).then(|| start + first as usize)
}
