//! Non-maximum suppression, and detection from a model's raw output.
//!
//! NMS keeps the best of a detector's overlapping boxes. It picks candidates by falling score, and
//! each pick removes, or decays, those of its class that it overlaps. *Detection* first finds the
//! boxes and the scores in the *head*, the one array that a YOLO model gives. Each has three ways
//! in, and each way is built on the next:
//!
//! | NMS | detection | takes | gives |
//! | --- | --- | --- | --- |
//! | [`Suppressor`] | [`Detector`] | `ndarray` views | lists |
//! | [`NmsOps::nms`] | [`NmsOps::detect`] | host arrays of any type | arrays |
//! | [`nms`] | [`detect`] | tensors of a graph | tensors |
//!
//! Invariant: the result is a function of each entry's own data and the parameters. The target, the
//! plan and the other entries change only what it costs.

mod arrays;
mod calls;
mod detector;
mod filter;
mod fused;
mod head;
mod inputs;
mod job;
mod operands;
mod operation;
mod outputs;
mod params;
mod placing;
mod plan;
mod price;
mod results;
mod shape;
mod staged;
mod suppressor;
mod tiling;

pub use codelets::nms::{BoxFormat, DataError, NO_CLASS, NO_INDEX, Overlap};

pub use self::arrays::NmsOps;
pub use self::detector::{DetectedObject, Detector};
pub use self::filter::{ClassFilter, NmsSettings, ToSettings};
pub use self::head::{DetectParams, HeadLayout};
pub use self::inputs::Inputs;
pub use self::operation::{detect, nms, nms_in_place};
pub use self::outputs::Detections;
pub use self::params::NmsParams;
pub use self::plan::Plan;
pub use self::results::{DetectionArrays, EntryDetections};
pub use self::shape::{Classes, MAX_BATCH, MAX_SCORES, MAX_SLOTS, Shape};
pub use self::suppressor::{Detection, Reportable, Suppressor};
