//! Counts what a run does, and makes its profile from the counts.
//!
//! The compiler has priced one execution of each step, so a run need only count executions. The
//! exception is a vertex whose work depends on its data. It reports its own cycles, and those are
//! added up as the run goes.

use typed_index_collections::TiVec;

use crate::executable::{Executable, Instruction, Site, Superstep};
use crate::ids::{InstructionId, PortId};
use crate::profile::{Cycles, Profile, accumulate};

/// What the engine counts as it runs.
pub(super) struct Counts {
    /// How often each instruction ran.
    pub(super) instructions: TiVec<InstructionId, u64>,
    /// How often each host write or read was transferred.
    pub(super) ports: TiVec<PortId, u64>,
    pub(super) reported: TiVec<InstructionId, Reported>,
}

/// The executions of one instruction in which some vertex reported its own cycles.
#[derive(Clone, Default)]
pub(super) struct Reported {
    pub(super) executions: u64,
    /// The sum of each execution's slowest tile.
    pub(super) cycles: u64,
    /// The sum for each tile with vertices, in order.
    pub(super) tiles: Vec<u64>,
}

impl Counts {
    pub(super) fn new(executable: &Executable) -> Self {
        let instructions = &executable.code.instructions;
        let no_reports = |instruction: &Instruction| {
            let step = instruction.step.map(|step| &executable.steps[step]);
            Reported {
                tiles: vec![0; step.map_or(0, |step| step.compute.tiles().count())],
                ..Reported::default()
            }
        };
        Self {
            instructions: vec![0; instructions.len()].into(),
            ports: vec![0; executable.ports.len()].into(),
            reported: instructions.iter().map(no_reports).collect(),
        }
    }

    pub(super) fn reset(&mut self) {
        self.instructions.fill(0);
        self.ports.fill(0);
        for reported in &mut self.reported {
            if reported.executions > 0 {
                reported.executions = 0;
                reported.cycles = 0;
                reported.tiles.fill(0);
            }
        }
    }

    pub(super) fn profile(&self, executable: &Executable) -> Profile {
        let mut profile = executable.blank_profile.clone();
        let no_reports = Reported::default();
        for (position, occurrence) in executable.occurrences.iter().enumerate() {
            let (executions, reported) = match occurrence.site {
                Site::Instruction(at) => (self.instructions[at], &self.reported[at]),
                Site::Port(port) => (self.ports[port], &no_reports),
            };
            if executions > 0 {
                let tally = Tally {
                    position,
                    step: &executable.steps[occurrence.step],
                    executions,
                    reported,
                };
                tally.add_totals(&mut profile);
                tally.add_tiles(&mut profile);
            }
        }

        for (summary, body) in profile.loops.iter_mut().zip(&executable.code.loops) {
            let jump_back = body.end.previous();
            summary.iterations = self.instructions[jump_back];
        }
        profile
    }
}

/// What one step of the profile did in a run.
struct Tally<'a> {
    /// Its position among the profile's steps.
    position: usize,
    step: &'a Superstep,
    executions: u64,
    reported: &'a Reported,
}

impl Tally<'_> {
    /// The executions whose vertices are charged by their estimates.
    fn estimated(&self) -> u64 {
        self.executions - self.reported.executions
    }

    fn add_totals(&self, profile: &mut Profile) {
        let cost = &self.step.cost;
        let besides_vertices = Cycles {
            total: 0,
            compute: cost.copy_cycles,
            exchange: cost.exchange_cycles,
            sync: cost.sync_cycles,
            host: cost.host_cycles,
        };
        let mut cycles = Cycles {
            compute: self.reported.cycles,
            ..Cycles::default()
        };
        accumulate(&mut cycles.compute, cost.vertex_cycles, self.estimated());
        cycles.add(besides_vertices, self.executions);

        let summary = &mut profile.steps[self.position];
        summary.executions = self.executions;
        summary.cycles = cycles;
        summary.multiply_adds = cost.multiply_adds.saturating_mul(self.executions);
        summary.peak_cycles = cost.peak_cycles.saturating_mul(self.executions);
        profile.cycles.add(cycles, 1);

        accumulate(&mut profile.host_bytes, cost.host_bytes, self.executions);
        for traffic in &cost.traffic {
            let row = &mut profile.traffic.bytes[usize::from(traffic.from)];
            let total = &mut row[usize::from(traffic.to)];
            accumulate(total, traffic.bytes, self.executions);
        }
    }

    fn add_tiles(&self, profile: &mut Profile) {
        let summary = &mut profile.steps[self.position];
        let totals = &mut profile.tiles;
        let add = |total: &mut u64, each: u64| accumulate(total, each, self.executions);

        // The tiles that compute are some of those that take part, in the same order.
        let computing = self.step.compute.tiles();
        let mut reports = computing.zip(&self.reported.tiles).peekable();
        let mut all_busy = 0u128;
        for &(tile, cost) in &self.step.cost.tiles {
            let report = reports.next_if(|&(reporter, _)| reporter == tile);
            let mut computed = report.map_or(0, |(_, &cycles)| cycles);
            accumulate(&mut computed, cost.vertex_cycles, self.estimated());
            add(&mut computed, cost.copy_cycles);

            let tile = tile.index();
            accumulate(&mut totals.compute_cycles[tile], computed, 1);
            add(&mut totals.exchange_cycles[tile], cost.exchange_cycles);
            add(&mut totals.sent_bytes[tile], cost.sent_bytes);
            add(&mut totals.received_bytes[tile], cost.received_bytes);
            add(&mut summary.exchange_bytes, cost.received_bytes);

            let mut busy = computed;
            add(&mut busy, cost.exchange_cycles);
            all_busy += u128::from(busy);
            if busy > summary.slowest_tile_cycles {
                summary.slowest_tile = tile;
                summary.slowest_tile_cycles = busy;
            }
        }

        summary.mean_tile_cycles = (all_busy / summary.active_tiles.max(1) as u128) as u64;
        accumulate(&mut profile.exchange_bytes, summary.exchange_bytes, 1);
    }
}
