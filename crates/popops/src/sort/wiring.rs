//! Brings tensors of any shape to the rows that a plan sorts, and the results back. Every sort and
//! top-k goes through [`sort_axis`].

use poplar_sim::{DType, Graph, Result, Sequence, Tensor};

use super::columns;
use super::job::SortRequest;
use super::plan::SortPlan;
use super::schedule;
use super::steps::{place, sort_rows};
use super::store::Columns;
use crate::share::{are_column_major, mirrored};

/// A variable whose blocks are contiguous, and lie on the tiles that will sort them.
pub(crate) fn create_input(
    graph: &mut Graph,
    name: &str,
    dtype: DType,
    shape: &[usize],
    request: SortRequest,
) -> Result<Tensor> {
    // An axis that does not exist wraps round, until `check` refuses it.
    let axis = request
        .axis
        .checked_rem_euclid(shape.len() as isize)
        .map(|axis| axis as usize);
    let is_row_major = axis.is_none_or(|axis| columns::suit(graph.target(), request, shape, axis));

    // Otherwise it is stored with the axis last.
    let mut order: Vec<_> = (0..shape.len()).collect();
    if let Some(axis) = axis.filter(|_| !is_row_major) {
        order[axis..].rotate_left(1);
    }
    let stored_shape: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
    let stored = graph.variable_of(name, dtype, stored_shape)?;
    let input = stored.dim_shuffle_partial(Vec::from_iter(0..shape.len()), order)?;

    let (axis, job) = request.check(&input, None)?;
    if is_row_major || input.is_empty() {
        graph.map_linearly(&input)?;
        return Ok(input);
    }

    let spread = SortPlan::new(graph.target(), job).spread;
    let rows = as_rows(&input, axis)?;
    for vertex in place(&spread, &schedule::sort_blocks(&spread.cut)) {
        graph.map_to_tile(&vertex.block_of(&rows)?, vertex.tile)?;
    }
    Ok(input)
}

/// Sorts into new tensors, shaped as the keys but for the length of the axis.
pub(crate) fn sort_axis(
    graph: &mut Graph,
    prog: &mut Sequence,
    keys: &Tensor,
    values: Option<&Tensor>,
    request: SortRequest,
) -> Result<Columns> {
    let (axis, job) = request.check(keys, values)?;
    if are_column_major(&[keys]) {
        // Column-major keys are taken in the order of their memory, so they need not be gathered.
        let request = SortRequest {
            axis: (keys.rank() - 1 - axis) as isize,
            ..request
        };
        let values = values.map(mirrored).transpose()?;
        let sorted = sort_axis(graph, prog, &mirrored(keys)?, values.as_ref(), request)?;
        return Ok(Columns {
            keys: mirrored(&sorted.keys)?,
            values: mirrored(&sorted.values)?,
            positions: mirrored(&sorted.positions)?,
        });
    }

    let plan = SortPlan::new(graph.target(), job);
    tracing::debug!(?job, %plan, "{}", request.operation);

    let graph = &mut graph.scope(request.operation);
    let format = plan.spread.format(request.descending);
    let mut sorted = if job.rows == 0 || job.keep == 0 {
        Columns::new(graph, "", format, 0)?
    } else if keys.is_contiguous() && columns::suit(graph.target(), request, keys.shape(), axis) {
        columns::find_best(graph, prog, format, keys, axis)?
    } else {
        let keys = as_rows(keys, axis)?;
        let values = values.map(|values| as_rows(values, axis)).transpose()?;
        sort_rows(graph, prog, &plan.spread, format, &keys, values.as_ref())?
    };

    let mut shape = keys.shape().to_vec();
    shape.remove(axis);
    shape.push(job.keep);
    let restore = |column: &Tensor| column.reshape(&shape)?.dim_roll(shape.len() - 1, axis);
    sorted.keys = restore(&sorted.keys)?;
    if values.is_some() {
        sorted.values = restore(&sorted.values)?;
    }
    if job.indices {
        sorted.positions = restore(&sorted.positions)?.typed()?;
    }
    Ok(sorted)
}

/// The view `[rows, axis]` of a tensor that is not empty.
fn as_rows(tensor: &Tensor, axis: usize) -> Result<Tensor> {
    let len = tensor.shape()[axis];
    tensor
        .dim_roll(axis, tensor.rank() - 1)?
        .reshape([tensor.len() / len, len])
}
