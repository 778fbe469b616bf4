//! The original's own cases, and one for each wrong answer that it gives.

use poplar_sim::Target;
use popnn::nms::{Classes, Inputs, NmsParams, nms_in_place};
use tests::device::Device;
use tests::nms::{Scene, run, run_with, shape_of};

use super::support::*;

#[test]
fn the_originals_cases() {
    let scene = || Scene::new(&SIX_BOXES, &SIX_SCORES);
    assert_eq!(indices(&check(scene(), keep(3))), [3, 0, 5]);
    assert_eq!(indices(&check(scene(), keep(5))), [3, 0, 5]);
    assert_eq!(indices(&check(scene(), above(0.5, keep(5)))), [3, 0]);

    let decayed = check(scene(), soft(0.5, keep(6)));
    assert_eq!(indices(&decayed), [3, 0, 5, 1, 4, 2]);
    let expected = [0.95, 0.9, 0.3, 0.196612, 0.131075, 0.0646636];
    for (pick, score) in decayed.iter().zip(expected) {
        assert!((pick.score - score).abs() < 1e-5, "{pick:?} for {score}");
    }

    let multi = check(Scene::new(&SIX_BOXES, &TWO_CLASS_SCORES), keep(6));
    assert_eq!(indices(&multi), [3, 0, 1, 5, 4, 5]);
    assert_eq!(classes(&multi), [0, 0, 1, 1, 1, 0]);
}

#[test]
fn by_default_a_graph_keeps_every_survivor() {
    // The second is too many for bands.
    for len in [250, 700] {
        let shelf = Scene::apart(&vec![0.5; len]);
        assert_eq!(check(shelf, NmsParams::default()).len(), len);
    }
}

#[test]
fn the_loop_runs_until_the_last_entry_is_dry_and_no_longer() {
    let scenes = [
        Scene::apart(&[0.0; 40]),
        Scene::apart(&[[1.0, 0.0, 0.0, 0.0]; 10].concat()),
        Scene::apart(&[[0.0; 20], [1.0; 20]].concat()),
    ];
    let device = Device::new("mk2", 9, 1);
    let params = above(0.5, keep(40));
    let picks = check_on(&device, &scenes, params);
    assert_eq!(picks.iter().map(Vec::len).collect::<Vec<_>>(), [0, 10, 20]);

    let profile = run(&device, &scenes, &staged(params)).unwrap().profile;
    let select = profile.steps.iter().find(|step| step.name == "nms/select");
    let passes = select.unwrap().executions;
    assert!((1..=5).contains(&passes), "{passes} passes for 20 picks");
}

#[test]
fn no_tile_mixes_two_entries() {
    let mut scenes = scenes(3, 1001, Classes::None);
    scenes[0].scores[1000] = 2.0;
    scenes[1].scores[0] = 2.0;
    for tiles in [2, 7, 1472] {
        let picks = check_on(&Device::new("mk2", tiles, 1), &scenes, keep(10));
        assert_eq!([picks[0][0].index, picks[1][0].index], [1000, 0]);
    }
}

#[test]
fn slots_keep_their_boxes_apart_on_one_tile_and_on_several() {
    let one_tile = Device::new("mk1", 1, 1).strict();
    let picks = check_on(&one_tile, &[Scene::apart(&[1.0; 9])], keep(9));
    assert_eq!(picks[0].len(), 9);

    // These are more slots than one tile is given.
    let scores: Vec<_> = (0..1400).map(|i| (i * 3 % 1400) as f32).collect();
    let three_tiles = Device::new("mk1", 3, 1);
    let picks = check_on(&three_tiles, &[Scene::apart(&scores)], keep(1500));
    assert_eq!(picks[0].len(), 1400);
}

#[test]
fn boxes_without_area_overlap_nothing() {
    for sigma in [0.0, 0.5] {
        for len in [2, 600] {
            let points = Scene::new(&vec![[5.0; 4]; len], &vec![0.5; len]);
            let params = soft(sigma, overlapping(0.0, NmsParams::default()));
            assert_eq!(scores(&check(points, params)), vec![0.5; len]);
        }
    }
}

#[test]
fn a_nan_score_hides_nothing_and_takes_no_slot() {
    let mut scores = [f32::NAN; 70];
    scores[1] = 0.1;
    scores[17] = 0.3;
    scores[69] = 0.2;
    assert_eq!(indices(&check(Scene::apart(&scores), keep(4))), [17, 69, 1]);
}

#[test]
fn flipped_boxes_suppress_and_are_suppressed() {
    let boxes = [[10.0, 10.0, 0.0, 0.0], SQUARE, [0.0, 10.0, 10.0, 0.0]];
    let scene = Scene::new(&boxes, &[0.9, 0.8, 0.7]);
    assert_eq!(indices(&check(scene, keep(3))), [0]);
}

#[test]
fn any_score_above_minus_infinity_is_picked_once() {
    let scene = Scene::apart(&[0.0, f32::MIN, -1.0, f32::NEG_INFINITY, f32::INFINITY]);
    assert_eq!(indices(&check(scene, keep(9))), [4, 0, 2, 1]);
}

#[test]
fn soft_nms_raises_no_score() {
    // Decayed, the score of −1 would rise above the threshold.
    let scene = Scene::new(&[SQUARE; 2], &[0.5, 0.5, -1.0, 0.5]);
    assert_eq!(check(scene, soft(3.0, above(-1.0, keep(12)))).len(), 3);
}

#[test]
fn every_chip_works() {
    let scenes = scenes(1, 4000, Classes::Given);
    let device = Device::new("mk1", 2, 3);
    check_on(&device, &scenes, keep(20));

    let profile = run(&device, &scenes, &staged(keep(20))).unwrap().profile;
    assert_eq!(profile.tiles_used, 6);
}

#[test]
fn boxes_with_very_many_classes_spread_over_tiles() {
    let scenes = scenes(1, 10, Classes::Multi(21_000));
    let found = run(&Target::mk2().into(), &scenes, &keep(5)).unwrap();
    assert_eq!(found.picks, [scenes[0].reference(&keep(5))]);
}

#[test]
fn minus_zero_survives_and_ties_with_zero() {
    let boxes = [[-0.0, 0.0, 1.0, 1.0], [2.0, -0.0, 3.0, 1.0]];
    let picks = check(Scene::new(&boxes, &[-0.0, 0.0]), keep(2));
    assert_eq!(indices(&picks), [0, 1]);
    assert!(picks[0].score.is_sign_negative());
    assert!(picks[0].coordinates[0].is_sign_negative());
}

#[test]
fn ties_go_to_the_lower_box_then_the_lower_class() {
    let scene = Scene {
        scores: vec![0.5; 600 * 3],
        ..Scene::apart(&[0.0; 600])
    };
    for params in [keep(4), NmsParams::default()] {
        let picks = check(scene.clone(), params);
        assert_eq!(indices(&picks[..4]), [0, 0, 0, 1]);
        assert_eq!(classes(&picks[..4]), [0, 1, 2, 0]);
    }
}

#[test]
fn nothing_to_pick_is_no_error() {
    assert!(check(Scene::default(), keep(3)).is_empty());
    assert!(check(Scene::default(), NmsParams::default()).is_empty());
    assert!(check(Scene::apart(&[0.5]), keep(0)).is_empty());
    assert!(check(Scene::apart(&[f32::NAN; 600]), NmsParams::default()).is_empty());
}

#[test]
fn in_place_gives_the_same_picks_in_less_memory() {
    let scenes = scenes(1, 200, Classes::Multi(20));
    let device = Device::new("mk2", 3, 1).strict();
    let params = staged(keep(30));

    let copied = run(&device, &scenes, &params).unwrap();
    let in_place = run_with(&device, &scenes, |graph, prog| {
        let inputs = Inputs::new(graph, &shape_of(&scenes), &params)?;
        Ok((nms_in_place(graph, prog, &inputs, &params)?, inputs))
    })
    .unwrap();

    assert_eq!(in_place.picks, copied.picks);
    assert!(in_place.profile.memory.max_tile_bytes < copied.profile.memory.max_tile_bytes);
}

#[test]
fn a_band_of_ties_and_a_last_pick_far_down_are_both_found() {
    let mut scene = Scene::new(&vec![SQUARE; 3000], &[0.5; 3000]);
    for (number, edges) in scene.boxes.iter_mut().enumerate().skip(700).step_by(100) {
        *edges = [20.0 * number as f32, 0.0, 20.0 * number as f32 + 10.0, 10.0];
    }
    assert_eq!(check(scene.clone(), keep(20)).len(), 20);

    scene.scores = (0..3000).map(|number| -(number as f32)).collect();
    assert_eq!(check(scene, keep(24))[23].index, 2900);
}
