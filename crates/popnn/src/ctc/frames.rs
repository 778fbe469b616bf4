//! The frames of a batch once they are checked and shortlisted. Both strategies start from these.

use poplar_sim::Tensor;

pub(super) struct PreparedFrames {
    /// `[batch, time, classes]`, as they came.
    pub(super) raw: Tensor,
    /// `[batch]`, the valid frames of each entry.
    pub(super) lengths: Tensor<u32>,
    /// `[batch, time, words]`, each frame's head and shortlist.
    pub(super) prepared: Tensor<u32>,
    /// For each tile that holds frames, those that look like probabilities less those that do not.
    pub(super) votes: Tensor<i64>,
    /// `[batch, holders, slices, words]`, a head for each frame beside each slice of it. It is
    /// `None` if the frames are whole.
    pub(super) slice_heads: Option<Tensor<u32>>,
}
