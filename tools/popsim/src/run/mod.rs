//! The one path that every operation takes through the tool.
//!
//! A command reads its files, and gives [`call`] a function that makes one call on a [`Runner`].
//! The libraries do the rest. This module makes the runner that the flags ask for, repeats and
//! times the call, and leaves an [`Outcome`] that can save and print the results.

mod flags;
mod memory;
mod outcome;
mod progress;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use anyhow::Result;
use poplar_sim::{AnyArray, Runner};

pub(crate) use self::flags::{PlanChoice, PlanFlag, RunFlags, TargetFlags};
pub(crate) use self::memory::{Forced, out_of_memory};
pub(crate) use self::outcome::Outcome;
use self::outcome::{Output, Timing};
use crate::files;

/// A command's results, by the names under which they are saved, in the order of printing.
pub(crate) type Results = Vec<(&'static str, AnyArray)>;

/// Makes a call as often as `--repeat` says, and keeps the results of the last.
pub(crate) fn call<'a>(
    flags: &'a RunFlags,
    mut operation: impl FnMut(&mut Runner) -> Result<Results>,
) -> Result<Outcome<'a>> {
    let runs = flags.repeat.unwrap_or(1);
    let meter = progress::Meter::new(runs);
    let mut runner = Runner::on(flags.target()?, flags.options()).with_progress(meter.listener());

    let mut results = Results::new();
    let mut times = Vec::new();
    let finished = meter.show(|| {
        for run in 0..runs {
            meter.start_run(run);
            // Every run writes all of its results again, so they can have the last one's memory.
            for (_, array) in results.drain(..) {
                runner.recycle(array);
            }

            let prepared = preparation_time(&runner);
            let started = Instant::now();
            results = operation(&mut runner)?;
            let elapsed = started.elapsed();
            times.push(elapsed.saturating_sub(preparation_time(&runner) - prepared));
        }
        Ok(())
    });
    finished.or_else(|error| fail(flags, error))?;

    let stats = runner.stats();
    let outputs = results.into_iter().map(|(name, array)| Output {
        name,
        array: array.into(),
    });
    Ok(Outcome {
        flags,
        runner,
        outputs: outputs.collect(),
        timing: Timing::new(stats.build_time, stats.compile_time, times),
    })
}

/// The time that a runner has spent on anything but runs.
fn preparation_time(runner: &Runner) -> Duration {
    let stats = runner.stats();
    stats.build_time + stats.compile_time
}

/// A graph that does not fit still has a profile, which is the way to find out why.
fn fail<T>(flags: &RunFlags, error: anyhow::Error) -> Result<T> {
    let profile = out_of_memory(&error).map(|full| &full.profile);
    if let (Some(path), Some(profile)) = (&flags.profile, profile) {
        files::write(path, |out| out.write_all(profile.to_json().as_bytes()))?;
    }
    Err(error)
}
