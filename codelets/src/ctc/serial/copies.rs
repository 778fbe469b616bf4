//! The copies of a frame, with the extensions that they absorb, and the floor that they set.
//!
//! With `y` the frame's log-probabilities, a copy's paths that end in a blank have
//! `total + y[blank]`. Those that end in its last label either stayed on that label or arrive from
//! its parent, and both gain `y[last]`.

use fearless_simd::{f32x16, prelude::*};

use super::Frame;
use super::memory::{Search, blocks, blocks_mut};
use crate::ctc::lanes::log_add;
use crate::ctc::record::{IMPOSSIBLE, LANES};

impl Search<'_> {
    /// Starts a frame.
    #[inline(always)]
    pub(super) fn form_copies<S: Simd>(&mut self, simd: S, frame: &Frame<'_>) {
        let lanes = self.lanes();
        let beams = &self.now;
        let copies = &mut self.copies;

        let lasts = blocks(beams.lasts, lanes);
        for (log_probs, lasts) in blocks_mut(copies.last_log_probs, lanes)
            .iter_mut()
            .zip(lasts)
        {
            *log_probs = frame.log_probs(lasts);
        }
        let links = beams.parents[..lanes].iter().zip(&beams.lasts[..lanes]);
        for (start, (&parent, &last)) in self.row.starts.iter_mut().zip(links) {
            // A label follows itself only after a blank.
            let repeats = beams.lasts[parent as usize] == last;
            let to_blanks = usize::from(repeats) * beams.lasts.len();
            *start = beams.totals_then_blanks[parent as usize + to_blanks];
        }

        // Each log-add has a loop of its own, so that a block need not wait for the one before.
        let load = |lanes| f32x16::load_array_ref(simd, lanes);
        let paths = (blocks(beams.non_blanks, lanes).iter()).zip(blocks(self.row.starts, lanes));
        let paths = paths.zip(blocks(copies.last_log_probs, lanes));
        for (merged, ((staying, arriving), log_probs)) in
            blocks_mut(copies.non_blanks, lanes).iter_mut().zip(paths)
        {
            let log_probs = load(log_probs);
            log_add(load(staying) + log_probs, load(arriving) + log_probs).store_array(merged);
        }

        for block in 0..lanes / LANES {
            let blanks = load(&blocks(beams.totals(), lanes)[block]) + frame.head.blank;
            let non_blanks = f32x16::load_array(simd, blocks(copies.non_blanks, lanes)[block]);
            let totals = log_add(blanks, non_blanks);
            let mut scores = totals;
            if let Some(bonuses) = beams.bonuses.as_chunks().0.get(block) {
                scores += load(bonuses);
            }

            blanks.store_array(&mut blocks_mut(copies.blanks, lanes)[block]);
            totals.store_array(&mut blocks_mut(copies.totals, lanes)[block]);
            scores.store_array(&mut blocks_mut(copies.scores, lanes)[block]);
        }

        self.head.floor = f32::MIN;
        self.head.cursor = 0;
        self.head.rows = 0;
        self.head.piled = 0;
        self.head.piled_copies = 0;
        self.raise_floor(simd, false);
        self.find_reach(simd);
    }

    /// Takes one candidate of each beam: its copy, or its extension in the current row if that
    /// counts and is better. These all differ, so with every beam alive no winner is below the worst
    /// of them. And none is more than the margin behind the best.
    #[inline(always)]
    pub(super) fn raise_floor<S: Simd>(&mut self, simd: S, counts_row: bool) {
        let lanes = self.lanes();
        let copies = blocks(self.copies.scores, lanes);
        let rivals = match counts_row {
            true => blocks(self.row.scores, lanes),
            false => copies,
        };

        let mut best = f32x16::splat(simd, IMPOSSIBLE);
        let mut worst = f32x16::splat(simd, f32::INFINITY);
        let mut beams_left = self.live() as f32;
        let lane_numbers = f32x16::from_fn(simd, |lane| lane as f32);
        for (copies, rivals) in copies.iter().zip(rivals) {
            let better =
                f32x16::load_array_ref(simd, copies).max(f32x16::load_array_ref(simd, rivals));
            let has_beam = lane_numbers.simd_lt(beams_left);
            best = best.max(better);
            worst = has_beam.select(worst.min(better), worst);
            beams_left -= LANES as f32;
        }

        if self.live() == self.width() {
            self.head.floor = self.head.floor.max(worst.reduce_min());
        }
        if self.format.margin < f32::INFINITY {
            self.head.floor = self.head.floor.max(best.reduce_max() - self.format.margin);
        }
    }

    /// Finds what the best beam can bring to an extension. Without a scorer that is its total, which
    /// is zero.
    #[inline(always)]
    fn find_reach<S: Simd>(&mut self, simd: S) {
        let Some(judge) = &self.judge else {
            return;
        };
        let lanes = self.lanes();
        let totals = blocks(self.now.totals(), lanes);
        let bonuses = blocks(self.now.bonuses, lanes);
        let deposits = blocks(self.now.deposits, lanes);

        let mut lead = f32x16::splat(simd, IMPOSSIBLE);
        let mut reach = lead;
        for ((totals, bonuses), deposits) in totals.iter().zip(bonuses).zip(deposits) {
            let ranks =
                f32x16::load_array_ref(simd, totals) + f32x16::load_array_ref(simd, bonuses);
            // An infinite bound would make NaN of a lane that has no beam.
            let bounds = (f32x16::load_array_ref(simd, deposits) + judge.max_bonus).min(f32::MAX);
            lead = lead.max(ranks);
            reach = reach.max(ranks + bounds);
        }
        self.head.lead = lead.reduce_max();
        self.head.reach = reach.reduce_max();
    }
}
