//! Maps over any views, mappings and devices, and where their work and results lie.

use ndarray::{ArrayD, Zip};
use poplar_sim::Profile;
use poplar_sim::prelude::*;
use popops::expr::{_1, _2, _3, Expr, gt, max, select};
use popops::{cast, cast_into, map_in_place, map_into, map_many, map_many_into};
use proptest::prelude::{any, prop_assert_eq, proptest};
use rand::prelude::*;
use tests::device::{Device, devices, seeded};
use tests::views::Pair;

use super::{Rig, assert_refused, flat};

/// An input that broadcasts to `shape`, stored with its axes in a random order and direction.
fn operand(rig: &mut Rig, shape: &[usize], rng: &mut SmallRng) -> Pair<i32> {
    let (skipped, stretch) = (
        rng.random_range(0..=2 * shape.len())
            .saturating_sub(shape.len()),
        rng.random_bool(0.6),
    );
    let own: Vec<_> = shape[skipped..]
        .iter()
        .map(|&size| if stretch && rng.random() { 1 } else { size })
        .collect();
    let Pair {
        mut tensor,
        mut array,
    } = if rng.random() {
        rig.random_input(&own, rng)
    } else {
        let Pair { tensor, array } =
            rig.random_input(&own.iter().rev().copied().collect::<Vec<_>>(), rng);
        Pair {
            tensor: tensor
                .dim_shuffle((0..own.len()).rev().collect::<Vec<_>>())
                .unwrap(),
            array: array.reversed_axes(),
        }
    };
    for axis in (0..own.len()).filter(|_| rng.random_bool(0.2)) {
        tensor = tensor.reverse(axis).unwrap();
        array.invert_axis(ndarray::Axis(axis));
    }
    let array = array.broadcast(shape).unwrap().to_owned();
    Pair {
        tensor: if rng.random_bool(0.2) {
            tensor.broadcast_to(shape).unwrap()
        } else {
            tensor
        },
        array,
    }
}

/// A random expression of three inputs, and its value.
fn tree(inputs: &[Pair<i32>; 3], depth: u32, rng: &mut SmallRng) -> (Expr, ArrayD<i32>) {
    if depth == 0 || rng.random_bool(0.15) {
        let (i, literal) = (rng.random_range(0..4), rng.random_range(-9..9));
        let constant = || (literal.into(), inputs[0].array.mapv(|_| literal));
        return inputs.get(i).map_or_else(constant, |input| {
            (Expr::placeholder(i + 1), input.array.clone())
        });
    }
    let ((a, x), (b, y)) = (tree(inputs, depth - 1, rng), tree(inputs, depth - 1, rng));
    let (expr, function): (_, fn(i32, i32) -> i32) = match rng.random_range(0..5) {
        0 => (a + b, i32::wrapping_add),
        1 => (a - b, i32::wrapping_sub),
        2 => (a * b, i32::wrapping_mul),
        3 => (max(a, b), i32::max),
        _ => (select(a.clone(), -b.clone(), gt(a, b)), |x, y| {
            if x > y { x } else { y.wrapping_neg() }
        }),
    };
    (
        expr,
        Zip::from(&x).and(&y).map_collect(|&x, &y| function(x, y)),
    )
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn trees_match_ndarray_on_any_views(device in devices(), seed in any::<u64>()) {
        let (mut rig, rng) = (Rig::new(device), &mut SmallRng::seed_from_u64(seed));
        let first = rig.random_view(rng);
        let shape = first.array.shape().to_vec();
        let inputs = [first, operand(&mut rig, &shape, rng), operand(&mut rig, &shape, rng)];
        let (mut exprs, mut arrays): (Vec<_>, Vec<_>) =
            (0..rng.random_range(0..3)).map(|_| tree(&inputs, 3, rng)).unzip();
        exprs.push(_1 - _2 * _3);
        arrays.push(&inputs[0].array - &inputs[1].array * &inputs[2].array);

        let outputs =
            map_many(&mut rig.graph, &mut rig.prog, &exprs, &inputs.each_ref().map(|input| &*input.tensor))?;
        let ran = rig.run(&outputs.iter().collect::<Vec<_>>())?;
        for (i, array) in arrays.iter().enumerate() {
            prop_assert_eq!(outputs[i].shape(), &shape[..]);
            prop_assert_eq!(ran.get::<i32>(i), flat(array));
        }
    }

    #[test]
    fn given_outputs_may_overlap_the_inputs(device in devices(), seed in any::<u64>()) {
        let (mut rig, rng) = (Rig::new(device), &mut SmallRng::seed_from_u64(seed));
        let first = rig.random_view(rng);
        if first.tensor.contains_aliases() {
            return Ok(());
        }
        let (mut mirrored, shape) = (first.clone(), first.array.shape().to_vec());
        mirrored.tensor = mirrored.tensor.reverse(0)?;
        mirrored.array.invert_axis(ndarray::Axis(0));
        let second = if rng.random() { mirrored } else { operand(&mut rig, &shape, rng) };
        let inputs = [first, second, rig.random_input(&shape, rng)];
        let [(a, x), (b, y), (c, z)] = [2, 1, 2].map(|depth| tree(&inputs, depth, rng));

        let (tensors, apart) =
            (inputs.each_ref().map(|input| &*input.tensor), rig.random_input(&shape, rng).tensor);
        let outputs = [tensors[2], &apart, tensors[0]];
        map_many_into(&mut rig.graph, &mut rig.prog, &[a, b, c], &tensors, &outputs)?;
        let ran = rig.run(&outputs)?;
        prop_assert_eq!([0, 1, 2].map(|i| ran.get::<i32>(i)), [x, y, z].map(|array| flat(&array)));
    }
}

#[test]
fn broadcasts_line_up_across_many_blocks() {
    let rng = &mut SmallRng::seed_from_u64(1);
    for shape in [[2, 700, 3], [3, 2, 1300], [40, 7, 11]].repeat(6) {
        let mut rig = Rig::new(Device::new("host", 3, 1));
        let [a, b, c] = [
            rig.random_input(&shape, rng),
            operand(&mut rig, &shape, rng),
            operand(&mut rig, &shape, rng),
        ];
        map_in_place(
            &mut rig.graph,
            &mut rig.prog,
            &(_1 * _2 - _3 + 1),
            &[&a.tensor, &b.tensor, &c.tensor],
        )
        .unwrap();
        assert_eq!(
            rig.run(&[&a.tensor]).unwrap().get::<i32>(0),
            flat(&(a.array * b.array - c.array + 1))
        );
    }
}

/// The profile of an expression over linearly mapped `f32` inputs, each perhaps transposed.
fn profile(target: Target, expr: Expr, shapes: &[[usize; 2]], transposed: bool) -> Profile {
    let mut rig = Rig::new(target.into());
    let inputs = shapes.iter().map(|shape| {
        rig.input(shape, &vec![1.0f32; shape[0] * shape[1]])
            .untyped()
    });
    let inputs: Vec<_> = inputs
        .map(|input| {
            if transposed {
                input.transpose().unwrap()
            } else {
                input
            }
        })
        .collect();
    let out = rig.map(&expr, &inputs.iter().collect::<Vec<_>>()).unwrap();
    rig.run(&[&out]).unwrap().profile
}

#[test]
fn a_tree_over_aligned_inputs_is_one_vertex_a_tile_and_exchanges_nothing() {
    for transposed in [false, true] {
        let profile = profile(
            Target::mk2().with_tiles(7).unwrap(),
            max(_1 * _2 + 1, 0),
            &[[101, 53]; 2],
            transposed,
        );
        assert_eq!((profile.vertices, profile.exchange_bytes), (7, 0));
    }
}

#[test]
fn a_broadcast_input_is_not_expanded() {
    let target = || Target::mk2().with_tiles(4).unwrap();
    let memory = |other| {
        profile(target(), _1 + _2, &[[800, 100], other], false)
            .memory
            .max_tile_bytes
    };
    let full = memory([800, 100]);
    for small in [[1, 100], [800, 1], [1, 1]] {
        assert!(
            memory(small) + 70_000 < full,
            "{small:?} takes {} bytes, against {full}",
            memory(small)
        );
    }
}

#[test]
fn an_f32_add_costs_what_the_vendor_s_formula_says() {
    for n in [10u64, 64, 1000, 20_001] {
        let profile = profile(
            Target::bow().with_tiles(1).unwrap(),
            _1 + _2,
            &[[1, n as usize]; 2],
            false,
        );
        assert_eq!(
            profile.cycles.compute,
            11 + 6 * (29 + 3 * n.div_ceil(6).div_ceil(2))
        );
    }
}

#[test]
fn a_new_output_lies_with_the_best_spread_input() {
    let mut rig = Rig::small();
    let [crowded, spread] = [0, 1].map(|_| rig.input(&[1000], &[1.0f32; 1000]));
    rig.graph.map_to_tile(&crowded, 3).unwrap();
    let sum = rig.map(&(_1 + _2), &[&crowded, &spread]).unwrap();
    let half = cast(&mut rig.graph, &mut rig.prog, &crowded, DType::F16).unwrap();
    let mapping = |tensor: &Tensor| rig.graph.tile_mapping(tensor).unwrap();
    assert_eq!(
        (mapping(&sum), mapping(&half)),
        (mapping(&spread), mapping(&crowded))
    );
}

#[test]
fn a_cast_fills_a_given_output() {
    let mut rig = Rig::small();
    let (from, ints, floats) = (
        rig.input(&[2], &[1.9f32, -2.9]),
        rig.input(&[2, 2], &[0; 4]),
        rig.input(&[2], &[0f32; 2]),
    );
    cast_into(&mut rig.graph, &mut rig.prog, &from, &ints).unwrap();
    cast_into(&mut rig.graph, &mut rig.prog, &from, &floats).unwrap();
    let ran = rig.run(&[&ints, &floats]).unwrap();
    assert_eq!(
        (ran.get::<i32>(0), ran.get::<f32>(1)),
        (vec![1, -2, 1, -2], vec![1.9, -2.9])
    );
}

#[test]
fn unsuitable_tensors_are_refused() {
    let mut rig = Rig::small();
    let (matrix, vector) = (
        rig.input(&[2, 3], &[0; 6]).untyped(),
        rig.input(&[2], &[0; 2]).untyped(),
    );
    let foreign = Rig::small().input(&[2], &[0; 2]).untyped();
    assert_refused(rig.map(&(_1 + _2), &[&matrix, &vector]), "do not broadcast");
    assert_refused(rig.map(&(_1 + _2), &[&foreign, &vector]), "another graph");
    let Rig { graph, prog, .. } = &mut rig;
    assert_refused(
        map_in_place(graph, prog, &gt(_1, 0), &[&vector]),
        "the result is bool",
    );
    assert_refused(map_in_place(graph, prog, &(_1 + _2), &[&vector]), "`_2`");
    assert_refused(map_into(graph, prog, &_1, &[&matrix], &vector), "broadcast");
    assert_refused(
        map_into(
            graph,
            prog,
            &_1,
            &[&vector],
            &vector.broadcast_to([3, 2]).unwrap(),
        ),
        "repeats",
    );
    assert_refused(
        map_many_into(graph, prog, &[_1, _1], &[&vector], &[&vector, &vector]),
        "overlap",
    );
}
