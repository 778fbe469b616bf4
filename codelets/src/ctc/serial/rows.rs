//! Goes through a frame's classes, and piles the extensions by each that reach the floor.
//!
//! An extension's score is `((start + bonuses) + bonus) + y[class]`, where `start` is the beam's
//! total, or its paths that end in a blank if the class repeats its last label. Every test that
//! skips work is this same sum with some terms replaced by greater ones. A rounded sum never falls
//! when a term rises, so what fails such a test is under the floor to the last bit.

use fearless_simd::{f32x16, prelude::*, u32x16};

use super::memory::{Search, blocks, blocks_mut, full_pile};
use super::{Frame, Stop};
use crate::ctc::frame::Shortlisted;
use crate::ctc::record::{Class, IMPOSSIBLE, LANES};

/// More than the logarithm of a probability can be out of order by.
const LOG_ERROR: f32 = 1e-3;

impl Search<'_> {
    /// Leaves on the pile every candidate of the frame that can win.
    #[inline(always)]
    pub(super) fn pile_candidates<S: Simd>(
        &mut self,
        simd: S,
        frame: &Frame<'_>,
    ) -> Result<(), Stop> {
        while self.head.is_in_row == 1 || self.start_row(simd, frame)? {
            if self.judge.is_some() {
                self.score_waiting()?;
            }
            self.head.is_in_row = 0;

            // The copies wait for the first row, which raises the floor most if a label is likely.
            if self.head.rows == 0 {
                self.raise_floor(simd, true);
                self.pile_copies(simd);
            }
            self.pile_row(simd);
            self.head.rows += 1;
        }

        if self.head.rows == 0 {
            self.pile_copies(simd);
        }
        Ok(())
    }

    /// Forms the row of the next class that may reach the floor. Returns whether there is one.
    #[inline(always)]
    fn start_row<S: Simd>(&mut self, simd: S, frame: &Frame<'_>) -> Result<bool, Stop> {
        while let Some(listed) = self.next_class(frame) {
            if self.head.piled as usize >= full_pile(self.width()) {
                self.cut_pile(simd);
                continue;
            }

            let is_worth_a_row = self.judge.is_none() || self.list_waiting(simd, listed)?;
            self.head.cursor += 1;
            if is_worth_a_row {
                self.head.row_class = listed;
                self.head.is_in_row = 1;
                self.form_row(simd, listed);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Moves the cursor to the next class that may reach the floor, and returns that class.
    #[inline(always)]
    fn next_class(&mut self, frame: &Frame<'_>) -> Option<Shortlisted> {
        let cursor = self.head.cursor as usize;
        let listed = frame.shortlist.get(cursor).or(frame.shortlist.last())?;
        if !self.may_reach_floor(listed.log_prob) {
            return None;
        }
        if cursor < frame.shortlist.len() {
            return Some(*listed);
        }

        // Without a scorer, the shortlist has every class that can win.
        let labels = self.format.frames.classes as usize - 1;
        if self.judge.is_none() || frame.shortlist.len() == labels {
            return None;
        }
        self.next_unlisted_class(frame, listed.log_prob)
    }

    #[inline(always)]
    fn may_reach_floor(&self, log_prob: f32) -> bool {
        self.head.reach + log_prob >= self.head.floor
    }

    /// The classes that are not in the shortlist come in the order of their numbers. None is likelier
    /// than the last that is, which has the log-probability `ceiling`.
    #[inline(always)]
    fn next_unlisted_class(&mut self, frame: &Frame<'_>, ceiling: f32) -> Option<Shortlisted> {
        let format = self.format.frames;
        let listed = frame.shortlist.len() as u32;
        let is_listed = |class: Class, log_prob: f32| {
            let is_in_list = || frame.shortlist.iter().any(|other| other.class == class);
            log_prob > ceiling + LOG_ERROR || (log_prob >= ceiling && is_in_list())
        };

        for first in (self.head.cursor - listed..format.classes).step_by(LANES) {
            let mut classes = [Class(first); LANES];
            for (offset, class) in classes.iter_mut().enumerate() {
                class.0 += offset as u32;
            }
            for (&class, &log_prob) in classes.iter().zip(&frame.log_probs(&classes)) {
                if self.may_reach_floor(log_prob)
                    && class != format.blank
                    && !is_listed(class, log_prob)
                {
                    self.head.cursor = listed + class.0;
                    let log_prob = log_prob.min(ceiling);
                    return Some(Shortlisted { class, log_prob });
                }
            }
        }
        None
    }

    /// The lanes of the blocks that have a beam which a class may lift to the floor. The beams
    /// descend, so without a scorer those come first. The first row is whole, to raise the floor.
    #[inline(always)]
    fn row_lanes(&self, log_prob: f32) -> usize {
        if self.judge.is_some() || self.head.rows == 0 {
            return self.lanes();
        }
        let firsts = blocks(self.now.totals(), self.lanes())
            .iter()
            .map(|block| block[0]);
        LANES
            * firsts
                .filter(|total| total + log_prob >= self.head.floor)
                .count()
    }

    #[inline(always)]
    fn form_row<S: Simd>(&mut self, simd: S, listed: Shortlisted) {
        let lanes = self.row_lanes(listed.log_prob);
        self.head.row_lanes = lanes as u32;
        let beams = &self.now;
        let lasts = blocks(
            bytemuck::cast_slice::<Class, u32>(beams.lasts),
            self.lanes(),
        );
        let ends_in_class = |lasts| u32x16::load_array_ref(simd, lasts).simd_eq(listed.class.0);

        let paths = (blocks(beams.totals(), lanes).iter()).zip(blocks(beams.blanks(), lanes));
        let starts = blocks_mut(self.row.starts, lanes).iter_mut();
        for ((starts, lasts), (totals, blanks)) in starts.zip(lasts).zip(paths) {
            let totals = f32x16::load_array_ref(simd, totals);
            let blanks = f32x16::load_array_ref(simd, blanks);
            ends_in_class(lasts)
                .select(blanks, totals)
                .store_array(starts);
        }

        // The copy of a beam that ends in this class has absorbed its parent's extension.
        let in_row = self.head.live.min(lanes as u32);
        for (lasts, parents) in lasts.iter().zip(beams.parents.as_chunks().0) {
            let has_parent = u32x16::load_array_ref(simd, parents).simd_lt(in_row);
            let mut children = (ends_in_class(lasts) & has_parent).to_bitmask();
            while children != 0 {
                let parent = parents[children.trailing_zeros() as usize % LANES];
                self.row.starts[parent as usize] = IMPOSSIBLE;
                children &= children - 1;
            }
        }

        // With a scorer, an extension is impossible until it has been scored.
        let log_prob = self.judge.as_ref().map_or(listed.log_prob, |_| IMPOSSIBLE);
        let scores = blocks_mut(self.row.scores, lanes).iter_mut();
        for (scores, starts) in scores.zip(blocks(self.row.starts, lanes)) {
            (f32x16::load_array_ref(simd, starts) + log_prob).store_array(scores);
        }
    }
}
