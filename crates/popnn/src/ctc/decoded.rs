//! The tensors that a search returns.

use poplar_sim::{Graph, Result, Tensor};

use super::plan::Plan;

/// The best paths of each entry, best first. Where too few labellings are possible, the rest are
/// empty, with a log-probability of −∞.
#[derive(Clone, Debug)]
pub struct Decoded {
    /// `[batch, top_paths, frames]`, zero past each path's length.
    pub labels: Tensor<u32>,
    /// `[batch, top_paths]`.
    pub lengths: Tensor<u32>,
    /// `[batch, top_paths]`, in natural logs.
    pub log_probs: Tensor<f32>,
}

impl Decoded {
    /// New variables, on each entry's home tile but for the labels, which the caller must map.
    pub(super) fn new(graph: &mut Graph, plan: &Plan) -> Result<Self> {
        let batch = plan.shape().batch;
        let paths = plan.params().top_paths;
        let decoded = Self {
            labels: graph.variable("labels", [batch, paths, plan.shape().frames])?,
            lengths: graph.variable("lengths", [batch, paths])?,
            log_probs: graph.variable("log_probs", [batch, paths])?,
        };

        for entry in 0..batch {
            graph.map_to_tile(&decoded.lengths.index(entry)?, plan.home(entry))?;
            graph.map_to_tile(&decoded.log_probs.index(entry)?, plan.home(entry))?;
        }
        Ok(decoded)
    }
}
