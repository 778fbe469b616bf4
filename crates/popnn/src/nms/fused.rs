//! Wires the fused plan: one vertex for each entry, in one step.

use codelets::nms::Fused;
use codelets::nms::cost::Pace;
use poplar_sim::{Graph, Result, Sequence};

use super::outputs::Outputs;
use super::{Inputs, Plan};

pub(super) fn build(
    graph: &mut Graph,
    prog: &mut Sequence,
    plan: &Plan,
    inputs: &Inputs,
    outputs: &Outputs,
) -> Result<()> {
    let operands = inputs.operands(graph, prog, plan, false)?;
    let step = graph.compute_set("fused");
    for shard in plan.shards() {
        let slots = outputs
            .slots
            .part(shard.entry..shard.entry + 1, 0..plan.picks)?;
        let vertex = Fused {
            boxes: shard.of(&operands.boxes)?,
            scores: shard.of(&operands.scores)?,
            classes: shard.of(&operands.classes)?,
            picked_indices: slots.indices,
            picked_scores: slots.scores,
            picked_boxes: slots.boxes,
            picked_classes: slots.classes,
            length: outputs.lengths.index(shard.entry)?,
            workspace: Fused::workspace_words(plan.shape.scores(), plan.picks),
            entry: shard.entry as u32,
            rules: plan.rules,
            pace: Pace::of(graph.target()),
        };
        graph.add_vertex(step, shard.tile, vertex)?;
    }
    prog.add(step);
    Ok(())
}
