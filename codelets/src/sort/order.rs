//! Stable orders, found by sorting words that hold a 32-bit digit of a rank above an index.
//!
//! No two words are equal, so any sort of them is stable. Further digits, which are the low half of
//! a wide rank and a position, are looked at only where the digits before them tie.
//!
//! ```text
//! bit 63            32 31             0
//!     [ rank's digit  |     index      ]
//! ```

use fearless_simd::{Level, dispatch};

use super::key::{Key, Ranker};
use super::words;

/// The index in a word.
#[inline(always)]
pub(super) fn index(word: i64) -> usize {
    word as u32 as usize
}

#[inline(always)]
fn digit_of(word: i64) -> i32 {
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

impl<K: Key> Ranker<K> {
    /// Whether a rank has a second digit.
    pub(super) const WIDE: bool = size_of::<K::Rank>() == 8;

    /// The word of a key's first digit.
    #[inline(always)]
    pub(super) fn word(self, key: K, index: usize) -> i64 {
        let rank: i64 = self.rank(key).into();
        word(if Self::WIDE { rank >> 32 } else { rank } as i32, index)
    }

    /// The second digit of a wide key.
    #[inline(always)]
    pub(super) fn low_digit(self, key: K) -> i32 {
        digit(self.rank(key).into() as u32)
    }

    /// Writes the word of each key, numbering them from `first`.
    pub(super) fn pack(self, keys: &[K], first: usize, words: &mut [i64]) {
        dispatch!(self.level, _ => for (i, (word, &key)) in words.iter_mut().zip(keys).enumerate() {
            *word = self.word(key, first + i);
        })
    }

    /// Writes a key of each word's rank, which must be narrow.
    pub(super) fn unpack(self, words: &[i64], keys: &mut [K]) {
        dispatch!(self.level, _ => for (key, &word) in keys.iter_mut().zip(words) {
            *key = self.key(digit_of(word).into());
        })
    }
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
    while let Some(start) = words
        .windows(2)
        .position(|pair| digit_of(pair[0]) == digit_of(pair[1]))
    {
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
