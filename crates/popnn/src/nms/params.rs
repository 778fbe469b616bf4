//! The settings of NMS, and their ranges.

use codelets::nms::{BoxFormat, Decay, Overlap};
use poplar_sim::{Result, require};

use super::shape::{Classes, MAX_SLOTS, Shape};
use crate::strategy::Strategy;

/// What to pick, and how to lay the work out.
///
/// Each threshold is rounded to the type that it is compared in, as NumPy rounds a Python number.
/// So a `float32` score of 0.1 does not pass a threshold of 0.1, and neither does a `float64` one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NmsParams {
    /// A pick removes the candidates whose overlap with it is greater. It lies from 0 to 1, and
    /// the default is 0.5.
    pub iou_threshold: f64,
    /// Only greater scores are candidates. The default is −∞.
    pub score_threshold: f64,
    /// The most picks for an entry, of all classes together. The default is `usize::MAX`, which
    /// keeps every survivor.
    pub max_detections: usize,
    /// If positive, a pick multiplies scores by exp(−overlap²/`sigma`), and `iou_threshold` has
    /// no effect. TensorFlow's `soft_nms_sigma` is half of this. The default is 0.
    pub sigma: f64,
    /// Whether a pick multiplies scores by 1 − overlap where it would remove them. `sigma` must
    /// then be 0.
    pub linear_decay: bool,
    /// How overlap is measured. The default is intersection over union.
    pub overlap: Overlap,
    /// What the numbers of a box mean.
    pub box_format: BoxFormat,
    /// Whether a box of multi-class NMS competes in its best class alone. The lower class wins a
    /// tie, and NaN never does.
    pub best_class: bool,
    /// Whether a pick acts on every class. Classes are still returned.
    pub agnostic: bool,
    /// Of an entry's candidates, only so many enter, in picking order. The default is `usize::MAX`.
    pub pre_top_k: usize,
    /// Once a class has so many picks, its other candidates are dropped, and suppress nothing. The
    /// default is `usize::MAX`.
    pub max_per_class: usize,
    /// How to lay out an entry's work.
    pub strategy: Strategy,
    /// In the staged plan, tiles send no boxes with their best scores, and those of the very best
    /// are fetched from a copy. That exchanges less, but takes a step more, and one tile must hold
    /// a coordinate of all an entry's boxes.
    pub gather: bool,
}

impl Default for NmsParams {
    fn default() -> Self {
        Self {
            iou_threshold: 0.5,
            score_threshold: f64::NEG_INFINITY,
            max_detections: usize::MAX,
            sigma: 0.0,
            linear_decay: false,
            overlap: Overlap::Iou,
            box_format: BoxFormat::Xyxy,
            best_class: false,
            agnostic: false,
            pre_top_k: usize::MAX,
            max_per_class: usize::MAX,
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
        require!(
            !(self.linear_decay && self.sigma > 0.0),
            "nms",
            "a decay is either linear or Gaussian, so a linear one takes no sigma"
        );
        Ok(())
    }

    pub(super) fn has_limit(&self) -> bool {
        self.max_detections != usize::MAX
    }

    /// The most picks that any data of this shape could give an entry.
    pub(super) fn most_picks(&self, shape: &Shape) -> usize {
        let candidates = match self.best_class {
            true => shape.scores().min(shape.boxes),
            false => shape.scores(),
        };
        let classes = match shape.classes {
            Classes::Given => shape.boxes,
            Classes::None | Classes::Multi(_) => shape.scores_per_box(),
        };
        let within_caps = classes.saturating_mul(self.max_per_class);
        candidates
            .min(within_caps)
            .min(self.pre_top_k)
            .min(self.max_detections)
    }

    /// The slots of each entry's result.
    pub(super) fn slots(&self, shape: &Shape) -> Result<usize> {
        if !self.has_limit() {
            return Ok(self.most_picks(shape));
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

    pub(super) fn decay(&self) -> Decay {
        if self.sigma > 0.0 {
            Decay::Gaussian(self.sigma)
        } else if self.linear_decay {
            Decay::Linear
        } else {
            Decay::Hard
        }
    }
}
