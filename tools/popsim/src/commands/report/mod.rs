//! `popsim report`: one page that needs no other file and no network.
//!
//! Each module that `page` calls makes one section, and the others are what those are built from.
//! Text and tables are written here. Pictures that zoom, or that have too many parts to be
//! elements, are drawn by the files in `script/`, from figures that their sections carry.
//!
//! Invariants: users' names reach the page only through `maud`'s escaping or `widgets::figures`,
//! and the script writes them only as text. Every chart and table is capped, so the page stays
//! small for any graph. Every share of time is one of the device's cycles, without the host's.

mod costs;
mod device_clock;
mod findings;
mod footprints;
mod headline;
mod layers;
mod memory;
mod nesting;
mod phases;
mod steps;
mod table;
mod tiles;
mod timeline;
mod tracks;
mod traffic;
mod variables;
mod widgets;

use std::path::PathBuf;

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::Name;

use self::costs::Costs;
use self::footprints::Footprints;
use self::widgets::has_exchange;
use crate::{files, profiles};

const NO_NETWORK: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

const STYLE: &str = concat!(
    include_str!("style/theme.css"),
    include_str!("style/page.css"),
    include_str!("style/tables.css"),
    include_str!("style/pictures.css"),
    include_str!("style/timeline.css"),
);

/// Each file uses only those before it.
const SCRIPT: &str = concat!(
    include_str!("script/common.js"),
    include_str!("script/tips.js"),
    include_str!("script/lists.js"),
    include_str!("script/squares.js"),
    include_str!("script/chips.js"),
    include_str!("script/contents.js"),
    include_str!("script/tiles.js"),
    include_str!("script/traffic.js"),
    include_str!("script/timeline.js"),
    include_str!("script/zoom.js"),
    include_str!("script/main.js"),
);

/// Writes one self-contained page of pictures: the chip, layers, the timeline, traffic and costs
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
    let costs = Costs::of(profile);
    let footprints = Footprints::new(profile, &costs);

    html! {
        (DOCTYPE)
        html lang="en" {
            (head(title))
            body {
                (headline::header(profile, title))
                (headline::cards(profile))
                (findings::section(profile, &costs, &footprints))
                (tiles::section(profile, &footprints))
                (layers::section(profile, &costs, &footprints))
                (timeline::section(profile))
                (steps::section(profile, &costs))
                (traffic::between_chips(profile))
                .split[has_exchange(profile)] {
                    (memory::section(profile))
                    @if has_exchange(profile) { (traffic::between_tiles(profile)) }
                }
                (variables::section(&costs, &footprints))
                #tip role="tooltip" aria-live="polite" hidden {}
                script { (PreEscaped(SCRIPT)) }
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
            style { (PreEscaped(STYLE)) }
        }
    }
}
