//! Makes a product's operands, in the order and on the tiles that suit its plan.
//!
//! The right operand is stored as the kernel reads it, so that constant weights are packed once,
//! when they are loaded. For each panel of columns it holds the first chunk of channels for every
//! tap, then the next chunk, and so on:
//!
//! ```text
//!   [groups] [panels] [chunks] [taps] [channels of a chunk] [columns of a panel]
//! ```
//!
//! Each block lies on the tiles that use it. One that a single tile uses then never moves, and the
//! sending of the others is shared evenly.

use codelets::product::panel_columns;
use poplar_sim::mapping::Split;
use poplar_sim::{DType, Graph, Result, Tensor};

use crate::blocks::{self, Stretch};
use crate::tiling::Tiling;

/// One of the two operands of a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// The left matrix, or the input of a convolution.
    Left,
    /// The right matrix, or the weights of a convolution.
    Right,
}

/// A row-major variable that is spread evenly over the first `tiles`.
pub(crate) fn spread(
    graph: &mut Graph,
    name: &str,
    dtype: DType,
    shape: &[usize],
    tiles: usize,
) -> Result<Tensor> {
    let tensor = graph.variable_of(name, dtype, shape)?;
    graph.on_tiles(0..tiles)?.map_linearly(&tensor)?;
    Ok(tensor)
}

/// The left operand of a product without patches. It is row-major.
pub(crate) fn left(
    graph: &mut Graph,
    name: &str,
    shape: &[usize],
    tiling: &Tiling,
) -> Result<Tensor> {
    let dtype = tiling.product.dtype;
    let tensor = graph.variable_of(name, dtype, shape)?;
    let left = tensor.reshape(tiling.product.left_shape())?;

    for first_block in (0..tiling.blocks()).step_by(tiling.columns.parts()) {
        let block = tiling.block(first_block);
        for chunk in 0..tiling.chunks() {
            let channels = tiling.channels.part(chunk);
            let part = blocks::of_images(&left, &block.groups, &block.pixels.inputs, &channels)?;
            let users = (0..tiling.columns.parts()).map(|i| tiling.tile(first_block + i, chunk));
            share_among(graph, &part, users)?;
        }
    }
    Ok(tensor)
}

/// The right operand, in the axes of a [`Product`](crate::product::Product).
pub(crate) fn right(graph: &mut Graph, name: &str, tiling: &Tiling) -> Result<Tensor> {
    let right = packed(graph, name, tiling)?;
    if right.is_empty() {
        return Ok(right);
    }

    for groups in 0..tiling.groups.parts() {
        for columns in 0..tiling.columns.parts() {
            let first_block = tiling.block(tiling.block_number(groups, 0, columns));
            for chunk in 0..tiling.chunks() {
                let channels = tiling.channels.part(chunk);
                let part = blocks::of_weights(
                    &right,
                    &first_block.groups,
                    &channels,
                    &first_block.columns,
                )?;

                let user =
                    |pixels| tiling.tile(tiling.block_number(groups, pixels, columns), chunk);
                for panels in blocks::panels(&part)? {
                    share_among(graph, &panels, (0..tiling.pixels.parts()).map(user))?;
                }
            }
        }
    }
    Ok(right)
}

fn packed(graph: &mut Graph, name: &str, tiling: &Tiling) -> Result<Tensor> {
    let product = &tiling.product;
    let shape = product.right_shape();
    let [groups, taps, channels, columns] = shape;
    if shape.contains(&0) {
        return graph.variable_of(name, product.dtype, shape);
    }

    let stored = graph.variable_of(name, product.dtype, [shape.iter().product()])?;
    // With one tap, chunks follow each other anyway.
    let chunk_len = if taps == 1 {
        channels
    } else {
        tiling.channels.block
    };

    let mut side_by_side = Vec::new();
    for panels in Stretch::of(columns, panel_columns(product.dtype)) {
        let per_column = groups * product.depth();
        let elements = per_column * panels.range.start..per_column * panels.range.end;
        let by_panel =
            stored
                .slice(elements)?
                .reshape([groups, panels.count, product.depth(), panels.len])?;

        let mut stacked = Vec::new();
        for chunks in Stretch::of(channels, chunk_len) {
            let terms =
                by_panel.slice_axis(2, taps * chunks.range.start..taps * chunks.range.end)?;
            let split = terms.reshape_partial(2..3, [chunks.count, taps, chunks.len])?;
            let in_order = split.dim_shuffle([0, 3, 2, 4, 1, 5])?;
            stacked.push(in_order.reshape([
                groups,
                taps,
                chunks.range.len(),
                panels.range.len(),
            ])?);
        }
        side_by_side.push(Tensor::concat(&stacked, 2)?);
    }
    Tensor::concat(&side_by_side, 3)
}

fn share_among(
    graph: &mut Graph,
    block: &Tensor,
    tiles: impl ExactSizeIterator<Item = usize>,
) -> Result<()> {
    let split = Split::among(tiles.len()).grain(panel_columns(block.dtype()));
    graph.map_split(block, split, tiles)
}
