//! Chooses how to cut rows into blocks and groups: the fewest modelled cycles that fit the tiles' memory.

use std::fmt;

use codelets::sort::{Format, Positions};
use poplar_sim::{DType, Target};

use super::schedule::Cut;

/// The most blocks that a row is cut into when its tiles already have other work.
const MAX_SHARED_BLOCKS: usize = 64;
/// Groups of every size up to this are tried.
const MAX_SMALL_GROUP: usize = 8;
/// A shorter block would give its tile less work than each step of the network costs to start.
const MIN_NETWORK_BLOCK: usize = 64;

/// The sizes and types of a sort or a top-k.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortJob {
    /// The rows that are sorted independently.
    pub rows: usize,
    /// The keys of each.
    pub len: usize,
    /// The leading keys of each sorted row that are wanted.
    pub keep: usize,
    /// The type of the keys.
    pub key: DType,
    /// The type of the values that follow them, if any.
    pub value: Option<DType>,
    /// Whether the keys' positions are wanted.
    pub indices: bool,
}

/// How a [`SortJob`] is spread over the tiles. It displays as one line, fit for a log or a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortPlan {
    pub(super) job: SortJob,
    pub(super) cut: Cut,
    /// Blocks are numbered row after row, and dealt to the tiles so many at a time.
    pub(super) blocks_per_tile: usize,
    cycles: u64,
    bytes_per_tile: u64,
}

impl SortPlan {
    /// The plan for a job on a target. Sizes are brought within what an operation accepts.
    ///
    /// ```
    /// use poplar_sim::{DType, Target};
    /// use popops::{SortJob, SortPlan};
    ///
    /// let job = SortJob { rows: 1, len: 1 << 22, keep: 1 << 22, key: DType::F32, value: None, indices: false };
    /// assert!(SortPlan::new(&Target::mk2(), job).tiles() > 1000);
    /// ```
    pub fn new(target: &Target, job: SortJob) -> Self {
        let len = job.len.clamp(1, super::MAX_SORT_LEN);
        let rows = job.rows.clamp(1, poplar_sim::limits::MAX_ELEMENTS / len);
        let job = SortJob {
            rows,
            len,
            keep: job.keep.clamp(1, len),
            ..job
        };

        let shares = [target.num_tiles() / rows, target.tiles_per_ipu / rows];
        let block_counts = powers_of_two(shares[0].max(MAX_SHARED_BLOCKS)).chain(shares);
        let plans = block_counts
            .filter(|blocks| (2..=len).contains(blocks))
            .flat_map(|blocks| {
                // A power of two of groups makes the fewest steps, and small groups use the most tiles.
                let few_steps = powers_of_two(blocks).map(move |groups| (groups, blocks / groups));
                let many_tiles =
                    (1..=blocks.min(MAX_SMALL_GROUP)).map(move |size| (blocks / size, size));
                few_steps
                    .chain(many_tiles)
                    .map(move |(groups, size)| Self::costed(target, job, groups, size))
            });
        let plans =
            plans.filter(|plan| plan.cut.groups() == 1 || plan.cut.block_len >= MIN_NETWORK_BLOCK);
        // A quarter of each tile is left for the rest of the graph, if possible.
        let budget = target.usable_bytes_per_tile() / 4 * 3;
        // A job that cannot fit is spread all the same, so that the error says what each tile lacks.
        let is_crowded = |plan: &Self| {
            plan.bytes_per_tile > target.usable_bytes_per_tile()
                && 2 * plan.tiles() <= target.num_tiles()
        };
        let merit = |plan: &Self| {
            (
                is_crowded(plan),
                plan.bytes_per_tile.max(budget),
                plan.cycles,
            )
        };
        plans.fold(Self::costed(target, job, 1, 1), |best, plan| {
            std::cmp::min_by_key(best, plan, merit)
        })
    }

    /// The tiles that take part.
    pub fn tiles(&self) -> usize {
        (self.job.rows * self.cut.blocks()).div_ceil(self.blocks_per_tile)
    }

    /// The compute sets: one of local sorts, and then the merges.
    pub fn steps(&self) -> usize {
        (1 + self.cut.tree_steps() + self.cut.network_steps()) as usize
    }

    /// The columns that pass from step to step.
    pub(super) fn format(&self, descending: bool) -> Format {
        let SortJob {
            key,
            value,
            indices,
            ..
        } = self.job;
        // A tree merges neighbours and so is stable as it is. The network needs positions to break ties.
        let positions = match self.cut.groups() {
            _ if indices => Positions::All,
            1 => Positions::None,
            _ if value.is_some() => Positions::All,
            _ if key.is_float() => Positions::OfTies,
            _ => Positions::None,
        };
        Format {
            key,
            value,
            positions,
            descending,
        }
    }

    pub(super) fn tile(&self, row: usize, block: usize) -> usize {
        (row * self.cut.blocks() + block) / self.blocks_per_tile
    }

    fn costed(target: &Target, job: SortJob, groups: usize, blocks_per_group: usize) -> Self {
        let block_len = job.len.div_ceil(groups * blocks_per_group);
        let blocks_per_group = blocks_per_group.min(job.len.div_ceil(block_len));
        let mut cut = Cut {
            len: job.len,
            keep: job.keep,
            block_len,
            blocks_per_group,
        };
        if job.keep < job.len && job.keep <= block_len * blocks_per_group {
            // A run that is cut short is no longer than a group, so the tree can go on to the end.
            cut.blocks_per_group = cut.blocks();
        }
        let mut plan = Self {
            job,
            cut,
            blocks_per_tile: 1,
            cycles: 0,
            bytes_per_tile: 0,
        };
        let format = plan.format(false);
        let kept = block_len.min(job.keep);

        // A tile is left idle rather than given less than a sync's worth of work.
        let block_cycles = target.compute_cycles(format.sort_cycles(target, 1, block_len, kept));
        let worth_a_tile = target.sync_cycles.div_ceil(block_cycles.max(1)) as usize;
        let all_blocks = job.rows * cut.blocks();
        let blocks = all_blocks
            .div_ceil(target.num_tiles())
            .max(worth_a_tile)
            .min(all_blocks);
        plan.blocks_per_tile = blocks;

        let input =
            (blocks * block_len * (job.key.size() + job.value.map_or(0, DType::size))) as u64;
        let scratch = format.sort_scratch(block_len, kept) * size_of::<i64>();
        plan.cycles = target.compute_cycles(format.sort_cycles(target, blocks, block_len, kept));
        plan.bytes_per_tile = input + (blocks * kept * format.record_bytes() + scratch) as u64;
        let group_len = block_len * cut.blocks_per_group;
        for level in 0..cut.tree_steps() {
            let total = (block_len << (level + 1)).min(group_len).min(2 * job.keep);
            plan.add_merge(target, 1 << level, total, input);
        }
        for bit in (0..cut.network_rounds()).flat_map(|round| 0..=round) {
            plan.add_merge(target, cut.blocks_per_group << bit, 2 * group_len, input);
        }
        plan
    }

    /// Adds the cost of a step in which each block receives two runs of `total` records together.
    fn add_merge(&mut self, target: &Target, blocks_apart: usize, total: usize, input_bytes: u64) {
        let format = self.format(false);
        let (blocks, record) = (self.blocks_per_tile as u64, format.record_bytes() as u64);
        let written = self.cut.block_len.min(self.job.keep);
        let received = blocks * total as u64 * record;
        let sharers = total.min(self.job.keep).div_ceil(self.cut.block_len);
        let exchanged = match sharers >= target.wide_multicast_receivers {
            // Threads share memory, so each fetches only what it merges.
            _ if target.is_host() => blocks * written as u64 * record,
            true => received / 2,
            false => received,
        };
        let merges = target
            .compute_cycles(format.merge_cycles(target, total, written))
            .saturating_mul(blocks);
        let exchange =
            target.exchange_cycles_with_links(exchanged, self.link_load(target, blocks_apart));
        self.cycles = self.cycles.saturating_add(merges).saturating_add(exchange);

        let old_and_new = 2 * blocks * written as u64 * record;
        let scratch = (format.merge_scratch(target, written) * size_of::<i64>()) as u64;
        self.bytes_per_tile = self
            .bytes_per_tile
            .max(input_bytes + old_and_new + received + scratch);
    }

    /// What the links between chips carry in a step whose runs start so many blocks apart.
    fn link_load(&self, target: &Target, blocks_apart: usize) -> Option<poplar_sim::LinkLoad> {
        let on_chip = self.blocks_per_tile.saturating_mul(target.tiles_per_ipu);
        let shared_ends = (self.cut.blocks().div_ceil(on_chip) - 1).min(2);
        if shared_ends == 0 {
            return None;
        }
        // Chips do not end where runs do. On average, half that many blocks have a partner beyond each end.
        let crossing = (blocks_apart * shared_ends).div_ceil(2).min(on_chip);
        let records = (crossing * self.cut.block_len).min(self.job.keep);
        Some(poplar_sim::LinkLoad {
            bytes: (records * self.format(false).record_bytes()) as u64,
            messages: records.div_ceil(self.cut.block_len) as u64,
        })
    }
}

fn powers_of_two(up_to: usize) -> impl Iterator<Item = usize> {
    (0..=up_to.ilog2()).map(|exponent| 1 << exponent)
}

impl fmt::Display for SortPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            cut,
            cycles,
            bytes_per_tile,
            ..
        } = self;
        write!(f, "tiles {}, ", self.tiles())?;
        match cut.blocks() {
            1 => write!(f, "whole rows a tile {}", self.blocks_per_tile)?,
            blocks => write!(
                f,
                "blocks a row {blocks} × {}, tree steps {}, network steps {}",
                cut.block_len,
                cut.tree_steps(),
                cut.network_steps()
            )?,
        }
        write!(f, ", cycles ~{cycles}, bytes a tile ~{bytes_per_tile}")
    }
}
