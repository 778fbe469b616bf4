//! Counts what a run does, so that its profile can be made afterwards.
//!
//! The compiler has priced one execution of each step, so a run need only count executions. There
//! are two exceptions. A vertex whose work depends on its data reports its own cycles, which are
//! added up as the run goes. And where the order of steps matters, because several chips overlap or
//! the program reads the time, `clocks` follows each chip through them.
//!
//! `tally` makes the profile from the counts, and `estimate` makes the counts without a run.

mod clocks;
mod estimate;
mod tally;

use typed_index_collections::TiVec;

use self::clocks::Clocks;
pub(crate) use self::estimate::estimate;
use crate::executable::{Executable, Instruction, Opcode, Superstep, workers};
use crate::ids::{ChipId, InstructionId, PortId};
use crate::target::Target;

/// What the engine counts as it runs.
pub(super) struct Counts {
    /// How often each instruction ran.
    pub(super) instructions: TiVec<InstructionId, u64>,
    /// How often each host write or read was transferred.
    pub(super) ports: TiVec<PortId, u64>,
    reported: TiVec<InstructionId, Reported>,
    /// The cycles of each chip's vertices in the step under way, if any of them reported.
    just_reported: Vec<u64>,
    clocks: Option<Clocks>,
}

/// The executions of one instruction in which some vertex reported its own cycles.
#[derive(Clone, Default)]
struct Reported {
    executions: u64,
    /// For each chip of the step, the sum of each execution's slowest tile.
    chips: Vec<u64>,
    /// The sum for each tile with vertices, in order.
    tiles: Vec<u64>,
}

impl Counts {
    pub(super) fn new(executable: &Executable) -> Self {
        let instructions = &executable.code.instructions;
        let no_reports = |instruction: &Instruction| {
            let step = instruction.step.map(|step| &executable.steps[step]);
            step.map_or_else(Reported::default, |step| Reported {
                executions: 0,
                chips: vec![0; step.cost.chips.len()],
                tiles: vec![0; step.compute.tiles().count()],
            })
        };

        let chips = executable.chips_in_use();
        let reads_the_time = |instruction: &Instruction| {
            matches!(instruction.opcode, Opcode::ReadCycleCounter { .. })
        };
        let needs_clocks = chips > 1 || instructions.iter().any(reads_the_time);
        Self {
            instructions: vec![0; instructions.len()].into(),
            ports: vec![0; executable.ports.len()].into(),
            reported: instructions.iter().map(no_reports).collect(),
            just_reported: Vec::with_capacity(chips),
            clocks: needs_clocks.then(|| Clocks::new(executable)),
        }
    }

    pub(super) fn reset(&mut self) {
        self.instructions.fill(0);
        self.ports.fill(0);
        for reported in &mut self.reported {
            if reported.executions > 0 {
                reported.executions = 0;
                reported.chips.fill(0);
                reported.tiles.fill(0);
            }
        }
        if let Some(clocks) = &mut self.clocks {
            clocks.reset();
        }
    }

    /// Starts a run that adds to the counts of earlier ones.
    pub(super) fn resume(&mut self) {
        if let Some(clocks) = &mut self.clocks {
            clocks.meet_all();
        }
    }

    /// Prices the step under way by the worker cycles that each of its calls really took.
    pub(super) fn report(
        &mut self,
        at: InstructionId,
        step: &Superstep,
        target: &Target,
        cycles_of: impl FnMut(usize) -> u64,
    ) {
        let chips = &step.cost.chips;
        let slowest = &mut self.just_reported;
        slowest.clear();
        slowest.resize(chips.len(), 0);

        let reported = &mut self.reported[at];
        let mut tile_totals = reported.tiles.iter_mut();
        let mut position = 0;
        workers::for_each_tile(target, &step.compute.details, cycles_of, |tile, cycles| {
            while tile.index() >= (chips[position].0.index() + 1) * target.tiles_per_ipu {
                position += 1;
            }
            slowest[position] = cycles.max(slowest[position]);
            if let Some(total) = tile_totals.next() {
                *total = total.saturating_add(cycles);
            }
        });

        reported.executions += 1;
        for (total, &cycles) in reported.chips.iter_mut().zip(&*slowest) {
            *total = total.saturating_add(cycles);
        }
    }

    /// Lets the time of an instruction pass, once it has run.
    #[inline(always)]
    pub(super) fn pass(&mut self, at: InstructionId, executable: &Executable) {
        if let Some(clocks) = &mut self.clocks
            && let Some(step) = executable.code.instructions[at].step
        {
            clocks.advance(at, &executable.steps[step].cost, &self.just_reported);
            self.just_reported.clear();
        }
    }

    /// A chip's cycles since the program began, for a program that reads them.
    pub(super) fn cycle_counter(&self, chip: ChipId) -> u64 {
        let clocks = self.clocks.as_ref();
        clocks.expect("such a program has clocks").now(chip)
    }
}
