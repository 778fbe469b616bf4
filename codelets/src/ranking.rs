//! Sort keys: a score and a tie-break in one integer.
//!
//! Ascending keys run from the highest score to the lowest, and within a score from the lowest
//! tie-break. A plain sort of integers therefore applies the whole tie rule.
//!
//! ```text
//! bit 63                      32 31                       0
//!     │ the score, complemented │ the tie-break           │
//! ```

use bytemuck::{Pod, cast_slice_mut};
use fearless_simd::Level;

#[inline(always)]
pub(crate) fn key(score: f32, tie_break: u32) -> i64 {
    i64::from(!ordered(score.to_bits() as i32)) << 32 | i64::from(tie_break)
}

#[inline(always)]
pub(crate) fn score(key: i64) -> f32 {
    f32::from_bits(ordered(!(key >> 32) as i32) as u32)
}

#[inline(always)]
pub(crate) fn tie_break(key: i64) -> u32 {
    key as u32
}

/// Maps a float's bits to an integer of the same order, and back.
#[inline(always)]
fn ordered(bits: i32) -> i32 {
    bits ^ (bits >> 31 & i32::MAX)
}

/// Sorts records that each wrap a key, best first. `spare` is at least as long.
#[inline(always)]
pub(crate) fn sort<K: Pod>(level: Level, keys: &mut [K], spare: &mut [K]) {
    crate::sort::words::sort::<i64>(level, cast_slice_mut(keys), cast_slice_mut(spare));
}
