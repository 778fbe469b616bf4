//! `popsim trace`: a profile in the Trace Event format, which Perfetto opens.
//!
//! Each chip has a group of tracks. One has its loops and steps, nested, and four more have each
//! step's phases. A gap is time for which the chip waits for another. A counter follows the memory
//! of the machine's fullest tile at the chip's steps:
//!
//! ```text
//! steps      [ loop × 10                        ]
//!            [ sum/add       ]    [ sum/scale   ]
//! sync       []                   []
//! exchange     [    ]               [ ]
//! compute            [       ]         [        ]
//! ```

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use poplar_sim::Profile;
use poplar_sim::profile::{Cycles, Lane, Loop};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::{console, files, profiles};

const NANOSECONDS_PER_SECOND: f64 = 1e9;
/// The format's unit of time is the microsecond.
const NANOSECONDS_PER_MICROSECOND: f64 = 1e3;

/// Writes a profile's supersteps, in simulated time, as a trace that ui.perfetto.dev opens
#[derive(clap::Args)]
#[command(after_help = "Example:\n  popsim trace profile.json -o trace.json")]
pub(crate) struct Args {
    /// A profile, from --profile or Profile::save
    #[arg(value_name = "PROFILE.json")]
    profile: PathBuf,
    /// The trace to write
    #[arg(short, long, value_name = "FILE.json")]
    output: PathBuf,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let profile = profiles::load_for(&args.profile, &args.output)?;
    files::write(&args.output, |out| write(out, &profile))
}

fn write(out: &mut dyn Write, profile: &Profile) -> io::Result<()> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct TraceFile<'a> {
        display_time_unit: &'a str,
        trace_events: Events<'a>,
    }

    let file = TraceFile {
        display_time_unit: "ns",
        trace_events: Events(profile),
    };
    console::write_json_line(out, file)
}

/// A row of the picture, which the format calls a thread.
#[derive(Clone, Copy, Serialize)]
struct Track(usize);

impl Track {
    const STEPS: Self = Self(1);

    /// One for each of the [parts](Cycles::parts) of a step, in their order.
    fn phases() -> impl Iterator<Item = Self> {
        (Self::STEPS.0 + 1..).map(Self)
    }
}

/// A bar on a track.
struct Slice<'a> {
    track: Track,
    name: &'a str,
    category: &'a str,
    /// On the timeline.
    span: Range<u64>,
    /// What a viewer shows when the bar is selected.
    details: Value,
}

/// A profile's events. They are made while they are written, so a long trace is never in memory.
struct Events<'a>(&'a Profile);

impl Serialize for Events<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(profile) = self;
        let lanes = profile.lanes();
        let processes: Vec<_> = match profile.has_run() {
            true => lanes.iter().map(Some).collect(),
            false => vec![None],
        };
        let processes = processes.into_iter().map(|lane| Process { profile, lane });
        serializer.collect_seq(processes.flat_map(Process::events))
    }
}

/// A group of tracks, as the format calls it.
#[derive(Clone, Copy)]
struct Process<'a> {
    profile: &'a Profile,
    /// A graph that has not run has no lanes and no times. Each of its steps gets a microsecond.
    lane: Option<&'a Lane>,
}

impl<'a> Process<'a> {
    fn events(self) -> impl Iterator<Item = Value> + 'a {
        let loops = self.profile.loops.iter();
        let loops = loops.filter_map(move |body| self.of_loop(body));

        let bars = self.lane.into_iter().flat_map(|lane| &lane.bars);
        let timed = bars.map(|bar| (bar.step, bar.cycles));
        let untimed = (0..self.profile.steps.len()).take_while(move |_| self.lane.is_none());
        let steps = timed.chain(untimed.map(|step| (step, Cycles::default())));
        let steps = steps.flat_map(move |(step, cycles)| self.of_step(step, cycles));

        self.titles().into_iter().chain(loops).chain(steps)
    }

    /// Viewers count processes from 1.
    fn id(self) -> usize {
        1 + self.lane.map_or(0, |lane| lane.chip)
    }

    fn span(self, steps: &Range<usize>) -> Option<Range<u64>> {
        match self.lane {
            Some(lane) => lane.span(steps),
            None => Some(steps.start as u64..steps.end as u64),
        }
    }

    /// The events that name the chip and its tracks.
    fn titles(self) -> Vec<Value> {
        let title = |of: &str, track: Track, name: &str| {
            let args = json!({"name": name});
            json!({"ph": "M", "pid": self.id(), "tid": track, "name": of, "args": args})
        };

        let machine = &self.profile.target;
        let name = match self.lane {
            None => format!("{} (not run: each step is drawn as 1 µs)", machine.name),
            Some(lane) if machine.ipus > 1 => format!("{}, chip {}", machine.name, lane.chip),
            Some(_) if machine.is_host => format!("{} (times are nominal)", machine.name),
            Some(_) => machine.name.clone(),
        };

        let mut titles = vec![
            title("process_name", Track::STEPS, &name),
            title("thread_name", Track::STEPS, "steps"),
        ];
        for (track, (phase, _)) in Track::phases().zip(Cycles::default().parts()) {
            titles.push(title("thread_name", track, phase));
        }
        titles
    }

    fn of_loop(self, body: &Loop) -> Option<Value> {
        let name = match self.lane {
            Some(_) => format!("loop × {}", body.iterations),
            None => "loop".into(),
        };
        self.of_slice(Slice {
            track: Track::STEPS,
            name: &name,
            category: "loop",
            span: self.span(&body.steps)?,
            details: json!({"iterations": body.iterations}),
        })
    }

    /// The step's own bar, the memory during it, and a bar for each phase of its `cycles` here.
    fn of_step(self, index: usize, cycles: Cycles) -> Vec<Value> {
        let step = &self.profile.steps[index];
        let span = self.span(&(index..index + 1)).unwrap_or_default();
        let mut now = span.start;

        // The trace itself shows the other chips, and a list of them in each bar would be long.
        let mut details = json!(step);
        details["cycles"] = json!(cycles);
        if let Some(details) = details.as_object_mut() {
            details.remove("chips");
        }
        let whole = self.of_slice(Slice {
            track: Track::STEPS,
            name: &step.name,
            category: &step.kind.to_string(),
            span,
            details,
        });
        let Some(whole) = whole else {
            return Vec::new();
        };

        let memory = json!({
            "ph": "C",
            "pid": self.id(),
            "name": "fullest tile",
            "ts": whole["ts"],
            "args": {"bytes": step.max_tile_bytes},
        });
        let mut events = vec![whole, memory];

        for (track, (phase, cycles)) in Track::phases().zip(cycles.parts()) {
            let end = now.saturating_add(cycles);
            events.extend(self.of_slice(Slice {
                track,
                name: &step.name,
                category: phase,
                span: now..end,
                details: json!({"cycles": cycles}),
            }));
            now = end;
        }
        events
    }

    /// A slice that takes no time has no event.
    fn of_slice(self, slice: Slice<'_>) -> Option<Value> {
        if slice.span.is_empty() {
            return None;
        }

        let start = self.nanoseconds(slice.span.start);
        let end = self.nanoseconds(slice.span.end);
        Some(json!({
            "ph": "X",
            "pid": self.id(),
            "tid": slice.track,
            "name": slice.name,
            "cat": slice.category,
            "ts": start / NANOSECONDS_PER_MICROSECOND,
            "dur": (end - start) / NANOSECONDS_PER_MICROSECOND,
            "args": slice.details,
        }))
    }

    /// Viewers keep whole nanoseconds. Rounding both ends of a slice here stops neighbours from
    /// overlapping there.
    fn nanoseconds(self, time: u64) -> f64 {
        if self.lane.is_some() {
            (self.profile.target.seconds(time) * NANOSECONDS_PER_SECOND).round()
        } else {
            time as f64 * NANOSECONDS_PER_MICROSECOND
        }
    }
}
