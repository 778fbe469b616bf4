//! `popsim trace`: a profile in the Trace Event format, which Perfetto opens.
//!
//! One track has the loops and steps, nested. Four more have each step's phases, and a counter
//! follows the fullest tile's memory:
//!
//! ```text
//! steps      [ loop × 10                    ]
//!            [ sum/add       ][ sum/scale   ]
//! sync       []               []
//! exchange     [    ]           [ ]
//! compute            [       ]     [        ]
//! ```

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use poplar_sim::Profile;
use poplar_sim::profile::{Cycles, Loop, Step};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::profiles::{self, Timeline};
use crate::{console, files};

/// The format puts every track in a process. The whole machine is one.
const PROCESS: usize = 1;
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
        trace_events: Events::new(profile),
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
struct Events<'a> {
    profile: &'a Profile,
    timeline: Timeline,
    has_run: bool,
}

impl Serialize for Events<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let loops = profiles::nested_loops(self.profile).into_iter();
        let loops = loops.filter_map(|nested| self.of_loop(nested.body));

        let steps = self.profile.steps.iter().enumerate();
        let steps = steps.flat_map(|(index, step)| self.of_step(index, step));

        serializer.collect_seq(self.titles().into_iter().chain(loops).chain(steps))
    }
}

impl<'a> Events<'a> {
    /// A graph that has not run has no times, so each of its steps gets a microsecond.
    fn new(profile: &'a Profile) -> Self {
        let has_run = profile.has_run();
        let duration = |step: &Step| if has_run { step.cycles.total } else { 1 };
        Self {
            profile,
            timeline: Timeline::new(profile, duration),
            has_run,
        }
    }

    /// The events that name the machine and the tracks.
    fn titles(&self) -> Vec<Value> {
        let title = |of: &str, track: Track, name: &str| {
            let args = json!({"name": name});
            json!({"ph": "M", "pid": PROCESS, "tid": track, "name": of, "args": args})
        };

        let mut machine = self.profile.target.name.clone();
        if !self.has_run {
            machine += " (not run: each step is drawn as 1 µs)";
        }

        let mut titles = vec![
            title("process_name", Track::STEPS, &machine),
            title("thread_name", Track::STEPS, "steps"),
        ];
        for (track, (phase, _)) in Track::phases().zip(Cycles::default().parts()) {
            titles.push(title("thread_name", track, phase));
        }
        titles
    }

    fn of_loop(&self, body: &Loop) -> Option<Value> {
        let name = if self.has_run {
            format!("loop × {}", body.iterations)
        } else {
            "loop".into()
        };
        self.of_slice(Slice {
            track: Track::STEPS,
            name: &name,
            category: "loop",
            span: self.timeline.span(&body.steps),
            details: json!({"iterations": body.iterations}),
        })
    }

    /// The step's own bar, the memory during it, and a bar for each of its phases.
    fn of_step(&self, index: usize, step: &Step) -> Vec<Value> {
        let span = self.timeline.span(&(index..index + 1));
        let mut now = span.start;
        let whole = self.of_slice(Slice {
            track: Track::STEPS,
            name: &step.name,
            category: &step.kind.to_string(),
            span,
            details: json!(step),
        });
        let Some(whole) = whole else {
            return Vec::new();
        };

        let memory = json!({
            "ph": "C",
            "pid": PROCESS,
            "name": "fullest tile",
            "ts": whole["ts"],
            "args": {"bytes": step.max_tile_bytes},
        });
        let mut events = vec![whole, memory];

        for (track, (phase, cycles)) in Track::phases().zip(step.cycles.parts()) {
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
    fn of_slice(&self, slice: Slice<'_>) -> Option<Value> {
        if slice.span.is_empty() {
            return None;
        }

        let start = self.nanoseconds(slice.span.start);
        let end = self.nanoseconds(slice.span.end);
        Some(json!({
            "ph": "X",
            "pid": PROCESS,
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
    fn nanoseconds(&self, time: u64) -> f64 {
        if self.has_run {
            (self.profile.target.seconds(time) * NANOSECONDS_PER_SECOND).round()
        } else {
            time as f64 * NANOSECONDS_PER_MICROSECOND
        }
    }
}
