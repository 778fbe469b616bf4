//! The libraries against their references. It is one binary, so that each kernel is linked once.

mod align;
mod argmax;
mod ctc;
mod elementwise;
mod engine;
mod layers;
mod lm;
mod manual;
mod nms;
mod reduce;
mod runner;
mod softmax;
mod sort;
mod speech;
mod views;
