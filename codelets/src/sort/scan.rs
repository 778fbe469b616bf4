//! Passes that only read a row of keys: for its best key, its range, or an order that it has
//! already. Each goes at about the speed of memory.

use std::num::NonZero;
use std::ops::RangeInclusive;

use fearless_simd::{Simd, dispatch};

use super::key::{Key, Ranker};
use super::vectors::{Lane, MAX_LANES};
use crate::stream::prefetch_after;

/// The keys that [`Ranker::contenders`] tests at once.
pub(super) const SCAN: usize = u64::BITS as usize;
/// The keys of a block in the search for the first. Only the block that holds it is read twice.
const SEARCH_BLOCK: usize = 4 * SCAN;
/// The fewest bytes of a block in a long row. A block ends by folding a vector to one key, which
/// takes longer than reading [`SEARCH_BLOCK`] narrow keys does.
const LONG_BLOCK_BYTES: usize = 1024;
/// In a row of this many keys, reading a long block twice weighs little.
const MIN_LEN_FOR_LONG_BLOCKS: usize = 8192;
/// The keys that are read for both ends of their range while they are in the nearest cache.
const RANGE_BLOCK: usize = 2048;
/// The most keys that are read in vain, once a row has turned out to have no trend.
const TREND_BLOCK: usize = 32;

/// An order that a row has already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trend {
    /// No rank is less than the one before it.
    Rising,
    /// No rank is greater than the one before it.
    Falling,
}

impl<K: Key> Ranker<K> {
    /// The position of the key that a stable sort would put first, unless there are none.
    pub(crate) fn first(self, keys: &[K]) -> Option<usize> {
        dispatch!(self.level, simd => self.find_first(simd, keys))
    }

    #[inline(always)]
    pub(super) fn find_first<S: Simd>(self, simd: S, keys: &[K]) -> Option<usize> {
        let block_len = match keys.len() >= MIN_LEN_FOR_LONG_BLOCKS {
            true => SEARCH_BLOCK.max(LONG_BLOCK_BYTES / size_of::<K>()),
            false => SEARCH_BLOCK,
        };
        let mut best = K::Rank::LAST;
        let mut best_start = 0;
        for (number, block) in keys.chunks(block_len).enumerate() {
            prefetch_after(bytemuck::cast_slice(block));
            let least = self.least(simd, block);
            if least < best {
                best = least;
                best_start = number * block_len;
            }
        }

        for start in (best_start..keys.len()).step_by(SCAN) {
            for i in set_bits(self.contenders(simd, keys, start, best)) {
                if self.rank(keys[start + i]) == best {
                    return Some(start + i);
                }
            }
        }
        None
    }

    /// The least and the greatest rank of one or more keys.
    pub(super) fn range(self, keys: &[K]) -> RangeInclusive<K::Rank> {
        dispatch!(self.level, simd => {
            let mut least = K::Rank::LAST;
            let mut greatest = !K::Rank::LAST;
            for block in keys.chunks(RANGE_BLOCK) {
                least = least.min(self.least(simd, block));
                greatest = greatest.max(self.greatest(simd, block));
            }
            least..=greatest
        })
    }

    /// The order that the keys have already, if any.
    pub(super) fn trend(self, keys: &[K]) -> Option<Trend> {
        let ends = keys.first().zip(keys.last());
        let falls = ends.is_some_and(|(&first, &last)| self.rank(last) < self.rank(first));
        let (trend, earlier, later) = match keys {
            [] => return Some(Trend::Rising),
            _ if falls => (Trend::Falling, &keys[1..], &keys[..keys.len() - 1]),
            _ => (Trend::Rising, &keys[..keys.len() - 1], &keys[1..]),
        };

        dispatch!(self.level, _ => {
            let (earlier_blocks, earlier_rest) = earlier.as_chunks::<TREND_BLOCK>();
            let (later_blocks, later_rest) = later.as_chunks::<TREND_BLOCK>();
            for (earlier, later) in earlier_blocks.iter().zip(later_blocks) {
                if !self.are_in_order(earlier, later) {
                    return None;
                }
            }
            self.are_in_order(earlier_rest, later_rest).then_some(trend)
        })
    }

    #[inline(always)]
    fn are_in_order(self, earlier: &[K], later: &[K]) -> bool {
        let mut faults = K::Rank::from(0);
        for (&earlier, &later) in earlier.iter().zip(later) {
            faults = faults + i32::from(self.rank(later) < self.rank(earlier)).into();
        }
        faults == 0.into()
    }

    /// A bit for each of the [`SCAN`] keys from `start` on, which is a multiple of that. The first
    /// has the lowest. It is set for all that rank no later than `bar`, and seldom for any other.
    #[inline(always)]
    pub(super) fn contenders<S: Simd>(
        self,
        simd: S,
        keys: &[K],
        start: usize,
        bar: K::Rank,
    ) -> u64 {
        let mut losers = 0;
        if let Some(whole) = keys[start..].first_chunk::<SCAN>() {
            for (i, vector) in whole.as_chunks().0.iter().enumerate() {
                losers |= self.losers(simd, vector, bar) << (i * MAX_LANES);
            }
            return !losers;
        }

        // Going back from the end, the last vector may reach into the keys before `start`.
        let mut end = keys.len();
        while let Some(vector) = keys[..end].last_chunk().filter(|_| end > start) {
            end -= MAX_LANES;
            let bits = self.losers(simd, vector, bar);
            losers |= bits << end.saturating_sub(start) >> start.saturating_sub(end);
        }

        // What is left is the start of the row.
        match keys.first_chunk() {
            _ if end <= start => {}
            Some(vector) => losers |= self.losers(simd, vector, bar),
            None => {
                for (i, &key) in keys.iter().enumerate() {
                    losers |= u64::from(self.rank(key) > bar) << i;
                }
            }
        }
        !losers & ((1 << (keys.len() - start)) - 1)
    }

    /// A bit for each of up to [`SCAN`] keys, the first lowest, which is set if it has this rank.
    pub(super) fn with_rank(self, keys: &[K], rank: K::Rank) -> u64 {
        dispatch!(self.level, _ => {
            let mut bits = 0;
            for (i, &key) in keys.iter().enumerate() {
                bits |= u64::from(self.rank(key) == rank) << i;
            }
            bits
        })
    }
}

/// The places of the bits that are set, lowest first.
#[inline(always)]
pub(crate) fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = NonZero::new(bits)?.trailing_zeros();
        bits &= bits - 1;
        Some(lowest as usize)
    })
}
