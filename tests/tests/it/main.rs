//! The libraries against their references. It is one binary, so that each kernel is linked once.

mod elementwise;
mod views;
