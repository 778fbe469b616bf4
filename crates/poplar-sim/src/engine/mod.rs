//! The engine: the state of a compiled graph, and the host's access to it.

mod io;
pub(crate) mod kernel;
mod options;
pub(crate) mod raw;
mod run;
mod strict;

use std::sync::Arc;

use ndarray::{ArrayD, ArrayView, Dimension};
use smallvec::SmallVec;

use self::io::{Binding, Data};
pub use self::io::{Io, Progress};
pub use self::options::Options;
use self::raw::{Host, Machine};
use self::run::{Run, State};
use crate::executable::{Executable, PortInfo};
use crate::graph::Handle;
use crate::limits::MAX_THREADS;
use crate::{Element, Error, HostRead, HostWrite, Profile, Result, RunError, Type, require};

/// A compiled graph and its memory. Variables keep their values from run to run.
///
/// An engine is `Send`, and shares nothing that changes with any other. Its threads start with the first
/// step that is long enough to share, and sleep when idle.
pub struct Engine {
    executable: Arc<Executable>,
    options: Options,
    machine: Machine,
    state: State,
    /// Whether each input has been written, and whether each output can be read.
    available: Vec<bool>,
    /// The inputs that were written since the last run.
    written: Vec<u64>,
}

impl Engine {
    pub(crate) fn new(executable: Arc<Executable>, options: Options) -> Result<Self> {
        let threads = options.threads;
        require!(
            (1..=MAX_THREADS).contains(&threads),
            "engine",
            "{threads} threads are not from 1 to {MAX_THREADS}"
        );
        let mut machine = Machine::new(Arc::clone(&executable), threads, options.simd)?;
        let mut state = State::new(&executable)?;
        Run::new(&executable, machine.session(), &mut state, options.seed).load_initial_values();
        Ok(Self {
            available: vec![false; executable.ports.len()],
            written: vec![0; executable.ports.len()],
            executable,
            options,
            machine,
            state,
        })
    }

    /// Another engine for the same compiled graph, with fresh memory. The same handles work with both.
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
        io.bindings
            .iter()
            .try_for_each(|binding| self.check(binding))?;
        let mut run = Run::new(
            &self.executable,
            self.machine.session(),
            &mut self.state,
            self.options.seed,
        );
        for Binding { handle, data, .. } in &mut io.bindings {
            match data {
                Data::Producer(fill) => run.produce(handle.index, fill)?,
                data => run.transfer(handle.index, data.as_host())?,
            }
            (self.available[handle.index], self.written[handle.index]) = (true, 1);
        }
        Ok(())
    }

    /// Copies an output of the last run out of the engine, in row-major order.
    ///
    /// # Errors
    /// If no run has finished, the last one gave this output to its [`Io`], or the handle is another graph's.
    pub fn read<T: Type>(&mut self, handle: &HostRead<T>) -> Result<Vec<T::Unit>> {
        let (port, index) = (self.port(handle.handle)?, handle.handle.index);
        if !self.available[index] {
            return Err(RunError::NoResult {
                name: port.name.clone(),
            }
            .into());
        }
        let bytes = port.bytes();
        let mut data = bytemuck::try_zeroed_vec(bytes / size_of::<T::Unit>())
            .map_err(|()| RunError::HostMemory { bytes })?;
        Run::new(
            &self.executable,
            self.machine.session(),
            &mut self.state,
            self.options.seed,
        )
        .transfer(index, Host::Sink(bytemuck::cast_slice_mut(&mut data)))?;
        self.state.counts.ports[index] = 1;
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
    pub fn run_with(&mut self, io: Io<'_>) -> Result<()> {
        let _span = tracing::info_span!("run", program = io.program).entered();
        let Io {
            program,
            mut bindings,
            printer,
            progress,
        } = io;
        self.begin(program, &bindings)?;

        let (mut streams, mut copied_out) = (Vec::new(), SmallVec::<[_; 8]>::new());
        let mut run = Run::new(
            &self.executable,
            self.machine.session(),
            &mut self.state,
            self.options.seed,
        );
        for Binding { handle, data, .. } in &mut bindings {
            if self.executable.ports[handle.index].step.is_none() {
                streams.push((handle.index, data));
                continue;
            }
            if let Data::Producer(fill) = data {
                run.produce(handle.index, fill)?;
                continue;
            }
            match run.lend(handle.index, data.as_host()) {
                Host::None => {}
                source @ Host::Source(_) => run.transfer(handle.index, source)?,
                sink @ Host::Sink(_) => copied_out.push((handle.index, sink)),
            }
        }
        run.program(program, &mut streams, printer, progress)?;
        copied_out
            .into_iter()
            .try_for_each(|(port, sink)| run.transfer(port, sink))?;
        drop(run);

        for (index, port) in self
            .executable
            .ports
            .iter()
            .enumerate()
            .filter(|(_, port)| !port.is_input)
        {
            self.available[index] = port.step.is_some() && self.state.counts.ports[index] == 0;
        }
        Ok(())
    }

    /// Checks what a run was given, and forgets the last one.
    fn begin(&mut self, program: usize, bindings: &[Binding<'_>]) -> Result<()> {
        require!(
            program < self.executable.needs.len(),
            "run",
            "there is no program {program}"
        );
        let is_among = |bindings: &[Binding<'_>], port: usize| {
            bindings.iter().any(|binding| binding.handle.index == port)
        };
        for (count, binding) in bindings.iter().enumerate() {
            self.check(binding)?;
            let index = binding.handle.index;
            require!(
                !is_among(&bindings[..count], index),
                "run",
                "`{}` is given twice",
                self.executable.ports[index].name
            );
        }
        if let Some(&port) = self.executable.needs[program]
            .iter()
            .find(|&&port| !self.available[port] && !is_among(bindings, port))
        {
            return Err(RunError::Unconnected {
                name: self.executable.ports[port].name.clone(),
            }
            .into());
        }
        self.state.counts.reset();
        for (index, port) in self.executable.ports.iter().enumerate() {
            let bound = is_among(bindings, index);
            self.available[index] &= port.is_input && !bound;
            self.state.counts.ports[index] =
                std::mem::take(&mut self.written[index]).max(bound.into());
        }
        Ok(())
    }

    /// The placement and memory of the graph, and the cycles and exchange of the last run, with the host
    /// writes before it and the reads since.
    pub fn profile(&self) -> Profile {
        Profile::of_run(&self.executable, &self.state.counts)
    }

    /// The threads that this engine has started, besides its caller's. Small graphs start none.
    pub fn helper_threads(&self) -> usize {
        self.machine.helper_threads()
    }

    fn port(&self, handle: Handle) -> Result<&PortInfo> {
        require!(
            handle.graph == self.executable.graph,
            "host transfer",
            "the handle belongs to another graph"
        );
        Ok(&self.executable.ports[handle.index])
    }

    fn check(&self, binding: &Binding<'_>) -> Result<()> {
        let port = self.port(binding.handle)?;
        let wanted = port.bytes();
        let (given, fits) = match &binding.data {
            Data::Input(bytes) => (bytes.len(), bytes.len() == wanted),

            Data::Output(bytes) => (bytes.len(), bytes.len() == wanted),
            Data::Ring(bytes, _) => (
                bytes.len(),
                bytes.len() >= wanted && bytes.len() % wanted.max(1) == 0,
            ),
            Data::Producer(_) | Data::Consumer(_) => (wanted, true),
        };
        let reason = match &binding.shape {
            Some(shape) if shape[..] != port.shape => {
                format!("the host's array has shape {shape:?}")
            }
            _ if !fits => {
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
            Self::Ring(..) | Self::Producer(_) | Self::Consumer(_) => Host::None,
        }
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let target = &self.executable.target.name;
        f.debug_struct("Engine")
            .field("target", target)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
