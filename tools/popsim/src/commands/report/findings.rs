//! What an expert would point at first, in plain sentences.
//!
//! Each finding is a function of the profile, and gives nothing unless it has something to say.

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Bytes, Count, Percent};
use poplar_sim::profile::{Step, StepKind};

use super::widgets::{Placed, code};
use crate::profiles;

/// From this many times the mean, one tile stands out.
const STANDS_OUT: f64 = 1.5;
/// Less than one part in this many of the run is not worth a finding.
const NEGLIGIBLE: u64 = 20;

pub(super) fn section(profile: &Profile, variables: &[Placed], peak: &[(&str, u64)]) -> Markup {
    let findings = [
        largest_phase(profile),
        costliest_step(profile),
        longest_wait(profile),
        busiest_sender(profile),
        idle_tiles(profile),
    ];

    html! {
        section #findings {
            h2 { "Findings" }
            ul {
                @if !profile.fits() { li.over { (overflow(profile)) } }
                li { (memory_peak(profile, variables, peak)) }
                @for finding in findings.into_iter().flatten() { li { (finding) } }
            }
        }
    }
}

fn overflow(profile: &Profile) -> Markup {
    let memory = &profile.memory;
    let available = profile.target.bytes_per_tile;
    let needs = profile.tiles.memory_bytes.iter();
    let over = needs.filter(|&&bytes| bytes > available).count();
    let spread = memory.total_bytes / profile.target.num_tiles() as u64;

    html! {
        strong { "The graph does not fit." }
        " Tile " (memory.fullest_tile) " needs " (Bytes(memory.max_tile_bytes - available))
        " more than it has"
        @if over > 1 { ", and is the worst of " (Count(over as u64)) } ". "
        @if spread <= available {
            "An even share would be " (Bytes(spread)) ", so a better mapping may cure it."
        } @else {
            "Even an equal share would be " (Bytes(spread))
            ", so try more chips, a narrower type or smaller sizes."
        }
    }
}

fn memory_peak(profile: &Profile, variables: &[Placed], peak: &[(&str, u64)]) -> Markup {
    let memory = &profile.memory;
    let all_tiles = Count(profile.target.num_tiles() as u64);
    let imbalance = profiles::balance(&profile.tiles.memory_bytes).imbalance;

    // The peak also lists buffers and vertex state, which are not variables.
    let largest = peak.iter().find_map(|&(name, bytes)| {
        let placed = variables.iter().find(|placed| placed.group.name == name)?;
        Some((placed, bytes))
    });

    html! {
        "Memory peaks on tile " (memory.fullest_tile) " at " (code(profile.peak_step_name()))
        @if imbalance >= STANDS_OUT { (format!(", with {imbalance:.1}× the mean")) } "."
        @if memory.temporaries > largest.map_or(0, |(_, bytes)| bytes) {
            " That step's buffers and scratch take " (Bytes(memory.temporaries))
            ", more than any variable."
        } @else if let Some((Placed { group, balance }, bytes)) = largest {
            " The largest variable there, at " (Bytes(bytes)) ", is " (code(&group.name))
            ", which lies on " (Count(balance.tiles as u64)) " of " (all_tiles) " tiles."
        }
    }
}

fn largest_phase(profile: &Profile) -> Option<Markup> {
    let (phase, cycles) = (profile.cycles.parts().into_iter())
        .filter(|&(_, cycles)| cycles > 0)
        .max_by_key(|&(_, cycles)| cycles)?;

    let subject = match phase {
        "sync" => "Barriers take",
        "exchange" => "Exchange takes",
        "host" => "Transfers to and from the host take",
        _ => "Compute takes",
    };
    let cure = match phase {
        "sync" => Some("Fewer, larger steps"),
        "exchange" => Some("Mapping data where it is used"),
        "host" => Some("Keeping data on the chip"),
        _ => None,
    };

    Some(html! {
        (subject) " " (Percent(cycles, profile.cycles.total)) " of the run, the largest share."
        @if let Some(cure) = cure { " " (cure) " would cut that." }
    })
}

fn steps_on_chip(profile: &Profile) -> impl Iterator<Item = &Step> {
    let on_chip = |step: &&Step| matches!(step.kind, StepKind::Compute | StepKind::Copy);
    profile
        .steps
        .iter()
        .filter(on_chip)
        .filter(|step| step.slowest_tile_cycles > 0)
}

fn costliest_step(profile: &Profile) -> Option<Markup> {
    let step = steps_on_chip(profile).max_by_key(|step| step.cycles.total)?;
    Some(html! {
        (code(&step.name)) " is the costliest step on the chip, at "
        (Percent(step.cycles.total, profile.cycles.total))
        ". Tile " (step.slowest_tile) " sets its length, with " (Count(step.slowest_tile_cycles))
        " cycles against a mean of " (Count(step.mean_tile_cycles)) "."
    })
}

fn longest_wait(profile: &Profile) -> Option<Markup> {
    let wait_in = |step: &&Step| (step.slowest_tile_cycles).saturating_sub(step.mean_tile_cycles);
    let step = steps_on_chip(profile).max_by_key(wait_in)?;
    let wait = wait_in(&step);
    if is_negligible(wait, profile) {
        return None;
    }

    Some(html! {
        "Tiles wait longest in " (code(&step.name)) ", for tile " (step.slowest_tile)
        ". Sharing its work evenly would save up to " (Percent(wait, profile.cycles.total))
        " of the run."
    })
}

fn busiest_sender(profile: &Profile) -> Option<Markup> {
    let sent = profiles::balance(&profile.tiles.sent_bytes);
    let share = sent.max_tile_bytes as f64 / sent.bytes.max(1) as f64;
    let times_mean = share * profile.tiles_used as f64;
    if is_negligible(profile.cycles.exchange, profile) || times_mean < STANDS_OUT {
        return None;
    }

    Some(html! {
        "Tile " (sent.fullest_tile) " sends the most: " (Bytes(sent.max_tile_bytes))
        (format!(", {times_mean:.1}× the mean."))
    })
}

fn idle_tiles(profile: &Profile) -> Option<Markup> {
    let all = profile.target.num_tiles() as u64;
    let cycles = profile.tiles.compute_cycles.iter();
    let computing = cycles.filter(|&&cycles| cycles > 0).count() as u64;
    if !profile.has_run() || computing > all / 2 {
        return None;
    }

    Some(html! { (Count(all - computing)) " of " (Count(all)) " tiles never compute." })
}

fn is_negligible(cycles: u64, profile: &Profile) -> bool {
    cycles <= profile.cycles.total / NEGLIGIBLE
}
