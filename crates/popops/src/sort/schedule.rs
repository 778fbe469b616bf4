//! Which block merges what at each step, for one row. Knows nothing of tensors, tiles or cost.
//!
//! A step reads one *store* and writes another, keeping no more than is wanted of each run. Every
//! round of the network ends with the same steps, so those are listed once and taken many times.
//! For that, a step must always find its runs in the same store:
//!
//! ```text
//! steps left in the round   3     2     1     0
//! round 2                            Z→A   A→Z      a step that reads Z opens a round
//! round 3                      Z→B   B→A   A→Z
//! round 4                Z→A   A→B   B→A   A→Z
//! ```
//!
//! Invariant: the runs lie end to end in a store, and a block writes at most one stretch of it,
//! which is the same for every step that writes that store.

use std::ops::Range;

use codelets::sort::MAX_RUNS;

use super::cut::{NetworkStep, RowCut};

/// Ranges of a store, each of them sorted. Those that a merge lacks are empty.
type Sources = [Range<usize>; MAX_RUNS];

/// One block's share of a step: it skips some of the merge of its sources, and writes the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct BlockWork {
    pub(super) block: usize,
    pub(super) sources: Sources,
    pub(super) skip: usize,
    pub(super) out: Range<usize>,
}

/// A step that merges. Stores are numbered in the order in which they are first written.
pub(super) struct Merges {
    pub(super) reads: usize,
    pub(super) writes: usize,
    pub(super) work: Vec<BlockWork>,
}

/// All that follows the [sort of the blocks](sort_blocks), which writes store 0.
#[derive(Default)]
pub(super) struct Schedule {
    /// The distinct steps.
    pub(super) steps: Vec<Merges>,
    /// The order in which they are taken. The last writes the last store, and no other does.
    pub(super) order: Vec<usize>,
}

/// A sorted range of a store, held by the blocks from `block` on.
#[derive(Clone)]
struct SortedRun {
    block: usize,
    range: Range<usize>,
}

/// What tells the network's stores apart.
#[derive(PartialEq)]
struct NetworkStore {
    /// Z, A or B of the drawing, counted from 0. The result has a store to itself.
    letter: Option<u32>,
    /// The records of each group.
    lens: Vec<usize>,
}

/// The first step, in which each block sorts its one source.
pub(super) fn sort_blocks(cut: &RowCut) -> Vec<BlockWork> {
    let kept = cut.kept_per_block();
    let work = |block: usize| {
        let source = block * cut.block_len..cut.len.min((block + 1) * cut.block_len);
        let out = block * kept..block * kept + source.len().min(kept);
        BlockWork {
            block,
            sources: sources([source].into_iter()),
            skip: 0,
            out,
        }
    };
    (0..cut.blocks()).map(work).collect()
}

impl Schedule {
    pub(super) fn new(cut: &RowCut) -> Self {
        let run_of = |work: &BlockWork| SortedRun {
            block: work.block,
            range: work.out.clone(),
        };
        let mut groups: Vec<Vec<_>> = sort_blocks(cut)
            .chunks(cut.blocks_per_group)
            .map(|group| group.iter().map(run_of).collect())
            .collect();

        let mut schedule = Self::default();
        for number in 0..cut.tree_steps() as usize {
            schedule.order.push(number);
            schedule.steps.push(Merges {
                reads: number,
                writes: number + 1,
                work: tree_step(cut, &mut groups),
            });
        }

        // Each group is one run now.
        schedule.add_network(cut, groups.concat());
        schedule
    }

    fn add_network(&mut self, cut: &RowCut, mut groups: Vec<SortedRun>) {
        let tree_steps = self.steps.len();
        let mut stores = Vec::new();
        let mut distinct = Vec::new();

        let mut reads = tree_steps;
        for (step, store) in network_stores(cut, &groups) {
            let after = lay_out(&groups, &store.lens);
            let writes = tree_steps + 1 + position_or_push(&mut stores, store);
            let number = tree_steps + position_or_push(&mut distinct, (step, reads, writes));
            if number == self.steps.len() {
                self.steps.push(Merges {
                    reads,
                    writes,
                    work: network_step(cut, step, &groups, &after),
                });
            }

            self.order.push(number);
            reads = writes;
            groups = after;
        }
    }
}

/// Merges neighbouring runs of each group. An odd one out is copied.
fn tree_step(cut: &RowCut, groups: &mut [Vec<SortedRun>]) -> Vec<BlockWork> {
    let mut step = Vec::new();
    let mut end = 0;
    for runs in groups {
        for joined in std::mem::take(runs).chunks(cut.runs_per_merge()) {
            let records = joined.iter().map(|run| run.range.len()).sum();
            let merged = SortedRun {
                block: joined[0].block,
                range: end..end + cut.keep.min(records),
            };
            end = merged.range.end;

            let ranges = joined.iter().map(|run| run.range.clone());
            step.extend(share(cut, &merged, sources(ranges), 0));
            runs.push(merged);
        }
    }
    step
}

/// Each step of the network, and the store that it writes.
///
/// Works backwards from the wanted keys, to leave out the comparators that cannot reach them.
fn network_stores(cut: &RowCut, groups: &[SortedRun]) -> Vec<(NetworkStep, NetworkStore)> {
    let kept = |run: &SortedRun| cut.keep.min(run.range.end).saturating_sub(run.range.start);
    let mut lens: Vec<_> = groups.iter().map(kept).collect();

    let mut stores = Vec::new();
    for step in Vec::from_iter(cut.network()).into_iter().rev() {
        // A comparator that writes anything reads the whole of all its groups.
        let is_written = |group: usize| lens.get(group).is_some_and(|&len| len > 0);
        let read_of = |(group, run): (usize, &SortedRun)| {
            let is_read = step.members(group).any(is_written);
            if is_read { run.range.len() } else { 0 }
        };
        let read = groups.iter().enumerate().map(read_of).collect();

        let letter = match step.levels_left / cut.levels_per_step {
            _ if stores.is_empty() => None,
            0 => Some(0),
            steps_left => Some(2 - steps_left % 2),
        };
        stores.push((step, NetworkStore { letter, lens }));
        lens = read;
    }
    stores.reverse();
    stores
}

/// The same groups with other lengths, end to end.
fn lay_out(groups: &[SortedRun], lens: &[usize]) -> Vec<SortedRun> {
    let mut end = 0;
    let place = |(run, len): (&SortedRun, &usize)| {
        end += len;
        SortedRun {
            block: run.block,
            range: end - len..end,
        }
    };
    groups.iter().zip(lens).map(place).collect()
}

/// Merges each group with the others of its comparator. They take their parts of it in turn.
fn network_step(
    cut: &RowCut,
    step: NetworkStep,
    before: &[SortedRun],
    after: &[SortedRun],
) -> Vec<BlockWork> {
    let mut work = Vec::new();
    for (group, run) in after.iter().enumerate() {
        let ranges_below = |end: usize| {
            let members = step.members(group).take_while(move |&member| member < end);
            members.map(|member| before[member].range.clone())
        };
        let skip = ranges_below(group).map(|range| range.len()).sum();
        work.extend(share(cut, run, sources(ranges_below(before.len())), skip));
    }
    work
}

/// Shares the writing of a run among its blocks.
fn share(
    cut: &RowCut,
    run: &SortedRun,
    sources: Sources,
    skip: usize,
) -> impl Iterator<Item = BlockWork> {
    let starts = run.range.clone().step_by(cut.block_len);
    starts
        .zip(run.block..)
        .map(move |(start, block)| BlockWork {
            block,
            sources: sources.clone(),
            skip: skip + start - run.range.start,
            out: start..run.range.end.min(start + cut.block_len),
        })
}

fn sources(mut ranges: impl Iterator<Item = Range<usize>>) -> Sources {
    std::array::from_fn(|_| ranges.next().unwrap_or_default())
}

/// Where an item is in a list, to which it is added if it is new.
fn position_or_push<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    let found = list.iter().position(|other| *other == item);
    found.unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a step writes, given the store that it reads.
    fn take_step(step: &[BlockWork], old: &[usize]) -> Vec<usize> {
        assert!(step.is_sorted_by(|a, b| a.block < b.block));
        let mut new = Vec::new();
        for work in step {
            assert_eq!(work.out.start, new.len());
            let mut merged = work.sources.clone().map(|range| &old[range]).concat();
            merged.sort();
            new.extend(&merged[work.skip..][..work.out.len()]);
        }
        new
    }

    /// Follows the steps on host vectors.
    fn follow(cut: RowCut, row: &[usize]) -> Vec<usize> {
        let schedule = Schedule::new(&cut);
        let steps = cut.tree_steps() as usize + cut.network().count();
        assert_eq!(schedule.order.len(), steps);

        let mut stores = vec![take_step(&sort_blocks(&cut), row)];
        for step in schedule.order.iter().map(|&step| &schedule.steps[step]) {
            assert_ne!(step.reads, step.writes, "{cut:?}");
            stores.resize(stores.len().max(step.writes + 1), Vec::new());
            stores[step.writes] = take_step(&step.work, &stores[step.reads]);
        }
        stores.pop().unwrap()
    }

    #[test]
    fn every_small_cut_leaves_the_least_keys_in_order() {
        let shapes = [(1, 1), (2, 1), (3, 2), (1, 3), (2, 5), (4, 8)];
        for len in (1..=29).chain([70, 150, 300]) {
            let scrambled: Vec<_> = (0..len).map(|i| i * 31 % len).collect();
            let reversed: Vec<_> = (0..len).rev().collect();
            for (block_len, blocks_per_group) in shapes {
                for (keep, levels_per_step) in [1, len / 3 + 1, len]
                    .into_iter()
                    .flat_map(|keep| [(keep, 1), (keep, 2)])
                {
                    let cut = RowCut {
                        len,
                        keep,
                        block_len,
                        blocks_per_group,
                        levels_per_step,
                    };
                    let least: Vec<_> = (0..keep).collect();
                    assert_eq!(follow(cut, &scrambled), least, "{cut:?}");
                    assert_eq!(follow(cut, &reversed), least, "{cut:?}");
                }
            }
        }
    }

    #[test]
    fn rounds_share_their_last_steps() {
        for (levels_per_step, taken, distinct) in [(1, 45, 18), (2, 24, 13)] {
            let schedule = Schedule::new(&RowCut {
                len: 512,
                keep: 512,
                block_len: 1,
                blocks_per_group: 1,
                levels_per_step,
            });
            assert_eq!(schedule.order.len(), taken);
            assert_eq!(schedule.steps.len(), distinct);
        }
    }
}
