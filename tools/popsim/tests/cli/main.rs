//! Runs the `popsim` binary as a user would.

mod nms;
mod operation;
mod sandbox;
mod usage;
