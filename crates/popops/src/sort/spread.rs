//! One way to spread a sort over the tiles, and what it would cost.
//!
//! The estimate follows the steps of the [schedule](super::schedule) by their sizes alone, so the
//! planner can try hundreds of ways without listing the vertices of any.

use codelets::sort::{Positions, RecordFormat};
use poplar_sim::{DType, LinkLoad, Target};

use super::cut::RowCut;
use super::job::SortJob;
use crate::budget::affordable_tiles;

/// How the rows of a job are cut into blocks, and where the blocks go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SortSpread {
    pub(super) job: SortJob,
    pub(super) cut: RowCut,
    /// Blocks are numbered row after row, and dealt to the tiles so many at a time.
    pub(super) blocks_per_tile: usize,
}

/// What the planner chooses. A row may turn out to need fewer groups or blocks.
#[derive(Clone, Copy)]
pub(super) struct Grouping {
    pub(super) groups: usize,
    pub(super) blocks_per_group: usize,
    pub(super) levels_per_step: u32,
}

impl Grouping {
    pub(super) const WHOLE_ROWS: Self = Self {
        groups: 1,
        blocks_per_group: 1,
        levels_per_step: 1,
    };
}

/// What a [`SortSpread`] costs the machine, and the simulator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SortEstimate {
    pub(super) cycles: u64,
    /// In the step that needs most.
    pub(super) bytes_per_tile: u64,
    /// Those that a run executes, at most: a top-k leaves out parts of the network.
    pub(super) vertices: usize,
    /// The records that they write.
    pub(super) records: usize,
}

/// A step in which runs merge.
struct MergeStep {
    /// Those of one merge.
    runs: usize,
    /// From the first block of one run to that of the nearest other.
    blocks_apart: usize,
    /// The records of all the runs together.
    records: usize,
    /// The blocks of a row that write part of a result.
    writers: usize,
}

impl SortSpread {
    pub(super) fn new(target: &Target, job: SortJob, grouping: Grouping) -> Self {
        let block_len = job
            .len
            .div_ceil(grouping.groups * grouping.blocks_per_group);
        let mut cut = RowCut {
            len: job.len,
            keep: job.keep,
            block_len,
            blocks_per_group: grouping.blocks_per_group.min(job.len.div_ceil(block_len)),
            levels_per_step: grouping.levels_per_step,
        };
        if job.keep < job.len && job.keep <= cut.group_len() {
            // A run that is cut short is no longer than a group, so the tree can go on to the end.
            cut.blocks_per_group = cut.blocks();
        }
        let mut spread = Self {
            job,
            cut,
            blocks_per_tile: 1,
        };

        // A tile is left idle rather than given less than a sync's worth of work.
        let block_cycles = spread.sort_cycles(target, 1).max(1);
        let worth_a_tile = target.sync_cycles.div_ceil(block_cycles) as usize;
        let all_blocks = job.rows * cut.blocks();
        let even_share = all_blocks.div_ceil(affordable_tiles(target, job.keys()));
        spread.blocks_per_tile = even_share.max(worth_a_tile).min(all_blocks);
        spread
    }

    /// The tiles that take part.
    pub(super) fn tiles(&self) -> usize {
        (self.job.rows * self.cut.blocks()).div_ceil(self.blocks_per_tile)
    }

    pub(super) fn tile(&self, row: usize, block: usize) -> usize {
        (row * self.cut.blocks() + block) / self.blocks_per_tile
    }

    /// The rows that one vertex sorts. Only whole rows share a vertex.
    pub(super) fn rows_per_vertex(&self) -> usize {
        match self.cut.blocks() {
            1 => self.blocks_per_tile,
            _ => 1,
        }
    }

    /// The columns that pass from step to step.
    pub(super) fn format(&self, descending: bool) -> RecordFormat {
        // A tree merges neighbours and so is stable as it is. The network needs positions to break
        // ties, wherever equal keys can be told apart.
        let positions = match self.cut.groups() {
            _ if self.job.indices => Positions::All,
            1 => Positions::None,
            _ if self.job.value.is_some() => Positions::All,
            _ if self.job.key.is_float() => Positions::OfTies,
            _ => Positions::None,
        };
        RecordFormat {
            key: self.job.key,
            value: self.job.value,
            positions,
            descending,
        }
    }

    pub(super) fn estimate(&self, target: &Target) -> SortEstimate {
        let format = self.format(false);
        let blocks = self.blocks_per_tile;
        let kept = self.cut.kept_per_block();

        // The input stays on its tiles throughout.
        let input_record = self.job.key.size() + self.job.value.map_or(0, DType::size);
        let input = (blocks * self.cut.block_len * input_record) as u64;
        let written = (blocks * kept * format.record_bytes()) as u64;
        let sort_scratch = scratch_bytes(format.sort_scratch(target, self.cut.block_len, kept));
        let merge_scratch = scratch_bytes(format.merge_scratch(target, kept));

        let mut total = SortEstimate {
            cycles: self.sort_cycles(target, blocks),
            bytes_per_tile: input + written + sort_scratch,
            vertices: self.job.rows.div_ceil(self.rows_per_vertex()) * self.cut.blocks(),
            records: self.job.rows * self.cut.blocks() * kept,
        };
        for step in self.merge_steps() {
            // A tile holds what it wrote in the step before, the runs, and what it writes now.
            let received = (blocks * step.records * format.record_bytes()) as u64;
            let bytes = input + written + received + written + merge_scratch;

            total.cycles = total.cycles.saturating_add(self.step_cycles(target, &step));
            total.bytes_per_tile = total.bytes_per_tile.max(bytes);
            total.vertices += self.job.rows * step.writers;
            total.records += self.job.rows * step.writers * kept;
        }
        total
    }

    /// The cycles in which a tile sorts so many blocks.
    fn sort_cycles(&self, target: &Target, blocks: usize) -> u64 {
        let format = self.format(false);
        let kept = self.cut.kept_per_block();
        target.compute_cycles(format.sort_cycles(target, blocks, self.cut.block_len, kept))
    }

    /// The steps of the tree, and then those of the network.
    fn merge_steps(&self) -> impl Iterator<Item = MergeStep> {
        let cut = self.cut;
        let tree = (0..cut.tree_steps()).map(move |step| {
            let blocks_apart = cut.runs_per_merge().pow(step);
            let blocks_merged = cut
                .blocks_per_group
                .min(blocks_apart * cut.runs_per_merge());
            let runs = blocks_merged.div_ceil(blocks_apart);
            let merges = cut.groups() * cut.blocks_per_group.div_ceil(blocks_merged);
            let writers_of_each = blocks_merged.min(cut.keep.div_ceil(cut.block_len));
            MergeStep {
                runs,
                blocks_apart,
                records: (blocks_merged * cut.block_len).min(runs * cut.keep),
                writers: (merges * writers_of_each).min(cut.blocks()),
            }
        });

        let network = cut.network().map(move |step| {
            let runs = cut.groups().min(1 << step.levels);
            MergeStep {
                runs,
                blocks_apart: cut.blocks_per_group << step.levels_left,
                records: runs * cut.group_len(),
                writers: cut.blocks(),
            }
        });
        tree.chain(network)
    }

    fn step_cycles(&self, target: &Target, step: &MergeStep) -> u64 {
        let format = self.format(false);
        let kept = self.cut.kept_per_block();
        let one_merge =
            target.compute_cycles(format.merge_cycles(target, step.runs, step.records, kept));
        let merges = one_merge.saturating_mul(self.blocks_per_tile as u64);

        let sharers = step.records.min(self.job.keep).div_ceil(self.cut.block_len);
        let bytes =
            |records: usize| (self.blocks_per_tile * records * format.record_bytes()) as u64;
        let exchanged = if target.is_host() {
            // Threads share memory, so each fetches only what it merges.
            bytes(kept)
        } else if sharers >= target.wide_multicast_receivers {
            bytes(step.records) / 2
        } else {
            bytes(step.records)
        };
        let links = self.link_load(target, step);
        merges.saturating_add(target.exchange_cycles_with_links(exchanged, links))
    }

    /// What the links between chips carry in a step.
    fn link_load(&self, target: &Target, step: &MergeStep) -> Option<LinkLoad> {
        let on_chip = self.blocks_per_tile.saturating_mul(target.tiles_per_ipu);
        let shared_ends = (self.cut.blocks().div_ceil(on_chip) - 1).min(2);
        if shared_ends == 0 {
            return None;
        }

        // Chips do not end where runs do. On average, half the blocks between two runs have their
        // partners beyond each end.
        let crossing = |run: usize| {
            (run * step.blocks_apart * shared_ends)
                .div_ceil(2)
                .min(on_chip)
        };
        let records_of = |run: usize| (crossing(run) * self.cut.block_len).min(self.job.keep);
        let records: usize = (1..step.runs).map(records_of).sum();
        Some(LinkLoad {
            bytes: (records * self.format(false).record_bytes()) as u64,
            messages: records.div_ceil(self.cut.block_len) as u64,
        })
    }
}

fn scratch_bytes(words: usize) -> u64 {
    (words * size_of::<i64>()) as u64
}
