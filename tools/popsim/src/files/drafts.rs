//! Temporary files that are removed however the process ends, short of being killed outright.
//!
//! Every draft is on one list. From the first draft on, a thread waits for the signals that end a
//! process. It removes what is on the list and then lets the signal take its usual course, so an
//! interrupt works at once even while the command is blocked on a pipe.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A file under a temporary name. Dropping it removes that name, if it has not been renamed.
pub(super) struct Draft(PathBuf);

impl Draft {
    /// A new, empty file in the folder of `path`.
    pub(super) fn beside(path: &Path) -> io::Result<(Self, File)> {
        Self::make(path, |name| File::create_new(name))
    }

    /// A second name for the file at `path`.
    pub(super) fn link_to(path: &Path) -> io::Result<Self> {
        Ok(Self::make(path, |name| fs::hard_link(path, name))?.0)
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    fn make<T>(beside: &Path, create: impl Fn(&Path) -> io::Result<T>) -> io::Result<(Self, T)> {
        static WATCHER: OnceLock<io::Result<()>> = OnceLock::new();
        if let Err(error) = WATCHER.get_or_init(signals::watch) {
            return Err(io::Error::other(format!(
                "cannot watch for signals: {error}"
            )));
        }

        let mut drafts = list();
        let folder = beside.parent().unwrap_or(beside);
        let temporary = tempfile::Builder::new()
            .prefix(".popsim-")
            .make_in(folder, create)?;
        let (made, path) = temporary.keep().map_err(|failure| failure.error)?;
        drafts.push(path.clone());
        Ok((Self(path), made))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let mut drafts = list();
        let _ = fs::remove_file(&self.0);
        drafts.retain(|path| *path != self.0);
    }
}

/// Makes signals wait for as long as the result lives. No draft may be made or dropped meanwhile.
pub(super) fn hold_signals() -> impl Sized {
    list()
}

fn list() -> MutexGuard<'static, Vec<PathBuf>> {
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(unix)]
mod signals {
    use std::sync::Arc;
    use std::{fs, io, thread};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
    use signal_hook::iterator::Signals;
    use signal_hook::{flag, low_level};

    pub(super) fn watch() -> io::Result<()> {
        // With a handler, passing `ulimit -f` is a failed write and not the end of the process.
        flag::register(SIGXFSZ, Arc::default())?;

        // A handler would undo `nohup`, and a shell's shielding of its background jobs.
        let ignored = ignored_signals();
        let fatal = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter();
        let mut signals = Signals::new(fatal.filter(|&signal| ignored & bit(signal) == 0))?;

        thread::Builder::new().spawn(move || {
            if let Some(signal) = signals.forever().next() {
                let drafts = super::list();
                for path in drafts.iter() {
                    let _ = fs::remove_file(path);
                }
                let _ = low_level::emulate_default_handler(signal);
            }
        })?;
        Ok(())
    }

    /// The signals that the process was told to ignore. Asking `sigaction` would take `unsafe`, so
    /// it reads Linux's account. Without one, it assumes the signal that `nohup` ignores.
    fn ignored_signals() -> u128 {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok())
            .unwrap_or(bit(SIGHUP))
    }

    fn bit(signal: i32) -> u128 {
        1 << (signal - 1)
    }
}

#[cfg(not(unix))]
mod signals {
    /// Only Unix has signals to wait for.
    pub(super) fn watch() -> std::io::Result<()> {
        Ok(())
    }
}
