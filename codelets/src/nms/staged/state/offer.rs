//! Finds a shard's best candidates, and writes them as its offer.

use fearless_simd::prelude::*;

use super::Shard;
use crate::nms::key::Key;
use crate::nms::lanes::{LANES, Lanes, lanes_of, vectorized};
use crate::nms::real::Real;
use crate::nms::scan::for_each_above;
use crate::nms::staged::record::{MOST_OFFERED, OfferForm, write_key};
use crate::stream::prefetch_element;

impl<C: Real, P: Real> Shard<'_, C, P> {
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

    /// Whether every record of an offer is still true. Its bar may have fallen, which is safe.
    #[inline(always)]
    pub(in crate::nms::staged) fn stands_by(&mut self, offer: &[u32], form: OfferForm) -> bool {
        self.work.updates += form.records();
        let mut records = form.keys_above(offer, Key::<P>::NONE).zip(&*self.offered);
        records.all(|(key, &index)| self.score_of(index) == { key.score })
    }

    /// Writes the offer of its best candidates.
    #[inline(never)]
    pub(in crate::nms::staged) fn make_offer<S: Simd>(
        &mut self,
        simd: S,
        offer: &mut [u32],
        form: OfferForm,
    ) {
        let mut ranks = [Key::<P>::NONE.rank(); MOST_OFFERED + 1];
        let best = &mut ranks[..=form.records()];
        vectorized!(simd, self.find_best(simd, best));

        for key in best.iter().map(|&rank| Key::<P>::from_rank(rank)) {
            if !key.is_none() {
                self.prefetch_record(key.index);
            }
        }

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

    /// Asks for what a candidate's record is made of to be brought into the cache.
    #[inline(always)]
    fn prefetch_record(&self, index: u32) {
        let layout = self.boxes.rules.layout;
        let (number, _) = layout.split(index - self.boxes.first_index);
        self.boxes.prefetch(index);
        prefetch_element(self.places, self.boxes.row_of(index));
        prefetch_element(self.origins, number as usize);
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

    /// Asks for the keys of each leaf whose peak beats a score.
    #[inline(always)]
    fn prefetch_keys_above<S: Simd>(&self, simd: S, score: P) {
        for (block, leaves) in self.peaks.iter().zip(self.leaves.chunks(LANES)) {
            let peaks = P::Lanes::<S>::of(simd, block.0);
            for number in lanes_of(peaks.above(Lanes::all(simd, score))) {
                leaves[number].prefetch_keys();
            }
        }
    }

    /// Lowers a sorted list of ranks to the best that the shard has.
    #[inline(always)]
    fn find_best<S: Simd>(&mut self, simd: S, best: &mut [P::Rank]) {
        let threshold = self.floor_of_best(simd, best.len());
        let to_beat = |best: &[P::Rank]| Key::from_rank(best[best.len() - 1]).raised(threshold);

        self.prefetch_keys_above(simd, threshold);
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
