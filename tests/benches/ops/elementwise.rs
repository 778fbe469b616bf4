//! Element-wise expressions, from host arrays to a host array.

use criterion::{BenchmarkId, Criterion, Throughput};
use ndarray::Array2;
use poplar_sim::{AnyArray, AnyView, DType, Options, Runner, Target};
use popops::ArrayOps;
use popops::expr::{_1, cast};

const SQUARE: [usize; 2] = [2048, 2048];

/// The name, the text, the inputs' type and their shapes.
#[rustfmt::skip]
const CASES: [(&str, &str, DType, &[[usize; 2]]); 9] = [
    ("fused",         "max(_1 * _2 + 1, 0)",               DType::F32, &[SQUARE, SQUARE]),
    ("fused-float64", "max(_1 * _2 + 1, 0)",               DType::F64, &[SQUARE, SQUARE]),
    ("fused-bytes",   "max(_1 * _2 + 1, 0)",               DType::U8,  &[SQUARE, SQUARE]),
    ("add-row",       "_1 + _2",                           DType::F32, &[SQUARE, [1, 2048]]),
    ("add-short-row", "_1 + _2",                           DType::F32, &[[1 << 20, 4], [1, 4]]),
    ("outer-product", "_1 * _2",                           DType::F32, &[[2048, 1], [1, 2048]]),
    ("activations",   "tanh(_1) + sigmoid(_1) * exp(-_1)", DType::F32, &[SQUARE]),
    ("to-half",       "cast(_1, float16)",                 DType::F32, &[SQUARE]),
    ("scale-image",   "_1 / 255",                          DType::U8,  &[SQUARE]),
];

fn input(shape: [usize; 2], dtype: DType) -> AnyArray {
    let value = |(row, column)| ((row + column) % 97) as f32 / 16.0 - 3.0;
    let floats = Array2::from_shape_fn(shape, value);
    let converted = Runner::new().map(&cast(_1, dtype), &[floats.view().into()]);
    converted.unwrap()
}

pub(crate) fn benches(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("elementwise");
    for (name, text, dtype, shapes) in CASES {
        let arrays: Vec<_> = shapes.iter().map(|&shape| input(shape, dtype)).collect();
        let inputs: Vec<_> = arrays.iter().map(AnyView::from).collect();

        for target in [Target::host(), Target::mk2()] {
            let id = BenchmarkId::new(name, &target.name);
            let mut runner = Runner::on(target, Options::default());

            // The first call compiles the graph.
            let out = runner.eval(text, &inputs).unwrap();
            group.throughput(Throughput::Elements(out.view().len() as u64));
            group.bench_function(id, |bencher| {
                bencher.iter(|| {
                    let out = runner.eval(text, &inputs).unwrap();
                    runner.recycle(out);
                });
            });
        }
    }
}
