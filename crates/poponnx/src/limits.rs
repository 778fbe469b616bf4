//! The largest models that are accepted. Anything larger is refused with an error.

use std::ops::RangeInclusive;

/// The versions of ONNX's standard operators that a model may ask for.
pub const OPSETS: RangeInclusive<i64> = 11..=29;
/// Bytes of a model's own file, which is the limit of its encoding. Larger models keep their
/// weights in other files, of any size.
pub const MAX_FILE_BYTES: u64 = 2 << 30;
/// Nodes of a model.
pub const MAX_NODES: usize = 1 << 20;
/// Elements of a value that is read while a graph is built, such as a shape or a list of axes.
pub const MAX_SETTING_LEN: usize = 1 << 20;
/// Entries of one axis of `Resize`'s result, times the input entries that each is made from.
pub const MAX_RESIZE_TAPS: usize = 1 << 26;
