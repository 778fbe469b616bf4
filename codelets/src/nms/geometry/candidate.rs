//! A candidate as geometry sees it, before and after it is picked.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::hull::{Hull, Hulls, hull_words};
use super::rescale::{TINY, ordinary_area};
use super::rotated;
use crate::nms::boxes::Boxes;
use crate::nms::lanes::LANES;
use crate::nms::layout::{BoxFormat, Layout};
use crate::nms::numbers::read;
use crate::nms::real::Real;
use crate::nms::rules::{Overlap, Rules};

/// A candidate, apart from its score.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(in crate::nms) struct BoxCandidate<C> {
    /// The low and the high corner of its bounds.
    pub(in crate::nms) corners: [C; 4],
    pub(in crate::nms) group: i32,
    pub(in crate::nms) index: u32,
}

impl<C: Real> BoxCandidate<C> {
    #[inline(always)]
    pub(in crate::nms) fn of<P: Real>(boxes: &Boxes<'_, C, P>, index: u32) -> Self {
        let layout = &boxes.rules.layout;
        let row = boxes.bytes_of(index);
        Self {
            corners: match layout.format {
                BoxFormat::Cxcywha => rotated::bounds(read(row, layout.box_type)),
                upright => upright.ordered_corners(read(row, layout.box_type)),
            },
            group: boxes.rules.group_of(boxes.class_of(index)),
            index,
        }
    }
}

/// A candidate that is ready to meet the others.
#[derive(Clone, Copy)]
pub(in crate::nms) struct Pick<'a, C: Real> {
    /// Of its box alone.
    pub(in crate::nms) hull: Hull<C>,
    /// Its row is one of these. Only a box that is rotated or out of range is read from there.
    pub(super) rows: &'a [u8],
    pub(super) row: usize,
}

impl<'a, C: Real> Pick<'a, C> {
    #[inline(always)]
    pub(in crate::nms) fn new<P: Real>(
        boxes: &Boxes<'a, C, P>,
        candidate: BoxCandidate<C>,
    ) -> Self {
        let layout = &boxes.rules.layout;
        let [left, top, right, bottom] = candidate.corners;
        let area = if layout.format == BoxFormat::Cxcywha {
            let [_, _, width, height]: [C; 4] =
                read(boxes.bytes_of(candidate.index), layout.box_type);
            ordinary_area(width.high(-width), height.high(-height))
        } else {
            ordinary_area(right - left, bottom - top)
        };

        Self {
            hull: Hull {
                corners: candidate.corners,
                least_area: area,
                groups: [candidate.group; 2],
            },
            rows: boxes.rows,
            row: boxes.row_of(candidate.index),
        }
    }

    /// Whether the plain formula of IoU is right for it and any box.
    #[inline(always)]
    pub(in crate::nms) fn is_plain<P>(&self, rules: &Rules<C, P>) -> bool {
        // A tiny IoU that comes out as 0 decays nothing either way, but it may miss a threshold.
        let forgives_zero = rules.is_soft() | (rules.overlap_threshold >= C::nearest(TINY));
        let is_upright = rules.layout.format != BoxFormat::Cxcywha;
        let is_ordinary = { self.hull.least_area } > C::ZERO;
        (rules.overlap == Overlap::Iou) & is_upright & forgives_zero & is_ordinary
    }

    #[inline(always)]
    pub(in crate::nms) fn group(&self) -> i32 {
        self.hull.groups[0]
    }
}

/// Picks, in the order they were made.
#[derive(Clone, Copy)]
pub(in crate::nms) struct Picks<'a, C> {
    /// Sixteen to a block.
    pub(in crate::nms) hulls: &'a [Hulls<C>],
    /// The row of each, among `rows`.
    numbers: &'a [u32],
    rows: &'a [u8],
    /// Whether they all [are](Pick::is_plain).
    pub(super) are_plain: bool,
}

impl<'a, C: Real> Picks<'a, C> {
    /// The first `len` picks of a [`PickList`] that lies in some words.
    #[inline(always)]
    pub(in crate::nms) fn read(
        words: &'a [u32],
        len: usize,
        are_plain: bool,
        rows: &'a [u8],
    ) -> Self {
        let (numbers, hulls) = words.split_at(room_in::<C>(words));
        Self {
            hulls: &cast_slice(hulls)[..len.div_ceil(LANES)],
            numbers,
            rows,
            are_plain,
        }
    }

    #[inline(always)]
    pub(in crate::nms) fn get(&self, number: usize) -> Pick<'a, C> {
        Pick {
            hull: self.hulls[number / LANES].get(number),
            rows: self.rows,
            row: self.numbers[number] as usize,
        }
    }
}

/// The words of a [`PickList`] with room for so many.
pub(in crate::nms) fn pick_words(picks: usize, layout: &Layout) -> usize {
    picks.next_multiple_of(LANES) * (1 + hull_words(layout))
}

#[inline(always)]
fn room_in<C>(words: &[u32]) -> usize {
    words.len() / (1 + size_of::<Hull<C>>() / 4)
}

/// Where picks are remembered.
pub(in crate::nms) struct PickList<'a, C> {
    hulls: &'a mut [Hulls<C>],
    numbers: &'a mut [u32],
    pub(in crate::nms) len: usize,
    pub(in crate::nms) are_plain: bool,
}

impl<'a, C: Real> PickList<'a, C> {
    /// An empty list, in [`pick_words`].
    #[inline(always)]
    pub(in crate::nms) fn new(words: &'a mut [u32]) -> Self {
        let (numbers, hulls) = words.split_at_mut(room_in::<C>(words));
        Self {
            hulls: cast_slice_mut(hulls),
            numbers,
            len: 0,
            are_plain: true,
        }
    }

    #[inline(always)]
    pub(in crate::nms) fn push<P>(&mut self, pick: &Pick<'_, C>, rules: &Rules<C, P>) {
        let block = &mut self.hulls[self.len / LANES];
        let lane = self.len % LANES;
        if lane == 0 {
            *block = Hulls::EMPTY;
        }
        block.set(lane, pick.hull);
        self.numbers[self.len] = pick.row as u32;
        self.len += 1;
        self.are_plain &= pick.is_plain(rules);
    }

    /// The picks so far, which were made from these rows.
    #[inline(always)]
    pub(in crate::nms) fn picks<'b>(&'b self, rows: &'b [u8]) -> Picks<'b, C> {
        Picks {
            hulls: &self.hulls[..self.len.div_ceil(LANES)],
            numbers: self.numbers,
            rows,
            are_plain: self.are_plain,
        }
    }
}
