//! Turns the slots of a call into the slices that its kernel sees.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use fearless_simd::Level;

use super::Base;
use super::extent::FieldTable;
use super::rows::{Rows, RowsMut};
use crate::codelet::Context;
use crate::executable::{Compute, Slot, SlotKind, Strip};
use crate::{Fault, Type};

/// Where the buffers of the calls on one thread start.
#[derive(Clone, Copy)]
pub(super) struct Bases<'a> {
    buffers: &'a [Base],
    /// Also serves as the aligned address of everything empty.
    scratch: *mut u8,
}

impl<'a> Bases<'a> {
    pub(super) fn new(buffers: &'a [Base], scratch: Base) -> Self {
        Self {
            buffers,
            scratch: scratch.0,
        }
    }

    #[inline(always)]
    pub(super) fn address(self, buffer: u32, offset: usize, element_size: u8) -> *mut u8 {
        let base = self
            .buffers
            .get(buffer as usize)
            .map_or(self.scratch, |base| base.0);
        base.wrapping_add(offset * usize::from(element_size))
    }
}

/// Some calls of a step, which one thread runs in order.
pub(crate) struct Calls<'a> {
    compute: &'a Compute,
    fields: FieldTable<'a>,
    /// What is left of the batch under way.
    pending: Range<usize>,
    /// The end of the last batch.
    end: usize,
    bases: Bases<'a>,
    reports: &'a [AtomicU64],
    any_reported: bool,
    context: Context,
}

impl<'a> Calls<'a> {
    /// # Safety
    /// `compute` is verified for these buffers and for a scratch of this size, and `fields` are its
    /// own, cut to the buffers' extents. While the result lives, nothing else uses the scratch,
    /// runs these calls, or touches the buffers except other calls of `compute`.
    pub(super) unsafe fn new(
        compute: &'a Compute,
        fields: FieldTable<'a>,
        calls: Range<usize>,
        bases: Bases<'a>,
        reports: &'a [AtomicU64],
        context: Context,
    ) -> Self {
        Self {
            compute,
            fields,
            pending: calls.start..calls.start,
            end: calls.end,
            bases,
            reports,
            any_reported: false,
            context,
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.pending.start == self.end
    }

    /// Runs the next `batch` calls, or as many as are left. Each kernel takes all its neighbouring
    /// calls at once, so that a tiny vertex costs no dispatch.
    pub(super) fn run(&mut self, batch: usize, simd: Level) -> Result<(), Fault> {
        self.pending.end = self.pending.start.saturating_add(batch).min(self.end);
        let compute = self.compute;
        while !self.pending.is_empty() {
            let kernel = compute.calls[self.pending.start].kernel;
            compute.kernels[kernel as usize].run(simd, kernel, self)?;
        }
        Ok(())
    }

    pub(super) fn current(&self) -> usize {
        self.pending.start
    }

    pub(super) fn any_reported(&self) -> bool {
        self.any_reported
    }

    pub(crate) fn workers(&self) -> usize {
        self.context.workers
    }

    /// The state number of the current call, if there is one and it is this kernel's.
    #[inline(always)]
    pub(crate) fn state_for(&self, kernel: u32) -> Option<usize> {
        let call = self.compute.calls[self.pending.clone()].first()?;
        (call.kernel == kernel).then_some(call.state as usize)
    }

    /// The fields of the current call. They borrow `self`, so only one set exists at a time.
    #[inline(always)]
    pub(crate) fn bind(&mut self, worker: usize) -> (&mut Context, Binder<'_>) {
        assert!(!self.pending.is_empty());
        self.context.worker = worker;
        self.context.call = self.pending.start;

        let Range { start, end } = self.compute.calls[self.pending.start].slots;
        let binder = Binder {
            slots: self.fields.slots[start as usize..end as usize].iter(),
            strips: self.fields.strips,
            bases: self.bases,
        };
        (&mut self.context, binder)
    }

    #[inline(always)]
    pub(crate) fn finish_call(&mut self) {
        if self.context.reported > 0 {
            self.reports[self.pending.start].store(
                std::mem::take(&mut self.context.reported),
                Ordering::Relaxed,
            );
            self.any_reported = true;
        }
        self.pending.start += 1;
    }
}

/// Hands out the fields of one call, each once and in order.
pub struct Binder<'a> {
    slots: std::slice::Iter<'a, Slot>,
    strips: &'a [Strip],
    bases: Bases<'a>,
}

impl<'a> Binder<'a> {
    /// The next slot, if it is what the codelet takes it for. Its elements are then whole, aligned `U`s.
    #[inline(always)]
    fn next<U>(&mut self, list: bool, writes: bool) -> &'a Slot {
        match self.slots.next() {
            Some(slot)
                if (slot.kind == SlotKind::List) == list
                    && (slot.access.writes() || !writes)
                    && usize::from(slot.element_size) >= size_of::<U>() =>
            {
                slot
            }
            _ => mismatch(),
        }
    }

    #[inline(always)]
    fn next_vector<U>(&mut self, writes: bool) -> *mut [U] {
        let &Slot {
            buffer,
            offset,
            len,
            element_size,
            ..
        } = self.next::<U>(false, writes);
        let start = self.bases.address(buffer, offset, element_size);
        std::ptr::slice_from_raw_parts_mut(
            start.cast(),
            len * usize::from(element_size) / size_of::<U>(),
        )
    }

    #[inline(always)]
    pub(crate) fn vector<T: Type>(&mut self) -> &'a [T::Unit] {
        // SAFETY: the verifier has checked the slot's bounds, and that no other slot writes it.
        unsafe { &*self.next_vector(false) }
    }

    #[inline(always)]
    pub(crate) fn vector_mut<T: Type>(&mut self) -> &'a mut [T::Unit] {
        // SAFETY: the slot is a written one, so the verifier has checked that no other touches it, and
        // it is handed out once.
        unsafe { &mut *self.next_vector(true) }
    }

    #[inline(always)]
    pub(crate) fn list<T: Type>(&mut self) -> Rows<'a, T::Unit> {
        let slot = self.next::<T::Unit>(true, false);
        // SAFETY: as in `vector`, for each strip.
        unsafe { Rows::new(&self.strips[slot.offset..][..slot.len], self.bases) }
    }

    #[inline(always)]
    pub(crate) fn list_mut<T: Type>(&mut self) -> RowsMut<'a, T::Unit> {
        let slot = self.next::<T::Unit>(true, true);
        // SAFETY: as in `vector_mut`, for each strip; the verifier also rejects a written strip whose
        // rows overlap.
        unsafe { RowsMut::new(&self.strips[slot.offset..][..slot.len], self.bases) }
    }
}

#[cold]
fn mismatch() -> ! {
    panic!("the codelet binds other fields than it connected")
}
