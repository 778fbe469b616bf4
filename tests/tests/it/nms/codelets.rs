//! The small codelets of the staged plan, each alone.

use ::codelets::nms::cost::Pace;
use ::codelets::nms::{AnyLive, BoxFormat, Fetch, Layout, OfferForm, Select, Store};
use poplar_sim::{Bool, DType, Target, TensorList};
use tests::harness::Harness;

const TWO_CLASSES: Layout = Layout {
    format: BoxFormat::Xyxy,
    box_type: DType::F32,
    score_type: DType::F32,
    row_len: 4,
    scores_per_box: 2,
    scores_per_row: 2,
    reports_corners: false,
};
const GONE: f32 = f32::NEG_INFINITY;
const NO_KEY: (f32, u32) = (GONE, u32::MAX);

fn pace() -> Pace {
    Pace::of(&Target::mk2(), DType::F32, DType::F32)
}

fn words(keys: &[(f32, u32)]) -> Vec<u32> {
    let pairs = keys.iter().map(|&(score, index)| [score.to_bits(), index]);
    pairs.flatten().collect()
}

#[test]
fn select_lists_the_best_of_what_beats_every_bar() {
    // Each is a bar and two records. Of the two scores of 0.5, only the first beats a bar.
    let offers = [
        [NO_KEY, (0.9, 3), (0.5, 0)],
        [(0.5, 4), (0.8, 7), (0.7, 6)],
        [(0.1, 9), (0.5, 8), (0.2, 10)],
    ];
    let select = |room: usize| {
        let vertex = |h: &mut Harness| Select::<f32> {
            offers: h.input(&words(offers.as_flattened())),
            scores: h.output("scores", room),
            indices: h.output("indices", room),
            classes: h.output("classes", room),
            boxes: h.output::<f32>("boxes", 0).untyped(),
            bar: h.output("bar", 2),
            workspace: Select::<f32>::workspace_len(6),
            form: OfferForm::new(2, &TWO_CLASSES, false, false),
            layout: TWO_CLASSES,
            pace: pace(),
        };
        Harness::run(vertex).unwrap()
    };

    let roomy = select(5);
    assert_eq!(roomy.get::<f32>("scores"), [0.5, 0.9, 0.7, 0.8, GONE]);
    assert_eq!(roomy.get::<u32>("indices"), [0, 3, 6, 7, u32::MAX]);
    assert_eq!(roomy.get::<i32>("classes"), [0, 1, 0, 1, 0]);
    assert_eq!(roomy.get::<u32>("bar"), words(&[(0.5, 4)]));

    let tight = select(2);
    assert_eq!(tight.get::<u32>("indices"), [3, 7]);
    assert_eq!(tight.get::<u32>("bar"), words(&[(0.7, 6)]));
}

#[test]
fn fetch_reads_a_candidates_box_and_not_its_score() {
    let after = Harness::run(|h| Fetch {
        indices: h.input(&[5, 0, u32::MAX]),
        column: h.input(&[10.0, 20.0, 30f32]).untyped(),
        elements: h.output::<f32>("elements", 3).untyped(),
        layout: TWO_CLASSES,
    });
    assert_eq!(after.unwrap().get::<f32>("elements"), [30.0, 10.0, 0.0]);
}

#[test]
fn store_writes_only_its_own_slots() {
    let cases = [
        (0, 2, [0, 0]),
        (0, 3, [7, 0]),
        (1, 4, [6, 7]),
        (3, 6, [0, 5]),
        (4, 7, [0, 0]),
    ];
    for (earlier, length, expected) in cases {
        let after = Harness::run(|h| Store {
            picks: TensorList::rows(&h.input(&[5, 6, 7]).untyped()),
            earlier: h.input(&[earlier]),
            length: h.input(&[length]),
            parts: TensorList::rows(&h.in_out("slots", &[0; 2]).untyped()),
            first_slot: 2,
            slots: 2,
            pace: pace(),
        });
        assert_eq!(after.unwrap().get::<i32>("slots"), expected);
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
