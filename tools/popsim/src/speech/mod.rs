//! What `ctc` and `align` share: the flags for a model's output, and the ways to show labellings.
//!
//! ```text
//! InputFlags ─▶ Input ─▶ the command's call on a runner ─▶ Transcript ─▶ OutputFlags::deliver
//! ```

mod input;
mod output;
mod table;
mod transcript;

use anyhow::{Result, anyhow};
use poplar_sim::Runner;
use popnn::ctc::{AlignError, DataError, DataProblem, Labellings};

pub(crate) use self::input::InputFlags;
pub(crate) use self::output::OutputFlags;
pub(crate) use self::table::Table;
pub(crate) use self::transcript::{Transcript, output_names};
use crate::run::{self, Outcome, RunFlags};

/// Makes a call that finds labellings, whose arrays become the command's outputs.
pub(crate) fn call<'a>(
    flags: &'a RunFlags,
    mut operation: impl FnMut(&mut Runner) -> poplar_sim::Result<Labellings>,
) -> Result<Outcome<'a>> {
    run::call(flags, |runner| {
        let found = operation(runner).map_err(explain)?;
        Ok(transcript::outputs(found))
    })
}

/// Bad input is about frames, texts and flags, so the vertex that found it is left out.
fn explain(error: poplar_sim::Error) -> anyhow::Error {
    if let Some(&fault) = error.fault::<AlignError>() {
        return fault.into();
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
