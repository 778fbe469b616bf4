//! What each modelled tile holds at each step, and whether that fits.
//!
//! ```text
//! bytes ▲        ┌──┐                 a step's buffers and scratch
//!       │    ┌───┴──┴──┐  ┌─────┐     variables that come and go
//!       ├────┴─────────┴──┴─────┴──   always-live variables
//!       ├──────────────────────────   vertex state, and the reserve for code and stacks
//!       └─────────────────────────▶   steps
//! ```
//!
//! One sweep over the steps finds each tile's peak. The result is the start of the profile, which
//! a graph that does not fit has too.

mod blank;
mod order;
mod shortage;

use typed_index_collections::{TiSlice, TiVec};

pub(super) use self::order::StepOrder;
use super::tiles::TileMap;
use crate::dtype::DType;
use crate::error::{CompileError, Result};
use crate::executable::{Life, Superstep};
use crate::graph::Graph;
use crate::ids::{StepId, TileId, VariableId};
use crate::profile::{Memory, Profile, Variable};

/// The bytes of a variable on each tile that holds any, in order of tile.
type Shares = Vec<(TileId, u64)>;

/// What a tile holds whatever the step.
#[derive(Clone, Copy, Default)]
struct Fixed {
    is_used: bool,
    reserved: u64,
    vertex_state: u64,
    always_live: u64,
}

/// The most that any tile needs, and the first step and the lowest tile at which one does.
#[derive(Clone, Copy)]
struct Peak {
    bytes: u64,
    tile: TileId,
    step: usize,
}

/// The profile of the graph before any run.
///
/// # Errors
/// If a tile needs more memory than it has.
pub(super) fn account(
    graph: &Graph,
    tiles: &TileMap,
    order: &StepOrder,
    steps: &TiSlice<StepId, Superstep>,
    lives: &TiSlice<VariableId, Life>,
) -> Result<Profile> {
    let mut profile = blank::profile(graph, tiles, order, steps);
    let mut shares = Vec::new();
    for (id, life) in lives.iter_enumerated() {
        if !life.is_unused() {
            let variable = blank::variable(graph, tiles, order, id, life);
            shares.push(shares_of(tiles, id, variable.dtype));
            profile.variables.push(variable);
        }
    }

    let fixed = fixed_bytes(graph, tiles, steps, &profile.variables, &shares);
    profile.tiles_used = fixed.iter().filter(|tile| tile.is_used).count();

    let in_order: Vec<&Superstep> = order.occurrences.iter().map(|at| &steps[at.step]).collect();
    let peak = sweep(&mut profile, &shares, &fixed, &in_order);
    profile.memory = break_down(&profile, &shares, fixed[peak.tile], peak);
    if profile.fits() {
        return Ok(profile);
    }

    let peak_step = in_order.get(peak.step).copied();
    let shortage = shortage::explain(profile, tiles, steps, peak_step);
    Err(CompileError::OutOfMemory(shortage).into())
}

fn shares_of(tiles: &TileMap, variable: VariableId, dtype: DType) -> Shares {
    let mut runs: Vec<(TileId, usize)> = tiles.runs(variable).collect();
    runs.sort_unstable();

    let share = |runs: &[(TileId, usize)]| {
        let (tile, _) = runs[0];
        let elements = runs.iter().map(|&(_, len)| len).sum();
        (tile, Variable::share_bytes(dtype, elements))
    };
    runs.chunk_by(|(a, _), (b, _)| a == b).map(share).collect()
}

fn fixed_bytes(
    graph: &Graph,
    tiles: &TileMap,
    steps: &TiSlice<StepId, Superstep>,
    variables: &[Variable],
    shares: &[Shares],
) -> TiVec<TileId, Fixed> {
    let mut fixed = TiVec::from(vec![Fixed::default(); tiles.tiles_in_use]);
    for (variable, shares) in variables.iter().zip(shares) {
        for &(tile, bytes) in shares {
            fixed[tile].is_used = true;
            if variable.live.is_none() {
                fixed[tile].always_live += bytes;
            }
        }
    }
    for &(tile, cost) in steps.iter().flat_map(|step| &step.cost.tiles) {
        fixed[tile].is_used = true;
        fixed[tile].vertex_state += cost.state_bytes;
    }

    for tile in fixed.iter_mut().filter(|tile| tile.is_used) {
        tile.reserved = graph.device.reserved_bytes();
    }
    fixed
}

impl Fixed {
    fn bytes(&self) -> u64 {
        self.reserved + self.vertex_state + self.always_live
    }
}

/// Records the peak of each tile and of each step in the profile, and returns the highest.
fn sweep(
    profile: &mut Profile,
    shares: &[Shares],
    fixed: &TiSlice<TileId, Fixed>,
    in_order: &[&Superstep],
) -> Peak {
    let mut births = vec![Vec::new(); in_order.len() + 1];
    let mut deaths = births.clone();
    for (variable, shares) in profile.variables.iter().zip(shares) {
        for steps in variable.live.iter().flatten() {
            births[steps.start].push(shares);
            deaths[steps.end].push(shares);
        }
    }

    let mut held: TiVec<TileId, u64> = fixed.iter().map(Fixed::bytes).collect();
    let mut during = held.clone();
    let mut tile_peaks = held.raw.clone();
    let mut peak = fullest(&held, 0);
    for (position, step) in in_order.iter().enumerate() {
        for &(tile, bytes) in births[position].iter().copied().flatten() {
            held[tile] += bytes;
        }
        for &(tile, bytes) in deaths[position].iter().copied().flatten() {
            held[tile] -= bytes;
        }

        during.raw.clone_from(&held.raw);
        for &(tile, cost) in &step.cost.tiles {
            during[tile] += cost.buffer_bytes + cost.scratch_bytes;
        }
        for (tile_peak, &bytes) in tile_peaks.iter_mut().zip(&during) {
            *tile_peak = bytes.max(*tile_peak);
        }

        let step_peak = fullest(&during, position);
        profile.steps[position].max_tile_bytes = step_peak.bytes;
        if step_peak.bytes > peak.bytes {
            peak = step_peak;
        }
    }

    profile.tiles.memory_bytes = tile_peaks;
    peak
}

fn fullest(held: &TiSlice<TileId, u64>, step: usize) -> Peak {
    let bytes = held.iter().copied().max().unwrap_or(0);
    let tile = held.position(|&other| other == bytes);
    Peak {
        bytes,
        tile: tile.unwrap_or(TileId::new(0)),
        step,
    }
}

/// The parts of the fullest tile's memory at its peak.
fn break_down(profile: &Profile, shares: &[Shares], fixed: Fixed, peak: Peak) -> Memory {
    let mut other_variables = 0;
    for (variable, shares) in profile.variables.iter().zip(shares) {
        if variable.live.is_some()
            && variable.is_live_at(peak.step)
            && let Some((_, bytes)) = shares.iter().find(|&&(tile, _)| tile == peak.tile)
        {
            other_variables += bytes;
        }
    }

    Memory {
        max_tile_bytes: peak.bytes,
        total_bytes: profile.tiles.memory_bytes.iter().sum(),
        fullest_tile: peak.tile.index(),
        peak_step: peak.step,
        reserved: fixed.reserved,
        vertex_state: fixed.vertex_state,
        always_live: fixed.always_live,
        other_variables,
        temporaries: peak.bytes - fixed.bytes() - other_variables,
    }
}
