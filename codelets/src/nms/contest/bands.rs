//! A few picks from many candidates, most of which are never looked at.
//!
//! Candidates wait in a list, and enter in *bands* of falling score. A new band first catches up
//! with the picks so far. Scores never rise, so the best that has entered is the entry's best as
//! long as it reaches the floor of the last band. When it does not, the next band enters.
//!
//! ```text
//! score ▲   entered   ●  ● ●   ●
//!       │ ─ floor ─ ─ ─ ─ ─ ─ ─ ─
//!       │   waiting   ○ ○○ ○ ○○○ ○ ○○ ○○○○
//! ```
//!
//! In soft NMS, decayed scores stay for later, so the bands join in a tree that knows their best.
//! In hard NMS no score changes, so what is left of a band is sorted, and used up in that order.

use fearless_simd::Simd;

use super::intake::{Intake, sort_lanes};
use super::tree::{self, Tree};
use super::waiting::{self, Waiting};
use super::{Contest, Verdict};
use crate::nms::boxes::Boxes;
use crate::nms::cost::{CANDIDATES_PER_PICK, WorkCount};
use crate::nms::geometry::{Leaf, Pick, PickList, Picks, leaf_words, pick_words};
use crate::nms::key::Key;
use crate::nms::lanes::{LANES, Lanes, lanes_of, vectorized};
use crate::nms::numbers::carve;
use crate::nms::real::Real;
use crate::nms::rules::{Decay, Rules};

/// A small band makes each pick cheap, but each band costs a pass over the waiting list. Between
/// these sizes, time on a detector's output hardly changes.
const SMALLEST_BAND: usize = 48;
const LARGEST_FIRST_BAND: usize = 144;

/// A band is at least one part in this many of those before it, so there are few passes.
const MOST_PARTS: usize = 4;

/// Ties can make a band of any size. Each pick sweeps only so many of its leaves at once.
const LEAVES_AT_ONCE: usize = 32;

/// Soft NMS removes few, so its first band must reach further for the same picks.
fn first_band(picks: usize, is_soft: bool) -> usize {
    (picks + picks / 2).clamp(SMALLEST_BAND, LARGEST_FIRST_BAND) * if is_soft { 3 } else { 1 }
}

/// A band is like the last, unless the remaining picks need less at the rate so far.
fn next_band(last: usize, admitted: usize, made: usize, most_picks: usize) -> usize {
    let needed = (most_picks - made).saturating_mul(admitted.div_ceil(made.max(1)));
    last.min(needed)
        .max(SMALLEST_BAND)
        .max(admitted / MOST_PARTS)
}

/// A band starts a leaf of its own, hence the spare one.
fn most_leaves(scores: usize) -> usize {
    scores.div_ceil(LANES) + 1
}

/// The words of the workspace for so many scores and picks.
pub(super) fn words(scores: usize, picks: usize, rules: &Rules) -> usize {
    let leaves = most_leaves(scores);
    leaves * leaf_words(&rules.layout)
        + branch_words(leaves, rules)
        + pick_words(picks, &rules.layout)
        + waiting::words(scores, &rules.layout)
}

fn branch_words<C, P>(leaves: usize, rules: &Rules<C, P>) -> usize {
    if rules.is_soft() {
        tree::words(leaves, &rules.layout)
    } else {
        0
    }
}

pub(super) fn typical_work(scores: usize, picks: usize, is_soft: bool) -> WorkCount {
    /// Keeps the products of the cost model within 64 bits.
    const MOST_PAIRS: usize = 1 << 44;
    /// On a detector's output, a pick is near one leaf in about this many.
    const LEAVES_PER_NEAR_ONE: usize = 5;

    let admitted = scores
        .min(first_band(picks, is_soft) + CANDIDATES_PER_PICK * picks)
        .next_multiple_of(LANES);
    let pairs = admitted.saturating_mul(picks).min(MOST_PAIRS);
    let near_pairs = pairs / LEAVES_PER_NEAR_ONE + picks * LANES;
    WorkCount {
        scores: scores + 4 * LANES * picks,
        hulls: pairs / LANES + picks * LANES,
        overlaps: near_pairs,
        decays: if is_soft { near_pairs } else { 0 },
        // A candidate is put in its lane, and moved once more if it is still there later.
        moves: 2 * admitted + picks,
        joins: 2 + picks,
        ..WorkCount::default()
    }
}

impl<C: Real, P: Real> Contest<'_, C, P> {
    #[inline(never)]
    pub(super) fn run_in_bands<S: Simd>(&mut self, simd: S, cut: Key<P>, mut workspace: &mut [u8]) {
        let rules = self.boxes.rules;
        let room = most_leaves(self.scores.len());
        let leaves: &mut [Leaf<C, P>] = carve(&mut workspace, room);
        let branches = carve(&mut workspace, 4 * branch_words(room, &rules));
        let picks = carve(&mut workspace, pick_words(self.most_picks, &rules.layout));
        let mut picks = PickList::new(picks);
        let threshold = cut.raised(rules.score_threshold);
        let first_len = CANDIDATES_PER_PICK * self.most_picks;
        let mut waiting = Waiting::new(self.scores, threshold, first_len, workspace);

        let mut admitted = 0;
        // The leaves that earlier bands still hold.
        let mut used = 0;
        let mut wanted = first_band(self.most_picks, rules.is_soft());
        while !waiting.is_exhausted() {
            if waiting.len() == 0 {
                waiting.list_next(simd);
                self.work.scores += self.scores.len();
            }
            if used + waiting.len().div_ceil(LANES) > room {
                used = compact(simd, &mut leaves[..used], &mut self.work);
            }
            let floor = waiting.floor_for(wanted);
            let band = &mut leaves[used..];
            let waited = waiting.len();
            let added = self.admit(simd, &mut waiting, floor, cut, band);
            admitted += waited - waiting.len();
            if self.made > 0 {
                self.catch_up(simd, &mut band[..added], picks.picks(self.boxes.rows));
            }

            let is_over = if rules.is_soft() {
                used = compact_if_sparse(simd, &mut leaves[..used + added], &mut self.work);
                let mut tree =
                    Tree::grow(simd, &mut leaves[..used], branches, &rules, &mut self.work);
                let floor = if waiting.is_exhausted() {
                    P::GONE
                } else {
                    floor
                };
                self.pick_down_to(simd, &mut tree, floor, Some(&mut picks))
            } else {
                self.use_up(simd, &mut band[..added], &mut picks)
            };
            if is_over {
                return;
            }
            wanted = next_band(wanted, admitted, self.made, self.most_picks);
        }
    }

    /// Makes the picks of hard NMS from a band, and adds them to a history. Returns whether the
    /// contest is over.
    #[inline(never)]
    fn use_up<S: Simd>(
        &mut self,
        simd: S,
        band: &mut [Leaf<C, P>],
        history: &mut PickList<'_, C>,
    ) -> bool {
        let sorted = sort_lanes(simd, band, &self.boxes, &mut self.work);
        for (number, leaves) in band[..sorted].chunks_mut(LEAVES_AT_ONCE).enumerate() {
            // In hard NMS it does no harm to meet a pick twice.
            if number > 0 {
                self.catch_up(simd, leaves, history.picks(self.boxes.rows));
            }
            if vectorized!(simd, self.pick_in_order(simd, leaves, history)) {
                return true;
            }
        }
        false
    }

    /// [`use_up`](Self::use_up), for leaves that are in picking order.
    #[inline(always)]
    fn pick_in_order<S: Simd>(
        &mut self,
        simd: S,
        mut leaves: &mut [Leaf<C, P>],
        history: &mut PickList<'_, C>,
    ) -> bool {
        // Saying so again lets the compiler leave decays out of the loop.
        let mut boxes = self.boxes;
        boxes.rules.decay = Decay::Hard;

        while let Some(first) = leaves.first() {
            let mut open = lanes_of(first.live(simd));
            while let Some(lane) = open.next() {
                match self.judge(leaves[0].key(lane)) {
                    Verdict::Finished => return true,
                    Verdict::Barred => continue,
                    Verdict::Picked => {}
                }

                let pick = Pick::new(&boxes, leaves[0].get(lane));
                history.push(&pick, &boxes.rules);
                let mut work = WorkCount::scan(0);
                if history.are_plain {
                    sweep::<S, C, P, true>(simd, leaves, &pick, &boxes, &mut work);
                } else {
                    sweep::<S, C, P, false>(simd, leaves, &pick, &boxes, &mut work);
                }
                self.work += work;
                open.0 &= lanes_of(leaves[0].live(simd)).0;
            }
            leaves = &mut leaves[1..];
        }
        false
    }

    /// Fills leaves with the waiting candidates from a floor up, and returns their number.
    #[inline(never)]
    fn admit<S: Simd>(
        &mut self,
        simd: S,
        waiting: &mut Waiting<'_, P>,
        floor: P,
        cut: Key<P>,
        leaves: &mut [Leaf<C, P>],
    ) -> usize {
        let boxes = self.boxes;
        let referee = &self.referee;
        let is_choosy = referee.has_rules() || !cut.is_none();
        self.work.scores += 2 * waiting.len();

        let mut intake = Intake::new(leaves);
        vectorized!(
            simd,
            waiting.take_band(
                simd,
                floor,
                #[inline(always)]
                |key| {
                    let is_let_in =
                        || key.beats(cut) && referee.admits(boxes.class_of(key.index), key.score);
                    if !is_choosy || is_let_in() {
                        intake.push(key.index);
                    }
                },
            )
        );
        intake.into_leaves(&boxes, self.scores, &mut self.work)
    }

    /// Applies the picks so far to a new band.
    #[inline(never)]
    fn catch_up<S: Simd>(&mut self, simd: S, leaves: &mut [Leaf<C, P>], picks: Picks<'_, C>) {
        self.work += vectorized!(simd, {
            let boxes = self.boxes;
            let mut work = WorkCount::scan(0);
            for leaf in leaves {
                let hull = leaf.hull(simd, &boxes.rules.layout);
                leaf.catch_up(simd, &hull, picks, &boxes, &mut work);
            }
            work
        });
    }
}

/// Applies a pick to every leaf.
#[inline(always)]
fn sweep<S: Simd, C: Real, P: Real, const PLAIN: bool>(
    simd: S,
    leaves: &mut [Leaf<C, P>],
    pick: &Pick<'_, C>,
    boxes: &Boxes<'_, C, P>,
    work: &mut WorkCount,
) {
    for leaf in leaves {
        leaf.score = leaf
            .apply::<S, PLAIN>(simd, leaf.scores(simd), pick, boxes, work)
            .values();
    }
}

/// [`compact`], if that at least halves the leaves.
fn compact_if_sparse<S: Simd, C: Real, P: Real>(
    simd: S,
    leaves: &mut [Leaf<C, P>],
    work: &mut WorkCount,
) -> usize {
    let live_in = |leaf: &Leaf<C, P>| (0..LANES).filter(|&lane| !leaf.key(lane).is_none()).count();
    let live: usize = leaves.iter().map(live_in).sum();
    if 2 * live <= leaves.len() * LANES {
        compact(simd, leaves, work)
    } else {
        leaves.len()
    }
}

/// Moves the live lanes to the front, and returns how many leaves they fill.
#[inline(never)]
fn compact<S: Simd, C: Real, P: Real>(
    simd: S,
    leaves: &mut [Leaf<C, P>],
    work: &mut WorkCount,
) -> usize {
    let mut len = 0;
    vectorized!(simd, {
        for from in 0..leaves.len() {
            for lane in lanes_of(leaves[from].live(simd)) {
                let candidate = leaves[from].get(lane);
                let score = leaves[from].key(lane).score;
                leaves[len / LANES].set(len % LANES, candidate, score);
                len += 1;
            }
        }
    });

    for unused in len..len.next_multiple_of(LANES) {
        leaves[len / LANES].score[unused % LANES] = P::GONE;
    }
    work.moves += len;
    len.div_ceil(LANES)
}
