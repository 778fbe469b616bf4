//! The textbook loop: take the best, then visit every other candidate.
//!
//! It holds every value as an `f64`. To compute in `float32`, it rounds after each operation, which
//! gives the same bits because an `f64` has more than twice the digits.

use std::collections::HashMap;

use poplar_sim::{DType, f16};
use popnn::nms::{BoxFormat, Detection, NmsParams, NmsSettings, Overlap, ToSettings};

use super::polygons::shared_area;

/// One entry, as the reference takes it.
#[derive(Clone, Debug)]
pub struct Textbook {
    /// Four numbers each.
    pub boxes: Vec<[f64; 4]>,
    /// One for each of those if they are rotated, and otherwise none.
    pub angles: Vec<f64>,
    /// How many of those make a box: 1, or its classes if each has its own.
    pub rows_per_box: usize,
    /// One for each box, or for each box and class.
    pub scores: Vec<f64>,
    /// One for each box, or none.
    pub classes: Vec<i32>,
    /// The type that the boxes came in.
    pub box_type: DType,
    /// The type that the scores came in.
    pub score_type: DType,
}

impl Default for Textbook {
    fn default() -> Self {
        Self {
            boxes: Vec::new(),
            angles: Vec::new(),
            rows_per_box: 1,
            scores: Vec::new(),
            classes: Vec::new(),
            box_type: DType::F32,
            score_type: DType::F32,
        }
    }
}

impl Textbook {
    /// The picks, best first. Areas must not overflow.
    pub fn picks(&self, settings: &impl ToSettings) -> Vec<Detection<f64>> {
        let settings = settings.to_settings();
        let params = &settings.params;
        let by_score =
            |a: &Detection<f64>, b: &Detection<f64>| b.score.partial_cmp(&a.score).unwrap();

        let mut rest = self.every_score(params.best_class);
        rest.retain(|candidate| self.passes(candidate, &settings));
        rest.sort_by(by_score);
        rest.truncate(params.pre_top_k);
        rest.sort_by_key(|candidate| (candidate.index, candidate.class));

        let mut kept = Vec::new();
        let mut tallies = HashMap::new();
        loop {
            rest.retain(|candidate| {
                let tally = tallies.get(&candidate.class).unwrap_or(&0);
                self.passes(candidate, &settings) && *tally < params.max_per_class
            });
            if rest.is_empty() || kept.len() == params.max_detections {
                return kept;
            }
            let better = |a: usize, b: usize| if rest[b].score > rest[a].score { b } else { a };
            let mut pick = rest.remove((0..rest.len()).fold(0, better));
            *tallies.entry(pick.class).or_insert(0) += 1;

            for other in &mut rest {
                if params.agnostic || other.class == pick.class {
                    other.score = self.score_after(&pick, other, params);
                }
            }

            if self.score_type == DType::F16 {
                pick.score = f16::from_f32(pick.score as f32).to_f64();
            }
            kept.push(pick);
        }
    }

    /// Every score with its box, or each box's best.
    fn every_score(&self, best_class: bool) -> Vec<Detection<f64>> {
        let per_box = self.scores.len() * self.rows_per_box / self.boxes.len().max(1);
        let mut all = Vec::new();
        for (index, scores) in self.scores.chunks(per_box.max(1)).enumerate() {
            let highest = scores.iter().copied().fold(f64::NAN, f64::max);
            let best = scores.iter().position(|&score| score == highest);
            for (column, &score) in scores.iter().enumerate() {
                let class = self.classes.get(index).copied().unwrap_or(column as i32);
                if !best_class || best == Some(column) {
                    all.push(Detection {
                        index,
                        class,
                        score,
                        coordinates: self.boxes[self.row(index, class)],
                    });
                }
            }
        }
        all
    }

    /// Where a box of a class is among the `boxes`.
    pub fn row(&self, index: usize, class: i32) -> usize {
        index * self.rows_per_box + class as usize % self.rows_per_box
    }

    fn passes(&self, candidate: &Detection<f64>, settings: &NmsSettings) -> bool {
        let is_above = |threshold| candidate.score > round(threshold, self.score_type);
        let filter = &settings.filter;
        is_above(settings.params.score_threshold)
            && (filter.only.as_ref()).is_none_or(|only| only.contains(&candidate.class))
            && (filter.thresholds.as_ref())
                .is_none_or(|all| is_above(all[candidate.class as usize]))
    }

    /// What a pick leaves of another's score, which is NaN if it removes it.
    fn score_after(
        &self,
        pick: &Detection<f64>,
        other: &Detection<f64>,
        params: &NmsParams,
    ) -> f64 {
        let overlap = match params.box_format {
            BoxFormat::Cxcywha => self.rotated_overlap([pick, other], params.overlap),
            _ => self.upright_overlap(pick.coordinates, other.coordinates, params),
        };
        let round_score = |value| round(value, self.score_type);
        if params.sigma > 0.0 {
            round_score(other.score * self.decay(overlap, params.sigma))
        } else if overlap <= round(params.iou_threshold, self.box_type) {
            other.score
        } else if params.linear_decay {
            round_score(other.score * round_score(1.0 - round_score(overlap)))
        } else {
            f64::NAN
        }
    }

    fn rotated_overlap(&self, pair: [&Detection<f64>; 2], measure: Overlap) -> f64 {
        let [a, b] = pair.map(|detection| {
            let [cx, cy, width, height] = detection.coordinates;
            [
                cx,
                cy,
                width,
                height,
                self.angles[self.row(detection.index, detection.class)],
            ]
        });
        let reach = |numbers: [f64; 5]| (numbers[2].abs() + numbers[3].abs()) / 2.0;
        if (a[0] - b[0]).abs().max((a[1] - b[1]).abs()) > reach(a) + reach(b) {
            return 0.0;
        }

        let shared = shared_area(a, b);
        let [a, b] = [a, b].map(|numbers| (numbers[2] * numbers[3]).abs());
        match measure {
            _ if a.min(b) == 0.0 => 0.0,
            Overlap::Iou => round(shared / (a + b - shared), self.box_type),
            Overlap::Ios => round(shared / a.min(b), self.box_type),
        }
    }

    fn upright_overlap(&self, a: [f64; 4], b: [f64; 4], params: &NmsParams) -> f64 {
        let round = |value| round(value, self.box_type);
        let span = |numbers: [f64; 4], axis: usize| {
            let first = numbers[axis];
            let second = numbers[axis + 2];
            let [from, to] = match params.box_format {
                BoxFormat::Xyxy => [first, second],
                BoxFormat::Xywh => [first, first + second],
                BoxFormat::Cxcywh | BoxFormat::Cxcywha => {
                    [first - second / 2.0, first + second / 2.0]
                }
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
        let divisor = match params.overlap {
            Overlap::Iou => round(round(area(a) + area(b)) - intersection),
            Overlap::Ios => area(a).min(area(b)),
        };
        round(intersection / divisor)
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
