//! The input tensors, and new ones that lie where the plan wants them.

use codelets::nms::BoxFormat;
use poplar_sim::{Graph, Result, Tensor};

use super::filter::ToSettings;
use super::plan::Plan;
use super::shape::{Classes, Shape};
use super::tiling::{Tiling, place};

/// The tensors that NMS reads.
#[derive(Clone, Debug)]
pub struct Inputs {
    /// `[batch, n, 4]`, or `[batch, n, classes, 4]` for a box for each class, of any type. A
    /// rotated box has five numbers.
    pub boxes: Tensor,
    /// `[batch, n]`, or `[batch, n, classes]` for multi-class NMS, of any type.
    pub scores: Tensor,
    /// `[batch, n]`, each below [`NO_CLASS`](super::NO_CLASS).
    pub classes: Option<Tensor<i32>>,
}

impl Inputs {
    /// New variables that lie where [`nms`](super::nms) will work on them.
    ///
    /// # Errors
    /// As [`Plan::new`].
    pub fn new(graph: &mut Graph, shape: &Shape, settings: &impl ToSettings) -> Result<Self> {
        let tiling = Plan::new(graph.target(), shape, settings)?.tiling;
        let Shape { batch, boxes, .. } = *shape;
        let numbers = tiling.job.rules.layout.format.numbers();
        let (box_axes, score_axes) = match shape.classes {
            Classes::Multi(classes) if shape.box_per_class => (
                vec![batch, boxes, classes, numbers],
                vec![batch, boxes, classes],
            ),
            Classes::Multi(classes) => (vec![batch, boxes, numbers], vec![batch, boxes, classes]),
            Classes::None | Classes::Given => (vec![batch, boxes, numbers], vec![batch, boxes]),
        };

        let scores = new_scores(graph, &tiling, &score_axes)?;
        let classes = shape
            .has_class_input()
            .then(|| new_classes(graph, &tiling, &score_axes)?.typed());
        Ok(Self {
            scores,
            classes: classes.transpose()?,
            boxes: new_boxes(graph, &tiling, &box_axes)?,
        })
    }

    pub(super) fn shape(&self, format: BoxFormat) -> Result<Shape> {
        let classes = self.classes.as_ref().map(Tensor::shape);
        Ok(Shape {
            box_type: self.boxes.dtype(),
            score_type: self.scores.dtype(),
            ..Shape::in_format(self.boxes.shape(), self.scores.shape(), classes, format)?
        })
    }
}

pub(super) fn new_boxes(graph: &mut Graph, tiling: &Tiling, axes: &[usize]) -> Result<Tensor> {
    let boxes = graph.variable_of("boxes", tiling.job.shape.box_type, axes)?;
    place(graph, &boxes, tiling.shards())?;
    Ok(boxes)
}

pub(super) fn new_scores(graph: &mut Graph, tiling: &Tiling, axes: &[usize]) -> Result<Tensor> {
    let scores = graph.variable_of("scores", tiling.job.shape.score_type, axes)?;
    place(graph, &scores, tiling.reading_shards())?;
    Ok(scores)
}

pub(super) fn new_classes(graph: &mut Graph, tiling: &Tiling, axes: &[usize]) -> Result<Tensor> {
    let classes = graph.variable_of("classes", tiling.job.class_type, axes)?;
    place(graph, &classes, tiling.shards())?;
    Ok(classes)
}
