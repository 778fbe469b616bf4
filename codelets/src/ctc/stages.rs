//! The stages that form a frame's candidates, and the one that turns its winners into beams.
//!
//! Each vertex but the update takes a range of the candidates, so a stage spreads over any number of tiles.

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;

use super::beam::{self, Beams};
use super::candidate::{self, beams_worth_extending, extension_total};
use super::{Beam, Candidate, IMPOSSIBLE, Shortlisted, Spelling, cost, words};

codelet! {
    /// Forms the copies of some beams.
    pub struct GenerateCopies {
        /// Those [`Beam`]s.
        beams: Input<u32>,
        /// The log-probability of the blank.
        blank: InputScalar<f32>,
        /// That of each one's last label.
        last_log_probs: Input<f32>,
        /// The [`Paths`](super::Paths) of each copy.
        copies: Output<f32>,
    }
}

impl Codelet for GenerateCopies {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        candidate::generate_copies(
            cast_slice(v.beams),
            v.blank,
            v.last_log_probs,
            cast_slice_mut(v.copies),
        );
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
        /// The first one's place in the shortlist and beam, from [`GenerateExtensions::locate`].
        first: Param<[u32; 2]>,
    }
}

impl GenerateExtensions {
    /// The `first` field that starts at this index among the [`extension_count`](super::extension_count).
    pub fn locate(width: usize, mut index: usize) -> [u32; 2] {
        let mut place = 0;
        while place <= width && index >= beams_worth_extending(width, place) {
            index -= beams_worth_extending(width, place);
            place += 1;
        }
        [place as u32, index as u32]
    }
}

impl Codelet for GenerateExtensions {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let (beams, shortlist): (&[Beam], &[Shortlisted]) =
            (cast_slice(v.beams), cast_slice(v.shortlist));
        let [mut place, mut beam] = v.first.map(|index| index as usize);
        let mut row_len = beams_worth_extending(beams.len(), place);
        for extension in cast_slice_mut(v.extensions) {
            if beam == row_len {
                (place, beam, row_len) =
                    (place + 1, 0, beams_worth_extending(beams.len(), place + 1));
            }
            *extension =
                Candidate::extension(extension_total(&beams[beam], shortlist[place]), place, beam);
            beam += 1;
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.extensions, cost::EXTEND)
    }
}

codelet! {
    /// Adds to some copies the extensions that spell the same labels, and scores them.
    pub struct MergeCandidates {
        /// All the [`Beam`]s.
        beams: Input<u32>,
        /// The log-probability of the last label of each of these copies.
        last_log_probs: Input<f32>,
        /// Their [`Paths`](super::Paths).
        copies: InOut<f32>,
        /// A [`Candidate`] for each.
        candidates: Output<i64>,
        /// The beam of the first.
        first: Param<u32>,
    }
}

impl Codelet for MergeCandidates {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let (copies, candidates) = (cast_slice_mut(v.copies), cast_slice_mut(v.candidates));
        candidate::merge(
            cast_slice(v.beams),
            v.first as usize,
            v.last_log_probs,
            copies,
            candidates,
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
        let (beams, shortlist): (&[Beam], &[Shortlisted]) =
            (cast_slice(v.beams), cast_slice(v.shortlist));
        for extension in cast_slice_mut::<_, Candidate>(v.extensions) {
            let (beam, place) = Candidate::origin(extension.number());
            if place.is_some_and(|place| Beam::has_child(beams, beam, shortlist[place].class)) {
                *extension = extension.ruled_out();
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.extensions, cost::SELECT)
    }
}

codelet! {
    /// Replaces the beams with a frame's winners. Winners of probability zero leave dead beams.
    pub struct UpdateBeams {
        /// A [`Candidate`] for each beam, best first.
        winners: Input<i64>,
        /// The [`Paths`](super::Paths) of every copy.
        copies: Input<f32>,
        /// The frame's whole shortlist.
        shortlist: Input<u32>,
        /// All the [`Beam`]s.
        beams: InOut<u32>,
        /// Their [`Spelling`]s.
        spellings: InOut<u64>,
        /// [`UpdateBeams::workspace_len`] long.
        workspace: Scratch<u64>,
    }
}

impl UpdateBeams {
    /// The length of the `workspace` field.
    pub fn workspace_len(width: usize) -> usize {
        (width * (words::<Spelling>() + words::<Beam>()) + beam::workspace_words(width)).div_ceil(2)
    }
}

impl Codelet for UpdateBeams {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let (spellings, rest) = v.workspace.split_at_mut(v.spellings.len());
        let (beams, workspace) = cast_slice_mut::<_, u32>(rest).split_at_mut(v.beams.len());
        spellings.copy_from_slice(v.spellings);
        beams.copy_from_slice(v.beams);
        let old = Beams {
            beams: cast_slice_mut(beams),
            spellings: cast_slice_mut(spellings),
        };
        let mut new = Beams {
            beams: cast_slice_mut(v.beams),
            spellings: cast_slice_mut(v.spellings),
        };

        let winners: &[Candidate] = cast_slice(v.winners);
        let live = winners.partition_point(|winner| winner.score() > IMPOSSIBLE);
        new.advance(
            &old,
            &winners[..live],
            cast_slice(v.copies),
            cast_slice(v.shortlist),
            workspace,
        );
        new.beams[live..].fill(Beam::DEAD);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::moving(target, n.beams + 2 * n.spellings)
            + cost::shared(target, n.winners, cost::ADVANCE)
    }
}
