//! Non-maximum suppression, and detection from a model's raw output.

use poplar_sim::AnyView;
use popnn::nms::{
    BoxFormat, DetectParams, DetectionArrays, HeadLayout, NmsOps, NmsSettings, Overlap,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::argument::{Argument, for_each_keyword, named};
use crate::arrays::{Borrowed, NumpyArray, to_numpy};
use crate::device::Device;
use crate::errors::Names;

const TORCHVISION_NAMES: Names = &[("the IoU threshold", "iou_threshold")];
const NAMES: Names = &[
    ("the IoU threshold", "iou"),
    ("the score threshold", "score_threshold"),
    ("max detections", "max_detections"),
    ("a linear one takes", "linear_decay takes"),
    ("the head has", "raw has"),
    ("the head is", "raw is"),
];

/// The arrays that NMS takes, borrowed for one call.
struct Candidates<'py> {
    boxes: Borrowed<'py>,
    scores: Borrowed<'py>,
    classes: Option<Borrowed<'py>>,
}

impl<'py> Candidates<'py> {
    fn borrow(
        boxes: &NumpyArray<'py>,
        scores: &NumpyArray<'py>,
        classes: Option<&NumpyArray<'py>>,
    ) -> PyResult<Self> {
        Ok(Self {
            boxes: Borrowed::new("boxes", boxes)?,
            scores: Borrowed::new("scores", scores)?,
            classes: Borrowed::optional("classes", classes)?,
        })
    }

    /// The boxes, the scores and the classes.
    fn views(&self) -> (AnyView<'_>, AnyView<'_>, Option<AnyView<'_>>) {
        let classes = self.classes.as_ref().map(Borrowed::view);
        (self.boxes.view(), self.scores.view(), classes)
    }
}

#[pyfunction]
pub(crate) fn keep<'py>(
    device: &Device,
    boxes: &NumpyArray<'py>,
    scores: &NumpyArray<'py>,
    classes: Option<&NumpyArray<'py>>,
    iou_threshold: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = boxes.py();
    let iou_threshold = named("iou_threshold", iou_threshold).number()?;
    let candidates = Candidates::borrow(boxes, scores, classes)?;

    let (boxes, scores, classes) = candidates.views();
    let kept = device.call(py, TORCHVISION_NAMES, |runner| {
        runner.keep(
            boxes.clone(),
            scores.clone(),
            classes.clone(),
            iou_threshold,
        )
    })?;
    to_numpy(py, device, kept)
}

#[pyfunction]
pub(crate) fn suppress<'py>(
    device: &Device,
    boxes: &NumpyArray<'py>,
    scores: &NumpyArray<'py>,
    classes: Option<&NumpyArray<'py>>,
    options: &Bound<'py, PyDict>,
) -> PyResult<Padded<'py>> {
    let py = boxes.py();
    let mut settings = NmsSettings::default();
    for_each_keyword(options, |option| {
        match option.name {
            "box_format" => settings.params.box_format = box_format(option)?,
            _ => set(&mut settings, option, "suppress")?,
        }
        Ok(())
    })?;
    let candidates = Candidates::borrow(boxes, scores, classes)?;

    let (boxes, scores, classes) = candidates.views();
    let kept = device.call(py, NAMES, |runner| {
        runner.nms(boxes.clone(), scores.clone(), classes.clone(), &settings)
    })?;
    Padded::new(py, device, kept)
}

#[pyfunction]
pub(crate) fn detect<'py>(
    device: &Device,
    raw: &NumpyArray<'py>,
    layout: &Bound<'py, PyAny>,
    options: &Bound<'py, PyDict>,
) -> PyResult<Padded<'py>> {
    let py = raw.py();
    let params = detect_params(named("layout", layout), options)?;
    let raw = Borrowed::new("raw", raw)?;

    let raw = raw.view();
    let found = device.call(py, NAMES, |runner| runner.detect(raw.clone(), &params))?;
    Padded::new(py, device, found)
}

fn detect_params(layout: Argument<'_, '_>, options: &Bound<'_, PyDict>) -> PyResult<DetectParams> {
    let layouts = [
        ("yolov8", HeadLayout::Yolov8),
        ("yolov5", HeadLayout::Yolov5),
    ];
    let mut params = DetectParams::new(layout.choice(&layouts)?);
    let mut settings = NmsSettings::from(params.nms);
    for_each_keyword(options, |option| {
        match option.name {
            "extras" => params.extras = option.integer()?,
            "transposed" => params.transposed = option.flag()?,
            "multi_label" => params.multi_label = option.flag()?,
            _ => set(&mut settings, option, "detect")?,
        }
        Ok(())
    })?;

    if params.multi_label && settings.params.best_class {
        return Err(PyValueError::new_err("multi_label excludes best_class"));
    }
    Ok(DetectParams {
        nms: settings.params,
        filter: settings.filter,
        ..params
    })
}

fn box_format(option: Argument<'_, '_>) -> PyResult<BoxFormat> {
    option.choice(&[
        ("xyxy", BoxFormat::Xyxy),
        ("xywh", BoxFormat::Xywh),
        ("cxcywh", BoxFormat::Cxcywh),
        ("cxcywha", BoxFormat::Cxcywha),
    ])
}

/// Applies one of the options that both functions take.
fn set(settings: &mut NmsSettings, option: Argument<'_, '_>, function: &str) -> PyResult<()> {
    let NmsSettings { params, filter } = settings;
    match option.name {
        "iou" => params.iou_threshold = option.number()?,
        "score_threshold" => params.score_threshold = option.number()?,
        "max_detections" => params.max_detections = option.limit()?,
        "sigma" => params.sigma = option.number()?,
        "linear_decay" => params.linear_decay = option.flag()?,
        "overlap" => {
            params.overlap = option.choice(&[("iou", Overlap::Iou), ("ios", Overlap::Ios)])?;
        }
        "best_class" => params.best_class = option.flag()?,
        "agnostic" => params.agnostic = option.flag()?,
        "pre_top_k" => params.pre_top_k = option.limit()?,
        "max_per_class" => params.max_per_class = option.limit()?,
        "only_classes" => filter.only = option.optional(|all| all.list(|one| one.integer()))?,
        "class_thresholds" => {
            filter.thresholds = option.optional(|all| all.list(|one| one.number()))?;
        }
        "plan" => params.strategy = option.plan()?,
        "gather" => params.gather = option.flag()?,
        _ => return Err(option.unexpected(function)),
    }
    Ok(())
}

/// The arrays of a whole batch, `[batch, slots, ..]`, as a `dict`.
#[derive(IntoPyObject)]
pub(crate) struct Padded<'py> {
    lengths: Vec<i32>,
    indices: Bound<'py, PyAny>,
    boxes: Bound<'py, PyAny>,
    scores: Bound<'py, PyAny>,
    classes: Option<Bound<'py, PyAny>>,
    extras: Option<Bound<'py, PyAny>>,
}

impl<'py> Padded<'py> {
    fn new(py: Python<'py>, device: &Device, kept: DetectionArrays) -> PyResult<Self> {
        let integers = |array: ndarray::Array2<i32>| to_numpy(py, device, array.mapv(i64::from));
        let as_it_is = |array| to_numpy(py, device, array);
        Ok(Self {
            lengths: kept.lengths.to_vec(),
            indices: integers(kept.indices)?,
            boxes: as_it_is(kept.boxes)?,
            scores: as_it_is(kept.scores)?,
            classes: kept.classes.map(integers).transpose()?,
            extras: kept.extras.map(as_it_is).transpose()?,
        })
    }
}
