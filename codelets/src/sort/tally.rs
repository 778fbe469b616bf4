//! Sorts words that have few values, by counting each value and writing it out so many times.
//!
//! A block is compared with each value that is known so far. If the counts do not add up to the
//! block, it holds a new one.

use std::ops::Add;

use fearless_simd::{Level, dispatch};

/// Counting more values than this takes longer than a partition does.
const MAX_VALUES: usize = 32;
/// Finding a value costs about as much as sorting this many words.
const WORDS_PER_VALUE: usize = 128;
/// Fewer words are sorted in registers, however many values they have.
const MIN_WORDS: usize = 4 * WORDS_PER_VALUE;
/// The words in which the first must recur often, for a tally to be tried.
const PROBE: usize = 256;
/// The words that are read once for each value, which stay in the nearest cache meanwhile.
const BLOCK: usize = 1024;

/// An integer that can count its own copies in a block, so that the counts fill whole vectors too.
pub(super) trait Counter: Copy + Ord + From<bool> + Into<i64> + Add<Output = Self> {}

impl<W: Copy + Ord + From<bool> + Into<i64> + Add<Output = W>> Counter for W {}

/// Each value of some words, and how often it occurs.
pub(super) struct Tally<W> {
    counts: [(W, usize); MAX_VALUES],
    values: usize,
}

impl<W: Counter> Tally<W> {
    /// Counts the words, unless they have too many values. Most such words are refused at a glance.
    #[inline]
    pub(super) fn of(level: Level, words: &[W]) -> Option<Self> {
        if words.len() < MIN_WORDS {
            return None;
        }
        let most_values = (words.len() / WORDS_PER_VALUE).min(MAX_VALUES);
        let is_frequent = 2 * most_values * count(level, &words[..PROBE], words[0]) > PROBE;
        is_frequent.then(|| Self::count_all(level, words, most_values))?
    }

    fn count_all(level: Level, words: &[W], most_values: usize) -> Option<Self> {
        let mut counts = [(words[0], 0); MAX_VALUES];
        let mut values = 0;
        for block in words.chunks(BLOCK) {
            let mut unread = block.iter();
            let mut uncounted = block.len();
            let mut next = 0;
            while uncounted > 0 {
                if next == values {
                    if values == most_values {
                        return None;
                    }
                    let is_new = |&&word: &&W| counts[..values].iter().all(|old| old.0 != word);
                    counts[next].0 = *unread.find(is_new)?;
                    values += 1;
                }

                let (value, total) = &mut counts[next];
                let copies = count(level, block, *value);
                *total += copies;
                uncounted -= copies;
                next += 1;
            }
        }
        Some(Self { counts, values })
    }

    /// Writes the words again, in order of their ranks.
    pub(super) fn write<R: Ord>(mut self, rank: impl Fn(W) -> R, mut out: &mut [W]) {
        let counts = &mut self.counts[..self.values];
        counts.sort_unstable_by_key(|&(value, _)| rank(value));
        for &mut (value, copies) in counts {
            let run;
            (run, out) = out.split_at_mut(copies);
            run.fill(value);
        }
    }
}

fn count<W: Counter>(level: Level, block: &[W], value: W) -> usize {
    dispatch!(level, _ => {
        let mut copies = W::from(false);
        for &word in block {
            copies = copies + W::from(word == value);
        }
        copies.into() as usize
    })
}
