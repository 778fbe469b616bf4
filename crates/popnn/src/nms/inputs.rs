//! The input tensors: their shapes and types, their planned layout, and their way to the tiles.

use poplar_sim::{DType, Element, Graph, Program, Result, Sequence, Tensor, require};

use super::{MAX_BATCH, MAX_SCORES, NmsParams, Plan};

/// Where a candidate's class comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Classes {
    /// There are none: any box can suppress any other.
    None,
    /// Each box has one score and one class.
    Given,
    /// Each box has a score for each of so many classes, and can be picked once in each.
    Multi(usize),
}

/// The sizes and types of the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The entries of the batch.
    pub batch: usize,
    /// The boxes of each entry.
    pub boxes: usize,
    /// The kind of NMS.
    pub classes: Classes,
    /// `float32` or `float16`.
    pub box_type: DType,
    /// `float32` or `float16`.
    pub score_type: DType,
}

impl Shape {
    /// A shape of `float32` inputs.
    pub fn new(batch: usize, boxes: usize, classes: Classes) -> Self {
        Self {
            batch,
            boxes,
            classes,
            box_type: DType::F32,
            score_type: DType::F32,
        }
    }

    /// The shape of `float32` arrays with these axes, which are as [`Inputs`] describes them.
    ///
    /// # Errors
    /// If they do not go together.
    pub fn of(boxes: &[usize], scores: &[usize], classes: Option<&[usize]>) -> Result<Self> {
        require!(
            matches!(boxes, [_, _, 4]),
            "nms",
            "the boxes have shape {boxes:?}, and must be [batch, n, 4]"
        );
        let (batch, n) = (boxes[0], boxes[1]);
        require!(
            scores.starts_with(&[batch, n]) && scores.len() <= 3,
            "nms",
            "the scores have shape {scores:?}, but boxes of shape {boxes:?} need [{batch}, {n}] or [{batch}, {n}, classes]"
        );
        let Some(classes) = classes else {
            return Ok(Self::new(
                batch,
                n,
                scores.get(2).copied().map_or(Classes::None, Classes::Multi),
            ));
        };
        require!(
            scores.len() == 2,
            "nms",
            "scores of shape {scores:?} are multi-class, and take no classes"
        );
        require!(
            classes == scores,
            "nms",
            "the classes have shape {classes:?}, and the scores {scores:?}"
        );
        Ok(Self::new(batch, n, Classes::Given))
    }

    pub(super) fn check(&self) -> Result<()> {
        let (Self { batch, boxes, .. }, per_box) = (*self, self.scores_per_box());
        for (name, dtype) in [("boxes", self.box_type), ("scores", self.score_type)] {
            require!(
                matches!(dtype, DType::F32 | DType::F16),
                "nms",
                "the {name} are {dtype}, and must be float32 or float16"
            );
        }
        require!(
            batch <= MAX_BATCH,
            "nms",
            "a batch of {batch} is past the limit of {MAX_BATCH}"
        );
        require!(
            boxes.max(1).saturating_mul(per_box.max(1)) <= MAX_SCORES,
            "nms",
            "{boxes} boxes × {per_box} scores are past the limit of {MAX_SCORES} for one entry"
        );
        Ok(())
    }

    pub(super) fn scores_per_box(&self) -> usize {
        if let Classes::Multi(classes) = self.classes {
            classes
        } else {
            1
        }
    }

    /// The scores of one entry.
    pub(super) fn scores(&self) -> usize {
        self.boxes.saturating_mul(self.scores_per_box())
    }

    pub(super) fn has_class_input(&self) -> bool {
        self.classes == Classes::Given
    }
}

/// The tensors that NMS reads.
#[derive(Clone, Debug)]
pub struct Inputs {
    /// `[batch, n, 4]`, `float32` or `float16`.
    pub boxes: Tensor,
    /// `[batch, n]`, or `[batch, n, classes]` for multi-class NMS; `float32` or `float16`.
    pub scores: Tensor,
    /// `[batch, n]`, each below [`NO_CLASS`](super::NO_CLASS).
    pub classes: Option<Tensor<i32>>,
}

/// The inputs as the kernels take them. Each is `[batch, n, width]`.
pub(super) struct Operands {
    pub(super) boxes: Tensor<f32>,
    pub(super) scores: Tensor<f32>,
    /// Of width 0 if there are none.
    pub(super) classes: Tensor<i32>,
}

impl Inputs {
    /// New variables that lie where [`nms`](super::nms) will work on them.
    ///
    /// # Errors
    /// As [`Plan::new`].
    pub fn new(graph: &mut Graph, shape: &Shape, params: &NmsParams) -> Result<Self> {
        let plan = Plan::new(graph.target(), shape, params)?;
        let scores = planned(
            graph,
            &plan,
            "scores",
            shape.score_type,
            shape.scores_per_box(),
        )?;
        let classes = shape.has_class_input().then(|| {
            planned(graph, &plan, "classes", DType::I32, 1)?
                .squeeze([2])?
                .typed()
        });
        Ok(Self {
            scores: if let Classes::Multi(_) = shape.classes {
                scores
            } else {
                scores.squeeze([2])?
            },
            classes: classes.transpose()?,
            boxes: planned(graph, &plan, "boxes", shape.box_type, 4)?,
        })
    }

    pub(super) fn shape(&self) -> Result<Shape> {
        let shape = Shape::of(
            self.boxes.shape(),
            self.scores.shape(),
            self.classes.as_ref().map(Tensor::shape),
        )?;
        Ok(Shape {
            box_type: self.boxes.dtype(),
            score_type: self.scores.dtype(),
            ..shape
        })
    }

    /// Brings each input to the plan's tiles, as `float32`, unless it is there already. With `copy_scores`,
    /// the scores are a copy in any case.
    pub(super) fn operands(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        plan: &Plan,
        copy_scores: bool,
    ) -> Result<Operands> {
        let Shape { batch, boxes, .. } = plan.shape;
        let scores = self
            .scores
            .reshape([batch, boxes, plan.shape.scores_per_box()])?;
        let classes = match &self.classes {
            Some(classes) => classes.untyped().expand([2])?,
            None => scores.slice_axis(2, 0..0)?,
        };
        Ok(Operands {
            boxes: operand(graph, prog, plan, "boxes", &self.boxes, false)?,
            scores: operand(graph, prog, plan, "scores", &scores, copy_scores)?,
            classes: operand(graph, prog, plan, "classes", &classes, false)?,
        })
    }
}

/// A variable of `width` elements for each box, each on the box's tile.
fn planned(
    graph: &mut Graph,
    plan: &Plan,
    name: &str,
    dtype: DType,
    width: usize,
) -> Result<Tensor> {
    let tensor = graph.variable_of(name, dtype, [plan.shape.batch, plan.shape.boxes, width])?;
    for shard in plan.shards() {
        graph.map_to_tile(&shard.of(&tensor)?, shard.tile)?;
    }
    Ok(tensor)
}

fn operand<T: Element>(
    graph: &mut Graph,
    prog: &mut Sequence,
    plan: &Plan,
    name: &str,
    input: &Tensor,
    must_copy: bool,
) -> Result<Tensor<T>> {
    if input.is_empty() {
        return graph.variable(name, input.shape());
    }
    if !must_copy && input.dtype() == T::DTYPE && is_in_place(graph, plan, input)? {
        return input.typed();
    }
    let copy = planned(graph, plan, name, T::DTYPE, input.shape()[2])?;
    if input.dtype() == T::DTYPE {
        prog.add(Program::copy(input, &copy));
    } else {
        popops::cast_into(graph, prog, input, &copy)?;
    }
    copy.typed()
}

fn is_in_place(graph: &Graph, plan: &Plan, input: &Tensor) -> Result<bool> {
    for shard in plan.shards() {
        let part = shard.of(input)?;
        if !part.is_contiguous() {
            return Ok(false);
        }
        // The host's tiles share their memory.
        if !graph.target().is_host()
            && graph
                .regions(&part)?
                .iter()
                .any(|region| region.tile() != shard.tile)
        {
            return Ok(false);
        }
    }
    Ok(true)
}
