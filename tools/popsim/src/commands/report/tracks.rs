//! The bars of the timeline.
//!
//! A chip's lane has tracks that go from the outermost scopes down to the steps and their phases:
//!
//! ```text
//! scopes    [ encoder                                              ]
//!           [ layer.0                    ][ layer.1                ]
//! layers    [ query/MatMul ][ Softmax    ][ query/MatMul ][ Softmax]
//! loops                     [ loop × 4   ]
//! steps     [copy][multiply][max][exp][/ ][copy][multiply][ …      ]
//! ```

use std::ops::Range;

use poplar_sim::Profile;
use poplar_sim::profile::display::{Count, Counted, Name, Percent};
use poplar_sim::profile::{Bar, Lane, Step};
use serde::Serialize;

use super::costs::is_transfer;
use super::device_clock::{Activity, DeviceClock};
use super::nesting::{self, last_part};
use super::phases::Phases;

/// Past this many bars of steps in all lanes, short steps are merged and short scopes left out.
const MAX_BARS: usize = 3000;
pub(super) const MAX_LANES: usize = 64;
const LOOP_LEVELS: usize = 3;
/// The levels of scopes that the lanes have between them, so that many lanes are each lower.
const SCOPE_LEVELS: usize = 4;
const DEEPEST_SCOPE: usize = 8;
/// Less than one part in this many of a lane is not worth a track.
const NEGLIGIBLE: u64 = 20;

pub(super) struct Track {
    /// Its class in the style sheet.
    pub kind: &'static str,
    /// In order of time.
    pub spans: Vec<Span>,
}

/// A bar of a track, on the device's clock.
#[derive(Serialize)]
pub(super) struct Span {
    start: u64,
    end: u64,
    label: String,
    tip: String,
    /// The cycles of each phase, for steps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    phases: Vec<(&'static str, u64)>,
}

/// Turns the bars of a profile's lanes into tracks.
pub(super) struct Painter<'a> {
    profile: &'a Profile,
    clock: DeviceClock,
    /// The length of the run on that clock.
    pub cycles: u64,
    /// The cycles of the shortest bar that is worth drawing.
    shortest: u64,
    scope_levels: usize,
}

impl<'a> Painter<'a> {
    pub(super) fn new(profile: &'a Profile, lanes: &[Lane]) -> Self {
        let bars = || lanes.iter().flat_map(|lane| &lane.bars);
        let phases = bars().flat_map(|bar| phase_spans(bar.span.start, phases_of(profile, bar)));
        let clock = DeviceClock::new(phases.map(|(phase, span)| Activity {
            span,
            is_transfer: phase == "host",
        }));
        let cycles = clock.at(bars().map(|bar| bar.span.end).max().unwrap_or(0));

        let lanes = lanes.len().clamp(1, MAX_LANES);
        let shortest = if bars().count() > MAX_BARS {
            // A long bar can stand between any two merged ones, which doubles their number.
            cycles.div_ceil((MAX_BARS / lanes / 2) as u64).max(1)
        } else {
            1
        };
        Self {
            profile,
            clock,
            cycles,
            shortest,
            scope_levels: SCOPE_LEVELS / lanes,
        }
    }

    pub(super) fn describe_lane(&self, lane: &Lane) -> String {
        let busy = self.phases(&lane.bars).cycles.device();
        format!(
            "chip {}, busy for {}",
            lane.chip,
            Percent(busy, self.cycles)
        )
    }

    /// Those that have any bars.
    pub(super) fn tracks(&self, lane: &Lane) -> Vec<Track> {
        let scopes = (0..DEEPEST_SCOPE)
            .map(|depth| self.named_track(lane, |step| nesting::scope(step, depth)))
            .filter(|track| self.divides(lane, track));

        let mut tracks = Vec::from_iter(scopes.take(self.scope_levels));
        tracks.push(self.named_track(lane, |step| step.layer.as_deref()));
        tracks.extend((0..LOOP_LEVELS).map(|depth| self.loop_track(lane, depth)));
        tracks.push(self.step_track(lane));

        tracks.retain(|track| !track.spans.is_empty());
        tracks
    }

    /// Whether a track tells the parts of a lane apart. One that is nearly empty does not, and nor
    /// does a scope that is around nearly everything, as a model's own name is.
    fn divides(&self, lane: &Lane, track: &Track) -> bool {
        let whole = self.duration(&lane.bars);
        let little = whole / NEGLIGIBLE;
        let mut lengths = track.spans.iter().map(|span| span.end - span.start);
        lengths.clone().sum::<u64>() > little && lengths.all(|length| length < whole - little)
    }

    /// A bar for each stretch of steps to which `path_of` gives one path.
    fn named_track(&self, lane: &Lane, path_of: impl Fn(&Step) -> Option<&str>) -> Track {
        let path = |bar: &Bar| path_of(&self.profile.steps[bar.step]);
        let stretches = lane.bars.chunk_by(|a, b| path(a) == path(b));
        let spans = stretches.filter_map(|bars| {
            let path = path(&bars[0])?;
            self.group_span(bars, last_part(path), path)
        });
        Track {
            kind: "scopes",
            spans: spans.collect(),
        }
    }

    fn loop_track(&self, lane: &Lane, depth: usize) -> Track {
        let first_at = |step| lane.bars.partition_point(|bar| bar.step < step);
        let loops = nesting::nested_loops(self.profile).into_iter();
        let spans = loops.filter(|nested| nested.depth == depth).map(|nested| {
            let steps = &nested.body.steps;
            let label = format!("loop × {}", Count(nested.body.iterations));
            let bars = &lane.bars[first_at(steps.start)..first_at(steps.end)];
            self.group_span(bars, &label, &label)
        });
        Track {
            kind: "loops",
            spans: spans.flatten().collect(),
        }
    }

    /// Long steps stand alone, and short ones are merged until they are long enough to see.
    fn step_track(&self, lane: &Lane) -> Track {
        let mut spans = Vec::new();
        let mut rest = &lane.bars[..];
        while !rest.is_empty() {
            let are_short = |&len: &usize| self.duration(&rest[..len]) < self.shortest;
            let len = (2..=rest.len()).take_while(are_short).last().unwrap_or(1);

            let (bars, later) = rest.split_at(len);
            spans.extend(self.step_span(bars));
            rest = later;
        }
        Track {
            kind: "steps",
            spans,
        }
    }

    fn group_span(&self, bars: &[Bar], label: &str, name: &str) -> Option<Span> {
        let Range { start, end } = self.extent(bars)?;
        (end - start >= self.shortest).then(|| Span {
            start,
            end,
            label: Name(label).to_string(),
            tip: format!("{}\n{}", Name(name), self.phases(bars).describe()),
            phases: Vec::new(),
        })
    }

    fn step_span(&self, bars: &[Bar]) -> Option<Span> {
        let Range { start, end } = self.extent(bars)?;
        let step = &self.profile.steps[bars[0].step];
        let name = Name(&step.name);
        let phases = self.phases(bars);

        let on_clock = |(phase, span): (_, Range<u64>)| {
            (phase, self.clock.at(span.end) - self.clock.at(span.start))
        };
        let (label, tip, phases) = if let [bar] = bars {
            let label = Name(last_part(nesting::path(step))).to_string();
            let tip = format!("{name}\n{}", describe_step(step, bar, phases));
            let spans = phase_spans(bar.span.start, phases);
            (label, tip, spans.map(on_clock).collect())
        } else {
            let label = format!("{} steps", Count(bars.len() as u64));
            let tip = format!("{label} from {name}\n{}", phases.describe());
            (label, tip, phases.on_device().collect())
        };
        Some(Span {
            start,
            end,
            label,
            tip,
            phases,
        })
    }

    /// From the start of the first of some bars to the end of the last, if that is any time.
    fn extent(&self, bars: &[Bar]) -> Option<Range<u64>> {
        let start = self.clock.at(bars.first()?.span.start);
        let end = self.clock.at(bars.last()?.span.end);
        (start < end).then_some(start..end)
    }

    fn duration(&self, bars: &[Bar]) -> u64 {
        self.extent(bars).map_or(0, |span| span.end - span.start)
    }

    fn phases(&self, bars: &[Bar]) -> Phases {
        let links = (bars.iter()).map(|bar| phases_of(self.profile, bar).link_cycles);
        Phases {
            cycles: bars.iter().map(|bar| bar.cycles).sum(),
            link_cycles: links.fold(0, u64::saturating_add),
        }
    }
}

/// A step's time on one chip. The step's link cycles are those of its busiest chip, and of the
/// chips that share that one's exchange.
fn phases_of(profile: &Profile, bar: &Bar) -> Phases {
    let step = &profile.steps[bar.step];
    let shares_exchange = bar.cycles.exchange == step.cycles.exchange;
    Phases {
        cycles: bar.cycles,
        link_cycles: if shares_exchange { step.link_cycles } else { 0 },
    }
}

/// The phases one after another, from the cycle `start`.
fn phase_spans(mut start: u64, phases: Phases) -> impl Iterator<Item = (&'static str, Range<u64>)> {
    phases.parts().map(move |(phase, cycles)| {
        let span = start..start.saturating_add(cycles);
        start = span.end;
        (phase, span)
    })
}

fn describe_step(step: &Step, bar: &Bar, phases: Phases) -> String {
    if is_transfer(step.kind) {
        return format!("{} cycles of {}", Count(bar.cycles.total), step.kind);
    }

    let executions = Count(step.executions);
    let tiles = Counted(step.active_tiles, "tile", "tiles");
    let mut lines = vec![
        phases.describe(),
        format!("{executions} × {} on {tiles}", step.kind),
    ];
    if let Some(link) = step.busiest_link.filter(|_| step.waits_for_link()) {
        let (from, to) = (link.from, link.to);
        lines.push(format!("waits for the link from chip {from} to chip {to}"));
    } else if step.slowest_tile_cycles > 0 {
        lines.push(format!(
            "slowest: tile {}, {} cycles; mean {}",
            step.slowest_tile,
            Count(step.slowest_tile_cycles),
            Count(step.mean_tile_cycles),
        ));
    }
    if bar.waited > 0 {
        let waited = Count(bar.waited);
        lines.push(format!(
            "before it, {waited} cycles of waiting for other chips"
        ));
    }
    lines.join("\n")
}
