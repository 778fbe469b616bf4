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

use std::ops::Range;

use bytemuck::cast_slice_mut;
use fearless_simd::prelude::*;

use super::record::{MOST_OFFERED, OfferForm, read_key, write_key};
use crate::nms::boxes::Boxes;
use crate::nms::contest::Intake;
use crate::nms::cost::WorkCount;
use crate::nms::geometry::{Hull, Leaf, Pick, Picks, decay_factors, hull_words, leaf_words};
use crate::nms::key::Key;
use crate::nms::lanes::{LANES, Lanes, lanes_of, vectorized};
use crate::nms::layout::Layout;
use crate::nms::numbers::carve;
use crate::nms::real::Real;
use crate::nms::scan::{best_above, for_each_above};

/// A shard of a multiple of this many boxes wastes no lanes.
pub const SHARD_GRAIN: usize = LANES;

/// The words that a shard of so many boxes keeps between passes.
pub fn shard_words(boxes: usize, layout: &Layout) -> usize {
    let leaves = layout.rows_of(boxes).div_ceil(LANES);
    1 + leaves * (leaf_words(layout) + hull_words(layout) + LANES)
}

pub(super) struct Shard<'a, C, P> {
    boxes: Boxes<'a, C, P>,
    /// Empty if each row has one score.
    table: &'a mut [P],
    used_leaves: &'a mut u32,
    leaves: &'a mut [Leaf<C, P>],
    hulls: &'a mut [Hull<C>],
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
        words: &'a mut [u32],
        room: usize,
    ) -> Self {
        let leaves = boxes.rules.layout.rows_of(room).div_ceil(LANES);
        let bytes = &mut cast_slice_mut(words);
        Self {
            boxes,
            table,
            used_leaves: &mut carve(bytes, 1)[0],
            leaves: carve(bytes, leaves),
            hulls: carve(bytes, leaves),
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
            intake.arrange(&boxes, &mut self.work);
        }
        let scores = if has_table { &*self.table } else { scores };
        let used = intake.into_leaves(&boxes, scores, &mut self.work);
        *self.used_leaves = used as u32;
        self.work.scores += scores.len();
        self.work.hulls += used * LANES;

        for (number, leaf) in self.leaves[..used].iter().enumerate() {
            self.hulls[number] = leaf.hull(simd, &boxes.rules.layout);
            if has_table {
                self.hulls[number].groups = [i32::MIN, i32::MAX];
            }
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

    /// Takes out those of some candidates that are among the shard's first `scores`.
    #[inline(always)]
    pub(super) fn remove<S: Simd>(&mut self, simd: S, indices: &[u32], scores: usize) {
        self.work.words += indices.len();
        for &index in indices {
            let at = index.wrapping_sub(self.boxes.first_index) as usize;
            if at >= scores {
                continue;
            }
            let place = self.places[self.boxes.row_of(index)] as usize;
            if self.table.is_empty() {
                self.leaves[place / LANES].score[place % LANES] = P::GONE;
            } else {
                self.table[at] = P::GONE;
                self.refresh_lane(simd, place);
            }
            self.work.updates += 1;
        }
    }

    /// Lets some picks remove or decay what they hit.
    #[inline(always)]
    pub(super) fn apply<S: Simd>(&mut self, simd: S, picks: Picks<'_, C>) {
        let boxes = self.boxes;
        let used = *self.used_leaves as usize;
        self.work.joins += 1;
        if self.table.is_empty() {
            let mut work = self.work;
            for (leaf, hull) in self.leaves[..used].iter_mut().zip(&*self.hulls) {
                leaf.catch_up(simd, hull, picks, &boxes, &mut work);
            }
            self.work = work;
            return;
        }

        for number in 0..used {
            self.work.hulls += picks.hulls.len() * LANES;
            for (block, first) in picks.hulls.iter().zip((0..).step_by(LANES)) {
                for lane in lanes_of(block.near(simd, &self.hulls[number], &boxes.rules)) {
                    self.apply_to_table(simd, number, &picks.get(first + lane));
                }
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
    }

    /// Whether every record of an offer is still true. Its bar may have fallen, which is safe.
    #[inline(always)]
    pub(super) fn stands_by(&mut self, offer: &[u32], form: OfferForm) -> bool {
        self.work.updates += form.records();
        let keys = (0..form.records()).map(|number| read_key::<P>(form.record(offer, number)));
        keys.take_while(|key| !key.is_none())
            .all(|key| self.score_of(key.index) == { key.score })
    }

    /// Writes the offer of its best candidates.
    #[inline(never)]
    pub(super) fn make_offer<S: Simd>(&mut self, simd: S, offer: &mut [u32], form: OfferForm) {
        let mut ranks = [Key::<P>::NONE.rank(); MOST_OFFERED + 1];
        let best = &mut ranks[..=form.records()];
        vectorized!(simd, self.find_best(simd, best));

        write_key(offer, Key::<P>::from_rank(best[form.records()]));
        for (number, &rank) in best[..form.records()].iter().enumerate() {
            let mut key = Key::<P>::from_rank(rank);
            if key.is_none() {
                form.write_record(offer, number, key, 0, &[]);
                break;
            }
            // A zero keeps its sign here, and not in a rank.
            key.score = self.score_of(key.index);
            let class = self.boxes.class_of(key.index);
            form.write_record(offer, number, key, class, self.boxes.bytes_of(key.index));
            self.work.moves += 1;
        }
        self.work.joins += 1;
    }

    /// Lowers a sorted list of ranks to the best that the shard has.
    #[inline(always)]
    fn find_best<S: Simd>(&mut self, simd: S, best: &mut [P::Rank]) {
        let leaves = &self.leaves[..*self.used_leaves as usize];
        let threshold = self.boxes.rules.score_threshold;
        let to_beat = |best: &[P::Rank]| Key::from_rank(best[best.len() - 1]).raised(threshold);

        self.work.scores += leaves.len() * LANES;
        for leaf in leaves {
            for lane in lanes_of(leaf.scores(simd).above(Lanes::all(simd, to_beat(best)))) {
                insert(best, leaf.key(lane).rank());
                self.work.updates += 1;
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
