//! Scale, update, types, floating-point behaviour and refusals.

use std::fmt::Debug;

use poplar_sim::prelude::*;
use poplar_sim::{FloatBehaviour, HalfOverflow, Result};
use popops::ReduceOp::{Add, And, LogAdd, Max, Mul, SquareAdd};
use popops::{Accumulation, ArithmeticError, ReduceParams, reduce_into};
use tests::device::Device;

use super::{Trial, reduce};

fn devices() -> [Device; 3] {
    [
        Device::new("host", 3, 1),
        Device::new("mk2", 1, 1).strict(),
        Device::new("mk2", 1472, 1).strict(),
    ]
}

#[test]
fn the_scale_is_read_in_each_run_and_an_update_accumulates() -> Result<()> {
    for device in devices() {
        let mut trial = Trial::new(device);
        let input = trial.input(&[1000, 2], &[1.0f32, 3.0])?;
        let total = trial.input(&[1, 2], &[5.0f32])?;
        let Trial {
            mut graph,
            mut prog,
            options,
        } = trial;

        let scale = graph.variable_on::<f32>("scale", [], 0)?;
        let params = ReduceParams {
            scale: Some(scale.clone()),
            update: true,
            ..ReduceParams::new(SquareAdd, [0])
        };
        reduce_into(&mut graph, &mut prog, &input, &params, &total)?;
        let scale = graph.host_write("scale", &scale)?;
        let total = graph.host_read("total", &total)?;

        let mut engine = graph.compile_with([prog], &options)?;
        for (factor, expected) in [(0.5, [505.0, 4505.0]), (-1.0, [-495.0, -4495.0])] {
            engine.run_with(Io::new().input(&scale, &[factor]))?;
            assert_eq!(engine.read(&total)?, expected);
        }
    }
    Ok(())
}

#[test]
fn log_add_adds_its_scale_and_does_not_overflow() -> Result<()> {
    let mut trial = Trial::new(Target::mk2());
    let input = trial.input(&[512], &[1000.0f32, f32::NEG_INFINITY])?;
    let scale = Some(trial.graph.scalar_constant("scale", -256f32.ln(), 0)?);
    let output = trial.reduce(
        &input,
        &ReduceParams {
            scale,
            ..ReduceParams::all(LogAdd)
        },
    )?;
    assert!((trial.run::<f32>(&output)?.0[0] - 1000.0).abs() < 1e-3);
    Ok(())
}

#[test]
fn a_float_output_may_be_wider_or_narrower_than_the_input() -> Result<()> {
    for device in devices() {
        let to = |dtype| ReduceParams {
            output_type: Some(dtype),
            ..ReduceParams::all(Add)
        };
        let mut trial = Trial::new(device.clone());
        let input = trial.input(&[1001], &[f16::from_f32(301.0)])?;
        let output = trial.reduce(&input, &to(DType::F32))?;
        assert_eq!(trial.run::<f32>(&output)?.0, [301_301.0]);

        let mut trial = Trial::new(device);
        let input = trial.input(&[1001], &[3.0f32, 1e5, -1e5])?.slice(0..999)?;
        let output = trial.reduce(&input, &to(DType::F16))?;
        assert_eq!(trial.run::<f16>(&output)?.0, [f16::from_f32(999.0)]);
    }
    Ok(())
}

#[test]
fn accumulation_types_set_the_range_and_the_bytes_exchanged() {
    // The halves of each column cancel, but neither half's sum is a float16.
    let values = [[f16::from_f32(1000.0); 800], [f16::from_f32(-1000.0); 800]].concat();
    let sum = |tiles, in_vertex, inter_tile| {
        let params = ReduceParams {
            accumulation: Accumulation {
                in_vertex,
                inter_tile,
            },
            ..ReduceParams::new(Add, [0])
        };
        let (sums, profile) = reduce(Device::new("mk2", tiles, 1), &[200, 8], &values, &params);
        (sums[0].is_finite(), profile.exchange_bytes)
    };

    assert_eq!(sum(2, DType::F32, DType::F32), (true, 32));
    assert_eq!(sum(2, DType::F32, DType::F16), (false, 16));
    assert_eq!(sum(2, DType::F16, DType::F32), (false, 32));
    assert_eq!(sum(1, DType::F32, DType::F16), (true, 0));
}

/// Beyond 2,048, `float16` has no odd numbers, so only a balanced tree of additions gets here.
#[test]
fn running_results_in_float16_are_joined_pairwise() {
    for (shape, axis) in [([3, 4096], 1), ([4096, 3], 0), ([64, 8], 0)] {
        let params = ReduceParams {
            accumulation: Accumulation {
                in_vertex: DType::F16,
                inter_tile: DType::F16,
            },
            ..ReduceParams::new(SquareAdd, [axis as isize])
        };
        let (sums, _) = reduce(Device::new("mk2", 1, 1), &shape, &[-f16::ONE], &params);
        assert_eq!(
            sums,
            vec![f16::from_f32(shape[axis] as f32); shape[1 - axis]]
        );
    }
}

#[test]
fn results_follow_the_floating_point_behaviour() {
    fn product<T: Element>(behaviour: FloatBehaviour, values: &[T]) -> Result<T> {
        let mut trial = Trial::new(Target::mk2());
        let input = trial.input(&[values.len()], values)?;
        trial.prog.add(Program::set_float_behaviour(behaviour));
        let output = trial.reduce(&input, &ReduceParams::all(Mul))?;
        Ok(trial.run(&output)?.0[0])
    }

    let plain = FloatBehaviour::default();
    let large = [f16::from_f32(300.0); 2];
    assert_eq!(product(plain, &large).unwrap(), f16::INFINITY);

    let saturate = FloatBehaviour {
        half_overflow: HalfOverflow::Saturate,
        ..plain
    };
    assert_eq!(product(saturate, &large).unwrap(), f16::MAX);

    let traps = FloatBehaviour {
        trap_overflow: true,
        trap_invalid: true,
        ..plain
    };
    let fault = |values: &[f32]| {
        product(traps, values)
            .err()
            .and_then(|error| error.fault().copied())
    };
    assert_eq!(fault(&[1e30, 1e30]), Some(ArithmeticError::Overflow("mul")));
    assert_eq!(
        fault(&[f32::INFINITY, 0.0]),
        Some(ArithmeticError::Invalid("mul"))
    );
    assert_eq!(fault(&[f32::INFINITY, 2.0]), None);

    let overflow = product(traps, &[1e200f64; 2]).unwrap_err();
    assert_eq!(overflow.fault(), Some(&ArithmeticError::Overflow("mul")));
    assert_eq!(
        product(traps, &[f64::INFINITY, 2.0]).unwrap(),
        f64::INFINITY
    );
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T>, cause: &str) {
    let refusal = result.unwrap_err().to_string();
    assert!(refusal.contains(cause), "`{refusal}` lacks `{cause}`");
}

#[test]
fn bad_axes_and_types_are_refused() -> Result<()> {
    for device in devices() {
        let mut trial = Trial::new(device);
        let floats = trial.input(&[2, 3], &[1.0f32])?;
        let integers = trial.input(&[3], &[1])?;
        let unmapped = trial.graph.variable_of("stray", DType::F32, [1])?;
        let mut refuses = |input: &Tensor, params, cause| {
            assert_refused(trial.reduce(input, &params), cause);
        };

        refuses(&floats, ReduceParams::new(Add, [2]), "no axis 2");
        refuses(&floats, ReduceParams::new(Add, [1, -1]), "1 is repeated");
        refuses(&floats, ReduceParams::all(And), "takes bool, not float32");
        refuses(&integers, ReduceParams::all(LogAdd), "floats, not int32");
        refuses(
            &unmapped,
            ReduceParams::all(Max),
            "`stray`[0] is on no tile",
        );

        for lossy in [DType::I16, DType::U64, DType::F64, DType::Bool] {
            let mut params = ReduceParams::all(Add);
            params.output_type = Some(lossy);
            refuses(&integers, params, "int32 cannot be reduced to");
        }
    }
    Ok(())
}

#[test]
fn a_bad_scale_is_refused() -> Result<()> {
    let mut trial = Trial::new(Target::mk2());
    let floats = trial.input(&[2, 3], &[1.0f32])?;
    let integers = trial.input(&[3], &[1])?;
    let mut params = ReduceParams::all(Add);

    params.scale = Some(floats.clone());
    assert_refused(trial.reduce(&floats, &params), "one element");

    params.scale = Some(trial.graph.scalar_constant("scale", 2.0, 0)?);
    assert_refused(trial.reduce(&integers, &params), "scale is for floats");

    params.scale_f64 = Some(trial.graph.scalar_constant("wide", 2.0, 0)?);
    assert_refused(trial.reduce(&floats, &params), "give one");
    Ok(())
}

#[test]
fn a_bad_output_is_refused() -> Result<()> {
    let mut trial = Trial::new(Target::mk2());
    let floats = trial.input(&[2, 3], &[1.0f32])?;
    let integers = trial.input(&[3], &[1])?;
    let short = trial.input(&[1], &[1.0f32])?;
    let constant = trial.graph.constant("constant", [3], &[0.0f32; 3])?;

    let mut params = ReduceParams::new(Add, [0]);
    for (output, cause) in [
        (integers.untyped(), "cannot be reduced to int32"),
        (short.untyped(), "has shape [3]"),
        (floats.index(0)?.untyped(), "shares elements with input 0"),
        (constant.untyped(), "is a constant"),
    ] {
        let result = reduce_into(&mut trial.graph, &mut trial.prog, &floats, &params, &output);
        assert_refused(result, cause);
    }

    params.update = true;
    assert_refused(trial.reduce(&floats, &params), "no output to update");
    Ok(())
}
