//! The second pass over a frame: checks every number, and finds the likeliest classes.
//!
//! The pass keeps a *bar*, which is the worst of the best classes so far. A class *contends* only
//! if it beats the bar. Contenders pile up unsorted until there are twice as many as are wanted,
//! and then a sort drops the worse half and raises the bar. Soon nearly every stretch of classes is
//! dismissed by one vector comparison, so a large frame costs about as much as reading it. A quick
//! look over a large frame's first block starts the bar near where it will end.

use std::ops::RangeInclusive;

use bytemuck::{Pod, Zeroable, cast_slice};
use fearless_simd::{Level, f32x16, mask32x16, prelude::*, u32x16};

use super::normaliser::Normaliser;
use super::slice::FrameSlice;
use crate::ctc::error::DataProblem;
use crate::ctc::format::FrameFormat;
use crate::ctc::order;
use crate::ctc::record::{Class, IMPOSSIBLE, LANES};
use crate::stream::prefetch_after;

/// The classes that one test of the bar covers: one for each bit of a `u64`.
const STRETCH_LEN: usize = 4 * LANES;

/// A class and its score, ordered from the likeliest and then by class.
///
/// The score of a wide number is its log-probability. That of any other is the number itself, which
/// has the same order and saves a logarithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(in crate::ctc) struct Contender(i64);

impl Contender {
    /// Fills a list that has too few contenders.
    pub(in crate::ctc) const NONE: Self = Self(i64::MAX);

    #[inline(always)]
    fn new(score: f32, class: Class) -> Self {
        // Adding zero turns −0 into +0, so that the two tie.
        Self(order::key(score + 0.0, class.0))
    }

    #[inline(always)]
    pub(super) fn score(self) -> f32 {
        order::score(self.0)
    }

    #[inline(always)]
    pub(super) fn class(self) -> Class {
        Class(order::tie_break(self.0))
    }
}

/// The state of the pass over one frame. Classes must be offered in ascending order.
pub(in crate::ctc) struct Shortlister<'a> {
    level: Level,
    wanted: usize,
    /// The first `count` are the contenders that have not been dropped.
    pile: &'a mut [Contender],
    spare: &'a mut [Contender],
    count: usize,
    bar: f32,
    /// The classes that were looked at one by one, for the cost.
    examined: usize,
}

impl<'a> Shortlister<'a> {
    /// The contenders of room that it takes.
    pub(in crate::ctc) fn room_len(format: FrameFormat) -> usize {
        let before_a_stretch = 2 * format.shortlist_len();
        let longest_pile = before_a_stretch + STRETCH_LEN + 1;
        2 * longest_pile.min(format.classes as usize)
    }

    #[inline(always)]
    pub(in crate::ctc) fn new(
        level: Level,
        format: FrameFormat,
        room: &'a mut [Contender],
    ) -> Self {
        let (pile, spare) = room.split_at_mut(room.len() / 2);
        Self {
            level,
            wanted: format.shortlist_len(),
            pile,
            spare,
            count: 0,
            bar: IMPOSSIBLE,
            examined: 0,
        }
    }

    /// Checks a slice and offers its classes. Returns how many have been examined one by one.
    #[inline(always)]
    pub(in crate::ctc) fn offer<S: Simd>(
        &mut self,
        simd: S,
        slice: FrameSlice<'_>,
        normaliser: Normaliser,
        room: &mut [f64],
    ) -> Result<usize, DataProblem> {
        for block in slice.blocks() {
            if slice.format.is_wide() {
                self.offer_doubles(block, block.doubles(room), normaliser)?;
            } else {
                self.offer_singles(simd, block, block.singles(room))?;
            }
        }
        Ok(self.examined)
    }

    #[inline(always)]
    fn offer_singles<S: Simd>(
        &mut self,
        simd: S,
        block: FrameSlice<'_>,
        values: &[f32],
    ) -> Result<(), DataProblem> {
        let (least, greatest) = block.format.valid_range();
        let valid = least as f32..=(greatest as f32).min(f32::MAX);

        if self.bar == IMPOSSIBLE && block.format.surveys(values.len()) {
            self.bar = survey(simd, values, self.wanted);
        }

        let firsts = (block.first.0..).step_by(STRETCH_LEN);
        for (stretch, first) in values.chunks(STRETCH_LEN).zip(firsts) {
            prefetch_after(cast_slice(stretch));
            if self.bar == IMPOSSIBLE && all_contend(stretch, &valid) {
                self.pile_up(stretch, Class(first), block.format.blank);
                continue;
            }

            if let Ok(whole) = stretch.try_into()
                && is_dull(simd, whole, *valid.start(), self.bar)
            {
                continue;
            }

            let mut notable = notable_in(simd, stretch, *valid.start(), self.bar);
            self.examined += notable.count_ones() as usize;
            let mut count = self.count;
            while notable != 0 {
                let offset = notable.trailing_zeros();
                let value = stretch[offset as usize];
                if !valid.contains(&value) {
                    return Err(block.first_problem());
                }

                // The write is unconditional, to avoid a branch that cannot be predicted.
                let class = Class(first + offset);
                self.pile[count] = Contender::new(value, class);
                count += usize::from(value > self.bar && class != block.format.blank);
                notable &= notable - 1;
            }
            self.count = count;
            self.raise_bar();
        }
        Ok(())
    }

    /// Takes a whole stretch in a vectorised loop. For a small alphabet, that is the whole pass.
    #[inline(always)]
    fn pile_up(&mut self, stretch: &[f32], first: Class, blank: Class) {
        let added = &mut self.pile[self.count..][..stretch.len()];
        for (offset, (contender, &value)) in added.iter_mut().zip(stretch).enumerate() {
            *contender = Contender::new(value, Class(first.0 + offset as u32));
        }
        self.count += stretch.len();
        self.examined += stretch.len();

        // The pile has no order yet, so its last can take the blank's place.
        let last = added[stretch.len() - 1];
        if let Some(blank) = added.get_mut(blank.0.wrapping_sub(first.0) as usize) {
            *blank = last;
            self.count -= 1;
        }
        self.raise_bar();
    }

    #[inline(never)]
    fn offer_doubles(
        &mut self,
        block: FrameSlice<'_>,
        values: &[f64],
        normaliser: Normaliser,
    ) -> Result<(), DataProblem> {
        let FrameFormat { kind, blank, .. } = block.format;
        let (least, greatest) = block.format.valid_range();
        let valid = least..=greatest;
        if !values.iter().fold(true, |all, x| all & valid.contains(x)) {
            return Err(block.first_problem());
        }

        let firsts = (block.first.0..).step_by(STRETCH_LEN);
        for (stretch, first) in values.chunks(STRETCH_LEN).zip(firsts) {
            // The step up allows for a logarithm whose last bit is out of order.
            let largest = stretch.iter().copied().fold(least, f64::max);
            if normaliser.double(kind, largest).next_up() <= self.bar {
                continue;
            }

            self.examined += stretch.len();
            for (&value, class) in stretch.iter().zip((first..).map(Class)) {
                let log_prob = normaliser.double(kind, value);
                self.pile[self.count] = Contender::new(log_prob, class);
                self.count += usize::from(log_prob > self.bar && class != blank);
            }
            self.raise_bar();
        }
        Ok(())
    }

    /// Offers the shortlist of a slice, which is filled up with [`Contender::NONE`].
    pub(in crate::ctc) fn offer_shortlist(&mut self, shortlist: &[Contender]) {
        for &contender in shortlist.iter().filter(|&&other| other != Contender::NONE) {
            self.pile[self.count] = contender;
            self.count += 1;
            self.raise_bar();
        }
    }

    /// Drops all but the best, if enough have piled up to be worth a sort.
    #[inline(always)]
    fn raise_bar(&mut self) {
        if self.count >= 2 * self.wanted.max(1) {
            order::sort(self.level, &mut self.pile[..self.count], self.spare);
            self.count = self.wanted;
            self.bar = self.pile[self.wanted - 1].score();
        }
    }

    /// The likeliest classes but for the blank, best first. Those with a score of −∞ are left out.
    #[inline(always)]
    pub(in crate::ctc) fn finish(self) -> &'a [Contender] {
        order::sort(self.level, &mut self.pile[..self.count], self.spare);
        &self.pile[..self.count.min(self.wanted)]
    }
}

impl FrameFormat {
    /// Whether a first block of so many classes is surveyed for a bar before it is shortlisted.
    #[inline(always)]
    pub(in crate::ctc) fn surveys(self, classes: usize) -> bool {
        !self.is_wide() && classes >= 2 * STRETCH_LEN && self.shortlist_len() < STRETCH_LEN
    }
}

/// A bar that over `wanted` of the values beat, so that enough do even if one is the blank's.
///
/// It takes the largest value at each position of a stretch. Those belong to different classes, and
/// few other values are as high as the best of them.
#[inline(always)]
fn survey<S: Simd>(simd: S, values: &[f32], wanted: usize) -> f32 {
    let mut peaks = [f32x16::splat(simd, IMPOSSIBLE); STRETCH_LEN / LANES];
    for stretch in values.as_chunks::<STRETCH_LEN>().0 {
        prefetch_after(cast_slice(stretch));
        for (peak, vector) in peaks.iter_mut().zip(stretch.as_chunks().0) {
            let values = f32x16::load_array_ref(simd, vector);
            // A NaN is passed over here, and reported by the pass itself.
            *peak = values.simd_gt(*peak).select(values, *peak);
        }
    }

    let mut as_high = [u32x16::splat(simd, 0); STRETCH_LEN / LANES];
    for vector in peaks {
        for other in vector.to_array() {
            for (count, peak) in as_high.iter_mut().zip(peaks) {
                *count -= peak.simd_le(other).to_vector().cast_unsigned();
            }
        }
    }

    let mut highest = f32x16::splat(simd, IMPOSSIBLE);
    for (count, peak) in as_high.into_iter().zip(peaks) {
        highest = count
            .simd_gt(wanted as u32)
            .select(peak.max(highest), highest);
    }
    highest.reduce_max().next_down()
}

/// Whether all the values are valid, and would beat a bar that has not been raised yet.
#[inline(always)]
fn all_contend(stretch: &[f32], valid: &RangeInclusive<f32>) -> bool {
    let least = valid.start().max(f32::MIN);
    let contends = |value: f32| (least <= value) & (value <= *valid.end());
    stretch
        .iter()
        .fold(true, |all, &value| all & contends(value))
}

/// Whether [`notable_in`] would find nothing. Most stretches are so, and this is the quicker test.
#[inline(always)]
fn is_dull<S: Simd>(simd: S, stretch: &[f32; STRETCH_LEN], least: f32, bar: f32) -> bool {
    let mut all_dull = mask32x16::splat(simd, true);
    for vector in stretch.as_chunks().0 {
        let values = f32x16::load_array_ref(simd, vector);
        all_dull &= values.simd_le(bar) & values.simd_ge(least);
    }
    all_dull.all_true()
}

/// A bit for each value that is not from `least` to `bar`, and so contends or is invalid. The bits
/// of the values after the last whole vector are all set.
#[inline(always)]
fn notable_in<S: Simd>(simd: S, stretch: &[f32], least: f32, bar: f32) -> u64 {
    let (vectors, rest) = stretch.as_chunks::<LANES>();
    let mut notable = ((1u64 << rest.len()) - 1).unbounded_shl((vectors.len() * LANES) as u32);
    for (vector, shift) in vectors.iter().zip((0..).step_by(LANES)) {
        let values = f32x16::load_array_ref(simd, vector);
        let is_dull = values.simd_le(bar) & values.simd_ge(least);
        notable |= (!is_dull).to_bitmask() << shift;
    }
    notable
}
