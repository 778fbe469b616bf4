//! Which block merges what at each step, for one row. Knows nothing of tensors, tiles or cost.
//!
//! The sorted blocks of a group merge in a tree, keeping no more than is wanted of each run. The
//! groups then pass through a bitonic network whose comparator is a merge, split between the two
//! groups:
//!
//! ```text
//! blocks   0 1 2 3 4 5 6 7     4 groups of 2
//! tree     └─┘ └─┘ └─┘ └─┘
//! network   └───┘   └───┘
//!           │   └───┘   │      a round opens by pairing mirror images, so every comparator
//!           └───────────┘      ascends, and those that reach past the end can be left out
//!           └───┘   └───┘
//! ```
//!
//! Invariant: after each step, the runs lie end to end in a new row, and a block writes at most one
//! stretch of it.

use std::ops::Range;

/// How a row is cut up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RowCut {
    pub(super) len: usize,
    /// The leading keys of the sorted row that are wanted.
    pub(super) keep: usize,
    pub(super) block_len: usize,
    pub(super) blocks_per_group: usize,
}

/// One block's share of a step: it skips some of the merge of two ranges of the old row, and writes
/// the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct BlockWork {
    pub(super) block: usize,
    pub(super) sources: [Range<usize>; 2],
    pub(super) skip: usize,
    pub(super) out: Range<usize>,
}

/// A sorted range of a row, held by the blocks from `block` on.
#[derive(Clone)]
struct SortedRun {
    block: usize,
    range: Range<usize>,
}

impl RowCut {
    pub(super) fn blocks(&self) -> usize {
        self.len.div_ceil(self.block_len)
    }

    pub(super) fn groups(&self) -> usize {
        self.blocks().div_ceil(self.blocks_per_group)
    }

    pub(super) fn group_len(&self) -> usize {
        self.block_len * self.blocks_per_group
    }

    /// The most records that a block writes in a step.
    pub(super) fn kept_per_block(&self) -> usize {
        self.block_len.min(self.keep)
    }

    /// The steps of the tree within a group.
    pub(super) fn tree_steps(&self) -> u32 {
        self.blocks_per_group.next_power_of_two().ilog2()
    }

    /// The rounds of the network over groups. Each has one step more than the one before.
    pub(super) fn network_rounds(&self) -> u32 {
        self.groups().next_power_of_two().ilog2()
    }

    /// The steps of all those rounds.
    pub(super) fn network_steps(&self) -> u32 {
        let rounds = self.network_rounds();
        rounds * (rounds + 1) / 2
    }

    /// The first step, in which each block sorts its one source.
    pub(super) fn blocks_step(&self) -> Vec<BlockWork> {
        let kept = self.kept_per_block();
        let work = |block: usize| {
            let source = block * self.block_len..self.len.min((block + 1) * self.block_len);
            let out = block * kept..block * kept + source.len().min(kept);
            BlockWork {
                block,
                sources: [source, 0..0],
                skip: 0,
                out,
            }
        };
        (0..self.blocks()).map(work).collect()
    }

    /// [`Self::blocks_step`], and then the merges.
    pub(super) fn steps(&self) -> Vec<Vec<BlockWork>> {
        let first = self.blocks_step();
        let run_of = |work: &BlockWork| SortedRun {
            block: work.block,
            range: work.out.clone(),
        };
        let mut groups: Vec<Vec<_>> = first
            .chunks(self.blocks_per_group)
            .map(|group| group.iter().map(run_of).collect())
            .collect();

        let mut steps = vec![first];
        for _ in 0..self.tree_steps() {
            steps.push(self.tree_step(&mut groups));
        }

        // Each group is one run now.
        let mut runs = groups.concat();
        for (mask, wanted) in self.network_demands(&runs) {
            steps.push(self.network_step(&mut runs, mask, &wanted));
        }
        steps
    }

    /// Merges neighbouring runs of each group. An odd one out is copied.
    fn tree_step(&self, groups: &mut [Vec<SortedRun>]) -> Vec<BlockWork> {
        let mut step = Vec::new();
        let mut end = 0;
        for runs in groups {
            for pair in std::mem::take(runs).chunks(2) {
                let sources = [range_of(pair, 0), range_of(pair, 1)];
                let len = self.keep.min(sources[0].len() + sources[1].len());
                let merged = SortedRun {
                    block: pair[0].block,
                    range: end..end + len,
                };
                end += len;

                step.extend(self.share(&merged, sources, 0));
                runs.push(merged);
            }
        }
        step
    }

    /// For each step of the network, its mask and how much of each group it must write. Group `g`
    /// meets group `g ^ mask`.
    ///
    /// Works backwards from the wanted keys, to leave out the comparators that cannot reach them.
    fn network_demands(&self, groups: &[SortedRun]) -> Vec<(usize, Vec<usize>)> {
        let masks = (0..self.network_rounds()).flat_map(|round| {
            let mirror = (2 << round) - 1;
            std::iter::once(mirror).chain((0..round).rev().map(|bit| 1usize << bit))
        });
        let kept = |run: &SortedRun| self.keep.min(run.range.end).saturating_sub(run.range.start);

        let mut demands = Vec::new();
        let mut wanted: Vec<_> = groups.iter().map(kept).collect();
        for mask in masks.rev() {
            // A comparator that writes anything reads the whole of both its groups.
            let is_written = |group: usize| wanted.get(group).is_some_and(|&len| len > 0);
            let read_of = |(group, run): (usize, &SortedRun)| {
                let is_read = is_written(group) || is_written(group ^ mask);
                if is_read { run.range.len() } else { 0 }
            };
            let read = groups.iter().enumerate().map(read_of).collect();

            demands.push((mask, wanted));
            wanted = read;
        }
        demands.reverse();
        demands
    }

    /// Merges each group with its partner. The lower takes the front, and the upper the rest.
    fn network_step(
        &self,
        groups: &mut [SortedRun],
        mask: usize,
        wanted: &[usize],
    ) -> Vec<BlockWork> {
        let before = groups.to_vec();
        let mut step = Vec::new();
        let mut end = 0;
        for (group, (run, len)) in groups.iter_mut().zip(wanted).enumerate() {
            let lower = group.min(group ^ mask);
            let upper = group.max(group ^ mask);
            let sources = [range_of(&before, lower), range_of(&before, upper)];
            let skip = if group == lower { 0 } else { sources[0].len() };

            run.range = end..end + len;
            end += len;
            step.extend(self.share(run, sources, skip));
        }
        step
    }

    /// Shares the writing of a run among its blocks.
    fn share(
        &self,
        run: &SortedRun,
        sources: [Range<usize>; 2],
        skip: usize,
    ) -> impl Iterator<Item = BlockWork> {
        let starts = run.range.clone().step_by(self.block_len);
        starts
            .zip(run.block..)
            .map(move |(start, block)| BlockWork {
                block,
                sources: sources.clone(),
                skip: skip + start - run.range.start,
                out: start..run.range.end.min(start + self.block_len),
            })
    }
}

/// Where a run lies. One past the end is empty.
fn range_of(runs: &[SortedRun], index: usize) -> Range<usize> {
    runs.get(index).map_or(0..0, |run| run.range.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Follows the steps on a host vector.
    fn follow(cut: RowCut, row: &[usize]) -> Vec<usize> {
        let steps = cut.steps();
        assert_eq!(
            steps.len() as u32,
            1 + cut.tree_steps() + cut.network_steps()
        );
        steps.iter().fold(row.to_vec(), |old, step| {
            assert!(step.is_sorted_by(|a, b| a.block < b.block), "{cut:?}");
            let mut new = Vec::new();
            for work in step {
                assert_eq!(work.out.start, new.len(), "{cut:?}");
                let mut merged = work.sources.clone().map(|range| &old[range]).concat();
                merged.sort();
                new.extend(&merged[work.skip..][..work.out.len()]);
            }
            new
        })
    }

    #[test]
    fn every_small_cut_leaves_the_least_keys_in_order() {
        for len in 1..=29 {
            let scrambled: Vec<_> = (0..len).map(|i| i * 31 % len).collect();
            let reversed: Vec<_> = (0..len).rev().collect();
            for (block_len, blocks_per_group) in [(1, 1), (2, 1), (3, 2), (1, 3), (2, 5), (4, 8)] {
                for keep in [1, len / 3 + 1, len] {
                    let cut = RowCut {
                        len,
                        keep,
                        block_len,
                        blocks_per_group,
                    };
                    let least: Vec<_> = (0..keep).collect();
                    assert_eq!(follow(cut, &scrambled), least, "{cut:?}");
                    assert_eq!(follow(cut, &reversed), least, "{cut:?}");
                }
            }
        }
    }
}
