//! A plain non-maximum suppression, random scenes for it, and the same scenes run on a device.

use codelets::math::exp;
use poplar_sim::prelude::*;
use poplar_sim::{Profile, Result};
use popnn::nms::{
    BoxFormat, Classes, Detection, Detections, Inputs, NO_CLASS, NO_INDEX, NmsParams, Shape, nms,
};
use rand::RngExt;
use rand::rngs::SmallRng;

use crate::device::Device;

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

    /// Clusters of about ten boxes in a 640 × 640 image, with mostly low scores, as a detector gives them.
    pub fn detected(rng: &mut SmallRng, boxes: usize, classes: Classes) -> Self {
        let mut scene = Self::default();
        let (mut object, mut confidence) = ([0.0; 4], 0.0);
        for i in 0..boxes {
            if i == 0 || rng.random_bool(0.1) {
                let [x, y] = [0; 2].map(|_| rng.random_range(0.0..560.0f32));
                object = [
                    x,
                    y,
                    x + rng.random_range(20.0..80.0f32),
                    y + rng.random_range(20.0..80.0f32),
                ];
                confidence = rng.random::<f32>().powi(4);
            }
            scene
                .boxes
                .push(object.map(|edge| edge + rng.random_range(-4.0..4.0f32)));
            let per_box = if let Classes::Multi(classes) = classes {
                classes
            } else {
                1
            };
            scene.scores.extend(
                (0..per_box).map(|_| confidence * rng.random::<f32>().powi(per_box as i32)),
            );
            scene
                .classes
                .extend((classes == Classes::Given).then(|| rng.random_range(-1..2)));
        }
        scene
    }

    /// The kind of NMS that the scene is for. One without boxes has no classes.
    pub fn kind(&self) -> Classes {
        match self.scores.len().checked_div(self.boxes.len()) {
            _ if !self.classes.is_empty() => Classes::Given,
            None | Some(1) => Classes::None,
            Some(classes) => Classes::Multi(classes),
        }
    }

    /// The textbook loop: take the best, then visit every other candidate.
    pub fn reference(&self, params: &NmsParams) -> Vec<Detection> {
        let per_box = self.scores.len() / self.boxes.len().max(1);
        let candidate = |(at, &score): (usize, &f32)| {
            let index = at / per_box;
            let class = self
                .classes
                .get(index)
                .copied()
                .unwrap_or((at % per_box) as i32);
            Detection {
                index,
                class,
                score,
                coordinates: self.boxes[index],
            }
        };
        let mut rest: Vec<_> = self.scores.iter().enumerate().map(candidate).collect();
        let mut kept = Vec::new();
        loop {
            rest.retain(|candidate| candidate.score > params.score_threshold);
            if rest.is_empty() || kept.len() == params.max_detections {
                return kept;
            }
            let best = (0..rest.len()).fold(0, |best, i| {
                if rest[i].score > rest[best].score {
                    i
                } else {
                    best
                }
            });
            let pick = rest.remove(best);
            for other in rest.iter_mut().filter(|other| other.class == pick.class) {
                let iou = iou(pick.coordinates, other.coordinates, params.box_format);
                if params.sigma > 0.0 {
                    other.score *= exp(-(iou * iou) / params.sigma);
                } else if iou > params.iou_threshold {
                    other.score = f32::NAN;
                }
            }
            kept.push(pick);
        }
    }
}

fn iou(a: [f32; 4], b: [f32; 4], format: BoxFormat) -> f32 {
    let span = |numbers: [f32; 4], axis: usize| {
        let (first, second) = (numbers[axis], numbers[axis + 2]);
        let (from, to) = match format {
            BoxFormat::Xyxy => (first, second),
            BoxFormat::Xywh => (first, first + second),
            BoxFormat::Cxcywh => (first - second / 2.0, first + second / 2.0),
        };
        (from.min(to), from.max(to))
    };
    let side = |numbers, axis| span(numbers, axis).1 - span(numbers, axis).0;
    let shared = |axis| {
        (span(a, axis).1.min(span(b, axis).1) - span(a, axis).0.max(span(b, axis).0)).max(0.0)
    };
    let intersection = shared(0) * shared(1);
    let union = side(a, 0) * side(a, 1) + side(b, 0) * side(b, 1) - intersection;
    if union > 0.0 {
        intersection / union
    } else {
        0.0
    }
}

/// Detections in a form that tells −0 from +0.
pub fn bits(detections: &[Detection]) -> Vec<(usize, i32, u32, [u32; 4])> {
    detections
        .iter()
        .map(|d| {
            (
                d.index,
                d.class,
                d.score.to_bits(),
                d.coordinates.map(f32::to_bits),
            )
        })
        .collect()
}

/// The shape of a batch of scenes, which must be alike and at least one.
pub fn shape_of(scenes: &[Scene]) -> Shape {
    Shape::new(scenes.len(), scenes[0].boxes.len(), scenes[0].kind())
}

/// Runs [`nms`] on inputs that lie where it wants them.
///
/// # Errors
/// If any stage fails.
pub fn run(
    device: &Device,
    scenes: &[Scene],
    params: &NmsParams,
) -> Result<(Vec<Vec<Detection>>, Profile)> {
    run_with(device, scenes, |graph, prog| {
        let inputs = Inputs::new(graph, &shape_of(scenes), params)?;
        Ok((nms(graph, prog, &inputs, params)?, inputs))
    })
}

/// Runs a graph that `build` makes, twice, on `float32` inputs.
///
/// # Errors
/// If any stage fails.
///
/// # Panics
/// If a slot past an entry's length holds anything but padding.
pub fn run_with(
    device: &Device,
    scenes: &[Scene],
    build: impl FnOnce(&mut Graph, &mut Sequence) -> Result<(Detections, Inputs)>,
) -> Result<(Vec<Vec<Detection>>, Profile)> {
    let (mut graph, mut prog) = (Graph::new(device.target.clone()), Sequence::new());
    let (kept, inputs) = build(&mut graph, &mut prog)?;
    let box_input = graph.host_write("boxes", &inputs.boxes.typed::<f32>()?)?;
    let score_input = graph.host_write("scores", &inputs.scores.typed::<f32>()?)?;
    let class_input = inputs
        .classes
        .map(|classes| graph.host_write("classes", &classes))
        .transpose()?;
    let (indices, lengths) = (
        graph.host_read("indices", &kept.indices)?,
        graph.host_read("lengths", &kept.lengths)?,
    );
    let scores = graph.host_read("scores", &kept.scores.typed::<f32>()?)?;
    let boxes = graph.host_read("boxes", &kept.boxes.typed::<f32>()?)?;
    let classes = kept
        .classes
        .map(|classes| graph.host_read("classes", &classes))
        .transpose()?;

    let mut engine = graph.compile_with([prog], &device.options)?;
    let all_boxes: Vec<_> = scenes
        .iter()
        .flat_map(|scene| scene.boxes.concat())
        .collect();
    let all_scores: Vec<_> = scenes
        .iter()
        .flat_map(|scene| scene.scores.clone())
        .collect();
    let all_classes: Vec<_> = scenes
        .iter()
        .flat_map(|scene| scene.classes.clone())
        .collect();
    // The second run would show any state that the first left behind.
    for _ in 0..2 {
        let io = Io::new()
            .input(&box_input, &all_boxes)
            .input(&score_input, &all_scores);
        engine.run_with(
            class_input
                .iter()
                .fold(io, |io, handle| io.input(handle, &all_classes)),
        )?;
    }

    let (indices, scores, boxes) = (
        engine.read(&indices)?,
        engine.read(&scores)?,
        engine.read(&boxes)?,
    );
    let classes = classes.map(|classes| engine.read(&classes)).transpose()?;
    let slot = |at: usize| Detection {
        index: indices[at] as usize,
        class: classes.as_ref().map_or(0, |classes| classes[at]),
        score: scores[at],
        coordinates: boxes.as_chunks().0[at],
    };
    let class = if classes.is_some() { NO_CLASS } else { 0 };
    let padding = Detection {
        index: NO_INDEX as usize,
        class,
        score: 0.0,
        coordinates: [0.0; 4],
    };
    let slots = kept.indices.shape()[1];
    let entry = |(entry, length): (usize, i32)| {
        let mut picks: Vec<_> = (entry * slots..).take(slots).map(slot).collect();
        let unused = picks.split_off(length as usize);
        assert_eq!(
            bits(&unused),
            bits(&vec![padding; unused.len()]),
            "the padding of entry {entry}"
        );
        picks
    };
    Ok((
        engine
            .read(&lengths)?
            .into_iter()
            .enumerate()
            .map(entry)
            .collect(),
        engine.profile(),
    ))
}
