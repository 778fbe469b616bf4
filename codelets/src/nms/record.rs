//! What the staged kernels tell each other: a shard's best candidate, or an entry's.
//!
//! A record travels as 32-bit words, and the parts that are not needed are left off its end:
//!
//! ```text
//! │ score │ index │ the box as it came │ class │
//! └───── key ─────┘
//! ```

use bytemuck::{bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};
use poplar_sim::DType;

use super::block::words_of;
use super::real::Real;

/// The index in the record of a shard that has no candidate left.
pub const NO_CANDIDATE: u32 = u32::MAX;

/// The words of a [`Record`]'s *key*: its score and its index, which decide the winner.
pub fn key_words(score_type: DType) -> usize {
    words_of(score_type) + 1
}

/// A candidate, with all that a shard needs to know if it wins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record<'a, P> {
    /// −∞ if there is no candidate.
    pub score: P,
    /// The position among the entry's scores, or [`NO_CANDIDATE`].
    pub index: u32,
    /// The box as it came, or nothing if only the key travels.
    pub box_bytes: &'a [u8],
    /// The box's class, or 0 if boxes have none.
    pub class: i32,
}

impl<'a, P: Real> Record<'a, P> {
    const SCORE_WORDS: usize = size_of::<P>() / 4;

    /// The record of no candidate.
    pub const NONE: Self = Self {
        score: P::GONE,
        index: NO_CANDIDATE,
        box_bytes: &[],
        class: 0,
    };

    /// Reads a key, or a record with or without its class, whose box has `box_bytes`.
    ///
    /// # Panics
    /// If there is not even a key.
    #[inline(always)]
    pub fn read(words: &'a [u32], box_bytes: usize) -> Self {
        let (key, rest) = words.split_at(Self::SCORE_WORDS + 1);
        let (box_words, class) = rest.split_at(rest.len().min(box_bytes / 4));
        Self {
            score: pod_read_unaligned(cast_slice(&key[..Self::SCORE_WORDS])),
            index: key[Self::SCORE_WORDS],
            box_bytes: cast_slice(box_words),
            class: class.first().map_or(0, |&class| class as i32),
        }
    }

    /// Reads the key alone.
    #[inline(always)]
    pub(super) fn key(words: &'a [u32]) -> Self {
        Self::read(&words[..=Self::SCORE_WORDS], 0)
    }

    /// The bytes that follow the key, which start with the box.
    #[inline(always)]
    pub(super) fn after_key(words: &[u32]) -> &[u8] {
        cast_slice(&words[Self::SCORE_WORDS + 1..])
    }

    /// Writes as much of the record as there is room for, and zeros in the rest.
    ///
    /// # Panics
    /// If there is no room for the key.
    #[inline(always)]
    pub fn write(self, words: &mut [u32]) {
        let (key, rest) = words.split_at_mut(Self::SCORE_WORDS + 1);
        cast_slice_mut(&mut key[..Self::SCORE_WORDS]).copy_from_slice(bytes_of(&self.score));
        key[Self::SCORE_WORDS] = self.index;

        if let Some((box_words, class)) = rest.split_at_mut_checked(self.box_bytes.len() / 4) {
            cast_slice_mut(box_words).copy_from_slice(self.box_bytes);
            class.fill(self.class as u32);
        }
    }

    #[inline(always)]
    pub(super) fn is_none(&self) -> bool {
        self.index == NO_CANDIDATE
    }
}
