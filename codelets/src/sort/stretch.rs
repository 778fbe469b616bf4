//! Finds which records of several sorted runs make up a stretch of their merge, without merging.
//!
//! Equal keys go by position if the runs have positions, and otherwise by the order of the runs.
//!
//! To pass over `count` records, each of `n` runs offers its next `count / n`. The offer that ends
//! soonest is taken: each other run has fewer records before that end, so fewer than `count`
//! precede it in all. Two runs take a binary search instead, which has half the steps.
//!
//! A run that lies wholly after another makes no offer until that one is used up. Most of the runs
//! that meet in a bitonic network do not overlap, so they need no search at all.

use std::hint::select_unpredictable;
use std::ops::RangeInclusive;

use super::key::{Key, Ranker};
use super::records::Records;
use super::scan::set_bits;
use super::vectors::Lane;
use crate::stream::prefetch_element;

/// The most runs that one [`MergeRuns`](super::MergeRuns) takes.
pub const MAX_RUNS: usize = 4;

/// Sorted runs, none of which is empty.
pub(super) struct Runs<'a, K> {
    runs: [Records<'a, K>; MAX_RUNS],
    count: usize,
}

impl<'a, K: Key> Runs<'a, K> {
    pub(super) const NONE: Self = Self {
        runs: [Records::NONE; MAX_RUNS],
        count: 0,
    };

    /// Adds a run, unless it is empty.
    #[inline]
    pub(super) fn push(&mut self, run: Records<'a, K>) {
        if !run.keys.is_empty() {
            self.runs[self.count] = run;
            self.count += 1;
        }
    }

    pub(super) fn as_slice(&self) -> &[Records<'a, K>] {
        &self.runs[..self.count]
    }

    pub(super) fn records(&self) -> usize {
        self.as_slice().iter().map(|run| run.keys.len()).sum()
    }

    /// The keys of one rank in each run.
    pub(super) fn with_rank(&self, ranker: Ranker<K>, rank: K::Rank) -> Self {
        let mut ties = Self::NONE;
        for run in self.as_slice() {
            ties.push(run.slice(ranker.range_of(rank, run.keys)));
        }
        ties
    }

    /// The run and the place in it of a record, when they are numbered one run after another.
    pub(super) fn locate(&self, mut record: usize) -> (&Records<'a, K>, usize) {
        let mut run = 0;
        while record >= self.runs[run].keys.len() {
            record -= self.runs[run].keys.len();
            run += 1;
        }
        (&self.runs[run], record)
    }

    /// The least and the greatest rank.
    pub(super) fn range(&self, ranker: Ranker<K>) -> RangeInclusive<K::Rank> {
        let mut least = K::Rank::LAST;
        let mut greatest = !K::Rank::LAST;
        for run in self.as_slice() {
            least = least.min(ranker.rank(run.keys[0]));
            greatest = greatest.max(ranker.rank(run.keys[run.keys.len() - 1]));
        }
        least..=greatest
    }
}

/// A place in the merge of some runs. A set of runs has a bit for each.
pub(super) struct MergeCursor<'r, 'a, K: Key> {
    ranker: Ranker<K>,
    runs: &'r [Records<'a, K>],
    /// Whether only keys of shared ranks have positions that are worth reading.
    is_bare: bool,
    /// The records of each run that are behind it.
    passed: [usize; MAX_RUNS],
    /// For each run, the set of those that lie wholly after it.
    followers: [u64; MAX_RUNS],
    /// The set of the runs that have records ahead.
    unfinished: u64,
}

impl<'r, 'a, K: Key> MergeCursor<'r, 'a, K> {
    /// The start of the merge.
    pub(super) fn new(ranker: Ranker<K>, runs: &'r Runs<'a, K>, is_bare: bool) -> Self {
        let runs = runs.as_slice();
        let mut followers = [0; MAX_RUNS];
        for (run, followers) in runs.iter().zip(&mut followers) {
            let greatest = ranker.rank(run.keys[run.keys.len() - 1]);
            for (number, other) in runs.iter().enumerate() {
                *followers |= u64::from(greatest < ranker.rank(other.keys[0])) << number;
            }
        }

        Self {
            ranker,
            runs,
            is_bare,
            passed: [0; MAX_RUNS],
            followers,
            unfinished: (1 << runs.len()) - 1,
        }
    }

    /// Moves past so many records, and returns them.
    pub(super) fn take(&mut self, count: usize) -> Runs<'a, K> {
        let starts = self.passed;
        self.skip(count);

        let mut taken = Runs::NONE;
        for (number, run) in self.runs.iter().enumerate() {
            taken.push(run.slice(starts[number]..self.passed[number]));
        }
        taken
    }

    /// Moves past so many records.
    pub(super) fn skip(&mut self, mut count: usize) {
        while count > 0 {
            let waiting = set_bits(self.unfinished).fold(0, |all, run| all | self.followers[run]);
            count = self.skip_among(self.unfinished & !waiting, count);
        }
    }

    /// Takes offers from a set of runs until one is used up, and returns what is left of `count`.
    fn skip_among(&mut self, offering: u64, mut count: usize) -> usize {
        let [lowest, highest] = [offering.trailing_zeros(), offering.ilog2()].map(|n| n as usize);
        match offering.count_ones() {
            1 => return count - self.pass(lowest, count),
            2 => return self.skip_between(lowest, highest, count),
            _ => {}
        }

        let shift = offering.count_ones().next_power_of_two().ilog2();
        while count > 0 {
            let offer = (count >> shift).max(1);
            let end_of = |run: usize| self.runs[run].keys.len().min(self.passed[run] + offer);

            let mut soonest = i128::MAX;
            for run in set_bits(offering) {
                self.prefetch(run, self.passed[run] + offer / 2);
                self.prefetch(run, self.passed[run] + offer + offer / 2);
                soonest = soonest.min(self.place(run, end_of(run) - 1));
            }
            let winner = soonest as usize % MAX_RUNS;

            count -= self.pass(winner, offer);
            if self.unfinished & 1 << winner == 0 {
                break;
            }
        }
        count
    }

    /// As [`skip_among`](Self::skip_among), for two runs. The `sooner` is the one that ends first.
    fn skip_between(&mut self, a: usize, b: usize, count: usize) -> usize {
        let end_of = |run: usize| self.place(run, self.runs[run].keys.len() - 1);
        let (sooner, later) = if end_of(a) < end_of(b) {
            (a, b)
        } else {
            (b, a)
        };
        let (sooner_start, later_start) = (self.passed[sooner], self.passed[later]);
        let sooner_left = self.runs[sooner].keys.len() - sooner_start;
        let later_left = self.runs[later].keys.len() - later_start;

        // The records that the sooner run gives are from `least` to `least + doubt`.
        let most = count.min(sooner_left);
        let mut least = count.saturating_sub(later_left).min(most);
        let mut doubt = most - least;
        while doubt > 0 {
            let half = doubt / 2;
            let own = sooner_start + least + half;
            let rival = later_start + count - (least + half) - 1;
            for step in [half / 2, (half / 2).wrapping_neg()] {
                self.prefetch(sooner, own.wrapping_add(step));
                self.prefetch(later, rival.wrapping_sub(step));
            }

            let is_passed = self.place(sooner, own) < self.place(later, rival);
            least += select_unpredictable(is_passed, doubt - half, 0);
            doubt = half;
        }

        let count = count - self.pass(sooner, least);
        // A run that has waited for this one may come before the rest of the other.
        if least == sooner_left {
            return count;
        }
        count - self.pass(later, count)
    }

    /// Moves past up to `count` records of one run, and says how many there were.
    #[inline(always)]
    fn pass(&mut self, run: usize, count: usize) -> usize {
        let left = self.runs[run].keys.len() - self.passed[run];
        self.passed[run] += left.min(count);
        self.unfinished &= !(u64::from(left <= count) << run);
        left.min(count)
    }

    /// Asks for a record that the next offers may end at. A search mostly waits for memory.
    #[inline(always)]
    fn prefetch(&self, run: usize, i: usize) {
        prefetch_element(self.runs[run].keys, i);
        if !self.is_bare {
            prefetch_element(self.runs[run].positions, i);
        }
    }

    /// A record's rank, position and run in one integer, so that a comparison needs no branch.
    #[inline(always)]
    fn place(&self, run: usize, i: usize) -> i128 {
        let Records {
            keys, positions, ..
        } = self.runs[run];
        let has_position = !self.is_bare || K::SHARED_RANKS.contains(&keys[i].rank());
        let position = positions
            .get(i)
            .filter(|_| has_position)
            .map_or(0, |&at| at);

        let rank: i64 = self.ranker.rank(keys[i]).into();
        i128::from(rank) << 64 | i128::from(position) << 32 | run as i128
    }
}
