//! `popsim demo`: both network operations on built-in samples, with what they cost.

use std::io::{self, Write};

use anyhow::Result;
use popnn::Strategy;
use popnn::ctc::{Batch, CtcOps, FrameLength, InputKind, Params, Vocabulary};
use popnn::nms::NmsParams;

use super::nms::{self, DetectorOutput};
use crate::run::{Outcome, RunFlags, TargetFlags};
use crate::speech::{self, Table, Transcript};
use crate::{console, npy};

/// That of wav2vec 2.0, which made the sample.
const FRAME_SECONDS: f64 = 0.02;
const SCORE_THRESHOLD: f64 = 0.4;

/// Decodes a built-in speech sample and filters built-in detections, and sums up the cost of each
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  popsim demo
  popsim demo --target mk1 --tiles 16")]
pub(crate) struct Args {
    #[command(flatten)]
    device: TargetFlags,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let flags = RunFlags {
        device: args.device.clone(),
        ..RunFlags::default()
    };

    let speech = npy::parse(include_bytes!("../../demo/speech.npy"))?;
    let [frames, classes]: [usize; 2] = speech.shape().try_into()?;
    let vocabulary = Vocabulary::parse(include_str!("../../demo/vocab.json"))?;
    let alphabet = vocabulary.alphabet(classes, None)?;
    let params = Params {
        times: true,
        ..Params::new(InputKind::Logits, alphabet.blank())
    };
    let batch = Batch::new(speech.any_view(), None, None)?;
    let decoded = speech::call(&flags, |runner| {
        runner.beam_search(&batch, &params, Strategy::Auto)
    })?;
    let paths = Table {
        transcript: &Transcript::of(&decoded, Some(&alphabet))?,
        frame_length: Some(FrameLength::from_seconds(FRAME_SECONDS)?),
    };

    let detections = DetectorOutput {
        boxes: npy::parse(include_bytes!("../../demo/boxes.npy"))?,
        scores: npy::parse(include_bytes!("../../demo/scores.npy"))?,
        classes: Some(npy::parse(include_bytes!("../../demo/classes.npy"))?),
    };
    let nms_params = NmsParams {
        score_threshold: SCORE_THRESHOLD,
        ..NmsParams::default()
    };
    let kept = nms::filter(&flags, &detections, &nms_params.into())?;

    console::print(|out| {
        writeln!(
            out,
            "CTC beam search: {frames} frames of noisy speech, {classes} classes, width {}\n",
            params.beam_width
        )?;
        paths.print(out)?;
        write_cost(out, &decoded)?;

        let boxes = detections.scores.len();
        writeln!(
            out,
            "Non-maximum suppression: {boxes} boxes, scores over {SCORE_THRESHOLD} \
             (class 0 is a person, 15 a cat, 41 a cup)\n"
        )?;
        kept.write(out)?;
        write_cost(out, &kept.outcome)?;

        writeln!(
            out,
            "Next: run `popsim ctc` or `popsim nms` on your own arrays with --profile p.json, \
             then `popsim report p.json -o p.html`."
        )
    })
}

fn write_cost(out: &mut dyn Write, outcome: &Outcome<'_>) -> io::Result<()> {
    writeln!(out, "\n{}", outcome.profile().cost_summary())
}
