//! The report in a real browser, at three widths and in both themes. These tests need `chromium` on
//! the PATH, so they run only on request: `cargo test -p popsim --test cli browser -- --ignored`.
//!
//! Beside what each test says, `reader` checks every page for errors of the script, text that is
//! too faint, tables that collapse, parts that overflow, and names that became markup.

#![cfg(unix)]

mod chromium;
mod graphs;
mod reader;

use poplar_sim::{Profile, Target};
use serde_json::json;

use self::graphs::HOSTILE;
use self::reader::{MIDDLE, Reader, in_every_window};

const TILES: &str = "#tiles canvas";
const TILE_FIELD: &str = "#tiles input";
const STEP_BARS: &str = "#timeline .steps .span";

/// The middle of a tile of a chip of 12, which is drawn 8 across.
fn tile(number: usize) -> [f64; 2] {
    let column = (number % 8) as f64;
    let row = (number / 8) as f64;
    [(column + 0.5) / 8.0, (row + 0.5) / 2.0]
}

/// Tile 11 is never used.
fn coloured_tiles(reader: &mut Reader) -> Vec<usize> {
    let unused = reader.colour(TILES, tile(11));
    let is_coloured = |&number: &usize| reader.colour(TILES, tile(number)) != unused;
    (0..12).filter(is_coloured).collect()
}

#[track_caller]
fn expect_contents_to_add_up(reader: &mut Reader, profile: &Profile, tile: usize) {
    reader.type_in(TILE_FIELD, &tile.to_string());
    let total = profile.tiles.memory_bytes[tile];
    let parts = reader.counts(".held tbody .number");
    assert_eq!(reader.counts(".held .total"), [total]);
    assert_eq!(parts.iter().sum::<u64>(), total, "tile {tile}: {parts:?}");
}

#[test]
#[ignore = "needs chromium"]
fn the_tiles_show_what_is_chosen_and_nothing_else() {
    let data = format!("{HOSTILE}/data");
    in_every_window(&graphs::sum(4000), |reader| {
        reader.expect("header", &["<b>", HOSTILE]);
        assert_eq!(coloured_tiles(reader), [0, 1, 2, 3, 9]);
        let hottest: f64 = reader.ask("contrastAt", json!([TILES, tile(9)]));
        let coldest: f64 = reader.ask("contrastAt", json!([TILES, tile(1)]));
        assert!(hottest > 7.0 && coldest > 1.4, "{hottest}, {coldest}");

        reader.click("#tiles [data-show=compute]");
        assert_eq!(coloured_tiles(reader), [9]);
        reader.click("#variables tbody button");
        assert_eq!(coloured_tiles(reader), [0, 1, 2, 3]);
        reader.click_at(TILES, tile(3));
        reader.expect(".held", &[&data, "4,000"]);

        reader.leave_and_come_back();
        assert_eq!(reader.text(TILE_FIELD), "3");
        reader.expect(".held", &[&data, "4,000"]);
        assert_eq!(coloured_tiles(reader), [0, 1, 2, 3]);

        for wrong in ["12", "-1", "2.5"] {
            reader.type_in(TILE_FIELD, wrong);
            reader.expect("#tiles aside", &["no such tile", "0 to 11"]);
            reader.expect_none("#tiles aside", &["Compute", "4,000"]);
        }
        reader.click("#findings [data-tile]");
        assert_eq!(reader.text(TILE_FIELD), "9");
    });
}

#[test]
#[ignore = "needs chromium"]
fn tips_come_by_mouse_by_finger_and_by_key() {
    let add = format!("{HOSTILE}/add");
    let vertex = format!("1 vertex of {HOSTILE}");
    let down_to_the_steps = ["ArrowDown"; 6].join(" ");
    let tips = [
        (TILES, tile(2), "Home ArrowRight ArrowRight", "Tile 2\n"),
        (
            "#timeline .steps",
            MIDDLE,
            &down_to_the_steps,
            "10 × compute on 5 tiles\nslowest: tile 9",
        ),
        ("#steps tbody tr", MIDDLE, "Home", &vertex),
        ("#memory .column", MIDDLE, "Home", &add),
        (
            "#traffic canvas",
            [0.98, 0.19],
            "ArrowDown End",
            "tile 1 → tile 9\n39.1 KiB",
        ),
    ];

    in_every_window(&graphs::sum(4000), |reader| {
        for (part, _, keys, tip) in tips {
            reader.tab_to(part.replace(".steps", ".picture").as_str());
            reader.press(keys);
            reader.expect("#tip", &[tip]);
            assert!(reader.ask::<bool>("isInWindow", json!(["#tip"])));
        }
        reader.press("Escape");
        assert_eq!(reader.text("#tip"), "");

        for (part, place, _, tip) in tips {
            reader.tap(part, place);
            reader.expect("#tip", &[tip]);
        }
        reader.tap("h1", MIDDLE);
        assert_eq!(reader.text("#tip"), "");

        reader.hover(TILES, tile(9));
        reader.expect("#tip", &["Tile 9\n"]);
    });
}

#[test]
#[ignore = "needs chromium"]
fn the_timeline_keeps_its_labels_and_axis_as_it_zooms() {
    let network = graphs::network(Target::mk2(), 12).unwrap();
    let device_cycles = Profile::from_json(&network).unwrap().device_cycles;
    let view = |reader: &mut Reader| reader.text("#timeline output").replace(',', "");
    let whole_run = format!("All {device_cycles} cycles");

    in_every_window(&network, |reader| {
        // The host's transfer takes none of the width, and heads no list.
        assert_eq!(view(reader), whole_run);
        assert_eq!(
            reader.counts(".headline > :first-child .figure"),
            [device_cycles]
        );
        reader.expect_none("#findings", &["host", "Transfer"]);

        reader.click_at("#timeline .steps", [0.9, 0.5]);
        for _ in 0..4 {
            reader.click("[data-zoom=in]");
        }
        reader.expect("#timeline .span", &["classifier", "Gemm", "add"]);
        let ticks = reader.counts("#timeline .ticks span");
        assert!(
            ticks.len() >= 2 && ticks[0] > device_cycles / 2,
            "{ticks:?}"
        );
        assert!(ticks[1] - ticks[0] < device_cycles / 40, "{ticks:?}");

        let before = view(reader);
        reader.drag("#timeline .steps", 100.0);
        assert_ne!(view(reader), before);
        assert!(reader.counts("#timeline .ticks span")[0] < ticks[0]);
        reader.click("[data-zoom=reset]");
        assert_eq!(view(reader), whole_run);

        reader.tab_to("#timeline .picture");
        reader.press("Home ArrowRight Enter");
        reader.expect("#timeline .span", &["layer.1"]);
        reader.expect_none("#timeline .span", &["layer.3"]);
        reader.press("0 +");
        assert_ne!(view(reader), whole_run);
        reader.press("-");
        assert_eq!(view(reader), whole_run);
    });
}

#[test]
#[ignore = "needs chromium"]
fn three_hundred_layers_are_sorted_found_and_placed() {
    let network = graphs::network(Target::mk2(), 299).unwrap();
    let profile = Profile::from_json(&network).unwrap();
    let first_row = "#layers tbody tr:not([hidden])";
    let first =
        |reader: &mut Reader, table: &str| reader.text(&format!("{table} tbody tr:first-child td"));

    in_every_window(&network, |reader| {
        // Each finding names its table's first row, and gives that row's share.
        for (table, kind, name) in [
            ("#layers", "layer", "/classifier/Gemm"),
            (
                "#steps",
                "step",
                "encoder/layer.*/attention/self/query/MatMul/add",
            ),
        ] {
            let row = first(reader, table);
            let cells = Vec::from_iter(row.lines());
            assert_eq!(cells[0], name);
            let finding = format!("The costliest {kind} is {name}, at {}.", cells[2]);
            reader.expect("#findings", &[finding]);
        }

        // 4,800 multiply-adds take 25 cycles on 12 tiles that each do 16.
        let cycles = reader.counts("#layers tr:first-child td:nth-child(2)")[0];
        let of_peak = format!("\n{:.1}%\n", 100.0 * 25.0 / cycles as f64);
        assert!(first(reader, "#layers").contains(&of_peak));

        reader.click("#layers th.name button");
        assert!(first(reader, "#layers").starts_with("/encoder/layer.0/"));
        reader.click("#layers th:nth-child(6) button");
        reader.click("#layers th:nth-child(6) button");
        assert!(first(reader, "#layers").contains("\n404 B\n"));

        reader.type_in("#layers input", "LAYER.42/");
        reader.expect("#layers output", &["1 of 300, with 0.2% of the cycles"]);
        reader.click(&format!("{first_row} button"));
        assert_eq!(coloured_tiles(reader), [2, 6]);
        assert!(reader.ask::<bool>("isInWindow", json!([TILES])));
        reader.expect("#tiles .caption", &["layer.42/", "2 of 12 tiles"]);

        for tile in [1, 6] {
            expect_contents_to_add_up(reader, &profile, tile);
            reader.expect_none(".held", &["smaller variables"]);
        }
    });
}

#[test]
#[ignore = "needs chromium"]
fn each_chip_has_a_lane_and_a_link_takes_the_blame() {
    in_every_window(&graphs::three_chips().unwrap(), |reader| {
        reader.expect("#timeline .lane > p", &["chip 0", "chip 1", "chip 2"]);
        let mut bars = |lane: usize| {
            let selector = format!(".lane:nth-child({}) .steps .span", lane + 2);
            reader.ask::<Vec<[f64; 2]>>("edges", json!([selector]))
        };
        let [first, second, third] = [0, 1, 2].map(&mut bars);
        assert_eq!(second, first[..1], "chips 0 and 1 start side by side");
        assert_eq!(third, first[1..], "chip 2 waits for chip 0");

        let link = "waits for the link from chip 0 to chip 2";
        reader.expect("#findings", &[link, "Links between chips take"]);
        reader.expect("#findings", &["Links cost most in third/to"]);
        reader.expect_none("#findings", &["waits for tile", "wait longest in third"]);
        reader.hover(".lane:nth-child(4) .steps .span", MIDDLE);
        reader.expect("#tip", &[link]);
        reader.expect_none("#tip", &["slowest"]);

        reader.expect("#chips tbody td", &["chip 0 → chip 2\n1.0 MiB\n100.0%"]);
        reader.click("#traffic canvas");
        reader.press("End");
        reader.expect("#tip", &["tiles 0..3 of chip 0 → tiles 148..150 of chip 2"]);
        assert_eq!(reader.texts("#layers td:nth-child(8)"), ["2", "0", "1"]);
    });
}

#[test]
#[ignore = "needs chromium"]
fn the_host_is_not_passed_off_as_a_chip() {
    in_every_window(&graphs::network(Target::host(), 3).unwrap(), |reader| {
        reader.expect("body", &["12 threads", "Estimated cycles"]);
        reader.expect_none(
            "body",
            &["TiB", "GHz", " µs", " ms", "peak rate", "Exchanged"],
        );
    });
}

#[test]
#[ignore = "needs chromium"]
fn a_graph_that_does_not_fit_is_explained() {
    in_every_window(&graphs::sum(1 << 20), |reader| {
        let [red, green, _] = reader.colour(TILES, tile(1));
        assert!(red / 2 > green, "a tile that overflows is not red");
        reader.expect("#findings", &["does not fit", "Tile 9 needs", "worst of 5"]);
        reader.expect("#memory", &["624.0 KiB", HOSTILE]);
        reader.expect(".held", &["buffers and scratch"]);
        assert_eq!(reader.text("#timeline, #traffic, #steps"), "");
    });
}

#[test]
#[ignore = "needs chromium"]
fn a_version_1_profile_claims_no_more_than_it_has() {
    // The first release wrote it, for a sum on three chips of five tiles.
    let stored = include_str!("chips-v1.json");
    let profile = Profile::from_json(stored).unwrap();

    in_every_window(stored, |reader| {
        assert!(!reader.texts(STEP_BARS).is_empty());
        reader.expect_none("#timeline", &["chip 0"]);
        for tile in [profile.memory.fullest_tile, 7] {
            expect_contents_to_add_up(reader, &profile, tile);
        }
    });
}
