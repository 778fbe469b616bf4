//! Log-softmax, built from reductions and fused maps, so that it follows any mapping.
//!
//! It is `(x − max) − ln Σ exp(x − max)`. Taking the row's maximum off first keeps every
//! exponential at most 1, so none overflows and the largest is exact.

use poplar_sim::{Graph, Result, Sequence, Tensor, require};
use popops::expr::{_1, _2, _3, Expr, cast, exp_unfused, log_unfused};
use popops::{ReduceOp, ReduceParams, map, map_in_place, reduce};

const OPERATION: &str = "log_softmax";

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
        let dtype = input.dtype();
        require!(
            dtype.is_float(),
            OPERATION,
            "the input is {dtype}, and must be of floats"
        );
        let position = input.axis(OPERATION, axis)?;
        let along = |op| ReduceParams::new(op, [axis]);

        let max = reduce(graph, prog, input, &along(ReduceOp::Max))?.expand([position])?;
        let shifted = cast(_1, dtype.computed_in()) - cast(_2, dtype.computed_in());

        let terms = map(graph, prog, &exp_unfused(shifted.clone()), &[input, &max])?;
        let sum = reduce(graph, prog, &terms, &along(ReduceOp::Add))?.expand([position])?;
        let log_sum = map(graph, prog, &log_unfused(_1), &[&sum])?;

        Ok(Self {
            max,
            log_sum,
            expr: cast(shifted - _3, dtype),
        })
    }
}
