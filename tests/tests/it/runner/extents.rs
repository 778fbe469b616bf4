//! One graph serves many lengths, and reads each array where it lies.

use anyhow::Result;
use ndarray::{Array3, ArrayView3, Axis, Slice};
use poplar_sim::{Options, Runner, Target};
use proptest::prelude::*;
use tests::device::{devices, seeded};

use super::WeightedSums;

fn expected_sums(data: ArrayView3<'_, i64>) -> Vec<i64> {
    let weigh = |((frame, _), value): ((usize, usize), &i64)| (frame as i64 + 1) * value;
    let sum = |entry: ndarray::ArrayView2<'_, i64>| entry.indexed_iter().map(weigh).sum();
    data.outer_iter().map(sum).collect()
}

fn sums(runner: &mut Runner, as_vector: bool, data: ArrayView3<'_, i64>) -> Result<Vec<i64>> {
    let outputs = runner.run(&WeightedSums { as_vector }, &[data.into()])?;
    Ok(outputs.get("sums")?.as_slice()?.to_vec())
}

/// An array of this shape whose axes lie in memory in the given order.
fn stored_in(order: [usize; 3], shape: [usize; 3]) -> Array3<i64> {
    let stored = order.map(|axis| shape[axis]);
    let array = Array3::from_shape_fn(stored, |(a, b, c)| (a * 7919 + b * 31 + c) as i64 % 1009);
    let position = |axis| {
        order
            .iter()
            .position(|&other| other == axis)
            .expect("a permutation")
    };
    array.permuted_axes([0, 1, 2].map(position))
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn any_layout_gives_the_right_sums_at_every_length(
        device in devices(),
        order in Just([0, 1, 2]).prop_shuffle(),
        steps in prop::array::uniform3(prop::sample::select(vec![1, 1, 1, -1, 2isize])),
        batch in 1..4usize,
        width in 1..5usize,
        lengths in prop::collection::vec(0..80usize, 2..7),
        as_vector: bool,
    ) {
        let mut runner = Runner::on(device.target, device.options);
        for time in lengths {
            let array = stored_in(order, [batch, time, width]);
            let view = array.slice_each_axis(|axis| Slice::new(0, None, steps[axis.axis.index()]));
            let found = sums(&mut runner, as_vector, view).expect("the graph runs");
            prop_assert_eq!(found, expected_sums(view));
        }
    }
}

#[test]
fn a_thousand_lengths_take_a_few_graphs_and_no_copy() -> Result<()> {
    for order in [[0, 1, 2], [1, 0, 2], [0, 2, 1]] {
        let mut runner = Runner::new();
        for time in (2..1002).map(|i| 2 + i * 389 % 1000) {
            let array = stored_in(order, [2, time, 3]);
            assert_eq!(
                sums(&mut runner, false, array.view())?,
                expected_sums(array.view())
            );
        }
        // The first length's own, and the capacities from 32 to 1,024.
        let stats = runner.stats();
        assert_eq!(
            (stats.compilations, stats.copied_bytes),
            (7, 0),
            "{order:?}"
        );
    }
    Ok(())
}

#[test]
fn a_simulated_chip_has_a_graph_for_each_length() -> Result<()> {
    let array = stored_in([1, 0, 2], [2, 50, 3]);
    let profile_after = |lengths: &[usize]| -> Result<_> {
        let mut runner = Runner::on(Target::mk2(), Options::default());
        for &time in lengths {
            sums(
                &mut runner,
                true,
                array.slice_axis(Axis(1), (..time).into()),
            )?;
        }
        Ok(runner.profile().expect("it has run").to_json())
    };
    assert_eq!(profile_after(&[50, 40, 35])?, profile_after(&[35])?);
    Ok(())
}
