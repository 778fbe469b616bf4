//! Vertex kernels for poplar-sim, each with its cycle estimate.

pub mod argmax;
pub mod ctc;
pub mod elementwise;
pub mod math;
pub mod nms;
pub mod reduce;
pub mod sort;
