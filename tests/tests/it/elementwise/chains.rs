//! The fast ways through a kernel: chains that read broadcasts and halves where they lie, and
//! outputs that go round the caches.

use ndarray::{Array1, ArrayD, Zip};
use poplar_sim::{AnyArray, DType, Runner, f16};
use popops::ArrayOps;
use proptest::prelude::*;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tests::device::{Device, devices, seeded};
use tests::elementwise::Number;

type Formula = fn(f64, f64, f64) -> f64;

/// Expressions, and what they give. On small whole numbers each is exact until it is stored.
const FORMULAS: [(&str, Formula); 5] = [
    ("_1 * _2 + _3", |a, b, c| a * b + c),
    ("_3 - max(_2, _1) * 3", |a, b, c| c - a.max(b) * 3.0),
    ("(_1 - _2) ** 2 + _3 * _2", |a, b, c| {
        (a - b).powi(2) + c * b
    }),
    (
        "where(_1 < _2, _1 + _3, _2)",
        |a, b, c| if a < b { a + c } else { b },
    ),
    ("floor(_1 * _2) - abs(_3)", |a, b, c| a * b - c.abs()),
];

fn stored_as(dtype: DType, values: &ArrayD<f64>) -> AnyArray {
    let element = |&x: &f64| {
        let x = if dtype.is_float() {
            Number::Float(x + 0.0)
        } else {
            Number::Int(x as i128)
        };
        x.cast(dtype).to_bytes(dtype)
    };
    let mut array = AnyArray::zeros(dtype, values.shape()).unwrap();
    array
        .bytes_mut()
        .copy_from_slice(&Vec::from_iter(values.iter().flat_map(element)));
    array
}

fn numbers(array: &AnyArray) -> impl Iterator<Item = Number> {
    let elements = array.bytes().chunks(array.dtype().size());
    elements.map(|bytes| Number::from_bytes(bytes, array.dtype()))
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn rows_of_any_length_broadcast(
        device in devices(),
        dtype in prop::sample::select(vec![DType::F16, DType::F32, DType::F64, DType::I16]),
        (text, formula) in prop::sample::select(&FORMULAS[..]),
        outer in [1..4usize, 1..7usize],
        row_len in prop_oneof![1..40usize, 30..140usize, 120..300usize, 300..2500usize],
        keeps_axis in any::<[[bool; 3]; 3]>(),
        seed in any::<u64>(),
    ) {
        let mut rng = SmallRng::seed_from_u64(seed);
        let shape = [outer[0], outer[1], row_len];
        let [a, b, c] = keeps_axis.map(|keeps| {
            let own = [0, 1, 2].map(|axis| if keeps[axis] { shape[axis] } else { 1 });
            ArrayD::from_shape_simple_fn(&own[..], || f64::from(rng.random_range(-90..90)))
        });
        let want = Zip::from(&(&a + &b + &c))
            .and_broadcast(&a)
            .and_broadcast(&b)
            .and_broadcast(&c)
            .map_collect(|_, &a, &b, &c| formula(a, b, c));

        // Only on a few tiles are a vertex's rows long.
        let tiles = 1 + device.target.tiles_per_ipu % 5;
        let mut runner = Runner::on(device.target.with_tiles(tiles)?, device.options);
        let inputs = [&a, &b, &c].map(|values| stored_as(dtype, values));
        let out = runner.eval(text, &inputs.each_ref().map(AnyArray::view))?;
        prop_assert!(numbers(&out).eq(numbers(&stored_as(dtype, &want))));
    }
}

#[test]
fn an_output_that_outgrows_the_caches_is_whole_however_its_vertices_are_aligned() {
    const LEN: usize = 4_300_017;
    let a = Array1::from_shape_fn(LEN, |i| (i % 1013) as f32);
    let b = Array1::from_shape_fn(LEN, |i| (i % 7) as f32);
    let inputs = [a.view().into(), b.view().into()];
    let want = &a + &b;

    for Device { target, options } in [Device::new("host", 3, 1), Device::new("mk2", 1471, 1)] {
        let mut runner = Runner::on(target, options);

        let singles = runner.eval("_1 + _2", &inputs).unwrap();
        assert!(singles.as_slice::<f32>().unwrap().iter().eq(&want));

        let halves = runner.eval("cast(_1 + _2, float16)", &inputs).unwrap();
        let halves = halves.as_slice::<f16>().unwrap().iter();
        assert!(halves.map(|half| half.to_f32()).eq(want.iter().copied()));
    }
}

#[test]
fn pairs_that_prefetch_their_long_fields_give_every_element() {
    const LEN: usize = 1_100_003;
    let a = Array1::from_shape_fn(LEN, |i| (i % 1013) as i32);
    let b = Array1::from_shape_fn(LEN, |i| (i % 7) as i32);
    let want = 7 - &a * 3 + &b;

    let Device { target, options } = Device::new("host", 1, 1);
    let inputs = [a.view().into(), b.view().into()];
    let out = Runner::on(target, options).eval("7 - _1 * 3 + _2", &inputs);
    assert!(out.unwrap().as_slice::<i32>().unwrap().iter().eq(&want));
}
