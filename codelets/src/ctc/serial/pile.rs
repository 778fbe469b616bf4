//! Puts candidates on the pile, and finds their places in the order of their scores.
//!
//! A candidate's place is the number that come before it. For a pile of the usual size it is
//! quicker to count those, a vector at a time and with no branch, than to sort.

use bytemuck::cast_slice_mut;
use fearless_simd::{Level, f32x8, f32x16, prelude::*, u32x8, u32x16};

use super::memory::{Pile, Search, blocks, blocks_mut};
use crate::ctc::order;
use crate::ctc::record::{Class, IMPOSSIBLE, LANES};

/// Counting takes time as the square of the pile, and loses to a sort past about this many.
const MOST_COUNTED: usize = 512;
/// Past this many, it pays to [`sift`] the pile for each block before counting.
const MOST_UNSIFTED: usize = 64;

impl Search<'_> {
    #[inline(always)]
    pub(super) fn pile_copies<S: Simd>(&mut self, simd: S) {
        let lanes = self.lanes();
        let scores = blocks(self.copies.scores, lanes);
        self.head.piled = self
            .pile
            .add(simd, 0, scores, self.head.floor, self.word_of(None));
        self.head.piled_copies = self.head.piled;
    }

    #[inline(always)]
    pub(super) fn pile_row<S: Simd>(&mut self, simd: S) {
        let lanes = self.head.row_lanes as usize;
        let first_descent = self.word_of(Some(self.head.row_class.class));
        let scores = blocks(self.row.scores, lanes);
        let before = self.head.piled;
        self.head.piled = (self.pile).add(simd, before, scores, self.head.floor, first_descent);

        if self.judge.is_some() {
            for index in before as usize..self.head.piled as usize {
                let beam = self.pile.descents[index] - first_descent;
                self.pile.slots[index] = self.row.slots[beam as usize];
            }
        }
    }

    /// The word of the first beam's descent by a label or by none.
    #[inline(always)]
    fn word_of(&self, label: Option<Class>) -> u32 {
        bytemuck::cast(self.format.history().descent(0, label))
    }

    /// Keeps only as many as can win. A later candidate must then beat the worst of them outright.
    #[inline(always)]
    pub(super) fn cut_pile<S: Simd>(&mut self, simd: S) {
        let len = self.head.piled as usize;
        let width = self.format.frames.width;
        let pile = &mut self.pile;
        pile.find_places(simd, len);

        let mut kept = 0;
        let mut kept_copies = 0;
        let mut worst = f32::INFINITY;
        for index in 0..len {
            let place = pile.places[index];
            let score = pile.scores[index];
            pile.scores[kept] = score;
            pile.descents[kept] = pile.descents[index];
            if let Some(&slot) = pile.slots.get(index) {
                pile.slots[kept] = slot;
            }

            worst = if place == width - 1 { score } else { worst };
            kept += usize::from(place < width);
            kept_copies += u32::from(place < width && index < self.head.piled_copies as usize);
        }

        self.head.piled = width;
        self.head.piled_copies = kept_copies;
        self.head.floor = self.head.floor.max(worst.next_up());
    }

    /// Gives each winner its place and sends the losers nowhere. Returns how many have won.
    #[inline(always)]
    pub(super) fn choose_winners<S: Simd>(&mut self, simd: S) -> usize {
        let len = self.head.piled as usize;
        self.pile.find_places(simd, len);

        let mut winners = len.min(self.width());
        if self.format.margin < f32::INFINITY {
            winners = winners.min(self.pile.count_near_best(simd, len, self.format.margin));
        }

        let nowhere = u32x16::splat(simd, self.nowhere());
        for block in blocks_mut(self.pile.places, len.next_multiple_of(LANES)) {
            let places = u32x16::load_array_ref(simd, block);
            let has_won = places.simd_lt(winners as u32);
            has_won.select(places, nowhere).store_array(block);
        }
        winners
    }
}

impl Pile<'_> {
    /// Adds to the first `len` the scores that reach the floor, and returns the new length. Their
    /// descents are consecutive words.
    #[inline(always)]
    fn add<S: Simd>(
        &mut self,
        simd: S,
        len: u32,
        scores: &[[f32; LANES]],
        floor: f32,
        first_descent: u32,
    ) -> u32 {
        let mut len = len as usize;
        for (block, first) in scores.iter().zip((first_descent..).step_by(LANES)) {
            let scores = f32x16::load_array_ref(simd, block);
            let mut reaching = scores.simd_ge(floor).to_bitmask();

            // The beams are in order, so most often those that reach it are the first few.
            if reaching & (reaching + 1) == 0 {
                let descents = u32x16::from_fn(simd, |lane| lane as u32) + first;
                scores.store_slice(&mut self.scores[len..][..LANES]);
                descents.store_slice(&mut self.descents[len..][..LANES]);
                len += reaching.count_ones() as usize;
                continue;
            }
            while reaching != 0 {
                let lane = reaching.trailing_zeros();
                self.scores[len] = block[lane as usize % LANES];
                self.descents[len] = first + lane;
                len += 1;
                reaching &= reaching - 1;
            }
        }
        len as u32
    }

    /// How many of the first `len` are at most a margin behind the best.
    #[inline(always)]
    fn count_near_best<S: Simd>(&mut self, simd: S, len: usize, margin: f32) -> usize {
        self.scores[len..][..LANES].fill(IMPOSSIBLE);
        let scores = blocks(self.scores, len.next_multiple_of(LANES));

        let mut best = f32x16::splat(simd, IMPOSSIBLE);
        for block in scores {
            best = best.max(f32x16::load_array_ref(simd, block));
        }
        let least = (best.reduce_max() - margin).max(f32::MIN);

        let mut near = 0;
        for block in scores {
            let is_near = f32x16::load_array_ref(simd, block).simd_ge(least);
            near += is_near.to_bitmask().count_ones() as usize;
        }
        near
    }

    /// Finds the places of the first `len`.
    #[inline(always)]
    fn find_places<S: Simd>(&mut self, simd: S, len: usize) {
        let scores = &self.scores[..len];
        let neighbours = scores.iter().zip(scores.iter().skip(1));
        if len > 2 * LANES && neighbours.fold(true, |all, (a, b)| all & (a >= b)) {
            for (place, index) in self.places[..len].iter_mut().zip(0..) {
                *place = index;
            }
        } else if len > MOST_COUNTED || !self.count_places(simd, len) {
            self.sort_places(simd.level(), len);
        }
    }

    /// Counts the higher scores for each. Returns whether that settles the places, as it does unless
    /// some scores are equal.
    #[inline(always)]
    fn count_places<S: Simd>(&mut self, simd: S, len: usize) -> bool {
        let lanes = len.next_multiple_of(LANES);
        // NaN is neither higher nor lower than anything.
        self.scores[len..][..LANES].fill(f32::NAN);

        let mut sums = u32x16::splat(simd, 0);
        let scores = blocks(self.scores, lanes);
        for (places, block) in blocks_mut(self.places, lanes).iter_mut().zip(scores) {
            let block = f32x16::load_array_ref(simd, block);
            let mut higher = u32x16::splat(simd, 0);
            let mut rivals = &self.scores[..len];
            if len > MOST_UNSIFTED {
                let room = cast_slice_mut(self.keys);
                let (above_all, among) = sift(block, &self.scores[..lanes], room);
                higher = block.simd_eq(block).select(higher + above_all, higher);
                rivals = &room[..among];
            }

            for &rival in rivals {
                higher -= block.simd_lt(rival).to_vector().cast_unsigned();
            }
            higher.store_array(places);
            sums += higher;
        }

        // Each pair of different scores has been counted once.
        2 * sums.reduce_sum() as usize + len == len * len
    }

    pub(super) fn sort_places(&mut self, level: Level, len: usize) {
        let (keys, spare) = self.keys[..2 * len].split_at_mut(len);
        for (index, (key, &score)) in (0..).zip(keys.iter_mut().zip(&*self.scores)) {
            // Adding zero turns −0 into +0, so that the two tie.
            *key = order::key(score + 0.0, index);
        }

        order::sort(level, keys, spare);
        for (place, &key) in (0..).zip(&*keys) {
            self.places[order::tie_break(key) as usize] = place;
        }
    }
}

/// Counts the scores that are above all of a block, and copies to `room` those that are above only
/// some. Returns both counts. The pile is mostly in runs that descend, so the second are few.
#[inline(always)]
fn sift<S: Simd>(block: f32x16<S>, scores: &[f32], room: &mut [f32]) -> (u32, usize) {
    let highest = block.reduce_max_precise();
    let lowest = block.reduce_min_precise();

    let mut above_all = u32x8::splat(block.simd, 0);
    let mut among = 0;
    for vector in scores.as_chunks().0 {
        let scores = f32x8::load_array_ref(block.simd, vector);
        let is_above_all = scores.simd_gt(highest);
        let is_among = scores.simd_gt(lowest) & !is_above_all;
        above_all -= is_above_all.to_vector().cast_unsigned();
        scores
            .compress(is_among)
            .store_slice(&mut room[among..][..vector.len()]);
        among += is_among.to_bitmask().count_ones() as usize;
    }
    (above_all.reduce_sum(), among)
}
