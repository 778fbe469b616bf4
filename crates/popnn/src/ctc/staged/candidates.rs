//! Wires the stages that form a frame's candidates and find the best of them.

use codelets::ctc::{
    GenerateCopies, GenerateExtensions, MergeCandidates, Paths, RankCandidates, ReduceCandidates,
    SelectExtensions, words,
};
use poplar_sim::{Graph, Program, Result, Sequence, Tensor};

use super::feed::Frame;
use super::{Search, share, spread};
use crate::ctc::plan::SortStage;

pub(super) struct Candidates {
    /// The copies, and then the extensions.
    pub(super) all: Tensor<i64>,
    /// The [`Paths`] of the copies.
    pub(super) copies: Tensor<f32>,
}

impl Search<'_> {
    pub(super) fn generate(
        &self,
        graph: &mut Graph,
        body: &mut Sequence,
        frame: &Frame,
    ) -> Result<Candidates> {
        let (plan, stages) = (self.plan, self.stages);
        let all = spread(
            graph,
            "candidates",
            plan,
            stages.copy_parts().chain(stages.extension_parts()),
            1,
        )?;
        let all_copies = spread(graph, "copies", plan, stages.copy_parts(), words::<Paths>())?;
        let (generate, merge) = (graph.compute_set("generate"), graph.compute_set("merge"));
        for entry in 0..plan.shape.batch {
            let (beams, shortlist) = (self.beams.index(entry)?, frame.shortlist.index(entry)?);
            for part in stages.copy_parts() {
                let tile = plan.tile(entry, part.position);
                let (copies, last_log_probs) = (
                    share(&all_copies, entry, &part)?,
                    share(&frame.last_log_probs, entry, &part)?,
                );
                let vertex = GenerateCopies {
                    beams: share(&self.beams, entry, &part)?,
                    blank: frame.blank.index(entry)?,
                    last_log_probs: last_log_probs.clone(),
                    copies: copies.clone(),
                };
                graph.add_vertex(generate, tile, vertex)?;
                let (beams, candidates, first) = (
                    beams.clone(),
                    share(&all, entry, &part)?,
                    part.items.start as u32,
                );
                graph.add_vertex(
                    merge,
                    tile,
                    MergeCandidates {
                        beams,
                        last_log_probs,
                        copies,
                        candidates,
                        first,
                    },
                )?;
            }
            for part in stages.extension_parts() {
                let (tile, width) = (plan.tile(entry, part.position), plan.params.beam_width);
                let select = SelectExtensions {
                    beams: beams.clone(),
                    shortlist: shortlist.clone(),
                    extensions: share(&all, entry, &part)?,
                };
                let vertex = GenerateExtensions {
                    beams: beams.clone(),
                    shortlist: shortlist.clone(),
                    extensions: select.extensions.clone(),
                    first: GenerateExtensions::locate(width, part.items.start - width),
                };
                graph.add_vertex(generate, tile, vertex)?;
                graph.add_vertex(merge, tile, select)?;
            }
        }
        // Two steps fill it between them.
        body.add(Program::write_undef(&all))
            .add(generate)
            .add(merge);
        Ok(Candidates {
            all,
            copies: all_copies,
        })
    }

    /// Returns each entry's best `beam_width` in order, on its home tile.
    pub(super) fn sort(
        &self,
        graph: &mut Graph,
        body: &mut Sequence,
        candidates: Tensor<i64>,
    ) -> Result<Tensor<i64>> {
        self.stages
            .sort
            .iter()
            .try_fold(candidates, |candidates, stage| {
                self.sort_stage(graph, body, &candidates, stage)
            })
    }

    fn sort_stage(
        &self,
        graph: &mut Graph,
        body: &mut Sequence,
        candidates: &Tensor<i64>,
        stage: &SortStage,
    ) -> Result<Tensor<i64>> {
        let plan = self.plan;
        let ranks = spread(
            graph,
            "ranks",
            plan,
            stage.groups().flat_map(|group| stage.rank_parts(&group)),
            1,
        )?;
        let best = spread(
            graph,
            "best",
            plan,
            stage.groups().map(|group| stage.best_of(&group)),
            1,
        )?;
        let (rank, reduce) = (graph.compute_set("rank"), graph.compute_set("reduce"));
        for entry in 0..plan.shape.batch {
            for whole in stage.groups() {
                let group = share(candidates, entry, &whole)?;
                for part in stage.rank_parts(&whole) {
                    let vertex = RankCandidates {
                        group: group.clone(),
                        ranks: share(&ranks, entry, &part)?,
                        first: (part.items.start - whole.items.start) as u32,
                        run_len: stage.run_len as u32,
                        keep: stage.keep as u32,
                    };
                    graph.add_vertex(rank, plan.tile(entry, part.position), vertex)?;
                }
                let (ranks, best) = (
                    share(&ranks, entry, &whole)?,
                    share(&best, entry, &stage.best_of(&whole))?,
                );
                graph.add_vertex(
                    reduce,
                    plan.tile(entry, whole.position),
                    ReduceCandidates { group, ranks, best },
                )?;
            }
        }
        body.add(rank).add(reduce);
        Ok(best)
    }
}
