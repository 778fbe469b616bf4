//! What each strategy is expected to cost, so that [`Auto`](crate::Strategy::Auto) can choose.
//!
//! Preparing the frames costs both the same cycles, and is left out.

use codelets::ctc::{Beam, Paths, Spelling, UpdateBeams, cost};

use super::holding::Holding;
use super::setting::Setting;
use super::sort::{self, SortStage};
use super::stages::{Stages, relay_cycles};
use crate::strategy::Estimate;

const WORD: usize = size_of::<u32>();
/// A candidate, and an element of a workspace.
const DOUBLE_WORD: usize = size_of::<i64>();

/// An allowance for the state of an entry's vertices on one tile, under the fused strategy.
const FUSED_STATE_BYTES: usize = 256;
/// The same under the staged one, which has about four times as many.
const STAGED_STATE_BYTES: usize = 1024;

pub(super) fn fused(setting: &Setting, holding: &Holding) -> Estimate {
    let format = setting.search_format();
    let frames = setting.shape.frames;
    let history = frames * setting.history_bytes();
    let input = frames * Holding::whole_frame_bytes(setting) - history;

    // The home tile keeps its own share of the input, and receives a copy of all of it.
    let holding_tiles = setting
        .tiles_per_entry
        .min(holding.holders * holding.slices);
    let gathered = if holding_tiles > 1 { input } else { 0 };
    let held = input / holding_tiles;

    let output = (frames + 2) * setting.params.top_paths * setting.label_bytes();
    let each_entry = held + gathered + output + FUSED_STATE_BYTES;
    let scratch = history + setting.search_bytes();

    let gather = setting.target.exchange_cycles(gathered as u64);
    let search = setting.serial_cycles(frames as u64 * cost::typical_serial_frame(format));
    Estimate {
        cycles: gather.saturating_add(search),
        bytes: setting.entries_per_tile() * each_entry as u64
            + setting.entries_at_once() * scratch as u64,
    }
}

pub(super) fn staged(setting: &Setting, holding: &Holding, stages: &Stages) -> Estimate {
    let each_frame = staged_frame_cycles(setting, holding, stages);
    let each_entry = staged_tile_bytes(setting, holding, stages) + STAGED_STATE_BYTES;
    Estimate {
        cycles: each_frame.saturating_mul(setting.shape.frames as u64),
        bytes: setting.entries_per_tile() * each_entry as u64,
    }
}

fn staged_frame_cycles(setting: &Setting, holding: &Holding, stages: &Stages) -> u64 {
    let target = &setting.target;
    let format = setting.format();
    let width = setting.params.beam_width;
    let slot_bytes = format.slot_words() * WORD;

    let loop_test = target.exchange_cycles(WORD as u64);
    let looking_up = cost::shared(target, width, cost::look_up(format));
    let fetch = setting.multicast_cycles(width * WORD) + setting.compute_cycles(1, looking_up);
    let relay = relay_cycles(setting, holding, stages.relay_fan_in);

    let on_candidates = |each_copy: u64, each_extension: u64| {
        let copies = cost::shared(target, stages.copies_per_tile, each_copy);
        let extensions = cost::shared(target, stages.extensions_per_tile, each_extension);
        let busiest = if setting.tiles_per_entry == 1 {
            copies + extensions
        } else {
            copies.max(extensions)
        };
        setting.multicast_cycles(width * size_of::<Beam>() + slot_bytes)
            + setting.compute_cycles(1, busiest)
    };
    let generate = on_candidates(cost::COPY, cost::EXTEND);
    let merge = on_candidates(cost::MERGE, cost::SELECT);

    let sort = sort::cycles(setting, &stages.sort);
    let update = setting.exchange_cycles(width * size_of::<Paths>() + slot_bytes)
        + setting.serial_cycles(UpdateBeams::worker_cycles(format));

    loop_test + fetch + relay + generate + merge + sort + update
}

/// What one entry takes on its fullest tile.
fn staged_tile_bytes(setting: &Setting, holding: &Holding, stages: &Stages) -> usize {
    /// A candidate, its rank, and a copy's paths with the log-probability of its last label.
    const CANDIDATE_BYTES: usize = DOUBLE_WORD + WORD + size_of::<Paths>() + WORD;

    let width = setting.params.beam_width;
    let tiles = setting.tiles_per_entry;
    let slot = setting.format().slot_words() * WORD;
    let relay = stages.relay_fan_in.min(holding.section_len()) * slot;
    let holder = holding.tile_bytes(setting) + slot + width * DOUBLE_WORD;

    let beams = width * (size_of::<Beam>() + size_of::<Spelling>());
    let candidates = stages.candidates().div_ceil(stages.tiles().min(tiles)) * CANDIDATE_BYTES;
    let group = stages.sort.iter().map(SortStage::group_bytes).max();
    let workspace = UpdateBeams::workspace_len(width) * DOUBLE_WORD;
    let buffers = relay.max(group.unwrap_or(0)).max(workspace);

    let frames = setting.shape.frames;
    let pages = setting.params.top_paths * frames.div_ceil(setting.page_len());
    let output =
        pages.div_ceil(tiles) * setting.page_len().min(frames) * setting.page_bytes_per_label();

    let home = beams + candidates + buffers + output;
    if stages.tiles() + holding.holders * holding.slices <= tiles {
        home.max(holder + relay)
    } else {
        home + holder
    }
}
