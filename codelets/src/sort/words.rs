//! Sorting of machine words: quicksort down to runs that fit the nearest cache, then a bitonic
//! network, or for a few words one that stays in the registers.
//!
//! Knows nothing of keys, direction or stability. The entry points take a [`Level`], so each kernel
//! is compiled once, here, whoever calls it.

use std::ops::{Add, BitXor, Not};

use bytemuck::Pod;
use fearless_simd::{Level, dispatch, prelude::*};
use poplar_sim::Fault;

use super::network::{self, VECTORS};
use super::tally::Tally;
use super::vectors::{Lane, MAX_LANES, load, store};
use super::{bitonic, partition, two_way};

/// The longest run that is not partitioned, and so the most spare words that a sort uses.
pub(super) const SPARE: usize = 4096;
const _: () = assert!(SPARE >= partition::MIN_LEN);
/// Up to this many words are sorted sooner than they can be padded into vectors.
const TINY: usize = 7;

/// An integer with vector kernels.
pub(crate) trait Word:
    Lane
    + Pod
    + Into<i64>
    + From<i32>
    + From<bool>
    + Add<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
{
    /// The word with these low bits.
    fn truncate(wide: i64) -> Self;

    /// A bit for each word, the first lowest, which is set if the word is greater than `bar`.
    fn above<S: Simd>(simd: S, words: &[Self; MAX_LANES], bar: Self) -> u64;

    /// The next greater word.
    fn successor(self) -> Option<Self>;

    /// The next lesser word.
    fn predecessor(self) -> Option<Self> {
        (!self).successor().map(Not::not)
    }

    /// The words in a vector.
    fn lanes(level: Level) -> usize;

    /// Sorts up to [`VECTORS`] vectors of words, in registers.
    fn sort_leaf(level: Level, words: &mut [Self]);

    /// Sorts more words than a leaf has, and at most [`bitonic::MAX_VECTORS`] vectors of them.
    /// `spare` has as many, rounded up to a power of two.
    fn sort_bitonic(level: Level, words: &mut [Self], spare: &mut [Self]);

    /// Merges two sorted runs into `out`, which is as long as both.
    fn merge(level: Level, a: &[Self], b: &[Self], out: &mut [Self]);

    /// Moves the words below `pivot` to the front, and counts them.
    fn partition(level: Level, words: &mut [Self], pivot: Self) -> usize;
}

macro_rules! word {
    ($word:ty, $vector:ident) => {
        const _: () = {
            /// Names the native vector, which only a generic function can.
            #[inline(always)]
            fn native<S: Simd>(simd: S) -> S::$vector {
                S::$vector::splat(simd, 0)
            }

            impl Word for $word {
                #[inline(always)]
                fn truncate(wide: i64) -> Self {
                    wide as Self
                }

                #[inline(always)]
                fn above<S: Simd>(simd: S, words: &[Self; MAX_LANES], bar: Self) -> u64 {
                    let lanes = S::$vector::LEN;
                    let mut bits = 0;
                    for i in 0..MAX_LANES / lanes {
                        let vector = S::$vector::from_slice(simd, &words[i * lanes..][..lanes]);
                        bits |= vector.simd_gt(bar).to_bitmask() << (i * lanes);
                    }
                    bits
                }

                fn successor(self) -> Option<Self> {
                    self.checked_add(1)
                }

                fn lanes(level: Level) -> usize {
                    dispatch!(level, simd => native(simd).as_slice().len())
                }

                fn sort_leaf(level: Level, words: &mut [Self]) {
                    dispatch!(level, simd => sort_leaf(native(simd), words))
                }

                fn sort_bitonic(level: Level, words: &mut [Self], spare: &mut [Self]) {
                    dispatch!(level, simd => bitonic::sort(native(simd), words, spare))
                }

                fn merge(level: Level, a: &[Self], b: &[Self], out: &mut [Self]) {
                    dispatch!(level, simd => two_way::merge(native(simd), a, b, out))
                }

                fn partition(level: Level, words: &mut [Self], pivot: Self) -> usize {
                    dispatch!(level, simd => partition::partition(native(simd) + pivot, words))
                }
            }
        };
    };
}
word!(i32, i32s);
word!(i64, i64s);

/// Asked now and then whether to go on. Its failure ends a long sort.
pub(super) type Poll<'a> = &'a dyn Fn() -> Result<(), Fault>;

/// Sorts `words` in place. `spare` has as many words, or at least [`SPARE`].
pub(crate) fn sort<W: Word>(level: Level, words: &mut [W], spare: &mut [W]) {
    // Only the poll can fail.
    _ = sort_first(level, words, spare, words.len(), &|| Ok(()));
}

/// As [`sort`], but leaves all except the first `keep` in any order, and can give up.
#[inline]
pub(super) fn sort_first<W: Word>(
    level: Level,
    words: &mut [W],
    spare: &mut [W],
    keep: usize,
    poll: Poll<'_>,
) -> Result<(), Fault> {
    if words.len() <= TINY {
        insertion_network(words);
        return Ok(());
    }
    quicksort(level, words, spare, keep, 2 * words.len().ilog2(), poll)
}

/// An insertion sort with no branch on the data.
fn insertion_network<W: Word>(words: &mut [W]) {
    for end in 1..words.len() {
        let mut sinking = words[end];
        for i in (0..end).rev() {
            words[i + 1] = sinking.max(words[i]);
            sinking = sinking.min(words[i]);
        }
        words[0] = sinking;
    }
}

/// Partitions at most `levels_left` deep.
pub(super) fn quicksort<W: Word>(
    level: Level,
    mut words: &mut [W],
    spare: &mut [W],
    mut keep: usize,
    mut levels_left: u32,
    poll: Poll<'_>,
) -> Result<(), Fault> {
    while keep > 0 {
        if let Some(tally) = Tally::of(level, words) {
            tally.write(|word| word, words);
            break;
        }

        let is_mostly_unwanted = words.len() >= partition::MIN_LEN && keep <= words.len() / 2;
        if words.len() <= SPARE && !is_mostly_unwanted {
            sort_in_cache(level, words, spare);
            break;
        }

        poll()?;
        if levels_left == 0 {
            // The pivots keep failing, and this bounds the time.
            words.sort_unstable();
            break;
        }
        levels_left -= 1;

        let (pivot, is_frequent) = choose_pivot(level, words, keep);
        let below = W::partition(level, words, pivot);
        let (low, high) = words.split_at_mut(below);
        quicksort(level, low, spare, keep.min(below), levels_left, poll)?;

        // The pivot's copies are finished once they are together.
        let gathers_copies = is_frequent && keep > below && high.len() >= partition::MIN_LEN;
        let equal = match pivot.successor() {
            None => high.len(),
            Some(next) if gathers_copies => W::partition(level, high, next),
            Some(_) => 0,
        };
        words = &mut high[equal..];
        keep = keep.saturating_sub(below + equal);
    }
    Ok(())
}

/// A word from an even sample, and whether the sample repeats it. It is the median, unless a lesser
/// word is likely to have the first `keep` below it.
fn choose_pivot<W: Word>(level: Level, words: &[W], keep: usize) -> (W, bool) {
    const SAMPLE: usize = 32;
    /// The places in the sample by which the pivot passes the likely end of the wanted words.
    const MARGIN: usize = 3;

    // An odd stride does not keep step with data whose period is a power of two.
    let stride = (words.len() / SAMPLE - 1) | 1;
    let mut sample: [W; SAMPLE] = std::array::from_fn(|i| words[i * stride + stride / 2]);
    W::sort_leaf(level, &mut sample);

    let place = (keep / stride + MARGIN).min(SAMPLE / 2);
    let pivot = sample[place];
    let is_frequent = sample[place - 1] == pivot || sample[place + 1] == pivot;
    (pivot, is_frequent)
}

/// The network takes a power of two of words. Those that come near one are padded, if `spare` has
/// the room, and others are sorted in two parts and merged.
fn sort_in_cache<W: Word>(level: Level, words: &mut [W], spare: &mut [W]) {
    /// A merge takes as long as sorting a fifth of the padded length would.
    const MERGE_SHARE: usize = 5;
    /// The further calls that it needs take as long as sorting this many words.
    const MERGE_WORDS: usize = 64;

    let len = words.len();
    let lanes = W::lanes(level);
    if len <= VECTORS * lanes {
        return W::sort_leaf(level, words);
    }

    let padded = len.next_power_of_two();
    let room = spare.len().min(bitonic::MAX_VECTORS * lanes);
    if padded <= room && padded - len <= padded / MERGE_SHARE + MERGE_WORDS {
        return W::sort_bitonic(level, words, &mut spare[..padded]);
    }

    let (front, back) = words.split_at_mut(padded / 2);
    sort_in_cache(level, front, spare);
    sort_in_cache(level, back, spare);
    W::merge(level, front, back, &mut spare[..len]);
    words.copy_from_slice(&spare[..len]);
}

/// `native` only names the type of the vectors.
#[inline(always)]
fn sort_leaf<S: Simd, V: SimdBase<S, Element: Word>>(native: V, words: &mut [V::Element]) {
    macro_rules! sort {
        ($network:ident, $vectors:expr) => {{
            let mut vectors: [V; $vectors] = load(native.token(), words);
            network::$network(&mut vectors);
            store(vectors, words);
        }};
    }

    match words.len().div_ceil(V::LEN) {
        0..=1 => sort!(sort_few, 1),
        2 => sort!(sort_few, 2),
        3..=4 => sort!(sort_few, 4),
        5..=8 => sort!(sort_few, 8),
        _ => sort!(sort, VECTORS),
    }
}
