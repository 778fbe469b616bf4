//! `popsim align`, and the formats that it shares with `popsim ctc`.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// Logits that are sure of these classes, where `_` is the blank.
fn logits(heard: &str) -> Vec<f32> {
    let frame = |heard| ['_', '|', 'A', 'T'].map(|class| if class == heard { 30.0 } else { 1.0 });
    heard.chars().flat_map(frame).collect()
}

/// `one.npy` has one entry, and `two.npy` has two, batch first.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("one.npy", &[8, 4], &logits("_A|TT_T_"));
    sandbox.save("two.npy", &[2, 4, 4], &logits("_AT_T___"));
    sandbox.save("lengths.npy", &[2], &[3, 4]);
    sandbox.write("tokens.txt", "<blank>\n|\nA\nT\n");
    sandbox.write("one.txt", "A, tt.\r\n");
    sandbox.write("two.txt", "at\nt\n");
    sandbox
}

const ONE: &str = "align one.npy --vocab tokens.txt --text one.txt";
const TWO: &str = "align two.npy --batch-first --vocab tokens.txt --text two.txt";

#[test]
fn words_are_shown_with_their_times() {
    let sandbox = sandbox();
    assert_eq!(
        sandbox.run(&format!("{ONE} --frame-seconds 0.02 --out found")),
        "entry  log-prob  path\n    \
             0     0.000  A TT\n                    \
                             start      end  confidence  word\n                    \
                             0.020    0.040        1.00  A\n                    \
                             0.060    0.140        1.00  TT\n"
    );
    assert_eq!(
        sandbox.load::<u32>("found/ends.npy"),
        (vec![1, 1, 8], vec![2, 3, 5, 7, 0, 0, 0, 0])
    );

    let printed: Value = serde_json::from_str(&sandbox.run(&format!("{ONE} --json"))).unwrap();
    assert_eq!(printed["totals"], printed["log_probs"]);
    assert_eq!(
        printed["words"][0][0][1],
        json!({"text": "TT", "start": 3, "end": 7, "confidence": 1.0})
    );
}

#[test]
fn each_format_has_every_entry() {
    let sandbox = sandbox();
    for (flags, expected) in [
        ("text", "AT\nT\n"),
        (
            "ctm",
            "two-0 1 1.000 2.000 AT 1.000\ntwo-1 1 0.000 1.000 T 1.000\n",
        ),
        (
            "srt",
            "1\n00:00:01,000 --> 00:00:03,000\nAT\n\n2\n00:00:04,000 --> 00:00:05,000\nT\n\n",
        ),
        (
            "vtt --lengths lengths.npy",
            "WEBVTT\n\n00:00:01.000 --> 00:00:03.000\nAT\n\n00:00:03.000 --> 00:00:04.000\nT\n\n",
        ),
    ] {
        let printed = sandbox.run(&format!("{TWO} --frame-seconds 1 --format {flags}"));
        assert_eq!(printed, expected);
    }
    let searched = sandbox.run("ctc two.npy --batch-first --vocab tokens.txt --format text");
    assert_eq!(searched, "AT\nT\n");
}

#[test]
fn a_long_transcript_is_wrapped_and_its_words_are_shortened() {
    let sandbox = sandbox();
    sandbox.save("one.npy", &[3000, 4], &logits(&"AT|".repeat(1000)));
    sandbox.write("one.txt", &"at\n".repeat(1000));

    sandbox.fails(ONE, 1, "pass --join-lines");
    let table = sandbox.run(&format!("{ONE} --join-lines"));
    assert!(table.lines().all(|line| line.len() <= 100), "{table}");
    assert_eq!(table.matches("AT").count(), 1000 + 20);
    assert!(table.contains("980 more"), "{table}");
}

#[test]
fn a_mistake_is_named() {
    let sandbox = sandbox();
    for (text, cause) in [
        ("at\nt2\n", "two.txt: line 2 has '2'"),
        ("at\n", "has 1 line and the data has 2 entries"),
        ("at\nttt\n", "entry 1 has too few frames"),
    ] {
        sandbox.write("two.txt", text);
        sandbox.fails(TWO, 1, cause);
    }

    sandbox.fails(&format!("{TWO} --join-lines"), 1, "has 2 entries");
    sandbox.fails(&format!("{ONE} --profile one.txt"), 1, "would replace");
    sandbox.fails(&format!("{ONE} --format ctm"), 2, "--frame-seconds");
    sandbox.fails(&format!("{ONE} --frame-seconds 0"), 2, "more than 0");
    sandbox.fails(&format!("{ONE} --format text --json"), 2, "--json");
    sandbox.fails("align one.npy --blank 0 --text one.txt", 2, "--vocab");
}
