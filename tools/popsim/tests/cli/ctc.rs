//! `popsim ctc`, and `popsim demo`.

use crate::sandbox::Sandbox;

/// Probabilities of one entry that can only spell `ab`, with the blank last.
fn three_frames() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("p.npy", &[3, 1, 3], &[1., 0., 0., 0., 0., 1., 0., 1., 0f32]);
    sandbox.save("lengths.npy", &[1], &[3i64]);
    sandbox.write("tokens.txt", "\u{feff}a\r\nb\r\n<blank>");
    sandbox
}

#[test]
fn prints_text_and_saves_labels() {
    let sandbox = three_frames();
    let text =
        sandbox.run("ctc p.npy --input probs --vocab tokens.txt --lengths lengths.npy --out paths");
    assert_eq!(text, "entry  log-prob  path\n    0     0.000  ab\n");
    assert_eq!(
        sandbox.load::<u32>("paths/labels.npy"),
        (vec![1, 1, 3], vec![0, 1, 0])
    );
}

#[test]
fn a_mistake_names_the_flag_that_mends_it() {
    let sandbox = three_frames();
    for (arguments, cause) in [
        ("--input probs", "--blank"),
        ("--blank -1", "--input probs"),
        ("--blank -1 --input log-probs", "--input"),
        (
            "--blank -1 --batch-first --lengths lengths.npy",
            "pass --time-major",
        ),
        (
            "--blank -1 --lengths lengths.npy --out .",
            "--out would replace the input lengths.npy",
        ),
        ("--blank -1 --beam-width 1000000000", "beam width"),
    ] {
        sandbox.fails(&format!("ctc p.npy {arguments}"), 1, cause);
    }
}

#[test]
fn the_layout_is_inferred_or_asked_for() {
    let sandbox = Sandbox::new();
    let frames = [[0., 9., 0.], [9., 0., 0.], [0., 0., 9.], [-100f32; 3]];
    sandbox.save("one.npy", &[1, 4, 3], frames.as_flattened());
    assert!(sandbox.run("ctc one.npy --blank 0").ends_with("  [1, 2]\n"));

    sandbox.save(
        "two.npy",
        &[2, 4, 3],
        [frames; 2].as_flattened().as_flattened(),
    );
    sandbox.fails("ctc two.npy --blank 0", 1, "--time-major or --batch-first");
    for (flag, entries) in [("--batch-first", 2), ("--time-major", 4)] {
        let table = sandbox.run(&format!("ctc two.npy --blank 0 {flag}"));
        assert_eq!(table.lines().count(), 1 + entries);
    }
    sandbox.fails("ctc two.npy --batch-first --time-major", 2, "--time-major");
}

/// Two frames that sound like `b`, and a model and a hotword that each prefer `a`.
fn doubtful_word() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("p.npy", &[2, 3], &[0., 0.4, 0.6, 1., 0., 0f32]);
    sandbox.write("tokens.txt", "<blank>\na\nb\n");
    sandbox.write("hot.txt", "\u{feff}A\r\n\r\n");
    let unigrams = "-9 <unk>\n-99 <s>\n0 </s>\n-1 A\n-3 B";
    let model = format!("\\data\\\nngram 1=5\n\\1-grams:\n{unigrams}\n\\end\\\n");
    sandbox.write("m.arpa", &model);
    sandbox
}

const DOUBTFUL: &str = "ctc p.npy --input probs --vocab tokens.txt";

#[test]
fn a_model_or_a_hotword_changes_the_text() {
    let sandbox = doubtful_word();
    for (flags, text) in [
        ("", "b"),
        ("--lm m.arpa", "a"),
        ("--lm m.arpa --alpha 0 --beta -1", "b"),
        ("--lm m.arpa --lm-unit token --target mk2 --strict", "a"),
        ("--hotwords hot.txt --margin 5", "a"),
        ("--hotwords hot.txt --hotword-weight -1", "b"),
    ] {
        let printed = sandbox.run(&format!("{DOUBTFUL} --format text {flags}"));
        assert_eq!(printed.trim_end(), text, "{flags}");
    }
}

#[test]
fn chunks_give_the_same_output_and_have_a_profile() {
    let sandbox = doubtful_word();
    let whole = format!("{DOUBTFUL} --lm m.arpa --times --top-paths 2 --json");
    let chunked = sandbox.run(&format!("{whole} --chunk 1 --profile p.json"));
    assert_eq!(chunked, sandbox.run(&whole));
    assert!(sandbox.read("p.json").contains("ctc/search/look_up"));
}

#[test]
fn a_scoring_flag_that_would_be_ignored_is_refused() {
    let sandbox = doubtful_word();
    sandbox.write("bad.txt", "a\nabc\n");
    for (flags, status, cause) in [
        ("--alpha 1", 2, "--lm"),
        ("--beta 1", 2, "--hotwords"),
        ("--chunk 0", 2, "--chunk"),
        ("--margin -1", 1, "margin"),
        ("--lm m.arpa --alpha -1", 1, "alpha"),
        ("--lm none.arpa", 1, "none.arpa"),
        ("--hotwords bad.txt", 1, "`abc`"),
        ("--lm m.arpa --profile m.arpa", 1, "would replace"),
    ] {
        sandbox.fails(&format!("{DOUBTFUL} {flags}"), status, cause);
    }
    sandbox.fails("ctc p.npy --blank 0 --lm m.arpa", 2, "--vocab");
}

#[test]
fn the_demo_hears_the_speech_and_sees_the_objects() {
    let text = Sandbox::new().run("demo");
    assert!(
        text.contains("THE LITTLE BOAT CAME BACK TO THE HARBOUR"),
        "{text}"
    );
    assert!(text.contains("entry 0: 3 detections"), "{text}");
}
