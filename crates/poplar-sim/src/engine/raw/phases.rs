//! Runs the three phases of a step: moves in, vertices, and moves out.

use std::any::Any;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use super::extent::MovePart;
use super::{Session, moves};
use crate::cancel::Cancellation;
use crate::codelet::Context;
use crate::codelet::raw::{Base, Bases, Calls, FieldTable};
use crate::error::{Result, RunError};
use crate::executable::{FROM, TO, TransferArray};
use crate::float::FloatBehaviour;
use crate::ids::StepId;

/// How many vertices a thread runs between two looks at the run's [`Cancellation`].
const CALLS_PER_POLL: usize = 16;

/// The host's side of a transfer.
pub(crate) enum Host<'a> {
    None,
    Source(&'a [u8]),
    Sink(&'a mut [u8]),
}

/// What the kernels of a step are told.
#[derive(Clone, Copy)]
pub(crate) struct Conditions<'a> {
    pub(crate) float: FloatBehaviour,
    pub(crate) is_strict: bool,
    pub(crate) seed: u64,
    pub(crate) cancellation: Option<&'a Cancellation>,
}

/// A vertex that runs by itself.
#[derive(Clone, Copy)]
pub(crate) struct LoneCall {
    pub(crate) step: StepId,
    pub(crate) call: usize,
    /// The only worker to run, if not all of them.
    pub(crate) worker: Option<usize>,
}

#[derive(Clone, Copy)]
enum MovePhase {
    Before,
    After,
}

impl Session<'_, '_> {
    /// Runs the moves that come before a step's vertices, which are all that a copy or a transfer
    /// has.
    pub(crate) fn run_before(&mut self, id: StepId, host: Host<'_>) {
        let step = &self.runtime.executable.steps[id];
        let is_written = matches!(host, Host::Sink(_));
        let (start, bytes) = match host {
            Host::None => (std::ptr::null_mut(), None),
            Host::Source(bytes) => (bytes.as_ptr().cast_mut(), Some(bytes.len())),
            Host::Sink(bytes) => (bytes.as_mut_ptr(), Some(bytes.len())),
        };

        let expected = step.host.filter(|array| array.is_written == is_written);
        let expected = expected.map(TransferArray::bytes);
        assert!(
            expected == bytes && step.host.is_some() == bytes.is_some(),
            "a transfer has the array that it was compiled for"
        );
        if bytes.is_some() && !is_written {
            let mut targets = step.before.list.iter().map(|copy| copy.buffers[TO]);
            assert!(
                !targets.any(|variable| self.is_read_only(variable)),
                "the caller's input is never written"
            );
        }
        self.run_moves(id, MovePhase::Before, Base(start));
    }

    pub(crate) fn run_after(&mut self, id: StepId) {
        let step = &self.runtime.executable.steps[id];
        assert!(step.host.is_none(), "a transfer has one phase");
        self.run_moves(id, MovePhase::After, Base(std::ptr::null_mut()));
    }

    fn run_moves(&mut self, id: StepId, phase: MovePhase, host: Base) {
        let runtime = &mut *self.runtime;
        let step = &runtime.executable.steps[id];
        let (moves, nanoseconds) = match phase {
            MovePhase::Before => (&step.before, &mut runtime.nanoseconds[id].before),
            MovePhase::After => (&step.after, &mut runtime.nanoseconds[id].after),
        };

        let bases = &runtime.bases;
        let extents = &runtime.extents;
        let run = |_seat: usize, items: Range<usize>| {
            for copy in &moves.list[items] {
                let [to, from] = copy
                    .buffers
                    .map(|buffer| bases.get(buffer).unwrap_or(&host).0);
                // SAFETY: the verifier has checked that the move lies within its buffers, or within
                // the host's array that `run_before` checked, and that no move of the phase touches
                // what it writes. One that reads a borrowed variable is cut to the extent.
                let mut run_part =
                    |part: MovePart<'_>| unsafe { moves::run(part, copy.element_size, to, from) };
                match extents.of(copy.buffers[FROM]) {
                    None => run_part(MovePart::whole(copy)),
                    Some(extent) => MovePart::whole(copy).cut(extent, &mut run_part),
                }
            }
        };
        runtime.team.share(&moves.schedule, nanoseconds, &run);
    }

    /// Runs a step's vertices on the team. Returns whether any reported its cycles.
    pub(crate) fn run_calls(&mut self, step: StepId, conditions: Conditions<'_>) -> Result<bool> {
        self.run_some_calls(step, None, conditions)
    }

    /// Runs one vertex on this thread. Returns whether it reported its cycles.
    pub(crate) fn run_call(&mut self, only: LoneCall, conditions: Conditions<'_>) -> Result<bool> {
        self.run_some_calls(only.step, Some(only), conditions)
    }

    fn run_some_calls(
        &mut self,
        id: StepId,
        only: Option<LoneCall>,
        conditions: Conditions<'_>,
    ) -> Result<bool> {
        let runtime = &mut *self.runtime;
        let step = &runtime.executable.steps[id];
        let compute = &step.compute;
        let fields = if runtime.extents.limit_step(id) {
            runtime.extents.cut_fields(compute, &mut runtime.cut_fields)
        } else {
            FieldTable {
                slots: &compute.slots,
                strips: &compute.strips,
            }
        };

        let is_cancelled = || {
            conditions
                .cancellation
                .is_some_and(Cancellation::is_cancelled)
        };
        let any_reported = AtomicBool::new(false);
        let failure = FirstFailure::default();
        let run = |seat: usize, items: Range<usize>| {
            let context = Context {
                worker: 0,
                workers: runtime.executable.target.workers,
                float: conditions.float,
                is_strict: conditions.is_strict,
                step_seed: conditions.seed,
                call: 0,
                reported: 0,
                cancellation: conditions.cancellation.cloned(),
            };
            let bases = Bases::new(&runtime.bases, runtime.scratch[seat].at(0));
            // SAFETY: the step is verified, `fields` are its own, cut to the extents, and `bases`
            // are its buffers. The team gives these calls to no other thread, and no other thread
            // has this seat and so this scratch.
            let mut calls = unsafe {
                Calls::new(
                    &compute.calls,
                    fields,
                    items,
                    bases,
                    &runtime.reports,
                    context,
                )
            };
            if let Some(worker) = only.and_then(|only| only.worker) {
                calls.keep_worker(worker);
            }

            let batch = match conditions.cancellation {
                Some(_) => CALLS_PER_POLL,
                None => usize::MAX,
            };
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
                while !calls.is_done() && !is_cancelled() {
                    calls.start_batch(batch);
                    // Each codelet takes all its neighbouring calls at once, so that a tiny vertex
                    // costs no dispatch.
                    while let Some(codelet) = calls.next_codelet() {
                        compute.codelets[codelet].run(runtime.simd, codelet, &mut calls)?;
                    }
                }
                Ok(())
            }));
            // A store for every chunk would pass this cache line back and forth between cores.
            if calls.any_reported() && !any_reported.load(Relaxed) {
                any_reported.store(true, Relaxed);
            }

            let vertex = || step.vertex_name(calls.current());
            let error = match outcome {
                Ok(Ok(())) if calls.is_done() => return,
                Ok(Ok(())) => RunError::Cancelled,
                Ok(Err(fault)) => RunError::Fault {
                    vertex: vertex(),
                    fault,
                },
                Err(payload) => RunError::Panic {
                    vertex: vertex(),
                    message: panic_message(payload),
                },
            };
            failure.offer(calls.current(), error);
        };
        match only {
            Some(LoneCall { call, .. }) => run(0, call..call + 1),
            None => {
                let nanoseconds = &mut runtime.nanoseconds[id].compute;
                runtime.team.share(&compute.schedule, nanoseconds, &run);
            }
        }

        let error = match failure.into_error() {
            None => return Ok(any_reported.into_inner()),
            // A kernel that sees the flag stops with a fault.
            Some(_) if is_cancelled() => RunError::Cancelled,
            Some(error) => error,
        };
        for report in &mut runtime.reports {
            *report.get_mut() = 0;
        }
        Err(error.into())
    }

    /// The cycles that a call of the step just run reported, if it did. Each can be taken once.
    #[inline]
    pub(crate) fn take_report(&mut self, call: usize) -> Option<u64> {
        let cycles = std::mem::take(self.runtime.reports[call].get_mut());
        (cycles > 0).then_some(cycles)
    }
}

/// The failure of the lowest call. Other chunks carry on after one fails, so which failure this
/// keeps does not depend on the threads.
#[derive(Default)]
struct FirstFailure(Mutex<Option<(usize, RunError)>>);

impl FirstFailure {
    fn offer(&self, call: usize, error: RunError) {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if kept.as_ref().is_none_or(|&(earlier, _)| call < earlier) {
            *kept = Some((call, error));
        }
    }

    fn into_error(self) -> Option<RunError> {
        let kept = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        kept.map(|(_, error)| error)
    }
}

fn panic_message(payload: Box<dyn Any + Send>) -> String {
    if let Some(text) = payload.downcast_ref::<String>() {
        return text.clone();
    }
    if let Some(text) = payload.downcast_ref::<&str>() {
        return (*text).into();
    }
    // Its destructor could panic too, and lose the failure.
    std::mem::forget(payload);
    "it panicked".into()
}
