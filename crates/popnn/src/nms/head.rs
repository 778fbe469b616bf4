//! A detector's *head*: the one array in which a YOLO model gives its boxes, scores and extras.

use codelets::nms::{BoxFormat, HeadChannels};
use poplar_sim::{DType, Error, Result, Tensor, require};

use super::filter::{ClassFilter, NmsSettings};
use super::job::Job;
use super::params::NmsParams;
use super::shape::{Classes, Shape};

/// The name in errors about a head's shape and type.
const OPERATION: &str = "detect";

/// The channels of a box's centre and size.
const BOX_CHANNELS: usize = 4;

/// The order of a head's axes and channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HeadLayout {
    /// `[batch, channels, n]`, whose channels are `cx cy w h`, the classes and the extras. YOLOv9,
    /// 11 and 12 have it too.
    Yolov8,
    /// `[batch, n, channels]`, whose channels are `cx cy w h`, objectness, the classes and the
    /// extras. A score is objectness times the class's. YOLOv7 and decoded YOLOX have it too.
    Yolov5,
}

/// How to read a head, and what to pick from it.
#[derive(Clone, Debug, PartialEq)]
pub struct DetectParams {
    /// The order of its axes and channels.
    pub layout: HeadLayout,
    /// Its trailing channels that are no classes, such as mask coefficients or keypoints. They come
    /// back with each pick.
    pub extras: usize,
    /// Whether its last two axes are the other way round from the layout's.
    pub transposed: bool,
    /// Whether every class of a box competes, and not only its best.
    pub multi_label: bool,
    /// What to pick. The layout and `multi_label` take the place of its `box_format` and
    /// `best_class`.
    pub nms: NmsParams,
    /// From which classes.
    pub filter: ClassFilter,
}

impl DetectParams {
    /// The score threshold that is customary for these models.
    pub const SCORE_THRESHOLD: f64 = 0.25;
    /// Their customary IoU threshold.
    pub const IOU_THRESHOLD: f64 = 0.45;

    /// Each box in its best class, with the customary thresholds and no extras.
    pub fn new(layout: HeadLayout) -> Self {
        Self {
            layout,
            extras: 0,
            transposed: false,
            multi_label: false,
            nms: NmsParams {
                score_threshold: Self::SCORE_THRESHOLD,
                iou_threshold: Self::IOU_THRESHOLD,
                ..NmsParams::default()
            },
            filter: ClassFilter::default(),
        }
    }

    pub(super) fn settings(&self) -> NmsSettings {
        let params = NmsParams {
            box_format: BoxFormat::Cxcywh,
            best_class: !self.multi_label,
            ..self.nms
        };
        params.filtered(self.filter.clone())
    }

    fn has_channels_first(&self) -> bool {
        (self.layout == HeadLayout::Yolov8) != self.transposed
    }

    fn has_objectness(&self) -> bool {
        self.layout == HeadLayout::Yolov5
    }

    /// A view of a head as `[batch, n, channels]`.
    pub(super) fn by_box(&self, head: &Tensor) -> Result<Tensor> {
        head.dim_shuffle(if self.has_channels_first() {
            [0, 2, 1]
        } else {
            [0, 1, 2]
        })
    }

    /// The shape of the boxes and the scores in a head.
    pub(super) fn shape(&self, head: &[usize], dtype: DType) -> Result<Shape> {
        let &[batch, first, second] = head else {
            let reason =
                format!("the head has shape {head:?}, and must have a batch axis and two more");
            return Err(Error::argument(OPERATION, reason));
        };
        require!(
            dtype.is_float(),
            OPERATION,
            "the head is {dtype}, and must be of floats; dequantise it first"
        );

        let (channels, boxes) = if self.has_channels_first() {
            (first, second)
        } else {
            (second, first)
        };
        let others =
            (BOX_CHANNELS + usize::from(self.has_objectness())).saturating_add(self.extras);
        require!(
            channels > others,
            OPERATION,
            "in this layout a head of shape {head:?} has {channels} channels, which leaves none \
             for a class after the box{} and {} extras",
            if self.has_objectness() {
                ", objectness"
            } else {
                ""
            },
            self.extras
        );
        require!(
            i32::try_from(channels).is_ok(),
            OPERATION,
            "{channels} channels are past the limit of {}",
            i32::MAX
        );
        Ok(Shape {
            box_type: dtype,
            score_type: dtype,
            ..Shape::new(batch, boxes, Classes::Multi(channels - others))
        })
    }

    pub(super) fn job(&self, head: &[usize], dtype: DType) -> Result<Job> {
        let shape = self.shape(head, dtype)?;
        let channels = HeadChannels {
            has_objectness: self.has_objectness(),
            extras: self.extras as u32,
        };
        Job::new(&shape, DType::I32, Some(channels), &self.settings())
    }
}
