//! Wires the staged strategy: a loop over time, in which each stage is one compute set for the
//! whole batch.
//!
//! No tile has more than a share of the frames, the history or the output, and a frame's exchange
//! does not grow with the classes. There is a loop for each section of the holders. The
//! loops differ only in the holders that take part, and share the stages in between:
//!
//! ```text
//! for each section
//!     for each of its frames
//!         fetch, relay                        the section's holders       feed.rs
//!         generate, merge, rank, reduce       the search tiles            candidates.rs
//!         update                              home, and the holders       state.rs
//! follow the paths back, section by section                            ../trace.rs
//! pack their labels                                                    ../output.rs
//! ```

mod candidates;
mod feed;
mod state;

use poplar_sim::{Graph, Program, Result, Sequence};
use popops::expr::{_1, min};
use popops::{Count, ReduceOp, ReduceParams};

use self::feed::FrameSlot;
use self::state::SearchState;
use crate::ctc::decoded::Decoded;
use crate::ctc::frames::PreparedFrames;
use crate::ctc::plan::{Plan, Stages};
use crate::ctc::{output, trace};

pub(super) fn search(
    graph: &mut Graph,
    prog: &mut Sequence,
    frames: &PreparedFrames,
    plan: &Plan,
    stages: &Stages,
) -> Result<Decoded> {
    let state = SearchState::start(graph, prog, frames, plan, stages)?;
    take_all_frames(graph, prog, &state)?;

    let decoded = Decoded::new(graph, plan)?;
    let way_back = state.start_trails(&mut graph.scope("trace"), prog, &decoded)?;
    let gains = trace::follow_paths(&mut graph.scope("trace"), prog, &way_back, plan, &decoded)?;
    output::pack_labels(&mut graph.scope("output"), prog, &gains, plan, &decoded)?;
    Ok(decoded)
}

/// Loops over time, up to the longest length.
fn take_all_frames(graph: &mut Graph, prog: &mut Sequence, state: &SearchState<'_>) -> Result<()> {
    let holding = &state.plan.holding;
    let lengths = &state.frames.lengths;
    let longest = popops::reduce(graph, prog, lengths, &ReduceParams::all(ReduceOp::Max))?;

    let mut choose = Sequence::new();
    let slot = FrameSlot::new(&mut graph.scope("frame"), state.plan)?;
    let winners = candidates::choose(&mut graph.scope("frame"), &mut choose, state, &slot)?;
    let choose = graph.function(choose);

    for section in holding.sections() {
        let mut pass = Sequence::new();
        {
            let graph = &mut *graph.scope("frame");
            slot.feed(graph, prog, &mut pass, state, section.clone())?;
            pass.add(Program::call(&choose));
            pass.add(state.update(graph, &winners, section.clone())?);
        }

        let limit = if section.end == holding.holders {
            longest.clone()
        } else {
            let end = (section.end * holding.frames_per_holder) as u32;
            popops::map(graph, prog, &min(_1, end), &[&longest])?
        };
        let count = Count {
            counter: &state.time,
            first: (section.start * holding.frames_per_holder) as i64,
            limit: &limit,
            step: 1,
        };
        popops::counted_for_loop(graph, prog, count, pass)?;
    }
    Ok(())
}
