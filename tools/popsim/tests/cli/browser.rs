//! The report in a real browser. These tests need `chromium` on the PATH, so they run only on
//! request: `cargo test -p popsim --test cli browser -- --ignored`.

#![cfg(unix)]

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::viewers::profile;

/// If it ever ran, it would raise an error. An `alert` would hang the browser instead.
const HOSTILE: &str = "</script></title>\"'><img src=x onerror=injected()><!--&amp;${1}";

/// Opens the report of a profile with `browser.js` put before it, and runs one of its scenarios.
fn check(scenario: &str, scope: &str, len: usize) {
    let sandbox = Sandbox::new();
    let mut profile = profile(scope, len, 5).unwrap();
    profile.target.name = scope.into();
    profile.steps[0].codelets = vec![scope.into()];
    profile.save(sandbox.path("<b>.json")).unwrap();
    sandbox.run("report '<b>.json' -o report.html");

    let arguments = json!([scenario, scope]).to_string().replace('<', "\\u003c");
    let checks = format!(
        "<script>{}start(...{arguments})</script><body>",
        include_str!("browser.js")
    );
    sandbox.write(
        "checked.html",
        &sandbox.read("report.html").replacen("<body>", &checks, 1),
    );

    let is_root = sandbox.path("").metadata().unwrap().uid() == 0;
    let output = Command::new("chromium")
        .args([
            "--headless",
            "--disable-gpu",
            "--no-first-run",
            "--window-size=1300,900",
            "--dump-dom",
        ])
        .args([
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-quic",
        ])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!(
            "--user-data-dir={}",
            sandbox.path("browser").display()
        ))
        .arg(sandbox.path("checked.html"))
        .output()
        .expect("`chromium` is on the PATH");

    let page = String::from_utf8_lossy(&output.stdout);
    let verdict = page
        .split_once("data-verdict=\"")
        .and_then(|(_, rest)| rest.split('"').next());
    assert_eq!(
        verdict,
        Some("passed"),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
#[ignore = "needs chromium"]
fn the_report_draws_and_responds() {
    check("run", "sum", 4000);
}

#[test]
#[ignore = "needs chromium"]
fn hostile_names_stay_text() {
    check("run", HOSTILE, 4000);
}

#[test]
#[ignore = "needs chromium"]
fn a_graph_that_does_not_fit_is_explained() {
    check("overflow", HOSTILE, 1 << 20);
}
