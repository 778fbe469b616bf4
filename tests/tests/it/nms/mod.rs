//! Non-maximum suppression against its reference, on every plan.

mod arrays;
mod codelets;
mod detection;
mod edges;
mod errors;
mod grid;
mod magnitudes;
mod mixes;
mod options;
mod plans;
mod properties;
mod rotated;
mod support;
mod suppressor;
mod types;
