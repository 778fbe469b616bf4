//! `popsim align`: the times of a known text in a model's output.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use popnn::ctc::{AlignOps, AlignParams, Alphabet, SpellingError};

use crate::console::shown;
use crate::run::{PlanFlag, RunFlags};
use crate::speech::{self, InputFlags, OutputFlags};

/// Over three hundred hours of English.
const MAX_TEXT_BYTES: u64 = 16 << 20;

/// Finds when each word of a known text was said, by exact forced alignment
///
/// Outputs: labels, starts, ends and confidences [batch, 1, time], and lengths, log_probs and
/// totals [batch, 1].
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  popsim align logits.npy --lengths lengths.npy --vocab vocab.json --text transcripts.txt
  popsim align talk.npy --vocab vocab.json --text talk.txt --join-lines --format vtt --frame-seconds 0.02")]
pub(crate) struct Args {
    #[command(flatten)]
    frames: InputFlags,
    /// What was said, with a line for each entry
    #[arg(long, value_name = "FILE", requires = "vocab")]
    text: PathBuf,
    /// Take all the lines of the text as one, for data that has one entry
    #[arg(long)]
    join_lines: bool,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    plan: PlanFlag,
    #[command(flatten)]
    run: RunFlags,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let outputs = speech::output_names(true);
    let files = args.frames.read(&args.run, &[&args.text], &outputs)?;
    let input = files.input()?;

    let alphabet = input.alphabet.as_ref().expect("--text requires --vocab");
    let texts = args
        .read_texts(alphabet, input.batch.shape().batch)
        .with_context(|| format!("cannot align {}", shown(&args.text)))?;
    let params = AlignParams {
        input: input.kind,
        blank: input.blank,
    };
    let outcome = speech::call(&args.run, |runner| {
        runner.align(&input.batch, &texts, &params, args.plan.strategy())
    })?;
    args.output.deliver(&outcome, &input)
}

impl Args {
    /// The labels of each entry.
    fn read_texts(&self, alphabet: &Alphabet, entries: usize) -> Result<Vec<Vec<u32>>> {
        let text = poplar_sim::text::read(&self.text, MAX_TEXT_BYTES)?;
        match (self.join_lines, entries) {
            (true, 1) => Ok(vec![alphabet.spell(&text)?]),
            (true, _) => Err(anyhow!(
                "--join-lines makes one text, but the data has {entries} entries"
            )),
            (false, _) => alphabet.spell_lines(&text, entries).map_err(name_the_flag),
        }
    }
}

fn name_the_flag(error: SpellingError) -> anyhow::Error {
    match error {
        SpellingError::Lines {
            lines: 2..,
            entries: 1,
        } => anyhow!("{error}. If they are all that entry's text, pass --join-lines"),
        _ => error.into(),
    }
}
