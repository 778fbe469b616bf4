//! Runs the `popsim` binary as a user would.

mod operation;
mod sandbox;
mod usage;
