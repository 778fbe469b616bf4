//! Runs each vertex twice, with two different poisons in its outputs and scratch.
//!
//! An element that comes out as the poison both times was never written, and any other difference shows a
//! read of the poison.

use std::ops::Range;

use super::{Checker, POISONS, first_false};
use crate::engine::raw::{Conditions, Session};
use crate::executable::{Access, Executable, Slot, SlotKind, Step};
use crate::{Result, RunError};

/// Consecutive elements of a field that are consecutive in memory too.
struct Stretch<'a> {
    slot: &'a Slot,
    buffer: u32,
    bytes: Range<usize>,
    element_size: usize,
    /// The elements of the field before it.
    first_element: usize,
}

#[derive(Clone, Copy)]
struct Vertex<'a> {
    step: &'a Step,
    call: usize,
}

impl Checker {
    /// Tests and runs each vertex of a step. Returns whether any reported its cycles.
    pub(in crate::engine) fn run_calls(
        &mut self,
        executable: &Executable,
        session: &mut Session<'_, '_>,
        index: usize,
        conditions: Conditions<'_>,
    ) -> Result<bool> {
        let step = &executable.steps[index];
        let (mut reported, mut on_entry, mut first_result) = (false, Vec::new(), Vec::new());
        for call in 0..step.compute.calls.len() {
            let vertex = Vertex { step, call };
            self.check_inputs(executable, vertex)?;

            vertex.save(session, &mut on_entry)?;
            vertex.prepare(session, &on_entry, POISONS[0]);
            session.run_call(index, call, conditions)?;
            session.take_report(call);
            vertex.save(session, &mut first_result)?;
            vertex.prepare(session, &on_entry, POISONS[1]);
            reported |= session.run_call(index, call, conditions)?;

            vertex.compare(session, &first_result)?;
            for Stretch { buffer, bytes, .. } in vertex.stretches(Access::writes) {
                self.define(
                    executable.buffers[buffer as usize].start + bytes.start,
                    bytes.len(),
                );
            }
        }
        Ok(reported)
    }

    fn check_inputs(
        &self,
        executable: &Executable,
        Vertex { step, call }: Vertex<'_>,
    ) -> Result<()> {
        Vertex { step, call }
            .stretches(Access::reads)
            .try_for_each(|stretch| {
                let buffer = &executable.buffers[stretch.buffer as usize];
                let Some(byte) = first_false(&self.defined[buffer.start..][stretch.bytes]) else {
                    return Ok(());
                };
                let (vertex, field) = (step.vertex_name(call), step.field_name(call, stretch.slot));
                let element = stretch.first_element + byte / stretch.element_size;
                let variable = executable.variables[buffer.variable as usize].name.clone();
                Err(RunError::UndefinedInput {
                    vertex,
                    field,
                    element,
                    variable,
                }
                .into())
            })
    }
}

impl<'a> Vertex<'a> {
    /// The memory of the fields with some access. A row that a broadcast repeats comes once.
    fn stretches(self, wanted: fn(Access) -> bool) -> impl Iterator<Item = Stretch<'a>> {
        let compute = &self.step.compute;
        compute
            .slots_of(self.call)
            .iter()
            .filter(move |slot| wanted(slot.access))
            .flat_map(move |slot| {
                let mut elements = 0;
                compute
                    .strips_of(slot)
                    .filter(|strip| strip.len > 0)
                    .flat_map(move |strip| {
                        let (first, element_size) = (elements, usize::from(strip.element_size));
                        elements += strip.rows * strip.len;
                        let (count, len) = match strip.stride {
                            0 => (1, strip.len),
                            stride if stride == strip.len as isize => (1, strip.rows * strip.len),
                            _ => (strip.rows, strip.len),
                        };
                        (0..count).map(move |row| {
                            let start = strip
                                .offset
                                .wrapping_add_signed(row as isize * strip.stride);
                            let bytes = start * element_size..(start + len) * element_size;
                            Stretch {
                                slot,
                                buffer: strip.buffer,
                                bytes,
                                element_size,
                                first_element: first + row * len,
                            }
                        })
                    })
            })
    }

    /// Copies all that the vertex writes.
    fn save(self, session: &Session<'_, '_>, saved: &mut Vec<u8>) -> Result<()> {
        saved.clear();
        self.stretches(Access::writes)
            .try_for_each(|Stretch { buffer, bytes, .. }| {
                saved
                    .try_reserve(bytes.len())
                    .map_err(|_| RunError::HostMemory {
                        bytes: saved.len() + bytes.len(),
                    })?;
                saved.extend_from_slice(&session.bytes(buffer)[bytes]);
                Ok(())
            })
    }

    /// Gives in-out fields their values on entry, and poisons outputs and scratch.
    fn prepare(self, session: &mut Session<'_, '_>, mut on_entry: &[u8], poison: u8) {
        for Stretch {
            slot,
            buffer,
            bytes,
            ..
        } in self.stretches(Access::writes)
        {
            let saved;
            (saved, on_entry) = on_entry.split_at(bytes.len());
            let bytes = &mut session.bytes_mut(buffer)[bytes];
            if slot.access == Access::Update {
                bytes.copy_from_slice(saved)
            } else {
                bytes.fill(poison)
            }
        }
        for slot in self
            .step
            .compute
            .slots_of(self.call)
            .iter()
            .filter(|slot| slot.kind == SlotKind::Scratch)
        {
            let size = usize::from(slot.element_size);
            session.scratch_mut()[slot.offset * size..][..slot.len * size].fill(poison);
        }
    }

    fn compare(self, session: &Session<'_, '_>, mut first_result: &[u8]) -> Result<()> {
        for Stretch {
            slot,
            buffer,
            bytes,
            element_size,
            first_element,
        } in self.stretches(Access::writes)
        {
            let first;
            (first, first_result) = first_result.split_at(bytes.len());
            let second = &session.bytes(buffer)[bytes];
            if first == second {
                continue;
            }
            let pairs = first.chunks(element_size).zip(second.chunks(element_size));
            if let Some(((first, second), element)) =
                pairs.zip(first_element..).find(|((a, b), _)| a != b)
            {
                let (vertex, field) = (
                    self.step.vertex_name(self.call),
                    self.step.field_name(self.call, slot),
                );
                let is_all = |bytes: &[u8], poison| bytes.iter().all(|&byte| byte == poison);
                return Err(
                    match is_all(first, POISONS[0]) && is_all(second, POISONS[1]) {
                        true => RunError::UnwrittenOutput {
                            vertex,
                            field,
                            element,
                        },
                        false => RunError::UndefinedResult {
                            vertex,
                            field,
                            element,
                        },
                    }
                    .into(),
                );
            }
        }
        Ok(())
    }
}
