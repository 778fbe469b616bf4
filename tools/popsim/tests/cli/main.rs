//! Runs the `popsim` binary as a user would.

mod browser;
mod nms;
mod operation;
mod reduce;
mod sandbox;
mod usage;
mod viewers;
