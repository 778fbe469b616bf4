//! The two stages that form a frame's candidates: one generates them, and one merges duplicates.
//!
//! Each vertex takes a range of the copies or of the extensions, so a stage spreads over any number
//! of tiles.

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;

use crate::ctc::cost;
use crate::ctc::frame::Shortlisted;
use crate::ctc::record::{BeamId, IMPOSSIBLE};
use crate::ctc::search::{self, Beam, Candidate, Origin, beams_worth_extending, extension_total};

codelet! {
    /// Forms the copies of some beams.
    pub struct GenerateCopies {
        /// Those [`Beam`]s.
        beams: Input<u32>,
        /// The log-probability of the blank.
        blank: InputScalar<f32>,
        /// That of each one's last label.
        last_log_probs: Input<f32>,
        /// The [`Paths`](crate::ctc::Paths) of each copy.
        copies: Output<f32>,
    }
}

impl Codelet for GenerateCopies {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let copies = cast_slice_mut(v.copies);
        search::generate_copies(cast_slice(v.beams), v.blank, v.last_log_probs, copies);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.last_log_probs, cost::COPY)
    }
}

codelet! {
    /// Forms some of the extensions that can be among the best, taken row by row.
    pub struct GenerateExtensions {
        /// All the [`Beam`]s.
        beams: Input<u32>,
        /// The frame's whole shortlist.
        shortlist: Input<u32>,
        /// A [`Candidate`] for each extension.
        extensions: Output<i64>,
        /// The first one, from [`GenerateExtensions::locate`].
        first: Param<Origin>,
    }
}

impl GenerateExtensions {
    /// The extension at an index below the [`extension_count`](crate::ctc::extension_count).
    pub fn locate(width: usize, mut index: usize) -> Origin {
        let mut rank = 0;
        while rank <= width && index >= beams_worth_extending(width, rank) {
            index -= beams_worth_extending(width, rank);
            rank += 1;
        }
        Origin::extension(rank, index)
    }
}

impl Codelet for GenerateExtensions {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let beams: &[Beam] = cast_slice(v.beams);
        let shortlist: &[Shortlisted] = cast_slice(v.shortlist);

        let mut rank = v.first.rank().unwrap_or_default();
        let mut beam = v.first.beam().index();
        let mut row_len = beams_worth_extending(beams.len(), rank);
        for extension in cast_slice_mut(v.extensions) {
            if beam == row_len {
                rank += 1;
                beam = 0;
                row_len = beams_worth_extending(beams.len(), rank);
            }
            let total = extension_total(&beams[beam], shortlist[rank]);
            *extension = Candidate::new(total, Origin::extension(rank, beam));
            beam += 1;
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.extensions, cost::EXTEND)
    }
}

codelet! {
    /// Adds to some copies the extensions that spell the same labels, and makes candidates of them.
    pub struct MergeCandidates {
        /// All the [`Beam`]s.
        beams: Input<u32>,
        /// The log-probability of the last label of each of these copies.
        last_log_probs: Input<f32>,
        /// Their [`Paths`](crate::ctc::Paths).
        copies: InOut<f32>,
        /// A [`Candidate`] for each.
        candidates: Output<i64>,
        /// The beam of the first.
        first: Param<BeamId>,
    }
}

impl Codelet for MergeCandidates {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(simd: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        search::merge(
            simd,
            cast_slice(v.beams),
            v.first.index(),
            v.last_log_probs,
            cast_slice_mut(v.copies),
            cast_slice_mut(v.candidates),
        );
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.candidates, cost::MERGE)
    }
}

codelet! {
    /// Rules out the extensions that a copy has absorbed.
    pub struct SelectExtensions {
        /// All the [`Beam`]s.
        beams: Input<u32>,
        /// The frame's whole shortlist.
        shortlist: Input<u32>,
        /// Some extensions, as [`Candidate`]s.
        extensions: InOut<i64>,
    }
}

impl Codelet for SelectExtensions {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let beams: &[Beam] = cast_slice(v.beams);
        let shortlist: &[Shortlisted] = cast_slice(v.shortlist);

        for extension in cast_slice_mut::<_, Candidate>(v.extensions) {
            let origin = extension.origin();
            let is_absorbed =
                |rank: usize| Beam::has_child(beams, origin.beam(), shortlist[rank].class);
            if origin.rank().is_some_and(is_absorbed) {
                *extension = Candidate::new(IMPOSSIBLE, origin);
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.extensions, cost::SELECT)
    }
}
