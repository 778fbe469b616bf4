//! What a stream of different lengths costs the calls that compile a graph for each.
//!
//! Every iteration starts a new runner, so the compiling is part of the time.

use criterion::Criterion;
use ndarray::{Array1, ArrayView1, s};
use poplar_sim::Runner;
use popops::{ArrayOps, ArrayReduceParams, ReduceOp, SortParams};
use rand::prelude::*;

const CALLS: usize = 1000;

type Call = fn(&mut Runner, ArrayView1<'_, f32>);

pub(crate) fn benches(criterion: &mut Criterion) {
    let calls: [(&str, Call); 3] = [
        ("sort", |runner, x| {
            runner.sort(x, &SortParams::default()).unwrap();
        }),
        ("sum", |runner, x| {
            let params = ArrayReduceParams::new(ReduceOp::Add, [0]);
            runner.reduce(x, &params).unwrap();
        }),
        ("eval", |runner, x| {
            runner.eval("max(_1 * 2 + 1, 0)", &[x.into()]).unwrap();
        }),
    ];

    let mut rng = SmallRng::seed_from_u64(0);
    let mut group = criterion.benchmark_group("stream");
    group.sample_size(10);
    for shortest in [10_000, 1_000_000] {
        let data = Array1::from_shape_simple_fn(shortest + CALLS, || rng.random::<f32>());
        let fixed = vec![shortest + CALLS / 2; CALLS];
        let varying: Vec<usize> = (shortest..).take(CALLS).collect();

        for (name, call) in calls {
            for (kind, lengths) in [("fixed", &fixed), ("varying", &varying)] {
                group.bench_function(format!("{name}/{shortest}/{kind}"), |b| {
                    b.iter(|| {
                        let mut runner = Runner::new();
                        for &length in lengths {
                            call(&mut runner, data.slice(s![..length]));
                        }
                    });
                });
            }
        }
    }
    group.finish();
}
