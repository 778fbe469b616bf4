//! N-grams in hash tables: KenLM's probing binaries, and what an ARPA file is read into.
//!
//! The 1-grams are an array by word id. Each higher order has a table, probed linearly from the
//! n-gram's [`key`] modulo the number of buckets. The words themselves are not stored.
//!
//! ```text
//! 1-gram   │ prob │ backoff │
//! bucket   │    key: u64    │ prob │ backoff │     the highest order needs no back-off
//! ```
//!
//! A key depends only on word ids, so all of a query's buckets are asked for before any is read.

use bytemuck::{Pod, Zeroable};

use super::MAX_ORDER;
use super::history::{Matches, NOT_A_CONTEXT, WordId};
use crate::table::{MAX_READ, Table};

/// The key of a bucket that holds nothing.
pub const EMPTY_KEY: u64 = 0;

/// The two factors of KenLM's hash of an n-gram.
const KEY_FACTOR: u64 = 8_978_948_897_894_561_157;
const WORD_FACTOR: u64 = 17_894_857_484_156_487_943;

/// A log-probability is never positive, so its sign bit is free. It is set if no longer n-gram ends
/// with this one, which saves a probe that would fail.
const NOT_A_SUFFIX: u32 = 1 << 31;
/// In place of a probability, marks [`Weights::LINK`]. It is a NaN that arithmetic does not make.
const NO_PROB: u32 = u32::MAX;

/// The key of the n-gram with these words, in the order in which they are spoken.
#[inline]
pub fn key(words: &[WordId]) -> u64 {
    let mut latest_first = words.iter().copied().rev();
    let last = latest_first.next().unwrap_or_default();
    latest_first.fold(last.0.into(), extend_key)
}

#[inline]
fn extend_key(key: u64, earlier: WordId) -> u64 {
    key.wrapping_mul(KEY_FACTOR) ^ (u64::from(earlier.0) + 1).wrapping_mul(WORD_FACTOR)
}

/// An n-gram's log10 probability and back-off, with the marks that tell a query what to expect of
/// longer n-grams.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Weights {
    prob_bits: u32,
    backoff: f32,
}

impl Weights {
    /// Stands for an n-gram that the model lacks, but that a query must pass on its way to a longer
    /// one. It changes no score.
    pub const LINK: Self = Self {
        prob_bits: NO_PROB,
        backoff: NOT_A_CONTEXT,
    };

    /// The weights of an n-gram that is part of no longer one. `log10_prob` must not be positive.
    #[inline]
    pub fn new(log10_prob: f32, backoff: f32) -> Self {
        let has_backoff = backoff != 0.0;
        Self {
            prob_bits: log10_prob.to_bits() | NOT_A_SUFFIX,
            backoff: if has_backoff { backoff } else { NOT_A_CONTEXT },
        }
    }

    /// Notes that a longer n-gram ends with this one.
    #[inline]
    pub fn mark_as_suffix(&mut self) {
        self.prob_bits &= !NOT_A_SUFFIX;
    }

    /// Notes that a longer n-gram starts with this one.
    #[inline]
    pub fn mark_as_context(&mut self) {
        if self.backoff == 0.0 {
            self.backoff = 0.0;
        }
    }
}

/// Where the hash table of one order lies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HashTable {
    offset: usize,
    buckets: usize,
    /// `u64::MAX / buckets`, which turns the remainder into two multiplications.
    reciprocal: u64,
    bucket_bytes: u8,
}

impl HashTable {
    /// A table that starts at byte `offset`.
    pub fn new(offset: usize, buckets: usize, bucket_bytes: u8) -> Self {
        Self {
            offset,
            buckets,
            reciprocal: u64::MAX.checked_div(buckets as u64).unwrap_or(0),
            bucket_bytes,
        }
    }

    /// The bucket at which the probe for `key` starts: `key` modulo the number of buckets.
    #[inline]
    pub fn home(&self, key: u64) -> usize {
        // Barrett's reduction. The quotient is right, or one too small.
        let buckets = self.buckets as u64;
        let quotient = ((u128::from(key) * u128::from(self.reciprocal)) >> 64) as u64;
        let remainder = key - quotient * buckets;
        remainder.min(remainder.wrapping_sub(buckets)) as usize
    }

    #[inline]
    fn offset_of(&self, bucket: usize) -> usize {
        let within = bucket.wrapping_mul(self.bucket_bytes.into());
        self.offset.wrapping_add(within)
    }

    /// Probes from `home`, and gives the offset of the key's weights if the key is there.
    #[inline]
    fn find(&self, table: &(impl Table + ?Sized), key: u64, home: usize) -> Option<Option<usize>> {
        let mut bucket = home;
        for _ in 0..self.buckets {
            let offset = self.offset_of(bucket);
            match table.read::<u64>(offset)? {
                EMPTY_KEY => return Some(None),
                found if found == key => return Some(Some(offset + size_of::<u64>())),
                _ => bucket += 1,
            }
            if bucket == self.buckets {
                bucket = 0;
            }
        }
        // A sound table has an empty bucket.
        None
    }
}

/// Where the parts of a probing model lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Probing {
    /// The offset of the 1-grams.
    pub unigrams: usize,
    /// The bytes of each, which start with its [`Weights`].
    pub unigram_bytes: u8,
    /// The tables of the 2-grams, the 3-grams and so on.
    pub tables: [HashTable; MAX_ORDER - 1],
}

impl Probing {
    /// Finds the n-grams that end in the query's word.
    #[inline]
    pub(super) fn walk<const N: usize>(
        &self,
        table: &(impl Table + ?Sized),
        matches: &mut Matches<'_, N>,
    ) -> Option<()> {
        let within = matches.word.index().wrapping_mul(self.unigram_bytes.into());
        let unigram = self.unigrams.wrapping_add(within);
        table.expect(unigram);

        let mut probes = [(EMPTY_KEY, 0); N];
        let mut reach = 0;
        let mut key = u64::from(matches.word.0);
        for (earlier, hash_table) in matches.earlier().zip(&self.tables) {
            key = extend_key(key, earlier);
            let home = hash_table.home(key);
            table.expect(hash_table.offset_of(home));
            // Every other probe runs on into the next line.
            table.expect(hash_table.offset_of(home).wrapping_add(MAX_READ));
            probes[reach] = (key, home);
            reach += 1;
        }

        let mut offset = unigram;
        let mut longer = probes[..reach].iter().zip(&self.tables);
        for depth in 0..=reach {
            let prob_bits: u32 = table.read(offset)?;
            if prob_bits | NOT_A_SUFFIX != NO_PROB {
                matches.set_prob(depth, f32::from_bits(prob_bits | NOT_A_SUFFIX));
            }
            if depth < matches.max_depth {
                matches.set_backoff(depth, table.read(offset + size_of::<u32>())?);
            }

            let is_suffix = prob_bits & NOT_A_SUFFIX == 0;
            let Some((&(key, home), hash_table)) = longer.next().filter(|_| is_suffix) else {
                break;
            };
            match hash_table.find(table, key, home)? {
                Some(weights) => offset = weights,
                None => break,
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_is_the_remainder() {
        for buckets in [1, 2, 3, 219, 1 << 20, 150_000_001, u32::MAX as usize] {
            let table = HashTable::new(0, buckets, 16);
            let divisor = buckets as u64;
            let last_multiple = u64::MAX - u64::MAX % divisor;
            let edges = [0, divisor - 1, divisor, last_multiple - 1, last_multiple];
            let spread = (0..1000).map(|word| extend_key(7, WordId(word)));

            for key in spread.chain(edges).chain([u64::MAX]) {
                assert_eq!(table.home(key) as u64, key % divisor, "{key} % {buckets}");
            }
        }
    }
}
