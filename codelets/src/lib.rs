//! Vertex kernels for poplar-sim, each with its cycle estimate.

pub mod math;
