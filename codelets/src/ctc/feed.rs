//! Brings the current frame from the tile that holds it to the tiles that search.
//!
//! Exchange is fixed at compile time, so every holder has a slot, only the one with the frame fills it, and
//! a tree of relays passes that one on. A slot has the blank's log-probability, the shortlist, and the
//! log-probability of each beam's last label: nothing that grows with the classes.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;

use super::frame::split_prepared;
use super::{Format, IMPOSSIBLE, Shortlisted, cost, words};

impl Format {
    /// In a slot, whose word 0 is the blank's log-probability, the words of the shortlist.
    pub fn slot_shortlist(self) -> Range<usize> {
        1..1 + self.shortlist_len() * words::<Shortlisted>()
    }

    /// In a slot, the log-probabilities of the beams' last labels. They come last.
    pub fn slot_last_log_probs(self) -> Range<usize> {
        self.slot_shortlist().end..self.slot_shortlist().end + self.width as usize
    }
}

codelet! {
    /// Fills its slot if it holds the current frame.
    ///
    /// Past the entry's length it gives a certain blank, which leaves the beams' totals and order as they
    /// are.
    pub struct FetchFrame {
        /// The frames that it holds, as they came.
        frames: InputList<Dyn>,
        /// The same, prepared.
        prepared: Input<u32>,
        /// The entry's valid frames.
        length: InputScalar<u32>,
        /// The current frame.
        time: InputScalar<u32>,
        /// Each beam's last label.
        lasts: Input<u32>,
        /// See [`Format::slot_shortlist`].
        slot: InOut<u32>,
        /// How to read the frames.
        format: Param<Format>,
        /// The time of the first frame that it holds.
        first: Param<u32>,
    }
}

impl Codelet for FetchFrame {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let held = v.time.wrapping_sub(v.first) as usize;
        if held >= v.frames.len() {
            return Ok(());
        }
        let (shortlist, lasts) = (v.format.slot_shortlist(), v.format.slot_last_log_probs());
        if v.time >= v.length {
            v.slot[0] = 0f32.to_bits();
            cast_slice_mut(&mut v.slot[shortlist]).fill(Shortlisted::FILLER);
            v.slot[lasts].fill(IMPOSSIBLE.to_bits());
            return Ok(());
        }
        let (head, listed) = split_prepared(
            &v.prepared[held * v.format.prepared_words()..][..v.format.prepared_words()],
        );
        v.slot[0] = head.blank.to_bits();
        v.slot[shortlist].copy_from_slice(cast_slice(listed));
        v.format.last_log_probs(
            v.frames.row(held),
            head,
            v.lasts,
            |&last| last,
            cast_slice_mut(&mut v.slot[lasts]),
        );
        Ok(())
    }

    /// The one that holds the frame sets the step's length, so all are charged as if they did.
    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.lasts, cost::look_up(n.format))
            + cost::moving(target, n.format.slot_shortlist().end)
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
        let index = v
            .time
            .checked_sub(v.first)
            .map(|time| (time / v.frames_each) as usize);
        if let Some(slot) = index.and_then(|index| v.slots.chunks_exact(v.slot.len()).nth(index)) {
            v.slot.copy_from_slice(slot);
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::moving(target, n.slot)
    }
}
