//! Applies a pass's picks to a shard.
//!
//! The shards of a large entry leave the caches between two passes. So the leaves that the picks
//! are near are first listed and asked for, and only then read, in the same order.

use bytemuck::bytes_of;
use fearless_simd::prelude::*;

use super::Shard;
use crate::nms::geometry::{Pick, Picks, decay_factors};
use crate::nms::lanes::{LANES, Lanes, lanes_of, vectorized};
use crate::nms::real::Real;
use crate::stream::prefetch_start;

/// The numbers of a pick and of a leaf that it is near.
#[derive(Clone, Copy, Default)]
struct Meeting {
    pick: u32,
    leaf: u32,
}

/// Those that have been found and not yet applied.
#[derive(Default)]
struct Meetings {
    list: [Meeting; 2 * LANES],
    len: usize,
}

impl<C: Real, P: Real> Shard<'_, C, P> {
    /// Lets some picks remove or decay what they hit.
    #[inline(always)]
    pub(in crate::nms::staged) fn apply<S: Simd>(&mut self, simd: S, picks: Picks<'_, C>) {
        let rules = self.boxes.rules;
        let hull = *self.hull;
        self.work.joins += 1;
        self.work.hulls += picks.hulls.len() * LANES;

        let mut meetings = Meetings::default();
        for (block, first) in picks.hulls.iter().zip((0..).step_by(LANES)) {
            for lane in lanes_of(block.near(simd, &hull, &rules)) {
                self.find_meetings(simd, &picks, first + lane, &mut meetings);
            }
        }
        self.apply_listed(simd, &picks, &mut meetings);
    }

    /// Lists the leaves that a pick is near, and asks for them to be brought into the cache.
    #[inline(always)]
    fn find_meetings<S: Simd>(
        &mut self,
        simd: S,
        picks: &Picks<'_, C>,
        pick: usize,
        meetings: &mut Meetings,
    ) {
        let hull = picks.get(pick).hull;
        let used = *self.used_leaves as usize;
        self.work.hulls += used;
        for block in 0..used.div_ceil(LANES) {
            if meetings.len + LANES > meetings.list.len() {
                self.apply_listed(simd, picks, meetings);
            }
            for lane in lanes_of(self.hulls[block].near(simd, &hull, &self.boxes.rules)) {
                let leaf = block * LANES + lane;
                prefetch_start(bytes_of(&self.leaves[leaf]));
                meetings.list[meetings.len] = Meeting {
                    pick: pick as u32,
                    leaf: leaf as u32,
                };
                meetings.len += 1;
            }
        }
    }

    /// Applies each listed pick to its leaf, and empties the list.
    #[inline(never)]
    fn apply_listed<S: Simd>(&mut self, simd: S, picks: &Picks<'_, C>, meetings: &mut Meetings) {
        let len = std::mem::take(&mut meetings.len);
        vectorized!(
            simd,
            for &Meeting { pick, leaf } in &meetings.list[..len] {
                self.apply_to_leaf(simd, leaf as usize, &picks.get(pick as usize));
            }
        );
    }

    #[inline(always)]
    fn apply_to_leaf<S: Simd>(&mut self, simd: S, number: usize, pick: &Pick<'_, C>) {
        if !self.table.is_empty() {
            return self.apply_to_table(simd, number, pick);
        }

        let leaf = &mut self.leaves[number];
        let scores = leaf.scores(simd);
        let left = leaf.apply::<S, false>(simd, scores, pick, &self.boxes, &mut self.work);
        leaf.score = left.values();
        self.refresh_peak(simd, number);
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
}
