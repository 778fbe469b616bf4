//! Interprets the control program, one instruction at a time.
//!
//! The interpreter runs on the caller's thread. It takes the branches, counts what the profile
//! needs, and hands each superstep's phases to the session, which may share them among threads.
//! `host` has the steps that exchange data with the caller.

mod host;

use std::io::Write;

use super::io::{Data, Progress};
use super::raw::{Conditions, Host, Session};
use super::record::Counts;
use super::strict::Checker;
use crate::cancel::Cancellation;
use crate::codelet::context::mix;
use crate::dtype::Scalar;
use crate::error::{Result, RunError, require};
use crate::executable::{ControlElement, Executable, Opcode};
use crate::float::FloatBehaviour;
use crate::ids::{InstructionId, PortId, StepId, VariableId};
use crate::limits::MAX_VERTEX_CYCLES;

/// What an engine keeps between runs, besides its memory.
pub(super) struct State {
    pub(super) counts: Counts,
    /// The passes that each counted loop has left.
    counters: Vec<u64>,
    /// The elements of a stream's transfer or a print, aligned for any type.
    relay: Vec<u64>,
    /// In strict mode, what is defined.
    checker: Option<Checker>,
}

impl State {
    pub(super) fn new(executable: &Executable) -> Result<Self> {
        let checker = executable.strict.then(|| Checker::new(executable));
        Ok(Self {
            counts: Counts::new(executable),
            counters: vec![0; executable.code.counters],
            relay: Vec::new(),
            checker: checker.transpose()?,
        })
    }
}

/// An engine in use, to which the caller may lend arrays that live for `'io`.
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

    pub(super) fn load_initial_values(&mut self) {
        for (id, variable) in self.executable.variables.iter_enumerated() {
            let buffer = &self.executable.buffers[id.buffer()];
            let size = usize::from(buffer.element_size);
            for value in &variable.initial {
                value.load(self.session.bytes_mut(id.buffer()));
                if let Some(checker) = &mut self.state.checker {
                    value.for_each_run(|run| {
                        checker.define(buffer.start + run.start * size, run.len() * size);
                    });
                }
            }
        }
    }

    pub(super) fn program(
        &mut self,
        program: usize,
        streams: &mut [(PortId, &mut Data<'_>)],
        mut printer: Option<&mut dyn Write>,
        mut report_progress: Option<&mut dyn FnMut(Progress)>,
    ) -> Result<()> {
        let code = &self.executable.code;
        let mut at = code.entries[program];
        loop {
            self.arrive(at)?;
            let instruction = &code.instructions[at];
            let step = || instruction.step.expect("this opcode has a step");

            let mut next = at.next();
            match instruction.opcode {
                Opcode::Run => self.superstep(at, step())?,
                Opcode::Receive { port } | Opcode::Send { port } => {
                    self.stream(step(), port, streams)?;
                }
                Opcode::Print {
                    ref title,
                    dtype,
                    ref shape,
                } => {
                    let text = self.format_tensor(step(), dtype, shape)?;
                    let printed = match &mut printer {
                        Some(printer) => writeln!(printer, "{title}: {text}"),
                        None => writeln!(std::io::stdout(), "{title}: {text}"),
                    };
                    printed.map_err(RunError::Print)?;
                }
                Opcode::Undefine(ref elements) => {
                    if let Some(checker) = &mut self.state.checker {
                        checker.undefine(self.executable, &mut self.session, elements);
                    }
                }
                Opcode::Switch {
                    control,
                    ref cases,
                    default,
                } => {
                    let value = self.load(step(), control)?;
                    let case = cases.binary_search_by_key(&value, |&(value, _)| value.into());
                    next = case.map_or(default, |case| cases[case].1);
                }
                Opcode::StartCount { counter, count } => self.state.counters[counter] = count,
                Opcode::Count { counter, to } => {
                    self.state.counters[counter] -= 1;
                    if self.state.counters[counter] > 0 {
                        next = to;
                    }
                }
                Opcode::Jump { to } => next = to,
                Opcode::ChangeFloat { mask, bits } => {
                    self.float = FloatBehaviour::from_bits(self.float.to_bits() & !mask | bits);
                }
                Opcode::SaveFloat(to) => {
                    let bytes = self.float.to_bits().to_ne_bytes();
                    self.store(to.variable, to.element, &bytes);
                }
                Opcode::RestoreFloat(from) => {
                    self.float = FloatBehaviour::from_bits(self.load(step(), from)? as u32);
                }
                Opcode::ReadCycleCounter { to, chip } => {
                    let bytes = self.state.counts.cycle_counter(chip).to_ne_bytes();
                    self.store(to.variable, to.element, &bytes);
                }
                Opcode::Abort(ref message) => {
                    let message = message.clone();
                    return Err(RunError::Aborted { message }.into());
                }
                Opcode::Exit => return Ok(()),
            }
            self.state.counts.pass(at, self.executable);

            let ends_a_pass = next <= at || matches!(instruction.opcode, Opcode::Count { .. });
            if ends_a_pass {
                self.progress.iterations += 1;
                if let Some(report) = &mut report_progress {
                    report(self.progress);
                }
            }
            at = next;
        }
    }

    /// What happens before every instruction.
    #[inline]
    fn arrive(&mut self, at: InstructionId) -> Result<()> {
        if self.cancellation.is_some_and(Cancellation::is_cancelled) {
            return Err(RunError::Cancelled.into());
        }

        let has_step = self.executable.code.instructions[at].step.is_some();
        self.progress.steps += u64::from(has_step);
        self.state.counts.instructions[at] += 1;
        if let Some(checker) = &mut self.state.checker {
            checker.reach(self.executable, &mut self.session, at);
        }
        Ok(())
    }

    fn superstep(&mut self, at: InstructionId, id: StepId) -> Result<()> {
        let step = &self.executable.steps[id];
        let _span = tracing::trace_span!("step", name = step.name).entered();
        if !step.before.list.is_empty() {
            self.moves_before(id, Host::None)?;
        }

        let conditions = Conditions {
            float: self.float,
            is_strict: self.state.checker.is_some(),
            seed: self.seed ^ self.progress.steps,
            cancellation: self.cancellation,
        };
        let any_reported = match &mut self.state.checker {
            Some(checker) => checker.run_calls(self.executable, &mut self.session, id, conditions),
            None => self.session.run_calls(id, conditions),
        }?;

        if !step.after.list.is_empty() {
            if let Some(checker) = &mut self.state.checker {
                checker.follow(self.executable, step, &step.after)?;
            }
            self.session.run_after(id);
        }
        if any_reported {
            self.record_reports(at, id);
        }
        Ok(())
    }

    fn moves_before(&mut self, id: StepId, host: Host<'_>) -> Result<()> {
        if let Some(checker) = &mut self.state.checker {
            let step = &self.executable.steps[id];
            checker.follow(self.executable, step, &step.before)?;
        }
        self.session.run_before(id, host);
        Ok(())
    }

    /// Prices the step just run by what its vertices reported, and by the estimates of the rest.
    fn record_reports(&mut self, at: InstructionId, step: StepId) {
        let step = &self.executable.steps[step];
        let cycles_of = |call| match self.session.take_report(call) {
            Some(cycles) => cycles.min(MAX_VERTEX_CYCLES),
            None => step.compute.details[call].cycles,
        };
        let target = &self.executable.target;
        self.state.counts.report(at, step, target, cycles_of);
    }

    fn store(&mut self, variable: VariableId, first_element: usize, bytes: &[u8]) {
        let buffer = &self.executable.buffers[variable.buffer()];
        let start = first_element * usize::from(buffer.element_size);
        self.session.bytes_mut(variable.buffer())[start..][..bytes.len()].copy_from_slice(bytes);
        if let Some(checker) = &mut self.state.checker {
            checker.define(buffer.start + start, bytes.len());
        }
    }

    fn load(&self, step: StepId, control: ControlElement) -> Result<i128> {
        let buffer = control.variable.buffer();
        if let Some(checker) = &self.state.checker {
            let step = &self.executable.steps[step];
            let element = control.element..control.element + 1;
            checker.require_defined(self.executable, step, buffer, element)?;
        }

        let bytes = self.session.bytes(buffer);
        require!(
            !bytes.is_empty(),
            "run",
            "a branch cannot test the caller's strided array; test a copy"
        );
        let bytes = &bytes[control.element * control.dtype.size()..];
        Ok(match Scalar::from_bytes(control.dtype, bytes) {
            Scalar::Bool(value) => value.into(),
            Scalar::Integer(value) => value,
            Scalar::Float(_) => unreachable!("the compiler refuses a float condition"),
        })
    }
}
