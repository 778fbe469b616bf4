//! Fast, exact CTC beam search and non-maximum suppression, built on poplar-sim.

#![forbid(unsafe_code)]

mod argmax;
mod cache;
pub mod ctc;
pub mod nms;
mod softmax;
mod strategy;

pub use poplar_sim::{Error, Result};

pub use self::argmax::{MaxAndArgMax, max_and_argmax};
pub use self::softmax::log_softmax;
pub use self::strategy::Strategy;
