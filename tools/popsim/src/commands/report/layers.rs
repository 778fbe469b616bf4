//! A network's table by layer: what each costs, and where it lies.

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Bytes, Count, Counted, Percent};

use super::costs::{Costs, PlacedLayer};
use super::footprints::Footprints;
use super::phases::Phases;
use super::steps::{time_note, timed_row};
use super::table::{Figure, Row, Table};
use super::widgets::has_exchange;

pub(super) fn section(profile: &Profile, costs: &Costs, footprints: &Footprints) -> Markup {
    let Some(costliest) = costs.layers.first() else {
        return html! {};
    };
    let longest = costliest.layer.cycles().device();

    let layers = costs.layers.iter().enumerate();
    let table = Table::new("Layers", "Layer", layers, |(rank, placed)| Row {
        footprint: footprints.layer_id(rank),
        ..row(profile, placed, longest)
    });
    html! { section #layers { (table.markup(note(profile))) } }
}

fn note(profile: &Profile) -> Markup {
    let outside = profile.steps.iter().filter(|step| step.layer.is_none());
    let outside = Phases::of(outside).cycles.device();

    html! {
        "Choose a layer to see it on the tiles above, or a heading to sort by it."
        @if outside > 0 {
            " Steps outside any layer take " (Percent(outside, profile.device_cycles)) "."
        }
        (time_note(profile))
    }
}

fn row(profile: &Profile, placed: &PlacedLayer, longest: u64) -> Row {
    let PlacedLayer { layer, balance, .. } = placed;
    let phases = Phases::of(layer.steps.iter().copied());

    let mut row = if profile.has_run() {
        timed_row(profile, phases, longest)
    } else {
        Row::default()
    };
    row.name = layer.name.into();
    row.position = Some(placed.position);
    row.tip = Some(describe(profile, placed, phases));

    if has_exchange(profile) {
        row.figures.extend([
            match layer.multiply_adds() {
                0 => Figure::none("Of peak"),
                _ => Figure::percent("Of peak", layer.peak_cycles(), phases.cycles.device()),
            },
            Figure::bytes("Exchanged", layer.exchange_bytes()),
        ]);
    }
    row.figures.extend([
        Figure::bytes("Memory", balance.bytes),
        Figure::count("Tiles", balance.tiles as u64),
    ]);
    if profile.target.ipus > 1 {
        row.figures.push(chips(&placed.chips));
    }
    row
}

/// Such as `0–2, 5`. It sorts by the first of them.
fn chips(chips: &[usize]) -> Figure {
    const RUNS_SHOWN: usize = 3;

    let Some(&first) = chips.first() else {
        return Figure::none("Chips");
    };
    let name = |run: &[usize]| match run {
        [first, .., last] => format!("{first}–{last}"),
        _ => run[0].to_string(),
    };
    let mut runs = Vec::from_iter(chips.chunk_by(|&a, &b| a + 1 == b).map(name));
    if runs.len() > RUNS_SHOWN {
        runs.splice(RUNS_SHOWN - 1..runs.len() - 1, ["…".into()]);
    }
    Figure::new("Chips", runs.join(", "), first as f64)
}

fn describe(profile: &Profile, placed: &PlacedLayer, phases: Phases) -> String {
    let PlacedLayer { layer, balance, .. } = placed;
    let steps = Counted(layer.steps.len(), "step", "steps");
    let variables = Counted(layer.variables.len(), "variable", "variables");
    let fullest = Bytes(balance.max_tile_bytes);

    let mut lines = Vec::new();
    if profile.has_run() {
        lines.push(phases.describe());
    }
    if layer.multiply_adds() > 0 {
        lines.push(format!("{} multiply-adds", Count(layer.multiply_adds())));
    }
    lines.push(format!(
        "{steps} and {variables}, with at most {fullest} on a tile"
    ));
    lines.join("\n")
}
