//! What a search is asked for, the sizes of its data, and the limits on both.

use codelets::ctc::{HistoryFormat, InputKind, MAX_BEAM_WIDTH};
use poplar_sim::limits::MAX_ELEMENTS;
use poplar_sim::{DType, Result, require};

pub(super) const OPERATION: &str = "ctc";

/// The most frames or classes. Indices of each travel as 32-bit words.
pub(super) const MAX_AXIS: usize = 1 << 30;
/// The most entries. Each has vertices of its own, even if there are no frames.
const MAX_BATCH: usize = 1 << 16;
/// The most paths of all entries together, for the same reason.
const MAX_PATHS: usize = 1 << 19;

/// What to search for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Params {
    /// What the data is.
    pub input: InputKind,
    /// The blank's class, anywhere in the alphabet.
    pub blank: usize,
    /// The labellings that are kept after each frame, from 1 to [`MAX_BEAM_WIDTH`].
    pub beam_width: usize,
    /// The labellings that are returned, from 1 to `beam_width`.
    pub top_paths: usize,
    /// After each frame, a beam is also dropped if it is more than this far behind the best, in
    /// natural logs. The default, ∞, leaves the search exact. With a language model, 10 seldom
    /// changes a word and makes a wide search several times quicker.
    pub margin: f32,
    /// Whether to find each label's frames and confidence. It changes no other result.
    pub times: bool,
}

impl Params {
    /// A beam of 16, and the best path. The blank has no default, because models differ and a wrong
    /// guess decodes garbage.
    pub fn new(input: InputKind, blank: usize) -> Self {
        Self {
            input,
            blank,
            beam_width: 16,
            top_paths: 1,
            margin: f32::INFINITY,
            times: false,
        }
    }

    /// The checks that need no data.
    pub(super) fn check(&self) -> Result<()> {
        let width = self.beam_width;
        require!(
            (1..=MAX_BEAM_WIDTH).contains(&width),
            OPERATION,
            "the beam width is {width}, and must be from 1 to {MAX_BEAM_WIDTH}"
        );
        require!(
            (1..=width).contains(&self.top_paths),
            OPERATION,
            "{} top paths are not from 1 to the beam width of {width}",
            self.top_paths
        );
        require!(
            self.margin >= 0.0,
            OPERATION,
            "the margin is {}, and must not be negative",
            self.margin
        );
        Ok(())
    }
}

/// The type and sizes of the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// Any type. Integers are taken at their face value.
    pub dtype: DType,
    /// The frames of the longest entry, or more.
    pub frames: usize,
    /// The entries.
    pub batch: usize,
    /// The classes, with the blank.
    pub classes: usize,
}

impl Shape {
    /// Checks that the parameters suit data of this shape, and that both are within the limits.
    pub(super) fn check(&self, params: &Params) -> Result<()> {
        let Self {
            frames,
            batch,
            classes,
            ..
        } = *self;
        params.check()?;
        require!(
            params.blank < classes,
            OPERATION,
            "the blank is class {}, but there are {classes} classes",
            params.blank
        );

        require!(
            batch <= MAX_BATCH,
            OPERATION,
            "{batch} entries are past the limit of {MAX_BATCH}"
        );
        let paths = batch * params.top_paths;
        require!(
            paths <= MAX_PATHS,
            OPERATION,
            "{paths} paths in all are past the limit of {MAX_PATHS}"
        );

        let history = HistoryFormat {
            width: params.beam_width as u32,
            has_times: params.times,
        };
        require!(
            classes <= history.max_classes(),
            OPERATION,
            "{classes} classes are past the limit of {} for a beam width of {}",
            history.max_classes(),
            params.beam_width
        );

        let widest = classes.max(params.beam_width);
        let elements = frames.max(1).saturating_mul(batch.max(1));
        require!(
            frames.max(classes) <= MAX_AXIS && elements.saturating_mul(widest) <= MAX_ELEMENTS,
            OPERATION,
            "shape {:?} at beam width {} is past the limits",
            [frames, batch, classes],
            params.beam_width
        );
        Ok(())
    }
}

/// The order of the first two axes of a batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// `[time, batch, classes]`.
    #[default]
    TimeMajor,
    /// `[batch, time, classes]`.
    BatchMajor,
}

impl Layout {
    /// The layout of data whose first two axes have these sizes, if they and the number of lengths
    /// settle it. The first rule that applies decides:
    ///
    /// 1. There are as many lengths as the second axis has: time-major.
    /// 2. There are as many lengths as the first axis has: batch-major.
    /// 3. The first axis is at least as long as the second: time-major.
    /// 4. The first axis is 1: batch-major.
    ///
    /// ```
    /// use popnn::ctc::Layout;
    ///
    /// assert_eq!(Layout::infer([500, 8], None), Some(Layout::TimeMajor));
    /// assert_eq!(Layout::infer([1, 500], None), Some(Layout::BatchMajor));
    /// assert_eq!(Layout::infer([8, 500], Some(8)), Some(Layout::BatchMajor));
    /// assert_eq!(Layout::infer([8, 500], None), None);
    /// ```
    pub fn infer([first, second]: [usize; 2], lengths: Option<usize>) -> Option<Self> {
        match lengths {
            Some(count) if count == second => Some(Self::TimeMajor),
            Some(count) if count == first => Some(Self::BatchMajor),
            _ if first >= second => Some(Self::TimeMajor),
            _ if first == 1 => Some(Self::BatchMajor),
            _ => None,
        }
    }

    /// Puts a time axis and a batch axis in this order. Done again, it puts them back.
    pub(super) fn arrange<T>(self, [time, batch]: [T; 2]) -> [T; 2] {
        match self {
            Self::TimeMajor => [time, batch],
            Self::BatchMajor => [batch, time],
        }
    }
}
