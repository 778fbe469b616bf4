//! The engine: the state of a compiled graph, and the host's access to it.
//!
//! An [`Executable`] never changes, and an [`Engine`] holds all that does. A run has three parts:
//!
//! 1. Each input is lent to the engine, or copied in where it cannot be (`io`).
//! 2. The control program is interpreted, one superstep at a time (`run`). The steps themselves go
//!    to `raw`, which owns the memory and the threads, with `strict` watching if it is on.
//! 3. The outputs that could not be lent are copied out.

mod io;
mod options;
pub(crate) mod raw;
mod record;
mod run;
mod strict;

use std::sync::Arc;

use ndarray::{ArrayD, ArrayView, Dimension};
use smallvec::SmallVec;
use typed_index_collections::TiVec;

use self::io::{Binding, Data};
pub use self::io::{Io, Progress};
pub use self::options::Options;
use self::raw::{Host, Runtime};
pub(crate) use self::record::estimate;
use self::run::{Run, State};
use crate::dtype::{Element, Type};
use crate::error::{Error, Result, RunError, require};
use crate::executable::{Executable, PortInfo, Verified};
use crate::graph::{Handle, HostRead, HostWrite};
use crate::ids::PortId;
use crate::limits::MAX_THREADS;
use crate::profile::Profile;

/// A compiled graph and its memory. Variables keep their values from run to run.
///
/// An engine is `Send`, and any number can run at once. They share the process's helper threads,
/// which start with the first step that is long enough to share, and sleep when idle. A process
/// that forks can go on using its engines in the child.
pub struct Engine {
    executable: Arc<Verified>,
    options: Options,
    runtime: Runtime,
    state: State,
    ports: TiVec<PortId, PortState>,
}

#[derive(Clone, Copy, Default)]
struct PortState {
    /// Whether the engine holds the input that was written, or the output of the last run.
    has_data: bool,
    /// Whether the input was written since the last run, whose profile will count the transfer.
    is_newly_written: bool,
    /// Whether the run that is starting has an array or a stream for it.
    is_bound: bool,
}

impl Engine {
    pub(crate) fn new(executable: Arc<Verified>, options: Options) -> Result<Self> {
        let threads = options.threads;
        require!(
            (1..=MAX_THREADS).contains(&threads),
            "engine",
            "{threads} threads are not from 1 to {MAX_THREADS}"
        );

        let mut engine = Self {
            runtime: Runtime::new(Arc::clone(&executable), threads, options.simd)?,
            state: State::new(&executable)?,
            ports: vec![PortState::default(); executable.ports.len()].into(),
            executable,
            options,
        };
        engine.start().load_initial_values();
        Ok(engine)
    }

    /// Another engine for the same compiled graph, with fresh memory. The same handles work with
    /// both.
    ///
    /// # Errors
    /// If its memory cannot be allocated.
    pub fn fork(&self) -> Result<Self> {
        Self::new(Arc::clone(&self.executable), self.options.clone())
    }

    /// Copies an input into the engine, in row-major order. It stays there for later runs.
    ///
    /// # Errors
    /// If the length is wrong, or the handle is another graph's.
    pub fn write<T: Type>(&mut self, handle: &HostWrite<T>, data: &[T::Unit]) -> Result<()> {
        self.write_all(Io::new().input(handle, data))
    }

    /// [`write`](Self::write), from a view of the tensor's shape in any memory order.
    ///
    /// # Errors
    /// If the shape is wrong, or the handle is another graph's.
    pub fn write_array<T: Element, D: Dimension>(
        &mut self,
        handle: &HostWrite<T>,
        array: ArrayView<'_, T, D>,
    ) -> Result<()> {
        self.write_all(Io::new().input_array(handle, array))
    }

    fn write_all(&mut self, mut io: Io<'_>) -> Result<()> {
        for binding in &mut io.bindings {
            self.check(binding)?;
            let port = binding.handle.port;
            match &mut binding.data {
                Data::Producer(fill) => self.start().produce(port, fill)?,
                data => self.start().transfer(port, data.as_host())?,
            }
            self.ports[port].has_data = true;
            self.ports[port].is_newly_written = true;
        }
        Ok(())
    }

    /// Copies an output of the last run out of the engine, in row-major order.
    ///
    /// # Errors
    /// If no run has finished, the last one gave this output to its [`Io`], or the handle is
    /// another graph's.
    pub fn read<T: Type>(&mut self, handle: &HostRead<T>) -> Result<Vec<T::Unit>> {
        let port = self.port(handle.handle)?;
        let id = handle.handle.port;
        if !self.ports[id].has_data {
            let name = port.name.clone();
            return Err(RunError::NoResult { name }.into());
        }

        let bytes = port.bytes();
        let mut data = bytemuck::try_zeroed_vec(bytes / size_of::<T::Unit>())
            .map_err(|()| RunError::HostMemory { bytes })?;
        let sink = Host::Sink(bytemuck::cast_slice_mut(&mut data));
        self.start().transfer(id, sink)?;
        self.state.counts.ports[id] = self.state.counts.ports[id].max(1);
        Ok(data)
    }

    /// [`read`](Self::read), as an array of the tensor's shape.
    ///
    /// # Errors
    /// As [`read`](Self::read).
    pub fn read_array<T: Element>(&mut self, handle: &HostRead<T>) -> Result<ArrayD<T>> {
        let data = self.read(handle)?;
        let shape = &self.port(handle.handle)?.shape[..];
        ArrayD::from_shape_vec(shape, data)
            .map_err(|error| Error::argument("read", error.to_string()))
    }

    /// Runs the first program on the inputs that have been [written](Self::write).
    ///
    /// # Errors
    /// A [`RunError`]. The engine can run again afterwards.
    pub fn run(&mut self) -> Result<()> {
        self.run_with(Io::new())
    }

    /// Runs a program on arrays and streams that it borrows from the caller.
    ///
    /// # Errors
    /// A [`RunError`]. The engine can run again afterwards.
    pub fn run_with(&mut self, mut io: Io<'_>) -> Result<()> {
        let _span = tracing::info_span!("run", program = io.program).entered();
        self.check_bindings(io.program, &io.bindings)?;
        if io.adds_to_profile {
            self.state.counts.resume();
        } else {
            self.state.counts.reset();
        }
        self.start_transfers();

        let mut streams = Vec::new();
        let mut copied_out = SmallVec::<[_; 8]>::new();
        let mut run = self.start().cancel_with(io.cancellation);
        for Binding { handle, data, .. } in &mut io.bindings {
            let port = handle.port;
            match data {
                data if run.is_stream(port) => streams.push((port, data)),
                Data::Producer(fill) => run.produce(port, fill)?,
                Data::Loan(loan) => run.borrow(port, *loan),
                data => match run.lend(port, data.as_host()) {
                    Host::None => {}
                    source @ Host::Source(_) => run.transfer(port, source)?,
                    sink @ Host::Sink(_) => copied_out.push((port, sink)),
                },
            }
        }
        run.program(io.program, &mut streams, io.printer, io.progress)?;
        for (port, sink) in copied_out {
            run.transfer(port, sink)?;
        }
        drop(run);

        for (state, port) in self.ports.iter_mut().zip(&self.executable.ports) {
            if !port.is_input {
                state.has_data = port.step.is_some() && !state.is_bound;
            }
        }
        Ok(())
    }

    fn start<'io>(&mut self) -> Run<'_, 'io> {
        let session = self.runtime.session();
        Run::new(
            &self.executable,
            session,
            &mut self.state,
            self.options.seed,
        )
    }

    /// Checks that a run has all that its program needs, and marks the ports that it binds.
    fn check_bindings(&mut self, program: usize, bindings: &[Binding<'_>]) -> Result<()> {
        require!(
            program < self.executable.needs.len(),
            "run",
            "there is no program {program}"
        );

        for state in &mut self.ports {
            state.is_bound = false;
        }
        for binding in bindings {
            self.check(binding)?;
            let port = binding.handle.port;
            let was_bound = std::mem::replace(&mut self.ports[port].is_bound, true);
            require!(
                !was_bound,
                "run",
                "`{}` is given twice",
                self.executable.ports[port].name
            );
        }

        for &port in &self.executable.needs[program] {
            if !self.ports[port].has_data && !self.ports[port].is_bound {
                let name = self.executable.ports[port].name.clone();
                return Err(RunError::Unconnected { name }.into());
            }
        }
        Ok(())
    }

    /// Counts the transfers of a new run, and drops the data that it will replace.
    fn start_transfers(&mut self) {
        let transfers = self.state.counts.ports.iter_mut();
        let ports = self.ports.iter_mut().zip(&self.executable.ports);
        for ((state, port), transfers) in ports.zip(transfers) {
            state.has_data &= port.is_input && !state.is_bound;
            let was_written = std::mem::take(&mut state.is_newly_written);
            *transfers += u64::from(was_written || state.is_bound);
        }
    }

    /// The placement and memory of the graph, and the cycles and exchange of the last run, with the
    /// host writes before it and the reads since.
    pub fn profile(&self) -> Profile {
        self.state.counts.profile(&self.executable)
    }

    /// The profile that a run of the first program would have, without the run.
    ///
    /// # Errors
    /// As [`Graph::estimate`](crate::Graph::estimate), which says more.
    pub fn estimate(&self) -> Result<Profile> {
        estimate(&self.executable)
    }

    /// What the graph was compiled to, which can be printed.
    pub fn executable(&self) -> &Executable {
        &self.executable
    }

    /// How many of the process's helper threads this engine has asked for. A small graph asks for
    /// none.
    pub fn helper_threads(&self) -> usize {
        self.runtime.helper_threads()
    }

    /// About how much memory the engine takes, if each run lends it every array that it can use.
    /// The storage that those arrays replace is never touched, and so takes none.
    pub(crate) fn bytes_when_lent(&self) -> usize {
        let executable = &*self.executable;
        if executable.strict {
            // Nothing is lent, and each byte has another that says whether it is defined.
            return 2 * self.runtime.allocated_bytes() + executable.table_bytes();
        }
        let ports = executable.ports.iter();
        let lent = ports.filter(|port| port.lendable.is_some() && !port.is_borrowed);
        let untouched: usize = lent.map(PortInfo::bytes).sum();
        self.runtime.allocated_bytes() - untouched + executable.table_bytes()
    }

    fn port(&self, handle: Handle) -> Result<&PortInfo> {
        require!(
            handle.graph == self.executable.graph,
            "host transfer",
            "the handle belongs to another graph"
        );
        Ok(&self.executable.ports[handle.port])
    }

    /// Checks that an array or a ring buffer suits its port.
    fn check(&self, binding: &Binding<'_>) -> Result<()> {
        let port = self.port(binding.handle)?;
        let wanted = port.bytes();
        let misfit = match &binding.data {
            Data::Input(bytes) if bytes.len() != wanted => Some(bytes.len()),
            Data::Output(bytes) if bytes.len() != wanted => Some(bytes.len()),
            Data::Ring(bytes, _) if bytes.len() < wanted || bytes.len() % wanted.max(1) != 0 => {
                Some(bytes.len())
            }
            _ => None,
        };
        let reason = match (&binding.shape, misfit) {
            (Some(shape), _) if shape[..] != port.shape => {
                format!("the host's array has shape {shape:?}")
            }
            (_, Some(given)) => {
                format!("the host's array has {given} bytes, where one transfer is {wanted}")
            }
            _ => return Ok(()),
        };
        Err(RunError::HostBuffer {
            name: port.name.clone(),
            dtype: port.dtype,
            shape: port.shape.clone(),
            reason,
        }
        .into())
    }
}

impl Data<'_> {
    fn as_host(&mut self) -> Host<'_> {
        match self {
            Self::Input(bytes) => Host::Source(bytes),
            Self::Output(bytes) => Host::Sink(bytes),
            Self::Loan(_) | Self::Ring(..) | Self::Producer(_) | Self::Consumer(_) => Host::None,
        }
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Engine")
            .field("target", &self.executable.target.name)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
