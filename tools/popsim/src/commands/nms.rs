//! `popsim nms`: non-maximum suppression of a detector's boxes.

use std::path::PathBuf;

use anyhow::Result;
use popnn::nms::{BoxFormat, NmsOps, NmsParams, NmsSettings};

use crate::array::Array;
use crate::detections::{self, Kept, PickFlags};
use crate::npy;
use crate::run::RunFlags;

/// Keeps the best of overlapping boxes: hard or soft non-maximum suppression
///
/// Outputs: indices, scores, boxes, lengths, and classes if there are any.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  popsim nms --boxes boxes.npy --scores scores.npy --iou 0.45 --score-threshold 0.25
  popsim nms --boxes boxes.npy --scores scores.npy --classes classes.npy --sigma 0.5 --out kept
  popsim nms --boxes rotated.npy --scores scores.npy --box-format cxcywha --svg kept.svg")]
pub(crate) struct Args {
    /// [batch, n, 4]; [n, 4] if no input has a batch axis; or [batch, n, classes, 4]
    #[arg(long, value_name = "B.npy")]
    boxes: PathBuf,
    /// [batch, n], or [batch, n, classes] for multi-class NMS
    #[arg(long, value_name = "S.npy")]
    scores: PathBuf,
    /// [batch, n] whole numbers. A box suppresses only its own class
    #[arg(long, value_name = "C.npy")]
    classes: Option<PathBuf>,
    /// Suppress where the overlap is greater than this, from 0 to 1
    #[arg(long, value_name = "T", default_value_t = NmsParams::default().iou_threshold)]
    iou: f64,
    /// Only greater scores are candidates
    #[arg(long, value_name = "S", default_value_t = NmsParams::default().score_threshold)]
    score_threshold: f64,
    /// What the numbers of a box mean
    #[arg(long, value_enum, default_value_t)]
    box_format: BoxFormatFlag,
    #[command(flatten)]
    flags: PickFlags,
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
    /// A rotated box: the centre, the width, the height and the width's angle in radians
    Cxcywha,
}

impl From<BoxFormatFlag> for BoxFormat {
    fn from(flag: BoxFormatFlag) -> Self {
        match flag {
            BoxFormatFlag::Xyxy => Self::Xyxy,
            BoxFormatFlag::Xywh => Self::Xywh,
            BoxFormatFlag::Cxcywh => Self::Cxcywh,
            BoxFormatFlag::Cxcywha => Self::Cxcywha,
        }
    }
}

/// A detector's output. If the boxes have no batch axis, neither have the others.
pub(crate) struct DetectorOutput {
    pub boxes: Array,
    pub scores: Array,
    pub classes: Option<Array>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let paths = [&args.boxes, &args.scores].into_iter().chain(&args.classes);
    detections::protect(&args.flags, paths)?;
    let detected = DetectorOutput {
        boxes: npy::read(&args.boxes)?,
        scores: npy::read(&args.scores)?,
        classes: args.classes.as_deref().map(npy::read).transpose()?,
    };
    let presentation = args.flags.presentation()?;
    let settings = args.flags.settings(NmsParams {
        iou_threshold: args.iou,
        score_threshold: args.score_threshold,
        box_format: args.box_format.into(),
        ..NmsParams::default()
    })?;

    let kept = filter(&args.flags.run, &detected, &settings)?;
    kept.finish(&presentation, settings.params.box_format)
}

pub(crate) fn filter<'a>(
    flags: &'a RunFlags,
    detected: &DetectorOutput,
    settings: &NmsSettings,
) -> Result<Kept<'a>> {
    Kept::by(flags, |runner| {
        let classes = detected.classes.as_ref().map(Array::any_view);
        runner.nms(
            detected.boxes.any_view(),
            detected.scores.any_view(),
            classes,
            settings,
        )
    })
}
