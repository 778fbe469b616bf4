//! The candidates that have entered, held so that a pick meets only its neighbours.
//!
//! Above the leaves are levels of *branches*. A branch has a lane for each of sixteen children,
//! which holds the child's hull and its best candidate:
//!
//! ```text
//! root        │ 0.9 │ 0.7 │ …
//!                │     └──────────────┐
//! branches    │ 0.4 │ 0.9 │ …      │ 0.7 │ gone │ …
//!                      │
//! leaves            │ 0.2 │ 0.9 │ gone │ …
//! ```
//!
//! So it is at once an R-tree and a knock-out tournament. The next pick is the root's best. It goes
//! down only into live children that it is near, and their new bests are carried back up.
//!
//! Invariant: between calls, each lane of a branch holds the best of its child. Hulls never shrink,
//! which costs time and changes no result.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{mask32x16, u32x16};

use crate::nms::boxes::Boxes;
use crate::nms::cost::WorkCount;
use crate::nms::geometry::{Hull, Hulls, Leaf, Pick, hull_words};
use crate::nms::key::Key;
use crate::nms::lanes::{LANES, LaneSet, Lanes, lanes_of, vectorized};
use crate::nms::layout::Layout;
use crate::nms::numbers::carve;
use crate::nms::real::{Real, words_of};
use crate::nms::rules::Rules;

/// The levels of branches that 2³² candidates need.
const MOST_LEVELS: usize = 8;

/// On a detector's output a pick reaches about this many leaves, and this many branches on each
/// level below the root.
pub(super) const LEAVES_PER_PICK: usize = 4;
const BRANCHES_PER_PICK: usize = 2;

/// The nodes of each level of branches, from the lowest up to the root.
fn level_lens(leaves: usize) -> impl Iterator<Item = usize> {
    let lowest = leaves.div_ceil(LANES).max(1);
    std::iter::successors(Some(lowest), |&len| (len > 1).then(|| len.div_ceil(LANES)))
}

fn branches_over(leaves: usize) -> usize {
    level_lens(leaves).sum()
}

/// The words of the branches over so many leaves.
pub(super) fn words(leaves: usize, layout: &Layout) -> usize {
    let lane_words = hull_words(layout) + 1 + words_of(layout.score_type);
    branches_over(leaves) * LANES * lane_words
}

/// The branches that a typical walk visits, among so many candidates.
pub(super) fn branches_per_walk(candidates: usize) -> usize {
    1 + BRANCHES_PER_PICK * (level_lens(candidates.div_ceil(LANES)).count() - 1)
}

pub(super) fn typical_work<C, P>(scores: usize, picks: usize, rules: &Rules<C, P>) -> WorkCount {
    let branches = picks * branches_per_walk(scores);
    let leaves = picks * LEAVES_PER_PICK;
    WorkCount {
        scores: 2 * LANES * (branches + leaves),
        hulls: LANES * branches + scores,
        overlaps: LANES * leaves,
        decays: if rules.is_soft() { LANES * leaves } else { 0 },
        moves: scores + picks,
        joins: picks,
        ..WorkCount::default()
    }
}

/// The best of each child of a branch.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Bests<P> {
    index: [u32; LANES],
    score: [P; LANES],
}

impl<P: Real> Bests<P> {
    const NONE: Self = Self {
        index: [0; LANES],
        score: [P::GONE; LANES],
    };

    #[inline(always)]
    fn live<S: Simd>(&self, simd: S) -> mask32x16<S> {
        P::Lanes::<S>::of(simd, self.score).above(Lanes::all(simd, P::GONE))
    }

    #[inline(always)]
    fn best<S: Simd>(&self, simd: S) -> Key<P> {
        Key::best_of(simd, Lanes::of(simd, self.score), self.index)
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, best: Key<P>) {
        self.score[lane] = best.score;
        self.index[lane] = best.index;
    }
}

pub(super) struct Tree<'a, C, P> {
    pub(super) leaves: &'a mut [Leaf<C, P>],
    /// For each branch, level by level from the lowest. Node `n` of a level has the children from
    /// `16 n` on.
    hulls: &'a mut [Hulls<C>],
    /// Likewise.
    bests: &'a mut [Bests<P>],
    /// Where each level starts among the branches.
    starts: [usize; MOST_LEVELS],
    root_level: usize,
}

/// A search for the leaves that are near a hull, or whose best has an index.
///
/// It goes depth first. It is a loop because a recursive function could not be inlined, and would
/// lose the SIMD level.
pub(super) struct Walk<C> {
    hull: Hull<C>,
    index: u32,
    /// For each branch on the way from the root, the children that are still to be visited.
    unvisited: [LaneSet; MOST_LEVELS],
    level: usize,
    node: usize,
}

impl<C: Real> Walk<C> {
    #[inline(always)]
    pub(super) fn new(hull: Hull<C>, index: u32) -> Self {
        Self {
            hull,
            index,
            unvisited: [LaneSet::default(); MOST_LEVELS],
            level: 0,
            node: 0,
        }
    }
}

impl<'a, C: Real, P: Real> Tree<'a, C, P> {
    /// The tree over some leaves. `room` is at least the [`words`] for them.
    #[inline(never)]
    pub(super) fn grow<S: Simd>(
        simd: S,
        leaves: &'a mut [Leaf<C, P>],
        mut room: &'a mut [u8],
        rules: &Rules<C, P>,
        work: &mut WorkCount,
    ) -> Self {
        let branches = branches_over(leaves.len());
        let mut tree = Self {
            leaves,
            hulls: carve(&mut room, branches),
            bests: carve(&mut room, branches),
            starts: [0; MOST_LEVELS],
            root_level: 0,
        };
        vectorized!(simd, tree.fill_branches(simd, &rules.layout));
        work.hulls += tree.leaves.len() * LANES;
        work.joins += 1;
        tree
    }

    #[inline(always)]
    fn fill_branches<S: Simd>(&mut self, simd: S, layout: &Layout) {
        let mut start = 0;
        let mut children = self.leaves.len();
        for (level, len) in level_lens(children).enumerate() {
            // Only the last branch of a level can have lanes left over.
            self.hulls[start + len - 1] = Hulls::EMPTY;
            self.bests[start + len - 1] = Bests::NONE;
            for child in 0..children {
                let (hull, best) = if level == 0 {
                    let leaf = &self.leaves[child];
                    (leaf.hull(simd, layout), leaf.best(simd))
                } else {
                    let branch = self.branch(level - 1, child);
                    let bests = &self.bests[branch];
                    (
                        self.hulls[branch].joined(simd, bests.live(simd)),
                        bests.best(simd),
                    )
                };
                let parent = start + child / LANES;
                self.hulls[parent].set(child % LANES, hull);
                self.bests[parent].set(child % LANES, best);
            }

            self.starts[level] = start;
            self.root_level = level;
            start += len;
            children = len;
        }
    }

    /// Where a node of a level is among the branches.
    #[inline(always)]
    fn branch(&self, level: usize, node: usize) -> usize {
        self.starts[level % MOST_LEVELS] + node
    }

    /// The best candidate that remains. It has the score [`Real::GONE`] if none does.
    #[inline(always)]
    pub(super) fn best<S: Simd>(&self, simd: S) -> Key<P> {
        self.bests[self.branch(self.root_level, 0)].best(simd)
    }

    /// Takes out the best candidate, which has this index. If it is a pick, it is then applied to
    /// the others.
    #[inline(always)]
    pub(super) fn take_out<S: Simd>(
        &mut self,
        simd: S,
        index: u32,
        pick: Option<&Pick<'_, C>>,
        boxes: &Boxes<'_, C, P>,
        work: &mut WorkCount,
    ) {
        let hull = pick.map_or(Hull::EMPTY, |pick| pick.hull);
        let mut walk = Walk::new(hull, index);
        self.start(simd, &mut walk, &boxes.rules, work);
        while let Some(number) = self.next_leaf::<S, true>(simd, &mut walk, &boxes.rules, work) {
            let leaf = &mut self.leaves[number];
            let mut scores = leaf.scores_without(simd, index);
            if let Some(pick) = pick {
                scores = leaf.apply::<S, false>(simd, scores, pick, boxes, work);
            }
            leaf.score = scores.values();

            let best = Key::best_of(simd, scores, leaf.index);
            self.bests[number / LANES].set(number % LANES, best);
            work.scores += 2 * LANES;
        }
        work.joins += 1;
    }

    #[inline(always)]
    pub(super) fn hull_of(&self, leaf: usize) -> Hull<C> {
        self.hulls[leaf / LANES].get(leaf)
    }

    /// Hides a leaf from later walks, and any branch that has no other. The tree's bests mean
    /// nothing afterwards.
    #[inline(always)]
    pub(super) fn retire<S: Simd>(&mut self, simd: S, leaf: usize) {
        let mut child = leaf;
        for start in &self.starts[..=self.root_level] {
            let parent = &mut self.bests[start + child / LANES];
            parent.score[child % LANES] = P::GONE;
            if parent.live(simd).any_true() {
                return;
            }
            child /= LANES;
        }
    }

    /// Sets a new walk at the root.
    #[inline(always)]
    pub(super) fn start<S: Simd>(
        &self,
        simd: S,
        walk: &mut Walk<C>,
        rules: &Rules<C, P>,
        work: &mut WorkCount,
    ) {
        walk.level = self.root_level;
        self.enter(simd, walk, rules, work);
    }

    /// Finds the children that a walk must visit in the branch that it has come to.
    #[inline(always)]
    fn enter<S: Simd>(
        &self,
        simd: S,
        walk: &mut Walk<C>,
        rules: &Rules<C, P>,
        work: &mut WorkCount,
    ) {
        let branch = self.branch(walk.level, walk.node);
        let bests = &self.bests[branch];
        // A box without area is near nothing, not even the hulls that hold it.
        let has_index = u32x16::load_array(simd, bests.index).simd_eq(walk.index);
        let is_wanted = self.hulls[branch].near(simd, &walk.hull, rules) | has_index;
        walk.unvisited[walk.level % MOST_LEVELS] = lanes_of(is_wanted & bests.live(simd));
        work.hulls += LANES;
    }

    /// The number of a walk's next leaf. With `CARRIES_BESTS`, each branch that the walk leaves
    /// tells its parent what its best has become.
    #[inline(always)]
    pub(super) fn next_leaf<S: Simd, const CARRIES_BESTS: bool>(
        &mut self,
        simd: S,
        walk: &mut Walk<C>,
        rules: &Rules<C, P>,
        work: &mut WorkCount,
    ) -> Option<usize> {
        loop {
            match walk.unvisited[walk.level % MOST_LEVELS].next() {
                Some(lane) if walk.level == 0 => return Some(walk.node * LANES + lane),
                Some(lane) => {
                    walk.level -= 1;
                    walk.node = walk.node * LANES + lane;
                    self.enter(simd, walk, rules, work);
                }
                None if walk.level == self.root_level => return None,
                None => {
                    if CARRIES_BESTS {
                        let best = self.bests[self.branch(walk.level, walk.node)].best(simd);
                        let parent = self.starts[walk.level + 1] + walk.node / LANES;
                        self.bests[parent].set(walk.node % LANES, best);
                        work.scores += 2 * LANES;
                    }
                    walk.level += 1;
                    walk.node /= LANES;
                }
            }
        }
    }
}
