//! The `float32` inputs of one batch entry, written out or made at random.

use popnn::nms::{Classes, Detection, NmsParams};
use rand::RngExt;
use rand::rngs::SmallRng;

use super::reference::Textbook;

/// The inputs of one batch entry.
#[derive(Clone, Debug, Default)]
pub struct Scene {
    /// Four numbers each.
    pub boxes: Vec<[f32; 4]>,
    /// One for each box, or for each box and class.
    pub scores: Vec<f32>,
    /// One for each box, or none.
    pub classes: Vec<i32>,
}

impl Scene {
    /// A scene without classes, or a multi-class one.
    pub fn new(boxes: &[[f32; 4]], scores: &[f32]) -> Self {
        Self {
            boxes: boxes.to_vec(),
            scores: scores.to_vec(),
            classes: Vec::new(),
        }
    }

    /// Clusters of about ten boxes in a 640 × 640 image, with mostly low scores, as a detector
    /// gives them.
    pub fn detected(rng: &mut SmallRng, boxes: usize, classes: Classes) -> Self {
        let per_box = match classes {
            Classes::Multi(classes) => classes,
            Classes::None | Classes::Given => 1,
        };
        let mut scene = Self::default();
        let mut object = [0.0; 4];
        let mut confidence = 0.0;

        for i in 0..boxes {
            if i == 0 || rng.random_bool(0.1) {
                let [x, y] = [0; 2].map(|_| rng.random_range(0.0..560.0f32));
                let [width, height] = [0; 2].map(|_| rng.random_range(20.0..80.0f32));
                object = [x, y, x + width, y + height];
                confidence = rng.random::<f32>().powi(4);
            }

            let jittered = object.map(|edge| edge + rng.random_range(-4.0..4.0f32));
            scene.boxes.push(jittered);
            for _ in 0..per_box {
                let share = rng.random::<f32>().powi(per_box as i32);
                scene.scores.push(confidence * share);
            }
            if classes == Classes::Given {
                scene.classes.push(rng.random_range(-1..2));
            }
        }
        scene
    }

    /// Unit squares in a row, which do not touch.
    pub fn apart(scores: &[f32]) -> Self {
        let lefts = (0..scores.len()).map(|i| 2.0 * i as f32);
        let boxes: Vec<_> = lefts.map(|x| [x, 0.0, x + 1.0, 1.0]).collect();
        Self::new(&boxes, scores)
    }

    /// The kind of NMS that the scene is for. One without boxes has no classes.
    pub fn kind(&self) -> Classes {
        match self.scores.len().checked_div(self.boxes.len()) {
            _ if !self.classes.is_empty() => Classes::Given,
            None | Some(1) => Classes::None,
            Some(classes) => Classes::Multi(classes),
        }
    }

    /// The scene as the reference takes it.
    pub fn textbook(&self) -> Textbook {
        Textbook {
            boxes: self
                .boxes
                .iter()
                .map(|edges| edges.map(f64::from))
                .collect(),
            scores: self.scores.iter().copied().map(f64::from).collect(),
            classes: self.classes.clone(),
            ..Textbook::default()
        }
    }

    /// The reference's picks.
    pub fn reference(&self, params: &NmsParams) -> Vec<Detection> {
        let narrow = |pick: Detection<f64>| Detection {
            index: pick.index,
            class: pick.class,
            score: pick.score as f32,
            coordinates: pick.coordinates.map(|number| number as f32),
        };
        let picks = self.textbook().picks(params);
        picks.into_iter().map(narrow).collect()
    }
}

/// Detections in a form that tells −0 from +0.
pub fn bits<T: Copy + Into<f64>>(detections: &[Detection<T>]) -> Vec<Detection<u64>> {
    let bits_of = |value: T| value.into().to_bits();
    let exact = |detection: &Detection<T>| Detection {
        index: detection.index,
        class: detection.class,
        score: bits_of(detection.score),
        coordinates: detection.coordinates.map(bits_of),
    };
    detections.iter().map(exact).collect()
}
