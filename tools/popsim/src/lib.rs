//! The `popsim` command as a library, for the binary and for the Python package that installs it.
//!
//! To run operations from Rust, use [`popops`] and [`popnn`].

mod array;
mod commands;
mod console;
mod detections;
mod files;
mod npy;
mod probe;
mod profiles;
mod render;
mod run;
mod speech;
mod vocab;

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use poplar_sim::Profile;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::format::FmtSpan;

/// Runs a command line, whose first word is the program's name, and returns its exit status: 0, or
/// 1 after one message on stderr. For help, and with 2 for a usage error, it ends the process.
///
/// It sets up logging and signals for the whole process, so call it once and then exit.
pub fn main(arguments: &[OsString]) -> u8 {
    show_spans_named_in_rust_log();
    match commands::run(arguments) {
        Ok(()) => 0,
        Err(error) => {
            console::say(format_args!("error: {error:#}"));
            1
        }
    }
}

/// The self-contained page that `popsim report` writes.
pub fn report(profile: &Profile, title: &str) -> String {
    commands::report::page(profile, title).into_string()
}

fn show_spans_named_in_rust_log() {
    tracing_subscriber::fmt()
        .with_env_filter(
            EnvFilter::builder()
                .with_default_directive(LevelFilter::WARN.into())
                .from_env_lossy(),
        )
        .with_span_events(FmtSpan::CLOSE)
        .with_ansi(io::stderr().is_terminal())
        .with_writer(io::stderr)
        .log_internal_errors(false)
        .init();
}
