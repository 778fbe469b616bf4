//! The survivors of hard NMS, found place by place and not score by score.
//!
//! Two candidates are *rivals* if either would hit the other. One that beats all its remaining
//! rivals survives, whatever happens elsewhere, and removes them. So the leaves can be settled in
//! their own order, which keeps each search within the memory of the last, and the survivors sorted
//! afterwards. A candidate that has a better rival waits on a stack until that one is settled:
//!
//! ```text
//! 0.3 ──rival──▶ 0.6 ──rival──▶ 0.9      0.9 survives and removes 0.6, so 0.3 survives too
//! ```
//!
//! Invariant: no candidate that is still *open* is the rival of a survivor.

use fearless_simd::mask32x16;
use fearless_simd::prelude::*;
use poplar_sim::prelude::Context;

use super::intake::into_sorted_ranks;
use super::tree::{self, Tree, Walk};
use crate::nms::boxes::Boxes;
use crate::nms::cost::WorkCount;
use crate::nms::geometry::{Hulls, Pick};
use crate::nms::key::Key;
use crate::nms::lanes::{LANES, LaneSet, lanes_of, vectorized};
use crate::nms::numbers::carve;
use crate::nms::real::Real;

/// The words of the stack and of the open lanes, for so many leaves.
pub(super) fn words(leaves: usize) -> usize {
    leaves * (LANES + size_of::<LaneSet>() / 4)
}

pub(super) fn typical_work(scores: usize, picks: usize) -> WorkCount {
    /// A survivor among a detector's output takes a search that finds a better rival, one that
    /// finds none, and one that removes the rest.
    const SEARCHES_PER_PICK: usize = 3;

    let searches = SEARCHES_PER_PICK * picks;
    let search = WorkCount {
        hulls: LANES * searches * tree::branches_per_walk(scores) + scores,
        overlaps: LANES * searches * tree::LEAVES_PER_PICK,
        moves: scores + picks,
        joins: searches,
        ..WorkCount::default()
    };
    search + WorkCount::sort(picks)
}

/// The ranks of the survivors, best first. They take the place of the leaves. If the run is
/// cancelled, they mean nothing.
#[inline(never)]
pub(super) fn survivors<'a, S: Simd, C: Real, P: Real>(
    simd: S,
    tree: Tree<'a, C, P>,
    boxes: &Boxes<'_, C, P>,
    mut workspace: &mut [u8],
    cx: &Context,
    work: &mut WorkCount,
) -> &'a [P::Rank] {
    let leaves = tree.leaves.len();
    let mut settlement = Settlement {
        tree,
        boxes: *boxes,
        open: carve(&mut workspace, leaves),
        stack: carve(&mut workspace, leaves * LANES),
        nearby: Nearby::NONE,
        work: *work,
    };
    vectorized!(simd, settlement.settle_all(simd, cx));

    *work = settlement.work;
    into_sorted_ranks(simd, settlement.tree.leaves, work)
}

struct Settlement<'a, 'w, C, P> {
    tree: Tree<'a, C, P>,
    boxes: Boxes<'w, C, P>,
    /// For each leaf, the lanes that are live and not yet known to survive.
    open: &'w mut [LaneSet],
    /// *Places*, which count the lanes of all leaves. Each is beaten by the next.
    stack: &'w mut [u32],
    nearby: Nearby<C>,
    work: WorkCount,
}

/// The open leaves that are near one leaf, which saves its sixteen candidates a walk each.
struct Nearby<C> {
    /// That leaf, unless too many were near it.
    of: Option<usize>,
    hulls: Hulls<C>,
    leaves: [u32; LANES],
}

impl<C: Real> Nearby<C> {
    const NONE: Self = Self {
        of: None,
        hulls: Hulls::EMPTY,
        leaves: [0; LANES],
    };
}

impl<C: Real, P: Real> Settlement<'_, '_, C, P> {
    #[inline(always)]
    fn settle_all<S: Simd>(&mut self, simd: S, cx: &Context) {
        for (open, leaf) in self.open.iter_mut().zip(&*self.tree.leaves) {
            *open = lanes_of(leaf.live(simd));
        }
        for leaf in 0..self.open.len() {
            if cx.check_cancelled().is_err() {
                return;
            }
            if !self.open[leaf].is_empty() {
                self.look_round(simd, leaf);
            }
            while let Some(lane) = { self.open[leaf] }.next() {
                self.settle(simd, leaf * LANES + lane);
            }
        }
    }

    /// Lists the leaves near one, if they are few.
    #[inline(always)]
    fn look_round<S: Simd>(&mut self, simd: S, leaf: usize) {
        let rules = &self.boxes.rules;
        let mut walk = Walk::new(self.tree.hull_of(leaf), u32::MAX);
        self.tree.start(simd, &mut walk, rules, &mut self.work);

        self.nearby = Nearby::NONE;
        for lane in 0..LANES {
            let Some(other) =
                self.tree
                    .next_leaf::<S, false>(simd, &mut walk, rules, &mut self.work)
            else {
                self.nearby.of = Some(leaf);
                return;
            };
            self.nearby.hulls.set(lane, self.tree.hull_of(other));
            self.nearby.leaves[lane] = other as u32;
        }
    }

    /// Settles the candidate at a place, and whichever it has to wait for.
    #[inline(always)]
    fn settle<S: Simd>(&mut self, simd: S, mut place: usize) {
        let mut depth = 0;
        loop {
            let leaf = &self.tree.leaves[place / LANES];
            let key = leaf.key(place);
            if !key.is_none() {
                let pick = Pick::new(&self.boxes, leaf.get(place));
                let rival = self.search::<S, false>(simd, place, &pick);
                if let Some((_, better)) = rival.filter(|(rival, _)| rival.beats(key)) {
                    self.stack[depth] = place as u32;
                    depth += 1;
                    place = better;
                    continue;
                }

                if rival.is_some() {
                    self.search::<S, true>(simd, place, &pick);
                }
                self.close(simd, place / LANES, LaneSet(1 << (place % LANES)));
            }

            if depth == 0 {
                return;
            }
            depth -= 1;
            place = self.stack[depth] as usize;
        }
    }

    /// Finds the open rivals of the candidate at a place. With `REMOVES` it removes them, and
    /// otherwise it returns the best one's key and place.
    #[inline(always)]
    fn search<S: Simd, const REMOVES: bool>(
        &mut self,
        simd: S,
        place: usize,
        pick: &Pick<'_, C>,
    ) -> Option<(Key<P>, usize)> {
        let rules = self.boxes.rules;
        let mut best = None;
        self.work.joins += 1;
        if self.nearby.of == Some(place / LANES) {
            self.work.hulls += LANES;
            for lane in lanes_of(self.nearby.hulls.near(simd, &pick.hull, &rules)) {
                let leaf = self.nearby.leaves[lane % LANES] as usize;
                self.search_leaf::<S, REMOVES>(simd, leaf, place, pick, &mut best);
            }
        } else {
            let mut walk = Walk::new(pick.hull, u32::MAX);
            self.tree.start(simd, &mut walk, &rules, &mut self.work);
            while let Some(leaf) =
                self.tree
                    .next_leaf::<S, false>(simd, &mut walk, &rules, &mut self.work)
            {
                self.search_leaf::<S, REMOVES>(simd, leaf, place, pick, &mut best);
            }
        }
        best
    }

    #[inline(always)]
    fn search_leaf<S: Simd, const REMOVES: bool>(
        &mut self,
        simd: S,
        number: usize,
        place: usize,
        pick: &Pick<'_, C>,
        best: &mut Option<(Key<P>, usize)>,
    ) {
        let leaf = &mut self.tree.leaves[number];
        let own_lane = u64::from(number == place / LANES) << (place % LANES);
        let others = mask32x16::from_bitmask(simd, self.open[number].0 & !own_lane);
        let among = others & leaf.in_group(simd, pick.group());
        let (_, hit) = leaf.hits::<S, false>(simd, among, pick, &self.boxes, &mut self.work);
        if !hit.any_true() {
            return;
        }

        if REMOVES {
            leaf.remove(simd, hit);
            self.close(simd, number, lanes_of(hit));
            return;
        }
        for lane in lanes_of(hit) {
            if best.is_none_or(|(best, _)| leaf.key(lane).beats(best)) {
                *best = Some((leaf.key(lane), number * LANES + lane));
            }
        }
    }

    #[inline(always)]
    fn close<S: Simd>(&mut self, simd: S, leaf: usize, lanes: LaneSet) {
        self.open[leaf].0 &= !lanes.0;
        if self.open[leaf].is_empty() {
            self.tree.retire(simd, leaf);
        }
    }
}
