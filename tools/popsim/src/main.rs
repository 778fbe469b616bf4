//! Runs operations on a simulated IPU and shows their placement, memory and cycles.

fn main() {}
