//! `popsim ctc`: beam search over a model's output.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use ndarray::{ArrayView3, Axis};
use poplar_sim::profile::display::Name;
use poplar_sim::{DType, Element, f16};
use popnn::Strategy;
use popnn::ctc::{
    self, Alphabet, DataError, DataProblem, InputKind, Layout, Params, Plan, Shape, Vocabulary,
};
use serde::Serialize;

use crate::array::Array;
use crate::npy;
use crate::run::{Job, Outcome, PlanFlag, RunFlags};
use crate::vocab::{Classes, VocabFlags};

/// How near to 1 the frames must sum for the data to be taken for probabilities.
const SUM_TOLERANCE: f32 = 0.01;

/// Decodes a model's output with the exact CTC prefix beam search
///
/// Outputs: labels [batch, paths, time], lengths [batch, paths] and log_probs [batch, paths].
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  popsim ctc logits.npy --lengths lengths.npy --vocab vocab.json
  popsim ctc probs.npy --input probs --blank -1 --beam-width 100 --top-paths 3 --target host")]
pub(crate) struct Args {
    /// [time, batch, classes], or [time, classes] for one entry
    #[arg(value_name = "DATA.npy")]
    data: PathBuf,
    /// DATA is [batch, time, classes]
    #[arg(long)]
    batch_first: bool,
    /// What DATA holds. Logits get log-softmax, which is also right for log-probabilities [default: logits]
    #[arg(long, value_enum)]
    input: Option<Input>,
    /// The valid frames of each entry [default: all]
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
enum Input {
    Logits,
    LogProbs,
    Probs,
}

/// A search over arrays in memory.
pub(super) struct Search<'a> {
    pub data: &'a Array,
    pub layout: Layout,
    /// Of `u32`.
    pub lengths: Option<&'a Array>,
    pub params: Params,
    /// Whether nobody has said that the data is logits.
    pub refuse_probabilities: bool,
    pub strategy: Strategy,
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
    let layout = if args.batch_first {
        Layout::BatchMajor
    } else {
        Layout::TimeMajor
    };
    let classes = shape_of(&data, layout)?.classes;
    let lengths = args
        .lengths
        .as_deref()
        .map(|path| npy::read(path)?.to_integers::<u32>("lengths"))
        .transpose()?;
    let Classes { blank, alphabet } = args.vocab.classes(vocabulary.as_ref(), classes)?;
    let input = match args.input {
        None | Some(Input::Logits) => InputKind::Logits,
        Some(Input::LogProbs) => InputKind::LogProbs,
        Some(Input::Probs) => InputKind::Probs,
    };
    let search = Search {
        data: &data,
        layout,
        lengths: lengths.as_ref(),
        params: Params {
            input,
            blank,
            beam_width: args.beam_width,
            top_paths: args.top_paths,
        },
        refuse_probabilities: args.input.is_none(),
        strategy: args.plan.strategy(),
    };
    let outcome = search.run(&args.run)?;
    let paths = Paths::of(&outcome, alphabet.as_ref());
    outcome.finish_with(
        Json {
            texts: alphabet.is_some().then_some(&paths.texts),
        },
        |out| paths.print(out),
    )
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    texts: Option<&'a Vec<Vec<String>>>,
}

fn shape_of(data: &Array, layout: Layout) -> Result<Shape> {
    let (frames, batch, classes) = match (data.shape(), layout) {
        (&[frames, classes], _) => (frames, 1, classes),
        (&[frames, batch, classes], Layout::TimeMajor)
        | (&[batch, frames, classes], Layout::BatchMajor) => (frames, batch, classes),
        (shape, _) => {
            bail!(
                "the data has shape {shape:?}, and must be [time, batch, classes] or [time, classes]"
            )
        }
    };
    Ok(Shape {
        dtype: data.dtype(),
        frames,
        batch,
        classes,
    })
}

impl<'a> Search<'a> {
    pub(super) fn run(&'a self, flags: &'a RunFlags) -> Result<Outcome<'a>> {
        let mut job = Job::new(flags)?;
        let shape = shape_of(self.data, self.layout)?;
        let plan = Plan::new(job.graph.target(), shape, self.params, self.strategy)?;
        let data = ctc::create_input(&mut job.graph, "data", &plan, self.layout)?;
        job.feed(
            "data",
            &if self.layout == Layout::TimeMajor {
                data.clone()
            } else {
                data.dim_shuffle([1, 0, 2])?
            },
            self.data,
        )?;
        let lengths = self.lengths.map(|lengths| {
            let fits = lengths.len() == shape.batch
                && lengths.shape().iter().filter(|&&size| size != 1).count() <= 1;
            let hint = if self.layout == Layout::TimeMajor {
                "; if the batch axis is first, pass --batch-first"
            } else {
                "; if the time axis is first, leave out --batch-first"
            };
            ensure!(
                fits,
                "the data has {} entries, but the lengths have shape {:?}{hint}",
                shape.batch,
                lengths.shape()
            );
            Ok(job.input("lengths", lengths)?.flatten().typed()?)
        });
        let decoded = ctc::beam_search(
            &mut job.graph,
            &mut job.prog,
            &data,
            lengths.transpose()?.as_ref(),
            &plan,
        )?;
        job.output("labels", &decoded.labels)?;
        job.output("lengths", &decoded.lengths)?;
        job.output("log_probs", &decoded.log_probs)?;
        if self.refuse_probabilities {
            job.check(|| self.refuse_if_probabilities());
        }
        job.expect_passes(shape.frames);
        job.run().map_err(in_the_users_terms)
    }

    /// Softmax of probabilities is nearly uniform, and would decode garbage without any error.
    fn refuse_if_probabilities(&self) -> Result<()> {
        let are_probabilities = match self.data.dtype() {
            DType::F16 => self.are_probabilities::<f16>(),
            _ => self.are_probabilities::<f32>(),
        };
        ensure!(
            !are_probabilities?,
            "every frame is non-negative and sums to 1, so the data looks like probabilities; \
             pass --input probs, or --input logits if it is not"
        );
        Ok(())
    }

    fn are_probabilities<T: Element + Into<f32>>(&self) -> Result<bool> {
        let data = self.data.view::<T>();
        let by_entry: ArrayView3<'_, T> = match (data.ndim(), self.layout) {
            (2, _) => data.insert_axis(Axis(0)).into_dimensionality()?,
            (_, Layout::TimeMajor) => data.permuted_axes(&[1, 0, 2][..]).into_dimensionality()?,
            (_, Layout::BatchMajor) => data.into_dimensionality()?,
        };
        let length = |entry: usize| {
            self.lengths.map_or(usize::MAX, |lengths| {
                lengths.elements::<u32>()[entry] as usize
            })
        };
        let entries = by_entry.into_outer_iter().enumerate();
        let mut frames = entries
            .flat_map(|(entry, frames)| frames.into_outer_iter().take(length(entry)))
            .peekable();
        Ok(frames.peek().is_some()
            && frames.all(|frame| {
                let sum = frame.iter().try_fold(0.0, |sum, &p| {
                    (p.into() >= 0.0).then(|| sum + f64::from(p.into()))
                });
                sum.is_some_and(|sum| (sum - 1.0).abs() <= SUM_TOLERANCE.into())
            }))
    }
}

/// Bad data is about frames and flags, so the vertex that found it is left out.
fn in_the_users_terms(error: anyhow::Error) -> anyhow::Error {
    match error
        .downcast_ref::<poplar_sim::Error>()
        .and_then(|error| error.fault::<DataError>())
    {
        Some(
            error @ DataError::Frame {
                problem: DataProblem::OutOfRange { .. },
                ..
            },
        ) => {
            anyhow!("{error}; check that --input says what the data is")
        }
        Some(error) => anyhow!("{error}"),
        None => error,
    }
}

/// The result, as people read it.
pub(super) struct Paths<'a> {
    /// By entry and path: text if there is a vocabulary, and else classes.
    texts: Vec<Vec<String>>,
    log_probs: &'a [f32],
}

impl<'a> Paths<'a> {
    pub(super) fn of(outcome: &'a Outcome<'_>, alphabet: Option<&Alphabet>) -> Self {
        let (labels, lengths) = (
            outcome.array("labels"),
            outcome.array("lengths").elements::<u32>(),
        );
        let (batch, paths, frames) = (labels.shape()[0], labels.shape()[1], labels.shape()[2]);
        let text = |path: usize| {
            let labels = &labels.elements::<u32>()[path * frames..][..lengths[path] as usize];
            alphabet.map_or_else(|| format!("{labels:?}"), |alphabet| alphabet.text(labels))
        };
        let texts = (0..batch)
            .map(|entry| (entry * paths..(entry + 1) * paths).map(text).collect())
            .collect();
        Self {
            texts,
            log_probs: outcome.array("log_probs").elements(),
        }
    }

    pub(super) fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "entry  log-prob  path")?;
        let paths = self
            .texts
            .iter()
            .enumerate()
            .flat_map(|(entry, texts)| texts.iter().enumerate().map(move |path| (entry, path)));
        for ((entry, (rank, text)), &log_prob) in paths.zip(self.log_probs) {
            let text = Name(text);
            match (rank, log_prob.is_finite()) {
                (0, true) => writeln!(out, "{entry:>5} {log_prob:>9.3}  {text}")?,
                (0, false) => writeln!(
                    out,
                    "{entry:>5} {log_prob:>9.3}  (no labelling is possible)"
                )?,
                (_, true) => writeln!(out, "{:>5} {log_prob:>9.3}  {text}", "")?,
                (_, false) => {}
            }
        }
        Ok(())
    }
}
