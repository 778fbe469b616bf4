//! Strict mode: tracks which bytes are defined, poisons dead memory, and tests each vertex.
//!
//! Each vertex runs twice, with two different poisons in its outputs and scratch. An element that comes
//! out as the poison both times was never written, and any other difference shows a read of the poison.

use std::ops::Range;

use super::raw::{Conditions, Session};
use crate::executable::{Access, Executable, HOST, Life, Moves, Slot, SlotKind, Step};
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

/// One vector of a field.
struct Row<'a> {
    slot: &'a Slot,
    buffer: u32,
    bytes: Range<usize>,
    element_size: usize,
    /// The elements of the field before it.
    first_element: usize,
}

impl Checker {
    pub(super) fn new(executable: &Executable) -> Self {
        let (defined, is_resident) =
            (vec![false; executable.arena_bytes], vec![false; executable.variables.len()]);
        Self { defined, resident: Vec::new(), is_resident }
    }

    pub(super) fn define(&mut self, start: usize, bytes: usize) {
        self.defined[start..][..bytes].fill(true);
    }

    /// Poisons the variables that are dead at an instruction, before it runs.
    pub(super) fn reach(&mut self, executable: &Executable, session: &mut Session<'_, '_>, at: usize) {
        let is_dead = |variable: &mut u32| !executable.variables[*variable as usize].life.includes(at as u32);
        for variable in self.resident.extract_if(.., is_dead).collect::<Vec<_>>() {
            self.is_resident[variable as usize] = false;
            self.poison(executable, session, variable, 0..executable.buffers[variable as usize].len);
        }
        for used in
            executable.code.instructions[at].step.iter().flat_map(|&step| &executable.steps[step].uses)
        {
            let is_mortal = executable.variables[used.variable as usize].life != Life::Always;
            if is_mortal && !std::mem::replace(&mut self.is_resident[used.variable as usize], true) {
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
            block.for_each_run(0, |elements| self.poison(executable, session, *variable, elements));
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
    pub(super) fn follow(&mut self, executable: &Executable, step: &Step, moves: &Moves) -> Result<()> {
        let mut outcome = Ok(());
        for copy in &moves.list {
            let bytes =
                |side: usize, at: [usize; 2]| arena_bytes(executable, copy.buffers[side], at[side], copy.run);
            Block::new(copy.offsets, copy.loops.iter().copied()).for_each(|at| match copy.buffers {
                [HOST, from] if outcome.is_ok() => {
                    outcome = self.require_defined(executable, step, from, at[1], copy.run)
                }
                [HOST, _] => {}
                [_, HOST] => self.defined[bytes(0, at)].fill(true),
                _ => self.defined.copy_within(bytes(1, at), bytes(0, at).start),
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
        let Some(byte) = first_false(&self.defined[arena_bytes(executable, variable, start, len)]) else {
            return Ok(());
        };
        let element = start + byte / usize::from(executable.buffers[variable as usize].element_size);
        let variable = executable.variables[variable as usize].name.clone();
        Err(RunError::UndefinedRead { step: step.name.clone(), variable, element }.into())
    }

    /// Tests and runs each vertex of a step. Returns whether any reported its cycles.
    pub(super) fn run_calls(
        &mut self,
        executable: &Executable,
        session: &mut Session<'_, '_>,
        index: usize,
        conditions: Conditions,
    ) -> Result<bool> {
        let step = &executable.steps[index];
        let (mut reported, mut rows) = (false, Vec::new());
        let (mut on_entry, mut first_result) = (Vec::new(), Vec::new());
        for call in 0..step.compute.calls.len() {
            rows_of(step, call, &mut rows);
            self.check_inputs(executable, step, call, &rows)?;
            rows.retain(|row| row.slot.access.writes());

            save(session, &rows, &mut on_entry);
            prepare(session, step, call, &rows, &on_entry, POISONS[0]);
            session.run_call(index, call, conditions)?;
            session.take_report(call);
            save(session, &rows, &mut first_result);
            prepare(session, step, call, &rows, &on_entry, POISONS[1]);
            reported |= session.run_call(index, call, conditions)?;

            compare(session, step, call, &rows, &first_result)?;
            for row in &rows {
                self.define(executable.buffers[row.buffer as usize].start + row.bytes.start, row.bytes.len());
            }
        }
        Ok(reported)
    }

    fn check_inputs(
        &self,
        executable: &Executable,
        step: &Step,
        call: usize,
        rows: &[Row<'_>],
    ) -> Result<()> {
        for row in rows.iter().filter(|row| row.slot.access.reads()) {
            let buffer = &executable.buffers[row.buffer as usize];
            if let Some(byte) = first_false(&self.defined[buffer.start..][row.bytes.clone()]) {
                let (vertex, field) = (step.vertex_name(call), step.field_name(call, row.slot));
                let element = row.first_element + byte / row.element_size;
                let variable = executable.variables[buffer.variable as usize].name.clone();
                return Err(RunError::UndefinedInput { vertex, field, element, variable }.into());
            }
        }
        Ok(())
    }
}

fn arena_bytes(executable: &Executable, buffer: u32, start: usize, len: usize) -> Range<usize> {
    let buffer = &executable.buffers[buffer as usize];
    let size = usize::from(buffer.element_size);
    buffer.start + start * size..buffer.start + (start + len) * size
}

/// Nearly always there is none, which the first pass finds out with vector instructions.
fn first_false(flags: &[bool]) -> Option<usize> {
    if flags.iter().fold(true, |all, &flag| all & flag) { None } else { flags.iter().position(|&flag| !flag) }
}

fn rows_of<'a>(step: &'a Step, call: usize, rows: &mut Vec<Row<'a>>) {
    rows.clear();
    for slot in step.compute.slots_of(call) {
        let mut first_element = 0;
        for strip in step.compute.strips_of(slot).filter(|strip| strip.len > 0) {
            let element_size = usize::from(strip.element_size);
            for row in 0..strip.rows {
                let start = strip.offset.wrapping_add_signed(row as isize * strip.stride);
                let bytes = start * element_size..(start + strip.len) * element_size;
                rows.push(Row { slot, buffer: strip.buffer, bytes, element_size, first_element });
                first_element += strip.len;
            }
        }
    }
}

fn save(session: &Session<'_, '_>, rows: &[Row<'_>], saved: &mut Vec<u8>) {
    saved.clear();
    rows.iter().for_each(|row| saved.extend_from_slice(&session.bytes(row.buffer)[row.bytes.clone()]));
}

/// Gives in-out fields their values on entry, and poisons outputs and scratch.
fn prepare(
    session: &mut Session<'_, '_>,
    step: &Step,
    call: usize,
    rows: &[Row<'_>],
    mut on_entry: &[u8],
    poison: u8,
) {
    for row in rows {
        let (bytes, saved);
        (saved, on_entry) = on_entry.split_at(row.bytes.len());
        bytes = &mut session.bytes_mut(row.buffer)[row.bytes.clone()];
        if row.slot.access == Access::Update { bytes.copy_from_slice(saved) } else { bytes.fill(poison) }
    }
    for slot in step.compute.slots_of(call).iter().filter(|slot| slot.kind == SlotKind::Scratch) {
        let size = usize::from(slot.element_size);
        session.scratch_mut()[slot.offset * size..][..slot.len * size].fill(poison);
    }
}

fn compare(
    session: &Session<'_, '_>,
    step: &Step,
    call: usize,
    rows: &[Row<'_>],
    mut first_result: &[u8],
) -> Result<()> {
    for row in rows {
        let first;
        (first, first_result) = first_result.split_at(row.bytes.len());
        let second = &session.bytes(row.buffer)[row.bytes.clone()];
        let pairs = first.chunks(row.element_size).zip(second.chunks(row.element_size));
        let differing = (first != second).then(|| pairs.zip(row.first_element..).find(|((a, b), _)| a != b));
        if let Some(((first, second), element)) = differing.flatten() {
            let (vertex, field) = (step.vertex_name(call), step.field_name(call, row.slot));
            let untouched = [first, second]
                .iter()
                .zip(POISONS)
                .all(|(bytes, poison)| bytes.iter().all(|&byte| byte == poison));
            return Err(match untouched {
                true => RunError::UnwrittenOutput { vertex, field, element },
                false => RunError::UndefinedResult { vertex, field, element },
            }
            .into());
        }
    }
    Ok(())
}
