//! Holds back Ctrl-C and its kin while temporary files exist, so that they can be removed first.
//!
//! At any other time a signal ends the process at once, as if nothing were installed.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

static SIGNALS: LazyLock<io::Result<Signals>> = LazyLock::new(Signals::install);

struct Signals {
    immediate: Arc<AtomicBool>,
    /// The signal that is waiting, or 0.
    pending: Arc<AtomicUsize>,
}

impl Signals {
    fn install() -> io::Result<Self> {
        let signals = Self {
            immediate: Arc::new(true.into()),
            pending: Arc::default(),
        };
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, signals.immediate.clone())?;
            flag::register_usize(signal, signals.pending.clone(), signal as usize)?;
        }
        // With a handler, passing `ulimit -f` is a failed write, not the end of the process.
        #[cfg(unix)]
        flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
        Ok(signals)
    }
}

/// While this lives an interrupt waits. Dropping it lets the interrupt end the process.
pub(crate) struct DeferredInterrupt(&'static Signals);

impl DeferredInterrupt {
    pub(crate) fn new() -> Result<Self> {
        let signals = SIGNALS
            .as_ref()
            .map_err(|error| anyhow!("cannot watch for interrupts: {error}"))?;
        signals.immediate.store(false, SeqCst);
        Ok(Self(signals))
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.0.pending.load(SeqCst) != 0
    }

    /// Runs work that may block for ever, such as opening a pipe, so the user must be able to stop it.
    pub(crate) fn allowed<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.immediate.store(true, SeqCst);
        let result = work();
        self.0.immediate.store(false, SeqCst);
        result
    }
}

impl Drop for DeferredInterrupt {
    fn drop(&mut self) {
        self.0.immediate.store(true, SeqCst);
        if self.is_pending() {
            let _ = low_level::emulate_default_handler(self.0.pending.load(SeqCst) as i32);
        }
    }
}
