//! The settings of NMS, and their ranges.

use codelets::nms::{BoxFormat, Rules};
use poplar_sim::{Result, require};

use super::shape::{MAX_SLOTS, Shape};
use crate::strategy::Strategy;

/// What to pick, and how to lay the work out.
///
/// Each threshold is rounded to the type that it is compared in, as NumPy rounds a Python number.
/// So a `float32` score of 0.1 does not pass a threshold of 0.1, and neither does a `float64` one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NmsParams {
    /// A pick removes the candidates whose IoU with it is greater. It lies from 0 to 1, and the
    /// default is 0.5.
    pub iou_threshold: f64,
    /// Only greater scores are candidates. The default is −∞.
    pub score_threshold: f64,
    /// The most picks for an entry, of all classes together. The default is `usize::MAX`, which
    /// keeps every survivor.
    pub max_detections: usize,
    /// If positive, a pick multiplies scores by exp(−IoU²/`sigma`), and `iou_threshold` has no
    /// effect. TensorFlow's `soft_nms_sigma` is half of this. The default is 0.
    pub sigma: f64,
    /// What the four numbers of a box mean.
    pub box_format: BoxFormat,
    /// How to lay out an entry's work.
    pub strategy: Strategy,
    /// In the staged plan, tiles send no box with their best score, and the winner's is fetched
    /// from a copy. That exchanges less, but takes a step more, and one tile must hold a coordinate
    /// of all an entry's boxes.
    pub gather: bool,
}

impl Default for NmsParams {
    fn default() -> Self {
        Self {
            iou_threshold: 0.5,
            score_threshold: f64::NEG_INFINITY,
            max_detections: usize::MAX,
            sigma: 0.0,
            box_format: BoxFormat::Xyxy,
            strategy: Strategy::Auto,
            gather: false,
        }
    }
}

impl NmsParams {
    pub(super) fn check(&self) -> Result<()> {
        require!(
            (0.0..=1.0).contains(&self.iou_threshold),
            "nms",
            "the IoU threshold is {}, and must be from 0 to 1",
            self.iou_threshold
        );
        require!(
            !self.score_threshold.is_nan(),
            "nms",
            "the score threshold is NaN"
        );
        require!(
            self.sigma >= 0.0,
            "nms",
            "sigma is {}, and must be 0 for hard NMS or positive for soft NMS",
            self.sigma
        );
        Ok(())
    }

    pub(super) fn has_limit(&self) -> bool {
        self.max_detections != usize::MAX
    }

    /// The slots of each entry's result. Without a limit, any score might be picked.
    pub(super) fn slots(&self, shape: &Shape) -> Result<usize> {
        if !self.has_limit() {
            return Ok(shape.scores());
        }
        let slots = self.max_detections;
        let batch = shape.batch.max(1);
        require!(
            slots <= shape.scores() || slots.saturating_mul(batch) <= MAX_SLOTS,
            "nms",
            "max detections ({slots}) × batch ({batch}) is past the limit of {MAX_SLOTS}; \
             set no maximum to keep every survivor"
        );
        Ok(slots)
    }

    pub(super) fn rules(&self, shape: &Shape) -> Result<Rules> {
        let is_soft = self.sigma > 0.0;
        require!(
            !is_soft || shape.score_type.is_float(),
            "nms",
            "the scores are {}, which cannot hold the decayed scores of soft NMS; \
             convert them to floats, or set sigma to 0",
            shape.score_type
        );
        Ok(Rules {
            score_threshold: self.score_threshold,
            iou_threshold: if is_soft { 0.0 } else { self.iou_threshold },
            sigma: is_soft.then_some(self.sigma),
            scores_per_box: shape.scores_per_box() as u32,
            format: self.box_format,
            box_type: shape.box_type,
            score_type: shape.score_type,
        })
    }
}
