//! Detection for those who have a model's output as an `ndarray` view, and want a list of objects.

use ndarray::{ArrayView2, ArrayView3};
use poplar_sim::{AnyView, Options, Outputs, Result, Runner, Target};

use super::calls::Call;
use super::head::DetectParams;
use super::suppressor::{Reportable, lists_of};

/// What a [`Detector`] found. `T` is the head's type, or `f32` for `f16`.
#[derive(Clone, Debug, PartialEq)]
pub struct DetectedObject<T = f32> {
    /// Its position among the head's boxes.
    pub index: usize,
    /// Its class.
    pub class: i32,
    /// Its score, after any decay.
    pub score: T,
    /// `cx − w/2, cy − h/2, cx + w/2, cy + h/2`.
    pub corners: [T; 4],
    /// Its box's trailing channels.
    pub extras: Vec<T>,
}

type Objects<T> = Vec<DetectedObject<<T as Reportable>::Reported>>;

/// Turns a model's heads into objects, and keeps its compiled graphs for the next call.
///
/// ```
/// use ndarray::array;
/// use popnn::nms::{DetectParams, Detector, HeadLayout};
///
/// // Three boxes, of which each has cx, cy, w, h and two classes.
/// let head = array![
///     [5.0, 6.0, 35.0f32],
///     [5.0, 5.0, 35.0],
///     [10.0, 10.0, 10.0],
///     [10.0, 10.0, 10.0],
///     [0.9, 0.8, 0.1],
///     [0.3, 0.1, 0.7],
/// ];
///
/// let mut detector = Detector::new(DetectParams::new(HeadLayout::Yolov8))?;
/// let objects = detector.detect(head.view())?;
/// assert_eq!(objects.len(), 2);
/// assert_eq!((objects[1].class, objects[1].corners), (1, [30.0, 30.0, 40.0, 40.0]));
/// # Ok::<(), poplar_sim::Error>(())
/// ```
#[derive(Debug)]
pub struct Detector {
    params: DetectParams,
    runner: Runner,
}

impl Detector {
    /// A detector that runs on this computer.
    ///
    /// # Errors
    /// If a parameter is out of range.
    pub fn new(params: DetectParams) -> Result<Self> {
        Self::on(Target::host(), Options::default(), params)
    }

    /// A detector for any target, with the engine's options.
    ///
    /// # Errors
    /// If a parameter is out of range.
    pub fn on(target: Target, options: Options, params: DetectParams) -> Result<Self> {
        params.settings().check()?;
        Ok(Self {
            params,
            runner: Runner::on(target, options),
        })
    }

    /// The objects in one image's head, best first.
    ///
    /// # Errors
    /// As [`detect`](super::detect). The detector can be used again afterwards.
    pub fn detect<T: Reportable>(&mut self, head: ArrayView2<'_, T>) -> Result<Objects<T>> {
        Ok(self.objects::<T>(head.into())?.swap_remove(0))
    }

    /// The objects in each image of a batch.
    ///
    /// # Errors
    /// As [`detect`](Self::detect).
    pub fn detect_batch<T: Reportable>(
        &mut self,
        head: ArrayView3<'_, T>,
    ) -> Result<Vec<Objects<T>>> {
        self.objects::<T>(head.into())
    }

    fn objects<T: Reportable>(&mut self, head: AnyView<'_>) -> Result<Vec<Objects<T>>> {
        let call = Call::detect(head, &self.params)?;
        call.run_rounds(&mut self.runner, |outputs, _| {
            objects_of::<T>(outputs, self.params.extras)
        })
    }
}

fn objects_of<T: Reportable>(outputs: &Outputs<'_>, extras: usize) -> Result<Vec<Objects<T>>> {
    let all_extras: &[T] = match extras {
        0 => &[],
        _ => outputs.get("extras")?.as_slice()?,
    };
    lists_of::<T, T, 4, _>(outputs, |slot, pick| DetectedObject {
        index: pick.index,
        class: pick.class,
        score: pick.score,
        corners: pick.coordinates,
        extras: all_extras[slot * extras..][..extras]
            .iter()
            .map(|&extra| extra.into())
            .collect(),
    })
}
