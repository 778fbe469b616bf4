//! `popsim ctc`: beam search over a model's output.

use std::num::NonZero;

use anyhow::Result;
use popnn::ctc::{CtcOps, Params, Stream};

use crate::run::{PlanFlag, RunFlags};
use crate::speech::{self, InputFlags, OutputFlags, ScoringFlags};

/// Decodes a model's output with the exact CTC prefix beam search
///
/// Outputs: labels [batch, paths, time], and lengths, log_probs and totals [batch, paths]. With
/// times, also starts, ends and confidences [batch, paths, time].
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  popsim ctc logits.npy --lengths lengths.npy --vocab vocab.json
  popsim ctc logits.npy --vocab vocab.json --lm words.arpa.gz --hotwords names.txt
  popsim ctc logits.npy --vocab vocab.json --format srt --frame-seconds 0.02 > talk.srt
  popsim ctc probs.npy --batch-first --input probs --blank -1 --beam-width 100 --top-paths 3")]
pub(crate) struct Args {
    #[command(flatten)]
    frames: InputFlags,
    /// The labellings that are kept after each frame
    #[arg(long, value_name = "W", default_value_t = 16)]
    beam_width: usize,
    /// The labellings that are returned
    #[arg(long, value_name = "P", default_value_t = 1)]
    top_paths: usize,
    /// Also drop beams that are more than M behind the best, in natural logs. It is quicker, and
    /// not exact; try 10 [default: no limit]
    #[arg(long, value_name = "M", allow_negative_numbers = true)]
    margin: Option<f32>,
    /// Feed each entry to a stream, N frames at a time. The result is the same
    #[arg(long, value_name = "N")]
    chunk: Option<NonZero<usize>>,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    plan: PlanFlag,
    #[command(flatten)]
    scoring: ScoringFlags,
    #[command(flatten)]
    run: RunFlags,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let wants_times = args.output.wants_times();
    let outputs = speech::output_names(wants_times);
    let files = (args.frames).read(&args.run, &args.scoring.files(), &outputs)?;
    let input = files.input()?;
    let scoring = args.scoring.read(input.alphabet.as_ref())?;

    let params = Params {
        input: input.kind,
        blank: input.blank,
        beam_width: args.beam_width,
        top_paths: args.top_paths,
        margin: args.margin.unwrap_or(f32::INFINITY),
        times: wants_times,
    };
    let batch = &input.batch;
    let strategy = args.plan.strategy();
    let outcome = match args.chunk {
        None => speech::call(&args.run, |runner| match &scoring {
            Some(scoring) => runner.scored_beam_search(batch, &params, scoring, strategy),
            None => runner.beam_search(batch, &params, strategy),
        }),
        Some(chunk) => speech::call_on(
            &args.run,
            |runner| Ok(Stream::new(&runner, params, scoring)?),
            |stream| stream.decode_in_chunks(batch, chunk.get()),
        ),
    };
    args.output.deliver(&outcome?, &input)
}
