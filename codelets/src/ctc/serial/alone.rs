//! A frame of a search that keeps one beam, with no scorer and no times.
//!
//! One beam has no parent and needs no pile, and its total is always zero. That leaves a choice
//! among its copy and its extensions by the two classes of the shortlist.

use std::f32::consts::LN_2;

use bytemuck::cast;

use super::Frame;
use super::memory::Search;
use crate::ctc::cost::SerialWork;
use crate::ctc::frame::Shortlisted;
use crate::ctc::history::Descent;
use crate::ctc::record::IMPOSSIBLE;
use crate::math::log_add;

/// More than a log-add can add to the larger of its operands.
const MOST_ADDED: f32 = LN_2 + 0.01;

impl Search<'_> {
    #[inline(always)]
    pub(super) fn is_alone(&self) -> bool {
        self.width() == 1 && self.judge.is_none() && !self.format.has_times
    }

    #[inline(always)]
    pub(super) fn take_frame_alone(
        &mut self,
        frame: &Frame<'_>,
        history: &mut [u32],
    ) -> SerialWork {
        let work = SerialWork {
            beams: 1,
            rows: frame.shortlist.len(),
            ranked: 1,
        };
        let beams = &mut self.now;
        let last = beams.lasts[0];

        let mut extension = Shortlisted::FILLER;
        for &Shortlisted { class, log_prob } in frame.shortlist {
            let start = if class == last {
                beams.blanks()[0]
            } else {
                0.0
            };
            let log_prob = start + log_prob;
            if log_prob > extension.log_prob {
                extension = Shortlisted { class, log_prob };
            }
        }

        let [last_log_prob] = frame.log_probs(&[last]);
        let blank = 0.0 + frame.head.blank;
        let non_blank = beams.non_blanks[0] + last_log_prob;
        // Each log-add waits for the last, so one that cannot matter is left out.
        let copy = match extension.log_prob > blank.max(non_blank) + MOST_ADDED {
            true => IMPOSSIBLE,
            false => quick_log_add(blank, non_blank),
        };

        let format = self.format.history();
        let descent = if self.head.live == 0 || copy.max(extension.log_prob) == IMPOSSIBLE {
            self.head.live = 0;
            Descent::NONE
        } else if extension.log_prob > copy {
            beams.lasts[0] = extension.class;
            beams.set_paths(0, 0.0, IMPOSSIBLE, 0.0);
            self.head.base += f64::from(extension.log_prob);
            format.descent(0, Some(extension.class))
        } else {
            beams.set_paths(0, 0.0, blank - copy, non_blank - copy);
            self.head.base += f64::from(copy);
            format.descent(0, None)
        };
        history[0] = cast(descent);
        work
    }
}

/// [`log_add`], which is skipped if the smaller operand is too small to change the larger.
#[inline(always)]
fn quick_log_add(a: f32, b: f32) -> f32 {
    /// What is under this part of a number's power of two cannot change its last bit.
    const NEGLIGIBLE_BITS: i32 = f32::MANTISSA_DIGITS as i32 + 2;
    const EXPONENT_BIAS: i32 = f32::MAX_EXP - 1;

    let larger = a.max(b);
    let exponent = (larger.abs().to_bits() >> (f32::MANTISSA_DIGITS - 1)) as i32 - EXPONENT_BIAS;
    match a.min(b) - larger < (exponent - NEGLIGIBLE_BITS) as f32 * LN_2 {
        true => larger,
        false => log_add(a, b),
    }
}
