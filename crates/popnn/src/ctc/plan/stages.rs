//! Plans the stages of one frame: how candidates are shared out, sorted and fed with frames.

use std::fmt;
use std::ops::Range;

use codelets::ctc::{Beam, Spelling, UpdateBeams, cost, extension_count};
use poplar_sim::Target;

use super::{Plan, VERTEX_BYTES};
use crate::strategy::Estimate;

const FIRST_GROUP_LENS: [usize; 6] = [usize::MAX, 16, 32, 64, 128, 256];
const FAN_INS: [usize; 5] = [usize::MAX, 16, 8, 4, 2];

#[derive(Clone, Debug, PartialEq)]
pub(in crate::ctc) struct Stages {
    width: usize,
    extensions: usize,
    copies_per_tile: usize,
    extensions_per_tile: usize,
    pub(in crate::ctc) sort: Vec<SortStage>,
    /// The slots that one relay chooses among.
    pub(in crate::ctc) relay_fan_in: usize,
}

/// Some items of an entry, and the position among its tiles that works on them.
#[derive(Clone)]
pub(in crate::ctc) struct Part {
    pub(in crate::ctc) items: Range<usize>,
    pub(in crate::ctc) position: usize,
}

/// Takes `len` candidates in sorted runs of `run_len`, and leaves the best of each group in order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::ctc) struct SortStage {
    pub(in crate::ctc) len: usize,
    pub(in crate::ctc) run_len: usize,
    pub(in crate::ctc) keep: usize,
    group_len: usize,
    ranks_per_tile: usize,
}

fn parts(items: Range<usize>, each: usize, first_position: usize) -> impl Iterator<Item = Part> {
    let starts = items.clone().step_by(each).zip(first_position..);
    starts.map(move |(start, position)| Part {
        items: start..items.end.min(start + each),
        position,
    })
}

/// Spreads items evenly, but leaves a tile idle rather than give it less than a sync's worth of work.
fn per_tile(target: &Target, tiles: usize, items: usize, cycles_each: u64) -> usize {
    let worth_a_tile = target
        .sync_cycles
        .div_ceil(target.workers as u64 * cycles_each) as usize;
    items
        .div_ceil(tiles.max(1) * target.workers)
        .max(worth_a_tile)
        .max(1)
        * target.workers
}

impl Plan {
    /// One superstep of all the entries on a tile, in which each receives `bytes` and has `waves` vertices.
    fn step_cycles(&self, bytes: usize, waves: usize, worker_cycles: u64) -> u64 {
        let exchange = if self.tiles_per_entry > 1 {
            self.target.exchange_cycles(bytes as u64)
        } else {
            0
        };
        exchange
            + self.entries_per_tile() * waves as u64 * self.target.compute_cycles(worker_cycles)
    }

    fn slot_bytes(&self) -> usize {
        4 * self.format().slot_last_log_probs().end
    }

    fn relay_cycles(&self, fan_in: usize) -> u64 {
        let levels = std::iter::successors(Some(self.holders_per_entry()), |slots| {
            Some(slots.div_ceil(fan_in))
        });
        let moving = cost::moving(&self.target, self.slot_bytes() / 4);
        levels
            .take_while(|&slots| slots > 1)
            .map(|slots| self.step_cycles(slots.min(fan_in) * self.slot_bytes(), 1, moving))
            .sum()
    }
}

impl Stages {
    pub(super) fn new(plan: &Plan) -> Self {
        let (target, tiles, width) = (&plan.target, plan.tiles_per_entry, plan.params.beam_width);
        let extensions = extension_count(width, plan.format().shortlist_len());
        let (copy_cycles, extension_cycles) =
            (cost::COPY + cost::MERGE, cost::EXTEND + cost::SELECT);
        let copy_work = width as u64 * copy_cycles;
        let copy_tiles = (tiles as u64 * copy_work)
            .div_ceil(copy_work + extensions as u64 * extension_cycles)
            as usize;

        let sorts = FIRST_GROUP_LENS.into_iter().flat_map(|first| {
            FAN_INS.map(|later| {
                sort_stages(plan, width + extensions, |stage, _| {
                    if stage == 0 { first } else { later }
                })
            })
        });
        Self {
            width,
            extensions,
            copies_per_tile: per_tile(target, copy_tiles, width, copy_cycles),
            extensions_per_tile: per_tile(target, tiles - copy_tiles, extensions, extension_cycles),
            sort: sorts
                .min_by_key(|sort| sort.iter().map(|stage| stage.cycles(plan)).sum::<u64>())
                .unwrap_or_default(),
            relay_fan_in: [32, 16, 8, 4, 2]
                .into_iter()
                .min_by_key(|&fan_in| plan.relay_cycles(fan_in))
                .unwrap_or(2),
        }
    }

    pub(super) fn with_sort_groups(self, plan: &Plan, groups: &[usize]) -> Self {
        let runs_per_group = |stage: usize, runs: usize| {
            runs.div_ceil(groups.get(stage).map_or(1, |&groups| groups.max(1)))
        };
        Self {
            sort: sort_stages(plan, self.candidates(), runs_per_group),
            ..self
        }
    }

    /// The copies, and then the extensions.
    pub(in crate::ctc) fn candidates(&self) -> usize {
        self.width + self.extensions
    }

    pub(in crate::ctc) fn copy_parts(&self) -> impl Iterator<Item = Part> {
        parts(0..self.width, self.copies_per_tile, 0)
    }

    pub(in crate::ctc) fn extension_parts(&self) -> impl Iterator<Item = Part> {
        parts(
            self.width..self.candidates(),
            self.extensions_per_tile,
            self.width.div_ceil(self.copies_per_tile),
        )
    }

    /// The positions that the stages use.
    pub(super) fn tiles(&self) -> usize {
        let generating = self.width.div_ceil(self.copies_per_tile)
            + self.extensions.div_ceil(self.extensions_per_tile);
        self.sort
            .iter()
            .map(SortStage::tiles)
            .fold(generating, usize::max)
    }

    pub(super) fn estimate(&self, plan: &Plan) -> Estimate {
        let (target, width, frames) = (&plan.target, self.width, plan.shape.frames as u64);
        let shared = |items: usize, each: u64| cost::shared(target, items, each);
        // A multicast travels at twice the rate.
        let beams_multicast = (width * size_of::<Beam>() + plan.slot_bytes()) / 2;
        let candidates = |copy: u64, extension: u64| {
            let (copies, extensions) = (
                shared(self.copies_per_tile, copy),
                shared(self.extensions_per_tile, extension),
            );
            let one_tile = plan.tiles_per_entry == 1;
            plan.step_cycles(
                beams_multicast,
                1,
                if one_tile {
                    copies + extensions
                } else {
                    copies.max(extensions)
                },
            )
        };
        let frame = target.exchange_cycles(4)
            + plan.step_cycles(2 * width, 1, shared(width, cost::look_up(plan.format())))
            + plan.relay_cycles(self.relay_fan_in)
            + candidates(cost::COPY, cost::EXTEND)
            + candidates(cost::MERGE, cost::SELECT)
            + self
                .sort
                .iter()
                .map(|stage| stage.cycles(plan))
                .sum::<u64>()
            + plan.step_cycles(
                8 * width + plan.slot_bytes(),
                1,
                shared(width, cost::ADVANCE + 10),
            );

        let paths = plan.params.top_paths;
        let holder = plan.frames_per_holder * (plan.bytes_per_frame() + 4 * paths)
            + plan.slot_bytes()
            + 8 * width;
        let relay = self.relay_fan_in.min(plan.holders_per_entry()) * plan.slot_bytes();
        let group = self
            .sort
            .iter()
            .map(|stage| 12 * stage.group_len)
            .max()
            .unwrap_or(0);
        let beams = width * (size_of::<Beam>() + size_of::<Spelling>());
        let output = 8 * plan.shape.frames * paths.div_ceil(plan.tiles_per_entry);
        let candidates = 24
            * self
                .candidates()
                .div_ceil(self.tiles().min(plan.tiles_per_entry));
        let home = beams
            + candidates
            + output
            + relay.max(group).max(8 * UpdateBeams::workspace_len(width));
        let apart = self.tiles() + plan.holders_per_entry() <= plan.tiles_per_entry;
        let bytes = if apart {
            home.max(holder + relay)
        } else {
            home + holder
        } as u64
            + 4 * VERTEX_BYTES;
        Estimate {
            cycles: frames.saturating_mul(frame),
            bytes: plan.entries_per_tile() * bytes,
        }
    }
}

/// Adds stages until one has a single group. `runs_per_group` is given the stage's number and its runs.
fn sort_stages(
    plan: &Plan,
    mut len: usize,
    runs_per_group: impl Fn(usize, usize) -> usize,
) -> Vec<SortStage> {
    let (mut stages, mut run_len) = (Vec::new(), 1);
    loop {
        let runs = len.div_ceil(run_len);
        let group_len = runs_per_group(stages.len(), runs)
            .max(2)
            .saturating_mul(run_len)
            .min(len);
        let tiles = plan.tiles_per_entry / len.div_ceil(group_len);
        let ranks_per_tile = per_tile(
            &plan.target,
            tiles,
            group_len,
            cost::rank(group_len, run_len),
        );
        let stage = SortStage {
            len,
            run_len,
            keep: group_len.min(plan.params.beam_width),
            group_len,
            ranks_per_tile,
        };
        stages.push(stage);
        if group_len == len {
            return stages;
        }
        (len, run_len) = (stage.kept(), stage.keep);
    }
}

impl SortStage {
    /// Each group, on the tile that reduces it.
    pub(in crate::ctc) fn groups(&self) -> impl Iterator<Item = Part> {
        let spacing = self.group_len.div_ceil(self.ranks_per_tile);
        parts(0..self.len, self.group_len, 0).map(move |group| Part {
            position: group.position * spacing,
            ..group
        })
    }

    pub(in crate::ctc) fn rank_parts(&self, group: &Part) -> impl Iterator<Item = Part> + use<> {
        parts(group.items.clone(), self.ranks_per_tile, group.position)
    }

    /// Where a group's best go among the stage's.
    pub(in crate::ctc) fn best_of(&self, group: &Part) -> Part {
        let start = group.items.start / self.group_len * self.keep;
        Part {
            items: start..start + self.keep.min(group.items.len()),
            position: group.position,
        }
    }

    pub(in crate::ctc) fn kept(&self) -> usize {
        self.len / self.group_len * self.keep + self.keep.min(self.len % self.group_len)
    }

    fn tiles(&self) -> usize {
        self.len.div_ceil(self.group_len) * self.group_len.div_ceil(self.ranks_per_tile)
    }

    fn cycles(&self, plan: &Plan) -> u64 {
        let waves = |vertices: usize| vertices.div_ceil(plan.tiles_per_entry);
        let (rank_waves, reduce_waves) = (
            waves(self.tiles()),
            waves(self.len.div_ceil(self.group_len)),
        );
        let rank = cost::shared(
            &plan.target,
            self.ranks_per_tile.min(self.group_len),
            cost::rank(self.group_len, self.run_len),
        );
        let reduce = cost::shared(&plan.target, self.group_len, cost::PLACE);
        plan.step_cycles(rank_waves * 4 * self.group_len, rank_waves, rank)
            + plan.step_cycles(reduce_waves * 12 * self.group_len, reduce_waves, reduce)
    }
}

impl fmt::Display for Stages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "relay: one slot in {}", self.relay_fan_in)?;
        writeln!(f, "copies: {}, {} a tile", self.width, self.copies_per_tile)?;
        write!(
            f,
            "extensions: {}, {} a tile",
            self.extensions, self.extensions_per_tile
        )?;
        self.sort.iter().try_for_each(|SortStage { len, keep, group_len, ranks_per_tile, .. }| {
            write!(f, "\nsort: {len} in groups of {group_len} to {keep}, {ranks_per_tile} ranks a tile")
        })
    }
}
