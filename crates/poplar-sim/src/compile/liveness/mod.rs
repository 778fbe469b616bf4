//! Where each variable is needed: from a write to the last read that can see it, along any path.
//!
//! Variables keep their values between runs, so the end of each program leads to the start of every one.
//! Variables that the same instructions use in the same way share one analysis.

mod flow;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) use self::flow::Programs;
use self::flow::{Flow, History};
use crate::executable::{Code, Life, PortInfo, Step};
use crate::graph::Graph;
use crate::{CompileError, Result};

pub(crate) struct Liveness {
    pub(crate) lives: Vec<Life>,
    /// For each variable, the programs that can see what it held before their run.
    pub(crate) carried: Vec<Programs>,
}

struct Verdict {
    ranges: Arc<[Range<u32>]>,
    carried: Programs,
    /// An instruction whose first execution must read the variable unwritten.
    unwritten_at: Option<u32>,
}

pub(crate) fn analyse(
    graph: &Graph,
    code: &Code,
    steps: &[Step],
    ports: &[PortInfo],
) -> Result<Liveness> {
    let mut histories = vec![SmallVec::<[_; 2]>::new(); graph.variables.len()];
    let mut loaded: Vec<bool> = graph
        .variables
        .iter()
        .map(|variable| !variable.initial.is_empty())
        .collect();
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

    let flow = Flow::new(code);
    let mut verdicts = FxHashMap::default();
    let mut liveness = Liveness {
        lives: Vec::new(),
        carried: Vec::new(),
    };
    for (index, history) in histories.iter().enumerate() {
        let (loaded, fetched) = (loaded[index], fetched[index]);
        let key = (history, loaded, fetched.is_some());
        let verdict: &Verdict = verdicts
            .entry(key)
            .or_insert_with(|| Verdict::new(&flow, history, loaded, fetched.is_some()));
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
        let always = loaded || fetched.is_some() || !verdict.carried.is_empty();
        liveness.lives.push(if always {
            Life::Always
        } else {
            Life::During(verdict.ranges.clone())
        });
        liveness.carried.push(verdict.carried.clone());
    }
    Ok(liveness)
}

impl Verdict {
    fn new(flow: &Flow, history: &History, loaded: bool, fetched: bool) -> Self {
        let (ranges, carried) = flow.live_ranges(history, fetched);
        let undefines = history
            .iter()
            .any(|(_, effect)| effect.replaces && !effect.writes);
        let suspect = undefines || (!carried.is_empty() && !loaded);
        Self {
            ranges: ranges.into(),
            carried,
            unwritten_at: suspect
                .then(|| flow.unwritten_read(history, loaded))
                .flatten(),
        }
    }
}
