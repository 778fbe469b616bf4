//! The search as an operation in a graph: prepare the frames, and then follow the plan's strategy.

use poplar_sim::{Graph, Result, Sequence, Tensor};

use super::decoded::Decoded;
use super::input::check_frames;
use super::params::{Layout, OPERATION};
use super::plan::{Method, Plan};
use super::prepare::{Lengths, prepare};
use super::{fused, lookups, staged, variables, windowed};

/// A `[time, batch, classes]` variable whose frames lie on the tiles that will read them. On `host`
/// it is stored in `layout`, so that an array in that order is borrowed rather than copied.
///
/// # Errors
/// If the plan is for another target.
pub fn create_input(graph: &mut Graph, name: &str, plan: &Plan, layout: Layout) -> Result<Tensor> {
    plan.check_target(graph.target())?;
    if graph.target().is_host() && layout == Layout::TimeMajor {
        let shape = plan.shape();
        let axes = [shape.frames, shape.batch, shape.classes];
        let data = graph.variable_of(name, shape.dtype, axes)?;
        graph.map_linearly(&data)?;
        return Ok(data);
    }
    variables::frames(graph, name, plan)?.dim_shuffle([1, 0, 2])
}

/// Adds the search of `data`, which is `[time, batch, classes]` in any view and mapping.
///
/// `lengths` has the valid frames of each entry, and is read at run time. Frames past a length have
/// no effect. Without it, an entry's trailing frames that are all 0 or all −100 are padding.
///
/// At each frame, every copy and extension of the beams is a candidate, those that spell the same
/// labels are merged, and the most probable are kept. Of equally probable candidates, copies come
/// first, by beam. Then come extensions, by the frame's more probable class, then the lower class,
/// and then the beam.
///
/// # Errors
/// If the tensors or the graph's target are not those of the plan. The run fails with a
/// [`DataError`](super::DataError) if a length is past the frames, or the valid frames are not what
/// their [`InputKind`](super::InputKind) says.
pub fn beam_search(
    graph: &mut Graph,
    prog: &mut Sequence,
    data: &Tensor,
    lengths: Option<&Tensor<u32>>,
    plan: &Plan,
) -> Result<Decoded> {
    scored_beam_search(graph, prog, data, lengths, &[], plan)
}

/// [`beam_search`], for a [plan with a scorer](Plan::scored). `tables` has the bytes of each of its
/// tables, and is best made by [`create_tables`](super::create_tables).
///
/// # Errors
/// As [`beam_search`], or if the tables are not of the plan's sizes. The run fails with a
/// [`ScorerError`](super::ScorerError) if a table is damaged or the scorer breaks a bound.
pub fn scored_beam_search(
    graph: &mut Graph,
    prog: &mut Sequence,
    data: &Tensor,
    lengths: Option<&Tensor<u32>>,
    tables: &[Tensor<u8>],
    plan: &Plan,
) -> Result<Decoded> {
    let lengths = check_frames(graph, data, lengths, plan)?;
    lookups::check_tables(tables, plan)?;
    search(graph, prog, data, lengths, tables, plan)
}

/// [`beam_search`], for tensors that are known to suit the plan.
pub(super) fn search(
    graph: &mut Graph,
    prog: &mut Sequence,
    data: &Tensor,
    lengths: Lengths,
    tables: &[Tensor<u8>],
    plan: &Plan,
) -> Result<Decoded> {
    let _span = tracing::info_span!("ctc", shape = ?data.shape()).entered();
    let graph = &mut *graph.scope(OPERATION);

    let frames = prepare(graph, prog, data, lengths, plan)?;
    match &plan.method {
        Method::Fused => fused::search(graph, prog, &frames, tables, plan),
        Method::Staged(stages) => staged::search(graph, prog, &frames, plan, stages),
        Method::Windowed { len } => windowed::search(graph, prog, &frames, tables, plan, *len),
    }
}
