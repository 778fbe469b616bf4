//! The tensors that a search returns.

use poplar_sim::{Element, Graph, Result, Tensor};

use super::plan::Plan;

/// The best paths of each entry, best first. Where too few labellings are possible, the rest are
/// empty, with a log-probability and a total of −∞.
#[derive(Clone, Debug)]
pub struct Decoded {
    /// `[batch, top_paths, frames]`, zero past each path's length.
    pub labels: Tensor<u32>,
    /// `[batch, top_paths]`.
    pub lengths: Tensor<u32>,
    /// `[batch, top_paths]`, the acoustic log-probabilities, in natural logs.
    pub log_probs: Tensor<f32>,
    /// `[batch, top_paths]`, the scores by which the paths are ordered. Without a scorer, this is
    /// the same tensor as `log_probs`.
    pub totals: Tensor<f32>,
    /// When each label was said, if [that was asked for](super::Params::times).
    pub times: Option<DecodedTimes>,
}

/// The tensors of some [`Times`](super::Times), each shaped like the labels.
#[derive(Clone, Debug)]
pub struct DecodedTimes {
    /// Each label's first frame.
    pub starts: Tensor<u32>,
    /// The frame after its last.
    pub ends: Tensor<u32>,
    /// Its mean probability over those frames.
    pub confidences: Tensor<f32>,
}

impl Decoded {
    /// New variables. Those with a value for each path are on each entry's home tile, and the caller
    /// must map [the others](Self::label_fields).
    pub(super) fn new(graph: &mut Graph, plan: &Plan) -> Result<Self> {
        let axes = [
            plan.shape().batch,
            plan.params().top_paths,
            plan.shape().frames,
        ];
        let labels = graph.variable("labels", axes)?;
        let lengths = per_path(graph, "lengths", plan)?;
        let log_probs = per_path(graph, "log_probs", plan)?;
        let totals = match plan.scoring() {
            Some(_) => per_path(graph, "totals", plan)?,
            None => log_probs.clone(),
        };

        let mut times = None;
        if plan.params().times {
            times = Some(DecodedTimes {
                starts: graph.variable("starts", axes)?,
                ends: graph.variable("ends", axes)?,
                confidences: graph.variable("confidences", axes)?,
            });
        }
        Ok(Self {
            labels,
            lengths,
            log_probs,
            totals,
            times,
        })
    }

    /// The tensors with a value for each label, as words, in the order of a
    /// [`TimedLabel`](codelets::ctc::TimedLabel)'s fields.
    pub(super) fn label_fields(&self) -> Result<Vec<Tensor<u32>>> {
        let mut fields = vec![self.labels.clone()];
        if let Some(times) = &self.times {
            let confidences = times.confidences.reinterpret()?;
            fields.extend([times.starts.clone(), times.ends.clone(), confidences]);
        }
        Ok(fields)
    }
}

/// `[batch, top_paths]`, on each entry's home tile.
pub(super) fn per_path<T: Element>(
    graph: &mut Graph,
    name: &str,
    plan: &Plan,
) -> Result<Tensor<T>> {
    let values = graph.variable(name, [plan.shape().batch, plan.params().top_paths])?;
    for entry in 0..plan.shape().batch {
        graph.map_to_tile(&values.index(entry)?, plan.home(entry))?;
    }
    Ok(values)
}
