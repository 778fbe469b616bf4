//! How one row is cut into blocks and groups, and the shape of the merges that follow.
//!
//! The sorted blocks of a group merge in a tree. The groups then pass through a bitonic network
//! whose comparator is a merge, split among the groups that it joins:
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
//! A step may take two of these *levels* at once, by merging four runs. Two levels of a round leave
//! the four groups that they join in order, so one merge of all four does the same.

use codelets::sort::MAX_RUNS;

/// The most levels that one step takes.
pub(super) const MAX_LEVELS_PER_STEP: u32 = MAX_RUNS.ilog2();

/// How a row is cut up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct RowCut {
    pub(super) len: usize,
    /// The leading keys of the sorted row that are wanted.
    pub(super) keep: usize,
    pub(super) block_len: usize,
    pub(super) blocks_per_group: usize,
    pub(super) levels_per_step: u32,
}

/// A step of the network. The groups that it joins differ in `levels` bits of their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NetworkStep {
    pub(super) levels: u32,
    /// The levels of its round that are still to come, which is also the lowest of those bits.
    pub(super) levels_left: u32,
    /// Whether it opens a round, so that the upper half of each comparator is a mirror image.
    is_mirrored: bool,
}

impl NetworkStep {
    /// The groups that a group is merged with, and itself, in order. Some may be past the end.
    pub(super) fn members(self, group: usize) -> impl Iterator<Item = usize> {
        let runs = 1 << self.levels;
        let low_bits = (1 << self.levels_left) - 1;
        let mirror = move |run: usize| match self.is_mirrored && run >= runs / 2 {
            true => low_bits,
            false => 0,
        };

        let own_run = (group >> self.levels_left) % runs;
        let first = group ^ own_run << self.levels_left ^ mirror(own_run);
        (0..runs).map(move |run| first ^ run << self.levels_left ^ mirror(run))
    }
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

    /// The most runs that one merge joins.
    pub(super) fn runs_per_merge(&self) -> usize {
        1 << self.levels_per_step
    }

    /// The steps of the tree within a group.
    pub(super) fn tree_steps(&self) -> u32 {
        let levels = self.blocks_per_group.next_power_of_two().ilog2();
        levels.div_ceil(self.levels_per_step)
    }

    /// The steps of the network over the groups. Round `r` has `r` levels.
    pub(super) fn network(&self) -> impl Iterator<Item = NetworkStep> + use<> {
        let per_step = self.levels_per_step;
        let rounds = self.groups().next_power_of_two().ilog2();

        // A round of one step sorts its groups whatever their order, so it needs none before it.
        (per_step.min(rounds).max(1)..=rounds).flat_map(move |round| {
            // The first step takes any odd level, so that all rounds end with the same steps.
            (0..round.div_ceil(per_step)).rev().map(move |steps_left| {
                let levels_left = steps_left * per_step;
                NetworkStep {
                    levels: per_step.min(round - levels_left),
                    levels_left,
                    is_mirrored: round - levels_left <= per_step,
                }
            })
        })
    }
}
