//! `popsim trace`: a profile in the Trace Event format.
//!
//! One track has the loops and steps, nested. Four more have each step's sync, exchange, host and compute
//! time, and a counter follows the fullest tile's memory.

use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use poplar_sim::Profile;
use poplar_sim::profile::{Cycles, Step};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::files;
use crate::profiles::{self, Timeline};

const STEPS_TRACK: usize = 1;
const FIRST_PHASE_TRACK: usize = 2;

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
    struct File<'a> {
        display_time_unit: &'a str,
        trace_events: Trace<'a>,
    }

    serde_json::to_writer(
        &mut *out,
        &File {
            display_time_unit: "ns",
            trace_events: Trace::new(profile),
        },
    )?;
    writeln!(out)
}

struct Trace<'a> {
    profile: &'a Profile,
    timeline: Timeline,
    has_run: bool,
}

impl Serialize for Trace<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let steps = self
            .profile
            .steps
            .iter()
            .enumerate()
            .flat_map(|(index, step)| self.step(index, step));
        serializer.collect_seq(self.names().chain(self.loops()).chain(steps))
    }
}

impl<'a> Trace<'a> {
    /// A graph that has not run has no times, so each of its steps gets a microsecond.
    fn new(profile: &'a Profile) -> Self {
        let has_run = profile.has_run();
        let timeline = Timeline::new(profile, |step| if has_run { step.cycles.total } else { 1 });
        Self {
            profile,
            timeline,
            has_run,
        }
    }

    fn names(&self) -> impl Iterator<Item = Value> {
        let name = |what, track, name: &str| json!({"ph": "M", "pid": 1, "tid": track, "name": what, "args": {"name": name}});
        let note = if self.has_run {
            ""
        } else {
            " (not run: each step is drawn as 1 µs)"
        };
        let process = name(
            "process_name",
            STEPS_TRACK,
            &format!("{}{note}", self.profile.target.name),
        );
        let phases = Cycles::default()
            .parts()
            .into_iter()
            .map(|(phase, _)| phase)
            .zip(FIRST_PHASE_TRACK..);
        let tracks = [("steps", STEPS_TRACK)].into_iter().chain(phases);
        [process]
            .into_iter()
            .chain(tracks.map(move |(title, track)| name("thread_name", track, title)))
    }

    fn loops(&self) -> impl Iterator<Item = Value> {
        profiles::nested_loops(self.profile).filter_map(|(body, _)| {
            let name = if self.has_run {
                format!("loop × {}", body.iterations)
            } else {
                "loop".into()
            };
            let args = json!({"iterations": body.iterations});
            self.slice(
                STEPS_TRACK,
                &name,
                "loop",
                self.timeline.span(&body.steps),
                args,
            )
        })
    }

    fn step(&self, index: usize, step: &Step) -> Vec<Value> {
        let span = self.timeline.span(&(index..index + 1));
        let (mut now, memory) = (span.start, json!({"bytes": step.max_tile_bytes}));
        let Some(whole) = self.slice(
            STEPS_TRACK,
            &step.name,
            &step.kind.to_string(),
            span,
            json!(step),
        ) else {
            return Vec::new();
        };
        let counter =
            json!({"ph": "C", "pid": 1, "name": "fullest tile", "ts": whole["ts"], "args": memory});
        let phases = step
            .cycles
            .parts()
            .into_iter()
            .zip(FIRST_PHASE_TRACK..)
            .filter_map(|((phase, cycles), track)| {
                let start = now;
                now = now.saturating_add(cycles);
                self.slice(
                    track,
                    &step.name,
                    phase,
                    start..now,
                    json!({"cycles": cycles}),
                )
            });
        [whole, counter].into_iter().chain(phases).collect()
    }

    fn slice(
        &self,
        track: usize,
        name: &str,
        category: &str,
        span: Range<u64>,
        args: Value,
    ) -> Option<Value> {
        // Viewers keep whole nanoseconds. Rounding both ends here stops neighbours from overlapping there.
        let nanoseconds = |time| match self.has_run {
            true => (self.profile.target.seconds(time) * 1e9).round(),
            false => time as f64 * 1e3,
        };
        let (start, end) = (nanoseconds(span.start), nanoseconds(span.end));
        let (ts, dur) = (start / 1e3, (end - start) / 1e3);
        (!span.is_empty()).then(|| {
            json!({"ph": "X", "pid": 1, "tid": track, "name": name, "cat": category, "ts": ts, "dur": dur, "args": args})
        })
    }
}
