//! The original's own cases, one for each wrong answer that it gives, and bad input.

use ndarray::{Array1, Array2};
use poplar_sim::prelude::*;
use popnn::nms::{
    Classes, DataError, Inputs, MAX_BATCH, NO_CLASS, Plan, Shape, Suppressor, nms, nms_in_place,
};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tests::nms::run_with;

use super::*;

const SQUARE: [f32; 4] = [0.0, 0.0, 10.0, 10.0];

/// Unit squares that do not touch.
fn apart(scores: &[f32]) -> Scene {
    let boxes: Vec<_> = (0..scores.len())
        .map(|i| 2.0 * i as f32)
        .map(|x| [x, 0.0, x + 1.0, 1.0])
        .collect();
    Scene::new(&boxes, scores)
}

/// The picks of `float16` inputs, on which every plan agrees.
fn check_half(scene: &Scene, params: NmsParams) -> Vec<Detection> {
    let boxes = Array2::from(scene.boxes.clone()).mapv(f16::from_f32);
    let scores = Array1::from(scene.scores.clone()).mapv(f16::from_f32);
    let Device { target, options } = Device::new("mk2", 5, 1).strict();
    let [fused, staged, gathered] = every_plan(params).map(|params| {
        let mut suppressor = Suppressor::on(target.clone(), options.clone(), params).unwrap();
        suppressor.filter(boxes.view(), scores.view()).unwrap()
    });
    assert_eq!(
        [bits(&staged), bits(&gathered)],
        [bits(&fused), bits(&fused)]
    );
    fused
}

#[test]
fn the_originals_cases() {
    let scene = || Scene::new(&SIX_BOXES, &SIX_SCORES);
    assert_eq!(indices(&check(scene(), keep(3))), [3, 0, 5]);
    assert_eq!(indices(&check(scene(), keep(5))), [3, 0, 5]);
    assert_eq!(
        indices(&check(
            scene(),
            NmsParams {
                score_threshold: 0.5,
                ..keep(5)
            }
        )),
        [3, 0]
    );

    let soft = check(
        scene(),
        NmsParams {
            sigma: 0.5,
            ..keep(6)
        },
    );
    assert_eq!(indices(&soft), [3, 0, 5, 1, 4, 2]);
    for (pick, score) in soft
        .iter()
        .zip([0.95, 0.9, 0.3, 0.196612, 0.131075, 0.0646636])
    {
        assert!(
            (pick.score - score).abs() < 1e-5,
            "{pick:?} should score {score}"
        );
    }

    let multi = check(Scene::new(&SIX_BOXES, &TWO_CLASS_SCORES), keep(6));
    assert_eq!(indices(&multi), [3, 0, 1, 5, 4, 5]);
    assert_eq!(
        multi.iter().map(|pick| pick.class).collect::<Vec<_>>(),
        [0, 0, 1, 1, 1, 0]
    );
}

#[test]
fn the_loop_runs_until_the_last_entry_is_dry_and_no_longer() {
    let scenes = [
        apart(&[0.0; 40]),
        apart(&[[1.0, 0.0, 0.0, 0.0]; 10].concat()),
        apart(&[[0.0; 20], [1.0; 20]].concat()),
    ];
    let (device, params) = (
        Device::new("mk2", 9, 1),
        NmsParams {
            score_threshold: 0.5,
            ..keep(40)
        },
    );
    assert_eq!(
        check_on(&device, &scenes, params)
            .iter()
            .map(Vec::len)
            .collect::<Vec<_>>(),
        [0, 10, 20]
    );
    let (_, profile) = run(
        &device,
        &scenes,
        &NmsParams {
            strategy: Strategy::Staged,
            ..params
        },
    )
    .unwrap();
    let select = profile
        .steps
        .iter()
        .find(|step| step.name == "nms/select")
        .unwrap();
    assert_eq!(select.executions, 21);
}

#[test]
fn no_tile_mixes_two_entries() {
    let mut rng = SmallRng::seed_from_u64(2);
    let mut scenes = [0; 3].map(|_| Scene::detected(&mut rng, 1001, Classes::None));
    (scenes[0].scores[1000], scenes[1].scores[0]) = (2.0, 2.0);
    for tiles in [2, 7, 1472] {
        let picks = check_on(&Device::new("mk2", tiles, 1), &scenes, keep(10));
        assert_eq!([picks[0][0].index, picks[1][0].index], [1000, 0]);
    }
}

#[test]
fn slots_keep_their_boxes_apart_on_one_tile_and_on_several() {
    assert_eq!(
        check_on(
            &Device::new("mk1", 1, 1).strict(),
            &[apart(&[1.0; 9])],
            keep(9)
        )[0]
        .len(),
        9
    );
    // More slots than one tile is given.
    let scores: Vec<_> = (0..1200).map(|i| (i * 7 % 1200) as f32).collect();
    assert_eq!(
        check_on(&Device::new("mk1", 3, 1), &[apart(&scores)], keep(1300))[0].len(),
        1200
    );
}

#[test]
fn half_areas_and_sides_do_not_overflow() {
    let boxes = [
        [-4e4, -4e4, 4e4, 4e4],
        [-4e4, -4e4, 4e4, 3e4],
        [0.0, 0.0, 300.0, 300.0],
        [8.0, 0.0, 300.0, 300.0],
    ];
    assert_eq!(
        indices(&check_half(
            &Scene::new(&boxes, &[0.9, 0.8, 0.7, 0.6]),
            keep(4)
        )),
        [0, 2]
    );
}

#[test]
fn boxes_without_area_or_with_too_much_overlap_nothing() {
    for empty in [[5.0; 4], [-f32::MAX, -f32::MAX, f32::MAX, f32::MAX]] {
        for sigma in [0.0, 0.5] {
            let picks = check(
                Scene::new(&[empty; 2], &[0.5, 0.25]),
                NmsParams {
                    sigma,
                    iou_threshold: 0.0,
                    ..keep(2)
                },
            );
            assert_eq!(
                picks.iter().map(|pick| pick.score).collect::<Vec<_>>(),
                [0.5, 0.25]
            );
        }
    }
}

#[test]
fn a_nan_score_hides_nothing_and_takes_no_slot() {
    let mut scores = [f32::NAN; 70];
    (scores[1], scores[17], scores[69]) = (0.1, 0.3, 0.2);
    assert_eq!(indices(&check(apart(&scores), keep(4))), [17, 69, 1]);
}

#[test]
fn flipped_boxes_suppress_and_are_suppressed() {
    let boxes = [[10.0, 10.0, 0.0, 0.0], SQUARE, [0.0, 10.0, 10.0, 0.0]];
    assert_eq!(
        indices(&check(Scene::new(&boxes, &[0.9, 0.8, 0.7]), keep(3))),
        [0]
    );
}

#[test]
fn any_score_above_minus_infinity_is_picked_once() {
    let scores = [0.0, f32::MIN, -1.0, f32::NEG_INFINITY, f32::INFINITY];
    assert_eq!(indices(&check(apart(&scores), keep(9))), [4, 0, 2, 1]);
}

#[test]
fn the_threshold_is_not_rounded_to_half() {
    // 0.3 rounds up in `float16`, so both scores pass, and the second must be suppressed.
    let params = NmsParams {
        score_threshold: 0.3,
        ..keep(2)
    };
    assert_eq!(
        indices(&check_half(&Scene::new(&[SQUARE; 2], &[0.3; 2]), params)),
        [0]
    );
}

#[test]
fn soft_nms_raises_no_score_and_rounds_once() {
    let params = NmsParams {
        sigma: 3.0,
        score_threshold: -1.0,
        ..keep(12)
    };
    // Decayed, the score of −1 would rise above the threshold.
    assert_eq!(
        check(Scene::new(&[SQUARE; 2], &[0.5, 0.5, -1.0, 0.5]), params).len(),
        3
    );

    let scene = Scene::new(&[SQUARE; 12], &[0.75; 12]);
    let rounded = scene
        .reference(&params)
        .into_iter()
        .map(|pick| f16::from_f32(pick.score).to_f32());
    assert!(
        check_half(&scene, params)
            .iter()
            .map(|pick| pick.score)
            .eq(rounded)
    );
}

#[test]
fn every_chip_works() {
    let scenes = [Scene::detected(
        &mut SmallRng::seed_from_u64(11),
        4000,
        Classes::Given,
    )];
    let device = Device::new("mk1", 2, 3);
    check_on(&device, &scenes, keep(20));
    let (_, profile) = run(
        &device,
        &scenes,
        &NmsParams {
            strategy: Strategy::Staged,
            ..keep(20)
        },
    )
    .unwrap();
    assert_eq!(profile.tiles_used, 6);
}

#[test]
fn boxes_with_very_many_classes_spread_over_tiles() {
    let scenes = [Scene::detected(
        &mut SmallRng::seed_from_u64(12),
        10,
        Classes::Multi(21_000),
    )];
    let (found, _) = run(&Target::mk2().into(), &scenes, &keep(5)).unwrap();
    assert_eq!(found, [scenes[0].reference(&keep(5))]);
}

#[test]
fn minus_zero_survives_and_ties_with_zero() {
    let picks = check(
        Scene::new(
            &[[-0.0, 0.0, 1.0, 1.0], [2.0, -0.0, 3.0, 1.0]],
            &[-0.0, 0.0],
        ),
        keep(2),
    );
    assert_eq!(indices(&picks), [0, 1]);
    assert!(picks[0].score.is_sign_negative() && picks[0].coordinates[0].is_sign_negative());
}

#[test]
fn ties_go_to_the_lower_box_then_the_lower_class() {
    let scene = Scene {
        scores: vec![0.5; 600 * 3],
        ..apart(&[0.0; 600])
    };
    let picks = check(scene, keep(4));
    assert_eq!(
        picks
            .iter()
            .map(|pick| (pick.index, pick.class))
            .collect::<Vec<_>>(),
        [(0, 0), (0, 1), (0, 2), (1, 0)]
    );
}

#[test]
fn nothing_to_pick_is_no_error() {
    assert!(check(Scene::default(), keep(3)).is_empty());
    assert!(check(apart(&[0.5]), keep(0)).is_empty());
}

#[test]
fn in_place_gives_the_same_picks_in_less_memory() {
    let scenes = [Scene::detected(
        &mut SmallRng::seed_from_u64(5),
        200,
        Classes::Multi(20),
    )];
    let (device, params) = (
        Device::new("mk2", 3, 1).strict(),
        NmsParams {
            strategy: Strategy::Staged,
            ..keep(30)
        },
    );
    let (copied, with_copy) = run(&device, &scenes, &params).unwrap();
    let (in_place, without) = run_with(&device, &scenes, |graph, prog| {
        let inputs = Inputs::new(graph, &tests::nms::shape_of(&scenes), &params)?;
        Ok((nms_in_place(graph, prog, &inputs, &params)?, inputs))
    })
    .unwrap();
    assert_eq!(in_place, copied);
    assert!(without.memory.max_tile_bytes < with_copy.memory.max_tile_bytes);
}

#[test]
fn bad_data_names_its_box() {
    let fault = |spoil: fn(&mut Scene), sigma| {
        let good = Scene {
            classes: vec![0; 100],
            ..apart(&[0.5; 100])
        };
        let mut scenes = [good.clone(), good];
        spoil(&mut scenes[1]);
        let [fused, staged, gathered] = every_plan(NmsParams { sigma, ..keep(1) }).map(|params| {
            run(&Device::new("mk2", 12, 1), &scenes, &params)
                .err()
                .map(|error| error.fault::<DataError>().unwrap().clone())
        });
        assert!(fused == staged && fused == gathered);
        fused
    };
    let coordinates = [0.0, f32::INFINITY, 1.0, 1.0];
    assert_eq!(
        fault(
            |scene| scene.boxes[77] = [0.0, f32::INFINITY, 1.0, 1.0],
            0.0
        ),
        Some(DataError::Coordinate {
            entry: 1,
            index: 77,
            coordinates
        })
    );
    assert_eq!(
        fault(
            |scene| (scene.boxes[77][0], scene.scores[77]) = (f32::NAN, f32::NAN),
            0.0
        ),
        None
    );
    assert_eq!(
        fault(|scene| scene.classes[99] = NO_CLASS, 0.0),
        Some(DataError::Class {
            entry: 1,
            index: 99
        })
    );
    assert_eq!(
        fault(|scene| scene.scores[50] = -0.5, 0.5),
        Some(DataError::NegativeScore {
            entry: 1,
            index: 50,
            score: -0.5
        })
    );
}

#[test]
fn bad_arguments_name_their_cause() {
    let small = Shape::new(2, 10, Classes::None);
    let cases = [
        (
            small,
            NmsParams {
                iou_threshold: 45.0,
                ..keep(1)
            },
            "IoU",
        ),
        (
            small,
            NmsParams {
                iou_threshold: f32::NAN,
                ..keep(1)
            },
            "IoU",
        ),
        (
            small,
            NmsParams {
                score_threshold: f32::NAN,
                ..keep(1)
            },
            "score threshold",
        ),
        (
            small,
            NmsParams {
                sigma: -1.0,
                ..keep(1)
            },
            "sigma",
        ),
        (small, keep(usize::MAX), "limit"),
        (
            Shape {
                batch: MAX_BATCH + 1,
                ..small
            },
            keep(0),
            "limit",
        ),
        (
            Shape::new(1, usize::MAX, Classes::Multi(usize::MAX)),
            keep(1),
            "limit",
        ),
        (
            Shape {
                score_type: DType::I32,
                ..small
            },
            keep(1),
            "float32",
        ),
    ];
    for (shape, params, cause) in cases {
        let message = Plan::new(&Target::mk2(), &shape, &params)
            .unwrap_err()
            .to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(Shape::of(&[2, 10, 5], &[2, 10], None).is_err());
    assert!(Shape::of(&[2, 10, 4], &[2, 11], None).is_err());
    assert!(Shape::of(&[2, 10, 4], &[2, 10], Some(&[10])).is_err());
    assert!(Shape::of(&[2, 10, 4], &[2, 10, 3], Some(&[2, 10, 3])).is_err());

    let (mut graph, mut prog) = (Graph::new(Target::mk2()), Sequence::new());
    let boxes = graph
        .variable_on::<f32>("boxes", [1, 3, 4], 0)
        .unwrap()
        .untyped();
    let inputs = Inputs {
        scores: boxes.index_axis(2, 0).unwrap(),
        boxes,
        classes: None,
    };
    assert!(nms(&mut graph, &mut prog, &inputs, &keep(1)).is_ok());
    assert!(nms_in_place(&mut graph, &mut prog, &inputs, &keep(1)).is_err());
}
