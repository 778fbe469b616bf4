//! The scenes, parameters and checks that the tests of NMS share.

use poplar_sim::{AnyView, Runner, Scalar, Target};
use popnn::Strategy;
use popnn::nms::{Classes, Detection, DetectionArrays, NmsParams};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tests::device::Device;
use tests::nms::{Scene, bits, run};

/// The scene of the original's tests.
pub(super) const SIX_BOXES: [[f32; 4]; 6] = [
    [0.0, 0.0, 1.0, 1.0],
    [0.0, 0.1, 1.0, 1.1],
    [0.0, -0.1, 1.0, 0.9],
    [0.0, 10.0, 1.0, 11.0],
    [0.0, 10.1, 1.0, 11.1],
    [0.0, 100.0, 1.0, 101.0],
];
pub(super) const SIX_SCORES: [f32; 6] = [0.9, 0.75, 0.6, 0.95, 0.5, 0.3];
pub(super) const TWO_CLASS_SCORES: [f32; 12] = [
    0.9, 0.1, 0.25, 0.75, 0.4, 0.6, 0.95, 0.05, 0.5, 0.5, 0.3, 0.7,
];

pub(super) const SQUARE: [f32; 4] = [0.0, 0.0, 10.0, 10.0];

/// A batch of random scenes, the same every time.
pub(super) fn scenes(batch: usize, boxes: usize, classes: Classes) -> Vec<Scene> {
    let rng = &mut SmallRng::seed_from_u64(3);
    (0..batch)
        .map(|_| Scene::detected(rng, boxes, classes))
        .collect()
}

pub(super) fn keep(max_detections: usize) -> NmsParams {
    NmsParams {
        max_detections,
        ..NmsParams::default()
    }
}

pub(super) fn above(score_threshold: f64, params: NmsParams) -> NmsParams {
    NmsParams {
        score_threshold,
        ..params
    }
}

pub(super) fn overlapping(iou_threshold: f64, params: NmsParams) -> NmsParams {
    NmsParams {
        iou_threshold,
        ..params
    }
}

pub(super) fn soft(sigma: f64, params: NmsParams) -> NmsParams {
    NmsParams { sigma, ..params }
}

pub(super) fn staged(params: NmsParams) -> NmsParams {
    NmsParams {
        strategy: Strategy::Staged,
        ..params
    }
}

/// Fused, staged, and staged with a gather copy.
pub(super) fn every_plan(params: NmsParams) -> [NmsParams; 3] {
    let fused = NmsParams {
        strategy: Strategy::Fused,
        ..params
    };
    let gathered = NmsParams {
        gather: true,
        ..staged(params)
    };
    [fused, staged(params), gathered]
}

pub(super) fn runner_on(device: Device) -> Runner {
    Runner::on(device.target, device.options)
}

/// The picks, once every plan on `device` has given the reference's bits.
#[track_caller]
pub(super) fn check_on(
    device: &Device,
    scenes: &[Scene],
    params: NmsParams,
) -> Vec<Vec<Detection>> {
    let reference = |scene: &Scene| scene.reference(&params);
    let expected: Vec<_> = scenes.iter().map(reference).collect();
    for params in every_plan(params) {
        let found = run(device, scenes, &params).unwrap().picks;
        for (entry, expected) in expected.iter().enumerate() {
            assert_eq!(
                bits(&found[entry]),
                bits(expected),
                "entry {entry} with {params:?} on {device:?}"
            );
        }
    }
    expected
}

#[track_caller]
pub(super) fn check(scene: Scene, params: NmsParams) -> Vec<Detection> {
    check_on(&Device::from(Target::mk2()).strict(), &[scene], params).remove(0)
}

pub(super) fn values_of(array: AnyView<'_>) -> Vec<f64> {
    let value = |scalar| match scalar {
        Scalar::Bool(value) => f64::from(u8::from(value)),
        Scalar::Integer(value) => value as f64,
        Scalar::Float(value) => value,
    };
    array.scalars().map(value).collect()
}

/// An entry's picks, each with the first four numbers of its box.
pub(super) fn list_of(kept: &DetectionArrays, entry: usize) -> Vec<Detection<f64>> {
    let entry = kept.entry(entry).unwrap();
    let indices = values_of(entry.indices);
    let scores = values_of(entry.scores);
    let classes = entry.classes.map(values_of);
    let boxes = values_of(entry.boxes.slice_axis(1, 0..4));

    let detection = |slot: usize| Detection {
        index: indices[slot] as usize,
        class: classes.as_ref().map_or(0, |classes| classes[slot] as i32),
        score: scores[slot],
        coordinates: boxes.as_chunks().0[slot],
    };
    (0..indices.len()).map(detection).collect()
}

/// Rounds a scene, to make ties, empty boxes, and overlaps exactly at a threshold.
pub(super) fn coarsen(scene: &mut Scene, rng: &mut SmallRng) {
    for edge in scene.boxes.as_flattened_mut() {
        *edge = (*edge / 40.0).round();
    }
    let odd_scores = [f32::NAN, f32::NEG_INFINITY, f32::INFINITY, -0.0];
    for score in &mut scene.scores {
        let odd = odd_scores.get(rng.random_range(0..60));
        *score = odd.copied().unwrap_or((*score * 16.0).round() / 16.0);
    }
}

pub(super) fn indices<B, S>(detections: &[Detection<B, S>]) -> Vec<usize> {
    detections.iter().map(|detection| detection.index).collect()
}

pub(super) fn scores<B, S: Copy>(detections: &[Detection<B, S>]) -> Vec<S> {
    detections.iter().map(|detection| detection.score).collect()
}

pub(super) fn classes<B, S>(detections: &[Detection<B, S>]) -> Vec<i32> {
    detections.iter().map(|detection| detection.class).collect()
}
