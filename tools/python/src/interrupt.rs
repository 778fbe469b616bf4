//! Stops a call at Ctrl-C.
//!
//! Python's handler of `SIGINT` only sets a flag, which the main thread reads when it next runs
//! Python code. So for the length of a call on that thread, a handler of ours stands in front:
//!
//! ```text
//! SIGINT ─▶ ours: raises the runner's cancellation ─▶ Python's: sets its flag
//! ```
//!
//! That costs three system calls, where handing the work to a thread that the main one watches
//! would cost tens of microseconds. On other threads, as for any Python code, Ctrl-C does nothing.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use poplar_sim::Cancellation;
use pyo3::prelude::*;

use crate::errors;

/// How often a wait for another thread looks at Python's signals.
const SIGNAL_POLL: Duration = Duration::from_millis(50);

static RAISED_BY_SIGNAL: OnceLock<Cancellation> = OnceLock::new();
static NEVER_RAISED: OnceLock<Cancellation> = OnceLock::new();

thread_local! {
    static IS_MAIN_THREAD: Cell<Option<bool>> = const { Cell::new(None) };
}

/// Makes the flags at import, so that no thread can be halfway through that at a `fork`.
pub(crate) fn init() {
    RAISED_BY_SIGNAL.get_or_init(Cancellation::new);
    NEVER_RAISED.get_or_init(Cancellation::new);
}

/// To be called in the child of a `fork`, whose one thread is now the main one.
#[pyfunction]
pub(crate) fn become_main_thread() {
    IS_MAIN_THREAD.set(Some(true));
}

fn is_main_thread(py: Python<'_>) -> PyResult<bool> {
    if let Some(known) = IS_MAIN_THREAD.get() {
        return Ok(known);
    }
    let threading = py.import("threading")?;
    let main = threading.call_method0("main_thread")?.getattr("ident")?;
    let is_main = main.eq(threading.call_method0("get_ident")?)?;
    IS_MAIN_THREAD.set(Some(is_main));
    Ok(is_main)
}

/// While it lives, Ctrl-C raises its cancellation, if this is the thread that handles signals.
pub(crate) struct Watch {
    cancellation: &'static Cancellation,
    _handler: Option<handler::InFront>,
}

impl Watch {
    pub(crate) fn start(py: Python<'_>) -> PyResult<Self> {
        let is_main = is_main_thread(py)?;
        let flag = if is_main {
            &RAISED_BY_SIGNAL
        } else {
            &NEVER_RAISED
        };
        let cancellation = flag.get_or_init(Cancellation::new);
        if is_main {
            cancellation.reset();
        }
        Ok(Self {
            cancellation,
            _handler: is_main.then(handler::InFront::install).flatten(),
        })
    }

    pub(crate) fn cancellation(&self) -> Cancellation {
        self.cancellation.clone()
    }
}

/// Does long work that has no way to stop, such as reading a file, on a thread of its own. At
/// Ctrl-C the thread is left to finish, and its result is dropped.
pub(crate) fn in_background<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    let (alive, mut ended) = mpsc::channel::<()>();
    let worker = thread::Builder::new().spawn(move || {
        let _alive = alive;
        work()
    })?;

    loop {
        let ended = &mut ended;
        let waited = py.detach(move || ended.recv_timeout(SIGNAL_POLL));
        if waited == Err(RecvTimeoutError::Disconnected) {
            return worker.join().map_err(|payload| errors::of_panic(&*payload));
        }
        py.check_signals()?;
    }
}

#[cfg(unix)]
#[expect(unsafe_code, reason = "no library puts a handler in front for a while")]
mod handler {
    use std::ffi::{c_int, c_void};
    use std::mem::{transmute, zeroed};
    use std::ptr::{null, null_mut};
    use std::sync::atomic::Ordering::SeqCst;
    use std::sync::atomic::{AtomicBool, AtomicUsize};

    use libc::{SA_SIGINFO, SIG_DFL, SIG_IGN, SIGINT, sigaction, sighandler_t, siginfo_t};

    type PlainHandler = extern "C" fn(c_int);
    type InformedHandler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

    /// The handler behind ours, and which of the two forms it has. They change only while ours is
    /// not installed.
    static BEHIND: AtomicUsize = AtomicUsize::new(0);
    static BEHIND_IS_INFORMED: AtomicBool = AtomicBool::new(false);

    /// Our handler, in front of this action until it is dropped.
    pub(super) struct InFront(sigaction);

    impl InFront {
        /// Does nothing if the signal is ignored or ends the process. Nor if ours is there already,
        /// as it is in the child of a `fork` that was made during a call.
        pub(super) fn install() -> Option<Self> {
            // SAFETY: zeros are a valid action, and the call only writes the present one over it.
            let present = unsafe {
                let mut present: sigaction = zeroed();
                sigaction(SIGINT, null(), &mut present);
                present
            };
            let ours = on_signal as InformedHandler as sighandler_t;
            if [SIG_DFL, SIG_IGN, ours].contains(&present.sa_sigaction) {
                return None;
            }

            BEHIND.store(present.sa_sigaction, SeqCst);
            BEHIND_IS_INFORMED.store(present.sa_flags & SA_SIGINFO != 0, SeqCst);
            let mut in_front = present;
            in_front.sa_sigaction = ours;
            in_front.sa_flags |= SA_SIGINFO;
            // SAFETY: the handler has the form that the flag says, and is safe in a signal.
            unsafe { sigaction(SIGINT, &in_front, null_mut()) };
            Some(Self(present))
        }
    }

    impl Drop for InFront {
        fn drop(&mut self) {
            // SAFETY: it is the action that was there before.
            unsafe { sigaction(SIGINT, &self.0, null_mut()) };
        }
    }

    extern "C" fn on_signal(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
        // Python's goes first, so that a call which has been stopped always finds its flag set.
        let behind = BEHIND.load(SeqCst);
        // SAFETY: `install` stored the address of a handler of this form.
        unsafe {
            if BEHIND_IS_INFORMED.load(SeqCst) {
                transmute::<usize, InformedHandler>(behind)(signal, info, context);
            } else {
                transmute::<usize, PlainHandler>(behind)(signal);
            }
        }
        if let Some(cancellation) = super::RAISED_BY_SIGNAL.get() {
            cancellation.cancel();
        }
    }
}

#[cfg(not(unix))]
mod handler {
    /// Only Unix has handlers to stand in front of. Elsewhere Ctrl-C waits for the call to end.
    pub(super) struct InFront;

    impl InFront {
        pub(super) fn install() -> Option<Self> {
            None
        }
    }
}
