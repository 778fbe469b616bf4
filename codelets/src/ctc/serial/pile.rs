//! Puts candidates on the pile, and keeps the best of them.

use fearless_simd::{f32x16, prelude::*, u32x16};

use super::memory::{Pile, Search, blocks, blocks_mut};
use crate::ctc::record::{Class, IMPOSSIBLE, LANES};
use crate::stream::for_each_loaded;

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
}
