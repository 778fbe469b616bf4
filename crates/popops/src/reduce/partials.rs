//! Partial results between stages: which columns each tile has a value for, and where those lie.

use std::ops::Range;

use super::pattern::ColumnPattern;
use super::task::Task;

/// One value for each of some columns, side by side on one tile, from position `start` of a flat
/// tensor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct PartialRun {
    pub(super) tile: usize,
    pub(super) start: usize,
    pub(super) columns: Range<usize>,
}

/// All the values that one stage leaves. Every column has at least one value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Partials {
    runs: Vec<PartialRun>,
}

impl Partials {
    /// The results of some tasks, stored task after task.
    pub(super) fn of(tasks: &[Task]) -> Self {
        let mut runs = Vec::new();
        let mut start = 0;
        for task in tasks {
            for columns in task.columns() {
                let len = columns.len();
                runs.push(PartialRun {
                    tile: task.tile,
                    start,
                    columns,
                });
                start += len;
            }
        }
        Self { runs }
    }

    /// The rows of the input itself, which lies on the tiles of `holders`. A row may span several,
    /// so its tile is only a hint of where to work on it.
    pub(super) fn input(rows: usize, columns: usize, holders: &[Task]) -> Self {
        let tile = |row: usize| holders[row * holders.len() / rows].tile;
        let run = |row: usize| PartialRun {
            tile: tile(row),
            start: row * columns,
            columns: 0..columns,
        };
        Self {
            runs: (0..rows).map(run).collect(),
        }
    }

    /// The most values that any column has.
    pub(super) fn depth(&self) -> usize {
        let mut edges: Vec<_> = self
            .runs
            .iter()
            .flat_map(|run| [(run.columns.start, 1), (run.columns.end, -1)])
            .collect();
        // Where one run ends and another starts, the end sorts first.
        edges.sort_unstable();

        let mut depth = 0usize;
        let mut deepest = 0;
        for (_, change) in edges {
            depth = depth.wrapping_add_signed(change);
            deepest = deepest.max(depth);
        }
        deepest
    }

    /// The parts of the runs in each band. The bands ascend and cover the columns.
    pub(super) fn cut(&self, bands: &[Range<usize>]) -> Vec<Vec<PartialRun>> {
        let mut parts = vec![Vec::new(); bands.len()];
        for run in &self.runs {
            let first = bands.partition_point(|band| band.end <= run.columns.start);
            for (band, parts) in bands[first..].iter().zip(&mut parts[first..]) {
                let columns = band.start.max(run.columns.start)..band.end.min(run.columns.end);
                if columns.is_empty() {
                    break;
                }
                parts.push(PartialRun {
                    tile: run.tile,
                    start: run.start + columns.start - run.columns.start,
                    columns,
                });
            }
        }
        parts
    }
}

/// Describes runs in few patterns: those of the same columns at even distances become one.
pub(super) fn patterns(runs: &mut [PartialRun]) -> Vec<ColumnPattern> {
    runs.sort_by_key(|run| (run.columns.start, run.columns.end));

    let row = |run: &PartialRun| ColumnPattern::row(run.start, run.columns.clone());
    let mut patterns = ColumnPattern::stacked(runs.iter().map(row));
    for pattern in &mut patterns {
        // Rows with no gap between them are one vector.
        let width = pattern.width.size as isize;
        if let Some(rows) = pattern.vectors.pop_if(|rows| rows.stride == width) {
            pattern.outer = rows;
        }
    }
    patterns
}
