//! Plans the staged strategy's choice of a frame's winners, as a tournament.
//!
//! A stage cuts its candidates into groups, and keeps the best `width` of each in order. Those runs
//! are the next stage's candidates, until one group is left. Small groups need less exchange and
//! fewer comparisons, but every stage costs two syncs.

use std::fmt;

use codelets::ctc::cost;

use super::setting::{Setting, TileShare};

/// The candidates in a group of the first stage that are tried. The first is all of them.
const FIRST_GROUP_LENS: [usize; 6] = [usize::MAX, 16, 32, 64, 128, 256];
/// The runs in a group of a later stage that are tried.
const RUNS_PER_GROUP: [usize; 5] = [usize::MAX, 16, 8, 4, 2];

/// Takes `len` candidates in sorted runs of `run_len`, and leaves the best of each group in order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::ctc) struct SortStage {
    len: usize,
    pub(in crate::ctc) run_len: usize,
    pub(in crate::ctc) keep: usize,
    group_len: usize,
    ranks_per_tile: usize,
}

/// The stages that cost the fewest cycles.
pub(super) fn cheapest(setting: &Setting, candidates: usize) -> Vec<SortStage> {
    let sorts = FIRST_GROUP_LENS.into_iter().flat_map(|first| {
        RUNS_PER_GROUP.map(|later| {
            let runs_per_group = |stage, _| if stage == 0 { first } else { later };
            stages(setting, candidates, runs_per_group)
        })
    });
    let best = sorts.min_by_key(|sort| cycles(setting, sort));
    best.unwrap_or_default()
}

/// Stages with at most these numbers of groups, and then one with a single group if need be.
pub(super) fn with_groups(
    setting: &Setting,
    candidates: usize,
    groups: &[usize],
) -> Vec<SortStage> {
    stages(setting, candidates, |stage, runs| {
        let groups = groups.get(stage).copied().unwrap_or(1);
        runs.div_ceil(groups.max(1))
    })
}

pub(super) fn cycles(setting: &Setting, sort: &[SortStage]) -> u64 {
    sort.iter().map(|stage| stage.cycles(setting)).sum()
}

/// Adds stages until one has a single group. `runs_per_group` is given a stage's number and runs.
fn stages(
    setting: &Setting,
    mut len: usize,
    runs_per_group: impl Fn(usize, usize) -> usize,
) -> Vec<SortStage> {
    let mut stages = Vec::new();
    let mut run_len = 1;
    loop {
        let runs = runs_per_group(stages.len(), len.div_ceil(run_len)).max(2);
        let group_len = runs.saturating_mul(run_len).min(len);
        let tiles = setting.tiles_per_entry / len.div_ceil(group_len);
        let rank_cycles = cost::rank(group_len, run_len);

        let stage = SortStage {
            len,
            run_len,
            keep: group_len.min(setting.params.beam_width),
            group_len,
            ranks_per_tile: setting.items_per_tile(tiles, group_len, rank_cycles),
        };
        stages.push(stage);
        if group_len == len {
            return stages;
        }

        len = stage.kept();
        run_len = stage.keep;
    }
}

impl SortStage {
    /// Each group, on the tile that reduces it.
    pub(in crate::ctc) fn groups(&self) -> impl Iterator<Item = TileShare> {
        let spacing = self.tiles_per_group();
        TileShare::deal(0..self.len, self.group_len, 0).map(move |group| TileShare {
            position: group.position * spacing,
            ..group
        })
    }

    /// The candidates of a group that each tile ranks.
    pub(in crate::ctc) fn rank_shares(
        &self,
        group: &TileShare,
    ) -> impl Iterator<Item = TileShare> + use<> {
        TileShare::deal(group.items.clone(), self.ranks_per_tile, group.position)
    }

    /// Where a group's best go among the stage's.
    pub(in crate::ctc) fn best_of(&self, group: &TileShare) -> TileShare {
        let start = group.items.start / self.group_len * self.keep;
        TileShare {
            items: start..start + self.keep.min(group.items.len()),
            position: group.position,
        }
    }

    /// The positions that it uses.
    pub(super) fn tiles(&self) -> usize {
        self.group_count() * self.tiles_per_group()
    }

    /// What the tile that reduces a group receives: the candidates, and the rank of each.
    pub(super) fn group_bytes(&self) -> usize {
        self.group_len * (size_of::<i64>() + size_of::<u32>())
    }

    fn group_count(&self) -> usize {
        self.len.div_ceil(self.group_len)
    }

    fn tiles_per_group(&self) -> usize {
        self.group_len.div_ceil(self.ranks_per_tile)
    }

    fn kept(&self) -> usize {
        self.len / self.group_len * self.keep + self.keep.min(self.len % self.group_len)
    }

    fn cycles(&self, setting: &Setting) -> u64 {
        let target = &setting.target;

        let waves = self.tiles().div_ceil(setting.tiles_per_entry);
        let ranks = self.ranks_per_tile.min(self.group_len);
        let ranking = cost::shared(target, ranks, cost::rank(self.group_len, self.run_len));
        let group_bytes = self.group_len * size_of::<i64>();
        let rank =
            setting.multicast_cycles(waves * group_bytes) + setting.compute_cycles(waves, ranking);

        let waves = self.group_count().div_ceil(setting.tiles_per_entry);
        let placing = cost::shared(target, self.group_len, cost::PLACE);
        let reduce = setting.exchange_cycles(waves * self.group_bytes())
            + setting.compute_cycles(waves, placing);

        rank + reduce
    }
}

impl fmt::Display for SortStage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "sort: {} in groups of {} to {}, {} ranks a tile",
            self.len, self.group_len, self.keep, self.ranks_per_tile
        )
    }
}
