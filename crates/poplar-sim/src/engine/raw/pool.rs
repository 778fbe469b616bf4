//! Persistent helper threads that join in a job if they are free.
//!
//! There is no barrier that all must reach. The caller opens a gate, works, closes the gate, and waits
//! only for the helpers that came through it, so a helper whose core is busy delays nobody. Helpers spin
//! for a moment after a job, and then sleep.

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crossbeam::sync::{Parker, Unparker};
use crossbeam::utils::{Backoff, CachePadded};

/// Waking a thread takes tens of microseconds, so one that has just worked waits this long for more.
const STAY_AWAKE: Duration = Duration::from_micros(500);

// The gate is one word: the job's number, whether it is open, and the helpers inside.
const INSIDE: u64 = OPEN - 1;
const OPEN: u64 = 1 << 16;
const NEXT_JOB: u64 = OPEN << 1;

/// Takes the number of the thread that runs it.
type Job<'a> = dyn Fn(usize) + Sync + 'a;

struct Shared {
    gate: CachePadded<AtomicU64>,
    job: UnsafeCell<&'static Job<'static>>,
    awake: CachePadded<AtomicUsize>,
    closing: AtomicBool,
}

// SAFETY: `job` is written only while the gate is closed and empty, and read only from inside it.
unsafe impl Sync for Shared {}

pub(super) struct Pool {
    shared: Arc<Shared>,
    helpers: Vec<(Unparker, JoinHandle<()>)>,
}

impl Pool {
    /// Helpers are numbered from 1. If the system grants fewer threads, the pool makes do.
    pub(super) fn new(helpers: usize) -> Self {
        let shared = Arc::new(Shared {
            gate: CachePadded::default(),
            job: UnsafeCell::new(&|_| {}),
            awake: CachePadded::default(),
            closing: AtomicBool::new(false),
        });
        let spawn = |number: usize| {
            let (shared, parker) = (Arc::clone(&shared), Parker::new());
            let unparker = parker.unparker().clone();
            let thread = thread::Builder::new().name(format!("poplar-sim-{number}"));
            Some((
                unparker,
                thread.spawn(move || shared.serve(number, &parker)).ok()?,
            ))
        };
        Self {
            helpers: (1..=helpers).map_while(spawn).collect(),
            shared,
        }
    }

    pub(super) fn helpers(&self) -> usize {
        self.helpers.len()
    }

    pub(super) fn is_awake(&self) -> bool {
        self.shared.awake.load(Relaxed) > 0
    }

    /// Offers `job` to each helper once, and runs `own` meanwhile.
    pub(super) fn run<R>(&mut self, job: &Job<'_>, own: impl FnOnce() -> R) -> R {
        let shared = &*self.shared;
        // SAFETY: the gate is closed and empty, since `Closing` ended the last job and `self` is exclusive.
        // It does so again, even on a panic, before `job` goes out of scope.
        unsafe { *shared.job.get() = std::mem::transmute::<&Job<'_>, &'static Job<'static>>(job) };
        let _closing = Closing(&shared.gate);
        shared.gate.fetch_add(NEXT_JOB | OPEN, SeqCst);
        if shared.awake.load(SeqCst) < self.helpers.len() {
            self.helpers
                .iter()
                .for_each(|(unparker, _)| unparker.unpark());
        }
        own()
    }
}

/// Closes the gate, and waits for those inside to leave.
struct Closing<'a>(&'a AtomicU64);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.fetch_and(!OPEN, Relaxed);
        let backoff = Backoff::new();
        while self.0.load(Acquire) & INSIDE != 0 {
            backoff.snooze();
        }
    }
}

struct Leaving<'a>(&'a AtomicU64);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Release);
    }
}

impl Shared {
    fn serve(&self, number: usize, parker: &Parker) {
        let mut last_job = 0;
        let (backoff, mut idle_since) = (Backoff::new(), None);
        self.awake.fetch_add(1, SeqCst);
        while !self.closing.load(Acquire) {
            let gate = self.gate.load(Relaxed);
            if gate / NEXT_JOB != last_job {
                if gate & OPEN != 0 {
                    if self
                        .gate
                        .compare_exchange_weak(gate, gate + 1, Acquire, Relaxed)
                        .is_err()
                    {
                        continue;
                    }
                    let _leaving = Leaving(&self.gate);
                    // SAFETY: this thread is inside the gate, so the job is set and `run` has not returned.
                    (unsafe { *self.job.get() })(number);
                }
                (last_job, idle_since) = (gate / NEXT_JOB, None);
                backoff.reset();
            } else if backoff.is_completed()
                && idle_since.get_or_insert_with(Instant::now).elapsed() > STAY_AWAKE
            {
                // Either `run` sees that this thread is going to sleep, or this thread sees its job.
                self.awake.fetch_sub(1, SeqCst);
                if self.gate.load(SeqCst) / NEXT_JOB == last_job {
                    parker.park();
                }
                self.awake.fetch_add(1, SeqCst);
            } else {
                backoff.snooze();
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.closing.store(true, Release);
        for (unparker, thread) in self.helpers.drain(..) {
            unparker.unpark();
            // Kernels' panics are caught before they reach a helper's own frame.
            let _ = thread.join();
        }
    }
}
