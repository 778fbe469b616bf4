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
    let (mut graph, mut prog) = (Graph::new(device.target), Sequence::new());
    let tensor = graph.variable::<T>("x", shape)?;
    // Mostly one value, so that a long row's winner may lie anywhere in it.
    let rare = awkward_keys::<T>(tensor.len() + 1, rng);
    let data: Vec<_> = (1..rare.len())
        .map(|i| {
            rare[if rng.random_range(0..shape[1]) < 6 {
                i
            } else {
                0
            }]
        })
        .collect();
    random_mapping(&mut graph, &tensor, rng)?;
    graph.set_initial_value(&tensor, &data)?;
    let pair = Pair {
        tensor,
        array: ArrayD::from_shape_vec(&shape[..], data).unwrap(),
    };
    let Pair { tensor, array } =
        (0..rng.random_range(0..3)).fold(pair, |pair, _| pair.random_view(rng));

    let axis = rng.random_range(0..array.ndim());
    let best = popnn::max_and_argmax(&mut graph, &mut prog, &tensor, axis as isize);
    if array.shape()[axis] == 0 {
        assert!(best.unwrap_err().to_string().contains("is empty"));
        return Ok(());
    }
    let best = best?;
    let (values, indices) = (
        graph.host_read("values", &best.values)?,
        graph.host_read("indices", &best.indices)?,
    );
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
    #![proptest_config(seeded(300))]

    #[test]
    fn matches_the_reference(
        device in devices(),
        dtype in prop::sample::select(&DType::ALL[1..]),
        rows in 0..6usize,
        len in prop::sample::select(&[0usize, 1, 2, 29, 513, 3000][..]),
        seed in any::<u64>(),
    ) {
        poplar_sim::with_dtype!(dtype, T => check::<T>(device, [rows, len], &mut SmallRng::seed_from_u64(seed)))?;
    }
}
