//! The frames of a batch, checked and shortlisted where they are held. Both strategies start from these.

use std::ops::Range;

use codelets::ctc::PrepareFrames;
use poplar_sim::{DType, Graph, Program, Result, Sequence, Tensor, TensorList};

use super::Plan;
use super::plan::Holder;

pub(super) struct Frames {
    /// `[batch, time, classes]`.
    raw: Tensor,
    /// `[batch, time, words]`.
    prepared: Tensor<u32>,
    /// `[batch]`.
    pub(super) lengths: Tensor<u32>,
}

/// The fields through which a vertex reads some frames of one entry.
pub(super) struct Span {
    pub(super) frames: TensorList,
    pub(super) prepared: Tensor<u32>,
    pub(super) length: Tensor<u32>,
}

/// A `[batch, time, width]` variable with each frame's row on the tile that holds the frame.
pub(super) fn by_holder(
    graph: &mut Graph,
    name: &str,
    dtype: DType,
    plan: &Plan,
    width: usize,
) -> Result<Tensor> {
    let rows = graph.variable_of(name, dtype, [plan.shape.batch, plan.shape.frames, width])?;
    for Holder {
        entry,
        frames,
        tile,
        ..
    } in plan.holders()
    {
        graph.map_to_tile(&rows.index(entry)?.slice(frames)?, tile)?;
    }
    Ok(rows)
}

fn lies_with_holders(graph: &Graph, raw: &Tensor, plan: &Plan) -> Result<bool> {
    for Holder {
        entry,
        frames,
        tile,
        ..
    } in plan.holders()
    {
        let held = raw.index(entry)?.slice(frames)?;
        let is_local = || {
            graph
                .regions(&held)
                .is_ok_and(|regions| regions.iter().all(|region| region.tile() == tile))
        };
        if !held.is_contiguous() || !is_local() {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Frames {
    pub(super) fn prepare(
        graph: &mut Graph,
        prog: &mut Sequence,
        data: &Tensor,
        lengths: Tensor<u32>,
        plan: &Plan,
    ) -> Result<Self> {
        let format = plan.format();
        let prepared = by_holder(
            graph,
            "shortlists",
            DType::U32,
            plan,
            format.prepared_words(),
        )?
        .typed()?;
        let mut raw = data.dim_shuffle([1, 0, 2])?;
        // A loop would fetch frames that lie elsewhere again in every pass.
        if plan.stages.is_some() && !lies_with_holders(graph, &raw, plan)? {
            let held = by_holder(graph, "frames", raw.dtype(), plan, plan.shape.classes)?;
            prog.add(Program::copy(&raw, &held));
            raw = held;
        }
        let all = Self {
            raw,
            prepared,
            lengths,
        };
        let step = graph.compute_set("prepare");
        for Holder {
            entry,
            frames: held,
            tile,
            ..
        } in plan.holders()
        {
            let Span {
                frames,
                prepared,
                length,
            } = all.span(entry, held.clone())?;
            let vertex = PrepareFrames {
                frames,
                length,
                prepared,
                contenders: format.contender_len(),
                widened: if format.is_half {
                    plan.shape.classes
                } else {
                    0
                },
                format,
                entry: entry as u32,
                first: held.start as u32,
                capacity: plan.shape.frames as u32,
            };
            graph.add_vertex(step, tile, vertex)?;
        }
        prog.add(step);
        Ok(all)
    }

    pub(super) fn span(&self, entry: usize, frames: Range<usize>) -> Result<Span> {
        Ok(Span {
            frames: TensorList::rows(&self.raw.index(entry)?.slice(frames.clone())?),
            prepared: self.prepared.index(entry)?.slice(frames)?,
            length: self.lengths.index(entry)?,
        })
    }
}
