//! Exact CTC prefix beam search.
//!
//! [`Decoder`] decodes `ndarray` views in one call. To make the search part of a larger graph, make a
//! [`Plan`], lay the input out with [`create_input`], and add [`beam_search`]:
//!
//! ```
//! use poplar_sim::prelude::*;
//! use popnn::Strategy;
//! use popnn::ctc::{self, InputKind, Layout, Params, Plan, Shape};
//!
//! let (mut graph, mut prog) = (Graph::new(Target::mk2()), Sequence::new());
//! let shape = Shape { dtype: DType::F32, frames: 3, batch: 1, classes: 3 };
//! let params = Params { beam_width: 3, top_paths: 2, ..Params::new(InputKind::Probs, 0) };
//! let plan = Plan::new(graph.target(), shape, params, Strategy::Staged)?;
//! let data = ctc::create_input(&mut graph, "probs", &plan, Layout::TimeMajor)?;
//! let paths = ctc::beam_search(&mut graph, &mut prog, &data, None, &plan)?;
//!
//! let input = graph.host_write("probs", &data.typed::<f32>()?)?;
//! let labels = graph.host_read("labels", &paths.labels)?;
//! let mut engine = graph.compile(prog)?;
//! engine.run_with(Io::new().input(&input, &[0.5, 0.3, 0.2, 0.4, 0.35, 0.25, 0.1, 0.2, 0.7]))?;
//! assert_eq!(engine.read(&labels)?, [2, 0, 0, 1, 2, 0]);
//! # Ok::<(), poplar_sim::Error>(())
//! ```

mod decoder;
mod frames;
mod fused;
mod plan;
mod staged;
mod vocabulary;

pub use codelets::ctc::{DataError, DataProblem, InputKind, MAX_BEAM_WIDTH};
use poplar_sim::{DType, Graph, Result, Sequence, Tensor, require};

pub use self::decoder::{Decoder, Hypothesis};
use self::frames::Frames;
pub use self::plan::Plan;
pub use self::vocabulary::{Alphabet, Vocabulary, VocabularyError};

const OPERATION: &str = "ctc";

/// What to search for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Params {
    /// What the data is.
    pub input: InputKind,
    /// The blank's class, anywhere in the alphabet.
    pub blank: usize,
    /// The labellings that are kept after each frame, from 1 to [`MAX_BEAM_WIDTH`].
    pub beam_width: usize,
    /// The labellings that are returned, from 1 to `beam_width`.
    pub top_paths: usize,
}

impl Params {
    /// A beam of 16, and the best path. Neither argument has a default, as a wrong guess decodes garbage.
    pub fn new(input: InputKind, blank: usize) -> Self {
        Self {
            input,
            blank,
            beam_width: 16,
            top_paths: 1,
        }
    }

    fn check(&self) -> Result<()> {
        let Self {
            beam_width,
            top_paths,
            ..
        } = *self;
        let in_range = (1..=MAX_BEAM_WIDTH).contains(&beam_width);
        require!(
            in_range,
            OPERATION,
            "the beam width is {beam_width}, and must be from 1 to {MAX_BEAM_WIDTH}"
        );
        let in_range = (1..=beam_width).contains(&top_paths);
        require!(
            in_range,
            OPERATION,
            "{top_paths} top paths are not from 1 to the beam width of {beam_width}"
        );
        Ok(())
    }
}

/// The type and sizes of the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// `F32` or `F16`.
    pub dtype: DType,
    /// The frames of the longest entry, or more.
    pub frames: usize,
    /// The entries.
    pub batch: usize,
    /// The classes, with the blank.
    pub classes: usize,
}

/// The order in which the host keeps the data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// `[time, batch, classes]`.
    #[default]
    TimeMajor,
    /// `[batch, time, classes]`.
    BatchMajor,
}

/// The best paths of each entry, best first. Where too few labellings are possible, the rest are empty,
/// with log-probability −∞.
#[derive(Clone, Debug)]
pub struct Decoded {
    /// `[batch, top_paths, frames]`, zero past each path's length.
    pub labels: Tensor<u32>,
    /// `[batch, top_paths]`.
    pub lengths: Tensor<u32>,
    /// `[batch, top_paths]`, in natural logs.
    pub log_probs: Tensor<f32>,
}

/// A `[time, batch, classes]` variable whose frames lie on the tiles that will read them. On `host` it is
/// stored in `layout`, so that an array in that order is borrowed rather than copied.
///
/// # Errors
/// If the plan is for another target.
pub fn create_input(graph: &mut Graph, name: &str, plan: &Plan, layout: Layout) -> Result<Tensor> {
    plan.check_target(graph.target())?;
    let Shape {
        dtype,
        frames,
        batch,
        classes,
    } = plan.shape;
    if graph.target().is_host() && layout == Layout::TimeMajor {
        let data = graph.variable_of(name, dtype, [frames, batch, classes])?;
        graph.map_linearly(&data)?;
        return Ok(data);
    }
    frames::by_holder(graph, name, dtype, plan, classes)?.dim_shuffle([1, 0, 2])
}

/// Adds the search. `data` is `[time, batch, classes]`, in any view and mapping. `lengths` has the valid
/// frames of each entry, read at run time; without it, all are. Frames past a length have no effect.
///
/// At each frame, every copy and extension of the beams is a candidate, those that spell the same labels
/// are merged, and the most probable are kept. Of equally probable candidates, copies come first, by beam;
/// then extensions, by the frame's more probable class, then the lower class, then the beam.
///
/// # Errors
/// If the tensors or the graph's target are not those of the plan. The run fails with a [`DataError`] if a
/// valid frame holds what its [`InputKind`] rules out, or a length is past the frames.
pub fn beam_search(
    graph: &mut Graph,
    prog: &mut Sequence,
    data: &Tensor,
    lengths: Option<&Tensor<u32>>,
    plan: &Plan,
) -> Result<Decoded> {
    let Shape {
        dtype,
        frames,
        batch,
        classes,
    } = plan.shape;
    let _span = tracing::info_span!("ctc", frames, batch, classes).entered();
    plan.check_target(graph.target())?;
    let planned = data.dtype() == dtype && data.shape() == [frames, batch, classes];
    require!(
        planned,
        OPERATION,
        "the plan is for {dtype} {:?}, not {data:?}",
        [frames, batch, classes]
    );

    let graph = &mut *graph.scope(OPERATION);
    let lengths = match lengths {
        Some(lengths) => lengths.clone(),
        None => graph
            .scalar_constant("length", frames as u32, 0)?
            .broadcast_to([batch])?,
    };
    require!(
        lengths.shape() == [batch],
        OPERATION,
        "{batch} entries need as many lengths, not shape {:?}",
        lengths.shape()
    );
    let frames = Frames::prepare(graph, prog, data, lengths, plan)?;
    match &plan.stages {
        Some(stages) => staged::search(graph, prog, &frames, plan, stages),
        None => fused::search(graph, prog, &frames, plan),
    }
}

impl Decoded {
    /// Unmapped variables for the result.
    fn new(graph: &mut Graph, plan: &Plan) -> Result<Self> {
        let (Shape { frames, batch, .. }, paths) = (plan.shape, plan.params.top_paths);
        Ok(Self {
            labels: graph.variable("labels", [batch, paths, frames])?,
            lengths: graph.variable("lengths", [batch, paths])?,
            log_probs: graph.variable("log_probs", [batch, paths])?,
        })
    }

    /// The part at an index of the first axis.
    fn index(&self, i: usize) -> Result<Self> {
        Ok(Self {
            labels: self.labels.index(i)?,
            lengths: self.lengths.index(i)?,
            log_probs: self.log_probs.index(i)?,
        })
    }

    fn map_to_tile(&self, graph: &mut Graph, tile: usize) -> Result<()> {
        graph.map_to_tile(&self.labels, tile)?;
        graph.map_to_tile(&self.lengths, tile)?;
        graph.map_to_tile(&self.log_probs, tile)
    }
}
