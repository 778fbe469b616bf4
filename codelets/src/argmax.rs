//! The greatest element of each vector, and where it is.
//!
//! Elements are compared by the ranks of a descending sort, so NaN is greatest and −0 equals +0.
//!
//! Invariant: of equal elements the first wins, so a result does not depend on how a row is cut
//! among vertices.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::Level;
use poplar_sim::prelude::*;

use crate::sort::{Key, Ranker, with_key};

// Worker cycles, by our count of the instructions.

/// A worker's entry and exit.
const PROLOGUE: u64 = 16;
/// Finding a row, and storing its winner.
const PER_ROW: u64 = 10;
/// A load, a comparison and two conditional moves.
const PER_ELEMENT: u64 = 4;

codelet! {
    /// Finds the first greatest element of each row.
    pub struct ArgMax {
        /// They are equally long, and not empty.
        rows: InputList<Dyn>,
        /// If the elements are the winners of an earlier round, their indices, row for row.
        /// Otherwise empty.
        labels: InputList<u32>,
        /// Without labels, the index of each row's first element.
        first: Param<u32>,
        /// The type of `rows` and `values`.
        dtype: Param<DType>,
        /// Each row's winner.
        values: Output<Dyn>,
        /// Its index.
        indices: Output<u32>,
    }
}

impl Codelet for ArgMax {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        find_winners(simd.level(), v)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let len = n.rows.elements / n.rows.rows.max(1);
        cycles(target, n.dtype, n.rows.rows, len)
    }

    fn check(n: Sizes<'_, Self>, _: &Target) -> Result<(), String> {
        let rows = n.rows.rows;
        if n.values != rows || n.indices != rows {
            let found = format!("{} values and {} indices", n.values, n.indices);
            return Err(format!("{rows} rows have {found}"));
        }
        if n.labels.rows > 0 && n.labels != n.rows {
            return Err("`labels` has other sizes than `rows`".into());
        }
        Ok(())
    }
}

/// The worker cycles of an [`ArgMax`] over `rows` rows of `len`.
///
/// The workers take whole rows, or share each row and then compare their winners, whichever ends
/// first.
pub fn cycles(target: &Target, dtype: DType, rows: usize, len: usize) -> u64 {
    let per_element = PER_ELEMENT * target.slowdown(dtype.sort_key());
    let scan = |elements: usize| PER_ROW + per_element * elements as u64;

    let by_rows = rows.div_ceil(target.workers) as u64 * scan(len);
    let by_elements = rows as u64 * (scan(len.div_ceil(target.workers)) + scan(target.workers));
    PROLOGUE + by_rows.min(by_elements)
}

/// Not generic, so that the kernels are compiled once, in this crate.
fn find_winners(level: Level, v: View<'_, ArgMax>) -> Result<(), Fault> {
    with_key!(v.dtype, find_winners_of(level, v))
}

fn find_winners_of<K: Key>(level: Level, v: View<'_, ArgMax>) -> Result<(), Fault> {
    let descending = Ranker::<K>::new(level, v.dtype, true);
    let values: &mut [K] = cast_slice_mut(v.values);
    let mut labels = v.labels.iter();

    for ((row, value), index) in v.rows.iter().zip(values).zip(v.indices) {
        let row: &[K] = cast_slice(row);
        let winner = descending.first(row);
        let at = winner.ok_or_else(|| Fault::new("a row is empty"))?;

        *value = row[at];
        *index = match labels.next() {
            Some(labels) => labels[at],
            None => v.first + at as u32,
        };
    }
    Ok(())
}
