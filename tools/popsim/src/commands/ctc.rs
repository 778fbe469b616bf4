//! `popsim ctc`: beam search over a model's output.
//!
//! The library settles the layout, checks the data and searches. This module turns flags into its
//! arguments, and adds to each of its errors the flag that mends it.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use poplar_sim::Element;
use poplar_sim::profile::display::Name;
use popnn::Strategy;
use popnn::ctc::{
    Alphabet, Batch, BatchError, CtcOps, DataError, DataProblem, Hypothesis, InputKind, Labellings,
    Layout, Params, Vocabulary,
};
use serde::Serialize;

use crate::array::Array;
use crate::npy;
use crate::run::{self, Outcome, PlanFlag, RunFlags};
use crate::vocab::{ClassMeanings, VocabFlags};

/// Decodes a model's output with the exact CTC prefix beam search
///
/// Outputs: labels [batch, paths, time], lengths [batch, paths] and log_probs [batch, paths].
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  popsim ctc logits.npy --lengths lengths.npy --vocab vocab.json
  popsim ctc probs.npy --batch-first --input probs --blank -1 --beam-width 100 --top-paths 3")]
pub(crate) struct Args {
    /// [time, classes] for one entry, or a batch with time and entries in either order
    #[arg(value_name = "DATA.npy")]
    data: PathBuf,
    /// DATA is [time, batch, classes]. Needed only if the shape and the lengths leave it in doubt
    #[arg(long, conflicts_with = "batch_first")]
    time_major: bool,
    /// DATA is [batch, time, classes]
    #[arg(long)]
    batch_first: bool,
    /// What DATA holds. Logits get log-softmax, which is also right for log-probabilities
    /// [default: logits, unless it looks like probabilities]
    #[arg(long, value_enum)]
    input: Option<InputFlag>,
    /// The valid frames of each entry [default: all but trailing frames of 0 or of -100]
    #[arg(long, value_name = "FILE.npy")]
    lengths: Option<PathBuf>,
    /// The labellings that are kept after each frame
    #[arg(long, value_name = "W", default_value_t = 16)]
    beam_width: usize,
    /// The labellings that are returned
    #[arg(long, value_name = "P", default_value_t = 1)]
    top_paths: usize,
    #[command(flatten)]
    vocab: VocabFlags,
    #[command(flatten)]
    plan: PlanFlag,
    #[command(flatten)]
    run: RunFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum InputFlag {
    Logits,
    LogProbs,
    Probs,
}

/// What `--json` has beside the outputs.
#[derive(Serialize)]
struct TextsField<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    texts: Option<Vec<Vec<&'a str>>>,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let vocabulary = args.vocab.read()?;
    let inputs = [&args.data]
        .into_iter()
        .chain(&args.lengths)
        .chain(vocabulary.iter().flat_map(Vocabulary::files));
    args.run
        .protect(inputs, &["labels", "lengths", "log_probs"])?;

    let data = npy::read(&args.data)?;
    let lengths = args.lengths.as_deref().map(npy::read).transpose()?;
    let lengths = lengths.as_ref().map(Array::any_view);
    let batch = Batch::new(data.any_view(), args.layout(), lengths)
        .map_err(|error| args.explain_batch(&error))?;

    let classes = batch.shape().classes;
    let ClassMeanings { blank, alphabet } = args.vocab.classes(vocabulary.as_ref(), classes)?;
    let params = Params {
        input: args.input_kind(),
        blank,
        beam_width: args.beam_width,
        top_paths: args.top_paths,
    };
    let outcome = search(&args.run, &batch, &params, args.plan.strategy())?;

    let transcript = Transcript::of(&outcome, alphabet.as_ref())?;
    let texts = alphabet.is_some().then(|| transcript.texts());
    outcome.finish_with(TextsField { texts }, |out| transcript.print(out))
}

impl Args {
    fn layout(&self) -> Option<Layout> {
        let time_major = self.time_major.then_some(Layout::TimeMajor);
        time_major.or(self.batch_first.then_some(Layout::BatchMajor))
    }

    fn input_kind(&self) -> InputKind {
        match self.input {
            None => InputKind::Unstated,
            Some(InputFlag::Logits) => InputKind::Logits,
            Some(InputFlag::LogProbs) => InputKind::LogProbs,
            Some(InputFlag::Probs) => InputKind::Probs,
        }
    }

    fn explain_batch(&self, error: &BatchError) -> anyhow::Error {
        let cure = match (error, self.layout()) {
            (BatchError::UnknownLayout { .. }, _) => {
                "; say which with --time-major or --batch-first"
            }
            (BatchError::LengthsShape { .. }, Some(Layout::TimeMajor)) => {
                "; if the batch axis is first, pass --batch-first instead"
            }
            (BatchError::LengthsShape { .. }, Some(Layout::BatchMajor)) => {
                "; if the time axis is first, pass --time-major instead"
            }
            _ => "",
        };
        anyhow!("{error}{cure}")
    }
}

pub(super) fn search<'a>(
    flags: &'a RunFlags,
    batch: &Batch<'_>,
    params: &Params,
    strategy: Strategy,
) -> Result<Outcome<'a>> {
    run::call(flags, |runner| {
        let found = runner
            .beam_search(batch, params, strategy)
            .map_err(explain_data)?;
        Ok(vec![
            ("labels", found.labels.into()),
            ("lengths", found.lengths.into()),
            ("log_probs", found.log_probs.into()),
        ])
    })
}

/// Bad data is about frames and flags, so the vertex that found it is left out.
fn explain_data(error: poplar_sim::Error) -> anyhow::Error {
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

/// The result, as people read it.
pub(super) struct Transcript {
    /// For each entry, its possible paths.
    entries: Vec<Vec<ReadPath>>,
    top_paths: usize,
}

struct ReadPath {
    /// Text if there is a vocabulary, and otherwise the classes.
    text: String,
    log_prob: f32,
}

impl Transcript {
    pub(super) fn of(outcome: &Outcome<'_>, alphabet: Option<&Alphabet>) -> Result<Self> {
        let found = Labellings {
            labels: output(outcome, "labels")?,
            lengths: output(outcome, "lengths")?,
            log_probs: output(outcome, "log_probs")?,
            totals: output(outcome, "log_probs")?,
            times: None,
        };

        let read = |Hypothesis {
                        labels, log_prob, ..
                    }| {
            let text = match alphabet {
                Some(alphabet) => alphabet.text(&labels),
                None => format!("{labels:?}"),
            };
            ReadPath { text, log_prob }
        };
        let entries = found.hypotheses().into_iter();
        let entries = entries.map(|paths| paths.into_iter().map(read).collect());
        Ok(Self {
            entries: entries.collect(),
            top_paths: found.log_probs.ncols(),
        })
    }

    /// A text for every path of every entry. That of an impossible path is empty.
    fn texts(&self) -> Vec<Vec<&str>> {
        let entries = self.entries.iter().map(|paths| {
            let mut texts: Vec<&str> = paths.iter().map(|path| &*path.text).collect();
            texts.resize(self.top_paths, "");
            texts
        });
        entries.collect()
    }

    pub(super) fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "entry  log-prob  path")?;
        for (entry, paths) in self.entries.iter().enumerate() {
            if paths.is_empty() {
                writeln!(out, "{entry:>5} {:>9}  (no labelling is possible)", "-inf")?;
            }

            let mut heading = entry.to_string();
            for ReadPath { text, log_prob } in paths {
                writeln!(out, "{heading:>5} {log_prob:>9.3}  {}", Name(text))?;
                heading.clear();
            }
        }
        Ok(())
    }
}

fn output<T: Element, D: ndarray::Dimension>(
    outcome: &Outcome<'_>,
    name: &str,
) -> Result<ndarray::Array<T, D>> {
    let view = outcome.array(name).any_view().typed::<T>()?;
    Ok(view.into_dimensionality()?.to_owned())
}
