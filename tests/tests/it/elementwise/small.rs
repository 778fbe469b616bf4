//! Fills, dynamic slices and counted loops.

use ndarray::{Axis, Dimension};
use poplar_sim::Result;
use poplar_sim::prelude::*;
use popops::expr::{_1, _2};
use popops::{
    Count, OffsetError, SliceStart, counted_for_loop, counted_loop, dynamic_slice, dynamic_update,
    fill, iota, map_in_place, zero,
};
use proptest::prelude::{any, prop_assert_eq, proptest};
use rand::prelude::*;
use tests::device::{devices, seeded};

use super::{Rig, assert_refused, flat};

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn fill_and_iota_write_any_view_with_no_exchange(device in devices(), seed in any::<u64>()) {
        let (mut rig, rng) = (Rig::new(device), &mut SmallRng::seed_from_u64(seed));
        let [filled, numbered] = [0, 1].map(|_| rig.random_view(rng).tensor);
        if filled.contains_aliases() || numbered.contains_aliases() {
            return Ok(());
        }
        fill(&mut rig.graph, &mut rig.prog, &filled, -7)?;
        iota(&mut rig.graph, &mut rig.prog, &numbered, -3)?;
        let ran = rig.run(&[&filled, &numbered])?;
        prop_assert_eq!(ran.get::<i32>(0), vec![-7; filled.len()]);
        prop_assert_eq!(ran.get::<i32>(1), (-3..).take(numbered.len()).collect::<Vec<_>>());
        prop_assert_eq!(ran.profile.exchange_bytes, 0);
    }

    #[test]
    fn dynamic_slices_and_updates_match_ndarray(device in devices(), seed in any::<u64>()) {
        let (mut rig, rng) = (Rig::new(device), &mut SmallRng::seed_from_u64(seed));
        let thin = [rng.random_range(1..3), rng.random_range(1..3000)];
        let mut base = if rng.random_bool(0.3) { rig.random_input(&thin, rng) } else { rig.random_view(rng) };
        let shape = base.array.shape().to_vec();
        let mut axes: Vec<_> =
            (0..shape.len()).filter(|&axis| shape[axis] > 0 && rng.random_bool(0.7)).collect();
        axes.shuffle(rng);
        let offsets: Vec<_> = axes.iter().map(|&axis| rng.random_range(0..shape[axis] as u32)).collect();
        let sizes: Vec<_> = axes.iter().map(|&axis| rng.random_range(0..=shape[axis].min(40))).collect();
        let start = SliceStart {
            axes: &axes,
            offsets: &rig.input(&[axes.len()], &offsets),
            remap_out_of_bounds: false,
        };

        let mut want = base.array.clone();
        for (i, &axis) in axes.iter().enumerate() {
            let entries: Vec<_> = (0..sizes[i]).map(|j| (offsets[i] as usize + j) % shape[axis]).collect();
            want = want.select(Axis(axis), &entries);
        }
        let slice = dynamic_slice(&mut rig.graph, &mut rig.prog, &base.tensor, start, &sizes)?;
        if !base.tensor.contains_aliases() {
            let update = rig.random_input(want.shape(), rng);
            dynamic_update(&mut rig.graph, &mut rig.prog, &base.tensor, start, &update.tensor)?;
            for (mut index, &value) in update.array.indexed_iter() {
                axes.iter()
                    .zip(&offsets)
                    .for_each(|(&axis, &by)| index[axis] = (index[axis] + by as usize) % shape[axis]);
                base.array[index.slice()] = value;
            }
        }
        let ran = rig.run(&[&slice, &base.tensor])?;
        prop_assert_eq!((slice.shape(), ran.get::<i32>(0)), (want.shape(), flat(&want)));
        prop_assert_eq!(ran.get::<i32>(1), flat(&base.array));
    }
}

#[test]
fn a_fill_takes_the_tensor_s_type() -> Result<()> {
    let mut rig = Rig::small();
    let (halves, flags) = (
        rig.input(&[3], &[f16::ZERO; 3]),
        rig.input(&[2], &[Bool::TRUE; 2]),
    );
    let wide = rig.input(&[2], &[0u64; 2]);
    let Rig { graph, prog, .. } = &mut rig;
    fill(graph, prog, &halves, f32::NEG_INFINITY)?;
    zero(graph, prog, &flags)?;
    iota(graph, prog, &wide, u64::MAX)?;
    assert_refused(fill(graph, prog, &wide, -1), "-1 is not a value of uint64");
    assert_refused(iota(graph, prog, &flags, 0), "integers");
    let ran = rig.run(&[&halves, &flags, &wide])?;
    assert_eq!(
        (ran.get(0), ran.get(1), ran.get(2)),
        (
            vec![f16::NEG_INFINITY; 3],
            vec![Bool::FALSE; 2],
            vec![u64::MAX, 0]
        )
    );
    Ok(())
}

fn two_from(mut rig: Rig, len: u32, offset: u32, remap_out_of_bounds: bool) -> Result<Vec<u32>> {
    let x = rig.input(&[len as usize], &(0..len).collect::<Vec<_>>());
    let start = SliceStart {
        axes: &[0],
        offsets: &rig.input(&[], &[offset]),
        remap_out_of_bounds,
    };
    let slice = dynamic_slice(&mut rig.graph, &mut rig.prog, &x, start, &[2])?;
    Ok(rig.run(&[&slice])?.get(0))
}

#[test]
fn an_offset_past_the_end_is_an_error_unless_remapped() {
    let error = two_from(Rig::small(), 5, 5, false).unwrap_err();
    assert_eq!(
        error.fault(),
        Some(&OffsetError {
            offset: 5,
            axis_len: 5
        })
    );
    assert_eq!(two_from(Rig::small(), 5, u32::MAX, true).unwrap(), [0, 1]);
    assert_refused(two_from(Rig::small(), 1, 0, false), "shorter than 2");
}

#[test]
fn a_vector_larger_than_a_tile_can_be_sliced() {
    assert_eq!(
        two_from(
            Rig::new(Target::mk2().into()),
            1 << 20,
            (1 << 20) - 1,
            false
        )
        .unwrap(),
        [(1 << 20) - 1, 0]
    );
}

/// Builds a body that appends the counter to `trail` as two decimal digits.
fn record(graph: &mut Graph, body: &mut Sequence, trail: &Tensor, counter: &Tensor) -> Result<()> {
    map_in_place(
        graph,
        body,
        &(_1 * 100 + popops::expr::cast(_2, DType::I64) % 100),
        &[trail, counter],
    )
}

fn trail_of_for_loop<T: Element>(first: i64, limit: T, step: i32) -> Result<i64> {
    let (mut rig, mut body) = (Rig::small(), Sequence::new());
    let (trail, limit) = (rig.input(&[], &[1i64]), rig.input(&[], &[limit]));
    let counter = rig.graph.variable_on::<T>("counter", [], 2)?;
    record(&mut rig.graph, &mut body, &trail, &counter)?;
    counted_for_loop(
        &mut rig.graph,
        &mut rig.prog,
        Count {
            counter: &counter,
            first,
            limit: &limit,
            step,
        },
        body,
    )?;
    Ok(rig.run(&[&trail])?.get(0)[0])
}

#[test]
fn a_for_loop_stops_at_or_past_its_limit() -> Result<()> {
    assert_eq!(trail_of_for_loop(10, 13u32, 1)?, 1_10_11_12);
    assert_eq!(trail_of_for_loop(10, 15, 2)?, 1_10_12_14);
    assert_eq!(trail_of_for_loop(20, -1, -10)?, 1_20_10_00);
    assert_eq!(trail_of_for_loop(5, 5, 1)?, 1);
    assert_eq!(trail_of_for_loop(9, 5u32, 1)?, 1);
    assert_eq!(trail_of_for_loop(4_294_967_290, u32::MAX, 4)?, 1_90_94);
    assert_refused(trail_of_for_loop(0, 5, 0), "zero");
    assert_refused(trail_of_for_loop(-1, 5u32, 1), "not a value of uint32");
    assert_refused(trail_of_for_loop(0, 5.0f32, 1), "int32");
    Ok(())
}

#[test]
fn a_fixed_loop_counts_through_its_range() -> Result<()> {
    for (range, step, want) in [
        (10..17, 3, 1_10_13_16i64),
        (10..12, 1, 1_10_11),
        (4..4, 1, 1),
    ] {
        let mut rig = Rig::small();
        let trail = rig.input(&[], &[1i64]);
        counted_loop(
            &mut rig.graph,
            &mut rig.prog,
            range,
            step,
            |graph, body, i| record(graph, body, &trail, i),
        )?;
        assert_eq!(rig.run(&[&trail])?.get::<i64>(0), [want]);
    }
    Ok(())
}
