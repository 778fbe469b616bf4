//! The staged plan's sort: rank each candidate within its group, then put the best in their places.
//!
//! A candidate's rank is the number of better ones, which any tile can count by itself. Candidates
//! are distinct integers, so ranks are distinct too. A later stage's groups are made of the sorted
//! runs that the stage before left, and it searches those instead of comparing all pairs.

use poplar_sim::prelude::*;

use crate::ctc::cost;

codelet! {
    /// Counts, for some candidates of a group, those of the group that come before them.
    pub struct RankCandidates {
        /// The whole group, in sorted runs.
        group: Input<i64>,
        /// The rank of each of these candidates, or `keep` if it is at least that.
        ranks: Output<u32>,
        /// Where in the group they start.
        first: Param<u32>,
        /// The length of the runs, of which the last may be short.
        run_len: Param<u32>,
        /// How many of the group survive.
        keep: Param<u32>,
    }
}

impl Codelet for RankCandidates {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let own = &v.group[v.first as usize..][..v.ranks.len()];
        if v.run_len == 1 {
            for (rank, &candidate) in v.ranks.iter_mut().zip(own) {
                let before = v.group.iter().filter(|&&other| other < candidate).count();
                *rank = v.keep.min(before as u32);
            }
            return Ok(());
        }

        v.ranks.fill(0);
        for run in v.group.chunks(v.run_len as usize) {
            // Neighbours mostly ascend, so each search starts where the last one ended.
            let mut before = 0;
            let mut previous = i64::MAX;
            for (rank, &candidate) in v.ranks.iter_mut().zip(own) {
                let is_better = |other: &i64| *other < candidate;
                if candidate < previous {
                    before = run.partition_point(is_better);
                }
                before += run[before..].iter().copied().take_while(is_better).count();

                *rank = v.keep.min(*rank + before as u32);
                previous = candidate;
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.ranks, cost::rank(n.group, n.run_len as usize))
    }
}

codelet! {
    /// Reduces a ranked group to its best, in order.
    pub struct ReduceCandidates {
        /// The whole group.
        group: Input<i64>,
        /// The rank of each.
        ranks: Input<u32>,
        /// No longer than the group.
        best: Output<i64>,
    }
}

impl Codelet for ReduceCandidates {
    const WORKERS: Workers = Workers::Supervisor;

    #[inline(always)]
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        for (&candidate, &rank) in v.group.iter().zip(v.ranks) {
            if let Some(place) = v.best.get_mut(rank as usize) {
                *place = candidate;
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.group, cost::PLACE)
    }
}
