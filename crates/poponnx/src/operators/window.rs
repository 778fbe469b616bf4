//! The attributes that say how a window slides, which convolution and pooling share.

use poplar_sim::Result;
use poplin::Slide;

use super::Rule::{self, OneOf};
use super::site::sizes;
use crate::error::ensure;
use crate::node::Node;

pub(super) const AUTO_PAD: (&str, Rule) = (
    "auto_pad",
    OneOf(&["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]),
);

/// An attribute that has `len` sizes, which are all `default` if it is left out.
pub(super) fn per_axis(node: &Node, name: &str, len: usize, default: usize) -> Result<Vec<usize>> {
    let Some(numbers) = node.ints(name).filter(|numbers| !numbers.is_empty()) else {
        return Ok(vec![default; len]);
    };
    ensure!(
        numbers.len() == len,
        "`{name}` has {} entries, and its input needs {len}",
        numbers.len()
    );
    sizes(&format!("an entry of `{name}`"), numbers)
}

/// The slide along each spatial axis, with the padding that the node spells out.
pub(super) fn stated_slides(node: &Node, axes: usize) -> Result<Vec<Slide>> {
    let strides = per_axis(node, "strides", axes, 1)?;
    let dilations = per_axis(node, "dilations", axes, 1)?;
    let pads = match node.text("auto_pad") {
        Some("VALID") => vec![0; 2 * axes],
        _ => per_axis(node, "pads", 2 * axes, 0)?,
    };
    ensure!(
        !strides.contains(&0) && !dilations.contains(&0),
        "a stride or a dilation is 0"
    );

    let slide = |axis: usize| Slide {
        stride: strides[axis],
        dilation: dilations[axis],
        padding: [pads[axis], pads[axes + axis]],
    };
    Ok((0..axes).map(slide).collect())
}

/// The slides of a window over spatial axes of these lengths, with any automatic padding.
pub(super) fn slides(node: &Node, lens: &[usize], window: &[usize]) -> Result<Vec<Slide>> {
    let mut slides = stated_slides(node, lens.len())?;
    if pads_to_same(node) {
        for ((slide, &len), &taps) in slides.iter_mut().zip(lens).zip(window) {
            let total = extent(slide, len.div_ceil(slide.stride), taps).saturating_sub(len);
            slide.padding = halves(node, total);
        }
    }
    Ok(slides)
}

/// Whether the padding is whatever makes the lengths change by just the stride.
pub(super) fn pads_to_same(node: &Node) -> bool {
    matches!(node.text("auto_pad"), Some("SAME_UPPER" | "SAME_LOWER"))
}

/// The entries that a window of so many taps covers in so many positions.
pub(super) fn extent(slide: &Slide, positions: usize, taps: usize) -> usize {
    let travel = positions.saturating_sub(1).saturating_mul(slide.stride);
    let reach = taps.saturating_sub(1).saturating_mul(slide.dilation);
    travel.saturating_add(reach).saturating_add(1)
}

/// Padding shared between the two ends of an axis.
pub(super) fn halves(node: &Node, total: usize) -> [usize; 2] {
    match node.text("auto_pad") {
        Some("SAME_UPPER") => [total / 2, total.div_ceil(2)],
        _ => [total.div_ceil(2), total / 2],
    }
}
