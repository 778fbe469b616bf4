//! Wires the fused strategy: one vertex on each entry's home tile does that entry's whole search.

use codelets::ctc::Decode;
use poplar_sim::{Graph, Result, Sequence, TensorList};

use super::decoded::Decoded;
use super::frames::PreparedFrames;
use super::plan::Plan;

pub(super) fn search(
    graph: &mut Graph,
    prog: &mut Sequence,
    frames: &PreparedFrames,
    plan: &Plan,
) -> Result<Decoded> {
    let format = plan.format();
    let decoded = Decoded::new(graph, plan)?;

    let step = graph.compute_set("decode");
    for entry in 0..plan.shape().batch {
        let labels = decoded.labels.index(entry)?;
        graph.map_to_tile(&labels, plan.home(entry))?;

        let vertex = Decode {
            frames: TensorList::rows(&frames.raw.index(entry)?),
            prepared: frames.prepared.index(entry)?,
            length: frames.lengths.index(entry)?,
            labels,
            lengths: decoded.lengths.index(entry)?,
            log_probs: decoded.log_probs.index(entry)?,
            history: plan.shape().frames * plan.params().beam_width,
            workspace: Decode::workspace_len(format),
            format,
        };
        graph.add_vertex(step, plan.home(entry), vertex)?;
    }
    prog.add(step);
    Ok(decoded)
}
