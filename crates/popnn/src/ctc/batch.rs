//! A model's output as users hand it over: an array of two or three axes, in either layout, and
//! perhaps lengths of any type. Every front end settles those questions here, in the same way.

use codelets::ctc::DataError;
use poplar_sim::{AnyView, DType, Error, Scalar};

use super::params::{Layout, OPERATION, Shape};

/// The frames of a batch in host memory, with their layout and lengths settled.
///
/// ```
/// use ndarray::{Array3, array};
/// use popnn::ctc::{Batch, Layout};
///
/// let logits = Array3::<f32>::zeros([2, 50, 29]);
/// let lengths = array![50i64, 31];
/// let batch = Batch::new(&logits, None, Some(lengths.view().into()))?;
/// assert_eq!(batch.layout(), Layout::BatchMajor);
/// assert_eq!(batch.shape().frames, 50);
/// # Ok::<(), popnn::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Batch<'a> {
    pub(super) data: AnyView<'a>,
    pub(super) lengths: Option<Vec<u32>>,
    layout: Layout,
    shape: Shape,
}

/// Why some arrays are not a [`Batch`].
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum BatchError {
    /// The data has neither two axes nor three.
    #[error(
        "the data has shape {shape:?}, and must be [time, classes], [time, batch, classes] \
         or [batch, time, classes]"
    )]
    Axes { shape: Vec<usize> },
    /// No layout was given, and [`Layout::infer`] finds none.
    #[error("data of shape {shape:?} may be [time, batch, classes] or [batch, time, classes]")]
    UnknownLayout { shape: Vec<usize> },
    /// There is not one length for each entry.
    #[error("the data has {entries} entries, but the lengths have shape {shape:?}")]
    LengthsShape { entries: usize, shape: Vec<usize> },
    /// The lengths are floats from 0 to 1, as SpeechBrain's are.
    #[error(
        "the lengths are floats from 0 to 1, so they look like fractions of the longest entry; \
         multiply them by its {frames} frames, and round them to integers"
    )]
    Fractions { frames: usize },
    /// A length is negative, has a fraction, or is not finite.
    #[error("entry {entry} has length {length}, which is not a whole number of frames")]
    NotALength { entry: usize, length: f64 },
    /// A length is past the frames.
    #[error(transparent)]
    TooLong(DataError),
}

impl From<BatchError> for Error {
    fn from(error: BatchError) -> Self {
        Self::argument(OPERATION, error.to_string())
    }
}

impl<'a> Batch<'a> {
    /// Borrows `data`, which is `[time, classes]` for one entry or has three axes in some `layout`.
    /// If no layout is given, it is [inferred](Layout::infer).
    ///
    /// `lengths` has the valid frames of each entry, as whole numbers of any type. Without it, an
    /// entry's trailing frames that are all 0 or all −100 are padding.
    ///
    /// # Errors
    /// If the layout cannot be settled, or the lengths do not suit the data.
    pub fn new(
        data: impl Into<AnyView<'a>>,
        layout: Option<Layout>,
        lengths: Option<AnyView<'_>>,
    ) -> Result<Self, BatchError> {
        let data = data.into();
        let layout = match *data.shape() {
            [_, _] => Layout::TimeMajor,
            [first, second, _] => {
                let count = lengths.as_ref().map(|view| view.shape().iter().product());
                let inferred = layout.or_else(|| Layout::infer([first, second], count));
                inferred.ok_or_else(|| BatchError::UnknownLayout {
                    shape: data.shape().into(),
                })?
            }
            _ => {
                let shape = data.shape().into();
                return Err(BatchError::Axes { shape });
            }
        };

        let shape = shape_of(data.dtype(), data.shape(), layout);
        let lengths = lengths.map(|lengths| read_lengths(&lengths, shape));
        Ok(Self {
            data,
            lengths: lengths.transpose()?,
            layout,
            shape,
        })
    }

    /// The order of the data's axes. One entry of two axes counts as time-major.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The valid frames of each entry, if they were given.
    pub fn lengths(&self) -> Option<&[u32]> {
        self.lengths.as_deref()
    }

    /// The data's type and sizes.
    pub fn shape(&self) -> Shape {
        self.shape
    }
}

/// The meaning of the two or three axes of a batch's data.
pub(super) fn shape_of(dtype: DType, axes: &[usize], layout: Layout) -> Shape {
    let [frames, batch] = match *axes {
        [first, second, _] => layout.arrange([first, second]),
        _ => [axes[0], 1],
    };
    Shape {
        dtype,
        frames,
        batch,
        classes: axes[axes.len() - 1],
    }
}

fn read_lengths(lengths: &AnyView<'_>, shape: Shape) -> Result<Vec<u32>, BatchError> {
    let long_axes = lengths.shape().iter().filter(|&&size| size != 1).count();
    if long_axes > 1 || lengths.shape().iter().product::<usize>() != shape.batch {
        return Err(BatchError::LengthsShape {
            entries: shape.batch,
            shape: lengths.shape().into(),
        });
    }

    let frames = shape.frames;
    let values = lengths.scalars().map(|value| match value {
        Scalar::Bool(value) => f64::from(value),
        Scalar::Integer(value) => value as f64,
        Scalar::Float(value) => value,
    });
    let values: Vec<f64> = values.collect();
    let are_fractions = values.iter().all(|value| (0.0..=1.0).contains(value));
    if are_fractions && lengths.dtype().is_float() && shape.batch > 0 {
        return Err(BatchError::Fractions { frames });
    }

    let check = |(entry, length): (usize, f64)| {
        if length < 0.0 || length.fract() != 0.0 {
            return Err(BatchError::NotALength { entry, length });
        }
        if length > frames as f64 {
            return Err(BatchError::TooLong(DataError::Length {
                entry,
                length: length as usize,
                frames,
            }));
        }
        Ok(length as u32)
    };
    values.into_iter().enumerate().map(check).collect()
}
