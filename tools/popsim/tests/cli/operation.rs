//! What every operation shares, seen through `sort`: its flags, its files and its failures.

use std::fs;

use serde_json::{Value, json};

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

#[test]
fn a_result_is_saved_and_printed_before_the_timing() {
    let sandbox = sandbox_with(&[2.5, f32::NEG_INFINITY, 1.0]);
    assert_eq!(
        sandbox.run("sort x.npy --axis -1"),
        "keys: float32 [3]\n[-inf,  1.0,  2.5]\n"
    );

    let printed = sandbox.run("sort x.npy --json --repeat 3 --out out");
    let lines: Vec<Value> = printed
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(lines[0], json!({"keys": ["-Infinity", 1.0, 2.5]}));
    assert_eq!(
        Vec::from_iter(lines[1].as_object().unwrap().keys()),
        ["build_s", "compile_s", "run_s"]
    );
    assert_eq!(
        sandbox.load("out/keys.npy"),
        (vec![3], vec![f32::NEG_INFINITY, 1.0, 2.5])
    );
}

#[test]
fn a_profile_does_not_depend_on_repeats_or_threads() {
    let sandbox = sandbox_with(&[2.0, 1.0]);
    sandbox.run("sort x.npy --profile once.json");
    sandbox.run("sort x.npy --profile again.json --repeat 3 --threads 1");
    assert_eq!(sandbox.read("once.json"), sandbox.read("again.json"));
}

#[test]
fn a_failure_names_its_cause_and_leaves_earlier_results() {
    let sandbox = sandbox_with(&[2.0, 1.0]);
    sandbox.write("typo.toml", "\u{feff}base = 'mk1'\r\ntile_count = 4");
    sandbox.write("table.csv", "1,2\n");
    fs::create_dir(sandbox.path("out/values.npy")).unwrap();
    for (arguments, status, cause) in [
        ("missing.npy", 1, "missing.npy"),
        ("table.csv", 1, "not a NumPy .npy file"),
        ("x.npy --target mk3", 1, "host, mk1, mk2, bow"),
        ("x.npy --target typo.toml", 1, "tile_count"),
        ("x.npy --target typo.toml", 1, "cannot read typo.toml"),
        ("x.npy --tiles 0", 1, "tile"),
        ("x.npy --tiles 4000000000", 1, "tile"),
        ("x.npy --threads 0", 2, "--threads"),
        ("x.npy --repeat 0", 2, "--repeat"),
        (
            "x.npy --profile x.npy/profile.json",
            1,
            "x.npy is not a folder",
        ),
        (
            "x.npy --profile new/",
            1,
            "cannot write new/: it names a folder",
        ),
        ("x.npy --values x.npy", 1, "values.npy"),
    ] {
        sandbox.fails(&format!("sort {arguments} --out out"), status, cause);
        assert_eq!(
            (
                sandbox.read("out/keys.npy").as_str(),
                files_in_out(&sandbox)
            ),
            ("earlier", 2)
        );
    }
}

#[test]
fn a_graph_that_does_not_fit_leaves_a_profile() {
    let sandbox = sandbox_with(&vec![0.0; 100_000]);
    sandbox.fails(
        "sort x.npy --target mk1 --tiles 1 --profile full.json",
        1,
        "memory",
    );
    let profile: Value = serde_json::from_str(&sandbox.read("full.json")).unwrap();
    assert!(profile["memory"]["max_tile_bytes"].as_u64().unwrap() >= 400_000);
}

#[test]
fn spans_are_shown_only_on_request() {
    let sandbox = sandbox_with(&[2.0, 1.0]);
    assert_eq!(sandbox.command("sort x.npy").output().unwrap().stderr, b"");
    let logged = sandbox
        .command("sort x.npy")
        .env("RUST_LOG", "info")
        .output()
        .unwrap()
        .stderr;
    assert!(String::from_utf8(logged).unwrap().contains("compile"));
}

#[cfg(unix)]
mod unix {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn running_out_of_space_leaves_earlier_results() {
        let sandbox = sandbox_with(&[0.0; 10_000]);
        let script = r#"ulimit -f 8; exec "$0" sort x.npy --target host --out out"#;
        let mut shell = Command::new("sh");
        shell
            .args(["-c", script, env!("CARGO_BIN_EXE_popsim")])
            .current_dir(sandbox.path(""));
        assert_eq!(shell.output().unwrap().status.code(), Some(1));
        assert_eq!(
            (
                sandbox.read("out/keys.npy").as_str(),
                files_in_out(&sandbox)
            ),
            ("earlier", 1)
        );
    }

    #[test]
    fn an_interrupt_while_writing_leaves_no_partial_file() {
        let keys = vec![0.0; 1 << 22];
        let sandbox = sandbox_with(&keys);
        let mut popsim = sandbox
            .command("sort x.npy --target host --out out")
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        while popsim.try_wait().unwrap().is_none() {
            if files_in_out(&sandbox) > 1 {
                Command::new("sh")
                    .args(["-c", &format!("kill -INT {}", popsim.id())])
                    .status()
                    .unwrap();
                break;
            }
        }
        popsim.wait().unwrap();
        assert_eq!(files_in_out(&sandbox), 1);
        let is_earlier = fs::read(sandbox.path("out/keys.npy")).unwrap() == b"earlier";
        assert!(is_earlier || sandbox.load::<f32>("out/keys.npy").1 == keys);
    }
}
