//! `gather`, and the tables that suit it.

use poplar_sim::{DType, Graph, Result, Sequence, Tensor};

use super::cost::IndexJob;
use super::plan::IndexPlan;
use super::read::read;
use super::table::{Selection, check_indices};
use crate::about_axis::sizes_about;
use crate::layout::TileOrder;

const OPERATION: &str = "gather";

/// How to gather. The default is along the first axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GatherParams {
    /// The axis that the indices count along; a negative one counts from the end.
    pub axis: isize,
}

/// A new tensor with the entries of an axis that `indices` name. It has the table's shape, with
/// that of the indices in place of the axis, as NumPy's `take` gives.
///
/// The indices can have any integer type, and a negative one counts from the end. The table can lie
/// anyhow, but only one from [`create_gather_table`] is sure to stay where it is.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::GatherParams;
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let params = GatherParams::default();
/// let table = popops::create_gather_table(&mut graph, "table", DType::I32, &[3, 2], 2, &params)?;
/// graph.set_initial_value(&table.typed()?, &[0, 1, 10, 11, 20, 21])?;
/// let indices = graph.constant("indices", [2], &[-1i64, 0])?;
/// graph.map_linearly(&indices)?;
///
/// let rows = popops::gather(&mut graph, &mut prog, &table, &indices, &params)?;
/// let rows = graph.host_read("rows", &rows.typed::<i32>()?)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&rows)?, [20, 21, 0, 1]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the axis does not exist or has more than `u32::MAX` entries, or the indices are not integers.
/// The run fails with an [`IndexError`](crate::IndexError) if an index is out of range.
pub fn gather(
    graph: &mut Graph,
    prog: &mut Sequence,
    table: &Tensor,
    indices: &Tensor,
    params: &GatherParams,
) -> Result<Tensor> {
    let axis = table.axis(OPERATION, params.axis)?;
    let (axis_len, shape) = check_indices(OPERATION, table, axis, indices)?;

    let graph = &mut *graph.scope(OPERATION);
    let selection = Selection::locate(graph, prog, indices, axis_len)?;
    if shape.contains(&0) {
        return graph.variable_of("out", table.dtype(), shape);
    }
    read(graph, prog, table, axis, &selection, &shape)
}

/// A mapped variable from which `lookups` entries are cheap to [`gather`]. It also suits a
/// [`scatter`](crate::scatter) and a [`dynamic_slice`](crate::dynamic_slice) of as many.
///
/// On an IPU each tile gets a few columns of many entries, and the result is a view that puts them
/// in order. On `host` it is plain and row-major.
///
/// # Errors
/// If the axis does not exist, or the shape is past the [limits](poplar_sim::limits).
pub fn create_gather_table(
    graph: &mut Graph,
    name: &str,
    dtype: DType,
    shape: &[usize],
    lookups: usize,
    params: &GatherParams,
) -> Result<Tensor> {
    // A view in a graph that is thrown away checks the shape and the axis, and leaves no variable.
    let trial = Graph::new(graph.target().clone()).variable_of(name, dtype, shape)?;
    let axis = trial.axis(OPERATION, params.axis)?;
    if graph.target().is_host() || trial.is_empty() {
        let table = graph.variable_of(name, dtype, shape)?;
        graph.map_linearly(&table)?;
        return Ok(table);
    }

    let sizes @ [outer, entries, inner] = sizes_about(shape, axis);
    let job = IndexJob {
        outer,
        entries,
        inner,
        lookups,
        dtype,
    };
    let layout = IndexPlan::table(graph.target(), job).layout(TileOrder::ByStack);

    let table = layout.variable(graph, name, dtype, sizes)?;
    for (stack, cell) in layout.cells() {
        graph.map_to_tile(&stack.of(&table, &cell.entries)?, cell.tile)?;
    }
    table.reshape(shape)
}
