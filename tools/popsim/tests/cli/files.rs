//! No run loses a file: not an input, not an earlier result, and not another run's.

use std::fs;

use crate::sandbox::Sandbox;

/// Has an input `x.npy`, and an earlier result in `out`.
fn sandbox_with(keys: &[f32]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("x.npy", &[keys.len() as u64], keys);
    fs::create_dir(sandbox.path("out")).unwrap();
    sandbox.write("out/keys.npy", "earlier");
    sandbox
}

fn files_in_out(sandbox: &Sandbox) -> usize {
    fs::read_dir(sandbox.path("out")).unwrap().count()
}

#[track_caller]
fn assert_untouched(sandbox: &Sandbox) {
    assert_eq!(sandbox.read("out/keys.npy"), "earlier");
    assert_eq!(files_in_out(sandbox), 1);
}

#[test]
fn a_failure_names_its_cause_and_leaves_earlier_results() {
    let sandbox = sandbox_with(&[2.0, 1.0]);
    sandbox.write("typo.toml", "\u{feff}base = 'mk1'\r\ntile_count = 4");
    sandbox.write("empty.toml", "");
    sandbox.write("table.csv", "1,2\n");

    for (arguments, status, cause) in [
        ("missing.npy", 1, "missing.npy"),
        ("table.csv", 1, "not a NumPy .npy file"),
        ("x.npy --target mk3", 1, "host, mk1, mk2, bow"),
        ("x.npy --target typo.toml", 1, "tile_count"),
        ("x.npy --target typo.toml", 1, "cannot read typo.toml"),
        ("x.npy --target empty.toml", 1, "is empty"),
        ("x.npy --tiles 0", 1, "tile"),
        ("x.npy --tiles 4000000000", 1, "tile"),
        ("x.npy --threads 0", 2, "--threads"),
        ("x.npy --repeat 0", 2, "--repeat"),
        ("x.npy --profile x.npy/p.json", 1, "x.npy is not a folder"),
        ("x.npy --profile new/", 1, "new/: it names a folder"),
        ("x.npy --profile out/../out/keys.npy", 1, "two outputs"),
    ] {
        sandbox.fails(&format!("sort {arguments} --out out"), status, cause);
        assert_untouched(&sandbox);
    }
}

#[test]
fn one_output_that_cannot_be_written_holds_back_the_others() {
    let sandbox = sandbox_with(&[2.0, 1.0]);
    fs::create_dir(sandbox.path("out/values.npy")).unwrap();
    sandbox.fails("sort x.npy --values x.npy --out out", 1, "values.npy");

    fs::remove_dir(sandbox.path("out/values.npy")).unwrap();
    assert_untouched(&sandbox);
}

#[test]
fn no_output_replaces_a_file_that_is_read() {
    let sandbox = sandbox_with(&[2.0, 1.0]);
    sandbox.save("logits.npy", &[1, 2], &[0.0f32, 9.0]);
    sandbox.save("box.npy", &[1, 4], &[0.0f32, 0.0, 1.0, 1.0]);
    sandbox.save("score.npy", &[1], &[0.5f32]);
    sandbox.archive("both.npz", &["x.npy", "logits.npy"]);
    sandbox.write("chip.toml", "base = 'mk1'");
    sandbox.write("vocab.json", r#"{"<pad>": 0}"#);
    sandbox.write("added_tokens.json", r#"{"a": 1}"#);

    for (command, input) in [
        ("sort x.npy", "x.npy"),
        ("sort x.npy", "new/../x.npy"),
        ("sort both.npz:x", "both.npz"),
        ("sort x.npy --target chip.toml", "chip.toml"),
        ("topk x.npy -k 1 --target chip.toml", "chip.toml"),
        ("reduce both.npz:x --op max", "both.npz"),
        ("eval _1+_2 x.npy both.npz:x", "both.npz"),
        ("nms --boxes box.npy --scores score.npy", "score.npy"),
        ("ctc logits.npy --vocab vocab.json", "vocab.json"),
        ("ctc logits.npy --vocab vocab.json", "added_tokens.json"),
    ] {
        sandbox.fails(&format!("{command} --profile {input}"), 1, "would replace");
        sandbox.run(&format!("{command} --profile elsewhere.json"));
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::Read;
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Child, Command, Stdio};

    use super::*;

    #[test]
    fn a_full_disk_leaves_earlier_results() {
        let sandbox = sandbox_with(&[0.0; 10_000]);
        for script in [
            "ulimit -f 8; popsim sort x.npy --out out",
            "popsim sort x.npy --out out > /dev/full",
        ] {
            let output = sandbox.shell(script).output().unwrap();
            assert_eq!(output.status.code(), Some(1), "{script}");
            assert_untouched(&sandbox);
        }
    }

    #[test]
    fn a_profile_sent_to_an_open_file_is_added_to_it() {
        let sandbox = sandbox_with(&[2.0, 1.0]);
        let result = sandbox.run("sort x.npy --profile p.json");
        let profile = sandbox.read("p.json");

        for (redirection, expected) in [
            ("/dev/stdout >> log", format!("earlier\n{profile}{result}")),
            ("/dev/stdout > log", format!("{profile}{result}")),
            ("log >> log", format!("earlier\n{profile}{result}")),
            ("/dev/stderr 2>> log", format!("earlier\n{profile}")),
            ("/dev/fd/3 3>> log", format!("earlier\n{profile}")),
        ] {
            sandbox.write("log", "earlier\n");
            let script = format!("popsim sort x.npy --profile {redirection}");
            assert!(sandbox.shell(&script).output().unwrap().status.success());
            assert_eq!(sandbox.read("log"), expected, "{redirection}");
        }
    }

    #[test]
    fn arrays_and_archives_may_be_pipes() {
        let sandbox = sandbox_with(&[2.0, 1.0]);
        sandbox.archive("x.npz", &["x.npy"]);
        for script in [
            "cat x.npy | popsim sort /dev/stdin --json",
            "cat x.npz | popsim sort /dev/stdin:x --json",
        ] {
            let output = sandbox.shell(script).output().unwrap();
            assert_eq!(output.stdout, b"{\"keys\":[1.0,2.0]}\n", "{script}");
        }
    }

    /// More JSON than a pipe holds.
    static MANY_KEYS: [f32; 100_000] = [0.0; _];

    /// Starts a run, and signals it once it has drafted its file and is stuck in printing.
    fn signal_while_printing(sandbox: &Sandbox, setup: &str, signal: i32) -> Child {
        let script = format!("exec env {setup} popsim sort x.npy --json --out out");
        let mut shell = sandbox.shell(&script);
        let mut popsim = shell.stdout(Stdio::piped()).spawn().unwrap();
        popsim
            .stdout
            .as_mut()
            .unwrap()
            .read_exact(&mut [0])
            .unwrap();
        assert_eq!(files_in_out(sandbox), 2);

        let kill = format!("kill -{signal} {}", popsim.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
        popsim
    }

    #[test]
    fn a_signal_leaves_earlier_results_and_no_drafts() {
        use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

        let sandbox = sandbox_with(&MANY_KEYS);
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            let mut popsim = signal_while_printing(&sandbox, "--default-signal", signal);
            assert_eq!(popsim.wait().unwrap().signal(), Some(signal));
            assert_untouched(&sandbox);
        }
    }

    #[test]
    fn an_ignored_signal_stays_ignored() {
        use signal_hook::consts::{SIGHUP, SIGINT};

        for signal in [SIGHUP, SIGINT] {
            let sandbox = sandbox_with(&MANY_KEYS);
            let popsim = signal_while_printing(&sandbox, "--ignore-signal", signal);
            assert!(popsim.wait_with_output().unwrap().status.success());
            assert_eq!(sandbox.load::<f32>("out/keys.npy").1, MANY_KEYS);
        }
    }
}
