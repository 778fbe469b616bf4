//! Reductions against the reference, over types, views, mappings, outputs and devices.

use ndarray::ArrayD;
use poplar_sim::prelude::*;
use poplar_sim::{Result, with_dtype};
use popops::{ReduceOp, ReduceParams};
use proptest::prelude::{any, prop, proptest};
use rand::prelude::*;
use tests::device::{Device, devices, seeded, simd_levels};
use tests::reduce::Reducible;
use tests::views::{Pair, random_mapping};

use super::{Trial, reduce};

fn random_input<T: Reducible>(
    trial: &mut Trial,
    shape: &[usize],
    op: ReduceOp,
    rng: &mut SmallRng,
) -> Result<Pair<T>> {
    let array = ArrayD::from_shape_simple_fn(shape, || T::sample(op, rng));
    let tensor = trial.input(shape, array.as_slice().unwrap())?;
    random_mapping(&mut trial.graph, &tensor, rng)?;
    Ok(Pair { tensor, array })
}

/// Reduces random axes of a random view, into a new, an unmapped, a mapped or an updated output.
fn check<T: Reducible>(device: Device, shape: &[usize], rng: &mut SmallRng) -> Result<()> {
    let op = ReduceOp::ALL
        .into_iter()
        .filter(|op| op.accepts(T::DTYPE))
        .choose(rng)
        .unwrap();
    let mut trial = Trial::new(device);
    let mut input = random_input::<T>(&mut trial, shape, op, rng)?;
    if rng.random_ratio(1, 4) {
        input = input.concat(
            &random_input(&mut trial, shape, op, rng)?,
            rng.random_range(0..shape.len()),
        );
    }
    let Pair { tensor, array } =
        (0..rng.random_range(0..4)).fold(input, |input, _| input.random_view(rng));

    let (axes, kept): (Vec<_>, Vec<_>) = (0..array.ndim()).partition(|_| rng.random());
    let kept: Vec<_> = kept.into_iter().map(|axis| array.shape()[axis]).collect();
    let mut params = ReduceParams::new(op, axes.iter().map(|&axis| axis as isize));
    let mut expected = tests::reduce::reduce(&array, op, &axes);
    let mapping = trial.graph.regions(&tensor)?;

    let output = match rng.random_range(0..5) {
        0 | 1 => trial.reduce(&tensor, &params)?,
        form => {
            let Pair {
                tensor: mut output,
                array: earlier,
            } = random_input::<T>(&mut trial, &kept, op, rng)?;
            if form == 2 {
                output = trial.graph.variable("unmapped", &kept)?;
            } else if form == 3 {
                params.update = true;
                for (result, earlier) in expected.iter_mut().zip(earlier) {
                    *result = T::reduce(op.on_partials(), &[*result, earlier.widen()]);
                }
            }
            popops::reduce_into(&mut trial.graph, &mut trial.prog, &tensor, &params, &output)?;
            output.untyped()
        }
    };
    assert_eq!(
        trial.graph.regions(&tensor)?,
        mapping,
        "the input was remapped"
    );
    assert_eq!(output.shape(), kept);
    let (found, _) = trial.run::<T>(&output)?;
    let terms = array.len() / found.len().max(1);
    for (i, (&found, &exact)) in found.iter().zip(&expected).enumerate() {
        assert!(
            found.matches(exact, terms),
            "result {i} of {tensor:?}, {params:?}: {found}, not {exact:?}"
        );
    }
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

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn small_reductions_match_the_reference(
        device in devices(),
        dtype in prop::sample::select(&DType::ALL[..]),
        shape in prop::collection::vec(prop::sample::select(&[0usize, 1, 2, 2, 3, 3, 4, 5, 5, 7, 8, 12][..]), 1..5),
        seed in any::<u64>(),
    ) {
        with_dtype!(dtype, T => check::<T>(device, &shape, &mut SmallRng::seed_from_u64(seed)))?;
    }
}

proptest! {
    #![proptest_config(seeded(120))]

    /// Large enough for several blocks on the host and several rounds on an IPU. Integers show any slip
    /// exactly.
    #[test]
    fn large_reductions_match_the_reference(device in devices(), seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let len = if device.target.is_host() { 150_000 } else { 6_000 };
        check::<u32>(device, &large_shape(len, rng), rng)?;
    }

    #[test]
    fn long_half_vectors_match_the_reference(seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        check::<f16>(Device::new("host", 2, 1), &large_shape(12_000, rng), rng)?;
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
            for (simd, (tiles, threads)) in simd_levels()
                .into_iter()
                .zip([(2, 1), (7, 3), (64, 2)].into_iter().cycle())
            {
                let options = Options {
                    simd,
                    threads,
                    strict: tiles == 7,
                    ..Options::default()
                };
                assert!(
                    bits(Device {
                        options,
                        ..Device::new("host", tiles, 1)
                    }) == expected,
                    "{params:?}, {simd:?}"
                );
            }
        }
    }
}

/// Runs on either side of each vector's end, and batches of small entries on either side of their limits.
#[test]
fn many_short_reductions_match_the_reference() -> Result<()> {
    fn check_middle_axis<T: Reducible>(shape: [usize; 3], rng: &mut SmallRng) -> Result<()> {
        for op in ReduceOp::ALL.into_iter().filter(|op| op.accepts(T::DTYPE)) {
            let simd = simd_levels().into_iter().choose(rng).unwrap();
            let options = Options {
                simd,
                strict: true,
                ..Options::default()
            };
            let mut trial = Trial::new(Device {
                options,
                ..Device::new("host", 1, 1)
            });
            let Pair { tensor, array } = random_input::<T>(&mut trial, &shape, op, rng)?;
            let output = trial.reduce(&tensor, &ReduceParams::new(op, [1]))?;
            let (found, _) = trial.run::<T>(&output)?;
            for (&found, &exact) in found.iter().zip(&tests::reduce::reduce(&array, op, &[1])) {
                assert!(
                    found.matches(exact, shape[1]),
                    "{op} of {shape:?}: {found}, not {exact:?}"
                );
            }
        }
        Ok(())
    }
    let rng = &mut SmallRng::seed_from_u64(2);
    let runs = [2, 3, 4, 5, 8, 15, 16, 17, 100, 256, 257].map(|len| [67, len, 1]);
    for shape in runs.into_iter().chain([
        [300, 7, 1],
        [131, 3, 4],
        [8, 16, 32],
        [9, 17, 2],
        [9, 5, 33],
        [7, 2, 3],
    ]) {
        for dtype in DType::ALL {
            with_dtype!(dtype, T => check_middle_axis::<T>(shape, rng))?;
        }
    }
    Ok(())
}

#[test]
fn long_sums_are_as_accurate_as_pairwise_summation() {
    let len = 1_000_003;
    for (shape, axis) in [
        ([len, 1], 0),
        ([len, 2], 0),
        ([3, len], 1),
        ([len / 64, 200], 0),
    ] {
        for device in [Device::new("host", 2, 1), Device::new("mk2", 37, 1)] {
            let exact = shape[axis] as f64 * f64::from(0.1f32);
            for sum in reduce(
                device,
                &shape,
                &[0.1f32],
                &ReduceParams::new(ReduceOp::Add, [axis as isize]),
            )
            .0
            {
                assert!(
                    (f64::from(sum) / exact - 1.0).abs() < 5e-7,
                    "{shape:?}: {sum}, not {exact}"
                );
            }
        }
    }
}
