//! Turns lists into leaves and back, where they lie.
//!
//! A leaf is larger than the sixteen items of any list here. So filling leaves from the last, or
//! emptying them from the first, overwrites only what has been read.

use bytemuck::{Pod, cast_slice, cast_slice_mut, pod_align_to_mut};
use fearless_simd::{Level, Simd};

use super::curve::{self, CurveKey, Sorter};
use crate::nms::boxes::Boxes;
use crate::nms::cost::WorkCount;
use crate::nms::geometry::{BoxCandidate, Leaf};
use crate::nms::key::Key;
use crate::nms::lanes::{LANES, lanes_of, vectorized};
use crate::nms::real::Real;
use crate::nms::scan::for_each_above;
use crate::stream::prefetch_element;

/// The rows of up to about this many boxes lie in a core's own cache, in any order.
const CACHED_BOXES: usize = 1 << 13;

/// Past that, rows are asked for this many leaves before they are read.
pub(super) const LEAVES_AHEAD: usize = 2;

/// A list of candidates, in the memory of the leaves that it will become.
pub(in crate::nms) struct Intake<'a> {
    room: &'a mut [u8],
    len: usize,
}

impl<'a> Intake<'a> {
    /// An empty list, at the start of some room for leaves.
    #[inline(always)]
    pub(in crate::nms) fn new<C: Real, P: Real>(room: &'a mut [Leaf<C, P>]) -> Self {
        Self {
            room: cast_slice_mut(room),
            len: 0,
        }
    }

    #[inline(always)]
    pub(in crate::nms) fn push(&mut self, index: u32) {
        list_in(self.room)[self.len] = CurveKey::of(index);
        self.len += 1;
    }

    /// Lists the candidates that beat a cut. `scores` are those of the boxes.
    #[inline(never)]
    pub(in crate::nms) fn push_entrants<S: Simd, C: Real, P: Real>(
        &mut self,
        simd: S,
        boxes: &Boxes<'_, C, P>,
        scores: &[P],
        cut: Key<P>,
    ) {
        let threshold = cut.raised(boxes.rules.score_threshold);
        let push = |at: usize| {
            let index = boxes.first_index + at as u32;
            let score = scores[at];
            if (Key { score, index }).beats(cut) {
                self.push(index);
            }
        };
        vectorized!(simd, for_each_above(simd, scores, threshold, push));
    }

    /// Orders the list so that neighbours in it are of one group, alike, and near each other.
    pub(in crate::nms) fn arrange<C: Real, P: Real>(
        &mut self,
        level: Level,
        boxes: &Boxes<'_, C, P>,
        work: &mut WorkCount,
    ) {
        let (list, spare) = list_in(self.room).split_at_mut(self.len);
        curve::arrange(list, &mut Sorter { level, spare }, boxes, work);
    }

    /// Turns the list into leaves, and returns their number. `scores` are those of the boxes.
    #[inline(always)]
    pub(in crate::nms) fn into_leaves<C: Real, P: Real>(
        self,
        boxes: &Boxes<'_, C, P>,
        scores: &[P],
        work: &mut WorkCount,
    ) -> usize {
        work.moves += self.len;
        let position = |item: CurveKey| (item.index() - boxes.first_index) as usize;
        let key_of = |item: CurveKey| Key {
            score: scores[position(item)],
            index: item.index(),
        };
        let prefetch = |item: CurveKey| {
            boxes.prefetch(item.index());
            prefetch_element(scores, position(item));
        };
        let is_far = self.len > CACHED_BOXES;
        fill(
            self.room,
            self.len,
            boxes,
            key_of,
            is_far.then_some(&prefetch),
        )
    }
}

/// A list starts at the first place that is aligned for it, since leaves may lie at any word.
#[inline(always)]
fn list_in<T: Pod>(room: &mut [u8]) -> &mut [T] {
    pod_align_to_mut(room).1
}

/// Replaces some leaves by the ranks of their live lanes, best first. The leaves must be aligned
/// for ranks.
#[inline(never)]
pub(super) fn into_sorted_ranks<'a, S: Simd, C: Real, P: Real>(
    simd: S,
    leaves: &'a mut [Leaf<C, P>],
    work: &mut WorkCount,
) -> &'a mut [P::Rank] {
    let count = leaves.len();
    let words: &mut [u64] = cast_slice_mut(leaves);
    let mut len = 0;
    vectorized!(
        simd,
        for number in 0..count {
            let leaf: &Leaf<C, P> = &cast_slice(words)[number];
            let live = lanes_of(leaf.live(simd));
            let scores = leaf.score;
            let indices = leaf.index;

            let ranks: &mut [P::Rank] = cast_slice_mut(words);
            for lane in live {
                ranks[len] = scores[lane % LANES].rank(indices[lane % LANES]);
                len += 1;
            }
        }
    );

    let (ranks, spare) = cast_slice_mut(words).split_at_mut(len);
    P::sort_ranks(simd.level(), ranks, spare);
    *work += WorkCount::sort(len);
    ranks
}

/// Puts the live lanes of some leaves in picking order, and returns how many leaves they fill.
pub(super) fn sort_lanes<S: Simd, C: Real, P: Real>(
    simd: S,
    leaves: &mut [Leaf<C, P>],
    boxes: &Boxes<'_, C, P>,
    work: &mut WorkCount,
) -> usize {
    let len = into_sorted_ranks(simd, leaves, work).len();
    work.moves += len;
    fill(cast_slice_mut(leaves), len, boxes, Key::from_rank, None)
}

/// Replaces a list of `len` items by leaves of their candidates, and returns how many those are.
/// `prefetch` is given each item a little before it is needed.
#[inline(never)]
fn fill<C: Real, P: Real, T: Pod>(
    bytes: &mut [u8],
    len: usize,
    boxes: &Boxes<'_, C, P>,
    key_of: impl Fn(T) -> Key<P>,
    prefetch: Option<&dyn Fn(T)>,
) -> usize {
    let leaves = len.div_ceil(LANES);
    let bytes = &mut bytes[..leaves * size_of::<Leaf<C, P>>()];
    for number in (0..leaves).rev() {
        let (lists, _) = list_in::<T>(bytes).as_chunks::<LANES>();
        if let (Some(prefetch), Some(later)) = (prefetch, number.checked_sub(LEAVES_AHEAD)) {
            lists[later].into_iter().for_each(prefetch);
        }

        let items = lists[number];
        let items = &items[..LANES.min(len - number * LANES)];
        let leaf = &mut cast_slice_mut::<u8, Leaf<C, P>>(bytes)[number];
        if items.len() < LANES {
            *leaf = Leaf::EMPTY;
        }
        boxes.specialised(
            #[inline(always)]
            |boxes| {
                for (lane, &item) in items.iter().enumerate() {
                    let key = key_of(item);
                    leaf.set(lane, BoxCandidate::of(boxes, key.index), key.score);
                }
            },
        );
    }
    leaves
}
