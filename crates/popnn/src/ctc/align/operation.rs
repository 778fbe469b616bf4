//! The alignment as an operation in a graph: prepare the frames and the texts, and then follow the
//! plan's strategy.

use codelets::ctc::align::PrepareText;
use poplar_sim::{Graph, Result, Sequence, Tensor, require};

use super::operands::{Aligned, Prepared, Texts};
use super::plan::{AlignPlan, Method};
use super::{fused, staged};
use crate::ctc::input::check_frames;
use crate::ctc::params::OPERATION;
use crate::ctc::prepare::{Lengths, prepare};

/// Adds the forced alignment of each entry's text with `data`, which is `[time, batch, classes]` in
/// any view and mapping. `data` and `lengths` are as for [`beam_search`](crate::ctc::beam_search).
///
/// The result is the likeliest path that spells the text, at any length. Of equally likely paths,
/// it is the one that is further along in the last frame where they differ.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popnn::Strategy;
/// use popnn::ctc::{self, AlignParams, AlignPlan, InputKind, Layout, Shape, Texts};
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
///
/// let shape = Shape { dtype: DType::F32, frames: 3, batch: 1, classes: 3 };
/// let params = AlignParams { input: InputKind::Probs, blank: 0 };
/// let plan = AlignPlan::new(graph.target(), shape, 2, params, Strategy::Auto)?;
/// let data = plan.create_input(&mut graph, "probs", Layout::TimeMajor)?;
/// let texts = Texts {
///     labels: graph.variable_on("labels", [1, 2], 0)?,
///     lengths: graph.variable_on("text_lengths", [1], 0)?,
/// };
/// let aligned = ctc::align(&mut graph, &mut prog, &data, None, &texts, &plan)?;
///
/// let io = Io::new()
///     .input(
///         &graph.host_write("probs", &data.typed::<f32>()?)?,
///         &[0.1, 0.8, 0.1, 0.7, 0.2, 0.1, 0.1, 0.1, 0.8],
///     )
///     .input(&graph.host_write("labels", &texts.labels)?, &[1, 2])
///     .input(&graph.host_write("text_lengths", &texts.lengths)?, &[2]);
/// let starts = graph.host_read("starts", &aligned.starts)?;
/// let mut engine = graph.compile(prog)?;
/// engine.run_with(io)?;
/// assert_eq!(engine.read(&starts)?, [0, 2]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the tensors or the graph's target are not those of the plan. The run fails with a
/// [`DataError`](crate::ctc::DataError) where a search would, and with an
/// [`AlignError`](crate::ctc::AlignError) if a text does not suit its frames.
pub fn align(
    graph: &mut Graph,
    prog: &mut Sequence,
    data: &Tensor,
    lengths: Option<&Tensor<u32>>,
    texts: &Texts,
    plan: &AlignPlan,
) -> Result<Aligned> {
    let lengths = check_frames(graph, data, lengths, &plan.frames)?;
    let axes = [plan.shape().batch, plan.max_labels()];
    require!(
        texts.labels.shape() == axes && texts.lengths.shape() == &axes[..1],
        OPERATION,
        "the plan is for labels of shape {axes:?} and a length for each entry, not {texts:?}"
    );
    add_alignment(graph, prog, data, lengths, texts, plan)
}

/// [`align`], for tensors that are known to suit the plan.
pub(super) fn add_alignment(
    graph: &mut Graph,
    prog: &mut Sequence,
    data: &Tensor,
    lengths: Lengths,
    texts: &Texts,
    plan: &AlignPlan,
) -> Result<Aligned> {
    let _span = tracing::info_span!("align", shape = ?data.shape()).entered();
    let graph = &mut *graph.scope("align");

    let frames = prepare(graph, prog, data, lengths, &plan.frames)?;
    let prepared = Prepared {
        columns: prepare_texts(graph, prog, texts, &frames.lengths, plan)?,
        text_lengths: texts.lengths.clone(),
        frames,
    };

    let aligned = Aligned::new(graph, plan)?;
    match plan.method {
        Method::Fused { interval } => fused::add(graph, prog, &prepared, &aligned, plan, interval)?,
        Method::Staged { block } => staged::add(graph, prog, &prepared, &aligned, plan, block)?,
    }
    Ok(aligned)
}

/// Returns the columns of each entry's table.
fn prepare_texts(
    graph: &mut Graph,
    prog: &mut Sequence,
    texts: &Texts,
    lengths: &Tensor<u32>,
    plan: &AlignPlan,
) -> Result<Tensor<u32>> {
    let batch = plan.shape().batch;
    let columns = graph.variable("columns", [batch, plan.table().columns])?;
    plan.map_by_strips(graph, &columns)?;

    let step = graph.compute_set("text");
    for entry in 0..batch {
        let vertex = PrepareText {
            labels: texts.labels.index(entry)?,
            text_length: texts.lengths.index(entry)?,
            length: lengths.index(entry)?,
            columns: columns.index(entry)?,
            format: plan.format(),
            entry: entry as u32,
        };
        graph.add_vertex(step, plan.tile(entry, 0), vertex)?;
    }
    prog.add(step);
    Ok(columns)
}
