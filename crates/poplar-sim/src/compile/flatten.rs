//! Turns nested programs into one list of instructions with jumps, and lowers each step on the way.
//!
//! Calls are written out, but a compute set is lowered once however often it is executed. A loop's
//! body is written once, whatever its count.

use std::cmp::Reverse;

use typed_index_collections::TiVec;

use super::lower::{Lowering, TransferDirection};
use crate::codelet::call::Access;
use crate::error::{CompileError, Error, Result, require};
use crate::executable::{Code, ControlElement, Instruction, Opcode};
use crate::graph::{ComputeSet, Handle, VertexSet};
use crate::ids::{ComputeSetId, InstructionId, StepId};
use crate::limits::MAX_STEPS;
use crate::program::{Program, Statement};
use crate::tensor::Tensor;

struct Flattener<'a, 'g> {
    lowering: &'a mut Lowering<'g>,
    /// Each is taken when it is lowered, which frees its edges.
    compute_sets: &'a mut TiVec<ComputeSetId, VertexSet>,
    /// The step of each compute set that has been lowered.
    lowered: TiVec<ComputeSetId, Option<StepId>>,
    code: Code,
    /// The statements so far. Calls within calls can make these far more than the user built.
    visited: usize,
}

pub(super) fn flatten(
    lowering: &mut Lowering<'_>,
    compute_sets: &mut TiVec<ComputeSetId, VertexSet>,
    programs: &[Program],
) -> Result<Code> {
    let mut flattener = Flattener {
        lowering,
        lowered: vec![None; compute_sets.len()].into(),
        compute_sets,
        code: Code::default(),
        visited: 0,
    };
    for program in programs {
        flattener.code.entries.push(flattener.next());
        flattener.program(program)?;
        flattener.push(None, Opcode::Exit);
    }

    let mut code = flattener.code;
    code.loops
        .sort_by_key(|body| (body.start, Reverse(body.end)));
    Ok(code)
}

impl Flattener<'_, '_> {
    /// Where the next instruction will go.
    fn next(&self) -> InstructionId {
        self.code.instructions.next_key()
    }

    fn push(&mut self, step: Option<StepId>, opcode: Opcode) -> InstructionId {
        let instruction = Instruction { step, opcode };
        self.code.instructions.push_and_get_key(instruction)
    }

    /// Holds the place of a jump forward, which is patched once its destination is known.
    fn push_placeholder(&mut self, step: Option<StepId>) -> InstructionId {
        self.push(step, Opcode::Exit)
    }

    fn patch(&mut self, placeholder: InstructionId, opcode: Opcode) {
        self.code.instructions[placeholder].opcode = opcode;
    }

    fn program(&mut self, program: &Program) -> Result<()> {
        self.visited += 1;
        if self.visited > MAX_STEPS {
            return Err(CompileError::ProgramTooLarge.into());
        }

        match &*program.statement {
            Statement::Sequence(steps) => self.sequence(steps),
            Statement::Copy { .. } => self.sequence(std::slice::from_ref(program)),
            Statement::Repeat { count, body } => self.repeat(*count, body),
            Statement::While {
                condition,
                predicate,
                runs_on,
                body,
            } => self.repeat_while(condition, predicate, *runs_on, body),
            Statement::Switch {
                control,
                cases,
                default,
            } => self.switch(control, cases, default),
            Statement::Call(function) => {
                let graph = self.lowering.graph;
                graph.check_owner("call", function.graph, "function")?;
                self.program(&function.body)
            }
            Statement::TooDeep => Err(CompileError::ProgramTooLarge.into()),
            simple => {
                let (step, opcode) = self.simple(simple)?;
                self.push(step, opcode);
                Ok(())
            }
        }
    }

    /// Lowers a statement that is one instruction.
    fn simple(&mut self, statement: &Statement) -> Result<(Option<StepId>, Opcode)> {
        let graph = self.lowering.graph;
        Ok(match statement {
            &Statement::Execute(set) => (Some(self.execute(set)?), Opcode::Run),
            Statement::Receive { stream, to } => {
                graph.check_writeable("receive", to)?;
                let step = self.stream(*stream, to, TransferDirection::ToDevice)?;
                (Some(step), Opcode::Receive { port: stream.port })
            }
            Statement::Send { from, stream } => {
                let step = self.stream(*stream, from, TransferDirection::ToHost)?;
                (Some(step), Opcode::Send { port: stream.port })
            }
            Statement::Print { title, tensor } => {
                graph.check_owner("print", tensor.raw.graph, "tensor")?;
                let step = self
                    .lowering
                    .transfer(title, tensor, TransferDirection::ToHost)?;
                let opcode = Opcode::Print {
                    title: title.clone(),
                    dtype: tensor.dtype(),
                    shape: tensor.shape().into(),
                };
                (Some(step), opcode)
            }
            Statement::WriteUndef(tensor) => {
                let (step, opcode) = self.lowering.undefine(tensor)?;
                (Some(step), opcode)
            }
            Statement::SaveFloat(to) => {
                let operation = "save_float_behaviour";
                let (step, to) = self.lowering.control(operation, to, Access::Write)?;
                (Some(step), Opcode::SaveFloat(to))
            }
            Statement::RestoreFloat(from) => {
                let (step, from) = self.test("restore_float_behaviour", from)?;
                self.lowering.tell_all_chips(step);
                (Some(step), Opcode::RestoreFloat(from))
            }
            Statement::ReadCycleCounter(to) => {
                let (step, opcode) = self.lowering.read_cycle_counter(to)?;
                (Some(step), opcode)
            }
            &Statement::ChangeFloat { mask, bits } => (None, Opcode::ChangeFloat { mask, bits }),
            Statement::Abort(message) => (None, Opcode::Abort(message.clone())),
            _ => unreachable!("`program` lays out the other statements"),
        })
    }

    fn execute(&mut self, set: ComputeSet) -> Result<StepId> {
        let graph = self.lowering.graph;
        graph.check_owner("execute", set.graph, "compute set")?;
        if let Some(step) = self.lowered[set.id] {
            return Ok(step);
        }

        let vertices = std::mem::take(&mut self.compute_sets[set.id]);
        let step = self.lowering.compute_set(vertices)?;
        self.lowered[set.id] = Some(step);
        Ok(step)
    }

    /// Neighbouring copies are lowered together, so that they can share an exchange.
    fn sequence(&mut self, mut steps: &[Program]) -> Result<()> {
        while let Some(first) = steps.first() {
            let copies = steps.iter().map_while(|step| match &*step.statement {
                Statement::Copy { from, to } => Some((from, to)),
                _ => None,
            });
            let copies: Vec<_> = copies.collect();
            if copies.is_empty() {
                self.program(first)?;
                steps = &steps[1..];
                continue;
            }

            for step in self.lowering.copies(&copies)? {
                self.push(Some(step), Opcode::Run);
            }
            self.visited += copies.len();
            steps = &steps[copies.len()..];
        }
        Ok(())
    }

    fn stream(
        &mut self,
        stream: Handle,
        tensor: &Tensor,
        direction: TransferDirection,
    ) -> Result<StepId> {
        let graph = self.lowering.graph;
        graph.check_owner("stream", stream.graph, "stream")?;
        graph.check_owner("stream", tensor.raw.graph, "tensor")?;

        let port = &graph.ports[stream.port];
        require!(
            port.shape == [tensor.len()],
            "stream",
            "`{}` moves {} elements at a time, not {tensor:?}",
            port.name,
            port.shape[0]
        );
        self.lowering.transfer(&port.name, tensor, direction)
    }

    /// The step in which tiles learn one element.
    fn test(
        &mut self,
        operation: &'static str,
        element: &Tensor,
    ) -> Result<(StepId, ControlElement)> {
        self.lowering.control(operation, element, Access::Read)
    }

    /// Prices a test, once the instructions from `first` on that depend on it are all there.
    fn price_test(&mut self, step: StepId, control: ControlElement, first: InstructionId) {
        let dependents = self.code.instructions[first..].iter();
        let steps = dependents.filter_map(|instruction| instruction.step);
        self.lowering.tell_chips_of(step, control, steps);
    }

    fn repeat(&mut self, count: u64, body: &Program) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let counter = self.code.counters;
        self.code.counters += 1;
        self.push(None, Opcode::StartCount { counter, count });

        let start = self.next();
        self.program(body)?;
        self.push(None, Opcode::Count { counter, to: start });
        self.code.loops.push(start..self.next());
        Ok(())
    }

    fn repeat_while(
        &mut self,
        condition: &Program,
        predicate: &Tensor,
        runs_on: bool,
        body: &Program,
    ) -> Result<()> {
        let start = self.next();
        self.program(condition)?;
        let (step, control) = self.test("repeat_while", predicate)?;
        let test = self.push_placeholder(Some(step));
        self.program(body)?;
        self.push(None, Opcode::Jump { to: start });
        let end = self.next();

        let destination = |value: bool| if value == runs_on { test.next() } else { end };
        let switch = Opcode::Switch {
            control,
            cases: vec![(0, destination(false))],
            default: destination(true),
        };
        self.patch(test, switch);
        self.price_test(step, control, start);
        self.code.loops.push(start..end);
        Ok(())
    }

    /// The default comes first. It and each case but the last end with a jump past the others.
    fn switch(
        &mut self,
        control: &Tensor,
        cases: &[(i64, Program)],
        default: &Program,
    ) -> Result<()> {
        let (step, control) = self.test("branch", control)?;
        let test = self.push_placeholder(Some(step));
        self.program(default)?;

        let mut starts = Vec::new();
        let mut exits = Vec::new();
        for (value, case) in cases {
            exits.push(self.push_placeholder(None));
            starts.push((*value, self.next()));
            self.program(case)?;
        }

        starts.sort_unstable();
        for pair in starts.windows(2) {
            if let [(value, _), (next_value, _)] = pair
                && value == next_value
            {
                let reason = format!("two cases have the value {value}");
                return Err(Error::argument("switch", reason));
            }
        }

        for exit in exits {
            self.patch(exit, Opcode::Jump { to: self.next() });
        }
        let switch = Opcode::Switch {
            control,
            cases: starts,
            default: test.next(),
        };
        self.patch(test, switch);
        self.price_test(step, control, test);
        Ok(())
    }
}
