//! The engine's own costs: calling vertices, moving data, and compiling.

use criterion::{BatchSize, BenchmarkId, Criterion, Throughput};
use poplar_sim::prelude::*;
use poplar_sim::{ComputeSet, Result};

codelet! {
    struct Increment { x: InOutScalar<u32> }
}

impl Codelet for Increment {
    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        *v.x = v.x.wrapping_add(1);
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        4
    }
}

fn tiny_vertices(count: usize) -> Result<(Graph, ComputeSet)> {
    let mut graph = Graph::new(Target::mk2());
    let x = graph.variable::<u32>("x", [count])?;
    let step = graph.compute_set("increment");
    graph.set_initial_value(&x, &vec![0; count])?;
    for i in 0..count {
        let x = x.index(i)?;
        let tile = i * graph.target().num_tiles() / count;
        graph.map_to_tile(&x, tile)?;
        graph.add_vertex(step, tile, Increment { x })?;
    }
    Ok((graph, step))
}

fn transposition(side: usize) -> Result<Engine> {
    let mut graph = Graph::new(Target::mk2());
    let from = graph.variable::<f32>("from", [side, side])?;
    let to = graph.variable("to", [side, side])?;
    graph.map_linearly(&from)?;
    graph.map_linearly(&to)?;
    let input = graph.host_write("from", &from)?;
    let mut engine = graph.compile(Program::copy(&from.transpose()?, &to))?;
    engine.write(&input, &vec![1.0; side * side])?;
    Ok(engine)
}

pub(crate) fn benches(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("engine");
    for count in [100_000, 1_000_000] {
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(BenchmarkId::new("build", count), |b| {
            b.iter_with_large_drop(|| tiny_vertices(count))
        });
        group.bench_function(BenchmarkId::new("compile", count), |b| {
            b.iter_batched(
                || tiny_vertices(count).unwrap(),
                |(graph, step)| graph.compile(step).unwrap(),
                BatchSize::PerIteration,
            );
        });
    }
    group
        .throughput(Throughput::Elements(1472 * 100))
        .bench_function("dispatch", |b| {
            let (graph, step) = tiny_vertices(1472).unwrap();
            let mut engine = graph.compile(Program::repeat(100, step)).unwrap();
            b.iter(|| engine.run().unwrap());
        });
    group.throughput(Throughput::Bytes(4 << 22));
    group.bench_function("exchange/transpose", |b| {
        let mut engine = transposition(2048).unwrap();
        b.iter(|| engine.run().unwrap());
    });
    group.bench_function("compile/transpose", |b| {
        b.iter_with_large_drop(|| transposition(2048).unwrap())
    });
    group.finish();
}
