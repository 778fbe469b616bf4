//! Wires the way back through the history, which lies with the frames.
//!
//! The holders of a section form a ring. In each pass, every holder follows the trails that it was
//! handed and hands them to the holder before it. Only one has real trails at a time, and after a
//! pass for each holder those have been through the whole section and are back where they entered.

use std::mem::offset_of;
use std::ops::Range;

use codelets::ctc::{BeamId, FollowTrails, Gain, StartTrails, Trail, words};
use poplar_sim::{Graph, Program, Result, Sequence, Tensor};

use super::state::SearchState;
use crate::ctc::decoded::Decoded;
use crate::ctc::variables;

/// Writes the paths' lengths and log-probabilities. Returns `[batch, time, paths, words]`, with the
/// label that each path gained in each frame.
pub(super) fn follow_paths(
    graph: &mut Graph,
    prog: &mut Sequence,
    state: &SearchState<'_>,
    decoded: &Decoded,
) -> Result<Tensor<u32>> {
    let plan = state.plan;
    let paths = plan.params().top_paths;

    let trails = variables::at_home(graph, "trails", plan, paths, words::<Trail>())?;
    let step = graph.compute_set("start");
    for entry in 0..plan.shape().batch {
        let vertex = StartTrails {
            beams: state.beams.index(entry)?.slice(0..paths)?,
            base: state.base.index(entry)?,
            trails: trails.index(entry)?,
            log_probs: decoded.log_probs.index(entry)?,
        };
        graph.add_vertex(step, plan.home(entry), vertex)?;
    }
    prog.add(step);

    let gains = variables::per_frame(graph, "gains", plan, paths * words::<Gain>())?;
    popops::zero(graph, prog, &gains)?;
    for section in plan.holding.sections().rev() {
        follow_section(graph, prog, state, section, &trails, &gains)?;
    }

    let counts = trails.index_axis(2, offset_of!(Trail, labels) / size_of::<u32>())?;
    prog.add(Program::copy(&counts, &decoded.lengths));
    gains.reshape_partial(2..3, [paths, words::<Gain>()])
}

/// Takes `trails` from the end of a section to its start.
fn follow_section(
    graph: &mut Graph,
    prog: &mut Sequence,
    state: &SearchState<'_>,
    section: Range<usize>,
    trails: &Tensor<u32>,
    gains: &Tensor<u32>,
) -> Result<()> {
    let SearchState { plan, frames, .. } = state;
    let trails = trails.flatten_axes(1..3)?;
    let words = trails.shape()[1];
    let after = variables::per_holder(graph, "after", plan, section.clone(), 1, words)?;
    let before = variables::per_holder(graph, "before", plan, section.clone(), 1, words)?;

    let follow = graph.compute_set("follow");
    for holder in plan.holders(section.clone()) {
        let row = holder.index - section.start;
        let vertex = FollowTrails {
            history: holder.rows_of(&state.history)?,
            prepared: holder.rows_of(&frames.prepared)?,
            length: frames.lengths.index(holder.entry)?,
            after: after.index(holder.entry)?.index(row)?,
            before: before.index(holder.entry)?.index(row)?,
            gains: holder.rows_of(gains)?,
            format: plan.format(),
            held: holder.held,
        };
        graph.add_vertex(follow, holder.tile, vertex)?;
    }

    let holders = section.len();
    let hand_on = Program::copy(&before.slices(1, [1..holders, 0..1])?, &after);
    let pass = Sequence::from_iter([follow.into(), hand_on]);
    let entrance = after.index_axis(1, holders - 1)?;

    let no_beam: u32 = bytemuck::cast(BeamId::NONE);
    popops::fill(graph, prog, &after, no_beam)?;
    prog.add(Program::copy(&trails, &entrance))
        .add(Program::repeat(holders, pass))
        .add(Program::copy(&entrance, &trails));
    Ok(())
}
