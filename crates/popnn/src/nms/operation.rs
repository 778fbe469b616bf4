//! NMS as an operation of a graph.

use codelets::nms::{Real, computed_in};
use poplar_sim::{DType, Graph, Result, Sequence, require};

use super::inputs::Inputs;
use super::operands::{Operands, Sources};
use super::outputs::{Detections, ResultTensors};
use super::params::NmsParams;
use super::plan::Plan;
use super::tiling::{Scheme, Tiling};
use super::{fused, staged};

/// Picks boxes by falling score. Each pick removes, or decays, the candidates of its class that it
/// overlaps.
///
/// The inputs may be any views with any mapping, and are not remapped. Those from [`Inputs::new`]
/// cost no exchange.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popnn::nms::{Inputs, NmsParams, nms};
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
///
/// let corners = [0., 0., 10., 10., 1., 0., 11., 10., 30., 30., 40., 40f32];
/// let boxes = graph.constant("boxes", [1, 3, 4], &corners)?.untyped();
/// let scores = graph.constant("scores", [1, 3], &[0.8, 0.9, 0.7f32])?.untyped();
/// graph.map_linearly(&boxes)?;
/// graph.map_linearly(&scores)?;
///
/// let inputs = Inputs { boxes, scores, classes: None };
/// let kept = nms(&mut graph, &mut prog, &inputs, &NmsParams::default())?;
/// let indices = graph.host_read("indices", &kept.indices)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&indices)?, [1, 2, -1]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the inputs disagree in shape, or as [`Plan::new`]. Bad data is a
/// [`DataError`](super::DataError) from the run.
pub fn nms(
    graph: &mut Graph,
    prog: &mut Sequence,
    inputs: &Inputs,
    params: &NmsParams,
) -> Result<Detections> {
    plan_and_add(graph, prog, inputs, params, false)
}

/// [`nms`], with leave to overwrite the scores. The staged plan then needs no copy of `float32` or
/// `float64` scores that lie where [`Inputs::new`] puts them.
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
    require!(
        !others.any(|other| other.overlaps(&inputs.scores)),
        "nms",
        "scores that are used in place must share no element with the boxes or classes"
    );
    plan_and_add(graph, prog, inputs, params, true)
}

fn plan_and_add(
    graph: &mut Graph,
    prog: &mut Sequence,
    inputs: &Inputs,
    params: &NmsParams,
    in_place: bool,
) -> Result<Detections> {
    let plan = Plan::new(graph.target(), &inputs.shape()?, params)?;
    let sources = Sources {
        boxes: inputs.boxes.clone(),
        scores: inputs.scores.clone(),
        classes: inputs.classes.as_deref().cloned(),
        extent: None,
        in_place,
    };
    add(graph, prog, &plan, &sources)
}

/// Adds the variables and the steps of a plan.
pub(super) fn add(
    graph: &mut Graph,
    prog: &mut Sequence,
    plan: &Plan,
    sources: &Sources,
) -> Result<Detections> {
    tracing::debug!(%plan, "nms");
    let graph = &mut *graph.scope("nms");
    let tiling = &plan.tiling;
    let operands = Operands::new(graph, prog, tiling, sources)?;
    let result = ResultTensors::new(graph, prog, tiling)?;

    let shape = tiling.shape;
    let add_kernels = match (computed_in(shape.box_type), computed_in(shape.score_type)) {
        (DType::F32, DType::F32) => add_kernels::<f32, f32>,
        (DType::F32, _) => add_kernels::<f32, f64>,
        (_, DType::F32) => add_kernels::<f64, f32>,
        (_, _) => add_kernels::<f64, f64>,
    };
    add_kernels(graph, prog, tiling, &operands, &result)?;
    result.finish(tiling)
}

fn add_kernels<C: Real, P: Real>(
    graph: &mut Graph,
    prog: &mut Sequence,
    tiling: &Tiling,
    operands: &Operands,
    result: &ResultTensors,
) -> Result<()> {
    match tiling.scheme {
        Scheme::Fused(method) => {
            fused::build::<C, P>(graph, prog, tiling, method, operands, result)
        }
        Scheme::Staged { .. } => staged::build::<C, P>(graph, prog, tiling, operands, result),
    }
}
