//! The input tensors, and new ones that lie where the plan wants them.

use poplar_sim::{DType, Graph, Result, Tensor};

use super::params::NmsParams;
use super::plan::Plan;
use super::shape::{Classes, Shape};
use super::tiling::Tiling;

/// The tensors that NMS reads.
#[derive(Clone, Debug)]
pub struct Inputs {
    /// `[batch, n, 4]`, of any type.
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
    pub fn new(graph: &mut Graph, shape: &Shape, params: &NmsParams) -> Result<Self> {
        let tiling = Plan::new(graph.target(), shape, params)?.tiling;
        let scores = new_scores(graph, &tiling)?;
        let classes = shape
            .has_class_input()
            .then(|| new_classes(graph, &tiling)?.typed());
        Ok(Self {
            scores,
            classes: classes.transpose()?,
            boxes: new_boxes(graph, &tiling)?,
        })
    }

    pub(super) fn shape(&self) -> Result<Shape> {
        let classes = self.classes.as_ref().map(Tensor::shape);
        Ok(Shape {
            box_type: self.boxes.dtype(),
            score_type: self.scores.dtype(),
            ..Shape::of(self.boxes.shape(), self.scores.shape(), classes)?
        })
    }
}

pub(super) fn new_boxes(graph: &mut Graph, tiling: &Tiling) -> Result<Tensor> {
    per_box(graph, tiling, "boxes", tiling.shape.box_type, 4)
}

pub(super) fn new_scores(graph: &mut Graph, tiling: &Tiling) -> Result<Tensor> {
    let shape = tiling.shape;
    let scores = per_box(
        graph,
        tiling,
        "scores",
        shape.score_type,
        shape.scores_per_box(),
    )?;
    match shape.classes {
        Classes::Multi(_) => Ok(scores),
        Classes::None | Classes::Given => scores.squeeze([2]),
    }
}

pub(super) fn new_classes(graph: &mut Graph, tiling: &Tiling) -> Result<Tensor> {
    per_box(graph, tiling, "classes", tiling.class_type, 1)?.squeeze([2])
}

/// A variable of shape `[batch, n, width]`, with each box's elements on the box's tile.
pub(super) fn per_box(
    graph: &mut Graph,
    tiling: &Tiling,
    name: &str,
    dtype: DType,
    width: usize,
) -> Result<Tensor> {
    let tensor = graph.variable_of(name, dtype, [tiling.shape.batch, tiling.shape.boxes, width])?;
    for shard in tiling.shards() {
        graph.map_to_tile(&shard.of(&tensor)?, shard.tile)?;
    }
    Ok(tensor)
}
