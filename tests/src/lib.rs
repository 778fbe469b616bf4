//! Plain references, and the harnesses that compare the libraries with them.

pub mod align;
pub mod ctc;
pub mod device;
pub mod elementwise;
pub mod floats;
pub mod harness;
pub mod layers;
pub mod lm;
#[cfg(doctest)]
mod manual;
pub mod nms;
pub mod onnx;
pub mod reduce;
pub mod sort;
pub mod speech;
pub mod views;
