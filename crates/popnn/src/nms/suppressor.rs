//! NMS for those who have `ndarray` views and want a list of what was kept.

use codelets::nms::BoxFormat;
use ndarray::{ArrayView, ArrayView1, ArrayView2, ArrayView3, Dimension};
use poplar_sim::{AnyView, Bool, Element, Options, Outputs, Result, Runner, Target, f16, require};

use super::calls::Call;
use super::filter::NmsSettings;

/// A box that was kept. `B` is the type of its numbers, and `S` that of its score. It has `N`
/// numbers, which is 5 for a rotated box.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detection<B = f32, S = B, const N: usize = 4> {
    /// Its position among the entry's boxes.
    pub index: usize,
    /// Its class, or 0 if there are none.
    pub class: i32,
    /// Its score, after any decay.
    pub score: S,
    /// Its numbers, as they came.
    pub coordinates: [B; N],
}

/// The type of an input's elements, and the one that a [`Detection`] reports them in. That is the
/// same type, but `f32` for `f16`, so no digit is lost.
pub trait Reportable: Element {
    /// The type in a [`Detection`].
    type Reported: Element + From<Self>;
}

impl Reportable for f16 {
    type Reported = f32;
}

macro_rules! reported_as_they_are {
    ($($rust:ty),*) => {$(
        impl Reportable for $rust {
            type Reported = Self;
        }
    )*};
}

reported_as_they_are!(Bool, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64);

/// An entry's picks, for boxes of `B` and scores of `S`.
type Kept<B, S = B, const N: usize = 4> = Vec<Pick<B, S, N>>;
type Pick<B, S, const N: usize> =
    Detection<<B as Reportable>::Reported, <S as Reportable>::Reported, N>;

/// Filters boxes, and keeps its compiled graphs for the next call.
///
/// ```
/// use ndarray::array;
/// use popnn::nms::{NmsParams, Suppressor};
///
/// let boxes = array![[0., 0., 10., 10.], [1., 0., 11., 10.], [30., 30., 40., 40f32]];
/// let scores = array![0.8, 0.9, 0.7];
///
/// let params = NmsParams { iou_threshold: 0.45, ..NmsParams::default() };
/// let mut suppressor = Suppressor::new(params)?;
/// let kept = suppressor.filter(boxes.view(), scores.view())?;
/// assert_eq!(kept.iter().map(|detection| detection.index).collect::<Vec<_>>(), [1, 2]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// It is a [`Runner`] with one set of parameters. On `host`, a few graphs serve any number of
/// boxes, and row-major arrays are read where they lie.
#[derive(Debug)]
pub struct Suppressor {
    settings: NmsSettings,
    runner: Runner,
}

impl Suppressor {
    /// A suppressor that runs on this computer.
    ///
    /// # Errors
    /// If a parameter is out of range.
    pub fn new(settings: impl Into<NmsSettings>) -> Result<Self> {
        Self::on(Target::host(), Options::default(), settings)
    }

    /// A suppressor for any target, with the engine's options.
    ///
    /// # Errors
    /// If a parameter is out of range.
    pub fn on(target: Target, options: Options, settings: impl Into<NmsSettings>) -> Result<Self> {
        let settings = settings.into();
        settings.check()?;
        Ok(Self {
            settings,
            runner: Runner::on(target, options),
        })
    }

    /// The picks among `[n, 4]` boxes, best first. The scores are `[n]`, or `[n, classes]` for
    /// multi-class NMS.
    ///
    /// # Errors
    /// As [`nms`](super::nms). The suppressor can be used again afterwards.
    pub fn filter<T: Reportable, D: Dimension>(
        &mut self,
        boxes: ArrayView2<'_, T>,
        scores: ArrayView<'_, T, D>,
    ) -> Result<Kept<T>> {
        Ok(self.filter_mixed(boxes, scores, None)?.swap_remove(0))
    }

    /// [`filter`](Self::filter), where each box has a class and suppresses only that class.
    ///
    /// # Errors
    /// As [`filter`](Self::filter).
    pub fn filter_by_class<T: Reportable>(
        &mut self,
        boxes: ArrayView2<'_, T>,
        scores: ArrayView1<'_, T>,
        classes: ArrayView1<'_, i32>,
    ) -> Result<Kept<T>> {
        let mut batch = self.filter_mixed(boxes, scores, Some(classes.into()))?;
        Ok(batch.swap_remove(0))
    }

    /// The picks of each entry of a batch, which threads share. The shapes are those of
    /// [`Inputs`](super::Inputs).
    ///
    /// # Errors
    /// As [`filter`](Self::filter).
    pub fn filter_batch<T: Reportable, D: Dimension>(
        &mut self,
        boxes: ArrayView3<'_, T>,
        scores: ArrayView<'_, T, D>,
        classes: Option<ArrayView2<'_, i32>>,
    ) -> Result<Vec<Kept<T>>> {
        self.filter_mixed(boxes, scores, classes.map(AnyView::from))
    }

    /// [`filter_batch`](Self::filter_batch), where each input has a type of its own. If the boxes
    /// are `[n, 4]`, no input has the batch axis, and the result has one entry.
    ///
    /// ```
    /// use ndarray::array;
    /// use popnn::nms::{NmsParams, Suppressor};
    ///
    /// let pixels = array![[0, 0, 10, 10], [1, 0, 11, 10u16]];
    /// let scores = array![0.8, 0.9f32];
    ///
    /// let mut suppressor = Suppressor::new(NmsParams::default())?;
    /// let batch = suppressor.filter_mixed(pixels.view(), scores.view(), None)?;
    /// assert_eq!(batch[0][0].coordinates, [1, 0, 11, 10]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`filter`](Self::filter).
    pub fn filter_mixed<B: Reportable, S: Reportable, D: Dimension, E: Dimension>(
        &mut self,
        boxes: ArrayView<'_, B, D>,
        scores: ArrayView<'_, S, E>,
        classes: Option<AnyView<'_>>,
    ) -> Result<Vec<Kept<B, S>>> {
        self.lists::<B, S, 4>(boxes.into(), scores.into(), classes)
    }

    /// [`filter_mixed`](Self::filter_mixed), for boxes of [`BoxFormat::Cxcywha`], which have five
    /// numbers.
    ///
    /// ```
    /// use ndarray::array;
    /// use popnn::nms::{BoxFormat, NmsParams, Suppressor};
    ///
    /// // Two bars that cross, and a near copy of the first.
    /// let boxes = array![[0., 0., 9., 1., 0.7], [0., 0., 9., 1., -0.7], [0., 0., 9., 1., 0.71f32]];
    /// let scores = array![0.9, 0.8, 0.7f32];
    ///
    /// let params = NmsParams { box_format: BoxFormat::Cxcywha, ..NmsParams::default() };
    /// let batch = Suppressor::new(params)?.filter_rotated(boxes.view(), scores.view(), None)?;
    /// assert_eq!((batch[0].len(), batch[0][1].coordinates[4]), (2, -0.7));
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`filter`](Self::filter), or if the parameters have another format.
    pub fn filter_rotated<B: Reportable, S: Reportable, D: Dimension, E: Dimension>(
        &mut self,
        boxes: ArrayView<'_, B, D>,
        scores: ArrayView<'_, S, E>,
        classes: Option<AnyView<'_>>,
    ) -> Result<Vec<Kept<B, S, 5>>> {
        self.lists::<B, S, 5>(boxes.into(), scores.into(), classes)
    }

    fn lists<'a, B: Reportable, S: Reportable, const N: usize>(
        &mut self,
        boxes: AnyView<'a>,
        scores: AnyView<'a>,
        classes: Option<AnyView<'a>>,
    ) -> Result<Vec<Kept<B, S, N>>> {
        require!(
            self.settings.params.box_format.numbers() == N,
            "nms",
            "`filter_rotated` is for boxes of the format {:?}, and no other method is",
            BoxFormat::Cxcywha
        );
        let call = Call::nms(boxes, scores, classes, self.settings.clone())?;
        call.run_rounds(&mut self.runner, |outputs, _| {
            lists_of::<B, S, N, _>(outputs, |_, pick| pick)
        })
    }

    /// The graphs that have been compiled so far.
    pub fn compilations(&self) -> usize {
        self.runner.stats().compilations
    }

    /// The most helper threads that one of its graphs has asked for. Small calls ask for none.
    pub fn helper_threads(&self) -> usize {
        self.runner.stats().helper_threads
    }
}

/// For each entry, what `item` makes of each pick and its slot, which counts from the batch's
/// first.
pub(super) fn lists_of<B: Reportable, S: Reportable, const N: usize, T>(
    outputs: &Outputs<'_>,
    item: impl Fn(usize, Pick<B, S, N>) -> T,
) -> Result<Vec<Vec<T>>> {
    let indices = outputs.get("indices")?;
    let slots = indices.shape()[1];
    let indices = indices.as_slice::<i32>()?;
    let scores = outputs.get("scores")?.as_slice::<S>()?;
    let (boxes, _) = outputs.get("boxes")?.as_slice::<B>()?.as_chunks::<N>();
    let lengths = outputs.get("lengths")?.as_slice::<i32>()?;
    let classes = match outputs.get("classes") {
        Ok(classes) => classes.as_slice::<i32>()?,
        Err(_) => &[],
    };

    let detection = |slot: usize| Detection {
        index: indices[slot] as usize,
        class: classes.get(slot).copied().unwrap_or(0),
        score: scores[slot].into(),
        coordinates: boxes[slot].map(Into::into),
    };
    let list = |(entry, &length): (usize, &i32)| {
        let first = entry * slots;
        let slots = first..first + length as usize;
        slots.map(|slot| item(slot, detection(slot))).collect()
    };
    Ok(lengths.iter().enumerate().map(list).collect())
}
