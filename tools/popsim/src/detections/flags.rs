//! The flags that say what to pick, and how to show it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use poplar_sim::text;
use popnn::nms::{ClassFilter, NmsParams, NmsSettings, Overlap};

use super::drawing::Canvas;
use super::picture::{Picture, Size};
use super::table::number_at;
use crate::console::shown;
use crate::npy;
use crate::run::{PlanFlag, RunFlags};

/// Ample for the 21,841 classes of ImageNet, and quickly read.
const MAX_NAMES_BYTES: u64 = 16 << 20;

// This struct has no doc comment, because clap would show it as the command's help.
#[derive(clap::Args)]
pub(crate) struct PickFlags {
    /// The most boxes to keep for each entry, of all classes together [default: no limit]
    #[arg(long, value_name = "K")]
    max_detections: Option<usize>,
    /// Of an entry's candidates, only the first N in picking order enter [default: all]
    #[arg(long, value_name = "N")]
    pre_top_k: Option<usize>,
    /// What the intersection of two boxes is divided by
    #[arg(long, value_enum, default_value_t)]
    overlap: OverlapFlag,
    /// If positive, soft NMS: a pick multiplies scores by exp(-overlap²/X), and --iou has no effect
    #[arg(long, value_name = "X", default_value_t = NmsParams::default().sigma)]
    sigma: f64,
    /// Soft NMS: where the overlap exceeds --iou, a pick multiplies the score by 1 - overlap
    #[arg(long, conflicts_with = "sigma")]
    linear_decay: bool,

    /// A box that has a score for each class competes in its best class alone
    #[arg(long, help_heading = "Classes")]
    best_class: bool,
    /// Other classes are no candidates. It applies after the best class is chosen
    #[arg(
        long,
        value_name = "0,2",
        value_delimiter = ',',
        help_heading = "Classes"
    )]
    only_classes: Option<Vec<i32>>,
    /// A score threshold for each class, besides --score-threshold
    #[arg(long, value_name = "T.npy", help_heading = "Classes")]
    class_thresholds: Option<PathBuf>,
    /// A pick suppresses every class, and not only its own
    #[arg(long, help_heading = "Classes")]
    agnostic: bool,
    /// Once a class has N picks, its other candidates are dropped [default: no limit]
    #[arg(long, value_name = "N", help_heading = "Classes")]
    max_per_class: Option<usize>,
    /// A name for each class, one to a line, for the table and the drawing
    #[arg(long, value_name = "FILE.txt", help_heading = "Classes")]
    class_names: Option<PathBuf>,

    /// Draw one entry's kept boxes
    #[arg(long, value_name = "FILE.svg", help_heading = "Drawing")]
    svg: Option<PathBuf>,
    /// The batch entry to draw
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[arg(requires = "svg", help_heading = "Drawing")]
    entry: usize,
    /// A PNG, JPEG, GIF, WebP or BMP picture to draw them over
    #[arg(long, value_name = "FILE", requires = "svg", help_heading = "Drawing")]
    picture: Option<PathBuf>,
    /// The size that the picture was letterboxed to for the model, such as 640 or 640x384
    /// [default: the boxes are in the picture's own pixels]
    #[arg(
        long,
        value_name = "WxH",
        requires = "picture",
        help_heading = "Drawing"
    )]
    input_size: Option<Size>,
    /// The picture was stretched to --input-size, and not letterboxed
    #[arg(long, requires = "input_size", help_heading = "Drawing")]
    stretched: bool,

    /// In the staged plan, fetch the best boxes from a dedicated copy. The bits are the same
    #[arg(long, help_heading = "Device")]
    gather: bool,
    #[command(flatten)]
    plan: PlanFlag,
    #[command(flatten)]
    pub run: RunFlags,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum OverlapFlag {
    /// Their union
    #[default]
    Iou,
    /// The smaller box, which joins the pieces of an object that a tile's edge has cut
    Ios,
}

/// How the results are shown, apart from the flags of every operation.
pub(crate) struct Presentation {
    pub(super) class_names: Vec<String>,
    pub(super) canvas: Option<Canvas>,
}

impl PickFlags {
    /// The settings, with a command's own parameters for what these flags do not say.
    pub(crate) fn settings(&self, own: NmsParams) -> Result<NmsSettings> {
        let params = NmsParams {
            max_detections: self.max_detections.unwrap_or(usize::MAX),
            pre_top_k: self.pre_top_k.unwrap_or(usize::MAX),
            overlap: match self.overlap {
                OverlapFlag::Iou => Overlap::Iou,
                OverlapFlag::Ios => Overlap::Ios,
            },
            sigma: self.sigma,
            linear_decay: self.linear_decay,
            best_class: self.best_class,
            agnostic: self.agnostic,
            max_per_class: self.max_per_class.unwrap_or(usize::MAX),
            strategy: self.plan.strategy(),
            gather: self.gather,
            ..own
        };
        Ok(params.filtered(ClassFilter {
            only: self.only_classes.clone(),
            thresholds: self
                .class_thresholds
                .as_deref()
                .map(read_thresholds)
                .transpose()?,
        }))
    }

    /// Reads the names and the picture, so that a bad file is found before the run.
    pub(crate) fn presentation(&self) -> Result<Presentation> {
        let class_names = self.class_names.as_deref().map(read_names).transpose()?;
        let picture = self.picture.as_deref().map(Picture::read).transpose()?;
        Ok(Presentation {
            class_names: class_names.unwrap_or_default(),
            canvas: self.svg.clone().map(|path| Canvas {
                path,
                entry: self.entry,
                picture,
                input_size: self.input_size,
                is_stretched: self.stretched,
            }),
        })
    }

    /// The files that these flags read.
    pub(super) fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.class_thresholds, &self.class_names, &self.picture]
            .into_iter()
            .flatten()
    }

    pub(super) fn svg(&self) -> Option<&Path> {
        self.svg.as_deref()
    }
}

fn read_thresholds(path: &Path) -> Result<Vec<f64>> {
    let array = npy::read(path)?;
    ensure!(
        array.shape().len() == 1,
        "--class-thresholds has shape {:?}, and must be [classes]",
        array.shape()
    );
    Ok((0..array.len())
        .map(|class| number_at(&array, class))
        .collect())
}

/// Line `n` names class `n`, from 0.
fn read_names(path: &Path) -> Result<Vec<String>> {
    let names = text::read(path, MAX_NAMES_BYTES);
    let names = names.with_context(|| format!("cannot read {}", shown(path)))?;
    ensure!(!names.trim().is_empty(), "{} names no class", shown(path));

    let names = names.replace("\r\n", "\n");
    Ok(names
        .split(['\n', '\r'])
        .map(|name| name.trim().into())
        .collect())
}
