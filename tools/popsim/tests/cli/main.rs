//! Runs the `popsim` binary as a user would.

mod sandbox;
mod usage;
