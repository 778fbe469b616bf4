//! Non-maximum suppression: hard or soft, with or without classes, on a batch.
//!
//! NMS keeps the best of a detector's overlapping boxes. It picks candidates by falling score, and
//! each pick removes, or decays, those of its class that it overlaps. There are three ways in, each
//! built on the next:
//!
//! | call | takes | gives |
//! | --- | --- | --- |
//! | [`Suppressor`] | `ndarray` views | a list of [`Detection`]s |
//! | [`NmsOps::nms`], on a [`Runner`](poplar_sim::Runner) | host arrays of any type | arrays |
//! | [`nms`] | tensors of a graph | tensors |
//!
//! Invariant: the result is a function of each entry's own data and the [`NmsParams`]. The target,
//! the plan and the other entries change only what it costs.

mod arrays;
mod fused;
mod inputs;
mod operands;
mod operation;
mod outputs;
mod params;
mod plan;
mod price;
mod shape;
mod staged;
mod suppressor;
mod tiling;

pub use codelets::nms::{BoxFormat, DataError, NO_CLASS, NO_INDEX};

pub use self::arrays::{DetectionArrays, NmsOps};
pub use self::inputs::Inputs;
pub use self::operation::{nms, nms_in_place};
pub use self::outputs::Detections;
pub use self::params::NmsParams;
pub use self::plan::Plan;
pub use self::shape::{Classes, MAX_BATCH, MAX_SCORES, MAX_SLOTS, Shape};
pub use self::suppressor::{Detection, Reportable, Suppressor};
