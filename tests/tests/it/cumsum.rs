//! `cumsum` against a plain loop.

use ndarray::{Array1, ArrayD, Axis, array};
use poplar_sim::prelude::*;
use poplar_sim::{Result, Runner};
use popops::{ArrayOps, CumsumParams, cumsum};
use proptest::prelude::{any, prop_assert, prop_assert_eq, proptest};
use rand::prelude::*;
use tests::device::{Device, devices, seeded};

use crate::rig::{Rig, assert_refused, flat};

fn reference<T>(array: &ArrayD<T>, params: &CumsumParams) -> ArrayD<T>
where
    T: Copy + Default + std::ops::Add<Output = T>,
{
    let mut sums = array.clone();
    for mut lane in sums.lanes_mut(Axis(params.axis as usize)) {
        if params.reverse {
            lane.invert_axis(Axis(0));
        }
        let mut sum = T::default();
        for x in lane {
            let before = sum;
            sum = sum + *x;
            *x = if params.exclusive { before } else { sum };
        }
    }
    sums
}

fn random_params(axis: usize, rng: &mut SmallRng) -> CumsumParams {
    CumsumParams {
        exclusive: rng.random(),
        reverse: rng.random(),
        ..CumsumParams::along(axis as isize)
    }
}

/// A shape whose middle axis often has several blocks.
fn long_shape(rng: &mut SmallRng) -> [usize; 3] {
    let [outer, inner] = *[[1, 1], [1, 1], [2, 1], [1, 3], [3, 2], [1, 260]]
        .choose(rng)
        .unwrap();
    [
        outer,
        rng.random_range(1..(20_000 / outer / inner).max(100)),
        inner,
    ]
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_view_matches_a_loop(device in devices(), seed in any::<u64>()) {
        let mut rig = Rig::new(device);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let input = match rng.random() {
            true => rig.random_view(rng),
            false => rig.random_input(&long_shape(rng), rng),
        };
        let params = random_params(rng.random_range(0..input.array.ndim()), rng);

        let out = cumsum(&mut rig.graph, &mut rig.prog, &input.tensor, &params)?;
        prop_assert_eq!(out.shape(), input.array.shape());
        prop_assert_eq!(rig.run(&[&out])?.get::<i32>(0), flat(&reference(&input.array, &params)));
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn floats_are_accurate_and_alike_on_every_device(device in devices(), seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let array = ArrayD::from_shape_simple_fn(&long_shape(rng)[..], || rng.random::<f32>());
        let params = random_params(1, rng);

        let one_thread = Device::new("host", 1, 1);
        let [sums, plain] = [device, one_thread].map(|device| {
            let mut runner = Runner::on(device.target, device.options);
            runner.cumsum(&array, &params).unwrap()
        });
        prop_assert!(sums.bytes() == plain.bytes());

        let exact = reference(&array.mapv(f64::from), &params);
        for (&sum, &exact) in sums.as_slice::<f32>()?.iter().zip(&exact) {
            prop_assert!((f64::from(sum) - exact).abs() <= 2e-6 * exact);
        }
    }
}

#[test]
fn every_type_is_summed_in_a_wide_enough_one() -> Result<()> {
    for dtype in DType::ALL {
        let mut rig = Rig::small();
        let ones = rig.input(&[3000], &[1; 3000]);
        let Rig { graph, prog, .. } = &mut rig;
        let ones = popops::cast(graph, prog, &ones, dtype)?;
        let sums = cumsum(graph, prog, &ones, &CumsumParams::default())?;
        let is_widened = !dtype.is_float() && dtype.size() < 4;
        assert_eq!(
            sums.dtype().size(),
            if is_widened { 8 } else { dtype.size() }
        );

        // A sum that was kept in `float16` would stop at 2,048.
        let last = popops::cast(graph, prog, &sums.index(2999)?, DType::I32)?;
        assert_eq!(rig.run(&[&last])?.get::<i32>(0), [3000], "{dtype}");
    }
    Ok(())
}

#[test]
fn the_output_type_can_be_chosen() -> Result<()> {
    let mut runner = Runner::new();
    let to = |dtype| CumsumParams {
        output_type: Some(dtype),
        ..CumsumParams::default()
    };
    let bytes = array![200u8, 100];

    let wrapped: Array1<u8> = runner.cumsum(&bytes, &to(DType::U8))?.into_ndarray()?;
    assert_eq!(wrapped, array![200, 44]);
    assert_refused(
        runner.cumsum(&bytes, &to(DType::F32)),
        "uint8 cannot be summed to float32",
    );
    assert_refused(
        runner.cumsum(&bytes, &CumsumParams::along(1)),
        "has no axis 1",
    );
    Ok(())
}

#[test]
fn a_vector_larger_than_a_tile_is_spread_over_the_chip() -> Result<()> {
    let len = 1 << 20;
    let mut runner = Runner::on(Target::mk2(), Options::default());
    let sums = runner.cumsum(&Array1::<f32>::ones(len), &CumsumParams::default())?;
    assert_eq!(sums.as_slice::<f32>()?[len - 1], len as f32);

    let cycles = runner.profile().unwrap().cycles;
    assert!(cycles.compute < len as u64 / 20, "{cycles:?}");
    Ok(())
}
