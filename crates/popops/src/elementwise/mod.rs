//! Applies [expressions](crate::expr) to tensors, with NumPy's broadcasting.
//!
//! However large the expression, a call is one compute set, whose vertices run where the output
//! lies. Inputs that lie alike are read in place, and the rest come by exchange. No caller's tensor
//! is remapped.

mod cutter;
mod operands;
mod vertices;

use std::slice;

use poplar_sim::{ComputeSet, DType, Graph, Program, Result, Sequence, Tensor, require};

use self::operands::new_outputs;
pub(crate) use self::operands::{broadcast_shape, used_inputs};
use self::vertices::MapCall;
use crate::expr::{self, _1, Expr};

/// Computes an expression into a new tensor, in which `_1` stands for `inputs[0]`, and so on.
///
/// The result has the shape that the inputs in use broadcast to, and lies where the best spread of
/// them does.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::expr::{_1, _2, max};
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let column = graph.constant("column", [2, 1], &[1.0f32, -2.0])?;
/// let row = graph.constant("row", [3], &[3.0f32, -1.0, 0.0])?;
/// graph.map_linearly(&column)?;
/// graph.map_linearly(&row)?;
/// let out = popops::map(&mut graph, &mut prog, &max(_1 * _2 + 1, 0), &[&column, &row])?;
/// let out = graph.host_read("out", &out.typed::<f32>()?)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&out)?, [4.0, 0.0, 1.0, 0.0, 3.0, 1.0]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the expression does not [suit the inputs' types](Expr::result_type), or their shapes do not
/// broadcast. The run fails with an [`ArithmeticError`](crate::ArithmeticError) on a trap, or where
/// an integer result does not exist, as in a division by zero.
pub fn map(
    graph: &mut Graph,
    prog: &mut Sequence,
    expr: &Expr,
    inputs: &[&Tensor],
) -> Result<Tensor> {
    Ok(map_many(graph, prog, slice::from_ref(expr), inputs)?.remove(0))
}

/// [`map`] for several expressions in one pass, which computes what they share once.
///
/// # Errors
/// As [`map`].
pub fn map_many(
    graph: &mut Graph,
    prog: &mut Sequence,
    exprs: &[Expr],
    inputs: &[&Tensor],
) -> Result<Vec<Tensor>> {
    map_new(&mut graph.scope("map"), prog, exprs, inputs)
}

/// Computes an expression over its first input.
///
/// # Errors
/// As [`map_into`].
pub fn map_in_place(
    graph: &mut Graph,
    prog: &mut Sequence,
    expr: &Expr,
    inputs: &[&Tensor],
) -> Result<()> {
    require!(!inputs.is_empty(), "map", "there is no input to write over");
    map_into(graph, prog, expr, inputs, inputs[0])
}

/// Computes an expression into a given tensor, as if all the inputs were read first, so they may
/// overlap it.
///
/// # Errors
/// As [`map`]; or if the output is not mapped, cannot be written, is not of the expression's type,
/// or has a shape that an input does not broadcast to.
pub fn map_into(
    graph: &mut Graph,
    prog: &mut Sequence,
    expr: &Expr,
    inputs: &[&Tensor],
    output: &Tensor,
) -> Result<()> {
    map_many_into(graph, prog, slice::from_ref(expr), inputs, &[output])
}

/// [`map_into`] for several expressions in one pass. All are computed from the original inputs.
///
/// # Errors
/// As [`map_into`]; or if the outputs overlap, differ in shape, or are not one for each expression.
pub fn map_many_into(
    graph: &mut Graph,
    prog: &mut Sequence,
    exprs: &[Expr],
    inputs: &[&Tensor],
    outputs: &[&Tensor],
) -> Result<()> {
    map_given(&mut graph.scope("map"), prog, exprs, inputs, outputs)
}

/// [`map_into`] as vertices in the caller's compute set, so that it shares a superstep with other
/// work. The caller adds the set to a program.
///
/// The vertices of a set run together, so nothing else in it may write the inputs, or use the
/// output.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::expr::_1;
///
/// let mut graph = Graph::new(Target::mk2());
/// let x = graph.scalar_constant("x", 2.5f32, 0)?;
/// let doubled = graph.variable_on::<f32>("doubled", [], 1)?;
/// let whole = graph.variable_on::<u8>("whole", [], 2)?;
///
/// let both = graph.compute_set("both");
/// popops::map_in_set(&mut graph, both, &(_1 * 2), &[&x], &doubled)?;
/// popops::cast_in_set(&mut graph, both, &x, &whole)?;
///
/// let doubled = graph.host_read("doubled", &doubled)?;
/// let whole = graph.host_read("whole", &whole)?;
/// let mut engine = graph.compile(both)?;
/// engine.run()?;
/// assert_eq!(engine.read(&doubled)?, [5.0]);
/// assert_eq!(engine.read(&whole)?, [2]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// As [`map_into`]; or if an input overlaps the output other than element for element, since that
/// takes a copy before the set.
pub fn map_in_set(
    graph: &mut Graph,
    compute_set: ComputeSet,
    expr: &Expr,
    inputs: &[&Tensor],
    output: &Tensor,
) -> Result<()> {
    graph.check_writeable("map", output)?;
    let call = MapCall {
        exprs: slice::from_ref(expr),
        inputs,
        outputs: &[output],
    };
    call.add_to_set(graph, compute_set)
}

/// A new tensor of another type, laid out as `input` is. It converts as [`expr::cast`] does.
///
/// # Errors
/// If the tensor belongs to another graph.
pub fn cast(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    dtype: DType,
) -> Result<Tensor> {
    let exprs = [expr::cast(_1, dtype)];
    let mut outputs = map_new(&mut graph.scope("cast"), prog, &exprs, &[input])?;
    Ok(outputs.remove(0))
}

/// [`cast`] into a given tensor, to its type.
///
/// # Errors
/// As [`map_into`].
pub fn cast_into(
    graph: &mut Graph,
    prog: &mut Sequence,
    input: &Tensor,
    output: &Tensor,
) -> Result<()> {
    if input.dtype() == output.dtype() {
        graph.check_writeable("cast", output)?;
        prog.add(Program::copy(&input.broadcast_to(output.shape())?, output));
        return Ok(());
    }

    let exprs = [expr::cast(_1, output.dtype())];
    map_given(&mut graph.scope("cast"), prog, &exprs, &[input], &[output])
}

/// [`cast_into`] as vertices in the caller's compute set. See [`map_in_set`].
///
/// # Errors
/// As [`map_in_set`].
pub fn cast_in_set(
    graph: &mut Graph,
    compute_set: ComputeSet,
    input: &Tensor,
    output: &Tensor,
) -> Result<()> {
    let expr = expr::cast(_1, output.dtype());
    map_in_set(graph, compute_set, &expr, &[input], output)
}

fn map_new(
    graph: &mut Graph,
    prog: &mut Sequence,
    exprs: &[Expr],
    inputs: &[&Tensor],
) -> Result<Vec<Tensor>> {
    let input_types: Vec<_> = inputs.iter().map(|input| input.dtype()).collect();
    let types = exprs.iter().map(|expr| expr.result_type(&input_types));
    let types: Vec<_> = types.collect::<Result<_, _>>()?;

    let used: Vec<_> = used_inputs(exprs).iter().map(|&i| inputs[i]).collect();
    let shape = broadcast_shape(&used)?;
    let outputs = new_outputs(graph, &types, &shape, &used)?;

    let call = MapCall {
        exprs,
        inputs,
        outputs: &outputs.iter().collect::<Vec<_>>(),
    };
    call.add_to_program(graph, prog)?;
    Ok(outputs)
}

fn map_given(
    graph: &mut Graph,
    prog: &mut Sequence,
    exprs: &[Expr],
    inputs: &[&Tensor],
    outputs: &[&Tensor],
) -> Result<()> {
    require!(
        exprs.len() == outputs.len(),
        "map",
        "{} expressions have {} outputs",
        exprs.len(),
        outputs.len()
    );

    for (i, output) in outputs.iter().enumerate() {
        graph.check_writeable("map", output)?;

        let first = outputs[0].shape();
        let shape = output.shape();
        require!(
            shape == first,
            "map",
            "the outputs differ in shape: {first:?} and {shape:?}"
        );

        let overlaps = outputs[..i].iter().any(|earlier| earlier.overlaps(output));
        require!(!overlaps, "map", "two outputs overlap");
    }

    let call = MapCall {
        exprs,
        inputs,
        outputs,
    };
    call.add_to_program(graph, prog)
}
