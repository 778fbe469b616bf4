//! `max_and_argmax` against a plain scan, bit for bit.

use ndarray::ArrayD;
use poplar_sim::Result;
use poplar_sim::prelude::*;
use proptest::prelude::{any, prop, proptest};
use rand::prelude::*;
use tests::device::{Device, devices, seeded};
use tests::sort::awkward_keys;
use tests::views::{Pair, random_mapping};

/// The first NaN, or else the first element that none exceeds.
fn first_greatest<T: Element>(row: &[T]) -> usize {
    let nan = row.iter().position(|x| x.partial_cmp(x).is_none());
    nan.unwrap_or_else(|| {
        (0..row.len()).fold(0, |best, i| if row[i] > row[best] { i } else { best })
    })
}

fn check<T: Element>(device: Device, shape: [usize; 2], rng: &mut SmallRng) -> Result<()> {
    let mut graph = Graph::new(device.target);
    let mut prog = Sequence::new();
    let tensor = graph.variable::<T>("x", shape)?;
    random_mapping(&mut graph, &tensor, rng)?;

    // Mostly one value, so that a long row's winner may lie anywhere in it.
    let common = awkward_keys::<T>(1, rng)[0];
    let mut data = awkward_keys::<T>(tensor.len(), rng);
    for element in &mut data {
        if rng.random_range(0..shape[1]) >= 6 {
            *element = common;
        }
    }
    graph.set_initial_value(&tensor, &data)?;

    let array = ArrayD::from_shape_vec(&shape[..], data).unwrap();
    let mut pair = Pair { tensor, array };
    for _ in 0..rng.random_range(0..3) {
        pair = pair.random_view(rng);
    }
    let Pair { tensor, array } = pair;

    let axis = rng.random_range(0..array.ndim());
    let best = popnn::max_and_argmax(&mut graph, &mut prog, &tensor, axis as isize);
    if array.shape()[axis] == 0 {
        assert!(best.unwrap_err().to_string().contains("is empty"));
        return Ok(());
    }

    let best = best?;
    let values = graph.host_read("values", &best.values)?;
    let indices = graph.host_read("indices", &best.indices)?;
    let mut engine = graph.compile_with([prog], &device.options)?;
    engine.run()?;

    let expected = array.map_axis(ndarray::Axis(axis), |row| {
        let at = first_greatest(&row.to_vec());
        (row[at], at as u32)
    });
    assert_eq!(
        [best.values.shape(), best.indices.shape()],
        [expected.shape(); 2]
    );
    let (maxima, positions): (Vec<T>, Vec<u32>) = expected.iter().copied().unzip();
    assert_eq!(engine.read(&indices)?, positions);
    assert_eq!(
        engine.read(&values)?,
        bytemuck::cast_slice::<T, u8>(&maxima)
    );
    Ok(())
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn matches_the_reference(
        device in devices(),
        dtype in prop::sample::select(&DType::ALL[..]),
        rows in 0..6usize,
        len in prop::sample::select(&[0usize, 1, 2, 29, 513, 3000][..]),
        seed in any::<u64>(),
    ) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        poplar_sim::with_dtype!(dtype, T => check::<T>(device, [rows, len], rng))?;
    }
}
