//! Reads the numbers of a frame, whatever their type, and says which of them are valid.
//!
//! Kernels see two types only. `float32` and `float16` are read as `f32`, in vectorised code. Every
//! other type is *wide*: it is read as `f64`, in code that is compiled once.

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::{DType, Element, Scalar, with_dtype};

use crate::ctc::error::DataProblem;
use crate::ctc::format::{BLOCK_LEN, FrameFormat, InputKind};
use crate::ctc::record::Class;
use crate::math::widen;

/// How far rounding in a model may take a probability, its log, or a frame's sum past its bound.
pub(super) const TOLERANCE: f64 = 0.01;

/// What frameworks pad frames with: zeros, or the −100 that Hugging Face's trainer uses.
const PADDING: [f64; 2] = [0.0, -100.0];

/// Consecutive classes of one frame, as they came. It may be the whole frame.
#[derive(Clone, Copy)]
pub(in crate::ctc) struct FrameSlice<'a> {
    pub(in crate::ctc) format: FrameFormat,
    pub(in crate::ctc) bytes: &'a [u8],
    pub(in crate::ctc) first: Class,
}

impl<'a> FrameSlice<'a> {
    #[inline(always)]
    pub(in crate::ctc) fn whole(format: FrameFormat, bytes: &'a [u8]) -> Self {
        Self {
            format,
            bytes,
            first: Class(0),
        }
    }

    /// Its blocks, in order.
    #[inline(always)]
    pub(in crate::ctc) fn blocks(self) -> impl Iterator<Item = Self> {
        let blocks = self.bytes.chunks(BLOCK_LEN * self.format.dtype.size());
        blocks.enumerate().map(move |(index, bytes)| Self {
            bytes,
            first: Class(self.first.0 + (index * BLOCK_LEN) as u32),
            ..self
        })
    }

    /// The numbers of a block that is not wide. `room` is [`FrameFormat::widening_len`] long.
    #[inline(always)]
    pub(super) fn singles(self, room: &'a mut [f64]) -> &'a [f32] {
        if self.format.dtype == DType::F32 {
            return cast_slice(self.bytes);
        }

        let halves = cast_slice(self.bytes);
        let singles = &mut cast_slice_mut(room)[..halves.len()];
        widen(halves, singles);
        singles
    }

    /// The numbers of a wide block. `room` is [`FrameFormat::widening_len`] long.
    pub(super) fn doubles(self, room: &'a mut [f64]) -> &'a [f64] {
        if self.format.dtype == DType::F64 {
            return cast_slice(self.bytes);
        }

        let doubles = &mut room[..self.bytes.len() / self.format.dtype.size()];
        with_dtype!(self.format.dtype, T => {
            for (double, &value) in doubles.iter_mut().zip(cast_slice::<u8, T>(self.bytes)) {
                *double = to_f64(value.into());
            }
        });
        doubles
    }

    /// Where a class is in the slice. It is past the end if the slice lacks the class.
    #[inline(always)]
    pub(super) fn position(self, class: Class) -> usize {
        class.0.wrapping_sub(self.first.0) as usize
    }

    /// The number at a position, if there is one.
    pub(super) fn get(self, position: usize) -> Option<f64> {
        let dtype = self.format.dtype;
        let bytes = self.bytes.chunks_exact(dtype.size()).nth(position)?;
        Some(to_f64(Scalar::from_bytes(dtype, bytes)))
    }

    /// What is wrong with the first invalid number. A fast pass has found that there is one.
    #[cold]
    pub(super) fn first_problem(self) -> DataProblem {
        let (least, greatest) = self.format.valid_range();
        let values = (0..).map_while(|position| self.get(position));
        let (class, value) = (self.first.index()..)
            .zip(values)
            .find(|(_, value)| !(least..=greatest).contains(value))
            .expect("the slice has an invalid number");

        if value.is_nan() || value == f64::INFINITY {
            return DataProblem::NotFinite { class, value };
        }
        let what = match self.format.kind {
            InputKind::Probs => "probability",
            _ => "log-probability",
        };
        DataProblem::OutOfRange { class, value, what }
    }
}

impl FrameFormat {
    /// The `f64`s of room that it takes to widen one block.
    #[inline(always)]
    pub(in crate::ctc) fn widening_len(self) -> usize {
        let block_len = BLOCK_LEN.min(self.classes as usize);
        match self.dtype {
            DType::F32 | DType::F64 => 0,
            _ if self.is_wide() => block_len,
            _ => block_len.div_ceil(2),
        }
    }

    /// The least and the greatest valid number.
    #[inline(always)]
    pub(super) fn valid_range(self) -> (f64, f64) {
        match self.kind {
            InputKind::Unstated | InputKind::Logits => (f64::NEG_INFINITY, f64::MAX),
            InputKind::LogProbs => (f64::NEG_INFINITY, TOLERANCE),
            InputKind::Probs => (0.0, 1.0 + TOLERANCE),
        }
    }
}

/// Whether some classes of a frame all equal its `leading` one, and that is a padding value.
pub(in crate::ctc) fn is_padding(dtype: DType, classes: &[u8], leading: &[u8]) -> bool {
    PADDING.contains(&to_f64(Scalar::from_bytes(dtype, leading)))
        && with_dtype!(dtype, T => all_equal::<T>(cast_slice(classes), cast_slice(leading)[0]))
}

/// Compares values and not bits, because padding by multiplication with a mask leaves −0.
fn all_equal<T: Element>(values: &[T], fill: T) -> bool {
    /// The values between two early exits, which leaves the loop between them free to vectorise.
    const RUN_LEN: usize = 256;

    let is_filled = |run: &[T]| run.iter().fold(true, |all, &value| all & (value == fill));
    values.chunks(RUN_LEN).all(is_filled)
}

#[inline(always)]
fn to_f64(value: Scalar) -> f64 {
    match value {
        Scalar::Bool(value) => f64::from(value),
        Scalar::Integer(value) => value as f64,
        Scalar::Float(value) => value,
    }
}
