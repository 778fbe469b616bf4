//! Non-maximum suppression through the reusable object, from arrays to detections.

use criterion::{BenchmarkId, Criterion, Throughput};
use ndarray::{Array, Array3, s};
use poplar_sim::{Options, Target};
use popnn::nms::{Classes, NmsParams, Suppressor};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use tests::nms::Scene;

/// Boxes of `[batch, len, 4]` and scores of `[batch, len, classes]`.
fn detected(batch: usize, len: usize, classes: usize) -> (Array3<f32>, Array3<f32>) {
    let rng = &mut SmallRng::seed_from_u64(0);
    let scene = Scene::detected(rng, batch * len, Classes::Multi(classes));
    let boxes = Array::from(scene.boxes).into_shape_with_order((batch, len, 4));
    let scores = Array3::from_shape_vec((batch, len, classes), scene.scores);
    (boxes.unwrap(), scores.unwrap())
}

pub(crate) fn benches(criterion: &mut Criterion) {
    let all = NmsParams {
        score_threshold: 0.01,
        ..NmsParams::default()
    };
    let hard = NmsParams {
        max_detections: 100,
        ..all
    };
    let cases = [
        ("small", 1, 100, 1, all),
        ("dense", 8, 8400, 1, hard),
        ("dense-x10", 8, 84_000, 1, hard),
        ("dense-all", 8, 8400, 1, all),
        ("soft", 8, 8400, 1, NmsParams { sigma: 0.5, ..hard }),
        ("multi", 4, 3549, 80, hard),
    ];

    let mut group = criterion.benchmark_group("nms");
    for (name, batch, len, classes, params) in cases {
        let (boxes, scores) = detected(batch, len, classes);
        group.throughput(Throughput::Elements(scores.len() as u64));
        for target in [Target::host(), Target::mk2()] {
            let id = BenchmarkId::new(name, &target.name);
            let mut suppressor = Suppressor::on(target, Options::default(), params).unwrap();
            let mut call = || suppressor.filter_batch(boxes.view(), scores.view(), None);
            group.bench_function(id, |b| b.iter(|| call().unwrap()));
        }
    }
    group.finish();

    stream(criterion, all);
}

/// A thousand calls with one number of boxes, and with a thousand numbers of the same mean. Every
/// iteration starts a new suppressor, so the compiling is part of the time.
fn stream(criterion: &mut Criterion, params: NmsParams) {
    const CALLS: usize = 1000;
    const FEWEST: usize = 100;

    let (boxes, scores) = detected(1, FEWEST + CALLS, 1);
    let fixed = vec![FEWEST + CALLS / 2; CALLS];
    let mut varying: Vec<usize> = (FEWEST..).take(CALLS).collect();
    varying.shuffle(&mut SmallRng::seed_from_u64(0));

    let mut group = criterion.benchmark_group("nms/stream");
    for (name, lengths) in [("fixed", fixed), ("varying", varying)] {
        group.bench_function(name, |b| {
            b.iter(|| {
                let mut suppressor = Suppressor::new(params).unwrap();
                for &len in &lengths {
                    let boxes = boxes.slice(s![0, ..len, ..]);
                    let scores = scores.slice(s![0, ..len, ..]);
                    suppressor.filter(boxes, scores).unwrap();
                }
            });
        });
    }
}
