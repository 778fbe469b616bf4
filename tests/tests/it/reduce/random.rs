//! Reductions against the reference, over types, views, mappings, outputs and devices.

use ndarray::ArrayD;
use poplar_sim::prelude::*;
use poplar_sim::{Result, Scalar, with_dtype};
use popops::{ReduceOp, ReduceParams};
use proptest::prelude::{any, prop, proptest};
use rand::prelude::*;
use tests::device::{Device, devices, seeded, simd_levels};
use tests::reduce as reference;
use tests::views::{Pair, random_mapping};

use super::{Trial, reduce};

fn random_input<T: Element>(
    trial: &mut Trial,
    shape: &[usize],
    op: ReduceOp,
    rng: &mut SmallRng,
) -> Result<Pair<T>> {
    let array = ArrayD::from_shape_simple_fn(shape, || reference::sample(op, rng));
    let tensor = trial.input(shape, array.as_slice().unwrap())?;
    random_mapping(&mut trial.graph, &tensor, rng)?;
    Ok(Pair { tensor, array })
}

/// A randomly mapped tensor of a type that is chosen at run time, and its values.
fn random_operand(
    trial: &mut Trial,
    dtype: DType,
    shape: &[usize],
    op: ReduceOp,
    rng: &mut SmallRng,
) -> Result<(Tensor, ArrayD<Scalar>)> {
    with_dtype!(dtype, T => {
        let pair = random_input::<T>(trial, shape, op, rng)?;
        Ok((pair.tensor.untyped(), reference::scalars(&pair.array)))
    })
}

/// A random view of one or two randomly mapped tensors, and its values.
fn random_view<T: Element>(
    trial: &mut Trial,
    shape: &[usize],
    op: ReduceOp,
    rng: &mut SmallRng,
) -> Result<(Tensor, ArrayD<Scalar>)> {
    let mut pair = random_input::<T>(trial, shape, op, rng)?;
    if rng.random_ratio(1, 4) {
        let other = random_input(trial, shape, op, rng)?;
        pair = pair.concat(&other, rng.random_range(0..shape.len()));
    }
    for _ in 0..rng.random_range(0..4) {
        pair = pair.random_view(rng);
    }
    Ok((pair.tensor.untyped(), reference::scalars(&pair.array)))
}

/// Half of the time the input's own type, and otherwise any that the operation can give.
fn random_output_type(op: ReduceOp, input: DType, rng: &mut SmallRng) -> DType {
    let types = DType::ALL.into_iter();
    let any = types
        .filter(|&output| op.converts(input, output))
        .choose(rng);
    if rng.random() { input } else { any.unwrap() }
}

fn operations(dtype: DType) -> impl Iterator<Item = ReduceOp> {
    ReduceOp::ALL
        .into_iter()
        .filter(move |op| op.accepts(dtype))
}

/// Runs a trial, in which each result has so many terms.
fn assert_results(trial: Trial, output: &Tensor, expected: &[Scalar], terms: usize, what: &str) {
    let found = trial.run_for_scalars(output).unwrap();
    assert_eq!(found.len(), expected.len());
    for (i, (&found, &exact)) in found.iter().zip(expected).enumerate() {
        assert!(
            reference::matches(found, exact, output.dtype(), terms),
            "result {i} of {what}: {found:?}, not {exact:?}"
        );
    }
}

/// Reduces random axes of a random view, into a new, an unmapped, a mapped or an updated output.
fn check(device: Device, dtype: DType, shape: &[usize], rng: &mut SmallRng) -> Result<()> {
    let op = operations(dtype).choose(rng).unwrap();
    let output_type = random_output_type(op, dtype, rng);
    let mut trial = Trial::new(device);
    let (input, array) = with_dtype!(dtype, T => random_view::<T>(&mut trial, shape, op, rng))?;
    let mapping = trial.graph.regions(&input)?;

    let (axes, kept): (Vec<_>, Vec<_>) = (0..array.ndim()).partition(|_| rng.random());
    let kept: Vec<_> = kept.into_iter().map(|axis| array.shape()[axis]).collect();
    let mut expected = reference::reduce(&array, op, &axes, output_type);
    let mut params = ReduceParams {
        output_type: Some(output_type),
        ..ReduceParams::new(op, axes.iter().map(|&axis| axis as isize))
    };

    let given = match rng.random_range(0..5) {
        0 | 1 => None,
        2 => Some(trial.graph.variable_of("unmapped", output_type, &kept)?),
        3 => Some(random_operand(&mut trial, output_type, &kept, op, rng)?.0),
        _ => {
            let (output, earlier) = random_operand(&mut trial, output_type, &kept, op, rng)?;
            params.update = true;
            for (result, earlier) in expected.iter_mut().zip(earlier) {
                *result = reference::fold(op.on_partials(), &[*result, earlier], output_type);
            }
            Some(output)
        }
    };
    let output = match given {
        None => trial.reduce(&input, &params)?,
        Some(output) => {
            popops::reduce_into(&mut trial.graph, &mut trial.prog, &input, &params, &output)?;
            output
        }
    };

    assert_eq!(trial.graph.regions(&input)?, mapping, "it was remapped");
    assert_eq!(output.shape(), kept);
    assert_eq!(output.dtype(), output_type);
    let terms = array.len() / expected.len().max(1);
    let what = format!("{input:?}, {params:?}");
    assert_results(trial, &output, &expected, terms, &what);
    Ok(())
}

/// Up to four axes of uneven sizes, with about `len` elements in all.
fn large_shape(mut len: usize, rng: &mut SmallRng) -> Vec<usize> {
    let mut shape = Vec::new();
    for _ in 0..rng.random_range(0..4) {
        let size = (len as f64).powf(rng.random_range(0.1..0.7)) as usize;
        shape.push(size);
        len /= size;
    }
    shape.push(len);
    shape.shuffle(rng);
    shape
}

const SMALL_SIZES: &[usize] = &[0, 1, 2, 2, 3, 3, 4, 5, 5, 7, 8, 12];

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn small_reductions_match_the_reference(
        device in devices(),
        dtype in prop::sample::select(&DType::ALL[..]),
        shape in prop::collection::vec(prop::sample::select(SMALL_SIZES), 1..5),
        seed in any::<u64>(),
    ) {
        check(device, dtype, &shape, &mut SmallRng::seed_from_u64(seed))?;
    }
}

proptest! {
    #![proptest_config(seeded(120))]

    /// Large enough for several blocks on the host and several rounds on an IPU. Integers show any
    /// slip exactly.
    #[test]
    fn large_reductions_match_the_reference(device in devices(), seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let len = if device.target.is_host() { 150_000 } else { 6_000 };
        check(device, DType::U32, &large_shape(len, rng), rng)?;
    }

    #[test]
    fn vectors_of_several_widened_blocks_match_the_reference(
        dtype in prop::sample::select(&DType::ALL[..]),
        seed in any::<u64>(),
    ) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        check(Device::new("host", 2, 1), dtype, &large_shape(12_000, rng), rng)?;
    }
}

#[test]
fn on_the_host_the_bits_do_not_depend_on_tiles_threads_or_vector_width() {
    let rng = &mut SmallRng::seed_from_u64(1);
    let values: Vec<f32> = (0..10_007).map(|_| rng.random_range(-2.0..2.0)).collect();
    for op in [ReduceOp::Add, ReduceOp::SquareAdd, ReduceOp::LogAdd] {
        for axes in [&[0][..], &[1], &[2], &[0, 2], &[0, 1, 2]] {
            let params = ReduceParams::new(op, axes.iter().copied());
            let bits = |device| {
                bytemuck::cast_vec::<f32, u32>(reduce(device, &[700, 3, 67], &values, &params).0)
            };
            let expected = bits(Device::new("host", 1, 1));

            let machines = [(2, 1), (7, 3), (64, 2)].into_iter().cycle();
            for (simd, (tiles, threads)) in simd_levels().into_iter().zip(machines) {
                let mut device = Device::new("host", tiles, 1);
                device.options.simd = simd;
                device.options.threads = threads;
                device.options.strict = tiles == 7;
                assert!(bits(device) == expected, "{params:?}, {simd:?}");
            }
        }
    }
}

#[test]
fn long_sums_are_as_accurate_as_pairwise_summation() {
    let len = 1_000_003;
    for (shape, axis) in [
        ([len, 1], 0),
        ([len, 2], 0),
        ([3, len], 1),
        ([len / 64, 200], 0),
        ([9, 4096], 1),
        ([256, 4], 0),
    ] {
        let params = ReduceParams::new(ReduceOp::Add, [axis as isize]);
        let exact = shape[axis] as f64 * f64::from(0.1f32);

        for device in [Device::new("host", 2, 1), Device::new("mk2", 37, 1)] {
            let (sums, _) = reduce(device, &shape, &[0.1f32], &params);
            for sum in sums {
                let error = f64::from(sum) / exact - 1.0;
                assert!(error.abs() < 5e-7, "{shape:?}: {sum}, not {exact}");
            }
        }
    }
}
