//! NMS and detection as operations of a [`Runner`], and the *rounds* of a call without a limit.
//!
//! A graph's result has a fixed number of slots, but nobody knows beforehand how many boxes will
//! survive. A slot for every score would often cost more than the search: a thousand picks from 80
//! classes of 8,400 boxes would come with 19 MB of padding. So where a score threshold may leave
//! few candidates, the first round has a few slots. If an entry fills them, the next starts again
//! with many more. The last round's result is cut to the longest entry.

use poplar_sim::{AnyView, Builder, DType, Error, Graph, Operation, Outputs, Result, Runner};
use smallvec::SmallVec;

use super::filter::NmsSettings;
use super::head::DetectParams;
use super::inputs::{new_boxes, new_classes, new_scores};
use super::job::Job;
use super::operands::Sources;
use super::operation;
use super::outputs::Detections;
use super::params::NmsParams;
use super::plan::Plan;
use super::results::DetectionArrays;
use super::shape::{Shape, hint_of_format, kind_of};
use super::tiling::{Tiling, place};

/// The numbers of the runner's inputs to NMS.
const BOXES: usize = 0;
const SCORES: usize = 1;
const CLASSES: usize = 2;

/// The slots of the first round. They hold most detectors' results, and are quickly filled if not.
const FIRST_SLOTS: usize = 256;

/// Each round has at least this many times the slots of the last. Clearing so many costs less than
/// making one pick does, and the picks of a round that falls short are few beside the next one's.
const SLOT_GROWTH: usize = 16;

/// Arrays whose shapes go together, each with a batch axis, and what to do with them.
pub(super) struct Call<'a> {
    arrays: SmallVec<[AnyView<'a>; 3]>,
    shape: Shape,
    graph: CallGraph,
}

impl<'a> Call<'a> {
    pub(super) fn nms(
        boxes: AnyView<'a>,
        scores: AnyView<'a>,
        classes: Option<AnyView<'a>>,
        settings: NmsSettings,
    ) -> Result<Self> {
        let format = settings.params.box_format;
        let numbers = format.numbers();
        let class_shape = classes.as_ref().map(AnyView::shape);
        let (has_batch, shape) = match *boxes.shape() {
            [len, last] if last == numbers => {
                let kind = kind_of(boxes.shape(), scores.shape(), class_shape)?;
                (false, Shape::new(1, len, kind))
            }
            [_, _, _] | [_, _, _, _] => (
                true,
                Shape::in_format(boxes.shape(), scores.shape(), class_shape, format)?,
            ),
            ref other => {
                let reason = format!(
                    "the boxes have shape {other:?}, and must be [n, {numbers}], \
                     [batch, n, {numbers}] or [batch, n, classes, {numbers}]{}",
                    hint_of_format(other, format)
                );
                return Err(Error::argument("nms", reason));
            }
        };

        let arrays = [boxes, scores].into_iter().chain(classes);
        let arrays = arrays.map(|array| {
            if has_batch {
                array
            } else {
                array.insert_axis(0)
            }
        });
        Ok(Self::new(arrays.collect(), shape, Task::Nms(settings)))
    }

    pub(super) fn detect(head: AnyView<'a>, params: &DetectParams) -> Result<Self> {
        let rank = head.shape().len();
        if !(2..=3).contains(&rank) {
            let reason = format!(
                "the head has shape {:?}, and must have two axes, or a batch axis and two more",
                head.shape()
            );
            return Err(Error::argument("detect", reason));
        }

        let head = if rank == 2 { head.insert_axis(0) } else { head };
        let shape = params.shape(head.shape(), head.dtype())?;
        let params = DetectParams {
            nms: params.settings().params,
            ..params.clone()
        };
        Ok(Self::new(
            SmallVec::from_iter([head]),
            shape,
            Task::Detect(params),
        ))
    }

    fn new(arrays: SmallVec<[AnyView<'a>; 3]>, shape: Shape, task: Task) -> Self {
        Self {
            arrays,
            shape,
            graph: CallGraph { task, round: None },
        }
    }

    /// The picks, padded to the limit if there is one, and otherwise to the longest entry.
    pub(super) fn into_arrays(self, runner: &mut Runner) -> Result<DetectionArrays> {
        let params = self.graph.task.params();
        if params.has_limit() {
            let mut outputs = runner.run(&self.graph, &self.arrays)?;
            return DetectionArrays::of(&mut outputs, params.max_detections);
        }
        self.run_rounds(runner, DetectionArrays::of)
    }

    /// Runs until no entry is short of slots. `read` then gets the outputs and the longest length.
    pub(super) fn run_rounds<R>(
        mut self,
        runner: &mut Runner,
        read: impl FnOnce(&mut Outputs<'_>, usize) -> Result<R>,
    ) -> Result<R> {
        let params = self.graph.task.params();
        let most_picks = params.most_picks(&self.shape);
        // Without a threshold every box is a candidate, and costs more than a slot does.
        let mut round = u32::from(params.score_threshold == f64::NEG_INFINITY);
        loop {
            self.graph.round = Some(round);
            let mut outputs = runner.run(&self.graph, &self.arrays)?;

            let slots = outputs.get("indices")?.shape()[1];
            let lengths = outputs.get("lengths")?.as_slice::<i32>()?;
            let longest = lengths.iter().max().map_or(0, |&length| length as usize);
            if longest < slots || slots >= most_picks {
                return read(&mut outputs, longest);
            }
            round += 1;
        }
    }
}

#[derive(Clone, PartialEq)]
enum Task {
    Nms(NmsSettings),
    Detect(DetectParams),
}

impl Task {
    fn params(&self) -> NmsParams {
        match self {
            Self::Nms(settings) => settings.params,
            Self::Detect(params) => params.nms,
        }
    }
}

/// One graph of a call. It does not name the number of boxes, so that a graph can serve many.
#[derive(Clone, PartialEq)]
struct CallGraph {
    task: Task,
    /// Counts from 0. With none, the graph has all the slots that the parameters ask for.
    round: Option<u32>,
}

impl CallGraph {
    /// The parameters of this round.
    fn params(&self, shape: &Shape) -> NmsParams {
        let params = self.task.params();
        let wanted = match self.round {
            None => return params,
            Some(0) => FIRST_SLOTS,
            // A slot for each box is always enough, unless a box can be picked in several classes.
            Some(round) => {
                let second = shape.boxes.max(FIRST_SLOTS * SLOT_GROWTH);
                second.saturating_mul(SLOT_GROWTH.saturating_pow(round - 1))
            }
        };

        // Twice the slots cost less than the risk of another round.
        let most_picks = params.most_picks(shape);
        NmsParams {
            max_detections: if most_picks / 2 <= wanted {
                most_picks
            } else {
                wanted
            },
            ..params
        }
    }

    fn add_nms(&self, builder: &mut Builder<'_>, settings: &NmsSettings) -> Result<Detections> {
        let has_classes = builder.inputs() > CLASSES;
        let class_shape = has_classes.then(|| builder.shape(CLASSES)).transpose()?;
        let class_type = has_classes.then(|| builder.dtype(CLASSES)).transpose()?;
        let format = settings.params.box_format;
        let shape = Shape {
            box_type: builder.dtype(BOXES)?,
            score_type: builder.dtype(SCORES)?,
            ..Shape::in_format(
                builder.shape(BOXES)?,
                builder.shape(SCORES)?,
                class_shape,
                format,
            )?
        };
        let settings = self.params(&shape).filtered(settings.filter.clone());
        let job = Job::new(&shape, class_type.unwrap_or(DType::I32), None, &settings)?;
        let plan = Plan::of(builder.graph.target(), job, &settings.params);

        let mut input = |input, name, create: fn(&mut Graph, &Tiling, &[usize]) -> _| {
            let axes = builder.shape(input)?;
            builder.placed_input(input, name, |graph| create(graph, &plan.tiling, axes))
        };
        let sources = Sources {
            boxes: Some(input(BOXES, "boxes", new_boxes)?),
            scores: input(SCORES, "scores", new_scores)?,
            classes: has_classes
                .then(|| input(CLASSES, "classes", new_classes))
                .transpose()?,
            extent: builder.extent()?,
            filter: &settings.filter,
            in_place: false,
        };
        operation::add(&mut builder.graph, &mut builder.prog, &plan, &sources)
    }

    fn add_detection(
        &self,
        builder: &mut Builder<'_>,
        params: &DetectParams,
    ) -> Result<Detections> {
        let axes = builder.shape(0)?;
        let dtype = builder.dtype(0)?;
        let params = DetectParams {
            nms: self.params(&params.shape(axes, dtype)?),
            ..params.clone()
        };
        let plan = Plan::of(
            builder.graph.target(),
            params.job(axes, dtype)?,
            &params.nms,
        );

        let head = builder.placed_input(0, "head", |graph| {
            let head = graph.variable_of("head", dtype, axes)?;
            place(graph, &params.by_box(&head)?, plan.tiling.reading_shards())?;
            Ok(head)
        })?;
        let Builder { graph, prog, .. } = builder;
        operation::add_detection(graph, prog, &plan, &head, &params)
    }
}

impl Operation for CallGraph {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let kept = match &self.task {
            Task::Nms(settings) => self.add_nms(builder, settings)?,
            Task::Detect(params) => self.add_detection(builder, params)?,
        };

        builder.output("indices", &kept.indices)?;
        builder.output("scores", &kept.scores)?;
        builder.output("boxes", &kept.boxes)?;
        if let Some(extras) = &kept.extras {
            builder.output("extras", extras)?;
        }
        if let Some(classes) = &kept.classes {
            builder.output("classes", classes)?;
        }
        builder.output("lengths", &kept.lengths)
    }

    /// Every input of NMS is `[batch, n, ..]`. A model has a few sizes of head at most, and each
    /// gets a graph that reads it in place.
    fn varying_axis(&self, _: usize) -> Option<usize> {
        matches!(self.task, Task::Nms(_)).then_some(1)
    }
}
