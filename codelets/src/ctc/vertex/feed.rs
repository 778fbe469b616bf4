//! Brings the current frame from the tile that holds it to the tiles that search.
//!
//! Exchange is fixed at compile time, so it cannot follow the current frame. Instead every holder
//! has a *slot*, only the one with the frame fills it, and a tree of relays passes that one on. A
//! slot has nothing that grows with the classes:
//!
//! ```text
//! │ the blank's log-prob │ the shortlist │ the log-prob of each beam's last label │
//! ```

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;

use super::prepare::HeldFrames;
use crate::ctc::cost;
use crate::ctc::format::FrameFormat;
use crate::ctc::frame::{FrameHead, FrameSlice, Shortlisted, split_prepared};
use crate::ctc::record::{Class, IMPOSSIBLE, words};

impl FrameFormat {
    /// The words of a slot that have the shortlist. Word 0 is the blank's log-probability.
    pub fn slot_shortlist(self) -> Range<usize> {
        1..1 + self.shortlist_len() * words::<Shortlisted>()
    }

    /// The words of a slot that have the log-probabilities of the beams' last labels.
    pub fn slot_last_log_probs(self) -> Range<usize> {
        self.slot_shortlist().end..self.slot_words()
    }

    /// The words of a slot.
    pub fn slot_words(self) -> usize {
        self.slot_shortlist().end + self.width as usize
    }
}

impl HeldFrames {
    /// Which of the frames is at this time, if any is.
    #[inline(always)]
    pub(super) fn index_of(self, time: u32) -> Option<usize> {
        let index = time.wrapping_sub(self.first);
        (index < self.count).then_some(index as usize)
    }
}

codelet! {
    /// Looks up the beams' last labels in one slice of the current frame, if it holds that frame.
    pub struct LookUpLabels {
        /// The slice of each frame, as it came.
        slices: InputList<Dyn>,
        /// A [`FrameHead`] for each.
        heads: Input<u32>,
        /// The entry's valid frames.
        length: InputScalar<u32>,
        /// The current frame.
        time: InputScalar<u32>,
        /// Each beam's last label.
        lasts: Input<u32>,
        /// The log-probability of each, or −∞ if it is not here.
        log_probs: Output<f32>,
        /// How to read the frames.
        format: Param<FrameFormat>,
        /// Which frames it holds.
        held: Param<HeldFrames>,
        /// The first class of the slice.
        first_class: Param<Class>,
    }
}

impl Codelet for LookUpLabels {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let Some(index) = v.held.index_of(v.time).filter(|_| v.time < v.length) else {
            v.log_probs.fill(IMPOSSIBLE);
            return Ok(());
        };

        let slice = FrameSlice {
            format: v.format,
            bytes: v.slices.row(index),
            first: v.first_class,
        };
        let normaliser = cast_slice::<u32, FrameHead>(v.heads)[index].normaliser;
        normaliser.look_up(slice, v.lasts, |&last| Class(last), v.log_probs);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.lasts, cost::look_up(n.format))
    }
}

codelet! {
    /// Fills its slot if it holds the current frame.
    ///
    /// Past the entry's length it gives a certain blank, which leaves the beams' totals and their
    /// order as they are.
    pub struct FetchFrame {
        /// The frames that it holds as they came, or the first slice of each.
        frames: InputList<Dyn>,
        /// The same frames, prepared.
        prepared: Input<u32>,
        /// The entry's valid frames.
        length: InputScalar<u32>,
        /// The current frame.
        time: InputScalar<u32>,
        /// Each beam's last label.
        lasts: Input<u32>,
        /// What [`LookUpLabels`] found in each of the other slices, if there are any.
        elsewhere: Input<f32>,
        /// [`FrameFormat::slot_words`] long.
        slot: InOut<u32>,
        /// How to read the frames.
        format: Param<FrameFormat>,
        /// Which frames it holds.
        held: Param<HeldFrames>,
    }
}

impl Codelet for FetchFrame {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let format = v.format;
        let Some(index) = v.held.index_of(v.time) else {
            return Ok(());
        };
        if v.time >= v.length {
            v.slot[0] = 0f32.to_bits();
            cast_slice_mut(&mut v.slot[format.slot_shortlist()]).fill(Shortlisted::FILLER);
            v.slot[format.slot_last_log_probs()].fill(IMPOSSIBLE.to_bits());
            return Ok(());
        }

        let words = format.prepared_words();
        let (head, shortlist) = split_prepared(&v.prepared[index * words..][..words]);
        v.slot[0] = head.blank.to_bits();
        v.slot[format.slot_shortlist()].copy_from_slice(cast_slice(shortlist));

        let frame = FrameSlice::whole(format, v.frames.row(index));
        let log_probs = cast_slice_mut(&mut v.slot[format.slot_last_log_probs()]);
        head.normaliser
            .look_up(frame, v.lasts, |&last| Class(last), log_probs);
        for found in v.elsewhere.chunks_exact(log_probs.len()) {
            for (log_prob, &found) in log_probs.iter_mut().zip(found) {
                *log_prob = log_prob.max(found);
            }
        }
        Ok(())
    }

    /// The one that holds the frame sets the step's length, so all are charged as if they did.
    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.lasts, cost::look_up(n.format))
            + cost::moving(target, n.format.slot_shortlist().end + n.elsewhere)
    }
}

codelet! {
    /// Passes on the slot that has the current frame, if one of its own does.
    pub struct RelayFrame {
        /// Slots, one after another.
        slots: Input<u32>,
        /// The current frame.
        time: InputScalar<u32>,
        /// One slot.
        slot: InOut<u32>,
        /// The time of the first slot's first frame.
        first: Param<u32>,
        /// The frames behind each slot.
        frames_each: Param<u32>,
    }
}

impl Codelet for RelayFrame {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let Some(since_first) = v.time.checked_sub(v.first) else {
            return Ok(());
        };
        let index = (since_first / v.frames_each) as usize;
        if let Some(slot) = v.slots.chunks_exact(v.slot.len()).nth(index) {
            v.slot.copy_from_slice(slot);
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::moving(target, n.slot)
    }
}
