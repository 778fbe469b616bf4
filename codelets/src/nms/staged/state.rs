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

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use fearless_simd::prelude::*;

use super::record::{MOST_OFFERED, OfferForm, write_key};
use crate::nms::boxes::Boxes;
use crate::nms::contest::Intake;
use crate::nms::cost::WorkCount;
use crate::nms::geometry::{Hull, Hulls, Leaf, Pick, Picks, decay_factors, hull_words, leaf_words};
use crate::nms::key::Key;
use crate::nms::lanes::{LANES, Lanes, lanes_of, vectorized};
use crate::nms::layout::Layout;
use crate::nms::numbers::carve;
use crate::nms::real::{Real, words_of};
use crate::nms::scan::{best_above, for_each_above};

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

    /// A candidate's score as it is now.
    #[inline(always)]
    fn score_of(&self, index: u32) -> P {
        let at = (index - self.boxes.first_index) as usize;
        if self.table.is_empty() {
            let place = self.places[at] as usize;
            self.leaves[place / LANES].key(place).score
        } else {
            self.table[at]
        }
    }

    /// A key as the rest of the entry knows it.
    #[inline(always)]
    fn outward(&self, key: Key<P>) -> Key<P> {
        if self.origins.is_empty() || key.is_none() {
            return key;
        }
        let layout = self.boxes.rules.layout;
        let (number, column) = layout.split(key.index - self.boxes.first_index);
        let index = self.origins[number as usize] * layout.scores_per_box + column;
        Key { index, ..key }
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

    /// Lets some picks remove or decay what they hit.
    #[inline(always)]
    pub(super) fn apply<S: Simd>(&mut self, simd: S, picks: Picks<'_, C>) {
        let rules = self.boxes.rules;
        let hull = *self.hull;
        self.work.joins += 1;
        self.work.hulls += picks.hulls.len() * LANES;
        for (block, first) in picks.hulls.iter().zip((0..).step_by(LANES)) {
            for lane in lanes_of(block.near(simd, &hull, &rules)) {
                self.apply_pick(simd, &picks.get(first + lane));
            }
        }
    }

    #[inline(always)]
    fn apply_pick<S: Simd>(&mut self, simd: S, pick: &Pick<'_, C>) {
        let used = *self.used_leaves as usize;
        self.work.hulls += used;
        for block in 0..used.div_ceil(LANES) {
            for lane in lanes_of(self.hulls[block].near(simd, &pick.hull, &self.boxes.rules)) {
                let number = block * LANES + lane;
                if !self.table.is_empty() {
                    self.apply_to_table(simd, number, pick);
                    continue;
                }

                let leaf = &mut self.leaves[number];
                let scores = leaf.scores(simd);
                let left = leaf.apply::<S, false>(simd, scores, pick, &self.boxes, &mut self.work);
                leaf.score = left.values();
                self.refresh_peak(simd, number);
            }
        }
    }

    #[inline(always)]
    fn apply_to_table<S: Simd>(&mut self, simd: S, number: usize, pick: &Pick<'_, C>) {
        let rules = self.boxes.rules;
        let leaf = &self.leaves[number];
        let (overlaps, hit) =
            leaf.hits::<S, false>(simd, leaf.live(simd), pick, &self.boxes, &mut self.work);
        if !hit.any_true() {
            return;
        }

        let mut factors = None;
        if rules.is_soft() {
            factors = Some(decay_factors(overlaps.values(), rules.decay));
            self.work.decays += LANES;
        }
        for lane in lanes_of(hit) {
            let place = number * LANES + lane;
            let mut changed = self.row_at(place);
            if !rules.is_agnostic {
                changed.start += pick.group() as usize;
                changed.end = changed.start + 1;
            }

            self.work.updates += changed.len();
            for score in &mut self.table[changed.clone()] {
                *score = match factors {
                    Some(factors) if *score > rules.score_threshold => *score * factors[lane],
                    _ => P::GONE,
                };
            }
            let best = self.leaves[number].key(lane).index - self.boxes.first_index;
            if changed.contains(&(best as usize)) {
                self.refresh_lane(simd, place);
            }
        }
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

    /// Whether every record of an offer is still true. Its bar may have fallen, which is safe.
    #[inline(always)]
    pub(super) fn stands_by(&mut self, offer: &[u32], form: OfferForm) -> bool {
        self.work.updates += form.records();
        let mut records = form.keys_above(offer, Key::<P>::NONE).zip(&*self.offered);
        records.all(|(key, &index)| self.score_of(index) == { key.score })
    }

    /// Writes the offer of its best candidates.
    #[inline(never)]
    pub(super) fn make_offer<S: Simd>(&mut self, simd: S, offer: &mut [u32], form: OfferForm) {
        let mut ranks = [Key::<P>::NONE.rank(); MOST_OFFERED + 1];
        let best = &mut ranks[..=form.records()];
        vectorized!(simd, self.find_best(simd, best));

        write_key(offer, self.outward(Key::from_rank(best[form.records()])));
        for (number, &rank) in best[..form.records()].iter().enumerate() {
            let mut key = Key::<P>::from_rank(rank);
            if key.is_none() {
                form.write_record(offer, number, key, 0, &[]);
                break;
            }
            // A zero keeps its sign here, and not in a rank.
            key.score = self.score_of(key.index);
            let class = self.boxes.class_of(key.index);
            let row = self.boxes.bytes_of(key.index);
            form.write_record(offer, number, self.outward(key), class, row);
            self.offered[number] = key.index;
            self.work.moves += 1;
        }
        self.work.joins += 1;
    }

    /// A score that the best `wanted` candidates beat, and that few leaves do. It is never under
    /// the threshold.
    #[inline(always)]
    fn floor_of_best<S: Simd>(&mut self, simd: S, wanted: usize) -> P {
        let threshold = self.boxes.rules.score_threshold;
        if *self.used_leaves as usize <= wanted {
            return threshold;
        }

        // Each lane stands for other leaves, and so for another candidate.
        let gone = P::Lanes::<S>::all(simd, P::GONE);
        let mut peaks = gone;
        for block in &*self.peaks {
            peaks = peaks.greater(Lanes::of(simd, block.0));
        }
        for _ in 1..wanted {
            peaks = peaks.replace(peaks.at_least(Lanes::all(simd, peaks.greatest())), gone);
        }
        self.work.scores += (2 * self.peaks.len() + wanted) * LANES;
        peaks.greatest().next_down().high(threshold)
    }

    /// Lowers a sorted list of ranks to the best that the shard has.
    #[inline(always)]
    fn find_best<S: Simd>(&mut self, simd: S, best: &mut [P::Rank]) {
        let threshold = self.floor_of_best(simd, best.len());
        let to_beat = |best: &[P::Rank]| Key::from_rank(best[best.len() - 1]).raised(threshold);

        for (block, leaves) in self.peaks.iter().zip(self.leaves.chunks(LANES)) {
            let peaks = P::Lanes::<S>::of(simd, block.0);
            for number in lanes_of(peaks.above(Lanes::all(simd, to_beat(best)))) {
                let leaf = &leaves[number];
                self.work.scores += LANES;
                for lane in lanes_of(leaf.scores(simd).above(Lanes::all(simd, to_beat(best)))) {
                    insert(best, leaf.key(lane).rank());
                    self.work.updates += 1;
                }
            }
        }
        if self.table.is_empty() {
            return;
        }

        // The best scores all lie in the rows of the best lanes.
        let mut lanes = [Key::<P>::NONE.rank(); MOST_OFFERED + 1];
        lanes[..best.len()].copy_from_slice(best);
        for lane in lanes.map(Key::<P>::from_rank) {
            if lane.is_none() || lane.rank() > best[best.len() - 1] {
                break;
            }
            let row = self.row_at(self.places[self.boxes.row_of(lane.index)] as usize);
            let first_index = self.boxes.first_index + row.start as u32;
            let scores = &self.table[row];
            self.work.scores += scores.len();
            for_each_above(simd, scores, to_beat(best), |column| {
                let index = first_index + column as u32;
                if index != lane.index {
                    insert(best, scores[column].rank(index));
                }
            });
        }
    }
}

/// Puts an item in a sorted list, whose last falls off. It does not branch.
#[inline(always)]
fn insert<T: Ord + Copy>(sorted: &mut [T], mut carried: T) {
    for kept in sorted {
        let greater = carried.max(*kept);
        *kept = carried.min(*kept);
        carried = greater;
    }
}
