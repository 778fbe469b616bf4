//! `scatter`, into a new table or in place.

use codelets::index::Combine;
use poplar_sim::{Error, Graph, Program, Result, Sequence, Tensor, require};

use super::gather::{GatherParams, create_gather_table};
use super::table::{Selection, check_indices};
use super::write::write;

const OPERATION: &str = "scatter";

/// How to scatter. The default replaces entries of the first axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScatterParams {
    /// The axis that the indices count along; a negative one counts from the end.
    pub axis: isize,
    /// How an update joins the value that is there.
    pub combine: Combine,
}

/// A copy of `table` in which each entry that `indices` name is combined with its update.
///
/// `updates` must broadcast to the shape that [`gather`](crate::gather) would give. Those for one
/// entry take effect in the row-major order of the indices, so under [`Combine::Replace`] the last
/// wins. On an IPU, a great many float updates are first added or multiplied in runs, which can
/// round differently. No result depends on a mapping.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::{Combine, ScatterParams};
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let zeros = graph.scalar_constant("zero", 0u32, 0)?.broadcast_to([4])?;
/// let one = graph.scalar_constant("one", 1u32, 0)?;
/// let bins = graph.constant("bins", [5], &[3u8, 0, 3, 1, 3])?;
/// graph.map_linearly(&bins)?;
///
/// let params = ScatterParams { axis: 0, combine: Combine::Add };
/// let counts = popops::scatter(&mut graph, &mut prog, &zeros, &bins, &one, &params)?;
/// let counts = graph.host_read("counts", &counts.typed::<u32>()?)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// assert_eq!(engine.read(&counts)?, [1, 1, 0, 3]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// As [`gather`](crate::gather); or if the updates have another type than the table, or a shape
/// that does not fit.
pub fn scatter(
    graph: &mut Graph,
    prog: &mut Sequence,
    table: &Tensor,
    indices: &Tensor,
    updates: &Tensor,
    params: &ScatterParams,
) -> Result<Tensor> {
    let call = Call::check(table, indices, updates, params)?;
    let graph = &mut *graph.scope(OPERATION);

    // A clone of a broadcast would lie on the few tiles that its source does.
    let out = if graph.target().is_host() || table.contains_aliases() {
        let along = GatherParams { axis: params.axis };
        create_gather_table(
            graph,
            "out",
            table.dtype(),
            table.shape(),
            indices.len(),
            &along,
        )?
    } else {
        graph.clone_like("out", table)?
    };
    prog.add(Program::copy(table, &out));
    call.add(graph, prog, &out)?;
    Ok(out)
}

/// [`scatter`] over the table itself, as if the indices and the updates were read first. If an
/// index is out of range, the run stops before the table changes.
///
/// # Errors
/// As [`scatter`], or if the table cannot be written.
pub fn scatter_in_place(
    graph: &mut Graph,
    prog: &mut Sequence,
    table: &Tensor,
    indices: &Tensor,
    updates: &Tensor,
    params: &ScatterParams,
) -> Result<()> {
    graph.check_writeable(OPERATION, table)?;
    let call = Call::check(table, indices, updates, params)?;
    call.add(&mut graph.scope(OPERATION), prog, table)
}

/// Arguments that have been checked.
struct Call<'a> {
    axis: usize,
    axis_len: u32,
    indices: &'a Tensor,
    /// Broadcast to the shape of the slice.
    updates: Tensor,
    combine: Combine,
}

impl<'a> Call<'a> {
    fn check(
        table: &Tensor,
        indices: &'a Tensor,
        updates: &Tensor,
        params: &ScatterParams,
    ) -> Result<Self> {
        let axis = table.axis(OPERATION, params.axis)?;
        let (axis_len, shape) = check_indices(OPERATION, table, axis, indices)?;
        require!(
            updates.dtype() == table.dtype(),
            OPERATION,
            "the table is {}, but the updates are {}",
            table.dtype(),
            updates.dtype()
        );

        let misfit = |_| {
            let given = updates.shape();
            let reason = format!("updates of shape {given:?} do not broadcast to {shape:?}");
            Error::argument(OPERATION, reason)
        };
        Ok(Self {
            axis,
            axis_len,
            indices,
            updates: updates.broadcast_to(&shape).map_err(misfit)?,
            combine: params.combine,
        })
    }

    fn add(&self, graph: &mut Graph, prog: &mut Sequence, table: &Tensor) -> Result<()> {
        let selection = Selection::locate(graph, prog, self.indices, self.axis_len)?;
        if self.updates.is_empty() {
            return Ok(());
        }
        write(
            graph,
            prog,
            table,
            self.axis,
            &selection,
            &self.updates,
            self.combine,
        )
    }
}
