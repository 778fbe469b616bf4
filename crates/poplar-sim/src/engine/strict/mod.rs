//! Strict mode: tracks which bytes are defined, and poisons dead memory.
//!
//! Each byte of the arena has a flag. A write sets it, a move carries it along, and the death of
//! its variable clears it. It is no error to move an undefined element about, only to hand it to a
//! vertex, a branch or the host. `vertex` checks that kernels keep their side of the bargain, and
//! `workers` that the workers of one vertex keep out of each other's way.

mod subject;
mod vertex;
mod workers;

use std::ops::Range;

use typed_index_collections::TiVec;

use self::workers::TestSchedule;
use super::raw::Session;
use crate::error::{ElementName, Result, RunError};
use crate::executable::{Executable, FROM, Life, Moves, Superstep, TO};
use crate::ids::{BufferId, InstructionId, StepId, VariableId};
use crate::strided::Block;

/// The first is NaN as a float, and the largest value as an index.
const POISONS: [u8; 2] = [0xFF, 0x00];

pub(super) struct Checker {
    /// For each byte of the arena.
    defined: Vec<bool>,
    /// The variables that have been used, and have not died since.
    resident: Vec<VariableId>,
    is_resident: TiVec<VariableId, bool>,
    coverage: TiVec<BufferId, Coverage>,
    worker_tests: TiVec<StepId, TestSchedule>,
}

/// What is known of a buffer as a whole. A loop may hand a vertex the same large field in every
/// pass, and this spares those passes a look at each of its flags.
#[derive(Clone, Copy)]
enum Coverage {
    /// All of it is defined.
    Whole,
    /// Some may not be. Once fields have had twice as many bytes checked as the buffer holds, a
    /// look at all of it adds little to their cost.
    Unknown { bytes_checked: usize },
}

impl Coverage {
    const UNKNOWN: Self = Self::Unknown { bytes_checked: 0 };
}

impl Checker {
    pub(super) fn new(executable: &Executable) -> Result<Self> {
        let bytes = executable.arena_bytes;
        let defined = bytemuck::try_zeroed_vec(bytes)
            .map_err(|()| RunError::HostMemory { bytes: 2 * bytes })?;
        Ok(Self {
            defined,
            resident: Vec::new(),
            is_resident: vec![false; executable.variables.len()].into(),
            coverage: vec![Coverage::UNKNOWN; executable.buffers.len()].into(),
            worker_tests: vec![TestSchedule::default(); executable.steps.len()].into(),
        })
    }

    /// The first undefined one of some bytes of a buffer, counted from the first of them.
    fn first_undefined(
        &mut self,
        executable: &Executable,
        buffer: BufferId,
        bytes: Range<usize>,
    ) -> Option<usize> {
        let Coverage::Unknown { bytes_checked } = self.coverage[buffer] else {
            return None;
        };
        let all = 0..executable.buffers[buffer].len;
        let flags = &self.defined[arena_bytes(executable, buffer, all)];

        let bytes_checked = bytes_checked + bytes.len();
        self.coverage[buffer] = if bytes_checked < 2 * flags.len() {
            Coverage::Unknown { bytes_checked }
        } else if first_false(flags).is_none() {
            Coverage::Whole
        } else {
            Coverage::UNKNOWN
        };
        first_false(&flags[bytes])
    }

    /// Marks some bytes of the arena as defined.
    pub(super) fn define(&mut self, start: usize, bytes: usize) {
        self.defined[start..][..bytes].fill(true);
    }

    /// Poisons the variables that are dead at an instruction, before it runs.
    pub(super) fn reach(
        &mut self,
        executable: &Executable,
        session: &mut Session<'_, '_>,
        at: InstructionId,
    ) {
        let life = |variable: VariableId| &executable.variables[variable].life;
        let is_dead = |variable: &mut VariableId| !life(*variable).includes(at);
        let dead: Vec<VariableId> = self.resident.extract_if(.., is_dead).collect();
        for variable in dead {
            self.is_resident[variable] = false;
            let all = 0..executable.buffers[variable.buffer()].len;
            self.poison(executable, session, variable.buffer(), all);
        }

        let Some(step) = executable.code.instructions[at].step else {
            return;
        };
        for used in &executable.steps[step].uses {
            let can_die = *life(used.variable) != Life::Always;
            if can_die && !self.is_resident[used.variable] {
                self.is_resident[used.variable] = true;
                self.resident.push(used.variable);
            }
        }
    }

    pub(super) fn undefine(
        &mut self,
        executable: &Executable,
        session: &mut Session<'_, '_>,
        elements: &[(VariableId, Block<1>)],
    ) {
        for (variable, addresses) in elements {
            let poison = |run| self.poison(executable, session, variable.buffer(), run);
            addresses.for_each_run(0, poison);
        }
    }

    fn poison(
        &mut self,
        executable: &Executable,
        session: &mut Session<'_, '_>,
        buffer: BufferId,
        elements: Range<usize>,
    ) {
        let size = usize::from(executable.buffers[buffer].element_size);
        session.bytes_mut(buffer)[elements.start * size..elements.end * size].fill(POISONS[0]);
        self.defined[arena_bytes(executable, buffer, elements)].fill(false);
        self.coverage[buffer] = Coverage::UNKNOWN;
    }

    /// Carries definedness along some moves. Only the host minds being sent an undefined element.
    pub(super) fn follow(
        &mut self,
        executable: &Executable,
        step: &Superstep,
        moves: &Moves,
    ) -> Result<()> {
        let mut outcome = Ok(());
        for copy in &moves.list {
            let starts = Block::new(copy.offsets, copy.loops.iter().copied());
            starts.for_each(|start| {
                let run = |side: usize| start[side]..start[side] + copy.run;
                let bytes = |side: usize| arena_bytes(executable, copy.buffers[side], run(side));
                match copy.buffers {
                    [BufferId::HOST, from] if outcome.is_ok() => {
                        outcome = self.require_defined(executable, step, from, run(FROM));
                    }
                    [BufferId::HOST, _] => {}
                    [_, BufferId::HOST] => self.defined[bytes(TO)].fill(true),
                    _ => {
                        self.defined.copy_within(bytes(FROM), bytes(TO).start);
                        self.coverage[copy.buffers[TO]] = Coverage::UNKNOWN;
                    }
                }
            });
        }
        outcome
    }

    pub(super) fn require_defined(
        &self,
        executable: &Executable,
        step: &Superstep,
        buffer: BufferId,
        elements: Range<usize>,
    ) -> Result<()> {
        let flags = &self.defined[arena_bytes(executable, buffer, elements.clone())];
        let Some(byte) = first_false(flags) else {
            return Ok(());
        };

        let buffer = &executable.buffers[buffer];
        let variable = &executable.variables[buffer.variable];
        let position = elements.start + byte / usize::from(buffer.element_size);
        let error = RunError::UndefinedRead {
            step: step.name.clone(),
            element: ElementName::new(&variable.name, &variable.shape, position),
            unused_writer: variable.unused_writer.clone(),
        };
        Err(error.into())
    }
}

fn arena_bytes(executable: &Executable, buffer: BufferId, elements: Range<usize>) -> Range<usize> {
    let buffer = &executable.buffers[buffer];
    let size = usize::from(buffer.element_size);
    buffer.start + elements.start * size..buffer.start + elements.end * size
}

/// Nearly always there is none, which the first pass finds out with vector instructions.
fn first_false(flags: &[bool]) -> Option<usize> {
    if flags.iter().fold(true, |all, &flag| all & flag) {
        None
    } else {
        flags.iter().position(|&flag| !flag)
    }
}
