//! Turns nested programs into one list of instructions with jumps. Calls are written out, but a compute
//! set is lowered once however often it is executed.

use super::lower::Lowering;
use crate::executable::{Access, Action, Code, Instruction};
use crate::graph::{Handle, VertexSet};
use crate::limits::MAX_STEPS;
use crate::program::Node;
use crate::{CompileError, Program, Result, Tensor, require};

struct Flattener<'a, 'g> {
    lowering: &'a mut Lowering<'g>,
    sets: &'a mut [Option<VertexSet>],
    /// The step of each compute set that has been lowered.
    lowered: Vec<usize>,
    code: Code,
    visited: usize,
}

pub(crate) fn flatten(
    lowering: &mut Lowering<'_>,
    sets: &mut [Option<VertexSet>],
    programs: &[Program],
) -> Result<Code> {
    let mut flattener = Flattener {
        lowering,
        lowered: vec![0; sets.len()],
        sets,
        code: Code::default(),
        visited: 0,
    };
    for program in programs {
        flattener.code.entries.push(flattener.next());
        flattener.program(program)?;
        flattener.push(None, Action::Exit);
    }
    flattener
        .code
        .loops
        .sort_by_key(|body| (body.start, std::cmp::Reverse(body.end)));
    Ok(flattener.code)
}

impl Flattener<'_, '_> {
    fn next(&self) -> usize {
        self.code.instructions.len()
    }

    fn push(&mut self, step: Option<usize>, action: Action) -> usize {
        self.code.instructions.push(Instruction { step, action });
        self.next() - 1
    }

    fn program(&mut self, program: &Program) -> Result<()> {
        self.visited += 1;
        if self.visited > MAX_STEPS {
            return Err(CompileError::ProgramTooLarge.into());
        }
        let graph = self.lowering.graph;
        match &*program.node {
            Node::Sequence(steps) => self.sequence(steps),
            Node::Copy { .. } => self.sequence(std::slice::from_ref(program)),
            Node::Repeat { count, body } => self.repeat(*count, body),
            Node::While {
                condition,
                predicate,
                runs_on,
                body,
            } => self.repeat_while(condition, predicate, *runs_on, body),
            Node::Switch {
                control,
                cases,
                default,
            } => self.switch(control, cases, default),
            Node::Call(function) => {
                graph.check_owner("call", function.graph, "function")?;
                self.program(&function.body)
            }
            node => self.leaf(node),
        }
    }

    fn leaf(&mut self, node: &Node) -> Result<()> {
        let graph = self.lowering.graph;
        let (step, action) = match node {
            Node::Execute(set) => {
                graph.check_owner("execute", set.graph, "compute set")?;
                if let Some(vertices) = self.sets[set.index].take() {
                    self.lowered[set.index] = self.lowering.compute_set(vertices)?;
                }
                (Some(self.lowered[set.index]), Action::Run)
            }
            Node::Receive { stream, to } => {
                graph.check_writeable("receive", to)?;
                (
                    Some(self.stream(*stream, to, true)?),
                    Action::Receive { port: stream.index },
                )
            }
            Node::Send { from, stream } => (
                Some(self.stream(*stream, from, false)?),
                Action::Send { port: stream.index },
            ),
            Node::Print { title, tensor } => {
                graph.check_owner("print", tensor.raw.graph, "tensor")?;
                let action = Action::Print {
                    title: title.clone(),
                    dtype: tensor.dtype(),
                    shape: tensor.shape().into(),
                };
                (Some(self.lowering.transfer(title, tensor, false)?), action)
            }
            Node::WriteUndef(tensor) => {
                let (step, elements) = self.lowering.undefine(tensor)?;
                (Some(step), Action::Undefine(elements))
            }
            Node::SaveFloat(to) => {
                let (step, scalar) =
                    self.lowering
                        .control("save_float_behaviour", to, Access::Write)?;
                (Some(step), Action::SaveFloat(scalar))
            }
            Node::RestoreFloat(from) => {
                let (step, scalar) =
                    self.lowering
                        .control("restore_float_behaviour", from, Access::Read)?;
                (Some(step), Action::RestoreFloat(scalar))
            }
            &Node::ChangeFloat { mask, bits } => (None, Action::ChangeFloat { mask, bits }),
            Node::Abort(message) => (None, Action::Abort(message.clone())),
            _ => return Err(CompileError::ProgramTooLarge.into()),
        };
        self.push(step, action);
        Ok(())
    }

    fn sequence(&mut self, mut steps: &[Program]) -> Result<()> {
        while let Some(first) = steps.first() {
            let copies = steps.iter().map_while(|step| match &*step.node {
                Node::Copy { from, to } => Some((from, to)),
                _ => None,
            });
            let copies: Vec<_> = copies.collect();
            if copies.is_empty() {
                self.program(first)?;
            }
            for step in self.lowering.copies(&copies)? {
                self.push(Some(step), Action::Run);
            }
            self.visited += copies.len();
            steps = &steps[copies.len().max(1)..];
        }
        Ok(())
    }

    fn stream(&mut self, stream: Handle, tensor: &Tensor, to_device: bool) -> Result<usize> {
        let graph = self.lowering.graph;
        graph.check_owner("stream", stream.graph, "stream")?;
        graph.check_owner("stream", tensor.raw.graph, "tensor")?;
        let port = &graph.ports[stream.index];
        let fits = port.shape == [tensor.len()];
        require!(
            fits,
            "stream",
            "`{}` moves {} elements at a time, not {tensor:?}",
            port.name,
            port.shape[0]
        );
        self.lowering.transfer(&port.name, tensor, to_device)
    }

    fn repeat(&mut self, count: u64, body: &Program) -> Result<()> {
        if count > 0 {
            let counter = self.code.counters;
            self.code.counters += 1;
            let to = self.push(None, Action::StartCount { counter, count }) + 1;
            self.program(body)?;
            self.push(None, Action::Count { counter, to });
            self.code.loops.push(to..self.next());
        }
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
        let (step, control) = self
            .lowering
            .control("repeat_while", predicate, Access::Read)?;
        let test = self.push(Some(step), Action::Run);
        self.program(body)?;
        self.push(None, Action::Jump { to: start });
        let (on_true, on_false) = if runs_on {
            (test + 1, self.next())
        } else {
            (self.next(), test + 1)
        };
        self.code.instructions[test].action = Action::Switch {
            control,
            cases: vec![(0, on_false)],
            default: on_true,
        };
        self.code.loops.push(start..self.next());
        Ok(())
    }

    fn switch(
        &mut self,
        control: &Tensor,
        cases: &[(i64, Program)],
        default: &Program,
    ) -> Result<()> {
        let (step, control) = self.lowering.control("branch", control, Access::Read)?;
        let test = self.push(Some(step), Action::Run);
        self.program(default)?;
        let (mut targets, mut exits) = (Vec::new(), Vec::new());
        for (value, case) in cases {
            exits.push(self.push(None, Action::Run));
            targets.push((*value, self.next()));
            self.program(case)?;
        }
        targets.sort_unstable();
        let repeated = targets
            .windows(2)
            .find(|pair| pair[0].0 == pair[1].0)
            .map(|pair| pair[0].0);
        require!(
            repeated.is_none(),
            "switch",
            "two cases have the value {}",
            repeated.unwrap_or(0)
        );
        for exit in exits {
            self.code.instructions[exit].action = Action::Jump { to: self.next() };
        }
        self.code.instructions[test].action = Action::Switch {
            control,
            cases: targets,
            default: test + 1,
        };
        Ok(())
    }
}
