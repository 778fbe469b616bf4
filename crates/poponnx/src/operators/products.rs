//! Matrix products and convolutions.

use poplar_sim::Result;
use poplin::ConvParams;
use popops::ReduceOp;
use popops::expr::{_1, _2};

use super::Operator;
use super::Rule::{Float, Int, Ints, Window};
use super::reductions::reduce;
use super::site::{Site, size};
use super::views::drop_axes;
use super::window::{self, AUTO_PAD};
use crate::error::ensure;
use crate::trace::{Kind, Product, Value};

const MOST_SPATIAL_AXES: usize = 2;

pub(super) const OPERATORS: &[Operator] = &[
    Operator::new("MatMul", 2..=2, |site| {
        matmul(site, site.input(0), site.input(1))
    }),
    Operator::new("Gemm", 2..=3, gemm).attributes(&[
        ("alpha", Float),
        ("beta", Float),
        ("transA", Int),
        ("transB", Int),
    ]),
    Operator::new("Conv", 2..=3, conv).attributes(&[
        AUTO_PAD,
        ("dilations", Ints),
        ("group", Int),
        ("kernel_shape", Window(MOST_SPATIAL_AXES)),
        ("pads", Ints),
        ("strides", Ints),
    ]),
    Operator::new("ConvTranspose", 2..=3, conv_transpose).attributes(&[
        AUTO_PAD,
        ("dilations", Ints),
        ("group", Int),
        ("kernel_shape", Window(MOST_SPATIAL_AXES)),
        ("output_padding", Ints),
        ("output_shape", Ints),
        ("pads", Ints),
        ("strides", Ints),
    ]),
];

fn matmul(site: &mut Site<'_>, left: Value, right: Value) -> Result<Value> {
    if site.dtype(left).is_integer() {
        return integer_matmul(site, left, right);
    }
    site.add(Kind::Product(Product::new(None)), &[left, right])
}

/// The matrix unit takes only floats. So every term is formed, and the inner axis is summed:
/// `[…, rows, inner, 1] × […, 1, inner, columns]`.
fn integer_matmul(site: &mut Site<'_>, left: Value, right: Value) -> Result<Value> {
    let mut left_shape = site.shape(left);
    let mut right_shape = site.shape(right);
    let has_rows = left_shape.len() > 1;
    let has_columns = right_shape.len() > 1;
    let right_inner = right_shape.iter().rev().nth(has_columns.into());
    ensure!(
        right_inner.is_some() && left_shape.last() == right_inner,
        "shapes {left_shape:?} and {right_shape:?} cannot be multiplied"
    );

    if has_columns {
        left_shape.push(1);
    }
    if has_rows && has_columns {
        right_shape.insert(right_shape.len() - 2, 1);
    }
    let left = site.reshape(left, &left_shape)?;
    let right = site.reshape(right, &right_shape)?;

    let terms = site.map(_1 * _2, &[left, right])?;
    let inner = site.rank(terms) - 1 - usize::from(has_columns);
    let sums = reduce(site, terms, ReduceOp::Add, &[inner])?;
    drop_axes(site, sums, &[inner])
}

fn gemm(site: &mut Site<'_>) -> Result<Value> {
    let left = matrix(site, 0, "transA")?;
    let right = matrix(site, 1, "transB")?;
    let product = matmul(site, left, right)?;
    let product = scaled(site, product, "alpha")?;

    // As in BLAS, a beta of 0 ignores the addend, even if it holds a NaN.
    let Some(addend) = site
        .optional(2)
        .filter(|_| site.node.float("beta", 1.0) != 0.0)
    else {
        return Ok(product);
    };
    let addend = scaled(site, addend, "beta")?;
    site.map(_1 + _2, &[product, addend])
}

/// An input, with its last two axes swapped if an attribute says so.
fn matrix(site: &mut Site<'_>, position: usize, transposes: &str) -> Result<Value> {
    let input = site.input(position);
    let rank = site.rank(input);
    if rank < 2 || !site.node.flag(transposes, false) {
        return Ok(input);
    }
    let order = (0..rank - 2).chain([rank - 1, rank - 2]);
    site.permute(input, order.collect())
}

fn scaled(site: &mut Site<'_>, value: Value, attribute: &str) -> Result<Value> {
    match site.node.float(attribute, 1.0) {
        1.0 => Ok(value),
        factor => site.map(_1 * factor, &[value]),
    }
}

/// The lengths of the input's spatial axes, and the window's.
fn spatial_shapes(site: &Site<'_>) -> Result<(Vec<usize>, Vec<usize>)> {
    let input = site.shape_with_channels()?;
    let weights = site.shape(site.input(1));
    let axes = input.len() - 2;
    ensure!(
        (1..=MOST_SPATIAL_AXES).contains(&axes),
        "{} over {axes} spatial axes is not supported",
        site.node.op_type
    );
    ensure!(
        weights.len() == input.len(),
        "weights of shape {weights:?} do not suit an input of shape {input:?}"
    );
    Ok((input[2..].to_vec(), weights[2..].to_vec()))
}

fn conv(site: &mut Site<'_>) -> Result<Value> {
    let (lens, taps) = spatial_shapes(site)?;
    let slides = window::slides(site.node, &lens, &taps)?;
    convolve(site, ConvParams::new(slides))
}

fn conv_transpose(site: &mut Site<'_>) -> Result<Value> {
    let node = site.node;
    let (lens, taps) = spatial_shapes(site)?;
    let axes = lens.len();
    let mut slides = window::stated_slides(node, axes)?;
    let mut output_padding = window::per_axis(node, "output_padding", axes, 0)?;

    // Some exporters list the batch and the channels too.
    let stated_lens = node
        .ints("output_shape")
        .filter(|stated| !stated.is_empty());
    let stated_lens = stated_lens.map(|stated| &stated[stated.len().saturating_sub(axes)..]);
    ensure!(
        stated_lens.is_none_or(|stated| stated.len() == axes),
        "`output_shape` lacks an axis"
    );

    for (axis, slide) in slides.iter_mut().enumerate() {
        let wanted = match stated_lens {
            Some(stated) => size("an entry of `output_shape`", stated[axis])?,
            None if window::pads_to_same(node) => lens[axis].saturating_mul(slide.stride),
            None => continue,
        };
        let full =
            window::extent(slide, lens[axis], taps[axis]).saturating_add(output_padding[axis]);
        slide.padding = window::halves(node, full.saturating_sub(wanted));
        output_padding[axis] += wanted.saturating_sub(full);
    }

    let mut params = ConvParams::new(slides);
    params.transposed = Some(output_padding);
    convolve(site, params)
}

fn convolve(site: &mut Site<'_>, mut params: ConvParams) -> Result<Value> {
    params.groups = size("`group`", site.node.int("group").unwrap_or(1))?;
    let product = Product {
        has_bias: site.optional(2).is_some(),
        ..Product::new(Some(params))
    };
    let operands = site.inputs();
    site.add(Kind::Product(product), &operands)
}
