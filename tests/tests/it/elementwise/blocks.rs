//! Maps, fills and reductions of tensors whose tiles each hold many runs.

use ndarray::{ArrayD, Axis};
use poplar_sim::prelude::*;
use poplar_sim::{Profile, Result};
use popops::expr::{_1, _2, _3, exp, max};
use popops::{ReduceOp, ReduceParams, cast, fill, iota, map_many_into, reduce};
use proptest::prelude::{any, prop_assert_eq, proptest};
use rand::prelude::*;
use tests::device::{devices, seeded};
use tests::views::Pair;

use super::{Rig, flat};

/// Random numbers in random blocks, or mapped at random. Some rows are long enough for chains.
fn blocked_input(rig: &mut Rig, rng: &mut SmallRng) -> Pair<i32> {
    let mut shape: Vec<usize> = (0..rng.random_range(1..4))
        .map(|_| rng.random_range(1..5))
        .collect();
    let long_axis = rng.random_range(0..shape.len());
    shape[long_axis] = *[11, 40, 350].choose(rng).unwrap();
    let mut input = rig.random_input(&shape, rng);

    if rng.random_bool(0.3) {
        let axes: Vec<_> = (0..shape.len()).rev().collect();
        input.tensor = input.tensor.dim_shuffle(axes).unwrap();
        input.array = input.array.reversed_axes();
    }
    if rng.random_bool(0.8) {
        let shape = input.tensor.shape();
        let block: Vec<_> = shape.iter().map(|&n| rng.random_range(1..=n)).collect();
        let mut tiles = rig.graph.target().num_tiles();
        let mut places = || {
            let places = rng.random_range(1..=tiles.min(4));
            tiles /= places;
            places
        };
        let grid: Vec<_> = shape.iter().map(|_| places()).collect();
        rig.graph.map_blocks(&input.tensor, block, grid).unwrap();
    }
    input
}

/// An input with some axes of size 1. The array has been broadcast to `shape`.
fn stretched_input(rig: &mut Rig, shape: &[usize], rng: &mut SmallRng) -> Pair<i32> {
    let own_size = |&size| if rng.random() { 1 } else { size };
    let own_shape: Vec<_> = shape.iter().map(own_size).collect();
    let mut input = rig.random_input(&own_shape, rng);
    input.array = input.array.broadcast(shape).unwrap().to_owned();
    input
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn any_blocks_take_any_broadcasts(device in devices(), seed in any::<u64>()) {
        let mut rig = Rig::new(device);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let a = blocked_input(&mut rig, rng);
        let b = stretched_input(&mut rig, a.tensor.shape(), rng);
        let c = stretched_input(&mut rig, a.tensor.shape(), rng);
        let inputs = [&*a.tensor, &b.tensor, &c.tensor];

        // Floats go through chains, and integers through pairs.
        let float = |x| popops::expr::cast(x, DType::F32);
        let mut floats = Vec::new();
        for input in inputs {
            floats.push(rig.map(&float(_1), &[input])?);
        }
        let chained = rig.map(&max(_1 * _2 - _3, 0), &floats.iter().collect::<Vec<_>>())?;
        let other = rig.graph.clone_like("other", &a.tensor)?;
        let exprs = [_1 * _2 - _3, _1 + _3];
        map_many_into(&mut rig.graph, &mut rig.prog, &exprs, &inputs, &[&a.tensor, &other])?;

        let ran = rig.run(&[&chained, &a.tensor, &other])?;
        let expected = &a.array * &b.array - &c.array;
        let rectified: Vec<f32> = expected.iter().map(|&x| x.max(0) as f32).collect();
        prop_assert_eq!(ran.get::<f32>(0), rectified);
        prop_assert_eq!(ran.get::<i32>(1), flat(&expected));
        prop_assert_eq!(ran.get::<i32>(2), flat(&(&a.array + &c.array)));
    }

    #[test]
    fn any_blocks_are_filled_numbered_and_reduced(device in devices(), seed in any::<u64>()) {
        let mut rig = Rig::new(device);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let Pair { tensor, array } = blocked_input(&mut rig, rng);
        let axis = rng.random_range(0..tensor.rank());

        let params = ReduceParams::new(ReduceOp::Max, [axis as isize]);
        let maxima = reduce(&mut rig.graph, &mut rig.prog, &tensor, &params)?;
        let numbers = rig.graph.clone_like("numbers", &tensor)?;
        iota(&mut rig.graph, &mut rig.prog, &numbers, 5)?;
        fill(&mut rig.graph, &mut rig.prog, &tensor, 7)?;

        let ran = rig.run(&[&maxima, &numbers, &tensor])?;
        let expected: ArrayD<i32> = array.fold_axis(Axis(axis), i32::MIN, |&a, &b| a.max(b));
        prop_assert_eq!(ran.get::<i32>(0), flat(&expected));
        prop_assert_eq!(ran.get::<i32>(1), Vec::from_iter(5..5 + array.len() as i32));
        prop_assert_eq!(ran.get::<i32>(2), vec![7; array.len()]);
    }
}

fn zeros(rig: &mut Rig, shape: &[usize]) -> Tensor {
    let bytes = vec![0; size_of::<f32>() * shape.iter().product::<usize>()];
    rig.input_bytes(DType::F32, shape, bytes)
}

/// The profile of some work on a `[1472, 512]` matrix, with a block of 32 × 16 on each tile.
fn on_blocks(work: impl FnOnce(&mut Rig, &Tensor) -> Result<Tensor>) -> Result<Profile> {
    let mut rig = Rig::new(Target::mk2().into());
    let x = zeros(&mut rig, &[1472, 512]);
    rig.graph.map_blocks(&x, [32, 16], [46, 32])?;
    let out = work(&mut rig, &x)?;
    Ok(rig.run(&[&out])?.profile)
}

#[test]
fn a_block_is_one_small_vertex_that_works_where_it_lies() -> Result<()> {
    for other in [[1472, 1], [1, 512], [1, 1]] {
        let profile = on_blocks(|rig, x| {
            let other = zeros(rig, &other);
            let difference = rig.map(&(_1 - _2), &[x, &other])?;
            fill(&mut rig.graph, &mut rig.prog, x, 1)?;
            cast(&mut rig.graph, &mut rig.prog, &difference, DType::F16)
        })?;
        assert_eq!(profile.vertices, 3 * 1472);
        assert!(profile.memory.vertex_state < 200, "{:?}", profile.memory);

        // Only the broadcast input moves, and a tile needs 32 of its elements at most.
        assert!(profile.exchange_bytes <= 1472 * 32 * 4);
    }
    Ok(())
}

#[test]
fn a_map_of_blocks_costs_little_more_than_one_of_runs() -> Result<()> {
    let blocks = on_blocks(|rig, x| rig.map(&exp(_1), &[x]))?;
    let runs = on_blocks(|rig, x| {
        rig.graph.map_linearly(x)?;
        rig.map(&exp(_1), &[x])
    })?;
    assert!(blocks.cycles.compute > runs.cycles.compute);
    assert!(blocks.cycles.compute < runs.cycles.compute * 5 / 4);
    assert_eq!(blocks.memory.temporaries, runs.memory.temporaries);
    Ok(())
}

#[test]
fn a_softmax_over_blocks_has_little_state() -> Result<()> {
    let profile = on_blocks(|rig, x| {
        let of_rows = |rig: &mut Rig, x: &Tensor, op| {
            let params = ReduceParams::new(op, [1]);
            reduce(&mut rig.graph, &mut rig.prog, x, &params)?.expand([1])
        };
        let largest = of_rows(rig, x, ReduceOp::Max)?;
        let powers = rig.map(&exp(_1 - _2), &[x, &largest])?;
        let total = of_rows(rig, &powers, ReduceOp::Add)?;
        rig.map(&(_1 / _2), &[&powers, &total])
    })?;
    assert!(profile.vertices <= 6 * 1472, "{}", profile.vertices);
    assert!(profile.memory.vertex_state < 1000, "{:?}", profile.memory);
    Ok(())
}

#[test]
fn a_linear_mapping_is_one_vertex_a_tile_wherever_its_rows_end() -> Result<()> {
    // The most elements of the broadcast input that one tile reads.
    let cases: [(&[usize], &[usize], u64); 4] = [
        (&[249, 768], &[768], 132),
        (&[249, 768], &[249, 1], 2),
        (&[2, 12, 99, 99], &[2, 1, 1, 99], 162),
        (&[56, 56, 64], &[64], 64),
    ];
    for (shape, other, most_read) in cases {
        let mut rig = Rig::new(Target::mk2().into());
        let x = zeros(&mut rig, shape);
        let other = zeros(&mut rig, other);
        let tiles = rig.graph.regions(&x)?.len();
        let sum = rig.map(&(_1 + _2), &[&x, &other])?;

        let profile = rig.run(&[&sum])?.profile;
        assert_eq!(profile.vertices, tiles);
        assert!(profile.memory.vertex_state <= 200, "{:?}", profile.memory);
        assert!(
            profile
                .tiles
                .received_bytes
                .iter()
                .all(|&bytes| bytes <= 4 * most_read)
        );
    }
    Ok(())
}

#[test]
fn a_result_follows_its_input_s_memory_order() -> Result<()> {
    let mut rig = Rig::small();
    let channels_first = zeros(&mut rig, &[2, 9, 9, 16]).dim_roll(3, 1)?;
    let bias = zeros(&mut rig, &[16, 1, 1]);
    let sum = rig.map(&(_1 + _2), &[&channels_first, &bias])?;

    assert_eq!(sum.memory_strides(), channels_first.memory_strides());
    assert_eq!(rig.run(&[&sum])?.profile.vertices, 5);
    Ok(())
}
