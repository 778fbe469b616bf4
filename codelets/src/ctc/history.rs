//! The history of the search, and the way back through it to labels.
//!
//! The history is the number of each frame's winners, one word a beam. A frame's part stays on the tile that
//! holds the frame, whose shortlist turns numbers into labels.

use bytemuck::cast_slice;
use poplar_sim::prelude::*;

use super::frame::split_prepared;
use super::{Candidate, Format, IMPOSSIBLE, NONE, cost};

/// Follows a beam back through the frames of `prepared`, and visits each frame at which it gained a label.
/// Returns the beam that it was before the first.
#[inline(always)]
pub(super) fn trace(
    format: Format,
    history: &[u32],
    prepared: &[u32],
    mut beam: usize,
    mut visit: impl FnMut(usize, u32),
) -> usize {
    for (time, prepared) in prepared
        .chunks_exact(format.prepared_words())
        .enumerate()
        .rev()
    {
        let place;
        (beam, place) = Candidate::origin(history[time * format.width as usize + beam]);
        if let Some(place) = place {
            visit(time, split_prepared(prepared).1[place].class);
        }
    }
    beam
}

codelet! {
    /// Keeps the winners of the current frame, if it holds that frame.
    pub struct RecordWinners {
        /// A [`Candidate`] for each beam.
        winners: Input<i64>,
        /// The current frame.
        time: InputScalar<u32>,
        /// A word for each beam of each frame that it holds.
        history: InOut<u32>,
        /// The time of the first of those.
        first: Param<u32>,
    }
}

impl Codelet for RecordWinners {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let start = v
            .time
            .checked_sub(v.first)
            .map(|held| held as usize * v.winners.len());
        let steps = start
            .and_then(|start| v.history.get_mut(start..))
            .unwrap_or_default();
        steps
            .iter_mut()
            .zip(cast_slice::<_, Candidate>(v.winners))
            .for_each(|(step, winner)| *step = winner.number());
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.winners, 2)
    }
}

codelet! {
    /// Follows the paths back through the frames that it holds, when the holder of the next ones is done.
    pub struct TracePaths {
        /// A word for each beam of each frame.
        history: Input<u32>,
        /// The frames, prepared.
        prepared: Input<u32>,
        /// The entry's valid frames.
        length: InputScalar<u32>,
        /// The beam of each path after the last of these frames, or all [`NONE`] if it is not this vertex's
        /// turn.
        after: Input<u32>,
        /// The same before the first.
        before: Output<u32>,
        /// For each frame, a word for each path. It writes the label where a path gains one.
        gained: InOut<u32>,
        /// How to read the frames.
        format: Param<Format>,
        /// The time of the first frame.
        first: Param<u32>,
    }
}

impl Codelet for TracePaths {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let valid_words = v.length.saturating_sub(v.first) as usize * v.format.prepared_words();
        let (prepared, paths) = (
            &v.prepared[..valid_words.min(v.prepared.len())],
            v.after.len(),
        );
        for (path, (before, &after)) in v.before.iter_mut().zip(v.after).enumerate() {
            let gain = |time: usize, label| v.gained[time * paths + path] = label;
            *before = if after == NONE {
                NONE
            } else {
                trace(v.format, v.history, prepared, after as usize, gain) as u32
            };
        }
        Ok(())
    }

    /// The one whose turn it is sets the step's length, so all are charged as if it were theirs.
    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(
            target,
            n.after,
            4 + (n.history / n.format.width as usize) as u64 * cost::TRACE,
        )
    }
}

codelet! {
    /// Packs the labels of one path, and pads them with zeros. A dead beam gives none.
    pub struct WriteOutput {
        /// For each frame, the label that the path gained, or [`NONE`].
        gained: Input<u32>,
        /// The total of the path's beam.
        total: InputScalar<f32>,
        /// As long as `gained`.
        labels: Output<u32>,
        /// The number of labels.
        length: OutputScalar<u32>,
        /// The total again.
        log_prob: OutputScalar<f32>,
    }
}

impl Codelet for WriteOutput {
    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        v.labels.fill(0);
        let gained = v
            .gained
            .iter()
            .filter(|&&label| label != NONE && v.total > IMPOSSIBLE);
        v.labels
            .iter_mut()
            .zip(gained.clone())
            .for_each(|(label, &gained)| *label = gained);
        (*v.length, *v.log_prob) = (gained.count() as u32, v.total);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        cost::serial(n.gained, 5)
    }
}
