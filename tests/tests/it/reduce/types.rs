//! Every type through the call on arrays. The expected values are NumPy 2's.

use ndarray::{Array1, Array2, Array3, Axis, Ix0, arr1, array, s};
use poplar_sim::prelude::*;
use poplar_sim::{AnyView, HostElement, Result, Runner};
use popops::ReduceOp::{Add, LogAdd, Max, Min, Mul, SquareAdd};
use popops::{ArrayOps, ArrayReduceParams, ReduceOp, ReduceParams};
use tests::device::Device;

use super::Trial;

/// Checks that the result has this type and this value, on `host` and on an IPU.
#[track_caller]
fn check_with<'a, T>(array: impl Into<AnyView<'a>>, params: &ArrayReduceParams, expected: T)
where
    T: HostElement + PartialEq + std::fmt::Debug,
{
    let view: AnyView = array.into();
    for device in [Device::new("host", 2, 1), Device::new("mk2", 7, 1).strict()] {
        let mut runner = Runner::on(device.target, device.options);
        let result = runner.reduce(view.clone(), params).unwrap();
        assert_eq!(
            result.into_ndarray::<T, Ix0>().unwrap().into_scalar(),
            expected
        );
    }
}

#[track_caller]
fn check<I: HostElement, T>(op: ReduceOp, elements: &[I], expected: T)
where
    T: HostElement + PartialEq + std::fmt::Debug,
{
    check_with(&arr1(elements), &ArrayReduceParams::all(op), expected);
}

#[test]
fn integers_are_widened_before_any_arithmetic() {
    check(Add, &[i32::MAX, 1, 5], 2_147_483_653i64);
    check(Add, &[-128i8; 1000], -128_000i64);
    check(SquareAdd, &[255u8; 160_000], 10_404_000_000u64);
    check(SquareAdd, &[i32::MIN, 3], (1i64 << 62) + 9);
    check(Mul, &[-300i16, 300, 300, 300], -8_100_000_000i64);
    check(Mul, &[u32::MAX; 2], 18_446_744_065_119_617_025u64);
    check(Add, &[u64::MAX, 3], 2u64);
}

#[test]
fn extremes_keep_their_type_and_its_limits() {
    check(Max, &[-7i8, -128, -9], -7i8);
    check(Min, &[40_000u16, 65_535], 40_000u16);
    check::<i8, _>(Max, &[], i8::MIN);
    check::<i16, _>(Min, &[], i16::MAX);
    check::<u8, _>(Min, &[], u8::MAX);
    check::<f64, _>(Max, &[], f64::NEG_INFINITY);
}

#[test]
fn booleans_count() {
    let flags = [true, false, true].repeat(200);
    check(Add, &flags, 400i64);
    check(SquareAdd, &flags, 400i64);
    check(Mul, &flags, 0i64);
    check(Mul, &[true; 3], 1i64);
    check(Min, &flags, false);
    check(Max, &flags, true);
}

#[test]
fn float64_keeps_its_range_and_its_precision() {
    check(Add, &[1e7 + 0.25; 4001], 40_010_001_000.25);
    check(Max, &[1e300, 1.000_000_000_1e300], 1.000_000_000_1e300);
    check(
        LogAdd,
        &[1e4, f64::NEG_INFINITY, 1e4],
        10_000.693_147_180_56,
    );
}

/// Adding these in sequence would be wrong in the eleventh digit.
#[test]
fn a_long_float64_sum_is_pairwise() -> Result<()> {
    let tenths = Array2::from_elem([1_000_000, 2], 0.1);
    for axes in [&[0][..], &[0, 1]] {
        let params = ArrayReduceParams::new(Add, axes.iter().copied());
        let exact = 100_000.0 * axes.len() as f64;
        for sum in Runner::new().reduce(&tenths, &params)?.as_slice::<f64>()? {
            assert!((sum / exact - 1.0).abs() < 1e-15, "{sum}");
        }
    }
    Ok(())
}

#[test]
fn a_scale_keeps_what_the_result_needs_of_it() {
    let scaled = |scale| ArrayReduceParams {
        scale: Some(scale),
        ..ArrayReduceParams::all(Add)
    };
    check_with(&array![1.0, 2.0], &scaled(0.1), 3.0 * 0.1);
    check_with(&array![4.0f32, 5.0], &scaled(0.1), 9.0 * 0.1f32);
    check_with(
        &array![2f32.powi(100)],
        &scaled(0.5f64.powi(200)),
        0.5f32.powi(100),
    );
}

/// In `float32` this sum is a tie between two `float16`, which would go to the even one below.
#[test]
fn float64_is_rounded_to_float16_once() {
    let params = ArrayReduceParams {
        output_type: Some(DType::F16),
        ..ArrayReduceParams::all(Add)
    };
    check_with(&array![2049.0, 1e-9], &params, f16::from_f32(2050.0));
}

#[test]
fn a_sliced_and_transposed_array_is_reduced_by_its_own_axes() -> Result<()> {
    let image = Array2::from_shape_fn([6, 4], |(row, column)| (40 * row + column) as u8);
    let view = image.slice(s![..;-2, 1..]).reversed_axes();
    let sums = Runner::new().reduce(view, &ArrayReduceParams::new(Add, [-1]))?;
    let sums: Array1<u64> = sums.into_ndarray()?;
    assert_eq!(sums, array![363, 366, 369]);
    Ok(())
}

#[test]
fn a_result_is_column_major_only_on_request() -> Result<()> {
    let stored = Array3::from_shape_fn([2, 3, 4], |(i, j, k)| (100 * i + 10 * j + k) as i64);
    let expected = stored.t().sum_axis(Axis(1)).into_dyn();
    let params = ArrayReduceParams::new(Add, [1]);

    for device in [Device::new("host", 2, 1), Device::new("mk2", 7, 1).strict()] {
        let mut runner = Runner::on(device.target, device.options);
        let ordered = runner.reduce_in_input_order(stored.t(), &params)?;
        assert!(ordered.is_column_major);
        assert_eq!(ordered.view().typed::<i64>()?, expected);

        let plain = runner.reduce(stored.t(), &params)?;
        assert!(plain.as_slice::<i64>()?.iter().eq(&expected));
        assert!(
            !runner
                .reduce_in_input_order(&stored, &params)?
                .is_column_major
        );
    }
    Ok(())
}

#[test]
fn in_a_graph_only_narrow_sums_widen_by_default() -> Result<()> {
    for (op, input, output) in [
        (Add, DType::I32, DType::I32),
        (Add, DType::F16, DType::F16),
        (Add, DType::Bool, DType::I64),
        (Mul, DType::U16, DType::U64),
        (Max, DType::I8, DType::I8),
    ] {
        let mut trial = Trial::new(Target::mk2());
        let x = trial.graph.variable_of("x", input, [3])?;
        trial.graph.map_linearly(&x)?;
        assert_eq!(trial.reduce(&x, &ReduceParams::all(op))?.dtype(), output);
    }
    Ok(())
}

/// A 64-bit copy of these bytes would be larger than the tile.
#[test]
fn widening_makes_no_copy_of_the_input() -> Result<()> {
    let mut trial = Trial::new(Device::new("mk2", 1, 1));
    let input = trial.input(&[500_000], &[3u8])?;
    let output = trial.reduce(&input, &ReduceParams::all(SquareAdd))?;
    assert_eq!(trial.run::<u64>(&output)?.0, [4_500_000]);
    Ok(())
}
