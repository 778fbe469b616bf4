//! Keeping every survivor of scenes that defeat a grid, or a tree that knows only where boxes are.

use popnn::nms::NmsParams;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tests::device::Device;
use tests::nms::{Scene, run};

use super::support::*;

/// Gives box `i` of `len`, and its score, from four random numbers between 0 and 1.
type Mix = fn(usize, usize, [f32; 4]) -> ([f32; 4], f32);

fn at(x: f32, y: f32, width: f32, height: f32) -> [f32; 4] {
    [x, y, x + width, y + height]
}

/// The side of a square scene that is equally crowded for any number of boxes.
fn side(len: usize) -> f32 {
    30.0 * (len as f32).sqrt()
}

const MIXES: [(&str, Mix); 7] = [
    (
        "giants that lose to specks",
        |i, len, [x, y, size, score]| match i % 10 {
            0 => (at(x * 9.0, y * 9.0, side(len), side(len)), -score),
            _ => (
                at(x * side(len), y * side(len), 5.0 + 30.0 * size, 20.0),
                score,
            ),
        },
    ),
    ("every size", |_, len, [x, y, size, score]| {
        let size = (10.0 / size.sqrt()).min(side(len));
        (at(x * side(len), y * side(len), size, size), score)
    }),
    ("bars that cross", |i, len, [place, .., score]| {
        let length = 4.0 * len as f32;
        match i % 2 {
            0 => (at(0.0, place * length, length, 5.0), score),
            _ => (at(place * length, 0.0, 5.0, length), score),
        }
    }),
    ("ten piles", |i, _, [x, y, size, score]| {
        (
            at(
                (i % 10) as f32 * 70.0 + 20.0 * x,
                20.0 * y,
                40.0 + 20.0 * size,
                50.0,
            ),
            score,
        )
    }),
    ("a chain of rising scores", |i, _, _| {
        (at(i as f32, 0.0, 10.0, 10.0), i as f32)
    }),
    ("one box over and over", |_, _, _| (SQUARE, 1.0)),
    ("a far box and empty ones", |i, len, [.., score]| match i {
        0 => (at(1e30, 1e30, 1e30, 1e30), score),
        _ if i < len / 2 => (at(2.0 * i as f32, 0.0, 1.0, 1.0), score),
        _ => ([0.0; 4], score),
    }),
];

fn scene(mix: Mix, len: usize) -> Scene {
    let rng = &mut SmallRng::seed_from_u64(6);
    let (boxes, scores): (Vec<_>, Vec<_>) = (0..len).map(|i| mix(i, len, rng.random())).unzip();
    Scene::new(&boxes, &scores)
}

#[test]
fn every_mix_gives_the_references_bits() {
    for (_, mix) in MIXES {
        for threshold in [0.0, 0.4] {
            let params = overlapping(threshold, NmsParams::default());
            check_on(&Device::new("mk2", 5, 1), &[scene(mix, 900)], params);
        }
    }
}

#[test]
fn the_work_grows_little_faster_than_the_scene() {
    let device = Device::new("host", 1, 1);
    for (name, mix) in MIXES {
        let [small, large] = [3000, 30_000].map(|len| {
            let found = run(&device, &[scene(mix, len)], &NmsParams::default());
            found.unwrap().profile.cycles.compute
        });
        assert!(large < 16 * small, "{name}: {small} and {large}");
    }
}
