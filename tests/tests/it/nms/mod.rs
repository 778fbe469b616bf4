//! Non-maximum suppression against its reference, on every plan.

mod codelets;
mod edges;
mod plans;
mod properties;
mod suppressor;

use poplar_sim::Target;
use popnn::Strategy;
use popnn::nms::{Detection, NmsParams};
use tests::device::Device;
use tests::nms::{Scene, bits, run};

/// The scene of the original's tests.
const SIX_BOXES: [[f32; 4]; 6] = [
    [0.0, 0.0, 1.0, 1.0],
    [0.0, 0.1, 1.0, 1.1],
    [0.0, -0.1, 1.0, 0.9],
    [0.0, 10.0, 1.0, 11.0],
    [0.0, 10.1, 1.0, 11.1],
    [0.0, 100.0, 1.0, 101.0],
];
const SIX_SCORES: [f32; 6] = [0.9, 0.75, 0.6, 0.95, 0.5, 0.3];
const TWO_CLASS_SCORES: [f32; 12] = [
    0.9, 0.1, 0.25, 0.75, 0.4, 0.6, 0.95, 0.05, 0.5, 0.5, 0.3, 0.7,
];

fn keep(max_detections: usize) -> NmsParams {
    NmsParams {
        max_detections,
        ..NmsParams::default()
    }
}

/// Fused, staged, and staged with a gather copy.
fn every_plan(params: NmsParams) -> [NmsParams; 3] {
    [
        (Strategy::Fused, false),
        (Strategy::Staged, false),
        (Strategy::Staged, true),
    ]
    .map(|(strategy, gather)| NmsParams {
        strategy,
        gather,
        ..params
    })
}

/// The picks, once every plan on `device` has given the reference's bits.
#[track_caller]
fn check_on(device: &Device, scenes: &[Scene], params: NmsParams) -> Vec<Vec<Detection>> {
    let expected: Vec<_> = scenes
        .iter()
        .map(|scene| scene.reference(&params))
        .collect();
    for params in every_plan(params) {
        let (found, _) = run(device, scenes, &params).unwrap();
        for (entry, (found, expected)) in found.iter().zip(&expected).enumerate() {
            assert_eq!(
                bits(found),
                bits(expected),
                "entry {entry} with {params:?} on {device:?}"
            );
        }
    }
    expected
}

#[track_caller]
fn check(scene: Scene, params: NmsParams) -> Vec<Detection> {
    check_on(&Device::from(Target::mk2()).strict(), &[scene], params).remove(0)
}

fn indices(detections: &[Detection]) -> Vec<usize> {
    detections.iter().map(|detection| detection.index).collect()
}
