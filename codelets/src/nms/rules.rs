//! The settings that the kernels share, and the reading of a box's four numbers.

use poplar_sim::DType;

use super::real::Real;

/// The index in an unused slot.
pub const NO_INDEX: i32 = -1;
/// The class in an unused slot.
pub const NO_CLASS: i32 = i32::MAX;

/// What the four numbers of a box mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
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
    pub(super) fn corners<C: Real>(self, [x, y, z, w]: [C; 4]) -> [C; 4] {
        let half = C::nearest(0.5);
        let [x1, y1, x2, y2] = match self {
            Self::Xyxy => [x, y, z, w],
            Self::Xywh => [x, y, x + z, y + w],
            Self::Cxcywh => [x - half * z, y - half * w, x + half * z, y + half * w],
        };
        [x1.low(x2), y1.low(y2), x1.high(x2), y1.high(y2)]
    }
}

/// Which scores are candidates, and what a pick does to the others of its class.
///
/// `C` is the type that overlaps are computed in, and `P` that of scores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rules<C = f64, P = f64> {
    /// Only greater scores are candidates. Never NaN.
    pub score_threshold: P,
    /// A pick changes the score of a candidate whose IoU with it is greater. It is 0 in soft NMS.
    pub iou_threshold: C,
    /// Soft NMS multiplies such a score by exp(−IoU²/`sigma`). Hard NMS has none, and removes it.
    pub sigma: Option<P>,
    /// The classes of multi-class NMS, and otherwise 1.
    pub scores_per_box: u32,
    /// What the numbers of a box mean.
    pub format: BoxFormat,
    /// The type that boxes come in, and leave in.
    pub box_type: DType,
    /// The type that scores leave in.
    pub score_type: DType,
}

impl Rules {
    /// The same rules, with each figure in the type that it will be compared in.
    pub fn rounded<C: Real, P: Real>(&self) -> Rules<C, P> {
        Rules {
            score_threshold: P::nearest(self.score_threshold),
            iou_threshold: C::nearest(self.iou_threshold),
            sigma: self.sigma.map(P::nearest),
            scores_per_box: self.scores_per_box,
            format: self.format,
            box_type: self.box_type,
            score_type: self.score_type,
        }
    }
}

impl<C, P> Rules<C, P> {
    /// Whether picks decay scores rather than remove them.
    #[inline(always)]
    pub fn is_soft(&self) -> bool {
        self.sigma.is_some()
    }

    /// The bytes of a box as it came.
    #[inline(always)]
    pub fn box_bytes(&self) -> usize {
        4 * self.box_type.size()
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
