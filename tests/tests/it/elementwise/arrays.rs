//! Expressions as single calls on host arrays.

use ndarray::{Array, Array2, Array3, Zip, array, s};
use poplar_sim::{DType, Runner};
use popops::ArrayOps;
use popops::expr::{_1, _2, _3, cast};
use tests::device::Device;

use super::assert_refused;

#[test]
fn views_of_any_types_and_strides_are_read_where_they_lie() {
    let pixels = Array::from_shape_fn((9, 40, 50), |(i, j, k)| (i * 31 + j * 7 + k) as u8);
    let pixels = pixels.slice(s![..;2, ..;-1, 3..33]);
    let gains = Array::from_shape_fn((30, 40), |(i, j)| i as f32 - 0.25 * j as f32);
    let gains = gains.t();
    let mask = Array::from_shape_fn((5, 1, 1), |(i, _, _)| i != 2);

    let want = Zip::from(pixels)
        .and_broadcast(gains)
        .and_broadcast(&mask)
        .map_collect(|&pixel, &gain, &kept| f32::from(pixel) * gain + f32::from(u8::from(kept)));

    let inputs = [pixels.into(), gains.into(), mask.view().into()];
    let expr = cast(_1, DType::F32) * _2 + cast(_3, DType::F32);
    for Device { target, options } in [Device::new("host", 3, 1), Device::new("mk2", 37, 1)] {
        let is_host = target.is_host();
        let mut runner = Runner::on(target, options);

        let from_rust: Array3<f32> = runner.map(&expr, &inputs).unwrap().into_ndarray().unwrap();
        assert_eq!(from_rust, want);

        let from_text = runner.eval("_1 * _2 + _3", &inputs).unwrap();
        assert_eq!(from_text.into_ndarray::<f32, _>().unwrap(), want);

        if is_host {
            assert_eq!(runner.stats().copied_bytes, 0);
        }
    }
}

#[test]
fn a_result_is_column_major_only_if_its_inputs_are_and_the_caller_allows_it() {
    let stored = Array::from_shape_fn((7, 5, 30), |(i, j, k)| (i * 900 + j * 40 + k) as i32);
    let x = stored.t();
    let bias = Array::from_shape_fn((5, 1), |(j, _)| j as i32);
    let want = (&x - &bias).into_dyn();

    for Device { target, options } in [Device::new("host", 3, 1), Device::new("mk2", 37, 1)] {
        let mut runner = Runner::on(target, options);
        for (x, is_column_major) in [(x, true), (x.as_standard_layout().view(), false)] {
            let inputs = [x.into(), bias.view().into()];
            let out = runner.eval_in_input_order("_1 - _2", &inputs).unwrap();
            assert_eq!(out.is_column_major, is_column_major);
            assert_eq!(out.view().typed::<i32>().unwrap(), want);

            let row_major = runner.eval("_1 - _2", &inputs).unwrap();
            assert_eq!(row_major.view().typed::<i32>().unwrap(), want);
        }
    }
}

#[test]
fn an_outer_product_of_column_major_inputs_has_its_longer_end_innermost() {
    let stored = Array::from_shape_fn((1, 5, 30), |(_, j, k)| (j * 40 + k) as i32);
    let unused = Array::<i32, _>::zeros((2, 2, 2, 9));

    let mut runner = Runner::new();
    for (gains, is_column_major) in [(2, true), (40, false)] {
        let gains = Array::from_iter(-1..gains - 1);
        let inputs = [stored.t().into(), gains.view().into(), unused.view().into()];
        let out = runner.eval_in_input_order("_1 * _2", &inputs).unwrap();
        assert_eq!(out.is_column_major, is_column_major);
        let want = (&stored.t() * &gains).into_dyn();
        assert_eq!(out.view().typed::<i32>().unwrap(), want);
    }
}

#[test]
fn an_integer_clamp_takes_any_bounds() {
    let values = Array::from_iter(-300i16..300);
    let mut runner = Runner::new();
    for (low, high) in [(-5, 6), (6, -5), (i16::MIN, i16::MAX)] {
        let bounds = [array![low], array![high]];
        let inputs = [&values, &bounds[0], &bounds[1]].map(|array| array.view().into());
        let out = runner.eval("clamp(_1, _2, _3)", &inputs).unwrap();
        let want = values.mapv(|x| x.max(low).min(high)).into_dyn();
        assert_eq!(out.view().typed::<i16>().unwrap(), want);
    }
}

#[test]
fn a_float_clamp_has_the_same_bits_whether_its_bounds_are_scalars_or_arrays() {
    let special = [
        f32::NAN,
        f32::NEG_INFINITY,
        -1.5,
        -0.0,
        0.0,
        6.0,
        f32::INFINITY,
    ];
    let values = Array::from_iter(special.into_iter().cycle().take(300));
    let mut runner = Runner::new();
    for (low, high) in special
        .into_iter()
        .flat_map(|low| special.map(|high| (low, high)))
    {
        let [with_scalars, with_arrays] = [1, values.len()].map(|len| {
            let bounds = [low, high].map(|bound| Array::from_elem(len, bound));
            let inputs = [&values, &bounds[0], &bounds[1]].map(|array| array.view().into());
            runner.eval("clamp(_1, _2, _3)", &inputs).unwrap()
        });
        assert_eq!(with_scalars.bytes(), with_arrays.bytes(), "{low} {high}");
    }
}

#[test]
fn a_graph_is_reused_only_for_the_same_expression_and_types() {
    let ones = array![1.0f32];
    let inputs = [ones.view().into()];
    let mut runner = Runner::new();
    let mut over = |divisor: f64| {
        let out = runner.map(&(_1 / divisor), &inputs).unwrap();
        out.as_slice::<f32>().unwrap()[0]
    };

    assert_eq!(over(0.0), f32::INFINITY);
    assert_eq!(over(-0.0), f32::NEG_INFINITY);
    assert!(over(f64::NAN).is_nan());
    assert!(over(f64::NAN).is_nan());
    assert_eq!(runner.stats().compilations, 3);

    let bytes = array![1u8];
    let of_floats = runner.eval("_1 / 2", &inputs).unwrap();
    let of_bytes = runner.eval("_1 / 2", &[bytes.view().into()]).unwrap();
    assert_eq!(of_floats.as_slice::<f32>().unwrap(), [0.5]);
    assert_eq!(of_bytes.as_slice::<f64>().unwrap(), [0.5]);
}

#[test]
fn a_bad_call_says_why_and_leaves_the_runner_usable() {
    let matrix = Array2::<i16>::ones((2, 3));
    let vector = array![0u8, 1];
    let inputs = [matrix.view().into(), vector.view().into()];
    let mut runner = Runner::new();

    assert_refused(runner.eval("_1 + _2", &inputs), "do not broadcast");
    assert_refused(runner.eval("_2 + 300", &inputs), "^^^ at character 6");
    assert_refused(runner.eval("1 // _2", &inputs), "zero");
    assert_refused(runner.map(&(_1 + _2), &inputs), "int16 and uint8");

    let out = runner.eval("_2 - 1", &inputs).unwrap();
    assert_eq!(out.as_slice::<u8>().unwrap(), [255, 0]);
}
