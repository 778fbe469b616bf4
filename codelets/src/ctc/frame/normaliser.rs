//! Turns the numbers of a frame into log-probabilities, only for the classes that are asked for.

use bytemuck::{Pod, Zeroable, cast_slice};
use half::f16;
use poplar_sim::DType;

use super::measure::Measure;
use super::slice::FrameSlice;
use crate::ctc::error::DataProblem;
use crate::ctc::format::{FrameFormat, InputKind};
use crate::ctc::record::{Class, IMPOSSIBLE, LANES};
use crate::math::ln;

/// Up to here, `f64` holds every integer that is near enough to the largest logit to matter.
const LARGEST_INTEGER_LOGIT: f64 = (1u64 << 52) as f64;

/// What log-softmax subtracts from each logit of a frame. For other kinds of input it is zeros.
///
/// The two terms are subtracted in turn, because their sum would round away the smaller.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, packed(4))]
pub struct Normaliser {
    /// The largest logit.
    pub max: f64,
    /// The log of the sum of `exp(logit - max)`.
    pub log_sum: f64,
}

impl Normaliser {
    /// The normaliser of a whole frame with this measure.
    #[inline(always)]
    pub(in crate::ctc) fn new(format: FrameFormat, measure: Measure) -> Result<Self, DataProblem> {
        if !format.kind.is_logits() {
            return Ok(Self::zeroed());
        }
        let max = measure.max;
        if max == f64::NEG_INFINITY {
            return Err(DataProblem::AllImpossible);
        }
        if max.abs() > LARGEST_INTEGER_LOGIT && format.dtype.is_integer() {
            return Err(DataProblem::TooLarge);
        }

        let log_sum = if format.is_wide() {
            libm::log(measure.sum_of_exp)
        } else {
            ln(measure.sum_of_exp as f32).into()
        };
        Ok(Self { max, log_sum })
    }

    /// The log-probabilities of some numbers that are not wide.
    #[inline(always)]
    pub(super) fn singles(self, kind: InputKind, mut values: [f32; LANES]) -> [f32; LANES] {
        match kind {
            InputKind::Unstated | InputKind::Logits => {
                for value in &mut values {
                    *value = (*value - self.max as f32) - self.log_sum as f32;
                }
            }
            InputKind::LogProbs => {}
            InputKind::Probs => {
                for value in &mut values {
                    *value = ln(*value);
                }
            }
        }
        values
    }

    /// The log-probability of a wide number, which is rounded only at the end.
    pub(super) fn double(self, kind: InputKind, value: f64) -> f32 {
        let log_prob = match kind {
            InputKind::Unstated | InputKind::Logits => (value - self.max) - self.log_sum,
            InputKind::LogProbs => value,
            InputKind::Probs => libm::log(value),
        };
        log_prob as f32
    }

    /// Writes the log-probability of the class of each item, or −∞ if the slice lacks that class.
    #[inline(always)]
    pub(in crate::ctc) fn look_up<T>(
        self,
        slice: FrameSlice<'_>,
        items: &[T],
        class_of: impl Fn(&T) -> Class,
        log_probs: &mut [f32],
    ) {
        let FrameFormat { kind, dtype, .. } = slice.format;
        let position_of = |item: &T| slice.position(class_of(item));
        if slice.format.is_wide() {
            for (log_prob, item) in log_probs.iter_mut().zip(items) {
                let value = slice.get(position_of(item));
                *log_prob = value.map_or(IMPOSSIBLE, |value| self.double(kind, value));
            }
            return;
        }

        let absent = match kind {
            InputKind::Probs => 0.0,
            _ => IMPOSSIBLE,
        };
        for (items, log_probs) in items.chunks(LANES).zip(log_probs.chunks_mut(LANES)) {
            let mut values = [absent; LANES];
            if dtype == DType::F32 {
                let singles: &[f32] = cast_slice(slice.bytes);
                for (value, item) in values.iter_mut().zip(items) {
                    *value = singles.get(position_of(item)).copied().unwrap_or(absent);
                }
            } else {
                let halves: &[f16] = cast_slice(slice.bytes);
                for (value, item) in values.iter_mut().zip(items) {
                    let half = halves.get(position_of(item));
                    *value = half.map_or(absent, |half| half.to_f32_const());
                }
            }

            for (log_prob, found) in log_probs.iter_mut().zip(self.singles(kind, values)) {
                *log_prob = found;
            }
        }
    }
}
