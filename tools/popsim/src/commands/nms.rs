//! `popsim nms`: non-maximum suppression of a detector's boxes.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use poplar_sim::Scalar;
use popnn::nms::{self, BoxFormat, DataError, Inputs, NmsParams, Plan, Shape};

use crate::array::Array;
use crate::npy;
use crate::run::{Job, Outcome, PlanFlag, RunFlags};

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
    /// [batch, n] integers. A box suppresses only its own class
    #[arg(long, value_name = "C.npy")]
    classes: Option<PathBuf>,
    /// Suppress where IoU is greater than this, from 0 to 1
    #[arg(long, value_name = "T", default_value_t = NmsParams::default().iou_threshold)]
    iou: f32,
    /// Only greater scores are candidates
    #[arg(long, value_name = "S", default_value_t = NmsParams::default().score_threshold)]
    score_threshold: f32,
    /// The most boxes to keep for each entry, of all classes together
    #[arg(long, value_name = "K", default_value_t = NmsParams::default().max_detections)]
    max_detections: usize,
    /// If positive, soft NMS: a pick multiplies scores by exp(-IoU²/X), and --iou has no effect
    #[arg(long, value_name = "X", default_value_t = NmsParams::default().sigma)]
    sigma: f32,
    /// What the four numbers of a box mean
    #[arg(long, value_enum, default_value_t)]
    box_format: Format,
    /// In the staged plan, fetch the winning box from a dedicated copy. The bits are the same
    #[arg(long, help_heading = "Device")]
    gather: bool,
    #[command(flatten)]
    plan: PlanFlag,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// Any two opposite corners
    #[default]
    Xyxy,
    /// A corner, the width and the height
    Xywh,
    /// The centre, the width and the height
    Cxcywh,
}

/// A detector's output. If the boxes have no batch axis, neither have the others.
pub(crate) struct Arrays {
    pub boxes: Array,
    pub scores: Array,
    /// Of `int32`.
    pub classes: Option<Array>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let inputs = [&args.boxes, &args.scores].into_iter().chain(&args.classes);
    args.flags.protect(
        inputs,
        &["indices", "scores", "boxes", "classes", "lengths"],
    )?;
    let arrays = Arrays {
        boxes: npy::read(&args.boxes)?,
        scores: npy::read(&args.scores)?,
        classes: args
            .classes
            .as_ref()
            .map(|path| npy::read(path)?.to_integers::<i32>("classes"))
            .transpose()?,
    };
    let params = NmsParams {
        iou_threshold: args.iou,
        score_threshold: args.score_threshold,
        max_detections: args.max_detections,
        sigma: args.sigma,
        box_format: match args.box_format {
            Format::Xyxy => BoxFormat::Xyxy,
            Format::Xywh => BoxFormat::Xywh,
            Format::Cxcywh => BoxFormat::Cxcywh,
        },
        strategy: args.plan.strategy(),
        gather: args.gather,
    };
    let outcome = filter(&args.flags, &arrays, &params)?;
    outcome.finish_with((), |out| write_detections(out, &outcome, &arrays))
}

/// Builds the graph and runs it.
pub(crate) fn filter<'a>(
    flags: &'a RunFlags,
    arrays: &'a Arrays,
    params: &NmsParams,
) -> Result<Outcome<'a>> {
    let shape = arrays.shape()?;
    let mut job = Job::new(flags)?;
    let inputs = Inputs::new(&mut job.graph, &shape, params)?;
    job.feed("boxes", &inputs.boxes, &arrays.boxes)?;
    job.feed("scores", &inputs.scores, &arrays.scores)?;
    if let Some((tensor, array)) = inputs.classes.as_ref().zip(arrays.classes.as_ref()) {
        job.feed("classes", tensor, array)?;
    }
    let kept = nms::nms(&mut job.graph, &mut job.prog, &inputs, params)?;
    job.output("indices", &kept.indices)?;
    job.output("scores", &kept.scores)?;
    job.output("boxes", &kept.boxes)?;
    if let Some(classes) = &kept.classes {
        job.output("classes", classes)?;
    }
    job.output("lengths", &kept.lengths)?;
    job.expect_passes(Plan::new(job.graph.target(), &shape, params)?.passes());
    job.run().map_err(without_the_vertex)
}

/// Bad data is about boxes, so the vertex that found it is left out.
fn without_the_vertex(error: anyhow::Error) -> anyhow::Error {
    match error
        .downcast_ref()
        .and_then(poplar_sim::Error::fault::<DataError>)
    {
        Some(fault) => fault.clone().into(),
        None => error,
    }
}

impl Arrays {
    fn shape(&self) -> Result<Shape> {
        let boxes = self.boxes.shape();
        ensure!(
            matches!(boxes, [_, 4] | [_, _, 4]),
            "the boxes have shape {boxes:?}, and must be [batch, n, 4] or [n, 4]"
        );
        let batch_axis: &[usize] = if boxes.len() == 2 { &[1] } else { &[] };
        let batched = |array: &Array| [batch_axis, array.shape()].concat();
        let classes = self.classes.as_ref().map(batched);
        let shape = Shape::of(
            &batched(&self.boxes),
            &batched(&self.scores),
            classes.as_deref(),
        );
        let shape = match batch_axis {
            [] => shape?,
            _ => shape
                .context("with no batch axis on the boxes, each input is read as a batch of 1")?,
        };
        Ok(Shape {
            box_type: self.boxes.dtype(),
            score_type: self.scores.dtype(),
            ..shape
        })
    }

    fn has_classes(&self) -> bool {
        self.classes.is_some() || self.scores.shape().len() == self.boxes.shape().len()
    }
}

/// Writes a table of each entry's detections.
pub(crate) fn write_detections(
    out: &mut dyn Write,
    outcome: &Outcome<'_>,
    arrays: &Arrays,
) -> io::Result<()> {
    let [indices, scores, boxes] = ["indices", "scores", "boxes"].map(|name| outcome.array(name));
    let classes = arrays.has_classes().then(|| outcome.array("classes"));
    let lengths = outcome.array("lengths").elements::<i32>();
    let float = |array: &Array, at| {
        if let Scalar::Float(value) = array.scalar(at) {
            value
        } else {
            f64::NAN
        }
    };
    write_ends(out, lengths.len(), |out, entry| {
        let length = lengths[entry] as usize;
        writeln!(
            out,
            "entry {entry}: {length} detection{}",
            if length == 1 { "" } else { "s" }
        )?;
        if length > 0 {
            let class = if classes.is_some() { "  class" } else { "" };
            writeln!(out, "{:>9}{class} {:>9}  coordinates", "box", "score")?;
        }
        write_ends(out, length, |out, slot| {
            let slot = entry * indices.shape()[1] + slot;
            write!(out, "{:>9}", indices.elements::<i32>()[slot])?;
            if let Some(classes) = classes {
                write!(out, " {:>6}", classes.elements::<i32>()[slot])?;
            }
            let coordinates = [0, 1, 2, 3].map(|i| float(boxes, 4 * slot + i));
            writeln!(out, " {:>9.4}  {coordinates:8.3?}", float(scores, slot))
        })
    })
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
