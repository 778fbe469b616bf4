//! Wires the work before the search, which is done for all frames at once where they are held.
//!
//! The lengths come first, because only a valid frame can be at fault: a frame of −100 is padding
//! at the end of some probabilities, and an error anywhere else.

use codelets::ctc::{
    BLOCK_LEN, Class, FindPadding, FrameHead, InputKind, Measure, MeasureBlocks, MergeShortlists,
    PrepareFrames, RefuseProbabilities, ShortlistSlices, words,
};
use poplar_sim::{Element, Graph, Program, Result, Sequence, Tensor, TensorList};
use popops::{ReduceOp, ReduceParams};

use super::frames::PreparedFrames;
use super::plan::{Holder, Method, Plan};
use super::variables;

/// Where the valid frames of each entry end.
pub(super) enum Lengths {
    /// At these `[batch]` counts.
    Given(Tensor<u32>),
    /// Where the padding starts. A run has `extent` frames, or else all that the plan has room for.
    BeforePadding { extent: Option<Tensor<u32>> },
}

pub(super) fn prepare(
    graph: &mut Graph,
    prog: &mut Sequence,
    data: &Tensor,
    lengths: Lengths,
    plan: &Plan,
) -> Result<PreparedFrames> {
    let frames = prepare_frames(graph, prog, data, lengths, plan)?;
    if plan.params().input == InputKind::Unstated {
        let graph = &mut *graph.scope("check");
        let votes = count_votes(graph, prog, &frames)?;
        refuse_probabilities(graph, prog, &votes, 0)?;
    }
    Ok(frames)
}

/// [`prepare`], without the check of what the frames as a whole look like.
pub(super) fn prepare_frames(
    graph: &mut Graph,
    prog: &mut Sequence,
    data: &Tensor,
    lengths: Lengths,
    plan: &Plan,
) -> Result<PreparedFrames> {
    let mut raw = data.dim_shuffle([1, 0, 2])?;
    // The staged loop would fetch frames that lie elsewhere again in every pass.
    if matches!(plan.method, Method::Staged(_)) && !lies_with_holders(graph, &raw, plan)? {
        let held = variables::frames(graph, "frames", plan)?;
        prog.add(Program::copy(&raw, &held));
        raw = held;
    }

    let lengths = match lengths {
        Lengths::Given(lengths) => lengths,
        Lengths::BeforePadding { extent } => {
            find_lengths(&mut graph.scope("padding"), prog, &raw, extent, plan)?
        }
    };

    let prepared_words = plan.format().prepared_words();
    let mut frames = PreparedFrames {
        raw,
        lengths,
        prepared: variables::per_frame(graph, "shortlists", plan, prepared_words)?,
        votes: variables::per_slice_holder(graph, "votes", plan, 1)?,
        slice_heads: None,
    };
    if plan.holding.slices == 1 {
        prepare_whole(graph, prog, &frames, plan)?;
    } else {
        let heads = prepare_slices(&mut graph.scope("prepare"), prog, &frames, plan)?;
        frames.slice_heads = Some(heads);
    }
    Ok(frames)
}

fn lies_with_holders(graph: &Graph, raw: &Tensor, plan: &Plan) -> Result<bool> {
    for holder in plan.slice_holders() {
        let is_local = graph
            .regions(&holder.slices_of(raw)?)
            .is_ok_and(|regions| regions.iter().all(|region| region.tile() == holder.tile));
        if !is_local || !holder.rows_of(raw)?.is_contiguous() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Each holder finds the last of its frames that is not padding, and the latest ends the entry.
pub(super) fn find_lengths(
    graph: &mut Graph,
    prog: &mut Sequence,
    raw: &Tensor,
    extent: Option<Tensor<u32>>,
    plan: &Plan,
) -> Result<Tensor<u32>> {
    let extent = match extent {
        Some(extent) => extent,
        None => graph.scalar_constant("frames", plan.shape().frames as u32, 0)?,
    };

    let ends = variables::per_slice_holder(graph, "ends", plan, 1)?;
    let step = graph.compute_set("find");
    for holder in plan.slice_holders() {
        let vertex = FindPadding {
            frames: TensorList::rows(&holder.slices_of(raw)?),
            leading: TensorList::rows(&holder.rows_of(raw)?.slice_axis(1, 0..1)?),
            length: extent.clone(),
            end: holder.own_row(&ends)?,
            dtype: raw.dtype(),
            held: holder.held,
        };
        graph.add_vertex(step, holder.tile, vertex)?;
    }
    prog.add(step);

    reduce_rows(graph, prog, &ends.flatten_axes(1..4)?, ReduceOp::Max)
}

/// The valid frames that look like probabilities, less those that do not, as one element.
pub(super) fn count_votes(
    graph: &mut Graph,
    prog: &mut Sequence,
    frames: &PreparedFrames,
) -> Result<Tensor<i64>> {
    // Each slice of a frame casts the whole frame's vote, which leaves the sum's sign as it is.
    reduce_rows(
        graph,
        prog,
        &frames.votes.flatten().expand([0])?,
        ReduceOp::Add,
    )
}

/// Fails the run if the votes are over a limit.
pub(super) fn refuse_probabilities(
    graph: &mut Graph,
    prog: &mut Sequence,
    votes: &Tensor<i64>,
    limit: i64,
) -> Result<()> {
    let step = graph.compute_set("refuse");
    let tile = graph.regions(votes)?[0].tile();
    let votes = votes.clone();
    graph.add_vertex(step, tile, RefuseProbabilities { votes, limit })?;
    prog.add(step);
    Ok(())
}

/// Reduces each row of a matrix. A short input has one holder, and so needs no step for that.
fn reduce_rows<T: Element>(
    graph: &mut Graph,
    prog: &mut Sequence,
    rows: &Tensor<T>,
    op: ReduceOp,
) -> Result<Tensor<T>> {
    if rows.shape()[1] == 1 {
        return Ok(rows.flatten());
    }
    popops::reduce(graph, prog, rows, &ReduceParams::new(op, [1]))?.typed()
}

fn prepare_whole(
    graph: &mut Graph,
    prog: &mut Sequence,
    frames: &PreparedFrames,
    plan: &Plan,
) -> Result<()> {
    let format = plan.format();
    let step = graph.compute_set("prepare");
    for holder in plan.slice_holders() {
        let vertex = PrepareFrames {
            frames: TensorList::rows(&holder.rows_of(&frames.raw)?),
            length: frames.lengths.index(holder.entry)?,
            prepared: holder.rows_of(&frames.prepared)?,
            votes: holder.own_row(&frames.votes)?,
            workspace: PrepareFrames::workspace_len(format),
            format,
            held: holder.held,
        };
        graph.add_vertex(step, holder.tile, vertex)?;
    }
    prog.add(step);
    Ok(())
}

/// Prepares frames that are cut into slices. Returns the heads that stay beside each slice.
fn prepare_slices(
    graph: &mut Graph,
    prog: &mut Sequence,
    frames: &PreparedFrames,
    plan: &Plan,
) -> Result<Tensor<u32>> {
    let format = plan.format();
    let workspace = PrepareFrames::workspace_len(format);
    let measures = measure_blocks(graph, prog, frames, plan)?;

    let room = plan.holding.frames_per_holder;
    let head_words = words::<FrameHead>();
    let wanted = format.shortlist_len();
    let heads = variables::per_slice_holder(graph, "heads", plan, room * head_words)?;
    let contenders = variables::per_slice_holder(graph, "contenders", plan, room * wanted)?;

    let step = graph.compute_set("shortlist");
    for holder in plan.slice_holders() {
        let vertex = ShortlistSlices {
            slices: TensorList::rows(&holder.slices_of(&frames.raw)?),
            measures: holder.rows_of(&measures)?,
            length: frames.lengths.index(holder.entry)?,
            heads: holder.own_row(&heads)?,
            contenders: holder.own_row(&contenders)?,
            votes: holder.own_row(&frames.votes)?,
            workspace,
            format,
            held: holder.held,
            first_class: Class(holder.classes.start as u32),
        };
        graph.add_vertex(step, holder.tile, vertex)?;
    }
    prog.add(step);

    let step = graph.compute_set("merge");
    for holder in plan.holders(0..plan.holding.holders) {
        let vertex = MergeShortlists {
            heads: TensorList::rows(&holder.all_slices(&heads)?),
            contenders: TensorList::rows(&holder.all_slices(&contenders)?),
            prepared: holder.rows_of(&frames.prepared)?,
            workspace,
            format,
        };
        graph.add_vertex(step, holder.tile, vertex)?;
    }
    prog.add(step);
    Ok(heads)
}

/// Returns `[batch, time, blocks × fields]`, which is empty unless the frames are logits.
fn measure_blocks(
    graph: &mut Graph,
    prog: &mut Sequence,
    frames: &PreparedFrames,
    plan: &Plan,
) -> Result<Tensor<f64>> {
    let shape = plan.shape();
    let format = plan.format();
    if !format.kind.is_logits() {
        return graph.variable("measures", [shape.batch, shape.frames, 0]);
    }

    let fields_before =
        |class: usize| class.div_ceil(BLOCK_LEN) * size_of::<Measure>() / size_of::<f64>();
    let axes = [shape.batch, shape.frames, fields_before(shape.classes)];
    let measures = graph.variable("measures", axes)?;

    let step = graph.compute_set("measure");
    for holder in plan.slice_holders() {
        let Holder { classes, tile, .. } = &holder;
        let fields = fields_before(classes.start)..fields_before(classes.end);
        let own = holder.rows_of(&measures)?.slice_axis(1, fields)?;
        graph.map_to_tile(&own, *tile)?;

        let vertex = MeasureBlocks {
            slices: TensorList::rows(&holder.slices_of(&frames.raw)?),
            length: frames.lengths.index(holder.entry)?,
            measures: TensorList::rows(&own),
            workspace: PrepareFrames::workspace_len(format),
            format,
            held: holder.held,
            first_class: Class(classes.start as u32),
        };
        graph.add_vertex(step, *tile, vertex)?;
    }
    prog.add(step);
    Ok(measures)
}
