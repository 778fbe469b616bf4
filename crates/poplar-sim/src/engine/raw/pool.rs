//! The process's helper threads, which every engine shares.
//!
//! Each helper has a mailbox. A caller with work to share reserves free mailboxes, offers its job
//! through them, and starts on the job itself. When it runs out of work it takes back the offers
//! that nobody has accepted, and waits only for the helpers that are at work:
//!
//! ```text
//!            caller             caller            helper
//!   FREE ──────────▶ RESERVED ─────────▶ OFFERED ─────────▶ WORKING
//!     ▲                │  ▲                 │                  │
//!     └──── caller ────┘  └──── caller ─────┴───── helper ─────┘
//! ```
//!
//! So no barrier needs every thread, and a helper whose core is busy delays nobody. Any number of
//! callers can do this at once, and one that finds no free mailbox works alone.
//!
//! Nothing here takes a lock or joins a thread, which is what makes `fork` safe. The child has
//! none of its parent's helpers, so it leaves their pool behind and starts another.

use std::cell::UnsafeCell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crossbeam::utils::CachePadded;
use smallvec::SmallVec;

use crate::limits::MAX_THREADS;
use crate::target::host_threads;

/// Waking a thread takes tens of microseconds, so one that has just worked waits this long for
/// more before it sleeps.
pub(super) const STAY_AWAKE: Duration = Duration::from_micros(500);

/// A waiting thread looks this often, which takes some tens of microseconds, before it starts to
/// give way to others. A longer pause between looks, or a system call, would add a microsecond to
/// each end of a phase that may take only ten.
const EAGER_LOOKS: u32 = 1000;

/// No caller holds the mailbox.
const FREE: u8 = 0;
/// A caller holds it, and the helper has nothing to do.
const RESERVED: u8 = 1;
/// It has an offer, which the helper can accept or the caller can take back.
const OFFERED: u8 = 2;
/// The helper is running the job.
const WORKING: u8 = 3;

/// Work to share. It takes the seat of the thread that runs it; the caller's is 0.
type Job<'a> = dyn Fn(usize) + Sync + 'a;

#[derive(Clone, Copy)]
struct Offer {
    job: &'static Job<'static>,
    seat: usize,
}

#[derive(Default)]
struct Mailbox {
    state: AtomicU8,
    offer: UnsafeCell<Option<Offer>>,
    is_awake: AtomicBool,
    /// Started by the first offer. `None` if the system refused another thread.
    helper: OnceLock<Option<Thread>>,
}

// SAFETY: only the caller that moved `state` from `FREE` writes `offer`, before it offers. The
// helper reads it only while `WORKING`.
unsafe impl Sync for Mailbox {}

pub(super) struct Pool {
    /// The process whose threads the helpers are.
    process: u32,
    mailboxes: Box<[CachePadded<Mailbox>]>,
}

impl Pool {
    /// This process's pool. Asking costs a system call, so keep the answer for a run.
    pub(super) fn current() -> &'static Self {
        static CURRENT: AtomicPtr<Pool> = AtomicPtr::new(std::ptr::null_mut());

        let process = std::process::id();
        loop {
            let known = CURRENT.load(Acquire);
            // SAFETY: it is null, or a pool that was leaked below.
            if let Some(pool) = unsafe { known.as_ref() }
                && pool.process == process
            {
                return pool;
            }

            // The loser of a race leaks a pool that has no threads, once.
            let mailboxes = (1..MAX_THREADS).map(|_| CachePadded::default()).collect();
            let fresh = Box::leak(Box::new(Self { process, mailboxes }));
            let _ = CURRENT.compare_exchange(known, fresh, AcqRel, Acquire);
        }
    }

    /// Whether the first helper would answer an offer at once.
    pub(super) fn is_awake(&self) -> bool {
        self.mailboxes[0].is_awake.load(Relaxed)
    }

    /// Offers `job` to at most `helpers` threads, in seats from 1 up, and runs `own` meanwhile.
    ///
    /// Mailboxes are tried in order, so a lone caller gets the same thread in each seat every
    /// time, and that thread finds the seat's data in its cache.
    pub(super) fn run<R>(
        &'static self,
        helpers: usize,
        job: &Job<'_>,
        own: impl FnOnce() -> R,
    ) -> R {
        // SAFETY: dropping `crew`, even in a panic, takes back or waits for every offer of the job
        // before this function returns.
        let job = unsafe { std::mem::transmute::<&Job<'_>, &'static Job<'static>>(job) };
        let mut crew = Crew::default();

        // However many callers there are, the pool grows past the cores only if one asks it to.
        let pool_size = helpers.max(host_threads() - 1);
        let mailboxes = self.mailboxes.iter().take(pool_size);
        let reserved = mailboxes.filter(|mailbox| mailbox.change(FREE, RESERVED));
        for (seat, mailbox) in (1..=helpers).zip(reserved) {
            crew.0.push(mailbox);
            // SAFETY: this thread has just reserved the mailbox.
            unsafe { mailbox.offer(Offer { job, seat }) };
        }
        own()
    }
}

/// The mailboxes that one caller holds. Dropping it ends the job.
#[derive(Default)]
struct Crew(SmallVec<[&'static Mailbox; 8]>);

impl Drop for Crew {
    fn drop(&mut self) {
        for mailbox in &self.0 {
            mailbox.change(OFFERED, RESERVED);
        }
        for mailbox in &self.0 {
            let mut wait = Wait::default();
            while mailbox.state.load(Acquire) == WORKING {
                wait.pause();
            }
            mailbox.state.store(FREE, Release);
        }
    }
}

/// One thread's wait for another.
#[derive(Default)]
struct Wait {
    looks: u32,
}

impl Wait {
    fn is_long(&self) -> bool {
        self.looks == EAGER_LOOKS
    }

    fn pause(&mut self) {
        if self.is_long() {
            return thread::yield_now();
        }
        self.looks += 1;
        std::hint::spin_loop();
    }
}

/// Tells the caller that the helper has left the job, even if the job panics.
struct Leaving<'a>(&'a Mailbox);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.state.store(RESERVED, Release);
    }
}

impl Mailbox {
    /// Changes the state if it is `from`. Reading first keeps a spinning thread off the bus.
    fn change(&self, from: u8, to: u8) -> bool {
        self.state.load(Relaxed) == from
            && self
                .state
                .compare_exchange(from, to, Acquire, Relaxed)
                .is_ok()
    }

    /// # Safety
    /// This thread has reserved the mailbox.
    unsafe fn offer(&'static self, offer: Offer) {
        // SAFETY: nobody else touches the offer of a reserved mailbox.
        unsafe { *self.offer.get() = Some(offer) };
        self.state.store(OFFERED, SeqCst);

        let helper = self.helper.get_or_init(|| {
            let builder = thread::Builder::new().name("poplar-sim".into());
            let started = builder.spawn(|| self.serve()).ok()?;
            #[cfg(target_os = "linux")]
            move_off_this_core(&started);
            Some(started.thread().clone())
        });
        if let Some(helper) = helper
            && !self.is_awake.load(SeqCst)
        {
            helper.unpark();
        }
    }

    /// The life of a helper.
    fn serve(&self) {
        loop {
            self.is_awake.store(true, SeqCst);
            while let Some(Offer { job, seat }) = self.accept() {
                let _leaving = Leaving(self);
                job(seat);
            }

            // Either a caller sees that this thread is going to sleep, or it sees the offer.
            self.is_awake.store(false, SeqCst);
            if self.state.load(SeqCst) != OFFERED {
                thread::park();
            }
        }
    }

    /// Spins until there is an offer to accept, or until it is time to sleep.
    fn accept(&self) -> Option<Offer> {
        let mut wait = Wait::default();
        let mut idle_since = None;
        while !self.change(OFFERED, WORKING) {
            if wait.is_long() && idle_since.get_or_insert_with(Instant::now).elapsed() > STAY_AWAKE
            {
                return None;
            }
            wait.pause();
        }
        // SAFETY: the state is `WORKING`, so the caller has written the offer and now waits.
        unsafe { *self.offer.get() }
    }
}

/// Moves a new thread to another core, and then lets it run anywhere that it could before.
///
/// Linux may start a thread on its parent's core and leave both there for 10 ms or more, which is
/// longer than most calls. A refusal can cost only speed, so it is ignored.
#[cfg(target_os = "linux")]
fn move_off_this_core(thread: &thread::JoinHandle<()>) {
    use std::os::unix::thread::JoinHandleExt;

    const SET_BYTES: usize = size_of::<libc::cpu_set_t>();

    let thread = thread.as_pthread_t() as libc::pthread_t;
    // SAFETY: the handle keeps the thread's id valid, a set of cores is plain bits of the size that
    // is passed, and the core is checked to be one that it has a bit for.
    unsafe {
        let core = libc::sched_getcpu() as usize;
        let mut allowed = std::mem::zeroed();
        if core >= 8 * SET_BYTES
            || libc::pthread_getaffinity_np(thread, SET_BYTES, &mut allowed) != 0
        {
            return;
        }

        let mut others = allowed;
        libc::CPU_CLR(core, &mut others);
        libc::pthread_setaffinity_np(thread, SET_BYTES, &others);
        libc::pthread_setaffinity_np(thread, SET_BYTES, &allowed);
    }
}
