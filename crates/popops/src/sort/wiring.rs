//! Turns a plan into variables and vertices. Every sort and top-k goes through [`sort_axis`].
//!
//! Each step writes new variables, one for each column of the records, in which the rows lie end
//! to end. A vertex's output is mapped to its own tile, and the next step fetches it by exchange.
//! The compiler reuses the memory of steps that are over.

use std::ops::Range;

use codelets::sort::{MergeRuns, Positions, RecordFormat, SortRows};
use poplar_sim::{ComputeSet, DType, Graph, Result, Sequence, Tensor, TensorList};

use super::job::SortRequest;
use super::plan::SortPlan;
use super::schedule::BlockWork;
use super::spread::SortSpread;

/// Keys and what follows them. An absent column is an empty tensor.
#[derive(Clone)]
pub(crate) struct Columns {
    pub(crate) keys: Tensor,
    pub(crate) values: Tensor,
    pub(crate) positions: Tensor<u32>,
}

/// A variable whose blocks are contiguous, and lie on the tiles that will sort them.
pub(crate) fn create_input(
    graph: &mut Graph,
    name: &str,
    dtype: DType,
    shape: &[usize],
    request: SortRequest,
) -> Result<Tensor> {
    // Stored with the axis last. One that does not exist wraps round, until `check` refuses it.
    let mut order: Vec<_> = (0..shape.len()).collect();
    if let Some(axis) = request.axis.checked_rem_euclid(shape.len() as isize) {
        order[axis as usize..].rotate_left(1);
    }
    let stored_shape: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
    let stored = graph.variable_of(name, dtype, stored_shape)?;
    let input = stored.dim_shuffle_partial(Vec::from_iter(0..shape.len()), order)?;

    let (axis, job) = request.check(&input, None)?;
    if input.is_empty() {
        return Ok(input);
    }

    let spread = SortPlan::new(graph.target(), job).spread;
    let rows = as_rows(&input, axis)?;
    for vertex in place(&spread, &spread.cut.blocks_step()) {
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
    let plan = SortPlan::new(graph.target(), job);
    tracing::debug!(?job, %plan, "{}", request.operation);

    let graph = &mut graph.scope(request.operation);
    let format = plan.spread.format(request.descending);
    let mut sorted = if job.rows == 0 || job.keep == 0 {
        Columns::new(graph, "", format, 0)?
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

/// Adds every step of a plan, and gives what the last one writes.
fn sort_rows(
    graph: &mut Graph,
    prog: &mut Sequence,
    spread: &SortSpread,
    format: RecordFormat,
    keys: &Tensor,
    values: Option<&Tensor>,
) -> Result<Columns> {
    let schedule = spread.cut.steps();
    let prepare = |graph: &mut Graph, number: usize| -> Result<SortStep> {
        let work = &schedule[number];
        let row_len = work.last().map_or(0, |last| last.out.end);
        let len = spread.job.rows * row_len;
        let out = if number + 1 < schedule.len() {
            Columns::new(graph, &format!("step{number}/"), format, len)?
        } else {
            // Positions that only broke ties have done their work.
            let mut last = format;
            if !spread.job.indices {
                last.positions = Positions::None;
            }
            Columns::new(graph, "", last, len)?
        };
        Ok(SortStep {
            format,
            vertices: place(spread, work),
            row_len,
            out,
        })
    };

    let mut latest = prepare(graph, 0)?;
    let blocks = graph.compute_set("blocks");
    latest.sort_blocks(graph, blocks, keys, values)?;
    prog.add(blocks);

    for number in 1..schedule.len() {
        let next = prepare(graph, number)?;
        let merges = graph.compute_set(&format!("merge{number}"));
        next.merge_runs(graph, merges, &latest)?;
        prog.add(merges);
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

/// One vertex: a block's work in one row, or in several rows that are one block each.
struct PlacedWork<'a> {
    tile: usize,
    rows: Range<usize>,
    work: &'a BlockWork,
}

impl PlacedWork<'_> {
    /// In the first step, what it sorts of a tensor `[rows, axis]`.
    fn block_of(&self, input: &Tensor) -> Result<Tensor> {
        input.slice_leading([self.rows.clone(), self.work.sources[0].clone()])
    }
}

/// Repeats one row's step for every row.
fn place<'a>(spread: &SortSpread, step: &'a [BlockWork]) -> Vec<PlacedWork<'a>> {
    let rows = spread.job.rows;
    let together = spread.rows_per_vertex();

    let mut vertices = Vec::new();
    for row in (0..rows).step_by(together) {
        vertices.extend(step.iter().map(|work| PlacedWork {
            tile: spread.tile(row, work.block),
            rows: row..rows.min(row + together),
            work,
        }));
    }
    vertices
}

/// The vertices of one compute set, and the rows that they write, end to end.
struct SortStep<'a> {
    format: RecordFormat,
    vertices: Vec<PlacedWork<'a>>,
    row_len: usize,
    out: Columns,
}

impl SortStep<'_> {
    fn sort_blocks(
        &self,
        graph: &mut Graph,
        compute_set: ComputeSet,
        keys: &Tensor,
        values: Option<&Tensor>,
    ) -> Result<()> {
        for placed in &self.vertices {
            let block = &placed.work.sources[0];
            let out = self.map_output(graph, placed)?;
            let vertex = SortRows {
                keys: TensorList::rows(&placed.block_of(keys)?),
                values: match values {
                    Some(values) => TensorList::rows(&placed.block_of(values)?),
                    None => TensorList::new(),
                },
                out_keys: out.keys,
                out_values: out.values,
                out_positions: out.positions,
                first_position: block.start as u32,
                format: self.format,
                scratch: self.format.sort_scratch(block.len(), placed.work.out.len()),
            };
            graph.add_vertex(compute_set, placed.tile, vertex)?;
        }
        Ok(())
    }

    fn merge_runs(&self, graph: &mut Graph, compute_set: ComputeSet, before: &Self) -> Result<()> {
        for placed in &self.vertices {
            let work = placed.work;
            let a = before.slice(&placed.rows, &work.sources[0])?;
            let b = before.slice(&placed.rows, &work.sources[1])?;
            let out = self.map_output(graph, placed)?;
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
                skip: work.skip as u32,
                format: self.format,
                scratch: self.format.merge_scratch(graph.target(), work.out.len()),
            };
            graph.add_vertex(compute_set, placed.tile, vertex)?;
        }
        Ok(())
    }

    /// Maps what a vertex writes to its tile.
    fn map_output(&self, graph: &mut Graph, placed: &PlacedWork) -> Result<Columns> {
        let out = self.slice(&placed.rows, &placed.work.out)?;
        graph.map_to_tile(&out.keys, placed.tile)?;
        graph.map_to_tile(&out.values, placed.tile)?;
        graph.map_to_tile(&out.positions, placed.tile)?;
        Ok(out)
    }

    /// The output from the start of `within` in the first of `rows`, to its end in the last.
    fn slice(&self, rows: &Range<usize>, within: &Range<usize>) -> Result<Columns> {
        let start = rows.start * self.row_len + within.start;
        let end = (rows.end - 1) * self.row_len + within.end;
        let unless_absent = |column: &Tensor| if column.is_empty() { 0..0 } else { start..end };

        let out = &self.out;
        Ok(Columns {
            keys: out.keys.slice(start..end)?,
            values: out.values.slice(unless_absent(&out.values))?,
            positions: out.positions.slice(unless_absent(&out.positions))?,
        })
    }
}

impl Columns {
    /// Unmapped variables for `len` records.
    fn new(graph: &mut Graph, prefix: &str, format: RecordFormat, len: usize) -> Result<Self> {
        let keys = graph.variable_of(&format!("{prefix}keys"), format.key, [len])?;
        let values = match format.value {
            Some(dtype) => graph.variable_of(&format!("{prefix}values"), dtype, [len])?,
            None => keys.slice(0..0)?,
        };
        let position_count = match format.positions {
            Positions::None => 0,
            Positions::OfTies | Positions::All => len,
        };
        let positions = graph.variable(&format!("{prefix}positions"), [position_count])?;

        Ok(Self {
            keys,
            values,
            positions,
        })
    }
}
