//! Pooling against its definition.

use ndarray::ArrayD;
use poplar_sim::{DType, Result};
use popnn::{PoolParams, Pooling};
use proptest::prelude::{any, prop, proptest};
use rand::prelude::*;
use tests::device::{Device, devices, seeded};
use tests::floats::{FLOATS, FloatGraph, small_integers};
use tests::layers;

use super::{assert_close, random_slide};

fn pool(
    device: Device,
    dtype: DType,
    values: &ArrayD<f64>,
    params: &PoolParams,
    rng: &mut SmallRng,
) -> Result<ArrayD<f64>> {
    let mut floats = FloatGraph::new(device, dtype);
    let input = floats.load(values, rng)?;
    let result = popnn::pool(&mut floats.graph, &mut floats.prog, &input, params)?;
    Ok(floats.run(&result)?.0)
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn pooling_matches_the_definition(device in devices(), dtype in prop::sample::select(&FLOATS[..]), seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let poolings = [Pooling::Max, Pooling::Average, Pooling::AverageWithPadding];
        let mut params = PoolParams::new(*poolings.choose(rng).unwrap(), []);
        params.rounds_up = rng.random();

        let mut shape = vec![rng.random_range(1..3), rng.random_range(1..20)];
        for _ in 0..rng.random_range(1..=3) {
            let slide = random_slide(rng);
            let taps = rng.random_range(1..=3);
            shape.push((taps - 1) * slide.dilation + rng.random_range(1..5));
            params.window.push(taps);
            params.slides.push(slide);
        }

        let values = small_integers(&shape, rng);
        let found = pool(device, dtype, &values, &params, rng)?;
        assert_close(&found, &layers::pool(&values, &params), dtype);
    }
}

#[test]
fn a_maximum_keeps_a_nan() -> Result<()> {
    let values = ndarray::array![[[f64::NAN, 1.0, 1.0, f64::NAN, 2.0, 1.0]]].into_dyn();
    let params = PoolParams::new(Pooling::Max, [2]);
    let rng = &mut SmallRng::seed_from_u64(0);
    let found = pool(Device::new("mk2", 2, 1), DType::F32, &values, &params, rng)?;
    assert_close(
        &found,
        &ndarray::array![[[f64::NAN, f64::NAN, 2.0]]].into_dyn(),
        DType::F32,
    );
    Ok(())
}
