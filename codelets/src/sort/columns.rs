//! The best key of each column, found where the keys lie.
//!
//! A top-1 down an axis that is not the fastest in memory would spend most of its time on the
//! transposition that the other codelets need. This one keeps the best ranks so far as a row, and
//! holds each further row against it, a vector at a time.

use std::hint::{black_box, select_unpredictable};

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch};
use poplar_sim::prelude::*;

use super::format::RecordFormat;
use super::key::{Key, Ranker, with_key};

/// The columns whose best ranks stay in the nearest cache while all the rows pass.
const BAND: usize = 1024;

codelet! {
    /// Finds the key that a stable sort would put first, in each column of some matrices.
    pub struct BestOfColumns {
        /// The rows of each matrix in turn, all equally wide.
        keys: InputList<Dyn>,
        /// The best key of each column, matrix after matrix.
        out_keys: Output<Dyn>,
        /// Its row.
        out_positions: Output<u32>,
        /// The rows of a matrix.
        len: Param<u32>,
        /// The type of the keys, and the direction.
        format: Param<RecordFormat>,
    }
}

impl Codelet for BestOfColumns {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        best_of_columns(simd.level(), cx, v)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        n.format.sort_cycles(target, n.out_keys, n.len as usize, 1)
    }
}

/// Not generic, so that the kernels are compiled once, in this crate.
fn best_of_columns(level: Level, cx: &Context, v: View<'_, BestOfColumns>) -> Result<(), Fault> {
    with_key!(v.format.key, best_of_columns_of(level, cx, v))
}

fn best_of_columns_of<K: Key>(
    level: Level,
    cx: &Context,
    v: View<'_, BestOfColumns>,
) -> Result<(), Fault> {
    let ranker = Ranker::<K>::new(level, v.format.key, v.format.descending);
    let out_keys: &mut [K] = cast_slice_mut(v.out_keys);
    let len = v.len as usize;
    let matrices = v.keys.len().checked_div(len).unwrap_or(0);
    let width = v.keys.iter().next().map_or(0, <[u8]>::len) / size_of::<K>();
    if matrices * width != out_keys.len() {
        let reason = format!(
            "{matrices} × {width} columns cannot fill {} keys",
            out_keys.len()
        );
        return Err(Fault::new(reason));
    }

    let mut ranks = [K::Rank::from(0); BAND];
    for matrix in 0..matrices {
        for start in (0..width).step_by(BAND) {
            cx.check_cancelled()?;
            let band = start..width.min(start + BAND);
            let out = matrix * width + band.start..matrix * width + band.end;
            let bests = &mut out_keys[out.clone()];
            let positions = &mut v.out_positions[out];

            let ranks = &mut ranks[..band.len()];
            let keys_of = |row| &cast_slice::<u8, K>(row)[band.clone()];
            let first = matrix * len;

            ranker.encode(keys_of(v.keys.row(first)), ranks);
            positions.fill(0);
            let later_rows = v.keys.range(first + 1..first + len);
            dispatch!(level, _ => for (row, position) in later_rows.zip(1..) {
                challenge(ranker, keys_of(row), position, ranks, positions);
            });

            // A rank does not say which zero or which NaN it stood for, so those are fetched again.
            ranker.decode(ranks, bests);
            for shared in ranker.shared_ranks().filter(|rank| ranks.contains(rank)) {
                for column in (0..ranks.len()).filter(|&column| ranks[column] == shared) {
                    bests[column] = keys_of(v.keys.row(first + positions[column] as usize))[column];
                }
            }
        }
    }
    Ok(())
}

/// Holds a row against the best ranks of the rows before it.
#[inline(always)]
fn challenge<K: Key>(
    ranker: Ranker<K>,
    keys: &[K],
    position: u32,
    ranks: &mut [K::Rank],
    positions: &mut [u32],
) {
    // If the compiler sees that a loser leaves the position alone, it makes a masked store, which
    // takes five times as long on AMD's processors.
    let if_it_loses = black_box(0);
    for ((&key, best), best_position) in keys.iter().zip(ranks).zip(positions) {
        let offered = select_unpredictable(ranker.rank(key) < *best, position, if_it_loses);
        *best_position = offered.max(*best_position);
        *best = ranker.rank(key).min(*best);
    }
}
