//! Brings the caller's tensors to the tiles and the types that the kernels take.
//!
//! An input that is right already is used as it is. Any other is copied or converted once, and the
//! caller's tensor is never remapped.

use std::sync::Arc;

use codelets::nms::{ReadClasses, Real, Sieve, Sift};
use poplar_sim::{DType, Graph, Program, Result, Sequence, Tensor, TensorList};

use super::filter::ClassFilter;
use super::tiling::{Tiling, place};

/// The inputs as the caller has them.
pub(super) struct Sources<'a> {
    /// With the shape of [`Inputs`](super::Inputs), unless they lie in the head.
    pub(super) boxes: Option<Tensor>,
    /// Likewise, or else the whole head as `[batch, n, channels]`.
    pub(super) scores: Tensor,
    /// Of any type.
    pub(super) classes: Option<Tensor>,
    /// The boxes that each entry has in a run, if that may be fewer than the shapes say.
    pub(super) extent: Option<Tensor<u32>>,
    pub(super) filter: &'a ClassFilter,
    /// Whether the scores may be overwritten.
    pub(super) in_place: bool,
}

/// The inputs as the loop takes them. The first four are `[batch, n, width]`.
pub(super) struct Operands<P: Real> {
    pub(super) boxes: Tensor,
    /// The staged plan may write them.
    pub(super) scores: Tensor<P>,
    /// Of width 0 if there are none.
    pub(super) classes: Tensor<i32>,
    /// The number that each box came with. It is of width 0 unless they have been moved.
    pub(super) origins: Tensor<u32>,
    /// One element, or none.
    pub(super) extent: Tensor<u32>,
    /// For each class, what a decayed score must stay above; or none.
    pub(super) class_thresholds: Arc<[P]>,
}

impl<P: Real> Operands<P> {
    pub(super) fn new(
        graph: &mut Graph,
        prog: &mut Sequence,
        tiling: &Tiling,
        sources: &Sources<'_>,
    ) -> Result<Self> {
        let job = &tiling.job;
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

        let layout = job.rules.layout;
        let box_width = layout.rows_of(1) * layout.row_len as usize;
        let boxes = match &sources.boxes {
            Some(boxes) => mover.placed("boxes", &mover.by_box(boxes, box_width)?)?,
            None => mover.variable("boxes", layout.box_type, box_width)?,
        };
        let classes = match &sources.classes {
            Some(classes) => mover.given_classes(classes)?,
            None => {
                let width = usize::from(job.takes_best_class);
                mover.variable("classes", DType::I32, width)?.typed()?
            }
        };

        let thresholds = sources
            .filter
            .thresholds_by_class(job.sieve.score_threshold, job.source);
        let channels = mover.by_box(&sources.scores, job.sieve.channels())?;
        let scores = if job.shape.scores() == 0 {
            mover.variable("scores", P::DTYPE, job.shape.scores_per_box())?
        } else if tiling.sifts() {
            let filter = (thresholds.clone(), sources.filter.only_given(job.source));
            mover.sift::<P>(&channels, &boxes, &classes, filter)?
        } else if tiling.has_score_table() && !sources.in_place {
            mover.copied("scores", &channels)?
        } else {
            mover.placed("scores", &channels)?
        };

        let origins = mover.variable("origins", DType::U32, 0)?.typed()?;
        Ok(Self {
            origins,
            boxes,
            scores: scores.typed()?,
            classes,
            extent,
            class_thresholds: if job.rules.is_soft() {
                thresholds
            } else {
                Arc::default()
            },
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
    /// Finds the candidates among `[batch, n, channels]`, and returns their scores. It also fills
    /// the boxes if they come from a head, and the classes if they are each box's best.
    fn sift<P: Real>(
        &mut self,
        channels: &Tensor,
        boxes: &Tensor,
        classes: &Tensor<i32>,
        (class_thresholds, only_classes): (Arc<[P]>, Arc<[i32]>),
    ) -> Result<Tensor> {
        let job = &self.tiling.job;
        let scores = self.variable("scores", P::DTYPE, job.shape.scores_per_box())?;
        let no_classes = classes.slice_axis(2, 0..0)?;
        let has_filter = !(class_thresholds.is_empty() && only_classes.is_empty());
        let (given_classes, best_classes) = match job.takes_best_class {
            true => (&no_classes, classes),
            false if has_filter => (classes, &no_classes),
            false => (&no_classes, &no_classes),
        };
        let has_head = job.sieve.head.is_some();
        let boxes = boxes.slice_axis(2, 0..if has_head { boxes.shape()[2] } else { 0 })?;

        let sieve = Sieve {
            is_by_channel: lies_by_channel(channels)?,
            ..job.sieve
        };
        let step = self.graph.compute_set("sift");
        for shard in self.tiling.reading_shards() {
            let mut vectors = shard.of(channels)?;
            if sieve.is_by_channel {
                vectors = vectors.dim_shuffle([0, 2, 1])?;
            }
            let vertex = Sift::<P> {
                channels: TensorList::rows(&vectors),
                classes: shard.of(given_classes)?,
                extent: self.extent.clone(),
                scores: shard.of(&scores)?.typed()?,
                best_classes: shard.of(best_classes)?,
                boxes: shard.of(&boxes)?,
                workspace: sieve.workspace_len(shard.boxes.len()),
                chosen: if has_head { shard.boxes.len() } else { 0 },
                class_thresholds: class_thresholds.clone(),
                only_classes: only_classes.clone(),
                span: shard.span(),
                sieve,
            };
            self.graph.add_vertex(step, shard.tile, vertex)?;
        }
        self.prog.add(step);
        Ok(scores)
    }

    fn given_classes(&mut self, input: &Tensor) -> Result<Tensor<i32>> {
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
                span: shard.span(),
            };
            self.graph.add_vertex(step, shard.tile, vertex)?;
        }
        self.prog.add(step);
        Ok(classes)
    }

    /// A view of an input as `[batch, n, width]`.
    fn by_box(&self, input: &Tensor, width: usize) -> Result<Tensor> {
        let shape = self.tiling.job.shape;
        input.reshape([shape.batch, shape.boxes, width])
    }

    /// A variable of shape `[batch, n, width]`, with each box's elements on the box's tile.
    fn variable(&mut self, name: &str, dtype: DType, width: usize) -> Result<Tensor> {
        let shape = self.tiling.job.shape;
        let tensor = self
            .graph
            .variable_of(name, dtype, [shape.batch, shape.boxes, width])?;
        place(self.graph, &tensor, self.tiling.shards())?;
        Ok(tensor)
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

/// Whether it is the boxes of `[batch, n, channels]` that are adjacent in memory.
fn lies_by_channel(channels: &Tensor) -> Result<bool> {
    let &[batch, boxes, count] = channels.shape() else {
        return Ok(false);
    };
    if batch == 0 || count == 1 {
        return Ok(true);
    }
    Ok(boxes > 1 && channels.index(0)?.index_axis(1, 0)?.is_contiguous())
}
