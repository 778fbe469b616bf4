//! Large scenes with many picks, whose boxes the staged plan moves into a grid of shards.
//!
//! The plain reference is quadratic, so these are held against the fused plan, which other tests
//! hold against it.

use poplar_sim::Target;
use popnn::nms::{Classes, DataError, NmsParams, Plan};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tests::device::Device;
use tests::nms::{Scene, bits, run, shape_of};

use super::support::*;

/// Just enough for a grid, and no multiple of its shards.
const BOXES: usize = 33_001;

/// A detector's clusters, scattered over a large image. Many of the scores tie.
fn scattered(boxes: usize, classes: Classes) -> Scene {
    let rng = &mut SmallRng::seed_from_u64(boxes as u64);
    let mut scene = Scene::detected(rng, boxes, classes);
    let side = 30.0 * (boxes as f32).sqrt();
    for cluster in scene.boxes.chunks_mut(20) {
        let shift = [0; 2].map(|_| rng.random_range(-side..side));
        for (edge, number) in cluster.as_flattened_mut().iter_mut().zip(0..) {
            *edge += shift[number % 2];
        }
    }
    for score in &mut scene.scores {
        *score = (rng.random::<f32>() * 500.0).round() / 500.0;
    }
    scene
}

#[track_caller]
fn check_grid(device: &Device, scenes: &[Scene], params: NmsParams) {
    let plan = Plan::new(&device.target, &shape_of(scenes), &params).unwrap();
    assert!(plan.to_string().contains("by place"), "{plan}");

    let expected = run(&Device::new("host", 1, 1), scenes, &params).unwrap();
    let found = run(device, scenes, &params).unwrap();
    for (found, expected) in found.picks.iter().zip(&expected.picks) {
        assert!(expected.len() > 1000);
        assert!(bits(found) == bits(expected), "{params:?}");
    }
}

#[test]
fn a_grid_gives_the_fused_plans_bits() {
    let all = NmsParams::default();
    let capped = NmsParams {
        max_per_class: 700,
        gather: true,
        ..above(0.7, all)
    };

    let plain = [scattered(BOXES, Classes::None)];
    check_grid(&Device::new("mk2", 17, 1).strict(), &plain, keep(2000));
    check_grid(&Device::from(Target::mk2()), &plain, all);
    check_grid(
        &Device::from(Target::mk2()),
        &plain,
        above(0.9, soft(0.5, all)),
    );

    let given = scattered(BOXES, Classes::Given);
    let mut mirrored = given.clone();
    mirrored.boxes.reverse();
    check_grid(&Device::new("mk2", 40, 2), &[given, mirrored], capped);

    let multi = [scattered(BOXES, Classes::Multi(3))];
    check_grid(&Device::from(Target::mk1()), &multi, above(0.95, all));
}

#[test]
fn a_bad_box_is_named_by_the_number_that_it_came_with() {
    let mut scene = scattered(BOXES, Classes::None);
    scene.boxes[20_000][0] = f32::INFINITY;
    scene.boxes[30_000][0] = f32::NEG_INFINITY;

    let failure = run(
        &Device::from(Target::mk2()),
        &[scene],
        &NmsParams::default(),
    );
    let error = failure.expect_err("a candidate's box is not finite");
    assert!(matches!(
        error.fault(),
        Some(DataError::Coordinate { index: 20_000, .. })
    ));
}

#[test]
fn the_work_of_all_tiles_grows_little_faster_than_the_scene() {
    let [small, large] = [BOXES, 4 * BOXES].map(|boxes| {
        let scenes = [scattered(boxes, Classes::None)];
        let found = run(&Device::from(Target::mk2()), &scenes, &keep(boxes / 16));
        let tiles = found.unwrap().profile.tiles;
        tiles.compute_cycles.iter().sum::<u64>()
    });
    assert!(large < 6 * small, "{small} and {large}");
}
