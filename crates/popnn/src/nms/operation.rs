//! NMS and detection as operations of a graph.

use codelets::nms::{Real, computed_in};
use poplar_sim::{DType, Graph, Result, Sequence, Tensor, require};

use super::filter::{NmsSettings, ToSettings};
use super::head::DetectParams;
use super::inputs::Inputs;
use super::operands::{Operands, Sources};
use super::outputs::{Detections, ResultTensors};
use super::plan::Plan;
use super::tiling::{Scheme, Tiling};
use super::{fused, staged};

/// Picks boxes by falling score. Each pick removes, or decays, the candidates of its class that it
/// overlaps.
///
/// The inputs may be any views with any mapping, and are not remapped. Those from [`Inputs::new`]
/// cost no exchange. The settings are [`NmsParams`](super::NmsParams), which may be
/// [`filtered`](super::NmsParams::filtered) by class.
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
    settings: &impl ToSettings,
) -> Result<Detections> {
    plan_and_add(graph, prog, inputs, &settings.to_settings(), false)
}

/// [`nms`], with leave to overwrite the scores. The staged plan then needs no copy of multi-class
/// scores of `float32` or `float64` that lie where [`Inputs::new`] puts them.
///
/// # Errors
/// As [`nms`], and if the scores cannot be written or share elements with another input.
pub fn nms_in_place(
    graph: &mut Graph,
    prog: &mut Sequence,
    inputs: &Inputs,
    settings: &impl ToSettings,
) -> Result<Detections> {
    graph.check_writeable("nms", &inputs.scores)?;
    let mut others = std::iter::once(&inputs.boxes).chain(inputs.classes.as_deref());
    require!(
        !others.any(|other| other.overlaps(&inputs.scores)),
        "nms",
        "scores that are used in place must share no element with the boxes or classes"
    );
    plan_and_add(graph, prog, inputs, &settings.to_settings(), true)
}

fn plan_and_add(
    graph: &mut Graph,
    prog: &mut Sequence,
    inputs: &Inputs,
    settings: &NmsSettings,
    in_place: bool,
) -> Result<Detections> {
    let shape = inputs.shape(settings.params.box_format)?;
    let plan = Plan::new(graph.target(), &shape, settings)?;
    let sources = Sources {
        boxes: Some(inputs.boxes.clone()),
        scores: inputs.scores.clone(),
        classes: inputs.classes.as_deref().cloned(),
        extent: None,
        filter: &settings.filter,
        in_place,
    };
    add(graph, prog, &plan, &sources)
}

/// From a detector's head to its detections: the scores, the best class, the filter and NMS.
///
/// The head has a batch axis, and is read once, along whichever axis is adjacent in memory. It may
/// be any view with any mapping, and is not remapped. The result's boxes are two corners.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popnn::nms::{DetectParams, HeadLayout, detect};
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
///
/// let head = graph.variable::<f32>("head", [1, 4 + 80, 8400])?;
/// graph.map_linearly(&head)?;
/// let mut params = DetectParams::new(HeadLayout::Yolov8);
/// params.nms.max_detections = 300;
///
/// let found = detect(&mut graph, &mut prog, &head, &params)?;
/// assert_eq!(found.boxes.shape(), [1, 300, 4]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the head is not of floats or has no channel left for a class, or as [`nms`].
pub fn detect(
    graph: &mut Graph,
    prog: &mut Sequence,
    head: &Tensor,
    params: &DetectParams,
) -> Result<Detections> {
    let job = params.job(head.shape(), head.dtype())?;
    let plan = Plan::of(graph.target(), job, &params.nms);
    add_detection(graph, prog, &plan, head, params)
}

pub(super) fn add_detection(
    graph: &mut Graph,
    prog: &mut Sequence,
    plan: &Plan,
    head: &Tensor,
    params: &DetectParams,
) -> Result<Detections> {
    let sources = Sources {
        boxes: None,
        scores: params.by_box(head)?,
        classes: None,
        extent: None,
        filter: &params.filter,
        in_place: false,
    };
    add(graph, prog, plan, &sources)
}

/// Adds the variables and the steps of a plan.
pub(super) fn add(
    graph: &mut Graph,
    prog: &mut Sequence,
    plan: &Plan,
    sources: &Sources<'_>,
) -> Result<Detections> {
    tracing::debug!(%plan, "nms");
    let shape = plan.tiling.job.shape;
    let add_in_types = match (computed_in(shape.box_type), computed_in(shape.score_type)) {
        (DType::F32, DType::F32) => add_in_types::<f32, f32>,
        (DType::F32, _) => add_in_types::<f32, f64>,
        (_, DType::F32) => add_in_types::<f64, f32>,
        (_, _) => add_in_types::<f64, f64>,
    };
    add_in_types(&mut graph.scope("nms"), prog, &plan.tiling, sources)
}

/// `C` and `P` are the types that boxes and scores are computed in.
fn add_in_types<C: Real, P: Real>(
    graph: &mut Graph,
    prog: &mut Sequence,
    tiling: &Tiling,
    sources: &Sources<'_>,
) -> Result<Detections> {
    let operands = Operands::<P>::new(graph, prog, tiling, sources)?;
    let result = ResultTensors::new(graph, prog, tiling)?;
    match tiling.scheme {
        Scheme::Fused => fused::build::<C, P>(graph, prog, tiling, &operands, &result)?,
        Scheme::Staged(pass) => {
            staged::build::<C, P>(graph, prog, tiling, pass, &operands, &result)?
        }
    }
    result.finish(tiling)
}
