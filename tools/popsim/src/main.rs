//! Runs operations on a simulated IPU and shows their placement, memory and cycles.

use std::process::ExitCode;

fn main() -> ExitCode {
    popsim::main(&Vec::from_iter(std::env::args_os())).into()
}
