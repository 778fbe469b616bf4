//! The picture of the chips, and beside it the contents of one tile. `script/tiles.js` fills both.

use maud::{Markup, html};
use poplar_sim::Profile;
use serde::Serialize;
use serde_json::json;

use super::footprints::Footprints;
use super::widgets::{figures, has_exchange, legend};

/// A figure for each tile, by which the picture can be coloured.
#[derive(Serialize)]
struct Total<'a> {
    id: String,
    name: &'static str,
    unit: &'static str,
    values: &'a [u64],
}

pub(super) fn section(profile: &Profile, footprints: &Footprints) -> Markup {
    let target = &profile.target;
    let totals = totals(profile);
    let data = json!({
        "tilesPerChip": target.tiles_per_ipu,
        "chips": target.ipus,
        "capacity": target.bytes_per_tile,
        "fullestTile": profile.memory.fullest_tile,
        "totals": totals,
        "packed": footprints.packed(),
    });

    html! {
        section #tiles aria-busy="true" {
            (figures(&data))
            .heading {
                h2 { "Tiles" }
                .controls role="group" aria-label="Colour the tiles by" {
                    @for total in &totals { button data-show=(total.id) { (total.name) } }
                    (footprint_menu(footprints))
                }
            }
            .split {
                div {
                    canvas.picture tabindex="0" role="application"
                        aria-label="The tiles, in rows from tile 0. The arrow keys choose one." {}
                    .scale { (legend()) span.caption.note {} }
                }
                (panel(target.num_tiles() - 1))
            }
        }
    }
}

/// Memory comes first.
fn totals(profile: &Profile) -> Vec<Total<'_>> {
    let total = |name: &'static str, unit, values| Total {
        id: name.to_lowercase(),
        name,
        unit,
        values,
    };

    let tiles = &profile.tiles;
    let mut totals = vec![total("Memory", "bytes", &tiles.memory_bytes[..])];
    if profile.has_run() {
        totals.push(total("Compute", "cycles", &tiles.compute_cycles));
    }
    if has_exchange(profile) {
        totals.extend([
            total("Exchange", "cycles", &tiles.exchange_cycles),
            total("Sent", "bytes", &tiles.sent_bytes),
            total("Received", "bytes", &tiles.received_bytes),
        ]);
    }
    totals
}

fn footprint_menu(footprints: &Footprints) -> Markup {
    html! {
        select aria-label="A layer or a variable" autocomplete="off" {
            option value="" hidden { "Where is…" }
            @for (heading, choices) in footprints.choices() {
                @if !choices.is_empty() {
                    optgroup label=(heading) {
                        @for (id, name) in choices { option value=(id) { (name) } }
                    }
                }
            }
        }
    }
}

/// With `autocomplete` on, Back would refill the field behind the script's back.
fn panel(last_tile: usize) -> Markup {
    html! {
        aside {
            h3 {
                label { "Tile " input type="number" min="0" max=(last_tile) autocomplete="off"; }
                " " span.chip.note {}
            }
            p.problem role="status" hidden {
                "There is no such tile. They run from 0 to " (last_tile) "."
            }
            .contents {
                p.facts.note {}
                .scroll {
                    table.held {
                        thead {
                            tr {
                                th.name { "Bytes at its peak " span.peak-step.note {} }
                                th.number.total {}
                            }
                        }
                        tbody data-arrows {}
                    }
                    details {
                        summary.note { "Its variables that are not listed above" }
                        table { tbody data-arrows {} }
                    }
                }
            }
        }
    }
}
