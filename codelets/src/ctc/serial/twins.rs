//! Keeps a scored search of a long recording from filling its beam with the distant past.
//!
//! Two beams are *twins* if they end in the same 8 labels and their scorer is in the same state.
//! From there on they gain the same bonuses and, for all purposes, the same probabilities, so the
//! one that is behind stays behind. Yet it never leaves the beam either. After some minutes the
//! beam is all twins that differ in old, close decisions, and has no room for a new one:
//!
//! ```text
//! … THEIR HOUSE … five minutes, the same in both … SHE SAI
//! … THERE HOUSE … five minutes, the same in both … SHE SAI
//! ```
//!
//! So a beam that has as many twins ahead of it as there are paths wanted is dropped. This also
//! lets the history of a stream settle. A search without a scorer is defined to keep its twins.

use fearless_simd::Level;

use super::memory::Search;
use super::times::Alignment;
use crate::ctc::order;
use crate::ctc::record::IMPOSSIBLE;

/// Twins are looked for once in so many frames.
const PERIOD: u32 = 16;

/// A search keeps its twins for this many frames, and so is exact for any usual utterance. One with
/// a margin is not exact anyway, and has twins only to slow it down.
pub const TWINS_KEPT_FOR: u32 = 1024;

impl Search<'_> {
    /// Makes twins impossible, so that their copies lose in the frame that is starting.
    #[inline(always)]
    pub(super) fn drop_twins(&mut self, level: Level) {
        let time = self.head.time;
        let may_drop = time >= TWINS_KEPT_FOR || self.format.margin < f32::INFINITY;
        if self.judge.is_some() && may_drop && time.is_multiple_of(PERIOD) {
            self.drop_twins_now(level);
        }
    }

    fn drop_twins_now(&mut self, level: Level) {
        let Some(judge) = self.judge else {
            return;
        };
        let live = self.live();
        let alignments = self.alignments_start();
        let present = |beam: usize| judge.present(self.states, self.now.slots[beam]);

        // A sort by hash brings twins together, and leaves them in the order of their ranks.
        let (keys, spare) = self.pile.keys[..2 * live].split_at_mut(live);
        for (beam, key) in keys.iter_mut().enumerate() {
            *key = i64::from(hash(present(beam))) << 32 | beam as i64;
        }
        order::sort(level, keys, spare);

        let beam_of = |key: &i64| order::tie_break(*key) as usize;
        let families = keys.chunk_by(|a, b| present(beam_of(a)) == present(beam_of(b)));
        let hopeless = families.flat_map(|twins| twins.iter().skip(self.format.top_paths as usize));
        let mut dropped = 0;
        for key in hopeless {
            spare[dropped] = *key;
            dropped += 1;
        }

        for beam in spare[..dropped].iter().map(beam_of) {
            self.now.set_paths(beam, IMPOSSIBLE, IMPOSSIBLE, IMPOSSIBLE);
            if let Some(alignment) = self.alignments.get_mut(alignments + beam) {
                *alignment = Alignment::NONE;
            }
        }
    }
}

fn hash(words: &[u32]) -> i32 {
    /// 2⁶⁴ over the golden ratio.
    const SCATTER: u64 = 0x9E37_79B9_7F4A_7C15;

    let mix =
        |hash: u64, &word: &u32| (hash.rotate_left(23) ^ u64::from(word)).wrapping_mul(SCATTER);
    (words.iter().fold(0, mix) >> 32) as i32
}
