//! The frames of a batch, checked and shortlisted where they are held. Both strategies start from these.

use std::ops::Range;

use codelets::ctc::PrepareFrames;
use poplar_sim::{DType, Graph, Result, Sequence, Tensor, TensorList};

use super::Plan;
use super::plan::Holder;

pub(super) struct Frames {
    /// `[batch, time, classes]`, as the caller gave it.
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
    for Holder { entry, frames, tile, .. } in plan.holders() {
        graph.map_to_tile(&rows.index(entry)?.slice(frames)?, tile)?;
    }
    Ok(rows)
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
        let prepared = by_holder(graph, "shortlists", DType::U32, plan, format.prepared_words())?.typed()?;
        let all = Self { raw: data.dim_shuffle([1, 0, 2])?, prepared, lengths };
        let step = graph.compute_set("prepare");
        for Holder { entry, frames: held, tile, .. } in plan.holders() {
            let Span { frames, prepared, length } = all.span(entry, held.clone())?;
            let vertex = PrepareFrames {
                frames,
                length,
                prepared,
                contenders: format.contender_len(),
                widened: if format.is_half { plan.shape.classes } else { 0 },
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
