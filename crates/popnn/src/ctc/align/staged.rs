//! Wires the staged strategy: a wave goes through the grid of blocks, and comes back.
//!
//! A block needs only the blocks above it and to its left, so those on one diagonal are one compute
//! set. They are dealt to the entry's tiles in the order of the wave, so that the blocks of a
//! diagonal are on different tiles, and each tile keeps an equal share of the edges.
//!
//! ```text
//!   the step of each block      its tile
//!        0  1  2                0  1  3
//!        1  2  3                2  4  6
//!        2  3  4                5  7  8
//! ```

use std::ops::Range;

use codelets::ctc::align::{Cursor, FillBlock, Place, TraceBlock, moves_len, workspace_len};
use poplar_sim::{Element, Graph, Program, Result, Sequence, Tensor, TensorList};

use super::operands::{Aligned, Prepared};
use super::plan::{AlignPlan, Size, nth};

pub(super) fn add(
    graph: &mut Graph,
    prog: &mut Sequence,
    prepared: &Prepared,
    aligned: &Aligned,
    plan: &AlignPlan,
    size: Size,
) -> Result<()> {
    let batch = plan.shape().batch;
    let table = plan.table();
    let blocks = table.in_blocks(size);
    let cursor_len = size_of::<Cursor>() / size_of::<i64>();
    let grid = Grid {
        bottoms: graph.variable("bottoms", [batch, blocks.rows, 2 * table.columns])?,
        rights: graph.variable("rights", [batch, blocks.columns, table.rows])?,
        cursors: graph.variable("cursors", [batch, blocks.rows, blocks.columns, cursor_len])?,
        prepared,
        aligned,
        plan,
        size,
        blocks,
    };
    prog.add(Program::write_undef(&grid.bottoms));
    prog.add(Program::write_undef(&grid.rights));
    prog.add(Program::write_undef(&grid.cursors));

    let diagonals = grid.diagonals();
    for diagonal in &diagonals {
        let step = graph.compute_set("fill");
        for block in diagonal {
            let vertex = grid.fill(block)?;
            graph.map_to_tile(&vertex.bottom, block.tile)?;
            graph.map_to_tile(&vertex.right, block.tile)?;
            graph.add_vertex(step, block.tile, vertex)?;
        }
        prog.add(step);
    }

    popops::zero(graph, prog, &aligned.starts.untyped())?;
    popops::zero(graph, prog, &aligned.ends.untyped())?;
    popops::zero(graph, prog, &aligned.confidences.untyped())?;
    for diagonal in diagonals.iter().rev() {
        let step = graph.compute_set("trace");
        for block in diagonal {
            let vertex = grid.trace(block)?;
            graph.map_to_tile(&vertex.cursor, block.tile)?;
            graph.add_vertex(step, block.tile, vertex)?;
        }
        prog.add(step);
    }
    Ok(())
}

/// The blocks of all entries, and the variables that join them.
struct Grid<'a> {
    /// `[batch, blocks down, 2 × columns]`.
    bottoms: Tensor<f64>,
    /// `[batch, blocks across, rows]`.
    rights: Tensor<f64>,
    /// `[batch, blocks down, blocks across, words]`.
    cursors: Tensor<i64>,
    prepared: &'a Prepared,
    aligned: &'a Aligned,
    plan: &'a AlignPlan,
    /// The size of a whole block. Those at the table's edges may be smaller.
    size: Size,
    /// The blocks of an entry.
    blocks: Size,
}

struct Block {
    entry: usize,
    /// The blocks above it.
    down: usize,
    /// The blocks to its left.
    across: usize,
    rows: Range<usize>,
    columns: Range<usize>,
    tile: usize,
}

impl Grid<'_> {
    fn diagonals(&self) -> Vec<Vec<Block>> {
        let table = self.plan.table();
        let mut position = 0;
        let mut diagonals = Vec::new();
        for diagonal in 0..self.blocks.rows + self.blocks.columns - 1 {
            let first = diagonal.saturating_sub(self.blocks.columns - 1);
            let mut blocks = Vec::new();
            for down in first..self.blocks.rows.min(diagonal + 1) {
                let across = diagonal - down;
                blocks.extend((0..self.plan.shape().batch).map(|entry| Block {
                    entry,
                    down,
                    across,
                    rows: nth(down, self.size.rows, table.rows),
                    columns: nth(across, self.size.columns, table.columns),
                    tile: self.plan.tile(entry, position),
                }));
                position += 1;
            }
            diagonals.push(blocks);
        }
        diagonals
    }

    fn fill(&self, block: &Block) -> Result<FillBlock> {
        let Block { entry, .. } = *block;
        let frames = &self.prepared.frames;
        // The table's last row has no frame.
        let times = nth(block.down, self.size.rows, self.plan.shape().frames);
        let costs = 2 * block.columns.start..2 * block.columns.end;
        let bottoms = self.bottoms.index(entry)?.slice_axis(1, costs)?;
        let rights = self.rights.index(entry)?;
        let rights = rights.slice_axis(1, block.rows.clone())?;

        Ok(FillBlock {
            frames: TensorList::rows(&frames.raw.index(entry)?.slice(times.clone())?),
            prepared: frames.prepared.index(entry)?.slice(times)?,
            length: frames.lengths.index(entry)?,
            columns: (self.prepared.columns.index(entry)?).slice(block.columns.clone())?,
            text_length: self.prepared.text_lengths.index(entry)?,
            top: row_before(&bottoms, block.down)?,
            left: row_before(&rights, block.across)?,
            bottom: bottoms.index(block.down)?,
            right: rights.index(block.across)?,
            workspace: workspace_len(self.plan.format(), block.columns.len()),
            format: self.plan.format(),
            place: Place {
                row: block.rows.start as u32,
                column: block.columns.start as u32,
                rows: block.rows.len() as u32,
            },
        })
    }

    fn trace(&self, block: &Block) -> Result<TraceBlock> {
        let Block {
            entry,
            down,
            across,
            ..
        } = *block;
        let cursors = self.cursors.index(entry)?;
        let mut later = TensorList::new();
        for (down, across) in [(down + 1, across), (down, across + 1)] {
            if down < self.blocks.rows && across < self.blocks.columns {
                later.push(&cursors.index(down)?.index(across)?);
            }
        }

        // The table's last column has no label.
        let labels = nth(across, self.size.columns, self.plan.max_labels());
        let is_first = down == 0 && across == 0;
        let aligned = self.aligned;
        let fill = self.fill(block)?;
        Ok(TraceBlock {
            frames: fill.frames,
            prepared: fill.prepared,
            length: fill.length,
            columns: fill.columns,
            text_length: fill.text_length,
            top: fill.top,
            left: fill.left,
            later,
            cursor: cursors.index(down)?.index(across)?,
            starts: aligned.starts.index(entry)?.slice(labels.clone())?,
            ends: aligned.ends.index(entry)?.slice(labels.clone())?,
            confidences: aligned.confidences.index(entry)?.slice(labels)?,
            log_prob: (aligned.log_probs).slice(entry..entry + usize::from(is_first))?,
            row: 2 * block.columns.len(),
            moves: moves_len(block.rows.len(), block.columns.len()),
            workspace: fill.workspace,
            format: fill.format,
            place: fill.place,
            entry: entry as u32,
        })
    }
}

/// The row of a matrix before this one. Before the first, it is empty.
fn row_before<T: Element>(matrix: &Tensor<T>, row: usize) -> Result<Tensor<T>> {
    matrix.slice(row.saturating_sub(1)..row)
}
