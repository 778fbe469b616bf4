//! Runs operations on a simulated IPU and shows their placement, memory and cycles.
//!
//! Exits with 0 on success, 1 on a failure and 2 on a usage error, with one message on stderr.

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

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::fmt::format::FmtSpan;

fn main() -> ExitCode {
    show_spans_named_in_rust_log();
    match commands::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console::say(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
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
