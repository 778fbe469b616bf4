//! Decides whether a phase is worth sharing among threads, and deals out its chunks.
//!
//! The compiler has cut each phase into chunks. Every seat of the team starts with an equal share
//! of them, and works through its own from the front, so that it meets the same data in every
//! step. A thread that has finished takes chunks from the back of the others' shares:
//!
//! ```text
//!   seat 0 ─▶ [0 1 2 3]      seat 1 ─▶ [4 5 6 7] ◀─ seat 0, once it is done
//! ```
//!
//! Invariant: each item is given to exactly one thread, and no two threads have the same seat.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crossbeam::utils::CachePadded;

use super::pool::{Pool, STAY_AWAKE};
use crate::executable::Schedule;

/// A shorter phase loses more to cache lines changing cores than it gains.
const WORTH_SHARING_NANOSECONDS: u64 = 6_000;
/// Sleeping helpers are woken once they have missed this much work, in one run or in several, with
/// no pause that would have sent them back to sleep.
const WORTH_WAKING_NANOSECONDS: u64 = 100_000;
/// One slow execution, such as a first touch of memory, must not make a phase count as long. So
/// an estimate grows at most by this factor, or to the time below.
const MAX_GROWTH: u64 = 4;
const ALWAYS_BELIEVED_NANOSECONDS: u64 = 1_000;

/// Runs some items of a phase, on the thread in the given seat.
pub(super) type Work<'a> = dyn Fn(usize, Range<usize>) + Sync + 'a;

pub(super) struct Team {
    /// Looked up afresh in each run that needs it, since the process may have forked.
    pool: Option<&'static Pool>,
    /// One for each seat.
    shares: Box<[CachePadded<Share>]>,
    missed: MissedWork,
    has_shared: bool,
}

impl Team {
    pub(super) fn new(threads: usize) -> Self {
        Self {
            pool: None,
            shares: (0..threads).map(|_| CachePadded::default()).collect(),
            missed: MissedWork::default(),
            has_shared: false,
        }
    }

    /// How many helpers this team has asked for.
    pub(super) fn helpers(&self) -> usize {
        if self.has_shared {
            self.shares.len() - 1
        } else {
            0
        }
    }

    pub(super) fn begin_run(&mut self) {
        self.pool = None;
    }

    /// Does all the items of a phase. `nanoseconds` is one thread's time for them, and is brought
    /// up to date.
    #[inline]
    pub(super) fn share(&mut self, schedule: &Schedule, nanoseconds: &mut u64, work: &Work<'_>) {
        let Some(&items) = schedule.ends.last() else {
            return;
        };
        if schedule.ends.len() == 1 || self.shares.len() == 1 {
            return work(0, 0..items as usize);
        }

        let measured = match self.pool_for(*nanoseconds) {
            Some(pool) => self.deal(pool, &schedule.ends, work),
            None => {
                let start = Instant::now();
                work(0, 0..items as usize);
                Some(start.elapsed().as_nanos() as u64)
            }
        };
        if let Some(measured) = measured {
            let believable = nanoseconds.saturating_mul(MAX_GROWTH);
            *nanoseconds = measured.min(believable.max(ALWAYS_BELIEVED_NANOSECONDS));
        }
    }

    /// The pool, if a phase of this length is worth sharing with it.
    fn pool_for(&mut self, nanoseconds: u64) -> Option<&'static Pool> {
        if nanoseconds < WORTH_SHARING_NANOSECONDS {
            return None;
        }
        let pool = *self.pool.get_or_insert_with(Pool::current);
        if pool.is_awake() {
            return Some(pool);
        }
        (self.missed.add(nanoseconds, Instant::now()) >= WORTH_WAKING_NANOSECONDS).then_some(pool)
    }

    /// Returns the time of all the chunks at this thread's pace, if it ran any.
    fn deal(&mut self, pool: &'static Pool, ends: &[u32], work: &Work<'_>) -> Option<u64> {
        self.has_shared = true;
        let shares = &self.shares;
        let chunks = ends.len() as u64;
        let first_chunk = |seat: usize| (chunks * seat as u64).div_ceil(shares.len() as u64);
        for (seat, share) in shares.iter().enumerate() {
            share.set(first_chunk(seat)..first_chunk(seat + 1));
        }

        let run_chunks = |seat: usize| {
            let mut done = 0;
            for owner in (seat..shares.len()).chain(0..seat) {
                while let Some(chunk) = shares[owner].claim(owner == seat) {
                    let start = chunk.checked_sub(1).map_or(0, |before| ends[before]);
                    work(seat, start as usize..ends[chunk] as usize);
                    done += 1;
                }
            }
            done
        };
        pool.run(shares.len() - 1, &|seat| _ = run_chunks(seat), || {
            let start = Instant::now();
            let done = run_chunks(0);
            (start.elapsed().as_nanos() as u64 * chunks).checked_div(done)
        })
    }
}

/// The work that sleeping helpers could have shared since the last long pause.
#[derive(Default)]
struct MissedWork {
    nanoseconds: u64,
    latest: Option<Instant>,
}

impl MissedWork {
    /// Counts a phase that starts `now`, and returns the total.
    fn add(&mut self, nanoseconds: u64, now: Instant) -> u64 {
        if (self.latest.replace(now)).is_some_and(|latest| now - latest > STAY_AWAKE) {
            self.nanoseconds = 0;
        }
        self.nanoseconds = self.nanoseconds.saturating_add(nanoseconds);
        self.nanoseconds
    }
}

/// A seat's unclaimed chunks. Both ends are in one word, so that either can be claimed atomically.
#[derive(Default)]
struct Share(AtomicU64);

impl Share {
    fn pack(chunks: Range<u64>) -> u64 {
        chunks.start << 32 | chunks.end
    }

    fn unpack(word: u64) -> Range<u64> {
        word >> 32..word & u64::from(u32::MAX)
    }

    fn set(&self, chunks: Range<u64>) {
        self.0.store(Self::pack(chunks), Relaxed);
    }

    fn claim(&self, from_front: bool) -> Option<usize> {
        let mut claimed = None;
        let shrink = |word| {
            let mut chunks = Self::unpack(word);
            claimed = if from_front {
                chunks.next()
            } else {
                chunks.next_back()
            };
            claimed.map(|_| Self::pack(chunks))
        };
        self.0.fetch_update(Relaxed, Relaxed, shrink).ok()?;
        claimed.map(|chunk| chunk as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missed_work_adds_up_until_a_pause() {
        let start = Instant::now();
        let mut missed = MissedWork::default();
        assert_eq!(missed.add(10, start), 10);
        assert_eq!(missed.add(20, start + STAY_AWAKE), 30);
        assert_eq!(missed.add(5, start + 2 * STAY_AWAKE), 35);
        assert_eq!(missed.add(7, start + 4 * STAY_AWAKE), 7);
    }
}
