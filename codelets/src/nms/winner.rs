//! The stages that settle a pass: who won, what its box is, and whether to go on.

use poplar_sim::prelude::*;

use super::cost::{FETCH_CYCLES, Pace, Work};
use super::{Record, Rules};

codelet! {
    /// Reduces the records of an entry's shards to the winner, and counts it.
    pub struct Select {
        /// A [`Record`] from each shard, in the order of their boxes, each as long as `winner`.
        records: Input<u32>,
        /// The best of them.
        winner: Output<u32>,
        /// The entry's picks so far.
        length: InOutScalar<i32>,
        /// Whether the entry needs another pass.
        live: OutputScalar<Bool>,
        /// The picks that are wanted.
        slots: Param<u32>,
    }
}

impl Codelet for Select {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let (mut best, mut highest) = (&[][..], Record::NONE.score);
        for record in v.records.chunks_exact(v.winner.len()) {
            // Of equal scores the first stays, and it has the lowest index.
            let score = f32::from_bits(record[0]);
            if score > highest {
                (best, highest) = (record, score);
            }
        }
        let winner = if best.is_empty() {
            Record::NONE
        } else {
            Record::read(best)
        };
        winner.write(v.winner);
        *v.length += i32::from(!winner.is_none());
        *v.live = Bool::from(!winner.is_none() && (*v.length as u32) < v.slots);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        Work::select(n.records / n.winner.max(1)).cycles(Pace::of(target))
    }
}

codelet! {
    /// Looks up one word of the winner's box in a copy that holds that word of every box.
    pub struct Fetch {
        /// The key of the winner's [`Record`].
        key: Input<u32>,
        /// A coordinate, or the class, of each of the entry's boxes.
        row: Input<u32>,
        /// The winner's, or 0 if there is none.
        word: OutputScalar<u32>,
        /// How to find an index's box.
        rules: Param<Rules>,
    }
}

impl Codelet for Fetch {
    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let winner = Record::read(v.key);
        *v.word = if winner.is_none() {
            0
        } else {
            v.row[v.rules.split(winner.index).0]
        };
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        FETCH_CYCLES
    }
}

codelet! {
    /// The loop's condition. Entries run dry at different times, and it goes on for the last of them.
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
        Work::any_live(n.live).cycles(Pace::of(target))
    }
}
