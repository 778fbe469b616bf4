//! The four stages of a reduction, as lists of tasks. They know nothing of a graph.
//!
//! ```text
//! input ─────────────────── input-to-output ───────────────────────────────► output
//!   └─ input-to-intermediate ─► partials ─ intermediate-to-output ───────────┘
//!                                 ▲    │
//!                    intermediate-to-intermediate
//! ```
//!
//! The two stages that start from the input exchange nothing. Where reducing on the tile would gain
//! too little, the input itself serves as the partials.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::partials::{PartialRun, Partials, patterns};
use super::pattern::ColumnPattern;
use super::plan::JoinRound;
use super::task::{Stack, Task};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StageKind {
    InputToOutput,
    InputToIntermediate,
    IntermediateToIntermediate,
    IntermediateToOutput,
}

impl StageKind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::InputToOutput => "input-to-output",
            Self::InputToIntermediate => "input-to-intermediate",
            Self::IntermediateToIntermediate => "intermediate-to-intermediate",
            Self::IntermediateToOutput => "intermediate-to-output",
        }
    }

    pub(super) fn exchanges(self) -> bool {
        matches!(
            self,
            Self::IntermediateToIntermediate | Self::IntermediateToOutput
        )
    }
}

/// One superstep. Its tasks read what the stage before it wrote, or the input.
#[derive(Debug)]
pub(super) struct Stage {
    pub(super) kind: StageKind,
    pub(super) tasks: Vec<Task>,
}

impl Stage {
    /// For tasks over the input of which no two share a column.
    pub(super) fn input_to_output(tasks: Vec<Task>) -> Self {
        Self {
            kind: StageKind::InputToOutput,
            tasks,
        }
    }

    /// For any other tasks over the input.
    pub(super) fn input_to_intermediate(tasks: Vec<Task>) -> Self {
        Self {
            kind: StageKind::InputToIntermediate,
            tasks,
        }
    }

    /// For an input with no rows: each tile gives the identity for its columns.
    pub(super) fn nothing_to_output(homes: &[Home]) -> Self {
        let task = |Home { columns, tile }: &Home| Task {
            tile: *tile,
            stacks: vec![Stack {
                columns: columns.clone(),
                patterns: Vec::new(),
            }],
        };
        Self::input_to_output(homes.iter().map(task).collect())
    }

    /// Cuts the partials into bands of columns, and each band into tasks of `fan_in` rows' worth of
    /// values.
    pub(super) fn intermediate_to_intermediate(
        partials: &Partials,
        columns: usize,
        JoinRound { fan_in, width }: JoinRound,
        tiles: &mut IdleTiles,
    ) -> Self {
        let bands = bands(columns, width);
        let mut tasks = Vec::new();
        for (band, mut runs) in bands.iter().zip(partials.cut(&bands)) {
            let mut taken = 0;
            let fills_a_task = |run: &PartialRun| {
                taken += run.columns.len();
                let full = taken >= fan_in * band.len();
                if full {
                    taken = 0;
                }
                full
            };
            for runs in runs.split_inclusive_mut(fills_a_task) {
                tasks.push(Task::new(tiles.take_near(runs[0].tile), patterns(runs)));
            }
        }
        Self {
            kind: StageKind::IntermediateToIntermediate,
            tasks,
        }
    }

    /// Brings each band of `width` columns together on a tile near its first values.
    pub(super) fn intermediate_to_output(
        partials: &Partials,
        columns: usize,
        width: usize,
        tiles: &mut IdleTiles,
    ) -> Self {
        let task = |mut runs: Vec<PartialRun>| {
            Task::new(tiles.take_near(runs[0].tile), patterns(&mut runs))
        };
        Self {
            kind: StageKind::IntermediateToOutput,
            tasks: partials
                .cut(&bands(columns, width))
                .into_iter()
                .map(task)
                .collect(),
        }
    }

    /// Brings each column together on the tile of its result.
    pub(super) fn intermediate_to_mapped_output(partials: &Partials, homes: &[Home]) -> Self {
        let bands: Vec<_> = homes.iter().map(|home| home.columns.clone()).collect();
        let mut on_tile = BTreeMap::<usize, Vec<ColumnPattern>>::new();
        for (home, mut runs) in homes.iter().zip(partials.cut(&bands)) {
            on_tile
                .entry(home.tile)
                .or_default()
                .extend(patterns(&mut runs));
        }

        let tasks = on_tile
            .into_iter()
            .map(|(tile, patterns)| Task::new(tile, patterns));
        Self {
            kind: StageKind::IntermediateToOutput,
            tasks: tasks.collect(),
        }
    }
}

/// Columns whose results lie on one tile. A list of these ascends and covers the columns.
#[derive(Clone, Debug)]
pub(super) struct Home {
    pub(super) columns: Range<usize>,
    pub(super) tile: usize,
}

/// Consecutive ranges of `width` columns, which cover them all.
fn bands(columns: usize, width: usize) -> Vec<Range<usize>> {
    (0..columns)
        .step_by(width)
        .map(|start| start..columns.min(start + width))
        .collect()
}

/// The tiles that have had the fewest tasks in one superstep. Reductions that share the step share
/// this.
pub(super) struct IdleTiles {
    tiles: usize,
    idle: BTreeSet<usize>,
}

impl IdleTiles {
    pub(super) fn new(tiles: usize) -> Self {
        Self {
            tiles,
            idle: BTreeSet::new(),
        }
    }

    /// The first idle tile from `wanted` on. Staying near the data keeps most of the exchange on
    /// its chip.
    fn take_near(&mut self, wanted: usize) -> usize {
        if self.idle.is_empty() {
            self.idle = (0..self.tiles).collect();
        }

        let nearest = self.idle.range(wanted..).next().or(self.idle.last());
        let tile = nearest.copied().unwrap_or(wanted);
        self.idle.remove(&tile);
        tile
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tiles 0, 10, 20 and so on, each with a value of every column.
    fn partials(depth: usize, columns: usize) -> Partials {
        let tasks: Vec<_> = (0..depth)
            .map(|i| Task::new(10 * i, vec![ColumnPattern::row(0, 0..columns)]))
            .collect();
        Partials::of(&tasks)
    }

    /// The tile, the first and the last column, and the depth of each task.
    fn summary(stage: &Stage) -> Vec<[usize; 4]> {
        let summarise = |task: &Task| {
            let first = &task.stacks[0];
            let last = &task.stacks[task.stacks.len() - 1];
            [
                task.tile,
                first.columns.start,
                last.columns.end - 1,
                task.groups(true)[0].depth,
            ]
        };
        stage.tasks.iter().map(summarise).collect()
    }

    #[test]
    fn a_merge_divides_the_depth_on_tiles_near_the_values() {
        let round = JoinRound {
            fan_in: 4,
            width: 4,
        };
        let tiles = &mut IdleTiles::new(100);
        let stage = Stage::intermediate_to_intermediate(&partials(7, 6), 6, round, tiles);
        assert_eq!(
            summary(&stage),
            [[0, 0, 3, 4], [40, 0, 3, 3], [1, 4, 5, 4], [41, 4, 5, 3]]
        );
        assert_eq!(Partials::of(&stage.tasks).depth(), 2);
    }

    #[test]
    fn the_last_stage_takes_whole_columns() {
        let stage = Stage::intermediate_to_output(&partials(7, 6), 6, 4, &mut IdleTiles::new(100));
        assert_eq!(summary(&stage), [[0, 0, 3, 7], [1, 4, 5, 7]]);
        assert!(
            stage
                .tasks
                .iter()
                .all(|task| task.stacks[0].patterns.len() == 1)
        );
    }

    #[test]
    fn a_mapped_output_gets_one_task_on_each_of_its_tiles() {
        let homes = [(0..1, 9), (1..4, 3), (4..6, 9)].map(|(columns, tile)| Home { columns, tile });
        let stage = Stage::intermediate_to_mapped_output(&partials(2, 6), &homes);
        assert_eq!(summary(&stage), [[3, 1, 3, 2], [9, 0, 5, 2]]);
    }
}
