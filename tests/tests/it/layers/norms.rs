//! Softmax and the norms against their definitions, on rows that one vertex takes and on others.

use ndarray::{ArrayD, Axis};
use poplar_sim::{DType, Result};
use popnn::{Affine, GroupNormParams, LayerNormParams, Moments};
use proptest::prelude::{any, prop, proptest};
use rand::prelude::*;
use tests::device::{Device, devices, seeded};
use tests::floats::{FLOATS, FloatGraph, small_integers};
use tests::layers::standardise;

use super::assert_close;

const EPSILON: f64 = 0.25;

fn random_shape(rng: &mut SmallRng) -> Vec<usize> {
    let last = if rng.random_ratio(1, 8) { 2100 } else { 40 };
    vec![
        rng.random_range(1..3),
        rng.random_range(1..7),
        rng.random_range(1..=last),
    ]
}

/// A random scale and shift, which are also applied to the expected result. They have `shape`, and
/// broadcast as `against`.
fn random_affine(
    floats: &mut FloatGraph,
    expected: &mut ArrayD<f64>,
    [shape, against]: [&[usize]; 2],
    rng: &mut SmallRng,
) -> Result<Affine> {
    let mut affine = Affine::default();
    if rng.random() {
        let scale = small_integers(against, rng);
        affine.scale = Some(floats.load(&scale, rng)?.reshape(shape)?);
        *expected *= &scale;
    }
    if rng.random() {
        let shift = small_integers(against, rng);
        affine.shift = Some(floats.load(&shift, rng)?.reshape(shape)?);
        *expected += &shift;
    }
    Ok(affine)
}

fn check_softmax(device: Device, dtype: DType, rng: &mut SmallRng) -> Result<()> {
    // Their exponentials overflow `float32`.
    let mut values = small_integers(&random_shape(rng), rng) + 200.0;
    let axis = rng.random_range(0..5).min(2);
    if values.shape()[axis] > 1 {
        values.index_axis_mut(Axis(axis), 0).fill(f64::NEG_INFINITY);
    }
    let terms = values.mapv(f64::exp);
    let expected = &terms / &terms.sum_axis(Axis(axis)).insert_axis(Axis(axis));

    let mut floats = FloatGraph::new(device, dtype);
    let input = floats.load(&values, rng)?;
    let result = popnn::softmax(&mut floats.graph, &mut floats.prog, &input, axis as isize)?;
    assert_close(&floats.run(&result)?.0, &expected, dtype);
    Ok(())
}

fn check_norm(device: Device, dtype: DType, rng: &mut SmallRng) -> Result<()> {
    let shape = random_shape(rng);
    let values = small_integers(&shape, rng) + 5.0;
    let mut floats = FloatGraph::new(device, dtype);
    let input = floats.load(&values, rng)?;
    let for_each_channel: [&[usize]; 2] = [&[shape[1]], &[shape[1], 1]];

    let mut expected;
    let result = match rng.random_range(0..4) {
        kind @ 0..2 => {
            let is_centred = kind == 0;
            let axis = rng.random_range(0..3);
            expected = standardise(&values, shape[axis..].iter().product(), is_centred, EPSILON);
            let trailing = &shape[rng.random_range(1..=3)..];
            let affine = random_affine(&mut floats, &mut expected, [trailing; 2], rng)?;

            let params = LayerNormParams {
                axis: axis as isize,
                epsilon: EPSILON,
            };
            let norm = if is_centred {
                popnn::layer_norm
            } else {
                popnn::rms_norm
            };
            norm(
                &mut floats.graph,
                &mut floats.prog,
                &input,
                &affine,
                &params,
            )?
        }
        2 => {
            let groups = (1..=shape[1])
                .filter(|groups| shape[1].is_multiple_of(*groups))
                .choose(rng)
                .unwrap();
            expected = standardise(&values, shape[1] / groups * shape[2], true, EPSILON);
            let affine = random_affine(&mut floats, &mut expected, for_each_channel, rng)?;

            let params = GroupNormParams {
                groups,
                epsilon: EPSILON,
            };
            popnn::group_norm(
                &mut floats.graph,
                &mut floats.prog,
                &input,
                &affine,
                &params,
            )?
        }
        _ => {
            let mean = small_integers(for_each_channel[1], rng);
            let variance = small_integers(for_each_channel[1], rng) + 3.0;
            expected = (&values - &mean) / (&variance + EPSILON).sqrt();
            let affine = random_affine(&mut floats, &mut expected, for_each_channel, rng)?;

            let moments = Moments {
                mean: floats.load(&mean, rng)?.flatten(),
                variance: floats.load(&variance, rng)?.flatten(),
            };
            popnn::batch_norm(
                &mut floats.graph,
                &mut floats.prog,
                &input,
                &moments,
                &affine,
                EPSILON,
            )?
        }
    };
    assert_close(&floats.run(&result)?.0, &expected, dtype);
    Ok(())
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn softmax_matches_the_definition(device in devices(), dtype in prop::sample::select(&FLOATS[..]), seed in any::<u64>()) {
        check_softmax(device, dtype, &mut SmallRng::seed_from_u64(seed))?;
    }

    #[test]
    fn norms_match_their_definitions(device in devices(), dtype in prop::sample::select(&FLOATS[..]), seed in any::<u64>()) {
        check_norm(device, dtype, &mut SmallRng::seed_from_u64(seed))?;
    }
}

#[test]
fn a_large_mean_does_not_spoil_the_variance() -> Result<()> {
    // The squares of these differ by less than a rounding of `float32`.
    let values = ndarray::array![[99_999.0, 100_001.0], [100_001.0, 99_999.0]].into_dyn();
    let params = LayerNormParams {
        epsilon: 0.0,
        ..LayerNormParams::default()
    };
    for is_transposed in [false, true] {
        let mut floats = FloatGraph::new(Device::new("mk2", 3, 1), DType::F32);
        let stored = floats.graph.variable_on::<f32>("x", [2, 2], 0)?.untyped();
        let input = floats.fill(
            if is_transposed {
                stored.transpose()?
            } else {
                stored
            },
            &values,
        )?;

        let result = popnn::layer_norm(
            &mut floats.graph,
            &mut floats.prog,
            &input,
            &Affine::default(),
            &params,
        )?;
        assert_close(&floats.run(&result)?.0, &(&values - 100_000.0), DType::F32);
    }
    Ok(())
}

#[test]
fn the_threads_of_the_host_change_no_bit() -> Result<()> {
    let values = ArrayD::from_shape_fn(&[1, 5000][..], |at| (at[1] as f64).sin());
    let softmax = |threads| {
        let mut floats = FloatGraph::new(Device::new("host", threads, 1), DType::F32);
        let input = floats.graph.variable_on::<f32>("x", [1, 5000], 0)?;
        let input = floats.fill(input.untyped(), &values)?;
        let result = popnn::softmax(&mut floats.graph, &mut floats.prog, &input, -1)?;
        floats.run(&result).map(|(result, _)| result)
    };
    assert_eq!(softmax(1)?, softmax(7)?);
    Ok(())
}
