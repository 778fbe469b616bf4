//! The staged plan's sort: rank each candidate within its group, then put the best in their places.
//!
//! Candidates are distinct integers, so ranks are distinct. A later stage's groups are made of the sorted
//! runs that the one before left, which it searches instead of comparing all pairs.

use poplar_sim::prelude::*;

use super::cost;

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
                *rank = (v
                    .group
                    .iter()
                    .map(|&other| u64::from(other < candidate))
                    .sum::<u64>() as u32)
                    .min(v.keep);
            }
            return Ok(());
        }
        v.ranks.fill(0);
        for run in v.group.chunks(v.run_len as usize) {
            // Neighbours mostly ascend, so each search starts where the last one ended.
            let (mut before, mut previous) = (0, i64::MAX);
            for (rank, &candidate) in v.ranks.iter_mut().zip(own) {
                if candidate < previous {
                    before = run.partition_point(|&other| other < candidate);
                }
                before += run[before..]
                    .iter()
                    .take_while(|&&other| other < candidate)
                    .count();
                (*rank, previous) = ((*rank + before as u32).min(v.keep), candidate);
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
