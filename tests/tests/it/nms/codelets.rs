//! Each codelet alone, on the last four of the six boxes or on all of them.

use ::codelets::nms::cost::Pace;
use ::codelets::nms::{
    AnyLive, BoxFormat, Fetch, Fused, Load, NO_CLASS, Record, Rules, Select, Store, Suppress,
};
use poplar_sim::Bool;
use tests::harness::{Downloads, Harness};

use super::*;

const HARD: Rules = Rules {
    score_threshold: 0.2,
    iou_threshold: 0.5,
    sigma: 0.0,
    format: BoxFormat::Xyxy,
    scores_per_box: 1,
};
const MULTI: Rules = Rules {
    scores_per_box: 2,
    ..HARD
};
const FIRST_BOX: usize = 2;

fn record(score: f32, index: u32, of_box: usize) -> Record {
    Record {
        score,
        index,
        coordinates: SIX_BOXES[of_box],
        class: 0,
    }
}

fn words(record: Record) -> [u32; 7] {
    bytemuck::cast(record)
}

fn load(scores: &[f32], classes: &[i32], rules: Rules) -> Downloads {
    let vertex = |h: &mut Harness| Load {
        boxes: h.input(SIX_BOXES[FIRST_BOX..].as_flattened()),
        scores: h.input(scores),
        classes: h.input(classes),
        lanes: h.output("lanes", Load::lane_words(4)),
        hull: h.output("hull", 4),
        record: h.output("record", 7),
        entry: 0,
        first_box: FIRST_BOX as u32,
        rules,
    };
    Harness::run(vertex).unwrap()
}

/// The scores and the record after one winner.
fn suppress(scores: &[f32], rules: Rules, winner: Record) -> (Vec<f32>, Record) {
    let loaded = load(scores, &[], rules);
    let after = Harness::run(|h| Suppress {
        winner: h.input(&words(winner)),
        boxes: h.input(SIX_BOXES[FIRST_BOX..].as_flattened()),
        scores: h.in_out("scores", scores),
        lanes: h.in_out("lanes", &loaded.get("lanes")),
        hull: h.input(&loaded.get("hull")),
        record: h.in_out("record", &loaded.get("record")),
        first_box: FIRST_BOX as u32,
        rules,
        pace: Pace::of(&Target::mk2()),
    })
    .unwrap();
    (after.get("scores"), Record::read(&after.get("record")))
}

#[test]
fn load_reports_the_best_candidate() {
    let best = |scores, classes, rules| Record::read(&load(scores, classes, rules).get("record"));
    assert_eq!(
        best(&SIX_SCORES[2..], &[4, 5, 6, 7], HARD),
        Record {
            class: 5,
            ..record(0.95, 3, 3)
        }
    );
    assert_eq!(best(&TWO_CLASS_SCORES[4..], &[], MULTI), record(0.95, 6, 3));
    assert_eq!(best(&[0.2, f32::NAN, 0.0, -1.0], &[], HARD), Record::NONE);
    assert_eq!(
        load(&[0.6, 0.95, 0.5, 0.1], &[], HARD).get::<f32>("hull"),
        [0.0, -0.1, 1.0, 11.1]
    );
}

#[test]
fn suppress_applies_a_winner_from_this_shard_or_another() {
    let gone = f32::NEG_INFINITY;
    let (own, other) = (record(0.95, 3, 3), record(0.99, 0, 0));
    assert_eq!(
        suppress(&SIX_SCORES[2..], HARD, own),
        (vec![0.6, gone, gone, 0.3], record(0.6, 2, 2))
    );
    assert_eq!(
        suppress(&SIX_SCORES[2..], HARD, other),
        (vec![gone, 0.95, 0.5, 0.3], own)
    );
    assert_eq!(
        suppress(&SIX_SCORES[2..], HARD, Record::NONE),
        (SIX_SCORES[2..].to_vec(), own)
    );

    let (scores, best) = suppress(&TWO_CLASS_SCORES[4..], MULTI, record(0.95, 6, 3));
    assert_eq!(
        (scores, best),
        (
            vec![0.4, 0.6, gone, 0.05, gone, 0.5, 0.3, 0.7],
            record(0.7, 11, 5)
        )
    );

    let (scores, _) = suppress(&SIX_SCORES[2..], Rules { sigma: 0.5, ..HARD }, own);
    assert!(
        (scores[2] - 0.131075).abs() < 1e-5 && scores[0] == 0.6,
        "{scores:?}"
    );
}

#[test]
fn select_takes_the_first_of_the_best_and_counts_it() {
    let select = |records: &[Record], length: i32| {
        let after = Harness::run(|h| Select {
            records: h.input(bytemuck::cast_slice(records)),
            winner: h.output("winner", 7),
            length: h.in_out("length", &[length]),
            live: h.output("live", 1),
            slots: 3,
        })
        .unwrap();
        (
            Record::read(&after.get("winner")),
            after.get::<i32>("length")[0],
            after.get::<Bool>("live") == [Bool::TRUE],
        )
    };
    let records = [
        Record::NONE,
        record(-0.5, 1, 1),
        record(-0.25, 2, 2),
        record(-0.25, 5, 5),
    ];
    assert_eq!(select(&records, 0), (records[2], 1, true));
    assert_eq!(select(&records, 2), (records[2], 3, false));
    assert_eq!(select(&[Record::NONE; 2], 1), (Record::NONE, 1, false));
}

#[test]
fn fetch_reads_the_winners_box_and_not_its_score() {
    for (winner, expected) in [(record(0.5, 5, 2), 30), (Record::NONE, 0)] {
        let key = &words(winner)[..Record::KEY_WORDS];
        let after = Harness::run(|h| Fetch {
            key: h.input(key),
            row: h.input(&[10, 20, 30]),
            word: h.output("word", 1),
            rules: MULTI,
        });
        assert_eq!(after.unwrap().get::<u32>("word"), [expected]);
    }
}

#[test]
fn store_writes_only_its_own_slot() {
    let store = |winner: Record, length: i32| {
        let after = Harness::run(|h| Store {
            winner: h.input(&words(winner)),
            length: h.input(&[length]),
            indices: h.in_out("indices", &[-1; 2]),
            scores: h.in_out("scores", &[0.0; 2]),
            boxes: h.in_out("boxes", &[0.0; 8]),
            classes: h.in_out("classes", &[NO_CLASS; 2]),
            first_slot: 2,
            rules: MULTI,
        })
        .unwrap();
        (
            after.get::<i32>("indices"),
            after.get::<f32>("scores"),
            after.get::<f32>("boxes"),
            after.get::<i32>("classes"),
        )
    };
    let winner = record(0.7, 11, 5);
    assert_eq!(
        store(winner, 4),
        (
            vec![-1, 5],
            vec![0.0, 0.7],
            [[0.0; 4], SIX_BOXES[5]].concat(),
            vec![NO_CLASS, 1]
        )
    );
    for (winner, length) in [(winner, 2), (winner, 5), (Record::NONE, 3)] {
        assert_eq!(store(winner, length).0, [-1, -1]);
    }
}

#[test]
fn any_live_asks_for_some_entry_and_not_all() {
    for (live, expected) in [([false, true], true), ([false, false], false)] {
        let after = Harness::run(|h| AnyLive {
            live: h.input(&live.map(Bool::from)),
            any: h.output("any", 1),
        });
        assert_eq!(after.unwrap().get::<Bool>("any"), [expected.into()]);
    }
}

#[test]
fn fused_fills_its_slots_and_pads_the_rest() {
    let after = Harness::run(|h| Fused {
        boxes: h.input(SIX_BOXES.as_flattened()),
        scores: h.input(&SIX_SCORES),
        classes: h.input(&[7, 8, 7, 7, 7, 9]),
        picked_indices: h.output("indices", 5),
        picked_scores: h.output("scores", 5),
        picked_boxes: h.output("boxes", 20),
        picked_classes: h.output("classes", 5),
        length: h.output("length", 1),
        workspace: Fused::workspace_words(6, 5),
        entry: 0,
        rules: HARD,
        pace: Pace::of(&Target::mk2()),
    })
    .unwrap();
    assert_eq!(after.get::<i32>("indices"), [3, 0, 1, 5, -1]);
    assert_eq!(after.get::<f32>("scores"), [0.95, 0.9, 0.75, 0.3, 0.0]);
    assert_eq!(
        after.get::<f32>("boxes")[12..],
        [SIX_BOXES[5], [0.0; 4]].concat()
    );
    assert_eq!(after.get::<i32>("classes"), [7, 7, 8, 9, NO_CLASS]);
    assert_eq!(after.get::<i32>("length"), [4]);
}
