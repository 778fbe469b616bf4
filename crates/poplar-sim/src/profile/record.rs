//! Counts what a run does, and multiplies the counts by the costs that the compiler found.

use std::ops::Range;

use super::{Cycles, Machine, Mapping, Memory, Profile, Step, Tiles, Traffic, Variable};
use crate::Target;
use crate::executable::{self, Counted, Executable};

/// What the engine counts as it runs.
pub(crate) struct Counts {
    pub(crate) instructions: Vec<u64>,
    pub(crate) ports: Vec<u64>,
    /// For each instruction, the executions in which vertices reported their own cycles.
    pub(crate) reported: Vec<Reported>,
}

#[derive(Clone, Default)]
pub(crate) struct Reported {
    pub(crate) executions: u64,
    /// The sum of each execution's slowest tile.
    pub(crate) cycles: u64,
    /// For each tile with vertices, in order.
    pub(crate) tiles: Vec<u64>,
}

impl Counts {
    pub(crate) fn new(executable: &Executable) -> Self {
        let count = executable.code.instructions.len();
        let tiles = |step: usize| {
            executable.steps[step]
                .compute
                .details
                .chunk_by(|a, b| a.tile == b.tile)
                .count()
        };
        let reported = executable
            .code
            .instructions
            .iter()
            .map(|instruction| Reported {
                tiles: vec![0; instruction.step.map_or(0, tiles)],
                ..Reported::default()
            });
        Self {
            instructions: vec![0; count],
            ports: vec![0; executable.ports.len()],
            reported: reported.collect(),
        }
    }

    pub(crate) fn reset(&mut self) {
        self.instructions.fill(0);
        self.ports.fill(0);
        for reported in self
            .reported
            .iter_mut()
            .filter(|reported| reported.executions > 0)
        {
            (reported.executions, reported.cycles) = (0, 0);
            reported.tiles.fill(0);
        }
    }
}

fn add(total: &mut u64, each: u64, times: u64) {
    *total = total.saturating_add(each.saturating_mul(times));
}

impl Cycles {
    fn add(&mut self, other: Self, times: u64) {
        add(&mut self.compute, other.compute, times);
        add(&mut self.exchange, other.exchange, times);
        add(&mut self.sync, other.sync, times);
        add(&mut self.host, other.host, times);
        self.total = [self.exchange, self.sync, self.host]
            .into_iter()
            .fold(self.compute, u64::saturating_add);
    }
}

impl std::iter::Sum for Cycles {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        let mut sum = Self::default();
        times.for_each(|time| sum.add(time, 1));
        sum
    }
}

impl Profile {
    pub(crate) fn blank(target: &Target, tiles: usize, steps: &[executable::Step]) -> Self {
        let (zeros, tiles_per_group) = (|| vec![0; tiles], Traffic::tiles_per_group(tiles));
        let groups = tiles.div_ceil(tiles_per_group);
        Self {
            version: Self::VERSION,
            target: Machine {
                name: target.name.clone(),
                tiles_per_ipu: target.tiles_per_ipu,
                ipus: target.ipus,
                bytes_per_tile: target.bytes_per_tile,
                clock_hz: target.clock_hz,
            },
            tiles_used: 0,
            vertices: steps.iter().map(|step| step.compute.calls.len()).sum(),
            cycles: Cycles::default(),
            exchange_bytes: 0,
            host_bytes: 0,
            memory: Memory::default(),
            tiles: Tiles {
                memory_bytes: zeros(),
                compute_cycles: zeros(),
                exchange_cycles: zeros(),
                sent_bytes: zeros(),
                received_bytes: zeros(),
            },
            variables: Vec::new(),
            steps: Vec::new(),
            loops: Vec::new(),
            traffic: Traffic {
                tiles_per_group,
                bytes: vec![vec![0; groups]; groups],
            },
        }
    }

    pub(crate) fn of_run(executable: &Executable, counts: &Counts) -> Self {
        let mut profile = executable.blank_profile.clone();
        for (index, &counted) in executable.profiled.iter().enumerate() {
            let (step, executions, reported) = match counted {
                Counted::Instruction(at) => (
                    executable.code.instructions[at].step,
                    counts.instructions[at],
                    &counts.reported[at],
                ),
                Counted::Port(port) => (
                    executable.ports[port].step,
                    counts.ports[port],
                    &Reported::default(),
                ),
            };
            if let Some(step) = step.filter(|_| executions > 0) {
                profile.record(index, &executable.steps[step], executions, reported);
            }
        }
        for (summary, body) in profile.loops.iter_mut().zip(&executable.code.loops) {
            summary.iterations = counts.instructions[body.end - 1];
        }
        profile
    }

    fn record(
        &mut self,
        index: usize,
        step: &executable::Step,
        executions: u64,
        reported: &Reported,
    ) {
        let (cost, summary) = (&step.cost, &mut self.steps[index]);
        let estimated = executions - reported.executions;
        let fixed = Cycles {
            total: 0,
            compute: cost.copies,
            exchange: cost.exchange,
            sync: cost.sync,
            host: cost.host,
        };
        summary.executions = executions;
        summary.cycles.compute = reported.cycles;
        add(&mut summary.cycles.compute, cost.vertices, estimated);
        summary.cycles.add(fixed, executions);
        self.cycles.add(summary.cycles, 1);
        add(&mut self.host_bytes, cost.host_bytes, executions);

        let computing = step
            .compute
            .details
            .chunk_by(|a, b| a.tile == b.tile)
            .map(|calls| calls[0].tile);
        let mut reports = computing.zip(&reported.tiles).peekable();
        let mut all_tiles = 0u128;
        for &(tile, on_tile) in &cost.tiles {
            let mut busy = reports
                .next_if(|&(other, _)| other == tile)
                .map_or(0, |(_, &cycles)| cycles);
            let tile = tile as usize;
            add(&mut busy, on_tile.vertex_cycles, estimated);
            add(&mut busy, on_tile.copy_cycles, executions);
            add(&mut self.tiles.compute_cycles[tile], busy, 1);
            add(
                &mut self.tiles.exchange_cycles[tile],
                on_tile.exchange_cycles,
                executions,
            );
            add(
                &mut self.tiles.sent_bytes[tile],
                on_tile.sent_bytes,
                executions,
            );
            add(
                &mut self.tiles.received_bytes[tile],
                on_tile.received_bytes,
                executions,
            );
            add(
                &mut summary.exchange_bytes,
                on_tile.received_bytes,
                executions,
            );
            add(&mut busy, on_tile.exchange_cycles, executions);
            all_tiles += u128::from(busy);
            if busy > summary.slowest_tile_cycles {
                (summary.slowest_tile, summary.slowest_tile_cycles) = (tile, busy);
            }
        }
        summary.mean_tile_cycles = (all_tiles / cost.tiles.len().max(1) as u128) as u64;
        add(&mut self.exchange_bytes, summary.exchange_bytes, 1);
        for &(pair, bytes) in &cost.traffic {
            let (from, to) = (
                pair as usize / Traffic::MAX_GROUPS,
                pair as usize % Traffic::MAX_GROUPS,
            );
            add(&mut self.traffic.bytes[from][to], bytes, executions);
        }
    }
}

impl Step {
    pub(crate) fn blank(step: &executable::Step) -> Self {
        Self {
            name: step.name.clone(),
            kind: step.kind,
            codelets: step
                .compute
                .kernels
                .iter()
                .map(|kernel| kernel.name().into())
                .collect(),
            vertices: step.compute.calls.len(),
            executions: 0,
            cycles: Cycles::default(),
            exchange_bytes: 0,
            active_tiles: step.cost.tiles.len(),
            slowest_tile: 0,
            slowest_tile_cycles: 0,
            mean_tile_cycles: 0,
            max_tile_bytes: 0,
        }
    }
}

impl Variable {
    pub(crate) fn new(
        variable: &crate::graph::Variable,
        live: Option<Vec<Range<usize>>>,
        runs: impl Iterator<Item = (Range<usize>, u32)>,
        target: &Target,
    ) -> Self {
        let runs: Vec<_> = runs.map(|(run, tile)| (run.len(), tile)).collect();
        let mapping = Mapping::from_runs(&runs, target.num_tiles() as u32);
        Self {
            name: variable.name.clone(),
            dtype: variable.dtype,
            shape: variable.shape.to_vec(),
            live,
            mapping,
        }
    }
}
