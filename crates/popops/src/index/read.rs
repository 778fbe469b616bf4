//! Adds the vertices that read a slice from a table.
//!
//! The slices of a stack's cells are merged in a tree. Each merge is shared among the tiles whose
//! slices it joins, so a tile receives no more than it sent:
//!
//! ```text
//! tile         0       1       2       3
//! gathered     abcd    abcd    abcd    abcd
//! merged       ab      cd      ab      cd
//! merged       a       b       c       d
//! ```

use std::ops::Range;

use codelets::index::{Gather, MergeSlices};
use poplar_sim::mapping::Split;
use poplar_sim::{ComputeSet, Graph, Program, Result, Sequence, Tensor, TensorList};

use super::cost::{MIN_PIECE_BYTES, fan_in};
use super::table::{Selection, Table, slabs};

/// The slices that some cells of one stack have made for the same lookups.
struct Partials {
    /// A row for each slice.
    rows: Tensor,
    /// The tiles of the cells.
    tiles: Vec<usize>,
    /// How many cells' slices each row joins. The last may have fewer.
    cells_per_row: usize,
    /// Where the join of them all goes, flat.
    result: Tensor,
}

/// A new tensor of `shape` with the selected entries of an axis. It must not be empty.
pub(super) fn read(
    graph: &mut Graph,
    prog: &mut Sequence,
    tensor: &Tensor,
    axis: usize,
    selection: &Selection,
    shape: &[usize],
) -> Result<Tensor> {
    let table = Table::plan(graph, tensor, axis, selection, None)?;
    let layout = &table.placement.layout;
    let [outer, _, inner] = table.about.sizes();
    let out = layout.variable(
        graph,
        "out",
        tensor.dtype(),
        [outer, selection.len(), inner],
    )?;

    let mut steps = Vec::new();
    for shares in table.placement.passes(selection.len()) {
        let step = graph.compute_set("select");
        let mut partials = select(graph, step, &table, selection, &shares, &out)?;
        steps.push(step);

        while !partials.is_empty() {
            let step = graph.compute_set("merge");
            partials = merge(graph, step, partials)?;
            steps.push(step);
        }
    }

    if steps.len() > 1 {
        prog.add(Program::write_undef(&out));
    }
    for step in steps {
        prog.add(step);
    }
    table.about.restore(out, shape)
}

/// Gives each cell a vertex for each share of the lookups. Returns the slices that need merging.
fn select(
    graph: &mut Graph,
    step: ComputeSet,
    table: &Table,
    selection: &Selection,
    shares: &[Range<usize>],
    out: &Tensor,
) -> Result<Vec<Partials>> {
    let stacks = &table.placement.layout.stacks;
    let lookups: usize = shares.iter().map(Range::len).sum();
    let deep = stacks.iter().filter(|stack| stack.cells.len() > 1);
    let columns: usize = deep.map(|stack| stack.cells.len() * stack.columns()).sum();
    let mut store = Store::new(graph, out, columns * lookups)?;

    let mut partials = Vec::new();
    for stack in stacks {
        for (sharer, share) in shares.iter().enumerate() {
            let result = stack.of(out, share)?;
            let tiles = Vec::from_iter(stack.cells.iter().map(|cell| cell.tile + sharer));
            let rows = store.rows_or(&result, tiles.len())?;

            for (row, (placed, &tile)) in stack.cells.iter().zip(&tiles).enumerate() {
                let slice = rows.index(row)?.reshape(result.shape())?;
                graph.map_to_tile(&slice, tile)?;

                let (vectors, cell) = table.connect(graph, stack, &placed.entries, tile)?;
                let (positions, lookups) = selection.part(share)?;
                let vertex = Gather {
                    table: vectors,
                    positions,
                    slice: slabs(&slice)?,
                    cell,
                    lookups,
                };
                graph.add_vertex(step, tile, vertex)?;
            }

            if tiles.len() > 1 {
                partials.push(Partials {
                    rows,
                    tiles,
                    cells_per_row: 1,
                    result: result.flatten(),
                });
            }
        }
    }
    Ok(partials)
}

/// Adds one level of each tree. Returns the slices that still need merging.
fn merge(graph: &mut Graph, step: ComputeSet, partials: Vec<Partials>) -> Result<Vec<Partials>> {
    let groups = |one: &Partials| one.rows.shape()[0].div_ceil(fan_in(one.tiles.len()));
    let unfinished = partials.iter().filter(|one| groups(one) > 1);
    let len = unfinished.map(|one| groups(one) * one.result.len()).sum();
    let mut store = Store::new(graph, &partials[0].result, len)?;

    let dtype = partials[0].result.dtype();
    let grain = graph.target().vector_width(dtype);
    let mut remaining = Vec::new();
    for one in partials {
        let fan_in = fan_in(one.tiles.len());
        let cells_per_row = one.cells_per_row * fan_in;
        let merged = store.rows_or(&one.result, groups(&one))?;

        for (group, tiles) in one.tiles.chunks(cells_per_row).enumerate() {
            let end = one.rows.shape()[0].min((group + 1) * fan_in);
            let parts = one.rows.slice(group * fan_in..end)?;
            let split = Split::among(tiles.len()).grain(grain);
            let pieces = split.at_least(MIN_PIECE_BYTES / dtype.size());

            for (piece, &tile) in pieces.parts(one.result.len()).zip(tiles) {
                let vertex = MergeSlices {
                    parts: TensorList::rows(&parts.slice_axis(1, piece.clone())?),
                    slice: merged.index(group)?.slice(piece)?,
                    dtype,
                };
                graph.map_to_tile(&vertex.slice, tile)?;
                graph.add_vertex(step, tile, vertex)?;
            }
        }

        if merged.shape()[0] > 1 {
            remaining.push(Partials {
                rows: merged,
                cells_per_row,
                ..one
            });
        }
    }
    Ok(remaining)
}

/// One variable for all the partial slices that a step makes.
struct Store {
    /// What has not been handed out. There is none if the step makes only results.
    rest: Option<Tensor>,
}

impl Store {
    fn new(graph: &mut Graph, like: &Tensor, len: usize) -> Result<Self> {
        let variable = (len > 0).then(|| graph.variable_of("partials", like.dtype(), [len]));
        let rest = variable.transpose()?;
        Ok(Self { rest })
    }

    /// `count` rows as long as `result`. If one will do, it is `result` itself.
    fn rows_or(&mut self, result: &Tensor, count: usize) -> Result<Tensor> {
        let shape = [count, result.len()];
        let Some(rest) = self.rest.as_mut().filter(|_| count > 1) else {
            return result.reshape(shape);
        };

        let len = count * result.len();
        let rows = rest.slice(0..len)?.reshape(shape)?;
        *rest = rest.slice(len..rest.len())?;
        Ok(rows)
    }
}
