//! Where each variable is needed: from a write to the last read that can see it, along any path.
//!
//! ```text
//! instruction   0        1        2        3          4
//! x             write    ·        read                           live at 0..3
//! y                               write    read       replace    live at 2..5
//! ```
//!
//! Variables keep their values between runs, so the end of each program leads to the start of every
//! one. Variables that the same instructions use in the same way share one analysis.

mod flow;
mod unused;

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use typed_index_collections::{TiSlice, TiVec};

use self::flow::{Event, Flow, Programs};
pub(super) use self::unused::{UnusedWriters, unused_writers};
use crate::error::{CompileError, Result};
use crate::executable::{Code, Life, PortInfo, Superstep};
use crate::graph::Graph;
use crate::ids::{InstructionId, PortId, StepId, VariableId};

pub(super) struct Liveness {
    pub(super) lives: TiVec<VariableId, Life>,
    /// For each variable, the programs that can see what it held before their run.
    pub(super) carried: TiVec<VariableId, Programs>,
}

/// All that a variable's life depends on.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Usage {
    /// The instructions that use it, in order.
    history: SmallVec<[Event; 2]>,
    /// Whether it has an initial value or a host write.
    is_loaded: bool,
    /// Whether it has a host read.
    is_fetched: bool,
}

struct Analysis {
    ranges: Arc<[Range<InstructionId>]>,
    carried: Programs,
    /// An instruction whose first execution must read the variable unwritten.
    unwritten_at: Option<InstructionId>,
}

pub(super) fn analyse(
    graph: &Graph,
    code: &Code,
    steps: &TiSlice<StepId, Superstep>,
    ports: &TiSlice<PortId, PortInfo>,
    unused_writers: &UnusedWriters,
) -> Result<Liveness> {
    let usages = usages(graph, code, steps, ports);
    let flow = Flow::new(code);

    let mut analyses = FxHashMap::default();
    let mut lives = TiVec::with_capacity(usages.len());
    let mut carried = TiVec::with_capacity(usages.len());
    for (variable, usage) in usages.iter_enumerated() {
        let analysis = analyses.entry(usage);
        let analysis = analysis.or_insert_with(|| Analysis::new(&flow, usage));

        let name = || graph.variables[variable].name.clone();
        let unused_writer = || unused_writers.get(&variable).cloned();
        if let Some(at) = analysis.unwritten_at
            && let Some(reader) = code.instructions[at].step
        {
            let error = CompileError::Unwritten {
                step: steps[reader].name.clone(),
                variable: name(),
                unused_writer: unused_writer(),
            };
            return Err(error.into());
        }
        if usage.is_fetched
            && !usage.is_ever_written()
            && let Some(reader) = first_host_read(variable, steps, ports)
        {
            let error = CompileError::UnwrittenResult {
                handle: steps[reader].name.clone(),
                variable: name(),
                unused_writer: unused_writer(),
            };
            return Err(error.into());
        }

        let outlasts_runs = usage.is_loaded || usage.is_fetched || !analysis.carried.is_empty();
        lives.push(match outlasts_runs {
            true => Life::Always,
            false => Life::During(Arc::clone(&analysis.ranges)),
        });
        carried.push(analysis.carried.clone());
    }
    Ok(Liveness { lives, carried })
}

fn usages(
    graph: &Graph,
    code: &Code,
    steps: &TiSlice<StepId, Superstep>,
    ports: &TiSlice<PortId, PortInfo>,
) -> TiVec<VariableId, Usage> {
    let variables = graph.variables.iter();
    let mut usages: TiVec<VariableId, Usage> = variables
        .map(|variable| Usage {
            is_loaded: !variable.initial.is_empty(),
            ..Usage::default()
        })
        .collect();
    let uses_of = |step: Option<StepId>| step.into_iter().flat_map(|step| &steps[step].uses);

    for port in ports {
        for used in uses_of(port.step) {
            usages[used.variable].is_loaded |= port.is_input;
            usages[used.variable].is_fetched |= !port.is_input;
        }
    }
    for (at, instruction) in code.instructions.iter_enumerated() {
        for used in uses_of(instruction.step) {
            let effect = used.effect;
            usages[used.variable].history.push(Event { at, effect });
        }
    }
    usages
}

fn first_host_read(
    variable: VariableId,
    steps: &TiSlice<StepId, Superstep>,
    ports: &TiSlice<PortId, PortInfo>,
) -> Option<StepId> {
    let uses_it = |&step: &StepId| {
        let mut uses = steps[step].uses.iter();
        uses.any(|used| used.variable == variable)
    };
    let outputs = ports.iter().filter(|port| !port.is_input);
    outputs.filter_map(|port| port.step).find(uses_it)
}

impl Usage {
    fn is_ever_written(&self) -> bool {
        self.is_loaded || self.history.iter().any(|event| event.effect.writes)
    }
}

impl Analysis {
    fn new(flow: &Flow, usage: &Usage) -> Self {
        let history = &usage.history;
        let (ranges, carried) = flow.live_ranges(history, usage.is_fetched);

        // A read can find the variable unwritten only after `write_undef`, or at the first run.
        let is_undefine = |event: &Event| event.effect.replaces && !event.effect.writes;
        let is_suspect =
            history.iter().any(is_undefine) || (!carried.is_empty() && !usage.is_loaded);
        let unwritten_at = match is_suspect {
            true => flow.unwritten_read(history, usage.is_loaded),
            false => None,
        };

        Self {
            ranges: ranges.into(),
            carried,
            unwritten_at,
        }
    }
}
