//! A search that keeps one beam, with no scorer and no times.
//!
//! One beam has no parent and needs no pile, and its total is always zero. That leaves a choice
//! among its copy and its extensions by the two classes of the shortlist. The beam stays in the
//! processor's registers for a whole window, and what remains is a chain of log-adds, each of which
//! waits for the last.

use std::f32::consts::LN_2;
use std::hint::select_unpredictable;

use bytemuck::cast;
use fearless_simd::{f32x4, prelude::*};
use poplar_sim::prelude::*;

use super::memory::Search;
use super::{Frame, Window};
use crate::ctc::cost::{self, SerialWork};
use crate::ctc::frame::Shortlisted;
use crate::ctc::history::Descent;
use crate::ctc::lanes::log_add;
use crate::ctc::record::{Class, IMPOSSIBLE};
use crate::stream::prefetch_at;

/// More than a log-add can add to the larger of its operands.
const MOST_ADDED: f32 = LN_2 + 0.01;

/// Frames that span more than this are likely to have left the caches since they were prepared.
const CACHED_SPAN_BYTES: usize = 4 << 20;
/// The search takes about as long over this many frames as main memory does over a line.
const FRAMES_AHEAD: usize = 8;

/// The one beam. Its two log-probabilities add up to zero.
struct LoneBeam {
    last: Class,
    blank: f32,
    non_blank: f32,
}

/// The candidate that won a frame.
struct Winner {
    /// The label that it gained, if any.
    label: Option<Class>,
    /// Relative to the beam that it came from.
    log_prob: f32,
}

impl Search<'_> {
    #[inline(always)]
    pub(super) fn is_alone(&self) -> bool {
        self.width() == 1 && self.judge.is_none() && !self.format.has_times
    }

    /// [`take_frames`](Self::take_frames), for a search that [is alone](Self::is_alone).
    #[inline(always)]
    pub(super) fn take_frames_alone<S: Simd>(
        &mut self,
        simd: S,
        cx: &Context,
        window: Window<'_>,
    ) -> Result<(), Fault> {
        let format = self.format;
        let mut beam = LoneBeam {
            last: self.now.lasts[0],
            blank: self.now.blanks()[0],
            non_blank: self.now.non_blanks[0],
        };
        let mut base = self.head.base;
        let mut is_live = self.head.live > 0;

        let is_scattered = window.span_bytes() > CACHED_SPAN_BYTES;
        let mut likely_last = beam.last;

        let indices = window.left_after(self.head.time);
        for index in indices.clone() {
            cx.check_cancelled()?;
            if is_scattered && index + FRAMES_AHEAD < indices.end {
                let later = window.frame(format.frames, index + FRAMES_AHEAD);
                likely_last = later.prefetch_for(likely_last);
            }

            let winner = match is_live {
                true => beam.take(simd, &window.frame(format.frames, index)),
                false => None,
            };

            is_live = winner.is_some();
            window.history[index] = cast(winner.map_or(Descent::NONE, |winner| {
                base += f64::from(winner.log_prob);
                format.history().descent(0, winner.label)
            }));
        }

        self.now.lasts[0] = beam.last;
        self.now.set_paths(0, 0.0, beam.blank, beam.non_blank);
        self.head.base = base;
        self.head.live = is_live.into();
        self.head.time += indices.len() as u32;

        let work = SerialWork {
            beams: 1,
            rows: format.frames.shortlist_len(),
            ranked: 1,
        };
        self.cycles += indices.len() as u64 * cost::serial_frame(format, work);
        Ok(())
    }
}

impl Window<'_> {
    /// How far its last frame lies from its first. In a time-major batch, that is nearly all of it.
    fn span_bytes(&self) -> usize {
        let address = |index| self.frames.row(index).as_ptr().addr();
        let last = self.count.checked_sub(1);
        last.map_or(0, |last| address(last).abs_diff(address(0)))
    }
}

impl Frame<'_> {
    /// Asks for the number that a beam which ends in `last` reads from the frame itself, and
    /// guesses which class the beam will end in afterwards.
    #[inline(always)]
    fn prefetch_for(&self, last: Class) -> Class {
        let size = self.numbers.format.dtype.size();
        prefetch_at(self.numbers.bytes, last.index() * size);

        let best = self.shortlist.first().unwrap_or(&Shortlisted::FILLER);
        select_unpredictable(best.log_prob > self.head.blank, best.class, last)
    }
}

impl LoneBeam {
    /// Becomes the best candidate of a frame, unless all are impossible.
    #[inline(always)]
    fn take<S: Simd>(&mut self, simd: S, frame: &Frame<'_>) -> Option<Winner> {
        let mut extension = Shortlisted::FILLER;
        for &Shortlisted { class, log_prob } in frame.shortlist {
            let start = if class == self.last { self.blank } else { 0.0 };
            let log_prob = start + log_prob;
            if log_prob > extension.log_prob {
                extension = Shortlisted { class, log_prob };
            }
        }

        let [last_log_prob] = frame.log_probs(&[self.last]);
        let blank = 0.0 + frame.head.blank;
        let non_blank = self.non_blank + last_log_prob;
        // Each log-add waits for the last, so one that cannot matter is left out.
        let copy = match extension.log_prob > larger(blank, non_blank) + MOST_ADDED {
            true => IMPOSSIBLE,
            false => quick_log_add(simd, blank, non_blank),
        };

        if extension.log_prob > copy {
            self.last = extension.class;
            self.blank = IMPOSSIBLE;
            self.non_blank = 0.0;
            return Some(Winner {
                label: Some(extension.class),
                log_prob: extension.log_prob,
            });
        }
        if copy == IMPOSSIBLE {
            return None;
        }

        self.blank = blank - copy;
        self.non_blank = non_blank - copy;
        Some(Winner {
            label: None,
            log_prob: copy,
        })
    }
}

/// One instruction, unlike `f32::max`.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// [`log_add`], which is skipped if the smaller operand is too small to change the larger.
#[inline(always)]
fn quick_log_add<S: Simd>(simd: S, a: f32, b: f32) -> f32 {
    /// What is under this part of a number's power of two cannot change its last bit.
    const NEGLIGIBLE_BITS: i32 = f32::MANTISSA_DIGITS as i32 + 2;
    const EXPONENT_BIAS: i32 = f32::MAX_EXP - 1;

    let larger = larger(a, b);
    let exponent = (larger.abs().to_bits() >> (f32::MANTISSA_DIGITS - 1)) as i32 - EXPONENT_BIAS;
    match -(a - b).abs() < (exponent - NEGLIGIBLE_BITS) as f32 * LN_2 {
        true => larger,
        false => log_add(f32x4::splat(simd, a), f32x4::splat(simd, b))[0],
    }
}
