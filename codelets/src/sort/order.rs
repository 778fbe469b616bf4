//! Stable orders, found by sorting words that hold a 32-bit digit of a rank above an index.
//!
//! No two words are equal, so any sort of them is stable. Further digits, which are the rest of a
//! wide rank and a position, are looked at only where the digits before them tie.
//!
//! ```text
//! bit 63            32 31             0
//!     [ rank's digit  |     index      ]
//! ```

use std::ops::RangeInclusive;

use fearless_simd::{Level, dispatch};
use poplar_sim::Fault;

use super::key::{Key, Ranker};
use super::radix;
use super::words::{self, Poll, Word};

/// The neighbours that are searched for a tie at once.
const TIE_BLOCK: usize = 32;

/// The index in a word.
#[inline(always)]
pub(super) fn index(word: i64) -> usize {
    word as u32 as usize
}

#[inline(always)]
pub(super) fn digit_of(word: i64) -> i32 {
    (word >> 32) as i32
}

/// The word of a digit and an index.
#[inline(always)]
pub(super) fn word(digit: i32, index: usize) -> i64 {
    i64::from(digit) << 32 | index as i64
}

/// A digit that is ordered as `bits` is.
#[inline(always)]
pub(super) fn digit(bits: u32) -> i32 {
    bits as i32 ^ i32::MIN
}

/// Cuts ranks of a known range into digits. They count from the least rank, so most wide integers
/// need only one.
#[derive(Clone, Copy)]
pub(super) struct Digits<K: Key> {
    pub(super) ranker: Ranker<K>,
    least: i64,
    /// Those of the greatest rank, so counted.
    bits: u32,
}

impl<K: Key> Digits<K> {
    pub(super) fn spanning(ranker: Ranker<K>, range: RangeInclusive<K::Rank>) -> Self {
        let least: i64 = (*range.start()).into();
        let greatest: i64 = (*range.end()).into();
        Self {
            ranker,
            least,
            bits: u64::BITS - greatest.abs_diff(least).leading_zeros(),
        }
    }

    /// Whether the first digit is the whole rank.
    #[inline(always)]
    pub(super) fn are_exact(self) -> bool {
        !Ranker::<K>::WIDE || self.bits <= u32::BITS
    }

    #[inline(always)]
    fn offset(self, key: K) -> u64 {
        self.ranker.rank(key).into().wrapping_sub(self.least) as u64
    }

    /// The highest 32 bits in which the ranks differ.
    #[inline(always)]
    pub(super) fn first(self, key: K) -> i32 {
        let shift = match self.are_exact() {
            true => 0,
            false => self.bits - u32::BITS,
        };
        digit((self.offset(key) >> shift) as u32)
    }

    /// The lowest 32 bits, which order the keys whose first digits tie.
    #[inline(always)]
    pub(super) fn second(self, key: K) -> i32 {
        digit(self.offset(key) as u32)
    }

    /// A key that has this first digit, if the digits [are exact](Self::are_exact).
    #[inline(always)]
    pub(super) fn key(self, first: i32) -> K {
        let offset = (first ^ i32::MIN) as u32;
        let rank = self.least.wrapping_add(offset.into());
        self.ranker.key(Word::truncate(rank))
    }

    /// Writes the first digit of each key.
    pub(super) fn encode(self, keys: &[K], digits: &mut [i32]) {
        dispatch!(self.ranker.level, _ => for (digit, &key) in digits.iter_mut().zip(keys) {
            *digit = self.first(key);
        })
    }

    /// Writes a [key](Self::key) of each digit.
    pub(super) fn decode(self, digits: &[i32], keys: &mut [K]) {
        dispatch!(self.ranker.level, _ => for (key, &digit) in keys.iter_mut().zip(digits) {
            *key = self.key(digit);
        })
    }

    /// Writes the word of each key, numbering them from `first`.
    pub(super) fn pack(self, keys: &[K], first: usize, words: &mut [i64]) {
        dispatch!(self.ranker.level, _ => {
            for (i, (slot, &key)) in words.iter_mut().zip(keys).enumerate() {
                *slot = word(self.first(key), first + i);
            }
        })
    }

    /// Writes a [key](Self::key) of each word.
    pub(super) fn unpack(self, words: &[i64], keys: &mut [K]) {
        dispatch!(self.ranker.level, _ => for (key, &word) in keys.iter_mut().zip(words) {
            *key = self.key(digit_of(word));
        })
    }

    /// The first `keep` of some words of `keys`, in the order of a stable sort. Words with the same
    /// digit come in the order of their indices.
    pub(super) fn sort<'a>(
        self,
        keys: &[K],
        mut words: &'a mut [i64],
        mut spare: &'a mut [i64],
        keep: usize,
        poll: Poll<'_>,
    ) -> Result<&'a [i64], Fault> {
        let level = self.ranker.level;
        let len = words.len();
        let bits = self.bits.min(u32::BITS);
        if words.is_sorted() {
            // As the survivors of a sorted row are, and a falling row once it is reversed.
        } else if radix::pays(len, bits) && spare.len() >= len && keep >= len / 2 {
            spare = &mut spare[..len];
            radix::sort(level, &mut words, &mut spare, bits, poll)?;
        } else {
            words::sort_first(level, words, spare, keep, poll)?;
        }

        if !self.are_exact() {
            let contenders = with_ties_at_the_cut(words, keep);
            break_ties(level, contenders, spare, &[&|i| self.second(keys[i])]);
        }
        Ok(&words[..keep])
    }
}

/// The first `keep` words, which are sorted, and then any others that tie with the last of them.
fn with_ties_at_the_cut(words: &mut [i64], keep: usize) -> &mut [i64] {
    let last = digit_of(words[keep - 1]);
    let mut end = keep;
    for i in keep..words.len() {
        if digit_of(words[i]) == last {
            words.swap(end, i);
            end += 1;
        }
    }
    &mut words[..end]
}

/// Sorts each run of equal digits in the sorted `words` by the `digits` of their indices, in turn.
pub(super) fn break_ties(
    level: Level,
    mut words: &mut [i64],
    spare: &mut [i64],
    digits: &[&dyn Fn(usize) -> i32],
) {
    let Some((digit, later)) = digits.split_first() else {
        return;
    };
    while let Some(start) = first_tie(level, words) {
        let shared = digit_of(words[start]);
        let len = words[start..]
            .iter()
            .take_while(|&&word| digit_of(word) == shared)
            .count();
        let run;
        (run, words) = words[start..].split_at_mut(len);

        for tied in &mut *run {
            *tied = word(digit(index(*tied)), index(*tied));
        }
        if !run.is_sorted() {
            words::sort(level, run, spare);
        }
        break_ties(level, run, spare, later);

        // The caller may read the first digit again.
        for tied in run {
            *tied = word(shared, index(*tied));
        }
    }
}

/// The first word whose digit is also that of the next.
fn first_tie(level: Level, words: &[i64]) -> Option<usize> {
    let is_tie = |(&word, &next): (&i64, &i64)| digit_of(word) == digit_of(next);
    let next_words = words.get(1..)?;

    let start = dispatch!(level, _ => {
        let blocks = words.as_chunks::<TIE_BLOCK>().0;
        let mut start = 0;
        for (block, next) in blocks.iter().zip(next_words.as_chunks::<TIE_BLOCK>().0) {
            let mut ties = 0u64;
            for pair in block.iter().zip(next) {
                ties |= u64::from(is_tie(pair));
            }
            if ties != 0 {
                break;
            }
            start += TIE_BLOCK;
        }
        start
    });

    let mut pairs = words[start..].iter().zip(&next_words[start..]);
    Some(start + pairs.position(is_tie)?)
}
