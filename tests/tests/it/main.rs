//! The libraries against their references. It is one binary, so that each kernel is linked once.

mod align;
mod argmax;
mod collective;
mod ctc;
mod cumsum;
mod elementwise;
mod engine;
mod index;
mod layers;
mod lm;
mod manual;
mod nms;
mod onnx;
mod pad;
mod random;
mod reduce;
mod rig;
mod runner;
mod softmax;
mod sort;
mod speech;
mod views;
