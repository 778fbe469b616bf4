//! Chooses how to cut rows into blocks and groups.
//!
//! Of the ways that fit the tiles' memory, the planner takes the one with the fewest modelled
//! cycles, within a [budget](crate::budget) of vertices. The budget matters only on machines larger
//! than a chip. There, cycles alone would spread one row over every tile, and a network over `b`
//! blocks runs some `b log²b` vertices. For 4M keys, sixteen chips would save a fraction of the
//! cycles, and need over twenty times the vertices.

use std::fmt;

use poplar_sim::Target;
use poplar_sim::limits::MAX_ELEMENTS;

use super::cut::MAX_LEVELS_PER_STEP;
use super::job::{MAX_SORT_LEN, SortJob};
use super::spread::{Grouping, SortEstimate, SortSpread};
use crate::budget::{affordable_tiles, free_tiles, paid_vertices};

/// The most blocks that a row is cut into when its tiles already have other work.
const MAX_SHARED_BLOCKS: usize = 64;
/// Groups of every size up to this are tried.
const MAX_SMALL_GROUP: usize = 8;
/// A shorter block would give its tile less work than each step of the network costs to start.
const MIN_NETWORK_BLOCK: usize = 64;
/// Simulating a vertex takes about as long as writing this many records does.
const RECORDS_PER_VERTEX: usize = 1024;

/// How a [`SortJob`] is spread over the tiles. It displays as one line, fit for a log or a
/// snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortPlan {
    pub(super) spread: SortSpread,
    estimate: SortEstimate,
}

impl SortPlan {
    /// The plan for a job on a target. Sizes are brought within what an operation accepts.
    ///
    /// ```
    /// use poplar_sim::{DType, Target};
    /// use popops::{SortJob, SortPlan};
    ///
    /// let job = SortJob {
    ///     rows: 1,
    ///     len: 1 << 22,
    ///     keep: 1 << 22,
    ///     key: DType::F32,
    ///     value: None,
    ///     indices: false,
    /// };
    /// assert!(SortPlan::new(&Target::mk2(), job).tiles() > 1000);
    /// ```
    pub fn new(target: &Target, job: SortJob) -> Self {
        let len = job.len.clamp(1, MAX_SORT_LEN);
        let job = SortJob {
            rows: job.rows.clamp(1, MAX_ELEMENTS / len),
            len,
            keep: job.keep.clamp(1, len),
            ..job
        };
        Self::best(target, job, vertex_budget(target, job))
    }

    /// The tiles that take part.
    pub fn tiles(&self) -> usize {
        self.spread.tiles()
    }

    /// The steps of a run: one of local sorts, and then the merges.
    pub fn steps(&self) -> usize {
        let cut = self.spread.cut;
        1 + cut.tree_steps() as usize + cut.network().count()
    }

    fn best(target: &Target, job: SortJob, vertex_budget: usize) -> Self {
        let tiles = affordable_tiles(target, job.keys());
        let usable = target.usable_bytes_per_tile();
        // A quarter of each tile is left for the rest of the graph, if possible.
        let memory_budget = usable / 4 * 3;

        // Less is better, and the first difference decides. Within a budget, all plans tie.
        let merit = |plan: &Self| {
            let estimate = plan.estimate;
            // A job that cannot fit is spread all the same, so that the error says what a tile
            // lacks.
            let is_crowded = estimate.bytes_per_tile > usable && 2 * plan.tiles() <= tiles;
            // Past the budget, what counts is all the simulator's work, in units of a vertex.
            let excess = match estimate.vertices > vertex_budget {
                true => estimate.vertices + estimate.records / RECORDS_PER_VERTEX,
                false => 0,
            };
            (
                is_crowded,
                estimate.bytes_per_tile.max(memory_budget),
                excess,
                estimate.cycles,
            )
        };
        let priced = |spread: SortSpread| Self {
            spread,
            estimate: spread.estimate(target),
        };

        let whole_rows = priced(SortSpread::new(target, job, Grouping::WHOLE_ROWS));
        cuts(target, job)
            .map(priced)
            .fold(whole_rows, |best, plan| {
                std::cmp::min_by_key(best, plan, merit)
            })
    }
}

/// The vertices that a plan may have, unless it needs more to fit in memory: as many as on one
/// chip, or as many as its keys pay for.
fn vertex_budget(target: &Target, job: SortJob) -> usize {
    let one_chip = target.clone().with_ipus(1);
    match one_chip.and_then(|chip| chip.with_tiles(free_tiles(target))) {
        Ok(chip) if chip.num_tiles() < target.num_tiles() => {
            let on_one_chip = SortPlan::best(&chip, job, usize::MAX).estimate.vertices;
            on_one_chip.max(paid_vertices(target, job.keys()))
        }
        _ => usize::MAX,
    }
}

/// The ways worth trying to cut each row into several blocks.
fn cuts(target: &Target, job: SortJob) -> impl Iterator<Item = SortSpread> {
    let share_of_machine = affordable_tiles(target, job.keys()) / job.rows;
    let share_of_chip = free_tiles(target) / job.rows;
    let block_counts = powers_of_two(share_of_machine.max(MAX_SHARED_BLOCKS))
        .chain([share_of_machine, share_of_chip])
        .filter(move |blocks| (2..=job.len).contains(blocks));

    // A power of two of groups makes the fewest steps, and small groups use the most tiles.
    let groupings = block_counts.flat_map(|blocks| {
        let few_steps = powers_of_two(blocks).map(move |groups| (groups, blocks / groups));
        let many_tiles = (1..=blocks.min(MAX_SMALL_GROUP)).map(move |size| (blocks / size, size));
        few_steps.chain(many_tiles)
    });
    // The network spares a tile from receiving whole runs. Threads share memory and receive
    // nothing, so one tree serves them best.
    groupings
        .filter(|&(groups, _)| groups == 1 || !target.is_host())
        .flat_map(|(groups, blocks_per_group)| {
            (1..=MAX_LEVELS_PER_STEP).map(move |levels_per_step| Grouping {
                groups,
                blocks_per_group,
                levels_per_step,
            })
        })
        .map(move |grouping| SortSpread::new(target, job, grouping))
        .filter(|spread| spread.cut.groups() == 1 || spread.cut.block_len >= MIN_NETWORK_BLOCK)
}

fn powers_of_two(up_to: usize) -> impl Iterator<Item = usize> {
    (0..=up_to.ilog2()).map(|exponent| 1 << exponent)
}

impl fmt::Display for SortPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cut = self.spread.cut;
        write!(f, "tiles {}, ", self.tiles())?;
        match cut.blocks() {
            1 => write!(f, "whole rows a tile {}", self.spread.blocks_per_tile)?,
            blocks => write!(
                f,
                "blocks a row {blocks} × {}, runs a merge {}, tree steps {}, network steps {}",
                cut.block_len,
                cut.runs_per_merge(),
                cut.tree_steps(),
                cut.network().count()
            )?,
        }
        write!(
            f,
            ", cycles ~{}, bytes a tile ~{}",
            self.estimate.cycles, self.estimate.bytes_per_tile
        )
    }
}
