//! What the staged kernels tell each other.

use bytemuck::{Pod, Zeroable};

use super::block::GONE;

/// A shard's best candidate, or an entry's. It travels as words, and those that are not needed are left
/// off the end.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    /// −∞ if there is no candidate.
    pub score: f32,
    /// The position among the entry's scores.
    pub index: u32,
    /// The box as it came.
    pub coordinates: [f32; 4],
    /// The box's class, if boxes have one.
    pub class: i32,
}

impl Record {
    /// The words of the score and the index, which decide the winner.
    pub const KEY_WORDS: usize = 2;
    /// The record of no candidate.
    pub const NONE: Self = Self {
        score: GONE,
        index: u32::MAX,
        coordinates: [0.0; 4],
        class: 0,
    };

    /// The words of a whole record.
    pub const fn words(has_class: bool) -> usize {
        6 + has_class as usize
    }

    /// Reads a key, or a record with or without its class. What is missing is zero.
    ///
    /// # Panics
    /// If there is not even a key.
    #[inline(always)]
    pub fn read(words: &[u32]) -> Self {
        let coordinates = words[Self::KEY_WORDS..]
            .first_chunk()
            .copied()
            .unwrap_or([0u32; 4]);
        Self {
            score: f32::from_bits(words[0]),
            index: words[1],
            coordinates: bytemuck::cast(coordinates),
            class: words
                .get(Self::words(false))
                .map_or(0, |&class| class as i32),
        }
    }

    /// Writes as much of the record as there is room for.
    #[inline(always)]
    pub fn write(self, words: &mut [u32]) {
        words
            .iter_mut()
            .zip(bytemuck::cast::<_, [u32; 7]>(self))
            .for_each(|(to, word)| *to = word);
    }

    #[inline(always)]
    pub(super) fn is_none(&self) -> bool {
        self.score == GONE
    }
}
