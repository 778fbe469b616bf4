//! The tensors that an alignment takes and returns.

use poplar_sim::{Graph, Result, Tensor};

use super::plan::AlignPlan;
use crate::ctc::frames::PreparedFrames;

/// The text of each entry.
#[derive(Clone, Debug)]
pub struct Texts {
    /// `[batch, max_labels]`. Labels past a text's length have no effect.
    pub labels: Tensor<u32>,
    /// `[batch]`, which is read at run time.
    pub lengths: Tensor<u32>,
}

/// The likeliest alignment of each entry's text.
#[derive(Clone, Debug)]
pub struct Aligned {
    /// `[batch, max_labels]`, each label's first frame. It is zero past the text's length, as the
    /// next two are.
    pub starts: Tensor<u32>,
    /// `[batch, max_labels]`, the frame after each label's last.
    pub ends: Tensor<u32>,
    /// `[batch, max_labels]`, each label's mean probability over its frames.
    pub confidences: Tensor<f32>,
    /// `[batch]`, the natural log of the alignment's probability.
    pub log_probs: Tensor<f32>,
}

impl Aligned {
    /// New variables, with each strip of labels on the tile that the plan gives it.
    pub(super) fn new(graph: &mut Graph, plan: &AlignPlan) -> Result<Self> {
        let batch = plan.shape().batch;
        let axes = [batch, plan.max_labels()];
        let aligned = Self {
            starts: graph.variable("starts", axes)?,
            ends: graph.variable("ends", axes)?,
            confidences: graph.variable("confidences", axes)?,
            log_probs: graph.variable("log_probs", [batch])?,
        };

        plan.map_by_strips(graph, &aligned.starts)?;
        plan.map_by_strips(graph, &aligned.ends)?;
        plan.map_by_strips(graph, &aligned.confidences)?;
        for entry in 0..batch {
            graph.map_to_tile(&aligned.log_probs.index(entry)?, plan.tile(entry, 0))?;
        }
        Ok(aligned)
    }
}

/// The inputs once they are checked. Both strategies start from these.
pub(super) struct Prepared {
    pub(super) frames: PreparedFrames,
    /// `[batch, max_labels + 1]`, the columns of each entry's table.
    pub(super) columns: Tensor<u32>,
    /// `[batch]`.
    pub(super) text_lengths: Tensor<u32>,
}
