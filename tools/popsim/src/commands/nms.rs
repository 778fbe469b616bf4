//! `popsim nms`: non-maximum suppression of a detector's boxes.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use poplar_sim::Scalar;
use popnn::nms::{BoxFormat, DataError, NmsOps, NmsParams};

use crate::array::Array;
use crate::npy;
use crate::run::{self, Outcome, PlanFlag, RunFlags};

const OUTPUTS: [&str; 5] = ["indices", "scores", "boxes", "classes", "lengths"];

/// A longer list of entries or of detections shows only its ends.
const MAX_SHOWN_WHOLE: usize = 12;
const SHOWN_AT_EACH_END: usize = 4;

/// Keeps the best of overlapping boxes: hard or soft non-maximum suppression
///
/// Outputs: indices, scores, boxes, lengths, and classes if there are any.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  popsim nms --boxes boxes.npy --scores scores.npy --iou 0.45 --score-threshold 0.25
  popsim nms --boxes boxes.npy --scores scores.npy --classes classes.npy --sigma 0.5 --out kept")]
pub(crate) struct Args {
    /// [batch, n, 4], or [n, 4] if no input has a batch axis
    #[arg(long, value_name = "B.npy")]
    boxes: PathBuf,
    /// [batch, n], or [batch, n, classes] for multi-class NMS
    #[arg(long, value_name = "S.npy")]
    scores: PathBuf,
    /// [batch, n] whole numbers. A box suppresses only its own class
    #[arg(long, value_name = "C.npy")]
    classes: Option<PathBuf>,
    /// Suppress where IoU is greater than this, from 0 to 1
    #[arg(long, value_name = "T", default_value_t = NmsParams::default().iou_threshold)]
    iou: f64,
    /// Only greater scores are candidates
    #[arg(long, value_name = "S", default_value_t = NmsParams::default().score_threshold)]
    score_threshold: f64,
    /// The most boxes to keep for each entry, of all classes together [default: no limit]
    #[arg(long, value_name = "K")]
    max_detections: Option<usize>,
    /// If positive, soft NMS: a pick multiplies scores by exp(-IoU²/X), and --iou has no effect
    #[arg(long, value_name = "X", default_value_t = NmsParams::default().sigma)]
    sigma: f64,
    /// What the four numbers of a box mean
    #[arg(long, value_enum, default_value_t)]
    box_format: BoxFormatFlag,
    /// In the staged plan, fetch the winning box from a dedicated copy. The bits are the same
    #[arg(long, help_heading = "Device")]
    gather: bool,
    #[command(flatten)]
    plan: PlanFlag,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum BoxFormatFlag {
    /// Any two opposite corners
    #[default]
    Xyxy,
    /// A corner, the width and the height
    Xywh,
    /// The centre, the width and the height
    Cxcywh,
}

impl From<BoxFormatFlag> for BoxFormat {
    fn from(flag: BoxFormatFlag) -> Self {
        match flag {
            BoxFormatFlag::Xyxy => Self::Xyxy,
            BoxFormatFlag::Xywh => Self::Xywh,
            BoxFormatFlag::Cxcywh => Self::Cxcywh,
        }
    }
}

/// A detector's output. If the boxes have no batch axis, neither have the others.
pub(crate) struct DetectorOutput {
    pub boxes: Array,
    pub scores: Array,
    pub classes: Option<Array>,
}

/// What a run kept.
pub(crate) struct Filtered<'a> {
    pub outcome: Outcome<'a>,
    has_classes: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let paths = [&args.boxes, &args.scores].into_iter().chain(&args.classes);
    args.flags.protect(paths, &OUTPUTS)?;
    let detected = DetectorOutput {
        boxes: npy::read(&args.boxes)?,
        scores: npy::read(&args.scores)?,
        classes: args.classes.as_deref().map(npy::read).transpose()?,
    };
    let params = NmsParams {
        iou_threshold: args.iou,
        score_threshold: args.score_threshold,
        max_detections: args.max_detections.unwrap_or(usize::MAX),
        sigma: args.sigma,
        box_format: args.box_format.into(),
        strategy: args.plan.strategy(),
        gather: args.gather,
    };

    let kept = filter(&args.flags, &detected, &params)?;
    kept.outcome.finish_with((), |out| kept.write(out))
}

pub(crate) fn filter<'a>(
    flags: &'a RunFlags,
    detected: &DetectorOutput,
    params: &NmsParams,
) -> Result<Filtered<'a>> {
    let mut has_classes = false;
    let outcome = run::call(flags, |runner| {
        let boxes = detected.boxes.any_view();
        let scores = detected.scores.any_view();
        let classes = detected.classes.as_ref().map(Array::any_view);
        let kept = runner
            .nms(boxes, scores, classes, params)
            .map_err(without_the_vertex)?;

        has_classes = kept.classes.is_some();
        let mut results = vec![
            ("indices", kept.indices.into()),
            ("scores", kept.scores),
            ("boxes", kept.boxes),
        ];
        results.extend(kept.classes.map(|classes| ("classes", classes.into())));
        results.push(("lengths", kept.lengths.into()));
        Ok(results)
    })?;
    Ok(Filtered {
        outcome,
        has_classes,
    })
}

/// Bad data is about boxes, so the vertex that found it is left out.
fn without_the_vertex(error: poplar_sim::Error) -> anyhow::Error {
    match error.fault::<DataError>() {
        Some(fault) => fault.clone().into(),
        None => error.into(),
    }
}

impl Filtered<'_> {
    /// Writes a table of each entry's detections.
    pub(crate) fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let lengths: &[i32] = bytemuck::cast_slice(self.outcome.array("lengths").bytes());
        let slots = self.outcome.array("indices").shape()[1];
        write_ends(out, lengths.len(), |out, entry| {
            let length = lengths[entry] as usize;
            let plural = if length == 1 { "" } else { "s" };
            writeln!(out, "entry {entry}: {length} detection{plural}")?;
            if length > 0 {
                let class = if self.has_classes { "  class" } else { "" };
                writeln!(out, "{:>9}{class} {:>9}  coordinates", "box", "score")?;
            }
            write_ends(out, length, |out, slot| {
                self.write_slot(out, entry * slots + slot)
            })
        })
    }

    /// Writes one row. The slot counts from the first entry's first.
    fn write_slot(&self, out: &mut dyn Write, slot: usize) -> io::Result<()> {
        let cell = |name, at, decimals: usize| match self.outcome.array(name).scalar(at) {
            Scalar::Float(value) => format!("{value:.decimals$}"),
            Scalar::Integer(value) => value.to_string(),
            Scalar::Bool(value) => value.to_string(),
        };

        write!(out, "{:>9}", cell("indices", slot, 0))?;
        if self.has_classes {
            write!(out, " {:>6}", cell("classes", slot, 0))?;
        }
        let box_cells = [0, 1, 2, 3].map(|i| format!("{:>8}", cell("boxes", 4 * slot + i, 3)));
        let score = cell("scores", slot, 4);
        writeln!(out, " {score:>9}  [{}]", box_cells.join(", "))
    }
}

fn write_ends(
    out: &mut dyn Write,
    len: usize,
    mut write: impl FnMut(&mut dyn Write, usize) -> io::Result<()>,
) -> io::Result<()> {
    if len <= MAX_SHOWN_WHOLE {
        return (0..len).try_for_each(|item| write(out, item));
    }
    (0..SHOWN_AT_EACH_END).try_for_each(|item| write(out, item))?;
    writeln!(out, "{:>9}", "...")?;
    (len - SHOWN_AT_EACH_END..len).try_for_each(|item| write(out, item))
}
