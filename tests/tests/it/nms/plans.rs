//! What the planner chooses, and whether the profile bears it out.

use popnn::nms::{Classes, Plan, Shape};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tests::nms::shape_of;

use super::*;

fn scenes(batch: usize, boxes: usize, classes: Classes) -> Vec<Scene> {
    let rng = &mut SmallRng::seed_from_u64(3);
    (0..batch)
        .map(|_| Scene::detected(rng, boxes, classes))
        .collect()
}

#[test]
fn plans_for_usual_shapes() {
    let (dense, multi) = (
        Shape::new(8, 8400, Classes::None),
        Shape::new(4, 3549, Classes::Multi(80)),
    );
    let cases = [
        ("dense", Target::mk2(), dense, keep(100)),
        (
            "dense, gather",
            Target::mk2(),
            dense,
            NmsParams {
                gather: true,
                ..keep(100)
            },
        ),
        (
            "dense, host",
            Target::host().with_tiles(4).unwrap(),
            dense,
            keep(100),
        ),
        ("multi-class", Target::mk2(), multi, keep(100)),
        (
            "many small",
            Target::mk2(),
            Shape::new(4000, 100, Classes::Given),
            keep(20),
        ),
        (
            "one huge",
            Target::mk1().with_ipus(2).unwrap(),
            Shape::new(1, 8_000_000, Classes::None),
            keep(100),
        ),
    ];
    let lines = cases.map(|(name, target, shape, params)| {
        format!("{name}: {}", Plan::new(&target, &shape, &params).unwrap())
    });
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn auto_takes_the_plan_that_the_profile_finds_cheaper() {
    let cases = [
        (1472, scenes(2, 8400, Classes::None)),
        (4, scenes(8, 2000, Classes::Given)),
        (16, scenes(40, 60, Classes::None)),
    ];
    for (tiles, scenes) in cases {
        let device = Device::new("mk2", tiles, 1);
        let [auto, staged, fused] =
            [Strategy::Auto, Strategy::Staged, Strategy::Fused].map(|strategy| {
                let params = NmsParams {
                    strategy,
                    ..keep(if scenes[0].boxes.len() > 100 { 100 } else { 5 })
                };
                let cycles = run(&device, &scenes, &params).unwrap().1.cycles;
                let expected = Plan::new(&device.target, &shape_of(&scenes), &params)
                    .unwrap()
                    .cycles();
                let ratio = expected as f64 / (cycles.total - cycles.host) as f64;
                assert!(
                    (0.5..2.0).contains(&ratio),
                    "{strategy:?} on {tiles} tiles: {expected} for {cycles:?}"
                );
                cycles.total
            });
        assert_eq!(auto, staged.min(fused), "on {tiles} tiles");
    }
}

#[test]
fn a_pass_sends_a_record_from_each_tile_and_the_winner_back() {
    let params = NmsParams {
        strategy: Strategy::Staged,
        ..keep(10)
    };
    for (gather, record_bytes) in [(false, 24), (true, 8)] {
        let device = Device::new("mk2", 8, 1);
        let (_, profile) = run(
            &device,
            &scenes(1, 8000, Classes::Multi(3)),
            &NmsParams { gather, ..params },
        )
        .unwrap();
        let sent = |name: &str| {
            profile
                .steps
                .iter()
                .find(|step| step.name == name)
                .unwrap()
                .exchange_bytes
        };
        assert_eq!(sent("nms/select"), 10 * 7 * record_bytes);
        assert!(sent("nms/suppress") <= 10 * 9 * 28);
    }
}

#[test]
fn kernels_report_the_work_that_the_data_needed() {
    let (device, scenes) = (Device::new("mk2", 4, 1), scenes(1, 4000, Classes::None));
    for params in every_plan(keep(20)) {
        let [soft, hard] = [0.5, 0.0].map(|sigma| {
            run(&device, &scenes, &NmsParams { sigma, ..params })
                .unwrap()
                .1
        });
        let few = run(
            &device,
            &scenes,
            &NmsParams {
                score_threshold: 0.8,
                ..params
            },
        )
        .unwrap()
        .1;
        assert!(
            few.cycles.compute < hard.cycles.compute && hard.cycles.compute < soft.cycles.compute
        );
    }
}

#[test]
fn a_batch_is_dealt_to_the_chips() {
    let (device, scenes) = (
        Device::new("mk2", 64, 3).strict(),
        scenes(5, 300, Classes::Given),
    );
    for (strategy, gather) in [
        (Strategy::Staged, false),
        (Strategy::Staged, true),
        (Strategy::Fused, false),
    ] {
        let (found, profile) = run(
            &device,
            &scenes,
            &NmsParams {
                strategy,
                gather,
                ..keep(5)
            },
        )
        .unwrap();
        let works = |chip: &[u64]| chip.iter().any(|&cycles| cycles > 0);
        assert_eq!(
            profile
                .tiles
                .compute_cycles
                .chunks(64)
                .filter(|chip| works(chip))
                .count(),
            3
        );
        assert_eq!(bits(&found[4]), bits(&scenes[4].reference(&keep(5))));
    }
}

#[test]
fn chips_are_not_left_idle_while_memory_is_short() {
    // One tile cannot hold an entry, and there are fewer than two tiles for each.
    let (device, scenes) = (Device::new("mk1", 2, 4), scenes(5, 5600, Classes::Given));
    let (found, profile) = run(&device, &scenes, &keep(5)).unwrap();
    assert_eq!(profile.tiles_used, 8);
    for (found, scene) in found.iter().zip(&scenes) {
        assert_eq!(bits(found), bits(&scene.reference(&keep(5))));
    }
}

#[test]
fn slots_that_stay_empty_count_towards_memory() {
    // Without them, a cheaper plan would seem to fit.
    let (device, scenes) = (Device::new("mk1", 3, 1), scenes(2, 1500, Classes::Given));
    let params = NmsParams {
        score_threshold: 0.8,
        ..keep(8000)
    };
    let (found, _) = run(&device, &scenes, &params).unwrap();
    assert_eq!(bits(&found[0]), bits(&scenes[0].reference(&params)));
}
