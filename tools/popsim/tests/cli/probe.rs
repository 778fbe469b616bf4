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
