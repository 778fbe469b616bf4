//! Wires the history: it grows on the tiles that hold the frames, and the paths are traced back through them.

use std::mem::offset_of;

use codelets::ctc::{Beam, NONE, RecordWinners, TracePaths, WriteOutput};
use poplar_sim::{ComputeSet, DType, Graph, Program, Result, Sequence, Tensor};

use super::{Search, beam_field, with_holders};
use crate::ctc::frames::{Span, by_holder};
use crate::ctc::plan::Holder;
use crate::ctc::{Decoded, Plan};

/// `[batch, time, width]`.
pub(super) struct History(Tensor<u32>);

impl History {
    pub(super) fn new(graph: &mut Graph, prog: &mut Sequence, plan: &Plan) -> Result<Self> {
        let history = by_holder(graph, "history", DType::U32, plan, plan.params.beam_width)?;
        popops::zero(graph, prog, &history)?;
        history.typed().map(Self)
    }

    pub(super) fn record(
        &self,
        graph: &mut Graph,
        step: ComputeSet,
        search: &Search<'_>,
        winners: &Tensor<i64>,
    ) -> Result<()> {
        search.plan.holders().try_for_each(
            |Holder {
                 entry,
                 frames,
                 tile,
                 ..
             }| {
                let (first, history) = (frames.start as u32, self.0.index(entry)?.slice(frames)?);
                graph.add_vertex(
                    step,
                    tile,
                    RecordWinners {
                        winners: winners.index(entry)?,
                        time: search.time.clone(),
                        history,
                        first,
                    },
                )
            },
        )
    }

    pub(super) fn decode(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        search: &Search<'_>,
    ) -> Result<Decoded> {
        let plan = search.plan;
        let gained = self.trace(&mut graph.scope("trace"), prog, search)?;
        let totals = beam_field(&search.beams, offset_of!(Beam, total))?.reinterpret::<f32>()?;
        let (decoded, step) = (Decoded::new(graph, plan)?, graph.compute_set("output"));
        for entry in 0..plan.shape.batch {
            for path in 0..plan.params.top_paths {
                let (output, tile) = (decoded.index(entry)?.index(path)?, plan.tile(entry, path));
                output.map_to_tile(graph, tile)?;
                let Decoded {
                    labels,
                    lengths: length,
                    log_probs: log_prob,
                } = output;
                let (gained, total) = (
                    gained.index(entry)?.index_axis(1, path)?,
                    totals.index(entry)?.index(path)?,
                );
                graph.add_vertex(
                    step,
                    tile,
                    WriteOutput {
                        gained,
                        total,
                        labels,
                        length,
                        log_prob,
                    },
                )?;
            }
        }
        prog.add(step);
        Ok(decoded)
    }

    /// Passes each path's beam from holder to holder, last to first. Returns the label that each path
    /// gained at each frame, as `[batch, time, paths]`.
    fn trace(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        search: &Search<'_>,
    ) -> Result<Tensor<u32>> {
        let (plan, format) = (search.plan, search.plan.format());
        let (paths, holders) = (plan.params.top_paths, plan.holders_per_entry());
        let gained = by_holder(graph, "gained", DType::U32, plan, paths)?.typed::<u32>()?;
        let (after, before) = (
            with_holders(graph, "after", plan, 1, paths)?,
            with_holders(graph, "before", plan, 1, paths)?,
        );
        popops::fill(
            graph,
            prog,
            &Tensor::concat(&[gained.flatten(), after.flatten()], 0)?.untyped(),
            NONE,
        )?;
        let best_beams = graph.constant(
            "best_beams",
            [paths],
            &(0..paths as u32).collect::<Vec<_>>(),
        )?;
        graph.map_to_tile(&best_beams, 0)?;
        let last = after.index_axis(1, holders - 1)?;
        prog.add(Program::copy(
            &best_beams.broadcast_to(last.shape())?,
            &last,
        ));

        let step = graph.compute_set("follow");
        for Holder {
            entry,
            index,
            frames,
            tile,
        } in plan.holders()
        {
            let Span {
                prepared, length, ..
            } = search.frames.span(entry, frames.clone())?;
            let vertex = TracePaths {
                history: self.0.index(entry)?.slice(frames.clone())?,
                prepared,
                length,
                after: after.index(entry)?.index(index)?,
                before: before.index(entry)?.index(index)?,
                gained: gained.index(entry)?.slice(frames.clone())?,
                format,
                first: frames.start as u32,
            };
            graph.add_vertex(step, tile, vertex)?;
        }
        let pass_on = Program::copy(&before.slices(1, [1..holders, 0..1])?, &after);
        prog.add(Program::repeat(
            holders,
            Sequence::from_iter([step.into(), pass_on]),
        ));
        Ok(gained)
    }
}
