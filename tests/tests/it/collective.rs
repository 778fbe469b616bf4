//! The collectives against plain loops, and their cycles against the naive way.

use ndarray::{ArrayD, Axis};
use poplar_sim::Result;
use poplar_sim::prelude::*;
use popops::{
    Algorithm, AllGatherParams, Collective, CollectiveParams, CollectivePlan, ReduceOp,
    ReduceParams, all_gather, all_reduce, create_collective_input, reduce_scatter,
};
use proptest::prelude::{any, prop_assert, prop_assert_eq, proptest};
use rand::prelude::*;
use tests::device::{Device, devices, seeded};

use crate::rig::{Rig, assert_refused, flat};

const COLLECTIVES: [Collective; 3] = [
    Collective::AllReduce,
    Collective::ReduceScatter,
    Collective::AllGather,
];

fn call(
    graph: &mut Graph,
    prog: &mut Sequence,
    collective: Collective,
    input: &Tensor,
    params: &CollectiveParams,
) -> Result<Tensor> {
    let algorithm = params.algorithm;
    match collective {
        Collective::AllReduce => all_reduce(graph, prog, input, params),
        Collective::ReduceScatter => reduce_scatter(graph, prog, input, params),
        Collective::AllGather => all_gather(graph, prog, input, &AllGatherParams { algorithm }),
    }
}

fn reference(collective: Collective, op: ReduceOp, input: &ArrayD<i32>) -> ArrayD<i32> {
    let reduced = input.map_axis(Axis(0), |parts| {
        let join = match op {
            ReduceOp::Add => i32::wrapping_add,
            ReduceOp::Mul => i32::wrapping_mul,
            ReduceOp::Min => i32::min,
            _ => i32::max,
        };
        parts.iter().copied().reduce(join).unwrap()
    });
    let on_each_chip = |array: &ArrayD<i32>| {
        ndarray::stack(Axis(0), &vec![array.view(); input.shape()[0]]).unwrap()
    };
    match collective {
        Collective::AllReduce => on_each_chip(&reduced),
        Collective::ReduceScatter => reduced,
        Collective::AllGather => on_each_chip(input),
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn any_algorithm_on_any_device_matches_a_loop(device in devices(), seed in any::<u64>()) {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let chips = rng.random_range(1..=7);
        let tiles = device.target.tiles_per_ipu;
        let mut rig = Rig::new(Device { target: device.target.with_ipus(chips)?, ..device });

        let collective = *COLLECTIVES.choose(rng).unwrap();
        let params = CollectiveParams {
            op: *[ReduceOp::Add, ReduceOp::Mul, ReduceOp::Min, ReduceOp::Max].choose(rng).unwrap(),
            algorithm: Algorithm::ALL.get(rng.random_range(0..4)).copied(),
        };
        let rows = if collective == Collective::ReduceScatter { chips } else { 2 };
        let len = *[0, 1, 3, 50, 333].choose(rng).unwrap();
        let input = rig.random_input(&[chips, rows, len], rng);
        let (tensor, array) = match rng.random() {
            true => (input.tensor.reverse(1)?, input.array.slice_move(ndarray::s![.., ..;-1, ..]).into_dyn()),
            false => (input.tensor, input.array),
        };

        let out = call(&mut rig.graph, &mut rig.prog, collective, &tensor, &params)?;
        for chip in 0..chips {
            let regions = rig.graph.regions(&out.index(chip)?)?;
            prop_assert!(regions.iter().all(|region| region.tile() / tiles == chip));
        }
        let want = reference(collective, params.op, &array);
        prop_assert_eq!(out.shape(), want.shape());
        prop_assert_eq!(rig.run(&[&out])?.get::<i32>(0), flat(&want));
    }
}

#[test]
fn every_chip_gets_the_same_bits_of_a_float_sum() -> Result<()> {
    let terms = Vec::from_iter((1..=500).map(|i| 1.0 / i as f32));
    for algorithm in Algorithm::ALL {
        let mut rig = Rig::new(Device::new("mk2", 3, 5).strict());
        let input = rig.input(&[5, 100], &terms);
        let params = CollectiveParams {
            algorithm: Some(algorithm),
            ..Default::default()
        };
        let out = all_reduce(&mut rig.graph, &mut rig.prog, &input, &params)?;

        let sums = rig.run(&[&out])?.get::<f32>(0);
        assert!(
            sums.chunks(100).all(|chip| chip == &sums[..100]),
            "{algorithm:?}"
        );
        assert!((sums[0] - terms.iter().step_by(100).sum::<f32>()).abs() < 1e-6);
    }
    Ok(())
}

#[test]
fn booleans_have_and_and_or_and_bad_arguments_are_refused() -> Result<()> {
    let mut rig = Rig::new(Device::new("mk2", 3, 2).strict());
    let flags = rig.input(&[2, 3], &[0, 1, 1, 0, 0, 1].map(|bit| Bool::from(bit == 1)));
    let numbers = rig.input(&[2], &[1, 2]);
    let mut reduced = |input: &Tensor, op| {
        all_reduce(
            &mut rig.graph,
            &mut rig.prog,
            input,
            &CollectiveParams::new(op),
        )
    };

    assert_refused(reduced(&flags, ReduceOp::Add), "cannot count in bool");
    assert_refused(reduced(&numbers, ReduceOp::And), "takes bool");
    assert_refused(reduced(&numbers, ReduceOp::LogAdd), "has no collective");
    assert_refused(
        reduced(&flags.transpose()?.untyped(), ReduceOp::Or),
        "must begin with [2]",
    );

    let all = reduced(&flags, ReduceOp::And)?;
    let any = reduced(&flags, ReduceOp::Or)?;
    assert_eq!(
        rig.run(&[&all, &any])?.outputs,
        [[0, 0, 1, 0, 0, 1], [0, 1, 1, 0, 1, 1]]
    );
    Ok(())
}

/// The device cycles of what `build` adds, for arrays of `len` floats on each of some Mk2s.
fn cycles(
    chips: usize,
    collective: Collective,
    len: usize,
    build: impl FnOnce(&mut Graph, &mut Sequence, &Tensor) -> Result<Tensor>,
) -> Result<u64> {
    let mut graph = Graph::new(Target::mk2().with_ipus(chips)?);
    let mut prog = Sequence::new();
    let shape = match collective {
        Collective::AllReduce => vec![len],
        Collective::ReduceScatter => vec![chips, len / chips],
        Collective::AllGather => vec![len / chips],
    };
    let input = create_collective_input(&mut graph, "input", DType::F32, &shape)?;
    graph.host_write("input", &input)?;

    build(&mut graph, &mut prog, &input)?;
    Ok(graph.estimate(prog)?.device_cycles)
}

/// Everything goes to the first chip, and the results go out from there.
fn by_way_of_chip_0(
    graph: &mut Graph,
    prog: &mut Sequence,
    collective: Collective,
    input: &Tensor,
) -> Result<Tensor> {
    let tiles = graph.target().tiles_per_ipu;
    let mut first_chip = graph.on_tiles(0..tiles)?;
    let mut result = first_chip.variable_of("all", DType::F32, input.shape())?;
    first_chip.map_linearly(&result)?;
    prog.add(Program::copy(input, &result));
    if collective != Collective::AllGather {
        let sum = ReduceParams::new(ReduceOp::Add, [0]);
        result = popops::reduce(&mut first_chip, prog, &result, &sum)?;
    }
    drop(first_chip);

    let each = usize::from(collective == Collective::ReduceScatter);
    let out = create_collective_input(graph, "out", DType::F32, &result.shape()[each..])?;
    prog.add(Program::copy(&result.broadcast_to(out.shape())?, &out));
    Ok(out)
}

#[test]
fn the_planner_picks_well_and_beats_the_naive_way() -> Result<()> {
    for (chips, len) in [
        (2, 1 << 18),
        (4, 1 << 6),
        (4, 1 << 18),
        (8, 1 << 12),
        (8, 1 << 18),
    ] {
        for collective in COLLECTIVES {
            let by = |algorithm| {
                let params = CollectiveParams {
                    algorithm,
                    ..Default::default()
                };
                cycles(chips, collective, len, |graph, prog, input| {
                    call(graph, prog, collective, input, &params)
                })
            };
            let planned = by(None)?;
            let naive = cycles(chips, collective, len, |graph, prog, input| {
                by_way_of_chip_0(graph, prog, collective, input)
            })?;

            let target = Target::mk2().with_ipus(chips)?;
            let plan = CollectivePlan::new(&target, collective, len, DType::F32);
            let case = format!("{collective:?} of {len} on {chips}: {plan}");
            assert!(
                planned * 3 < naive * 2,
                "{case}: {planned}, and {naive} naively"
            );
            assert!(
                plan.cycles.abs_diff(planned) < planned / 5,
                "{case}: {planned}"
            );
            for algorithm in Algorithm::ALL {
                let other = by(Some(algorithm))?;
                assert!(
                    planned * 10 <= other * 11,
                    "{case}: {algorithm:?} takes {other}"
                );
            }
        }
    }
    Ok(())
}
