//! The flags that every operation shares, seen mostly through `sort`.

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

/// Has an input `x.npy`.
fn sandbox_with(keys: &[f32]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("x.npy", &[keys.len() as u64], keys);
    sandbox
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
fn the_target_is_host_unless_a_flag_asks_about_a_machine() {
    let sandbox = sandbox_with(&[2.0, 1.0]);
    sandbox.save("box.npy", &[2, 4], &[0.0f32; 8]);
    let nms = "nms --boxes box.npy --scores x.npy";

    for (flags, target) in [
        ("", "host"),
        ("--threads 1 --repeat 2 --out out", "host"),
        ("--target host --tiles 2", "host"),
        ("--profile p.json", "mk2"),
        ("--tiles 4", "mk2"),
        ("--ipus 1", "mk2"),
        ("--plan auto", "mk2"),
        ("--gather", "mk2"),
        ("--strict", "mk2"),
    ] {
        let mut command = sandbox.command(&format!("{nms} {flags}"));
        let logged = command.env("RUST_LOG", "popsim=debug").output().unwrap();
        let logged = String::from_utf8(logged.stderr).unwrap();
        assert!(
            logged.contains(&format!("runs on {target}")),
            "{flags}: {logged}"
        );
    }
}

#[test]
fn each_cure_for_a_full_tile_works() {
    const BOXES: u64 = 40_000;
    let sandbox = sandbox_with(&[0.5; BOXES as usize]);
    let boxes = [0.0f32, 0.0, 1.0, 1.0].repeat(BOXES as usize);
    sandbox.save("boxes.npy", &[BOXES, 4], &boxes);
    let nms = "nms --boxes boxes.npy --scores x.npy --max-detections 2";

    for (flags, advice, cured) in [
        ("--tiles 1", "--target host", "--tiles 1 --target host"),
        ("--plan fused", "--plan auto", "--plan auto"),
        (
            "--target mk1 --plan staged --gather --tiles 10",
            "--gather keeps",
            "--target mk1 --plan staged --tiles 10",
        ),
    ] {
        let message = sandbox.fails(&format!("{nms} {flags}"), 1, advice);
        assert!(message.contains("out of memory"), "{message}");
        assert!(!message.to_lowercase().contains(" map"), "{message}");
        sandbox.run(&format!("{nms} {cured}"));
    }

    // These flags are not to blame when the boxes alone are too much.
    for flags in ["--plan fused", "--plan staged --gather"] {
        let message = sandbox.fails(&format!("{nms} {flags} --tiles 1"), 1, "--target host");
        assert_eq!(message.matches("--").count(), 1, "{message}");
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
