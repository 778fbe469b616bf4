//! The result's tensors: where they lie, their padding, and their types.

use std::ops::Range;

use codelets::nms::{NO_CLASS, NO_INDEX};
use poplar_sim::{DType, Element, Graph, Program, Result, Sequence, Tensor};

use super::{Classes, Plan, Shape};

/// The picks of each entry, best first, in `K` = [`max_detections`](super::NmsParams::max_detections) slots.
#[derive(Clone, Debug)]
pub struct Detections {
    /// `[batch, K]`: the box of each pick, and [`NO_INDEX`] past the length.
    pub indices: Tensor<i32>,
    /// `[batch, K]`, of the scores' type: after any decay, and 0 past the length.
    pub scores: Tensor,
    /// `[batch, K, 4]`, of the boxes' type: as they came, and 0 past the length.
    pub boxes: Tensor,
    /// `[batch, K]`, unless there are no classes: [`NO_CLASS`] past the length.
    pub classes: Option<Tensor<i32>>,
    /// `[batch]`: the number of picks.
    pub lengths: Tensor<i32>,
}

/// The result as the kernels write it.
pub(super) struct Outputs {
    pub(super) slots: Slots,
    pub(super) lengths: Tensor<i32>,
}

/// Each is `[batch, K, width]`.
pub(super) struct Slots {
    pub(super) indices: Tensor<i32>,
    pub(super) scores: Tensor<f32>,
    pub(super) boxes: Tensor<f32>,
    /// Of width 0 if there are none.
    pub(super) classes: Tensor<i32>,
}

impl Slots {
    /// Some slots of some entries.
    pub(super) fn part(&self, entries: Range<usize>, slots: Range<usize>) -> Result<Self> {
        let ranges = [entries, slots];
        Ok(Self {
            indices: self.indices.slice_leading(ranges.clone())?,
            scores: self.scores.slice_leading(ranges.clone())?,
            boxes: self.boxes.slice_leading(ranges.clone())?,
            classes: self.classes.slice_leading(ranges)?,
        })
    }

    /// Each tensor that has elements, with what its unused slots hold.
    fn with_padding(&self) -> impl Iterator<Item = (&Tensor, i32)> {
        let all: [(&Tensor, i32); 4] = [
            (&self.indices, NO_INDEX),
            (&self.scores, 0),
            (&self.boxes, 0),
            (&self.classes, NO_CLASS),
        ];
        all.into_iter().filter(|(tensor, _)| !tensor.is_empty())
    }
}

impl Outputs {
    /// Lays the result out, and pads the slots that the plan's vertices will not.
    pub(super) fn new(graph: &mut Graph, prog: &mut Sequence, plan: &Plan) -> Result<Self> {
        let (batch, len) = (plan.shape.batch, plan.slots);
        let class_width = usize::from(plan.shape.classes != Classes::None);
        let slots = Slots {
            indices: fresh(graph, prog, "indices", &[batch, len, 1])?,
            scores: fresh(graph, prog, "picked_scores", &[batch, len, 1])?,
            boxes: fresh(graph, prog, "picked_boxes", &[batch, len, 4])?,
            classes: fresh(graph, prog, "picked_classes", &[batch, len, class_width])?,
        };
        let lengths = fresh(graph, prog, "lengths", &[batch])?;
        for entry in 0..batch {
            graph.map_to_tile(&lengths.index(entry)?, plan.leader(entry))?;
            for (range, tile) in plan.slot_shares(entry) {
                for (tensor, _) in slots.part(entry..entry + 1, range)?.with_padding() {
                    graph.map_to_tile(tensor, tile)?;
                }
            }
        }
        for (never_used, _) in slots.part(0..batch, plan.picks..len)?.with_padding() {
            graph.map_linearly(never_used)?;
        }
        let first_padded = if plan.is_staged() { 0 } else { plan.picks };
        for (tensor, padding) in slots.part(0..batch, first_padded..len)?.with_padding() {
            popops::fill(graph, prog, tensor, padding)?;
        }
        Ok(Self { slots, lengths })
    }

    /// Rounds the scores and boxes to the inputs' types.
    pub(super) fn finish(
        self,
        graph: &mut Graph,
        prog: &mut Sequence,
        shape: &Shape,
    ) -> Result<Detections> {
        let Slots {
            indices,
            scores,
            boxes,
            classes,
        } = self.slots;
        let mut stored_as = |tensor: Tensor<f32>, dtype| match dtype {
            DType::F32 => Ok(tensor.untyped()),
            _ => popops::cast(graph, prog, &tensor, dtype),
        };
        Ok(Detections {
            indices: indices.squeeze([2])?,
            scores: stored_as(scores.squeeze([2])?, shape.score_type)?,
            boxes: stored_as(boxes, shape.box_type)?,
            classes: (shape.classes != Classes::None)
                .then(|| classes.squeeze([2]))
                .transpose()?,
            lengths: self.lengths,
        })
    }
}

/// A variable that several steps will fill.
pub(super) fn fresh<T: Element>(
    graph: &mut Graph,
    prog: &mut Sequence,
    name: &str,
    shape: &[usize],
) -> Result<Tensor<T>> {
    let tensor = graph.variable(name, shape)?;
    prog.add(Program::write_undef(&tensor));
    Ok(tensor)
}
