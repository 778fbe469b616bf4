//! Softmax and log-softmax.
//!
//! Both start from `exp(x − max)`. Taking the row's maximum off first keeps every exponential at
//! most 1, so none overflows and the largest is exact. Built from reductions and fused maps, they
//! follow any mapping; a softmax of short rows takes [one step](crate::rows) instead.

use codelets::normalise::RowRule;
use poplar_sim::{DType, Graph, Result, Sequence, Tensor, require};
use popops::expr::{_1, _2, _3, Expr, cast, exp_unfused, log_unfused};
use popops::{ReduceOp, ReduceParams, map, map_in_place, reduce};

use crate::rows::{self, RowAffine};

const OPERATION: &str = "log_softmax";

/// The softmax along an axis: `exp(x) / Σ exp(x)`.
///
/// Types and special values are treated as by [`log_softmax`]. The last bits may depend on the
/// mapping.
///
/// ```
/// use poplar_sim::prelude::*;
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let scores = graph.constant("scores", [3], &[1000.0f32, f32::NEG_INFINITY, 1000.0])?;
/// graph.map_linearly(&scores)?;
/// let probs = popnn::softmax(&mut graph, &mut prog, &scores, -1)?;
/// let probs = graph.host_read("probs", &probs.typed::<f32>()?)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&probs)?, [0.5, 0.0, 0.5]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the input is not of floats, or has no such axis.
pub fn softmax(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    axis: isize,
) -> Result<Tensor> {
    let axis = float_axis("softmax", input, axis)?;
    let graph = &mut *graph.scope("softmax");

    let last = input.rank() - 1;
    let rows = input.dim_roll(axis, last)?;
    let plain = RowAffine::default();
    if let Some(result) = rows::normalise(graph, prog, &rows, last, RowRule::Softmax, &plain)? {
        return result.dim_roll(last, axis);
    }

    let Exponentials { terms, sum, .. } = Exponentials::new(graph, prog, input, axis)?;
    map(graph, prog, &cast(_1 / _2, input.dtype()), &[&terms, &sum])
}

/// The log-softmax along an axis, into a new tensor that lies where the input does.
///
/// `float16` is computed in `float32` and rounded once, and the other floats in their own type. A
/// row of all −∞, or with +∞ or NaN, gives NaN.
///
/// ```
/// use poplar_sim::prelude::*;
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let logits = graph.constant("logits", [2], &[1000.0f32, 1000.0])?;
/// graph.map_linearly(&logits)?;
/// let log_probs = popnn::log_softmax(&mut graph, &mut prog, &logits, -1)?;
/// let log_probs = graph.host_read("log_probs", &log_probs.typed::<f32>()?)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&log_probs)?, [-std::f32::consts::LN_2; 2]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the input is not of floats, or has no such axis.
pub fn log_softmax(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    axis: isize,
) -> Result<Tensor> {
    let graph = &mut *graph.scope(OPERATION);
    let rows = RowOffsets::new(graph, prog, input, axis)?;
    map(graph, prog, &rows.expr, &[input, &rows.max, &rows.log_sum])
}

/// [`log_softmax`], written over its input.
///
/// # Errors
/// As [`log_softmax`], or if the tensor cannot be written.
pub fn log_softmax_in_place(
    graph: &mut Graph,
    prog: &mut Sequence,
    tensor: &Tensor,
    axis: isize,
) -> Result<()> {
    graph.check_writeable(OPERATION, tensor)?;

    let graph = &mut *graph.scope(OPERATION);
    let rows = RowOffsets::new(graph, prog, tensor, axis)?;
    map_in_place(graph, prog, &rows.expr, &[tensor, &rows.max, &rows.log_sum])
}

/// What must be taken off each row. The tensors keep the axis, with size 1, so that they broadcast.
struct RowOffsets {
    max: Tensor,
    log_sum: Tensor,
    /// The result, from the input, `max` and `log_sum`.
    expr: Expr,
}

impl RowOffsets {
    fn new(graph: &mut Graph, prog: &mut Sequence, input: &Tensor, axis: isize) -> Result<Self> {
        let axis = float_axis(OPERATION, input, axis)?;
        let Exponentials { max, sum, .. } = Exponentials::new(graph, prog, input, axis)?;
        Ok(Self {
            max,
            log_sum: map(graph, prog, &log_unfused(_1), &[&sum])?,
            expr: cast(shifted(input.dtype()) - _3, input.dtype()),
        })
    }
}

/// `exp(x − max)` for each element, with each row's maximum and sum. Those keep the axis.
struct Exponentials {
    max: Tensor,
    terms: Tensor,
    sum: Tensor,
}

impl Exponentials {
    fn new(graph: &mut Graph, prog: &mut Sequence, input: &Tensor, axis: usize) -> Result<Self> {
        let along = |op| ReduceParams::new(op, [axis as isize]);
        let max = reduce(graph, prog, input, &along(ReduceOp::Max))?.expand([axis])?;
        let terms = map(
            graph,
            prog,
            &exp_unfused(shifted(input.dtype())),
            &[input, &max],
        )?;
        let sum = reduce(graph, prog, &terms, &along(ReduceOp::Add))?.expand([axis])?;
        Ok(Self { max, terms, sum })
    }
}

/// The first input less the second, in the type that theirs is computed in.
fn shifted(dtype: DType) -> Expr {
    cast(_1, dtype.computed_in()) - cast(_2, dtype.computed_in())
}

/// Checks the input's type, and returns the position of its axis.
fn float_axis(operation: &'static str, input: &Tensor, axis: isize) -> Result<usize> {
    let dtype = input.dtype();
    require!(
        dtype.is_float(),
        operation,
        "the input is {dtype}, and must be of floats"
    );
    input.axis(operation, axis)
}
