//! Sixteen candidates side by side, and the arithmetic that all plans share: overlap and decay.
//!
//! Invariant: a lane's score is above the threshold, or is [`Real::GONE`]. A lane that is gone
//! holds an empty box, or one that was a candidate's.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable, bytes_of};
use fearless_simd::prelude::*;
use fearless_simd::{i32x16, mask32x16, u32x16};

use super::candidate::{BoxCandidate, Pick, Picks};
use super::hull::{Hull, Hulls, edges, may_exceed, shared_sides};
use super::rescale::{self, LONGEST_SIDE, TINY};
use super::rotated;
use crate::nms::boxes::Boxes;
use crate::nms::cost::WorkCount;
use crate::nms::key::Key;
use crate::nms::lanes::{LANES, LaneSet, Lanes, lanes_of, vectorized};
use crate::nms::layout::{BoxFormat, Layout};
use crate::nms::numbers::read;
use crate::nms::real::{Real, words_of};
use crate::nms::rules::{Decay, Overlap};
use crate::stream::prefetch_start;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(in crate::nms) struct Leaf<C, P> {
    corners: [[C; LANES]; 4],
    group: [i32; LANES],
    pub(in crate::nms) index: [u32; LANES],
    pub(in crate::nms) score: [P; LANES],
}

/// The words of a [`Leaf`].
pub(in crate::nms) fn leaf_words(layout: &Layout) -> usize {
    LANES * (4 * words_of(layout.box_type) + 2 + words_of(layout.score_type))
}

impl<C: Real, P: Real> Leaf<C, P> {
    pub(in crate::nms) const EMPTY: Self = Self {
        corners: [[C::ZERO; LANES]; 4],
        group: [0; LANES],
        index: [0; LANES],
        score: [P::GONE; LANES],
    };

    #[inline(always)]
    pub(in crate::nms) fn get(&self, lane: usize) -> BoxCandidate<C> {
        let lane = lane % LANES;
        BoxCandidate {
            corners: [
                self.corners[0][lane],
                self.corners[1][lane],
                self.corners[2][lane],
                self.corners[3][lane],
            ],
            group: self.group[lane],
            index: self.index[lane],
        }
    }

    #[inline(always)]
    pub(in crate::nms) fn set(&mut self, lane: usize, candidate: BoxCandidate<C>, score: P) {
        for edge in 0..4 {
            self.corners[edge][lane] = candidate.corners[edge];
        }
        self.group[lane] = candidate.group;
        self.index[lane] = candidate.index;
        self.score[lane] = score;
    }

    /// Asks for its indices and scores to be brought into the cache.
    #[inline(always)]
    pub(in crate::nms) fn prefetch_keys(&self) {
        prefetch_start(&bytes_of(self)[offset_of!(Self, index)..]);
    }

    #[inline(always)]
    pub(in crate::nms) fn key(&self, lane: usize) -> Key<P> {
        Key {
            score: self.score[lane % LANES],
            index: self.index[lane % LANES],
        }
    }

    #[inline(always)]
    pub(in crate::nms) fn scores<S: Simd>(&self, simd: S) -> P::Lanes<S> {
        Lanes::of(simd, self.score)
    }

    /// The lanes that are still candidates.
    #[inline(always)]
    pub(in crate::nms) fn live<S: Simd>(&self, simd: S) -> mask32x16<S> {
        self.scores(simd).above(Lanes::all(simd, P::GONE))
    }

    #[inline(always)]
    pub(in crate::nms) fn in_group<S: Simd>(&self, simd: S, group: i32) -> mask32x16<S> {
        i32x16::load_array(simd, self.group).simd_eq(group)
    }

    #[inline(always)]
    pub(in crate::nms) fn best<S: Simd>(&self, simd: S) -> Key<P> {
        Key::best_of(simd, self.scores(simd), self.index)
    }

    /// The scores, without that of the candidate that has an index.
    #[inline(always)]
    pub(in crate::nms) fn scores_without<S: Simd>(&self, simd: S, index: u32) -> P::Lanes<S> {
        let has_index = u32x16::load_array(simd, self.index).simd_eq(index);
        without::<S, P>(simd, self.scores(simd), has_index)
    }

    #[inline(always)]
    pub(in crate::nms) fn remove<S: Simd>(&mut self, simd: S, lanes: mask32x16<S>) {
        self.score = without::<S, P>(simd, self.scores(simd), lanes).values();
    }

    /// The hull of the live lanes.
    #[inline(always)]
    pub(in crate::nms) fn hull<S: Simd>(&self, simd: S, layout: &Layout) -> Hull<C> {
        let mut areas = C::Lanes::<S>::all(simd, C::ZERO);
        // The bounds of a rotated box say nothing of how small it is.
        if layout.format != BoxFormat::Cxcywha {
            let [x1, y1, x2, y2] = edges(simd, self.corners);
            let width = x2 - x1;
            let height = y2 - y1;
            let shortest = Lanes::all(simd, C::nearest(1.0 / LONGEST_SIDE));
            let longest = C::Lanes::<S>::all(simd, C::nearest(LONGEST_SIDE));
            let is_ordinary =
                width.lesser(height).at_least(shortest) & longest.at_least(width.greater(height));
            areas = areas.replace(is_ordinary, width * height);
        }

        let lanes = Hulls {
            corners: self.corners,
            least_areas: areas.values(),
            groups: [self.group; 2],
        };
        lanes.joined(simd, self.live(simd))
    }

    /// Each lane's overlap with a pick, and those `among` some live lanes that the pick *hits*,
    /// which is to overlap by more than the threshold. Only their overlaps mean anything.
    ///
    /// A caller that knows that the pick is [plain](Pick::is_plain) may say so with `PLAIN`. That
    /// frees its loop of a call, around which the leaf could not stay in registers.
    #[inline(always)]
    pub(in crate::nms) fn hits<S: Simd, const PLAIN: bool>(
        &self,
        simd: S,
        among: mask32x16<S>,
        pick: &Pick<'_, C>,
        boxes: &Boxes<'_, C, P>,
        work: &mut WorkCount,
    ) -> (C::Lanes<S>, mask32x16<S>) {
        let rules = &boxes.rules;
        work.overlaps += LANES;
        let area = pick.hull.least_area;
        let overlaps = if PLAIN || pick.is_plain(rules) {
            let (intersections, areas) = self.areas(simd, pick);
            // An empty union gives NaN. Like an overlap of 0, it exceeds nothing.
            intersections / (areas + Lanes::all(simd, area) - intersections)
        } else {
            let (overlaps, singly) = self.overlaps_with_care(simd, lanes_of(among), *pick, *boxes);
            work.polygons += singly;
            Lanes::of(simd, overlaps)
        };
        let exceeds = overlaps.above(Lanes::all(simd, rules.overlap_threshold));
        (overlaps, exceeds & among)
    }

    /// The area that each lane shares with a pick, and its own.
    #[inline(always)]
    fn areas<S: Simd>(&self, simd: S, pick: &Pick<'_, C>) -> (C::Lanes<S>, C::Lanes<S>) {
        let zero = Lanes::all(simd, C::ZERO);
        let edges @ [x1, y1, x2, y2] = edges(simd, self.corners);
        let [width, height] = shared_sides(simd, edges, pick.hull.corners);
        (
            width.greater(zero) * height.greater(zero),
            (x2 - x1) * (y2 - y1),
        )
    }

    /// The overlaps under any rules, and how many of them had to be measured one at a time.
    #[cold]
    #[inline(never)]
    fn overlaps_with_care<S: Simd>(
        &self,
        simd: S,
        among: LaneSet,
        pick: Pick<'_, C>,
        boxes: Boxes<'_, C, P>,
    ) -> ([C; LANES], usize) {
        let boxes = &boxes;
        let (mut overlaps, unknown) = vectorized!(simd, self.known_overlaps(simd, &pick, boxes));
        let unknown = LaneSet(unknown.0 & among.0);
        for lane in unknown {
            overlaps[lane] = overlap_of_one(self.index[lane], &pick, boxes);
        }
        (overlaps, unknown.len())
    }

    /// The overlaps that vectors can give, and the lanes for which they cannot.
    #[inline(always)]
    fn known_overlaps<S: Simd>(
        &self,
        simd: S,
        pick: &Pick<'_, C>,
        boxes: &Boxes<'_, C, P>,
    ) -> ([C; LANES], LaneSet) {
        let zero = C::Lanes::<S>::all(simd, C::ZERO);
        let edges = edges(simd, self.corners);
        let is_near = may_exceed(simd, edges, zero, &pick.hull, &boxes.rules);
        if boxes.rules.layout.format == BoxFormat::Cxcywha {
            return (zero.values(), lanes_of(is_near));
        }

        let [left, top, right, bottom] = pick.hull.corners;
        let area = Lanes::all(simd, (right - left) * (bottom - top));
        let (intersections, areas) = self.areas(simd, pick);
        let divisors = match boxes.rules.overlap {
            Overlap::Iou => areas + area - intersections,
            Overlap::Ios => areas.lesser(area),
        };
        let is_in_range = divisors.at_least(Lanes::all(simd, C::nearest(TINY)))
            & C::Lanes::<S>::all(simd, C::INFINITY).above(divisors);
        let overlaps = zero.replace(is_in_range, intersections / divisors);
        (overlaps.values(), lanes_of(is_near & !is_in_range))
    }

    /// What becomes of `scores`, which are this leaf's, when they meet a pick. `PLAIN` is as for
    /// [`hits`](Self::hits).
    #[inline(always)]
    pub(in crate::nms) fn apply<S: Simd, const PLAIN: bool>(
        &self,
        simd: S,
        scores: P::Lanes<S>,
        pick: &Pick<'_, C>,
        boxes: &Boxes<'_, C, P>,
        work: &mut WorkCount,
    ) -> P::Lanes<S> {
        let gone = Lanes::all(simd, P::GONE);
        let mut among = self.in_group(simd, pick.group());
        if !PLAIN || boxes.rules.is_soft() {
            among &= scores.above(gone);
        }
        let (overlaps, hit) = self.hits::<S, PLAIN>(simd, among, pick, boxes, work);
        if !boxes.rules.is_soft() {
            return without::<S, P>(simd, scores, hit);
        }
        if !hit.any_true() {
            return scores;
        }

        work.decays += LANES;
        let factors = Lanes::of(simd, decay_factors(overlaps.values(), boxes.rules.decay));
        let decayed = scores.replace(hit, scores * factors);
        let passes = decayed.above(Lanes::all(simd, boxes.rules.score_threshold));
        gone.replace(passes, decayed)
    }

    /// Applies some picks in turn, but for those that are not near this leaf's hull.
    #[inline(always)]
    pub(in crate::nms) fn catch_up<S: Simd>(
        &mut self,
        simd: S,
        hull: &Hull<C>,
        picks: Picks<'_, C>,
        boxes: &Boxes<'_, C, P>,
        work: &mut WorkCount,
    ) {
        let mut scores = self.scores(simd);
        // With several blocks to a loop, fewer loops end where the processor cannot foresee it.
        let firsts = (0..).step_by(LaneSet::VECTORS * LANES);
        for (blocks, first) in picks.hulls.chunks(LaneSet::VECTORS).zip(firsts) {
            if !scores.above(Lanes::all(simd, P::GONE)).any_true() {
                break;
            }
            let mut near = 0;
            for (number, block) in blocks.iter().enumerate() {
                near |= lanes_of(block.near(simd, hull, &boxes.rules)).0 << (number * LANES);
            }
            work.hulls += blocks.len() * LANES;

            if picks.are_plain {
                for lane in LaneSet(near) {
                    scores =
                        self.apply::<S, true>(simd, scores, &picks.get(first + lane), boxes, work);
                }
            } else {
                for lane in LaneSet(near) {
                    scores =
                        self.apply::<S, false>(simd, scores, &picks.get(first + lane), boxes, work);
                }
            }
        }
        self.score = scores.values();
    }
}

/// Some scores, with some of them gone. It is a minimum and not a choice, which the compiler would
/// turn into a masked store, and on AMD's processors that takes longer than all the rest.
#[inline(always)]
fn without<S: Simd, P: Real>(simd: S, scores: P::Lanes<S>, lanes: mask32x16<S>) -> P::Lanes<S> {
    let limits = P::Lanes::<S>::all(simd, P::INFINITY).replace(lanes, Lanes::all(simd, P::GONE));
    scores.lesser(limits)
}

/// Measures one candidate's overlap with a pick, from their boxes' own numbers.
#[inline(never)]
fn overlap_of_one<C: Real, P: Real>(index: u32, pick: &Pick<'_, C>, boxes: &Boxes<'_, C, P>) -> C {
    let layout = boxes.rules.layout;
    let dtype = layout.box_type;
    let own = boxes.bytes_of(index);
    let picked = layout.row(pick.rows, pick.row);
    let measure = boxes.rules.overlap;
    match layout.format {
        BoxFormat::Cxcywha => {
            let threshold = boxes.rules.overlap_threshold;
            rotated::overlap(read(own, dtype), read(picked, dtype), measure, threshold)
        }
        upright => rescale::overlap(read(own, dtype), read(picked, dtype), upright, measure),
    }
}

/// Soft NMS's factor for each overlap. None exceeds 1, so a score never rises.
#[inline(always)]
pub(in crate::nms) fn decay_factors<C: Real, P: Real>(
    overlaps: [C; LANES],
    decay: Decay<P>,
) -> [P; LANES] {
    let mut factors = [P::ZERO; LANES];
    for (factor, overlap) in factors.iter_mut().zip(overlaps) {
        *factor = P::nearest(overlap.into());
    }
    if let Decay::Gaussian(sigma) = decay {
        for factor in &mut factors {
            *factor = (-(*factor * *factor) / sigma).exp();
        }
    } else {
        for factor in &mut factors {
            *factor = P::ONE - *factor;
        }
    }
    factors
}
