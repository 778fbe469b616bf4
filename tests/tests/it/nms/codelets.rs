//! Each codelet alone, on the last four of the six boxes or on all of them.

use ::codelets::nms::cost::Pace;
use ::codelets::nms::{
    AnyLive, BoxFormat, CollectBoxes, Fetch, Fused, FusedMethod, LoadShard, NO_CANDIDATE, NO_CLASS,
    Record, Rules, Select, Store, Suppress, lane_words,
};
use poplar_sim::{Bool, DType, Target};
use tests::harness::{Downloads, Harness};

use super::support::*;

const HARD: Rules = Rules {
    score_threshold: 0.2,
    iou_threshold: 0.5,
    sigma: None,
    scores_per_box: 1,
    format: BoxFormat::Xyxy,
    box_type: DType::F32,
    score_type: DType::F32,
};
const SOFT: Rules = Rules {
    iou_threshold: 0.0,
    sigma: Some(0.5),
    ..HARD
};
const MULTI: Rules = Rules {
    scores_per_box: 2,
    ..HARD
};
const FIRST_BOX: usize = 2;
const GONE: f32 = f32::NEG_INFINITY;

fn pace() -> Pace {
    Pace::of(&Target::mk2(), DType::F32, DType::F32)
}

fn words(record: Record<'_, f32>) -> Vec<u32> {
    let mut words = vec![0; 7];
    record.write(&mut words);
    words
}

/// The words of a record of class 0.
fn record(score: f32, index: u32, of_box: usize) -> Vec<u32> {
    words(Record {
        score,
        index,
        box_bytes: bytemuck::bytes_of(&SIX_BOXES[of_box]),
        class: 0,
    })
}

fn load(scores: &[f32], classes: &[i32], extent: &[u32], rules: Rules) -> Downloads {
    let vertex = |h: &mut Harness| LoadShard::<f32, f32> {
        boxes: h.input(SIX_BOXES[FIRST_BOX..].as_flattened()).untyped(),
        scores: h.input(scores),
        classes: h.input(classes),
        extent: h.input(extent),
        lanes: h.output("lanes", lane_words(4, &rules)),
        hull: h.output("hull", 4),
        record: h.output("record", 7),
        entry: 0,
        first_box: FIRST_BOX as u32,
        rules: rules.rounded(),
    };
    Harness::run(vertex).unwrap()
}

/// The scores and the record after one winner.
fn suppress(scores: &[f32], rules: Rules, winner: &[u32]) -> (Vec<f32>, Vec<u32>) {
    let loaded = load(scores, &[], &[], rules);
    let vertex = |h: &mut Harness| Suppress::<f32, f32> {
        winner: h.input(winner),
        boxes: h.input(SIX_BOXES[FIRST_BOX..].as_flattened()).untyped(),
        scores: h.in_out("scores", scores),
        lanes: h.in_out("lanes", &loaded.get("lanes")),
        hull: h.input(&loaded.get("hull")),
        record: h.in_out("record", &loaded.get("record")),
        first_box: FIRST_BOX as u32,
        rules: rules.rounded(),
        pace: pace(),
    };
    let after = Harness::run(vertex).unwrap();
    (after.get("scores"), after.get("record"))
}

#[test]
fn load_reports_the_best_candidate() {
    let best = |scores, rules| load(scores, &[], &[], rules).get::<u32>("record");
    assert_eq!(best(&SIX_SCORES[2..], HARD), record(0.95, 3, 3));
    assert_eq!(best(&TWO_CLASS_SCORES[4..], MULTI), record(0.95, 6, 3));
    assert_eq!(best(&[0.2, f32::NAN, 0.0, -1.0], HARD), words(Record::NONE));

    let loaded = load(&[0.6, 0.95, 0.5, 0.1], &[4, 5, 6, 7], &[], HARD);
    assert_eq!(Record::<f32>::read(&loaded.get("record"), 16).class, 5);
    assert_eq!(loaded.get::<f32>("hull"), [0.0, -0.1, 1.0, 11.1]);
}

#[test]
fn load_stops_at_the_extent() {
    let best = |extent| load(&SIX_SCORES[2..], &[], &[extent], HARD).get::<u32>("record");
    assert_eq!(best(100), record(0.95, 3, 3));
    assert_eq!(best(3), record(0.6, 2, 2));
    assert_eq!(best(1), words(Record::NONE));
}

#[test]
fn suppress_applies_a_winner_from_this_shard_or_another() {
    let scores = &SIX_SCORES[2..];
    let own = record(0.95, 3, 3);

    let (after, best) = suppress(scores, HARD, &own);
    assert_eq!(after, [0.6, GONE, GONE, 0.3]);
    assert_eq!(best, record(0.6, 2, 2));

    let (after, best) = suppress(scores, HARD, &record(0.99, 0, 0));
    assert_eq!(after, [GONE, 0.95, 0.5, 0.3]);
    assert_eq!(best, own);

    let (after, best) = suppress(scores, HARD, &words(Record::NONE));
    assert_eq!(after, scores);
    assert_eq!(best, own);

    let (after, best) = suppress(&TWO_CLASS_SCORES[4..], MULTI, &record(0.95, 6, 3));
    assert_eq!(after, [0.4, 0.6, GONE, 0.05, GONE, 0.5, 0.3, 0.7]);
    assert_eq!(best, record(0.7, 11, 5));

    let (after, _) = suppress(scores, SOFT, &own);
    assert!((after[2] - 0.131075).abs() < 1e-5 && after[0] == 0.6);
}

#[test]
fn select_takes_the_first_of_the_best_and_counts_it() {
    let select = |records: &[Vec<u32>], length: i32| {
        let vertex = |h: &mut Harness| Select {
            records: h.input(&records.concat()),
            winner: h.output("winner", 7),
            length: h.in_out("length", &[length]),
            live: h.output("live", 1),
            slots: 3,
            score_threshold: GONE,
        };
        let after = Harness::run(vertex).unwrap();
        let is_live = after.get::<Bool>("live")[0].get();
        (
            after.get::<u32>("winner"),
            after.get::<i32>("length")[0],
            is_live,
        )
    };

    let none = words(Record::NONE);
    let best = record(-0.25, 2, 2);
    let records = [
        none.clone(),
        record(-0.5, 1, 1),
        best.clone(),
        record(-0.25, 5, 5),
    ];
    assert_eq!(select(&records, 0), (best.clone(), 1, true));
    assert_eq!(select(&records, 2), (best, 3, false));
    assert_eq!(select(&records[..1], 1), (none, 1, false));
}

#[test]
fn fetch_reads_the_winners_box_and_not_its_score() {
    for (index, expected) in [(5, 30), (NO_CANDIDATE, 0)] {
        let after = Harness::run(|h| Fetch {
            index: h.input(&[index]),
            row: h.input(&[10, 20, 30]).untyped(),
            piece: h.output("piece", 1),
            scores_per_box: 2,
        });
        assert_eq!(after.unwrap().get::<u32>("piece"), [expected]);
    }
}

#[test]
fn store_writes_only_its_own_slot() {
    let store = |winner: &[u32], length: i32| {
        let vertex = |h: &mut Harness| Store::<f32, f32> {
            winner: h.input(winner),
            length: h.input(&[length]),
            indices: h.in_out("indices", &[-1; 2]),
            scores: h.in_out("scores", &[0f32; 2]).untyped(),
            boxes: h.in_out("boxes", &[0f32; 8]).untyped(),
            classes: h.in_out("classes", &[NO_CLASS; 2]),
            first_slot: 2,
            rules: MULTI.rounded(),
        };
        Harness::run(vertex).unwrap()
    };

    let winner = record(0.7, 11, 5);
    let after = store(&winner, 4);
    assert_eq!(after.get::<i32>("indices"), [-1, 5]);
    assert_eq!(after.get::<f32>("scores"), [0.0, 0.7]);
    assert_eq!(after.get::<f32>("boxes"), [[0.0; 4], SIX_BOXES[5]].concat());
    assert_eq!(after.get::<i32>("classes"), [NO_CLASS, 1]);

    for (winner, length) in [(&winner, 2), (&winner, 5), (&words(Record::NONE), 3)] {
        assert_eq!(store(winner, length).get::<i32>("indices"), [-1, -1]);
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
fn both_fused_methods_fill_their_slots_and_pad_the_rest() {
    let fused = |method: FusedMethod, box_numbers| {
        let vertex = |h: &mut Harness| Fused::<f32, f32> {
            boxes: h.input(SIX_BOXES.as_flattened()).untyped(),
            scores: h.input(&SIX_SCORES),
            classes: h.input(&[7, 8, 7, 7, 7, 9]),
            extent: h.input(&[]),
            picked_indices: h.output("indices", 5),
            picked_scores: h.output::<f32>("scores", 5).untyped(),
            picked_boxes: h.output::<f32>("boxes", box_numbers).untyped(),
            picked_classes: h.output("classes", 5),
            length: h.output("length", 1),
            workspace: method.workspace_len(6, 5, &HARD),
            entry: 0,
            method,
            rules: HARD.rounded(),
            pace: pace(),
        };
        Harness::run(vertex).unwrap()
    };
    let pool = fused(FusedMethod::Pool, 20);
    let tree = fused(FusedMethod::Tree, 0);
    let collected = Harness::run(|h| CollectBoxes {
        boxes: h.input(SIX_BOXES.as_flattened()).untyped(),
        indices: h.input(&tree.get("indices")),
        length: h.input(&tree.get("length")),
        picked_boxes: h.output::<f32>("boxes", 20).untyped(),
        pace: pace(),
    })
    .unwrap();

    for after in [&pool, &tree] {
        assert_eq!(after.get::<i32>("indices"), [3, 0, 1, 5, -1]);
        assert_eq!(after.get::<f32>("scores"), [0.95, 0.9, 0.75, 0.3, 0.0]);
        assert_eq!(after.get::<i32>("classes"), [7, 7, 8, 9, NO_CLASS]);
        assert_eq!(after.get::<i32>("length"), [4]);
    }
    for after in [&pool, &collected] {
        let last_two = [SIX_BOXES[5], [0.0; 4]].concat();
        assert_eq!(after.get::<f32>("boxes")[12..], last_two);
    }
}
