//! Decides whether a phase is worth sharing among threads, and deals out its chunks.
//!
//! Invariant: each item is given to exactly one thread, and no two threads have the same number.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crossbeam::utils::CachePadded;

use super::pool::Pool;
use crate::executable::Schedule;

/// A shorter phase loses more to cache lines changing cores than it gains.
const WORTH_SHARING_NANOSECONDS: u64 = 6_000;
/// Sleeping helpers are woken once a run has had this much work that they could have shared.
const WORTH_WAKING_NANOSECONDS: u64 = 100_000;

pub(super) struct Team {
    /// Started by the first phase that is worth it.
    pool: Option<Pool>,
    /// Each thread's unclaimed chunks, as `first << 32 | end`. A thread works through its own from the
    /// front, so it meets the same data in every step, and then takes others' from the back.
    shares: Box<[CachePadded<AtomicU64>]>,
    unshared_nanoseconds: u64,
}

impl Team {
    pub(super) fn new(threads: usize) -> Self {
        Self {
            pool: None,
            shares: (0..threads).map(|_| CachePadded::default()).collect(),
            unshared_nanoseconds: 0,
        }
    }

    pub(super) fn helpers(&self) -> usize {
        self.pool.as_ref().map_or(0, Pool::helpers)
    }

    pub(super) fn begin_run(&mut self) {
        self.unshared_nanoseconds = 0;
    }

    /// Calls `run(thread, items)` until all the items are done. `nanoseconds` is one thread's time for
    /// them all, and is brought up to date.
    #[inline]
    pub(super) fn share(
        &mut self,
        schedule: &Schedule,
        nanoseconds: &mut u64,
        run: &(dyn Fn(usize, Range<usize>) + Sync),
    ) {
        let Some(&items) = schedule.ends.last() else {
            return;
        };
        if schedule.ends.len() == 1 || self.shares.len() == 1 {
            return run(0, 0..items as usize);
        }
        let mut worth_it = *nanoseconds >= WORTH_SHARING_NANOSECONDS;
        if worth_it && !self.pool.as_ref().is_some_and(Pool::is_awake) {
            self.unshared_nanoseconds = self.unshared_nanoseconds.saturating_add(*nanoseconds);
            worth_it = self.unshared_nanoseconds >= WORTH_WAKING_NANOSECONDS;
        }
        let measured = if worth_it {
            self.deal(&schedule.ends, run)
        } else {
            let start = Instant::now();
            run(0, 0..items as usize);
            Some(start.elapsed().as_nanos() as u64)
        };
        // One slow execution, such as a first touch of memory, does not make a phase count as long.
        *nanoseconds = measured.map_or(*nanoseconds, |time| {
            time.min(nanoseconds.saturating_mul(4).max(1_000))
        });
    }

    /// Returns the time of all the chunks at this thread's pace, if it ran any.
    fn deal(&mut self, ends: &[u32], run: &(dyn Fn(usize, Range<usize>) + Sync)) -> Option<u64> {
        let (chunks, threads) = (ends.len() as u64, self.shares.len() as u64);
        for (share, thread) in self.shares.iter().zip(0..) {
            share.store(
                (chunks * thread).div_ceil(threads) << 32
                    | (chunks * (thread + 1)).div_ceil(threads),
                Relaxed,
            );
        }
        let shares = &self.shares;
        let work = |thread: usize| {
            let mut done = 0;
            for owner in (thread..shares.len()).chain(0..thread) {
                while let Some(chunk) = claim(&shares[owner], owner == thread) {
                    run(
                        thread,
                        chunk
                            .checked_sub(1)
                            .map_or(0, |before| ends[before] as usize)
                            ..ends[chunk] as usize,
                    );
                    done += 1;
                }
            }
            done
        };
        let pool = self.pool.get_or_insert_with(|| Pool::new(shares.len() - 1));
        pool.run(&|thread| _ = work(thread), || {
            let (start, done) = (Instant::now(), work(0));
            (start.elapsed().as_nanos() as u64 * chunks).checked_div(done)
        })
    }
}

fn claim(share: &AtomicU64, from_front: bool) -> Option<usize> {
    let bounds = |share: u64| (share >> 32, share & u64::from(u32::MAX));
    let shrink = |share| {
        (bounds(share).0 < bounds(share).1).then(|| {
            if from_front {
                share + (1 << 32)
            } else {
                share - 1
            }
        })
    };
    let (first, end) = bounds(share.fetch_update(Relaxed, Relaxed, shrink).ok()?);
    Some(if from_front { first } else { end - 1 } as usize)
}
