//! The search as an operation in a graph: prepare the frames, and then follow the plan's strategy.

use poplar_sim::{Graph, Result, Sequence, Tensor, require};

use super::decoded::Decoded;
use super::params::{Layout, OPERATION};
use super::plan::Plan;
use super::prepare::{Lengths, prepare};
use super::{fused, staged, variables};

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
    plan.check_target(graph.target())?;
    let shape = plan.shape();
    let axes = [shape.frames, shape.batch, shape.classes];
    require!(
        data.dtype() == shape.dtype && data.shape() == axes,
        OPERATION,
        "the plan is for {} {axes:?}, not {data:?}",
        shape.dtype
    );

    let lengths = match lengths {
        Some(lengths) => {
            require!(
                lengths.shape() == [shape.batch],
                OPERATION,
                "{} entries need as many lengths, not shape {:?}",
                shape.batch,
                lengths.shape()
            );
            Lengths::Given(lengths.clone())
        }
        None => Lengths::BeforePadding { extent: None },
    };
    search(graph, prog, data, lengths, plan)
}

/// [`beam_search`], for tensors that are known to suit the plan.
pub(super) fn search(
    graph: &mut Graph,
    prog: &mut Sequence,
    data: &Tensor,
    lengths: Lengths,
    plan: &Plan,
) -> Result<Decoded> {
    let _span = tracing::info_span!("ctc", shape = ?data.shape()).entered();
    let graph = &mut *graph.scope(OPERATION);

    let frames = prepare(graph, prog, data, lengths, plan)?;
    match &plan.stages {
        Some(stages) => staged::search(graph, prog, &frames, plan, stages),
        None => fused::search(graph, prog, &frames, plan),
    }
}
