//! Wires the stages that form a frame's candidates and find the best of them.

use codelets::ctc::{
    BeamId, GenerateCopies, GenerateExtensions, MergeCandidates, Paths, RankCandidates,
    ReduceCandidates, SelectExtensions, words,
};
use poplar_sim::{Graph, Program, Result, Sequence, Tensor};

use super::feed::FrameSlot;
use super::state::{SearchState, Winners};
use crate::ctc::plan::{Plan, SortStage};
use crate::ctc::variables::spread;

/// Adds the steps that take the beams and the current frame to that frame's winners.
pub(super) fn choose(
    graph: &mut Graph,
    pass: &mut Sequence,
    state: &SearchState<'_>,
    slot: &FrameSlot,
) -> Result<Winners> {
    let SearchState { plan, stages, .. } = state;
    let shares = stages.copy_shares().chain(stages.extension_shares());
    let mut candidates = spread(graph, "candidates", plan, shares, 1)?;
    let copies = spread(
        graph,
        "copies",
        plan,
        stages.copy_shares(),
        words::<Paths>(),
    )?;

    generate(graph, pass, state, slot, &candidates, &copies)?;
    for stage in &stages.sort {
        candidates = keep_best(graph, pass, plan, &candidates, stage)?;
    }
    Ok(Winners {
        best: candidates,
        copies,
        shortlist: slot.shortlist.clone(),
    })
}

/// Fills `candidates` with the copies and then the extensions, and `copies` with the copies' paths.
fn generate(
    graph: &mut Graph,
    pass: &mut Sequence,
    state: &SearchState<'_>,
    slot: &FrameSlot,
    candidates: &Tensor<i64>,
    copies: &Tensor<f32>,
) -> Result<()> {
    let SearchState { plan, stages, .. } = state;
    let width = plan.params().beam_width;
    let generate = graph.compute_set("generate");
    let merge = graph.compute_set("merge");

    for entry in 0..plan.shape().batch {
        let beams = state.beams.index(entry)?;
        let shortlist = slot.shortlist.index(entry)?;

        for share in stages.copy_shares() {
            let tile = plan.tile(entry, share.position);
            let first = GenerateCopies {
                beams: share.of(&state.beams, entry)?,
                blank: slot.blank.index(entry)?,
                last_log_probs: share.of(&slot.last_log_probs, entry)?,
                copies: share.of(copies, entry)?,
            };
            let second = MergeCandidates {
                beams: beams.clone(),
                last_log_probs: first.last_log_probs.clone(),
                copies: first.copies.clone(),
                candidates: share.of(candidates, entry)?,
                first: BeamId::new(share.items.start),
            };
            graph.add_vertex(generate, tile, first)?;
            graph.add_vertex(merge, tile, second)?;
        }

        for share in stages.extension_shares() {
            let tile = plan.tile(entry, share.position);
            let first = GenerateExtensions {
                beams: beams.clone(),
                shortlist: shortlist.clone(),
                extensions: share.of(candidates, entry)?,
                first: GenerateExtensions::locate(width, share.items.start - width),
            };
            let second = SelectExtensions {
                beams: beams.clone(),
                shortlist: shortlist.clone(),
                extensions: first.extensions.clone(),
            };
            graph.add_vertex(generate, tile, first)?;
            graph.add_vertex(merge, tile, second)?;
        }
    }

    // Neither step writes all the candidates, so the compiler must be told that the old are dead.
    pass.add(Program::write_undef(candidates));
    pass.add(generate).add(merge);
    Ok(())
}

/// One stage of the sort. Returns the best of each group, in order.
fn keep_best(
    graph: &mut Graph,
    pass: &mut Sequence,
    plan: &Plan,
    candidates: &Tensor<i64>,
    stage: &SortStage,
) -> Result<Tensor<i64>> {
    let rank_shares = stage.groups().flat_map(|group| stage.rank_shares(&group));
    let ranks = spread(graph, "ranks", plan, rank_shares, 1)?;
    let best_shares = stage.groups().map(|group| stage.best_of(&group));
    let best = spread(graph, "best", plan, best_shares, 1)?;

    let rank = graph.compute_set("rank");
    let reduce = graph.compute_set("reduce");
    for entry in 0..plan.shape().batch {
        for group in stage.groups() {
            let members = group.of(candidates, entry)?;
            for share in stage.rank_shares(&group) {
                let vertex = RankCandidates {
                    group: members.clone(),
                    ranks: share.of(&ranks, entry)?,
                    first: (share.items.start - group.items.start) as u32,
                    run_len: stage.run_len as u32,
                    keep: stage.keep as u32,
                };
                graph.add_vertex(rank, plan.tile(entry, share.position), vertex)?;
            }

            let vertex = ReduceCandidates {
                group: members,
                ranks: group.of(&ranks, entry)?,
                best: stage.best_of(&group).of(&best, entry)?,
            };
            graph.add_vertex(reduce, plan.tile(entry, group.position), vertex)?;
        }
    }

    pass.add(rank).add(reduce);
    Ok(best)
}
