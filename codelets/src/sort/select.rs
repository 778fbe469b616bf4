//! Discards most of a row that cannot be among its first `k`, in a pass or two at the speed of
//! memory.
//!
//! The row is divided into parts. At least `k` keys rank no later than the `k`th of the parts'
//! best, so nothing after that bar matters. The number of survivors is bounded whatever the data.
//!
//! ```text
//! ranks   7 4 9 | 8 6 5 | 2 3 9 | 9 8 7      k = 2
//! bests     4       5       2       7        the second best, 4, is the bar
//! survive   4             2 3
//! ```
//!
//! Where `k` is a tiny share of the row, the parts are chunks as drawn, and only about `k` of them
//! are read again. Otherwise the keys are dealt to the parts in turn, like cards. That needs far
//! fewer parts, and a row that is already in order gives a bar as good as any other row's.

use fearless_simd::{Simd, dispatch};
use poplar_sim::Fault;

use super::key::{Key, Ranker};
use super::order::{Digits, word};
use super::scan::{SCAN, set_bits};
use super::vectors::{Lane, MAX_LANES};
use super::words::{self, Poll, Word};
use crate::stream::prefetch_after;

/// Chunks are used if there are this many for each key that is kept. In a sorted row, all the keys
/// of `k` chunks survive.
const CHUNKS_PER_KEPT: usize = 8;
/// With this many hands for each key that is kept, about 1.4 `k` of a shuffled row survive.
const HANDS_PER_KEPT: usize = 2;
/// With fewer keys in a hand, filtering saves no time.
const MIN_HAND: usize = 2;

/// How a row is filtered.
#[derive(Clone, Copy)]
pub(super) struct Filter {
    k: usize,
    /// Whether the parts are chunks of [`SCAN`] keys, or else hands that are dealt.
    is_chunked: bool,
    parts: usize,
    longest_part: usize,
}

/// The words of the keys that pass a filter, in the order of the row.
pub(super) struct Survivors<'a, K: Key> {
    pub(super) words: &'a mut [i64],
    pub(super) digits: Digits<K>,
}

impl Filter {
    /// The filter for the first `k` of `len` keys, unless too many would survive it.
    pub(super) fn new(len: usize, k: usize) -> Option<Self> {
        let is_chunked = len / SCAN / CHUNKS_PER_KEPT >= k;
        let hands = (HANDS_PER_KEPT * k).next_multiple_of(MAX_LANES);
        if k == 0 || len < MIN_HAND * hands {
            return None;
        }

        let (parts, longest_part) = match is_chunked {
            true => (len.div_ceil(SCAN), SCAN),
            false => (hands, len.div_ceil(hands)),
        };
        Some(Self {
            k,
            is_chunked,
            parts,
            longest_part,
        })
    }

    /// Fewer than `k` parts hold keys before the bar. The other survivors are ties with it.
    pub(super) fn max_survivors(self) -> usize {
        (self.k - 1) * self.longest_part + self.k
    }

    /// The spare words that [`Self::apply`] needs: the parts' best ranks twice, and room to sort.
    pub(super) fn spare(self) -> usize {
        2 * self.parts + self.parts.min(words::SPARE)
    }

    /// `words` has room for the [most survivors](Self::max_survivors).
    pub(super) fn apply<'a, K: Key>(
        self,
        ranker: Ranker<K>,
        keys: &[K],
        words: &'a mut [i64],
        spare: &mut [K::Rank],
        poll: Poll<'_>,
    ) -> Result<Survivors<'a, K>, Fault> {
        let (bests, spare) = spare.split_at_mut(self.parts);
        let (sorted, spare) = spare.split_at_mut(self.parts);
        match self.is_chunked {
            true => dispatch!(ranker.level, simd => best_of_chunks(simd, ranker, keys, bests)),
            false => dispatch!(ranker.level, _ => best_of_hands(ranker, keys, bests)),
        }

        sorted.copy_from_slice(bests);
        words::sort_first(ranker.level, sorted, spare, self.k, poll)?;
        let bar = sorted[self.k - 1];

        let digits = Digits::spanning(ranker, sorted[0]..=bar);
        let bests = self.is_chunked.then_some(&*bests);
        let count =
            dispatch!(ranker.level, simd => sift(simd, digits, keys, bests, bar, self.k, words));
        Ok(Survivors {
            words: &mut words[..count],
            digits,
        })
    }
}

#[inline(always)]
fn best_of_chunks<S: Simd, K: Key>(simd: S, ranker: Ranker<K>, keys: &[K], bests: &mut [K::Rank]) {
    let (chunks, rest) = keys.as_chunks::<SCAN>();
    for (best, chunk) in bests.iter_mut().zip(chunks) {
        prefetch_after(bytemuck::cast_slice(chunk));
        *best = ranker.least(simd, chunk);
    }
    if let Some(best) = rest.iter().map(|&key| ranker.rank(key)).min() {
        bests[chunks.len()] = best;
    }
}

#[inline(always)]
fn best_of_hands<K: Key>(ranker: Ranker<K>, keys: &[K], bests: &mut [K::Rank]) {
    bests.fill(K::Rank::LAST);
    let (vectors, _) = bests.as_chunks_mut::<MAX_LANES>();
    let (whole, rest) = keys.as_chunks::<MAX_LANES>();

    let mut next = 0;
    for cards in whole {
        // The compiler makes vectors of a copy, since no store to it can change the keys.
        let mut vector = vectors[next];
        for i in 0..MAX_LANES {
            vector[i] = vector[i].min(ranker.rank(cards[i]));
        }
        vectors[next] = vector;
        next = if next + 1 < vectors.len() {
            next + 1
        } else {
            0
        };
    }
    for (best, &key) in vectors[next].iter_mut().zip(rest) {
        *best = ranker.rank(key).min(*best);
    }
}

/// Writes the words of the keys before `bar` and of the first few that tie with it, and counts
/// them. With the best rank of each chunk, it reads only the chunks that have something to give.
#[inline(always)]
fn sift<S: Simd, K: Key>(
    simd: S,
    digits: Digits<K>,
    keys: &[K],
    bests: Option<&[K::Rank]>,
    mut bar: K::Rank,
    mut ties_wanted: usize,
    words: &mut [i64],
) -> usize {
    let ranker = digits.ranker;
    let chunks = keys.len().div_ceil(SCAN);

    let mut count = 0;
    for first in (0..chunks).step_by(SCAN) {
        let group = first..chunks.min(first + SCAN);
        let mut wanted = u64::MAX >> (SCAN - group.len());
        if let Some(bests) = bests {
            for (i, &best) in bests[group].iter().enumerate() {
                wanted ^= u64::from(best > bar) << i;
            }
        }

        for start in set_bits(wanted).map(|chunk| (first + chunk) * SCAN) {
            for i in set_bits(ranker.contenders(simd, keys, start, bar)) {
                let key = keys[start + i];
                if ranker.rank(key) > bar {
                    continue;
                }
                words[count] = word(digits.first(key), start + i);
                count += 1;

                ties_wanted -= usize::from(ranker.rank(key) == bar);
                if ties_wanted == 0 {
                    // There are enough, so only better keys matter now.
                    let Some(next) = bar.predecessor() else {
                        return count;
                    };
                    bar = next;
                    ties_wanted = usize::MAX;
                }
            }
        }
    }
    count
}
