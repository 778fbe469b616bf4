//! What the planner chooses, and whether the profile bears it out.

use poplar_sim::{Graph, Sequence, Target};
use popnn::Strategy;
use popnn::nms::{Classes, Inputs, NmsParams, Plan, Shape, nms};
use tests::device::Device;
use tests::nms::{bits, run, shape_of};

use super::support::*;

#[test]
fn plans_for_usual_shapes() {
    let dense = Shape::new(8, 8400, Classes::None);
    let multi = Shape::new(4, 3549, Classes::Multi(80));
    let small = Shape::new(4000, 100, Classes::Given);
    let large = Shape::new(1, 100_000, Classes::None);
    let vast = Shape::new(1, 3_000_000, Classes::None);
    let huge = Shape::new(1, 6_000_000, Classes::None);

    let mk2 = Target::mk2();
    let host = Target::host().with_tiles(4).unwrap();
    let two_mk1 = Target::mk1().with_ipus(2).unwrap();
    let all = NmsParams::default();
    let gather = NmsParams {
        gather: true,
        ..keep(100)
    };

    let cases = [
        ("dense", &mk2, dense, keep(100)),
        ("dense, gather", &mk2, dense, gather),
        ("dense, host", &host, dense, keep(100)),
        ("dense, all", &mk2, dense, all),
        ("multi-class", &mk2, multi, keep(100)),
        ("multi-class, all", &mk2, multi, all),
        ("many small", &mk2, small, keep(20)),
        ("large, all", &mk2, large, all),
        ("vast, all", &mk2, vast, all),
        ("large, all, host", &host, large, all),
        ("one huge", &two_mk1, huge, keep(100)),
    ];
    let lines = cases.map(|(name, target, shape, params)| {
        format!("{name}: {}", Plan::new(target, &shape, &params).unwrap())
    });
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn a_graph_that_keeps_everything_fits_at_real_sizes() {
    let dense = Shape::new(8, 8400, Classes::Given);
    let multi = Shape::new(4, 3549, Classes::Multi(80));
    let large = Shape::new(1, 100_000, Classes::None);
    let [fused, ..] = every_plan(NmsParams::default());

    let mut cases = vec![(Target::mk2(), dense, fused)];
    for target in [Target::mk1(), Target::mk2()] {
        cases.extend([dense, multi, large].map(|shape| (target.clone(), shape, keep(usize::MAX))));
    }
    for (target, shape, params) in cases {
        let mut graph = Graph::new(target);
        let mut prog = Sequence::new();
        let inputs = Inputs::new(&mut graph, &shape, &params).unwrap();
        let kept = nms(&mut graph, &mut prog, &inputs, &params).unwrap();
        assert!(kept.indices.shape()[1] >= shape.boxes);

        graph.host_write("boxes", &inputs.boxes).unwrap();
        graph.host_write("scores", &inputs.scores).unwrap();
        if let Some(classes) = &inputs.classes {
            graph.host_write("classes", classes).unwrap();
        }
        graph.host_read("boxes", &kept.boxes).unwrap();
        graph.host_read("scores", &kept.scores).unwrap();
        graph.compile(prog).unwrap();
    }
}

#[test]
fn the_limit_on_slots_spares_those_that_can_be_used() {
    let shape = Shape::new(64, 8400, Classes::Multi(80));
    for params in [NmsParams::default(), keep(8400 * 80)] {
        assert!(Plan::new(&Target::host(), &shape, &params).is_ok());
    }
}

#[test]
fn auto_takes_the_plan_that_the_profile_finds_cheaper() {
    let cases = [
        (1472, scenes(2, 8400, Classes::None), 100),
        (4, scenes(8, 2000, Classes::Given), 100),
        (16, scenes(40, 60, Classes::None), 5),
        (1472, scenes(1, 6000, Classes::None), usize::MAX),
        (2, scenes(2, 4000, Classes::None), usize::MAX),
    ];
    for (tiles, scenes, limit) in cases {
        let device = Device::new("mk2", tiles, 1);
        let strategies = [Strategy::Auto, Strategy::Staged, Strategy::Fused];
        let [auto, staged, fused] = strategies.map(|strategy| {
            let params = NmsParams {
                strategy,
                ..keep(limit)
            };
            let cycles = run(&device, &scenes, &params).unwrap().profile.cycles;
            let plan = Plan::new(&device.target, &shape_of(&scenes), &params).unwrap();
            let ratio = plan.cycles() as f64 / (cycles.total - cycles.host) as f64;
            assert!((0.5..2.0).contains(&ratio), "{plan}, for {cycles:?}");
            cycles.total
        });
        assert_eq!(auto, staged.min(fused), "on {tiles} tiles");
    }
}

#[test]
fn a_pass_makes_several_picks_from_a_few_records_of_each_tile() {
    let device = Device::new("mk2", 8, 1);
    let scenes = scenes(1, 8000, Classes::Multi(3));
    let [_, whole_records, keys_alone] = every_plan(keep(100));
    for (params, record_bytes) in [(whole_records, 24), (keys_alone, 8)] {
        let profile = run(&device, &scenes, &params).unwrap().profile;
        let select = profile.steps.iter().find(|step| step.name == "nms/select");
        let select = select.unwrap();
        assert!(select.executions <= 25, "{}", select.executions);
        assert!(select.exchange_bytes <= select.executions * 7 * (8 + 8 * record_bytes));
    }
}

#[test]
fn small_entries_share_a_vertex() {
    let scenes = scenes(5000, 2, Classes::Given);
    for device in [Device::new("host", 3, 1), Device::new("mk2", 7, 2).strict()] {
        let found = run(&device, &scenes, &NmsParams::default()).unwrap();
        assert!(found.profile.vertices < 20, "{}", found.profile.vertices);
        for (picks, scene) in found.picks.iter().zip(&scenes) {
            assert_eq!(bits(picks), bits(&scene.reference(&NmsParams::default())));
        }
    }
}

#[test]
fn kernels_report_the_work_that_the_data_needed() {
    let device = Device::new("mk2", 4, 1);
    let scenes = scenes(1, 4000, Classes::None);
    let compute = |params| {
        run(&device, &scenes, &params)
            .unwrap()
            .profile
            .cycles
            .compute
    };
    for params in every_plan(keep(20)) {
        let hard = compute(params);
        assert!(compute(above(0.8, params)) < hard);
        assert!(compute(soft(0.5, params)) > hard);
    }
}

#[test]
fn a_batch_is_dealt_to_the_chips() {
    let device = Device::new("mk2", 64, 3).strict();
    let scenes = scenes(5, 300, Classes::Given);
    for params in every_plan(keep(5)) {
        let found = run(&device, &scenes, &params).unwrap();
        let mut chips = found.profile.tiles.compute_cycles.chunks(64);
        assert_eq!(chips.len(), 3);
        assert!(chips.all(|chip| chip.iter().any(|&cycles| cycles > 0)));
        assert_eq!(bits(&found.picks[4]), bits(&scenes[4].reference(&params)));
    }
}

#[test]
fn chips_are_not_left_idle_while_memory_is_short() {
    // One tile cannot hold an entry, and there are fewer than two tiles for each.
    let scenes = scenes(5, 5600, Classes::Given);
    let found = run(&Device::new("mk1", 2, 4), &scenes, &keep(5)).unwrap();
    assert_eq!(found.profile.tiles_used, 8);
    for (picks, scene) in found.picks.iter().zip(&scenes) {
        assert_eq!(bits(picks), bits(&scene.reference(&keep(5))));
    }
}

#[test]
fn slots_that_stay_empty_count_towards_memory() {
    // Without them, a cheaper plan would seem to fit.
    let scenes = scenes(2, 1500, Classes::Given);
    let params = above(0.8, keep(8000));
    let found = run(&Device::new("mk1", 3, 1), &scenes, &params).unwrap();
    assert_eq!(bits(&found.picks[0]), bits(&scenes[0].reference(&params)));
}
