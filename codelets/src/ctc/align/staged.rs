//! The codelets that each take one block of an entry's table.
//!
//! A block is filled from the bottom edge of the block above and the right edge of the block to its
//! left, and only its own two edges are kept. On the way back, a [`Cursor`] goes from block to
//! block. Every block hands on the one that has got furthest, and moves it if it lies within.
//!
//! ```text
//!               top                           cursor
//!                ▼                               ▲
//!     left ─▶ FillBlock ─▶ right   cursor ◀─ TraceBlock ◀─ later
//!                ▼                               ▲
//!              bottom                          later
//! ```
//!
//! The blocks cover a table of the plan's capacity. Those past an entry's own table do nothing.

use bytemuck::{cast_slice, cast_slice_mut, from_bytes};
use fearless_simd::Level;
use poplar_sim::prelude::*;

use super::cost;
use super::error::AlignError;
use super::row::{Row, UNREACHED};
use super::table::{Block, Frames, Table};
use super::trace::{Cursor, Spans};
use crate::ctc::cost::serial;
use crate::ctc::format::FrameFormat;

/// Where a block starts in its table, and how far down it goes.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// Its first row.
    pub row: u32,
    /// Its first column.
    pub column: u32,
    /// Its rows.
    pub rows: u32,
}

impl Place {
    /// The block, cut short where a cursor is. It is `None` if the cursor comes before it.
    fn up_to<'a>(self, cursor: Cursor, columns: &'a [u32], left: &'a [f64]) -> Option<Block<'a>> {
        let rows = self.row as usize..cursor.rows.min(self.row + self.rows) as usize;
        let width = cursor.column.checked_sub(self.column)? as usize + 1;
        (!rows.is_empty()).then(|| Block {
            rows,
            first_column: self.column as usize,
            columns: cast_slice(&columns[..width.min(columns.len())]),
            left,
        })
    }

    /// Loads the row above the block. Above the table, only the first blank is reached.
    fn load_top<'a>(self, top: &[f64], costs: &'a mut [f64]) -> Row<'a> {
        if top.is_empty() {
            costs.fill(UNREACHED);
            if self.column == 0 {
                costs[0] = 0.0;
            }
        } else {
            costs.copy_from_slice(top);
        }
        Row::new(costs)
    }
}

codelet! {
    /// Fills one block, and writes its edges.
    pub struct FillBlock {
        /// The frames of its rows, as they came.
        frames: InputList<Dyn>,
        /// The same, prepared.
        prepared: Input<u32>,
        /// The entry's valid frames.
        length: InputScalar<u32>,
        /// Its part of the prepared text.
        columns: Input<u32>,
        /// The labels of the whole text.
        text_length: InputScalar<u32>,
        /// The `bottom` of the block above. It is empty if there is none.
        top: Input<f64>,
        /// The `right` of the block to the left. It is empty if there is none.
        left: Input<f64>,
        /// Two costs for each column.
        bottom: Output<f64>,
        /// A cost for each row.
        right: Output<f64>,
        /// [`workspace_len`](super::workspace_len) of its columns.
        workspace: Scratch<f64>,
        /// How to read the frames.
        format: Param<FrameFormat>,
        /// Which block it is.
        place: Param<Place>,
    }
}

impl Codelet for FillBlock {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let cycles = fill(simd.level(), cx.workers(), v);
        cx.report_cycles(serial(1, cycles));
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        serial(n.right, cost::fill_row(n.format, target.workers, n.columns))
    }
}

/// Returns the worker cycles.
fn fill(level: Level, workers: usize, v: View<'_, FillBlock>) -> u64 {
    let mut row = v.place.load_top(v.top, v.bottom);
    v.right.fill(UNREACHED);
    let end = Cursor::at_end(v.length, v.text_length);
    let Some(block) = v.place.up_to(end, v.columns, v.left) else {
        return 0;
    };

    let frames = Frames {
        format: v.format,
        raw: v.frames,
        prepared: v.prepared,
        first: block.rows.start,
        length: v.length as usize,
    };
    let mut table = Table::new(level, workers, frames, v.workspace);
    let width = block.columns.len();
    table.fill(&block, &mut row.part(0..width), |step, row, _| {
        v.right[step] = row.labels[width - 1];
    });
    table.cycles
}

codelet! {
    /// Follows the best path back through one block, if it goes that way.
    pub struct TraceBlock {
        /// The frames of its rows, as they came.
        frames: InputList<Dyn>,
        /// The same, prepared.
        prepared: Input<u32>,
        /// The entry's valid frames.
        length: InputScalar<u32>,
        /// Its part of the prepared text.
        columns: Input<u32>,
        /// The labels of the whole text.
        text_length: InputScalar<u32>,
        /// As for [`FillBlock`].
        top: Input<f64>,
        /// As for [`FillBlock`].
        left: Input<f64>,
        /// The cursors of the blocks below and to the right, where there are such.
        later: InputList<i64>,
        /// Its own.
        cursor: Output<i64>,
        /// The first frame of each of its columns' labels.
        starts: InOut<u32>,
        /// The frame after their last.
        ends: InOut<u32>,
        /// Their mean probabilities.
        confidences: InOut<f32>,
        /// The path's log-probability, in the table's first block. In the others it is empty.
        log_prob: Output<f32>,
        /// Two costs for each column.
        row: Scratch<f64>,
        /// [`moves_len`](super::moves_len) of the block.
        moves: Scratch<u32>,
        /// [`workspace_len`](super::workspace_len) of its columns.
        workspace: Scratch<f64>,
        /// How to read the frames.
        format: Param<FrameFormat>,
        /// Which block it is.
        place: Param<Place>,
        /// The entry's place in the batch.
        entry: Param<u32>,
    }
}

impl Codelet for TraceBlock {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let cycles = trace(simd.level(), cx.workers(), v)?;
        cx.report_cycles(serial(1, cycles));
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        let each_row = cost::trace_row(n.format, target.workers, n.columns);
        serial(n.place.rows as usize, each_row)
    }
}

/// Returns the worker cycles.
fn trace(level: Level, workers: usize, v: View<'_, TraceBlock>) -> Result<u64, AlignError> {
    let later = v.later.iter().map(|words| *from_bytes(cast_slice(words)));
    let furthest = later.min_by_key(|cursor: &Cursor| cursor.rows);
    let mut cursor = furthest.unwrap_or(Cursor::at_end(v.length, v.text_length));

    let block = v.place.up_to(cursor, v.columns, v.left);
    let mut cycles = 0;
    if let Some(block) = block.filter(|block| cursor.ends(block)) {
        let frames = Frames {
            format: v.format,
            raw: v.frames,
            prepared: v.prepared,
            first: block.rows.start,
            length: v.length as usize,
        };
        let mut table = Table::new(level, workers, frames, v.workspace);
        let mut top = v.place.load_top(v.top, v.row);
        let mut spans = Spans {
            first_column: block.first_column,
            starts: v.starts,
            ends: v.ends,
            confidences: v.confidences,
        };

        let row = &mut top.part(0..block.columns.len());
        if !cursor.cross(&mut table, &block, row, v.moves, &mut spans) {
            let entry = v.entry as usize;
            return Err(AlignError::Impossible { entry });
        }
        cycles = table.cycles;
    }

    cast_slice_mut(v.cursor)[0] = cursor;
    v.log_prob.fill(cursor.log_prob as f32);
    Ok(cycles)
}
