//! The settings of NMS, and their ranges.

use codelets::nms::{BoxFormat, Rules};
use poplar_sim::{Result, require};

use crate::Strategy;

/// What to pick, and how to lay the work out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NmsParams {
    /// A pick removes the candidates whose IoU with it is greater. From 0 to 1; the default is 0.5.
    pub iou_threshold: f32,
    /// Only greater scores are candidates. The default is −∞.
    pub score_threshold: f32,
    /// The most picks for an entry, of all classes together. The default is 100.
    pub max_detections: usize,
    /// If positive, a pick multiplies scores by exp(−IoU²/`sigma`), and `iou_threshold` has no effect.
    /// TensorFlow's `soft_nms_sigma` is half of this. The default is 0.
    pub sigma: f32,
    /// What the four numbers of a box mean.
    pub box_format: BoxFormat,
    /// How to lay out an entry's work.
    pub strategy: Strategy,
    /// In the staged plan, tiles send no box with their best score, and the winner's is fetched from a
    /// copy. That exchanges less, but takes a step more and needs a word for each box on one tile.
    pub gather: bool,
}

impl Default for NmsParams {
    fn default() -> Self {
        Self {
            iou_threshold: 0.5,
            score_threshold: f32::NEG_INFINITY,
            max_detections: 100,
            sigma: 0.0,
            box_format: BoxFormat::Xyxy,
            strategy: Strategy::Auto,
            gather: false,
        }
    }
}

impl NmsParams {
    pub(super) fn check(&self) -> Result<()> {
        let Self {
            iou_threshold,
            score_threshold,
            sigma,
            ..
        } = *self;
        require!(
            (0.0..=1.0).contains(&iou_threshold),
            "nms",
            "the IoU threshold is {iou_threshold}, and must be from 0 to 1"
        );
        require!(
            !score_threshold.is_nan(),
            "nms",
            "the score threshold is NaN"
        );
        require!(
            sigma >= 0.0,
            "nms",
            "sigma is {sigma}, and must be 0 for hard NMS or positive for soft NMS"
        );
        Ok(())
    }

    pub(super) fn rules(&self, scores_per_box: usize) -> Rules {
        let Self {
            iou_threshold,
            score_threshold,
            sigma,
            box_format: format,
            ..
        } = *self;
        Rules {
            score_threshold,
            iou_threshold,
            sigma,
            format,
            scores_per_box: scores_per_box as u32,
        }
    }
}
