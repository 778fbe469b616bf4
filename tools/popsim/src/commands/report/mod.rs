//! `popsim report`: one page that needs no other file and no network.
//!
//! Invariants: users' names reach the page only through `maud`'s escaping, and the script writes them only
//! as text. Every chart and table is capped, so the page stays small however large the graph.

mod chip;
mod findings;
mod memory;
mod tables;
mod timeline;

use std::path::PathBuf;

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Bytes, Count, Counted, Name, Percent, Seconds};
use poplar_sim::profile::{Balance, Cycles, VariableGroup};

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
    let title = args
        .profile
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy();
    let page = page(&profile, &title).into_string();
    files::write(&args.output, |out| out.write_all(page.as_bytes()))
}

/// The variables of one name, and how they are shared among tiles.
struct Placed<'a> {
    group: VariableGroup<'a>,
    balance: Balance,
}

fn page(profile: &Profile, title: &str) -> Markup {
    let groups = profile.variable_groups().into_iter();
    let mut variables: Vec<_> = groups
        .map(|group| Placed {
            balance: Balance::of(group.bytes_by_tile()),
            group,
        })
        .collect();
    variables.sort_by_key(|placed| std::cmp::Reverse(placed.balance.max_tile_bytes));
    let (chip, peak) = (
        chip::Chip::new(profile, &variables),
        profile.peak_contents(),
    );
    let target = &profile.target;
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(NO_NETWORK);
                title { (title) " · popsim report" }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                header {
                    h1 { (title) }
                    p.note {
                        (Name(&target.name)) " · " (target.ipus) " × " (Count(target.tiles_per_ipu as u64))
                        " tiles of " (Bytes(target.bytes_per_tile)) " · " (target.clock_hz as f64 / 1e9)
                        " GHz"
                    }
                }
                (headline(profile))
                (findings::section(profile, &variables, &peak))
                (chip.section())
                @if profile.has_run() { (timeline::section(profile)) }
                (memory::section(profile, &peak))
                @if profile.has_run() { .split { (tables::costs(profile)) (chip::traffic_section(profile)) } }
                (tables::variables(&variables, chip.tensors()))
                #tip role="tooltip" hidden {}
                script { (PreEscaped(include_str!("report.js"))) }
            }
        }
    }
}

fn headline(profile: &Profile) -> Markup {
    let (target, needed) = (&profile.target, profile.memory.max_tile_bytes);
    let (used, tiles) = (profile.tiles_used as u64, target.num_tiles() as u64);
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
                dd.note { (Percent(needed, target.bytes_per_tile)) " of tile " (profile.memory.fullest_tile) }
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

/// A user's name.
fn code(name: &str) -> Markup {
    html! { code { (Name(name)) } }
}

/// A CSS length.
fn percent(part: u64, whole: u64) -> String {
    format!(
        "{:.4}%",
        100.0 * part.min(whole) as f64 / whole.max(1) as f64
    )
}

fn bar(part: u64, whole: u64) -> Markup {
    html! { .bar { i style={ "width:" (percent(part, whole)) } {} } }
}

fn phase_bar(cycles: Cycles, whole: u64) -> Markup {
    html! { .bar data-tip=(describe_cycles(cycles)) { (phases(cycles, whole)) } }
}

fn phases(cycles: Cycles, whole: u64) -> Markup {
    html! {
        @for (phase, cycles) in cycles.parts() {
            @if cycles > 0 { i class=(phase) style={ "width:" (percent(cycles, whole)) } {} }
        }
    }
}

fn describe_cycles(cycles: Cycles) -> String {
    let parts = cycles.parts().into_iter().filter(|&(_, part)| part > 0);
    let parts: Vec<_> = parts
        .map(|(phase, part)| format!("{phase} {}", Percent(part, cycles.total)))
        .collect();
    format!("{} cycles\n{}", Count(cycles.total), parts.join(", "))
}
