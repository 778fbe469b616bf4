//! The staged plan's sort: rank each candidate within its group, then put the best in their places.
//!
//! A candidate's rank is the number of better ones, which any tile can count by itself. Candidates
//! are distinct integers, so ranks are distinct too. A later stage's groups are made of the sorted
//! runs that the stage before left, and it searches those instead of comparing all pairs.

use fearless_simd::{i32x8, i64x8, prelude::*};
use poplar_sim::prelude::*;

use crate::ctc::cost;

/// The candidates that are compared with their group together.
const AT_ONCE: usize = 8;

codelet! {
    /// Counts, for some candidates of a group, those of the group that come before them.
    pub struct RankCandidates {
        /// The whole group, in sorted runs. If each is one candidate, their origins rise.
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
    fn compute<S: Simd>(simd: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let firsts = (v.first as usize..).step_by(AT_ONCE);
        for (ranks, first) in v.ranks.chunks_mut(AT_ONCE).zip(firsts) {
            let (earlier, rest) = v.group.split_at(first);
            let (among, later) = rest.split_at(ranks.len());
            let own = i64x8::from_fn(simd, |lane| *among.get(lane).unwrap_or(&among[0]));
            let before = match v.run_len {
                1 => count_before(own, among) + count_by_score(own, earlier, later),
                run_len => search_runs(own, v.group.chunks(run_len as usize), v.keep),
            };
            for (rank, before) in ranks.iter_mut().zip(before.to_array()) {
                *rank = v.keep.min(before as u32);
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::shared(target, n.ranks, cost::rank(n.group, n.run_len as usize))
    }
}

/// For each of some candidates, the others that come before it.
#[inline(always)]
fn count_before<S: Simd>(own: i64x8<S>, others: &[i64]) -> i64x8<S> {
    let mut before = i64x8::splat(own.simd, 0);
    for &other in others {
        before -= own.simd_gt(other).to_vector();
    }
    before
}

/// The same among those that lie before and after them in a group whose origins rise. Their places
/// settle any tie, so only the halves that hold the scores are compared, twice as many at a time.
#[inline(always)]
fn count_by_score<S: Simd>(own: i64x8<S>, earlier: &[i64], later: &[i64]) -> i64x8<S> {
    let simd = own.simd;
    let score_half = |candidate: i64| (candidate >> i32::BITS) as i32;
    let own = i32x8::from_fn(simd, |lane| score_half(own[lane]));

    let mut before = i32x8::splat(simd, earlier.len() as i32);
    for &other in earlier {
        before += own.simd_lt(score_half(other)).to_vector();
    }
    for &other in later {
        before -= own.simd_gt(score_half(other)).to_vector();
    }
    i64x8::from_fn(simd, |lane| before[lane].into())
}

/// The same among sorted runs. It stops once all the counts have reached `enough`.
///
/// Neighbours in a group are close in value, so only a few of a run lie among them.
#[inline(always)]
fn search_runs<'a, S: Simd>(
    own: i64x8<S>,
    runs: impl Iterator<Item = &'a [i64]>,
    enough: u32,
) -> i64x8<S> {
    let best = own.reduce_min();
    let worst = own.reduce_max();

    let mut before_all = 0;
    let mut before = i64x8::splat(own.simd, 0);
    for run in runs {
        let start = run.partition_point(|&other| other < best);
        before_all += start;
        if before_all >= enough as usize {
            break;
        }
        let end = run.partition_point(|&other| other < worst);
        before += count_before(own, &run[start..end]);
    }
    before + before_all as i64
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
