//! Element-wise expressions, from host arrays to a host array.

use criterion::{BenchmarkId, Criterion, Throughput};
use poplar_sim::Result;
use poplar_sim::prelude::*;
use popops::expr::{_1, _2, Expr, cast, exp, max, sigmoid, tanh};

fn measure(
    criterion: &mut Criterion,
    name: &str,
    target: Target,
    expr: &Expr,
    shapes: &[[usize; 2]],
) -> Result<()> {
    let id = BenchmarkId::new(name, &target.name);
    let (mut graph, mut prog) = (Graph::new(target), Sequence::new());
    let (mut tensors, mut inputs) = (Vec::new(), Vec::new());
    for (i, shape) in shapes.iter().enumerate() {
        let tensor = graph.variable::<f32>("input", shape)?;
        graph.map_linearly(&tensor)?;
        let data: Vec<_> = (0..tensor.len())
            .map(|i| (i % 97) as f32 / 16.0 - 3.0)
            .collect();
        inputs.push((graph.host_write(&format!("_{}", i + 1), &tensor)?, data));
        tensors.push(tensor.untyped());
    }
    let out = popops::map(
        &mut graph,
        &mut prog,
        expr,
        &tensors.iter().collect::<Vec<_>>(),
    )?;
    let (output, mut result) = (graph.host_read("out", &out)?, vec![0u32; out.len()]);
    let result = &mut bytemuck::cast_slice_mut(&mut result)[..out.len() * out.dtype().size()];
    let mut engine = graph.compile(prog)?;

    let mut group = criterion.benchmark_group("elementwise");
    group
        .throughput(Throughput::Elements(out.len() as u64))
        .bench_function(id, |b| {
            b.iter(|| {
                let io = inputs
                    .iter()
                    .fold(Io::new(), |io, (handle, data)| io.input(handle, data));
                engine.run_with(io.output(&output, result)).unwrap();
            });
        });
    Ok(())
}

pub(crate) fn benches(criterion: &mut Criterion) {
    let square = [2048, 2048];
    let cases: [(_, _, &[_]); 6] = [
        ("fused", max(_1 * _2 + 1, 0), &[square, square]),
        ("add-row", _1 + _2, &[square, [1, 2048]]),
        ("add-short-row", _1 + _2, &[[1 << 20, 4], [1, 4]]),
        ("outer-product", _1 * _2, &[[2048, 1], [1, 2048]]),
        ("activations", tanh(_1) + sigmoid(_1) * exp(-_1), &[square]),
        ("to-half", cast(_1, DType::F16), &[square]),
    ];
    for (name, expr, shapes) in cases {
        for target in [Target::host(), Target::mk2()] {
            measure(criterion, name, target, &expr, shapes).unwrap();
        }
    }
}
