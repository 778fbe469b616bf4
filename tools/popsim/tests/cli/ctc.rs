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

#[test]
fn the_demo_hears_the_speech_and_sees_the_objects() {
    let text = Sandbox::new().run("demo");
    assert!(
        text.contains("THE LITTLE BOAT CAME BACK TO THE HARBOUR"),
        "{text}"
    );
    assert!(text.contains("entry 0: 3 detections"), "{text}");
}
