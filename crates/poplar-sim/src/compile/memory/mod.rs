//! What each modelled tile holds at each step, and whether that fits.
//!
//! ```text
//! bytes ▲        ┌──┐                 a step's buffers and scratch
//!       │    ┌───┴──┴──┐  ┌─────┐     variables that come and go
//!       ├────┴─────────┴──┴─────┴──   always-live variables
//!       ├──────────────────────────   vertex state, exchange code, and the reserve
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
use super::sparse::Sparse;
use super::tiles::TileMap;
use crate::dtype::DType;
use crate::error::{CompileError, Result};
use crate::executable::{Life, Superstep};
use crate::graph::Graph;
use crate::ids::{StepId, TileId, VariableId};
use crate::profile::{Profile, TileMemory, Variable};

/// The bytes of a variable on each tile that holds any, in order of tile.
type Shares = Vec<(TileId, u64)>;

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
    let mut elements = Sparse::new(tiles.tiles_in_use);
    for (id, life) in lives.iter_enumerated() {
        if !life.is_unused() {
            let variable = blank::variable(graph, tiles, order, id, life);
            shares.push(shares_of(tiles, id, variable.dtype, &mut elements));
            profile.variables.push(variable);
        }
    }

    let (fixed, tiles_used) = fixed_bytes(graph, tiles, steps, &profile.variables, &shares);
    profile.tiles_used = tiles_used;

    let in_order: Vec<&Superstep> = order.occurrences.iter().map(|at| &steps[at.step]).collect();
    let peaks = sweep(&mut profile, &shares, fixed, &in_order);
    profile.set_memory(&peaks.raw);
    if profile.fits() {
        return Ok(profile);
    }

    let peak_step = in_order.get(profile.memory.peak_step).copied();
    let shortage = shortage::explain(profile, tiles, steps, peak_step);
    Err(CompileError::OutOfMemory(shortage).into())
}

fn shares_of(
    tiles: &TileMap,
    variable: VariableId,
    dtype: DType,
    elements: &mut Sparse<usize>,
) -> Shares {
    for (tile, len) in tiles.runs(variable) {
        *elements.entry(tile) += len;
    }
    let share = |(tile, elements)| (tile, Variable::share_bytes(dtype, elements));
    elements.drain().into_iter().map(share).collect()
}

/// What each tile holds whatever the step, and how many tiles are used.
fn fixed_bytes(
    graph: &Graph,
    tiles: &TileMap,
    steps: &TiSlice<StepId, Superstep>,
    variables: &[Variable],
    shares: &[Shares],
) -> (TiVec<TileId, TileMemory>, usize) {
    let mut fixed = TiVec::from(vec![TileMemory::default(); tiles.tiles_in_use]);
    let mut is_used = TiVec::from(vec![false; tiles.tiles_in_use]);
    for (variable, shares) in variables.iter().zip(shares) {
        for &(tile, bytes) in shares {
            is_used[tile] = true;
            if variable.live.is_none() {
                fixed[tile].always_live += bytes;
            }
        }
    }
    for &(tile, ref cost) in steps.iter().flat_map(|step| &step.cost.tiles) {
        is_used[tile] = true;
        fixed[tile].vertex_state += cost.state_bytes;
        fixed[tile].exchange_code += cost.code_bytes;
    }

    let mut tiles_used = 0;
    for (memory, _) in fixed
        .iter_mut()
        .zip(is_used)
        .filter(|&(_, is_used)| is_used)
    {
        memory.reserved = graph.device.reserved_bytes();
        memory.total = memory.sum_of_parts();
        tiles_used += 1;
    }
    (fixed, tiles_used)
}

/// Records the fullest tile's memory at each step in the profile, and returns each tile's peak.
fn sweep(
    profile: &mut Profile,
    shares: &[Shares],
    fixed: TiVec<TileId, TileMemory>,
    in_order: &[&Superstep],
) -> TiVec<TileId, TileMemory> {
    let mut births = vec![Vec::new(); in_order.len() + 1];
    let mut deaths = births.clone();
    for (variable, shares) in profile.variables.iter().zip(shares) {
        for steps in variable.live.iter().flatten() {
            births[steps.start].push(shares);
            deaths[steps.end].push(shares);
        }
    }

    let fixed_totals: TiVec<TileId, u64> = fixed.iter().map(|memory| memory.total).collect();
    let mut held = fixed_totals.clone();
    let mut during = held.clone();
    let mut peaks = fixed;
    for (position, step) in in_order.iter().enumerate() {
        for &(tile, bytes) in births[position].iter().copied().flatten() {
            held[tile] += bytes;
        }
        for &(tile, bytes) in deaths[position].iter().copied().flatten() {
            held[tile] -= bytes;
        }

        during.raw.clone_from(&held.raw);
        for &(tile, ref cost) in &step.cost.tiles {
            during[tile] += cost.buffer_bytes + cost.scratch_bytes;
        }
        for ((tile, peak), &bytes) in peaks.iter_mut_enumerated().zip(&during) {
            if bytes > peak.total {
                peak.total = bytes;
                peak.peak_step = position;
                peak.other_variables = held[tile] - fixed_totals[tile];
                peak.temporaries = bytes - held[tile];
            }
        }
        profile.steps[position].max_tile_bytes = during.iter().copied().max().unwrap_or(0);
    }
    peaks
}
