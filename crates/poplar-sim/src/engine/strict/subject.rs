//! A vertex under test: the memory of its fields, and how to save it, poison it and run on it.

use std::ops::Range;

use crate::codelet::call::{Access, Slot, SlotKind, Strip};
use crate::engine::raw::{Conditions, LoneCall, Session};
use crate::error::{Result, RunError};
use crate::executable::Superstep;
use crate::ids::{BufferId, StepId};

/// Consecutive elements of a field that are consecutive in memory too.
pub(super) struct Stretch<'a> {
    pub(super) slot: &'a Slot,
    /// [`BufferId::NOWHERE`] stands for the scratch.
    pub(super) buffer: BufferId,
    pub(super) bytes: Range<usize>,
    pub(super) element_size: usize,
    /// The elements of the field before it.
    pub(super) first_element: usize,
}

impl Stretch<'_> {
    pub(super) fn contents<'s>(&self, session: &'s mut Session<'_, '_>) -> &'s mut [u8] {
        let memory = match self.buffer {
            BufferId::NOWHERE => session.scratch_mut(),
            buffer => session.bytes_mut(buffer),
        };
        &mut memory[self.bytes.clone()]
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

/// One execution of one vertex.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub(super) id: StepId,
    pub(super) step: &'a Superstep,
    pub(super) call: usize,
    pub(super) conditions: Conditions<'a>,
}

impl<'a> Subject<'a> {
    /// Runs one worker, or else all. Returns whether the vertex reported its cycles.
    pub(super) fn run(self, session: &mut Session<'_, '_>, worker: Option<usize>) -> Result<bool> {
        let call = LoneCall {
            step: self.id,
            call: self.call,
            worker,
        };
        session.run_call(call, self.conditions)
    }

    /// The memory of the fields with some access, apart from the scratch.
    pub(super) fn stretches(self, wanted: fn(Access) -> bool) -> impl Iterator<Item = Stretch<'a>> {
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

    pub(super) fn scratch(self) -> impl Iterator<Item = Stretch<'a>> {
        let slots = self.step.compute.slots_of(self.call).iter();
        let scratch = slots.filter(|slot| slot.kind == SlotKind::Scratch);
        scratch.map(|slot| {
            let element_size = usize::from(slot.element_size);
            Stretch {
                slot,
                buffer: BufferId::NOWHERE,
                bytes: slot.offset * element_size..(slot.offset + slot.len) * element_size,
                element_size,
                first_element: 0,
            }
        })
    }

    /// Whether it has an output or scratch, whose contents are undefined on entry.
    pub(super) fn has_undefined_fields(self) -> bool {
        let mut slots = self.step.compute.slots_of(self.call).iter();
        slots.any(|slot| slot.access == Access::Write || slot.kind == SlotKind::Scratch)
    }

    /// Copies all that the vertex writes.
    pub(super) fn save(self, session: &Session<'_, '_>, saved: &mut Vec<u8>) -> Result<()> {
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
    pub(super) fn prepare(self, session: &mut Session<'_, '_>, mut on_entry: &[u8], poison: u8) {
        for written in self.stretches(Access::writes) {
            let (saved, rest) = on_entry.split_at(written.bytes.len());
            on_entry = rest;

            let contents = written.contents(session);
            if written.slot.access == Access::Update {
                contents.copy_from_slice(saved);
            } else {
                contents.fill(poison);
            }
        }

        for scratch in self.scratch() {
            scratch.contents(session).fill(poison);
        }
    }
}
