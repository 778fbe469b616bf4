//! Help, completions, usage errors and the standard streams.

use crate::sandbox::Sandbox;

#[test]
fn a_usage_error_exits_with_2() {
    let sandbox = Sandbox::new();
    sandbox.fails("", 2, "Usage");
    sandbox.fails("completion bash", 2, "completions");
    sandbox.fails("completions cmd", 2, "zsh");
}

#[test]
fn control_characters_of_an_argument_are_escaped() {
    let sandbox = Sandbox::new();
    for (arguments, status) in [
        ("sort NAME", 1),
        ("sort x.npy NAME", 2),
        ("sort x.npy --axis NAME", 2),
        ("map NAME", 1),
        ("ctc x.npy --vocab NAME", 1),
        ("demo --target NAME", 1),
        ("demo --target NAME.toml", 1),
    ] {
        let arguments = arguments.replace("NAME", "'a\u{9b}2J\x1b]0;b\x07'");
        let message = sandbox.fails(&arguments, status, r"a\u{9b}2J");
        assert!(
            !message.replace('\n', "").contains(char::is_control),
            "{message:?}"
        );
    }
}

#[test]
fn completions_and_help_are_printed() {
    let sandbox = Sandbox::new();
    assert!(
        sandbox
            .run("completions zsh")
            .starts_with("#compdef popsim")
    );
    assert!(
        sandbox
            .run("completions --help")
            .contains("popsim completions bash >")
    );
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Sandbox::new()
        .command("completions bash")
        .stdout(writer)
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_standard_output_is_a_failure() {
    let full = std::fs::File::options()
        .write(true)
        .open("/dev/full")
        .unwrap();
    let output = Sandbox::new()
        .command("completions bash")
        .stdout(full)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        output
            .stderr
            .starts_with(b"error: cannot write to standard output")
    );
}
