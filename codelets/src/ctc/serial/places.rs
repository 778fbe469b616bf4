//! Finds the places of the pile's candidates, in the order of their scores.
//!
//! A candidate's place is the number that come before it. For a small pile it is quicker to
//! count those, a vector at a time and with no branch, than to sort.

use bytemuck::cast_slice_mut;
use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*, u32x16};

use super::memory::{Pile, blocks, blocks_mut};
use crate::ctc::record::LANES;
use crate::ranking;
use crate::sort::words;
use crate::stream::for_each_loaded;

/// Counting takes time as the square of the pile, and loses to a sort past about this many.
const MOST_COUNTED: usize = 64;

impl Pile<'_> {
    /// Finds the places of the first `len`.
    #[inline(always)]
    pub(super) fn find_places<S: Simd>(&mut self, simd: S, len: usize) {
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
            for &rival in &self.scores[..len] {
                higher -= block.simd_lt(rival).to_vector().cast_unsigned();
            }
            higher.store_array(places);
            sums += higher;
        }

        // Each pair of different scores has been counted once.
        2 * sums.reduce_sum() as usize + len == len * len
    }

    /// Finds the places of the first `len` by sorting words of 32 bits, which takes a quarter of the
    /// time that whole keys would. Each has a score's *grade*, above its index.
    pub(super) fn sort_places(&mut self, level: Level, len: usize) {
        let index_bits = len.next_power_of_two().ilog2();
        let index_mask = !(-1 << index_bits);

        let lanes = len.next_multiple_of(LANES);
        let (graded, spare) = cast_slice_mut(self.keys).split_at_mut(lanes);
        // Padding with one of the scores leaves their spread as it is.
        let any_score = self.scores[0];
        self.scores[len..][..LANES].fill(any_score);
        let scores = &self.scores[..lanes];
        dispatch!(level, simd => grade(simd, scores, index_bits, graded));

        let graded = &mut graded[..len];
        words::sort(level, graded, spare);

        let places = &mut self.places[..lanes];
        if write_places(graded, index_mask, scores, places) {
            return;
        }

        // Some scores that differ share a grade, and are in the order of their indices.
        for alike in graded.chunk_by_mut(|a, b| (a ^ b) & !index_mask == 0) {
            alike.sort_unstable_by_key(|&word| {
                // Adding zero turns −0 into +0, so that the two tie.
                let index = (word & index_mask) as u32;
                ranking::key(scores[index as usize] + 0.0, index)
            });
        }
        write_places(graded, index_mask, scores, places);
    }
}

/// Gives the candidate of each sorted word its place. Returns whether their scores descend.
#[inline(never)]
fn write_places(graded: &[i32], index_mask: i32, scores: &[f32], places: &mut [u32]) -> bool {
    let index_of = |word: i32| (word & index_mask) as usize;
    for_each_loaded(graded, |place, word| places[index_of(word)] = place as u32);

    let ranked = graded.iter().map(|&word| scores[index_of(word)]);
    ranked.is_sorted_by(|higher, lower| higher >= lower)
}

/// Writes a word for each of some whole blocks of scores. A grade counts equal steps down from the
/// best score, so a higher score never has a later one, and only very close scores share one.
#[inline(always)]
fn grade<S: Simd>(simd: S, scores: &[f32], index_bits: u32, graded: &mut [i32]) {
    /// The share of the grades that is used, which leaves room for rounding.
    const USED: f32 = 0.99;
    /// Scores that are all as close as this may as well share a grade.
    const LEAST_SPREAD: f32 = 1e-20;

    let blocks = scores.as_chunks::<LANES>().0;
    let mut best = f32x16::splat(simd, f32::MIN);
    let mut worst = f32x16::splat(simd, f32::MAX);
    for block in blocks {
        best = best.max(f32x16::load_array_ref(simd, block));
        worst = worst.min(f32x16::load_array_ref(simd, block));
    }
    let best = best.reduce_max().min(f32::MAX);
    let spread = (best - worst.reduce_min()).clamp(LEAST_SPREAD, f32::MAX);
    let per_score = USED * (i32::MAX >> index_bits) as f32 / spread;

    let mut indices = i32x16::from_fn(simd, |lane| lane as i32);
    for (block, graded) in blocks.iter().zip(graded.as_chunks_mut().0) {
        let behind = f32x16::splat(simd, best) - f32x16::load_array_ref(simd, block);
        let grades: i32x16<S> = (behind.max(0.0).min(spread) * per_score).to_int();
        (grades << index_bits | indices).store_array(graded);
        indices += LANES as i32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ctc::record::IMPOSSIBLE;

    #[test]
    fn sorted_places_follow_the_scores_however_they_are_spread() {
        let scrambled = |index: usize| (index * 7919 % 1009) as f32;
        let spreads: [&dyn Fn(usize) -> f32; 5] = [
            &|index| -scrambled(index) / 64.0,
            &|index| [0.0, -0.0, -1.5][index % 3],
            &|index| -scrambled(index) * 1e-42,
            &|index| [f32::MIN, f32::MAX, scrambled(index)][index.min(2)],
            &|index| [IMPOSSIBLE, -scrambled(index)][index % 2],
        ];
        for (spread, len) in spreads
            .iter()
            .flat_map(|f| [0, 1, 65, 256, 1500].map(|n| (f, n)))
        {
            let room = len + 2 * LANES;
            let mut pile = Pile {
                keys: &mut vec![0; 2 * room],
                scores: &mut Vec::from_iter((0..room).map(spread)),
                descents: &mut [],
                places: &mut vec![0; room],
                slots: &mut [],
            };
            pile.sort_places(Level::new(), len);

            let mut order = Vec::from_iter(0..len);
            order.sort_by(|&a, &b| spread(b).partial_cmp(&spread(a)).unwrap());
            assert!(
                (0..)
                    .zip(order)
                    .all(|(place, index)| pile.places[index] == place)
            );
        }
    }
}
