//! The stages that settle a pass: who won, what its box is, and whether to go on.

use bytemuck::cast_slice_mut;
use poplar_sim::prelude::*;

use super::cost::{FETCH_CYCLES, Pace, WorkCount};
use super::real::Real;
use super::record::{NO_CANDIDATE, Record};

codelet! {
    /// Reduces the records of an entry's shards to the winner, and counts it.
    pub struct Select<P: Real> {
        /// A [`Record`] from each shard, in the order of their boxes, each as long as `winner`.
        /// There is at least one.
        records: Input<u32>,
        /// The best of them.
        winner: Output<u32>,
        /// The entry's picks so far.
        length: InOutScalar<i32>,
        /// Whether the entry needs another pass.
        live: OutputScalar<Bool>,
        /// The picks that are wanted.
        slots: Param<u32>,
        /// Only a greater score can win.
        score_threshold: Param<P>,
    }
}

impl<P: Real> Codelet for Select<P> {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let mut best = &v.records[..v.winner.len()];
        let mut highest = v.score_threshold;
        for record in v.records.chunks_exact(v.winner.len()) {
            // Of equal scores the first stays, and it has the lowest index.
            let score = Record::<P>::key(record).score;
            if score > highest {
                best = record;
                highest = score;
            }
        }
        v.winner.copy_from_slice(best);

        let has_winner = highest > v.score_threshold;
        *v.length += i32::from(has_winner);
        *v.live = Bool::from(has_winner && (*v.length as u32) < v.slots);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        WorkCount::select(n.records / n.winner.max(1)).cycles(Pace::of(target, P::DTYPE, P::DTYPE))
    }
}

codelet! {
    /// Looks up one piece of the winner's record, in a copy that holds that piece of every box.
    pub struct Fetch {
        /// The winner's index, or [`NO_CANDIDATE`].
        index: InputScalar<u32>,
        /// A coordinate of each of the entry's boxes, or as many as fill a word, or its class.
        row: Input<Dyn>,
        /// The winner's, or zeros if there is none.
        piece: Output<u32>,
        /// The classes of multi-class NMS, and otherwise 1.
        scores_per_box: Param<u32>,
    }
}

impl Codelet for Fetch {
    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let piece: &mut [u8] = cast_slice_mut(v.piece);
        if v.index == NO_CANDIDATE {
            piece.fill(0);
        } else {
            let start = (v.index / v.scores_per_box) as usize * piece.len();
            piece.copy_from_slice(&v.row[start..][..piece.len()]);
        }
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        FETCH_CYCLES
    }
}

codelet! {
    /// The loop's condition. Entries run dry at different times, and it goes on for the last.
    pub struct AnyLive {
        /// Whether each entry needs another pass.
        live: Input<Bool>,
        /// Whether some entry does.
        any: OutputScalar<Bool>,
    }
}

impl Codelet for AnyLive {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        *v.any = v.live.contains(&Bool::TRUE).into();
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        WorkCount::any_live(n.live).cycles(Pace::of(target, DType::F32, DType::F32))
    }
}
