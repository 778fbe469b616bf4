//! What `ctc` and `align` share: the flags for a model's output, and the ways to show labellings.
//!
//! ```text
//! InputFlags ─▶ Input ─▶ the command's call on a runner ─▶ Transcript ─▶ OutputFlags::deliver
//! ```

mod input;
mod output;
mod scoring;
mod table;
mod transcript;

use anyhow::{Result, anyhow};
use poplar_sim::{Profile, Runner, RunnerStats};
use popnn::ctc::{AlignError, DataError, DataProblem, Labellings, ScorerError, Stream};

pub(crate) use self::input::InputFlags;
pub(crate) use self::output::OutputFlags;
pub(crate) use self::scoring::ScoringFlags;
pub(crate) use self::table::Table;
pub(crate) use self::transcript::{Transcript, output_names};
use crate::run::{self, Executor, Outcome, RunFlags};

/// Makes a call that finds labellings, whose arrays become the command's outputs.
pub(crate) fn call<'a>(
    flags: &'a RunFlags,
    operation: impl FnMut(&mut Runner) -> poplar_sim::Result<Labellings>,
) -> Result<Outcome<'a>> {
    call_on(flags, Ok, operation)
}

/// [`call`], on what `create` makes from the runner.
pub(crate) fn call_on<'a, E: Executor>(
    flags: &'a RunFlags,
    create: impl FnOnce(Runner) -> Result<E>,
    mut operation: impl FnMut(&mut E) -> poplar_sim::Result<Labellings>,
) -> Result<Outcome<'a>> {
    run::call_on(flags, create, |executor| {
        let found = operation(executor).map_err(explain)?;
        Ok(transcript::outputs(found))
    })
}

impl Executor for Stream {
    fn stats(&self) -> RunnerStats {
        self.stats()
    }

    fn profile(&self) -> Option<Profile> {
        self.profile()
    }
}

/// Bad input is about frames, texts and flags, so the vertex that found it is left out.
fn explain(error: poplar_sim::Error) -> anyhow::Error {
    if let Some(&fault) = error.fault::<AlignError>() {
        return fault.into();
    }
    if let Some(ScorerError::Damaged) = error.fault() {
        return anyhow!("the language model is damaged: one of its look-ups failed");
    }
    let Some(fault) = error.fault::<DataError>() else {
        return error.into();
    };

    let cure = match fault {
        DataError::LooksLikeProbabilities => "; pass --input probs, or --input logits if it is not",
        DataError::Frame {
            problem: DataProblem::OutOfRange { .. },
            ..
        } => "; check that --input says what the data is",
        _ => "",
    };
    anyhow!("{fault}{cure}")
}
