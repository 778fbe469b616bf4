//! Keeps a scored search of a long recording from filling its beam with the distant past.
//!
//! Two beams are *twins* if they end in the same 8 labels and their scorer is in the same state.
//! From there on they gain the same bonuses and very nearly the same probabilities, so one that is
//! behind almost surely stays behind. Yet it never leaves the beam either. After some minutes the
//! beam is all twins that differ in old, close decisions, and has no room for a new one:
//!
//! ```text
//! … THEIR HOUSE … five minutes, the same in both … SHE SAI
//! … THERE HOUSE … five minutes, the same in both … SHE SAI
//! ```
//!
//! So a beam is dropped if as many twins as there are paths wanted are ahead of it, both in its
//! paths that end in a blank and in the others. This also lets the history of a stream settle. It
//! is a heuristic, and so is kept to searches that are dropping beams anyway.

use fearless_simd::Level;

use super::memory::Search;
use super::times::Alignment;
use crate::ctc::record::IMPOSSIBLE;
use crate::ranking;

/// Twins are looked for once in so many frames.
const PERIOD: u32 = 16;

/// Without a margin, a search keeps its twins for this many frames, and so is exact for any usual
/// utterance.
const TWINS_KEPT_FOR: u32 = 1024;

impl Search<'_> {
    /// Makes twins impossible, so that their copies lose in the frame that is starting.
    #[inline(always)]
    pub(super) fn drop_twins(&mut self, level: Level) {
        let time = self.head.time;
        if self.judge.is_none() || !time.is_multiple_of(PERIOD) {
            return;
        }

        let is_crowded = time >= TWINS_KEPT_FOR && self.live() == self.width();
        if is_crowded || self.format.margin < f32::INFINITY {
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
        ranking::sort(level, keys, spare);

        let beam_of = |key: &i64| ranking::tie_break(*key) as usize;
        let families = keys.chunk_by(|a, b| present(beam_of(a)) == present(beam_of(b)));
        let beams = &self.now;
        let is_behind = |beam: usize, other: usize| {
            let rank = |paths: &[f32], beam: usize| paths[beam] + beams.bonuses[beam];
            let both = [beams.blanks(), &*beams.non_blanks];
            both.iter()
                .all(|paths| rank(paths, beam) <= rank(paths, other))
        };

        let mut dropped = 0;
        for twins in families {
            let (best, rest) = twins.split_at(twins.len().min(self.format.top_paths as usize));
            let first = beam_of(&twins[0]);
            // In a run of one label, twins are each other's parents, and pass paths on.
            let recent = judge.recent(self.states, beams.slots[first]);
            if recent.extended(beams.lasts[first]) == recent {
                continue;
            }

            for key in rest {
                spare[dropped] = *key;
                let is_hopeless = best
                    .iter()
                    .all(|other| is_behind(beam_of(key), beam_of(other)));
                dropped += usize::from(is_hopeless);
            }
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
