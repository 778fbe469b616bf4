//! The second pass over a frame: checks every number, and finds the likeliest classes.
//!
//! The pass keeps a *bar*, which is the worst of the best classes so far. A class *contends* only
//! if it beats the bar. Contenders pile up unsorted until there are twice as many as are wanted,
//! and then a sort drops the worse half and raises the bar. A [survey](super::survey) of each block
//! starts the bar near where it will end, and finds the few stretches of classes that beat it. So a
//! large frame costs about as much as reading it.
//!
//! A greedy search needs no survey. Its bar follows from the blank and the largest number, and in
//! most frames no class beats it.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Level, Simd};

use super::normaliser::Normaliser;
use super::slice::FrameSlice;
use super::stretches::{STRETCH_LEN, Stretches, above};
use super::survey::Survey;
use crate::ctc::error::DataProblem;
use crate::ctc::format::FrameFormat;
use crate::ctc::record::{Class, IMPOSSIBLE};
use crate::ranking;
use crate::sort::set_bits;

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
        Self(ranking::key(score + 0.0, class.0))
    }

    #[inline(always)]
    pub(super) fn score(self) -> f32 {
        ranking::score(self.0)
    }

    #[inline(always)]
    pub(super) fn class(self) -> Class {
        Class(ranking::tie_break(self.0))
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
            if block.format.is_wide() {
                self.offer_doubles(block, block.doubles(room), normaliser)?;
                continue;
            }

            let mut padded = None;
            let stretches = Stretches::new(block.format, block.singles(room), &mut padded);
            if block.format.is_greedy() {
                self.offer_greedily(simd, block, stretches, normaliser)?;
            } else {
                self.offer_surveyed(simd, block, stretches)?;
            }
        }
        Ok(self.examined)
    }

    #[inline(always)]
    fn offer_surveyed<S: Simd>(
        &mut self,
        simd: S,
        block: FrameSlice<'_>,
        stretches: Stretches<'_>,
    ) -> Result<(), DataProblem> {
        let Some(survey) = Survey::of(simd, stretches) else {
            return Err(block.first_problem());
        };
        if self.bar == IMPOSSIBLE && block.format.surveys(stretches.values.len()) {
            self.bar = survey.bar(self.wanted);
        }

        for number in set_bits(above(simd, &survey.rows, self.bar)) {
            self.offer_stretch(simd, block, stretches, number);
        }
        Ok(())
    }

    #[inline(always)]
    fn offer_greedily<S: Simd>(
        &mut self,
        simd: S,
        block: FrameSlice<'_>,
        stretches: Stretches<'_>,
        normaliser: Normaliser,
    ) -> Result<(), DataProblem> {
        // Logits have been checked by their measure, which also found the largest.
        let peak = match block.format.kind.is_logits() {
            true => Some(normaliser.max as f32),
            false => stretches.peak_if_valid(simd),
        };
        let Some(peak) = peak else {
            return Err(block.first_problem());
        };

        let blank = stretches.values.get(block.position(block.format.blank));
        let blank = blank.copied().unwrap_or(IMPOSSIBLE);
        self.bar = self.bar.max(block.format.greedy_bar(blank, peak));
        if peak <= self.bar {
            return Ok(());
        }

        for number in set_bits(stretches.with_any_above(simd, self.bar)) {
            self.offer_stretch(simd, block, stretches, number);
        }
        Ok(())
    }

    /// Takes the classes of one stretch of a block that beat the bar.
    #[inline(always)]
    fn offer_stretch<S: Simd>(
        &mut self,
        simd: S,
        block: FrameSlice<'_>,
        stretches: Stretches<'_>,
        number: usize,
    ) {
        let first = Class(block.first.0 + (number * STRETCH_LEN) as u32);
        let stretch = stretches.get(number);
        let contenders = stretches.above_in(simd, number, self.bar);

        let count = contenders.count_ones() as usize;
        self.examined += count;
        if count == stretch.len() {
            self.pile_up(stretch, first, block.format.blank);
        } else {
            self.pile_some(stretch, contenders, first, block.format.blank);
        }
        self.raise_bar();
    }

    /// Takes the classes of a stretch whose bits are set.
    #[inline(always)]
    fn pile_some(&mut self, stretch: &[f32], bits: u64, first: Class, blank: Class) {
        let mut count = self.count;
        for offset in set_bits(bits) {
            // The write is unconditional, to avoid a branch that cannot be predicted.
            let class = Class(first.0 + offset as u32);
            self.pile[count] = Contender::new(stretch[offset], class);
            count += usize::from(class != blank);
        }
        self.count = count;
    }

    /// Takes a whole stretch in a vectorised loop. For a small alphabet, that is the whole pass.
    #[inline(always)]
    fn pile_up(&mut self, stretch: &[f32], first: Class, blank: Class) {
        let added = &mut self.pile[self.count..][..stretch.len()];
        for (offset, (contender, &value)) in added.iter_mut().zip(stretch).enumerate() {
            *contender = Contender::new(value, Class(first.0 + offset as u32));
        }
        self.count += stretch.len();

        // The pile has no order yet, so its last can take the blank's place.
        let last = added[stretch.len() - 1];
        if let Some(blank) = added.get_mut(blank.0.wrapping_sub(first.0) as usize) {
            *blank = last;
            self.count -= 1;
        }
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
            ranking::sort(self.level, &mut self.pile[..self.count], self.spare);
            self.count = self.wanted;
            self.bar = self.pile[self.wanted - 1].score();
        }
    }

    /// The likeliest classes but for the blank, best first. Those with a score of −∞ are left out.
    #[inline(always)]
    pub(in crate::ctc) fn finish(self) -> &'a [Contender] {
        ranking::sort(self.level, &mut self.pile[..self.count], self.spare);
        &self.pile[..self.count.min(self.wanted)]
    }
}

impl FrameFormat {
    /// Whether the survey of a first block of so many classes is asked for a bar.
    #[inline(always)]
    pub(in crate::ctc) fn surveys(self, classes: usize) -> bool {
        let is_worth_it = classes >= 2 * STRETCH_LEN && self.shortlist_len() < STRETCH_LEN;
        is_worth_it && !self.is_wide() && !self.is_greedy()
    }
}
