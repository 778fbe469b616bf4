//! The result's tensors: where they lie, and the padding of their unused slots.
//!
//! The slots that an entry can use lie with its shards. Any past those, which a limit greater than
//! the number of scores asks for, are spread over all tiles. So are the slots' boxes where the
//! fused plan makes many picks on an IPU, since an entry's one tile may have no room for them.

use std::ops::Range;

use codelets::nms::{NO_CLASS, NO_INDEX};
use poplar_sim::{DType, Graph, Program, Result, Sequence, Tensor};

use super::job::Job;
use super::tiling::Tiling;

/// The picks of each entry, best first, in `K` slots.
///
/// `K` is [`max_detections`](super::NmsParams::max_detections). A graph's shapes cannot depend on
/// its data, so without a limit `K` is the most picks that an entry could have.
#[derive(Clone, Debug)]
pub struct Detections {
    /// `[batch, K]`: the box of each pick, and [`NO_INDEX`] past the length.
    pub indices: Tensor<i32>,
    /// `[batch, K]`, of the scores' type: after any decay, and 0 past the length.
    pub scores: Tensor,
    /// `[batch, K, 4]`, of the boxes' type: as they came, and 0 past the length. A rotated box has
    /// five numbers, and one from a head is two corners.
    pub boxes: Tensor,
    /// `[batch, K, extras]`, if a head has any: as they came, and 0 past the length.
    pub extras: Option<Tensor>,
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
    /// So many for each entry, in unmapped variables whose names start alike.
    pub(super) fn new(
        graph: &mut Graph,
        prog: &mut Sequence,
        job: &Job,
        prefix: &str,
        slots: usize,
    ) -> Result<Self> {
        let layout = job.rules.layout;
        let class_width = usize::from(job.shape.has_class_output());
        let mut part = |name, dtype, width| {
            let name = format!("{prefix}_{name}");
            fresh(graph, prog, &name, dtype, &[job.shape.batch, slots, width])
        };
        Ok(Self {
            indices: part("indices", DType::I32, 1)?.typed()?,
            scores: part("scores", layout.score_type, 1)?,
            boxes: part("boxes", layout.box_type, layout.row_len as usize)?,
            classes: part("classes", DType::I32, class_width)?.typed()?,
        })
    }

    /// Each tensor that has elements.
    pub(super) fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.with_padding().map(|(tensor, _)| tensor)
    }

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
        let shape = tiling.job.shape;
        let slots = SlotTensors::new(graph, prog, &tiling.job, "picked", tiling.job.slots)?;
        let lengths = fresh(graph, prog, "lengths", DType::I32, &[shape.batch])?.typed()?;
        let result = Self { slots, lengths };

        for shard in tiling.shards().filter(|shard| shard.number == 0) {
            graph.map_to_tile(&result.lengths.slice(shard.entries.clone())?, shard.tile)?;
            for (range, tile) in tiling.slot_shares(shard.entries.start) {
                for tensor in result.slots.part(shard.entries.clone(), range)?.tensors() {
                    graph.map_to_tile(tensor, tile)?;
                }
            }
        }
        for never_used in result.slots_from(tiling.job.most_picks)?.tensors() {
            graph.map_linearly(never_used)?;
        }
        if tiling.spreads_boxes() {
            graph.map_linearly(&result.slots.boxes)?;
        }
        Ok(result)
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
        let numbers = tiling.job.rules.layout.format.numbers();
        let row_len = tiling.job.rules.layout.row_len as usize;
        let extras = (row_len > numbers).then(|| self.slots.boxes.slice_axis(2, numbers..row_len));
        let has_classes = tiling.job.shape.has_class_output();
        let classes = has_classes.then(|| self.slots.classes.squeeze([2]));
        Ok(Detections {
            indices: self.slots.indices.squeeze([2])?,
            scores: self.slots.scores.squeeze([2])?,
            boxes: self.slots.boxes.slice_axis(2, 0..numbers)?,
            extras: extras.transpose()?,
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
