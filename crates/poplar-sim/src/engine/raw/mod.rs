//! The engine's memory and threads. With `codelet::raw`, which binds a kernel's fields, this is
//! the only `unsafe` in the crate.
//!
//! A [`Runtime`] keeps all the buffers of an executable in one arena, and knows where each starts.
//! A [`Session`] is the runtime during a run, when a buffer's start may point at a caller's array
//! instead. Running a step means turning offsets into slices and copies, on several threads.
//!
//! Soundness rests on four things, which the safety comments name.
//!
//! - **The verifier** has checked each phase's bounds, types and aliasing. A runtime runs only a
//!   [`Verified`] executable.
//! - **The team** gives each item of a phase to one thread, and returns only when all are done.
//! - **The extents** cut every read of a borrowed variable to the array that was lent.
//! - **Every bit pattern is a value** of every element type, and the arena starts zeroed, so stale
//!   or "undefined" memory is never uninitialised.

#![expect(unsafe_code)]

mod allocation;
mod extent;
mod moves;
mod phases;
mod pool;
mod team;
mod transpose;
mod view;

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use fearless_simd::Level;
use typed_index_collections::TiVec;

use self::allocation::Allocation;
pub(crate) use self::allocation::advise_huge_pages;
use self::extent::{CutFields, Extents};
pub(crate) use self::phases::{Conditions, Host, LoneCall};
use self::team::Team;
pub use self::view::AnyView;
pub(crate) use self::view::Loan;
use crate::codelet::raw::Base;
use crate::error::Result;
use crate::executable::{Superstep, Verified};
use crate::ids::{BufferId, PortId, StepId};

/// One thread's time for each phase of a step, as last measured.
struct PhaseNanoseconds {
    before: u64,
    compute: u64,
    after: u64,
}

/// A variable that is the caller's array for now.
#[derive(Clone, Copy, PartialEq)]
struct Lent {
    variable: BufferId,
    is_writeable: bool,
}

/// The memory and threads on which one executable runs.
pub(crate) struct Runtime {
    executable: Arc<Verified>,
    arena: Allocation,
    /// One for each seat of the team.
    scratch: Vec<Allocation>,
    bases: TiVec<BufferId, Base>,
    lent: Vec<Lent>,
    extents: Extents,
    cut_fields: CutFields,
    team: Team,
    nanoseconds: TiVec<StepId, PhaseNanoseconds>,
    /// The cycles that each call of the current step reported, or 0.
    reports: Vec<AtomicU64>,
    simd: Level,
}

impl Runtime {
    pub(crate) fn new(executable: Arc<Verified>, threads: usize, simd: Level) -> Result<Self> {
        let steps = &executable.steps;
        let most_chunks = steps.iter().map(most_chunks).max().unwrap_or(1);
        let threads = most_chunks.clamp(1, threads);
        let most_calls = steps.iter().map(|step| step.compute.calls.len()).max();

        // The compiler puts borrowed variables last, so leaving them out saves their bytes.
        let extents = Extents::new(&executable);
        let buffers = executable.buffers.iter();
        let stored = executable
            .buffers
            .iter_enumerated()
            .filter(|&(id, _)| extents.of(id).is_none());
        let arena_end = stored
            .map(|(_, buffer)| buffer.start + buffer.bytes())
            .max();
        let arena = Allocation::zeroed(arena_end.unwrap_or(0))?;

        let scratch = (0..threads).map(|_| Allocation::zeroed(executable.scratch_bytes));
        let guesses = steps.iter().map(|step| PhaseNanoseconds {
            before: step.before.schedule.nanoseconds,
            compute: step.compute.schedule.nanoseconds,
            after: step.after.schedule.nanoseconds,
        });
        Ok(Self {
            bases: buffers.map(|buffer| arena.at(buffer.start)).collect(),
            arena,
            scratch: scratch.collect::<Result<_>>()?,
            lent: Vec::new(),
            extents,
            cut_fields: CutFields::default(),
            team: Team::new(threads),
            nanoseconds: guesses.collect(),
            reports: (0..most_calls.unwrap_or(0)).map(|_| 0.into()).collect(),
            simd,
            executable,
        })
    }

    pub(crate) fn session<'io>(&mut self) -> Session<'_, 'io> {
        self.team.begin_run();
        Session {
            runtime: self,
            borrowed: PhantomData,
        }
    }

    /// How many of the pool's helpers this runtime has asked for.
    pub(crate) fn helper_threads(&self) -> usize {
        self.team.helpers()
    }

    /// The bytes of the arena and of every thread's scratch.
    pub(crate) fn allocated_bytes(&self) -> usize {
        self.arena.len() + self.scratch.iter().map(Allocation::len).sum::<usize>()
    }
}

/// The most threads that a step can keep busy.
fn most_chunks(step: &Superstep) -> usize {
    let before = step.before.schedule.ends.len();
    let compute = step.compute.schedule.ends.len();
    let after = step.after.schedule.ends.len();
    before.max(compute).max(after)
}

/// A runtime in use, to which the caller may lend arrays that live for `'io`.
pub(crate) struct Session<'m, 'io> {
    runtime: &'m mut Runtime,
    /// Invariant, so that an array cannot be lent for less than the session lasts.
    borrowed: PhantomData<&'io mut &'io ()>,
}

impl Drop for Session<'_, '_> {
    fn drop(&mut self) {
        let runtime = &mut *self.runtime;
        for Lent { variable, .. } in runtime.lent.drain(..) {
            let start = runtime.executable.buffers[variable].start;
            runtime.bases[variable] = runtime.arena.at(start);
            if runtime.extents.of(variable).is_some() {
                runtime.extents.set(variable, 0);
            }
        }
    }
}

impl<'io> Session<'_, 'io> {
    /// Uses the caller's array as a port's variable, or hands it back if that is not possible.
    pub(crate) fn lend(&mut self, port: PortId, host: Host<'io>) -> Host<'io> {
        let executable = &self.runtime.executable;
        let port = &executable.ports[port];
        let Some(variable) = port.lendable.filter(|_| !executable.strict) else {
            return host;
        };
        let variable = variable.buffer();

        let buffer = &executable.buffers[variable];
        let fits = |bytes: &[u8]| {
            let address = bytes.as_ptr().addr();
            bytes.len() == buffer.bytes() && address.is_multiple_of(buffer.element_size.into())
        };
        let start = match host {
            // The verifier has checked that only this port's own transfer writes the variable.
            Host::Source(bytes) if port.is_input && fits(bytes) => bytes.as_ptr().cast_mut(),
            Host::Sink(bytes) if !port.is_input && fits(bytes) => bytes.as_mut_ptr(),
            host => return host,
        };
        self.replace_storage(variable, Base(start), !port.is_input);
        Host::None
    }

    /// Uses the caller's memory as the start of a port's borrowed variable.
    ///
    /// The loan may have gaps. They are within the caller's allocation, and no step reads them,
    /// since the graph was given only a view that steps over them.
    pub(crate) fn borrow(&mut self, port: PortId, loan: Loan<'io>) {
        let executable = &self.runtime.executable;
        let port = &executable.ports[port];
        let variable = port.lendable.filter(|_| port.is_borrowed);
        let variable = variable
            .expect("only a borrowed variable takes a loan")
            .buffer();

        let element_size = usize::from(executable.buffers[variable].element_size);
        assert!(
            loan.start.0.addr().is_multiple_of(element_size),
            "a loan is aligned"
        );
        self.runtime
            .extents
            .set(variable, loan.bytes / element_size);
        self.replace_storage(variable, loan.start, false);
    }

    fn replace_storage(&mut self, variable: BufferId, start: Base, is_writeable: bool) {
        self.runtime.bases[variable] = start;
        self.runtime.lent.push(Lent {
            variable,
            is_writeable,
        });
    }

    fn is_read_only(&self, variable: BufferId) -> bool {
        let input = Lent {
            variable,
            is_writeable: false,
        };
        self.runtime.extents.of(variable).is_some() || self.runtime.lent.contains(&input)
    }

    /// The bytes of a buffer. A borrowed variable has none, since it may have gaps.
    pub(crate) fn bytes(&self, buffer: BufferId) -> &[u8] {
        if self.runtime.extents.of(buffer).is_some() {
            return &[];
        }
        let start = self.runtime.bases[buffer].0;
        let len = self.runtime.executable.buffers[buffer].bytes();
        // SAFETY: the arena was sized to hold the buffer, or `lend` has checked the array's length.
        // Nothing runs while `self` is borrowed.
        unsafe { std::slice::from_raw_parts(start, len) }
    }

    pub(crate) fn bytes_mut(&mut self, buffer: BufferId) -> &mut [u8] {
        assert!(
            !self.is_read_only(buffer),
            "the caller's input is never written"
        );
        let start = self.runtime.bases[buffer].0;
        let len = self.runtime.executable.buffers[buffer].bytes();
        // SAFETY: as in `bytes`; and the borrow is exclusive, and the array is not a shared one.
        unsafe { std::slice::from_raw_parts_mut(start, len) }
    }

    /// The scratch of the calls that [`run_call`](Self::run_call) runs.
    pub(crate) fn scratch_mut(&mut self) -> &mut [u8] {
        self.runtime.scratch[0].bytes_mut()
    }
}
