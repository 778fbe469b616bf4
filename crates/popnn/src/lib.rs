//! Fast, exact CTC beam search and non-maximum suppression, built on poplar-sim.

#![forbid(unsafe_code)]

mod cache;
mod strategy;

pub use self::strategy::Strategy;
