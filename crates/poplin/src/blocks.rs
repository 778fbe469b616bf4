//! Cuts blocks out of a product's tensors, as lists that a kernel can read where they lie.

use std::ops::Range;

use codelets::product::{RightLayout, panel_columns};
use poplar_sim::{Result, Tensor, TensorList};

/// A block of the left operand, the output or the addend.
pub(crate) fn of_images(
    tensor: &Tensor,
    groups: &Range<usize>,
    pixels: &[Range<usize>; 3],
    channels: &Range<usize>,
) -> Result<Tensor> {
    let ranges = [groups].into_iter().chain(pixels).chain([channels]);
    tensor.slice_leading(ranges.cloned())
}

/// A block of the right operand.
pub(crate) fn of_weights(
    right: &Tensor,
    groups: &Range<usize>,
    channels: &Range<usize>,
    columns: &Range<usize>,
) -> Result<Tensor> {
    let taps = 0..right.shape()[1];
    right.slice_leading([groups, &taps, channels, columns].map(Range::clone))
}

/// The rows of a block's images, whose last two axes are x and the channels.
pub(crate) fn image_rows(block: &Tensor) -> Result<TensorList> {
    let rank = block.rank();
    Ok(TensorList::rows(&block.flatten_axes(rank - 2..rank)?))
}

/// The vectors of a block of the right operand. They are panels, unless rows would save gathering.
pub(crate) fn weight_list(block: &Tensor) -> Result<(TensorList, RightLayout)> {
    if block.is_empty() {
        return Ok((TensorList::new(), RightLayout::Panels));
    }

    let panels = panels(block)?;
    if !starts_with_a_run(&panels[0])? && block.shape()[3] > 1 && starts_with_a_run(block)? {
        return Ok((TensorList::rows(block), RightLayout::Rows));
    }

    let mut list = TensorList::new();
    for panels in &panels {
        list.push_rows(panels);
    }
    Ok((list, RightLayout::Panels))
}

/// A block of the right operand with a row for each panel: one tensor for the whole panels, if there
/// are any, and then one for the narrow ones.
pub(crate) fn panels(block: &Tensor) -> Result<Vec<Tensor>> {
    let [groups, taps, channels, columns] = block.shape()[..] else {
        unreachable!("the right operand has four axes")
    };

    let mut tensors = Vec::new();
    for Stretch { range, count, len } in Stretch::of(columns, panel_columns(block.dtype())) {
        let split = block
            .slice_axis(3, range)?
            .reshape([groups, taps, channels, count, len])?;
        let by_panel = split.dim_shuffle([0, 3, 1, 2, 4])?;
        tensors.push(by_panel.reshape([groups * count, taps * channels * len])?);
    }
    Ok(tensors)
}

/// Neighbouring pieces of an axis that have the same length.
pub(crate) struct Stretch {
    pub range: Range<usize>,
    pub count: usize,
    pub len: usize,
}

impl Stretch {
    /// The whole pieces of an axis, and then its remainder, leaving out either if it is empty.
    pub(crate) fn of(axis_len: usize, piece_len: usize) -> impl Iterator<Item = Self> {
        let count = axis_len / piece_len;
        let end = count * piece_len;
        let whole = Self {
            range: 0..end,
            count,
            len: piece_len,
        };
        let remainder = Self {
            range: end..axis_len,
            count: 1,
            len: axis_len - end,
        };
        [whole, remainder]
            .into_iter()
            .filter(|stretch| !stretch.range.is_empty())
    }
}

/// Whether the first vector along the last axis is one run of memory.
fn starts_with_a_run(tensor: &Tensor) -> Result<bool> {
    let firsts = std::iter::repeat_n(0..1, tensor.rank() - 1);
    Ok(tensor.slice_leading(firsts)?.is_contiguous())
}
