//! The table of variables, with their mappings.

use maud::{Markup, html};
use poplar_sim::profile::display::Name;

use super::costs::{Costs, PlacedVariable};
use super::footprints::Footprints;
use super::table::{Figure, Row, Table};

const PATTERNS_SHOWN: usize = 2;

pub(super) fn section(costs: &Costs, footprints: &Footprints) -> Markup {
    let variables = costs.variables.iter().enumerate();
    let table = Table::new("Variables", "Variable", variables, |(rank, placed)| Row {
        footprint: footprints.variable_id(rank),
        ..row(placed)
    });
    let note = html! {
        "Choose one to see it on the tiles. Its imbalance is its fullest tile over the mean. "
        code { "popsim map" } " gives every mapping in full."
    };
    html! { @if !costs.variables.is_empty() { section #variables { (table.markup(note)) } } }
}

fn row(PlacedVariable { group, balance }: &PlacedVariable) -> Row {
    // A group displays as its name and then its mapping, and only the name is set as code.
    let entry = format!("{group:.PATTERNS_SHOWN$}");
    let name = format!("{}:", Name(&group.name));
    let imbalance = balance.imbalance;

    Row {
        name: group.name.to_string(),
        detail: entry.strip_prefix(&name).unwrap_or(&entry).into(),
        figures: vec![
            Figure::bytes("Fullest", balance.max_tile_bytes),
            Figure::bytes("Size", balance.bytes),
            Figure::count("Tiles", balance.tiles as u64),
            Figure::new("Imbalance", format!("{imbalance:.2}"), imbalance),
        ],
        ..Row::default()
    }
}
