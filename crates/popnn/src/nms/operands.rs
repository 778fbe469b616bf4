//! Brings the caller's tensors to the tiles and the types that the kernels take.
//!
//! An input that is right already is used as it is. Any other is copied or converted once, and the
//! caller's tensor is never remapped.

use codelets::nms::{ReadClasses, ReadScores, computed_in};
use poplar_sim::{DType, Graph, Program, Result, Sequence, Tensor};

use super::inputs::per_box;
use super::tiling::Tiling;

/// The inputs as the caller has them, with the shapes of [`Inputs`](super::Inputs).
pub(super) struct Sources {
    pub(super) boxes: Tensor,
    pub(super) scores: Tensor,
    /// Of any type.
    pub(super) classes: Option<Tensor>,
    /// The boxes that each entry has in a run, if that may be fewer than the shapes say.
    pub(super) extent: Option<Tensor<u32>>,
    /// Whether the scores may be overwritten.
    pub(super) in_place: bool,
}

/// The inputs as the kernels take them. The first three are `[batch, n, width]`.
pub(super) struct Operands {
    pub(super) boxes: Tensor,
    /// Of the type that they are computed in. The staged plan may write them.
    pub(super) scores: Tensor,
    /// Of width 0 if there are none.
    pub(super) classes: Tensor<i32>,
    /// One element, or none.
    pub(super) extent: Tensor<u32>,
}

impl Operands {
    pub(super) fn new(
        graph: &mut Graph,
        prog: &mut Sequence,
        tiling: &Tiling,
        sources: &Sources,
    ) -> Result<Self> {
        let extent = match &sources.extent {
            Some(extent) => extent.clone(),
            None => graph.variable("no_extent", [0])?,
        };
        let mut mover = OperandMover {
            graph,
            prog,
            tiling,
            extent: &extent,
        };

        Ok(Self {
            boxes: mover.placed("boxes", &sources.boxes)?,
            scores: mover.scores(&sources.scores, sources.in_place)?,
            classes: mover.classes(sources.classes.as_ref())?,
            extent,
        })
    }
}

struct OperandMover<'a> {
    graph: &'a mut Graph,
    prog: &'a mut Sequence,
    tiling: &'a Tiling,
    extent: &'a Tensor<u32>,
}

impl OperandMover<'_> {
    fn scores(&mut self, input: &Tensor, in_place: bool) -> Result<Tensor> {
        let shape = self.tiling.shape;
        let input = input.reshape([shape.batch, shape.boxes, shape.scores_per_box()])?;
        let working_type = computed_in(input.dtype());
        if working_type == input.dtype() {
            let is_overwritten = self.tiling.is_staged() && !in_place;
            return if is_overwritten {
                self.copied("scores", &input)
            } else {
                self.placed("scores", &input)
            };
        }

        let scores = self.variable("scores", working_type, shape.scores_per_box())?;
        let step = self.graph.compute_set("read_scores");
        for shard in self.tiling.shards() {
            let vertex = ReadScores {
                from: shard.of(&input)?,
                extent: self.extent.clone(),
                to: shard.of(&scores)?,
                dtype: input.dtype(),
                scores_per_box: shape.scores_per_box() as u32,
                entry: shard.entry as u32,
                first_box: shard.boxes.start as u32,
            };
            self.graph.add_vertex(step, shard.tile, vertex)?;
        }
        self.prog.add(step);
        Ok(scores)
    }

    fn classes(&mut self, input: Option<&Tensor>) -> Result<Tensor<i32>> {
        let Some(input) = input else {
            let shape = self.tiling.shape;
            return self
                .graph
                .variable("classes", [shape.batch, shape.boxes, 0]);
        };
        let input = input.expand([2])?;
        if input.dtype() == DType::I32 {
            return self.placed("classes", &input)?.typed();
        }

        let classes = self.variable("classes", DType::I32, 1)?.typed()?;
        let step = self.graph.compute_set("read_classes");
        for shard in self.tiling.shards() {
            let vertex = ReadClasses {
                from: shard.of(&input)?,
                extent: self.extent.clone(),
                to: shard.of(&classes)?,
                dtype: input.dtype(),
                entry: shard.entry as u32,
                first_box: shard.boxes.start as u32,
            };
            self.graph.add_vertex(step, shard.tile, vertex)?;
        }
        self.prog.add(step);
        Ok(classes)
    }

    fn variable(&mut self, name: &str, dtype: DType, width: usize) -> Result<Tensor> {
        per_box(self.graph, self.tiling, name, dtype, width)
    }

    /// The input itself if it lies on the plan's tiles, and otherwise a copy that does.
    fn placed(&mut self, name: &str, input: &Tensor) -> Result<Tensor> {
        if input.is_empty() || self.is_placed(input)? {
            Ok(input.clone())
        } else {
            self.copied(name, input)
        }
    }

    fn copied(&mut self, name: &str, input: &Tensor) -> Result<Tensor> {
        let copy = self.variable(name, input.dtype(), input.shape()[2])?;
        self.prog.add(Program::copy(input, &copy));
        Ok(copy)
    }

    fn is_placed(&self, input: &Tensor) -> Result<bool> {
        for shard in self.tiling.shards() {
            let part = shard.of(input)?;
            if !part.is_contiguous() {
                return Ok(false);
            }
            // The host's tiles share their memory.
            if self.graph.target().is_host() {
                continue;
            }
            let regions = self.graph.regions(&part)?;
            if regions.iter().any(|region| region.tile() != shard.tile) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
