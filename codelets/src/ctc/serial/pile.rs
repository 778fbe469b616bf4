//! Puts candidates on the pile, and finds their places in the order of their scores.
//!
//! A candidate's place is the number that come before it. For a small pile it is quicker to
//! count those, a vector at a time and with no branch, than to sort.

use bytemuck::cast_slice_mut;
use fearless_simd::{Level, dispatch, f32x16, i32x16, prelude::*, u32x16};

use super::memory::{Pile, Search, blocks, blocks_mut};
use crate::ctc::order;
use crate::ctc::record::{Class, IMPOSSIBLE, LANES};
use crate::sort::words;
use crate::stream::for_each_loaded;

/// Counting takes time as the square of the pile, and loses to a sort past about this many.
const MOST_COUNTED: usize = 64;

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

        let (copies, _) = pile.places.split_at(self.head.piled_copies as usize);
        let kept_copies = copies.iter().map(|&place| u32::from(place < width)).sum();

        let mut kept = 0;
        let mut worst = f32::INFINITY;
        for_each_loaded(&pile.places[..len], |index, place| {
            let score = pile.scores[index];
            pile.scores[kept] = score;
            pile.descents[kept] = pile.descents[index];
            if let Some(&slot) = pile.slots.get(index) {
                pile.slots[kept] = slot;
            }

            worst = if place == width - 1 { score } else { worst };
            kept += usize::from(place < width);
        });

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
                order::key(scores[index as usize] + 0.0, index)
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
