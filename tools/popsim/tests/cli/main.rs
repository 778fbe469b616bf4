//! Runs the `popsim` binary as a user would.

mod align;
mod browser;
mod ctc;
mod detect;
mod eval;
mod files;
mod matmul;
mod nms;
mod operation;
mod probe;
mod reduce;
mod run;
mod sandbox;
mod sort;
mod usage;
mod viewers;
mod vocab;
