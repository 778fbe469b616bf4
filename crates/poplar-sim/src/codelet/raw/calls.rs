//! A cursor over the calls that one thread runs, which binds the fields of one call at a time.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use super::bases::Bases;
use super::bind::Binder;
use crate::codelet::call::{Call, Slot, Strip};
use crate::codelet::context::Context;
use crate::ids::CodeletId;

/// The fields of a step's calls.
#[derive(Clone, Copy)]
pub(crate) struct FieldTable<'a> {
    pub(crate) slots: &'a [Slot],
    pub(crate) strips: &'a [Strip],
}

/// Some calls of a step, which one thread runs in order and in batches.
pub(crate) struct Calls<'a> {
    /// All the calls of the step.
    calls: &'a [Call],
    fields: FieldTable<'a>,
    /// What is left of the batch under way.
    pending: Range<usize>,
    /// The end of the last batch.
    end: usize,
    bases: Bases<'a>,
    /// Where each call of the step leaves the cycles that it reports.
    reports: &'a [AtomicU64],
    any_reported: bool,
    /// The workers for which to call a kernel that takes each in turn.
    workers: Range<usize>,
    context: Context,
}

impl<'a> Calls<'a> {
    /// A cursor over `share`, some of a step's calls.
    ///
    /// # Safety
    /// The step is verified for these buffers and for a scratch of this size, and `fields` are its
    /// own, cut to the buffers' extents. While the result lives, nothing else uses the scratch,
    /// runs the calls of `share`, or touches the buffers except other calls of the step.
    pub(crate) unsafe fn new(
        calls: &'a [Call],
        fields: FieldTable<'a>,
        share: Range<usize>,
        bases: Bases<'a>,
        reports: &'a [AtomicU64],
        context: Context,
    ) -> Self {
        Self {
            calls,
            fields,
            pending: share.start..share.start,
            end: share.end,
            bases,
            reports,
            any_reported: false,
            workers: 0..context.workers,
            context,
        }
    }

    pub(crate) fn is_done(&self) -> bool {
        self.pending.start == self.end
    }

    /// Starts on the next `len` calls, or as many as are left.
    pub(crate) fn start_batch(&mut self, len: usize) {
        self.pending.end = self.pending.start.saturating_add(len).min(self.end);
    }

    /// The codelet of the current call, unless the batch is done.
    pub(crate) fn next_codelet(&self) -> Option<CodeletId> {
        Some(self.calls[self.pending.clone()].first()?.codelet)
    }

    /// The position of the current call in its step.
    pub(crate) fn current(&self) -> usize {
        self.pending.start
    }

    pub(crate) fn any_reported(&self) -> bool {
        self.any_reported
    }

    pub(crate) fn workers(&self) -> Range<usize> {
        self.workers.clone()
    }

    /// Leaves out every worker but one.
    pub(crate) fn keep_worker(&mut self, worker: usize) {
        self.workers = worker..worker + 1;
    }

    /// The state number of the current call, if there is one and it is this codelet's.
    #[inline(always)]
    pub(crate) fn state_for(&self, codelet: CodeletId) -> Option<usize> {
        let call = self.calls[self.pending.clone()].first()?;
        (call.codelet == codelet).then_some(call.state as usize)
    }

    /// The fields of the current call. They borrow `self`, so only one set exists at a time.
    #[inline(always)]
    pub(crate) fn bind(&mut self, worker: usize) -> (&mut Context, Binder<'_>) {
        assert!(!self.pending.is_empty());
        self.context.worker = worker;
        self.context.call = self.pending.start;

        let slots = self.calls[self.pending.start].slots();
        let binder = Binder {
            slots: self.fields.slots[slots].iter(),
            strips: self.fields.strips,
            bases: self.bases,
        };
        (&mut self.context, binder)
    }

    #[inline(always)]
    pub(crate) fn finish_call(&mut self) {
        if self.context.reported > 0 {
            let cycles = std::mem::take(&mut self.context.reported);
            self.reports[self.pending.start].store(cycles, Ordering::Relaxed);
            self.any_reported = true;
        }
        self.pending.start += 1;
    }
}
