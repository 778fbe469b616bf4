//! Who sends to whom: between chips, and between groups of tiles. `script/traffic.js` draws both
//! matrices.

use std::cmp::Reverse;
use std::ops::Range;

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::ChipTraffic;
use serde::Serialize;
use serde_json::json;

use super::table::{Figure, Row, Table};
use super::widgets::{bar, figures, legend};

/// With more chips, the matrix of tiles has whole chips for its groups, and says all there is.
const MAX_CHIPS_IN_MATRIX: usize = 64;
/// On one chip, the axes are labelled at every so many groups.
const GROUPS_PER_MARK: usize = 16;

/// The label of a row and of the column of the same number.
#[derive(Serialize)]
struct Mark {
    row: usize,
    label: String,
}

pub(super) fn between_chips(profile: &Profile) -> Markup {
    let mut pairs = Vec::from_iter(&profile.traffic.between_chips);
    pairs.sort_by_key(|pair| Reverse(pair.bytes));
    let Some(most) = pairs.first().map(|pair| pair.bytes) else {
        return html! {};
    };
    let all = (pairs.iter()).fold(0, |sum, pair| pair.bytes.saturating_add(sum));

    let row = |pair: &ChipTraffic| Row {
        name: format!("chip {} → chip {}", pair.from, pair.to),
        figures: vec![
            Figure::bytes("Sent", pair.bytes),
            Figure::percent("Share", pair.bytes, all),
        ],
        bar: Some(bar(pair.bytes, most)),
        ..Row::default()
    };
    let table = Table::new("Between chips", "From and to", pairs.into_iter(), row);
    let note = html! { "What goes to several tiles of one chip crosses the links once." };
    let has_matrix = profile.target.ipus <= MAX_CHIPS_IN_MATRIX;

    html! {
        section #chips {
            .split[has_matrix] {
                (table.markup(note))
                @if has_matrix { div {
                    p.note { "Sending chips run down, and receiving chips across." }
                    (chip_matrix(profile))
                } }
            }
        }
    }
}

fn chip_matrix(profile: &Profile) -> Markup {
    let chips = profile.target.ipus;
    let mut bytes = vec![vec![0; chips]; chips];
    for pair in &profile.traffic.between_chips {
        bytes[pair.from][pair.to] = pair.bytes;
    }

    let names = Vec::from_iter((0..chips).map(|chip| format!("chip {chip}")));
    let marks = Vec::from_iter((0..chips).map(|row| Mark {
        row,
        label: row.to_string(),
    }));
    matrix(&bytes, &names, &marks, false)
}

pub(super) fn between_tiles(profile: &Profile) -> Markup {
    let traffic = &profile.traffic;
    let chips_of = |tiles: &Range<usize>| {
        let per_chip = profile.target.tiles_per_ipu;
        (tiles.start / per_chip)..tiles.end.div_ceil(per_chip)
    };
    let chips = Vec::from_iter(traffic.groups.iter().map(chips_of));
    let has_several_chips = chips.last().is_some_and(|last| last.end > 1);
    let marks_chips = has_several_chips && chips.iter().all(|chips| chips.len() == 1);

    let mut names = Vec::new();
    let mut marks = Vec::new();
    for (row, tiles) in traffic.groups.iter().enumerate() {
        let mut name = range_name("tile", tiles);
        if has_several_chips {
            name += &format!(" of {}", range_name("chip", &chips[row]));
        }
        names.push(name);

        if marks_chips && (row == 0 || chips[row] != chips[row - 1]) {
            let label = range_name("chip", &chips[row]);
            marks.push(Mark { row, label });
        }
        if !marks_chips && (row % GROUPS_PER_MARK == 0 || traffic.groups.len() <= GROUPS_PER_MARK) {
            let label = tiles.start.to_string();
            marks.push(Mark { row, label });
        }
    }

    html! {
        section #traffic {
            h2 { "Who sends to whom" }
            p.note {
                "Sending tiles run down, and receiving tiles across."
                @if has_several_chips && !marks_chips { " Some groups span several chips." }
            }
            (matrix(&traffic.bytes, &names, &marks, marks_chips))
        }
    }
}

/// Such as `tile 3` or `tiles 0..23`.
fn range_name(noun: &str, range: &Range<usize>) -> String {
    match range.len() {
        1 => format!("{noun} {}", range.start),
        _ => format!("{noun}s {range:?}"),
    }
}

fn matrix(bytes: &[Vec<u64>], names: &[String], marks: &[Mark], marks_chips: bool) -> Markup {
    let data = json!({"bytes": bytes, "names": names, "marks": marks, "marksChips": marks_chips});
    html! {
        .matrix {
            (figures(&data))
            canvas.picture tabindex="0" role="application"
                aria-label="Bytes by sender and receiver. The arrow keys choose a pair." {}
            .scale { (legend()) }
        }
    }
}
