//! What every vertex of a search is told about its frames, and about the search.

use poplar_sim::DType;

use super::history::HistoryFormat;
use super::record::Class;

/// The classes that are summed and widened together.
///
/// A frame is cut among tiles only between blocks, so its sum has the same order however it is cut.
pub const BLOCK_LEN: usize = 4096;

/// What the numbers of a frame are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum InputKind {
    /// Nobody has said. They are read as [`Logits`](Self::Logits), but the run fails if most frames
    /// are non-negative and sum to 1 within 0.01. Softmax would flatten such probabilities, and
    /// the search would find garbage.
    #[default]
    Unstated,
    /// Scores to which log-softmax is applied. That is also right for log-probabilities.
    Logits,
    /// Natural logs of probabilities, used as they are.
    LogProbs,
    /// Probabilities.
    Probs,
}

impl InputKind {
    /// Whether log-softmax is applied.
    #[inline(always)]
    pub fn is_logits(self) -> bool {
        matches!(self, Self::Unstated | Self::Logits)
    }
}

/// How to read the frames of one search.
#[derive(Clone, Copy, Debug)]
pub struct FrameFormat {
    /// What the numbers are.
    pub kind: InputKind,
    /// Their type.
    pub dtype: DType,
    /// The target's [slowdown](poplar_sim::Target::slowdown) for `float64`, for reported cycles.
    pub f64_slowdown: u16,
    /// The classes, with the blank.
    pub classes: u32,
    /// The blank.
    pub blank: Class,
    /// The beams that are kept.
    pub width: u32,
    /// Whether a scorer ranks the beams.
    pub is_scored: bool,
}

impl FrameFormat {
    /// The length of a frame's shortlist: the classes that can extend a beam into the next `width`.
    ///
    /// Take any class that is not among the `width + 1` likeliest. At least `width` of those differ
    /// from a beam's last label, and each gives that beam a labelling that ranks before this one's.
    #[inline(always)]
    pub fn shortlist_len(self) -> usize {
        let labels = (self.classes as usize).saturating_sub(1);
        labels.min(self.width as usize + 1)
    }

    /// Whether a class matters only if it beats the blank, so that most frames need no shortlist.
    ///
    /// That is so for a lone beam with no scorer. Its copy is at least as likely as a blank, and
    /// wins a tie.
    #[inline(always)]
    pub(super) fn is_greedy(self) -> bool {
        self.width == 1 && !self.is_scored
    }

    /// A number that a class must beat to matter to a [greedy](Self::is_greedy) search, given that
    /// of the frame's blank and the `peak` of some of its classes.
    ///
    /// Half or more of the beam ends in a blank, or else half ends in its last label. So even if
    /// the peak repeats that label, some candidate has at least half of the peak's probability.
    #[inline(always)]
    pub(super) fn greedy_bar(self, blank: f32, peak: f32) -> f32 {
        /// Allows for a logarithm whose last bits are out of order.
        const MARGIN: f32 = 0.999;
        /// The exact bound is ln 2, and rounding beside a huge number can double that.
        const LOG_SHORTFALL: f32 = 1.5;
        /// The same for probabilities. It is at most `exp(-LOG_SHORTFALL)`.
        const SHARE: f32 = 0.2;

        match self.kind {
            InputKind::Probs => (blank * MARGIN).max(peak * SHARE),
            InputKind::Unstated | InputKind::Logits | InputKind::LogProbs => {
                blank.max((peak - LOG_SHORTFALL).next_down())
            }
        }
    }

    /// Whether the numbers are read as `float64` and rounded only once they are log-probabilities.
    /// That is so for every type but the floats that `float32` holds.
    #[inline(always)]
    pub fn is_wide(self) -> bool {
        self.dtype.computed_in() != DType::F32
    }
}

/// What a vertex that does a whole search must know.
#[derive(Clone, Copy, Debug)]
pub struct SearchFormat {
    /// How to read the frames.
    pub frames: FrameFormat,
    /// A beam is dropped if its rank is more than this behind the best. It may be ∞.
    pub margin: f32,
    /// The paths that are wanted at the end.
    pub top_paths: u32,
    /// Whether each label's frames are wanted.
    pub has_times: bool,
}

impl SearchFormat {
    /// What its history holds.
    #[inline(always)]
    pub fn history(self) -> HistoryFormat {
        HistoryFormat {
            width: self.frames.width,
            has_times: self.has_times,
        }
    }
}
