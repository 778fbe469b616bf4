//! `map`, `report`, `trace` and `diff`, on profiles that a downstream crate saved.

use poplar_sim::mapping::Split;
use poplar_sim::prelude::*;
use poplar_sim::{Profile, Result};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};

use crate::sandbox::Sandbox;

codelet! {
    /// Adds up a vector.
    pub(crate) struct Total { values: Input<f32>, total: OutputScalar<f32> }
}

impl Codelet for Total {
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        *v.total = v.values.iter().sum();
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        n.values as u64
    }
}

/// On 12 tiles, `SCOPE/data` lies on tiles 0..4, and tile 9 adds it up in a loop.
pub(crate) fn profile(scope: &str, len: usize, passes: usize) -> Result<Profile> {
    let mut graph = Graph::new(Target::mk2().with_tiles(12)?);
    let (step, result) = {
        let graph = &mut *graph.scope(scope);
        let values = graph.variable("data", [len])?;
        let total = graph.variable("total", [1])?;
        graph.map_split(&values, Split::among(4), 0..)?;
        graph.map_to_tile(&total, 9)?;
        graph.set_initial_value(&values, &vec![1.0; len])?;
        let result = graph.host_read("total", &total)?;

        let step = graph.compute_set("add");
        graph.add_vertex(step, 9, Total { values, total })?;
        (step, result)
    };

    match graph.compile(Program::repeat(passes, Program::repeat(2, step))) {
        Ok(mut engine) => engine
            .run_with(Io::new().output(&result, &mut [0.0]))
            .map(|()| engine.profile()),
        Err(error) => error.profile().cloned().ok_or(error),
    }
}

/// Has `small.json`, `longer.json` with twice the passes, `wider.json` with twice the data, and
/// `full.json`, which does not fit.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, len, passes) in [
        ("small", 4000, 5),
        ("longer", 4000, 10),
        ("wider", 8000, 5),
        ("full", 1 << 20, 5),
    ] {
        let profile = profile("sum", len, passes).unwrap();
        profile.save(sandbox.path(&format!("{name}.json"))).unwrap();
    }
    sandbox
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

#[test]
fn map_shows_variables_and_tiles() {
    let sandbox = sandbox();
    let data =
        "15.6 KiB       4     3.9 KiB       1.00  sum/data: float32[4000] on tiles 0..4, 1000 each";
    assert_has(
        &sandbox.run("map small.json"),
        &["5 of 12 tiles", "tile 9", data, "sum/total"],
    );
    assert_has(&sandbox.run("map full.json"), &["DOES NOT FIT"]);
    assert_has(
        &sandbox.run("map small.json --tile 2"),
        &["4,000  always", "elements 2000..3000"],
    );
    assert_has(&sandbox.run("map small.json --tile 11"), &["needs 0 of"]);

    for (name, variables) in [("sum/data", 1), ("data", 1), ("sum", 2)] {
        let text = sandbox.run(&format!("map small.json --tensor {name}"));
        assert_eq!(text.matches("float32").count(), variables);
    }

    let json: Value = serde_json::from_str(&sandbox.run("map small.json --tile 1 --json")).unwrap();
    assert_eq!(json["variables"].as_array().unwrap().len(), 1);
    assert_eq!(
        json["variables"][0]["on_tile"],
        json!({"bytes": 4000, "elements": [{"start": 1000, "end": 2000}]})
    );

    sandbox.fails("map small.json --tensor dat", 1, "has `sum/data`");
    sandbox.fails("map small.json --tile 12", 1, "no tile 12");
}

#[test]
fn a_trace_covers_the_run_without_overlaps() {
    let sandbox = sandbox();
    let slices = |name: &str| {
        sandbox.run(&format!("trace {name}.json -o trace.json"));
        let trace: Value = serde_json::from_str(&sandbox.read("trace.json")).unwrap();
        let events = trace["traceEvents"].as_array().unwrap().iter();
        Vec::from_iter(events.filter(|event| event["ph"] == "X").cloned())
    };
    let events = slices("small");
    let profile = Profile::load(sandbox.path("small.json")).unwrap();

    let mut now = 0.0;
    for phase in events.iter().filter(|event| event["tid"] != 1) {
        assert!(
            (phase["ts"].as_f64().unwrap() - now).abs() < 1e-6,
            "{phase} does not start at {now}"
        );
        now += phase["dur"].as_f64().unwrap();
    }
    assert!((now - profile.target.seconds(profile.cycles.total) * 1e6).abs() < 1e-3);

    assert_eq!(
        [0, 1, 2].map(|index| &events[index]["name"]),
        ["loop × 5", "loop × 10", "sum/add"]
    );
    assert_eq!(slices("longer").len(), events.len());
    assert!(
        slices("full")
            .iter()
            .any(|event| event["name"] == "sum/add")
    );
}

#[test]
fn a_trace_shows_chips_side_by_side() -> Result<()> {
    let mut graph = Graph::new(Target::mk2().with_tiles(2)?.with_ipus(2)?);
    let mut prog = Sequence::new();
    for first_tile in [0, 2] {
        let from = graph.scalar_constant("from", 1.0f32, first_tile)?;
        let to = graph.variable_on("to", [], first_tile + 1)?;
        prog.add(Program::repeat(3, Program::copy(&from, &to)));
    }

    let sandbox = Sandbox::new();
    graph
        .estimate(prog)?
        .save(sandbox.path("chips.json"))
        .unwrap();
    sandbox.run("trace chips.json -o trace.json");
    let trace: Value = serde_json::from_str(&sandbox.read("trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();

    let titles = events
        .clone()
        .filter(|event| event["name"] == "process_name");
    let titles = Vec::from_iter(titles.map(|event| &event["args"]["name"]));
    assert_eq!(titles, ["mk2, chip 0", "mk2, chip 1"]);
    let loops = events.filter(|event| event["cat"] == "loop");
    let starts = Vec::from_iter(loops.map(|event| json!([event["pid"], event["ts"]])));
    assert_eq!(starts, [json!([1, 0.0]), json!([2, 0.0])]);
    Ok(())
}

#[test]
fn diff_shows_what_moved_and_gates_it() {
    let sandbox = sandbox();
    assert_has(
        &sandbox.run("diff small.json small.json --max-regression 0"),
        &["0 of 2 changed"],
    );
    let moved = [
        "+100.00%  exchange bytes",
        "compute sum/add",
        "- sum/data: float32[4000]",
        "+ sum/data: float32[8000]",
    ];
    assert_has(&sandbox.run("diff small.json wider.json"), &moved);

    let gate = |old, new, percent| format!("diff {old}.json {new}.json --max-regression {percent}");
    sandbox.run(&gate("small", "longer", "100"));
    sandbox.run(&gate("longer", "small", "0"));
    sandbox.run(&gate("full", "small", "0%"));

    for (old, new, percent, cause) in [
        ("small", "longer", "99.9", "exchange bytes +100.00%"),
        ("small", "longer", "5", "cycles +"),
        ("longer", "wider", "5", "memory of the fullest tile +"),
        ("small", "full", "1e9", "does not fit"),
    ] {
        sandbox.fails(&gate(old, new, percent), 1, cause);
    }
    for percent in ["-1", "nan", "inf", "some"] {
        sandbox.fails(&gate("small", "small", percent), 2, "from 0 up");
    }
}

#[test]
fn a_failure_names_the_file_and_loses_none() {
    let sandbox = sandbox();
    sandbox.write("kept", "earlier");
    sandbox.write("next.json", r#"{"version": 3}"#);

    for command in ["report", "trace"] {
        for (arguments, cause) in [
            ("kept -o kept.out", "cannot read kept: it is not a profile"),
            ("next.json -o kept", "version 3"),
            ("small.json -o ./small.json", "the profile itself"),
        ] {
            sandbox.fails(&format!("{command} {arguments}"), 1, cause);
        }
    }
    sandbox.fails("diff small.json absent.json", 1, "absent.json");
    assert_eq!(sandbox.read("kept"), "earlier");
}

#[test]
fn names_stay_text() {
    let sandbox = sandbox();
    profile("<img src=x>\"\n\u{1b}[2J", 40, 1)
        .unwrap()
        .save(sandbox.path("odd.json"))
        .unwrap();
    sandbox.run("report odd.json -o odd.html");
    assert!(!sandbox.read("odd.html").contains("<img"));
    for command in [
        "map odd.json",
        "map odd.json --tile 9",
        "diff small.json odd.json",
    ] {
        let text = sandbox.run(command);
        assert!(
            text.contains(r"\n\u{1b}[2J/total") && !text.contains('\u{1b}'),
            "{text}"
        );
    }
}

#[test]
fn a_report_blames_a_tile_only_if_it_stands_out() {
    let sandbox = sandbox();
    sandbox.save("x.npy", &[40_000], &vec![1.0f32; 40_000]);
    sandbox.run("eval 'exp(_1)' x.npy --tiles 4 --profile even.json");

    for (name, finding) in [
        ("even", "It is shared evenly among 4 tiles."),
        ("small", "It waits for <button"),
    ] {
        sandbox.run(&format!("report {name}.json -o page.html"));
        assert!(sandbox.read("page.html").contains(finding), "{name}");
    }
}

#[test]
fn a_report_of_many_steps_and_variables_stays_small() {
    let mut graph = Graph::new(Target::mk2());
    for index in 0..20_000 {
        let x = graph.variable::<f32>(&format!("op{index}/x"), [2]).unwrap();
        graph.map_split(&x, Split::among(2), [0, 1471]).unwrap();
        graph.set_initial_value(&x, &[0.0; 2]).unwrap();
        graph.host_read(&format!("x{index}"), &x).unwrap();
    }
    let mut engine = graph.compile(Sequence::new()).unwrap();
    engine.run().unwrap();

    let sandbox = Sandbox::new();
    engine.profile().save(sandbox.path("large.json")).unwrap();
    sandbox.run("report large.json -o large.html");
    assert!(sandbox.read("large.html").len() < 2 << 20);
}

/// The JSON pointer of everything within a value.
fn pointers(value: &Value, path: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        found.extend(pointers(item, &format!("{path}/{index}")));
    }
    for (key, field) in value.as_object().into_iter().flatten() {
        found.extend(pointers(field, &format!("{path}/{key}")));
    }
    found.push(path.into());
    found
}

/// Tries random edits on a profile, keeps those that the reader accepts, and counts them.
fn pile_up_edits(file: &mut Value, rng: &mut SmallRng) -> usize {
    let numbers = [0, 1, 2, 11, 12, 1 << 31, 1 << 36, 1 << 63, u64::MAX].map(Value::from);
    let others = [
        json!(-1),
        json!(""),
        json!("é/1 ← 2"),
        json!([]),
        json!(null),
    ];
    let values = [&numbers[..], &others].concat();
    let places = pointers(file, "");

    let mut accepted = 0;
    for _ in 0..400 {
        let mut edited = file.clone();
        let Some(place) = edited.pointer_mut(places.choose(rng).unwrap()) else {
            continue;
        };
        place.clone_from(values.choose(rng).unwrap());

        if let Ok(profile) = Profile::from_json(&edited.to_string()) {
            assert!(profile.cost_summary().starts_with("target"));
            *file = edited;
            accepted += 1;
        }
    }
    accepted
}

#[test]
fn no_edit_that_is_accepted_breaks_a_viewer() {
    let sandbox = sandbox();
    let mut rng = SmallRng::seed_from_u64(1);

    let mut accepted = 0;
    for name in ["small.json", "full.json"].repeat(20) {
        let mut file: Value = serde_json::from_str(&sandbox.read(name)).unwrap();
        accepted += pile_up_edits(&mut file, &mut rng);
        sandbox.write("edited.json", &file.to_string());

        for command in [
            "map",
            "map --tile 9",
            "map --json",
            "report -o out",
            "trace -o out",
            "diff small.json",
        ] {
            sandbox.run(&format!("{command} edited.json"));
        }
    }
    assert!(accepted > 4000, "only {accepted} edits were accepted");
}
