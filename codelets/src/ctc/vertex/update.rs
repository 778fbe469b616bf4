//! The staged plan's state between frames: the beams on an entry's home tile, and the history on
//! the tiles that hold the frames.

use bytemuck::{cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;

use super::prepare::HeldFrames;
use crate::ctc::cost;
use crate::ctc::format::FrameFormat;
use crate::ctc::frame::split_prepared;
use crate::ctc::history::{Descent, HistoryFormat};
use crate::ctc::record::{IMPOSSIBLE, carve, words};
use crate::ctc::search::{Beam, Beams, Candidate};
use crate::ctc::spelling::Spelling;

/// The words of a beam and its spelling.
const STATE_WORDS: usize = words::<Beam>() + words::<Spelling>();

codelet! {
    /// Sets up a search: the empty labelling, with dead beams after it.
    pub struct StartBeams {
        /// All the [`Beam`]s.
        beams: Output<u32>,
        /// Their [`Spelling`]s.
        spellings: Output<u64>,
        /// What has been taken out of their totals.
        base: OutputScalar<f64>,
    }
}

impl Codelet for StartBeams {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let beams = cast_slice_mut(v.beams);
        beams.fill(Beam::DEAD);
        beams[0] = Beam::ROOT;
        cast_slice_mut(v.spellings).fill(Spelling::EMPTY);
        *v.base = 0.0;
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::moving(target, n.beams + 2 * n.spellings)
    }
}

codelet! {
    /// Replaces the beams with a frame's winners. Winners of probability zero leave dead beams.
    pub struct UpdateBeams {
        /// A [`Candidate`] for each beam, best first.
        winners: Input<i64>,
        /// The [`Paths`](crate::ctc::Paths) of every copy.
        copies: Input<f32>,
        /// The frame's whole shortlist.
        shortlist: Input<u32>,
        /// All the [`Beam`]s.
        beams: InOut<u32>,
        /// Their [`Spelling`]s.
        spellings: InOut<u64>,
        /// What has been taken out of their totals.
        base: InOutScalar<f64>,
        /// [`UpdateBeams::workspace_len`] long.
        workspace: Scratch<u64>,
        /// The format of the search.
        format: Param<FrameFormat>,
    }
}

impl UpdateBeams {
    /// The length of the `workspace` field.
    pub fn workspace_len(width: usize) -> usize {
        (width * STATE_WORDS + Beams::room_len(width)).div_ceil(2)
    }

    /// The cycles of its one worker.
    pub fn worker_cycles(format: FrameFormat) -> u64 {
        let width = format.width as usize;
        let saving_a_beam = STATE_WORDS as u64 / 2;
        cost::serial(width, saving_a_beam) + cost::advance(format, width)
    }
}

impl Codelet for UpdateBeams {
    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let mut new = Beams {
            beams: cast_slice_mut(v.beams),
            spellings: cast_slice_mut(v.spellings),
        };
        let room = &mut cast_slice_mut(v.workspace);
        let old = Beams {
            spellings: carve(room, new.spellings.len()),
            beams: carve(room, new.beams.len()),
        };
        old.spellings.copy_from_slice(new.spellings);
        old.beams.copy_from_slice(new.beams);

        let winners: &[Candidate] = cast_slice(v.winners);
        let live = winners.partition_point(|winner| winner.total() > IMPOSSIBLE);
        *v.base += new.advance(
            &old,
            &winners[..live],
            cast_slice(v.copies),
            cast_slice(v.shortlist),
            cast_slice_mut(room),
        );
        new.beams[live..].fill(Beam::DEAD);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        Self::worker_cycles(n.format)
    }
}

codelet! {
    /// Keeps the winners of the current frame, if it holds that frame.
    pub struct RecordWinners {
        /// A [`Candidate`] for each beam.
        winners: Input<i64>,
        /// The current frame.
        time: InputScalar<u32>,
        /// The frames that it holds, prepared.
        prepared: Input<u32>,
        /// A [`Descent`] for each beam of each of those frames.
        history: InOut<u32>,
        /// How to read the frames.
        format: Param<FrameFormat>,
        /// Which frames it holds.
        held: Param<HeldFrames>,
    }
}

impl Codelet for RecordWinners {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let Some(index) = v.held.index_of(v.time) else {
            return Ok(());
        };
        let words = v.format.prepared_words();
        let (_, shortlist) = split_prepared(&v.prepared[index * words..][..words]);
        let format = HistoryFormat {
            width: v.format.width,
            has_times: false,
        };

        let winners: &[Candidate] = cast_slice(v.winners);
        let history: &mut [Descent] = cast_slice_mut(&mut v.history[index * winners.len()..]);
        for (descent, winner) in history.iter_mut().zip(winners) {
            let origin = winner.origin();
            let label = origin.rank().map(|rank| shortlist[rank].class);
            *descent = format.descent(origin.beam().index(), label);
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.winners, cost::RECORD)
    }
}
