//! The vertex kernels of `popops` and `popnn`, each with its cycle estimate.
//!
//! A kernel sees plain slices, and knows nothing of mappings. Unless it is a [`product`], its
//! result has the same bits at every SIMD level. Use the operations unless you are wiring vertices yourself; [`math`] serves any codelet.

pub mod argmax;
pub mod ctc;
pub mod elementwise;
pub mod index;
pub mod math;
pub mod ngram;
pub mod nms;
pub mod normalise;
pub mod product;
pub mod random;
mod ranking;
pub mod reduce;
pub mod scan;
pub mod sort;
mod stream;
pub mod table;
mod wide;
pub mod window;
