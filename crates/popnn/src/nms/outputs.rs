//! The result's tensors: where they lie, and the padding of their unused slots.
//!
//! The slots that an entry can use lie with its shards. Any past those, which a limit greater than
//! the number of scores asks for, are spread over all tiles. So are the slots' boxes where the plan
//! builds a tree, since an entry's one tile may have no room for both.

use std::ops::Range;

use codelets::nms::{NO_CLASS, NO_INDEX};
use poplar_sim::{DType, Graph, Program, Result, Sequence, Tensor};

use super::tiling::Tiling;

/// The picks of each entry, best first, in `K` slots.
///
/// `K` is [`max_detections`](super::NmsParams::max_detections). A graph's shapes cannot depend on
/// its data, so without a limit `K` is the number of an entry's scores.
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

/// The slots as the kernels write them. Each is `[batch, K, width]`.
pub(super) struct SlotTensors {
    pub(super) indices: Tensor<i32>,
    pub(super) scores: Tensor,
    pub(super) boxes: Tensor,
    /// Of width 0 if there are none.
    pub(super) classes: Tensor<i32>,
}

impl SlotTensors {
    /// Some slots of some entries.
    fn part(&self, entries: Range<usize>, slots: Range<usize>) -> Result<Self> {
        let ranges = [entries, slots];
        Ok(Self {
            indices: self.indices.slice_leading(ranges.clone())?,
            scores: self.scores.slice_leading(ranges.clone())?,
            boxes: self.boxes.slice_leading(ranges.clone())?,
            classes: self.classes.slice_leading(ranges)?,
        })
    }

    /// Each tensor that has elements, with what its unused slots hold if that is not zero.
    fn with_padding(&self) -> impl Iterator<Item = (&Tensor, Option<i32>)> {
        let all: [(&Tensor, _); 4] = [
            (&self.indices, Some(NO_INDEX)),
            (&self.scores, None),
            (&self.boxes, None),
            (&self.classes, Some(NO_CLASS)),
        ];
        all.into_iter().filter(|(tensor, _)| !tensor.is_empty())
    }
}

/// The result while its graph is being built.
pub(super) struct ResultTensors {
    pub(super) slots: SlotTensors,
    pub(super) lengths: Tensor<i32>,
}

impl ResultTensors {
    pub(super) fn new(graph: &mut Graph, prog: &mut Sequence, tiling: &Tiling) -> Result<Self> {
        let shape = tiling.shape;
        let class_width = usize::from(shape.has_class_output());
        let mut slots_of = |name, dtype, width| {
            fresh(
                graph,
                prog,
                name,
                dtype,
                &[shape.batch, tiling.slots, width],
            )
        };
        let slots = SlotTensors {
            indices: slots_of("indices", DType::I32, 1)?.typed()?,
            scores: slots_of("picked_scores", shape.score_type, 1)?,
            boxes: slots_of("picked_boxes", shape.box_type, 4)?,
            classes: slots_of("picked_classes", DType::I32, class_width)?.typed()?,
        };
        let lengths = fresh(graph, prog, "lengths", DType::I32, &[shape.batch])?.typed()?;
        let result = Self { slots, lengths };

        for entry in 0..shape.batch {
            graph.map_to_tile(&result.lengths.index(entry)?, tiling.leader(entry))?;
            for (range, tile) in tiling.slot_shares(entry) {
                for (tensor, _) in result.slots_of(entry, range)?.with_padding() {
                    graph.map_to_tile(tensor, tile)?;
                }
            }
        }
        for (never_used, _) in result.slots_from(tiling.most_picks)?.with_padding() {
            graph.map_linearly(never_used)?;
        }
        if tiling.spreads_boxes() {
            graph.map_linearly(&result.slots.boxes)?;
        }
        Ok(result)
    }

    /// Some slots of one entry.
    pub(super) fn slots_of(&self, entry: usize, slots: Range<usize>) -> Result<SlotTensors> {
        self.slots.part(entry..entry + 1, slots)
    }

    fn slots_from(&self, first: usize) -> Result<SlotTensors> {
        let shape = self.slots.indices.shape();
        self.slots.part(0..shape[0], first..shape[1])
    }

    /// Marks every entry's slots as unused, from the `first` on.
    pub(super) fn pad(&self, graph: &mut Graph, prog: &mut Sequence, first: usize) -> Result<()> {
        for (tensor, padding) in self.slots_from(first)?.with_padding() {
            match padding {
                Some(value) => popops::fill(graph, prog, tensor, value)?,
                None => popops::zero(graph, prog, tensor)?,
            }
        }
        Ok(())
    }

    pub(super) fn finish(self, tiling: &Tiling) -> Result<Detections> {
        let has_classes = tiling.shape.has_class_output();
        let classes = has_classes.then(|| self.slots.classes.squeeze([2]));
        Ok(Detections {
            indices: self.slots.indices.squeeze([2])?,
            scores: self.slots.scores.squeeze([2])?,
            boxes: self.slots.boxes,
            classes: classes.transpose()?,
            lengths: self.lengths,
        })
    }
}

/// A variable that several steps will fill, so that what it held before is dead.
pub(super) fn fresh(
    graph: &mut Graph,
    prog: &mut Sequence,
    name: &str,
    dtype: DType,
    shape: &[usize],
) -> Result<Tensor> {
    let tensor = graph.variable_of(name, dtype, shape)?;
    prog.add(Program::write_undef(&tensor));
    Ok(tensor)
}
