//! Wires the fused strategy: one vertex on each entry's first tile does that entry's alignment.

use codelets::ctc::align::{Align, workspace_len};
use poplar_sim::{Graph, Result, Sequence, TensorList};

use super::operands::{Aligned, Prepared};
use super::plan::AlignPlan;

pub(super) fn add(
    graph: &mut Graph,
    prog: &mut Sequence,
    prepared: &Prepared,
    aligned: &Aligned,
    plan: &AlignPlan,
    interval: usize,
) -> Result<()> {
    let table = plan.table();
    let checkpoints = table.rows.div_ceil(interval);

    let step = graph.compute_set("sweep");
    for entry in 0..plan.shape().batch {
        let vertex = Align {
            frames: TensorList::rows(&prepared.frames.raw.index(entry)?),
            prepared: prepared.frames.prepared.index(entry)?,
            length: prepared.frames.lengths.index(entry)?,
            columns: prepared.columns.index(entry)?,
            text_length: prepared.text_lengths.index(entry)?,
            starts: aligned.starts.index(entry)?,
            ends: aligned.ends.index(entry)?,
            confidences: aligned.confidences.index(entry)?,
            log_prob: aligned.log_probs.index(entry)?,
            row: 2 * table.columns,
            checkpoints: checkpoints * 2 * table.columns,
            bands: checkpoints * 2,
            moves: table.moves_between_checkpoints(interval),
            workspace: workspace_len(plan.format(), table.columns),
            interval: interval as u32,
            format: plan.format(),
            entry: entry as u32,
        };
        graph.add_vertex(step, plan.tile(entry, 0), vertex)?;
    }
    prog.add(step);
    Ok(())
}
