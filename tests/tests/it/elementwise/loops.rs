//! Counted loops.

use poplar_sim::Result;
use poplar_sim::prelude::*;
use popops::expr::{_1, _2, cast};
use popops::{Count, counted_for_loop, counted_loop, map_in_place};

use super::{Rig, assert_refused};

/// Builds a body that appends the counter to `trail` as two decimal digits.
fn record(graph: &mut Graph, body: &mut Sequence, trail: &Tensor, counter: &Tensor) -> Result<()> {
    let appended = _1 * 100 + cast(_2, DType::I64) % 100;
    map_in_place(graph, body, &appended, &[trail, counter])
}

fn trail_of_for_loop<T: Element>(first: i64, limit: T, step: i32) -> Result<i64> {
    let mut rig = Rig::small();
    let trail = rig.input(&[], &[1i64]);
    let limit = rig.input(&[], &[limit]);
    let counter = rig.graph.variable_on::<T>("counter", [], 2)?;

    let mut body = Sequence::new();
    record(&mut rig.graph, &mut body, &trail, &counter)?;
    let count = Count {
        counter: &counter,
        first,
        limit: &limit,
        step,
    };
    counted_for_loop(&mut rig.graph, &mut rig.prog, count, body)?;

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
    let cases = [
        (10..17, 3, 1_10_13_16i64),
        (10..12, 1, 1_10_11),
        (4..4, 1, 1),
    ];
    for (range, step, want) in cases {
        let mut rig = Rig::small();
        let trail = rig.input(&[], &[1i64]);

        let Rig { graph, prog, .. } = &mut rig;
        counted_loop(graph, prog, range, step, |graph, body, counter| {
            record(graph, body, &trail, counter)
        })?;
        assert_eq!(rig.run(&[&trail])?.get::<i64>(0), [want]);
    }
    Ok(())
}
