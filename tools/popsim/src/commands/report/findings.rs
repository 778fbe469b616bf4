//! What an expert would point at first, in plain sentences.
//!
//! Each finding is a function of the profile, and gives nothing unless it has something to say.
//! Steps and layers come from `costs`, as the tables' rows do.

use std::cmp::Reverse;

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Bytes, Count, Percent};
use poplar_sim::profile::{Step, StepGroup};

use super::costs::{Costs, PlacedVariable};
use super::footprints::Footprints;
use super::phases::Phases;
use super::widgets::{code, has_exchange, tile_button};
use crate::profiles;

/// Up to this many times the mean, the slowest tile is not to blame.
const EVEN: f64 = 1.1;
/// From this many times the mean, one tile stands out.
const STANDS_OUT: f64 = 1.5;
/// Less than one part in this many of the run is not worth a finding.
const NEGLIGIBLE: u64 = 20;

pub(super) fn section(profile: &Profile, costs: &Costs, footprints: &Footprints) -> Markup {
    let if_on_chips = |finding: fn(&Profile) -> Option<Markup>| {
        has_exchange(profile).then(|| finding(profile)).flatten()
    };
    let findings = [
        profile.target.is_host.then(not_a_chip),
        if_on_chips(largest_phase),
        costliest_layer(profile, costs, footprints),
        costliest_step(profile, costs),
        longest_wait(profile, costs),
        slowest_link(profile, costs),
        if_on_chips(idlest_chip),
        if_on_chips(busiest_sender),
        idle_tiles(profile),
        Some(memory_peak(profile, costs)),
    ];

    html! {
        section #findings {
            h2 { "Findings" }
            ul {
                @if !profile.fits() { li.over { (overflow(profile)) } }
                @for finding in findings.into_iter().flatten() { li { (finding) } }
            }
        }
    }
}

fn not_a_chip() -> Markup {
    html! {
        "This ran on the host's threads, where cycles are only the estimates by which work is "
        "shared out. For a chip's time, memory and exchange, profile it on a target such as "
        code { "mk2" } "."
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

fn memory_peak(profile: &Profile, costs: &Costs) -> Markup {
    let memory = &profile.memory;
    let all_tiles = Count(profile.target.num_tiles() as u64);
    let imbalance = profiles::balance(&profile.tiles.memory_bytes).imbalance;

    // The peak also lists buffers and vertex state, which are not variables.
    let variables = costs.variables.iter();
    let largest = profile
        .peak_contents()
        .into_iter()
        .find_map(|(name, bytes)| {
            let placed = variables.clone().find(|placed| placed.group.name == name)?;
            Some((placed, bytes))
        });

    html! {
        "Memory peaks on " (tile_button(memory.fullest_tile))
        " at " (code(profile.peak_step_name()))
        @if imbalance >= STANDS_OUT { (format!(", with {imbalance:.1}× the mean")) } "."
        @if memory.temporaries > largest.map_or(0, |(_, bytes)| bytes) {
            " That step's buffers and scratch take " (Bytes(memory.temporaries))
            ", more than any variable."
        } @else if let Some((PlacedVariable { group, balance }, bytes)) = largest {
            " The largest variable there, at " (Bytes(bytes)) ", is " (code(&group.name))
            ", which lies on " (Count(balance.tiles as u64)) " of " (all_tiles) " tiles."
        }
    }
}

fn largest_phase(profile: &Profile) -> Option<Markup> {
    let phases = Phases::of_run(profile).on_device();
    let (phase, cycles) = phases.max_by_key(|&(_, cycles)| cycles)?;
    let (subject, cure) = match phase {
        "sync" => ("Barriers take", Some("Fewer, larger steps")),
        "link" => (
            "Links between chips take",
            Some("Sending less between chips"),
        ),
        "exchange" => ("Exchange takes", Some("Mapping data where it is used")),
        _ => ("Compute takes", None),
    };

    Some(html! {
        (subject) " " (Percent(cycles, profile.device_cycles))
        " of the device's cycles, the largest share."
        @if let Some(cure) = cure { " " (cure) " would cut that." }
    })
}

fn costliest_layer(profile: &Profile, costs: &Costs, footprints: &Footprints) -> Option<Markup> {
    let layer = &costs.layers.first()?.layer;
    let cycles = layer.cycles().device();
    if cycles == 0 {
        return None;
    }

    Some(html! {
        "The costliest layer is "
        @match footprints.layer_id(0) {
            Some(id) => button.link data-show=(id) { (code(layer.name)) },
            None => (code(layer.name)),
        }
        ", at " (Percent(cycles, profile.device_cycles)) "."
        @if has_exchange(profile) && layer.multiply_adds() > 0 {
            " It reaches " (Percent(layer.peak_cycles(), cycles)) " of the peak rate."
        }
    })
}

fn costliest_step(profile: &Profile, costs: &Costs) -> Option<Markup> {
    let group = costs.steps.first()?;
    let longest = group.steps.iter().max_by_key(|step| step.cycles.total)?;
    Some(html! {
        "The costliest step is " (code(&group.name))
        ", at " (Percent(group.cycles.device(), profile.device_cycles)) "."
        @if let Some(cause) = what_sets_length(longest) {
            @if group.steps.len() > 1 {
                " The longest of its " (Count(group.steps.len() as u64)) " steps "
            } @else {
                " It "
            }
            (cause)
        }
    })
}

/// The end of a sentence about a step, unless its time goes on barriers and latency.
fn what_sets_length(step: &Step) -> Option<Markup> {
    if let Some(link) = step.busiest_link.filter(|_| step.waits_for_link()) {
        return Some(html! {
            "waits for the link from chip " (link.from) " to chip " (link.to) ", not for a tile."
        });
    }

    let slowest = step.slowest_tile_cycles;
    let mean = step.mean_tile_cycles;
    is_set_by_a_tile(step).then(|| {
        html! {
            @if step.active_tiles == 1 {
                "runs on " (tile_button(step.slowest_tile)) " alone."
            } @else if slowest as f64 <= EVEN * mean as f64 {
                "is shared evenly among " (Count(step.active_tiles as u64)) " tiles."
            } @else {
                "waits for " (tile_button(step.slowest_tile)) ", which takes " (Count(slowest))
                " cycles against a mean of " (Count(mean)) "."
            }
        }
    })
}

/// A version 1 profile does not tell of links, but a step that waits for one is far longer than
/// its slowest tile.
fn is_set_by_a_tile(step: &Step) -> bool {
    !step.waits_for_link() && step.slowest_tile_cycles > step.cycles.total / 2
}

fn longest_wait(profile: &Profile, costs: &Costs) -> Option<Markup> {
    let wait_in = |step: &Step| {
        if !is_set_by_a_tile(step) {
            return 0;
        }
        (step.slowest_tile_cycles).saturating_sub(step.mean_tile_cycles)
    };

    let Loss {
        group,
        worst,
        share,
    } = Loss::greatest(profile, costs, wait_in)?;
    Some(html! {
        "Tiles wait longest in " (code(&group.name)) ", for " (tile_button(worst.slowest_tile))
        ". Sharing its work evenly would save up to " (share) "."
    })
}

fn slowest_link(profile: &Profile, costs: &Costs) -> Option<Markup> {
    let Loss {
        group,
        worst,
        share,
    } = Loss::greatest(profile, costs, |step| step.link_cycles)?;
    let link = worst.busiest_link?;
    Some(html! {
        "Links cost most in " (code(&group.name)) ", at " (share)
        ". The busiest goes from chip " (link.from) " to chip " (link.to) "."
    })
}

/// The steps of one name that lose the most cycles to some cause.
struct Loss<'a> {
    group: &'a StepGroup<'a>,
    /// The one of them that loses the most.
    worst: &'a Step,
    share: Percent,
}

impl<'a> Loss<'a> {
    /// Unless it is negligible. Of equals, it is the one that comes first in the table.
    fn greatest(profile: &Profile, costs: &'a Costs, lost: impl Fn(&Step) -> u64) -> Option<Self> {
        let lost_by_all = |group: &StepGroup| {
            let losses = group.steps.iter().map(|step| lost(step));
            losses.fold(0, u64::saturating_add)
        };
        let group = (costs.steps.iter()).min_by_key(|group| Reverse(lost_by_all(group)))?;
        let worst = group.steps.iter().max_by_key(|step| lost(step))?;

        let cycles = lost_by_all(group);
        (!is_negligible(cycles, profile)).then_some(Self {
            group,
            worst,
            share: Percent(cycles, profile.device_cycles),
        })
    }
}

fn idlest_chip(profile: &Profile) -> Option<Markup> {
    let lanes = profile.lanes().into_iter();
    let working = lanes.filter(|lane| !lane.bars.is_empty());
    let busy = working.map(|lane| {
        let cycles = lane.bars.iter().map(|bar| bar.cycles.device());
        (cycles.fold(0, u64::saturating_add), lane.chip)
    });

    let (busy, chip) = busy.min()?;
    (busy < profile.device_cycles / 2).then(|| {
        html! {
            "Chip " (chip) " is busy for only " (Percent(busy, profile.device_cycles))
            " of the run. The timeline shows when it waits for the others."
        }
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
        "The busiest sender is " (tile_button(sent.fullest_tile)) ", with "
        (Bytes(sent.max_tile_bytes)) (format!(", {times_mean:.1}× the mean."))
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
    cycles <= profile.device_cycles / NEGLIGIBLE
}
