//! Each way that the kernel walks its input, on either side of the sizes at which it changes.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayD, s};
use poplar_sim::prelude::*;
use poplar_sim::{AnyArray, AnyView, Result, Runner, Scalar, with_dtype};
use popops::ReduceOp::{And, LogAdd, Max, Min, Or};
use popops::{ArrayOps, ArrayReduceParams, ReduceOp};
use rand::prelude::*;
use tests::device::simd_levels;
use tests::reduce as reference;

fn runners() -> Vec<Runner> {
    let runner = |simd| {
        let options = Options {
            simd,
            ..Options::default()
        };
        Runner::on(Target::host(), options)
    };
    simd_levels().into_iter().map(runner).collect()
}

fn sample(
    op: ReduceOp,
    dtype: DType,
    shape: &[usize],
    rng: &mut SmallRng,
) -> (AnyArray, ArrayD<Scalar>) {
    with_dtype!(dtype, T => {
        let array = ArrayD::<T>::from_shape_simple_fn(shape, || reference::sample(op, rng));
        let mut any = AnyArray::zeros(dtype, shape).unwrap();
        any.bytes_mut().copy_from_slice(bytemuck::cast_slice(array.as_slice().unwrap()));
        (any, reference::scalars(&array))
    })
}

/// Every operation on every type must match the reference, with the same bits at each SIMD level.
/// Only `kept` of the last axis is reduced, which leaves gaps if it is not all of it.
fn check_part(shape: &[usize], kept: Range<usize>, axes: &[usize]) {
    let rng = &mut SmallRng::seed_from_u64(2);
    let last = shape.len() - 1;
    let mut runners = runners();

    for dtype in DType::ALL {
        for op in ReduceOp::ALL.into_iter().filter(|op| op.accepts(dtype)) {
            let (array, mut values) = sample(op, dtype, shape, rng);
            let view = array.view().slice_axis(last, kept.clone());
            values.slice_axis_inplace(ndarray::Axis(last), kept.clone().into());

            let params = ArrayReduceParams::new(op, axes.iter().map(|&axis| axis as isize));
            let output = op.numpy_type(dtype);
            let what = format!("{op} of {dtype} {shape:?} over {axes:?}");
            let reduce = |runner: &mut Runner| runner.reduce(view.clone(), &params).unwrap();
            let results: Vec<_> = runners.iter_mut().map(reduce).collect();
            let bytes = results[0].bytes();
            assert!(results.iter().all(|other| other.bytes() == bytes), "{what}");

            let expected = reference::reduce(&values, op, axes, output);
            let terms = values.len() / expected.len();
            assert_eq!(bytes.len(), expected.len() * output.size());
            for (found, exact) in bytes.chunks(output.size()).zip(expected) {
                let found = Scalar::from_bytes(output, found);
                let matches = reference::matches(found, exact, output, terms);
                assert!(matches, "{what}: {found:?}, not {exact:?}");
            }
        }
    }
}

fn check(shape: &[usize], axes: &[usize]) {
    check_part(shape, 0..shape[shape.len() - 1], axes);
}

#[test]
fn short_runs() {
    for len in [1, 2, 3, 4, 5, 8, 9, 16, 17, 31, 32, 33, 128, 129] {
        check(&[67, len], &[1]);
    }
    check(&[2100, 3], &[1]);
    check(&[7, 3], &[1]);
}

#[test]
fn long_runs() {
    for shape in [
        [1, 513],
        [2, 1025],
        [3, 1100],
        [5, 1024],
        [3, 4100],
        [1, 9001],
    ] {
        check(&shape, &[1]);
    }
    check(&[3, 5, 600], &[0, 2]);
}

#[test]
fn rows() {
    for shape in [
        [2, 4200],
        [3, 400],
        [7, 513],
        [70, 33],
        [41, 130],
        [1001, 3],
    ] {
        check(&shape, &[0]);
    }
    check(&[9, 5, 40], &[0, 2]);
    check(&[2, 300, 3], &[0, 2]);
}

#[test]
fn small_entries() {
    for shape in [
        [131, 3, 4],
        [9, 17, 2],
        [9, 5, 33],
        [3, 256, 2],
        [3, 257, 2],
        [20, 2, 300],
    ] {
        check(&shape, &[1]);
    }
    check(&[5, 30, 3, 4], &[0, 2]);
    check(&[20, 3, 4, 5], &[1, 3]);
}

#[test]
fn rows_with_gaps() {
    for kept in [1..4, 0..16, 2..19, 0..39] {
        check_part(&[75, 40], kept.clone(), &[0]);
        check_part(&[75, 40], kept.clone(), &[0, 1]);
        check_part(&[5, 3, 40], kept, &[1]);
    }
}

fn bytes_of<'a>(runner: &mut Runner, array: impl Into<AnyView<'a>>, op: ReduceOp) -> Vec<u8> {
    let result = runner.reduce(array.into(), &ArrayReduceParams::all(op));
    result.unwrap().bytes().to_vec()
}

/// A long random run is settled by its first elements, which would hide any that are skipped.
#[test]
fn one_element_decides_wherever_it_lies() {
    let mut runner = Runner::new();
    for len in [37, 20_011] {
        for at in (0..len).step_by(1 + len / 50).chain(len - 9..len) {
            let is_it = Array1::from_shape_fn(len, |i| i == at);
            assert_eq!(bytes_of(&mut runner, &is_it, Or), [1]);
            assert_eq!(bytes_of(&mut runner, &!&is_it, And), [0]);

            let one = is_it.mapv(i8::from);
            assert_eq!(bytes_of(&mut runner, &one, Max), [1]);
            let nan = is_it.mapv(|is_it| if is_it { -f32::NAN } else { 1.0 });
            for op in [Min, Max, LogAdd] {
                assert_eq!(bytes_of(&mut runner, &nan, op), f32::NAN.to_ne_bytes());
            }
        }
    }
}

#[test]
fn a_run_that_is_settled_early_does_not_stop_its_neighbours() -> Result<()> {
    let mut flags = Array2::from_elem([8, 5000], false);
    flags.slice_mut(s![..5, 0]).fill(true);
    flags.slice_mut(s![5..7, 4000]).fill(true);
    let any = Runner::new().reduce(&flags, &ArrayReduceParams::new(Or, [1]))?;
    assert_eq!(any.bytes(), [1, 1, 1, 1, 1, 1, 1, 0]);
    Ok(())
}

#[test]
fn the_sign_of_an_extreme_zero_does_not_depend_on_the_vector_width() {
    let rng = &mut SmallRng::seed_from_u64(3);
    let zeros = Array2::from_shape_simple_fn([50, 70], || if rng.random() { 0.0f32 } else { -0.0 });
    for (op, axis) in [(Min, 0), (Min, 1), (Max, 0), (Max, 1)] {
        let params = ArrayReduceParams::new(op, [axis]);
        let reduce = |mut runner: Runner| runner.reduce(&zeros, &params).unwrap();
        let results: Vec<_> = runners().into_iter().map(reduce).collect();
        assert!(
            results
                .iter()
                .all(|other| other.bytes() == results[0].bytes())
        );
    }
}

#[test]
fn log_add_keeps_tiny_terms_and_infinities() -> Result<()> {
    const INF: f32 = f32::INFINITY;
    let cases = [
        ([0.0, -40.0, -INF], (-40.0f32).exp()),
        ([-INF, -INF, -INF], -INF),
        ([INF, INF, 1.0], INF),
        ([INF, -INF, 1.0], INF),
        ([3e38, -3e38, 3e38], 3e38),
        ([5.0, 5.0, 5.0], 5.0 + 3f32.ln()),
    ];
    // Few runs, many tiny runs, and rows.
    for (repeats, axis) in [(1, 1), (40, 1), (100, 0)] {
        let case = |i: usize| cases[i % cases.len()];
        let runs = Array2::from_shape_fn([repeats * cases.len(), 3], |(i, j)| case(i).0[j]);
        let array = if axis == 1 { runs.view() } else { runs.t() };
        let params = ArrayReduceParams::new(LogAdd, [axis]);
        let results = Runner::new().reduce(&array.as_standard_layout(), &params)?;

        for (i, &found) in results.as_slice::<f32>()?.iter().enumerate() {
            let exact = case(i).1;
            let is_close = found == exact || (found / exact - 1.0).abs() < 1e-6;
            assert!(is_close, "{found}, not {exact}");
        }
    }
    Ok(())
}
