//! Wires the fused plan, in which one vertex makes all of an entry's picks.

use codelets::nms::cost::Pace;
use codelets::nms::{CollectBoxes, Fused, Real};
use poplar_sim::{Graph, Result, Sequence};

use super::operands::Operands;
use super::outputs::ResultTensors;
use super::tiling::Tiling;

/// `C` and `P` are the types that boxes and scores are computed in.
pub(super) fn build<C: Real, P: Real>(
    graph: &mut Graph,
    prog: &mut Sequence,
    tiling: &Tiling,
    operands: &Operands<P>,
    result: &ResultTensors,
) -> Result<()> {
    let job = &tiling.job;
    let step = graph.compute_set("fused");
    for shard in tiling.shards() {
        let slots = result
            .slots
            .part(shard.entries.clone(), 0..job.most_picks)?;
        let picked_boxes = if tiling.spreads_boxes() {
            slots.boxes.slice_axis(1, 0..0)?
        } else {
            slots.boxes
        };
        let vertex = Fused::<C, P> {
            boxes: shard.of(&operands.boxes)?,
            scores: shard.of(&operands.scores)?,
            classes: shard.of(&operands.classes)?,
            extent: operands.extent.clone(),
            picked_indices: slots.indices,
            picked_scores: slots.scores,
            picked_boxes,
            picked_classes: slots.classes,
            lengths: result.lengths.slice(shard.entries.clone())?,
            workspace: job.workspace_len(),
            tallies: job.tally_words(),
            class_thresholds: operands.class_thresholds.clone(),
            span: shard.span(),
            pre_top_k: job.pre_top_k.map_or(u32::MAX, |entrants| entrants as u32),
            method: job.method(),
            rules: job.rules.rounded(),
            pace: Pace::of(graph.target(), C::DTYPE, P::DTYPE),
        };
        graph.add_vertex(step, shard.tile, vertex)?;
    }
    prog.add(step);

    if tiling.spreads_boxes() {
        collect_boxes(graph, prog, tiling, operands, result)?;
    }
    result.pad(graph, prog, job.most_picks)
}

fn collect_boxes<P: Real>(
    graph: &mut Graph,
    prog: &mut Sequence,
    tiling: &Tiling,
    operands: &Operands<P>,
    result: &ResultTensors,
) -> Result<()> {
    let job = &tiling.job;
    let step = graph.compute_set("collect");
    for shard in tiling.shards() {
        let slots = result
            .slots
            .part(shard.entries.clone(), 0..job.most_picks)?;
        let vertex = CollectBoxes {
            boxes: shard.of(&operands.boxes)?,
            indices: slots.indices,
            classes: slots
                .classes
                .slice_axis(2, 0..usize::from(job.shape.box_per_class))?,
            picked_boxes: slots.boxes,
            layout: job.rules.layout,
        };
        graph.add_vertex(step, shard.tile, vertex)?;
    }
    prog.add(step);
    Ok(())
}
