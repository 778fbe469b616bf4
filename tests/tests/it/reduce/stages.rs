//! Which stages run, where, and what they exchange.

use std::fmt::Write;

use ndarray::{Array2, ArrayView2, Axis, s};
use poplar_sim::prelude::*;
use poplar_sim::{Result, Runner};
use popops::ReduceOp::{Add, Max};
use popops::{ArrayOps, ArrayReduceParams, ReduceParams, Reduction};
use tests::device::Device;

use super::{Trial, reduce, stage_names};

const LOCAL: &str = "input-to-intermediate";
const MERGE: &str = "intermediate-to-intermediate";
const LAST: &str = "intermediate-to-output";

#[test]
fn each_stage_is_reached() {
    for (tiles, [rows, columns], stages) in [
        (1, [64, 8], &["input-to-output"][..]),
        (4, [64, 8], &[LOCAL, LAST]),
        (1472, [1472 * 32, 1], &[LOCAL, MERGE, LAST]),
        (4, [4, 32], &[LAST]),
        (256, [256, 32], &[MERGE, LAST]),
    ] {
        let device = Device::new("mk2", tiles, 1).strict();
        let (sums, profile) = reduce(
            device,
            &[rows, columns],
            &[1.0f32],
            &ReduceParams::new(Add, [0]),
        );
        assert_eq!(
            (sums, stage_names(&profile)),
            (vec![rows as f32; columns], stages.to_vec())
        );

        let mut on_tile = profile
            .steps
            .iter()
            .filter(|step| step.name.contains("input-to"));
        assert!(on_tile.all(|step| step.exchange_bytes == 0));
    }
}

#[test]
fn columns_that_each_lie_on_one_tile_exchange_nothing() -> Result<()> {
    for (transposed, given) in [(false, false), (true, false), (false, true), (true, true)] {
        let mut trial = Trial::new(Device::new("mk2", 7, 1).strict());
        let stored = trial.input(&[30, 30], &Vec::from_iter(0..900))?;
        let input = if transposed {
            stored.transpose()?
        } else {
            stored
        };
        let output = trial.graph.variable::<i32>("output", [30])?;
        for column in 0..30 {
            trial
                .graph
                .map_to_tile(&input.index_axis(1, column)?, column / 2 * 3 % 7)?;
            trial
                .graph
                .map_to_tile(&output.index(column)?, column / 2 * 3 % 7)?;
        }

        let params = ReduceParams::new(Max, [0]);
        let output = given.then(|| output.untyped());
        let reduction = Reduction {
            input: input.untyped(),
            params,
            output,
        };
        let outputs = popops::reduce_many(&mut trial.graph, &mut trial.prog, &[reduction])?;
        let (maxima, profile) = trial.run::<i32>(&outputs[0])?;

        let last_of_column = |i| if transposed { 30 * i + 29 } else { 870 + i };
        assert!(maxima.into_iter().eq((0..30).map(last_of_column)));
        assert_eq!(
            (stage_names(&profile), profile.exchange_bytes),
            (vec!["input-to-output"], 0)
        );
    }
    Ok(())
}

#[test]
fn many_reductions_share_their_supersteps() -> Result<()> {
    let mut trial = Trial::new(Device::new("mk2", 1472, 1).strict());
    let mut reductions = Vec::new();
    for (len, op, value) in [(50_000, Add, 2), (9, Add, 3), (3000, Max, 4), (0, Add, 5)] {
        let input = trial.input(&[len], &[value])?.untyped();
        reductions.push(Reduction {
            input,
            params: ReduceParams::all(op),
            output: None,
        });
    }

    let outputs = popops::reduce_many(&mut trial.graph, &mut trial.prog, &reductions)?;
    let (results, profile) = trial.run::<i32>(&Tensor::stack(&outputs)?)?;
    assert_eq!(
        (results, stage_names(&profile).len()),
        (vec![100_000, 27, 4, 0], 3)
    );
    Ok(())
}

#[test]
fn separate_calls_share_the_callers_compute_sets() -> Result<()> {
    let mut trial = Trial::new(Device::new("mk2", 1472, 1).strict());
    let own = trial.graph.compute_set("own");
    let mut compute_sets = vec![own];

    let mut outputs = Vec::new();
    for (len, sets_after) in [(9, 1), (50_000, 3), (3000, 3)] {
        let reduction = Reduction {
            input: trial.input(&[len], &[2])?.untyped(),
            params: ReduceParams::all(Add),
            output: None,
        };
        let graph = &mut trial.graph;
        outputs.extend(popops::reduce_in_sets(
            graph,
            &mut compute_sets,
            &[reduction],
        )?);
        assert_eq!(compute_sets.len(), sets_after);
    }

    assert_eq!(compute_sets[0], own);
    for compute_set in compute_sets {
        trial.prog.add(compute_set);
    }
    let (sums, profile) = trial.run::<i32>(&Tensor::stack(&outputs)?)?;
    assert_eq!(sums, [18, 100_000, 6000]);
    assert_eq!(stage_names(&profile), [MERGE, LAST]);
    Ok(())
}

#[test]
fn a_virtual_graph_confines_every_stage() -> Result<()> {
    let mut trial = Trial::new(Target::mk2());
    let input = trial.input(&[500, 40], &[1u32])?;
    let mut window = trial.graph.on_tiles(100..110)?;
    window.map_linearly(&input)?;
    let output = popops::reduce(
        &mut window,
        &mut trial.prog,
        &input,
        &ReduceParams::new(Add, [0]),
    )?;
    drop(window);

    let (sums, profile) = trial.run::<u32>(&output)?;
    assert_eq!((sums, profile.tiles_used), (vec![500; 40], 10));
    Ok(())
}

#[test]
fn more_chips_add_few_vertices_to_the_sum_of_an_array() -> Result<()> {
    let ones = Array2::<f32>::ones([1000, 500]);
    let vertices = |ipus| -> Result<_> {
        let mut runner = Runner::on(Target::mk2().with_ipus(ipus)?, Options::default());
        let sums = runner.reduce(ones.t(), &ArrayReduceParams::new(Add, [1]))?;
        assert_eq!(sums.as_slice::<f32>()?, [1000.0; 500]);
        Ok(runner.profile().unwrap().vertices)
    };
    assert!(vertices(16)? <= 2 * vertices(1)?);
    Ok(())
}

#[test]
fn a_runner_places_an_array_so_that_little_is_exchanged() -> Result<()> {
    let matrix = Array2::from_shape_fn([200, 1000], |(row, column)| (row * column) as i32);
    let mut runner = Runner::on(Target::mk2().with_tiles(64)?, Options::default());
    let mut exchanged = |view: ArrayView2<i32>, axis| -> Result<_> {
        let sums = runner.reduce(view, &ArrayReduceParams::new(Add, [axis]))?;
        let expected = view.mapv(i64::from).sum_axis(Axis(axis as usize));
        assert_eq!(sums.as_slice::<i64>()?, expected.to_vec());
        Ok(runner.profile().unwrap().exchange_bytes as usize)
    };

    // A linear mapping would leave a partial of every column on each of the 64 tiles.
    let sixteen_partials = 16 * 1000 * size_of::<i64>();
    assert!(exchanged(matrix.view(), 0)? <= sixteen_partials);
    assert!(exchanged(matrix.t(), 1)? <= sixteen_partials);
    // Whole rows go to each tile, if they divide about evenly.
    assert_eq!(exchanged(matrix.slice(s![..190, ..]), 1)?, 0);
    Ok(())
}

/// Nine of these rows would not fit a tile, and eight and a half do.
#[test]
fn an_array_that_nearly_fills_the_tiles_is_placed_evenly() -> Result<()> {
    let target = Target::mk2().with_tiles(2)?;
    let row = target.usable_bytes_per_tile() as usize / size_of::<f32>() / 9 + 1;
    let ones = Array2::<f32>::ones([17, row]);
    let mut runner = Runner::on(target, Options::default());
    let sums = runner.reduce(&ones, &ArrayReduceParams::new(Add, [1]))?;
    assert_eq!(sums.as_slice::<f32>()?, [row as f32; 17]);
    Ok(())
}

#[test]
fn plans() {
    let mut text = String::new();
    for (target, shape, axes) in [
        (Target::mk2(), &[1 << 20][..], &[0][..]),
        (Target::mk2(), &[1024, 1024], &[1]),
        (Target::mk2(), &[1024, 1024], &[0]),
        (Target::mk2(), &[16384, 64], &[0]),
        (Target::mk2(), &[32, 64, 14, 14], &[0, 2, 3]),
        (Target::host().with_tiles(2).unwrap(), &[1024, 1024], &[1]),
        (Target::host().with_tiles(2).unwrap(), &[1024, 1024], &[0]),
    ] {
        writeln!(text, "{}: sum of {shape:?} over {axes:?}", target.name).unwrap();
        let (_, profile) = reduce(
            target,
            shape,
            &[1.0f32],
            &ReduceParams::new(Add, axes.iter().copied()),
        );
        for step in profile.steps.iter().filter(|step| step.vertices > 0) {
            let name = &step.name;
            let vertices = step.vertices;
            let bytes = step.exchange_bytes;
            writeln!(
                text,
                "  {name:36}{vertices:5} vertices{bytes:9} B exchanged"
            )
            .unwrap();
        }
    }
    insta::assert_snapshot!(text);
}

#[test]
fn mapping() {
    let (_, profile) = reduce(
        Device::new("mk2", 4, 1),
        &[64, 8],
        &[1.0f32],
        &ReduceParams::new(Add, [0]),
    );
    insta::assert_snapshot!(profile.mapping_dump());
}
