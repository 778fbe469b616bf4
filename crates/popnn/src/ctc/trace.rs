//! Wires the way back through the history, which lies with the frames.
//!
//! The holders of a section form a ring. In each pass, every holder follows the trails that it was
//! handed and hands them to the holder before it. Only one has real trails at a time, and after a
//! pass for each holder those have been through the whole section and are back where they entered.

use std::mem::offset_of;
use std::ops::Range;

use codelets::ctc::{FollowTrails, Trail, words};
use poplar_sim::{Graph, Program, Result, Sequence, Tensor};

use super::decoded::Decoded;
use super::plan::Plan;
use super::variables;

/// What a search has left of its best paths.
pub(super) struct WayBack {
    /// `[batch, time, words]`, with the frames.
    pub(super) history: Tensor<u32>,
    /// `[batch]`, the valid frames.
    pub(super) lengths: Tensor<u32>,
    /// From [`create_trails`], each path after the last frame.
    pub(super) trails: Tensor<u32>,
}

/// `[batch, top_paths, words]`, with room for a trail for each path.
pub(super) fn create_trails(graph: &mut Graph, plan: &Plan) -> Result<Tensor<u32>> {
    variables::at_home(
        graph,
        "trails",
        plan,
        plan.params().top_paths,
        words::<Trail>(),
    )
}

/// Writes the paths' lengths. Returns `[batch, time, paths, words]`, with a gain for each label.
pub(super) fn follow_paths(
    graph: &mut Graph,
    prog: &mut Sequence,
    way_back: &WayBack,
    plan: &Plan,
    decoded: &Decoded,
) -> Result<Tensor<u32>> {
    let paths = plan.params().top_paths;
    let gain_words = plan.history().gain_words();
    let gains = variables::per_frame(graph, "gains", plan, paths * gain_words)?;
    popops::zero(graph, prog, &gains)?;
    for section in plan.holding.sections().rev() {
        follow_section(graph, prog, way_back, plan, section, &gains)?;
    }

    let labels_word = offset_of!(Trail, labels) / size_of::<u32>();
    let counts = way_back.trails.index_axis(2, labels_word)?;
    prog.add(Program::copy(&counts, &decoded.lengths));
    gains.reshape_partial(2..3, [paths, gain_words])
}

/// Takes the trails from the end of a section to its start.
fn follow_section(
    graph: &mut Graph,
    prog: &mut Sequence,
    way_back: &WayBack,
    plan: &Plan,
    section: Range<usize>,
    gains: &Tensor<u32>,
) -> Result<()> {
    let trails = way_back.trails.flatten_axes(1..3)?;
    let words = trails.shape()[1];
    let after = variables::per_holder(graph, "after", plan, section.clone(), 1, words)?;
    let before = variables::per_holder(graph, "before", plan, section.clone(), 1, words)?;

    let follow = graph.compute_set("follow");
    for holder in plan.holders(section.clone()) {
        let row = holder.index - section.start;
        let vertex = FollowTrails {
            history: holder.rows_of(&way_back.history)?,
            length: way_back.lengths.index(holder.entry)?,
            after: after.index(holder.entry)?.index(row)?,
            before: before.index(holder.entry)?.index(row)?,
            gains: holder.rows_of(gains)?,
            format: plan.history(),
            held: holder.held,
        };
        graph.add_vertex(follow, holder.tile, vertex)?;
    }

    let holders = section.len();
    let hand_on = Program::copy(&before.slices(1, [1..holders, 0..1])?, &after);
    let pass = Sequence::from_iter([follow.into(), hand_on]);
    let entrance = after.index_axis(1, holders - 1)?;

    // A trail of all ones has nothing to follow.
    popops::fill(graph, prog, &after, u32::MAX)?;
    prog.add(Program::copy(&trails, &entrance))
        .add(Program::repeat(holders, pass))
        .add(Program::copy(&entrance, &trails));
    Ok(())
}
