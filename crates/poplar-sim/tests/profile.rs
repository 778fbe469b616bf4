//! The dumps and the file of a profile.

use poplar_sim::mapping::Split;
use poplar_sim::prelude::*;
use poplar_sim::profile::Balance;
use poplar_sim::{Profile, Result};

/// Written by the first release. It is never edited: every later release must open it.
const VERSION_1: &str = include_str!("profile-v1.json");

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
    assert_eq!(first.lines().count(), 8, "{first}");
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

#[test]
fn a_bad_file_is_refused_with_the_cause() {
    let edited = |from: &str, to: &str| VERSION_1.replacen(from, to, 1);
    for (text, cause) in [
        (String::new(), "not a profile"),
        (r#"{"traceEvents": []}"#.into(), "missing field `version`"),
        ("[".repeat(100_000), "not a profile"),
        (VERSION_1[..VERSION_1.len() / 2].into(), "EOF"),
        (
            r#"{"version": 2}"#.into(),
            "version 2, and this release reads version 1",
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
