//! What the search costs on the modelled machine.

use anyhow::Result;
use ndarray::Array3;
use poplar_sim::Profile;
use poplar_sim::prelude::*;
use popnn::Strategy;
use popnn::ctc::{self, Layout, Plan, Shape};
use rand::prelude::*;
use tests::ctc::random_logits;
use tests::device::Device;
use tests::views::random_mapping;

use super::{decode, params, plan, run};

/// Compiles a search without running it.
fn compiled(target: Target, [frames, batch, classes]: [usize; 3], width: usize) -> Result<Profile> {
    let (mut graph, mut prog) = (Graph::new(target), Sequence::new());
    let plan = Plan::new(
        graph.target(),
        Shape {
            dtype: DType::F32,
            frames,
            batch,
            classes,
        },
        params(0, width, 1),
        Strategy::Auto,
    )?;
    let data = ctc::create_input(&mut graph, "data", &plan, Layout::TimeMajor)?;
    graph.host_write("data", &data)?;
    ctc::beam_search(&mut graph, &mut prog, &data, None, &plan)?;
    Ok(graph.compile(prog)?.profile())
}

fn profiled(
    device: &Device,
    logits: &Array3<f32>,
    width: usize,
    strategy: Strategy,
) -> Result<Profile> {
    let lengths = vec![logits.dim().0 as u32; logits.dim().1];
    Ok(run(
        device,
        logits.view(),
        &lengths,
        &plan(device, logits.view(), params(0, width, 1), strategy)?,
    )?
    .1)
}

#[test]
fn spreading_an_entry_saves_cycles() -> Result<()> {
    let logits = random_logits([100, 8, 32], 10.0, &mut SmallRng::seed_from_u64(1));
    let [spread, cramped] = [1472, 8].map(|tiles| {
        profiled(&Device::new("mk2", tiles, 1), &logits, 16, Strategy::Staged).unwrap()
    });
    assert!(spread.tiles_used >= 128 && spread.exchange_bytes > 0);
    assert!(spread.cycles.total < cramped.cycles.total);
    Ok(())
}

#[test]
fn auto_takes_the_cheaper_strategy() -> Result<()> {
    for (tiles, batch, width) in [(1472, 2, 100), (1472, 2, 1), (4, 48, 16), (64, 8, 16)] {
        let (device, logits) = (
            Device::new("mk2", tiles, 1),
            random_logits([40, batch, 32], 10.0, &mut SmallRng::seed_from_u64(2)),
        );
        let cycles = |strategy| {
            profiled(&device, &logits, width, strategy)
                .unwrap()
                .cycles
                .total
        };
        assert_eq!(
            cycles(Strategy::Auto),
            cycles(Strategy::Staged).min(cycles(Strategy::Fused)),
            "{tiles} {batch} {width}"
        );
    }
    let logits = Array3::<f32>::zeros([500, 1, 32]);
    assert_eq!(
        plan(
            &Target::host().into(),
            logits.view(),
            params(0, 100, 1),
            Strategy::Auto
        )?
        .strategy(),
        Strategy::Fused
    );
    Ok(())
}

#[test]
fn memory_a_tile_falls_as_tiles_are_added() -> Result<()> {
    let targets = [
        Target::mk2().with_tiles(184)?,
        Target::mk2().with_tiles(736)?,
        Target::mk2(),
        Target::mk2().with_ipus(2)?,
    ];
    let profiles = targets.map(|target| compiled(target, [1000, 8, 1024], 16).unwrap());
    assert!(
        profiles
            .is_sorted_by(|fewer, more| fewer.memory.max_tile_bytes > more.memory.max_tile_bytes)
    );
    assert!(profiles[3].tiles_used > 1472);
    Ok(())
}

#[test]
fn large_searches_fit_one_chip() -> Result<()> {
    for (shape, width) in [
        ([648, 8, 32], 100),
        ([648, 8, 32], 1024),
        ([65, 4, 6625], 100),
        ([30_000, 1, 32], 16),
    ] {
        compiled(Target::mk2(), shape, width)?;
    }
    Ok(())
}

#[test]
fn cycles_grow_more_slowly_than_the_beam_squared() -> Result<()> {
    let logits = random_logits([4, 1, 1100], 0.0, &mut SmallRng::seed_from_u64(3));
    let [narrow, wide] = [128, 1024].map(|width| {
        profiled(&Device::new("mk2", 64, 1), &logits, width, Strategy::Staged).unwrap()
    });
    assert!(wide.cycles.total < 16 * narrow.cycles.total);
    Ok(())
}

#[test]
fn any_view_and_mapping_will_do_and_stays_as_it_is() -> Result<()> {
    let (device, rng) = (
        Device::new("mk1", 13, 2).strict(),
        &mut SmallRng::seed_from_u64(4),
    );
    let logits = random_logits([11, 3, 7], 2.0, rng);
    let expected = decode(
        &device,
        logits.view(),
        &[11; 3],
        params(2, 5, 1),
        Strategy::Fused,
    )?;
    for strategy in [Strategy::Staged, Strategy::Fused] {
        let (mut graph, mut prog) = (Graph::new(device.target.clone()), Sequence::new());
        let data = graph
            .variable::<f32>("data", [7, 3, 11])?
            .dim_shuffle([2, 1, 0])?
            .reverse(0)?;
        random_mapping(&mut graph, &data, rng)?;
        let (mapping, input) = (graph.tile_mapping(&data)?, graph.host_write("data", &data)?);
        let decoded = ctc::beam_search(
            &mut graph,
            &mut prog,
            &data,
            None,
            &plan(&device, logits.view(), params(2, 5, 1), strategy)?,
        )?;
        assert_eq!(graph.tile_mapping(&data)?, mapping);
        let log_probs = graph.host_read("log_probs", &decoded.log_probs.reinterpret::<u32>()?)?;
        let mut engine = graph.compile_with([prog], &device.options)?;
        engine.run_with(Io::new().input_array(&input, logits.view()))?;
        let copied = engine
            .profile()
            .variables
            .iter()
            .any(|variable| variable.name == "ctc/frames");
        assert_eq!(copied, strategy == Strategy::Staged);
        assert!(
            engine
                .read(&log_probs)?
                .into_iter()
                .eq(expected.iter().map(|paths| paths[0].1))
        );
    }
    Ok(())
}

#[test]
fn the_graph_does_not_grow_with_the_frames() -> Result<()> {
    let [usual, long] =
        [552, 5520].map(|frames| compiled(Target::mk2(), [frames, 8, 32], 16).unwrap());
    assert_eq!(
        (long.vertices, long.steps.len()),
        (usual.vertices, usual.steps.len())
    );
    assert!(long.to_json().len() < usual.to_json().len() * 11 / 10);
    Ok(())
}

#[test]
fn plans_and_mappings_are_pinned() -> Result<()> {
    let (device, logits) = (
        Device::from(Target::mk2()),
        random_logits([184, 8, 32], 10.0, &mut SmallRng::seed_from_u64(5)),
    );
    for (name, strategy) in [("staged", Strategy::Staged), ("fused", Strategy::Fused)] {
        let plan = plan(&device, logits.view(), params(0, 16, 1), strategy)?;
        let profile = profiled(&device, &logits, 16, strategy)?;
        insta::assert_snapshot!(
            name,
            format!(
                "{plan}\n\n{}\n{}",
                profile.mapping_dump(),
                profile.cost_summary()
            )
        );
    }
    Ok(())
}
