//! `popsim report`: one page that needs no other file and no network.
//!
//! Each module here makes one section of the page. `report.js` paints the two canvases and shows
//! the tips, from figures that the sections carry in `data-` attributes.
//!
//! Invariants: users' names reach the page only through `maud`'s escaping, and the script writes
//! them only as text. Every chart and table is capped, so the page stays small for any graph.

mod chip;
mod findings;
mod memory;
mod tables;
mod timeline;
mod widgets;

use std::path::PathBuf;

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Bytes, Count, Counted, Name, Percent, Seconds};

use self::chip::ChipView;
use self::widgets::{Placed, bar, phase_bar};
use crate::{files, profiles};

const NO_NETWORK: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// Writes one self-contained page of pictures: the chip, memory, the timeline, traffic and costs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  popsim report profile.json -o report.html")]
pub(crate) struct Args {
    /// A profile, from --profile or Profile::save
    #[arg(value_name = "PROFILE.json")]
    profile: PathBuf,
    /// The page to write
    #[arg(short, long, value_name = "FILE.html")]
    output: PathBuf,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let profile = profiles::load_for(&args.profile, &args.output)?;
    let title = args.profile.file_stem().unwrap_or_default();
    let page = page(&profile, &title.to_string_lossy()).into_string();
    files::write(&args.output, |out| out.write_all(page.as_bytes()))
}

pub(crate) fn page(profile: &Profile, title: &str) -> Markup {
    let variables = Placed::all(profile);
    let chip = ChipView::new(profile, &variables);
    let peak = profile.peak_contents();

    html! {
        (DOCTYPE)
        html lang="en" {
            (head(title))
            body {
                (header(profile, title))
                (headline(profile))
                (findings::section(profile, &variables, &peak))
                (chip.section())
                @if profile.has_run() { (timeline::section(profile)) }
                (memory::section(profile, &peak))
                @if profile.has_run() {
                    .split {
                        (tables::costs(profile))
                        (chip::traffic_section(profile))
                    }
                }
                (tables::variables(&variables, chip.tensors()))
                #tip role="tooltip" hidden {}
                script { (PreEscaped(include_str!("report.js"))) }
            }
        }
    }
}

fn head(title: &str) -> Markup {
    html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            meta http-equiv="Content-Security-Policy" content=(NO_NETWORK);
            title { (Name(title)) " · popsim report" }
            style { (PreEscaped(include_str!("report.css"))) }
        }
    }
}

fn header(profile: &Profile, title: &str) -> Markup {
    let target = &profile.target;
    let tiles = Count(target.tiles_per_ipu as u64);
    let gigahertz = target.clock_hz as f64 / 1e9;

    html! {
        header {
            h1 { (Name(title)) }
            p.note {
                (Name(&target.name))
                " · " (target.ipus) " × " (tiles) " tiles of " (Bytes(target.bytes_per_tile))
                " · " (gigahertz) " GHz"
            }
        }
    }
}

/// The few figures that a reader wants first.
fn headline(profile: &Profile) -> Markup {
    let target = &profile.target;
    let needed = profile.memory.max_tile_bytes;
    let used = profile.tiles_used as u64;
    let tiles = target.num_tiles() as u64;

    html! {
        dl.headline {
            div {
                dt { "Simulated time" }
                @if profile.has_run() {
                    dd.figure { (Seconds(target.seconds(profile.cycles.total))) }
                    dd.note { (Count(profile.cycles.total)) " cycles" }
                    dd { (phase_bar(profile.cycles, profile.cycles.total)) }
                } @else {
                    dd.figure { "not run" }
                }
            }
            div.over[!profile.fits()] {
                dt { "Fullest tile" }
                dd.figure { (Bytes(needed)) }
                dd.note {
                    (Percent(needed, target.bytes_per_tile))
                    " of tile " (profile.memory.fullest_tile)
                }
                dd { (bar(needed, target.bytes_per_tile)) }
            }
            div {
                dt { "Tiles used" }
                dd.figure { (Count(used)) }
                dd.note {
                    (Counted(profile.vertices, "vertex", "vertices")) " in "
                    (Counted(profile.steps.len(), "step", "steps"))
                }
                dd { (bar(used, tiles)) }
            }
            @if profile.has_run() {
                div {
                    dt { "Exchanged between tiles" }
                    dd.figure { (Bytes(profile.exchange_bytes)) }
                    dd.note { "and " (Bytes(profile.host_bytes)) " with the host" }
                }
            }
        }
    }
}
