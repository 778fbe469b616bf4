//! Discards most of a row that cannot be among its first `k`, in one pass at the speed of memory.
//!
//! The row is cut into chunks. At least `k` keys rank no later than the `k`th of the chunks' best,
//! so nothing after that bar matters, and of long chunks only about `k` are read again. The work
//! and the number of survivors are bounded whatever the data.
//!
//! ```text
//! ranks   7 4 9 | 8 6 5 | 2 3 9 | 9 8 7      k = 2
//! bests     4       5       2       7        the second best, 4, is the bar
//! survive   4             2 3
//! ```

use fearless_simd::dispatch;

use super::key::{Key, Ranker, SCAN};
use super::vectors::Lane;
use super::words;

// The longest chunks of which a row has at least 2k are used: fewer chunks are sooner sorted.
const LONG_CHUNK: usize = SCAN;
const MEDIUM_CHUNK: usize = 8;
const SHORT_CHUNK: usize = 4;

/// How a row is filtered.
#[derive(Clone, Copy)]
pub(super) struct Filter {
    chunk: usize,
    k: usize,
    /// The whole chunks of the row.
    pub(super) chunks: usize,
}

impl Filter {
    /// The filter for the first `k` of `len` keys, unless too many would survive it.
    pub(super) fn new(len: usize, k: usize) -> Option<Self> {
        let chunk = [LONG_CHUNK, MEDIUM_CHUNK, SHORT_CHUNK]
            .into_iter()
            .find(|chunk| len / chunk / 2 >= k && k > 0)?;
        Some(Self {
            chunk,
            k,
            chunks: len / chunk,
        })
    }

    /// Fewer than `k` whole chunks and the remainder hold keys before the bar; the rest are ties
    /// with it.
    pub(super) fn max_survivors(self) -> usize {
        (self.k + 1) * self.chunk + self.k
    }

    /// Writes the words of the survivors and counts them. `ranks` has room for twice the chunks.
    pub(super) fn apply<K: Key>(
        self,
        ranker: Ranker<K>,
        keys: &[K],
        ranks: &mut [K::Rank],
        spare: &mut [K::Rank],
        survivors: &mut [i64],
    ) -> usize {
        let run = match self.chunk {
            LONG_CHUNK => apply::<K, LONG_CHUNK>,
            MEDIUM_CHUNK => apply::<K, MEDIUM_CHUNK>,
            _ => apply::<K, SHORT_CHUNK>,
        };
        run(ranker, keys, self.k, ranks, spare, survivors)
    }
}

fn apply<K: Key, const CHUNK: usize>(
    ranker: Ranker<K>,
    keys: &[K],
    k: usize,
    ranks: &mut [K::Rank],
    spare: &mut [K::Rank],
    survivors: &mut [i64],
) -> usize {
    let (chunks, _) = keys.as_chunks::<CHUNK>();
    let (bests, sorted) = ranks[..2 * chunks.len()].split_at_mut(chunks.len());
    dispatch!(ranker.level, _ => for (best, chunk) in bests.iter_mut().zip(chunks) {
        *best = chunk.iter().fold(K::Rank::LAST, |best, &key| best.min(ranker.rank(key)));
    });

    sorted.copy_from_slice(bests);
    words::sort(ranker.level, sorted, spare);
    let bar = sorted[k - 1];

    let mut count = 0;
    let mut ties = 0;
    for (number, block) in keys.chunks(SCAN).enumerate() {
        let wants_ties = ties < k;
        let passes = |rank| (rank < bar) | (wants_ties & (rank == bar));
        // Shorter chunks are scanned sooner than they are skipped. The remainder has no best of its
        // own.
        if CHUNK == SCAN && bests.get(number).is_some_and(|&best| !passes(best)) {
            continue;
        }

        for i in ranker.scan(block, passes) {
            let is_tie = ranker.rank(block[i]) == bar;
            if !is_tie || ties < k {
                survivors[count] = ranker.word(block[i], number * SCAN + i);
                count += 1;
                ties += usize::from(is_tie);
            }
        }
    }
    count
}
