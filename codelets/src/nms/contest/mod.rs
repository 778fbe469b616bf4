//! The one loop of NMS: take the best candidate, and let it remove or decay the others.
//!
//! [`Contest::judge`] says what becomes of the best candidate, and `geometry` what a pick does. The
//! rest is how to find the best and its neighbours without a look at all the others:
//!
//! | [`Method`] | the candidates enter | hard NMS | soft NMS |
//! | --- | --- | --- | --- |
//! | `Bands` | by falling score, as needed | sorts each band | asks a `tree` of the bands |
//! | `Whole` | at once, in the order of a `curve` | lets the `tree` `settle` | asks the `tree` |

mod bands;
mod curve;
mod intake;
mod settle;
mod tree;
mod waiting;

use bytemuck::cast_slice_mut;
use fearless_simd::Simd;
use poplar_sim::prelude::*;

pub(super) use self::curve::work_to_arrange;
pub(super) use self::intake::Intake;
use self::intake::LEAVES_AHEAD;
use self::tree::Tree;
use super::boxes::Boxes;
use super::cost::WorkCount;
use super::geometry::{BoxCandidate, Pick, PickList, leaf_words};
use super::key::{Key, first_left_out};
use super::lanes::{LANES, vectorized};
use super::numbers::carve;
use super::real::Real;
use super::referee::Referee;
use super::rules::Rules;
use super::scan::for_each_above;

/// Up to this many picks, bands are about as quick as the whole, however few the candidates.
const FEW_PICKS: usize = 512;

/// With bands, time grows as the square of the picks, and otherwise as the candidates. If every
/// score is a candidate, the two meet near this many picks for each square root of the scores.
const PICKS_PER_ROOT: usize = 4;

/// When the candidates enter the loop. Both give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The best first, and others only as they are needed, which suits a few picks.
    Bands,
    /// All at once, arranged by place, which suits many picks.
    Whole,
}

impl Method {
    /// The quicker one for so many scores, if it may make so many picks.
    pub fn suited_to(scores: usize, picks: usize) -> Self {
        if picks <= FEW_PICKS.max(PICKS_PER_ROOT * scores.isqrt()) {
            Self::Bands
        } else {
            Self::Whole
        }
    }

    /// The length of its workspace, in 64-bit elements. Only what the candidates need is touched.
    pub fn workspace_len(self, scores: usize, picks: usize, rules: &Rules) -> usize {
        let layout = &rules.layout;
        let leaves = scores.div_ceil(LANES);
        let words = match self {
            Self::Bands => bands::words(scores, picks, rules),
            Self::Whole => {
                leaves * leaf_words(layout) + tree::words(leaves, layout) + settle::words(leaves)
            }
        };
        words.div_ceil(2)
    }

    /// Its typical work on so many scores, if it makes so many picks.
    pub fn work<C, P>(self, scores: usize, picks: usize, rules: &Rules<C, P>) -> WorkCount {
        let mut work = match self {
            Self::Bands => bands::typical_work(scores, picks, rules.is_soft()),
            Self::Whole if can_settle(rules) => {
                work_to_arrange(scores) + settle::typical_work(scores, picks)
            }
            Self::Whole => work_to_arrange(scores) + tree::typical_work(scores, picks, rules),
        };
        work.scores += scores;
        work
    }
}

/// Whether a candidate's fate depends only on that of the better ones that hit it. A cap drops the
/// last picks of a class, which changes nothing else unless they would have hit other classes.
fn can_settle<C, P>(rules: &Rules<C, P>) -> bool {
    let caps_reach_others = rules.is_agnostic && rules.max_per_class.is_some();
    !(rules.is_soft() || caps_reach_others)
}

/// An entry's candidates, or a shortlist of them, and where their picks go.
pub(super) struct Contest<'a, C, P> {
    pub(super) boxes: Boxes<'a, C, P>,
    pub(super) scores: &'a [P],
    /// Only what beats this is picked.
    pub(super) bar: Key<P>,
    /// Only so many of the best candidates enter.
    pub(super) most_entrants: usize,
    pub(super) most_picks: usize,
    pub(super) referee: Referee<'a, P>,
    /// Gets each pick in turn, with the number of earlier ones.
    pub(super) record: &'a mut dyn FnMut(usize, Key<P>),
    pub(super) cx: &'a Context,
    /// The picks so far.
    pub(super) made: usize,
    pub(super) work: WorkCount,
}

/// What became of the best candidate.
#[derive(PartialEq)]
enum Verdict {
    Picked,
    /// The referee barred it, so it goes without a trace.
    Barred,
    /// It was the last pick, or there is none.
    Finished,
}

impl<C: Real, P: Real> Contest<'_, C, P> {
    /// Makes the picks. The workspace is of [`Method::workspace_len`].
    ///
    /// # Errors
    /// If the run is cancelled.
    #[inline(always)]
    pub(super) fn run<S: Simd>(
        &mut self,
        simd: S,
        method: Method,
        workspace: &mut [u64],
    ) -> Result<(), Fault> {
        if self.most_picks == 0 {
            return Ok(());
        }

        let cut = if self.most_entrants < self.scores.len() {
            self.cut(simd, workspace)
        } else {
            Key::NONE
        };
        match method {
            Method::Bands => self.run_in_bands(simd, cut, cast_slice_mut(workspace)),
            Method::Whole => self.run_whole(simd, cut, cast_slice_mut(workspace)),
        }
        self.cx.check_cancelled()
    }

    /// The best candidate that does not enter.
    #[inline(never)]
    fn cut<S: Simd>(&mut self, simd: S, workspace: &mut [u64]) -> Key<P> {
        let scores = self.scores;
        let ranks: &mut [P::Rank] = carve(&mut cast_slice_mut(workspace), scores.len());
        let mut len = 0;
        let list = |at: usize| {
            ranks[len] = scores[at].rank(at as u32);
            len += 1;
        };
        let threshold = self.boxes.rules.score_threshold;
        vectorized!(simd, for_each_above(simd, scores, threshold, list));

        self.work += WorkCount::select(scores.len(), len);
        first_left_out(&mut ranks[..len], self.most_entrants)
    }

    #[inline(never)]
    fn run_whole<S: Simd>(&mut self, simd: S, cut: Key<P>, mut workspace: &mut [u8]) {
        let boxes = self.boxes;
        let scores = self.scores;

        let mut intake =
            Intake::new::<C, P>(carve(&mut &mut *workspace, scores.len().div_ceil(LANES)));
        intake.push_entrants(simd, &boxes, scores, cut);
        self.work.scores += scores.len();
        intake.arrange(simd.level(), &boxes, &mut self.work);
        let leaf_count = intake.into_leaves(&boxes, scores, &mut self.work);

        let leaves = carve(&mut workspace, leaf_count);
        let branches = carve(
            &mut workspace,
            4 * tree::words(leaf_count, &boxes.rules.layout),
        );
        let mut tree = Tree::grow(simd, leaves, branches, &boxes.rules, &mut self.work);
        if !can_settle(&boxes.rules) {
            self.pick_down_to(simd, &mut tree, P::GONE, None);
            return;
        }

        let survivors = settle::survivors(simd, tree, &boxes, workspace, self.cx, &mut self.work);
        for (number, &rank) in survivors.iter().enumerate() {
            // Each slot gets its box's row, and the survivors' lie in no order.
            if let Some(&later) = survivors.get(number + LEAVES_AHEAD * LANES) {
                boxes.prefetch(Key::<P>::from_rank(later).index);
            }
            if self.judge(Key::from_rank(rank)) == Verdict::Finished {
                break;
            }
        }
    }

    /// Makes picks from a tree while its best is no lower than a floor, and adds each that it
    /// applies to any history. Returns whether the contest is over.
    #[inline(never)]
    fn pick_down_to<S: Simd>(
        &mut self,
        simd: S,
        tree: &mut Tree<'_, C, P>,
        floor: P,
        mut history: Option<&mut PickList<'_, C>>,
    ) -> bool {
        let boxes = self.boxes;
        vectorized!(
            simd,
            loop {
                let best = tree.best(simd);
                let score = best.score;
                if score < floor {
                    return false;
                }

                let pick = match self.judge(best) {
                    Verdict::Finished => return true,
                    Verdict::Barred => None,
                    Verdict::Picked => {
                        Some(Pick::new(&boxes, BoxCandidate::of(&boxes, best.index)))
                    }
                };
                if let (Some(history), Some(pick)) = (&mut history, &pick) {
                    history.push(pick, &boxes.rules);
                }
                tree.take_out(simd, best.index, pick.as_ref(), &boxes, &mut self.work);
            }
        )
    }

    /// Records the best candidate as a pick, if the rules allow.
    #[inline(always)]
    fn judge(&mut self, mut best: Key<P>) -> Verdict {
        if best.is_none() || !best.beats(self.bar) || self.cx.check_cancelled().is_err() {
            return Verdict::Finished;
        }
        if self.referee.has_rules() {
            let class = self.boxes.class_of(best.index);
            if !self.referee.admits(class, best.score) {
                return Verdict::Barred;
            }
            self.referee.count(class);
            self.work.updates += 2;
        }

        // Keys lose the sign of a zero. No decay changes a sign, so the original score has it.
        let score = best.score;
        if score == P::ZERO {
            best.score = P::nearest(0f64.copysign(self.scores[best.index as usize].into()));
        }
        (self.record)(self.made, best);
        self.made += 1;
        self.work.moves += 1;

        if self.made < self.most_picks {
            Verdict::Picked
        } else {
            Verdict::Finished
        }
    }
}
