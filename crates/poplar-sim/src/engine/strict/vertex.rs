//! Runs each vertex twice, with two different poisons in its outputs and scratch.
//!
//! ```text
//! first run    second run
//! 7            7             written
//! 0xFF         0x00          each time the poison: never written
//! 6            7             anything else: computed from the poison
//! ```
//!
//! A vertex that has neither has nothing to poison, and runs once.

use std::ops::Range;

use super::{Checker, POISONS};
use crate::codelet::call::{Access, Slot, SlotKind, Strip};
use crate::engine::raw::{Conditions, Session};
use crate::error::{Result, RunError};
use crate::executable::{Executable, Superstep};
use crate::ids::{BufferId, StepId};

/// Consecutive elements of a field that are consecutive in memory too.
struct Stretch<'a> {
    slot: &'a Slot,
    buffer: BufferId,
    bytes: Range<usize>,
    element_size: usize,
    /// The elements of the field before it.
    first_element: usize,
}

/// The vertex under test.
#[derive(Clone, Copy)]
struct Subject<'a> {
    step: &'a Superstep,
    call: usize,
}

impl Checker {
    /// Tests and runs each vertex of a step. Returns whether any reported its cycles.
    pub(in crate::engine) fn run_calls(
        &mut self,
        executable: &Executable,
        session: &mut Session<'_, '_>,
        id: StepId,
        conditions: Conditions<'_>,
    ) -> Result<bool> {
        let step = &executable.steps[id];
        let mut any_reported = false;
        let mut on_entry = Vec::new();
        let mut first_result = Vec::new();
        for call in 0..step.compute.calls.len() {
            let vertex = Subject { step, call };
            self.check_inputs(executable, vertex)?;
            if !vertex.has_undefined_fields() {
                any_reported |= session.run_call(id, call, conditions)?;
                continue;
            }
            vertex.save(session, &mut on_entry)?;

            vertex.prepare(session, &on_entry, POISONS[0]);
            session.run_call(id, call, conditions)?;
            session.take_report(call);
            vertex.save(session, &mut first_result)?;

            vertex.prepare(session, &on_entry, POISONS[1]);
            any_reported |= session.run_call(id, call, conditions)?;
            vertex.compare(session, &first_result)?;

            for written in vertex.stretches(Access::writes) {
                let start = executable.buffers[written.buffer].start + written.bytes.start;
                self.define(start, written.bytes.len());
            }
        }
        Ok(any_reported)
    }

    fn check_inputs(&mut self, executable: &Executable, vertex: Subject<'_>) -> Result<()> {
        for input in vertex.stretches(Access::reads) {
            let buffer = &executable.buffers[input.buffer];
            if let Some(byte) = self.first_undefined(executable, input.buffer, input.bytes) {
                let error = RunError::UndefinedInput {
                    vertex: vertex.step.vertex_name(vertex.call),
                    field: vertex.step.field_name(vertex.call, input.slot),
                    element: input.first_element + byte / input.element_size,
                    variable: executable.variables[buffer.variable].name.clone(),
                };
                return Err(error.into());
            }
        }
        Ok(())
    }
}

/// The stretches of a strip that has `earlier` elements of its field before it. A row that a
/// broadcast repeats comes once.
fn stretches_of(slot: &Slot, strip: Strip, earlier: usize) -> impl Iterator<Item = Stretch<'_>> {
    let (count, len) = match strip.stride {
        0 => (1, strip.len),
        stride if stride == strip.len as isize => (1, strip.rows * strip.len),
        _ => (strip.rows, strip.len),
    };
    let element_size = usize::from(strip.element_size);

    (0..count).map(move |row| {
        let start = strip
            .offset
            .wrapping_add_signed(row as isize * strip.stride);
        Stretch {
            slot,
            buffer: strip.buffer,
            bytes: start * element_size..(start + len) * element_size,
            element_size,
            first_element: earlier + row * len,
        }
    })
}

impl<'a> Subject<'a> {
    /// The memory of the fields with some access.
    fn stretches(self, wanted: fn(Access) -> bool) -> impl Iterator<Item = Stretch<'a>> {
        let compute = &self.step.compute;
        let slots = compute.slots_of(self.call).iter();
        let slots = slots.filter(move |slot| wanted(slot.access));

        slots.flat_map(move |slot| {
            let mut elements = 0;
            let strips = compute.strips_of(slot).filter(|strip| strip.len > 0);
            strips.flat_map(move |strip| {
                let earlier = elements;
                elements += strip.rows * strip.len;
                stretches_of(slot, strip, earlier)
            })
        })
    }

    /// Whether it has an output or scratch, whose contents are undefined on entry.
    fn has_undefined_fields(self) -> bool {
        let mut slots = self.step.compute.slots_of(self.call).iter();
        slots.any(|slot| slot.access == Access::Write || slot.kind == SlotKind::Scratch)
    }

    /// Copies all that the vertex writes.
    fn save(self, session: &Session<'_, '_>, saved: &mut Vec<u8>) -> Result<()> {
        saved.clear();
        for written in self.stretches(Access::writes) {
            let contents = &session.bytes(written.buffer)[written.bytes];
            if saved.try_reserve(contents.len()).is_err() {
                let bytes = saved.len() + contents.len();
                return Err(RunError::HostMemory { bytes }.into());
            }
            saved.extend_from_slice(contents);
        }
        Ok(())
    }

    /// Gives in-out fields their values on entry, and poisons outputs and scratch.
    fn prepare(self, session: &mut Session<'_, '_>, mut on_entry: &[u8], poison: u8) {
        for written in self.stretches(Access::writes) {
            let (saved, rest) = on_entry.split_at(written.bytes.len());
            on_entry = rest;

            let contents = &mut session.bytes_mut(written.buffer)[written.bytes];
            if written.slot.access == Access::Update {
                contents.copy_from_slice(saved);
            } else {
                contents.fill(poison);
            }
        }

        for slot in self.step.compute.slots_of(self.call) {
            if slot.kind == SlotKind::Scratch {
                let size = usize::from(slot.element_size);
                session.scratch_mut()[slot.offset * size..][..slot.len * size].fill(poison);
            }
        }
    }

    fn compare(self, session: &Session<'_, '_>, mut first_result: &[u8]) -> Result<()> {
        for written in self.stretches(Access::writes) {
            let (first, rest) = first_result.split_at(written.bytes.len());
            first_result = rest;
            let second = &session.bytes(written.buffer)[written.bytes.clone()];
            if first != second {
                return Err(self.blame(&written, first, second).into());
            }
        }
        Ok(())
    }

    /// Explains the first element at which a stretch's two results differ.
    fn blame(self, written: &Stretch<'_>, first: &[u8], second: &[u8]) -> RunError {
        let size = written.element_size;
        let equal_bytes = first.iter().zip(second).take_while(|(a, b)| a == b).count();
        let position = equal_bytes / size;
        let is_poison = |result: &[u8], poison| {
            let mut bytes = result[position * size..][..size].iter();
            bytes.all(|&byte| byte == poison)
        };

        let vertex = self.step.vertex_name(self.call);
        let field = self.step.field_name(self.call, written.slot);
        let element = written.first_element + position;
        if is_poison(first, POISONS[0]) && is_poison(second, POISONS[1]) {
            RunError::UnwrittenOutput {
                vertex,
                field,
                element,
            }
        } else {
            RunError::UndefinedResult {
                vertex,
                field,
                element,
            }
        }
    }
}
