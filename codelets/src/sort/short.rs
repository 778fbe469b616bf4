//! The codelet for many short rows, which are sorted [side by side](super::lanes).
//!
//! Taken one at a time, a row of ten keys costs as much to set about as a row of a hundred costs to
//! sort. Here each pass runs over a batch of rows instead.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::Level;
use poplar_sim::prelude::*;

use super::codelets::sort_row;
use super::format::RecordFormat;
use super::key::{Key, Ranker, with_key};
use super::lanes::{self, Comparator, LANES};
use super::order::Digits;
use super::records::{Records, RecordsMut};
use super::words::Word;
use crate::stream::Upcoming;

/// A network over longer rows makes too many comparisons.
const MAX_LEN: usize = 128;
/// The best key of a longer row is found sooner by a scan. [`lanes::argmin`] is compiled for each
/// length up to this.
const MAX_LEN_FOR_ONE: usize = 24;
/// Only `float64` keys need whole words of 64 bits, which take three times as long to order. So a
/// filter finds up to this many of them sooner, in a row that is longer than the next.
const FEW_DOUBLES: usize = 8;
const MAX_LEN_FOR_FEW_DOUBLES: usize = 64;
/// A shorter row passes through the network sooner than it is seen to be in order.
const MIN_LEN_FOR_TREND: usize = 24;
/// If this many rows of a batch are in order already, the rest are expected to be.
const TREND_SAMPLE: usize = 8;
/// The keys of a batch, which stays in the nearest cache.
const BATCH_KEYS: usize = 1024;

/// The shape of the work of a [`SortShortRows`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShortRows {
    len: u8,
    keep: u8,
}

impl ShortRows {
    /// The shape for keeping `keep` of the `len` keys of each row, if a target is better served by
    /// a [`SortShortRows`] of so many `rows` than by a [`SortRows`](super::SortRows).
    pub fn new(target: &Target, key: DType, rows: usize, len: usize, keep: usize) -> Option<Self> {
        // An IPU's vector holds one word, so it has no lanes to fill.
        let has_lanes = target.vector_width(DType::U64) > 1;
        let longest = match key {
            _ if keep == 1 => MAX_LEN_FOR_ONE,
            DType::F64 if keep <= FEW_DOUBLES => MAX_LEN_FOR_FEW_DOUBLES,
            _ => MAX_LEN,
        };
        let suits = has_lanes && rows >= LANES / 2 && len <= longest && (1..=len).contains(&keep);
        suits.then_some(Self {
            len: len as u8,
            keep: keep as u8,
        })
    }

    /// The comparators that sort such a row.
    pub fn network(self) -> Arc<[Comparator]> {
        lanes::network(self.len, self.keep.into()).into()
    }

    /// The scratch words: a batch's ranks and its order, and two groups of columns.
    pub fn scratch(self) -> usize {
        let len = usize::from(self.len);
        self.batch_rows() * (len + usize::from(self.keep)) + 2 * LANES * len
    }

    fn batch_rows(self) -> usize {
        (BATCH_KEYS / usize::from(self.len)).next_multiple_of(LANES)
    }
}

codelet! {
    /// As [`SortRows`](super::SortRows), for whole rows that are short and lie end to end.
    pub struct SortShortRows {
        /// The rows.
        keys: Input<Dyn>,
        /// A value for each key.
        values: Input<Dyn>,
        /// The kept keys, row after row.
        out_keys: Output<Dyn>,
        /// Their values.
        out_values: Output<Dyn>,
        /// Their positions.
        out_positions: Output<u32>,
        /// The length of a row, and how much of it is kept.
        shape: Param<ShortRows>,
        /// As [`ShortRows::network`] says.
        network: Table<Comparator>,
        /// The columns and the direction.
        format: Param<RecordFormat>,
        /// As [`ShortRows::scratch`] says.
        scratch: Scratch<i64>,
    }
}

impl Codelet for SortShortRows {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        sort_short_rows(simd.level(), cx, v)
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let len = usize::from(n.shape.len);
        n.format
            .sort_cycles(target, n.keys / len, len, n.shape.keep.into())
    }
}

/// Not generic, so that the kernels are compiled once, in this crate.
fn sort_short_rows(level: Level, cx: &Context, v: View<'_, SortShortRows>) -> Result<(), Fault> {
    with_key!(v.format.key, sort_short_rows_of(level, cx, v))
}

fn sort_short_rows_of<K: Key>(
    level: Level,
    cx: &Context,
    v: View<'_, SortShortRows>,
) -> Result<(), Fault> {
    let ranker = Ranker::<K>::new(level, v.format.key, v.format.descending);
    let all = v.format.records(cast_slice(v.keys), v.values, &[]);
    let mut out = (v.format).records_mut(cast_slice_mut(v.out_keys), v.out_values, v.out_positions);
    let len = usize::from(v.shape.len);
    let keep = usize::from(v.shape.keep);
    let rows = all.keys.len() / len;
    if rows * keep != out.keys.len() {
        let reason = format!("{rows} rows cannot fill {} keys", out.keys.len());
        return Err(Fault::new(reason));
    }

    let poll = || cx.check_cancelled();
    for first in (0..rows).step_by(v.shape.batch_rows()) {
        poll()?;
        let end = rows.min(first + v.shape.batch_rows());
        let next_end = rows.min(end + v.shape.batch_rows());
        let mut out = out.slice(first * keep..end * keep);
        let batch = Batch {
            ranker,
            network: v.network,
            len,
            keep,
            records: all.slice(first * len..end * len),
            upcoming: Upcoming::new(&all.keys[end * len..next_end * len]),
        };
        if !batch.seems_in_order() {
            batch.sort(out, v.scratch);
            continue;
        }

        for start in (0..out.keys.len()).step_by(len) {
            let row = batch.records.slice(start..start + len);
            let out = out.slice(start..start + len);
            sort_row(ranker, v.format, row, 0, out, v.scratch, &poll)?;
        }
    }
    Ok(())
}

/// Some rows, and how to sort them.
struct Batch<'a, K: Key> {
    ranker: Ranker<K>,
    network: &'a [Comparator],
    len: usize,
    keep: usize,
    records: Records<'a, K>,
    /// The next batch's keys, which are fetched while the network leaves the memory idle.
    upcoming: Upcoming<'a>,
}

impl<K: Key> Batch<'_, K> {
    /// Whether whole rows are wanted, and are likely to need only copying or reversing.
    fn seems_in_order(&self) -> bool {
        let mut sample = self.records.keys.chunks_exact(self.len).take(TREND_SAMPLE);
        self.keep == self.len
            && self.len >= MIN_LEN_FOR_TREND
            && sample.all(|row| self.ranker.trend(row).is_some())
    }

    fn sort(&self, out: RecordsMut<K>, scratch: &mut [i64]) {
        let ranker = self.ranker;
        let keys = self.records.keys;

        // Most 64-bit integers lie close together, and then a vector can hold twice as many.
        if Ranker::<K>::WIDE && K::INTEGER.is_some() && self.keep > 1 {
            let digits = Digits::spanning(ranker, ranker.range(keys));
            if digits.are_exact() {
                let encode = |words: &mut _| {
                    digits.encode(keys, words);
                    false
                };
                let decode = |words: &_, keys: &mut _| digits.decode(words, keys);
                return self.sort_as(encode, decode, out, scratch);
            }
        }

        let encode = |words: &mut _| ranker.encode(keys, words);
        let decode = |words: &_, keys: &mut _| ranker.decode(words, keys);
        self.sort_as(encode, decode, out, scratch);
    }

    /// `encode` writes the words of the keys, and says whether `decode` would give other bits.
    fn sort_as<W: Word>(
        &self,
        encode: impl FnOnce(&mut [W]) -> bool,
        decode: impl FnOnce(&[W], &mut [K]),
        mut out: RecordsMut<K>,
        scratch: &mut [i64],
    ) {
        let Self {
            network, len, keep, ..
        } = *self;
        let level = self.ranker.level;

        // The last group is filled up with whatever the scratch holds, which reaches no output.
        let rows = (self.records.keys.len() / len).next_multiple_of(LANES);
        let (order, scratch) = scratch.split_at_mut(rows * keep);
        let (words, spare) = cast_slice_mut(scratch).split_at_mut(rows * len);
        let has_lost_bits = encode(words);

        let is_bare = out.value_size == 0 && out.positions.is_empty();
        if is_bare && keep == len && !has_lost_bits {
            lanes::sort(level, network, len, words, spare, self.upcoming);
            return decode(words, out.keys);
        }

        match keep {
            1 => lanes::argmin(level, len, words, order),
            _ => lanes::argsort(
                level,
                network,
                [len, keep],
                words,
                order,
                spare,
                self.upcoming,
            ),
        }
        let order = &mut order[..out.keys.len()];
        lanes::split_origins(level, order, out.positions);
        out.gather(order, None, &[self.records], &mut []);
    }
}
