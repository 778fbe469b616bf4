//! `popsim detect`: from a YOLO model's raw output to its detections.

use std::path::PathBuf;

use anyhow::{Error, Result, anyhow};
use popnn::nms::{BoxFormat, DataError, DetectParams, HeadLayout, NmsOps, NmsParams};

use crate::detections::{self, Kept, PickFlags};
use crate::npy;

/// Turns a YOLO head into detections: scores, best class, filter and NMS in one graph
///
/// Outputs: indices, scores, boxes (as two corners), classes, lengths, and extras if there are any.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  popsim detect head.npy --layout yolov8 --max-detections 300 --out found
  popsim detect head.npy --layout yolov8 --extras 32 --only-classes 0,2
  popsim detect head.npy --layout yolov5 --svg found.svg --picture street.jpg --input-size 640")]
pub(crate) struct Args {
    /// The model's output. The batch axis may be left out
    #[arg(value_name = "RAW.npy")]
    head: PathBuf,
    /// The order of its axes and channels
    #[arg(long, value_enum)]
    layout: LayoutFlag,
    /// Trailing channels that ride along, such as mask coefficients or keypoints
    #[arg(long, value_name = "E", default_value_t = 0)]
    extras: usize,
    /// The last two axes are the other way round from the layout's
    #[arg(long)]
    transposed: bool,
    /// Every class of a box competes, and not only its best
    #[arg(long, conflicts_with = "best_class", help_heading = "Classes")]
    multi_label: bool,
    /// Suppress where the overlap is greater than this, from 0 to 1
    #[arg(long, value_name = "T", default_value_t = DetectParams::IOU_THRESHOLD)]
    iou: f64,
    /// Only greater scores are candidates
    #[arg(long, value_name = "S", default_value_t = DetectParams::SCORE_THRESHOLD)]
    score_threshold: f64,
    #[command(flatten)]
    flags: PickFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LayoutFlag {
    /// [batch, channels, n]: cx cy w h, classes, extras. Also YOLOv9, 11 and 12
    Yolov8,
    /// [batch, n, channels]: cx cy w h, objectness, classes, extras. Also YOLOv7 and decoded YOLOX
    Yolov5,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    detections::protect(&args.flags, [&args.head])?;
    let head = npy::read(&args.head)?;
    let presentation = args.flags.presentation()?;
    let settings = args.flags.settings(NmsParams {
        iou_threshold: args.iou,
        score_threshold: args.score_threshold,
        ..NmsParams::default()
    })?;
    let params = DetectParams {
        layout: match args.layout {
            LayoutFlag::Yolov8 => HeadLayout::Yolov8,
            LayoutFlag::Yolov5 => HeadLayout::Yolov5,
        },
        extras: args.extras,
        transposed: args.transposed,
        multi_label: args.multi_label,
        nms: settings.params,
        filter: settings.filter,
    };

    let kept = Kept::by(&args.flags.run, |runner| {
        runner.detect(head.any_view(), &params)
    });
    let kept = kept.map_err(|error| with_the_flags(error, head.dtype().is_float()))?;
    kept.finish(&presentation, BoxFormat::Xyxy)
}

/// Names the flags that say where a head's channels are, if an error shows that they are not there.
/// The library asks about a head's type first, and then only about its shape.
fn with_the_flags(error: Error, has_right_type: bool) -> Error {
    let has_wrong_score = matches!(error.downcast_ref(), Some(DataError::HeadScore { .. }));
    let is_about_the_head = matches!(
        error.downcast_ref(),
        Some(poplar_sim::Error::Argument {
            operation: "detect",
            ..
        })
    );
    if has_wrong_score || (is_about_the_head && has_right_type) {
        anyhow!("{error}; check --layout, --transposed and --extras")
    } else {
        error
    }
}
