//! Non-maximum suppression through the reusable object, from arrays to detections.

use criterion::{BenchmarkId, Criterion, Throughput};
use ndarray::{Array, Array3};
use poplar_sim::{Options, Target};
use popnn::nms::{Classes, NmsParams, Suppressor};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tests::nms::Scene;

pub(crate) fn benches(criterion: &mut Criterion) {
    let hard = NmsParams {
        score_threshold: 0.01,
        ..NmsParams::default()
    };
    let cases = [
        ("small", 1, 100, 1, hard),
        ("dense", 8, 8400, 1, hard),
        ("dense-x10", 8, 84_000, 1, hard),
        ("soft", 8, 8400, 1, NmsParams { sigma: 0.5, ..hard }),
        ("multi", 4, 3549, 80, hard),
    ];
    let mut group = criterion.benchmark_group("nms");
    for (name, batch, n, classes, params) in cases {
        let Scene { boxes, scores, .. } = Scene::detected(
            &mut SmallRng::seed_from_u64(0),
            batch * n,
            Classes::Multi(classes),
        );
        let boxes = Array::from(boxes)
            .into_shape_with_order((batch, n, 4))
            .unwrap();
        let scores = Array3::from_shape_vec((batch, n, classes), scores).unwrap();
        for target in [Target::host(), Target::mk2()] {
            let id = BenchmarkId::new(name, &target.name);
            let mut suppressor = Suppressor::on(target, Options::default(), params).unwrap();
            group
                .throughput(Throughput::Elements(scores.len() as u64))
                .bench_function(id, |b| {
                    b.iter(|| {
                        suppressor
                            .filter_batch(boxes.view(), scores.view(), None)
                            .unwrap()
                    });
                });
        }
    }
}
