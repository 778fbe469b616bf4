//! NMS and detection on host arrays, each in one call on a [`Runner`].

use codelets::nms::computed_in;
use ndarray::Array1;
use poplar_sim::{AnyView, DType, Result, Runner, require};

use super::calls::Call;
use super::filter::ToSettings;
use super::head::DetectParams;
use super::params::NmsParams;
use super::results::DetectionArrays;

/// Non-maximum suppression and detection as calls on a [`Runner`].
pub trait NmsOps {
    /// [`nms`](super::nms) on host arrays, each of any type and strides.
    ///
    /// The shapes are those of [`Inputs`](super::Inputs). If the boxes are `[n, 4]`, no input has
    /// the batch axis, but the outputs still do. Classes may be of any type if they are whole.
    ///
    /// ```
    /// use ndarray::array;
    /// use poplar_sim::Runner;
    /// use popnn::nms::{NmsOps, NmsParams};
    ///
    /// let pixels = array![[0, 0, 10, 10], [1, 0, 11, 10], [1, 1, 11, 11i16]];
    /// let scores = array![0.9, 0.8, 0.7f32];
    /// let classes = array![3, 3, 5i64];
    ///
    /// let mut runner = Runner::new();
    /// let classes = Some(classes.view().into());
    /// let kept = runner.nms(&pixels, &scores, classes, &NmsParams::default())?;
    /// assert_eq!(kept.indices, array![[0, 2]]);
    /// assert_eq!(kept.boxes.as_slice::<i16>()?, [0, 0, 10, 10, 1, 1, 11, 11]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`nms`](super::nms), or if the graph does not fit the target. The runner can be used
    /// again afterwards.
    fn nms<'a>(
        &mut self,
        boxes: impl Into<AnyView<'a>>,
        scores: impl Into<AnyView<'a>>,
        classes: Option<AnyView<'a>>,
        settings: &impl ToSettings,
    ) -> Result<DetectionArrays>;

    /// The numbers of the boxes that hard NMS keeps of `[n, 4]`, best first: torchvision's `nms`,
    /// or with classes its `batched_nms`.
    ///
    /// Those hold a `float32` IoU against the threshold unrounded, and so does this.
    ///
    /// ```
    /// use ndarray::array;
    /// use poplar_sim::Runner;
    /// use popnn::nms::NmsOps;
    ///
    /// let boxes = array![[0., 0., 10., 10.], [1., 0., 11., 10.], [30., 30., 40., 40f32]];
    /// let kept = Runner::new().keep(&boxes, &array![0.8, 0.9, 0.7f32], None, 0.5)?;
    /// assert_eq!(kept, array![1, 2]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`nms`](Self::nms), or if the scores are not `[n]`.
    fn keep<'a>(
        &mut self,
        boxes: impl Into<AnyView<'a>>,
        scores: impl Into<AnyView<'a>>,
        classes: Option<AnyView<'a>>,
        iou_threshold: f64,
    ) -> Result<Array1<i64>>;

    /// [`detect`](super::detect) on a host array of any float type and strides. If it has no batch
    /// axis, the outputs still do.
    ///
    /// ```
    /// use ndarray::array;
    /// use poplar_sim::Runner;
    /// use popnn::nms::{DetectParams, HeadLayout, NmsOps};
    ///
    /// // Each box has cx, cy, w, h, objectness and two classes.
    /// let head = array![[5., 5., 10., 10., 0.5, 0.2, 0.9], [6., 5., 10., 10., 0.4, 0.1, 0.9f32]];
    /// let found = Runner::new().detect(&head, &DetectParams::new(HeadLayout::Yolov5))?;
    /// assert_eq!(found.classes, Some(array![[1]]));
    /// assert_eq!(found.scores.as_slice::<f32>()?, [0.45]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`detect`](super::detect), or if the graph does not fit the target.
    fn detect<'a>(
        &mut self,
        head: impl Into<AnyView<'a>>,
        params: &DetectParams,
    ) -> Result<DetectionArrays>;
}

impl NmsOps for Runner {
    fn nms<'a>(
        &mut self,
        boxes: impl Into<AnyView<'a>>,
        scores: impl Into<AnyView<'a>>,
        classes: Option<AnyView<'a>>,
        settings: &impl ToSettings,
    ) -> Result<DetectionArrays> {
        Call::nms(boxes.into(), scores.into(), classes, settings.to_settings())?.into_arrays(self)
    }

    fn keep<'a>(
        &mut self,
        boxes: impl Into<AnyView<'a>>,
        scores: impl Into<AnyView<'a>>,
        classes: Option<AnyView<'a>>,
        iou_threshold: f64,
    ) -> Result<Array1<i64>> {
        keep(self, boxes.into(), scores.into(), classes, iou_threshold)
    }

    fn detect<'a>(
        &mut self,
        head: impl Into<AnyView<'a>>,
        params: &DetectParams,
    ) -> Result<DetectionArrays> {
        Call::detect(head.into(), params)?.into_arrays(self)
    }
}

fn keep<'a>(
    runner: &mut Runner,
    boxes: AnyView<'a>,
    scores: AnyView<'a>,
    classes: Option<AnyView<'a>>,
    iou_threshold: f64,
) -> Result<Array1<i64>> {
    require!(
        boxes.shape().len() == 2 && scores.shape().len() == 1,
        "nms",
        "the boxes have shape {:?} and the scores {:?}, and must be [n, 4] and [n]",
        boxes.shape(),
        scores.shape()
    );
    let mut params = NmsParams {
        iou_threshold,
        ..NmsParams::default()
    };
    params.check()?;

    // A `float32` is above a number just when it is above that number rounded down.
    let nearest = iou_threshold as f32;
    if computed_in(boxes.dtype()) == DType::F32 && f64::from(nearest) > iou_threshold {
        params.iou_threshold = nearest.next_down().into();
    }
    Call::nms(boxes, scores, classes, params.into())?.run_rounds(runner, |outputs, length| {
        let indices = &outputs.get("indices")?.as_slice::<i32>()?[..length];
        Ok(indices.iter().map(|&index| i64::from(index)).collect())
    })
}
