//! The run from left to right: operations, loops, steps, and each step's phases.
//!
//! ```text
//! operations   [ ctc                                  ][ host transfers ]
//! loops              [ loop × 648                     ]
//! steps        [init][ extend     ][ rank    ][ merge ][ labels         ]
//! ```

use std::ops::Range;

use maud::{Markup, html};
use poplar_sim::Profile;
use poplar_sim::profile::display::{Count, Counted, Name, Seconds};
use poplar_sim::profile::{Cycles, Step};

use super::widgets::{describe_cycles, percent, phases};
use crate::profiles::{self, NestedLoop, Timeline};

/// With more steps than this, what takes less than one part in this many is merged or left out.
const RESOLUTION: u64 = 1000;
const LOOP_LEVELS: usize = 3;
/// The axis is labelled at both ends of this many equal parts.
const AXIS_PARTS: u32 = 4;

pub(super) fn section(profile: &Profile) -> Markup {
    let tracks = Tracks::new(profile);
    let loops = profiles::nested_loops(profile);
    let deepest = loops.iter().map(|nested| nested.depth).max();
    let levels = deepest.map_or(0, |depth| depth + 1).min(LOOP_LEVELS);

    html! {
        section #timeline {
            .heading {
                h2 { "Timeline" }
                .controls.note {
                    @for (phase, _) in profile.cycles.parts() {
                        span.key { i class=(phase) {} (phase) }
                    }
                    label { "zoom " input type="range" min="0" max="10" step="any" value="0"; }
                }
            }
            p.note {
                "Click anything to zoom to it."
                @if levels > 0 {
                    " A step in a loop appears once, as long as all its executions together."
                }
            }
            .pan { .tracks {
                .track { (tracks.operations()) }
                @for depth in 0..levels { .track.loops { (tracks.loops(&loops, depth)) } }
                .track.steps { (tracks.steps()) }
                .axis.note { (tracks.axis()) }
            } }
        }
    }
}

/// Draws ranges of a profile's steps, each as a bar at its place in the run.
struct Tracks<'a> {
    profile: &'a Profile,
    timeline: Timeline,
    /// The cycles of the shortest bar that is worth drawing.
    shortest: u64,
}

impl<'a> Tracks<'a> {
    fn new(profile: &'a Profile) -> Self {
        let shortest = if profile.steps.len() as u64 > RESOLUTION {
            profile.cycles.total.div_ceil(RESOLUTION).max(1)
        } else {
            1
        };
        Self {
            profile,
            timeline: Timeline::new(profile, |step| step.cycles.total),
            shortest,
        }
    }

    fn operations(&self) -> Markup {
        let steps = &self.profile.steps;
        let operations = stretches(steps, |last, next| {
            profiles::operation(last) == profiles::operation(next)
        });

        html! {
            @for operation in operations {
                @let name = Name(profiles::operation(&steps[operation.start]));
                (self.labelled_bar(&operation, &name.to_string()))
            }
        }
    }

    fn loops(&self, loops: &[NestedLoop<'_>], depth: usize) -> Markup {
        html! {
            @for NestedLoop { body, .. } in loops.iter().filter(|nested| nested.depth == depth) {
                (self.labelled_bar(&body.steps, &format!("loop × {}", Count(body.iterations))))
            }
        }
    }

    fn steps(&self) -> Markup {
        let bars = merge_short(&self.profile.steps, self.shortest);
        html! {
            @for bar in bars.filter(|bar| self.duration(bar) > 0) {
                @let steps = &self.profile.steps[bar.clone()];
                @let cycles = self.cycles(&bar);
                .step style=(self.place(&bar)) data-tip=(describe(steps, cycles)) {
                    .span { @if let [only] = steps { span { (Name(label(only))) } } }
                    .phases { (phases(cycles, cycles.total)) }
                }
            }
        }
    }

    fn axis(&self) -> Markup {
        let seconds = self.profile.target.seconds(self.profile.cycles.total);
        html! {
            @for part in 0..=AXIS_PARTS {
                span { (Seconds(seconds * f64::from(part) / f64::from(AXIS_PARTS))) }
            }
        }
    }

    fn labelled_bar(&self, steps: &Range<usize>, label: &str) -> Markup {
        html! {
            @if self.duration(steps) >= self.shortest {
                @let tip = format!("{label}\n{}", describe_cycles(self.cycles(steps)));
                .span style=(self.place(steps)) data-tip=(tip) { span { (label) } }
            }
        }
    }

    /// The CSS that positions a bar.
    fn place(&self, steps: &Range<usize>) -> String {
        let total = self.profile.cycles.total;
        let left = percent(self.timeline.span(steps).start, total);
        let width = percent(self.duration(steps), total);
        format!("left:{left};width:{width}")
    }

    fn duration(&self, steps: &Range<usize>) -> u64 {
        let span = self.timeline.span(steps);
        span.end - span.start
    }

    fn cycles(&self, steps: &Range<usize>) -> Cycles {
        let steps = &self.profile.steps[steps.clone()];
        steps.iter().map(|step| step.cycles).sum()
    }
}

/// The ranges of neighbouring steps that belong together.
fn stretches(
    steps: &[Step],
    together: impl FnMut(&Step, &Step) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    steps.chunk_by(together).map(move |chunk| {
        let start = end;
        end += chunk.len();
        start..end
    })
}

/// Long steps alone, and short ones merged until they are long enough to see.
fn merge_short(steps: &[Step], shortest: u64) -> impl Iterator<Item = Range<usize>> {
    let mut gathered = 0u64;
    stretches(steps, move |last, next| {
        gathered = gathered.saturating_add(last.cycles.total);
        let merges = gathered < shortest && next.cycles.total < shortest;
        if !merges {
            gathered = 0;
        }
        merges
    })
}

/// The last part of a step's path, or of a copy's destination.
fn label(step: &Step) -> &str {
    let path = profiles::path(step);
    path.rsplit_once('/').map_or(path, |(_, last)| last)
}

fn describe(steps: &[Step], cycles: Cycles) -> String {
    let first = Name(&steps[0].name);
    let cycles = describe_cycles(cycles);
    let [step] = steps else {
        return format!("{first} and {} more short steps\n{cycles}", steps.len() - 1);
    };

    let executions = Count(step.executions);
    let mut text = format!("{first}\n{cycles}\n{executions} × {}", step.kind);
    if step.slowest_tile_cycles > 0 {
        text += &format!(
            " on {}\nslowest: tile {}, {} cycles; mean {}",
            Counted(step.active_tiles, "tile", "tiles"),
            step.slowest_tile,
            Count(step.slowest_tile_cycles),
            Count(step.mean_tile_cycles),
        );
    }
    text
}
