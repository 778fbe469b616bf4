//! Wires the fused strategy: one vertex searches each entry.

use codelets::ctc::Decode;
use poplar_sim::{Graph, Result, Sequence};

use super::frames::{Frames, Span};
use super::{Decoded, Plan};

pub(super) fn search(
    graph: &mut Graph,
    prog: &mut Sequence,
    all: &Frames,
    plan: &Plan,
) -> Result<Decoded> {
    let (decoded, step, format) = (
        Decoded::new(graph, plan)?,
        graph.compute_set("decode"),
        plan.format(),
    );
    let (history, workspace) = (
        plan.shape.frames * plan.params.beam_width,
        Decode::workspace_len(format),
    );
    for entry in 0..plan.shape.batch {
        let (paths, tile) = (decoded.index(entry)?, plan.tile(entry, 0));
        paths.map_to_tile(graph, tile)?;
        let Decoded {
            labels,
            lengths,
            log_probs,
        } = paths;
        let Span {
            frames,
            prepared,
            length,
        } = all.span(entry, 0..plan.shape.frames)?;
        graph.add_vertex(
            step,
            tile,
            Decode {
                frames,
                prepared,
                length,
                labels,
                lengths,
                log_probs,
                history,
                workspace,
                format,
            },
        )?;
    }
    prog.add(step);
    Ok(decoded)
}
