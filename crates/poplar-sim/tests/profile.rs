//! The dumps and the file of a profile.

use poplar_sim::mapping::Split;
use poplar_sim::prelude::*;
use poplar_sim::profile::Balance;
use poplar_sim::{Profile, Result};
use serde_json::{Value, json};

/// Written by the first release. It is never edited: every later release must open it.
const VERSION_1: &str = include_str!("profile-v1.json");
/// Likewise, a sum on three chips of 33 tiles, and one on `host`.
const VERSION_1_CHIPS: &str = include_str!("profile-v1-chips.json");
const VERSION_1_HOST: &str = include_str!("profile-v1-host.json");

/// The profile of a graph on `mk2` that has only what `add` makes, with each tensor written by the
/// host.
fn profile_of(add: impl FnOnce(&mut Graph) -> Result<Vec<Tensor<f32>>>) -> Profile {
    let mut graph = Graph::new(Target::mk2());
    for (index, tensor) in add(&mut graph).unwrap().iter().enumerate() {
        graph.host_write(&format!("input{index}"), tensor).unwrap();
    }
    match graph.compile(Sequence::new()) {
        Ok(engine) => engine.profile(),
        Err(error) => error.profile().unwrap().clone(),
    }
}

fn spread(
    graph: &mut Graph,
    name: &str,
    len: usize,
    split: Split,
    tiles: impl IntoIterator<Item = usize>,
) -> Result<Tensor<f32>> {
    let tensor = graph.variable(name, [len])?;
    graph.map_split(&tensor, split, tiles)?;
    Ok(tensor)
}

fn frames(count: usize) -> Profile {
    profile_of(|graph| {
        let x = graph.variable("x", [count, 8, 29])?;
        for row in 0..count * 8 {
            let classes = x.flatten().slice(row * 29..(row + 1) * 29)?;
            graph.map_split(&classes, Split::among(4).grain(8), row % 8 * 184..)?;
        }
        Ok(vec![x])
    })
}

#[test]
fn regular_mappings_take_a_line_each() {
    let profile = profile_of(|graph| {
        let mut tensors = vec![
            spread(graph, "uneven", 1001, Split::among(7).grain(4), 0..)?,
            spread(graph, "strided", 64, Split::among(8), (3..).step_by(23))?,
            spread(graph, "falling", 30, Split::among(3), [9, 8, 7])?,
            spread(graph, "wrapped", 2944, Split::among(1472), 1000..)?,
        ];
        for tile in 0..1472 {
            tensors.push(spread(graph, "partials", 16, Split::among(1), [tile])?);
        }
        for stage in 0..12 {
            tensors.push(spread(
                graph,
                &format!("stage{stage}/keys"),
                40,
                Split::among(4),
                0..,
            )?);
        }
        Ok(tensors)
    });
    let expected = "\
uneven: float32[1001] on tiles 0..7, 140 or 144 each, 141 on the last
strided: float32[64] on tiles 3, 26, … 164, 8 each
falling: float32[30] on tiles 9, 8, 7, 10 each
wrapped: float32[2944] on tiles 1000, 1001, … 999 (1472 parts, wrapping), 2 each
partials: 1472 × float32[16] on tiles 0..1472, 16 each
stage*/keys: 12 × float32[40] 12 times on tiles 0..4, 10 each
";
    assert_eq!(profile.mapping_dump(), expected);
    assert_eq!(Profile::from_json(&profile.to_json()).unwrap(), profile);
}

#[test]
fn a_mapping_does_not_grow_with_frames() {
    let dump = "x: float32[500, 8, 29] 4000 times (tile +184 each time) \
                on tiles 0..4, 8 each, 5 on the last\n";
    let short = frames(50);
    let long = frames(500);
    assert_eq!(long.mapping_dump(), dump);
    assert!(long.to_json().len() < short.to_json().len() + 100);

    let balance = Balance::of(long.variable_groups()[0].bytes_by_tile());
    assert_eq!(balance.tiles, 32);
    assert_eq!(balance.bytes, 500 * 8 * 29 * 4);
    assert_eq!(balance.max_tile_bytes, 500 * 8 * 4);
}

#[test]
fn a_change_in_what_the_dump_leaves_out_still_shows() {
    let [first, second] = [0, 1].map(|last| {
        let tiles = (0..60).map(|part| part * part).chain([last]);
        profile_of(|graph| Ok(vec![spread(graph, "x", 61, Split::among(61), tiles)?]))
            .mapping_dump()
    });
    assert_eq!(first.lines().count(), 1, "{first}");
    assert_ne!(first, second);
}

#[test]
fn the_summary_of_a_graph_that_does_not_fit_says_why() {
    let profile =
        profile_of(|graph| Ok(vec![spread(graph, "table", 1 << 20, Split::among(2), 5..)?]));
    let summary = profile.cost_summary();
    for expected in [
        "tile 5 needs",
        "DOES NOT FIT",
        "2,097,152  table",
        "has not run",
    ] {
        assert!(summary.contains(expected), "{summary}");
    }

    let contents = profile.peak_contents().into_iter();
    let total: u64 = contents.map(|(_, bytes)| bytes).sum();
    assert_eq!(total, profile.memory.max_tile_bytes);
}

#[test]
fn version_1_opens_however_it_was_saved() {
    let profile = Profile::from_json(VERSION_1).unwrap();
    assert_eq!(
        profile.mapping_dump() + &profile.cost_summary(),
        include_str!("profile-v1.txt")
    );

    let mut sorted: serde_json::Value = serde_json::from_str(VERSION_1).unwrap();
    sorted["comment"] = "before the change".into();
    let edited = format!("\u{feff}{sorted:#}").replace('\n', "\r\n");
    assert_eq!(Profile::from_json(&edited).unwrap(), profile);
}

/// Whether everything in `old` is in `new`, which may have more keys.
fn is_kept(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), _) => old.iter().all(|(key, old)| is_kept(old, &new[key])),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_kept(old, new))
        }
        _ => old == new,
    }
}

#[test]
fn version_1_keeps_every_figure_and_can_be_saved_again() {
    for (text, is_host) in [
        (VERSION_1, false),
        (VERSION_1_CHIPS, false),
        (VERSION_1_HOST, true),
    ] {
        let profile = Profile::from_json(text).unwrap();
        let mut stored: Value = serde_json::from_str(text).unwrap();
        stored["version"] = 2.into();
        assert!(is_kept(&stored, &json!(profile)));
        assert_eq!(Profile::from_json(&profile.to_json()).unwrap(), profile);

        assert_eq!(profile.target.is_host, is_host);
        assert_eq!(
            profile.device_cycles,
            profile.cycles.total - profile.cycles.host
        );
        let whole_run = profile.lanes()[0].span(&(0..profile.steps.len()));
        assert_eq!(whole_run, Some(0..profile.cycles.total));
        let fullest = profile.tile_memory(profile.memory.fullest_tile).unwrap();
        assert_eq!(fullest.total, profile.memory.max_tile_bytes);
    }
}

#[cfg(feature = "toml")]
#[test]
fn a_target_file_of_version_1_keeps_every_figure() {
    let text = include_str!("target-v1.toml");
    let target = Target::from_toml(text).unwrap();

    let mut stored: toml::Table = text.parse().unwrap();
    stored.retain(|key, _| !["version", "base"].contains(&key));
    assert!(is_kept(&json!(stored), &json!(target)));
    // Its far latency is below today's for one column, and still the most that there is.
    assert_eq!(target.exchange_cycles(0), 50 + 40);
}

/// A copy between two chips, whose tiles then peak at different steps.
fn relay() -> Result<Profile> {
    let mut graph = Graph::new(Target::mk2().with_tiles(2)?.with_ipus(2)?);
    let mut prog = Sequence::new();
    let mut from = graph.variable_on::<f32>("input", [100], 0)?;
    graph.host_write("input", &from)?;
    for tile in [1, 3, 0] {
        let to = graph.variable_on("stop", [100], tile)?;
        prog.add(Program::copy(&from, &to));
        from = to;
    }
    graph.estimate(prog)
}

#[test]
fn each_tile_has_parts_that_add_up_at_its_own_peak() -> Result<()> {
    let profile = relay()?;
    let peaks = [0, 1, 2, 3].map(|tile| profile.tile_memory(tile).unwrap());
    assert_eq!(peaks.map(|peak| peak.peak_step), [3, 1, 0, 2]);
    assert_eq!(peaks.map(|peak| peak.always_live), [400, 0, 0, 0]);
    assert_eq!(peaks.map(|peak| peak.other_variables), [400, 400, 0, 400]);
    assert_eq!(peaks.map(|peak| peak.exchange_code), [8, 8, 0, 8]);
    assert_eq!(peaks.map(|peak| peak.total), [18_728, 18_328, 0, 18_328]);
    assert_eq!(profile.tile_memory(4), None);
    Ok(())
}

#[test]
fn the_keys_of_version_2_are_checked() -> Result<()> {
    let whole = json!(relay()?);
    for (path, value, cause) in [
        ("/device_cycles", json!(1), "`device_cycles`"),
        ("/cycles/sync", json!(1), "sums of their parts"),
        ("/steps/2/chips/0/chip", json!(1), "out of order"),
        ("/steps/2/chips/1/chip", json!(2), "not in use"),
        ("/steps/2/chips/1/cycles/sync", json!(1), "do not add up"),
        ("/steps/2/busiest_link/to", json!(9), "not in use"),
        ("/tiles/peaks/reserved", json!([]), "memory of tile 0"),
        ("/tiles/peaks/peak_step/1", json!(4), "memory of tile 1"),
        ("/tiles/peaks/temporaries/3", json!(1), "memory of tile 3"),
        ("/traffic/groups/1/start", json!(0), "`traffic`"),
        ("/traffic/between_chips/0/to", json!(2), "`between_chips`"),
    ] {
        let mut file = whole.clone();
        *file.pointer_mut(path).unwrap() = value;
        let message = Profile::from_json(&file.to_string())
            .unwrap_err()
            .to_string();
        assert!(message.contains(cause), "`{message}` lacks `{cause}`");
    }
    Ok(())
}

#[test]
fn a_bad_file_is_refused_with_the_cause() {
    let edited = |from: &str, to: &str| VERSION_1.replacen(from, to, 1);
    for (text, cause) in [
        (String::new(), "not a profile"),
        (r#"{"traceEvents": []}"#.into(), "missing field `version`"),
        ("[".repeat(100_000), "not a profile"),
        (VERSION_1[..VERSION_1.len() / 2].into(), "EOF"),
        (
            r#"{"version": 3}"#.into(),
            "version 3, and this release reads versions 1 to 2",
        ),
        (edited(r#""ipus":1"#, r#""ipus":4000000000"#), "tiles"),
        (
            edited(r#""parts":"#, r#""parts":0,"was":"#),
            "impossible spread",
        ),
        (edited(r#""len":"#, r#""len":9"#), "and a mapping for"),
        (edited(r#""total":"#, r#""total":9"#), "not the sum"),
    ] {
        let message = Profile::from_json(&text).unwrap_err().to_string();
        assert!(message.contains(cause), "`{message}` lacks `{cause}`");
    }
}

#[test]
fn a_small_file_cannot_ask_for_endless_unfolding() {
    let mut file: serde_json::Value = serde_json::from_str(VERSION_1).unwrap();
    let times = 1u64 << 35;
    let one = serde_json::json!({"len": 1, "parts": 1, "grain": 1, "tile": 0, "step": 0});
    file["variables"][0]["shape"] = serde_json::json!([times]);
    file["variables"][0]["mapping"]["patterns"] =
        serde_json::json!([{"repeat": {"times": times, "step": 1, "body": [{"spread": one}]}}]);

    let error = Profile::from_json(&file.to_string()).unwrap_err();
    assert!(error.to_string().contains("unfold to more than"), "{error}");
}

#[test]
fn saving_replaces_a_file_whole() {
    let profile = Profile::from_json(VERSION_1).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let [path, earlier] = ["profile.json", "earlier"].map(|name| folder.path().join(name));
    std::fs::write(&path, "earlier").unwrap();
    std::fs::hard_link(&path, &earlier).unwrap();
    profile.save(&path).unwrap();
    assert_eq!(Profile::load(&path).unwrap(), profile);
    assert_eq!(
        std::fs::read_to_string(&earlier).unwrap(),
        "earlier",
        "the file was written in place"
    );
    assert!(profile.save(folder.path()).is_err());
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn saving_follows_a_dangling_link_and_appends_to_an_open_descriptor() -> std::io::Result<()> {
    use std::os::fd::AsRawFd;

    let profile = Profile::from_json(VERSION_1).unwrap();
    let folder = tempfile::tempdir()?;

    let link = folder.path().join("link");
    std::os::unix::fs::symlink("later.json", &link)?;
    profile.save(&link)?;
    assert!(link.is_symlink());
    let saved = std::fs::read_to_string(folder.path().join("later.json"))?;
    assert_eq!(saved, profile.to_json());

    // This is what `/dev/stdout` leads to under `>> log`.
    let log_path = folder.path().join("log");
    std::fs::write(&log_path, "earlier\n")?;
    let log = std::fs::File::options().append(true).open(&log_path)?;
    profile.save(format!("/dev/fd/{}", log.as_raw_fd()))?;
    let logged = std::fs::read_to_string(&log_path)?;
    assert_eq!(logged, format!("earlier\n{}", profile.to_json()));
    Ok(())
}

/// Layer `n` copies `100 (n + 1)` elements to tile 1 and, after all the others have, to tile 2.
fn ten_layers() -> Result<Profile> {
    let mut graph = Graph::new(Target::mk2());
    let mut prog = Sequence::new();
    for tile in [1, 2] {
        for n in 0..10 {
            let len = 100 * (n + 1);
            let from = graph.constant("from", [len], &vec![0.0f32; len])?;
            graph.map_to_tile(&from, 0)?;
            let to = graph
                .layer(&format!("/net/{n}"))
                .variable_on("to", [len], tile)?;
            // A loop keeps the copy from sharing an exchange with its neighbours.
            prog.add(Program::repeat(2, Program::copy(&from, &to)));
        }
    }
    graph.estimate(prog)
}

#[test]
fn layers_share_out_the_steps_and_variables() -> Result<()> {
    let profile = ten_layers()?;
    let layers = profile.layers();

    assert_eq!(layers.len(), 10);
    for (n, layer) in layers.iter().enumerate() {
        let bytes = 400 * (n as u64 + 1);
        assert_eq!(layer.name, format!("/net/{n}"));
        assert_eq!(layer.bytes_by_tile(), [(1, bytes), (2, bytes)]);
        assert_eq!(layer.memory_bytes(), 2 * bytes);
        assert_eq!(layer.exchange_bytes(), 4 * bytes);
    }
    let cycles = layers.iter().map(|layer| layer.cycles().device());
    assert_eq!(cycles.sum::<u64>(), profile.device_cycles);
    Ok(())
}

#[test]
fn the_summary_lists_the_costliest_layers_and_adds_up_the_rest() -> Result<()> {
    let summary = ten_layers()?.cost_summary();
    let table = summary
        .lines()
        .skip_while(|line| !line.starts_with("layers"));
    let rows = Vec::from_iter(table);

    assert_eq!(rows.len(), 10, "{summary}");
    assert!(
        rows[1].ends_with("-    15.6 KiB     7.8 KiB  /net/9"),
        "{summary}"
    );
    assert!(
        rows[9].ends_with("-     4.7 KiB     2.3 KiB  2 more"),
        "{summary}"
    );
    Ok(())
}
