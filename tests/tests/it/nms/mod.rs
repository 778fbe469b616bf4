//! Non-maximum suppression against its reference, on every plan.

mod arrays;
mod codelets;
mod edges;
mod errors;
mod magnitudes;
mod plans;
mod properties;
mod support;
mod suppressor;
mod types;
