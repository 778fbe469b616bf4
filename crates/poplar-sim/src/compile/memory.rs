//! What each tile holds at each step, and whether that fits.
//!
//! A tile needs its reserve, its vertex state and its always-live variables, plus the peak over steps of
//! the other live variables and the step's temporaries. This pass also starts the profile, which names
//! the steps.

use super::tiles::TileMap;
use crate::executable::{Action, Code, Counted, Life, PortInfo, Step};
use crate::graph::Graph;
use crate::profile::{self, Profile};
use crate::{CompileError, DType, Result};

pub(crate) fn account(
    graph: &Graph,
    tiles: &TileMap,
    code: &Code,
    steps: &[Step],
    ports: &[PortInfo],
    lives: &[Life],
) -> Result<(Profile, Vec<Counted>)> {
    let timeline = Timeline::new(code, ports);
    let mut profile = Profile::blank(&graph.device, tiles.tiles_in_use, steps);
    profile.steps = timeline
        .entries
        .iter()
        .map(|&(_, step)| profile::Step::blank(&steps[step]))
        .collect();
    profile.loops = code
        .loops
        .iter()
        .map(|body| profile::Loop {
            steps: timeline.steps_of(body),
            iterations: 0,
        })
        .collect();

    let mut shares = Vec::new();
    for ((variable, life), index) in graph.variables.iter().zip(lives).zip(0..) {
        let live = match life {
            Life::Always => None,
            Life::During(ranges) if ranges.is_empty() => continue,
            Life::During(ranges) => Some(timeline.live_steps(ranges)),
        };
        shares.push(shares_of(tiles, index, variable.dtype));
        profile.variables.push(profile::Variable::new(
            variable,
            live,
            tiles.runs(index),
            &graph.device,
        ));
    }

    let mut in_use = vec![false; tiles.tiles_in_use];
    let mut state = vec![0; tiles.tiles_in_use];
    shares
        .iter()
        .flatten()
        .for_each(|&(tile, _)| in_use[tile as usize] = true);
    for &(tile, cost) in steps.iter().flat_map(|step| &step.cost.tiles) {
        (in_use[tile as usize], state[tile as usize]) =
            (true, state[tile as usize] + cost.state_bytes);
    }
    profile.tiles_used = in_use.iter().filter(|&&used| used).count();

    let reserved = graph.device.reserved_bytes();
    let fixed = in_use
        .iter()
        .zip(&state)
        .map(|(&used, state)| if used { reserved + state } else { 0 });
    let step_of = |entry: usize| &steps[timeline.entries[entry].1];
    let (tile, peak_step) = sweep(&mut profile, &shares, fixed.collect(), &step_of);

    let on_tile = |share: &Vec<(u32, u64)>| {
        share
            .iter()
            .find(|&&(other, _)| other as usize == tile)
            .map(|share| share.1)
    };
    let live = profile
        .variables
        .iter()
        .zip(&shares)
        .filter(|(variable, _)| variable.is_live_at(peak_step));
    let live: Vec<_> = live
        .filter_map(|(variable, share)| Some((variable, on_tile(share)?)))
        .collect();
    let bytes_of = |always| {
        live.iter()
            .filter(|(v, _)| v.live.is_none() == always)
            .map(|&(_, bytes)| bytes)
            .sum::<u64>()
    };
    let (always_live, other_variables, needed) = (
        bytes_of(true),
        bytes_of(false),
        profile.tiles.memory_bytes[tile],
    );
    let reserved = if in_use[tile] { reserved } else { 0 };
    let temporaries = needed - reserved - state[tile] - always_live - other_variables;
    profile.memory = profile::Memory {
        max_tile_bytes: needed,
        total_bytes: profile.tiles.memory_bytes.iter().sum(),
        fullest_tile: tile,
        peak_step,
        reserved,
        vertex_state: state[tile],
        always_live,
        other_variables,
        temporaries,
    };

    let available = graph.device.bytes_per_tile;
    if needed <= available {
        return Ok((
            profile,
            timeline
                .entries
                .into_iter()
                .map(|(counted, _)| counted)
                .collect(),
        ));
    }
    let peak = timeline
        .entries
        .get(peak_step)
        .map(|&(_, step)| &steps[step]);
    let shortage = super::shortage::explain(profile, tiles, steps, peak);
    Err(CompileError::OutOfMemory(shortage).into())
}

/// The bytes of a variable on each tile that holds any.
fn shares_of(tiles: &TileMap, variable: u32, dtype: DType) -> Vec<(u32, u64)> {
    let mut runs: Vec<_> = tiles
        .runs(variable)
        .map(|(run, tile)| (tile, run.len()))
        .collect();
    runs.sort_unstable();
    let total = |runs: &[(u32, usize)]| {
        profile::Variable::share_bytes(dtype, runs.iter().map(|run| run.1).sum())
    };
    runs.chunk_by(|a, b| a.0 == b.0)
        .map(|runs| (runs[0].0, total(runs)))
        .collect()
}

/// Records the peak of each tile and of each step. Returns the fullest tile, and the step at which it is.
fn sweep<'a>(
    profile: &mut Profile,
    shares: &[Vec<(u32, u64)>],
    mut held: Vec<u64>,
    step_of: &dyn Fn(usize) -> &'a Step,
) -> (usize, usize) {
    let mut changes = vec![Vec::new(); profile.steps.len() + 1];
    for (variable, share) in profile.variables.iter().zip(shares) {
        match &variable.live {
            None => share
                .iter()
                .for_each(|&(tile, bytes)| held[tile as usize] += bytes),
            Some(ranges) => ranges.iter().for_each(|range| {
                changes[range.start].push((share, 1));
                changes[range.end].push((share, -1));
            }),
        }
    }
    let fullest = |held: &[u64]| {
        held.iter()
            .copied()
            .enumerate()
            .rev()
            .max_by_key(|&(_, bytes)| bytes)
            .unwrap_or_default()
    };
    let peaks = &mut profile.tiles.memory_bytes;
    peaks.clone_from(&held);
    let (mut worst, mut worst_step) = (fullest(&held), 0);
    for (index, step) in profile.steps.iter_mut().enumerate() {
        for &(share, sign) in &changes[index] {
            share.iter().for_each(|&(tile, bytes)| {
                held[tile as usize] = held[tile as usize].wrapping_add_signed(sign * bytes as i64)
            });
        }
        let mut during = held.clone();
        step_of(index).cost.tiles.iter().for_each(|(tile, cost)| {
            during[*tile as usize] += cost.buffer_bytes + cost.scratch_bytes
        });
        peaks
            .iter_mut()
            .zip(&during)
            .for_each(|(peak, &bytes)| *peak = bytes.max(*peak));
        let (tile, bytes) = fullest(&during);
        step.max_tile_bytes = bytes;
        if bytes > worst.1 {
            (worst, worst_step) = ((tile, bytes), index);
        }
    }
    (worst.0, worst_step)
}

/// The steps of the profile: host writes, the instructions that do something, then host reads.
struct Timeline {
    entries: Vec<(Counted, usize)>,
    /// The number of entries before each instruction, and before the end.
    before: Vec<usize>,
}

impl Timeline {
    fn new(code: &Code, ports: &[PortInfo]) -> Self {
        let transfers = |inputs: bool| {
            let ports = ports
                .iter()
                .enumerate()
                .filter(move |(_, port)| port.is_input == inputs);
            ports.filter_map(|(index, port)| Some((Counted::Port(index), port.step?)))
        };
        let (mut entries, mut before): (Vec<_>, _) = (transfers(true).collect(), Vec::new());
        for (index, instruction) in code.instructions.iter().enumerate() {
            before.push(entries.len());
            let step = instruction
                .step
                .filter(|_| !matches!(instruction.action, Action::Undefine(_)));
            entries.extend(step.map(|step| (Counted::Instruction(index), step)));
        }
        before.push(entries.len());
        entries.extend(transfers(false));
        Self { entries, before }
    }

    fn steps_of(&self, instructions: &std::ops::Range<usize>) -> std::ops::Range<usize> {
        self.before[instructions.start]..self.before[instructions.end]
    }

    fn live_steps(&self, instructions: &[std::ops::Range<u32>]) -> Vec<std::ops::Range<usize>> {
        let steps = instructions
            .iter()
            .map(|range| self.steps_of(&(range.start as usize..range.end as usize)));
        steps.filter(|steps| !steps.is_empty()).collect()
    }
}
