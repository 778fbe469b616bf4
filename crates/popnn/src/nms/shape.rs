//! The sizes and types of the inputs, and the limits on them.

use codelets::nms::BoxFormat;
use poplar_sim::{DType, Result, require};

/// The most entries of a batch.
pub const MAX_BATCH: usize = 1 << 20;

/// The most scores of one entry: its boxes, times the classes of multi-class NMS.
pub const MAX_SCORES: usize = i32::MAX as usize;

/// The most slots of a result that has more slots than there are scores, for the whole batch. It
/// stops a mistaken [`max_detections`](super::NmsParams::max_detections) from filling the memory.
pub const MAX_SLOTS: usize = 1 << 25;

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
    /// Whether multi-class NMS has a box for each class, as two-stage detectors give them.
    pub box_per_class: bool,
    /// Any type. IoU is `float32` for `float16` and `float32`, and `float64` for the rest.
    pub box_type: DType,
    /// Any type, but a float for soft NMS. Scores are compared as IoU is for boxes of that type.
    pub score_type: DType,
}

impl Shape {
    /// A shape of `float32` inputs.
    pub fn new(batch: usize, boxes: usize, classes: Classes) -> Self {
        Self {
            batch,
            boxes,
            classes,
            box_per_class: false,
            box_type: DType::F32,
            score_type: DType::F32,
        }
    }

    /// The shape of `float32` arrays with these axes, which are as [`Inputs`](super::Inputs)
    /// describes them.
    ///
    /// # Errors
    /// If they do not go together.
    pub fn of(boxes: &[usize], scores: &[usize], classes: Option<&[usize]>) -> Result<Self> {
        Self::in_format(boxes, scores, classes, BoxFormat::Xyxy)
    }

    /// [`of`](Self::of), for boxes that have as many numbers as a format needs.
    pub(super) fn in_format(
        boxes: &[usize],
        scores: &[usize],
        classes: Option<&[usize]>,
        format: BoxFormat,
    ) -> Result<Self> {
        let numbers = format.numbers();
        require!(
            matches!(boxes, [_, _, last] | [_, _, _, last] if *last == numbers),
            "nms",
            "the boxes have shape {boxes:?}, and must be [batch, n, {numbers}] or \
             [batch, n, classes, {numbers}]{}",
            hint_of_format(boxes, format)
        );
        let &[batch, len, per_box, _] = boxes else {
            let kind = kind_of(boxes, scores, classes)?;
            return Ok(Self::new(boxes[0], boxes[1], kind));
        };

        // As in TensorFlow, one box for all classes may have an axis of its own.
        let kind = kind_of(&[batch, len, numbers], scores, classes)?;
        require!(
            per_box == 1 || kind == Classes::Multi(per_box),
            "nms",
            "boxes of shape {boxes:?} are one for each of {per_box} classes, but the scores have \
             shape {scores:?}"
        );
        Ok(Self {
            box_per_class: per_box != 1,
            ..Self::new(batch, len, kind)
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { batch, boxes, .. } = *self;
        let per_box = self.scores_per_box();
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
        require!(
            !self.box_per_class || matches!(self.classes, Classes::Multi(_)),
            "nms",
            "a box for each class needs a score for each class"
        );
        Ok(())
    }

    pub(super) fn scores_per_box(&self) -> usize {
        match self.classes {
            Classes::Multi(classes) => classes,
            Classes::None | Classes::Given => 1,
        }
    }

    /// The scores of one entry.
    pub(super) fn scores(&self) -> usize {
        self.boxes.saturating_mul(self.scores_per_box())
    }

    pub(super) fn has_class_input(&self) -> bool {
        self.classes == Classes::Given
    }

    pub(super) fn has_class_output(&self) -> bool {
        self.classes != Classes::None
    }
}

/// The end of a message about boxes that would suit another format.
pub(super) fn hint_of_format(boxes: &[usize], format: BoxFormat) -> &'static str {
    match (boxes.last(), format) {
        (Some(4), BoxFormat::Cxcywha) => "; a rotated box has an angle too",
        (Some(5), BoxFormat::Xyxy | BoxFormat::Xywh | BoxFormat::Cxcywh) => {
            "; five numbers are a rotated box only in the format cxcywha"
        }
        _ => "",
    }
}

/// The kind of NMS that inputs of these shapes ask for. The boxes' last axis is their numbers, and
/// they may or may not have a batch axis.
pub(super) fn kind_of(
    boxes: &[usize],
    scores: &[usize],
    classes: Option<&[usize]>,
) -> Result<Classes> {
    let leading = &boxes[..boxes.len() - 1];
    require!(
        scores.starts_with(leading) && scores.len() <= boxes.len(),
        "nms",
        "the scores have shape {scores:?}, but boxes of shape {boxes:?}{} need {leading:?}, \
         or that and an axis of classes",
        if leading.len() == 1 {
            ", which have no batch axis,"
        } else {
            ""
        }
    );

    let scores_per_box = scores.get(leading.len());
    let Some(classes) = classes else {
        return Ok(scores_per_box.map_or(Classes::None, |&classes| Classes::Multi(classes)));
    };
    require!(
        scores_per_box.is_none(),
        "nms",
        "scores of shape {scores:?} are multi-class, and take no classes"
    );
    require!(
        classes == scores,
        "nms",
        "the classes have shape {classes:?}, and the scores {scores:?}"
    );
    Ok(Classes::Given)
}
