//! A progress bar for long runs on a terminal.
//!
//! The run only stores a number. Another thread draws, so the bar adds nothing to the measured time
//! and keeps moving while one long vertex runs.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use poplar_sim::Progress;

const DELAY: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);
/// The positions of the bar that one run takes.
const POSITIONS_PER_RUN: u64 = 1000;

/// How far some runs have come.
pub(super) struct Meter {
    runs: u64,
    finished_runs: AtomicU64,
    current_run: Arc<Loops>,
}

/// The passes that a run's loops have made, and will make at most. Both are 0 if nobody knows.
#[derive(Default)]
struct Loops {
    done: AtomicU64,
    expected: AtomicU64,
}

impl Meter {
    pub(super) fn new(runs: usize) -> Self {
        Self {
            runs: runs as u64,
            finished_runs: AtomicU64::new(0),
            current_run: Arc::default(),
        }
    }

    /// What a runner reports to.
    pub(super) fn listener(&self) -> impl FnMut(Progress) + Send + Sync + 'static {
        let loops = Arc::clone(&self.current_run);
        move |progress| {
            loops.done.store(progress.iterations, Relaxed);
            loops
                .expected
                .store(progress.expected_iterations.unwrap_or(0), Relaxed);
        }
    }

    pub(super) fn start_run(&self, run: usize) {
        self.current_run.done.store(0, Relaxed);
        self.finished_runs.store(run as u64, Relaxed);
    }

    /// Does the work, with a bar on stderr if that is a terminal and the work takes long.
    pub(super) fn show<T>(&self, work: impl FnOnce() -> T) -> T {
        thread::scope(|scope| {
            let (_working, finished) = mpsc::channel();
            if io::stderr().is_terminal() {
                scope.spawn(move || self.draw(&finished));
            }
            work()
        })
    }

    /// The bar's position, unless there is only one run and its length is unknown.
    fn position(&self) -> Option<u64> {
        let expected = self.current_run.expected.load(Relaxed);
        let done = self.current_run.done.load(Relaxed).min(expected);
        let within_run = done.saturating_mul(POSITIONS_PER_RUN).checked_div(expected);

        let before = self.finished_runs.load(Relaxed) * POSITIONS_PER_RUN;
        (self.runs > 1 || within_run.is_some()).then(|| before + within_run.unwrap_or(0))
    }

    fn draw(&self, finished: &Receiver<()>) {
        let bar = ProgressBar::new(self.runs * POSITIONS_PER_RUN);
        let mut pause = DELAY;
        while finished.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            let position = self.position();
            let template = match position {
                Some(_) => "{spinner} running {elapsed} {wide_bar} {percent}%",
                None => "{spinner} running {elapsed}",
            };
            bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid"));
            bar.set_position(position.unwrap_or(0));
            bar.tick();
            pause = REDRAW;
        }
        bar.finish_and_clear();
    }
}
