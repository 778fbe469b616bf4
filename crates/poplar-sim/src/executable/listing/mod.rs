//! Prints an executable: its buffers, the host's transfers, and then each program with its steps.
//!
//! Operations make a variable, a vertex or a move for each tile, so every list of like things shows
//! only its ends unless the alternate form, `{:#}`, is asked for.

mod names;
mod step;

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use rustc_hash::FxHashMap;

use self::names::{BufferNames, Shortener};
use self::step::StepPrinter;
use super::{ControlElement, Executable, Life, Opcode, PortInfo};
use crate::float::FloatBehaviour;
use crate::ids::{BufferId, InstructionId, StepId, VariableId};
use crate::profile::StepKind;
use crate::profile::display::{Bytes, Count, Counted, Name};

/// The columns before an instruction's text, which hold its number.
const MARGIN: usize = 7;
/// The columns by which each level is indented.
const INDENT: usize = 2;

impl Display for Executable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let printer = ExecutablePrinter {
            executable: self,
            names: BufferNames::new(self),
            shortener: Shortener::new(f),
        };
        printer.heading(f)?;
        printer.buffers(f)?;
        printer.ports(f)?;
        printer.programs(f)
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executable")
            .field("target", &self.target.name)
            .field("buffers", &self.buffers.len())
            .field("steps", &self.steps.len())
            .finish_non_exhaustive()
    }
}

struct ExecutablePrinter<'a> {
    executable: &'a Executable,
    names: BufferNames<'a>,
    shortener: Shortener,
}

impl ExecutablePrinter<'_> {
    fn heading(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let executable = self.executable;
        let profile = &executable.blank_profile;
        writeln!(
            f,
            "{}executable for {}: {} on {}, an arena of {}, {} of scratch for each thread",
            if executable.strict { "strict " } else { "" },
            Name(&executable.target.name),
            Counted(profile.vertices, "vertex", "vertices"),
            Counted(profile.tiles_used, "tile", "tiles"),
            Bytes(executable.arena_bytes as u64),
            Bytes(executable.scratch_bytes as u64),
        )
    }

    fn buffers(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "\nbuffers")?;
        for namesakes in self.names.variables_by_name() {
            self.shortener.lines(f, INDENT, namesakes, |f, &variable| {
                self.variable(f, variable)
            })?;
        }

        let first_staging = self.executable.variables.len();
        let staging = (first_staging..self.executable.buffers.len()).map(BufferId::new);
        let staging: Vec<BufferId> = staging.collect();
        self.shortener.lines(f, INDENT, &staging, |f, &id| {
            let buffer = &self.executable.buffers[id];
            let dtype = self.executable.variables[buffer.variable].dtype;
            let bytes = buffer.start..buffer.start + buffer.bytes();
            let name = self.names.of(id);
            let source = self.names.of(buffer.variable.buffer());
            let len = buffer.len;
            write!(f, "{name}: {dtype}[{len}] at {bytes:?}, for {source}")
        })
    }

    fn variable(&self, f: &mut Formatter<'_>, id: VariableId) -> fmt::Result {
        let variable = &self.executable.variables[id];
        let buffer = &self.executable.buffers[id.buffer()];
        let name = self.names.of(id.buffer());
        let bytes = buffer.start..buffer.start + buffer.bytes();
        let dtype = variable.dtype;
        write!(f, "{name}: {dtype}{:?} at {bytes:?}", variable.shape)?;

        match &variable.life {
            Life::Always => write!(f, ", always live")?,
            Life::During(ranges) => {
                write!(f, ", live at ")?;
                let range = |f: &mut Formatter<'_>, range: &Range<InstructionId>| {
                    write!(f, "{}..{}", range.start, range.end)
                };
                self.shortener.inline(f, ranges, range)?;
            }
        }
        if !variable.initial.is_empty() {
            write!(f, ", with an initial value")?;
        }
        Ok(())
    }

    fn ports(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.executable.ports.is_empty() {
            writeln!(f, "\nhost")?;
        }
        for port in &self.executable.ports {
            let name = Name(&port.name);
            let kind = port_kind(port);
            write!(
                f,
                "{:INDENT$}{kind} {name}: {}{:?}",
                "", port.dtype, port.shape
            )?;
            match port.lendable {
                Some(_) if port.is_borrowed => writeln!(f, ", always the caller's array")?,
                Some(_) => writeln!(f, ", the caller's array if a run lends one")?,
                None => writeln!(f)?,
            }
            if let Some(step) = port.step {
                self.step(step, 2 * INDENT).print(f)?;
            }
        }
        Ok(())
    }

    fn programs(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let code = &self.executable.code;
        let mut loops = code.loops.iter().peekable();
        // The ends of the loops around the current instruction.
        let mut open = Vec::new();
        let mut first_runs = FxHashMap::default();

        for (at, instruction) in code.instructions.iter_enumerated() {
            if let Ok(program) = code.entries.binary_search(&at) {
                writeln!(f, "\nprogram {program}")?;
            }
            open.retain(|&end| at < end);
            while let Some(body) = loops.next_if(|body| body.start == at) {
                open.push(body.end);
            }

            let indent = INDENT * open.len();
            write!(f, "{:>width$}", at.index(), width = MARGIN - INDENT)?;
            write!(f, "{:width$}", "", width = INDENT + indent)?;
            self.opcode(f, &instruction.opcode, instruction.step)?;
            match instruction.step {
                Some(step) if *first_runs.entry(step).or_insert(at) == at => {
                    writeln!(f)?;
                    self.step(step, MARGIN + indent + INDENT).print(f)?;
                }
                Some(step) => writeln!(f, ", as at {}", first_runs[&step])?,
                None => writeln!(f)?,
            }
        }
        Ok(())
    }

    fn opcode(&self, f: &mut Formatter<'_>, opcode: &Opcode, step: Option<StepId>) -> fmt::Result {
        let step = step.map(|step| &self.executable.steps[step]);
        let name = Name(step.map_or("", |step| &step.name));
        let is_copy = step.is_some_and(|step| step.kind == StepKind::Copy);
        let element = |control: &ControlElement| {
            let variable = self.names.of(control.variable.buffer());
            format!("{variable}[{}]", control.element)
        };

        match opcode {
            Opcode::Run if is_copy => write!(f, "copy {name}"),
            Opcode::Run => write!(f, "execute {name}"),
            Opcode::Receive { .. } => write!(f, "receive from {name}"),
            Opcode::Send { .. } => write!(f, "send to {name}"),
            Opcode::Print { .. } => write!(f, "print {name}"),
            Opcode::Undefine(_) => write!(f, "undefine {name}"),
            Opcode::StartCount { count: 1, .. } => write!(f, "repeat once"),
            Opcode::StartCount { count, .. } => write!(f, "repeat {} times", Count(*count)),
            Opcode::Count { to, .. } => write!(f, "go to {to} until the count runs out"),
            Opcode::Jump { to } => write!(f, "go to {to}"),
            Opcode::Switch {
                control,
                cases,
                default,
            } => {
                write!(f, "test {}: ", element(control))?;
                self.shortener.inline(f, cases, |f, (value, to)| {
                    write!(f, "if {value} go to {to}")
                })?;
                let otherwise = if cases.is_empty() { "" } else { ", else " };
                write!(f, "{otherwise}go to {default}")
            }
            &Opcode::ChangeFloat { mask, bits } => float_change(f, mask, bits),
            Opcode::SaveFloat(to) => write!(f, "save float behaviour in {}", element(to)),
            Opcode::RestoreFloat(from) => {
                write!(f, "restore float behaviour from {}", element(from))
            }
            Opcode::ReadCycleCounter { to, .. } => {
                write!(f, "read the cycle counter into {}", element(to))
            }
            Opcode::Abort(message) => write!(f, "abort: {}", Name(message)),
            Opcode::Exit => write!(f, "exit"),
        }
    }

    fn step(&self, step: StepId, indent: usize) -> StepPrinter<'_> {
        StepPrinter {
            step: &self.executable.steps[step],
            names: &self.names,
            shortener: self.shortener,
            indent,
        }
    }
}

fn port_kind(port: &PortInfo) -> &'static str {
    match (port.is_input, port.step) {
        (true, Some(_)) => "write",
        (false, Some(_)) => "read",
        (true, None) => "input stream",
        (false, None) => "output stream",
    }
}

fn float_change(f: &mut Formatter<'_>, mask: u32, bits: u32) -> fmt::Result {
    let behaviour = FloatBehaviour::from_bits(bits);
    match mask {
        FloatBehaviour::STOCHASTIC_BIT => {
            let is_on = behaviour.stochastic_rounding;
            write!(f, "set stochastic rounding to {is_on}")
        }
        FloatBehaviour::HALF_OVERFLOW_BITS => {
            write!(f, "set half overflow to {:?}", behaviour.half_overflow)
        }
        _ => write!(f, "set {behaviour:?}"),
    }
}
