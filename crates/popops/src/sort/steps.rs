//! Adds the steps of a schedule to a graph, for every row.
//!
//! A vertex's output is mapped to its own tile, and the next step fetches it by exchange. A step
//! that is taken many times is one compute set. The compiler reuses the memory of stores that are
//! not in use.

use std::ops::Range;

use codelets::sort::{MergeRuns, Positions, RecordFormat, ShortRows, SortRows, SortShortRows};
use poplar_sim::{ComputeSet, Graph, Result, Sequence, Tensor, TensorList};

use super::schedule::{self, BlockWork, Schedule};
use super::spread::SortSpread;
use super::store::{Columns, Store};

/// Adds every step of a plan, and gives what the last one writes.
pub(super) fn sort_rows(
    graph: &mut Graph,
    prog: &mut Sequence,
    spread: &SortSpread,
    format: RecordFormat,
    keys: &Tensor,
    values: Option<&Tensor>,
) -> Result<Columns> {
    let schedule = Schedule::new(&spread.cut);
    let last_store = schedule.steps.last().map_or(0, |step| step.writes);
    let new_store = |graph: &mut Graph, number: usize, work: &[BlockWork]| {
        if number < last_store {
            return store_of(graph, &format!("runs{number}/"), format, spread, work);
        }
        // Positions that only broke ties have done their work.
        let mut last = format;
        if !spread.job.indices {
            last.positions = Positions::None;
        }
        store_of(graph, "", last, spread, work)
    };

    let work = schedule::sort_blocks(&spread.cut);
    let mut stores = vec![new_store(graph, 0, &work)?];
    let blocks = graph.compute_set("blocks");
    for placed in place(spread, &work) {
        let out = placed.output_in(&stores[0])?;
        placed.add_sort(graph, blocks, format, keys, values, out)?;
    }
    prog.add(blocks);

    let mut compute_sets = Vec::new();
    for (step, number) in schedule.steps.iter().zip(1..) {
        if step.writes == stores.len() {
            stores.push(new_store(graph, step.writes, &step.work)?);
        }
        let merges = graph.compute_set(&format!("merge{number}"));
        for placed in place(spread, &step.work) {
            let out = placed.output_in(&stores[step.writes])?;
            placed.add_merge(graph, merges, format, &stores[step.reads], out)?;
        }
        compute_sets.push(merges);
    }
    for &step in &schedule.order {
        prog.add(compute_sets[step]);
    }
    Ok(stores.swap_remove(last_store).columns)
}

/// A store in which what each vertex of a step writes lies on its tile.
fn store_of(
    graph: &mut Graph,
    prefix: &str,
    format: RecordFormat,
    spread: &SortSpread,
    step: &[BlockWork],
) -> Result<Store> {
    let row_len = step.last().map_or(0, |last| last.out.end);
    let store = Store {
        row_len,
        columns: Columns::new(graph, prefix, format, spread.job.rows * row_len)?,
    };
    for placed in place(spread, step) {
        placed.output_in(&store)?.map_to_tile(graph, placed.tile)?;
    }
    Ok(store)
}

/// One vertex: a block's work in one row, or in several rows that are one block each.
pub(super) struct PlacedWork<'a> {
    pub(super) tile: usize,
    rows: Range<usize>,
    work: &'a BlockWork,
}

impl PlacedWork<'_> {
    /// In the first step, what it sorts of a tensor `[rows, axis]`.
    pub(super) fn block_of(&self, input: &Tensor) -> Result<Tensor> {
        input.slice_leading([self.rows.clone(), self.work.sources[0].clone()])
    }

    fn output_in(&self, store: &Store) -> Result<Columns> {
        store.slice(&self.rows, &self.work.out)
    }

    fn add_sort(
        &self,
        graph: &mut Graph,
        compute_set: ComputeSet,
        format: RecordFormat,
        keys: &Tensor,
        values: Option<&Tensor>,
        out: Columns,
    ) -> Result<()> {
        let block = &self.work.sources[0];
        let keep = self.work.out.len();
        let keys = self.block_of(keys)?;
        let values = values.map(|values| self.block_of(values)).transpose()?;

        let rows = self.rows.len();
        if let Some(shape) = ShortRows::new(graph.target(), format.key, rows, block.len(), keep) {
            let vertex = SortShortRows {
                keys,
                values: values.unwrap_or_else(|| out.values.clone()),
                out_keys: out.keys,
                out_values: out.values,
                out_positions: out.positions,
                shape,
                network: shape.network(),
                format,
                scratch: shape.scratch(),
            };
            return graph.add_vertex(compute_set, self.tile, vertex);
        }

        let vertex = SortRows {
            keys: TensorList::rows(&keys),
            values: values.as_ref().map(TensorList::rows).unwrap_or_default(),
            out_keys: out.keys,
            out_values: out.values,
            out_positions: out.positions,
            first_position: block.start as u32,
            format,
            scratch: format.sort_scratch(graph.target(), block.len(), keep),
        };
        graph.add_vertex(compute_set, self.tile, vertex)
    }

    fn add_merge(
        &self,
        graph: &mut Graph,
        compute_set: ComputeSet,
        format: RecordFormat,
        from: &Store,
        out: Columns,
    ) -> Result<()> {
        let row = self.rows.start;
        let sources = &self.work.sources;
        let vertex = MergeRuns {
            keys: from.runs(&from.columns.keys, row, sources)?,
            values: from.runs(&from.columns.values, row, sources)?,
            positions: from.runs(&from.columns.positions, row, sources)?,
            out_keys: out.keys,
            out_values: out.values,
            out_positions: out.positions,
            skip: self.work.skip as u32,
            format,
            scratch: format.merge_scratch(graph.target(), self.work.out.len()),
        };
        graph.add_vertex(compute_set, self.tile, vertex)
    }
}

/// Repeats one row's step for every row.
pub(super) fn place<'a>(
    spread: &SortSpread,
    step: &'a [BlockWork],
) -> impl Iterator<Item = PlacedWork<'a>> {
    let rows = spread.job.rows;
    let together = spread.rows_per_vertex();
    (0..rows).step_by(together).flat_map(move |row| {
        step.iter().map(move |work| PlacedWork {
            tile: spread.tile(row, work.block),
            rows: row..rows.min(row + together),
            work,
        })
    })
}
