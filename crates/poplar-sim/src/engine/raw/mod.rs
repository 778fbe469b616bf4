//! The engine's memory and threads: the one home of `unsafe`.
//!
//! Soundness rests on three things, which the safety comments name.
//!
//! - **The verifier** has checked each phase's bounds, types and aliasing (`compile::verify`). The only
//!   way to get an [`Executable`] is through it.
//! - **The team** gives each item of a phase to one thread, and returns only when all are done.
//! - **Every bit pattern is a value** of every element type, and the arena starts zeroed, so stale or
//!   "undefined" memory is never uninitialised.

#![expect(unsafe_code)]

mod allocation;
mod bind;
mod moves;
mod pool;
mod rows;
mod team;

use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use fearless_simd::Level;

use self::allocation::Allocation;
pub use self::bind::Binder;
pub(crate) use self::bind::Calls;
pub use self::rows::{Rows, RowsIter, RowsIterMut, RowsMut};
use self::team::Team;
use crate::codelet::Context;
use crate::executable::{Executable, HostArray, Moves, Step};
use crate::{FloatBehaviour, Result, RunError};

/// The start of a buffer.
#[derive(Clone, Copy)]
struct Base(*mut u8);

// SAFETY: a `Base` is only an address. Each use of it is justified where it is dereferenced.
unsafe impl Send for Base {}
// SAFETY: as above.
unsafe impl Sync for Base {}

/// The memory and threads on which one executable runs.
pub(crate) struct Machine {
    executable: Arc<Executable>,
    arena: Allocation,
    /// One for each thread.
    scratch: Vec<Allocation>,
    bases: Vec<Base>,
    /// The variables that are the caller's arrays for now, and whether they may be written.
    lent: Vec<(u32, bool)>,
    team: Team,
    /// One thread's time for the three phases of each step, as last measured.
    nanoseconds: Vec<[u64; 3]>,
    /// The cycles that each call of the current step reported, or 0.
    reports: Vec<AtomicU64>,
    simd: Level,
}

/// The host's side of a transfer.
pub(crate) enum Host<'a> {
    None,
    Source(&'a [u8]),
    Sink(&'a mut [u8]),
}

/// What the kernels of a step are told.
#[derive(Clone, Copy)]
pub(crate) struct Conditions {
    pub(crate) float: FloatBehaviour,
    pub(crate) seed: u64,
}

impl Machine {
    pub(crate) fn new(executable: Arc<Executable>, threads: usize, simd: Level) -> Result<Self> {
        let steps = &executable.steps;
        let schedules = steps.iter().map(|step| {
            [
                &step.before.schedule,
                &step.compute.schedule,
                &step.after.schedule,
            ]
        });
        let threads = schedules
            .clone()
            .flatten()
            .map(|schedule| schedule.ends.len())
            .max()
            .unwrap_or(1)
            .clamp(1, threads);
        let arena = Allocation::zeroed(executable.arena_bytes)?;
        let most_calls = steps
            .iter()
            .map(|step| step.compute.calls.len())
            .max()
            .unwrap_or(0);
        Ok(Self {
            bases: executable
                .buffers
                .iter()
                .map(|buffer| Base(arena.start().wrapping_add(buffer.start)))
                .collect(),
            arena,
            scratch: (0..threads)
                .map(|_| Allocation::zeroed(executable.scratch_bytes))
                .collect::<Result<_>>()?,
            lent: Vec::new(),
            team: Team::new(threads),
            nanoseconds: schedules
                .map(|phases| phases.map(|schedule| schedule.nanoseconds))
                .collect(),
            reports: (0..most_calls).map(|_| AtomicU64::new(0)).collect(),
            simd,
            executable,
        })
    }

    pub(crate) fn session<'io>(&mut self) -> Session<'_, 'io> {
        self.team.begin_run();
        Session {
            machine: self,
            borrowed: PhantomData,
        }
    }

    /// How many threads have been started.
    pub(crate) fn helper_threads(&self) -> usize {
        self.team.helpers()
    }
}

/// A machine in use, to which the caller may lend arrays that live for `'io`.
pub(crate) struct Session<'m, 'io> {
    machine: &'m mut Machine,
    /// Invariant, so that an array cannot be lent for less than the session lasts.
    borrowed: PhantomData<&'io mut &'io ()>,
}

impl Drop for Session<'_, '_> {
    fn drop(&mut self) {
        let Machine {
            executable,
            arena,
            bases,
            lent,
            ..
        } = &mut *self.machine;
        for (variable, _) in lent.drain(..) {
            bases[variable as usize] = Base(
                arena
                    .start()
                    .wrapping_add(executable.buffers[variable as usize].start),
            );
        }
    }
}

impl<'io> Session<'_, 'io> {
    /// Uses the caller's array as a port's variable, or hands it back if that is not possible.
    pub(crate) fn lend(&mut self, port: usize, host: Host<'io>) -> Host<'io> {
        let Machine {
            executable,
            bases,
            lent,
            ..
        } = &mut *self.machine;
        let port = &executable.ports[port];
        let Some(variable) = port.lendable.filter(|_| !executable.strict) else {
            return host;
        };
        let buffer = &executable.buffers[variable as usize];
        let fits = |bytes: &[u8]| {
            bytes.len() == buffer.bytes()
                && bytes
                    .as_ptr()
                    .addr()
                    .is_multiple_of(buffer.element_size.into())
        };
        let start = match host {
            // The verifier has checked that only this port's own transfer writes the variable.
            Host::Source(bytes) if port.is_input && fits(bytes) => bytes.as_ptr().cast_mut(),
            Host::Sink(bytes) if !port.is_input && fits(bytes) => bytes.as_mut_ptr(),
            host => return host,
        };
        bases[variable as usize] = Base(start);
        lent.push((variable, !port.is_input));
        Host::None
    }

    pub(crate) fn bytes(&self, buffer: u32) -> &[u8] {
        let Machine {
            executable, bases, ..
        } = &*self.machine;
        // SAFETY: the verifier has put the buffer within the arena, or `lend` has checked the array's
        // length. Nothing runs while `self` is borrowed.
        unsafe {
            std::slice::from_raw_parts(
                bases[buffer as usize].0,
                executable.buffers[buffer as usize].bytes(),
            )
        }
    }

    pub(crate) fn bytes_mut(&mut self, buffer: u32) -> &mut [u8] {
        let Machine {
            executable,
            bases,
            lent,
            ..
        } = &mut *self.machine;
        assert!(
            !lent.contains(&(buffer, false)),
            "a borrowed input is never written"
        );
        // SAFETY: as in `bytes`; and the borrow is exclusive, and the array is not a shared one.
        unsafe {
            std::slice::from_raw_parts_mut(
                bases[buffer as usize].0,
                executable.buffers[buffer as usize].bytes(),
            )
        }
    }

    /// The scratch of the calls that [`run_call`](Self::run_call) runs.
    pub(crate) fn scratch_mut(&mut self) -> &mut [u8] {
        self.machine.scratch[0].bytes_mut()
    }

    /// Runs the moves that come before a step's vertices, which are all that a copy or a transfer has.
    pub(crate) fn run_before(&mut self, step: usize, host: Host<'_>) {
        let Step {
            host: expected,
            uses,
            ..
        } = &self.machine.executable.steps[step];
        let (given, array) = match host {
            Host::None => (None, std::ptr::null_mut()),
            Host::Source(bytes) => (Some((bytes.len(), false)), bytes.as_ptr().cast_mut()),
            Host::Sink(bytes) => (Some((bytes.len(), true)), bytes.as_mut_ptr()),
        };
        let describe = |HostArray {
                            len,
                            element_size,
                            is_written,
                        }| (len * usize::from(element_size), is_written);
        assert!(
            expected.map(describe) == given,
            "a transfer has the array that it was compiled for"
        );
        let overwrites_loan = || {
            uses.iter()
                .any(|used| self.machine.lent.contains(&(used.variable, false)))
        };
        assert!(
            !matches!(given, Some((_, false))) || !overwrites_loan(),
            "a borrowed input is never written"
        );
        self.run_moves(step, 0, Base(array));
    }

    pub(crate) fn run_after(&mut self, step: usize) {
        assert!(
            self.machine.executable.steps[step].host.is_none(),
            "a transfer has one phase"
        );
        self.run_moves(step, 2, Base(std::ptr::null_mut()));
    }

    fn run_moves(&mut self, step: usize, phase: usize, host: Base) {
        let Machine {
            executable,
            bases,
            team,
            nanoseconds,
            ..
        } = &mut *self.machine;
        let Step { before, after, .. } = &executable.steps[step];
        let Moves { list, schedule } = if phase == 0 { before } else { after };
        team.share(schedule, &mut nanoseconds[step][phase], &|_, items| {
            for copy in &list[items] {
                let [to, from] = copy
                    .buffers
                    .map(|buffer| *bases.get(buffer as usize).unwrap_or(&host));
                // SAFETY: the verifier has checked that the move lies within its buffers, or within the
                // host's array that `run_before` checked, and that no move of the phase touches what it
                // writes.
                unsafe { moves::run(copy, to.0, from.0) };
            }
        });
    }

    /// Runs a step's vertices on the team. Returns whether any reported its cycles.
    pub(crate) fn run_calls(&mut self, step: usize, conditions: Conditions) -> Result<bool> {
        self.run_some_calls(step, None, conditions)
    }

    /// Runs one vertex on this thread. Returns whether it reported its cycles.
    pub(crate) fn run_call(
        &mut self,
        step: usize,
        call: usize,
        conditions: Conditions,
    ) -> Result<bool> {
        self.run_some_calls(step, Some(call), conditions)
    }

    fn run_some_calls(
        &mut self,
        index: usize,
        only: Option<usize>,
        conditions: Conditions,
    ) -> Result<bool> {
        let Machine {
            executable,
            scratch,
            bases,
            team,
            nanoseconds,
            reports,
            simd,
            ..
        } = &mut *self.machine;
        let step = &executable.steps[index];
        let (reported, failure) = (
            AtomicBool::new(false),
            Mutex::new(None::<(usize, RunError)>),
        );
        let run = |thread: usize, items: Range<usize>| {
            let Conditions {
                float,
                seed: step_seed,
            } = conditions;
            let context = Context {
                worker: 0,
                workers: executable.target.workers,
                float,
                step_seed,
                call: 0,
                reported: 0,
            };
            // SAFETY: the step is verified, `bases` are its buffers, the team gives these calls to no
            // other thread, and no other thread has this number and so this scratch.
            let mut calls = unsafe {
                Calls::new(
                    &step.compute,
                    items,
                    bases,
                    scratch[thread].start(),
                    reports,
                    context,
                )
            };
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| calls.run(*simd)));
            if calls.any_reported() {
                reported.store(true, Ordering::Relaxed);
            }
            let (call, vertex) = (calls.current(), || step.vertex_name(calls.current()));
            let error = match outcome {
                Ok(Ok(())) => return,
                Ok(Err(fault)) => RunError::Fault {
                    vertex: vertex(),
                    fault,
                },
                Err(payload) => RunError::Panic {
                    vertex: vertex(),
                    message: panic_message(payload),
                },
            };
            // Other chunks carry on, so the failure that is kept does not depend on the threads.
            let mut failure = failure.lock().unwrap_or_else(PoisonError::into_inner);
            if failure.as_ref().is_none_or(|&(earlier, _)| call < earlier) {
                *failure = Some((call, error));
            }
        };
        match only {
            Some(call) => run(0, call..call + 1),
            None => team.share(&step.compute.schedule, &mut nanoseconds[index][1], &run),
        }
        match failure.into_inner().unwrap_or_else(PoisonError::into_inner) {
            None => Ok(reported.into_inner()),
            Some((_, error)) => {
                reports.iter_mut().for_each(|report| *report.get_mut() = 0);
                Err(error.into())
            }
        }
    }

    /// The cycles that a call of the step just run reported, if it did. Each can be taken once.
    #[inline]
    pub(crate) fn take_report(&mut self, call: usize) -> Option<u64> {
        Some(std::mem::take(self.machine.reports[call].get_mut())).filter(|&cycles| cycles > 0)
    }
}

fn panic_message(payload: Box<dyn std::any::Any + Send>) -> String {
    payload
        .downcast::<String>()
        .map(|text| *text)
        .unwrap_or_else(|payload| {
            match payload.downcast::<&str>() {
                Ok(text) => (*text).into(),
                Err(unknown) => {
                    // Its destructor could panic too, and lose the failure.
                    std::mem::forget(unknown);
                    "it panicked".into()
                }
            }
        })
}
