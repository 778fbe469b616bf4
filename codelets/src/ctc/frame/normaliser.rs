//! Turns the numbers of a frame into log-probabilities, only for the classes that are asked for.

use bytemuck::{Pod, Zeroable, cast_slice};
use half::f16;
use poplar_sim::DType;

use super::measure::Measure;
use super::slice::FrameSlice;
use crate::ctc::error::DataProblem;
use crate::ctc::format::{FrameFormat, InputKind};
use crate::ctc::lanes;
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
        // Adding zero turns −0 into +0, since which of the two is the larger depends on the order.
        let max = measure.max + 0.0;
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
    pub(super) fn singles<const N: usize>(self, kind: InputKind, mut values: [f32; N]) -> [f32; N] {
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

    /// The log-probability of each of a few classes, or −∞ if the slice lacks it.
    #[inline(always)]
    pub(in crate::ctc) fn log_probs<const N: usize>(
        self,
        slice: FrameSlice<'_>,
        classes: &[Class; N],
    ) -> [f32; N] {
        let FrameFormat { kind, dtype, .. } = slice.format;
        let absent = match kind {
            InputKind::Probs => 0.0,
            _ => IMPOSSIBLE,
        };

        let mut values = [absent; N];
        let places = values.iter_mut().zip(classes);
        match dtype {
            DType::F32 => {
                let singles: &[f32] = cast_slice(slice.bytes);
                for (value, &class) in places {
                    *value = *singles.get(slice.position(class)).unwrap_or(&absent);
                }
            }
            DType::F16 => {
                let halves: &[u16] = cast_slice(slice.bytes);
                let absent = f16::from_f32_const(absent).to_bits();
                let mut found = [0; N];
                for (half, &class) in found.iter_mut().zip(classes) {
                    *half = (*halves.get(slice.position(class)).unwrap_or(&absent)).into();
                }
                for (value, half) in values.iter_mut().zip(found) {
                    *value = lanes::widen(half);
                }
            }
            _ => {
                for (value, &class) in places {
                    let wide = slice.get(slice.position(class));
                    *value = wide.map_or(IMPOSSIBLE, |wide| self.double(kind, wide));
                }
                return values;
            }
        }
        self.singles(kind, values)
    }

    /// Whether no logit of the frame beats that of a class.
    ///
    /// It does not read the sum, so a branch on it need not wait for the exponentials.
    #[inline(always)]
    pub(in crate::ctc) fn is_best(self, slice: FrameSlice<'_>, class: Class) -> bool {
        let shift_alone = Self {
            log_sum: 0.0,
            ..self
        };
        shift_alone.log_probs(slice, &[class]) == [0.0]
    }

    /// [`log_probs`](Self::log_probs), for the class of each of any number of items.
    #[inline(always)]
    pub(in crate::ctc) fn look_up<T>(
        self,
        slice: FrameSlice<'_>,
        items: &[T],
        class_of: impl Fn(&T) -> Class,
        log_probs: &mut [f32],
    ) {
        for (items, log_probs) in items.chunks(LANES).zip(log_probs.chunks_mut(LANES)) {
            let mut classes = [Class::NONE; LANES];
            for (class, item) in classes.iter_mut().zip(items) {
                *class = class_of(item);
            }
            for (log_prob, found) in log_probs.iter_mut().zip(self.log_probs(slice, &classes)) {
                *log_prob = found;
            }
        }
    }
}
