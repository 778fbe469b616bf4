//! The result of a call on arrays.

use ndarray::{Array1, Array2};
use poplar_sim::{AnyArray, AnyView, DType, Outputs, Result, require};

/// The picks of each entry, best first, in `K` slots.
///
/// `K` is [`max_detections`](super::NmsParams::max_detections), or without a limit the longest
/// length.
#[derive(Debug)]
pub struct DetectionArrays {
    /// `[batch, K]`: the box of each pick, and [`NO_INDEX`](super::NO_INDEX) past the length.
    pub indices: Array2<i32>,
    /// `[batch, K]`, of the scores' type: after any decay, and 0 past the length.
    pub scores: AnyArray,
    /// `[batch, K, 4]`, of the boxes' type: as they came, and 0 past the length. A rotated box has
    /// five numbers, and one from a head is two corners.
    pub boxes: AnyArray,
    /// `[batch, K, extras]`, if a head has any: as they came, and 0 past the length.
    pub extras: Option<AnyArray>,
    /// `[batch, K]`, unless there are no classes: [`NO_CLASS`](super::NO_CLASS) past the length.
    pub classes: Option<Array2<i32>>,
    /// `[batch]`: the number of picks.
    pub lengths: Array1<i32>,
}

/// One entry of [`DetectionArrays`], without the batch axis or any padding.
#[derive(Clone, Debug)]
pub struct EntryDetections<'a> {
    /// `[length]`, of `int32`.
    pub indices: AnyView<'a>,
    /// `[length]`.
    pub scores: AnyView<'a>,
    /// `[length, 4]`, or `[length, 5]` for rotated boxes.
    pub boxes: AnyView<'a>,
    /// `[length, extras]`.
    pub extras: Option<AnyView<'a>>,
    /// `[length]`, of `int32`.
    pub classes: Option<AnyView<'a>>,
}

impl DetectionArrays {
    /// The picks of one entry, which are borrowed and not copied.
    ///
    /// ```
    /// use ndarray::array;
    /// use poplar_sim::Runner;
    /// use popnn::nms::{NmsOps, NmsParams};
    ///
    /// let boxes = array![[0., 0., 10., 10.], [1., 0., 11., 10f32]];
    /// let params = NmsParams { max_detections: 100, ..NmsParams::default() };
    /// let kept = Runner::new().nms(&boxes, &array![0.8, 0.9f32], None, &params)?;
    /// assert_eq!(kept.entry(0)?.boxes.shape(), [1, 4]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such entry.
    pub fn entry(&self, entry: usize) -> Result<EntryDetections<'_>> {
        let batch = self.lengths.len();
        require!(
            entry < batch,
            "nms",
            "there is no entry {entry} in a batch of {batch}"
        );
        let length = self.lengths[entry] as usize;

        let of_integers = |array| used_part(entry, length, integers(array));
        let of_any = |array| used_part(entry, length, any(array));
        Ok(EntryDetections {
            indices: of_integers(&self.indices)?,
            scores: of_any(&self.scores)?,
            boxes: of_any(&self.boxes)?,
            extras: self.extras.as_ref().map(of_any).transpose()?,
            classes: self.classes.as_ref().map(of_integers).transpose()?,
        })
    }

    /// A run's outputs, cut to so many slots.
    pub(super) fn of(outputs: &mut Outputs<'_>, slots: usize) -> Result<Self> {
        let lengths = outputs.take("lengths")?.into_ndarray()?;
        let has_classes = outputs.get("classes").is_ok();
        let has_extras = outputs.get("extras").is_ok();
        let mut cut = |name| {
            let whole = outputs.get(name)?;
            if whole.shape()[1] == slots {
                outputs.take(name)
            } else {
                first_slots(whole, slots)
            }
        };

        let classes = has_classes.then(|| cut("classes")?.into_ndarray());
        Ok(Self {
            indices: cut("indices")?.into_ndarray()?,
            scores: cut("scores")?,
            boxes: cut("boxes")?,
            extras: has_extras.then(|| cut("extras")).transpose()?,
            classes: classes.transpose()?,
            lengths,
        })
    }
}

/// A copy of `[batch, K, ..]` that has fewer slots. Each entry's are one run of bytes.
fn first_slots(whole: &AnyArray, slots: usize) -> Result<AnyArray> {
    let mut shape = whole.shape().to_vec();
    shape[1] = slots;
    let mut part = AnyArray::zeros(whole.dtype(), &shape)?;
    if !part.bytes().is_empty() {
        let kept_bytes = part.bytes().len() / shape[0];
        let entries = whole.bytes().chunks(whole.bytes().len() / shape[0]);
        for (to, from) in part.bytes_mut().chunks_mut(kept_bytes).zip(entries) {
            to.copy_from_slice(&from[..kept_bytes]);
        }
    }
    Ok(part)
}

/// A row-major array of shape `[batch, K, ..]`: its type, its shape and its bytes.
type Padded<'a> = (DType, &'a [usize], &'a [u8]);

fn any(array: &AnyArray) -> Padded<'_> {
    (array.dtype(), array.shape(), array.bytes())
}

fn integers(array: &Array2<i32>) -> Padded<'_> {
    let elements = array.as_slice().unwrap_or_default();
    (DType::I32, array.shape(), bytemuck::cast_slice(elements))
}

/// An entry's first slots.
fn used_part(
    entry: usize,
    length: usize,
    (dtype, shape, bytes): Padded<'_>,
) -> Result<AnyView<'_>> {
    let slot_bytes = shape[2..].iter().product::<usize>() * dtype.size();
    let start = entry * shape[1] * slot_bytes;
    let used = bytes
        .get(start..start + length * slot_bytes)
        .unwrap_or_default();
    AnyView::from_bytes(dtype, &[&[length], &shape[2..]].concat(), used)
}
