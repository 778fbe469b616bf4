//! What an expert would point at first, in plain sentences.

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Bytes, Count, Percent};
use poplar_sim::profile::{Balance, Step, StepKind};

use super::{Placed, code};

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
    let (memory, available) = (&profile.memory, profile.target.bytes_per_tile);
    let over = profile
        .tiles
        .memory_bytes
        .iter()
        .filter(|&&bytes| bytes > available)
        .count();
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
    let (memory, all) = (&profile.memory, Count(profile.target.num_tiles() as u64));
    let largest = peak.iter().find_map(|&(name, bytes)| {
        Some((
            variables.iter().find(|placed| placed.group.name == name)?,
            bytes,
        ))
    });
    let tiles = Balance::of(profile.tiles.memory_bytes.iter().copied().enumerate());
    html! {
        "Memory peaks on tile " (memory.fullest_tile) " at " (code(profile.peak_step_name()))
        @if tiles.imbalance >= STANDS_OUT { (format!(", with {:.1}× the mean", tiles.imbalance)) } "."
        @if memory.temporaries > largest.map_or(0, |(_, bytes)| bytes) {
            " That step's buffers and scratch take " (Bytes(memory.temporaries)) ", more than any variable."
        } @else if let Some((Placed { group, balance }, bytes)) = largest {
            " The largest variable there, at " (Bytes(bytes)) ", is " (code(&group.name))
            ", which lies on " (Count(balance.tiles as u64)) " of " (all) " tiles."
        }
    }
}

fn largest_phase(profile: &Profile) -> Option<Markup> {
    let parts = profile
        .cycles
        .parts()
        .into_iter()
        .filter(|&(_, cycles)| cycles > 0);
    let (phase, cycles) = parts.max_by_key(|&(_, cycles)| cycles)?;
    let (subject, advice) = match phase {
        "sync" => ("Barriers take", " Fewer, larger steps would cut that."),
        "exchange" => (
            "Exchange takes",
            " Mapping data where it is used would cut that.",
        ),
        "host" => (
            "Transfers to and from the host take",
            " Keeping data on the chip would cut that.",
        ),
        _ => ("Compute takes", ""),
    };
    Some(
        html! { (subject) " " (Percent(cycles, profile.cycles.total)) " of the run, the largest share." (advice) },
    )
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
    let wait = |step: &Step| {
        step.slowest_tile_cycles
            .saturating_sub(step.mean_tile_cycles)
    };
    let step = steps_on_chip(profile).max_by_key(|step| wait(step))?;
    (wait(step) > profile.cycles.total / NEGLIGIBLE).then(|| {
        html! {
            "Tiles wait longest in " (code(&step.name)) ", for tile " (step.slowest_tile)
            ". Sharing its work evenly would save up to " (Percent(wait(step), profile.cycles.total))
            " of the run."
        }
    })
}

fn busiest_sender(profile: &Profile) -> Option<Markup> {
    let sent = Balance::of(profile.tiles.sent_bytes.iter().copied().enumerate());
    let times_mean =
        sent.max_tile_bytes as f64 * profile.tiles_used as f64 / sent.bytes.max(1) as f64;
    let matters = profile.cycles.exchange > profile.cycles.total / NEGLIGIBLE;
    (matters && times_mean >= STANDS_OUT).then(|| {
        html! {
            "Tile " (sent.fullest_tile) " sends the most: " (Bytes(sent.max_tile_bytes))
            (format!(", {times_mean:.1}× the mean."))
        }
    })
}

fn idle_tiles(profile: &Profile) -> Option<Markup> {
    let (all, computing) = (
        profile.target.num_tiles(),
        profile
            .tiles
            .compute_cycles
            .iter()
            .filter(|&&cycles| cycles > 0)
            .count(),
    );
    (profile.has_run() && computing <= all / 2).then(|| {
        html! {
            (Count((all - computing) as u64)) " of " (Count(all as u64)) " tiles never compute."
        }
    })
}
