//! Sort and top-k, from host arrays to host arrays.

use criterion::{BenchmarkId, Criterion, Throughput};
use poplar_sim::Result;
use poplar_sim::prelude::*;
use popops::{SortParams, TopKParams};
use rand::prelude::*;

type Operation = fn(&mut Graph, &mut Sequence, &Tensor) -> Result<Vec<Tensor>>;

fn keys(graph: &mut Graph, prog: &mut Sequence, x: &Tensor) -> Result<Vec<Tensor>> {
    Ok(vec![popops::sort(graph, prog, x, &SortParams::default())?])
}

fn pairs(graph: &mut Graph, prog: &mut Sequence, x: &Tensor) -> Result<Vec<Tensor>> {
    let sorted = popops::sort_key_value(graph, prog, x, x, &SortParams::default())?;
    Ok(vec![sorted.keys, sorted.values])
}

fn top_50(graph: &mut Graph, prog: &mut Sequence, x: &Tensor) -> Result<Vec<Tensor>> {
    let best = popops::top_k(graph, prog, x, &TopKParams::largest(50))?;
    Ok(vec![best.values, best.indices.untyped()])
}

/// Compiles an operation, and gives what runs it once.
fn prepare(target: &Target, shape: [usize; 2], operation: Operation) -> Result<impl FnMut()> {
    let mut graph = Graph::new(target.clone());
    let mut prog = Sequence::new();
    let x = graph.variable::<f32>("x", shape)?;
    graph.map_linearly(&x)?;
    let input = graph.host_write("x", &x)?;

    let mut outputs = Vec::new();
    for (i, tensor) in operation(&mut graph, &mut prog, &x)?.iter().enumerate() {
        outputs.push((
            graph.host_read(&format!("out{i}"), tensor)?,
            vec![0u32; tensor.len()],
        ));
    }
    let mut engine = graph.compile(prog)?;

    let mut rng = SmallRng::seed_from_u64(0);
    let data: Vec<f32> = (0..x.len()).map(|_| rng.random_range(-1.0..1.0)).collect();
    Ok(move || {
        let io = Io::new().input(&input, &data);
        let io = outputs.iter_mut().fold(io, |io, (handle, out)| {
            io.output(handle, bytemuck::cast_slice_mut(out))
        });
        engine.run_with(io).unwrap();
    })
}

pub(crate) fn benches(criterion: &mut Criterion) {
    let workloads: [(&str, [usize; 2], Operation); 5] = [
        ("short-rows", [32768, 32], keys),
        ("rows", [1024, 1024], keys),
        ("long", [1, 4 << 20], keys),
        ("pairs", [1, 1 << 20], pairs),
        ("top-50", [64, 50257], top_50),
    ];

    let mut group = criterion.benchmark_group("sort");
    for target in [Target::host(), Target::mk2()] {
        for (name, shape, operation) in workloads {
            group.throughput(Throughput::Elements((shape[0] * shape[1]) as u64));
            group.bench_function(BenchmarkId::new(name, &target.name), |b| {
                b.iter(prepare(&target, shape, operation).unwrap());
            });
        }
    }
    group.finish();
}
