//! Turns a plan into variables and vertices. Every sort and top-k goes through [`sort_axis`].

use std::ops::Range;

use codelets::sort::{Format, MergeRuns, Positions, SortRows};
use poplar_sim::{DType, Graph, Result, Sequence, Tensor, TensorList, require};

use super::schedule::Piece;
use super::{MAX_SORT_LEN, SortJob, SortPlan};

/// A sort along an axis, of which only the start may be wanted.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    pub(crate) operation: &'static str,
    pub(crate) axis: isize,
    pub(crate) descending: bool,
    /// The whole axis, if `None`.
    pub(crate) keep: Option<usize>,
    pub(crate) indices: bool,
}

/// Keys and what follows them. An absent column is an empty tensor.
#[derive(Clone)]
pub(crate) struct Columns {
    pub(crate) keys: Tensor,
    pub(crate) values: Tensor,
    pub(crate) positions: Tensor<u32>,
}

impl Request {
    /// Checks the request against the keys, and gives the axis and the job.
    fn job(&self, keys: &Tensor, value: Option<DType>) -> Result<(usize, SortJob)> {
        let Self {
            operation, indices, ..
        } = *self;
        let axis = keys.axis(operation, self.axis)?;
        let len = keys.shape()[axis];
        let keep = self.keep.unwrap_or(len);
        require!(
            keep <= len,
            operation,
            "k is {keep}, but axis {axis} has only {len} elements"
        );
        require!(
            len <= MAX_SORT_LEN,
            operation,
            "axis {axis} has {len} elements, past the limit of {MAX_SORT_LEN}"
        );
        let rows = keys.len().checked_div(len).unwrap_or(0);
        Ok((
            axis,
            SortJob {
                rows,
                len,
                keep,
                key: keys.dtype(),
                value,
                indices,
            },
        ))
    }
}

/// A variable whose blocks are contiguous, and lie on the tiles that will sort them.
pub(crate) fn create_input(
    graph: &mut Graph,
    name: &str,
    dtype: DType,
    shape: &[usize],
    request: Request,
) -> Result<Tensor> {
    // Stored with the axis last. One that does not exist wraps round, until `job` refuses it.
    let mut order: Vec<_> = (0..shape.len()).collect();
    if let Some(axis) = request.axis.checked_rem_euclid(shape.len() as isize) {
        order[axis as usize..].rotate_left(1);
    }
    let stored = graph.variable_of(
        name,
        dtype,
        order.iter().map(|&axis| shape[axis]).collect::<Vec<_>>(),
    )?;
    let input = stored.dim_shuffle_partial((0..shape.len()).collect::<Vec<_>>(), order)?;
    let (axis, job) = request.job(&input, None)?;
    if !input.is_empty() {
        let plan = SortPlan::new(graph.target(), job);
        let rows = as_rows(&input, axis)?;
        for Part {
            tile,
            rows: range,
            piece,
        } in parts(&plan, &plan.cut.blocks_step())
        {
            graph.map_to_tile(
                &rows.slice_leading([range, piece.sources[0].clone()])?,
                tile,
            )?;
        }
    }
    Ok(input)
}

/// Sorts into new tensors, shaped as the keys but for the length of the axis.
pub(crate) fn sort_axis(
    graph: &mut Graph,
    prog: &mut Sequence,
    keys: &Tensor,
    values: Option<&Tensor>,
    request: Request,
) -> Result<Columns> {
    let (axis, job) = request.job(keys, values.map(Tensor::dtype))?;
    if let Some(values) = values {
        let (keys, values) = (keys.shape(), values.shape());
        require!(
            keys == values,
            request.operation,
            "the keys have shape {keys:?}, but the values {values:?}"
        );
    }
    let plan = SortPlan::new(graph.target(), job);
    tracing::debug!(?job, %plan, "{}", request.operation);
    let graph = &mut graph.scope(request.operation);
    let format = plan.format(request.descending);
    let sorted = if job.rows == 0 || job.keep == 0 {
        Columns::new(graph, "", format, 0)?
    } else {
        let values = values.map(|values| as_rows(values, axis)).transpose()?;
        sort_rows(
            graph,
            prog,
            &plan,
            format,
            &as_rows(keys, axis)?,
            values.as_ref(),
        )?
    };

    let mut shape = keys.shape().to_vec();
    shape.remove(axis);
    shape.push(job.keep);
    let restore = |column: &Tensor, is_wanted: bool| match is_wanted {
        true => column.reshape(&shape)?.dim_roll(shape.len() - 1, axis),
        false => Ok(column.clone()),
    };
    Ok(Columns {
        keys: restore(&sorted.keys, true)?,
        values: restore(&sorted.values, values.is_some())?,
        positions: restore(&sorted.positions, job.indices)?.typed()?,
    })
}

/// Adds every step of a plan, and gives what the last one writes.
fn sort_rows(
    graph: &mut Graph,
    prog: &mut Sequence,
    plan: &SortPlan,
    format: Format,
    keys: &Tensor,
    values: Option<&Tensor>,
) -> Result<Columns> {
    let schedule = plan.cut.steps();
    let step = |graph: &mut Graph, number: usize| -> Result<Step> {
        let pieces = &schedule[number];
        let row_len = pieces.last().map_or(0, |piece| piece.out.end);
        let len = plan.job.rows * row_len;
        let out = if number + 1 < schedule.len() {
            Columns::new(graph, &format!("step{number}/"), format, len)?
        } else {
            let positions = if plan.job.indices {
                Positions::All
            } else {
                Positions::None
            };
            Columns::new(
                graph,
                "",
                Format {
                    positions,
                    ..format
                },
                len,
            )?
        };
        Ok(Step {
            number,
            format,
            parts: parts(plan, pieces),
            row_len,
            out,
        })
    };
    let mut latest = step(graph, 0)?;
    latest.sort_blocks(graph, prog, keys, values)?;
    for number in 1..schedule.len() {
        let next = step(graph, number)?;
        next.merge_runs(graph, prog, &latest)?;
        latest = next;
    }
    Ok(latest.out)
}

/// The view `[rows, axis]` of a tensor that is not empty.
fn as_rows(tensor: &Tensor, axis: usize) -> Result<Tensor> {
    let len = tensor.shape()[axis];
    tensor
        .dim_roll(axis, tensor.rank() - 1)?
        .reshape([tensor.len() / len, len])
}

/// One vertex's work: a piece of one row, or the only piece of several.
struct Part<'a> {
    tile: usize,
    rows: Range<usize>,
    piece: &'a Piece,
}

fn parts<'a>(plan: &SortPlan, pieces: &'a [Piece]) -> Vec<Part<'a>> {
    let rows = plan.job.rows;
    let together = if plan.cut.blocks() == 1 {
        plan.blocks_per_tile
    } else {
        1
    };
    let of_rows = |row: usize| {
        let part = move |piece: &'a Piece| Part {
            tile: plan.tile(row, piece.block),
            rows: row..rows.min(row + together),
            piece,
        };
        pieces.iter().map(part)
    };
    (0..rows).step_by(together).flat_map(of_rows).collect()
}

/// One compute set, and the rows that it writes, end to end.
struct Step<'a> {
    number: usize,
    format: Format,
    parts: Vec<Part<'a>>,
    row_len: usize,
    out: Columns,
}

impl Step<'_> {
    fn sort_blocks(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        keys: &Tensor,
        values: Option<&Tensor>,
    ) -> Result<()> {
        let compute_set = graph.compute_set("blocks");
        for part in &self.parts {
            let block = &part.piece.sources[0];
            let rows_of = |tensor: &Tensor| {
                tensor
                    .slice_leading([part.rows.clone(), block.clone()])
                    .map(|rows| TensorList::rows(&rows))
            };
            let out = self.place(graph, part)?;
            let vertex = SortRows {
                keys: rows_of(keys)?,
                values: values.map(rows_of).transpose()?.unwrap_or_default(),
                out_keys: out.keys,
                out_values: out.values,
                out_positions: out.positions,
                first_position: block.start as u32,
                format: self.format,
                scratch: self.format.sort_scratch(block.len(), part.piece.out.len()),
            };
            graph.add_vertex(compute_set, part.tile, vertex)?;
        }
        prog.add(compute_set);
        Ok(())
    }

    fn merge_runs(&self, graph: &mut Graph, prog: &mut Sequence, old: &Self) -> Result<()> {
        let compute_set = graph.compute_set(&format!("merge{}", self.number));
        for part in &self.parts {
            let [a, b] = &part.piece.sources;
            let (a, b, out) = (
                old.slice(&part.rows, a)?,
                old.slice(&part.rows, b)?,
                self.place(graph, part)?,
            );
            let vertex = MergeRuns {
                a_keys: a.keys,
                a_values: a.values,
                a_positions: a.positions,
                b_keys: b.keys,
                b_values: b.values,
                b_positions: b.positions,
                out_keys: out.keys,
                out_values: out.values,
                out_positions: out.positions,
                skip: part.piece.skip as u32,
                format: self.format,
                scratch: self
                    .format
                    .merge_scratch(graph.target(), part.piece.out.len()),
            };
            graph.add_vertex(compute_set, part.tile, vertex)?;
        }
        prog.add(compute_set);
        Ok(())
    }

    /// Maps what a part writes to its tile.
    fn place(&self, graph: &mut Graph, part: &Part) -> Result<Columns> {
        let out = self.slice(&part.rows, &part.piece.out)?;
        graph.map_to_tile(&out.keys, part.tile)?;
        graph.map_to_tile(&out.values, part.tile)?;
        graph.map_to_tile(&out.positions, part.tile)?;
        Ok(out)
    }

    /// The output from the start of `within` in the first of `rows`, to its end in the last.
    fn slice(&self, rows: &Range<usize>, within: &Range<usize>) -> Result<Columns> {
        let range =
            rows.start * self.row_len + within.start..(rows.end - 1) * self.row_len + within.end;
        let of = |len: usize| if len == 0 { 0..0 } else { range.clone() };
        let Columns {
            keys,
            values,
            positions,
        } = &self.out;
        Ok(Columns {
            keys: keys.slice(range.clone())?,
            values: values.slice(of(values.len()))?,
            positions: positions.slice(of(positions.len()))?,
        })
    }
}

impl Columns {
    fn new(graph: &mut Graph, prefix: &str, format: Format, len: usize) -> Result<Self> {
        let keys = graph.variable_of(&format!("{prefix}keys"), format.key, [len])?;
        let values = match format.value {
            Some(dtype) => graph.variable_of(&format!("{prefix}values"), dtype, [len])?,
            None => keys.slice(0..0)?,
        };
        let positions = if format.positions == Positions::None {
            0
        } else {
            len
        };
        let positions = graph.variable(&format!("{prefix}positions"), [positions])?;
        Ok(Self {
            keys,
            values,
            positions,
        })
    }
}
