//! Tasks: the work of single vertices, as patterns that are lined up by column.
//!
//! The kernel joins elements of the same columns only if it meets them together. So where a tile's
//! patterns overlap in part, they are cut into stacks whose patterns cover exactly the same
//! columns:
//!
//! ```text
//! columns    0 1 2 3 4 5 6 7 8 9
//! patterns   ─────           ───
//!                ───────
//! stacks     ─── ═ ─────     ───
//! ```

use std::ops::Range;

use codelets::reduce::Group;
use poplar_sim::{Graph, Result};

use super::canonical::Canonical;
use super::pattern::ColumnPattern;
use crate::share::by_tile;

/// Consecutive columns, and patterns that each cover exactly those. Several have one batch entry
/// each, and agree in their adjacent elements unless there is one column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Stack {
    pub(super) columns: Range<usize>,
    pub(super) patterns: Vec<ColumnPattern>,
}

/// One vertex, which gives one value for each column of its stacks. Those ascend and do not
/// overlap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Task {
    pub(super) tile: usize,
    pub(super) stacks: Vec<Stack>,
}

impl Task {
    pub(super) fn new(tile: usize, mut patterns: Vec<ColumnPattern>) -> Self {
        patterns.sort_by_key(|pattern| pattern.column);

        let mut stacks = Vec::new();
        let mut patterns = patterns.into_iter().peekable();
        while let Some(first) = patterns.next() {
            let mut columns = first.columns();
            let mut overlapping = vec![first];
            while let Some(next) = patterns.next_if(|next| next.column < columns.end) {
                columns.end = columns.end.max(next.columns().end);
                overlapping.push(next);
            }

            match overlapping.len() {
                1 => stacks.push(Stack {
                    columns,
                    patterns: overlapping,
                }),
                _ => stacks.extend(line_up(&overlapping)),
            }
        }
        Self { tile, stacks }
    }

    /// Its columns, in the fewest ranges.
    pub(super) fn columns(&self) -> impl Iterator<Item = Range<usize>> {
        let adjoining = self
            .stacks
            .chunk_by(|a, b| a.columns.end == b.columns.start);
        adjoining.map(|stacks| stacks[0].columns.start..stacks[stacks.len() - 1].columns.end)
    }

    /// The work as the kernel sees it. What comes by exchange arrives in one piece.
    pub(super) fn groups(&self, exchanged: bool) -> Vec<Group> {
        let group = |Stack { columns, patterns }: &Stack| {
            let (batch, inner) = patterns
                .first()
                .map_or((1, 1), |first| (first.batch.size, first.inner.size));
            Group {
                batch,
                vectors: patterns.iter().map(ColumnPattern::vector_count).sum(),
                width: columns.len() / batch,
                inner,
                depth: patterns.iter().map(ColumnPattern::depth).sum(),
                pieces: if exchanged { 1 } else { patterns.len() },
            }
        };
        self.stacks.iter().map(group).collect()
    }
}

/// Cuts overlapping patterns wherever one of them begins or ends.
fn line_up(patterns: &[ColumnPattern]) -> Vec<Stack> {
    let entries: Vec<_> = patterns
        .iter()
        .flat_map(|p| (0..p.batch.size).map(|i| p.entries(i..i + 1)))
        .collect();

    let mut cuts: Vec<_> = entries
        .iter()
        .flat_map(|entry| [entry.column, entry.columns().end])
        .collect();
    cuts.sort_unstable();
    cuts.dedup();

    let mut stacks: Vec<_> = cuts
        .windows(2)
        .map(|ends| Stack {
            columns: ends[0]..ends[1],
            patterns: Vec::new(),
        })
        .collect();
    for entry in &entries {
        let [first, end] =
            [entry.column, entry.columns().end].map(|at| cuts.partition_point(|&cut| cut < at));
        for stack in &mut stacks[first..end] {
            stack.patterns.push(entry.slice(stack.columns.clone()));
        }
    }

    // The kernel reads a stack in one rhythm.
    for Stack { columns, patterns } in &mut stacks {
        let differs = |pattern: &ColumnPattern| pattern.inner.size != patterns[0].inner.size;
        if columns.len() > 1 && patterns.iter().any(differs) {
            patterns.iter_mut().for_each(ColumnPattern::without_inner);
        }
    }
    stacks
}

/// A task for each tile that holds part of the input, over exactly that part.
pub(super) fn follow_mapping(graph: &Graph, input: &Canonical) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for (tile, regions) in by_tile(&graph.stacked_regions(&input.elements)?) {
        let mut patterns = Vec::new();
        for part in regions
            .iter()
            .flat_map(|region| region.split_at_rows(input.columns))
        {
            patterns.extend(ColumnPattern::find(
                part.start(),
                part.dims().collect(),
                input.columns,
            ));
        }
        tasks.push(Task::new(tile, ColumnPattern::stacked(patterns)));
    }
    Ok(tasks)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_cut_only_where_they_overlap() {
        let task = Task::new(
            0,
            vec![
                ColumnPattern::row(0, 2..6),
                ColumnPattern::row(4, 0..3),
                ColumnPattern::row(7, 8..10),
            ],
        );
        let stacks: Vec<_> = task
            .stacks
            .iter()
            .map(|stack| (stack.columns.clone(), stack.patterns.len()))
            .collect();
        assert_eq!(stacks, [(0..2, 1), (2..3, 2), (3..6, 1), (8..10, 1)]);
        assert!(task.columns().eq([0..6, 8..10]));
    }
}
