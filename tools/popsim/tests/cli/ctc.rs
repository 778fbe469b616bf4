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
            "leave out --batch-first",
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
fn the_demo_hears_the_speech_and_sees_the_objects() {
    let text = Sandbox::new().run("demo");
    assert!(
        text.contains("THE LITTLE BOAT CAME BACK TO THE HARBOUR"),
        "{text}"
    );
    assert!(text.contains("entry 0: 3 detections"), "{text}");
}
