//! Checks the three phases of each step, by reading their moves and fields as the engine will.
//!
//! Each access is checked for its bounds and type as it is read, and then kept. When the phase
//! ends, the accesses to each written buffer must be disjoint, and so must the buffers themselves.

use typed_index_collections::TiVec;

use super::disjoint::{Footprint, Repeat, are_disjoint};
use super::flaw::{Flaw, ensure};
use crate::codelet::call::{Call, Slot, SlotKind, Strip};
use crate::executable::{Compute, Executable, FROM, Moves, Schedule, TO, TransferArray};
use crate::ids::{BufferId, StepId};

pub(super) struct PhaseChecker<'a> {
    executable: &'a Executable,
    /// For each buffer that may be the caller's input, the transfer that alone may write it.
    only_writers: TiVec<BufferId, Option<StepId>>,
    /// Each access of the phase under way.
    accesses: Vec<(BufferId, Footprint)>,
    /// The buffers of those accesses, once each and without the host's array.
    in_use: Vec<BufferId>,
    /// For each buffer, whether that phase writes it, or `None` if it does not touch it.
    is_written: TiVec<BufferId, Option<bool>>,
}

/// The array that an access lies in.
#[derive(Clone, Copy)]
struct Bounds {
    len: usize,
    element_size: u8,
}

pub(super) fn is_element_size(bytes: u8) -> bool {
    matches!(bytes, 1 | 2 | 4 | 8)
}

impl<'a> PhaseChecker<'a> {
    pub(super) fn new(
        executable: &'a Executable,
        only_writers: TiVec<BufferId, Option<StepId>>,
    ) -> Self {
        Self {
            executable,
            only_writers,
            accesses: Vec::new(),
            in_use: Vec::new(),
            is_written: vec![None; executable.buffers.len()].into(),
        }
    }

    pub(super) fn step(&mut self, id: StepId) -> Result<(), Flaw> {
        let step = &self.executable.steps[id];
        // The engine has the host's array only for the first phase.
        self.moves(&step.before, step.host.map(|array| (id, array)))?;
        self.calls(&step.compute)?;
        self.moves(&step.after, None)
    }

    fn moves(
        &mut self,
        moves: &Moves,
        transfer: Option<(StepId, TransferArray)>,
    ) -> Result<(), Flaw> {
        for copy in &moves.list {
            let has_elements = copy.run > 0 && copy.loops.iter().all(|dim| dim.size > 0);
            ensure(has_elements, Flaw::EmptyMove)?;

            // The engine skips a port's own transfer whenever it lends the variable.
            let from_host = copy.buffers[FROM] == BufferId::HOST;
            let filler = transfer.filter(|_| from_host).map(|(step, _)| step);
            self.check_writeable(copy.buffers[TO], filler)?;

            for side in [TO, FROM] {
                let buffer = copy.buffers[side];
                let writes = side == TO;
                let bounds = match buffer {
                    BufferId::HOST => host_bounds(transfer.map(|(_, array)| array), writes)?,
                    _ => self.buffer_bounds(buffer, writes)?,
                };
                let offset = usize::try_from(copy.offsets[side]).or(Err(Flaw::OutOfBounds))?;
                let loops = copy.loops.iter().map(|dim| Repeat {
                    times: dim.size,
                    stride: dim.stride[side],
                });
                let footprint = Footprint::new(offset, copy.run, loops, writes)?;
                self.access(buffer, bounds, copy.element_size, footprint)?;
            }
        }
        self.end_phase(&moves.schedule, moves.list.len())
    }

    fn calls(&mut self, compute: &Compute) -> Result<(), Flaw> {
        for call in &compute.calls {
            self.call(compute, call)?;
        }
        self.end_phase(&compute.schedule, compute.calls.len())
    }

    fn call(&mut self, compute: &Compute, call: &Call) -> Result<(), Flaw> {
        let has_codelet = compute.codelets.get(call.codelet).is_some();
        ensure(has_codelet, Flaw::NoSuchEntry)?;

        let mut scratch_end = 0;
        for slot in compute.slots.get(call.slots()).ok_or(Flaw::NoSuchEntry)? {
            ensure(is_element_size(slot.element_size), Flaw::WrongType)?;
            match slot.kind {
                SlotKind::Scratch => scratch_end = self.scratch(slot, scratch_end)?,
                SlotKind::Vector => self.vector(slot)?,
                SlotKind::List => self.list(slot, &compute.strips)?,
            }
        }
        Ok(())
    }

    /// Takes the byte at which the call's earlier scratch fields end, and returns where this ends.
    fn scratch(&self, slot: &Slot, earlier_end: usize) -> Result<usize, Flaw> {
        ensure(slot.buffer == BufferId::NOWHERE, Flaw::ScratchHasBuffer)?;

        let size = usize::from(slot.element_size);
        let end = slot.offset.checked_add(slot.len);
        let end = end.and_then(|elements| elements.checked_mul(size));
        let end = end.filter(|&end| end <= self.executable.scratch_bytes);
        let end = end.ok_or(Flaw::OutsideScratch)?;
        ensure(slot.offset * size >= earlier_end, Flaw::ScratchOverlap)?;
        Ok(end)
    }

    fn vector(&mut self, slot: &Slot) -> Result<(), Flaw> {
        let one_row = Strip {
            offset: slot.offset,
            len: slot.len,
            stride: 0,
            first_row: 0,
            rows: 1,
            buffer: slot.buffer,
            element_size: slot.element_size,
        };
        self.rows(&one_row, slot.access.writes())
    }

    fn list(&mut self, slot: &Slot, strips: &[Strip]) -> Result<(), Flaw> {
        let strips = strips.get(slot.offset..);
        let strips = strips.and_then(|rest| rest.get(..slot.len));

        let mut rows = 0usize;
        for strip in strips.ok_or(Flaw::NoSuchEntry)? {
            // Sizes are powers of two, so the kernel's units then divide the strip's elements.
            ensure(strip.element_size >= slot.element_size, Flaw::WrongType)?;
            let follows = strip.first_row == rows && strip.rows > 0;
            ensure(follows, Flaw::MisnumberedRows)?;
            rows = rows.checked_add(strip.rows).ok_or(Flaw::MisnumberedRows)?;
            self.rows(strip, slot.access.writes())?;
        }
        Ok(())
    }

    #[inline]
    fn rows(&mut self, strip: &Strip, writes: bool) -> Result<(), Flaw> {
        if strip.len == 0 {
            // Every row then points at the start of the scratch, which is aligned and not null.
            let stays = strip.buffer == BufferId::NOWHERE && strip.offset == 0 && strip.stride == 0;
            return ensure(stays, Flaw::EmptyFieldHasAddress);
        }

        ensure(strip.buffer != BufferId::HOST, Flaw::MisusedHostArray)?;
        let bounds = self.buffer_bounds(strip.buffer, writes)?;
        if writes {
            self.check_writeable(strip.buffer, None)?;
        }
        let rows = Repeat {
            times: strip.rows,
            stride: strip.stride,
        };
        let footprint = Footprint::new(strip.offset, strip.len, [rows].into_iter(), writes)?;
        self.access(strip.buffer, bounds, strip.element_size, footprint)
    }

    /// `filler` is the step under way, if the write comes straight from the host's array.
    fn check_writeable(&self, buffer: BufferId, filler: Option<StepId>) -> Result<(), Flaw> {
        let only_writer = self.only_writers.get(buffer).copied().flatten();
        ensure(
            only_writer.is_none() || only_writer == filler,
            Flaw::WritesLoan,
        )
    }

    /// Also notes that the phase uses the buffer.
    fn buffer_bounds(&mut self, id: BufferId, writes: bool) -> Result<Bounds, Flaw> {
        let buffer = self.executable.buffers.get(id).ok_or(Flaw::NoSuchBuffer)?;
        match &mut self.is_written[id] {
            Some(is_written) => *is_written |= writes,
            unused => {
                *unused = Some(writes);
                self.in_use.push(id);
            }
        }
        Ok(Bounds {
            len: buffer.len,
            element_size: buffer.element_size,
        })
    }

    fn access(
        &mut self,
        buffer: BufferId,
        bounds: Bounds,
        element_size: u8,
        footprint: Footprint,
    ) -> Result<(), Flaw> {
        ensure(element_size == bounds.element_size, Flaw::WrongType)?;
        ensure(footprint.end() <= bounds.len, Flaw::OutOfBounds)?;
        self.accesses.push((buffer, footprint));
        Ok(())
    }

    fn end_phase(&mut self, schedule: &Schedule, items: usize) -> Result<(), Flaw> {
        let last_end = schedule.ends.last().map_or(0, |&end| end as usize);
        let covers = schedule.ends.is_sorted() && last_end == items;
        ensure(covers, Flaw::BadChunks)?;

        ensure(self.accesses_are_disjoint(), Flaw::Overlap)?;
        ensure(self.buffers_are_disjoint()?, Flaw::BuffersShareMemory)
    }

    fn accesses_are_disjoint(&mut self) -> bool {
        // Any number of reads can share a buffer that nothing writes.
        let is_only_read = |buffer| self.is_written.get(buffer) == Some(&Some(false));
        self.accesses.retain(|&(buffer, _)| !is_only_read(buffer));
        self.accesses.sort_by_key(|&(buffer, _)| buffer);

        let mut accesses = self.accesses.drain(..).peekable();
        let mut footprints = Vec::new();
        while let Some((buffer, footprint)) = accesses.next() {
            footprints.push(footprint);
            if accesses.peek().is_none_or(|&(next, _)| next != buffer) {
                if !are_disjoint(&mut footprints) {
                    return false;
                }
                footprints.clear();
            }
        }
        true
    }

    fn buffers_are_disjoint(&mut self) -> Result<bool, Flaw> {
        let mut in_arena = Vec::with_capacity(self.in_use.len());
        for id in self.in_use.drain(..) {
            let buffer = &self.executable.buffers[id];
            let writes = self.is_written[id].take() == Some(true);
            let no_loops = std::iter::empty();
            in_arena.push(Footprint::new(
                buffer.start,
                buffer.bytes(),
                no_loops,
                writes,
            )?);
        }
        Ok(are_disjoint(&mut in_arena))
    }
}

fn host_bounds(array: Option<TransferArray>, writes: bool) -> Result<Bounds, Flaw> {
    let array = array.filter(|array| array.is_written == writes);
    let array = array.ok_or(Flaw::MisusedHostArray)?;

    // The engine compares the array that it is given with this product.
    let bytes = array.len.checked_mul(array.element_size.into());
    ensure(bytes.is_some(), Flaw::MisusedHostArray)?;
    Ok(Bounds {
        len: array.len,
        element_size: array.element_size,
    })
}
