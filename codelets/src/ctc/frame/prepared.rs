//! A prepared frame, which is all that the search needs of a frame but for its beams' last labels.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut, from_bytes};

use super::normaliser::Normaliser;
use super::shortlist::Contender;
use super::slice::FrameSlice;
use crate::ctc::format::FrameFormat;
use crate::ctc::record::{Class, IMPOSSIBLE, LANES, words};

/// The start of a prepared frame. Its shortlist follows.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct FrameHead {
    /// What turns its logits into log-probabilities.
    pub normaliser: Normaliser,
    /// The blank's log-probability.
    pub blank: f32,
}

impl FrameHead {
    /// The head as far as one slice knows it: the blank is impossible if it lies in another.
    #[inline(always)]
    pub(in crate::ctc) fn new(slice: FrameSlice<'_>, normaliser: Normaliser) -> Self {
        let [blank] = normaliser.log_probs(slice, &[slice.format.blank]);
        Self { normaliser, blank }
    }
}

/// One of a frame's likeliest classes. They come best first, and equal ones by class.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Shortlisted {
    /// Its class. That is never the blank, unless it is impossible and only fills the list.
    pub class: Class,
    /// Its log-probability.
    pub log_prob: f32,
}

impl Shortlisted {
    pub(in crate::ctc) const FILLER: Self = Self {
        class: Class(0),
        log_prob: IMPOSSIBLE,
    };
}

impl FrameFormat {
    /// The words of a prepared frame.
    #[inline(always)]
    pub fn prepared_words(self) -> usize {
        words::<FrameHead>() + self.shortlist_len() * words::<Shortlisted>()
    }
}

/// The two parts of a prepared frame.
#[inline(always)]
pub(in crate::ctc) fn split_prepared(prepared: &[u32]) -> (&FrameHead, &[Shortlisted]) {
    let (head, shortlist) = prepared.split_at(words::<FrameHead>());
    (from_bytes(cast_slice(head)), cast_slice(shortlist))
}

/// Writes a prepared frame, given its head and its best contenders.
#[inline(always)]
pub(in crate::ctc) fn write_prepared(
    format: FrameFormat,
    head: FrameHead,
    best: &[Contender],
    prepared: &mut [u32],
) {
    let (head_words, shortlist) = prepared.split_at_mut(words::<FrameHead>());
    head_words.copy_from_slice(cast_slice(&[head]));
    let shortlist: &mut [Shortlisted] = cast_slice_mut(shortlist);
    shortlist[best.len()..].fill(Shortlisted::FILLER);

    let mut ceiling = f32::INFINITY;
    for (best, shortlist) in best.chunks(LANES).zip(shortlist.chunks_mut(LANES)) {
        let mut scores = [1.0; LANES];
        for (score, contender) in scores.iter_mut().zip(best) {
            *score = contender.score();
        }
        let log_probs = if format.is_wide() {
            scores
        } else {
            head.normaliser.singles(format.kind, scores)
        };

        for ((listed, contender), log_prob) in shortlist.iter_mut().zip(best).zip(log_probs) {
            // Pruning needs the list to descend, which the last bit of `ln` does not promise.
            if log_prob < ceiling {
                ceiling = log_prob;
            }
            *listed = Shortlisted {
                class: contender.class(),
                log_prob: ceiling,
            };
        }
    }
}
