//! Explains why a graph does not fit.
//!
//! The fullest tile's bytes are divided among the things that could be changed:
//!
//! ```text
//! | reserve | even share of variables | excess over that | buffers | scratch | state | code |
//! |<------------------- available ------------------->|<------------- deficit ------------->|
//! ```
//!
//! The largest of these are blamed, until together they cover the deficit. So following all of the
//! advice makes room, and nothing small is blamed while something large would do.

use std::cmp::Reverse;

use typed_index_collections::TiSlice;

use crate::codelet::call::{Slot, SlotKind, Strip};
use crate::compile::tiles::TileMap;
use crate::error::{FieldBytes, MemoryCause, OutOfMemory};
use crate::executable::{Superstep, TileCost};
use crate::ids::{StepId, TileId, VariableId};
use crate::profile::{Profile, StepKind};

/// The most variables that one list in the message names.
const VARIABLES_NAMED: usize = 4;

/// A variable whose excess is this many times smaller than the largest is not worth naming.
const NEGLIGIBLE: u64 = 100;

/// A cause, and the bytes that its cure can free.
type Suspect = (MemoryCause, u64);

/// The variables of one name that are live at the peak.
struct LiveGroup {
    name: String,
    on_tile: u64,
    on_all_tiles: u64,
}

/// `peak` is the step at which the profile's memory peaks, unless the programs have no step.
pub(super) fn explain(
    profile: Profile,
    tiles: &TileMap,
    steps: &TiSlice<StepId, Superstep>,
    peak: Option<&Superstep>,
) -> OutOfMemory {
    let memory = profile.memory;
    let tile = TileId::new(memory.fullest_tile);
    let available = profile.target.bytes_per_tile;
    let holdings = holdings(&profile);

    let mut suspects = Vec::new();
    suspects.extend(variables(&holdings, profile.target.num_tiles()));
    suspects.extend(vertex_state(steps, tile, memory.vertex_state));
    suspects.extend(exchange_code(steps, tile, memory.exchange_code));
    if let Some(step) = peak {
        suspects.extend(temporaries(step, tiles, tile));
    }
    suspects.sort_by_key(|&(_, bytes)| Reverse(bytes));
    if memory.reserved >= available {
        let bytes = memory.reserved;
        suspects = vec![(MemoryCause::Reserve { bytes }, bytes)];
    }

    let mut deficit = memory.max_tile_bytes - available;
    let mut causes = Vec::new();
    for (cause, bytes) in suspects {
        if deficit > 0 {
            causes.push(cause);
        }
        deficit = deficit.saturating_sub(bytes);
    }

    let largest = holdings.into_iter().filter(|held| held.on_tile > 0);
    OutOfMemory {
        tile: memory.fullest_tile,
        needed: memory.max_tile_bytes,
        available,
        step: profile.peak_step_name().into(),
        largest: largest
            .take(VARIABLES_NAMED)
            .map(|held| (held.name, held.on_tile))
            .collect(),
        causes,
        profile: Box::new(profile),
    }
}

/// All that is live at the peak, with the largest on the fullest tile first.
fn holdings(profile: &Profile) -> Vec<LiveGroup> {
    let groups = profile.live_at_peak().into_iter();
    let mut holdings: Vec<LiveGroup> = groups
        .map(|live| LiveGroup {
            on_tile: live.bytes_on(profile.memory.fullest_tile),
            on_all_tiles: live.bytes_by_tile().iter().map(|&(_, bytes)| bytes).sum(),
            name: live.name.into(),
        })
        .collect();
    holdings.sort_by_key(|held| Reverse(held.on_tile));
    holdings
}

/// Tells what a better mapping would free from what only a larger machine would.
fn variables(holdings: &[LiveGroup], num_tiles: usize) -> [Suspect; 2] {
    let even_share = |held: &LiveGroup| held.on_all_tiles.div_ceil(num_tiles as u64);
    let excess = |held: &LiveGroup| held.on_tile.saturating_sub(even_share(held));
    let on_tile: u64 = holdings.iter().map(|held| held.on_tile).sum();
    let all_excess: u64 = holdings.iter().map(excess).sum();

    let mut uneven: Vec<&LiveGroup> = holdings.iter().collect();
    uneven.sort_by_key(|held| Reverse(excess(held)));
    let least = uneven.first().map_or(0, |held| excess(held) / NEGLIGIBLE);
    uneven.retain(|held| excess(held) > least);
    uneven.truncate(VARIABLES_NAMED);

    let variables = uneven.iter().map(|held| held.name.clone()).collect();
    let total_bytes = holdings.iter().map(|held| held.on_all_tiles).sum();
    [
        (MemoryCause::UnevenMapping { variables }, all_excess),
        (
            MemoryCause::LargeVariables { total_bytes },
            on_tile - all_excess,
        ),
    ]
}

fn vertex_state(
    steps: &TiSlice<StepId, Superstep>,
    tile: TileId,
    all_state: u64,
) -> Option<Suspect> {
    let (step, bytes) = step_with_most(steps, tile, |cost| cost.state_bytes)?;
    let cause = MemoryCause::VertexState {
        compute_set: step.name.clone(),
        vertices: calls_on(step, tile).count(),
        bytes,
    };
    Some((cause, all_state))
}

fn exchange_code(
    steps: &TiSlice<StepId, Superstep>,
    tile: TileId,
    all_code: u64,
) -> Option<Suspect> {
    let (step, bytes) = step_with_most(steps, tile, |cost| cost.code_bytes)?;
    let step = step.name.clone();
    Some((MemoryCause::ExchangeCode { step, bytes }, all_code))
}

/// The first step that takes the most of a tile's memory by some measure, and how much.
fn step_with_most(
    steps: &TiSlice<StepId, Superstep>,
    tile: TileId,
    measure: fn(&TileCost) -> u64,
) -> Option<(&Superstep, u64)> {
    let steps = steps.iter();
    let with_bytes = steps.filter_map(|step| Some((step, measure(step.cost.on_tile(tile)?))));
    with_bytes.min_by_key(|&(_, bytes)| Reverse(bytes))
}

fn temporaries(step: &Superstep, tiles: &TileMap, tile: TileId) -> Vec<Suspect> {
    let Some(cost) = step.cost.on_tile(tile) else {
        return Vec::new();
    };
    if step.kind == StepKind::Copy {
        let bytes = cost.buffer_bytes;
        return vec![(MemoryCause::OverlappingCopy { bytes }, bytes)];
    }

    let buffered = |slot: &Slot| {
        let strips = step.compute.strips_of(slot);
        strips.map(|strip| buffer_bytes(&strip, tiles, tile)).sum()
    };
    let scratch = |slot: &Slot| match slot.kind {
        SlotKind::Scratch => slot.len as u64 * u64::from(slot.element_size),
        SlotKind::Vector | SlotKind::List => 0,
    };
    let gather = largest_field(step, tile, cost.buffer_bytes, buffered)
        .map(|field| (MemoryCause::Gather(field), cost.buffer_bytes));
    let scratch = largest_field(step, tile, cost.scratch_bytes, scratch)
        .map(|field| (MemoryCause::Scratch(field), cost.scratch_bytes));
    gather.into_iter().chain(scratch).collect()
}

/// The buffer that a tile needs for some rows of a field: none if they lie there already.
fn buffer_bytes(strip: &Strip, tiles: &TileMap, tile: TileId) -> u64 {
    let Some(block) = strip.block() else {
        return 0;
    };
    // The buffers after the variables are for staging, which a local field never needs.
    let position = strip.buffer.index();
    let is_variable = position < tiles.variable_count();
    if is_variable && tiles.is_local(VariableId::new(position), &block, 0, tile) {
        return 0;
    }
    block.footprint(0).len() as u64 * u64::from(strip.element_size)
}

/// Of the fields of a tile's vertices, the first that takes the most by some measure.
fn largest_field(
    step: &Superstep,
    tile: TileId,
    tile_bytes: u64,
    measure: impl Fn(&Slot) -> u64,
) -> Option<FieldBytes> {
    let fields = calls_on(step, tile).flat_map(|call| {
        let slots = step.compute.slots_of(call).iter();
        slots.map(move |slot| (call, slot))
    });
    let (call, slot) = fields.min_by_key(|(_, slot)| Reverse(measure(slot)))?;
    Some(FieldBytes {
        vertex: step.vertex_name(call),
        field: step.field_name(call, slot),
        bytes: measure(slot),
        tile_bytes,
    })
}

fn calls_on(step: &Superstep, tile: TileId) -> impl Iterator<Item = usize> {
    let details = &step.compute.details;
    (0..details.len()).filter(move |&call| details[call].tile == tile)
}
