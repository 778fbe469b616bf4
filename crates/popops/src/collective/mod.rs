//! All-reduce, reduce-scatter and all-gather across chips.
//!
//! The first axis of each tensor counts the chips: entry `i` is chip `i`'s array. Each chip *owns*
//! one chunk of an array's elements. An all-reduce is the other two in turn:
//!
//! ```text
//!           input       reduce-scatter     all-gather
//! chip 0    a0 b0       a0+a1              a0+a1  b0+b1
//! chip 1    a1 b1              b0+b1       a0+a1  b0+b1
//! ```
//!
//! `plan` chooses how the chunks travel, and `steps` adds that to the graph.

mod plan;
mod steps;

use codelets::index::Combine;
use codelets::reduce::ReduceOp;
use poplar_sim::{DType, Error, Graph, Result, Sequence, Tensor, require};

pub use self::plan::{Algorithm, Collective, CollectivePlan};
use self::steps::{Steps, on_each_chip};

/// How to reduce across chips. The default is a sum, by the quickest algorithm.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CollectiveParams {
    /// `Add`, `Mul`, `Min`, `Max`, `And` or `Or`. The result has the input's type, so integers
    /// wrap.
    pub op: ReduceOp,
    /// The algorithm, in place of the [planner's](CollectivePlan).
    pub algorithm: Option<Algorithm>,
}

impl Default for CollectiveParams {
    fn default() -> Self {
        Self::new(ReduceOp::Add)
    }
}

impl CollectiveParams {
    /// An operation, by the quickest algorithm.
    pub fn new(op: ReduceOp) -> Self {
        Self {
            op,
            algorithm: None,
        }
    }

    fn combine(&self, operation: &'static str, dtype: DType) -> Result<Combine> {
        let op = self.op;
        let is_bool = dtype == DType::Bool;
        let refusal = |reason| Err(Error::argument(operation, format!("`{op}` {reason}")));
        match op {
            ReduceOp::Add if is_bool => refusal("cannot count in bool; `cast` the input"),
            ReduceOp::And | ReduceOp::Or if !is_bool => refusal("takes bool; `cast` the input"),
            ReduceOp::SquareAdd | ReduceOp::LogAdd => refusal("has no collective; use `reduce`"),
            ReduceOp::Add => Ok(Combine::Add),
            ReduceOp::Mul => Ok(Combine::Mul),
            ReduceOp::Min | ReduceOp::And => Ok(Combine::Min),
            ReduceOp::Max | ReduceOp::Or => Ok(Combine::Max),
        }
    }
}

/// How to gather across chips. The default is by the quickest algorithm.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AllGatherParams {
    /// The algorithm, in place of the [planner's](CollectivePlan).
    pub algorithm: Option<Algorithm>,
}

/// A variable with an array of `shape` for each chip, spread over that chip's tiles. Its own shape
/// has the number of chips in front.
///
/// # Errors
/// If that shape is past the [limits](poplar_sim::limits).
pub fn create_collective_input(
    graph: &mut Graph,
    name: &str,
    dtype: DType,
    shape: &[usize],
) -> Result<Tensor> {
    let shape = [&[graph.target().ipus], shape].concat();
    on_each_chip(graph, name, dtype, &shape)
}

/// Reduces the chips' arrays element by element, and gives every chip the result.
///
/// The input is `[chips, …]`, and should have entry `i` on chip `i`. The result has the same shape
/// and lies so. Its entries have the same bits, though another algorithm may round floats
/// otherwise.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::CollectiveParams;
///
/// let mut graph = Graph::new(Target::mk2().with_ipus(2)?);
/// let mut prog = Sequence::new();
/// let x = popops::create_collective_input(&mut graph, "x", DType::I32, &[3])?;
/// graph.set_initial_value(&x.typed()?, &[1, 2, 3, 10, 20, 30])?;
/// let sums = popops::all_reduce(&mut graph, &mut prog, &x, &CollectiveParams::default())?;
/// let sums = graph.host_read("sums", &sums.typed::<i32>()?)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&sums)?, [11, 22, 33, 11, 22, 33]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the first axis is not as long as there are chips, or the operation does not suit the type.
pub fn all_reduce(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    params: &CollectiveParams,
) -> Result<Tensor> {
    const OPERATION: &str = "all_reduce";
    let combine = params.combine(OPERATION, input.dtype())?;
    let arrays = by_chip(graph, OPERATION, input, 1)?;

    let graph = &mut *graph.scope(OPERATION);
    let len = arrays.shape()[1];
    let mut steps = Steps::new(
        graph,
        prog,
        Collective::AllReduce,
        input.dtype(),
        len,
        params.algorithm,
    );
    steps.all_reduce(&arrays, combine)?.reshape(input.shape())
}

/// Reduces the chips' arrays element by element, and gives each chip one chunk of the result.
///
/// The input is `[chips, chips, …]`, where entry `[i, j]` is chip `i`'s part in chip `j`'s chunk.
/// The result is `[chips, …]`, with entry `j` on chip `j`.
///
/// # Errors
/// As [`all_reduce`], and the second axis too must be as long as there are chips.
pub fn reduce_scatter(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    params: &CollectiveParams,
) -> Result<Tensor> {
    const OPERATION: &str = "reduce_scatter";
    let combine = params.combine(OPERATION, input.dtype())?;
    let arrays = by_chip(graph, OPERATION, input, 2)?;

    let graph = &mut *graph.scope(OPERATION);
    let len = arrays.shape()[1];
    let mut steps = Steps::new(
        graph,
        prog,
        Collective::ReduceScatter,
        input.dtype(),
        len,
        params.algorithm,
    );
    steps
        .reduce_scatter(&arrays, combine)?
        .reshape(&input.shape()[1..])
}

/// Gives every chip the arrays of all.
///
/// The input is `[chips, …]`, and should have entry `i` on chip `i`. The result is
/// `[chips, chips, …]`: each entry is the whole input, and lies on its chip.
///
/// # Errors
/// If the first axis is not as long as there are chips.
pub fn all_gather(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    params: &AllGatherParams,
) -> Result<Tensor> {
    const OPERATION: &str = "all_gather";
    let chunks = by_chip(graph, OPERATION, input, 1)?.flatten();
    let shape = [&input.shape()[..1], input.shape()].concat();

    let graph = &mut *graph.scope(OPERATION);
    let len = chunks.len();
    let mut steps = Steps::new(
        graph,
        prog,
        Collective::AllGather,
        input.dtype(),
        len,
        params.algorithm,
    );
    steps.all_gather(&chunks)?.reshape(shape)
}

/// Checks that so many leading axes count the chips, and views the tensor as a row for each chip.
fn by_chip(graph: &Graph, operation: &'static str, input: &Tensor, axes: usize) -> Result<Tensor> {
    let chips = vec![graph.target().ipus; axes];
    require!(
        input.shape().starts_with(&chips),
        operation,
        "shape {:?} must begin with {chips:?}, for the target's chips",
        input.shape()
    );
    input.flatten_axes(1..input.rank())
}
