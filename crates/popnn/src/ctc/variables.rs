//! Makes variables that lie where a plan puts their users. The first axis is always the batch.

use std::ops::Range;

use poplar_sim::{Element, Graph, Result, Tensor};

use super::plan::{Plan, TileShare};

/// `[batch, time, classes]` of the data's type, with each slice of a frame on its holder.
pub(super) fn frames(graph: &mut Graph, name: &str, plan: &Plan) -> Result<Tensor> {
    let shape = plan.shape();
    let frames = graph.variable_of(
        name,
        shape.dtype,
        [shape.batch, shape.frames, shape.classes],
    )?;
    for holder in plan.slice_holders() {
        graph.map_to_tile(&holder.slices_of(&frames)?, holder.tile)?;
    }
    Ok(frames)
}

/// `[batch, time, row_len]`, with each frame's row on the tile that holds the frame.
pub(super) fn per_frame(
    graph: &mut Graph,
    name: &str,
    plan: &Plan,
    row_len: usize,
) -> Result<Tensor<u32>> {
    let shape = plan.shape();
    let rows = graph.variable(name, [shape.batch, shape.frames, row_len])?;
    for holder in plan.holders(0..plan.holding.holders) {
        graph.map_to_tile(&holder.rows_of(&rows)?, holder.tile)?;
    }
    Ok(rows)
}

/// `[batch, holders, slices, row_len]`, with a row on each tile that holds a slice.
pub(super) fn per_slice_holder<T: Element>(
    graph: &mut Graph,
    name: &str,
    plan: &Plan,
    row_len: usize,
) -> Result<Tensor<T>> {
    let holding = &plan.holding;
    let axes = [plan.shape().batch, holding.holders, holding.slices, row_len];
    let rows = graph.variable(name, axes)?;
    for holder in plan.slice_holders() {
        graph.map_to_tile(&holder.own_row(&rows)?, holder.tile)?;
    }
    Ok(rows)
}

/// `[batch, count, row_len]`, with a row on every `spacing`th of some holders.
pub(super) fn per_holder(
    graph: &mut Graph,
    name: &str,
    plan: &Plan,
    holders: Range<usize>,
    spacing: usize,
    row_len: usize,
) -> Result<Tensor<u32>> {
    let holders = holders.step_by(spacing).enumerate();
    let shares = holders.map(|(row, holder)| TileShare {
        items: row..row + 1,
        position: plan.holder_position(holder, 0),
    });
    spread(graph, name, plan, shares, row_len)
}

/// `[batch, items, row_len]`, on each entry's home tile.
pub(super) fn at_home<T: Element>(
    graph: &mut Graph,
    name: &str,
    plan: &Plan,
    items: usize,
    row_len: usize,
) -> Result<Tensor<T>> {
    let all = TileShare {
        items: 0..items,
        position: 0,
    };
    spread(graph, name, plan, [all], row_len)
}

/// `[batch, items, row_len]`, whose items lie on the tiles of the shares that cover them in order.
pub(super) fn spread<T: Element>(
    graph: &mut Graph,
    name: &str,
    plan: &Plan,
    shares: impl IntoIterator<Item = TileShare>,
    row_len: usize,
) -> Result<Tensor<T>> {
    let shares: Vec<TileShare> = shares.into_iter().collect();
    let items = shares.last().map_or(0, |last| last.items.end);
    let variable = graph.variable(name, [plan.shape().batch, items, row_len])?;

    for entry in 0..plan.shape().batch {
        for share in &shares {
            let tile = plan.tile(entry, share.position);
            graph.map_to_tile(&share.of(&variable, entry)?, tile)?;
        }
    }
    Ok(variable)
}
