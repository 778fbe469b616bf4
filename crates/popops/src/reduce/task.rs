//! Tasks: the work of single vertices, as patterns that are lined up by column.

use std::ops::Range;

use codelets::reduce::Group;
use poplar_sim::{Graph, Result};

use super::canonical::Canonical;
use super::pattern::Pattern;

/// Consecutive columns, and patterns that each cover exactly those. Several have one batch entry each, and
/// agree in their adjacent elements unless there is one column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Stack {
    pub(super) columns: Range<usize>,
    pub(super) patterns: Vec<Pattern>,
}

/// One vertex, which gives one value for each column of its stacks. Those ascend and do not overlap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Task {
    pub(super) tile: usize,
    pub(super) stacks: Vec<Stack>,
}

impl Task {
    pub(super) fn new(tile: usize, mut patterns: Vec<Pattern>) -> Self {
        patterns.sort_by_key(|pattern| pattern.column);
        let (mut stacks, mut patterns) = (Vec::new(), patterns.into_iter().peekable());
        while let Some(first) = patterns.next() {
            let (mut columns, mut overlapping) = (first.columns(), vec![first]);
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
                vectors: patterns.iter().map(Pattern::vector_count).sum(),
                width: columns.len() / batch,
                inner,
                depth: patterns.iter().map(Pattern::depth).sum(),
                pieces: if exchanged { 1 } else { patterns.len() },
            }
        };
        self.stacks.iter().map(group).collect()
    }
}

/// Cuts overlapping patterns wherever one of them begins or ends.
fn line_up(patterns: &[Pattern]) -> Vec<Stack> {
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
        stacks[first..end]
            .iter_mut()
            .for_each(|stack| stack.patterns.push(entry.slice(stack.columns.clone())));
    }
    for Stack { columns, patterns } in &mut stacks {
        if columns.len() > 1
            && patterns
                .iter()
                .any(|pattern| pattern.inner.size != patterns[0].inner.size)
        {
            patterns.iter_mut().for_each(Pattern::without_inner);
        }
    }
    stacks
}

/// A task for each tile that holds part of the input, over exactly that part.
pub(super) fn follow_mapping(graph: &Graph, input: &Canonical) -> Result<Vec<Task>> {
    let regions = graph.regions(&input.elements)?;
    let tasks = regions
        .chunk_by(|a, b| a.tile() == b.tile())
        .map(|on_tile| {
            let parts = on_tile
                .iter()
                .flat_map(|region| region.split_at_rows(input.columns));
            let patterns = parts
                .flat_map(|part| Pattern::find(part.start(), part.dims().collect(), input.columns));
            Task::new(on_tile[0].tile(), patterns.collect())
        });
    Ok(tasks.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_cut_only_where_they_overlap() {
        let task = Task::new(
            0,
            vec![
                Pattern::row(0, 2..6),
                Pattern::row(4, 0..3),
                Pattern::row(7, 8..10),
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
