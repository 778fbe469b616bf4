//! The probabilities of a frame's candidates. With `y` the frame's log-probabilities:
//!
//! | candidate | paths that end in a blank | paths that end in its last label |
//! | --- | --- | --- |
//! | the copy of a beam | `total + y[blank]` | `non_blank + y[last]` |
//! | a beam extended by its own last label | none | `blank + y[last]` |
//! | a beam extended by another class | none | `total + y[class]` |

use fearless_simd::{f32x16, prelude::*};

use super::beam::{Beam, Paths};
use super::candidate::{Candidate, Origin};
use crate::ctc::frame::Shortlisted;
use crate::ctc::lanes::log_add;
use crate::ctc::record::{BeamId, IMPOSSIBLE, LANES};

/// The paths that spell each beam's labelling by staying on it for another frame.
#[inline(always)]
pub(in crate::ctc) fn generate_copies(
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

/// The log-probability of a beam extended by a class. A label follows itself only after a blank.
#[inline(always)]
pub(in crate::ctc) fn extension_total(beam: &Beam, by: Shortlisted) -> f32 {
    let before = if by.class == beam.last {
        beam.paths.blank
    } else {
        beam.total
    };
    before + by.log_prob
}

/// Adds to the copies of beams `first..` the extensions of their parents, and makes candidates of
/// them. It gathers a batch into lanes, so that the log-adds are vectorised.
#[inline(always)]
pub(in crate::ctc) fn merge<S: Simd>(
    simd: S,
    beams: &[Beam],
    first: usize,
    last_log_probs: &[f32],
    copies: &mut [Paths],
    candidates: &mut [Candidate],
) {
    let batches = copies
        .chunks_mut(LANES)
        .zip(candidates.chunks_mut(LANES))
        .zip(last_log_probs.chunks(LANES));
    for (((copies, candidates), last_log_probs), first) in batches.zip((first..).step_by(LANES)) {
        let mut blank = [IMPOSSIBLE; LANES];
        let mut non_blank = [IMPOSSIBLE; LANES];
        let mut arriving = [IMPOSSIBLE; LANES];
        let batch = copies.iter().zip(&beams[first..]).zip(last_log_probs);
        for (lane, ((copy, beam), &log_prob)) in (0..LANES).zip(batch) {
            blank[lane] = copy.blank;
            non_blank[lane] = copy.non_blank;
            arriving[lane] = from_parent(beams, beam, log_prob);
        }

        let load = |lanes| f32x16::load_array(simd, lanes);
        let non_blank = log_add(load(non_blank), load(arriving));
        let total = log_add(load(blank), non_blank);

        for (lane, (copy, candidate)) in (0..LANES).zip(copies.iter_mut().zip(candidates)) {
            copy.non_blank = non_blank[lane];
            *candidate = Candidate::new(total[lane], Origin::copy(first + lane));
        }
    }
}

/// The log-probability of the paths that reach a beam from its parent in this frame.
#[inline(always)]
fn from_parent(beams: &[Beam], beam: &Beam, last_log_prob: f32) -> f32 {
    // An orphan extends some other beam by an impossible class, which keeps this free of branches.
    let parent = &beams[beam.parent.index().min(beams.len() - 1)];
    let log_prob = if beam.parent == BeamId::NONE {
        IMPOSSIBLE
    } else {
        last_log_prob
    };
    let class = beam.last;
    extension_total(parent, Shortlisted { class, log_prob })
}
