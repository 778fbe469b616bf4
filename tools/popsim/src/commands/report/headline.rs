//! The top of the page: the machine, and the few figures that a reader wants first.
//!
//! The `host` target has a clock and a size of memory only because every target must. They describe
//! no computer, so nothing here turns its cycles into a time or its bytes into a share.

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Bytes, Count, Counted, Name, Percent, Seconds};

use super::phases::Phases;
use super::widgets::{bar, has_exchange};

pub(super) fn header(profile: &Profile, title: &str) -> Markup {
    let target = &profile.target;
    let chips = Counted(target.ipus, "chip", "chips");
    let tiles = Counted(target.tiles_per_ipu, "tile", "tiles");
    let gigahertz = target.clock_hz as f64 / 1e9;

    html! {
        header {
            h1 { (Name(title)) }
            p.note {
                (Name(&target.name)) " · "
                @if target.is_host {
                    (Counted(target.num_tiles(), "thread", "threads")) ", shown as tiles"
                } @else {
                    (chips) " of " (tiles) " · " (Bytes(target.bytes_per_tile)) " a tile · "
                    (gigahertz) " GHz"
                }
            }
        }
    }
}

pub(super) fn cards(profile: &Profile) -> Markup {
    html! {
        dl.headline {
            (time(profile))
            @if has_exchange(profile) { (peak_rate(profile)) }
            (fullest_tile(profile))
            (tiles_used(profile))
            @if has_exchange(profile) { (exchange(profile)) }
        }
    }
}

fn time(profile: &Profile) -> Markup {
    let target = &profile.target;
    let cycles = profile.device_cycles;
    let phases = Phases::of_run(profile);

    html! {
        @if !profile.has_run() {
            div { dt { "Device cycles" } dd.figure { "not run" } }
        } @else if target.is_host {
            div {
                dt { "Estimated cycles" }
                dd.figure { (Count(cycles)) }
                dd.note { "a measure of work, not of time" }
            }
        } @else {
            div tabindex="0" data-tip=(phases.describe()) {
                dt { "Device cycles" }
                dd.figure { (Count(cycles)) }
                dd.note { (Seconds(target.seconds(cycles))) ", without host transfers" }
                dd { (phases.bar(cycles)) }
            }
        }
    }
}

fn peak_rate(profile: &Profile) -> Markup {
    let steps = profile.steps.iter();
    let on_one_chip = steps.fold(0, |sum, step| step.peak_cycles.saturating_add(sum));
    let peak_cycles = on_one_chip.div_ceil(profile.target.ipus as u64);

    html! {
        @if peak_cycles > 0 {
            div {
                dt { "Of the peak rate" }
                dd.figure { (Percent(peak_cycles, profile.device_cycles)) }
                dd.note { "of the matrix units, over the run" }
                dd { (bar(peak_cycles, profile.device_cycles)) }
            }
        }
    }
}

fn fullest_tile(profile: &Profile) -> Markup {
    let needed = profile.memory.max_tile_bytes;
    let available = profile.target.bytes_per_tile;
    let tile = profile.memory.fullest_tile;

    html! {
        div.over[!profile.fits()] {
            dt { "Fullest tile" }
            dd.figure { (Bytes(needed)) }
            @if profile.target.is_host {
                dd.note { "on tile " (tile) }
            } @else {
                dd.note { (Percent(needed, available)) " of tile " (tile) }
                dd { (bar(needed, available)) }
            }
        }
    }
}

fn tiles_used(profile: &Profile) -> Markup {
    let used = profile.tiles_used as u64;
    let vertices = Counted(profile.vertices, "vertex", "vertices");
    let steps = Counted(profile.steps.len(), "step", "steps");

    html! {
        div {
            dt { "Tiles used" }
            dd.figure { (Count(used)) }
            dd.note { (vertices) " in " (steps) }
            dd { (bar(used, profile.target.num_tiles() as u64)) }
        }
    }
}

fn exchange(profile: &Profile) -> Markup {
    html! {
        div {
            dt { "Exchanged between tiles" }
            dd.figure { (Bytes(profile.exchange_bytes)) }
            dd.note { "and " (Bytes(profile.host_bytes)) " with the host" }
        }
    }
}
