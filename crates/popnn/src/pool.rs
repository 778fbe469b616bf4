//! Max and average pooling over one to three spatial axes.
//!
//! The kernel slides a window over two. A maximum or a mean over a box is that of the results for
//! its slices, so a third axis is pooled afterwards.

use poplar_sim::{Graph, Result, Sequence, Tensor, require};
use poplin::Slide;
pub use poplin::sweep::Pooling;
use poplin::sweep::{PoolAxis, pool_images};

const OPERATION: &str = "pool";

/// An axis that is not pooled.
const KEPT: PoolAxis = PoolAxis {
    taps: 1,
    slide: Slide {
        stride: 1,
        dilation: 1,
        padding: [0, 0],
    },
    rounds_up: false,
};

/// The parameters of a pooling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PoolParams {
    /// What is made of the inputs under the window.
    pub pooling: Pooling,
    /// The size of the window along each spatial axis.
    pub window: Vec<usize>,
    /// How it moves along each.
    pub slides: Vec<Slide>,
    /// Whether a last window may hang over the end of the padding, as with ONNX's `ceil_mode`.
    pub rounds_up: bool,
}

impl PoolParams {
    /// Windows that lie side by side, with no padding.
    pub fn new(pooling: Pooling, window: impl Into<Vec<usize>>) -> Self {
        let window = window.into();
        let side_by_side = |&stride: &usize| Slide {
            stride,
            ..Slide::default()
        };
        Self {
            pooling,
            slides: window.iter().map(side_by_side).collect(),
            window,
            rounds_up: false,
        }
    }
}

/// Pools `[batch, channels, …]` of floats. Like a convolution's, the result has its channels last
/// in memory, and an input that is stored so is read where it lies.
///
/// A window that covers only padding gives −∞ as its maximum, and NaN as its plain average.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popnn::{PoolParams, Pooling};
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let x = graph.constant("x", [1, 1, 2, 4], &[1.0f32, 2.0, 5.0, 0.0, 4.0, 3.0, 1.0, 1.0])?;
/// graph.map_linearly(&x)?;
/// let y = popnn::pool(&mut graph, &mut prog, &x, &PoolParams::new(Pooling::Max, [2, 2]))?;
///
/// let y = graph.host_read("y", &y.typed::<f32>()?)?;
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&y)?, [4.0, 5.0]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the input is not of floats, the numbers of axes disagree, or the window is larger than the
/// padded input.
pub fn pool(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    params: &PoolParams,
) -> Result<Tensor> {
    let spatial = params.window.len();
    require!(
        (1..=3).contains(&spatial) && params.slides.len() == spatial,
        OPERATION,
        "the window has {spatial} axes and there are {} slides; both must be 1, 2 or 3",
        params.slides.len()
    );
    require!(
        input.dtype().is_float() && input.rank() == spatial + 2,
        OPERATION,
        "the input is {input:?}, and must be floats with axes for the batch, the channels and \
         the window's {spatial}"
    );

    let axis = |i: usize| PoolAxis {
        taps: params.window[i],
        slide: params.slides[i],
        rounds_up: params.rounds_up,
    };
    let graph = &mut *graph.scope(OPERATION);
    let mut pool = |images: &Tensor, axes| pool_images(graph, prog, images, params.pooling, axes);

    let channels_last = input.dim_roll(1, spatial + 1)?;
    let pooled = match spatial {
        1 => pool(&channels_last.expand([1])?, [KEPT, axis(0)])?.squeeze([1])?,
        2 => pool(&channels_last, [axis(0), axis(1)])?,
        _ => {
            let slices = pool(&channels_last.flatten_axes(0..2)?, [axis(1), axis(2)])?;
            let volumes = slices.reshape_partial(0..1, &channels_last.shape()[..2])?;
            let pooled = pool(&volumes.flatten_axes(2..4)?, [axis(0), KEPT])?;
            pooled.reshape_partial(2..3, &volumes.shape()[2..4])?
        }
    };
    pooled.dim_roll(spatial + 1, 1)
}
