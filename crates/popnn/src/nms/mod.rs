//! Non-maximum suppression: hard or soft, with or without classes, on a batch.
//!
//! [`Suppressor`] takes `ndarray` views and returns plain values. [`nms`] adds the operation to a graph.
//!
//! Invariant: the result is a function of each entry's own data and the [`NmsParams`]. The target, the
//! plan and the other entries change only what it costs.

mod fused;
mod inputs;
mod outputs;
mod params;
mod plan;
mod staged;
mod suppressor;

pub use codelets::nms::{BoxFormat, DataError, NO_CLASS, NO_INDEX};
use poplar_sim::{Graph, Result, Sequence};

pub use self::inputs::{Classes, Inputs, Shape};
pub use self::outputs::Detections;
pub use self::params::NmsParams;
pub use self::plan::Plan;
pub use self::suppressor::{Detection, Suppressor};

/// Entries of a batch.
pub const MAX_BATCH: usize = 1 << 20;
/// Scores of one entry: its boxes, times the classes of multi-class NMS.
pub const MAX_SCORES: usize = i32::MAX as usize;
/// Slots of a result: [`NmsParams::max_detections`] times the entries of the batch.
pub const MAX_SLOTS: usize = 1 << 25;

/// Picks boxes by falling score. Each pick removes, or decays, the candidates of its class that it overlaps.
///
/// The inputs may be any views with any mapping, and are not remapped. Those from [`Inputs::new`] cost no
/// exchange.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popnn::nms::{Inputs, NmsParams, nms};
///
/// let (mut graph, mut prog) = (Graph::new(Target::mk2()), Sequence::new());
/// let corners = [0., 0., 10., 10., 1., 0., 11., 10., 30., 30., 40., 40f32];
/// let boxes = graph.constant("boxes", [1, 3, 4], &corners)?.untyped();
/// let scores = graph.constant("scores", [1, 3], &[0.8, 0.9, 0.7f32])?.untyped();
/// graph.map_linearly(&boxes)?;
/// graph.map_linearly(&scores)?;
///
/// let params = NmsParams { max_detections: 3, ..NmsParams::default() };
/// let kept = nms(&mut graph, &mut prog, &Inputs { boxes, scores, classes: None }, &params)?;
/// let indices = graph.host_read("indices", &kept.indices)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&indices)?, [1, 2, -1]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the inputs disagree in shape, have a wrong type or pass a limit, or a parameter is out of range. Bad
/// data is a [`DataError`] from the run.
pub fn nms(
    graph: &mut Graph,
    prog: &mut Sequence,
    inputs: &Inputs,
    params: &NmsParams,
) -> Result<Detections> {
    build(graph, prog, inputs, params, false)
}

/// [`nms`], with leave to overwrite the scores. The staged plan then needs no copy of `float32` scores that
/// lie where [`Inputs::new`] puts them.
///
/// # Errors
/// As [`nms`], and if the scores cannot be written or share elements with another input.
pub fn nms_in_place(
    graph: &mut Graph,
    prog: &mut Sequence,
    inputs: &Inputs,
    params: &NmsParams,
) -> Result<Detections> {
    graph.check_writeable("nms", &inputs.scores)?;
    let mut others = std::iter::once(&inputs.boxes).chain(inputs.classes.as_deref());
    poplar_sim::require!(
        !others.any(|other| other.overlaps(&inputs.scores)),
        "nms",
        "scores that are used in place must share no element with the boxes or classes"
    );
    build(graph, prog, inputs, params, true)
}

fn build(
    graph: &mut Graph,
    prog: &mut Sequence,
    inputs: &Inputs,
    params: &NmsParams,
    in_place: bool,
) -> Result<Detections> {
    let graph = &mut *graph.scope("nms");
    let plan = Plan::new(graph.target(), &inputs.shape()?, params)?;
    tracing::debug!(%plan, "nms");
    let outputs = outputs::Outputs::new(graph, prog, &plan)?;
    if plan.is_staged() {
        staged::build(graph, prog, &plan, inputs, &outputs, in_place)?;
    } else {
        fused::build(graph, prog, &plan, inputs, &outputs)?;
    }
    outputs.finish(graph, prog, &plan.shape)
}
