//! The model's mechanisms: exchange, workers, memory and loops.

use poplar_sim::prelude::*;
use poplar_sim::{Profile, Result};
use proptest::prelude::*;
use rand::prelude::*;
use tests::device::seeded;
use tests::views::{Pair, random_mapping};

use super::{Shift, counting, shift};

// The figures of the Mk2, in tile cycles.
const SYNC: u64 = 90;
/// Entering a compute set, and launching its workers.
const LAUNCH: u64 = 81 + 11;
const WORKERS: u64 = 6;

pub(super) fn profile(graph: Graph, program: impl Into<Program>) -> Result<Profile> {
    let mut engine = graph.compile(program)?;
    engine.run()?;
    Ok(engine.profile())
}

fn tile_of_each(graph: &Graph, tensor: &Tensor<u32>) -> Result<Vec<usize>> {
    let mut tiles = vec![0; tensor.len()];
    for (tile, intervals) in graph.tile_mapping(tensor)?.into_iter().enumerate() {
        for interval in intervals {
            tiles[interval].fill(tile);
        }
    }
    Ok(tiles)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_copy_exchanges_the_elements_that_change_tile(tiles in 1..9usize, seed: u64) {
        let mut graph = Graph::new(Target::mk2().with_tiles(tiles)?);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let tensor = counting(&mut graph, "from", 120, 0)?.reshape([4, 5, 6])?;
        random_mapping(&mut graph, &tensor, rng)?;
        let pair = Pair { tensor, array: ndarray::ArrayD::zeros(vec![4, 5, 6]) };
        let from = (0..4).fold(pair, |pair, _| pair.random_view(rng)).tensor;
        prop_assume!(!from.contains_aliases());
        let to = graph.variable("to", [from.len()])?;
        random_mapping(&mut graph, &to, rng)?;

        let senders = tile_of_each(&graph, &from)?;
        let receivers = tile_of_each(&graph, &to)?;
        let mut expected = vec![vec![0; tiles]; tiles];
        for (sender, receiver) in senders.into_iter().zip(receivers) {
            if sender != receiver {
                expected[sender][receiver] += 4;
            }
        }

        let profile = profile(graph, Program::copy(&from, &to))?;
        prop_assert_eq!(profile.exchange_bytes, expected.iter().flatten().sum::<u64>());
        for (from, row) in profile.traffic.bytes.iter().enumerate() {
            prop_assert_eq!(&row[..], &expected[from][..row.len()]);
            prop_assert_eq!(profile.tiles.sent_bytes[from], expected[from].iter().sum::<u64>());
        }
    }
}

#[test]
fn a_local_edge_is_free_and_a_remote_one_is_exchanged_both_ways() -> Result<()> {
    for (tile, bytes, syncs) in [(5, 0, 0), (6, 800, 2)] {
        let mut graph = Graph::new(Target::mk2());
        let from = counting(&mut graph, "from", 100, 5)?;
        let to = graph.variable_on("to", [100], 5)?;
        let step = shift(&mut graph, "step", tile, &from, &to)?;
        let Profile {
            exchange_bytes,
            cycles,
            ..
        } = profile(graph, step)?;
        assert_eq!(exchange_bytes, bytes);
        assert_eq!(cycles.sync, syncs * SYNC);
        assert_eq!(cycles.compute, LAUNCH + WORKERS * (10 + 100));
        assert_eq!(
            cycles.total,
            cycles.compute + cycles.exchange + cycles.sync + cycles.host
        );
    }
    Ok(())
}

#[test]
fn a_multicast_is_sent_once_and_a_tiles_vertices_share_it() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let from = counting(&mut graph, "from", 100, 0)?;
    let step = graph.compute_set("step");
    for tile in [1, 1, 2, 3] {
        let to = graph.variable_on("to", [1], tile)?;
        let vertex = Shift {
            from: from.clone(),
            to,
            add: 0,
        };
        graph.add_vertex(step, tile, vertex)?;
    }
    let tiles = profile(graph, step)?.tiles;
    assert_eq!(tiles.sent_bytes, [400, 0, 0, 0]);
    assert_eq!(tiles.received_bytes, [0, 400, 400, 400]);
    Ok(())
}

#[test]
fn six_vertices_cost_one_and_a_seventh_waits() -> Result<()> {
    for (vertices, turns) in [(1, 1), (6, 1), (7, 2)] {
        let mut graph = Graph::new(Target::mk2());
        let from = counting(&mut graph, "from", 1, 0)?;
        let step = graph.compute_set("step");
        for _ in 0..vertices {
            let to = graph.variable_on("to", [90], 0)?;
            let vertex = Shift {
                from: from.clone(),
                to,
                add: 0,
            };
            graph.add_vertex(step, 0, vertex)?;
        }
        assert_eq!(
            profile(graph, step)?.cycles.total,
            LAUNCH + WORKERS * (10 + 90) * turns
        );
    }
    Ok(())
}

codelet! {
    /// Does as much work as its counter says, and counts down.
    pub(super) struct Dwindle { left: InOutScalar<u32> }
}

impl Codelet for Dwindle {
    fn compute<S: Simd>(_: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        if *v.left > 1 {
            cx.report_cycles(100 * u64::from(*v.left));
        }
        *v.left -= 1;
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        7
    }
}

#[test]
fn a_loop_is_one_step_with_the_work_that_was_reported() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let left = counting(&mut graph, "left", 4, 0)?.index(3)?;
    let step = graph.compute_set("dwindle");
    graph.add_vertex(step, 0, Dwindle { left: left.clone() })?;
    let profile = profile(
        graph,
        Program::repeat_while_true(Sequence::new(), &left, step),
    )?;
    assert_eq!(
        profile.cycles.compute,
        3 * LAUNCH + WORKERS * (300 + 200 + 7)
    );
    assert!(profile.steps.iter().map(|step| step.executions).eq([4, 3]));
    assert_eq!(profile.loops[0].iterations, 3);
    Ok(())
}

#[test]
fn variables_that_are_never_live_together_share_memory() -> Result<()> {
    let peak = |undefine: bool| {
        let mut graph = Graph::new(Target::mk2());
        let seed = counting(&mut graph, "seed", 1, 0)?;
        let mut prog = Sequence::new();
        for _ in 0..3 {
            let big = graph.variable_on("big", [10_000], 0)?;
            if undefine {
                prog.add(Program::write_undef(&big));
            }
            for half in [0..5000, 5000..10_000] {
                prog.add(shift(&mut graph, "fill", 0, &seed, &big.slice(half)?)?);
            }
            prog.add(shift(&mut graph, "use", 0, &big, &seed)?);
        }
        let memory = profile(graph, prog)?.memory;
        Ok::<_, poplar_sim::Error>(memory.always_live + memory.other_variables)
    };
    assert_eq!(peak(true)?, 40_004);
    assert_eq!(peak(false)?, 120_004);
    Ok(())
}
