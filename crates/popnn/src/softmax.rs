//! Log-softmax, from a reduction and two fused maps, so that it follows any mapping.

use poplar_sim::{DType, Graph, Result, Sequence, Tensor, require};
use popops::expr::{_1, _2, _3, cast, exp, log};
use popops::{ReduceOp, ReduceParams, map, reduce};

/// The log-softmax along an axis, into a new tensor that lies where the input does. `f16` is computed in
/// `f32` and rounded once. A row of all −∞, or with +∞ or NaN, gives NaN.
///
/// ```
/// use poplar_sim::prelude::*;
///
/// let (mut graph, mut prog) = (Graph::new(Target::mk2()), Sequence::new());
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
    const OPERATION: &str = "log_softmax";
    require!(
        input.dtype().is_float(),
        OPERATION,
        "the input is {}, and must be of floats",
        input.dtype()
    );
    let (graph, position) = (&mut *graph.scope(OPERATION), input.axis(OPERATION, axis)?);
    let shifted = cast(_1, DType::F32) - cast(_2, DType::F32);
    let max = reduce(
        graph,
        prog,
        input,
        &ReduceParams::new(ReduceOp::Max, [axis]),
    )?
    .expand([position])?;
    let terms = map(graph, prog, &exp(shifted.clone()), &[input, &max])?;
    let sum = reduce(
        graph,
        prog,
        &terms,
        &ReduceParams::new(ReduceOp::Add, [axis]),
    )?
    .expand([position])?;
    let log_sum = map(graph, prog, &log(_1), &[&sum])?;
    map(
        graph,
        prog,
        &cast(shifted - _3, input.dtype()),
        &[input, &max, &log_sum],
    )
}
