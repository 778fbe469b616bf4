//! Which block merges what at each step, for one row. Knows nothing of tensors, tiles or cost.
//!
//! The sorted blocks of a group merge in a tree, keeping no more than is wanted of each run. The groups
//! then pass through a bitonic network whose comparator is a merge, split between the two groups:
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
//! Invariant: after each step, the runs lie end to end in a new row, and a block writes at most one piece.

use std::ops::Range;

/// How a row is cut up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cut {
    pub(super) len: usize,
    /// The leading keys of the sorted row that are wanted.
    pub(super) keep: usize,
    pub(super) block_len: usize,
    pub(super) blocks_per_group: usize,
}

/// One block's share of a step: it skips some of the merge of two ranges of the old row, and writes the rest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Piece {
    pub(super) block: usize,
    pub(super) sources: [Range<usize>; 2],
    pub(super) skip: usize,
    pub(super) out: Range<usize>,
}

/// A sorted range of a row, held by the blocks from `block` on.
#[derive(Clone)]
struct Run {
    block: usize,
    range: Range<usize>,
}

impl Cut {
    pub(super) fn blocks(&self) -> usize {
        self.len.div_ceil(self.block_len)
    }

    pub(super) fn groups(&self) -> usize {
        self.blocks().div_ceil(self.blocks_per_group)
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
    pub(super) fn blocks_step(&self) -> Vec<Piece> {
        let kept = self.block_len.min(self.keep);
        let piece = |block: usize| {
            let source = block * self.block_len..self.len.min((block + 1) * self.block_len);
            let out = block * kept..block * kept + source.len().min(kept);
            Piece {
                block,
                sources: [source, 0..0],
                skip: 0,
                out,
            }
        };
        (0..self.blocks()).map(piece).collect()
    }

    /// [`Self::blocks_step`], and then the merges.
    pub(super) fn steps(&self) -> Vec<Vec<Piece>> {
        let first = self.blocks_step();
        let runs: Vec<_> = first
            .iter()
            .map(|piece| Run {
                block: piece.block,
                range: piece.out.clone(),
            })
            .collect();
        let mut groups: Vec<_> = runs
            .chunks(self.blocks_per_group)
            .map(<[Run]>::to_vec)
            .collect();
        let mut steps = vec![first];
        steps.extend((0..self.tree_steps()).map(|_| self.tree_step(&mut groups)));
        steps.extend(self.network(groups.concat()));
        steps
    }

    /// Merges neighbouring runs of each group.
    fn tree_step(&self, groups: &mut [Vec<Run>]) -> Vec<Piece> {
        let mut pieces = Vec::new();
        let mut end = 0;
        for runs in groups {
            let mut merge = |pair: &[Run]| {
                let sources = [
                    pair[0].range.clone(),
                    pair.get(1).map_or(0..0, |run| run.range.clone()),
                ];
                let len = self.keep.min(sources[0].len() + sources[1].len());
                let merged = Run {
                    block: pair[0].block,
                    range: end..end + len,
                };
                end += len;
                pieces.extend(self.share(&merged, sources, 0));
                merged
            };
            *runs = runs.chunks(2).map(&mut merge).collect();
        }
        pieces
    }

    /// The network's steps, without the pieces that cannot reach the wanted keys.
    fn network(&self, mut groups: Vec<Run>) -> Vec<Vec<Piece>> {
        let lens: Vec<_> = groups.iter().map(|run| run.range.len()).collect();
        let partner_masks = (0..self.network_rounds()).flat_map(|round| {
            std::iter::once((2 << round) - 1).chain((0..round).rev().map(|bit| 1usize << bit))
        });

        // Working backwards, how much of each group each step must write.
        let mut wanted: Vec<_> = groups
            .iter()
            .map(|run| {
                run.range
                    .len()
                    .min(self.keep.saturating_sub(run.range.start))
            })
            .collect();
        let mut demands = Vec::new();
        for mask in partner_masks.rev() {
            let is_read = |group: usize| {
                wanted[group] > 0 || wanted.get(group ^ mask).is_some_and(|&len| len > 0)
            };
            let read = (0..lens.len())
                .map(|group| if is_read(group) { lens[group] } else { 0 })
                .collect();
            demands.push((mask, std::mem::replace(&mut wanted, read)));
        }

        let step = |(mask, wanted): (usize, Vec<usize>)| {
            let (old, mut pieces, mut end) = (groups.clone(), Vec::new(), 0);
            for (group, (run, len)) in groups.iter_mut().zip(wanted).enumerate() {
                let pair = [group.min(group ^ mask), group.max(group ^ mask)];
                let sources =
                    pair.map(|source| old.get(source).map_or(0..0, |run| run.range.clone()));
                let skip = if group == pair[0] {
                    0
                } else {
                    sources[0].len()
                };
                run.range = end..end + len;
                end += len;
                pieces.extend(self.share(run, sources, skip));
            }
            pieces
        };
        demands.into_iter().rev().map(step).collect()
    }

    /// Shares the writing of a run among its blocks.
    fn share(
        &self,
        run: &Run,
        sources: [Range<usize>; 2],
        skip: usize,
    ) -> impl Iterator<Item = Piece> {
        run.range
            .clone()
            .step_by(self.block_len)
            .zip(run.block..)
            .map(move |(start, block)| Piece {
                block,
                sources: sources.clone(),
                skip: skip + start - run.range.start,
                out: start..run.range.end.min(start + self.block_len),
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Follows the steps on a host vector.
    fn follow(cut: Cut, row: &[usize]) -> Vec<usize> {
        let steps = cut.steps();
        assert_eq!(
            steps.len() as u32,
            1 + cut.tree_steps() + cut.network_steps()
        );
        steps.iter().fold(row.to_vec(), |old, pieces| {
            assert!(pieces.is_sorted_by(|a, b| a.block < b.block), "{cut:?}");
            let mut new = Vec::new();
            for piece in pieces {
                assert_eq!(piece.out.start, new.len(), "{cut:?}");
                let mut merged = piece.sources.clone().map(|range| &old[range]).concat();
                merged.sort();
                new.extend(&merged[piece.skip..][..piece.out.len()]);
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
                    let cut = Cut {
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
