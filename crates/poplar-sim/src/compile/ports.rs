//! The host's handles and streams: their transfers, which can be borrowed, and which a run needs.
//!
//! Every host write and read gets a step that copies it. Where nobody could tell the difference,
//! the engine may skip that step and use the caller's array as the variable itself.

use typed_index_collections::{TiSlice, TiVec};

use super::liveness::Liveness;
use super::lower::{Lowering, TransferDirection};
use crate::error::{Result, require};
use crate::executable::{Code, Effect, Instruction, Opcode, PortInfo, Superstep, Use};
use crate::graph::{Graph, PortKind};
use crate::ids::{PortId, StepId, VariableId};
use crate::tensor::Tensor;
use crate::tensor::view::as_run;

pub(super) fn lower(lowering: &mut Lowering<'_>, graph: &Graph) -> Result<TiVec<PortId, PortInfo>> {
    let mut ports = TiVec::new();
    for port in &graph.ports {
        let mut transfer = |tensor, direction| lowering.transfer(&port.name, tensor, direction);
        let step = match &port.kind {
            PortKind::Write(tensor) => Some(transfer(tensor, TransferDirection::ToDevice)?),
            PortKind::Read(tensor) => Some(transfer(tensor, TransferDirection::ToHost)?),
            PortKind::InputStream | PortKind::OutputStream => None,
        };
        ports.push(PortInfo {
            name: port.name.clone(),
            dtype: port.dtype,
            shape: port.shape.clone(),
            is_input: matches!(port.kind, PortKind::Write(_) | PortKind::InputStream),
            step,
            lendable: None,
            is_borrowed: port.is_borrowed,
        });
    }
    Ok(ports)
}

/// The host's array can stand in for a variable if it is all of it, in order, and nobody could
/// tell: no step writes an input, no earlier value shows through an output, and no other handle
/// looks at either.
pub(super) fn mark_lendable(
    graph: &Graph,
    steps: &TiSlice<StepId, Superstep>,
    liveness: &Liveness,
    ports: &mut TiSlice<PortId, PortInfo>,
) -> Result<()> {
    let all_uses = steps.iter().flat_map(|step| &step.uses);
    let writers = count_uses(graph, all_uses.filter(|used| used.effect.writes));
    let transfers = ports.iter().filter_map(|port| port.step);
    let handles = count_uses(graph, transfers.flat_map(|step| &steps[step].uses));

    for (port, declared) in ports.iter_mut().zip(&graph.ports) {
        let (PortKind::Write(tensor) | PortKind::Read(tensor)) = &declared.kind else {
            continue;
        };
        let is_unobserved = |&variable: &VariableId| {
            let is_safe = match port.is_input {
                // The one writer is the port's own transfer.
                true => writers[variable] == 1,
                false => liveness.carried[variable].is_empty(),
            };
            is_safe && handles[variable] == 1
        };
        port.lendable = as_whole_variable(graph, tensor).filter(is_unobserved);
        require!(
            port.lendable.is_some() || !port.is_borrowed,
            "compile",
            "`{}` is the caller's array, which a step must not write; work on a copy",
            port.name
        );
    }
    Ok(())
}

fn count_uses<'a>(graph: &Graph, uses: impl Iterator<Item = &'a Use>) -> TiVec<VariableId, u32> {
    let mut counts = TiVec::from(vec![0; graph.variables.len()]);
    for used in uses {
        counts[used.variable] += 1;
    }
    counts
}

/// The variable that a tensor shows, if it shows all of it in order.
fn as_whole_variable(graph: &Graph, tensor: &Tensor) -> Option<VariableId> {
    let (variable, _) = as_run(&tensor.view().pieces())?;
    (graph.variables[variable].len() == tensor.len()).then_some(variable)
}

/// For each program, its streams, and the inputs without which it or the host could read undefined
/// data.
pub(super) fn needs(
    graph: &Graph,
    code: &Code,
    steps: &TiSlice<StepId, Superstep>,
    liveness: &Liveness,
    ports: &TiSlice<PortId, PortInfo>,
) -> Vec<Vec<PortId>> {
    let programs = 0..code.entries.len();
    let instructions = |program| code.instructions[code.program(program)].iter();
    let uses = |program| {
        let own_steps = instructions(program).filter_map(|instruction| instruction.step);
        own_steps.flat_map(|step| &steps[step].uses)
    };

    let needs_of = |program: usize| {
        let variables = graph.variables.iter().zip(&liveness.carried);
        let mut lacks_value: TiVec<VariableId, bool> = variables
            .map(|(variable, seen_by)| seen_by.contains(&program) && !variable.is_initialised())
            .collect();

        // Another program may be there to set a variable up.
        let others = programs.clone().filter(|&other| other != program);
        for used in others.flat_map(uses) {
            lacks_value[used.variable] &= !sets_up(used.effect);
        }

        let supplies_a_value = |step: StepId| {
            let mut filled = steps[step].uses.iter();
            filled.any(|used| lacks_value[used.variable])
        };
        let inputs = ports
            .iter_enumerated()
            .filter(|(_, port)| port.is_input && port.step.is_some_and(supplies_a_value))
            .map(|(id, _)| id);
        let streams = instructions(program).filter_map(stream_of);
        inputs.chain(streams).collect()
    };
    programs.clone().map(needs_of).collect()
}

/// Whether a step gives all of a variable a value, without needing an earlier one.
fn sets_up(effect: Effect) -> bool {
    effect.writes && effect.replaces && !effect.reads
}

fn stream_of(instruction: &Instruction) -> Option<PortId> {
    match instruction.opcode {
        Opcode::Receive { port } | Opcode::Send { port } => Some(port),
        _ => None,
    }
}
