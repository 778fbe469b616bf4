//! Forms only the extensions that can win, for a vertex that sees all of a frame's candidates.
//!
//! Take the better of each beam's copy and its extension by the likeliest class. That makes `width`
//! distinct candidates, so the worst of them is a *bar* that every winner must reach. The grid's
//! rows and columns descend, so the first extension to miss the bar ends its row, and an empty row
//! ends the grid.
//!
//! Each candidate is written and then counted or not, which avoids an unpredictable branch. The
//! list therefore needs room for one more than the grid holds.

use super::beam::Beam;
use super::candidate::{Candidate, Origin, beams_worth_extending};
use super::score::extension_total;
use crate::ctc::frame::Shortlisted;
use crate::ctc::record::{BeamId, IMPOSSIBLE};

/// What [`add_extensions`] did.
pub(in crate::ctc) struct Pruned {
    /// The candidates that reached the bar.
    pub(in crate::ctc) count: usize,
    /// The extensions that were formed.
    pub(in crate::ctc) tried: usize,
}

/// Takes the copies in `candidates`, and leaves there every possible candidate that can win.
#[inline(always)]
pub(in crate::ctc) fn add_extensions(
    beams: &[Beam],
    width: usize,
    shortlist: &[Shortlisted],
    candidates: &mut [Candidate],
    spare: &mut [Candidate],
) -> Pruned {
    let likeliest = shortlist.first().copied().unwrap_or(Shortlisted::FILLER);
    let first_row = first_row(beams, likeliest, spare);
    let bar = bar(&candidates[..beams.len()], first_row, width);

    let mut count = 0;
    for position in 0..beams.len() {
        candidates[count] = candidates[position];
        count += usize::from(candidates[count] <= bar);
    }
    for &extension in first_row {
        candidates[count] = extension;
        count += usize::from(extension <= bar);
    }

    let mut tried = beams.len();
    let least_total = bar.total();
    for (rank, &listed) in shortlist.iter().enumerate().skip(1) {
        let reaching = beams
            .iter()
            .take(beams_worth_extending(width, rank))
            .take_while(|beam| beam.total + listed.log_prob >= least_total);
        let tried_before = tried;
        for (position, beam) in reaching.enumerate() {
            let origin = Origin::extension(rank, position);
            let extension = Candidate::new(extension_total(beam, listed), origin);
            let is_absorbed = || Beam::has_child(beams, BeamId::new(position), listed.class);
            candidates[count] = extension;
            count += usize::from(extension <= bar && !is_absorbed());
            tried += 1;
        }
        if tried == tried_before {
            break;
        }
    }
    Pruned { count, tried }
}

/// Each beam extended by the likeliest class. Those that a copy has absorbed are impossible.
#[inline(always)]
fn first_row<'a>(
    beams: &[Beam],
    likeliest: Shortlisted,
    room: &'a mut [Candidate],
) -> &'a [Candidate] {
    // One more place takes the writes of the beams that absorb nothing.
    let nowhere = beams.len();
    let row = &mut room[..=nowhere];
    for (position, (extension, beam)) in row.iter_mut().zip(beams).enumerate() {
        let origin = Origin::extension(0, position);
        *extension = Candidate::new(extension_total(beam, likeliest), origin);
    }

    for child in beams {
        let absorbed = if child.last == likeliest.class {
            child.parent
        } else {
            BeamId::NONE
        };
        row[absorbed.index().min(nowhere)] = Candidate::new(IMPOSSIBLE, Origin::copy(0));
    }
    &row[..nowhere]
}

/// The worst candidate that can win. While there are too few beams, any possible one can.
#[inline(always)]
fn bar(copies: &[Candidate], first_row: &[Candidate], width: usize) -> Candidate {
    let better = copies.iter().zip(first_row).map(|(&a, &b)| a.min(b));
    match better.max() {
        Some(worst) if copies.len() == width => worst.min(Candidate::least_possible()),
        _ => Candidate::least_possible(),
    }
}
