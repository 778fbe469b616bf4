//! The chip grid and the traffic matrix. They have too many cells for HTML elements, so the script
//! paints them from the figures given here.

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::Name;
use serde::Serialize;
use serde_json::json;

use super::widgets::{Placed, VARIABLES_SHOWN};

/// The figures for single tensors that a page may carry, at about six bytes each.
const MAX_TENSOR_FIGURES: usize = 400_000;

/// A figure for each tile, by which the grid can be coloured.
#[derive(Serialize)]
struct Layer {
    name: String,
    unit: &'static str,
    /// The tile of the first value. Tiles outside the values have none.
    first: usize,
    values: Vec<u64>,
}

/// The grid of tiles, and every figure by which it can be coloured.
pub(super) struct ChipView<'a> {
    profile: &'a Profile,
    totals: Vec<Layer>,
    tensors: Vec<Layer>,
}

impl<'a> ChipView<'a> {
    pub(super) fn new(profile: &'a Profile, variables: &[Placed]) -> Self {
        Self {
            profile,
            totals: total_layers(profile),
            tensors: tensor_layers(variables),
        }
    }

    /// How many of the variables, from the first, can colour the grid.
    pub(super) fn tensors(&self) -> usize {
        self.tensors.len()
    }

    pub(super) fn section(&self) -> Markup {
        let Self {
            profile,
            totals,
            tensors,
        } = self;
        let figures = json!({
            "target": profile.target,
            "fullestTile": profile.memory.fullest_tile,
            "totals": totals,
            "tensors": tensors,
        });
        let last_tile = profile.target.num_tiles() - 1;

        html! {
            section #chip data-figures=(figures) {
                .heading {
                    h2 { "Tiles" }
                    .controls role="group" aria-label="Colour the tiles by" {
                        @for (index, layer) in totals.iter().enumerate() {
                            button data-total=(index) { (layer.name) }
                        }
                        select aria-label="Tensor" {
                            option value="" hidden { "A tensor…" }
                            @for (index, layer) in tensors.iter().enumerate() {
                                option value=(index) { (layer.name) }
                            }
                        }
                    }
                }
                .split {
                    div {
                        canvas role="img" aria-label="The tiles, in rows from tile 0" {}
                        (scale())
                    }
                    aside {
                        h3 { label { "Tile " input type="number" min="0" max=(last_tile); } }
                        p.note {}
                        .scroll { table { tbody {} } }
                    }
                }
            }
        }
    }
}

fn total_layers(profile: &Profile) -> Vec<Layer> {
    let layer = |name: &str, unit, values: &[u64]| Layer {
        name: name.into(),
        unit,
        first: 0,
        values: values.to_vec(),
    };

    let tiles = &profile.tiles;
    let mut layers = vec![layer("Memory", "bytes", &tiles.memory_bytes)];
    if profile.has_run() {
        layers.extend([
            layer("Compute", "cycles", &tiles.compute_cycles),
            layer("Exchange", "cycles", &tiles.exchange_cycles),
            layer("Sent", "bytes", &tiles.sent_bytes),
            layer("Received", "bytes", &tiles.received_bytes),
        ]);
    }
    layers
}

/// A layer for each of the first variables, for as long as the page has room.
fn tensor_layers(variables: &[Placed]) -> Vec<Layer> {
    let mut layers = Vec::new();
    let mut figures = 0;
    for layer in variables.iter().take(VARIABLES_SHOWN).map(tensor_layer) {
        figures += layer.values.len();
        if figures > MAX_TENSOR_FIGURES {
            break;
        }
        layers.push(layer);
    }
    layers
}

fn tensor_layer(placed: &Placed) -> Layer {
    let shares = placed.group.bytes_by_tile();
    let first = shares.first().map_or(0, |&(tile, _)| tile);

    let mut values = Vec::new();
    for (tile, bytes) in shares {
        values.resize(tile - first, 0);
        values.push(bytes);
    }

    Layer {
        name: Name(&placed.group.name).to_string(),
        unit: "bytes",
        first,
        values,
    }
}

pub(super) fn traffic_section(profile: &Profile) -> Markup {
    let figures = json!({
        "tiles": profile.tiles.memory_bytes.len(),
        "tilesPerGroup": profile.traffic.tiles_per_group,
        "bytes": profile.traffic.bytes,
    });

    html! {
        section #traffic data-figures=(figures) {
            h2 { "Who sends to whom" }
            p.note {
                "Senders run down, and receivers across, from tile 0 to "
                (profile.tiles.memory_bytes.len() - 1) "."
            }
            canvas role="img" aria-label="Bytes sent between tiles" {}
            (scale())
        }
    }
}

/// An empty legend, which the script fills in.
fn scale() -> Markup {
    html! { .scale.note { .legend { span.low {} i.ramp {} span.high {} } span.caption {} } }
}
