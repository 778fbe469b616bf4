//! The one form to which every matrix product and convolution is brought.
//!
//! It is a grouped convolution of images with their channels last. A matrix product is the case of
//! one image, one pixel high, under a window of one tap; its batch is the groups.
//!
//! | tensor | axes |
//! | --- | --- |
//! | left | groups, images, input y, input x, channels |
//! | right | groups, taps, channels, columns |
//! | output, addend | groups, images, output y, output x, columns |
//! | bias | groups, columns |
//!
//! All of these are views of the caller's tensors, so the form costs no copy.

use codelets::product::Bounds;
use codelets::window::Reach;
use poplar_sim::limits::MAX_ELEMENTS;
use poplar_sim::{DType, Result, Tensor, require};

/// The axes of the left operand and of the output that are y and x.
const IMAGE_AXES: [usize; 2] = [2, 3];

/// The sizes of a product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Product {
    pub dtype: DType,
    pub groups: usize,
    pub images: usize,
    pub y: Reach,
    pub x: Reach,
    /// Those of the input, in each group.
    pub channels: usize,
    /// The channels of the output, in each group.
    pub columns: usize,
}

/// The tensors of a [`Product`].
#[derive(Clone)]
pub(crate) struct Operands {
    pub left: Tensor,
    pub right: Tensor,
    pub bias: Option<Tensor>,
    pub addend: Option<Tensor>,
    pub bounds: Bounds,
    pub output: Tensor,
}

impl Product {
    /// `groups` matrices of `rows × depth`, each times one of `depth × columns`.
    pub(crate) fn of_matrices(dtype: DType, [groups, rows, depth, columns]: [usize; 4]) -> Self {
        Self {
            dtype,
            groups,
            images: 1,
            y: Reach::pointwise(1),
            x: Reach::pointwise(rows),
            channels: depth,
            columns,
        }
    }

    pub(crate) fn taps(&self) -> usize {
        self.y.taps * self.x.taps
    }

    /// The output pixels of each group.
    pub(crate) fn rows(&self) -> usize {
        self.images * self.y.outputs * self.x.outputs
    }

    /// The terms of each sum.
    pub(crate) fn depth(&self) -> usize {
        self.taps() * self.channels
    }

    pub(crate) fn has_patches(&self) -> bool {
        !(self.y.is_pointwise() && self.x.is_pointwise())
    }

    pub(crate) fn left_shape(&self) -> [usize; 5] {
        [
            self.groups,
            self.images,
            self.y.inputs,
            self.x.inputs,
            self.channels,
        ]
    }

    pub(crate) fn right_shape(&self) -> [usize; 4] {
        [self.groups, self.taps(), self.channels, self.columns]
    }

    pub(crate) fn output_shape(&self) -> [usize; 5] {
        [
            self.groups,
            self.images,
            self.y.outputs,
            self.x.outputs,
            self.columns,
        ]
    }

    /// The same product, as one of matrices if its window only picks pixels. It then has no patches
    /// to put together, and its rows can be cut anywhere.
    pub(crate) fn simplified(&self) -> Self {
        let only_picks = |reach: &Reach| {
            let end = reach.start + reach.span(reach.outputs) as isize;
            reach.taps == 1 && reach.start >= 0 && end <= reach.inputs as isize
        };
        if only_picks(&self.y) && only_picks(&self.x) {
            let sizes = [self.groups, self.rows(), self.channels, self.columns];
            Self::of_matrices(self.dtype, sizes)
        } else {
            *self
        }
    }

    /// The operands of the [simplified](Self::simplified) product.
    pub(crate) fn simplify(&self, operands: Operands) -> Result<Operands> {
        let simple = self.simplified();
        if simple == *self {
            return Ok(operands);
        }

        let mut left = operands.left;
        for (axis, reach) in IMAGE_AXES.into_iter().zip([self.y, self.x]) {
            let (inputs, _) = reach.part(0..reach.outputs);
            left = left
                .slice_axis(axis, inputs)?
                .sub_sample(reach.stride, axis)?;
        }
        let as_rows = |tensor: Tensor| tensor.reshape(simple.output_shape());
        Ok(Operands {
            left: left.reshape(simple.left_shape())?,
            addend: operands.addend.map(as_rows).transpose()?,
            output: as_rows(operands.output)?,
            ..operands
        })
    }
}

/// The bytes of tensors of these shapes.
pub(crate) fn bytes_of(dtype: DType, shapes: [&[usize]; 3]) -> u64 {
    let elements = shapes.map(|shape| shape.iter().product::<usize>());
    (elements.iter().sum::<usize>() * dtype.size()) as u64
}

/// Checks that both operands are floats of one type, and returns it.
pub(crate) fn common_type(operation: &'static str, left: DType, right: DType) -> Result<DType> {
    require!(
        left == right,
        operation,
        "the operands are {left} and {right}; convert one, so that they have the same type"
    );
    require!(
        left.is_float(),
        operation,
        "the operands are {left}, and must be float16, float32 or float64"
    );
    Ok(left)
}

/// Checks that a tensor could have a shape, so that no product of its sizes overflows.
pub(crate) fn check_size(operation: &'static str, what: &str, shape: &[usize]) -> Result<()> {
    let elements = shape
        .iter()
        .fold(1usize, |all, &size| all.saturating_mul(size.max(1)));
    require!(
        elements <= MAX_ELEMENTS,
        operation,
        "{what} has shape {shape:?}, which is past the limit of {MAX_ELEMENTS} elements"
    );
    Ok(())
}
