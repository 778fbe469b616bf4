//! Slides a window over each channel of some images on its own.
//!
//! Depthwise convolution is this, and so is `popnn`'s pooling, which is what [`pool_images`] is
//! public for. Each tile takes a rectangle of the outputs and a range of the channels, and fetches
//! the pixels under them.

use std::fmt;
use std::ops::Range;

use codelets::product::Bounds;
use codelets::window::{Blend, Reach, Sweep, SweepShape, Windows};
use poplar_sim::{ComputeSet, DType, Graph, Result, Sequence, Target, Tensor, TensorList, require};

use crate::cut::{Cut, PixelCut, PixelCuts, input_pixels};
use crate::product::{Operands, Product};
use crate::slide::Slide;
use crate::{blocks, layout, plan};

const OPERATION: &str = "pool";

/// What a pooling makes of the inputs under its window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// The largest, or NaN if one is. Padding is ignored.
    Max,
    /// Their mean. Padding is ignored.
    Average,
    /// Their mean, with the padding counted as zeros.
    AverageWithPadding,
}

/// A pooling window along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PoolAxis {
    /// The inputs that it reads at each place.
    pub taps: usize,
    /// How it moves.
    pub slide: Slide,
    /// Whether its last place may hang over the end of the padding.
    pub rounds_up: bool,
}

/// Pools `[images, height, width, channels]` of floats into a row-major tensor with the same axes.
///
/// # Errors
/// If the input is not such a tensor, or the window does not fit it.
pub fn pool_images(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    pooling: Pooling,
    [down, across]: [PoolAxis; 2],
) -> Result<Tensor> {
    let dtype = input.dtype();
    require!(
        dtype.is_float() && input.rank() == 4,
        OPERATION,
        "the input is {input:?}, and must be images of floats"
    );
    let [images, height, width, channels] = [0, 1, 2, 3].map(|axis| input.shape()[axis]);

    let reach = |axis: PoolAxis, len| axis.slide.reach(OPERATION, len, axis.taps, axis.rounds_up);
    let y = reach(down, height)?;
    let x = reach(across, width)?;
    let padded = |axis: PoolAxis, len: usize| len + axis.slide.padding.iter().sum::<usize>();
    let blend = match pooling {
        Pooling::Max => Blend::Max,
        Pooling::Average => Blend::Mean,
        Pooling::AverageWithPadding => Blend::MeanWithPadding {
            padded: [padded(down, height), padded(across, width)],
        },
    };

    let tiles = plan::tiles_for(graph.target(), (input.len() * dtype.size()) as u64);
    let shape = [images, y.outputs, x.outputs, channels];
    let output = layout::spread(graph, "out", dtype, &shape, tiles)?;
    if output.is_empty() {
        return Ok(output);
    }

    let job = Job {
        dtype,
        images,
        reaches: [y, x],
        channels,
        blend,
    };
    let tensors = Tensors {
        input: input.clone(),
        weights: None,
        bias: None,
        addend: None,
        bounds: Bounds::NONE,
        output: output.clone(),
    };
    let set = Plan::new(graph.target(), job, tiles).add_vertices(graph, &tensors)?;
    prog.add(set);
    Ok(output)
}

/// The sizes of a sweep.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Job {
    dtype: DType,
    images: usize,
    reaches: [Reach; 2],
    channels: usize,
    blend: Blend,
}

/// The tensors of a sweep. Each has the channels as its last axis.
struct Tensors {
    input: Tensor,
    weights: Option<Tensor>,
    bias: Option<Tensor>,
    addend: Option<Tensor>,
    bounds: Bounds,
    output: Tensor,
}

/// How a sweep is cut among the tiles.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    job: Job,
    pixels: PixelCut,
    channels: Cut,
    pub cycles: u64,
}

impl Plan {
    /// For a product whose groups each have one channel and one column.
    pub(crate) fn depthwise(target: &Target, product: &Product, tiles: usize) -> Self {
        let job = Job {
            dtype: product.dtype,
            images: product.images,
            reaches: [product.y, product.x],
            channels: product.groups,
            blend: Blend::Weighted,
        };
        Self::new(target, job, tiles)
    }

    /// Tries each cut of the channels, and gives the pixels the tiles that are left.
    fn new(target: &Target, job: Job, tiles: usize) -> Self {
        let pixel_cuts = PixelCuts::new(job.images, job.reaches, tiles);
        let price = |channels: Cut| {
            let pixels = pixel_cuts.within(tiles / channels.parts());
            let shape = job.shape(pixels.largest(job.reaches, channels.block));
            let windows = &shape.windows;

            let weights = if job.blend == Blend::Weighted {
                windows.taps()
            } else {
                0
            };
            let moving = |pixels: usize| {
                target.exchange_cycles((pixels * channels.block * job.dtype.size()) as u64)
            };
            let exchanging = moving(input_pixels(windows) + weights) + moving(windows.outputs());
            Self {
                job,
                pixels,
                channels,
                cycles: target
                    .compute_cycles(shape.worker_cycles(target))
                    .saturating_add(exchanging),
            }
        };

        let cuts = Cut::choices(job.channels, target.vector_width(job.dtype), tiles);
        let fastest = cuts.into_iter().map(price).min_by_key(|plan| plan.cycles);
        fastest.expect("the channels can always be one block")
    }

    /// `operands` are those of the product that the plan was made for.
    pub(crate) fn add_depthwise(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        operands: &Operands,
    ) -> Result<()> {
        // The groups take the place of the one channel.
        let groups_last = |tensor: &Tensor| {
            let last = tensor.rank() - 1;
            tensor.squeeze([last])?.dim_roll(0, last - 1)
        };
        let tensors = Tensors {
            input: groups_last(&operands.left)?,
            weights: Some(groups_last(&operands.right.squeeze([3])?)?),
            bias: operands.bias.as_ref().map(groups_last).transpose()?,
            addend: operands.addend.as_ref().map(groups_last).transpose()?,
            bounds: operands.bounds,
            output: groups_last(&operands.output)?,
        };

        let set = self.add_vertices(graph, &tensors)?;
        let taps = operands.right.shape()[1] as u64;
        graph.count_multiply_adds(
            set,
            self.job.dtype,
            taps.saturating_mul(operands.output.len() as u64),
        )?;
        prog.add(set);
        Ok(())
    }

    fn add_vertices(&self, graph: &mut Graph, tensors: &Tensors) -> Result<ComputeSet> {
        let set = graph.compute_set("sweep");
        for tile in 0..self.pixels.parts() * self.channels.parts() {
            let pixels = self
                .pixels
                .part(tile / self.channels.parts(), self.job.reaches);
            let channels = self.channels.part(tile % self.channels.parts());
            let block_of = |tensor: &Tensor, pixels: &[Range<usize>]| {
                tensor
                    .slice_leading(pixels.iter().cloned())?
                    .slice_axis(tensor.rank() - 1, channels.clone())
            };
            let rows_of = |tensor: &Option<Tensor>, pixels: &[Range<usize>]| match tensor {
                Some(tensor) => block_of(tensor, pixels).map(|block| TensorList::rows(&block)),
                None => Ok(TensorList::new()),
            };

            let input = blocks::image_rows(&block_of(&tensors.input, &pixels.inputs)?)?;
            let [y, x] = pixels.reaches;
            let mut shape = self.job.shape(Windows {
                images: pixels.outputs[0].len(),
                y,
                x,
                channels: channels.len(),
            });
            if let Blend::MeanWithPadding { padded } = &mut shape.blend {
                padded[0] -= pixels.outputs[1].start * y.stride;
                padded[1] -= pixels.outputs[2].start * x.stride;
            }

            let vertex = Sweep {
                input,
                weights: rows_of(&tensors.weights, &[])?,
                bias: rows_of(&tensors.bias, &[])?,
                addend: rows_of(&tensors.addend, &pixels.outputs)?,
                output: TensorList::rows(&block_of(&tensors.output, &pixels.outputs)?),
                scratch: shape.scratch_len(),
                shape,
                bounds: tensors.bounds,
            };
            graph.add_vertex(set, tile, vertex)?;
        }
        Ok(set)
    }
}

impl Job {
    fn shape(&self, windows: Windows) -> SweepShape {
        SweepShape {
            dtype: self.dtype,
            windows,
            blend: self.blend,
        }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let windows = self.pixels.largest(self.job.reaches, self.channels.block);
        write!(
            f,
            "{} × {} depthwise blocks of {} × {} (pixels × channels)",
            self.pixels.parts(),
            self.channels.parts(),
            windows.outputs(),
            windows.channels,
        )
    }
}
