//! A progress bar for long runs on a terminal.
//!
//! The run only stores a number. Another thread draws, so the bar adds nothing to the measured time
//! and keeps moving while one long vertex runs.

use std::io::{self, IsTerminal};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

const DELAY: Duration = Duration::from_millis(500);
const REDRAW: Duration = Duration::from_millis(100);

/// Does `work`, which reports its position out of `total` to the function that it is given.
pub(super) fn show<T>(total: u64, work: impl FnOnce(&dyn Fn(u64)) -> T) -> T {
    let position = &AtomicU64::new(0);
    thread::scope(|scope| {
        let (_working, finished) = mpsc::channel();
        if io::stderr().is_terminal() {
            scope.spawn(move || draw(total, position, &finished));
        }
        work(&|now| position.store(now, Relaxed))
    })
}

fn draw(total: u64, position: &AtomicU64, finished: &Receiver<()>) {
    let template = if total > 1 {
        "{spinner} running {elapsed} {wide_bar} {percent}%"
    } else {
        "{spinner} running {elapsed}"
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = ProgressBar::new(total).with_style(style);
    let mut pause = DELAY;
    while finished.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        bar.set_position(position.load(Relaxed));
        bar.tick();
        pause = REDRAW;
    }
    bar.finish_and_clear();
}
