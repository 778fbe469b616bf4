//! One frame of the model's output: its checks, its log-probabilities, and its shortlist.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut, from_bytes};
use fearless_simd::{f32x16, prelude::*};
use half::f16;

use super::candidate::{Candidate, sort};
use super::{IMPOSSIBLE, words};
use crate::math::{exp, ln};
use crate::stream::prefetch_after;

/// What the numbers of a frame are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InputKind {
    /// Scores of any scale, to which log-softmax is applied. It is also right for log-probabilities.
    Logits,
    /// Natural logs of probabilities, used as they are.
    LogProbs,
    /// Probabilities.
    Probs,
}

/// How to read the frames of one search.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// What the numbers are.
    pub kind: InputKind,
    /// Whether they are `f16` rather than `f32`.
    pub is_half: bool,
    /// The classes, with the blank.
    pub classes: u32,
    /// The blank's class.
    pub blank: u32,
    /// The beams that are kept.
    pub width: u32,
}

/// Data that cannot be decoded.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum DataError {
    /// A valid frame holds something that its [`InputKind`] rules out.
    #[error("frame {frame} of entry {entry} has {problem}")]
    Frame {
        frame: usize,
        entry: usize,
        problem: DataProblem,
    },
    /// An entry claims more frames than there are.
    #[error("entry {entry} has length {length}, but there are only {frames} frames")]
    Length {
        entry: usize,
        length: usize,
        frames: usize,
    },
}

/// What is wrong with a frame.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum DataProblem {
    /// NaN or +∞.
    #[error("{value} for class {class}")]
    NotFinite { class: usize, value: f32 },
    /// A finite number that is no probability, or no log of one. The data is probably of another kind.
    #[error("{value} for class {class}, which is not a {what}")]
    OutOfRange {
        class: usize,
        value: f32,
        what: &'static str,
    },
    /// Logits that give no class any probability.
    #[error("logits that are all -inf")]
    AllImpossible,
}

/// The start of a prepared frame. Its shortlist follows.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct FrameHead {
    /// For logits, the largest.
    pub max: f32,
    /// For logits, the log of the sum of `exp(logit - max)`.
    pub log_sum: f32,
    /// The blank's log-probability.
    pub blank: f32,
}

/// One of a frame's likeliest classes. They come best first, and equal ones by class.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Shortlisted {
    /// Its class. Never the blank, unless it is impossible and only fills the list.
    pub class: u32,
    /// Its log-probability.
    pub log_prob: f32,
}

impl Shortlisted {
    pub(super) const FILLER: Self = Self {
        class: 0,
        log_prob: IMPOSSIBLE,
    };
}

/// The lanes of every sum and block here. It is fixed, so that results do not depend on the processor.
pub(super) const LANES: usize = 16;
/// The classes that one test of the shortlist's bar covers.
const STRETCH: usize = 4 * LANES;

impl Format {
    /// The classes that can extend a beam into the next `width`. For any other, `width` of these differ
    /// from the beam's last label, and give it as many labellings that rank before that class's.
    pub fn shortlist_len(self) -> usize {
        (self.classes as usize)
            .saturating_sub(1)
            .min(self.width as usize + 1)
    }

    /// The words of a prepared frame: a [`FrameHead`], then the shortlist.
    pub fn prepared_words(self) -> usize {
        words::<FrameHead>() + self.shortlist_len() * words::<Shortlisted>()
    }

    /// The workspace for choosing a shortlist.
    pub fn contender_len(self) -> usize {
        2 * (self.classes as usize).min(2 * self.shortlist_len() + STRETCH + 1)
    }

    /// The least and the greatest valid number.
    fn range(self) -> (f32, f32) {
        match self.kind {
            InputKind::Logits => (IMPOSSIBLE, f32::MAX),
            InputKind::LogProbs => (IMPOSSIBLE, 0.01),
            InputKind::Probs => (0.0, 1.01),
        }
    }

    #[cold]
    fn problem(self, class: usize, value: f32) -> DataProblem {
        let what = if self.kind == InputKind::Probs {
            "probability"
        } else {
            "log-probability"
        };
        if value < f32::INFINITY {
            DataProblem::OutOfRange { class, value, what }
        } else {
            DataProblem::NotFinite { class, value }
        }
    }

    #[inline(always)]
    fn log_probs(self, head: &FrameHead, values: [f32; LANES]) -> [f32; LANES] {
        let mut log_probs = values;
        match self.kind {
            InputKind::Logits => log_probs
                .iter_mut()
                .for_each(|x| *x = (*x - head.max) - head.log_sum),
            InputKind::LogProbs => {}
            InputKind::Probs => {
                for x in &mut log_probs {
                    *x = ln(*x);
                }
            }
        }
        log_probs
    }

    /// The log-probability of each beam's last label, given the frame as it came.
    #[inline(always)]
    pub(super) fn last_log_probs<L>(
        self,
        frame: &[u8],
        head: &FrameHead,
        lasts: &[L],
        label: impl Fn(&L) -> u32,
        out: &mut [f32],
    ) {
        // An empty labelling has no last label, and so no path that ends in one.
        let nothing = if self.kind == InputKind::Probs {
            0.0
        } else {
            IMPOSSIBLE
        };
        for (lasts, out) in lasts.chunks(LANES).zip(out.chunks_mut(LANES)) {
            let mut values = [nothing; LANES];
            for (value, last) in values.iter_mut().zip(lasts) {
                let class = label(last) as usize;
                *value = match self.is_half {
                    true => cast_slice::<u8, f16>(frame)
                        .get(class)
                        .map_or(nothing, |half| half.to_f32_const()),
                    false => cast_slice(frame).get(class).copied().unwrap_or(nothing),
                };
            }
            out.iter_mut()
                .zip(self.log_probs(head, values))
                .for_each(|(out, log_prob)| *out = log_prob);
        }
    }

    /// Checks a frame, and writes its head and shortlist. Returns how many classes contended for it.
    #[inline(always)]
    pub(super) fn prepare<S: Simd>(
        self,
        simd: S,
        frame: &[f32],
        workspace: &mut [Candidate],
        prepared: &mut [u32],
    ) -> Result<usize, DataProblem> {
        let (head, shortlist) = prepared.split_at_mut(words::<FrameHead>());
        let shortlist: &mut [Shortlisted] = cast_slice_mut(shortlist);
        let (best, contenders) = self.best_classes(simd, frame, workspace)?;

        let blank = frame[self.blank as usize];
        let mut found = FrameHead {
            max: 0.0,
            log_sum: 0.0,
            blank,
        };
        if self.kind == InputKind::Logits {
            found.max = best.first().map_or(blank, |best| {
                if best.score() > blank {
                    best.score()
                } else {
                    blank
                }
            });
            if found.max == IMPOSSIBLE {
                return Err(DataProblem::AllImpossible);
            }
            found.log_sum = ln(sum_of_exp(frame, found.max));
        }
        found.blank = self.log_probs(&found, [blank; LANES])[0];
        head.copy_from_slice(cast_slice(&[found]));

        shortlist[best.len()..].fill(Shortlisted::FILLER);
        let mut ceiling = f32::INFINITY;
        for (best, shortlist) in best.chunks(LANES).zip(shortlist.chunks_mut(LANES)) {
            let mut values = [1.0; LANES];
            values
                .iter_mut()
                .zip(best)
                .for_each(|(value, best)| *value = best.score());
            for ((listed, best), log_prob) in shortlist
                .iter_mut()
                .zip(best)
                .zip(self.log_probs(&found, values))
            {
                // Pruning needs the list to descend, which the last bit of `ln` does not promise.
                ceiling = if log_prob < ceiling {
                    log_prob
                } else {
                    ceiling
                };
                *listed = Shortlisted {
                    class: best.number(),
                    log_prob: ceiling,
                };
            }
        }
        Ok(contenders)
    }

    /// One pass over the frame. A class is looked at alone only if it beats the worst of the best so far,
    /// or is invalid.
    #[inline(always)]
    fn best_classes<'w, S: Simd>(
        self,
        simd: S,
        frame: &[f32],
        workspace: &'w mut [Candidate],
    ) -> Result<(&'w [Candidate], usize), DataProblem> {
        let (wanted, (least, greatest)) = (self.shortlist_len(), self.range());
        let (best, spare) = workspace.split_at_mut(workspace.len() / 2);
        let (mut bar, mut count, mut contenders) = (IMPOSSIBLE, 0, 0);
        for (stretch, first) in frame.chunks(STRETCH).zip((0..).step_by(STRETCH)) {
            prefetch_after(cast_slice(stretch));
            let (vectors, rest) = stretch.as_chunks::<LANES>();
            let mut notable =
                ((1 << rest.len()) - 1u64).unbounded_shl((vectors.len() * LANES) as u32);
            for (lanes, shift) in vectors.iter().zip((0..).step_by(LANES)) {
                let values = f32x16::load_array_ref(simd, lanes);
                notable |= (!(values.simd_le(bar) & values.simd_ge(least))).to_bitmask() << shift;
            }
            if notable == 0 {
                continue;
            }
            contenders += notable.count_ones() as usize;
            while notable != 0 {
                let class = first + notable.trailing_zeros() as usize;
                let value = frame[class];
                if !(least..=greatest).contains(&value) {
                    return Err(self.problem(class, value));
                }
                // Adding zero turns −0 into +0, so that the two tie.
                best[count] = Candidate::new(value + 0.0, class as u32);
                count += usize::from(value > bar && class != self.blank as usize);
                notable &= notable - 1;
            }
            if count >= 2 * wanted.max(1) {
                sort(simd, &mut best[..count], spare);
                (count, bar) = (wanted, best[wanted - 1].score());
            }
        }
        sort(simd, &mut best[..count], spare);
        Ok((&best[..count.min(wanted)], contenders))
    }
}

#[inline(always)]
fn sum_of_exp(frame: &[f32], max: f32) -> f32 {
    let (vectors, rest) = frame.as_chunks::<LANES>();
    let mut padded = [IMPOSSIBLE; LANES];
    padded
        .iter_mut()
        .zip(rest)
        .for_each(|(lane, &value)| *lane = value);
    let mut sums = [0.0; LANES];
    for values in vectors.iter().chain((!rest.is_empty()).then_some(&padded)) {
        for (sum, value) in sums.iter_mut().zip(values) {
            *sum += exp(value - max);
        }
    }
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            sums[lane] += sums[lane + half];
        }
    }
    sums[0]
}

/// The two parts of a prepared frame.
#[inline(always)]
pub(super) fn split_prepared(prepared: &[u32]) -> (&FrameHead, &[Shortlisted]) {
    let (head, shortlist) = prepared.split_at(words::<FrameHead>());
    (from_bytes(cast_slice(head)), cast_slice(shortlist))
}
