//! NMS on host arrays, in one call on a [`Runner`].
//!
//! A graph's result has a fixed number of slots, but nobody knows beforehand how many boxes will
//! survive. A slot for every score would often cost more than the search: a thousand picks from 80
//! classes of 8,400 boxes would come with 19 MB of padding. So a call without a limit goes in
//! *rounds*. The first has a few slots, and if an entry fills them, the next starts again with many
//! more. The last round's result is cut to the longest entry.

use ndarray::{Array1, Array2};
use poplar_sim::{AnyArray, AnyView, Builder, DType, Graph, Operation, Outputs, Result, Runner};
use smallvec::SmallVec;

use super::inputs::{new_boxes, new_classes, new_scores};
use super::operands::Sources;
use super::operation;
use super::params::NmsParams;
use super::plan::Plan;
use super::shape::{Shape, kind_of};
use super::tiling::Tiling;

/// The numbers of the runner's inputs.
const BOXES: usize = 0;
const SCORES: usize = 1;
const CLASSES: usize = 2;

/// The slots of the first round. They hold most detectors' results, and are quickly filled if not.
const FIRST_SLOTS: usize = 256;

/// Each round has at least this many times the slots of the last. Clearing so many costs less than
/// making one pick does, and the picks of a round that falls short are few beside the next one's.
const SLOT_GROWTH: usize = 16;

/// The picks of each entry, best first, in `K` slots.
///
/// `K` is [`max_detections`](NmsParams::max_detections), or without a limit the longest length.
#[derive(Debug)]
pub struct DetectionArrays {
    /// `[batch, K]`: the box of each pick, and [`NO_INDEX`](super::NO_INDEX) past the length.
    pub indices: Array2<i32>,
    /// `[batch, K]`, of the scores' type: after any decay, and 0 past the length.
    pub scores: AnyArray,
    /// `[batch, K, 4]`, of the boxes' type: as they came, and 0 past the length.
    pub boxes: AnyArray,
    /// `[batch, K]`, unless there are no classes: [`NO_CLASS`](super::NO_CLASS) past the length.
    pub classes: Option<Array2<i32>>,
    /// `[batch]`: the number of picks.
    pub lengths: Array1<i32>,
}

/// Non-maximum suppression as a call on a [`Runner`].
pub trait NmsOps {
    /// [`nms`](super::nms) on host arrays, each of any type and strides.
    ///
    /// The shapes are those of [`Inputs`](super::Inputs). If the boxes are `[n, 4]`, no input has
    /// the batch axis, but the outputs still do. Classes may be of any type if they are whole.
    ///
    /// ```
    /// use ndarray::array;
    /// use poplar_sim::Runner;
    /// use popnn::nms::{NmsOps, NmsParams};
    ///
    /// let pixels = array![[0, 0, 10, 10], [1, 0, 11, 10], [1, 1, 11, 11i16]];
    /// let scores = array![0.9, 0.8, 0.7f32];
    /// let classes = array![3, 3, 5i64];
    ///
    /// let mut runner = Runner::new();
    /// let classes = Some(classes.view().into());
    /// let kept = runner.nms(&pixels, &scores, classes, &NmsParams::default())?;
    /// assert_eq!(kept.indices, array![[0, 2]]);
    /// assert_eq!(kept.boxes.as_slice::<i16>()?, [0, 0, 10, 10, 1, 1, 11, 11]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`nms`](super::nms), or if the graph does not fit the target. The runner can be used
    /// again afterwards.
    fn nms<'a>(
        &mut self,
        boxes: impl Into<AnyView<'a>>,
        scores: impl Into<AnyView<'a>>,
        classes: Option<AnyView<'a>>,
        params: &NmsParams,
    ) -> Result<DetectionArrays>;
}

impl NmsOps for Runner {
    fn nms<'a>(
        &mut self,
        boxes: impl Into<AnyView<'a>>,
        scores: impl Into<AnyView<'a>>,
        classes: Option<AnyView<'a>>,
        params: &NmsParams,
    ) -> Result<DetectionArrays> {
        CheckedArrays::new(boxes.into(), scores.into(), classes)?.detect(self, params)
    }
}

/// Arrays whose shapes go together, each with a batch axis.
pub(super) struct CheckedArrays<'a> {
    /// The boxes, the scores, and any classes.
    arrays: SmallVec<[AnyView<'a>; 3]>,
    pub(super) shape: Shape,
}

impl<'a> CheckedArrays<'a> {
    pub(super) fn new(
        boxes: AnyView<'a>,
        scores: AnyView<'a>,
        classes: Option<AnyView<'a>>,
    ) -> Result<Self> {
        let (batch, len) = match *boxes.shape() {
            [len, 4] => (None, len),
            [batch, len, 4] => (Some(batch), len),
            ref other => {
                let reason =
                    format!("the boxes have shape {other:?}, and must be [batch, n, 4] or [n, 4]");
                return Err(poplar_sim::Error::argument("nms", reason));
            }
        };
        let class_shape = classes.as_ref().map(AnyView::shape);
        let kind = kind_of(boxes.shape(), scores.shape(), class_shape)?;
        let shape = Shape::new(batch.unwrap_or(1), len, kind);

        let arrays = [boxes, scores].into_iter().chain(classes);
        let arrays = arrays.map(|array| match batch {
            Some(_) => array,
            None => array.insert_axis(0),
        });
        Ok(Self {
            arrays: arrays.collect(),
            shape,
        })
    }

    fn detect(&self, runner: &mut Runner, params: &NmsParams) -> Result<DetectionArrays> {
        if params.has_limit() {
            let operation = NmsGraph {
                params: *params,
                round: None,
            };
            let mut outputs = runner.run(&operation, &self.arrays)?;
            return self.arrays_of(&mut outputs, params.max_detections);
        }
        self.run_rounds(runner, params, |outputs, longest| {
            self.arrays_of(outputs, longest)
        })
    }

    /// Runs until no entry is short of slots. `read` then gets the outputs and the longest length.
    pub(super) fn run_rounds<R>(
        &self,
        runner: &mut Runner,
        params: &NmsParams,
        read: impl FnOnce(&mut Outputs<'_>, usize) -> Result<R>,
    ) -> Result<R> {
        let most_picks = params.max_detections.min(self.shape.scores());
        let mut round = 0;
        loop {
            let operation = NmsGraph {
                params: *params,
                round: Some(round),
            };
            let mut outputs = runner.run(&operation, &self.arrays)?;

            let slots = outputs.get("indices")?.shape()[1];
            let lengths = outputs.get("lengths")?.as_slice::<i32>()?;
            let longest = lengths.iter().max().map_or(0, |&length| length as usize);
            if longest < slots || slots >= most_picks {
                return read(&mut outputs, longest);
            }
            round += 1;
        }
    }

    /// The outputs, cut to so many slots.
    fn arrays_of(&self, outputs: &mut Outputs<'_>, slots: usize) -> Result<DetectionArrays> {
        let lengths = outputs.take("lengths")?.into_ndarray()?;
        let mut cut = |name| {
            let whole = outputs.get(name)?;
            if whole.shape()[1] == slots {
                outputs.take(name)
            } else {
                whole.view().slice_axis(1, 0..slots).to_array()
            }
        };

        let has_classes = self.shape.has_class_output();
        let classes = has_classes.then(|| cut("classes")?.into_ndarray());
        Ok(DetectionArrays {
            indices: cut("indices")?.into_ndarray()?,
            scores: cut("scores")?,
            boxes: cut("boxes")?,
            classes: classes.transpose()?,
            lengths,
        })
    }
}

/// One graph of a call. It does not name the number of boxes, so that a graph can serve many.
#[derive(Clone, PartialEq)]
struct NmsGraph {
    params: NmsParams,
    /// Counts from 0. With none, the graph has all the slots that the parameters ask for.
    round: Option<u32>,
}

impl NmsGraph {
    fn slots(&self, shape: &Shape) -> usize {
        let wanted = match self.round {
            None => return self.params.max_detections,
            Some(0) => FIRST_SLOTS,
            // A slot for each box is always enough, unless a box can be picked in several classes.
            Some(round) => {
                let second = shape.boxes.max(FIRST_SLOTS * SLOT_GROWTH);
                second.saturating_mul(SLOT_GROWTH.saturating_pow(round - 1))
            }
        };

        // Twice the slots cost less than the risk of another round.
        let most_picks = self.params.max_detections.min(shape.scores());
        if most_picks / 2 <= wanted {
            most_picks
        } else {
            wanted
        }
    }
}

impl Operation for NmsGraph {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let has_classes = builder.inputs() > CLASSES;
        let class_shape = has_classes.then(|| builder.shape(CLASSES)).transpose()?;
        let class_type = has_classes.then(|| builder.dtype(CLASSES)).transpose()?;
        let shape = Shape {
            box_type: builder.dtype(BOXES)?,
            score_type: builder.dtype(SCORES)?,
            ..Shape::of(builder.shape(BOXES)?, builder.shape(SCORES)?, class_shape)?
        };
        let params = NmsParams {
            max_detections: self.slots(&shape),
            ..self.params
        };
        let class_type = class_type.unwrap_or(DType::I32);
        let plan = Plan::with_class_type(builder.graph.target(), &shape, class_type, &params)?;

        let mut input = |input, name, create: fn(&mut Graph, &Tiling) -> _| {
            builder.placed_input(input, name, |graph| create(graph, &plan.tiling))
        };
        let sources = Sources {
            boxes: input(BOXES, "boxes", new_boxes)?,
            scores: input(SCORES, "scores", new_scores)?,
            classes: has_classes
                .then(|| input(CLASSES, "classes", new_classes))
                .transpose()?,
            extent: builder.extent()?,
            in_place: false,
        };
        let kept = operation::add(&mut builder.graph, &mut builder.prog, &plan, &sources)?;

        builder.expect_iterations(plan.passes() as u64);
        builder.output("indices", &kept.indices)?;
        builder.output("scores", &kept.scores)?;
        builder.output("boxes", &kept.boxes)?;
        if let Some(classes) = &kept.classes {
            builder.output("classes", classes)?;
        }
        builder.output("lengths", &kept.lengths)
    }

    /// Every input is `[batch, n, ..]`.
    fn varying_axis(&self, _: usize) -> Option<usize> {
        Some(1)
    }
}
