//! `popsim probe`.

use crate::sandbox::Sandbox;

#[test]
fn more_bytes_take_more_cycles() {
    let [few, many] = [4, 4000].map(|bytes| {
        let printed = Sandbox::new().run(&format!("probe gather --count 8 --bytes {bytes}"));
        serde_json::from_str::<serde_json::Value>(&printed).unwrap()["cycles"]
            .as_u64()
            .unwrap()
    });
    assert!(0 < few && few < many, "{few} and {many}");
}

#[test]
fn huge_patterns_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.fails("probe sum --count 4000000000 --bytes 4", 1, "--count");
    sandbox.fails(
        "probe all-to-all --count 20000 --ipus 16 --bytes 4",
        1,
        "limit for an all-to-all",
    );
    sandbox.fails(
        "probe gather --count 1472 --bytes 4000000000000",
        1,
        "limit",
    );
    sandbox.fails(
        "probe gather --count 1472 --bytes 600000",
        1,
        "fewer --bytes",
    );
}

#[test]
fn one_flag_changes_a_figure_of_the_target() {
    let sandbox = Sandbox::new();
    let probe = |flags: &str| format!("probe broadcast --count 1 --bytes 4 {flags}");
    for (flags, cycles) in [
        ("", 150),
        ("--set sync_cycles=10", 70),
        (
            "--set near_latency_cycles=2e2 --set far_latency_cycles=200 --set name=slow",
            291,
        ),
    ] {
        assert_eq!(
            sandbox.run(&probe(flags)).trim(),
            format!(r#"{{"cycles":{cycles}}}"#)
        );
    }

    sandbox.fails(&probe("--set sync_cycles"), 2, "a figure and its value");
    sandbox.fails(&probe("--set sync=10"), 1, "unknown field `sync`");
    sandbox.fails(&probe("--set workers=0"), 1, "`workers` is 0");
    sandbox.fails(&probe("--set workers=six"), 1, "workers");
}
