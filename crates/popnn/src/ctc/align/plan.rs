//! Decides how an alignment uses the tiles, from its sizes and the target alone.
//!
//! The fused strategy has only to choose how often it keeps a row. The staged one cuts each entry's
//! table into a grid of blocks, about one for each of the entry's tiles. A *strip* is the columns
//! that one column of blocks has.

use std::fmt;
use std::ops::Range;

use codelets::ctc::align::{Align, Cursor, cost, moves_len, workspace_len};
use codelets::ctc::{FrameFormat, InputKind};
use poplar_sim::{Element, Graph, Result, Target, Tensor, require};

use crate::ctc::params::{Layout, OPERATION, Params, Shape};
use crate::ctc::plan::Plan;
use crate::ctc::search::create_input;
use crate::strategy::{Estimate, Strategy};

/// 23 hours of frames of 20 ms.
const MAX_FRAMES: usize = 1 << 22;
/// About as many hours of English, in letters.
const MAX_LABELS: usize = 1 << 20;
/// The blocks of all entries. Four hours take about this many, whose edges would fill five Mk2s.
const MAX_BLOCKS: usize = 1 << 18;

/// Tracing from closer checkpoints than this saves no time.
const MIN_INTERVAL: usize = 256;
/// A smaller block takes less time than the exchange of its edges and frames.
const MIN_BLOCK_CELLS: usize = 512;
/// The moves of a block this large take 128 KiB.
const MAX_BLOCK_CELLS: usize = 1 << 19;

const WORD: usize = size_of::<u32>();
const COST: usize = size_of::<f64>();
/// What a block's vertices need for each column: the label and its three outputs, two costs from
/// the block above, two of their own, and up to two of workspace.
const COLUMN_BYTES: usize = 4 * WORD + 6 * COST;
/// An allowance for the state of a block's two vertices.
const BLOCK_STATE_BYTES: usize = 256;

/// What the frames are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AlignParams {
    /// What the data is.
    pub input: InputKind,
    /// The blank's class, anywhere in the alphabet.
    pub blank: usize,
}

/// How an alignment of given sizes is laid out on a target. It displays as a short summary.
#[derive(Clone, Debug, PartialEq)]
pub struct AlignPlan {
    /// The frames are held and prepared as for a search of one beam, whose shortlist starts with
    /// each frame's best label if that beats the blank.
    pub(super) frames: Plan,
    table: Size,
    pub(super) method: Method,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Method {
    Fused { interval: usize },
    Staged { block: Size },
}

/// The size of a table, or of a block of one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Size {
    pub(super) rows: usize,
    pub(super) columns: usize,
}

impl Size {
    fn area(self) -> usize {
        self.rows * self.columns
    }

    /// How many blocks it takes to cover it, down and across.
    pub(super) fn in_blocks(self, block: Self) -> Self {
        Self {
            rows: self.rows.div_ceil(block.rows),
            columns: self.columns.div_ceil(block.columns),
        }
    }

    /// The words for the moves of the fused strategy's largest block.
    pub(super) fn moves_between_checkpoints(self, interval: usize) -> usize {
        moves_len(self.rows.min(interval), self.columns.min(interval + 1))
    }
}

impl AlignPlan {
    /// Plans the alignment of texts of up to `max_labels` labels.
    ///
    /// # Errors
    /// If the blank is not a class, or a size is out of range.
    pub fn new(
        target: &Target,
        shape: Shape,
        max_labels: usize,
        params: AlignParams,
        strategy: Strategy,
    ) -> Result<Self> {
        require!(
            shape.frames <= MAX_FRAMES && max_labels <= MAX_LABELS,
            OPERATION,
            "an alignment may have up to {MAX_FRAMES} frames and {MAX_LABELS} labels; cut the \
             recording and its text into parts"
        );
        let one_beam = Params {
            beam_width: 1,
            ..Params::new(params.input, params.blank)
        };
        let frames = Plan::new(target, shape, one_beam, Strategy::Fused)?;
        let table = Size {
            rows: shape.frames + 1,
            columns: max_labels + 1,
        };

        let planner = Planner::new(target, &frames, table);
        let method = planner.choose(strategy);
        if let Method::Staged { block } = method {
            let blocks = table.in_blocks(block).area() * shape.batch;
            require!(
                blocks <= MAX_BLOCKS,
                OPERATION,
                "the alignment would keep the edges of {blocks} blocks in tile memory, which is \
                 past the limit of {MAX_BLOCKS}; on `host`, the fused strategy has no such limit"
            );
        }

        let plan = Self {
            frames,
            table,
            method,
        };
        tracing::debug!("{plan}");
        Ok(plan)
    }

    /// The strategy that was chosen, which is never [`Strategy::Auto`].
    pub fn strategy(&self) -> Strategy {
        match self.method {
            Method::Fused { .. } => Strategy::Fused,
            Method::Staged { .. } => Strategy::Staged,
        }
    }

    /// A `[time, batch, classes]` variable for the frames, as [`create_input`] makes for a search.
    ///
    /// # Errors
    /// If the plan is for another target.
    pub fn create_input(&self, graph: &mut Graph, name: &str, layout: Layout) -> Result<Tensor> {
        create_input(graph, name, &self.frames, layout)
    }

    pub(super) fn shape(&self) -> Shape {
        self.frames.shape()
    }

    pub(super) fn format(&self) -> FrameFormat {
        self.frames.format()
    }

    pub(super) fn max_labels(&self) -> usize {
        self.table.columns - 1
    }

    pub(super) fn table(&self) -> Size {
        self.table
    }

    /// The tile at a position of an entry.
    pub(super) fn tile(&self, entry: usize, position: usize) -> usize {
        self.frames.tile(entry, position)
    }

    /// Maps a `[batch, columns]` variable, with each strip on a tile of its own.
    pub(super) fn map_by_strips<T: Element>(
        &self,
        graph: &mut Graph,
        variable: &Tensor<T>,
    ) -> Result<()> {
        let width = match self.method {
            Method::Fused { .. } => self.table.columns,
            Method::Staged { block } => block.columns,
        };
        let columns = variable.shape()[1];
        for entry in 0..self.shape().batch {
            for strip in 0..columns.div_ceil(width) {
                let part = variable.index(entry)?.slice(nth(strip, width, columns))?;
                graph.map_to_tile(&part, self.tile(entry, strip))?;
            }
        }
        Ok(())
    }
}

/// One of the parts of `each` items into which `len` are cut. It may be short, or empty.
pub(super) fn nth(part: usize, each: usize, len: usize) -> Range<usize> {
    len.min(part * each)..len.min((part + 1) * each)
}

impl fmt::Display for AlignPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.method {
            Method::Fused { interval } => write!(f, "fused: a checkpoint every {interval} frames"),
            Method::Staged { block } => {
                let grid = self.table.in_blocks(block);
                write!(
                    f,
                    "staged: {} × {} blocks of {} frames and {} labels",
                    grid.rows, grid.columns, block.rows, block.columns
                )
            }
        }
    }
}

/// What the choices depend on.
struct Planner<'a> {
    target: &'a Target,
    format: FrameFormat,
    table: Size,
    tiles_per_entry: usize,
    entries_per_tile: usize,
    /// A frame as it came, and prepared.
    frame_bytes: usize,
}

impl<'a> Planner<'a> {
    fn new(target: &'a Target, frames: &Plan, table: Size) -> Self {
        let shape = frames.shape();
        let format = frames.format();
        Self {
            target,
            format,
            table,
            tiles_per_entry: frames.tiles_per_entry(),
            entries_per_tile: shape.batch.div_ceil(target.num_tiles()),
            frame_bytes: shape.classes * shape.dtype.size() + format.prepared_words() * WORD,
        }
    }

    fn choose(&self, strategy: Strategy) -> Method {
        let interval = self.interval();
        let block = self.block();
        let is_staged = match strategy {
            Strategy::Fused => false,
            Strategy::Staged => true,
            // More threads cannot make up for filling every cell.
            Strategy::Auto if self.target.is_host() => false,
            Strategy::Auto => {
                self.staged(block).rank(self.target) < self.fused(interval).rank(self.target)
            }
        };

        if is_staged {
            Method::Staged { block }
        } else {
            Method::Fused { interval }
        }
    }

    /// A longer interval takes fewer checkpoints, but its moves grow with its square, and the time
    /// to trace grows with it. Half the cube root of the cells keeps all three small.
    fn interval(&self) -> usize {
        let cube_root = 1 << (self.table.area().ilog2() / 3);
        (cube_root / 2)
            .max(MIN_INTERVAL)
            .next_multiple_of(Align::INTERVAL_GRAIN)
    }

    /// The moves and the frames of a block may each take a quarter of a tile, and its columns an
    /// eighth. The rest is left for the edges that the tile keeps.
    fn block(&self) -> Size {
        let quarter = usize::try_from(self.target.usable_bytes_per_tile() / 4);
        let quarter = quarter.unwrap_or(usize::MAX);
        let cells_per_byte = MAX_BLOCK_CELLS / (moves_len(1, MAX_BLOCK_CELLS) * WORD);
        let cells = (self.table.area() / self.tiles_per_entry)
            .clamp(MIN_BLOCK_CELLS, MAX_BLOCK_CELLS)
            .min(quarter.saturating_mul(cells_per_byte));

        // A row's edge has one cost and a column's has two, so this shape keeps the least.
        let rows = (2 * cells).isqrt().min(quarter / self.frame_bytes);
        let rows = rows.clamp(1, self.table.rows);
        let columns = (cells / rows).min(quarter / 2 / COLUMN_BYTES);
        Size {
            rows,
            columns: columns.clamp(1, self.table.columns),
        }
    }

    fn fused(&self, interval: usize) -> Estimate {
        let Size { rows, columns } = self.table;
        let frames = rows * self.frame_bytes;
        let kept_rows = 1 + rows.div_ceil(interval);
        let scratch = (2 * kept_rows * columns + workspace_len(self.format, columns)) * COST
            + self.table.moves_between_checkpoints(interval) * WORD;

        let each_row = cost::typical_fused_row(self.format, self.target.workers, columns);
        let fetch = self.target.exchange_cycles(frames as u64);
        let each_entry = fetch + self.target.compute_cycles(rows as u64 * each_row);
        Estimate {
            cycles: self.entries_per_tile as u64 * each_entry,
            bytes: (self.entries_per_tile * (frames + 4 * WORD * columns) + scratch) as u64,
        }
    }

    fn staged(&self, block: Size) -> Estimate {
        let grid = self.table.in_blocks(block);
        let edges = (block.rows + 2 * block.columns) * COST + size_of::<Cursor>();
        let kept = grid.area().div_ceil(self.tiles_per_entry) * (edges + BLOCK_STATE_BYTES);
        let held = self.table.rows.div_ceil(self.tiles_per_entry) * self.frame_bytes;
        let fetched = block.rows * (self.frame_bytes + COST) + block.columns * COLUMN_BYTES;
        let moves = moves_len(block.rows, block.columns) * WORD;

        let workers = self.target.workers;
        let each_row = cost::fill_row(self.format, workers, block.columns)
            + cost::trace_row(self.format, workers, block.columns);
        let there_and_back = 2 * self.target.exchange_cycles(fetched as u64)
            + self.target.compute_cycles(block.rows as u64 * each_row);
        let diagonals = grid.rows + grid.columns - 1;
        let turns = diagonals.max(grid.area().div_ceil(self.tiles_per_entry));
        Estimate {
            cycles: ((self.entries_per_tile * turns) as u64).saturating_mul(there_and_back),
            bytes: (self.entries_per_tile * (kept + held + fetched) + moves) as u64,
        }
    }
}
