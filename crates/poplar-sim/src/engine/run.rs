//! Interprets the control program, one superstep at a time.

use std::io::Write;

use ndarray::ArrayViewD;

use super::io::{Data, Producer, Progress};
use super::raw::{Conditions, Host, Loan, Session};
use super::strict::Checker;
use crate::cancel::Cancellation;
use crate::codelet::context::mix;
use crate::compile::cycles;
use crate::executable::{Action, Executable, Scalar};
use crate::graph::MAX_VERTEX_CYCLES;
use crate::profile::Counts;
use crate::{DType, FloatBehaviour, Result, RunError, require, with_dtype};

/// What an engine keeps between runs, besides its memory.
pub(super) struct State {
    pub(super) counts: Counts,
    counters: Vec<u64>,
    /// The elements of a stream's transfer or a print, aligned for any type.
    relay: Vec<u64>,
    checker: Option<Checker>,
}

impl State {
    pub(super) fn new(executable: &Executable) -> Result<Self> {
        Ok(Self {
            counts: Counts::new(executable),
            counters: vec![0; executable.code.counters],
            relay: Vec::new(),
            checker: executable
                .strict
                .then(|| Checker::new(executable))
                .transpose()?,
        })
    }
}

pub(super) struct Run<'a, 'io> {
    executable: &'a Executable,
    session: Session<'a, 'io>,
    state: &'a mut State,
    seed: u64,
    float: FloatBehaviour,
    progress: Progress,
    cancellation: Option<&'io Cancellation>,
}

impl<'a, 'io> Run<'a, 'io> {
    pub(super) fn new(
        executable: &'a Executable,
        session: Session<'a, 'io>,
        state: &'a mut State,
        seed: u64,
    ) -> Self {
        Self {
            executable,
            session,
            state,
            seed: mix(seed),
            float: FloatBehaviour::default(),
            progress: Progress::default(),
            cancellation: None,
        }
    }

    pub(super) fn cancel_with(mut self, cancellation: Option<&'io Cancellation>) -> Self {
        self.cancellation = cancellation;
        self
    }

    pub(super) fn is_stream(&self, port: usize) -> bool {
        self.executable.ports[port].step.is_none()
    }

    pub(super) fn load_initial_values(&mut self) {
        for (variable, index) in self.executable.variables.iter().zip(0..) {
            variable
                .initial
                .iter()
                .for_each(|(element, bytes)| self.store(index, *element, bytes));
        }
    }

    fn store(&mut self, variable: u32, element: usize, bytes: &[u8]) {
        let buffer = &self.executable.buffers[variable as usize];
        let start = element * usize::from(buffer.element_size);
        self.session.bytes_mut(variable)[start..][..bytes.len()].copy_from_slice(bytes);
        if let Some(checker) = &mut self.state.checker {
            checker.define(buffer.start + start, bytes.len());
        }
    }

    pub(super) fn lend(&mut self, port: usize, host: Host<'io>) -> Host<'io> {
        self.session.lend(port, host)
    }

    pub(super) fn borrow(&mut self, port: usize, loan: Loan<'io>) {
        self.session.borrow(port, loan);
    }

    /// Fills the tensor of a host write from a function.
    pub(super) fn produce(&mut self, port: usize, fill: &mut Producer<'_>) -> Result<()> {
        self.executable.ports[port]
            .step
            .map_or(Ok(()), |step| self.relay(step, Some(fill), |_| ()))
    }

    /// Copies between the host's array and the tensor of a host write or read.
    pub(super) fn transfer(&mut self, port: usize, host: Host<'_>) -> Result<()> {
        self.executable.ports[port]
            .step
            .map_or(Ok(()), |step| self.moves_before(step, host))
    }

    pub(super) fn program(
        &mut self,
        program: usize,
        streams: &mut [(usize, &mut Data<'_>)],
        mut printer: Option<&mut dyn Write>,
        mut report_progress: Option<&mut dyn FnMut(Progress)>,
    ) -> Result<()> {
        let code = &self.executable.code;
        let mut at = code.entries[program];
        loop {
            if self.cancellation.is_some_and(Cancellation::is_cancelled) {
                return Err(RunError::Cancelled.into());
            }
            let instruction = &code.instructions[at];
            self.state.counts.instructions[at] += 1;
            self.progress.steps += u64::from(instruction.step.is_some());
            if let Some(checker) = &mut self.state.checker {
                checker.reach(self.executable, &mut self.session, at);
            }
            let mut next = at + 1;
            match (&instruction.action, instruction.step) {
                (Action::Run, Some(step)) => self.superstep(at, step)?,
                (&(Action::Receive { port } | Action::Send { port }), Some(step)) => {
                    let connected = streams
                        .iter_mut()
                        .filter(|(connected, _)| *connected == port);
                    connected
                        .into_iter()
                        .try_for_each(|(_, stream)| self.stream(step, stream))?;
                }
                (
                    Action::Print {
                        title,
                        dtype,
                        shape,
                    },
                    Some(step),
                ) => {
                    let text =
                        self.relay(step, None, |bytes| format_tensor(*dtype, shape, bytes))?;
                    let printed = match &mut printer {
                        Some(printer) => writeln!(printer, "{title}: {text}"),
                        None => writeln!(std::io::stdout(), "{title}: {text}"),
                    };
                    printed.map_err(RunError::Print)?;
                }
                (Action::Undefine(pieces), _) => {
                    if let Some(checker) = &mut self.state.checker {
                        checker.undefine(self.executable, &mut self.session, pieces);
                    }
                }
                (
                    Action::Switch {
                        control,
                        cases,
                        default,
                    },
                    Some(step),
                ) => {
                    let value = self.load(step, *control)?;
                    let case = cases.binary_search_by_key(&value, |&(value, _)| value.into());
                    next = case.map_or(*default, |case| cases[case].1);
                }
                (&Action::StartCount { counter, count }, _) => self.state.counters[counter] = count,
                (&Action::Count { counter, to }, _) => {
                    self.state.counters[counter] -= 1;
                    next = if self.state.counters[counter] > 0 {
                        to
                    } else {
                        next
                    };
                }
                (&Action::Jump { to }, _) => next = to,
                (&Action::ChangeFloat { mask, bits }, _) => {
                    self.float = FloatBehaviour::from_bits(self.float.to_bits() & !mask | bits);
                }
                (Action::SaveFloat(to), _) => {
                    self.store(to.variable, to.element, &self.float.to_bits().to_ne_bytes())
                }
                (Action::RestoreFloat(from), Some(step)) => {
                    self.float = FloatBehaviour::from_bits(self.load(step, *from)? as u32)
                }
                (Action::Abort(message), _) => {
                    return Err(RunError::Aborted {
                        message: message.clone(),
                    }
                    .into());
                }
                (Action::Exit, _) => return Ok(()),
                (_, None) => unreachable!("flattening gives these actions a step"),
            }
            if next <= at || matches!(instruction.action, Action::Count { .. }) {
                self.progress.iterations += 1;
                report_progress
                    .iter_mut()
                    .for_each(|report| report(self.progress));
            }
            at = next;
        }
    }

    fn superstep(&mut self, at: usize, index: usize) -> Result<()> {
        let step = &self.executable.steps[index];
        let _span = tracing::trace_span!("step", name = step.name).entered();
        let conditions = Conditions {
            float: self.float,
            seed: self.seed ^ self.progress.steps,
            cancellation: self.cancellation,
        };
        if !step.before.list.is_empty() {
            self.moves_before(index, Host::None)?;
        }
        let reported = match &mut self.state.checker {
            Some(checker) => {
                checker.run_calls(self.executable, &mut self.session, index, conditions)?
            }
            None => self.session.run_calls(index, conditions)?,
        };
        if !step.after.list.is_empty() {
            if let Some(checker) = &mut self.state.checker {
                checker.follow(self.executable, step, &step.after)?;
            }
            self.session.run_after(index);
        }
        if reported {
            self.record_reports(at, index);
        }
        Ok(())
    }

    fn moves_before(&mut self, index: usize, host: Host<'_>) -> Result<()> {
        if let Some(checker) = &mut self.state.checker {
            let step = &self.executable.steps[index];
            checker.follow(self.executable, step, &step.before)?;
        }
        self.session.run_before(index, host);
        Ok(())
    }

    fn record_reports(&mut self, at: usize, step: usize) {
        let calls = &self.executable.steps[step].compute.details;
        let reported = &mut self.state.counts.reported[at];
        let (mut tiles, mut slowest) = (reported.tiles.iter_mut(), 0);
        let cycles_of = |call| {
            self.session
                .take_report(call)
                .map_or(calls[call].cycles, |cycles| cycles.min(MAX_VERTEX_CYCLES))
        };
        cycles::for_each_tile(&self.executable.target, calls, cycles_of, |_, cycles| {
            slowest = cycles.max(slowest);
            if let Some(total) = tiles.next() {
                *total = total.saturating_add(cycles);
            }
        });
        reported.executions += 1;
        reported.cycles = reported.cycles.saturating_add(slowest);
    }

    fn load(&self, step: usize, scalar: Scalar) -> Result<i128> {
        if let Some(checker) = &self.state.checker {
            checker.require_defined(
                self.executable,
                &self.executable.steps[step],
                scalar.variable,
                scalar.element,
                1,
            )?;
        }
        let size = scalar.dtype.size();
        let bytes = self.session.bytes(scalar.variable);
        require!(
            !bytes.is_empty(),
            "run",
            "a branch cannot test the caller's strided array; test a copy"
        );
        let bytes = &bytes[scalar.element * size..];
        Ok(match crate::Scalar::from_bytes(scalar.dtype, bytes) {
            crate::Scalar::Bool(value) => value.into(),
            crate::Scalar::Integer(value) => value,
            crate::Scalar::Float(_) => unreachable!("the compiler refuses a float condition"),
        })
    }

    fn stream(&mut self, step: usize, stream: &mut Data<'_>) -> Result<()> {
        match stream {
            Data::Ring(ring, next) => {
                let elements = &ring[*next..][..self.transfer_bytes(step)];
                *next = (*next + elements.len()) % ring.len().max(1);
                self.moves_before(step, Host::Source(elements))
            }
            Data::Producer(fill) => self.relay(step, Some(fill), |_| ()),
            Data::Consumer(take) => self.relay(step, None, take),
            Data::Input(_) | Data::Output(_) | Data::Loan(_) => {
                unreachable!("a stream has a stream's data")
            }
        }
    }

    fn transfer_bytes(&self, step: usize) -> usize {
        self.executable.steps[step]
            .host
            .map_or(0, |array| array.len * usize::from(array.element_size))
    }

    /// Runs a transfer through the engine's own array: to the device if there is a `fill`, and else from it.
    fn relay<R>(
        &mut self,
        step: usize,
        fill: Option<&mut Producer<'_>>,
        take: impl FnOnce(&[u8]) -> R,
    ) -> Result<R> {
        let (bytes, mut relay) = (
            self.transfer_bytes(step),
            std::mem::take(&mut self.state.relay),
        );
        if relay.len() * size_of::<u64>() < bytes {
            relay = bytemuck::try_zeroed_vec(bytes.div_ceil(size_of::<u64>()))
                .map_err(|()| RunError::HostMemory { bytes })?;
        }
        let array = &mut bytemuck::cast_slice_mut(&mut relay)[..bytes];
        match fill {
            Some(fill) => {
                fill(array);
                self.moves_before(step, Host::Source(array))?;
            }
            None => self.moves_before(step, Host::Sink(array))?,
        }
        let result = take(array);
        self.state.relay = relay;
        Ok(result)
    }
}

fn format_tensor(dtype: DType, shape: &[usize], bytes: &[u8]) -> String {
    with_dtype!(dtype, T => {
        let array = ArrayViewD::<T>::from_shape(shape, bytemuck::cast_slice(bytes));
        array.map_or_else(|error| error.to_string(), |array| format!("{array:#}"))
    })
}
