//! Wires the fused strategy: one vertex on each entry's home tile does that entry's whole search.

use codelets::ctc::{Decode, search_len};
use poplar_sim::{Graph, Result, Sequence, Tensor, TensorList};

use super::decoded::Decoded;
use super::frames::PreparedFrames;
use super::plan::Plan;

pub(super) fn search(
    graph: &mut Graph,
    prog: &mut Sequence,
    frames: &PreparedFrames,
    tables: &[Tensor<u8>],
    plan: &Plan,
) -> Result<Decoded> {
    let format = plan.search_format();
    let scorer = plan.scorer();
    let decoded = Decoded::new(graph, plan)?;
    let label_fields = decoded.label_fields()?;
    let own_totals = plan.scoring().map_or(0, |_| plan.params().top_paths);

    let step = graph.compute_set("decode");
    for entry in 0..plan.shape().batch {
        let mut labels = TensorList::new();
        for field in &label_fields {
            let field = field.index(entry)?;
            graph.map_to_tile(&field, plan.home(entry))?;
            labels.push(&field);
        }

        let vertex = Decode {
            frames: TensorList::rows(&frames.raw.index(entry)?),
            prepared: frames.prepared.index(entry)?,
            length: frames.lengths.index(entry)?,
            tables: tables.iter().cloned().collect(),
            labels,
            lengths: decoded.lengths.index(entry)?,
            log_probs: decoded.log_probs.index(entry)?,
            totals: decoded.totals.index(entry)?.slice(0..own_totals)?,
            history: plan.shape().frames * format.history().frame_words(),
            memory: search_len(format, scorer.first()),
            scorer: scorer.clone(),
            format,
        };
        graph.add_vertex(step, plan.home(entry), vertex)?;
    }
    prog.add(step);
    Ok(decoded)
}
