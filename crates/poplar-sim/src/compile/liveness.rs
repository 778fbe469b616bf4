//! Where each variable is needed: from a write to the last read that can see it, along any path.
//!
//! Variables keep their values between runs, so the end of each program leads to the start of every one.
//! Variables that the same instructions use in the same way share one analysis.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::executable::{Action, Code, Effect, Life, PortInfo, Step};
use crate::graph::Graph;
use crate::{CompileError, Result};

pub(crate) struct Liveness {
    pub(crate) lives: Vec<Life>,
    /// Whether a run can see what the variable held before it.
    pub(crate) carried: Vec<bool>,
}

type Edges = Vec<SmallVec<[u32; 2]>>;
/// The instructions that use a variable, in order.
type History = SmallVec<[(u32, Effect); 2]>;

#[derive(Clone)]
struct Verdict {
    ranges: Arc<[Range<u32>]>,
    carried: bool,
    /// An instruction whose first execution must read the variable unwritten.
    unwritten_at: Option<u32>,
}

pub(crate) fn analyse(graph: &Graph, code: &Code, steps: &[Step], ports: &[PortInfo]) -> Result<Liveness> {
    let mut histories = vec![History::new(); graph.variables.len()];
    let mut loaded: Vec<bool> = graph.variables.iter().map(|variable| !variable.initial.is_empty()).collect();
    let mut fetched = vec![None; graph.variables.len()];
    for port in ports {
        for used in port.step.iter().flat_map(|&step| &steps[step].uses) {
            loaded[used.variable as usize] |= port.is_input;
            fetched[used.variable as usize] =
                fetched[used.variable as usize].or((!port.is_input).then_some(port));
        }
    }
    for (instruction, at) in code.instructions.iter().zip(0..) {
        for used in instruction.step.iter().flat_map(|&step| &steps[step].uses) {
            histories[used.variable as usize].push((at, used.effect));
        }
    }

    let mut flow = Flow::new(code);
    let mut verdicts = FxHashMap::default();
    let mut liveness = Liveness { lives: Vec::new(), carried: Vec::new() };
    for (index, history) in histories.iter().enumerate() {
        let (loaded, fetched) = (loaded[index], fetched[index]);
        let key = (history, loaded, fetched.is_some());
        let verdict: &Verdict =
            verdicts.entry(key).or_insert_with(|| flow.judge(history, loaded, fetched.is_some()));
        let reader = verdict
            .unwritten_at
            .and_then(|at| code.instructions[at as usize].step)
            .map(|step| &steps[step].name);
        let never_written = !loaded && !history.iter().any(|(_, effect)| effect.writes);
        if let Some(step) = reader.or(fetched.filter(|_| never_written).map(|port| &port.name)) {
            return Err(CompileError::Unwritten {
                step: step.clone(),
                variable: graph.variables[index].name.clone(),
            }
            .into());
        }
        let always = loaded || fetched.is_some() || verdict.carried;
        liveness.lives.push(if always { Life::Always } else { Life::During(verdict.ranges.clone()) });
        liveness.carried.push(verdict.carried);
    }
    Ok(liveness)
}

/// The control-flow graph, and workspace for walking it.
struct Flow<'a> {
    code: &'a Code,
    successors: Edges,
    predecessors: Edges,
    exits: Vec<u32>,
    effects: Vec<Effect>,
    /// Bits of state for each instruction, and the instructions that have any.
    marks: Vec<u8>,
    marked: Vec<u32>,
}

const LIVE_IN: u8 = 1;
const LIVE_OUT: u8 = 2;
const UNDEFINED: u8 = 1;
const DEFINED: u8 = 2;

impl<'a> Flow<'a> {
    fn new(code: &'a Code) -> Self {
        let count = code.instructions.len();
        let successors =
            code.instructions.iter().zip(1u32..).map(|(instruction, next)| match &instruction.action {
                Action::Count { to, .. } => smallvec![*to as u32, next],
                Action::Jump { to } => smallvec![*to as u32],
                Action::Switch { cases, default, .. } => {
                    cases.iter().map(|case| case.1 as u32).chain([*default as u32]).collect()
                }
                Action::Abort(_) | Action::Exit => SmallVec::new(),
                _ => smallvec![next],
            });
        let successors: Edges = successors.collect();
        let mut predecessors: Edges = vec![SmallVec::new(); count];
        for (targets, from) in successors.iter().zip(0..) {
            targets.iter().for_each(|&to| predecessors[to as usize].push(from));
        }
        let exits = (0..count as u32)
            .filter(|&at| matches!(code.instructions[at as usize].action, Action::Exit))
            .collect();
        let (effects, marks) = (vec![Effect::default(); count], vec![0; count]);
        Self { code, successors, predecessors, exits, effects, marks, marked: Vec::new() }
    }

    fn judge(&mut self, history: &History, loaded: bool, fetched: bool) -> Verdict {
        history.iter().for_each(|&(at, effect)| self.effects[at as usize] = effect);
        let (ranges, carried) = self.walk_back(history, fetched);
        let undefines = history.iter().any(|(_, effect)| effect.replaces && !effect.writes);
        let suspect = undefines || (carried && !loaded);
        let unwritten_at = suspect.then(|| self.walk_forward(history, loaded)).flatten();
        history.iter().for_each(|&(at, _)| self.effects[at as usize] = Effect::default());
        Verdict { ranges, carried, unwritten_at }
    }

    /// Sets a bit of an instruction's state, and says whether it is new.
    fn mark(&mut self, at: u32, bit: u8) -> bool {
        let marks = &mut self.marks[at as usize];
        self.marked.extend((*marks == 0).then_some(at));
        let new = *marks & bit == 0;
        *marks |= bit;
        new
    }

    fn clear_marks(&mut self) {
        self.marked.drain(..).for_each(|at| self.marks[at as usize] = 0);
    }

    /// Walks from each read to the writes that replace the variable.
    fn walk_back(&mut self, history: &History, fetched: bool) -> (Arc<[Range<u32>]>, bool) {
        let mut pending: Vec<u32> =
            history.iter().filter(|(_, effect)| effect.reads).map(|&(at, _)| at).collect();
        pending.extend(self.exits.iter().filter(|_| fetched));
        while let Some(at) = pending.pop() {
            if self.mark(at, LIVE_IN) {
                for index in 0..self.predecessors[at as usize].len() {
                    let earlier = self.predecessors[at as usize][index];
                    self.mark(earlier, LIVE_OUT);
                    pending.extend((!self.effects[earlier as usize].replaces).then_some(earlier));
                }
            }
        }
        let carried = self.code.entries.iter().any(|&entry| self.marks[entry] & LIVE_IN != 0);
        // Even a write that nobody reads needs somewhere to go.
        for &(at, _) in history {
            self.mark(at, LIVE_OUT);
        }
        self.marked.sort_unstable();
        let stretches = self.marked.chunk_by(|&a, &b| a + 1 == b);
        let ranges = stretches.map(|stretch| stretch[0]..stretch[0] + stretch.len() as u32).collect();
        self.clear_marks();
        (ranges, carried)
    }

    /// Finds a read that paths reach with the variable undefined, and none with any of it written.
    fn walk_forward(&mut self, history: &History, loaded: bool) -> Option<u32> {
        let code = self.code;
        let starts = |state| code.entries.iter().map(move |&entry| (entry as u32, state));
        let mut pending: Vec<_> = starts(if loaded { DEFINED } else { UNDEFINED }).collect();
        while let Some((at, state)) = pending.pop() {
            let effect = self.effects[at as usize];
            if !self.mark(at, state) || (effect.reads && state == UNDEFINED) {
                continue;
            }
            let state = if effect.writes {
                DEFINED
            } else if effect.replaces {
                UNDEFINED
            } else {
                state
            };
            pending.extend(self.successors[at as usize].iter().map(|&next| (next, state)));
            if self.exits.contains(&at) {
                pending.extend(starts(state));
            }
        }
        let found =
            history.iter().find(|&&(at, effect)| effect.reads && self.marks[at as usize] == UNDEFINED);
        self.clear_marks();
        found.map(|&(at, _)| at)
    }
}
