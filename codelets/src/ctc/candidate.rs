//! The candidates of a frame: their scores, their one order, and which of them can matter.
//!
//! Candidates form a grid. Row 0 has the copy of each beam, and row `k + 1` has each beam extended by class
//! `k` of the shortlist. A higher total ranks first, and of equal totals the lower row, then the lower beam.
//!
//! Beams and shortlist both descend, so an extension ranks after all those above it and to its left, bar one
//! for each beam, which repeats that beam's last label. Extension `(k, beam)` thus has at least
//! `k × (beam + 1) − 1` labellings before it, and only those under a hyperbola can be among the best:
//!
//! ```text
//! width 6    copies  x x x x x x
//!            k = 0   x x x x x x
//!            k = 1   x x x x x x
//!            k = 2   x x x . . .
//!            k = 3   x x . . . .
//!            k = 4   x . . . . .    and so on to k = 6
//! ```

use bytemuck::{Pod, Zeroable, cast_slice_mut};
use fearless_simd::Simd;

use super::frame::LANES;
use super::{Beam, IMPOSSIBLE, Shortlisted};
use crate::math::log_add;

/// A score and a number in one integer, so that ascending integers are candidates from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Candidate(i64);

impl Candidate {
    #[inline(always)]
    pub(super) fn new(score: f32, number: u32) -> Self {
        Self(i64::from(!ordered(score.to_bits() as i32)) << 32 | i64::from(number))
    }

    /// The copy of a beam.
    #[inline(always)]
    pub fn copy(total: f32, beam: usize) -> Self {
        Self::new(total, beam as u32)
    }

    /// A beam extended by class number `place` of the shortlist.
    #[inline(always)]
    pub fn extension(total: f32, place: usize, beam: usize) -> Self {
        Self::new(total, (((place + 1) << 16) | beam) as u32)
    }

    /// Its total log-probability.
    #[inline(always)]
    pub fn score(self) -> f32 {
        f32::from_bits(ordered(!(self.0 >> 32) as i32) as u32)
    }

    /// Its row and beam, which are all that the history keeps.
    #[inline(always)]
    pub fn number(self) -> u32 {
        self.0 as u32
    }

    /// The beam that a candidate's number comes from, and its class's place in the shortlist unless it is a
    /// copy.
    #[inline(always)]
    pub fn origin(number: u32) -> (usize, Option<usize>) {
        (
            number as usize & 0xFFFF,
            (number as usize >> 16).checked_sub(1),
        )
    }

    /// The same candidate with probability zero.
    #[inline(always)]
    pub(super) fn ruled_out(self) -> Self {
        Self::new(IMPOSSIBLE, self.number())
    }
}

/// Maps a float's bits to an integer of the same order, and back.
#[inline(always)]
fn ordered(bits: i32) -> i32 {
    bits ^ (bits >> 31 & i32::MAX)
}

/// Sorts best first. `spare` is at least as long.
#[inline(always)]
pub(super) fn sort<S: Simd>(simd: S, candidates: &mut [Candidate], spare: &mut [Candidate]) {
    crate::sort::words::sort::<i64>(
        simd.level(),
        cast_slice_mut(candidates),
        cast_slice_mut(spare),
    );
}

/// The log-probabilities of a labelling's paths, by how they end.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Paths {
    /// Those that end in a blank.
    pub blank: f32,
    /// Those that end in the last label.
    pub non_blank: f32,
}

/// The beams that can be among the best when extended by class number `place` of the shortlist.
#[inline(always)]
pub(super) fn beams_worth_extending(width: usize, place: usize) -> usize {
    width / place.max(1)
}

/// The extensions under the hyperbola: about `width × (2 + ln width)`, however many classes there are.
pub fn extension_count(width: usize, shortlist_len: usize) -> usize {
    (0..shortlist_len)
        .map(|place| beams_worth_extending(width, place))
        .sum()
}

/// The paths that spell each beam's labelling by staying on it for another frame.
#[inline(always)]
pub(super) fn generate_copies(
    beams: &[Beam],
    blank: f32,
    last_log_probs: &[f32],
    copies: &mut [Paths],
) {
    for ((copy, beam), last) in copies.iter_mut().zip(beams).zip(last_log_probs) {
        *copy = Paths {
            blank: beam.total + blank,
            non_blank: beam.paths.non_blank + last,
        };
    }
}

/// A label follows itself only after a blank.
#[inline(always)]
pub(super) fn extension_total(beam: &Beam, Shortlisted { class, log_prob }: Shortlisted) -> f32 {
    (if class == beam.last {
        beam.paths.blank
    } else {
        beam.total
    }) + log_prob
}

/// Adds to the copies of beams `first..` the extensions that spell the same labels, and scores them.
///
/// Beams are distinct, so the only such extension of a beam is that of its parent by its last label.
#[inline(always)]
pub(super) fn merge(
    beams: &[Beam],
    first: usize,
    last_log_probs: &[f32],
    copies: &mut [Paths],
    scored: &mut [Candidate],
) {
    let blocks = copies
        .chunks_mut(LANES)
        .zip(scored.chunks_mut(LANES))
        .zip(last_log_probs.chunks(LANES));
    for (((copies, scored), last_log_probs), first) in blocks.zip((first..).step_by(LANES)) {
        let [mut blank, mut non_blank, mut arriving, mut total] = [[IMPOSSIBLE; LANES]; 4];
        for (lane, ((copy, beam), &log_prob)) in
            (0..LANES).zip(copies.iter().zip(&beams[first..]).zip(last_log_probs))
        {
            // Without a parent, any beam will do to keep this free of branches.
            let parent = &beams[(beam.parent as usize).min(beams.len() - 1)];
            let log_prob = if beam.has_parent() {
                log_prob
            } else {
                IMPOSSIBLE
            };
            (blank[lane], non_blank[lane]) = (copy.blank, copy.non_blank);
            arriving[lane] = extension_total(
                parent,
                Shortlisted {
                    class: beam.last,
                    log_prob,
                },
            );
        }
        for lane in 0..LANES {
            non_blank[lane] = log_add(non_blank[lane], arriving[lane]);
            total[lane] = log_add(blank[lane], non_blank[lane]);
        }
        for (lane, (copy, scored)) in (0..LANES).zip(copies.iter_mut().zip(scored)) {
            copy.non_blank = non_blank[lane];
            *scored = Candidate::copy(total[lane], first + lane);
        }
    }
}
