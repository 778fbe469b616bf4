//! A clock for each chip.
//!
//! A step advances only the chips that take part in it, and chips wait for each other only where
//! they exchange. So replicas run side by side, and the stages of a pipeline overlap:
//!
//! ```text
//! chip 0   | a | → | a |   | → | a |   | → |
//! chip 1       | → | b     | → | b     | → | b     |
//! ```
//!
//! A clock is a time with its parts. A chip that waits takes over the clock of the one that it
//! waited for, so the parts of the latest clock are always those of the critical path.

use typed_index_collections::TiVec;

use crate::executable::{Executable, Instruction, StepCost};
use crate::ids::{ChipId, InstructionId};
use crate::profile::Cycles;

pub(super) struct Clocks {
    now: TiVec<ChipId, Cycles>,
    /// How long each chip has waited since the end of its last step.
    idle: TiVec<ChipId, u64>,
    /// For each instruction, how long each chip of its step has waited for it in all.
    pub(super) waited: TiVec<InstructionId, Vec<u64>>,
}

impl Clocks {
    pub(super) fn new(executable: &Executable) -> Self {
        let chips = executable.chips_in_use();
        let no_waits = |instruction: &Instruction| {
            let step = instruction.step.map(|step| &executable.steps[step]);
            vec![0; step.map_or(0, |step| step.cost.chips.len())]
        };
        Self {
            now: vec![Cycles::default(); chips].into(),
            idle: vec![0; chips].into(),
            waited: executable.code.instructions.iter().map(no_waits).collect(),
        }
    }

    pub(super) fn reset(&mut self) {
        self.now.fill(Cycles::default());
        self.idle.fill(0);
        for waits in &mut self.waited {
            waits.fill(0);
        }
    }

    pub(super) fn now(&self, chip: ChipId) -> u64 {
        self.now[chip].total
    }

    pub(super) fn latest(&self) -> Cycles {
        Cycles::longest(self.now.iter().copied())
    }

    /// Takes a step's chips through one execution of it. `reported` has the cycles of each chip's
    /// vertices, or is empty if their estimates hold.
    #[inline(never)]
    pub(super) fn advance(&mut self, at: InstructionId, cost: &StepCost, reported: &[u64]) {
        for meeting in &cost.meetings_before {
            self.meet(meeting.iter().copied());
        }
        for (position, &(chip, ref part)) in cost.chips.iter().enumerate() {
            let vertex_cycles = reported.get(position).unwrap_or(&part.vertex_cycles);
            self.now[chip].add(part.before, 1);
            self.now[chip].add(Cycles::computing(*vertex_cycles), 1);
        }

        for meeting in &cost.meetings_after {
            self.meet(meeting.iter().copied());
        }
        for (&(chip, ref part), waited) in cost.chips.iter().zip(&mut self.waited[at]) {
            self.now[chip].add(part.after, 1);
            *waited = waited.saturating_add(std::mem::take(&mut self.idle[chip]));
        }
    }

    /// Makes every chip wait for the last, as the host does between two runs.
    pub(super) fn meet_all(&mut self) {
        self.meet((0..self.now.len()).map(ChipId::new));
    }

    fn meet(&mut self, chips: impl Iterator<Item = ChipId> + Clone) {
        let latest = Cycles::longest(chips.clone().map(|chip| self.now[chip]));
        for chip in chips {
            let wait = latest.total - self.now[chip].total;
            self.idle[chip] = self.idle[chip].saturating_add(wait);
            self.now[chip] = latest;
        }
    }
}
