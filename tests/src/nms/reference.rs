//! The textbook loop: take the best, then visit every other candidate.
//!
//! It holds every value as an `f64`. To compute in `float32`, it rounds after each operation, which
//! gives the same bits because an `f64` has more than twice the digits.

use poplar_sim::{DType, f16};
use popnn::nms::{BoxFormat, Detection, NmsParams};

/// One entry, as the reference takes it.
#[derive(Clone, Debug)]
pub struct Textbook {
    /// Four numbers each.
    pub boxes: Vec<[f64; 4]>,
    /// One for each box, or for each box and class.
    pub scores: Vec<f64>,
    /// One for each box, or none.
    pub classes: Vec<i32>,
    /// The type that the boxes came in.
    pub box_type: DType,
    /// The type that the scores came in.
    pub score_type: DType,
}

impl Textbook {
    /// The picks, best first. Areas must not overflow.
    pub fn picks(&self, params: &NmsParams) -> Vec<Detection<f64>> {
        let score_threshold = round(params.score_threshold, self.score_type);
        let iou_threshold = round(params.iou_threshold, self.box_type);

        let mut rest = self.candidates();
        let mut kept = Vec::new();
        loop {
            rest.retain(|candidate| candidate.score > score_threshold);
            if rest.is_empty() || kept.len() == params.max_detections {
                return kept;
            }
            let better = |a: usize, b: usize| if rest[b].score > rest[a].score { b } else { a };
            let mut pick = rest.remove((0..rest.len()).fold(0, better));

            for other in rest.iter_mut().filter(|other| other.class == pick.class) {
                let iou = self.iou(pick.coordinates, other.coordinates, params.box_format);
                if params.sigma > 0.0 {
                    let factor = self.decay(iou, params.sigma);
                    other.score = round(other.score * factor, self.score_type);
                } else if iou > iou_threshold {
                    other.score = f64::NAN;
                }
            }

            if self.score_type == DType::F16 {
                pick.score = f16::from_f32(pick.score as f32).to_f64();
            }
            kept.push(pick);
        }
    }

    fn candidates(&self) -> Vec<Detection<f64>> {
        let per_box = self.scores.len() / self.boxes.len().max(1);
        let candidate = |(at, &score): (usize, &f64)| {
            let index = at / per_box;
            let column = (at % per_box) as i32;
            Detection {
                index,
                class: self.classes.get(index).copied().unwrap_or(column),
                score,
                coordinates: self.boxes[index],
            }
        };
        self.scores.iter().enumerate().map(candidate).collect()
    }

    fn iou(&self, a: [f64; 4], b: [f64; 4], format: BoxFormat) -> f64 {
        let round = |value| round(value, self.box_type);
        let span = |numbers: [f64; 4], axis: usize| {
            let first = numbers[axis];
            let second = numbers[axis + 2];
            let [from, to] = match format {
                BoxFormat::Xyxy => [first, second],
                BoxFormat::Xywh => [first, first + second],
                BoxFormat::Cxcywh => [first - second / 2.0, first + second / 2.0],
            };
            round(from.min(to))..round(from.max(to))
        };
        let side = |numbers, axis| round(span(numbers, axis).end - span(numbers, axis).start);
        let area = |numbers| round(side(numbers, 0) * side(numbers, 1));
        let shared = |axis| {
            let start = span(a, axis).start.max(span(b, axis).start);
            let end = span(a, axis).end.min(span(b, axis).end);
            round(end - start).max(0.0)
        };

        let intersection = round(shared(0) * shared(1));
        if intersection == 0.0 {
            return 0.0;
        }
        let union = round(round(area(a) + area(b)) - intersection);
        round(intersection / union)
    }

    fn decay(&self, iou: f64, sigma: f64) -> f64 {
        if is_single(self.score_type) {
            let iou = iou as f32;
            codelets::math::exp(-(iou * iou) / sigma as f32).into()
        } else {
            libm::exp(-(iou * iou) / sigma)
        }
    }
}

fn is_single(dtype: DType) -> bool {
    [DType::F16, DType::F32].contains(&dtype)
}

/// Rounds to the type that inputs of `dtype` are computed in.
fn round(value: f64, dtype: DType) -> f64 {
    if is_single(dtype) {
        (value as f32).into()
    } else {
        value
    }
}
