//! `popsim ctc`: beam search over a model's output.

use anyhow::{Result, ensure};
use popnn::ctc::{CtcOps, Params};

use crate::run::{PlanFlag, RunFlags};
use crate::speech::{self, InputFlags, OutputFlags};

/// Decodes a model's output with the exact CTC prefix beam search
///
/// Outputs: labels [batch, paths, time], and lengths, log_probs and totals [batch, paths]. With
/// times, also starts, ends and confidences [batch, paths, time].
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  popsim ctc logits.npy --lengths lengths.npy --vocab vocab.json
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
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    plan: PlanFlag,
    #[command(flatten)]
    run: RunFlags,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let wants_times = args.output.wants_times();
    let outputs = speech::output_names(wants_times);
    let files = args.frames.read(&args.run, &[], &outputs)?;
    let input = files.input()?;

    ensure!(!wants_times, "the search finds no times; `align` does");
    let params = Params {
        input: input.kind,
        blank: input.blank,
        beam_width: args.beam_width,
        top_paths: args.top_paths,
    };
    let outcome = speech::call(&args.run, |runner| {
        runner.beam_search(&input.batch, &params, args.plan.strategy())
    })?;
    args.output.deliver(&outcome, &input)
}
