//! Checks the shapes of a convolution, and turns its tensors to the axes of a product.

use codelets::window::Reach;
use poplar_sim::{DType, Result, Tensor, require};

use super::phases::Phase;
use super::{ConvParams, OPERATION};
use crate::product::{Product, bytes_of, check_size};
use crate::slide::Slide;

/// Each phase is a step of its own. A vocoder's inverse Fourier transform has a few hundred.
const MAX_PHASES: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Shapes {
    pub dtype: DType,
    pub input: Vec<usize>,
    weights: Vec<usize>,
    pub result: Vec<usize>,
    pub groups: usize,
    /// The input channels of each group.
    channels: usize,
    /// The output channels of each group.
    pub columns: usize,
    /// Down and across. A convolution in one dimension is of images that are one pixel high.
    pub axes: [Axis; 2],
    pub is_transposed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Axis {
    outputs: usize,
    taps: usize,
    pub phases: Vec<Phase>,
}

impl Axis {
    fn ordinary(reach: Reach) -> Self {
        Self {
            outputs: reach.outputs,
            taps: reach.taps,
            phases: vec![Phase::whole(reach)],
        }
    }

    fn transposed(slide: &Slide, inputs: usize, taps: usize, extra: usize) -> Result<Self> {
        let spread = inputs.saturating_sub(1) * slide.stride;
        let uncut = (spread + slide.span(OPERATION, taps)?).saturating_add(extra);
        let cut = slide.padding[0] + slide.padding[1];
        require!(
            inputs > 0 && cut < uncut,
            OPERATION,
            "an axis of {inputs} inputs has no outputs left, after a padding of {:?}",
            slide.padding
        );

        let outputs = uncut - cut;
        Ok(Self {
            outputs,
            taps,
            phases: Phase::transposed(slide, inputs, outputs, taps),
        })
    }
}

impl Shapes {
    pub(super) fn new(
        dtype: DType,
        input: &[usize],
        weights: &[usize],
        params: &ConvParams,
    ) -> Result<Self> {
        check_size(OPERATION, "the input", input)?;
        check_size(OPERATION, "the tensor of weights", weights)?;
        let spatial = params.slides.len();
        require!(
            (1..=2).contains(&spatial),
            OPERATION,
            "there are {spatial} spatial axes, and a convolution has 1 or 2"
        );
        require!(
            input.len() == spatial + 2 && weights.len() == spatial + 2,
            OPERATION,
            "the input has shape {input:?} and the weights {weights:?}, \
             but with {spatial} spatial axes each must have {} axes",
            spatial + 2
        );

        let groups = params.groups;
        require!(
            groups > 0 && input[1].is_multiple_of(groups) && weights[0].is_multiple_of(groups),
            OPERATION,
            "{groups} groups do not divide the input's {} channels and the weights' first axis of {}",
            input[1],
            weights[0]
        );
        let (channels, columns) = match params.transposed {
            None => (weights[1], weights[0] / groups),
            Some(_) => (weights[0] / groups, weights[1]),
        };
        require!(
            input[1] / groups == channels,
            OPERATION,
            "the input has {} channels in each group, but weights of shape {weights:?} take {channels}",
            input[1] / groups
        );

        let axes = spatial_axes(&input[2..], &weights[2..], params)?;
        let outputs = axes[2 - spatial..].iter().map(|axis| axis.outputs);
        let result: Vec<usize> = [input[0], groups.saturating_mul(columns)]
            .into_iter()
            .chain(outputs)
            .collect();
        check_size(OPERATION, "the result", &result)?;

        Ok(Self {
            dtype,
            input: input.to_vec(),
            weights: weights.to_vec(),
            result,
            groups,
            channels,
            columns,
            axes,
            is_transposed: params.transposed.is_some(),
        })
    }

    /// The bytes of the operands and the result.
    pub(super) fn bytes(&self) -> u64 {
        bytes_of(self.dtype, [&self.input, &self.weights, &self.result])
    }

    pub(super) fn product(&self, y: Reach, x: Reach) -> Product {
        Product {
            dtype: self.dtype,
            groups: self.groups,
            images: self.input[0],
            y,
            x,
            channels: self.channels,
            columns: self.columns,
        }
    }

    /// The weights as a *kernel* have their axes in a product's order, with two for the taps.
    pub(super) fn kernel_shape(&self) -> [usize; 5] {
        let [down, across] = &self.axes;
        [
            self.groups,
            down.taps,
            across.taps,
            self.channels,
            self.columns,
        ]
    }

    pub(super) fn kernel_of_weights(&self, weights: &Tensor) -> Result<Tensor> {
        let [groups, down, across, channels, columns] = self.kernel_shape();
        if self.is_transposed {
            weights
                .reshape([groups, channels, columns, down, across])?
                .dim_shuffle([0, 3, 4, 1, 2])
        } else {
            weights
                .reshape([groups, columns, channels, down, across])?
                .dim_shuffle([0, 3, 4, 2, 1])
        }
    }

    pub(super) fn weights_of_kernel(&self, kernel: &Tensor) -> Result<Tensor> {
        let order = if self.is_transposed {
            [0, 3, 4, 1, 2]
        } else {
            [0, 4, 3, 1, 2]
        };
        kernel.dim_shuffle(order)?.reshape(&self.weights)
    }

    /// An input, a result or an addend, in the axes of a product.
    pub(super) fn grouped_images(&self, tensor: &Tensor) -> Result<Tensor> {
        let (images, channels, height, width) = match *tensor.shape() {
            [images, channels, width] => (images, channels, 1, width),
            [images, channels, height, width] => (images, channels, height, width),
            _ => unreachable!("the rank has been checked"),
        };
        let grouped =
            tensor.reshape([images, self.groups, channels / self.groups, height, width])?;
        grouped.dim_shuffle([1, 0, 3, 4, 2])
    }
}

fn spatial_axes(inputs: &[usize], taps: &[usize], params: &ConvParams) -> Result<[Axis; 2]> {
    if let Some(extra) = &params.transposed {
        require!(
            extra.len() == inputs.len(),
            OPERATION,
            "`transposed` is {extra:?}, and must have an entry for each of {} spatial axes",
            inputs.len()
        );
        let strides = params.slides.iter().map(|slide| slide.stride);
        let phases = strides.fold(1, usize::saturating_mul);
        require!(
            phases <= MAX_PHASES,
            OPERATION,
            "the strides of a transposed convolution multiply to {phases}, past the limit of {MAX_PHASES}"
        );
    }

    let axis = |i: usize| {
        let slide = &params.slides[i];
        match &params.transposed {
            None => slide
                .reach(OPERATION, inputs[i], taps[i], false)
                .map(Axis::ordinary),
            Some(extra) => Axis::transposed(slide, inputs[i], taps[i], extra[i]),
        }
    };
    match inputs.len() {
        1 => Ok([Axis::ordinary(Reach::pointwise(1)), axis(0)?]),
        _ => Ok([axis(0)?, axis(1)?]),
    }
}
