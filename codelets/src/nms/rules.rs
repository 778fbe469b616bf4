//! The settings that every kernel shares, and the reading of a box.

/// What the four numbers of a box mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BoxFormat {
    /// Any two opposite corners: `x1 y1 x2 y2`.
    #[default]
    Xyxy,
    /// A corner, the width and the height.
    Xywh,
    /// The centre, the width and the height.
    Cxcywh,
}

impl BoxFormat {
    /// The low corner and then the high one.
    #[inline(always)]
    pub(super) fn corners(self, [x, y, z, w]: [f32; 4]) -> [f32; 4] {
        let [x1, y1, x2, y2] = match self {
            Self::Xyxy => [x, y, z, w],
            Self::Xywh => [x, y, x + z, y + w],
            Self::Cxcywh => [x - 0.5 * z, y - 0.5 * w, x + 0.5 * z, y + 0.5 * w],
        };
        [low(x1, x2), low(y1, y2), high(x1, x2), high(y1, y2)]
    }
}

/// Unlike `f32::min`, this gives `b` for any tie or NaN, on every processor.
#[inline(always)]
pub(super) fn low(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// The counterpart of [`low`].
#[inline(always)]
pub(super) fn high(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// Which scores are candidates, and what a pick does to the others of its class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rules {
    /// Only greater scores are candidates. Never NaN.
    pub score_threshold: f32,
    /// Hard NMS removes a candidate whose IoU with a pick is greater.
    pub iou_threshold: f32,
    /// If positive, a pick multiplies scores by exp(−IoU²/`sigma`) instead.
    pub sigma: f32,
    /// How to read the boxes.
    pub format: BoxFormat,
    /// The classes of multi-class NMS, and otherwise 1.
    pub scores_per_box: u32,
}

impl Rules {
    /// Whether picks decay scores rather than remove them.
    #[inline(always)]
    pub fn is_soft(&self) -> bool {
        self.sigma > 0.0
    }

    /// The box of a candidate's index, and which of the box's scores it is.
    #[inline(always)]
    pub(super) fn split(&self, index: u32) -> (usize, usize) {
        match self.scores_per_box {
            0 | 1 => (index as usize, 0),
            classes => ((index / classes) as usize, (index % classes) as usize),
        }
    }
}
