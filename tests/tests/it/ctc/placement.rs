//! What the search costs on the modelled machine.

use anyhow::Result;
use ndarray::Array3;
use poplar_sim::Profile;
use poplar_sim::prelude::*;
use popnn::Strategy;
use popnn::ctc::{self, InputKind, Layout, Plan, Shape};
use rand::prelude::*;
use tests::device::Device;
use tests::views::random_mapping;

use super::{Case, STRATEGIES, host, mk2, params, params_for, seeded_logits};

/// Compiles a search without running it.
fn compiled(target: Target, [frames, batch, classes]: [usize; 3], width: usize) -> Result<Profile> {
    let mut graph = Graph::new(target);
    let mut prog = Sequence::new();

    let shape = Shape {
        dtype: DType::F32,
        frames,
        batch,
        classes,
    };
    let params = params_for(InputKind::Unstated, width, 1);
    let plan = Plan::new(graph.target(), shape, params, Strategy::Auto)?;
    let data = ctc::create_input(&mut graph, "data", &plan, Layout::TimeMajor)?;
    let decoded = ctc::beam_search(&mut graph, &mut prog, &data, None, &plan)?;

    graph.host_write("data", &data)?;
    graph.host_read("labels", &decoded.labels)?;
    Ok(graph.compile(prog)?.profile())
}

/// Runs a search of all the frames.
fn profiled(
    device: &Device,
    logits: &Array3<f32>,
    width: usize,
    strategy: Strategy,
) -> Result<(Plan, Profile)> {
    let (frames, batch, _) = logits.dim();
    let lengths = vec![frames as u32; batch];
    let case = Case::new(logits, &lengths, params(0, width, 1));

    let plan = case.plan(device, strategy)?;
    let (_, profile) = case.run(device, &plan)?;
    Ok((plan, profile))
}

#[test]
fn spreading_an_entry_saves_cycles() -> Result<()> {
    let logits = seeded_logits([100, 8, 32], 10.0, 1);
    let (_, spread) = profiled(&mk2(), &logits, 16, Strategy::Staged)?;
    let (_, cramped) = profiled(&Device::new("mk2", 8, 1), &logits, 16, Strategy::Staged)?;

    assert!(spread.tiles_used >= 128 && spread.exchange_bytes > 0);
    assert!(spread.cycles.total < cramped.cycles.total);
    Ok(())
}

#[test]
fn auto_takes_the_cheaper_strategy() -> Result<()> {
    for (tiles, batch, width) in [(1472, 2, 100), (1472, 2, 1), (4, 48, 16), (64, 8, 16)] {
        let device = Device::new("mk2", tiles, 1);
        let logits = seeded_logits([40, batch, 32], 10.0, 2);
        let cycles = |strategy| -> Result<u64> {
            let (_, profile) = profiled(&device, &logits, width, strategy)?;
            Ok(profile.cycles.total)
        };

        let least = cycles(Strategy::Staged)?.min(cycles(Strategy::Fused)?);
        assert_eq!(cycles(Strategy::Auto)?, least, "{tiles} {batch} {width}");
    }

    let logits = Array3::<f32>::zeros([500, 1, 32]);
    let plan = Case::padded(&logits, params(0, 100, 1)).plan(&host(), Strategy::Auto)?;
    assert_eq!(plan.strategy(), Strategy::Fused);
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

    let peaks = profiles.iter().map(|profile| profile.memory.max_tile_bytes);
    assert!(peaks.is_sorted_by(|fewer, more| fewer > more));
    assert!(profiles[3].tiles_used > 1472);
    Ok(())
}

#[test]
fn large_searches_fit_one_chip() -> Result<()> {
    for (shape, width) in [
        ([648, 8, 32], 100),
        ([648, 8, 32], 1024),
        ([65, 4, 6625], 100),
        ([90_000, 1, 32], 16),
        ([1_000_000, 1, 32], 16),
        ([800, 1, 156_000], 16),
        ([100, 4, 156_000], 100),
        ([10, 1, 5_000_000], 16),
    ] {
        compiled(Target::mk2(), shape, width)?;
    }
    Ok(())
}

#[test]
fn more_chips_take_more_frames() -> Result<()> {
    let shape = [2500, 1, 156_000];
    assert!(compiled(Target::mk2(), shape, 16).is_err());
    compiled(Target::mk2().with_ipus(3)?, shape, 16)?;
    Ok(())
}

#[test]
fn cycles_grow_more_slowly_than_the_beam_squared() -> Result<()> {
    let device = Device::new("mk2", 64, 1);
    let logits = seeded_logits([4, 1, 1100], 0.0, 3);
    let (_, narrow) = profiled(&device, &logits, 128, Strategy::Staged)?;
    let (_, wide) = profiled(&device, &logits, 1024, Strategy::Staged)?;

    assert!(wide.cycles.total < 16 * narrow.cycles.total);
    Ok(())
}

#[test]
fn any_view_and_mapping_will_do_and_stays_as_it_is() -> Result<()> {
    let device = Device::new("mk1", 13, 2).strict();
    let logits = seeded_logits([11, 3, 7], 2.0, 4);
    let case = Case::padded(&logits, params(2, 5, 1));
    let expected = case.decode(&device, Strategy::Fused)?;
    let expected: Vec<u32> = expected.iter().map(|paths| paths[0].1).collect();

    for strategy in STRATEGIES {
        let mut graph = Graph::new(device.target.clone());
        let mut prog = Sequence::new();
        let stored = graph.variable::<f32>("data", [7, 3, 11])?;
        let data = stored.dim_shuffle([2, 1, 0])?.reverse(0)?;
        random_mapping(&mut graph, &data, &mut SmallRng::seed_from_u64(4))?;

        let mapping = graph.tile_mapping(&data)?;
        let plan = case.plan(&device, strategy)?;
        let decoded = ctc::beam_search(&mut graph, &mut prog, &data, None, &plan)?;
        assert_eq!(graph.tile_mapping(&data)?, mapping);

        let input = graph.host_write("data", &data)?;
        let bits = graph.host_read("bits", &decoded.log_probs.reinterpret::<u32>()?)?;
        let mut engine = graph.compile_with([prog], &device.options)?;
        engine.run_with(Io::new().input_array(&input, logits.view()))?;
        assert_eq!(engine.read(&bits)?, expected);

        let variables = engine.profile().variables;
        let is_copied = variables
            .iter()
            .any(|variable| variable.name == "ctc/frames");
        assert_eq!(is_copied, strategy == Strategy::Staged);
    }
    Ok(())
}

#[test]
fn the_graph_does_not_grow_with_a_usual_length() -> Result<()> {
    let short = compiled(Target::mk2(), [368, 8, 32], 16)?;
    let long = compiled(Target::mk2(), [3680, 8, 32], 16)?;

    assert_eq!(long.vertices, short.vertices);
    assert_eq!(long.steps.len(), short.steps.len());
    assert!(long.to_json().len() < short.to_json().len() * 11 / 10);
    Ok(())
}

#[test]
fn plans_and_mappings_are_pinned() -> Result<()> {
    let logits = seeded_logits([184, 8, 32], 10.0, 5);
    for (name, strategy) in [("staged", Strategy::Staged), ("fused", Strategy::Fused)] {
        let (plan, profile) = profiled(&mk2(), &logits, 16, strategy)?;
        let text = format!(
            "{plan}\n\n{}\n{}",
            profile.mapping_dump(),
            profile.cost_summary()
        );
        insta::assert_snapshot!(name, text);
    }
    Ok(())
}
