//! A shard between two passes: its candidates, in leaves.
//!
//! Each row that has a candidate has a lane. Where a row has one score, that lane is all there is.
//! Where its box has a score for each class, those lie in a table, and the lane holds the best of
//! them, so that a shard needs no more memory for each score than the score takes:
//!
//! ```text
//!           scores, by class     lane
//! row 0     0.2   0.7   0.1  ──▶ 0.7
//! row 1     0.9   gone  0.3  ──▶ 0.9
//! ```
//!
//! A shard's indices count the boxes as they lie. If those have been [moved](super::parcel), its
//! offer has the indices that they came with, which are in the same order.

mod apply;
mod offer;

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use fearless_simd::prelude::*;

use super::record::MOST_OFFERED;
use crate::nms::boxes::Boxes;
use crate::nms::contest::Intake;
use crate::nms::cost::WorkCount;
use crate::nms::geometry::{Hull, Hulls, Leaf, hull_words, leaf_words};
use crate::nms::key::Key;
use crate::nms::lanes::{LANES, Lanes, lanes_of, vectorized};
use crate::nms::layout::Layout;
use crate::nms::numbers::carve;
use crate::nms::real::{Real, words_of};
use crate::nms::scan::best_above;

/// A shard of a multiple of this many boxes wastes no lanes.
pub const SHARD_GRAIN: usize = LANES;

/// The words that a shard of so many boxes keeps between passes.
pub fn shard_words(boxes: usize, layout: &Layout) -> usize {
    let leaves = layout.rows_of(boxes).div_ceil(LANES);
    let hull_and_peak = hull_words(layout) + words_of(layout.score_type);
    let summaries = leaves.next_multiple_of(LANES) * hull_and_peak;
    1 + MOST_OFFERED + hull_words(layout) + summaries + leaves * (leaf_words(layout) + LANES)
}

/// The best score that each of sixteen leaves has now.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Peaks<P>([P; LANES]);

pub(super) struct Shard<'a, C, P> {
    boxes: Boxes<'a, C, P>,
    /// Empty if each row has one score.
    table: &'a mut [P],
    /// The number that each box came with, or none if they have not been moved.
    origins: &'a [u32],
    used_leaves: &'a mut u32,
    /// The index of each record of its offer.
    offered: &'a mut [u32],
    /// That of all its leaves.
    hull: &'a mut Hull<C>,
    /// That of each leaf.
    hulls: &'a mut [Hulls<C>],
    peaks: &'a mut [Peaks<P>],
    leaves: &'a mut [Leaf<C, P>],
    /// For each row that has a lane, which that is among those of all the leaves.
    places: &'a mut [u32],
    pub(super) work: WorkCount,
}

impl<'a, C: Real, P: Real> Shard<'a, C, P> {
    /// `words` are [`shard_words`] for the `room` that the shard has.
    #[inline(always)]
    pub(super) fn new(
        boxes: Boxes<'a, C, P>,
        table: &'a mut [P],
        origins: &'a [u32],
        words: &'a mut [u32],
        room: usize,
    ) -> Self {
        let leaves = boxes.rules.layout.rows_of(room).div_ceil(LANES);
        let bytes = &mut cast_slice_mut(words);
        Self {
            boxes,
            table,
            origins,
            used_leaves: &mut carve(bytes, 1)[0],
            offered: carve(bytes, MOST_OFFERED),
            hull: &mut carve(bytes, 1)[0],
            hulls: carve(bytes, leaves.div_ceil(LANES)),
            peaks: carve(bytes, leaves.div_ceil(LANES)),
            leaves: carve(bytes, leaves),
            places: carve(bytes, leaves * LANES),
            work: WorkCount::default(),
        }
    }

    /// Fills the leaves with the scores that beat a cut. If there is a table, they are in it, and
    /// not in `scores`.
    #[inline(always)]
    pub(super) fn load<S: Simd>(&mut self, simd: S, scores: &[P], cut: Key<P>, arranges: bool) {
        let mut boxes = self.boxes;
        let threshold = boxes.rules.score_threshold;
        let per_row = boxes.rules.layout.scores_per_row as usize;
        let has_table = !self.table.is_empty();
        // A lane that stands for all its row's classes is of no one group.
        boxes.rules.is_agnostic |= has_table;

        let mut intake = Intake::new(self.leaves);
        if has_table {
            if !cut.is_none() {
                for (score, index) in self.table.iter_mut().zip(boxes.first_index..) {
                    let enters = Key {
                        score: *score,
                        index,
                    }
                    .beats(cut);
                    *score = if enters { *score } else { P::GONE };
                }
            }
            for (row, of_row) in self.table.chunks_exact(per_row).enumerate() {
                if let Some((_, column)) = best_above(simd, of_row, P::ONE, threshold) {
                    intake.push(boxes.first_index + (row * per_row + column) as u32);
                }
            }
        } else {
            intake.push_entrants(simd, &boxes, scores, cut);
        }

        if arranges {
            intake.arrange(simd.level(), &boxes, &mut self.work);
        }
        let scores = if has_table { &*self.table } else { scores };
        let used = intake.into_leaves(&boxes, scores, &mut self.work);
        *self.used_leaves = used as u32;
        self.work.scores += scores.len();
        self.work.hulls += used * LANES;

        *self.hull = Hull::EMPTY;
        self.hulls.fill(Hulls::EMPTY);
        self.peaks.fill(Peaks([P::GONE; LANES]));
        for (number, leaf) in self.leaves[..used].iter().enumerate() {
            let mut hull = leaf.hull(simd, &boxes.rules.layout);
            if has_table {
                hull.groups = [i32::MIN, i32::MAX];
            }
            self.hulls[number / LANES].set(number % LANES, hull);
            self.peaks[number / LANES].0[number % LANES] = leaf.scores(simd).greatest();
            *self.hull = self.hull.join(hull);

            for lane in lanes_of(leaf.live(simd)) {
                self.places[boxes.row_of(leaf.key(lane).index)] = (number * LANES + lane) as u32;
            }
        }
    }

    /// Takes out the candidate of one of its offer's records.
    #[inline(always)]
    pub(super) fn remove<S: Simd>(&mut self, simd: S, record: usize) {
        let index = self.offered[record];
        let place = self.places[self.boxes.row_of(index)] as usize;
        if self.table.is_empty() {
            self.leaves[place / LANES].score[place % LANES] = P::GONE;
            self.refresh_peak(simd, place / LANES);
        } else {
            self.table[(index - self.boxes.first_index) as usize] = P::GONE;
            self.refresh_lane(simd, place);
        }
        self.work.updates += 1;
    }

    /// Where the scores of a lane's row lie in the table.
    #[inline(always)]
    fn row_at(&self, place: usize) -> Range<usize> {
        let per_row = self.boxes.rules.layout.scores_per_row as usize;
        let row = self
            .boxes
            .row_of(self.leaves[place / LANES].key(place).index);
        row * per_row..(row + 1) * per_row
    }

    /// Gives a lane the best of its row's scores.
    #[inline(never)]
    fn refresh_lane<S: Simd>(&mut self, simd: S, place: usize) {
        let row = self.row_at(place);
        let threshold = self.boxes.rules.score_threshold;
        let best = vectorized!(
            simd,
            best_above(simd, &self.table[row.clone()], P::ONE, threshold)
        );
        let (score, column) = best.unwrap_or((P::GONE, 0));

        let leaf = &mut self.leaves[place / LANES];
        leaf.score[place % LANES] = score;
        leaf.index[place % LANES] = self.boxes.first_index + (row.start + column) as u32;
        self.work.scores += row.len();
        vectorized!(simd, self.refresh_peak(simd, place / LANES));
    }

    #[inline(always)]
    fn refresh_peak<S: Simd>(&mut self, simd: S, leaf: usize) {
        let peak = self.leaves[leaf].scores(simd).greatest();
        self.peaks[leaf / LANES].0[leaf % LANES] = peak;
        self.work.scores += LANES;
    }
}
