//! Maps over any views, mappings and devices, into new tensors and into given ones.

use ndarray::{ArrayD, Axis, Zip};
use poplar_sim::Result;
use poplar_sim::prelude::*;
use popops::expr::{_1, _2, _3, Expr, exp, gt, max, select};
use popops::{cast_in_set, cast_into, map_in_place, map_in_set, map_into, map_many, map_many_into};
use proptest::prelude::{any, prop_assert_eq, proptest};
use rand::prelude::*;
use tests::device::{Device, devices, seeded};
use tests::views::Pair;

use super::{Rig, assert_refused, flat};

fn reversed(mut pair: Pair<i32>, axis: usize) -> Pair<i32> {
    pair.tensor = pair.tensor.reverse(axis).unwrap();
    pair.array.invert_axis(Axis(axis));
    pair
}

/// An input whose memory is in column-major order.
fn column_major_input(rig: &mut Rig, shape: &[usize], rng: &mut SmallRng) -> Pair<i32> {
    let axes: Vec<_> = (0..shape.len()).rev().collect();
    let stored_shape: Vec<_> = axes.iter().map(|&axis| shape[axis]).collect();
    let stored = rig.random_input(&stored_shape, rng);
    Pair {
        tensor: stored.tensor.dim_shuffle(axes).unwrap(),
        array: stored.array.reversed_axes(),
    }
}

/// An input that broadcasts to `shape`, stored with its axes in a random order and direction. The
/// array has been broadcast, and the tensor may have been.
fn operand(rig: &mut Rig, shape: &[usize], rng: &mut SmallRng) -> Pair<i32> {
    let rank = shape.len();
    let missing_axes = rng.random_range(0..=2 * rank).saturating_sub(rank);
    let stretches = rng.random_bool(0.6);
    let own_size = |&size| if stretches && rng.random() { 1 } else { size };
    let own_shape: Vec<_> = shape[missing_axes..].iter().map(own_size).collect();

    let mut pair = if rng.random() {
        rig.random_input(&own_shape, rng)
    } else {
        column_major_input(rig, &own_shape, rng)
    };
    for axis in 0..own_shape.len() {
        if rng.random_bool(0.2) {
            pair = reversed(pair, axis);
        }
    }

    pair.array = pair.array.broadcast(shape).unwrap().to_owned();
    if rng.random_bool(0.2) {
        pair.tensor = pair.tensor.broadcast_to(shape).unwrap();
    }
    pair
}

/// A random expression of three inputs, and its value.
fn tree(inputs: &[Pair<i32>; 3], depth: u32, rng: &mut SmallRng) -> (Expr, ArrayD<i32>) {
    if depth == 0 || rng.random_bool(0.15) {
        let index = rng.random_range(0..=inputs.len());
        let literal = rng.random_range(-9..9);
        return match inputs.get(index) {
            Some(input) => (Expr::placeholder(index + 1), input.array.clone()),
            None => (literal.into(), inputs[0].array.mapv(|_| literal)),
        };
    }

    let (a, x) = tree(inputs, depth - 1, rng);
    let (b, y) = tree(inputs, depth - 1, rng);
    let choose = |x: i32, y: i32| if x > y { x } else { y.wrapping_neg() };
    let (expr, function): (_, fn(i32, i32) -> i32) = match rng.random_range(0..5) {
        0 => (a + b, i32::wrapping_add),
        1 => (a - b, i32::wrapping_sub),
        2 => (a * b, i32::wrapping_mul),
        3 => (max(a, b), i32::max),
        _ => (select(a.clone(), -b.clone(), gt(a, b)), choose),
    };
    let value = Zip::from(&x).and(&y).map_collect(|&x, &y| function(x, y));
    (expr, value)
}

fn tensors(inputs: &[Pair<i32>; 3]) -> [&Tensor; 3] {
    inputs.each_ref().map(|input| &*input.tensor)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn trees_match_ndarray_on_any_views(device in devices(), seed in any::<u64>()) {
        let mut rig = Rig::new(device);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let first = rig.random_view(rng);
        let shape = first.array.shape().to_vec();
        let inputs = [first, operand(&mut rig, &shape, rng), operand(&mut rig, &shape, rng)];

        let trees = (0..rng.random_range(0..3)).map(|_| tree(&inputs, 3, rng));
        let (mut exprs, mut arrays): (Vec<_>, Vec<_>) = trees.unzip();
        exprs.push(_1 - _2 * _3);
        arrays.push(&inputs[0].array - &inputs[1].array * &inputs[2].array);

        let outputs = map_many(&mut rig.graph, &mut rig.prog, &exprs, &tensors(&inputs))?;
        let ran = rig.run(&outputs.iter().collect::<Vec<_>>())?;
        for (i, array) in arrays.iter().enumerate() {
            prop_assert_eq!(outputs[i].shape(), &shape[..]);
            prop_assert_eq!(ran.get::<i32>(i), flat(array));
        }
    }

    #[test]
    fn given_outputs_may_overlap_the_inputs(device in devices(), seed in any::<u64>()) {
        let mut rig = Rig::new(device);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let first = rig.random_writeable_view(rng);
        let shape = first.array.shape().to_vec();
        let second = if rng.random() {
            reversed(first.clone(), 0)
        } else {
            operand(&mut rig, &shape, rng)
        };
        let inputs = [first, second, rig.random_input(&shape, rng)];

        let trees = [2, 1, 2].map(|depth| tree(&inputs, depth, rng));
        let (exprs, arrays): (Vec<_>, Vec<_>) = trees.into_iter().unzip();

        let inputs = tensors(&inputs);
        let apart = rig.random_input(&shape, rng).tensor;
        let outputs = [inputs[2], &apart, inputs[0]];
        map_many_into(&mut rig.graph, &mut rig.prog, &exprs, &inputs, &outputs)?;

        let ran = rig.run(&outputs)?;
        for (i, array) in arrays.iter().enumerate() {
            prop_assert_eq!(ran.get::<i32>(i), flat(array));
        }
    }
}

#[test]
fn broadcasts_line_up_across_many_blocks() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(1);
    for shape in [[2, 700, 3], [3, 2, 1300], [40, 7, 11]].repeat(6) {
        let mut rig = Rig::new(Device::new("host", 3, 1));
        let a = rig.random_input(&shape, rng);
        let b = operand(&mut rig, &shape, rng);
        let c = operand(&mut rig, &shape, rng);

        let inputs = [&*a.tensor, &b.tensor, &c.tensor];
        map_in_place(&mut rig.graph, &mut rig.prog, &(_1 * _2 - _3 + 1), &inputs)?;

        let got = rig.run(&[&a.tensor])?.get::<i32>(0);
        assert_eq!(got, flat(&(a.array * b.array - c.array + 1)));
    }
    Ok(())
}

#[test]
fn an_output_too_large_for_the_caches_is_written_whole() -> Result<()> {
    let len = 5_300_077;
    let values: Vec<f32> = (0..len).map(|i| i as f32).collect();
    let mut rig = Rig::new(Device::new("host", 3, 1));
    let input = rig.input(&[len], &values);
    let expr = _1 * 2 + 1;

    let aligned = rig.map(&expr, &[&input])?;
    let padded = rig.input(&[len + 1], &vec![0f32; len + 1]);
    let unaligned = padded.slice(1..len + 1)?;
    map_into(&mut rig.graph, &mut rig.prog, &expr, &[&input], &unaligned)?;

    // Its last step is no chain, and so uses ordinary stores.
    let unchained = rig.map(&select(expr.clone(), exp(_1), true), &[&input])?;

    // One output is written beside another that is updated.
    let beside = rig.input(&[len], &values);
    let exprs = [expr.clone(), expr];
    map_many_into(
        &mut rig.graph,
        &mut rig.prog,
        &exprs,
        &[&input],
        &[&input, &beside],
    )?;

    let outputs = [&aligned, &unaligned, &unchained, &input, &beside];
    let ran = rig.run(&outputs)?;
    let want: Vec<_> = values.iter().map(|x| x * 2.0 + 1.0).collect();
    for output in 0..outputs.len() {
        assert!(ran.get::<f32>(output) == want, "output {output}");
    }
    Ok(())
}

#[test]
fn a_cast_fills_a_given_output() -> Result<()> {
    let mut rig = Rig::small();
    let from = rig.input(&[2], &[1.9f32, -2.9]);
    let integers = rig.input(&[2, 2], &[0; 4]);
    let floats = rig.input(&[2], &[0f32; 2]);
    cast_into(&mut rig.graph, &mut rig.prog, &from, &integers)?;
    cast_into(&mut rig.graph, &mut rig.prog, &from, &floats)?;

    let ran = rig.run(&[&integers, &floats])?;
    assert_eq!(ran.get::<i32>(0), [1, -2, 1, -2]);
    assert_eq!(ran.get::<f32>(1), [1.9, -2.9]);
    Ok(())
}

#[test]
fn casts_and_maps_share_the_caller_s_compute_set() -> Result<()> {
    let mut rig = Rig::small();
    let from = rig.input(&[2], &[1.5f64, 300.0]);
    let bytes = rig.input(&[2], &[0u8; 2]);
    let copy = rig.input(&[2], &[0f64; 2]);
    let counts = rig.input(&[2], &[1i16, 2]);

    let graph = &mut rig.graph;
    let set = graph.compute_set("all");
    cast_in_set(graph, set, &from, &bytes)?;
    cast_in_set(graph, set, &from, &copy)?;
    map_in_set(graph, set, &(_1 + 1), &[&counts], &counts)?;

    let mirrored = counts.reverse(0)?;
    assert_refused(
        map_in_set(graph, set, &_1, &[&mirrored], &counts),
        "overlaps",
    );

    // The set is the whole program, so the calls can have needed no other step.
    rig.prog.add(set);
    let ran = rig.run(&[&bytes, &copy, &counts])?;
    assert_eq!(ran.get::<u8>(0), [1, 255]);
    assert_eq!(ran.get::<f64>(1), [1.5, 300.0]);
    assert_eq!(ran.get::<i16>(2), [2, 3]);
    Ok(())
}

#[test]
fn unsuitable_tensors_are_refused() {
    let mut rig = Rig::small();
    let matrix = &rig.input(&[2, 3], &[0; 6]).untyped();
    let vector = &rig.input(&[2], &[0; 2]).untyped();
    let repeated = &vector.broadcast_to([3, 2]).unwrap();
    let foreign = &Rig::small().input(&[2], &[0; 2]).untyped();

    assert_refused(rig.map(&(_1 + _2), &[matrix, vector]), "do not broadcast");
    assert_refused(rig.map(&(_1 + _2), &[foreign, vector]), "another graph");

    let Rig { graph, prog, .. } = &mut rig;
    assert_refused(map_in_place(graph, prog, &gt(_1, 0), &[vector]), "is bool");
    assert_refused(map_in_place(graph, prog, &(_1 + _2), &[vector]), "`_2`");
    assert_refused(map_into(graph, prog, &_1, &[matrix], vector), "broadcast");
    assert_refused(map_into(graph, prog, &_1, &[vector], repeated), "repeats");

    let twice = map_many_into(graph, prog, &[_1, _1], &[vector], &[vector, vector]);
    assert_refused(twice, "overlap");
}
