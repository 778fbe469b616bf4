//! What a convolution is asked to do.

use crate::plan::DEFAULT_MEMORY_SHARE;
use crate::slide::Slide;

/// The parameters of a convolution. Start from [`new`](Self::new):
///
/// ```
/// use poplin::{ConvParams, Slide};
///
/// let halving = Slide { stride: 2, padding: [1, 1], ..Slide::default() };
/// let depthwise = ConvParams { groups: 32, ..ConvParams::new([halving; 2]) };
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ConvParams {
    /// One for each of the input's one or two spatial axes.
    pub slides: Vec<Slide>,
    /// The channels are cut into this many groups, and each output sees only its own.
    pub groups: usize,
    /// Makes it the transposed convolution, in which each input adds a copy of the weights to the
    /// output. For each spatial axis, this gives how many more outputs there are at its end.
    pub transposed: Option<Vec<usize>>,
    /// As [`MatMulParams::memory_share`](crate::MatMulParams::memory_share).
    pub memory_share: f64,
}

impl ConvParams {
    /// An ordinary convolution of one group.
    pub fn new(slides: impl Into<Vec<Slide>>) -> Self {
        Self {
            slides: slides.into(),
            groups: 1,
            transposed: None,
            memory_share: DEFAULT_MEMORY_SHARE,
        }
    }
}
