//! The vocabulary flags of `popsim ctc`. The forms of file are tested in `popnn`.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// Logits of four classes that spell the labels 1, 3, 2.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let frames = [1, 3, 2].map(|label| [0, 1, 2, 3].map(|class| 20.0 * f32::from(class == label)));
    sandbox.save("x.npy", &[3, 4], frames.as_flattened());
    sandbox
}

fn texts(printed: &str) -> Value {
    serde_json::from_str::<Value>(printed).unwrap()["texts"].take()
}

#[test]
fn a_message_names_the_flag_that_mends_it() {
    let sandbox = sandbox();
    for (vocabulary, given, cure, spelt) in [
        ("a\nb\n", "--blank 0", "--add-space", "a b"),
        ("<blk>\na\nb\n", "", "--add-space", "a b"),
        ("a\nb\nc\n", "", "--blank 0", "acb"),
        ("<s>\n<pad>\na\nb\n", "", "--blank 0", "<pad>ba"),
        (
            r#"{"eng": {}, "deu": {"<pad>": 0, "n": 1, "e": 2, "i": 3}}"#,
            "",
            "--language deu",
            "nie",
        ),
    ] {
        sandbox.write("tokens", vocabulary);
        let command = format!("ctc x.npy --vocab tokens --json {given}");
        sandbox.fails(&command, 1, cure.split(' ').next().unwrap());

        let printed = sandbox.run(&format!("{command} {cure}"));
        assert_eq!(texts(&printed), json!([[spelt]]));
    }
}

#[test]
fn control_characters_of_a_token_are_escaped() {
    let sandbox = sandbox();
    sandbox.write(
        "tokens.json",
        r#"["<blk>", "\u001b[2J", "<0x0A>", "\u009b\u007f"]"#,
    );

    let table = sandbox.run("ctc x.npy --vocab tokens.json");
    assert!(
        table.ends_with("\\u{1b}[2J\\u{9b}\\u{7f}\\n\n"),
        "{table:?}"
    );

    let printed = sandbox.run("ctc x.npy --vocab tokens.json --json");
    assert!(
        !printed.trim_end().contains(char::is_control),
        "{printed:?}"
    );
    assert_eq!(texts(&printed), json!([["\x1b[2J\u{9b}\x7f\n"]]));
}
