//! Strict mode: tracks which bytes are defined, and poisons dead memory.

mod vertex;

use std::ops::Range;

use super::raw::Session;
use crate::executable::{Executable, HOST, Life, Moves, Step};
use crate::strided::Block;
use crate::{Result, RunError};

/// The first is NaN as a float, and the largest value as an index.
const POISONS: [u8; 2] = [0xFF, 0x00];

pub(super) struct Checker {
    /// For each byte of the arena.
    defined: Vec<bool>,
    /// The variables that have been used, and have not died since.
    resident: Vec<u32>,
    is_resident: Vec<bool>,
}

impl Checker {
    pub(super) fn new(executable: &Executable) -> Result<Self> {
        let bytes = executable.arena_bytes;
        let defined = bytemuck::try_zeroed_vec(bytes)
            .map_err(|()| RunError::HostMemory { bytes: 2 * bytes })?;
        Ok(Self {
            defined,
            resident: Vec::new(),
            is_resident: vec![false; executable.variables.len()],
        })
    }

    pub(super) fn define(&mut self, start: usize, bytes: usize) {
        self.defined[start..][..bytes].fill(true);
    }

    /// Poisons the variables that are dead at an instruction, before it runs.
    pub(super) fn reach(
        &mut self,
        executable: &Executable,
        session: &mut Session<'_, '_>,
        at: usize,
    ) {
        let is_dead = |variable: &mut u32| {
            !executable.variables[*variable as usize]
                .life
                .includes(at as u32)
        };
        for variable in self.resident.extract_if(.., is_dead).collect::<Vec<_>>() {
            self.is_resident[variable as usize] = false;
            self.poison(
                executable,
                session,
                variable,
                0..executable.buffers[variable as usize].len,
            );
        }
        for used in executable.code.instructions[at]
            .step
            .iter()
            .flat_map(|&step| &executable.steps[step].uses)
        {
            let is_mortal = executable.variables[used.variable as usize].life != Life::Always;
            if is_mortal && !std::mem::replace(&mut self.is_resident[used.variable as usize], true)
            {
                self.resident.push(used.variable);
            }
        }
    }

    pub(super) fn undefine(
        &mut self,
        executable: &Executable,
        session: &mut Session<'_, '_>,
        pieces: &[(u32, Block<1>)],
    ) {
        for (variable, block) in pieces {
            block.for_each_run(0, |elements| {
                self.poison(executable, session, *variable, elements)
            });
        }
    }

    fn poison(
        &mut self,
        executable: &Executable,
        session: &mut Session<'_, '_>,
        variable: u32,
        elements: Range<usize>,
    ) {
        let size = usize::from(executable.buffers[variable as usize].element_size);
        session.bytes_mut(variable)[elements.start * size..elements.end * size].fill(POISONS[0]);
        self.defined[arena_bytes(executable, variable, elements.start, elements.len())].fill(false);
    }

    /// Carries definedness along some moves. Only the host minds being sent an undefined element.
    pub(super) fn follow(
        &mut self,
        executable: &Executable,
        step: &Step,
        moves: &Moves,
    ) -> Result<()> {
        let mut outcome = Ok(());
        for copy in &moves.list {
            let bytes = |side: usize, at: [usize; 2]| {
                arena_bytes(executable, copy.buffers[side], at[side], copy.run)
            };
            Block::new(copy.offsets, copy.loops.iter().copied()).for_each(|at| {
                match copy.buffers {
                    [HOST, from] if outcome.is_ok() => {
                        outcome = self.require_defined(executable, step, from, at[1], copy.run)
                    }
                    [HOST, _] => {}
                    [_, HOST] => self.defined[bytes(0, at)].fill(true),
                    _ => self.defined.copy_within(bytes(1, at), bytes(0, at).start),
                }
            });
        }
        outcome
    }

    pub(super) fn require_defined(
        &self,
        executable: &Executable,
        step: &Step,
        variable: u32,
        start: usize,
        len: usize,
    ) -> Result<()> {
        let Some(byte) = first_false(&self.defined[arena_bytes(executable, variable, start, len)])
        else {
            return Ok(());
        };
        let element =
            start + byte / usize::from(executable.buffers[variable as usize].element_size);
        let variable = executable.variables[variable as usize].name.clone();
        Err(RunError::UndefinedRead {
            step: step.name.clone(),
            variable,
            element,
        }
        .into())
    }
}

fn arena_bytes(executable: &Executable, buffer: u32, start: usize, len: usize) -> Range<usize> {
    let buffer = &executable.buffers[buffer as usize];
    let size = usize::from(buffer.element_size);
    buffer.start + start * size..buffer.start + (start + len) * size
}

/// Nearly always there is none, which the first pass finds out with vector instructions.
fn first_false(flags: &[bool]) -> Option<usize> {
    if flags.iter().fold(true, |all, &flag| all & flag) {
        None
    } else {
        flags.iter().position(|&flag| !flag)
    }
}
