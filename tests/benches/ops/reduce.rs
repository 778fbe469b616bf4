//! Reductions, from a host array to a host array, and the time to plan and compile them.

use criterion::{BenchmarkId, Criterion, Throughput};
use poplar_sim::prelude::*;
use poplar_sim::{HostRead, HostWrite, Result};
use popops::{ReduceOp, ReduceParams};

fn build(
    target: &Target,
    shape: &[usize],
    params: &ReduceParams,
) -> Result<(Engine, HostWrite<f32>, HostRead<f32>)> {
    let mut graph = Graph::new(target.clone());
    let mut prog = Sequence::new();
    let x = graph.variable::<f32>("x", shape)?;
    graph.map_linearly(&x)?;
    let out = popops::reduce(&mut graph, &mut prog, &x, params)?.typed()?;

    let input = graph.host_write("x", &x)?;
    let output = graph.host_read("out", &out)?;
    Ok((graph.compile(prog)?, input, output))
}

pub(crate) fn benches(criterion: &mut Criterion) {
    let data: Vec<_> = (0..1 << 24).map(|i| (i % 97) as f32 / 16.0 - 3.0).collect();
    let mut group = criterion.benchmark_group("reduce");
    group.throughput(Throughput::Elements(data.len() as u64));

    let cases: [(_, &[_], _); 6] = [
        ("rows", &[4096, 4096], ReduceParams::new(ReduceOp::Add, [1])),
        (
            "columns",
            &[4096, 4096],
            ReduceParams::new(ReduceOp::Add, [0]),
        ),
        (
            "narrow-columns",
            &[1 << 22, 4],
            ReduceParams::new(ReduceOp::Add, [0]),
        ),
        (
            "channels",
            &[256, 256, 16, 16],
            ReduceParams::new(ReduceOp::SquareAdd, [0, 2, 3]),
        ),
        ("max", &[1 << 24], ReduceParams::all(ReduceOp::Max)),
        (
            "log-add-rows",
            &[4096, 4096],
            ReduceParams::new(ReduceOp::LogAdd, [1]),
        ),
    ];

    for (name, shape, params) in &cases {
        for target in [Target::host(), Target::mk2()] {
            let (mut engine, input, output) = build(&target, shape, params).unwrap();
            group.bench_function(BenchmarkId::new(*name, &target.name), |b| {
                b.iter(|| {
                    engine.run_with(Io::new().input(&input, &data)).unwrap();
                    engine.read(&output).unwrap()
                });
            });
        }
    }

    let (_, shape, params) = &cases[1];
    group.bench_function("compile-columns/mk2", |b| {
        b.iter(|| build(&Target::mk2(), shape, params).unwrap())
    });
}
