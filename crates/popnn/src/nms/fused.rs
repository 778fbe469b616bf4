//! Wires the fused plan, in which one vertex makes all of an entry's picks.

use codelets::nms::cost::Pace;
use codelets::nms::{CollectBoxes, Fused, FusedMethod, Real};
use poplar_sim::{Graph, Result, Sequence};

use super::operands::Operands;
use super::outputs::ResultTensors;
use super::tiling::Tiling;

/// `C` and `P` are the types that boxes and scores are computed in.
pub(super) fn build<C: Real, P: Real>(
    graph: &mut Graph,
    prog: &mut Sequence,
    tiling: &Tiling,
    method: FusedMethod,
    operands: &Operands,
    result: &ResultTensors,
) -> Result<()> {
    let rules = tiling.rules.rounded::<C, P>();
    let pace = Pace::of(graph.target(), C::DTYPE, P::DTYPE);
    let workspace = method.workspace_len(tiling.shape.scores(), tiling.most_picks, &tiling.rules);

    let step = graph.compute_set("fused");
    for shard in tiling.shards() {
        let slots = result.slots_of(shard.entry, 0..tiling.most_picks)?;
        let picked_boxes = if tiling.spreads_boxes() {
            slots.boxes.slice_axis(1, 0..0)?
        } else {
            slots.boxes
        };
        let vertex = Fused {
            boxes: shard.of(&operands.boxes)?,
            scores: shard.of(&operands.scores)?.typed()?,
            classes: shard.of(&operands.classes)?,
            extent: operands.extent.clone(),
            picked_indices: slots.indices,
            picked_scores: slots.scores,
            picked_boxes,
            picked_classes: slots.classes,
            length: result.lengths.index(shard.entry)?,
            workspace,
            entry: shard.entry as u32,
            method,
            rules,
            pace,
        };
        graph.add_vertex(step, shard.tile, vertex)?;
    }
    prog.add(step);

    if tiling.spreads_boxes() {
        collect_boxes(graph, prog, tiling, pace, operands, result)?;
    }
    result.pad(graph, prog, tiling.most_picks)
}

fn collect_boxes(
    graph: &mut Graph,
    prog: &mut Sequence,
    tiling: &Tiling,
    pace: Pace,
    operands: &Operands,
    result: &ResultTensors,
) -> Result<()> {
    let step = graph.compute_set("collect");
    for shard in tiling.shards() {
        let slots = result.slots_of(shard.entry, 0..tiling.most_picks)?;
        let vertex = CollectBoxes {
            boxes: shard.of(&operands.boxes)?,
            indices: slots.indices,
            length: result.lengths.index(shard.entry)?,
            picked_boxes: slots.boxes,
            pace,
        };
        graph.add_vertex(step, shard.tile, vertex)?;
    }
    prog.add(step);
    Ok(())
}
