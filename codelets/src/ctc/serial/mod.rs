//! The whole search of one entry, on one worker.
//!
//! At each frame the beams' copies set a *floor*, under which no candidate can win. The classes are
//! then taken from the likeliest, and each makes a *row*: every beam extended by that class. What
//! reaches the floor goes on a *pile*, the floor rises as the pile grows, and the first class that
//! cannot reach it ends the frame. The best of the pile become the next beams.
//!
//! ```text
//! beams      0     1     2     3          floor −6
//! copies   −0.1  −2.3  −4.1  −6.0    ─┐
//! row A    −3.0  −5.2   ·     ·       ├─▶  pile  ─▶  ranking  ─▶  advance
//! row E    −5.5   ·     ·     ·      ─┘
//! row T     ·                             no beam reaches the floor, so no later class can
//! ```
//!
//! The pile is in the order of the tie rule, so of equal candidates the earlier wins.
//!
//! With a [`Scorer`](super::Scorer), a candidate's score is its rank, and the scorer is asked only
//! about extensions whose bound reaches the floor. Its tables may lie on other tiles, and then the
//! search can *stall* in the middle of a row. All that it needs to go on is in its `memory`.
//!
//! Invariant: without a scorer or a margin, this gives the bits of the staged plan's `search`.

mod advance;
mod alone;
mod bounds;
mod copies;
mod finish;
mod memory;
mod pile;
mod places;
mod rows;
mod scoring;
mod times;
mod twins;

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use poplar_sim::codelet::Rows;
use poplar_sim::prelude::*;

pub(super) use self::finish::Ending;
pub(super) use self::memory::Search;
pub use self::memory::search_len;
use super::cost::{self, SerialWork};
use super::error::ScorerError;
use super::format::FrameFormat;
use super::frame::{FrameHead, FrameSlice, Shortlisted, split_prepared};
use super::record::Class;

/// Why a search has not done all that was asked.
pub(super) enum Stop {
    /// It waits for lines of its tables. The same call will go on from where this one stopped.
    Stalled,
    Failed(Fault),
}

impl From<ScorerError> for Stop {
    fn from(error: ScorerError) -> Self {
        Self::Failed(error.into())
    }
}

/// Consecutive frames, with room for their history.
pub(super) struct Window<'a> {
    pub(super) frames: Rows<'a, u8>,
    pub(super) prepared: &'a [u32],
    pub(super) history: &'a mut [u32],
    /// The time of the first.
    pub(super) first: u32,
    /// How many of them to take.
    pub(super) count: usize,
}

impl<'a> Window<'a> {
    /// The indices of the frames that a search at this time has yet to take.
    #[inline(always)]
    fn left_after(&self, time: u32) -> Range<usize> {
        time.saturating_sub(self.first) as usize..self.count
    }

    #[inline(always)]
    fn frame(&self, format: FrameFormat, index: usize) -> Frame<'a> {
        let words = format.prepared_words();
        let (head, shortlist) = split_prepared(&self.prepared[index * words..][..words]);
        Frame {
            numbers: FrameSlice::whole(format, self.frames.row(index)),
            head,
            shortlist,
        }
    }
}

/// The frame that the search is taking.
#[derive(Clone, Copy)]
struct Frame<'a> {
    numbers: FrameSlice<'a>,
    head: &'a FrameHead,
    shortlist: &'a [Shortlisted],
}

impl Frame<'_> {
    #[inline(always)]
    fn log_probs<const N: usize>(&self, classes: &[Class; N]) -> [f32; N] {
        self.head.normaliser.log_probs(self.numbers, classes)
    }
}

impl Search<'_> {
    /// Takes the beams through those frames of the window that they have not been through.
    ///
    /// It takes a [`Level`], so that it is compiled once however many codelets call it.
    pub(super) fn take_frames(
        &mut self,
        level: Level,
        cx: &Context,
        window: Window<'_>,
    ) -> Result<(), Stop> {
        if self.is_alone() {
            return dispatch!(level, simd => self.take_frames_alone(simd, cx, window))
                .map_err(Stop::Failed);
        }
        dispatch!(level, simd => self.take_frames_with(simd, cx, window))
    }

    #[inline(always)]
    fn take_frames_with<S: Simd>(
        &mut self,
        simd: S,
        cx: &Context,
        window: Window<'_>,
    ) -> Result<(), Stop> {
        let format = self.format;
        let history_words = format.history().frame_words();
        for index in window.left_after(self.head.time) {
            cx.check_cancelled().map_err(Stop::Failed)?;
            let frame = window.frame(format.frames, index);
            let history = &mut window.history[index * history_words..][..history_words];

            let work = self.take_frame(simd, &frame, history)?;
            self.cycles += cost::serial_frame(format, work);
            self.head.time += 1;
        }
        Ok(())
    }

    #[inline(always)]
    fn take_frame<S: Simd>(
        &mut self,
        simd: S,
        frame: &Frame<'_>,
        history: &mut [u32],
    ) -> Result<SerialWork, Stop> {
        if self.head.is_in_frame == 0 {
            self.drop_twins(simd.level());
            self.form_copies(simd, frame);
            self.head.is_in_frame = 1;
        }
        self.pile_candidates(simd, frame)?;
        self.head.is_in_frame = 0;

        let work = SerialWork {
            beams: self.live(),
            rows: self.head.rows as usize,
            ranked: self.head.piled as usize,
        };
        let winners = self.choose_winners(simd);
        if self.format.has_times {
            self.align(frame, history);
        }
        self.advance(winners, history);
        Ok(work)
    }
}
