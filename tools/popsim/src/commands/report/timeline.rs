//! The run from left to right: operations, loops, steps, and each step's phases.

use std::ops::Range;

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Count, Counted, Name, Seconds};
use poplar_sim::profile::{Cycles, Step};

use super::{describe_cycles, percent, phases};
use crate::profiles::{self, Timeline};

/// With more steps than this, what takes less than one part in this many is merged or left out.
const RESOLUTION: u64 = 1000;
const LOOP_LEVELS: usize = 3;

pub(super) fn section(profile: &Profile) -> Markup {
    let (timeline, total) = (
        Timeline::new(profile, |step| step.cycles.total),
        profile.cycles.total,
    );
    let shortest = if profile.steps.len() as u64 > RESOLUTION {
        total.div_ceil(RESOLUTION).max(1)
    } else {
        1
    };
    let duration = |steps: &Range<usize>| {
        let span = timeline.span(steps);
        span.end - span.start
    };
    let place = |steps: &Range<usize>| {
        format!(
            "left:{};width:{}",
            percent(timeline.span(steps).start, total),
            percent(duration(steps), total)
        )
    };
    let cycles = |steps: &Range<usize>| {
        profile.steps[steps.clone()]
            .iter()
            .map(|step| step.cycles)
            .sum::<Cycles>()
    };
    let labelled = |steps: &Range<usize>, label: String| {
        html! {
            @if duration(steps) >= shortest {
                .span style=(place(steps)) data-tip={ (label) "\n" (describe_cycles(cycles(steps))) } {
                    span { (label) }
                }
            }
        }
    };
    let operations = stretches(&profile.steps, |a, b| {
        profiles::operation(a) == profiles::operation(b)
    });
    let loops: Vec<_> = profiles::nested_loops(profile).collect();
    let levels = loops
        .iter()
        .map(|&(_, depth)| depth + 1)
        .max()
        .unwrap_or(0)
        .min(LOOP_LEVELS);
    html! {
        section #timeline {
            .heading {
                h2 { "Timeline" }
                .controls.note {
                    @for (phase, _) in profile.cycles.parts() { span.key { i class=(phase) {} (phase) } }
                    label { "zoom " input type="range" min="0" max="10" step="any" value="0"; }
                }
            }
            p.note {
                "Click anything to zoom to it."
                @if levels > 0 { " A step in a loop appears once, as long as all its executions together." }
            }
            .pan { .tracks {
                .track {
                    @for steps in operations {
                        (labelled(&steps, Name(profiles::operation(&profile.steps[steps.start])).to_string()))
                    }
                }
                @for level in 0..levels {
                    .track.loops {
                        @for (body, _) in loops.iter().filter(|&&(_, depth)| depth == level) {
                            (labelled(&body.steps, format!("loop × {}", Count(body.iterations))))
                        }
                    }
                }
                .track.steps {
                    @for steps in slices(&profile.steps, shortest).filter(|steps| duration(steps) > 0) {
                        @let (cycles, members) = (cycles(&steps), &profile.steps[steps.clone()]);
                        .step style=(place(&steps)) data-tip=(describe(members, cycles)) {
                            .span { @if let [only] = members { span { (Name(label(only))) } } }
                            .phases { (phases(cycles, cycles.total)) }
                        }
                    }
                }
                .axis.note {
                    @for quarter in 0..5 {
                        span { (Seconds(profile.target.seconds(total) * f64::from(quarter) / 4.0)) }
                    }
                }
            } }
        }
    }
}

/// The ranges of neighbouring steps that belong together.
fn stretches(
    steps: &[Step],
    together: impl FnMut(&Step, &Step) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    steps.chunk_by(together).scan(0, |start, chunk| {
        Some(std::mem::replace(start, *start + chunk.len())..*start)
    })
}

/// Long steps alone, and short ones merged until they are long enough to see.
fn slices(steps: &[Step], shortest: u64) -> impl Iterator<Item = Range<usize>> {
    let mut gathered = 0u64;
    stretches(steps, move |last, next| {
        gathered = gathered.saturating_add(last.cycles.total);
        let merges = gathered < shortest && next.cycles.total < shortest;
        gathered = if merges { gathered } else { 0 };
        merges
    })
}

/// The last part of a step's path, or of a copy's destination.
fn label(step: &Step) -> &str {
    let path = profiles::path(step);
    path.rsplit_once('/').map_or(path, |(_, last)| last)
}

fn describe(steps: &[Step], cycles: Cycles) -> String {
    let (first, cycles) = (Name(&steps[0].name), describe_cycles(cycles));
    let [step] = steps else {
        return format!("{first} and {} more short steps\n{cycles}", steps.len() - 1);
    };
    let mut text = format!(
        "{first}\n{cycles}\n{} × {}",
        Count(step.executions),
        step.kind
    );
    if step.slowest_tile_cycles > 0 {
        let (slowest, mean) = (
            Count(step.slowest_tile_cycles),
            Count(step.mean_tile_cycles),
        );
        text += &format!(
            " on {}\nslowest: tile {}, {slowest} cycles; mean {mean}",
            Counted(step.active_tiles, "tile", "tiles"),
            step.slowest_tile
        );
    }
    text
}
