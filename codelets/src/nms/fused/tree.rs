//! Many picks, each of which meets only its neighbours.
//!
//! The candidates are arranged by class and place, and fill *leaves* of sixteen. Above the leaves
//! are levels of *branches*. A branch has a lane for each of sixteen children, which holds the
//! child's hull, its range of classes, and its best candidate:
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
//! down only into live children that it may overlap, and their new bests are carried back up. Hard
//! and soft NMS both take time in proportion to the overlaps that there really are.
//!
//! Invariant: between calls, each lane of a branch holds the best of its child. Hulls and ranges of
//! classes never shrink, which costs time and changes no result.

use std::slice::from_ref;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::i32x16;
use fearless_simd::prelude::*;

use super::contest::Contest;
use super::partition;
use crate::nms::block::{BoxBlock, best, block_words, empty_hull, enclose};
use crate::nms::boxes::{BoxCandidate, Boxes, Pick};
use crate::nms::cost::WorkCount;
use crate::nms::real::{LANES, LaneSet, Lanes, Real, lanes_of};
use crate::nms::rules::Rules;

/// The levels of branches that 2³² candidates need.
const MOST_LEVELS: usize = 7;

/// On a detector's output a pick reaches about this many leaves, and this many branches on each
/// level below the root.
const LEAVES_PER_PICK: usize = 8;
const BRANCHES_PER_PICK: usize = 2;

/// Selecting a median compares each candidate about this many times.
const COMPARISONS_PER_ROUND: usize = 2;

/// The nodes of each level of branches, from the lowest up to the root.
fn level_lens(leaves: usize) -> impl Iterator<Item = usize> {
    let lowest = leaves.div_ceil(LANES).max(1);
    std::iter::successors(Some(lowest), |&len| (len > 1).then(|| len.div_ceil(LANES)))
}

/// The words of the workspace for so many scores.
pub(super) fn words(scores: usize, rules: &Rules) -> usize {
    let leaves = scores.div_ceil(LANES);
    let branches: usize = level_lens(leaves).sum();
    leaves * block_words(rules) + branches * (block_words(rules) + LANES)
}

pub(super) fn typical_work(scores: usize, picks: usize, is_soft: bool) -> WorkCount {
    let levels = level_lens(scores.div_ceil(LANES)).count();
    let branches = picks * (1 + BRANCHES_PER_PICK * (levels - 1));
    let leaves = picks * LEAVES_PER_PICK;

    let mut work = work_to_build(scores);
    add_visits(&mut work, branches, leaves);
    work.overlaps += leaves * LANES;
    work.decays += if is_soft { leaves * LANES } else { 0 };
    work
}

fn work_to_build(candidates: usize) -> WorkCount {
    let rounds = partition::rounds(candidates);
    WorkCount {
        // A candidate is listed, put in its lane, and added to its leaf's hull.
        moves: 3 * candidates,
        updates: COMPARISONS_PER_ROUND * rounds * candidates,
        joins: rounds,
        ..WorkCount::default()
    }
}

/// A branch's four edges and two classes are tested, and every node's best is found again.
#[inline(always)]
fn add_visits(work: &mut WorkCount, branches: usize, leaves: usize) {
    work.coordinates += 4 * LANES * branches;
    work.words += 2 * LANES * branches;
    work.scores += 2 * LANES * (branches + leaves);
    work.joins += branches + leaves;
}

/// A node's lane in its parent.
struct NodeSummary<C: Real, P> {
    /// Its hull, its lowest class, and the index of its best.
    candidate: BoxCandidate<C>,
    highest_class: i32,
    score: P,
}

impl<C: Real, P: Real> NodeSummary<C, P> {
    /// Sums up a node whose lanes' classes reach up to `highest_classes`.
    #[inline(always)]
    fn of<S: Simd>(simd: S, node: &BoxBlock<C, P>, highest_classes: [i32; LANES]) -> Self {
        let mut hull = empty_hull();
        let mut lowest_class = i32::MAX;
        let mut highest_class = i32::MIN;
        for lane in lanes_of(node.live(simd)) {
            let member = node.get(lane);
            hull = enclose(hull, member.corners);
            lowest_class = lowest_class.min(member.class);
            highest_class = highest_class.max(highest_classes[lane]);
        }

        let (score, index) = best(simd, from_ref(node));
        Self {
            candidate: BoxCandidate {
                corners: hull,
                class: lowest_class,
                index,
            },
            highest_class,
            score,
        }
    }
}

pub(super) struct Tree<'a, C: Real, P: Real> {
    leaves: &'a mut [BoxBlock<C, P>],
    /// Level by level, from the lowest. Node `n` of a level has the children from `16 n` on.
    branches: &'a mut [BoxBlock<C, P>],
    /// For each lane of each branch, the other end of its range of classes.
    highest_classes: &'a mut [[i32; LANES]],
    /// Where each level starts among the branches.
    starts: [usize; MOST_LEVELS],
    root_level: usize,
    work: WorkCount,
}

impl<'a, C: Real, P: Real> Tree<'a, C, P> {
    /// The tree of an entry's candidates.
    #[inline(always)]
    pub(super) fn new<S: Simd>(
        simd: S,
        boxes: &Boxes<'_, C, P>,
        scores: &[P],
        workspace: &'a mut [u8],
    ) -> Self {
        let list = &mut workspace[..scores.len() * size_of::<BoxCandidate<C>>()];
        let list: &mut [BoxCandidate<C>] = cast_slice_mut(list);
        let candidates = list_candidates(simd, boxes, scores, list);
        partition::arrange(&mut list[..candidates]);

        let leaf_count = candidates.div_ceil(LANES);
        let branch_count: usize = level_lens(leaf_count).sum();
        let block_bytes = size_of::<BoxBlock<C, P>>();
        let (leaves, rest) = workspace.split_at_mut(leaf_count * block_bytes);
        let (branches, rest) = rest.split_at_mut(branch_count * block_bytes);
        let mut tree = Self {
            leaves: into_leaves(leaves, candidates, scores),
            branches: cast_slice_mut(branches),
            highest_classes: cast_slice_mut(&mut rest[..branch_count * size_of::<[i32; LANES]>()]),
            starts: [0; MOST_LEVELS],
            root_level: 0,
            work: work_to_build(candidates),
        };
        tree.grow_branches(simd);
        tree
    }

    #[inline(always)]
    fn grow_branches<S: Simd>(&mut self, simd: S) {
        self.branches.fill(BoxBlock::EMPTY);
        self.highest_classes.fill([0; LANES]);

        let mut start = 0;
        let mut children = self.leaves.len();
        for (level, len) in level_lens(self.leaves.len()).enumerate() {
            for child in 0..children {
                let (node, highest_classes) = if level == 0 {
                    (&self.leaves[child], self.leaves[child].class)
                } else {
                    let at = self.starts[level - 1] + child;
                    (&self.branches[at], self.highest_classes[at])
                };
                let summary = NodeSummary::of(simd, node, highest_classes);

                let parent = start + child / LANES;
                self.branches[parent].set(child % LANES, summary.candidate, summary.score);
                self.highest_classes[parent][child % LANES] = summary.highest_class;
            }
            self.starts[level] = start;
            self.root_level = level;
            start += len;
            children = len;
        }
    }

    #[inline(always)]
    fn best_of_branch<S: Simd>(&self, simd: S, level: usize, node: usize) -> (P, u32) {
        best(simd, from_ref(&self.branches[self.starts[level] + node]))
    }

    /// The children of a branch in which a pick may change something.
    #[inline(always)]
    fn reach<S: Simd>(&mut self, simd: S, level: usize, node: usize, pick: &Pick<C>) -> LaneSet {
        add_visits(&mut self.work, 1, 0);
        let pick = pick.candidate;
        let at = self.starts[level] + node;
        let branch = &self.branches[at];

        let has_class = branch.classes(simd).simd_le(pick.class)
            & i32x16::load_array(simd, self.highest_classes[at]).simd_ge(pick.class);
        let is_near = has_class & branch.meets(simd, pick.corners);
        // A box without area meets nothing, not even the hulls that hold it.
        let holds_pick = branch.indices(simd).simd_eq(pick.index);
        lanes_of((is_near | holds_pick) & branch.live(simd))
    }

    /// Tells a branch of `level` what the best of one of its children has become.
    #[inline(always)]
    fn report(&mut self, level: usize, child: usize, (score, index): (P, u32)) {
        let parent = &mut self.branches[self.starts[level] + child / LANES];
        parent.score[child % LANES] = score;
        parent.index[child % LANES] = index;
    }
}

impl<C: Real, P: Real> Contest<C, P> for Tree<'_, C, P> {
    #[inline(always)]
    fn best<S: Simd>(&mut self, simd: S, _: &Boxes<'_, C, P>) -> (P, u32) {
        self.best_of_branch(simd, self.root_level, 0)
    }

    /// Walks the tree depth first. It is a loop because a recursive function could not be inlined,
    /// and would lose the SIMD level.
    #[inline(always)]
    fn suppress<S: Simd>(&mut self, simd: S, pick: &Pick<C>, boxes: &Boxes<'_, C, P>) {
        let mut unvisited = [LaneSet::default(); MOST_LEVELS];
        let mut level = self.root_level;
        let mut node = 0;
        unvisited[level] = self.reach(simd, level, node, pick);

        loop {
            match unvisited[level].next() {
                Some(lane) if level == 0 => {
                    let child = node * LANES + lane;
                    let leaf = &mut self.leaves[child];
                    leaf.suppress::<S, true>(simd, pick, boxes, &mut self.work);
                    let best = best(simd, from_ref(leaf));
                    self.report(0, child, best);
                    add_visits(&mut self.work, 0, 1);
                }
                Some(lane) => {
                    level -= 1;
                    node = node * LANES + lane;
                    unvisited[level] = self.reach(simd, level, node, pick);
                }
                None if level == self.root_level => return,
                None => {
                    let best = self.best_of_branch(simd, level, node);
                    self.report(level + 1, node, best);
                    level += 1;
                    node /= LANES;
                }
            }
        }
    }

    #[inline(always)]
    fn work(&self) -> WorkCount {
        self.work
    }
}

/// Lists the candidates, and returns their number.
#[inline(always)]
fn list_candidates<S: Simd, C: Real, P: Real>(
    simd: S,
    boxes: &Boxes<'_, C, P>,
    scores: &[P],
    list: &mut [BoxCandidate<C>],
) -> usize {
    let (vectors, tail) = scores.as_chunks::<LANES>();
    let mut last = [P::GONE; LANES];
    last[..tail.len()].copy_from_slice(tail);

    let bar = Lanes::all(simd, boxes.rules.score_threshold);
    let mut len = 0;
    for number in 0..=vectors.len() {
        let vector = *vectors.get(number).unwrap_or(&last);
        for lane in lanes_of(P::Lanes::<S>::of(simd, vector).above(bar)) {
            list[len] = boxes.candidate((number * LANES + lane) as u32);
            len += 1;
        }
    }
    len
}

/// Turns the list of `candidates` at the start of `bytes` into leaves, where it lies.
///
/// A leaf is larger than its sixteen candidates, so working from the end overwrites only what has
/// been read.
#[inline(never)]
fn into_leaves<'a, C: Real, P: Real>(
    bytes: &'a mut [u8],
    candidates: usize,
    scores: &[P],
) -> &'a mut [BoxBlock<C, P>] {
    for number in (0..candidates.div_ceil(LANES)).rev() {
        let list: &[BoxCandidate<C>] =
            cast_slice(&bytes[..candidates * size_of::<BoxCandidate<C>>()]);
        let mut leaf = BoxBlock::EMPTY;
        for (lane, &candidate) in list[number * LANES..].iter().take(LANES).enumerate() {
            leaf.set(lane, candidate, scores[candidate.index as usize]);
        }
        cast_slice_mut::<u8, BoxBlock<C, P>>(bytes)[number] = leaf;
    }
    cast_slice_mut(bytes)
}
