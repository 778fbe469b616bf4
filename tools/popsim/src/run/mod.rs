//! The one path that every operation takes through the tool.
//!
//! A command reads its files, and gives [`call`] a function that makes one call on a [`Runner`].
//! The libraries do the rest. This module makes the runner that the flags ask for, repeats and
//! times the call, and leaves an [`Outcome`] that can save and print the results.

mod flags;
mod memory;
mod names;
mod outcome;
mod progress;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use anyhow::Result;
use poplar_sim::{AnyArray, Profile, Runner, RunnerStats};
use popops::OrderedArray;
use serde_json::json;

pub(crate) use self::flags::{PlanChoice, PlanFlag, RunFlags, TargetFlags};
pub(crate) use self::memory::{Forced, out_of_memory};
pub(crate) use self::outcome::Outcome;
use self::outcome::{Output, Timing};
use crate::{console, files};

/// A command's results, by the names under which they are saved, in the order of printing.
pub(crate) type Results<Name = &'static str> = Vec<(Name, AnyArray)>;

/// What compiles and runs a command's graphs: a runner, or something made from one.
pub(crate) trait Executor: 'static {
    fn stats(&self) -> RunnerStats;

    fn profile(&self) -> Option<Profile>;

    /// Takes back a result, whose memory the next call may use.
    fn recycle(&mut self, _: AnyArray) {}
}

impl Executor for Runner {
    fn stats(&self) -> RunnerStats {
        self.stats()
    }

    fn profile(&self) -> Option<Profile> {
        self.profile()
    }

    fn recycle(&mut self, array: AnyArray) {
        self.recycle(array);
    }
}

/// Makes a call as often as `--repeat` says, and keeps the results of the last.
pub(crate) fn call<'a, Name: Into<String>>(
    flags: &'a RunFlags,
    operation: impl FnMut(&mut Runner) -> Result<Results<Name>>,
) -> Result<Outcome<'a>> {
    call_on(flags, Ok, operation)
}

/// [`call`], on what `create` makes from the runner.
pub(crate) fn call_on<'a, E: Executor, Name: Into<String>>(
    flags: &'a RunFlags,
    create: impl FnOnce(Runner) -> Result<E>,
    mut operation: impl FnMut(&mut E) -> Result<Results<Name>>,
) -> Result<Outcome<'a>> {
    let runs = flags.repeat.unwrap_or(1);
    let meter = progress::Meter::new(runs);
    let runner = Runner::on(flags.target()?, flags.options()).with_progress(meter.listener());
    let mut executor = create(runner)?;

    let mut results = Results::new();
    let mut times = Vec::new();
    let finished = meter.show(|| {
        for run in 0..runs {
            meter.start_run(run);
            // Every run writes all of its results again, so they can have the last one's memory.
            for (_, array) in results.drain(..) {
                executor.recycle(array);
            }

            let prepared = preparation_time(&executor);
            let started = Instant::now();
            results = operation(&mut executor)?;
            let elapsed = started.elapsed();
            times.push(elapsed.saturating_sub(preparation_time(&executor) - prepared));
        }
        Ok(())
    });
    finished.or_else(|error| fail(flags, error))?;

    let stats = executor.stats();
    let outputs = results.into_iter().map(|(name, array)| Output {
        name: name.into(),
        array: array.into(),
    });
    Ok(Outcome {
        flags,
        executor: Box::new(executor),
        outputs: outputs.collect(),
        attachment: None,
        timing: Timing::new(stats.build_time, stats.compile_time, times),
    })
}

/// [`call`] for one result, `out`, which is saved in Fortran order if it is column-major.
pub(crate) fn call_ordered<'a>(
    flags: &'a RunFlags,
    mut operation: impl FnMut(&mut Runner) -> Result<OrderedArray>,
) -> Result<Outcome<'a>> {
    let mut is_column_major = false;
    let mut outcome = call(flags, |runner| {
        let out = operation(runner)?;
        is_column_major = out.is_column_major;
        Ok(vec![("out", out.stored)])
    })?;
    if is_column_major {
        outcome.transpose_outputs();
    }
    Ok(outcome)
}

/// Works out a profile without a run, and delivers it.
pub(crate) fn estimate(
    flags: &RunFlags,
    operation: impl FnOnce(&mut Runner) -> Result<Profile>,
) -> Result<()> {
    let mut runner = Runner::on(flags.target()?, flags.options());
    let profile = operation(&mut runner).or_else(|error| fail(flags, error))?;

    let mut files = files::Transaction::default();
    if let Some(path) = &flags.profile {
        files.add(path, |out| out.write_all(profile.to_json().as_bytes()))?;
    }
    console::print(|out| {
        if flags.json {
            let totals = json!({ "cycles": profile.cycles, "max_tile_bytes": profile.memory.max_tile_bytes });
            console::write_json_line(out, totals)
        } else {
            writeln!(out, "{}", profile.cost_summary())
        }
    })?;
    files.commit()
}

/// The time that has been spent on anything but runs.
fn preparation_time(executor: &impl Executor) -> Duration {
    let stats = executor.stats();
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
